//! Calls the Kerberos and OpenLDAP plug-ins in this process, as their servers do.

use crate::daemon::TestDaemon;
use crate::process::find_artifact;
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null;

/// Makes the plug-ins of this process use `daemon`.
///
/// # Safety
///
/// No other thread may access the environment meanwhile.
pub unsafe fn select_daemon(daemon: &TestDaemon) {
    // SAFETY: see above.
    unsafe { std::env::set_var("ZIPF_CONFIG", daemon.get_path("zipfd.toml")) };
}

/// Loads `libzipf_NAME.so`. Dropping the result unloads it.
pub fn load_plugin(name: &str) -> Library {
    // SAFETY: the plug-ins have no initializers.
    unsafe { Library::new(find_artifact(&format!("libzipf_{name}.so"))) }.expect("cannot load")
}

/// How slapd receives the reason for a refusal.
#[derive(Clone, Copy, Debug)]
pub enum SlapdVersion {
    V2_5,
    V2_6,
}

/// Checks a modify of the entry `uid=USER`. Returns the message if the password is refused.
pub fn call_openldap(
    plugin: &Library,
    version: SlapdVersion,
    user: &str,
    password: &str,
) -> Result<(), String> {
    type CheckFunction =
        unsafe extern "C" fn(*const c_char, *mut usize, *const usize, *const c_void) -> c_int;
    let (dn, password) =
        (format!("uid={user}"), CString::new(password).expect("the password has a NUL"));
    let dn_address = dn.as_ptr() as usize;
    // `Entry`: the ID, the DN, the normalized DN, and no attributes.
    let entry = [1, dn.len(), dn_address, dn.len(), dn_address, 0];
    let mut buffer = [0u8; 256];
    let (mut output, pointer_index) = match version {
        SlapdVersion::V2_5 => ([0, 0], 0),
        SlapdVersion::V2_6 => ([buffer.len() - 1, buffer.as_mut_ptr() as usize], 1),
    };
    // SAFETY: the arguments have slapd's layout. After a refusal, the output is an allocated string.
    unsafe {
        let check = plugin.get::<CheckFunction>("check_password").expect("no entry point");
        if check(password.as_ptr(), output.as_mut_ptr(), entry.as_ptr(), null()) == 0 {
            return Ok(());
        }
        let pointer = output[pointer_index] as *mut c_char;
        let message = CStr::from_ptr(pointer).to_string_lossy().into_owned();
        libc::free(pointer.cast());
        Err(message)
    }
}

/// `krb5_data`
#[repr(C)]
struct KerberosData(i32, u32, *const u8);

/// `krb5_principal_data`
#[repr(C)]
struct Principal(i32, KerberosData, *const KerberosData, i32, i32);

/// Checks a change by `user@EXAMPLE.ORG`, who has no policy, and returns the error code or 0.
pub fn call_kerberos(plugin: &Library, user: &str, password: &str) -> c_int {
    type Pointer = *const c_void;
    type CheckFunction = unsafe extern "C" fn(
        Pointer,
        Pointer,
        *const c_char,
        Pointer,
        &Principal,
        Pointer,
    ) -> c_int;
    type InitFunction =
        unsafe extern "C" fn(Pointer, c_int, c_int, *mut Option<CheckFunction>) -> c_int;
    let build_data = |text: &str| KerberosData(0, text.len() as u32, text.as_ptr());
    let (component, password) =
        (build_data(user), CString::new(password).expect("the password has a NUL"));
    let principal = Principal(0, build_data("EXAMPLE.ORG"), &component, 1, 1);
    // The vtable is `name`, `open`, `check` and `close`.
    let mut vtable = [None; 4];
    // SAFETY: the arguments have libkrb5's layout. Without libkdb5, the plug-in ignores the context.
    unsafe {
        let initialize = plugin.get::<InitFunction>("pwqual_zipf_initvt").expect("no entry point");
        assert_eq!(initialize(null(), 1, 1, vtable.as_mut_ptr()), 0);
        vtable[2].expect("no check function")(
            null(),
            null(),
            password.as_ptr(),
            null(),
            &principal,
            null(),
        )
    }
}
