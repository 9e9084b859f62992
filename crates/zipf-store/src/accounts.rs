//! One record for each account, so that its password is counted once. No field is derived from a
//! password.

use crate::error::StoreError;
use rusqlite::{Connection, OptionalExtension, Row};
use zipf_proto::Date;

/// A truncated HMAC of the account's name.
pub type AccountKey = [u8; 16];

pub const CREATE_TABLE_SQL: &str =
    "CREATE TABLE account (key BLOB PRIMARY KEY, generation INTEGER NOT NULL,
    change_date INTEGER NOT NULL, login_date INTEGER, deadline INTEGER) WITHOUT ROWID;";

/// The records that are processed under one acquisition of the store's lock: about 50 pages.
pub const ACCOUNTS_PER_STEP: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccountRecord {
    /// The generation in which the account's password was counted, or 0 if it has not been.
    pub generation_number: u64,
    /// The date on which the counted password was set.
    pub change_date: Date,
    pub login_date: Option<Date>,
    /// The date from which a change is forced. Only `login_action = "expire"` sets it.
    pub deadline: Option<Date>,
}

/// Returns the default record if there is none.
pub fn read_account(database: &Connection, key: &AccountKey) -> Result<AccountRecord, StoreError> {
    let mut statement = database.prepare_cached("SELECT * FROM account WHERE key = ?1")?;
    Ok(statement.query_row([key], decode_record).optional()?.unwrap_or_default())
}

fn decode_record(row: &Row<'_>) -> rusqlite::Result<AccountRecord> {
    let (_, generation_number, change_date, login_date, deadline): (AccountKey, _, _, _, _) =
        row.try_into()?;
    Ok(AccountRecord { generation_number, change_date, login_date, deadline })
}

pub fn write_account(
    database: &Connection,
    key: &AccountKey,
    record: AccountRecord,
) -> Result<(), StoreError> {
    let AccountRecord { generation_number, change_date, login_date, deadline } = record;
    let mut statement =
        database.prepare_cached("REPLACE INTO account VALUES (?1, ?2, ?3, ?4, ?5)")?;
    statement.execute((key, generation_number, change_date, login_date, deadline))?;
    Ok(())
}

/// Reads up to `max_count` records after the key `start`, which is empty for the first. Returns the
/// last one's key, or `None` if there is none. Fails with `Corrupt` if a record is unreadable.
pub fn scan_accounts(
    database: &Connection,
    start: &[u8],
    max_count: usize,
) -> Result<Option<Vec<u8>>, StoreError> {
    let mut statement =
        database.prepare_cached("SELECT * FROM account WHERE key > ?1 ORDER BY key LIMIT ?2")?;
    let mut keys = statement
        .query_map((start, max_count), |row| decode_record(row).and(row.get::<_, AccountKey>(0)))?;
    let last_key = keys.try_fold(None, |_, key| key.map(Some))?.map(Vec::from);
    // A corrupt page could otherwise make a caller repeat the same range forever.
    let is_ascending = last_key.as_ref().is_none_or(|key| key[..] > *start);
    is_ascending
        .then_some(last_key)
        .ok_or_else(|| StoreError::Corrupt("the account table is not in order".into()))
}

/// Of the records with keys after `start` and up to `end`, deletes those that were counted before
/// `generation_number`, and have had no login since `login_date`.
pub fn delete_inactive_accounts(
    database: &Connection,
    (start, end): (&[u8], &[u8]),
    generation_number: u64,
    login_date: Date,
) -> Result<(), StoreError> {
    let sql = "DELETE FROM account WHERE key > ?1 AND key <= ?2 AND generation < ?3 AND coalesce(login_date, 0) < ?4";
    database.prepare_cached(sql)?.execute((start, end, generation_number, login_date))?;
    Ok(())
}

/// Copies the records up to the first that is unreadable. An account that loses its record is
/// counted once more.
pub fn copy_readable_accounts(
    source: &Connection,
    destination: &Connection,
) -> Result<(), StoreError> {
    let Ok(mut statement) = source.prepare("SELECT * FROM account") else { return Ok(()) };
    let rows = statement.query_map([], |row| Ok((row.get(0)?, decode_record(row)?)))?;
    rows.map_while(Result::ok)
        .try_for_each(|(key, record)| write_account(destination, &key, record))
}
