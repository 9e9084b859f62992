//! Stores the signed manifest, and the contents of its lists.

use super::FleetAdmin;
use crate::error::FleetError;
use crate::manifest::{Manifest, PublicKey, SignedManifest};

/// One row, and one round trip of a download.
const CHUNK_BYTES: usize = 1 << 20;

/// What the database claims. Only a signature that verifies for a known key can be trusted.
#[derive(Clone, PartialEq)]
pub struct PublishedManifest {
    /// `None` until a key has been created.
    pub public_key: Option<PublicKey>,
    pub signed: Option<SignedManifest>,
}

pub struct ListUpload<'a> {
    pub digest: [u8; 32],
    pub bytes: &'a [u8],
    /// Receives the number of bytes sent, and the total.
    pub progress: &'a dyn Fn(u64, Option<u64>),
}

impl FleetAdmin {
    pub fn read_manifest(&mut self) -> Result<PublishedManifest, FleetError> {
        self.run_transaction(async |transaction| {
            let row = transaction
                .query_one("SELECT public_key, signed_text FROM zipf.manifest", &[])
                .await?;
            let public_key =
                row.try_get::<_, Option<&[u8]>>(0)?.map(PublicKey::try_from).transpose();
            Ok(PublishedManifest {
                public_key: public_key
                    .map_err(|_| FleetError::Database("malformed public key".into()))?,
                signed: row.try_get::<_, Option<String>>(1)?.map(SignedManifest),
            })
        })
    }

    /// Replaces `previous` by `next`, whose contents are `manifest`, stores `upload`, and deletes the
    /// lists that `manifest` does not name. Fails if another command has replaced `previous`.
    pub fn publish_manifest(
        &mut self,
        previous: &PublishedManifest,
        next: &PublishedManifest,
        manifest: &Manifest,
        upload: Option<ListUpload<'_>>,
    ) -> Result<(), FleetError> {
        let [(previous_key, previous_text), (key, text)] = [previous, next].map(|published| {
            (
                published.public_key.as_ref().map(|key| &key[..]),
                published.signed.as_ref().map(|signed| &signed.0),
            )
        });
        self.run_transaction(async |transaction| {
            let sql = "UPDATE zipf.manifest SET public_key = $1, signed_text = $2
                       WHERE public_key IS NOT DISTINCT FROM $3 AND signed_text IS NOT DISTINCT FROM $4";
            if transaction.execute(sql, &[&key, &text, &previous_key, &previous_text]).await? == 0 {
                return Err(FleetError::Rejected("another command changed the fleet's policy or lists meanwhile: repeat this one".into()));
            }
            if let Some(ListUpload { digest, bytes, progress }) = upload {
                let sql = "INSERT INTO zipf.list_chunk AS stored VALUES ($1, $2, $3) ON CONFLICT (digest, chunk_index)
                           DO UPDATE SET contents = excluded.contents WHERE stored.contents <> excluded.contents";
                let statement = transaction.prepare(sql).await?;
                // A chunk can take longer than the default timeout to arrive over a slow link.
                transaction.batch_execute("SET LOCAL idle_in_transaction_session_timeout = '2min'").await?;
                for (index, chunk) in bytes.chunks(CHUNK_BYTES).enumerate() {
                    progress((index * CHUNK_BYTES) as u64, Some(bytes.len() as u64));
                    transaction.execute(&statement, &[&&digest[..], &(index as i32), &chunk]).await?;
                }
            }
            let digests = Vec::from_iter(manifest.lists.values().map(|list| &list.digest[..]));
            transaction.execute("DELETE FROM zipf.list_chunk WHERE digest <> ALL ($1)", &[&digests]).await?;
            Ok(())
        })
    }
}
