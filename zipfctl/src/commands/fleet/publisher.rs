//! Reads, changes and signs the fleet's manifest.

use super::OwnerOptions;
use super::key_directory::KeyDirectory;
use crate::render::print_warning;
use anyhow::{Context as _, Result};
use zipf_fleet::{FleetAdmin, ListUpload, Manifest, PublishedManifest, SigningKey};

/// Returns the manifest that the database has, without proof that an administrator signed it.
pub fn decode_manifest(published: &PublishedManifest) -> Result<Manifest> {
    let Some((signed, public_key)) = published.signed.as_ref().zip(published.public_key) else {
        return Ok(Manifest::default());
    };
    signed.verify_signature(&public_key).context("the policy in the database is unusable")
}

pub struct Publisher {
    pub admin: FleetAdmin,
    pub keys: KeyDirectory,
    pub signing_key: SigningKey,
    published: PublishedManifest,
    /// The newer of the database's manifest and the last one that was published from here, so that
    /// the database cannot have an old policy signed again.
    pub current: Manifest,
}

impl Publisher {
    /// Creates a signing key if the fleet has none, or if `needs_new_key`. Otherwise it fails if the
    /// key directory lacks the fleet's.
    pub fn connect_database(owner: &OwnerOptions, needs_new_key: bool) -> Result<Self> {
        let (mut admin, keys) = (owner.connect_database()?, owner.get_key_directory()?);
        let published = admin.read_manifest()?;
        let Some(public_key) = published.public_key.filter(|_| !needs_new_key) else {
            let (signing_key, current) =
                (keys.create_signing_key()?, decode_manifest(&published).unwrap_or_default());
            let mut publisher =
                Self { admin, keys, signing_key, published, current: current.clone() };
            return match publisher.publish_manifest(current, None) {
                // A concurrent enrollment has published its own key first.
                Err(_)
                    if !needs_new_key && publisher.admin.read_manifest()?.public_key.is_some() =>
                {
                    Self::connect_database(owner, false)
                }
                result => result.map(|_| publisher),
            };
        };
        let signing_key = keys.load_signing_key(&public_key)?;
        let saved = decode_manifest(&PublishedManifest {
            public_key: Some(public_key),
            signed: keys.load_manifest(&public_key)?,
        });
        let current = match (decode_manifest(&published), saved.unwrap_or_default()) {
            (Ok(stored), saved) if stored.version >= saved.version => stored,
            (Err(error), saved) if saved.version == 0 => return Err(error),
            (_, saved) => {
                print_warning(&format!(
                    "the database lacks version {} of the policy, which was published from here",
                    saved.version
                ));
                saved
            }
        };
        Ok(Self { admin, keys, signing_key, published, current })
    }

    /// Publishes the policy and the lists of `next`, under a new version if they differ from the
    /// current ones. Returns whether the database's manifest changed.
    pub fn publish_manifest(
        &mut self,
        next: Manifest,
        upload: Option<ListUpload<'_>>,
    ) -> Result<bool> {
        let next =
            Manifest { version: self.current.version + u64::from(next != self.current), ..next };
        let (public_key, signed) =
            (self.signing_key.get_public_key(), self.signing_key.sign_manifest(&next));
        let published = PublishedManifest {
            public_key: Some(public_key),
            signed: (next.version > 0).then_some(signed),
        };
        self.admin.publish_manifest(&self.published, &published, &next, upload)?;
        published
            .signed
            .iter()
            .try_for_each(|signed| self.keys.save_manifest(&public_key, signed))?;
        self.current = next;
        Ok(std::mem::replace(&mut self.published, published) != self.published)
    }
}
