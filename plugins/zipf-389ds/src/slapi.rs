//! Wrappers of the server's functions, from `slapi-plugin.h`. The constants are equal in 2.3 and 3.1.

use crate::change::{Requester, has_cleartext_prefix};
use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::sync::LazyLock;
use std::{ptr, slice};
use zipf_plugin::{Denial, LdapEntry, declare_server_functions};

/// A pointer to one of the server's opaque structures.
pub type Handle = *mut c_void;
pub type Hook = unsafe extern "C" fn(Handle) -> c_int;

// Parameters of a `Slapi_PBlock`.
pub const PLUGIN_VERSION: c_int = 8;
pub const PLUGIN_DESCRIPTION: c_int = 12;
const PLUGIN_IDENTITY: c_int = 13;
const TARGET_SDN: c_int = 47;
const ADD_ENTRY: c_int = 60;
const MODIFY_MODS: c_int = 90;
const REQUESTOR_ISROOT: c_int = 133;
const CONN_ID: c_int = 139;
const IS_REPLICATED_OPERATION: c_int = 142;
const REQUESTOR_NDN: c_int = 156;
const EXT_OP_REQ_OID: c_int = 160;
const EXT_OP_REQ_VALUE: c_int = 161;
const OPERATION_ID: c_int = 744;

const ACL_WRITE: c_int = 0x08;
const LDAP_MOD_DELETE: c_int = 0x01;
const LDAP_MOD_IGNORE: c_int = 0x100;
const LDAP_MOD_BVALUES: c_int = 0x80;
const LDAP_CONSTRAINT_VIOLATION: c_int = 19;
const LDAP_NO_SUCH_OBJECT: c_int = 32;
const LDAP_UNAVAILABLE: c_int = 52;

/// The server adds this modification for each cleartext `userPassword`, and accepts it from no
/// client. It is absent if `nsslapd-unhashed-pw-switch` is `off`.
const CLEARTEXT_ATTRIBUTE: &CStr = c"unhashed#user#password";

/// `struct berval`
#[repr(C)]
struct BerValue {
    length: c_ulong,
    bytes: *const u8,
}

/// `LDAPMod`, with `LDAP_MOD_BVALUES`.
#[repr(C)]
struct Modification {
    operation: c_int,
    attribute: *const c_char,
    values: *const *const BerValue,
}

declare_server_functions! {
    struct Functions {
        slapi_pblock_get: unsafe extern "C" fn(Handle, c_int, *mut c_void) -> c_int,
        slapi_pblock_set: unsafe extern "C" fn(Handle, c_int, *const c_void) -> c_int,
        slapi_register_plugin: unsafe extern "C" fn(
            *const c_char, c_int, *const c_char, Hook, *const c_char, Handle, Handle,
        ) -> c_int,
        slapi_send_ldap_result:
            unsafe extern "C" fn(Handle, c_int, *const c_char, *const c_char, c_int, Handle),
        slapi_search_internal_get_entry:
            unsafe extern "C" fn(Handle, Handle, *mut Handle, Handle) -> c_int,
        slapi_entry_free: unsafe extern "C" fn(Handle),
        slapi_entry_get_ndn: unsafe extern "C" fn(Handle) -> *const c_char,
        slapi_entry_attr_get_ref: unsafe extern "C" fn(Handle, *const c_char) -> *const c_char,
        slapi_access_allowed:
            unsafe extern "C" fn(Handle, Handle, *const c_char, Handle, c_int) -> c_int,
        slapi_pw_get_entry_ext: unsafe extern "C" fn(Handle, *mut *const *const c_void) -> c_int,
        slapi_value_get_string: unsafe extern "C" fn(*const c_void) -> *const c_char,
        slapi_is_encoded: unsafe extern "C" fn(*const c_char) -> c_int,
    }
}

/// If the server lacks a function, initialization panics, and so fails.
static API: LazyLock<Functions> =
    LazyLock::new(|| Functions::resolve_functions().expect("the server has every function"));

/// # Safety
///
/// `pointer` must be null, or a C string that lives for `'a`.
unsafe fn read_string<'a>(pointer: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: see above.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// # Safety
///
/// `array` must be null, or a null-terminated array whose items live for `'a`.
unsafe fn read_array<'a, T>(array: *const *const T) -> Vec<&'a T> {
    if array.is_null() {
        return Vec::new();
    }
    // SAFETY: the iteration stops at the terminator.
    (0..).map_while(|index| unsafe { array.add(index).read().as_ref() }).collect()
}

impl BerValue {
    fn as_bytes(&self) -> &[u8] {
        if self.bytes.is_null() {
            return &[];
        }
        // SAFETY: only the server creates a value, and it has `length` bytes.
        unsafe { slice::from_raw_parts(self.bytes, self.length as usize) }
    }
}

/// The cleartext passwords in a modify.
#[derive(Default)]
pub struct PasswordValues<'a> {
    pub added: Vec<&'a [u8]>,
    pub deleted: Vec<&'a [u8]>,
}

/// A `Slapi_PBlock`: the parameters of one operation, or of the plug-in's initialization.
pub struct ParameterBlock(Handle);

impl ParameterBlock {
    /// # Safety
    ///
    /// `handle` must be a parameter block that stays valid while the result is used.
    pub unsafe fn from_handle(handle: Handle) -> Self {
        Self(handle)
    }

    /// Returns the value of `parameter`, or zero if it is unset.
    ///
    /// # Safety
    ///
    /// `T` must be the parameter's C type: an integer or a raw pointer.
    unsafe fn get_parameter<T>(&self, parameter: c_int) -> T {
        // SAFETY: zero is valid for `T`, and the server writes at most one `T`.
        unsafe {
            let mut value: T = std::mem::zeroed();
            (API.slapi_pblock_get)(self.0, parameter, (&raw mut value).cast());
            value
        }
    }

    /// Returns whether the server accepted the value.
    ///
    /// # Safety
    ///
    /// `value` must have the parameter's C type, and be valid until the process exits.
    pub unsafe fn set_parameter(&self, parameter: c_int, value: *const c_void) -> bool {
        // SAFETY: see above.
        unsafe { (API.slapi_pblock_set)(self.0, parameter, value) == 0 }
    }

    /// Returns the identity of the plug-in that is being initialized.
    pub fn get_plugin_identity(&self) -> Handle {
        // SAFETY: the parameter is a pointer.
        unsafe { self.get_parameter(PLUGIN_IDENTITY) }
    }

    /// During initialization, registers a further plug-in, because each can have only one type.
    /// Returns whether that succeeded.
    pub fn register_plugin(&self, plugin_type: &CStr, name: &CStr, initialize: Hook) -> bool {
        let (name, identity) = (name.as_ptr(), self.get_plugin_identity());
        // SAFETY: the server copies the strings, and the library is never unmapped.
        unsafe {
            let (plugin_type, arguments) = (plugin_type.as_ptr(), ptr::null_mut());
            (API.slapi_register_plugin)(plugin_type, 1, name, initialize, name, arguments, identity)
                == 0
        }
    }

    /// Returns the numbers of the client's connection and of this operation on it.
    pub fn get_operation_id(&self) -> (u64, i32) {
        // SAFETY: these are the parameters' types.
        unsafe { (self.get_parameter(CONN_ID), self.get_parameter(OPERATION_ID)) }
    }

    pub fn is_replicated(&self) -> bool {
        // SAFETY: the parameter is an int.
        unsafe { self.get_parameter::<c_int>(IS_REPLICATED_OPERATION) != 0 }
    }

    /// For an extended operation, returns its OID and its request.
    pub fn get_extended_request(&self) -> (&[u8], &[u8]) {
        // SAFETY: the parameters are a string and a berval, which live as long as the operation.
        unsafe {
            let request = self.get_parameter::<*const BerValue>(EXT_OP_REQ_VALUE).as_ref();
            let oid = read_string(self.get_parameter(EXT_OP_REQ_OID));
            (oid.unwrap_or_default(), request.map(BerValue::as_bytes).unwrap_or_default())
        }
    }

    /// For a modify, returns the cleartext values of `userPassword`.
    pub fn get_password_values(&self) -> PasswordValues<'_> {
        let mut passwords = PasswordValues::default();
        // SAFETY: the modifications and their values are null-terminated arrays, which live as long
        // as the operation.
        unsafe {
            for modification in read_array::<Modification>(self.get_parameter(MODIFY_MODS)) {
                let attribute = read_string(modification.attribute).unwrap_or_default();
                if attribute.eq_ignore_ascii_case(CLEARTEXT_ATTRIBUTE.to_bytes()) {
                    let values = match modification.operation & !LDAP_MOD_BVALUES {
                        LDAP_MOD_DELETE => &mut passwords.deleted,
                        // The server merges consecutive modifications, and leaves the later ones
                        // under the operation LDAP_MOD_IGNORE.
                        ..LDAP_MOD_IGNORE => &mut passwords.added,
                        _ => continue,
                    };
                    values.extend(
                        read_array(modification.values).into_iter().map(BerValue::as_bytes),
                    );
                }
            }
        }
        passwords
    }

    /// For an add, returns the new entry.
    pub fn get_added_entry(&self) -> Option<Entry<'_>> {
        // SAFETY: the parameter is an entry, which lives as long as the operation.
        let handle: Handle = unsafe { self.get_parameter(ADD_ENTRY) };
        (!handle.is_null()).then(|| Entry { handle, is_owned: false, client_operation: self })
    }

    /// Reads the entry that this operation modifies. Returns `None` if it does not exist.
    pub fn read_target_entry<'a>(
        &self,
        client_operation: &'a Self,
        plugin_identity: Handle,
    ) -> Result<Option<Entry<'a>>, Denial> {
        let mut handle = ptr::null_mut();
        // SAFETY: the parameter is a DN. The function returns a copy of the entry, or null.
        let code = unsafe {
            let (dn, attributes) = (self.get_parameter(TARGET_SDN), ptr::null_mut());
            (API.slapi_search_internal_get_entry)(dn, attributes, &mut handle, plugin_identity)
        };
        match code {
            _ if !handle.is_null() => Ok(Some(Entry { handle, is_owned: true, client_operation })),
            LDAP_NO_SUCH_OBJECT => Ok(None),
            _ => {
                zipf_plugin::log_warning(&format!(
                    "cannot read the target entry: LDAP error {code}"
                ));
                Err(Denial::Unavailable)
            }
        }
    }

    /// Sends the operation's result. The server ignores any later one.
    pub fn send_denial(&self, denial: &Denial) {
        let code = match denial {
            Denial::Refused(_) => LDAP_CONSTRAINT_VIOLATION,
            Denial::Unavailable => LDAP_UNAVAILABLE,
        };
        let message = denial.format_message();
        // SAFETY: the server only reads the message, during the call.
        unsafe {
            (API.slapi_send_ldap_result)(
                self.0,
                code,
                ptr::null(),
                message.as_ptr(),
                0,
                ptr::null_mut(),
            );
        }
    }
}

/// A `Slapi_Entry`, and the client's operation that sets its password.
pub struct Entry<'a> {
    handle: Handle,
    is_owned: bool,
    client_operation: &'a ParameterBlock,
}

impl Entry<'_> {
    pub fn identify_requester(&self) -> Requester {
        // SAFETY: the parameters are an int, and a string that lives as long as the operation.
        let (is_root, requester_dn) = unsafe {
            (
                self.client_operation.get_parameter::<c_int>(REQUESTOR_ISROOT) != 0,
                read_string(self.client_operation.get_parameter(REQUESTOR_NDN)),
            )
        };
        if is_root {
            Requester::Root
        } else if requester_dn == Some(self.get_normalized_dn()) {
            Requester::Owner
        } else {
            Requester::Delegate
        }
    }

    /// For an entry that is being added, returns the values of `userPassword` that are not hashes.
    pub fn get_cleartext_passwords(&self) -> Vec<&[u8]> {
        let mut values = ptr::null();
        // SAFETY: the function returns null or a null-terminated array, which the entry owns.
        unsafe {
            (API.slapi_pw_get_entry_ext)(self.handle, &mut values);
            let read_cleartext = |value: &c_void| {
                let pointer = (API.slapi_value_get_string)(value);
                read_string(pointer).filter(|text| {
                    has_cleartext_prefix(text) || (API.slapi_is_encoded)(pointer) == 0
                })
            };
            read_array(values).into_iter().filter_map(read_cleartext).collect()
        }
    }
}

impl LdapEntry for Entry<'_> {
    fn get_normalized_dn(&self) -> &[u8] {
        // SAFETY: the entry owns the string.
        unsafe { read_string((API.slapi_entry_get_ndn)(self.handle)) }.unwrap_or_default()
    }

    fn get_attribute(&self, name: &str) -> Option<&[u8]> {
        let name = CString::new(name).ok()?;
        // SAFETY: the entry owns the string.
        unsafe { read_string((API.slapi_entry_attr_get_ref)(self.handle, name.as_ptr())) }
    }

    fn is_uid_trusted(&self) -> bool {
        let (operation, value) = (self.client_operation.0, ptr::null_mut());
        self.identify_requester() != Requester::Owner
            // SAFETY: the operation has passed an access check, so it has the backend that this needs.
            || unsafe {
                (API.slapi_access_allowed)(operation, self.handle, c"uid".as_ptr(), value, ACL_WRITE) != 0
            }
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: this is the only reference to the copy.
            unsafe { (API.slapi_entry_free)(self.handle) };
        }
    }
}
