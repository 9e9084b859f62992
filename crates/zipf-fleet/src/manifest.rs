//! The fleet's policy and the digests of its lists, signed with a key that neither the database nor
//! a host has. docs/formats.md specifies the text.

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT_VERSION: u32 = 1;
/// Separates these signatures from any other use of the key.
const SIGNATURE_CONTEXT: &[u8] = b"pam_zipf fleet manifest\0";

/// A larger list is only declared by its digest.
pub const MAX_STORED_LIST_BYTES: u64 = 256 << 20;

pub type PublicKey = [u8; 32];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// Increases with every change of `policy` or `lists`.
    pub version: u64,
    /// Settings in the syntax of `zipfd.toml`.
    pub policy: String,
    pub lists: BTreeMap<String, ListEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListEntry {
    /// See `zipf_lists::ListFile::compute_digest`.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub digest: [u8; 32],
    pub byte_count: u64,
    pub entry_count: u64,
    /// For display only: the list file defines the role.
    pub role: String,
}

impl ListEntry {
    /// Whether the database has the list's contents.
    pub fn is_stored(&self) -> bool {
        self.byte_count <= MAX_STORED_LIST_BYTES
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error("its signature is invalid for this fleet's public key")]
    InvalidSignature,
    #[error("its format is unsupported; upgrade pam_zipf")]
    UnsupportedFormat,
}

/// One line: the signature in hex, the format version and the JSON, separated by spaces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedManifest(pub String);

impl SignedManifest {
    /// Returns the manifest. Nothing is parsed before the signature has been verified.
    pub fn verify_signature(&self, public_key: &PublicKey) -> Result<Manifest, ManifestError> {
        let (signature, body) = self.0.split_once(' ').ok_or(ManifestError::InvalidSignature)?;
        let signature =
            const_hex::decode(signature).map_err(|_| ManifestError::InvalidSignature)?;
        UnparsedPublicKey::new(&ED25519, public_key)
            .verify(&[SIGNATURE_CONTEXT, body.as_bytes()].concat(), &signature)
            .map_err(|_| ManifestError::InvalidSignature)?;
        body.strip_prefix(&format!("{FORMAT_VERSION} "))
            .and_then(|json| serde_json::from_str(json).ok())
            .ok_or(ManifestError::UnsupportedFormat)
    }
}

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(seed).expect("the seed has 32 bytes"))
    }

    pub fn get_public_key(&self) -> PublicKey {
        self.0.public_key().as_ref().try_into().expect("an Ed25519 public key has 32 bytes")
    }

    pub fn sign_manifest(&self, manifest: &Manifest) -> SignedManifest {
        let body = format!("{FORMAT_VERSION} {}", serde_json::json!(manifest));
        let signature = self.0.sign(&[SIGNATURE_CONTEXT, body.as_bytes()].concat());
        SignedManifest(format!("{} {body}", const_hex::encode(signature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_modified_byte_or_other_key_invalidates_signature() {
        let key = SigningKey::from_seed(&[1; 32]);
        let manifest =
            Manifest { version: 7, policy: "min_length = 12\n".into(), lists: BTreeMap::new() };
        let signed = key.sign_manifest(&manifest);
        assert_eq!(signed.verify_signature(&key.get_public_key()), Ok(manifest));
        let other_key = SigningKey::from_seed(&[2; 32]).get_public_key();
        assert_eq!(signed.verify_signature(&other_key), Err(ManifestError::InvalidSignature));
        for offset in 0..signed.0.len() {
            let mut bytes = signed.0.clone().into_bytes();
            bytes[offset] ^= 1;
            let modified = SignedManifest(String::from_utf8(bytes).unwrap());
            assert_eq!(
                modified.verify_signature(&key.get_public_key()),
                Err(ManifestError::InvalidSignature)
            );
        }
    }
}
