//! The daemon that counts and evaluates new passwords.
//!
//! A check passes through `server` (the socket and the request), `check` (the fingerprint, the
//! rules and the lists) and `commit` (the increment and the decision), in that order.

mod check;
mod commit;
mod fair_queue;
mod fleet;
mod logger;
mod login_tracker;
mod runtime_config;
mod server;
mod status;

use anyhow::Result;
use check::{Fingerprinter, WorkerPool};
use clap::Parser;
use commit::{CommitQueue, Storage};
use fleet::FleetPoller;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::stat::{Mode, umask};
use runtime_config::{ConfigHandle, HostSettings};
use server::{Listener, RequestHandler};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use zipf_config::{Config, ConfigError};
use zipf_fleet::{DatabaseUrl, FleetError};
use zipf_store::{LocalStore, StateDirectory, StoreError};

/// Zeroizes on free, because Unicode normalization and the strength model copy the password.
#[global_allocator]
static ALLOCATOR: zeroizing_alloc::ZeroAlloc<std::alloc::System> =
    zeroizing_alloc::ZeroAlloc(std::alloc::System);

/// The `sysexits.h` status for an error that a restart cannot fix.
const EX_CONFIG: u8 = 78;

/// Evaluate new passwords for pam_zipf. Runs in the foreground; SIGHUP reloads the configuration
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Read the configuration from FILE [default: /etc/zipf/zipfd.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn main() -> ExitCode {
    let Err(error) = run_daemon(Cli::parse()) else { return ExitCode::SUCCESS };
    if log::log_enabled!(log::Level::Error) {
        log::error!("{error:#}");
    } else {
        eprintln!("zipfd: {error:#}");
    }
    let is_permanent = error.is::<ConfigError>()
        || matches!(error.downcast_ref(), Some(FleetError::Url(_)))
        || error.downcast_ref().is_some_and(StoreError::is_permanent);
    if is_permanent { ExitCode::from(EX_CONFIG) } else { ExitCode::FAILURE }
}

fn run_daemon(cli: Cli) -> Result<()> {
    harden_process()?;
    // These block signals and modify the environment, so they precede the first thread.
    let signal_fd = server::create_signal_fd()?;
    let inherited_socket = server::take_inherited_socket()?;
    logger::start_logger()?;

    let settings = HostSettings::load_files(cli.config.as_deref())?;
    let config = settings.config.clone();
    let database_url = load_database_url(&config)?;
    let directory = StateDirectory::acquire_lock(&config.paths.state_directory)?;
    if !directory.has_state()? {
        log::info!("creating a new state in {}", config.paths.state_directory.display());
    }
    let key_file = find_credential("site.key").unwrap_or_else(|| config.paths.key_file.clone());
    let (store, key) = LocalStore::open_state(
        directory,
        &key_file,
        config.storage.capacity,
        config.storage.hash_params,
    )?;
    let hash_params = store.get_hash_params();
    if hash_params != config.storage.hash_params {
        log::info!(
            "keeping hash_memory_kib = {} and hash_passes = {}, which the state was created with",
            hash_params.memory_kib,
            hash_params.passes
        );
    }
    let storage = Storage::start_maintenance(
        store,
        key_file,
        key.compute_check_value(),
        database_url.clone(),
    )?;
    let config_handle = Arc::new(ConfigHandle::new(cli.config, settings));
    let start_polling =
        |url| FleetPoller::start_polling(url, &config, storage.clone(), config_handle.clone());
    let handler = RequestHandler {
        fleet_poller: database_url.map(start_polling).transpose()?,
        config: config_handle,
        worker_pool: WorkerPool::start_workers(Fingerprinter::new(key, hash_params)?)?,
        commit_queue: CommitQueue::start_committer(storage.clone())?,
        storage,
        logins: Default::default(),
    };
    server::serve_connections(
        Listener::new(inherited_socket, &config.paths.socket, &config.directory_users)?,
        &signal_fd,
        handler,
    )
}

/// Returns `None` on a host that is not in a fleet.
fn load_database_url(config: &Config) -> Result<Option<DatabaseUrl>> {
    let Some(url) = &config.fleet.url else { return Ok(None) };
    let password = find_credential("fleet.password")
        .or_else(|| config.fleet.password_file.clone())
        .map(|path| std::fs::read(&path).map_err(|cause| ConfigError::Read { path, cause }))
        .transpose()?;
    Ok(Some(DatabaseUrl::parse(url.expose_text(), password.as_deref().map(<[u8]>::trim_ascii))?))
}

/// Returns the path of the systemd credential `name`, if the unit has one.
fn find_credential(name: &str) -> Option<PathBuf> {
    let path = Path::new(&std::env::var_os("CREDENTIALS_DIRECTORY")?).join(name);
    path.exists().then_some(path)
}

/// Disables core dumps and ptrace, makes new files private, and suppresses panic messages, which
/// can quote a string.
fn harden_process() -> Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    nix::sys::prctl::set_dumpable(false)?;
    umask(Mode::from_bits_truncate(0o077));
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(location) => log::error!("internal error at {location}"),
        None => log::error!("internal error"),
    }));
    Ok(())
}
