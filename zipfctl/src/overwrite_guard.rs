//! Prevents a mistyped output path from overwriting a list, a key or any other file.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Longer than any signature.
const PREFIX_BYTES: u64 = 64;

/// Fails if `path` is a non-empty file that starts with none of `signatures`. `description` names
/// the kind of file that may be replaced.
pub fn ensure_replaceable(path: &Path, description: &str, signatures: &[&[u8]]) -> Result<()> {
    let mut prefix = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(PREFIX_BYTES).read_to_end(&mut prefix))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    ensure!(
        prefix.is_empty() || signatures.iter().any(|signature| prefix.starts_with(signature)),
        "refusing to overwrite {}, which is not {description}: choose another output file",
        path.display()
    );
    Ok(())
}
