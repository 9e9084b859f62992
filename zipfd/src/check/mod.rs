//! The only code that reads a password's bytes.

mod buffer_pool;
mod fingerprint;
mod prepare;
mod worker_pool;

pub use fingerprint::{CacheKey, Fingerprinter};
pub use prepare::{PasswordHashes, PreparedCheck, evaluate_login};
pub use worker_pool::WorkerPool;
