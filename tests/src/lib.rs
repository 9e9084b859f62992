//! The harness for the end-to-end tests, the benchmarks and the demos. None of it changes the host.

pub mod corpus;
pub mod daemon;
pub mod generators;
pub mod inspect;
pub mod measure;
pub mod namespace;
#[allow(unsafe_code)]
pub mod pam;
pub mod pgbouncer;
#[allow(unsafe_code)]
pub mod plugin;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod slapd;

pub use daemon::TestDaemon;
pub use process::{CommandOutput, run_zipfctl};
