//! Derives a check's account, realm and real name from an LDAP entry.

use zipf_client::convert_to_gecos;
use zipf_proto::{ChangeKind, CheckRequest, MAX_NAME_BYTES, Password};

const NAME_ATTRIBUTES: [&str; 4] = ["displayName", "cn", "givenName", "sn"];

/// The entry whose password changes, as the server has stored it.
pub trait LdapEntry {
    /// Returns the DN as the server normalizes it, so its spelling in the request is irrelevant.
    fn get_normalized_dn(&self) -> &[u8];

    /// Returns the first value of the attribute `name`.
    fn get_attribute(&self, name: &str) -> Option<&[u8]>;

    /// Whether the `uid` attribute identifies the account. It does not if its owner can edit it.
    fn is_uid_trusted(&self) -> bool;

    /// Returns the request to check `password`.
    ///
    /// The account is, in lower case, the `uid` in the entry's RDN, or else a trusted `uid`
    /// attribute, or else the DN. The realm is the DN's `dc` values, joined by dots.
    fn build_check(&self, service: &[u8], kind: ChangeKind, password: &[u8]) -> CheckRequest {
        let dn = self.get_normalized_dn();
        let rdns = Vec::from_iter(split_unescaped(dn, b','));
        let uid_attribute = self.get_attribute("uid").filter(|uid| !uid.is_empty());
        let mut account = find_rdn_value(rdns[0], b"uid")
            .or_else(|| uid_attribute.filter(|_| self.is_uid_trusted()).map(<[u8]>::to_vec))
            .unwrap_or_else(|| dn.to_vec());
        account.make_ascii_lowercase();
        account.retain(|&byte| byte != 0);
        account.truncate(MAX_NAME_BYTES);

        let domain_labels =
            Vec::from_iter(rdns.iter().filter_map(|rdn| find_rdn_value(rdn, b"dc")));
        let names = NAME_ATTRIBUTES.iter().filter_map(|name| self.get_attribute(name));
        let full_name = Vec::from_iter(uid_attribute.into_iter().chain(names)).join(&b' ');
        CheckRequest::new(&account, service, kind, Password::new(password))
            .with_realm(&domain_labels.join(&b'.'))
            .with_real_name(&convert_to_gecos(&full_name))
    }
}

/// Splits `text` at each `separator` that no backslash escapes. Yields at least one item.
fn split_unescaped(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut is_escaped = false;
    text.split(move |&byte| {
        let is_separator = byte == separator && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_separator
    })
}

/// Returns the non-empty value of `attribute` in `rdn`, without the escapes of RFC 4514.
fn find_rdn_value(rdn: &[u8], attribute: &[u8]) -> Option<Vec<u8>> {
    let mut remainder = split_unescaped(rdn, b'+')
        .find_map(|pair| pair.strip_prefix(attribute)?.strip_prefix(b"="))?;
    let mut value = Vec::new();
    while let Some(&byte) = remainder.split_off_first() {
        let hex_byte = remainder
            .get(..2)
            .and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        match (byte, hex_byte) {
            (b'\\', Some(hex_byte)) => {
                value.push(hex_byte);
                remainder = &remainder[2..];
            }
            (b'\\', None) => value.extend(remainder.split_off_first()),
            _ => value.push(byte),
        }
    }
    (!value.is_empty()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct TestEntry<'a> {
        dn: &'a str,
        is_uid_trusted: bool,
    }

    impl LdapEntry for TestEntry<'_> {
        fn get_normalized_dn(&self) -> &[u8] {
            self.dn.as_bytes()
        }

        fn get_attribute(&self, name: &str) -> Option<&[u8]> {
            match name {
                "uid" => Some(b"Edited"),
                "cn" => Some(b"Okafor, Ngozi"),
                _ => None,
            }
        }

        fn is_uid_trusted(&self) -> bool {
            self.is_uid_trusted
        }
    }

    #[test]
    fn account_and_realm_follow_the_dn() {
        let long_dn = format!("uid={}", "a".repeat(2 * MAX_NAME_BYTES));
        for (dn, is_uid_trusted, expected_account, expected_realm) in [
            ("uid=ann,ou=people,dc=example,dc=org", true, "ann", "example.org"),
            ("cn=x+uid=ann,o=example", true, "ann", ""),
            (r"uid=a\2Cb\,dc\=c\\,dc=org", true, r"a,b,dc=c\", "org"),
            (r"uid=a\00b,dc=org", true, "ab", "org"),
            ("cn=ann,uid=bob,dc=org", true, "edited", "org"),
            ("cn=ann,dc=org", false, "cn=ann,dc=org", "org"),
            ("uidnumber=7,dc=org", false, "uidnumber=7,dc=org", "org"),
            (&long_dn, true, &long_dn[4..4 + MAX_NAME_BYTES], ""),
        ] {
            let entry = TestEntry { dn, is_uid_trusted };
            let check = entry.build_check(b"test", ChangeKind::Voluntary, b"password");
            assert_eq!(check.account, expected_account.as_bytes(), "{dn}");
            assert_eq!(check.realm, expected_realm.as_bytes(), "{dn}");
            assert_eq!(check.real_name, b"Edited Okafor  Ngozi");
        }
    }
}
