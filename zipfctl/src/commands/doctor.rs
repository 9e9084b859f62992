//! `zipfctl doctor`: runs the checks in `crate::doctor`, and prints their findings.

use crate::context::Context;
use crate::doctor::finding::{Finding, Note, Severity};
use crate::doctor::services::PamServices;
use crate::doctor::{daemon, libpam, module_file, module_options, permissions, plugins, policy};
use crate::render::escape_control_chars;
use anyhow::Result;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use zipf_config::{ConfigError, LoadedConfig};
use zipf_lists::ListSet;

/// Find misconfigurations of pam_zipf on this host, and print their fixes
///
/// Checks every PAM service, the module, the directory servers' plug-ins, the daemon, the
/// configuration, the lists and the file permissions. Exits 0 with no findings, 1 with warnings only, and 2 with an error.
#[derive(clap::Args)]
pub struct Args {
    /// Read the PAM services from DIR [default: /etc/pam.d, then /usr/lib/pam.d]
    #[arg(long = "pam-dir", value_name = "DIR")]
    pam_directory: Option<PathBuf>,
    /// Check only the order, controls and options of the PAM stacks
    #[arg(long)]
    stacks_only: bool,
    /// Skip the PAM checks, on a host where only a directory server or an application uses zipfd
    #[arg(long, conflicts_with_all = ["pam_directory", "stacks_only"])]
    no_pam: bool,
    /// Verify only the header and the length of each list, and skip OpenLDAP's policy entries
    #[arg(long)]
    quick: bool,
    /// Load the module that is open on standard input; doctor runs this as a child process
    #[arg(long, hide = true, value_name = "SYMBOL", num_args = 0..=1, default_missing_value = libpam::PAM_SYMBOL)]
    load_module: Option<String>,
    /// Fail if a server references this plug-in; its package runs this before its removal
    #[arg(long, hide = true, value_name = "PLUGIN")]
    check_unused: Option<String>,
}

#[derive(serde::Serialize)]
struct DoctorReport {
    status: Severity,
    /// The PAM services whose password stacks were analyzed.
    services: Vec<String>,
    findings: Vec<Finding>,
    notes: Vec<Note>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(symbol) = &args.load_module {
        libpam::load_module_from_stdin(symbol)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(name) = &args.check_unused {
        plugins::verify_plugin_unused(name)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut services = PamServices::default();
    let (mut findings, mut notes) = (Vec::new(), Vec::new());
    if !args.no_pam {
        services = PamServices::read_directory(args.pam_directory.as_deref())?;
        findings.extend(services.check_stacks());
        findings.extend(module_options::check_option_syntax(&services));
    }
    if !args.stacks_only {
        findings.extend(module_file::check_module_files(&services)?);
        findings.extend(check_host(&services, args.quick, context, &mut notes)?);
    }
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let status = findings.first().map_or(Severity::Ok, |finding| finding.severity);
    let report = DoctorReport { status, services: services.list_names(), findings, notes };
    context.print_output(&report, || format_report(&report))?;
    Ok(ExitCode::from(status as u8))
}

/// Runs the checks that need the configuration and access to the daemon.
fn check_host(
    services: &PamServices,
    is_quick: bool,
    context: &Context,
    notes: &mut Vec<Note>,
) -> Result<Vec<Finding>> {
    let loaded = LoadedConfig::read_files(context.config_file.as_deref());
    if !loaded.errors.is_empty() {
        let remediation = "correct the file: see zipfd.toml(5)";
        let convert_error =
            |error: &ConfigError| Finding::new_error("settings", error.to_string(), remediation);
        return Ok(loaded.errors.iter().map(convert_error).collect());
    }
    let config = &loaded.config;
    // The request comes first: it can activate the daemon, which creates the files checked below.
    let response = context.create_client()?.get_status();
    if let Some(finding) = response.as_ref().err().and_then(daemon::diagnose_access_error) {
        return Ok(vec![finding]);
    }
    let active_policy = response.as_ref().map_or(&config.policy, |status| &status.policy);
    let config_path =
        context.config_file.as_deref().unwrap_or(Path::new(zipf_config::DEFAULT_PATH));
    let lists = ListSet::open(&config.paths.get_list_directory());
    let list_errors = if is_quick { lists.get_errors() } else { lists.verify_lists() };
    let list_errors: Vec<String> = list_errors.iter().map(ToString::to_string).collect();

    let mut findings = daemon::check_daemon(config, &response, &list_errors);
    let socket = &config.paths.socket;
    findings.extend(module_options::check_option_values(
        services,
        socket,
        config_path,
        active_policy.enforce,
    ));
    findings.extend(permissions::check_permissions(&loaded, config_path, services.list_files()));
    if response.is_err() {
        findings.extend(permissions::check_key_owner(&config.paths.key_file));
    }
    let headers = lists.get_lists().unwrap_or_default().iter().filter_map(|list| list.get_header());
    let list_entry_count = headers.map(|header| header.entry_count).sum();
    findings.extend(policy::check_effectiveness(active_policy, list_entry_count));
    notes.extend(policy::check_audit_mode(active_policy));
    notes.extend(policy::check_dictionary_overlap(active_policy, services));
    findings.extend(plugins::check_plugins(config, is_quick, notes)?);
    Ok(findings)
}

/// The first line is a summary, because some monitoring systems show only that line.
fn format_report(report: &DoctorReport) -> String {
    let count_findings =
        |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let mut text = format!(
        "{}: errors {}, warnings {}, PAM services checked {}\n",
        report.status.to_string().to_uppercase(),
        count_findings(Severity::Error),
        count_findings(Severity::Warning),
        report.services.len()
    );
    text.extend(report.findings.iter().map(|finding| format!("\n{finding}")));
    let format_note = |note: &Note| format!("\nnote: {}\n", escape_control_chars(&note.message));
    text.extend(report.notes.iter().map(format_note));
    text
}
