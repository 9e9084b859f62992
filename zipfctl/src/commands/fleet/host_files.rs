//! The files that make a host a member of a fleet, and their replacement around a restart.

use super::file_transaction::{FileContents, FileTransaction};
use super::service::Service;
use crate::context::Context;
use crate::render::print_warning;
use anyhow::{Context as _, Result};
use std::mem::DropGuard;
use std::path::{Path, PathBuf};
use zipf_config::{Config, DEFAULT_PATH, get_drop_in_directory};
use zipf_store::StateDirectory;

/// All paths are absolute.
pub struct HostPaths {
    pub config_drop_in: PathBuf,
    pub password_file: PathBuf,
    /// The CA certificates, the client certificate and its key.
    pub tls_files: [PathBuf; 3],
}

impl HostPaths {
    pub fn new(context: &Context, config: &Config) -> Result<Self> {
        let config_file =
            std::path::absolute(context.config_file.as_deref().unwrap_or(Path::new(DEFAULT_PATH)))?;
        let key_file = std::path::absolute(&config.paths.key_file)?;
        Ok(Self {
            config_drop_in: get_drop_in_directory(&config_file).join("50-fleet.toml"),
            password_file: key_file.with_file_name("fleet.password"),
            tls_files: ["fleet-ca.pem", "fleet-cert.pem", "fleet-key.pem"]
                .map(|name| key_file.with_file_name(name)),
        })
    }
}

/// Stops `service`, writes `files`, starts it again and calls `verify`. If any step fails, it
/// restores the files and the service. Without a service, the daemon must not be running.
pub fn replace_host_files<T>(
    files: &[(PathBuf, FileContents)],
    config: &Config,
    service: Option<&Service>,
    verify: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let _signal_mask =
        DropGuard::new(zipf_fs::block_termination_signals()?, |mask| _ = mask.thread_set_mask());
    let mut transaction = FileTransaction::default();
    let result = (|| {
        service.map(Service::stop_units).transpose()?;
        let lock = StateDirectory::acquire_lock(&config.paths.state_directory)?;
        files.iter().try_for_each(|(path, contents)| transaction.replace_path(path, contents))?;
        drop(lock);
        service.map(Service::start_units).transpose()?;
        verify()
    })();
    if result.is_ok() {
        transaction.commit_changes()?;
        return result;
    }
    let report_error =
        |result: Result<()>| result.unwrap_or_else(|error| print_warning(&format!("{error:#}")));
    service.map(Service::stop_units).map(report_error);
    drop(transaction);
    service.map(Service::start_units).map(report_error);
    result.context("nothing was changed")
}
