//! The local sketch in SQLite, and the site key. The store counts durably and decides nothing.

mod accounts;
mod block_cache;
mod directory;
mod error;
mod format;
mod integrity;
mod journal;
mod key;
mod rotation;
mod sketch;
mod snapshot;
mod statistics;
mod store;
mod transaction;

pub use accounts::{AccountKey, AccountRecord};
pub use directory::{JOURNAL_FILE, STATE_FILE, StateDirectory};
pub use error::StoreError;
pub use integrity::{Integrity, verify_state};
pub use key::{SiteKey, write_key_file};
pub use rotation::{erase_unused_blocks, needs_background_rotation, rotate_state};
pub use snapshot::SnapshotReader;
pub use statistics::{CENSUS_DAYS, WeaknessChange, compute_policy_checksum};
pub use store::{LocalStore, StateSummary, inspect_state, restore_state};
pub use transaction::{CheckRecord, StoreTransaction};

/// A keyed, slow hash of a password. It is the same for every account.
pub type Fingerprint = [u8; 32];
