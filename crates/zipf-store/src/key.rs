//! The site key, without which the state reveals nothing about any password.

use crate::error::StoreError;
use hmac::{Hmac, KeyInit, Mac};
use rand::Rng;
use sha2::Sha256;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use zeroize::Zeroizing;
use zipf_fs::{AtomicFile, generate_temp_name, get_parent_directory, open_private_directory};

/// Four times the length of a key in hex, to allow for surrounding whitespace.
const MAX_FILE_BYTES: usize = 256;

#[derive(Clone)]
pub struct SiteKey(Hmac<Sha256>);

impl SiteKey {
    /// Fails if the file is missing or unreadable, or does not contain 64 hex digits.
    pub fn load_file(path: &Path) -> Result<Self, StoreError> {
        // The spare capacity prevents a reallocation, which would leave a copy of the key.
        let mut text = Zeroizing::new(Vec::with_capacity(2 * MAX_FILE_BYTES));
        match File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64).read_to_end(&mut text))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(StoreError::MissingKey(path.to_owned()));
            }
            result => result.map_err(StoreError::with_path(path))?,
        };
        Self::parse_hex(&text).ok_or_else(|| StoreError::CorruptKey(path.to_owned()))
    }

    /// Returns `None` unless `text` is 64 hex digits, with optional surrounding white space.
    pub fn parse_hex(text: &[u8]) -> Option<Self> {
        let mut bytes = Zeroizing::new([0; 32]);
        const_hex::decode_to_slice(text.trim_ascii(), &mut *bytes).ok()?;
        Some(Self(Hmac::new_from_slice(&*bytes).expect("HMAC accepts a key of any length")))
    }

    /// Writes a random key to `path`, unless another process has just done so, and loads the file.
    pub(crate) fn create_file(path: &Path) -> Result<Self, StoreError> {
        let mut bytes = Zeroizing::new([0; 32]);
        rand::rng().fill_bytes(&mut *bytes);
        write_key_file(path, &bytes).map_err(StoreError::with_path(path))?;
        Self::load_file(path)
    }

    /// Returns the HMAC-SHA-256 of `label` and `parts`, each prefixed with its length. Stored
    /// states depend on the labels.
    pub fn derive_bytes(&self, label: &str, parts: &[&[u8]]) -> [u8; 32] {
        let mut mac = self.0.clone();
        for part in [label.as_bytes()].iter().chain(parts) {
            mac.update(&(part.len() as u64).to_le_bytes());
            mac.update(part);
        }
        mac.finalize().into_bytes().into()
    }

    /// Returns a public value that identifies the key.
    pub fn compute_check_value(&self) -> [u8; 32] {
        self.derive_bytes("key check", &[])
    }
}

/// Writes `bytes` in hex to a new file of mode 0600, in a private directory that it creates if
/// necessary. It leaves an existing file, which a concurrent process may have just written.
pub fn write_key_file(path: &Path, bytes: &[u8; 32]) -> io::Result<()> {
    let directory = open_private_directory(get_parent_directory(path))?;
    let temp_file = AtomicFile::create_named(&directory, &generate_temp_name())?;
    writeln!(temp_file.as_file(), "{}", *Zeroizing::new(const_hex::encode(bytes)))?;
    match temp_file.commit_new(path.file_name().ok_or(io::ErrorKind::IsADirectory)?) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => directory.sync_all(),
        result => result,
    }
}
