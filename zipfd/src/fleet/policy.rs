//! Verifies the manifest that the database offers, and stores it for the daemon and its clients.

use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use zipf_config::{Config, LoadedConfig};
use zipf_fleet::{
    Manifest, PublicKey, SignedManifest, format_policy_file, read_installed_manifest,
};

pub struct InstalledPolicy {
    public_key: Option<PublicKey>,
    path: PathBuf,
    /// The newest valid manifest that this host has seen.
    current: Option<(SignedManifest, Manifest)>,
}

impl InstalledPolicy {
    /// Reads the host's copy. Fails if the state directory cannot be made searchable, which a
    /// directory server needs in order to read that copy.
    pub fn load_file(config: &Config) -> Result<Self> {
        let (public_key, path) = (config.fleet.public_key, config.paths.get_fleet_policy_file());
        if public_key.is_some() {
            fs::set_permissions(&config.paths.state_directory, Permissions::from_mode(0o711))
                .with_context(|| {
                    format!("cannot set the mode of {}", config.paths.state_directory.display())
                })?;
        }
        let current = public_key.and_then(|key| read_installed_manifest(&path, &key));
        Ok(Self { public_key, path, current })
    }

    pub fn get_manifest(&self) -> Option<&Manifest> {
        self.current.as_ref().map(|(_, manifest)| manifest)
    }

    /// Returns 0 if there is no manifest.
    pub fn get_version(&self) -> u64 {
        self.get_manifest().map_or(0, |manifest| manifest.version)
    }

    /// Stores `offered` if it is newer than the current manifest, and returns whether the file
    /// changed. Fails, and retains the current one, if it is forged, older, or invalid here.
    pub fn install_manifest(&mut self, offered: Option<SignedManifest>) -> Result<bool> {
        let current_version = self.get_version();
        let Some(signed) = offered else {
            ensure!(
                current_version == 0,
                "the database has none, and this host has version {current_version}; {REPUBLISH_HINT}"
            );
            return Ok(false);
        };
        let Some(public_key) = &self.public_key else {
            bail!(
                "fleet_public_key is not set: run `zipfctl fleet join`, or copy the key from `zipfctl fleet policy show`"
            );
        };
        let manifest = signed.verify_signature(public_key)?;
        ensure!(
            manifest.version > current_version || self.get_manifest() == Some(&manifest),
            "the database offers version {}, which does not follow this host's {current_version}; {REPUBLISH_HINT}",
            manifest.version
        );
        let text = format_policy_file(&signed, &manifest);
        let is_changed = !fs::read(&self.path).is_ok_and(|stored| stored == text.as_bytes());
        if is_changed {
            LoadedConfig::parse_fleet_policy(
                &manifest.policy,
                Path::new(&format!("version {}", manifest.version)),
            )
            .into_valid_config()
            .context("it is invalid for this version of pam_zipf")?;
            zipf_fs::replace_file(&self.path, text.as_bytes(), 0o644)
                .with_context(|| format!("cannot write {}", self.path.display()))?;
        }
        self.current = Some((signed, manifest));
        Ok(is_changed)
    }
}

const REPUBLISH_HINT: &str = "if the database was restored, repeat `zipfctl fleet policy set`";
