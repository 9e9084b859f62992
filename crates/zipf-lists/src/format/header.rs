//! Page 0 of a list file.

use super::page::{self, PAGE_BYTES, Page, PageLayout};
use super::{FormatError, KeySource};

const MAGIC: &[u8; 8] = b"ZIPFLIST";
pub(super) const FORMAT_VERSION: u64 = 1;

/// The effect of a list on the passwords that it matches.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case", tag = "role")]
pub enum ListRole {
    /// Refuses them.
    Ban,
    /// Refuses them, except with `accept_probability`.
    SoftBan {
        #[serde(rename = "accept_chance")]
        accept_probability: f64,
    },
    /// Supplies their relative frequencies to the popularity check.
    Seed,
    /// Refuses them. The entries are base words, and the key source is [`KeySource::Words`].
    Words,
}

impl ListRole {
    /// A word list is probed with many keys per password, which would multiply a filter's false
    /// positive rate, so it stores complete keys.
    pub(super) fn get_page_layout(self) -> PageLayout {
        match self {
            Self::Ban | Self::SoftBan { .. } => PageLayout::Filter,
            Self::Seed | Self::Words => PageLayout::Counts,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Header {
    #[serde(flatten)]
    pub role: ListRole,
    #[serde(rename = "made_from")]
    pub key_source: KeySource,
    /// The number of distinct keys in the file.
    #[serde(rename = "entries")]
    pub entry_count: u64,
    /// The sum of all counts in the source, including those of omitted entries.
    #[serde(rename = "users")]
    pub user_count: u64,
    /// Entries with a lower count were omitted.
    pub min_count: u64,
    /// The time of the import, in seconds since the Unix epoch.
    #[serde(rename = "added")]
    pub import_time: i64,
}

impl Header {
    /// Returns the size of the list file, in bytes.
    pub fn compute_file_size(&self) -> u64 {
        let keys_per_page = self.role.get_page_layout().get_capacity() as u64;
        (1 + self.entry_count.div_ceil(keys_per_page)).saturating_mul(PAGE_BYTES as u64)
    }

    pub(crate) fn check_file_size(&self, actual: u64) -> Result<(), FormatError> {
        let expected = self.compute_file_size();
        (actual == expected).ok_or(FormatError::SizeMismatch { expected, actual })
    }

    pub(super) fn to_page(self) -> Page {
        let (role_code, accept_probability) = match self.role {
            ListRole::Ban => (0, 0.0),
            ListRole::SoftBan { accept_probability } => (1, accept_probability),
            ListRole::Seed => (2, 0.0),
            ListRole::Words => (3, 0.0),
        };
        let fields = [
            u64::from_le_bytes(*MAGIC),
            FORMAT_VERSION,
            role_code,
            accept_probability.to_bits(),
            self.key_source as u64,
            self.entry_count,
            self.user_count,
            self.min_count,
            self.import_time.cast_unsigned(),
        ];
        let mut page = [0; PAGE_BYTES];
        for (index, field) in fields.into_iter().enumerate() {
            page::write_u64(&mut page, 8 * index, field);
        }
        page::write_checksum(&mut page, 0);
        page
    }

    /// Decodes the header at the start of `bytes`.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let page: &Page = bytes.first_chunk().ok_or(FormatError::CorruptHeader)?;
        if !page.starts_with(MAGIC) || !page::has_valid_checksum(page, 0) {
            return Err(FormatError::CorruptHeader);
        }
        let [_, version, role, probability, key_source, entry_count, user_count, min_count, time] =
            std::array::from_fn(|index| page::read_u64(page, 8 * index));
        if version != FORMAT_VERSION {
            return Err(FormatError::UnsupportedVersion(version));
        }
        let accept_probability = f64::from_bits(probability);
        let role = match role {
            0 => ListRole::Ban,
            1 if (0.0..=1.0).contains(&accept_probability) => {
                ListRole::SoftBan { accept_probability }
            }
            2 => ListRole::Seed,
            3 => ListRole::Words,
            _ => return Err(FormatError::CorruptHeader),
        };
        let key_source = match (key_source, role) {
            (3, ListRole::Words) => KeySource::Words,
            (_, ListRole::Words) | (3.., _) => return Err(FormatError::CorruptHeader),
            (0, _) => KeySource::Passwords,
            (1, _) => KeySource::Sha1,
            (2, _) => KeySource::Ntlm,
        };
        if entry_count == 0 || user_count == 0 {
            return Err(FormatError::CorruptHeader);
        }
        let import_time = time.cast_signed();
        Ok(Self { role, key_source, entry_count, user_count, min_count, import_time })
    }
}
