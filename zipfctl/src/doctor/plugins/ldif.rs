//! Reads the LDIF (RFC 2849) that OpenLDAP and 389 Directory Server write.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The attribute names and values of one record, including `dn`.
pub struct Record(Vec<(String, String)>);

impl Record {
    /// Returns the first value of the attribute `name`, in any case.
    pub fn get_value(&self, name: &str) -> Option<&str> {
        self.iter_values(name).next()
    }

    pub fn iter_values(&self, name: &str) -> impl Iterator<Item = &str> {
        let matches = self.0.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name));
        matches.map(|(_, value)| value.as_str())
    }

    /// Whether the attribute `name` has `expected_value`, in any case.
    pub fn has_value(&self, name: &str, expected_value: &str) -> bool {
        self.iter_values(name).any(|value| value.eq_ignore_ascii_case(expected_value))
    }

    pub fn get_dn(&self) -> &str {
        self.get_value("dn").unwrap_or_default()
    }
}

/// Skips comments and malformed lines.
pub fn parse_ldif(text: &str) -> Vec<Record> {
    let parse_line = |line: &str| {
        let (name, value) = line.split_once(':').filter(|_| !line.starts_with('#'))?;
        let value = match value.strip_prefix(':') {
            Some(encoded) => {
                String::from_utf8_lossy_owned(BASE64_STANDARD.decode(encoded.trim()).ok()?)
            }
            None => value.trim().into(),
        };
        Some((name.to_owned(), value))
    };
    let parse_record = |record: &str| Record(record.lines().filter_map(parse_line).collect());
    text.replace("\n ", "")
        .split("\n\n")
        .map(parse_record)
        .filter(|record| !record.0.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folded_and_encoded_values_are_restored() {
        let records = parse_ldif("# a: b\n\ndn: cn=a,d\n c=org\nCN:: w6k=\n\n\ndn: cn=b\n");
        assert_eq!(Vec::from_iter(records.iter().map(Record::get_dn)), ["cn=a,dc=org", "cn=b"]);
        assert_eq!(records[0].get_value("cn"), Some("é"));
    }
}
