//! Creates the schema, and migrates an earlier one.

use super::FleetAdmin;
use super::hosts::format_role_setup;
use crate::count_call::MAX_CALL_SIZE;
use crate::error::FleetError;
use postgres_protocol::escape::escape_identifier;
use tokio_postgres::Transaction;
use zipf_sketch::{CAPACITY_RANGE, DUMMY_SAMPLE_COUNT, LEVEL_COUNT};

pub const SCHEMA_VERSION: i32 = 2;

const FUNCTIONS_SQL: &str = concat!(
    include_str!("../sql/sketch.sql"),
    include_str!("../sql/count.sql"),
    include_str!("../sql/poll.sql")
);
/// The only functions that a host may call.
const HOST_FUNCTIONS: &str = "zipf.count_submissions, zipf.reset_attempts, zipf.poll_fleet, zipf.read_list_chunk, zipf.count_choices";

impl FleetAdmin {
    /// Creates the schema and a first generation. Returns false if the database has a fleet of this
    /// version, and fails if it has one of another.
    pub fn create_schema(&mut self, capacity: u64) -> Result<bool, FleetError> {
        match self.run_transaction(async |_| Ok(())) {
            Err(FleetError::NoSchema) => {}
            result => return result.map(|()| false),
        }
        self.run_unversioned_transaction(async |transaction| {
            transaction
                .batch_execute(concat!(
                    include_str!("../sql/tables_1.sql"),
                    "INSERT INTO zipf.site VALUES (1)"
                ))
                .await?;
            migrate_schema_1(transaction).await?;
            transaction.batch_execute(&format!("SELECT zipf.start_generation({capacity})")).await?;
            Ok(true)
        })
    }

    /// Migrates the schema to `SCHEMA_VERSION` in one transaction, and returns its previous version.
    pub fn upgrade_schema(&mut self) -> Result<i32, FleetError> {
        self.run_unversioned_transaction(async |transaction| {
            // A row lock would deadlock with a waiting call once the table is altered.
            transaction.batch_execute("LOCK zipf.site").await?;
            let version =
                transaction.query_one("SELECT version FROM zipf.site", &[]).await?.try_get(0)?;
            match version {
                1 => migrate_schema_1(transaction).await.map(|()| version),
                SCHEMA_VERSION => Ok(version),
                _ => Err(FleetError::SchemaMismatch(version)),
            }
        })
    }
}

/// Extends the tables, replaces every function, and moves the hosts' privileges to a group role.
async fn migrate_schema_1(transaction: &Transaction<'_>) -> Result<(), FleetError> {
    let mut script = String::new();
    let sql =
        "SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'zipf'::regnamespace";
    for row in transaction.query(sql, &[]).await? {
        script += &format!("DROP FUNCTION {};\n", row.try_get::<_, &str>(0)?);
    }
    script += include_str!("../sql/tables_2.sql");
    script += &FUNCTIONS_SQL
        .replace("@SCHEMA_VERSION@", &SCHEMA_VERSION.to_string())
        .replace("@LEVEL_COUNT@", &LEVEL_COUNT.to_string())
        .replace("@MAX_CAPACITY@", &CAPACITY_RANGE.end().to_string())
        .replace("@MAX_CALL_SIZE@", &MAX_CALL_SIZE.to_string())
        .replace("@DUMMY_SAMPLE_COUNT@", &DUMMY_SAMPLE_COUNT.to_string());
    // Roles are shared by all of a server's databases, which may hold other fleets.
    let group = format!("zipf_hosts_{:016x}", rand::random::<u64>());
    let database = escape_identifier(
        transaction.query_one("SELECT current_database()::text", &[]).await?.try_get(0)?,
    );
    script += &format!(
        "REVOKE ALL ON ALL TABLES IN SCHEMA zipf FROM PUBLIC;
         REVOKE ALL ON ALL FUNCTIONS IN SCHEMA zipf FROM PUBLIC;
         CREATE ROLE {group} NOLOGIN;
         GRANT CONNECT ON DATABASE {database} TO {group};
         GRANT USAGE ON SCHEMA zipf TO {group};
         GRANT EXECUTE ON FUNCTION {HOST_FUNCTIONS} TO {group};
         UPDATE zipf.site SET version = {SCHEMA_VERSION}, host_group = '{group}';"
    );
    // A database that was restored without its roles can still be upgraded.
    for row in transaction
        .query("SELECT role::text FROM zipf.host JOIN pg_roles ON rolname = role", &[])
        .await?
    {
        script += &format_role_setup(row.try_get(0)?, &group);
    }
    Ok(transaction.batch_execute(&script).await?)
}
