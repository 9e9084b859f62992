//! The keyed hashes of a password and of an account name.
//!
//! Stored states and fleets depend on every step and label here: a change needs a new format
//! version.

use super::buffer_pool::Argon2Buffer;
use anyhow::{Result, anyhow};
use argon2::{Algorithm, Argon2, Params, Version};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;
use zipf_proto::HashParams;
use zipf_store::{Fingerprint, SiteKey};

/// A truncated HMAC, which keys the caches that last a day.
pub type CacheKey = [u8; 16];

pub struct Fingerprinter {
    key: SiteKey,
    salt: [u8; 32],
    argon2: Argon2<'static>,
}

impl Fingerprinter {
    /// Fails if Argon2 rejects `hash_params`.
    pub fn new(key: SiteKey, hash_params: HashParams) -> Result<Self> {
        let params = Params::new(hash_params.memory_kib, hash_params.passes, 1, None)
            .map_err(|error| anyhow!("invalid hash parameters: {error}"))?;
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
        Ok(Self { salt: key.derive_bytes("salt", &[]), key, argon2 })
    }

    /// Returns the size of the hash's working memory, in 1 KiB blocks.
    pub(super) fn get_block_count(&self) -> usize {
        self.argon2.params().block_count()
    }

    /// Returns the HMAC of the Argon2id of `password`, which is normalized to NFKC if it is UTF-8.
    pub(super) fn compute_fingerprint(
        &self,
        password: &[u8],
        buffer: &mut Argon2Buffer,
    ) -> Result<Fingerprint> {
        let normalized =
            str::from_utf8(password).map(|text| Zeroizing::new(text.nfkc().collect::<String>()));
        let bytes = normalized.as_ref().map_or(password, |text| text.as_bytes());
        let mut digest = Zeroizing::new([0; 32]);
        self.argon2
            .hash_password_into_with_memory(bytes, &self.salt, &mut *digest, buffer.as_blocks())
            .map_err(|error| anyhow!("Argon2id failed: {error}"))?;
        Ok(self.key.derive_bytes("fingerprint", &[&*digest]))
    }

    pub fn derive_account_key(&self, account: &[u8]) -> CacheKey {
        self.key.derive_bytes("account", &[account]).as_chunks().0[0]
    }

    /// Returns the key that identifies a duplicate submission of a password by an account.
    pub(super) fn derive_dedup_key(&self, account: &[u8], fingerprint: &Fingerprint) -> CacheKey {
        self.key.derive_bytes("repeat", &[account, fingerprint]).as_chunks().0[0]
    }

    /// Returns the source of the uniform draws, which is constant for an account and a password.
    pub(super) fn derive_random_bytes(
        &self,
        account: &[u8],
        fingerprint: &Fingerprint,
    ) -> [u8; 32] {
        // Changing this domain label would change the verdicts under an existing key.
        self.key.derive_bytes("coins", &[account, fingerprint])
    }
}
