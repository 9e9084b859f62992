//! The C interface. The structures are from `slap.h`, and are identical in 2.5 and 2.6.

use crate::check_entry_password;
use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::{iter, ptr, slice};
use zipf_plugin::{LdapEntry, catch_panic};

const LDAP_SUCCESS: c_int = 0;
const LDAP_CONSTRAINT_VIOLATION: c_int = 19;

/// `struct berval`
#[repr(C)]
struct BerValue {
    length: c_ulong,
    bytes: *mut c_char,
}

/// The leading fields of `AttributeDescription`.
#[repr(C)]
struct AttributeDescription {
    next: *const c_void,
    attribute_type: *const c_void,
    canonical_name: BerValue,
}

/// The leading fields of `Attribute`.
#[repr(C)]
struct Attribute {
    description: *const AttributeDescription,
    values: *const BerValue,
    normalized_values: *const BerValue,
    value_count: c_uint,
    flags: c_uint,
    next: *const Attribute,
}

/// The leading fields of `Entry`. Only slapd creates these structures, so their pointers are valid.
#[repr(C)]
pub struct Entry {
    id: c_ulong,
    dn: BerValue,
    normalized_dn: BerValue,
    attributes: *const Attribute,
}

impl BerValue {
    fn as_bytes(&self) -> &[u8] {
        if self.bytes.is_null() {
            return &[];
        }
        // SAFETY: a value has `length` bytes.
        unsafe { slice::from_raw_parts(self.bytes.cast(), self.length as usize) }
    }
}

impl Entry {
    /// False for an add: the database assigns the ID later, and a client cannot supply one.
    pub fn is_stored(&self) -> bool {
        self.id != 0
    }
}

impl LdapEntry for Entry {
    fn get_normalized_dn(&self) -> &[u8] {
        self.normalized_dn.as_bytes()
    }

    fn get_attribute(&self, name: &str) -> Option<&[u8]> {
        // SAFETY: the attributes are a null-terminated list. Each has a description, and its values
        // end with an empty one.
        unsafe {
            let attribute = iter::successors(self.attributes.as_ref(), |last| last.next.as_ref())
                .find(|attribute| {
                let canonical_name = (*attribute.description).canonical_name.as_bytes();
                canonical_name.eq_ignore_ascii_case(name.as_bytes())
            })?;
            attribute.values.as_ref().map(BerValue::as_bytes)
        }
    }

    /// An unverified account has no attempt limit that another `uid` would evade.
    fn is_uid_trusted(&self) -> bool {
        true
    }
}

/// Returns 0 to accept `password`. Otherwise it stores the reason through `message_output`.
///
/// # Safety
///
/// `password` must be a C string, `entry` slapd's, and `message_output` as [`store_message`] requires.
#[unsafe(no_mangle)]
unsafe extern "C" fn check_password(
    password: *const c_char,
    message_output: *mut c_void,
    entry: *const Entry,
    _argument: *const BerValue,
) -> c_int {
    // SAFETY: both are valid for the whole call.
    let (entry, password) = unsafe { (&*entry, CStr::from_ptr(password)) };
    let Err(denial) = catch_panic(|| check_entry_password(entry, password.to_bytes())) else {
        return LDAP_SUCCESS;
    };
    // SAFETY: the caller guarantees `message_output`.
    unsafe { store_message(message_output, &denial.format_message()) };
    LDAP_CONSTRAINT_VIOLATION
}

/// Passes slapd a copy of `message`, which slapd frees.
///
/// # Safety
///
/// `output` must point to a null `char *` (2.5), or to a `berval` of a non-empty buffer (2.6). The
/// first word is therefore 0 only in 2.5.
unsafe fn store_message(output: *mut c_void, message: &CStr) {
    // SAFETY: `output` has the type that its first word indicates. 2.6 allows a module to replace
    // its 256-byte buffer, which is too small for a long `help_text`, with an allocated one.
    unsafe {
        let copy = libc::strdup(message.as_ptr());
        if output.cast::<*mut c_char>().read().is_null() {
            ptr::write(output.cast(), copy);
        } else if !copy.is_null() {
            let length = message.count_bytes() as c_ulong;
            ptr::write(output.cast(), BerValue { length, bytes: copy });
        }
    }
}
