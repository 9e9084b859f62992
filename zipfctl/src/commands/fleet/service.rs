//! Stops and starts the packaged daemon.

use crate::context::Context;
use anyhow::{Context as _, Result, ensure};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const UNIT_DROP_IN: &str = "/etc/systemd/system/zipfd.service.d/fleet.conf";
const UNITS: [&str; 2] = ["zipfd.socket", "zipfd.service"];

/// zipfd.service, under a running systemd.
pub struct Service(());

impl Service {
    /// Returns `None` with `--config`, which describes another daemon, or if the unit is not loaded.
    pub fn find_unit(context: &Context) -> Option<Self> {
        let is_loaded = || {
            run_systemctl(&["show", "--property=LoadState", "--value", UNITS[1]])
                .is_ok_and(|state| state == "loaded\n")
        };
        let is_default_config = context
            .config_file
            .as_ref()
            .is_none_or(|path| path == Path::new(zipf_config::DEFAULT_PATH));
        (is_default_config && Path::new("/run/systemd/system").exists() && is_loaded())
            .then_some(Self(()))
    }

    /// Returns the installed drop-in that gives the daemon network access.
    pub fn find_network_drop_in(&self) -> Result<PathBuf> {
        let program = std::env::current_exe()?;
        let prefixes = program.ancestors().nth(2).into_iter().chain([Path::new("/usr")]);
        let mut paths = prefixes.map(|prefix| prefix.join("share/zipf/fleet.conf"));
        paths
            .find(|path| path.exists())
            .context("/usr/share/zipf/fleet.conf is missing: reinstall zipfd")
    }

    pub fn stop_units(&self) -> Result<()> {
        run_systemctl(&["stop", UNITS[0], UNITS[1]]).map(drop)
    }

    /// Applies any change to the drop-ins, and returns when the daemon is ready.
    pub fn start_units(&self) -> Result<()> {
        run_systemctl(&["daemon-reload"])?;
        run_systemctl(&["start", UNITS[0], UNITS[1]]).map(drop)
    }
}

/// Returns standard output. Its own process group keeps a terminal's SIGINT from interrupting it.
fn run_systemctl(arguments: &[&str]) -> Result<String> {
    let output = Command::new("systemctl")
        .arg("--no-ask-password")
        .args(arguments)
        .process_group(0)
        .output()
        .context("cannot run systemctl")?;
    let message = String::from_utf8_lossy(&output.stderr).replace('\n', " ");
    ensure!(
        output.status.success(),
        "`systemctl {}` failed: {}",
        arguments.join(" "),
        message.trim()
    );
    Ok(String::from_utf8_lossy_owned(output.stdout))
}
