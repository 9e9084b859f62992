//! What the plug-ins and `doctor` parse of a directory: a DN, the requests of 389 and Heimdal,
//! LDIF and kdc.conf.
#![no_main]

// These belong to a cdylib and a binary, which no crate can depend on.
#[path = "../../zipfctl/src/commands/heimdal_request.rs"]
mod heimdal_request;
#[allow(dead_code)]
#[path = "../../zipfctl/src/doctor/plugins/krb5_profile.rs"]
mod krb5_profile;
#[allow(dead_code)]
#[path = "../../zipfctl/src/doctor/plugins/ldif.rs"]
mod ldif;
#[allow(dead_code)]
#[path = "../../plugins/zipf-389ds/src/passwd_modify.rs"]
mod passwd_modify;

use zipf_plugin::LdapEntry;
use zipf_proto::ChangeKind;

struct Entry<'a>(&'a [u8]);

impl LdapEntry for Entry<'_> {
    fn get_normalized_dn(&self) -> &[u8] {
        self.0
    }

    fn get_attribute(&self, _name: &str) -> Option<&[u8]> {
        self.0.get(self.0.len() / 2..)
    }

    fn is_uid_trusted(&self) -> bool {
        self.0.len().is_multiple_of(2)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let check = Entry(input).build_check(b"fuzz", ChangeKind::Voluntary, b"password");
    assert!(check.account.is_empty() || check.validate_account().is_ok());
    assert!(
        passwd_modify::find_old_password(input).is_none_or(|password| password.len() < input.len())
    );
    assert!(
        heimdal_request::parse_request(input).is_none_or(|check| !check.account.contains(&b'\n'))
    );
    let text = String::from_utf8_lossy(input);
    ldif::parse_ldif(&text).iter().for_each(|record| _ = record.get_dn());
    assert!(krb5_profile::parse_profile(&text).len() <= text.lines().count());
});
