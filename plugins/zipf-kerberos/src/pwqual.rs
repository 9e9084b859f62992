//! The C interface: `<krb5/pwqual_plugin.h>`, and the parts of `<krb5.h>` and `<kdb.h>` that it needs.

use crate::{PrincipalState, select_change_kind, select_error_code};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;
use std::{ptr, slice};
use zipf_plugin::{catch_panic, check_password, declare_server_functions};
use zipf_proto::{CheckRequest, Password};

const KRB5_PLUGIN_VER_NOTSUPP: c_int = -1_750_600_192;
const KRB5_KDB_NOENTRY: c_int = -1_780_008_443;
const KRB5_KDB_REQUIRES_PWCHANGE: i32 = 0x200;

type Context = *mut c_void;

/// `krb5_data`
#[repr(C)]
struct Data {
    magic: i32,
    length: c_uint,
    bytes: *const u8,
}

/// `krb5_principal_data`
#[repr(C)]
struct Principal {
    magic: i32,
    realm: Data,
    components: *const Data,
    component_count: i32,
    name_type: i32,
}

/// The leading fields of `krb5_db_entry`.
#[repr(C)]
struct DatabaseEntry {
    magic: i32,
    length: u16,
    mask: u32,
    attributes: i32,
    max_life: i32,
    max_renewable_life: i32,
    expiration: u32,
    password_expiration: u32,
}

type CheckFunction = unsafe extern "C" fn(
    Context,
    *mut c_void,
    *const c_char,
    *const c_char,
    *const Principal,
    *const *const c_char,
) -> c_int;

/// `krb5_pwqual_vtable_st`, version 1.1.
#[repr(C)]
struct Vtable {
    name: *const c_char,
    open: *const c_void,
    check: Option<CheckFunction>,
    close: *const c_void,
}

declare_server_functions! {
    struct Functions {
        krb5_set_error_message: unsafe extern "C" fn(Context, c_int, *const c_char, ...),
        krb5_db_get_principal:
            unsafe extern "C" fn(Context, *const Principal, c_uint, *mut *mut DatabaseEntry) -> c_int,
        krb5_db_free_principal: unsafe extern "C" fn(Context, *mut DatabaseEntry),
    }
}

/// `None` in a program that loads libkadm5srv privately, such as a script's interpreter.
static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(Functions::resolve_functions);

/// # Safety
///
/// `vtable` must point to a zeroed vtable of `major_version`.
#[unsafe(no_mangle)]
unsafe extern "C" fn pwqual_zipf_initvt(
    _context: Context,
    major_version: c_int,
    _minor_version: c_int,
    vtable: *mut Vtable,
) -> c_int {
    if major_version != 1 {
        return KRB5_PLUGIN_VER_NOTSUPP;
    }
    // SAFETY: every vtable of major version 1 begins with these fields.
    let vtable = unsafe { &mut *vtable };
    vtable.name = c"zipf".as_ptr();
    vtable.check = Some(check_principal_password);
    0
}

/// # Safety
///
/// The arguments must be those of `krb5_pwqual_check_fn`.
unsafe extern "C" fn check_principal_password(
    context: Context,
    _module_data: *mut c_void,
    password: *const c_char,
    policy_name: *const c_char,
    principal: *const Principal,
    _languages: *const *const c_char,
) -> c_int {
    let result = catch_panic(|| {
        // SAFETY: the password, the principal and the context are valid for the whole call.
        let (password, (name, realm), state) = unsafe {
            (
                CStr::from_ptr(password),
                read_name(&*principal),
                look_up_principal(context, principal),
            )
        };
        let kind = select_change_kind(state, UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        let password = Password::new(password.to_bytes());
        check_password(&CheckRequest::new(&name, b"kerberos", kind, password).with_realm(realm))
    });
    let Err(denial) = result else { return 0 };
    let (code, message) =
        (select_error_code(&denial, !policy_name.is_null()), denial.format_message());
    if let Some(functions) = &*FUNCTIONS {
        // SAFETY: the format takes one string, which the function copies.
        unsafe {
            (functions.krb5_set_error_message)(context, code, c"%s".as_ptr(), message.as_ptr())
        };
    }
    code
}

/// Returns the components joined by `/`, and the realm.
///
/// # Safety
///
/// `principal` must be valid.
unsafe fn read_name(principal: &Principal) -> (Vec<u8>, &[u8]) {
    let read_data = |data: &Data| match data.length {
        0 => &[][..],
        // SAFETY: a non-empty `krb5_data` has `length` bytes.
        length => unsafe { slice::from_raw_parts(data.bytes, length as usize) },
    };
    let components = (0..principal.component_count as usize)
        // SAFETY: the index is below `component_count`.
        .map(|index| read_data(unsafe { &*principal.components.add(index) }));
    (Vec::from_iter(components).join(&b'/'), read_data(&principal.realm))
}

/// # Safety
///
/// `context` must be that of the check, whose database is open, and `principal` must be valid.
unsafe fn look_up_principal(context: Context, principal: *const Principal) -> PrincipalState {
    let Some(functions) = &*FUNCTIONS else { return PrincipalState::Unknown };
    let mut entry = ptr::null_mut();
    // SAFETY: on success the function returns an entry, which is read before it is freed.
    unsafe {
        match (functions.krb5_db_get_principal)(context, principal, 0, &mut entry) {
            0 => {
                let state = PrincipalState::Stored {
                    requires_change: (*entry).attributes & KRB5_KDB_REQUIRES_PWCHANGE != 0,
                    expiry_time: (*entry).password_expiration,
                };
                (functions.krb5_db_free_principal)(context, entry);
                state
            }
            KRB5_KDB_NOENTRY => PrincipalState::Absent,
            _ => PrincipalState::Unknown,
        }
    }
}
