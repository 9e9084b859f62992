//! Implements [`PamHandler`] with libpam and libc. It contains all of the module's unsafe code.
//!
//! Every imported libpam function must exist in Linux-PAM 1.4.0: libpam cannot load a module with
//! an unresolved symbol, and then every password change fails.

use crate::handler::{ChangeState, PamHandler, ShadowEntry};
use libc::{c_char, c_int, c_void};
use pam::constants::{
    PAM_CHANGE_EXPIRED_AUTHTOK, PAM_ERROR_MSG, PAM_SILENT, PamFlag, PamResultCode,
};
use pam::items::{AuthTok, OldAuthTok, Service};
use pam::module::{PamHandle, PamResult};
use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::path::Path;
use std::{fs, io, ptr};
use zipf_pam_config::SERVICE_DIRECTORIES;
use zipf_proto::Password;

/// The item type of the new password, from `<security/_pam_types.h>`.
const PAM_AUTHTOK: c_int = 6;
/// The name under which the PAM handle stores a `ChangeState`.
const CHANGE_STATE_KEY: &str = "pam_zipf_change_state";
/// The name under which the PAM handle stores an `Option<SavedLogin>`.
const SAVED_LOGIN_KEY: &str = "pam_zipf_saved_login";
/// glibc's `_SC_GETPW_R_SIZE_MAX`.
const INITIAL_PASSWD_BUFFER_BYTES: usize = 1024;
/// A thousand times the initial size. It ends the loop if an NSS module always reports `ERANGE`.
const MAX_PASSWD_BUFFER_BYTES: usize = 1 << 20;

type CStrPtr = *const c_char;
type HandlePtr = *mut PamHandle;

unsafe extern "C" {
    fn pam_get_user(handle: HandlePtr, user: &mut CStrPtr, prompt: CStrPtr) -> c_int;
    fn pam_get_authtok_noverify(handle: HandlePtr, token: &mut CStrPtr, prompt: CStrPtr) -> c_int;
    fn pam_get_authtok_verify(handle: HandlePtr, token: &mut CStrPtr, prompt: CStrPtr) -> c_int;
    fn pam_set_item(handle: HandlePtr, item_type: c_int, value: *const c_void) -> c_int;
    fn pam_prompt(
        handle: HandlePtr,
        style: c_int,
        response: *mut CStrPtr,
        format: CStrPtr,
        ...
    ) -> c_int;
    fn pam_syslog(handle: *const PamHandle, priority: c_int, format: CStrPtr, ...);
    fn pam_modutil_getspnam(handle: HandlePtr, user: CStrPtr) -> *const libc::spwd;
    fn dgettext(domain: CStrPtr, message_id: CStrPtr) -> CStrPtr;
}

/// A password that has authenticated `account`.
#[derive(Clone)]
pub struct SavedLogin {
    pub account: CString,
    pub password: Password,
}

/// The handle and flags of one call of the module.
pub struct PamContext<'a> {
    handle: &'a mut PamHandle,
    flags: PamFlag,
}

impl<'a> PamContext<'a> {
    pub fn new(handle: &'a mut PamHandle, flags: PamFlag) -> Self {
        Self { handle, flags }
    }

    /// Whether the application passed `PAM_SILENT`.
    pub fn is_silent(&self) -> bool {
        self.flags & PAM_SILENT != 0
    }

    /// Replaces and zeroizes any earlier one. A failure only leaves a login unchecked.
    pub fn set_saved_login(&mut self, login: Option<SavedLogin>) {
        let _ = self.handle.set_data(SAVED_LOGIN_KEY, Box::new(login));
    }

    pub fn take_saved_login(&mut self) -> Option<SavedLogin> {
        // SAFETY: only `set_saved_login` stores under this key, and with this type.
        let login =
            unsafe { self.handle.get_data::<Option<SavedLogin>>(SAVED_LOGIN_KEY) }.ok()?.clone();
        self.set_saved_login(None);
        login
    }
}

impl PamHandler for PamContext<'_> {
    fn get_account(&mut self) -> PamResult<CString> {
        // pam-bindings' `get_user` rejects a name that is not UTF-8.
        let mut name = ptr::null();
        // SAFETY: the handle is valid, and a null prompt selects the default one.
        convert_status(unsafe { pam_get_user(self.handle, &mut name, ptr::null()) })?;
        // SAFETY: libpam keeps the string until the item changes.
        unsafe { copy_c_string(name) }.ok_or(PamResultCode::PAM_USER_UNKNOWN)
    }

    fn get_service(&self) -> Vec<u8> {
        let service = self.handle.get_item::<Service>().ok().flatten();
        service.map(|name| name.to_bytes().to_vec()).unwrap_or_default()
    }

    fn has_expired_flag(&self) -> bool {
        self.flags & PAM_CHANGE_EXPIRED_AUTHTOK != 0
    }

    fn is_real_user_root(&self) -> bool {
        nix::unistd::getuid().is_root()
    }

    fn get_current_date(&self) -> u64 {
        zipf_proto::get_current_date().into()
    }

    fn get_shadow_entry(&mut self, account: &CStr) -> Option<ShadowEntry> {
        // SAFETY: the result is null, or an entry that libpam keeps until pam_end.
        let entry = unsafe { pam_modutil_getspnam(self.handle, account.as_ptr()).as_ref() }?;
        // libc represents an empty field as -1.
        Some(ShadowEntry {
            last_change_date: entry.sp_lstchg.try_into().ok(),
            // SAFETY: the field is null, or a string whose first byte is readable.
            has_local_hash: unsafe { entry.sp_pwdp.cast::<u8>().as_ref() } == Some(&b'$'),
            min_age_days: entry.sp_min.try_into().ok(),
            max_age_days: entry.sp_max.try_into().ok(),
            inactivity_days: entry.sp_inact.try_into().ok(),
            account_expiry_date: entry.sp_expire.try_into().ok(),
        })
    }

    fn get_gecos(&self, account: &CStr) -> io::Result<Option<Vec<u8>>> {
        // `pam_modutil_getpwnam` returns null for both an error and an unknown account, and nix's
        // `User::from_name` needs a UTF-8 name.
        let mut buffer: Vec<c_char> = vec![0; INITIAL_PASSWD_BUFFER_BYTES];
        loop {
            let (mut entry, mut result) = (MaybeUninit::uninit(), ptr::null_mut());
            // SAFETY: `entry` and `result` are writable, as is `buffer` for its length.
            let status = unsafe {
                libc::getpwnam_r(
                    account.as_ptr(),
                    entry.as_mut_ptr(),
                    buffer.as_mut_ptr(),
                    buffer.len(),
                    &mut result,
                )
            };
            match status {
                0 if !result.is_null() => {
                    // SAFETY: `result` points to `entry`, whose strings are null or in `buffer`.
                    let gecos = unsafe { copy_c_string((*result).pw_gecos) };
                    return Ok(Some(gecos.unwrap_or_default().into_bytes()));
                }
                // getpwnam_r(3) lists these as "not found".
                0 | libc::ENOENT | libc::ESRCH | libc::EBADF | libc::EPERM => return Ok(None),
                libc::EINTR => {}
                libc::ERANGE if buffer.len() < MAX_PASSWD_BUFFER_BYTES => {
                    buffer.resize(buffer.len() * 2, 0);
                }
                _ => return Err(io::Error::from_raw_os_error(status)),
            }
        }
    }

    fn read_passwd_file(&self) -> io::Result<Vec<u8>> {
        fs::read("/etc/passwd")
    }

    fn read_service_file(&self, name: &str) -> Option<String> {
        let read_file = |directory| fs::read(Path::new(directory).join(name)).ok();
        SERVICE_DIRECTORIES.into_iter().find_map(read_file).map(String::from_utf8_lossy_owned)
    }

    fn get_new_password(&self) -> Option<Password> {
        let token = self.handle.get_item::<AuthTok>().ok()??;
        Some(Password::new(token.as_bytes()))
    }

    fn prompt_password(&mut self) -> PamResult<Password> {
        let mut token = ptr::null();
        // SAFETY: the handle is valid, and a null prompt selects the default one.
        convert_status(unsafe { pam_get_authtok_noverify(self.handle, &mut token, ptr::null()) })?;
        self.get_new_password().ok_or(PamResultCode::PAM_AUTHTOK_ERR)
    }

    fn verify_password(&mut self) -> PamResult<()> {
        let item = self.handle.get_item::<AuthTok>()?.ok_or(PamResultCode::PAM_AUTHTOK_ERR)?;
        let mut token = item.as_bytes().as_ptr().cast();
        // SAFETY: `token` is libpam's own NUL-terminated string, which it reads before replacing.
        convert_status(unsafe { pam_get_authtok_verify(self.handle, &mut token, ptr::null()) })
    }

    fn clear_password(&mut self) {
        // SAFETY: the handle is valid. A null value clears the item, and allocates nothing.
        unsafe { pam_set_item(self.handle, PAM_AUTHTOK, ptr::null()) };
    }

    fn get_old_password(&self) -> Option<Password> {
        let token = self.handle.get_item::<OldAuthTok>().ok()??;
        Some(Password::new(token.as_bytes()))
    }

    fn get_change_state(&self) -> ChangeState {
        // SAFETY: only `set_change_state` stores under this key, and with this type.
        unsafe { self.handle.get_data::<ChangeState>(CHANGE_STATE_KEY) }
            .cloned()
            .unwrap_or_default()
    }

    fn set_change_state(&mut self, state: ChangeState) -> PamResult<()> {
        self.handle.set_data(CHANGE_STATE_KEY, Box::new(state))
    }

    fn translate_message(&self, english_text: &str) -> Vec<u8> {
        let message_id = CString::new(english_text).expect("messages contain no NUL byte");
        // SAFETY: dgettext returns its argument, or a string that is valid until the process ends.
        let text = unsafe { copy_c_string(dgettext(c"pam_zipf".as_ptr(), message_id.as_ptr())) };
        text.unwrap_or(message_id).into_bytes()
    }

    fn show_message(&mut self, message: Vec<u8>) {
        if !self.is_silent()
            && let Ok(text) = CString::new(message)
        {
            let (response, format) = (ptr::null_mut(), c"%s".as_ptr());
            // SAFETY: the format takes one string, and a null response requests no input.
            unsafe { pam_prompt(self.handle, PAM_ERROR_MSG, response, format, text.as_ptr()) };
        }
    }

    fn log_message(&mut self, priority: c_int, message: &str) {
        if let Ok(text) = CString::new(message) {
            // SAFETY: the handle is valid, and the format takes one string.
            unsafe { pam_syslog(self.handle, priority, c"%s".as_ptr(), text.as_ptr()) };
        }
    }
}

/// Returns `None` if `pointer` is null.
///
/// # Safety
///
/// `pointer` is null, or points to a NUL-terminated string.
unsafe fn copy_c_string(pointer: CStrPtr) -> Option<CString> {
    // SAFETY: guaranteed by the caller.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_owned())
}

/// Converts a libpam return code. An unknown code becomes `PAM_SYSTEM_ERR`.
fn convert_status(status: c_int) -> PamResult<()> {
    match PamResultCode::try_from(status).unwrap_or(PamResultCode::PAM_SYSTEM_ERR) {
        PamResultCode::PAM_SUCCESS => Ok(()),
        error => Err(error),
    }
}
