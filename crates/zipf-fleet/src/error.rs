//! Why a database operation failed. No message contains the URL or its password.

use crate::admin::SCHEMA_VERSION;
use std::error::Error;
use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    #[error("invalid database URL: {0}")]
    Url(String),
    #[error("cannot load the TLS files for the database: {0}")]
    Certificates(String),
    #[error("cannot connect to the database: {0}")]
    Unreachable(String),
    #[error("the database timed out")]
    TimedOut,
    #[error("the database has no fleet schema: run `zipfctl fleet init`")]
    NoSchema,
    #[error(
        "the fleet has schema {0} and this program expects {SCHEMA_VERSION}: {remediation}",
        remediation = if *.0 < SCHEMA_VERSION { "run `zipfctl fleet upgrade`" } else { "upgrade pam_zipf" }
    )]
    SchemaMismatch(i32),
    #[error("too many hosts are downloading lists")]
    Busy,
    #[error("database error: {0}")]
    Database(String),
    /// A precondition of the fleet's own logic does not hold.
    #[error("{0}")]
    Rejected(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<tokio_postgres::Error> for FleetError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::INVALID_SCHEMA_NAME | &SqlState::UNDEFINED_TABLE) => Self::NoSchema,
            Some(&SqlState::RAISE_EXCEPTION) => Self::Rejected(describe_error(&error)),
            _ => Self::Database(describe_error(&error)),
        }
    }
}

/// Returns the cause without the server's detail field, which can quote a row.
pub(crate) fn describe_error(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(server_error), _) => server_error.message().replace(char::is_control, " "),
        (None, Some(cause)) if cause.to_string() == "password missing" => {
            "a password is required: set it in the URL, in PGPASSWORD (zipfctl) or in \
             fleet_password_file (zipfd)"
                .into()
        }
        (None, Some(cause)) => format!("{error}: {cause}").replace("unexpected error: ", ""),
        (None, None) => error.to_string(),
    }
}
