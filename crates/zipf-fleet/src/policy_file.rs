//! A host's copy of the manifest: a comment with the signed text, and then the policy, so that one
//! rename replaces both and a client can read the file as a drop-in.

use crate::manifest::{Manifest, PublicKey, SignedManifest};
use std::path::Path;

const COMMENT_PREFIX: &str = "# manifest ";

/// `manifest` must be the contents of `signed`.
pub fn format_policy_file(signed: &SignedManifest, manifest: &Manifest) -> String {
    format!("{COMMENT_PREFIX}{}\n{}", signed.0, manifest.policy)
}

/// Returns `None` if the file is unreadable, or was not signed for `public_key`.
pub fn read_installed_manifest(
    path: &Path,
    public_key: &PublicKey,
) -> Option<(SignedManifest, Manifest)> {
    let text = String::from_utf8_lossy_owned(std::fs::read(path).ok()?);
    let signed = SignedManifest(text.lines().next()?.strip_prefix(COMMENT_PREFIX)?.into());
    let manifest = signed.verify_signature(public_key).ok()?;
    Some((signed, manifest))
}
