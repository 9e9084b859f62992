//! Derives the 64-bit keys by which a list file is sorted.

use crate::words::{list_base_words, normalize_entry};
use md4::Md4;
use sha1::{Digest, Sha1};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

/// The maximum factor by which normalization expands UTF-8 text (Unicode Standard Annex 15).
const MAX_EXPANSION_FACTOR: usize = 11;
/// 2^64 divided by the golden ratio: the multiplier of Fibonacci hashing.
const KEY_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The digest from which a list's keys are derived. The discriminant is stored in the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeySource {
    /// SHA-1 of the password in NFKC, computed at import.
    Passwords = 0,
    /// SHA-1 of the password, as imported.
    Sha1 = 1,
    /// MD4 of the password in UTF-16LE, as imported.
    Ntlm = 2,
    /// SHA-1 of the normalized word: see [`compute_word_key`].
    Words = 3,
}

impl KeySource {
    /// Returns the key of an imported entry: a digest for `Sha1` and `Ntlm`, else a password.
    #[inline]
    pub fn compute_entry_key(self, value: &[u8]) -> u64 {
        match self {
            Self::Sha1 | Self::Ntlm => reduce_digest(value),
            _ if let Some(text) = as_non_ascii_text(value) => {
                compute_sha1_key(collect_normalized_text(&mut text.nfkc(), text).as_bytes())
            }
            _ => compute_sha1_key(value),
        }
    }
}

/// The keys of one password, computed on first use for each key source.
pub struct LookupKeys<'a> {
    password: &'a [u8],
    keys_by_source: [Option<Zeroizing<Vec<u64>>>; 4],
}

impl<'a> LookupKeys<'a> {
    pub fn new(password: &'a [u8]) -> Self {
        Self { password, keys_by_source: Default::default() }
    }

    /// Returns the distinct keys under which a list with `key_source` may contain the password.
    pub(super) fn get_keys(&mut self, key_source: KeySource) -> &[u64] {
        let password = self.password;
        self.keys_by_source[key_source as usize].get_or_insert_with(|| match key_source {
            KeySource::Passwords => Zeroizing::new(vec![key_source.compute_entry_key(password)]),
            KeySource::Sha1 => compute_normal_form_keys(password, compute_sha1_key),
            KeySource::Ntlm => compute_normal_form_keys(password, compute_ntlm_key),
            KeySource::Words => compute_base_word_keys(password),
        })
    }
}

/// Returns the key of a word list's entry, or `None` if the word is too short.
pub fn compute_word_key(word: &[u8]) -> Option<u64> {
    normalize_entry(word).map(|word| compute_sha1_key(word.as_bytes()))
}

/// Returns the distinct keys of the base words of `password`.
fn compute_base_word_keys(password: &[u8]) -> Zeroizing<Vec<u64>> {
    let words = list_base_words(password);
    let mut keys =
        Zeroizing::new(Vec::from_iter(words.iter().map(|word| compute_sha1_key(word.as_bytes()))));
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Returns the distinct keys of `password` as typed and in each Unicode normal form, since
/// imported hashes cannot be normalized.
fn compute_normal_form_keys(password: &[u8], compute_key: fn(&[u8]) -> u64) -> Zeroizing<Vec<u64>> {
    let mut keys = Zeroizing::new(Vec::with_capacity(5));
    keys.push(compute_key(password));
    if let Some(text) = as_non_ascii_text(password) {
        let forms: [&mut dyn Iterator<Item = char>; 4] =
            [&mut text.nfc(), &mut text.nfd(), &mut text.nfkc(), &mut text.nfkd()];
        keys.extend(forms.map(|form| compute_key(collect_normalized_text(form, text).as_bytes())));
        keys.sort_unstable();
        keys.dedup();
    }
    keys
}

#[inline]
pub(super) fn compute_sha1_key(bytes: &[u8]) -> u64 {
    reduce_digest(&Sha1::digest(bytes))
}

/// Reads `password` as UTF-8 or, if it is invalid, as Latin-1.
fn compute_ntlm_key(password: &[u8]) -> u64 {
    let mut hasher = Md4::new();
    let hash_code_unit = |code_unit: u16| hasher.update(code_unit.to_le_bytes());
    match str::from_utf8(password) {
        Ok(text) => text.encode_utf16().for_each(hash_code_unit),
        Err(_) => password.iter().map(|&byte| byte.into()).for_each(hash_code_unit),
    }
    reduce_digest(&hasher.finalize())
}

/// Returns `bytes` as text if normalization could change it: it is UTF-8, and not ASCII.
#[inline]
fn as_non_ascii_text(bytes: &[u8]) -> Option<&str> {
    if bytes.is_ascii() { None } else { str::from_utf8(bytes).ok() }
}

/// Collects `form`, a normal form of `original`, without a reallocation, which would leave a copy
/// that is not zeroized.
fn collect_normalized_text(
    form: &mut dyn Iterator<Item = char>,
    original: &str,
) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(MAX_EXPANSION_FACTOR * original.len()));
    text.extend(form);
    text
}

/// Mixes the whole digest, so that keys are uniform even if a list's hashes share a prefix.
#[inline]
fn reduce_digest(digest: &[u8]) -> u64 {
    let (words, _) = digest.as_chunks();
    words.iter().fold(0, |key: u64, word| {
        let key = (key ^ u64::from(u32::from_le_bytes(*word))).wrapping_mul(KEY_MULTIPLIER);
        key ^ (key >> 32)
    })
}
