//! The only code that writes the sketch.

mod committer;
mod dedup_cache;
mod rate_limiter;
mod storage;
mod strength_sampler;

pub use committer::CommitQueue;
pub use storage::{StateBackup, Storage};
