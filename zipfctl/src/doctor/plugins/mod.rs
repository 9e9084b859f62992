//! Checks that each directory server on this host loads its plug-in, and lists what bypasses it.

mod dirsrv;
mod kerberos;
mod krb5_profile;
mod ldif;
mod openldap;

use super::finding::{Finding, Note};
use super::module_file::check_shared_object;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use zipf_config::Config;

struct Plugin {
    server_name: &'static str,
    /// The package is `zipf-NAME`, the file `libzipf_NAME.so`, and the manual's page `NAME.md`.
    name: &'static str,
    entry_point: &'static str,
    /// What the server does if it cannot load the file.
    load_failure_effect: &'static str,
}

/// What the configuration of one server says of its plug-in.
#[derive(Default)]
struct ServerReport {
    /// The plug-in files that it loads. Empty if the plug-in is not configured.
    plugin_paths: BTreeSet<PathBuf>,
    /// Misconfigurations, which are relevant only if the server loads the plug-in.
    findings: Vec<Finding>,
    /// The changes that the server never passes to the plug-in.
    bypasses: String,
}

/// A server's configuration, or the finding that says why it is unreadable.
type Inspection = Result<ServerReport, Finding>;

/// Returns the findings for every server that is set up on this host. One whose plug-in is neither
/// installed nor configured gets only a note. Fails if a child process cannot be started.
pub fn check_plugins(
    config: &Config,
    is_quick: bool,
    notes: &mut Vec<Note>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (plugin, inspections) in inspect_servers(config, is_quick) {
        for inspection in inspections {
            findings.extend(plugin.evaluate_inspection(inspection, notes)?);
        }
    }
    Ok(findings)
}

/// Fails if a server's configuration references the plug-in `name`, which must then not be removed.
pub fn verify_plugin_unused(name: &str) -> Result<()> {
    for (plugin, inspections) in inspect_servers(&Config::default(), false) {
        let is_referenced =
            inspections.iter().flatten().any(|report| !report.plugin_paths.is_empty());
        ensure!(
            plugin.name != name || !is_referenced,
            "{} still references {}, and without that file it {}. Follow \"Remove\" in {name}.md, \
             and retry the removal",
            plugin.server_name,
            plugin.get_file_name(),
            plugin.load_failure_effect
        );
    }
    Ok(())
}

fn inspect_servers(config: &Config, is_quick: bool) -> [(Plugin, Vec<Inspection>); 3] {
    [
        (kerberos::PLUGIN, Vec::from_iter(kerberos::inspect_kdc())),
        (openldap::PLUGIN, Vec::from_iter(openldap::inspect_slapd(config, is_quick))),
        (dirsrv::PLUGIN, dirsrv::inspect_instances(config)),
    ]
}

impl Plugin {
    fn get_file_name(&self) -> String {
        format!("libzipf_{}.so", self.name)
    }

    /// Whether the file is under the same prefix as this program.
    fn is_installed(&self) -> bool {
        let program = std::env::current_exe().unwrap_or_default();
        program.with_file_name("../lib/zipf").join(self.get_file_name()).exists()
    }

    fn evaluate_inspection(
        &self,
        inspection: Inspection,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<Finding>> {
        let Self { server_name, name, .. } = self;
        let ServerReport { plugin_paths, mut findings, bypasses } = match inspection {
            Ok(report) => report,
            Err(finding) => {
                let is_used =
                    self.is_installed() || finding.message.contains(&self.get_file_name());
                return Ok(Vec::from_iter(is_used.then_some(finding)));
            }
        };
        if plugin_paths.is_empty() {
            let message = format!("{server_name} stores passwords that pam_zipf does not check");
            let remediation = format!("follow the set-up in {name}.md");
            if self.is_installed() {
                return Ok(vec![Finding::new_warning(
                    "plugin_not_configured",
                    message,
                    remediation,
                )]);
            }
            let message = format!("{message}. Install zipf-{name}, and {remediation}");
            notes.push(Note { code: "plugin_available", message });
            return Ok(Vec::new());
        }
        for path in &plugin_paths {
            findings.extend(self.check_file(path)?);
        }
        let message = format!("{server_name} does not pass these to the plug-in: {bypasses}");
        notes.push(Note { code: "plugin_bypasses", message });
        Ok(findings)
    }

    fn check_file(&self, path: &Path) -> Result<Option<Finding>> {
        let Self { server_name, name, load_failure_effect, .. } = self;
        let remediation =
            format!("install zipf-{name}, and configure the path that {name}.md gives");
        if path.is_relative() {
            let message = format!(
                "{server_name} has the relative path {}, which is not checked",
                path.display()
            );
            return Ok(Some(Finding::new_warning("plugin_path_relative", message, remediation)));
        }
        let build_finding = |code, cause: &str| {
            let message = format!(
                "{server_name} cannot load {}, and so {load_failure_effect}: {cause}",
                path.display()
            );
            Finding::new_error(code, message, &remediation)
        };
        if !path.is_file() {
            return Ok(Some(build_finding("plugin_missing", "no such file")));
        }
        check_shared_object(path, self.entry_point, |cause| {
            build_finding("plugin_unloadable", &cause)
        })
    }
}

/// Returns the finding for a server's user that zipfd's socket does not admit.
fn build_access_finding(user_name: &str, remediation: String) -> Finding {
    let message = format!(
        "the user {user_name} cannot use zipfd, so its plug-in applies only the stateless rules"
    );
    Finding::new_error("plugin_no_access", message, remediation)
}

/// Returns the entries of `directory` in order of name, or none if it is unreadable.
fn list_directory(directory: &Path) -> BTreeSet<PathBuf> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
