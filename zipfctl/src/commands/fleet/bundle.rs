//! The file that carries everything a host needs to join. docs/formats.md specifies it.

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::Path;
use zeroize::Zeroizing;
use zipf_fleet::{PublicKey, SignedManifest};
use zipf_proto::HashParams;

pub const FORMAT_VERSION: u32 = 1;
/// Several times the size of a system's whole CA bundle.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// It does not implement `Debug`, because it has the key and the password.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    #[serde(rename = "zipf_bundle")]
    pub format_version: u32,
    pub host: String,
    /// Without the password and the TLS files.
    pub url: String,
    pub password: Zeroizing<String>,
    /// In hex.
    pub site_key: Zeroizing<String>,
    #[serde(rename = "hash")]
    pub hash_params: HashParams,
    #[serde(with = "const_hex::serde::no_prefix")]
    pub public_key: PublicKey,
    /// The host accepts no older one.
    pub manifest: Option<SignedManifest>,
    /// In PEM, as are the next two.
    pub ca_certificates: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<Zeroizing<String>>,
}

impl Bundle {
    /// No error quotes the contents.
    pub fn read_file(path: &Path) -> Result<Self> {
        let mut bytes = Zeroizing::new(Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse_json(&bytes, path)
    }

    /// `path` is for error messages.
    pub fn parse_json(bytes: &[u8], path: &Path) -> Result<Self> {
        let build_error = || {
            format!(
                "{} is truncated, or is not a file that `zipfctl fleet enroll --bundle` wrote",
                path.display()
            )
        };
        let value: serde_json::Value =
            serde_json::from_slice(bytes.trim_prefix("\u{feff}".as_bytes()))
                .ok()
                .with_context(build_error)?;
        let version = value["zipf_bundle"].as_u64().with_context(build_error)?;
        ensure!(
            version == u64::from(FORMAT_VERSION),
            "{} has the unsupported format version {version}; upgrade pam_zipf",
            path.display()
        );
        Self::deserialize(value).ok().with_context(build_error)
    }

    pub fn format_json(&self) -> Result<Zeroizing<String>> {
        Ok(Zeroizing::new(serde_json::to_string_pretty(self)? + "\n"))
    }
}
