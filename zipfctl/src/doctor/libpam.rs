//! Loads libpam, the PAM module and the plug-ins. It contains all of doctor's unsafe code.

use anyhow::{Context, Result, ensure};
use libloading::os::unix::{Library, RTLD_NOW};
use std::ffi::{CStr, OsStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The entry point of a PAM module's password stack.
pub const PAM_SYMBOL: &str = "pam_sm_chauthtok";

/// The path under which [`load_module_from_stdin`] opens the module, and the loader reports it.
pub const STDIN_PATH: &str = "/proc/self/fd/0";

/// Returns the `security` directory beside the system's `libpam.so.0`, which is Linux-PAM's
/// default module directory. Fails if libpam cannot be loaded.
pub fn find_module_directory() -> Result<PathBuf> {
    // SAFETY: libpam's initializers and finalizers have no preconditions.
    let library = unsafe { Library::new("libpam.so.0") }.context("cannot load libpam")?;
    // SAFETY: the symbol is used only as an address.
    let address = unsafe { library.get::<*mut c_void>("pam_start") }?.into_raw();
    let mut symbol_info = MaybeUninit::uninit();
    // SAFETY: `symbol_info` is writable.
    let status = unsafe { libc::dladdr(address, symbol_info.as_mut_ptr()) };
    ensure!(status != 0, "dladdr cannot locate libpam");
    // SAFETY: dladdr initialized the structure, whose file name is valid while `library` is loaded.
    let file_name = unsafe { CStr::from_ptr(symbol_info.assume_init().dli_fname) };
    Ok(Path::new(OsStr::from_bytes(file_name.to_bytes())).with_file_name("security"))
}

/// Fails unless only root or the caller can modify `file`. Loading a module runs its code.
pub fn verify_module_owner(file: impl AsFd) -> Result<()> {
    let status = nix::sys::stat::fstat(file)?;
    let (owner_uid, mode) = (status.st_uid, status.st_mode & 0o777);
    ensure!(
        [0, nix::unistd::geteuid().as_raw()].contains(&owner_uid) && mode & 0o022 == 0,
        "another user can modify it (owner uid {owner_uid}, mode {mode:o})"
    );
    Ok(())
}

/// Loads the shared object that is open on standard input with `RTLD_NOW`, as libpam does. Fails
/// with the loader's error, or if the object lacks `symbol`.
pub fn load_module_from_stdin(symbol: &str) -> Result<()> {
    // A sudo rule for `zipfctl doctor` lets its user choose the arguments and standard input.
    verify_module_owner(io::stdin()).context("the module was not loaded")?;
    // SAFETY: the object's initializers have arbitrary effects, so only a file that root or the
    // caller controls is loaded, in a process that exits afterwards.
    let module = unsafe { Library::open(Some(STDIN_PATH), RTLD_NOW) }?;
    // SAFETY: the symbol is not used.
    unsafe { module.get::<*mut c_void>(symbol) }?;
    Ok(())
}
