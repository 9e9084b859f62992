//! Locates the research corpus, which is not part of the project.

use std::path::PathBuf;

/// Returns the directory in `ZIPF_CORPUS`, or `None` if that is unset or not a directory.
pub fn find_corpus_directory() -> Option<PathBuf> {
    std::env::var_os("ZIPF_CORPUS").map(PathBuf::from).filter(|path| path.is_dir())
}

/// Like [`find_corpus_directory`], but panics without a corpus. The calling test must be marked
/// `#[ignore]`, and have `requires_corpus` in its name.
#[track_caller]
pub fn get_corpus_directory() -> PathBuf {
    find_corpus_directory().expect("ZIPF_CORPUS must name the corpus directory")
}
