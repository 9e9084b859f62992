//! `zipfctl fleet leave`.

use super::file_transaction::FileContents;
use super::host_files::{HostPaths, replace_host_files};
use super::print_result;
use super::service::{Service, UNIT_DROP_IN};
use crate::commands::list::activate_lists;
use crate::context::Context;
use crate::input::confirm_action;
use anyhow::{Result, bail, ensure};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use zipf_config::LoadedConfig;
use zipf_lists::{ListSet, remove_fleet_lists};

/// Remove this host's credentials and its copy of the fleet's policy and lists, and restart zipfd
///
/// The host retains its own counts, settings and lists, and the fleet's key. The database is not
/// contacted: run `zipfctl fleet revoke` afterwards.
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for confirmation
    #[arg(long = "yes")]
    is_confirmed: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let read_config = || LoadedConfig::read_host_files(context.config_file.as_deref());
    let (config, service) = (read_config().into_valid_config()?, Service::find_unit(context));
    ensure!(
        service.is_none() || nix::unistd::geteuid().is_root(),
        "run `zipfctl fleet leave` as root"
    );
    let HostPaths { config_drop_in, password_file, tls_files } = HostPaths::new(context, &config)?;
    let ensure_no_url = || match read_config().sources.get("fleet_url") {
        Some(path) if std::path::absolute(path)? != config_drop_in => {
            bail!(
                "{} sets fleet_url: delete the fleet's settings there, and repeat this command",
                path.display()
            )
        }
        _ => Ok(()),
    };
    ensure_no_url()?;
    let paths = [config_drop_in.clone(), password_file, config.paths.get_fleet_policy_file()]
        .into_iter()
        .chain(tls_files);
    let paths = paths.chain(service.as_ref().map(|_| PathBuf::from(UNIT_DROP_IN)));
    let files = Vec::from_iter(
        paths
            .filter(|path| path.symlink_metadata().is_ok())
            .map(|path| (path, FileContents::Absent)),
    );
    if !files.is_empty() {
        confirm_action(
            args.is_confirmed,
            "stops the fleet's counts, policy and lists from applying on this host",
        )?;
        replace_host_files(&files, &config, service.as_ref(), ensure_no_url)?;
        fs::set_permissions(&config.paths.state_directory, Permissions::from_mode(0o700))?;
    }
    let list_directory = config.paths.get_list_directory();
    let had_lists =
        remove_fleet_lists(&list_directory, &ListSet::open(&list_directory), |_| false)?;
    if had_lists {
        activate_lists(context)?;
    }
    if files.is_empty() && !had_lists {
        return print_result(context, false, "This host is not in a fleet; nothing was changed.");
    }
    print_result(
        context,
        true,
        "Left the fleet. Revoke this host with `zipfctl fleet revoke`. It retains the fleet's key until `zipfctl reset`.",
    )
}
