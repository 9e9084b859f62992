//! `state.db`: a JSON header, daily totals and blocks of counters, each with a CRC-32, and accounts.
//!
//! A block fills one page and never changes size, so SQLite rewrites it in place, and the file's
//! layout does not reveal the order of the increments. The serialized names are part of the format.

use crate::accounts;
use crate::directory::build_open_options;
use crate::error::StoreError;
use crate::statistics::{StoredStatistics, StoredTotals};
use rusqlite::{Connection, OpenFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use zipf_proto::{HashParams, convert_to_date};
use zipf_sketch::{CAPACITY_RANGE, GenerationParams, ROW_COUNT};

/// SQLite's `user_version`.
const FORMAT_VERSION: u32 = 2;
/// The rows of the table `head`.
const HEADER_ID: i64 = 1;
const HISTORY_ID: i64 = 2;
/// SQLite's `application_id`: "zipf" in ASCII.
const APPLICATION_ID: u32 = 0x7a69_7066;

/// With its checksum and SQLite's overhead, a block of this many counters fits a 4 KiB page.
pub const BLOCK_LENGTH: usize = 1000;
const BLOCK_BYTES: usize = 4 * BLOCK_LENGTH;

/// Above every generation's number.
pub const MAX_GENERATION_NUMBER: u64 = (1 << 31) - 1;

pub const PAGE_CACHE_KIB: usize = 4096;

/// Sections 0 to 3 of a generation are its rows, and this one is its estimate histogram.
pub const HISTOGRAM_SECTION: usize = ROW_COUNT;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateHeader {
    #[serde(with = "const_hex::serde::no_prefix")]
    pub key_check: [u8; 32],
    #[serde(rename = "hash")]
    pub hash_params: HashParams,
    /// One or two, oldest first.
    pub generations: Vec<GenerationHeader>,
    #[serde(rename = "outcomes")]
    pub counters: StoredCounters,
    #[serde(rename = "debt")]
    pub backlog: BacklogCounters,
    /// Absent in format 1.
    #[serde(default)]
    pub statistics: StoredStatistics,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct GenerationHeader {
    pub number: u64,
    pub capacity: u64,
    #[serde(rename = "started")]
    pub start_time: i64,
    /// Makes the column indices of each generation, and of each host, independent.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub salt: [u8; 16],
    #[serde(rename = "choices")]
    pub submission_count: u64,
    #[serde(rename = "accepted")]
    pub accepted_count: u64,
}

impl GenerationHeader {
    fn is_in_range(&self) -> bool {
        self.number < MAX_GENERATION_NUMBER
            && CAPACITY_RANGE.contains(&self.capacity)
            && self.submission_count.max(self.accepted_count) <= u32::MAX.into()
    }

    pub fn to_params(&self) -> GenerationParams {
        GenerationParams {
            number: self.number,
            capacity: self.capacity,
            start_time: self.start_time,
        }
    }
}

/// The maps are keyed by the name of the reason, so that unknown names are preserved.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredCounters {
    #[serde(rename = "changes")]
    pub change_count: u64,
    #[serde(rename = "resets")]
    pub reset_count: u64,
    #[serde(rename = "repeats")]
    pub duplicate_count: u64,
    pub refused_changes: BTreeMap<String, u64>,
    pub refused_resets: BTreeMap<String, u64>,
    pub would_refuse_changes: BTreeMap<String, u64>,
    pub would_refuse_resets: BTreeMap<String, u64>,
}

/// Counts the increments that a fleet has not received. The increments are never on disk.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct BacklogCounters {
    #[serde(rename = "owed")]
    pub pending_count: u64,
    #[serde(rename = "dropped")]
    pub dropped_count: u64,
    /// The newest generation at the time of the latest drop. The key is optional.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_drop_generation: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum AccessMode {
    /// Every commit is durable.
    Durable,
    /// For a temporary file, which needs no journal and is synced once, when it is complete.
    Unjournaled,
    ReadOnly,
}

/// Opens the existing database at `path`, which must not be a symbolic link.
pub fn open_database(path: &Path, mode: AccessMode) -> Result<Connection, StoreError> {
    // SQLite does not report why it cannot open a file.
    build_open_options().open(path).map_err(StoreError::with_path(path))?;
    let (access_flag, pragmas) = match mode {
        AccessMode::Durable => (
            OpenFlags::SQLITE_OPEN_READ_WRITE,
            "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA cache_spill = OFF;",
        ),
        AccessMode::Unjournaled => (
            OpenFlags::SQLITE_OPEN_READ_WRITE,
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;",
        ),
        AccessMode::ReadOnly => (OpenFlags::SQLITE_OPEN_READ_ONLY, ""),
    };
    let database =
        Connection::open_with_flags(path, access_flag | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    database.execute_batch(&format!(
        "{pragmas} PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -{PAGE_CACHE_KIB}"
    ))?;
    Ok(database)
}

pub fn create_schema(database: &Connection) -> Result<(), StoreError> {
    database.execute_batch(&format!(
        "PRAGMA application_id = {APPLICATION_ID};
         CREATE TABLE head (id INTEGER PRIMARY KEY, json TEXT NOT NULL, crc INTEGER NOT NULL);
         CREATE TABLE block (id INTEGER PRIMARY KEY, counters BLOB NOT NULL);"
    ))?;
    add_format_2_tables(database)
}

fn add_format_2_tables(database: &Connection) -> Result<(), StoreError> {
    database.execute_batch(&format!(
        "PRAGMA user_version = {FORMAT_VERSION}; {}",
        accounts::CREATE_TABLE_SQL
    ))?;
    write_history(database, &[])
}

/// Converts a format 1 state in one transaction. It does nothing to a current one.
pub fn migrate_schema(database: &Connection) -> Result<(), StoreError> {
    let transaction = database.unchecked_transaction()?;
    if read_version(database)? == FORMAT_VERSION {
        return Ok(());
    }
    let mut header = read_header(database)?;
    let StoredCounters { change_count, refused_changes, would_refuse_changes, .. } =
        &header.counters;
    let start_time = header.generations.first().map_or(0, |generation| generation.start_time);
    let refusals = refused_changes.iter().chain(would_refuse_changes);
    header.statistics =
        StoredStatistics::from_totals(convert_to_date(start_time), *change_count, refusals);
    write_header(database, &header)?;
    add_format_2_tables(database)?;
    Ok(transaction.commit()?)
}

fn read_version(database: &Connection) -> Result<u32, StoreError> {
    let read_pragma = |name| database.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    match (read_pragma("application_id")?, read_pragma("user_version")?) {
        (APPLICATION_ID, version @ 1..=FORMAT_VERSION) => Ok(version),
        (APPLICATION_ID, version) if version > FORMAT_VERSION => Err(StoreError::Unsupported(
            format!("unsupported format version {version} (maximum supported: {FORMAT_VERSION})"),
        )),
        _ => Err(StoreError::Corrupt("it is not a pam_zipf state file".into())),
    }
}

/// Fails with `Corrupt` on a checksum mismatch, and with `Unsupported` if an intact header is not
/// in a known format.
pub fn read_header(database: &Connection) -> Result<StateHeader, StoreError> {
    read_version(database)?;
    let header: StateHeader = read_json(database, HEADER_ID)?;
    let generations = &header.generations;
    if generations.len() > 2 || !generations.iter().all(GenerationHeader::is_in_range) {
        return Err(StoreError::Corrupt("the header's generations are out of range".into()));
    }
    Ok(header)
}

/// Returns the totals of the days before the header's, oldest first. Format 1 has none.
pub fn read_history(database: &Connection) -> Result<Vec<StoredTotals>, StoreError> {
    if read_version(database)? == 1 { Ok(Vec::new()) } else { read_json(database, HISTORY_ID) }
}

pub fn write_header(database: &Connection, header: &StateHeader) -> Result<(), StoreError> {
    write_json(database, HEADER_ID, header)
}

pub fn write_history(database: &Connection, history: &[StoredTotals]) -> Result<(), StoreError> {
    write_json(database, HISTORY_ID, history)
}

fn read_json<T: DeserializeOwned>(database: &Connection, id: i64) -> Result<T, StoreError> {
    let (json, checksum): (String, u32) =
        database
            .query_row("SELECT json, crc FROM head WHERE id = ?1", [id], |row| row.try_into())?;
    if crc32fast::hash(json.as_bytes()) != checksum {
        return Err(StoreError::Corrupt("checksum mismatch in the header".into()));
    }
    serde_json::from_str(&json)
        .map_err(|error| StoreError::Unsupported(format!("unsupported header contents ({error})")))
}

fn write_json(database: &Connection, id: i64, value: impl Serialize) -> Result<(), StoreError> {
    let json = serde_json::to_string(&value).expect("all map keys are strings");
    let sql = "INSERT INTO head VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET json = ?2, crc = ?3";
    database.prepare_cached(sql)?.execute((id, &json, crc32fast::hash(json.as_bytes())))?;
    Ok(())
}

/// A block's row id. The order is by generation, then section, then index within the section.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockId(i64);

impl BlockId {
    pub fn new(generation_number: u64, section: usize, index: usize) -> Self {
        Self((generation_number << 32 | (section as u64) << 24 | index as u64) as i64)
    }

    /// The checksum covers the id, so a block that is valid under another id is detected.
    fn compute_checksum(self, bytes: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.0.to_le_bytes());
        hasher.update(bytes);
        hasher.finalize().to_le_bytes()
    }
}

pub type Block = [u32; BLOCK_LENGTH];

/// Returns `None` if the length or the checksum of `stored` is wrong.
pub fn decode_block(id: BlockId, stored: &[u8]) -> Option<Block> {
    let (bytes, checksum) = stored.split_at_checked(BLOCK_BYTES)?;
    let (words, _) = bytes.as_chunks();
    (checksum == id.compute_checksum(bytes))
        .then(|| std::array::from_fn(|index| u32::from_le_bytes(words[index])))
}

/// Returns `None` if the block is absent. Fails with `Corrupt` if `decode` rejects it.
pub fn read_block(
    database: &Connection,
    id: BlockId,
    decode: fn(BlockId, &[u8]) -> Option<Block>,
) -> Result<Option<Block>, StoreError> {
    let mut statement = database.prepare_cached("SELECT counters FROM block WHERE id = ?1")?;
    let mut rows = statement.query([id.0])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    match decode(id, row.get_ref(0)?.as_blob().unwrap_or_default()) {
        None => Err(StoreError::Corrupt("checksum mismatch in a block".into())),
        block => Ok(block),
    }
}

/// Stores the first `BLOCK_LENGTH` of `counters`, padded with zeros.
pub fn write_block(database: &Connection, id: BlockId, counters: &[u32]) -> Result<(), StoreError> {
    let mut stored = [0; BLOCK_BYTES + 4];
    let (bytes, checksum) = stored.split_at_mut(BLOCK_BYTES);
    for (word, counter) in bytes.as_chunks_mut().0.iter_mut().zip(counters) {
        *word = counter.to_le_bytes();
    }
    checksum.copy_from_slice(&id.compute_checksum(bytes));
    let sql = "INSERT INTO block VALUES (?1, ?2) ON CONFLICT DO UPDATE SET counters = ?2";
    database.prepare_cached(sql)?.execute((id.0, &stored[..]))?;
    Ok(())
}

/// Deletes the first `max_count` blocks of the generations in `numbers`, and returns how many there were.
pub fn delete_blocks(
    database: &Connection,
    numbers: Range<u64>,
    max_count: usize,
) -> Result<usize, StoreError> {
    let [start, end] = [numbers.start, numbers.end].map(|number| BlockId::new(number, 0, 0).0);
    let sql =
        "DELETE FROM block WHERE id IN (SELECT id FROM block WHERE id >= ?1 AND id < ?2 LIMIT ?3)";
    Ok(database.prepare_cached(sql)?.execute((start, end, max_count))?)
}
