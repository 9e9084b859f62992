//! A host's connection. It keeps no session state, so it works through a transaction pooler.

use crate::admin::SCHEMA_VERSION;
use crate::connection::Connection;
use crate::database_url::DatabaseUrl;
use crate::error::FleetError;
use crate::manifest::SignedManifest;
use crate::totals::{Totals, TotalsScope};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use zipf_proto::{Policy, PopularityMode};

/// In seconds. The jitter spreads hosts that start together, and a change reaches all in a minute.
pub const POLL_INTERVAL: std::ops::Range<f64> = 35.0..50.0;
/// After this the connection is discarded, and all servers are tried again.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Allows for one chunk of a list at 150 kbit/s.
const CHUNK_TIMEOUT: Duration = Duration::from_mins(1);

/// What a host reports of itself. The serialized names are stored, and are JSON keys of
/// `zipfctl fleet hosts`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostStatus {
    pub version: String,
    /// The version of the active manifest, or 0 if there is none.
    pub policy_version: u64,
    pub mode: PopularityMode,
    pub enforce: bool,
    /// Equal on hosts whose effective settings are.
    pub settings_checksum: u32,
    /// The fleet's lists that the host lacks.
    pub missing_list_count: u64,
    pub pending_count: u64,
    pub dropped_count: u64,
}

impl HostStatus {
    /// Covers every setting but `help_text`, which may differ by language.
    pub fn compute_settings_checksum(policy: &Policy) -> u32 {
        crc32fast::hash(
            serde_json::json!(Policy { help_text: String::new(), ..policy.clone() })
                .to_string()
                .as_bytes(),
        )
    }
}

pub struct PollResponse {
    /// `None` if the fleet has neither a policy nor a list.
    pub manifest: Option<SignedManifest>,
    pub totals: Totals,
}

/// Returns the value that identifies a host through a pooler. It does not reveal `password`.
pub(crate) fn derive_token(password: &[u8]) -> Vec<u8> {
    digest(&SHA256, &[b"pam_zipf host token\0", password].concat()).as_ref().into()
}

/// Every method fails on a timeout, or if the database rejects the host.
pub struct HostClient {
    connection: Connection,
    token: Option<Vec<u8>>,
}

impl HostClient {
    pub fn connect_database(url: &DatabaseUrl) -> Result<Self, FleetError> {
        Ok(Self {
            connection: Connection::connect_primary(url)?,
            token: url.get_password().map(derive_token),
        })
    }

    /// Stores `status` and `totals`, where they are given, and returns the manifest and the fleet's
    /// totals in `scope`.
    pub fn poll_fleet(
        &mut self,
        status: Option<&HostStatus>,
        totals: Option<&Totals>,
        scope: Option<TotalsScope>,
    ) -> Result<PollResponse, FleetError> {
        let row = self.call_function(
            "poll_fleet",
            &[
                (&status.map(|status| serde_json::json!(status).to_string()), Type::TEXT),
                (&totals.map(|totals| serde_json::json!(totals).to_string()), Type::TEXT),
                (&scope.map(TotalsScope::get_prefix), Type::TEXT),
            ],
        )?;
        let totals =
            serde_json::from_str(row.try_get::<_, Option<&str>>("fleet_totals")?.unwrap_or("{}"));
        Ok(PollResponse {
            manifest: row.try_get::<_, Option<String>>("manifest")?.map(SignedManifest),
            totals: totals.map_err(|_| FleetError::Database("malformed totals".into()))?,
        })
    }

    /// Returns the chunk at `index` of the list with `digest`. Fails with `Busy` if too many hosts
    /// are downloading.
    pub fn read_list_chunk(&mut self, digest: &[u8], index: i32) -> Result<Vec<u8>, FleetError> {
        let parameters: [(&(dyn ToSql + Sync), _); _] =
            [(&digest, Type::BYTEA), (&index, Type::INT4)];
        let row = self.call_with_timeout("read_list_chunk", &parameters, CHUNK_TIMEOUT)?;
        match row.try_get::<_, Option<Vec<u8>>>("chunk")? {
            Some(chunk) if !chunk.is_empty() => Ok(chunk),
            _ if row.try_get("is_busy")? => Err(FleetError::Busy),
            _ => Err(FleetError::Rejected(
                "the database lacks its contents: repeat `zipfctl fleet list add`".into(),
            )),
        }
    }

    /// Clears an account's attempts in the whole fleet, and returns how many there were.
    pub fn reset_attempts(&mut self, account_key: &[u8]) -> Result<u32, FleetError> {
        let row = self.call_function("reset_attempts", &[(&account_key, Type::BYTEA)])?;
        Ok(row.try_get::<_, i32>(0)?.unsigned_abs())
    }

    /// Whether the server's processes number less than a third of `max_connections`.
    pub(crate) fn has_spare_connections(&mut self) -> Result<bool, FleetError> {
        let sql = "SELECT 3 * count(*) < current_setting('max_connections')::integer FROM pg_stat_get_backend_idset()";
        self.connection.run_operation(CALL_TIMEOUT, async |client| {
            Ok(client.query_typed_one(sql, &[]).await?.try_get(0)?)
        })
    }

    /// Calls `zipf.NAME` with the schema version, the token and then `parameters`.
    pub(crate) fn call_function(
        &mut self,
        name: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Row, FleetError> {
        self.call_with_timeout(name, parameters, CALL_TIMEOUT)
    }

    fn call_with_timeout(
        &mut self,
        name: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
        timeout: Duration,
    ) -> Result<Row, FleetError> {
        let parameters =
            [&[(&SCHEMA_VERSION as _, Type::INT4), (&self.token as _, Type::BYTEA)], parameters]
                .concat();
        let placeholders =
            Vec::from_iter((1..=parameters.len()).map(|number| format!("${number}")));
        let sql = format!("SELECT * FROM zipf.{name}({})", placeholders.join(", "));
        self.connection.run_operation(timeout, async |client| {
            client.query_typed_one(&sql, &parameters).await.map_err(|error| match error.code() {
                Some(&SqlState::UNDEFINED_FUNCTION) => FleetError::SchemaMismatch(1),
                _ => error.into(),
            })
        })
    }
}
