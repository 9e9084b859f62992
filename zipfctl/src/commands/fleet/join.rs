//! `zipfctl fleet join`.

use super::bundle::Bundle;
use super::file_transaction::FileContents;
use super::host_files::{HostPaths, replace_host_files};
use super::service::{Service, UNIT_DROP_IN};
use crate::context::Context;
use crate::input::confirm_action;
use crate::render::{escape_control_chars, format_plural, print_warning};
use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use zipf_config::{Config, LoadedConfig};
use zipf_fleet::{
    DatabaseUrl, HostClient, SketchIdentity, TlsFiles, format_policy_file, read_installed_manifest,
};
use zipf_proto::DaemonStatus;
use zipf_store::{JOURNAL_FILE, STATE_FILE, SiteKey, inspect_state};

/// Allows the restarted daemon two attempts to connect.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(12);

/// Install a bundle on this host, restart zipfd and verify that it reaches the fleet
///
/// If a step fails, nothing is changed. With --config or without systemd, stop zipfd first and
/// start it afterwards.
#[derive(clap::Args)]
pub struct Args {
    /// A file that `zipfctl fleet enroll --bundle` wrote
    file: PathBuf,
    /// Do not ask before discarding this host's counts
    #[arg(long = "yes")]
    is_confirmed: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (bundle, service) = (Bundle::read_file(&args.file)?, Service::find_unit(context));
    ensure!(
        service.is_none() || nix::unistd::geteuid().is_root(),
        "run `zipfctl fleet join` as root"
    );
    let config =
        LoadedConfig::read_host_files(context.config_file.as_deref()).into_valid_config()?;
    let key =
        SiteKey::parse_hex(bundle.site_key.as_bytes()).context("the bundle's key is corrupt")?;
    let identity =
        SketchIdentity { key_check: key.compute_check_value(), hash_params: bundle.hash_params };
    let policy_text =
        fetch_policy_text(&bundle, identity, &config).context("nothing was changed")?;

    let paths = HostPaths::new(context, &config)?;
    let url = DatabaseUrl::parse(&bundle.url, None)?
        .format_with_tls_files(&select_tls_files(&bundle, &paths.tls_files));
    let mut files = list_credential_files(&bundle, &paths, &url, &config);
    if let Some(service) = &service {
        files.push((UNIT_DROP_IN.into(), FileContents::Link(service.find_network_drop_in()?)));
        // systemd creates the daemon's directories, with their owner and labels. A daemon that
        // cannot start now may be one that this command repairs.
        if !config.paths.state_directory.exists()
            || !zipf_fs::get_parent_directory(&config.paths.key_file).exists()
        {
            let _ = service.start_units();
            create_key_directory(&config)?;
        }
    }
    let state = inspect_state(&config.paths.state_directory)?;
    let is_state_retained = state.as_ref().is_none_or(|state| {
        SketchIdentity { key_check: state.key_check, hash_params: state.hash_params } == identity
    });
    let is_changed =
        !is_state_retained || files.iter().any(|(path, contents)| !contents.is_stored_at(path));
    let discarded_count =
        state.as_ref().filter(|_| !is_state_retained).map_or(0, |state| state.submission_count);
    if discarded_count > 0 {
        let counts = format_plural(discarded_count, "submission");
        confirm_action(
            args.is_confirmed,
            &format!("discards the {counts} that this host has counted, and replaces its key"),
        )?;
    }
    if state.is_none() || !is_state_retained {
        files.extend(
            [STATE_FILE, JOURNAL_FILE]
                .map(|name| (config.paths.state_directory.join(name), FileContents::Absent)),
        );
    }
    files.push((
        config.paths.get_fleet_policy_file(),
        FileContents::from_text(policy_text.as_deref(), 0o644),
    ));

    let verify = || {
        verify_effective_config(context, &bundle, &url)?;
        service.as_ref().map(|_| wait_for_connection(context)).transpose()
    };
    let status = match is_changed {
        true => replace_host_files(&files, &config, service.as_ref(), verify)?,
        // A restart makes a daemon that lost its connection or its configuration usable again.
        false => {
            verify().or_else(|_| replace_host_files(&files, &config, service.as_ref(), verify))?
        }
    };
    status
        .iter()
        .flat_map(|status| &status.problems)
        .for_each(|problem| print_warning(&problem.message));
    let output = json!({ "host": bundle.host, "discarded": discarded_count, "connected": status.is_some(), "changed": is_changed });
    context.print_output(&output, || {
        format!(
            "{} {}. {} Delete the bundle, which contains the key.\n",
            if is_changed { "Joined the fleet as" } else { "This host is already in the fleet as" },
            escape_control_chars(&bundle.host),
            match &status {
                Some(_) => "zipfd is connected.",
                None if is_changed => "The database accepts it: start zipfd.",
                None => "The database accepts it.",
            }
        )
    })
}

/// Creates a missing key directory with the state directory's owner. systemd does not create it
/// while the unit has the fleet's drop-in.
fn create_key_directory(config: &Config) -> Result<()> {
    let path = zipf_fs::get_parent_directory(&config.paths.key_file);
    let create_directory = || -> std::io::Result<()> {
        if !path.exists() {
            let state_directory = std::fs::File::open(&config.paths.state_directory)?;
            zipf_fs::copy_owner(&zipf_fs::open_private_directory(path)?, &state_directory)?;
        }
        Ok(())
    };
    create_directory().with_context(|| format!("cannot create {}", path.display()))
}

fn list_tls_contents(bundle: &Bundle) -> [Option<&str>; 3] {
    [
        bundle.ca_certificates.as_deref(),
        bundle.client_certificate.as_deref(),
        bundle.client_key.as_deref().map(String::as_str),
    ]
}

/// Returns those of `paths` that the bundle has contents for.
fn select_tls_files(bundle: &Bundle, paths: &[PathBuf; 3]) -> TlsFiles {
    let [ca_file, certificate_file, key_file] =
        std::array::from_fn(|index| list_tls_contents(bundle)[index].map(|_| paths[index].clone()));
    TlsFiles { ca_file, client_identity: certificate_file.zip(key_file) }
}

/// Connects as the host, and verifies its key. Returns the policy file for the newest of the
/// database's manifest, the bundle's and the installed one.
fn fetch_policy_text(
    bundle: &Bundle,
    identity: SketchIdentity,
    config: &Config,
) -> Result<Option<String>> {
    let temp_directory = tempfile::tempdir().context("cannot create a directory in TMPDIR")?;
    let temp_paths =
        ["sslrootcert", "sslcert", "sslkey"].map(|name| temp_directory.path().join(name));
    for (path, contents) in temp_paths.iter().zip(list_tls_contents(bundle)) {
        zipf_fs::replace_file(path, contents.unwrap_or_default().as_bytes(), 0o600)?;
    }
    let url = DatabaseUrl::parse(&bundle.url, None)?
        .format_with_tls_files(&select_tls_files(bundle, &temp_paths));
    let mut client =
        HostClient::connect_database(&DatabaseUrl::parse(&url, Some(bundle.password.as_bytes()))?)?;
    client.verify_identity(identity)?;
    let mut manifests = Vec::from_iter(read_installed_manifest(
        &config.paths.get_fleet_policy_file(),
        &bundle.public_key,
    ));
    for signed in [bundle.manifest.clone(), client.poll_fleet(None, None, None)?.manifest]
        .into_iter()
        .flatten()
    {
        let manifest = signed
            .verify_signature(&bundle.public_key)
            .context("the fleet's policy does not match this bundle; make a new one")?;
        manifests.push((signed, manifest));
    }
    let Some((signed, manifest)) =
        manifests.into_iter().max_by_key(|(_, manifest)| manifest.version)
    else {
        return Ok(None);
    };
    LoadedConfig::parse_fleet_policy(&manifest.policy, Path::new("the fleet's policy"))
        .into_valid_config()?;
    Ok(Some(format_policy_file(&signed, &manifest)))
}

fn list_credential_files(
    bundle: &Bundle,
    paths: &HostPaths,
    url: &str,
    config: &Config,
) -> Vec<(PathBuf, FileContents)> {
    // A JSON string is a valid TOML string.
    let settings = format!(
        "# Written by `zipfctl fleet join`, and removed by `zipfctl fleet leave`.\n\
         fleet_url = {}\nfleet_password_file = {}\nfleet_public_key = \"{}\"\nhash_memory_kib = {}\nhash_passes = {}\n",
        json!(url),
        json!(paths.password_file.to_string_lossy()),
        const_hex::encode(bundle.public_key),
        bundle.hash_params.memory_kib,
        bundle.hash_params.passes,
    );
    let create_secret = |text: &str| {
        FileContents::from_text(Some(&zeroize::Zeroizing::new(format!("{text}\n"))), 0o600)
    };
    let mut files = vec![
        (config.paths.key_file.clone(), create_secret(&bundle.site_key)),
        (paths.password_file.clone(), create_secret(&bundle.password)),
        (paths.config_drop_in.clone(), FileContents::from_text(Some(&settings), 0o644)),
    ];
    let tls_contents = list_tls_contents(bundle).map(|text| FileContents::from_text(text, 0o600));
    files.extend(paths.tls_files.clone().into_iter().zip(tls_contents));
    files
}

/// Fails if a later drop-in overrides the one that was installed.
fn verify_effective_config(context: &Context, bundle: &Bundle, url: &str) -> Result<()> {
    let LoadedConfig { config, sources, .. } =
        LoadedConfig::read_host_files(context.config_file.as_deref());
    let hash_params = config.storage.hash_params;
    for (key, is_effective) in [
        ("fleet_url", config.fleet.url.is_some_and(|effective| effective.expose_text() == url)),
        ("fleet_public_key", config.fleet.public_key == Some(bundle.public_key)),
        ("hash_memory_kib", hash_params.memory_kib == bundle.hash_params.memory_kib),
        ("hash_passes", hash_params.passes == bundle.hash_params.passes),
    ] {
        let source = sources.get(key).map_or("another file".into(), |path| path.to_string_lossy());
        ensure!(is_effective, "{source} overrides the fleet's {key}: remove that line");
    }
    Ok(())
}

fn wait_for_connection(context: &Context) -> Result<DaemonStatus> {
    let (client, deadline) = (context.create_client()?, Instant::now() + CONNECT_TIMEOUT);
    loop {
        let status = client.get_status()?;
        let fleet = status.fleet.as_ref().context("zipfd did not read the fleet's settings")?;
        match &fleet.unavailable_reason {
            None => return Ok(status),
            Some(reason) if Instant::now() > deadline => {
                bail!("zipfd cannot reach the fleet: {reason}")
            }
            Some(_) => std::thread::sleep(Duration::from_millis(200)),
        }
    }
}
