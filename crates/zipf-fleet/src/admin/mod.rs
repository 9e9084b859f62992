//! The operations of the database's owner.

mod hosts;
mod publish;
mod schema;
mod sketch;

pub use hosts::{EnrolledHost, Enrollment, EnrollmentOptions};
pub use publish::{ListUpload, PublishedManifest};
pub use schema::SCHEMA_VERSION;

use crate::connection::Connection;
use crate::database_url::DatabaseUrl;
use crate::error::FleetError;
use std::time::Duration;
use tokio_postgres::{IsolationLevel, Transaction};

/// Allows for writing a generation of the maximum capacity, or the largest list.
const OPERATION_TIMEOUT: Duration = Duration::from_mins(10);

/// Overrides the server's defaults, so that a commit waits for the disk and for a synchronous
/// standby, and an unresponsive client neither waits for the fleet's lock nor holds it for long.
const SESSION_SETTINGS: [(&str, &str); 5] = [
    ("synchronous_commit", "on"),
    ("lock_timeout", "10s"),
    ("idle_in_transaction_session_timeout", "10s"),
    ("tcp_keepalives_idle", "60"),
    ("tcp_user_timeout", "10000"),
];

/// Each method fails on a database error, and then changes nothing unless it says otherwise.
pub struct FleetAdmin {
    connection: Connection,
}

impl FleetAdmin {
    pub fn connect_database(url: &DatabaseUrl) -> Result<Self, FleetError> {
        Ok(Self { connection: Connection::connect_primary(url)? })
    }

    /// Runs `operation` in one transaction. Fails if the schema's version is not `SCHEMA_VERSION`.
    fn run_transaction<T>(
        &mut self,
        operation: impl AsyncFnOnce(&Transaction<'_>) -> Result<T, FleetError>,
    ) -> Result<T, FleetError> {
        self.run_unversioned_transaction(async |transaction| {
            match transaction.query_one("SELECT version FROM zipf.site", &[]).await?.try_get(0)? {
                SCHEMA_VERSION => operation(transaction).await,
                version => Err(FleetError::SchemaMismatch(version)),
            }
        })
    }

    fn run_unversioned_transaction<T>(
        &mut self,
        operation: impl AsyncFnOnce(&Transaction<'_>) -> Result<T, FleetError>,
    ) -> Result<T, FleetError> {
        self.connection.run_operation(OPERATION_TIMEOUT, async |client| {
            let transaction = client
                .build_transaction()
                .isolation_level(IsolationLevel::ReadCommitted)
                .start()
                .await?;
            let settings =
                SESSION_SETTINGS.map(|(name, value)| format!("SET LOCAL {name} = '{value}';"));
            transaction.batch_execute(&settings.concat()).await?;
            let value = operation(&transaction).await?;
            transaction.commit().await?;
            Ok(value)
        })
    }
}
