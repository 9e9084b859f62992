//! Enrolls, lists and revokes hosts.

use super::{FleetAdmin, SESSION_SETTINGS};
use crate::error::FleetError;
use crate::host_client::{HostStatus, derive_token};
use postgres_protocol::escape::escape_identifier;
use ring::digest::{SHA256, digest};
use ring::hmac;
use tokio_postgres::{Row, Transaction};

/// The maximum length of a DNS name.
const MAX_HOST_NAME_BYTES: usize = 253;
const DEFAULT_HOURLY_ALLOWANCE: i64 = 3600;

/// The serialized names are the JSON keys of `zipfctl fleet hosts`.
#[derive(serde::Serialize)]
pub struct EnrolledHost {
    pub name: String,
    pub role: String,
    #[serde(rename = "per_hour")]
    pub hourly_allowance: i64,
    #[serde(rename = "choices")]
    pub submission_count: i64,
    /// Unix time, in seconds.
    #[serde(rename = "last_seen")]
    pub last_contact_time: Option<i64>,
    /// By the database's clock.
    #[serde(skip)]
    pub seconds_since_contact: Option<i64>,
    #[serde(rename = "pooler")]
    pub is_pooler: bool,
    /// `None` if the host has sent no valid report.
    pub status: Option<HostStatus>,
}

pub struct EnrollmentOptions<'a> {
    /// `None` retains an enrolled host's, and gives a new host the default.
    pub hourly_allowance: Option<u32>,
    pub is_pooler: bool,
    /// Replaces an enrolled host's password.
    pub needs_new_password: bool,
    /// Determines the password, so that a repeated enrollment returns the same one.
    pub password_secret: [u8; 32],
    /// The password that an earlier enrollment saved, for a host that was enrolled with another secret.
    pub saved_password: Option<&'a str>,
}

pub struct Enrollment {
    pub role: String,
    pub database: String,
    pub password: String,
    pub is_changed: bool,
}

/// Returns the statements that make `role` a host's. Role settings also apply through a pooler.
pub(super) fn format_role_setup(role: &str, group: &str) -> String {
    let role = escape_identifier(role);
    let settings =
        SESSION_SETTINGS.into_iter().chain([("default_transaction_isolation", "read committed")]);
    let statements =
        settings.map(|(name, value)| format!("ALTER ROLE {role} SET {name} = '{value}';\n"));
    format!("GRANT {} TO {role};\n{}", escape_identifier(group), String::from_iter(statements))
}

fn derive_password(secret: &[u8; 32], role: &str, salt: &[u8]) -> String {
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret),
        &[role.as_bytes(), b"\0", salt].concat(),
    );
    const_hex::encode(&tag.as_ref()[..24])
}

fn compute_token_hash(password: &str) -> Vec<u8> {
    digest(&SHA256, &derive_token(password.as_bytes())).as_ref().into()
}

impl FleetAdmin {
    /// Creates a role for the host `name`, or returns the credentials that it has. `save_credentials`
    /// runs before the commit, and its failure rolls the enrollment back.
    ///
    /// Fails if the name is invalid, or if the host is enrolled with a password that is unknown here.
    pub fn enroll_host<T>(
        &mut self,
        name: &str,
        options: &EnrollmentOptions<'_>,
        save_credentials: impl FnOnce(Enrollment) -> std::io::Result<T>,
    ) -> Result<T, FleetError> {
        let is_valid_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=MAX_HOST_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_valid_byte) {
            return Err(FleetError::Rejected(format!(
                "a host name must be 1 to {MAX_HOST_NAME_BYTES} letters, digits, dots, dashes and underscores"
            )));
        }
        self.run_transaction(async |transaction| {
            let is_new = create_host(transaction, name, options.is_pooler).await?;
            let sql = "SELECT role::text, current_database()::text, password_salt, token_hash, is_pooler
                       FROM zipf.host WHERE name = $1";
            let row = transaction.query_one(sql, &[&name]).await?;
            let (role, database): (String, String) = (row.try_get(0)?, row.try_get(1)?);
            if options.is_pooler != row.try_get::<_, bool>(4)? {
                return Err(FleetError::Rejected(format!(
                    "{name} is already enrolled {} --pooler: revoke it first",
                    if options.is_pooler { "without" } else { "with" }
                )));
            }
            let is_password_new = is_new || options.needs_new_password;
            let password = if is_password_new {
                set_new_password(transaction, &role, &options.password_secret).await?
            } else {
                find_password(&row, &role, options)?.ok_or_else(|| {
                    FleetError::Rejected(format!(
                        "{name} is already enrolled, with a password that cannot be recovered here: add \
                         --new-password, which disconnects the host until it gets the new one"
                    ))
                })?
            };
            let sql = "UPDATE zipf.host SET per_hour = $2 WHERE name = $1 AND per_hour <> $2";
            let updated_count = transaction.execute(sql, &[&name, &options.hourly_allowance.map(i64::from)]).await?;
            Ok(save_credentials(Enrollment { role, database, password, is_changed: is_password_new || updated_count > 0 })?)
        })
    }

    /// Returns the enrolled hosts in order of name.
    pub fn list_hosts(&mut self) -> Result<Vec<EnrolledHost>, FleetError> {
        let sql =
            "SELECT name, role::text, per_hour, choices, extract(epoch FROM contact_time)::bigint,
                          extract(epoch FROM now() - contact_time)::bigint, is_pooler, status::text
                   FROM zipf.host LEFT JOIN zipf.host_report ON host_report.host = name,
                        greatest(last_seen, report_time) contact_time
                   ORDER BY name";
        let convert_row = |row: Row| {
            Ok(EnrolledHost {
                name: row.try_get(0)?,
                role: row.try_get(1)?,
                hourly_allowance: row.try_get(2)?,
                submission_count: row.try_get(3)?,
                last_contact_time: row.try_get(4)?,
                seconds_since_contact: row.try_get(5)?,
                is_pooler: row.try_get(6)?,
                status: row
                    .try_get::<_, Option<&str>>(7)?
                    .and_then(|json| serde_json::from_str(json).ok()),
            })
        };
        self.run_transaction(async |transaction| {
            transaction.query(sql, &[]).await?.into_iter().map(convert_row).collect()
        })
    }

    /// Terminates the sessions of the host `name`, and drops its role. Returns false if it is not
    /// enrolled. After a failure, the role may remain with its login disabled.
    pub fn revoke_host(&mut self, name: &str) -> Result<bool, FleetError> {
        let role = self.run_transaction(async |transaction| {
            let row = transaction
                .query_opt("SELECT role::text FROM zipf.host WHERE name = $1", &[&name])
                .await?;
            let Some(role) = row.map(|row| row.try_get::<_, String>(0)).transpose()? else {
                return Ok(None);
            };
            // Only a member of a role may terminate its sessions or drop its privileges.
            let script = format!(
                "ALTER ROLE {0} NOLOGIN; GRANT {0} TO CURRENT_USER",
                escape_identifier(&role)
            );
            transaction.batch_execute(&script).await?;
            Ok(Some(role))
        })?;
        let Some(role) = role else { return Ok(false) };
        self.run_transaction(async |transaction| {
            // One of its sessions may hold the fleet's lock, so they are terminated first.
            let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1";
            transaction.execute(sql, &[&role]).await?;
            transaction.batch_execute("SELECT FROM zipf.site FOR UPDATE").await?;
            let sql =
                "WITH report AS (DELETE FROM zipf.host_report WHERE host = $1 RETURNING totals)
                       SELECT zipf.replace_totals(totals, '{}') FROM report";
            transaction.execute(sql, &[&name]).await?;
            transaction.execute("DELETE FROM zipf.host WHERE name = $1", &[&name]).await?;
            let script = format!(
                "DROP SEQUENCE zipf.{0}; DROP OWNED BY {0}; DROP ROLE {0}",
                escape_identifier(&role)
            );
            transaction.batch_execute(&script).await?;
            Ok(true)
        })
    }
}

/// Creates the host's row and its role, which has no password yet. Returns false if it is enrolled.
async fn create_host(
    transaction: &Transaction<'_>,
    name: &str,
    is_pooler: bool,
) -> Result<bool, FleetError> {
    let stem = name.to_ascii_lowercase().replace(['.', '-'], "_");
    let role = format!("zipf_{stem:.40}_{:08x}", rand::random::<u32>());
    let sequence = format!("zipf.{role}");
    let sql =
        "INSERT INTO zipf.host (name, role, per_hour, meter, is_pooler) VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (name) DO NOTHING RETURNING (SELECT host_group::text FROM zipf.site)";
    let row = transaction
        .query_opt(sql, &[&name, &role, &DEFAULT_HOURLY_ALLOWANCE, &sequence, &is_pooler])
        .await?;
    let Some(row) = row else { return Ok(false) };
    let script = format!(
        "CREATE ROLE {role} LOGIN CONNECTION LIMIT {};
         CREATE SEQUENCE {sequence};
         REVOKE ALL ON SEQUENCE {sequence} FROM PUBLIC;
         {}",
        if is_pooler { -1 } else { 16 },
        format_role_setup(&role, row.try_get(0)?)
    );
    transaction.batch_execute(&script).await?;
    Ok(true)
}

async fn set_new_password(
    transaction: &Transaction<'_>,
    role: &str,
    secret: &[u8; 32],
) -> Result<String, FleetError> {
    let salt: [u8; 16] = rand::random();
    let password = derive_password(secret, role, &salt);
    // The server receives only a verifier, so the password cannot appear in its log.
    let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
    transaction
        .batch_execute(&format!(
            "ALTER ROLE {} LOGIN PASSWORD '{verifier}'",
            escape_identifier(role)
        ))
        .await?;
    let sql = "UPDATE zipf.host SET password_salt = $2, token_hash = $3 WHERE role = $1";
    transaction.execute(sql, &[&role, &&salt[..], &compute_token_hash(&password)]).await?;
    Ok(password)
}

/// Returns the derived or the saved password, if one is the enrolled host's. A host that schema 1
/// enrolled has no token to compare with until it connects, so its saved password is presumed right.
fn find_password(
    row: &Row,
    role: &str,
    options: &EnrollmentOptions<'_>,
) -> Result<Option<String>, FleetError> {
    let (salt, token_hash): (Option<&[u8]>, Option<&[u8]>) = (row.try_get(2)?, row.try_get(3)?);
    let derived = salt.map(|salt| derive_password(&options.password_secret, role, salt));
    let mut candidates = derived.into_iter().chain(options.saved_password.map(String::from));
    Ok(candidates
        .find(|password| token_hash.is_none_or(|hash| hash == compute_token_hash(password))))
}
