//! The administrator's secrets, which neither the database nor a host has. A file that belongs to
//! one fleet is named after that fleet's public value, so one directory serves several fleets.

use crate::render::print_warning;
use anyhow::{Context as _, Result};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use zeroize::Zeroizing;
use zipf_fleet::{PublicKey, SignedManifest, SigningKey};
use zipf_fs::{AtomicFile, replace_file};
use zipf_store::{SiteKey, write_key_file};

const ENROLLMENT_KEY_FILE: &str = "enrollment.key";

pub struct KeyDirectory(PathBuf);

impl KeyDirectory {
    /// Creates nothing. Fails if there is neither `explicit_path` nor a home directory.
    pub fn new(explicit_path: Option<PathBuf>) -> Result<Self> {
        let config_home = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let default_path = config_home
            .or_else(|| Some(std::env::home_dir()?.join(".config")))
            .map(|path| path.join("zipf"));
        explicit_path
            .or(default_path)
            .map(Self)
            .context("there is no home directory: specify --key-directory")
    }

    /// Returns the secret from which hosts' passwords are derived, and creates it if necessary.
    pub fn load_enrollment_secret(&self) -> Result<[u8; 32]> {
        let path = self.0.join(ENROLLMENT_KEY_FILE);
        if !path.exists() {
            write_secret(&path, &rand::random())?;
        }
        Ok(*read_secret(&path)?.context("the enrollment key was deleted")?)
    }

    /// Fails if the directory lacks the private key of `public_key`.
    pub fn load_signing_key(&self, public_key: &PublicKey) -> Result<SigningKey> {
        let path = self.get_path("signing", public_key, "key");
        let key = read_secret(&path)?.map(|seed| SigningKey::from_seed(&seed));
        key.filter(|key| key.get_public_key() == *public_key).with_context(|| {
            format!(
                "the fleet's signing key is not in {}: copy it from the administrator who has it, or specify \
                 --key-directory. If it is lost, see `zipfctl fleet policy set --help`",
                path.display()
            )
        })
    }

    pub fn create_signing_key(&self) -> Result<SigningKey> {
        let seed = Zeroizing::new(rand::random());
        let key = SigningKey::from_seed(&seed);
        let path = self.get_path("signing", &key.get_public_key(), "key");
        write_secret(&path, &seed)?;
        print_warning(&format!(
            "created the fleet's signing key, {}. Back up that directory, and keep it off the hosts and the database server",
            path.display()
        ));
        Ok(key)
    }

    pub fn get_site_key_path(&self, key_check: &[u8; 32]) -> PathBuf {
        self.get_path("site", key_check, "key")
    }

    /// Returns the new key's check value.
    pub fn create_site_key(&self) -> Result<[u8; 32]> {
        let bytes = Zeroizing::new(rand::random());
        let text = Zeroizing::new(const_hex::encode(*bytes));
        let key_check = SiteKey::parse_hex(text.as_bytes())
            .expect("it has 64 hex digits")
            .compute_check_value();
        write_secret(&self.get_site_key_path(&key_check), &bytes)?;
        Ok(key_check)
    }

    /// Returns the last manifest that was published from this directory.
    pub fn load_manifest(&self, public_key: &PublicKey) -> Result<Option<SignedManifest>> {
        let text = read_optional_file(&self.get_path("manifest", public_key, "txt"))?;
        Ok(text.map(|text| SignedManifest(text.trim().into())))
    }

    pub fn save_manifest(&self, public_key: &PublicKey, signed: &SignedManifest) -> Result<()> {
        let path = self.get_path("manifest", public_key, "txt");
        replace_file(&path, signed.0.as_bytes(), 0o600)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn get_path(&self, kind: &str, public_value: &[u8; 32], extension: &str) -> PathBuf {
        self.0.join(format!("{kind}-{}.{extension}", const_hex::encode(&public_value[..8])))
    }
}

fn write_secret(path: &Path, secret: &[u8; 32]) -> Result<()> {
    write_key_file(path, secret).with_context(|| {
        format!("cannot write {}; specify another --key-directory", path.display())
    })
}

/// Atomically replaces `path` with a file of mode 0600. Unlike with [`replace_file`], its owner is the
/// caller, so root does not disclose it to the owner of the directory.
pub fn write_secret_file(path: &Path, text: &str) -> Result<()> {
    let write_file = || -> io::Result<()> {
        let directory = std::fs::File::open(zipf_fs::get_parent_directory(path))?;
        let file = AtomicFile::create_unnamed(&directory)?;
        file.as_file().write_all(text.as_bytes())?;
        file.commit_replacing(path.file_name().ok_or(ErrorKind::IsADirectory)?)
    };
    write_file().with_context(|| format!("cannot write {}", path.display()))
}

/// Returns `None` if the file does not exist.
pub fn read_optional_file(path: &Path) -> Result<Option<Zeroizing<String>>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => {
            Ok(Some(result.with_context(|| format!("cannot read {}", path.display()))?.into()))
        }
    }
}

fn read_secret(path: &Path) -> Result<Option<Zeroizing<[u8; 32]>>> {
    let secret = read_optional_file(path)?
        .map(|text| const_hex::decode_to_array(text.trim()).map(Zeroizing::new));
    secret
        .transpose()
        .ok()
        .with_context(|| format!("{} is corrupt: expected 64 hex digits", path.display()))
}
