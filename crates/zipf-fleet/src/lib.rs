//! A fleet's shared sketch, policy and lists in PostgreSQL: the calls of a host, and the
//! administration by the database's owner.

mod admin;
mod connection;
mod count_call;
mod database_url;
mod error;
mod host_client;
mod manifest;
mod policy_file;
mod replicator;
mod snapshot;
mod tls;
mod totals;

pub use admin::{
    EnrolledHost, Enrollment, EnrollmentOptions, FleetAdmin, ListUpload, PublishedManifest,
    SCHEMA_VERSION,
};
pub use count_call::{
    AccountEvent, CountOutcome, CountRequest, CountResult, MAX_CALL_SIZE, SketchIdentity,
};
pub use database_url::{DatabaseUrl, TlsFiles};
pub use error::FleetError;
pub use host_client::{HostClient, HostStatus, POLL_INTERVAL, PollResponse};
pub use manifest::{
    ListEntry, MAX_STORED_LIST_BYTES, Manifest, ManifestError, PublicKey, SignedManifest,
    SigningKey,
};
pub use policy_file::{format_policy_file, read_installed_manifest};
pub use replicator::{FleetState, QUERY_TIMEOUT, Replicator};
pub use totals::{Totals, TotalsScope};
