//! Calls the host's libpwquality, with the configuration that pam_pwquality would use.
//!
//! The library is loaded at run time, because it is optional. Its results depend on the host's
//! CrackLib dictionary, so they cannot be reproduced without it.
#![allow(unsafe_code)]

use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use zeroize::Zeroizing;

/// `PWQ_MAX_ERROR_MESSAGE_LEN`.
const MAX_MESSAGE_BYTES: usize = 256;

/// The `PWQ_SETTING_*` constants of `pwquality.h`.
#[derive(Clone, Copy)]
pub enum Setting {
    DigitCredit = 4,
    UppercaseCredit = 5,
    LowercaseCredit = 6,
    SymbolCredit = 7,
    MinClassCount = 8,
    DictionaryCheck = 15,
    Enforcing = 17,
    EnforceForRoot = 19,
    LocalUsersOnly = 20,
}

type SettingsPtr = NonNull<c_void>;
type CStrPtr = *const c_char;

/// The functions of `pwquality.h`, without their prefix.
struct Functions {
    default_settings: unsafe extern "C" fn() -> Option<SettingsPtr>,
    free_settings: unsafe extern "C" fn(SettingsPtr),
    read_config: unsafe extern "C" fn(SettingsPtr, CStrPtr, *mut *mut c_void) -> c_int,
    set_option: unsafe extern "C" fn(SettingsPtr, CStrPtr) -> c_int,
    get_int_value: unsafe extern "C" fn(SettingsPtr, c_int, &mut c_int) -> c_int,
    check: unsafe extern "C" fn(SettingsPtr, CStrPtr, CStrPtr, CStrPtr, &mut *mut c_void) -> c_int,
    strerror: unsafe extern "C" fn(*mut c_char, usize, c_int, *mut c_void) -> CStrPtr,
}

pub struct Pwquality {
    settings: SettingsPtr,
    functions: Functions,
    /// Keeps `functions` valid.
    _library: Library,
}

impl Pwquality {
    /// Reads `pwquality.conf`, and then applies the `arguments` of a pam_pwquality line. Like that
    /// module, it skips whatever is invalid in either. Fails if the library cannot be loaded.
    pub fn load_settings(arguments: &[String]) -> Result<Self, String> {
        // SAFETY: the library's initializers have no preconditions. In a setuid process, the
        // loader searches only the system's directories.
        let library =
            unsafe { Library::new("libpwquality.so.1") }.map_err(|error| error.to_string())?;
        let functions = resolve_functions(&library).map_err(|error| error.to_string())?;
        // SAFETY: the function has no preconditions.
        let settings = unsafe { (functions.default_settings)() }.ok_or("out of memory")?;
        // SAFETY: `settings` is valid. A null name selects the default file, and a null pointer
        // declines the error's details.
        unsafe { (functions.read_config)(settings, ptr::null(), ptr::null_mut()) };
        for argument in arguments.iter().flat_map(|argument| CString::new(argument.as_str())) {
            // SAFETY: `settings` is valid, and the function copies what it retains of the string.
            unsafe { (functions.set_option)(settings, argument.as_ptr()) };
        }
        Ok(Self { settings, functions, _library: library })
    }

    /// Returns 0 if this version of the library lacks `setting`.
    pub fn get_setting(&self, setting: Setting) -> i32 {
        let mut value = 0;
        // SAFETY: `self.settings` is valid.
        unsafe { (self.functions.get_int_value)(self.settings, setting as c_int, &mut value) };
        value
    }

    /// Returns the library's message, in the caller's language, if it refuses `password`.
    pub fn check_password(
        &self,
        password: &[u8],
        old_password: Option<&[u8]>,
        account: &CStr,
    ) -> Option<Vec<u8>> {
        let append_nul = |bytes: &[u8]| Zeroizing::new([bytes, b"\0"].concat());
        let (password, old_password) = (append_nul(password), old_password.map(append_nul));
        let old_pointer = old_password.as_ref().map_or(ptr::null(), |bytes| bytes.as_ptr().cast());
        let mut details = ptr::null_mut();
        // SAFETY: `self.settings` is valid, and each string is NUL-terminated or, if optional, null.
        let status = unsafe {
            (self.functions.check)(
                self.settings,
                password.as_ptr().cast(),
                old_pointer,
                account.as_ptr(),
                &mut details,
            )
        };
        if status >= 0 {
            return None;
        }
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        // SAFETY: `details` belongs to `status`, and this call consumes it. The result is a
        // NUL-terminated string in `buffer` or in the library.
        let message = unsafe {
            CStr::from_ptr((self.functions.strerror)(
                buffer.as_mut_ptr(),
                buffer.len(),
                status,
                details,
            ))
        };
        Some(message.to_bytes().to_vec())
    }
}

impl Drop for Pwquality {
    fn drop(&mut self) {
        // SAFETY: `self.settings` is valid, and is not used again.
        unsafe { (self.functions.free_settings)(self.settings) };
    }
}

fn resolve_functions(library: &Library) -> Result<Functions, libloading::Error> {
    // SAFETY: each field has the type that `pwquality.h` declares for that symbol.
    unsafe {
        Ok(Functions {
            default_settings: *library.get("pwquality_default_settings")?,
            free_settings: *library.get("pwquality_free_settings")?,
            read_config: *library.get("pwquality_read_config")?,
            set_option: *library.get("pwquality_set_option")?,
            get_int_value: *library.get("pwquality_get_int_value")?,
            check: *library.get("pwquality_check")?,
            strerror: *library.get("pwquality_strerror")?,
        })
    }
}
