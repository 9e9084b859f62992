//! Reads slapd's configuration and its password policies, through `slapcat`.

use super::ldif::{Record, parse_ldif};
use super::{Finding, Inspection, Plugin, ServerReport, build_access_finding, list_directory};
use nix::unistd::{Gid, Group, User};
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use zipf_config::Config;

pub const PLUGIN: Plugin = Plugin {
    server_name: "OpenLDAP",
    name: "openldap",
    entry_point: "check_password",
    load_failure_effect: "refuses every password (2.5) or does not start (2.6)",
};

/// Debian's, and Red Hat's.
const SERVER_USER_NAMES: [&str; 2] = ["openldap", "ldap"];
const CONFIG_FILES: [&str; 2] = ["/etc/ldap/slapd.conf", "/etc/openldap/slapd.conf"];

/// Returns `None` if slapd is not installed. With `is_quick`, reads no policy, because that scans
/// each database.
pub fn inspect_slapd(config: &Config, is_quick: bool) -> Option<Inspection> {
    let version = build_command("slapd").arg("-VV").output().ok()?.stderr;
    let is_module_in_policy = String::from_utf8_lossy(&version).contains("slapd 2.5");
    // 2.5 names the module only in its policies.
    (!is_quick || !is_module_in_policy).then(|| build_report(config, is_module_in_policy, is_quick))
}

/// Searches `/usr/sbin` after `PATH`, which lacks it under cron.
fn build_command(program: &str) -> Command {
    let mut search_path = std::env::var_os("PATH").unwrap_or("/usr/bin".into());
    search_path.push(":/usr/sbin");
    let mut command = Command::new(program);
    command.env("PATH", search_path);
    command
}

fn run_slapcat(arguments: &[&str]) -> Result<Vec<Record>, Finding> {
    let cause = match build_command("slapcat").args(arguments).output() {
        Ok(output) if output.status.success() => {
            return Ok(parse_ldif(&String::from_utf8_lossy(&output.stdout)));
        }
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().replace('\n', " "),
        Err(error) => error.to_string(),
    };
    Err(Finding::new_error(
        "server_unreadable",
        format!("`slapcat {}` failed: {cause}", arguments.join(" ")),
        "run `zipfctl doctor` as root. If a module is missing, install zipf-openldap",
    ))
}

/// Returns the entries of `cn=config`.
fn read_configuration() -> Result<Vec<Record>, Finding> {
    let is_active =
        |file: &&str| Path::new(file).exists() && !Path::new(file).with_extension("d").exists();
    let Some(file) = CONFIG_FILES.into_iter().find(is_active) else {
        return run_slapcat(&["-n", "0"]);
    };
    // slapcat prints a slapd.conf only after converting it into a directory.
    let directory = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(|error| Finding::new_read_error(Path::new(file), &error))?;
    run_slapcat(&["-f", file, "-F", &directory.path().to_string_lossy(), "-n", "0"])
}

fn build_report(config: &Config, is_module_in_policy: bool, is_quick: bool) -> Inspection {
    let records = read_configuration()?;
    let (mut report, mut root_dns) = (ServerReport::default(), Vec::new());
    let is_access_log =
        |suffix| records.iter().any(|record| record.has_value("olcAccessLogDB", suffix));
    let (mut policies, mut default_policy_dns) = (Vec::new(), Vec::new());
    for database in records.iter().filter(|record| record.has_value("objectClass", "olcMdbConfig"))
    {
        let Some(suffix) = database.get_value("olcSuffix").filter(|suffix| !is_access_log(suffix))
        else {
            continue;
        };
        root_dns.extend(database.get_value("olcRootDN"));
        let overlay = records.iter().find(|record| {
            record.has_value("objectClass", "olcPPolicyConfig")
                && record.get_dn().ends_with(database.get_dn())
        });
        let overlay_module =
            overlay.and_then(|overlay| find_plugin_path(overlay, "olcPPolicyCheckModule"));
        report.plugin_paths.extend(overlay_module.map(Into::into));
        match overlay.and_then(|overlay| overlay.get_value("olcPPolicyDefault")) {
            Some(dn) if is_module_in_policy || overlay_module.is_some() => {
                default_policy_dns.push(dn)
            }
            Some(_) => report.findings.push(build_bypass_finding(
                &format!("the ppolicy overlay of {suffix} does not load the plug-in"),
                "set olcPPolicyCheckModule",
            )),
            None => report.findings.push(build_bypass_finding(
                &format!("{suffix} has no default password policy"),
                "add the ppolicy overlay, with olcPPolicyDefault",
            )),
        }
        if !is_quick {
            policies.extend(run_slapcat(&["-b", suffix, "-g", "-a", "(objectClass=pwdPolicy)"])?);
        }
    }
    for dn in default_policy_dns.iter().filter(|_| !is_quick) {
        if !policies.iter().any(|policy| normalize_dn(policy.get_dn()) == normalize_dn(dn)) {
            let problem = format!("the default password policy {dn} does not exist");
            report.findings.push(build_bypass_finding(&problem, "add that entry"));
        }
    }
    for policy in &policies {
        let module = find_plugin_path(policy, "pwdCheckModule").filter(|_| is_module_in_policy);
        report.plugin_paths.extend(module.map(Into::into));
        report.findings.extend(check_policy(policy, is_module_in_policy));
    }
    report.findings.extend(check_socket_group(config));
    report.bypasses = format!(
        "changes by the root DN ({}) or with `manage` access, entries whose pwdPolicySubentry \
         names no policy, replicated changes, and slapadd",
        if root_dns.is_empty() { "none is set".into() } else { root_dns.join("; ") }
    );
    Ok(report)
}

fn find_plugin_path<'a>(record: &'a Record, attribute: &str) -> Option<&'a str> {
    record.get_value(attribute).filter(|path| path.ends_with(&PLUGIN.get_file_name()))
}

/// Suffices to compare two spellings that differ in case or spacing.
fn normalize_dn(dn: &str) -> String {
    dn.to_lowercase().replace(' ', "")
}

fn build_bypass_finding(problem: &str, remediation: &str) -> Finding {
    let message = format!("OpenLDAP can store an unchecked password: {problem}");
    Finding::new_warning("plugin_bypassed", message, format!("{remediation}: see openldap.md"))
}

fn check_policy(policy: &Record, is_module_in_policy: bool) -> Option<Finding> {
    let (problem, remediation) = match policy.get_value("pwdCheckQuality") {
        _ if is_module_in_policy && find_plugin_path(policy, "pwdCheckModule").is_none() => {
            ("does not use the plug-in", "set pwdCheckModule")
        }
        _ if !is_module_in_policy && !policy.has_value("pwdUseCheckModule", "TRUE") => {
            ("does not use the plug-in", "set pwdUseCheckModule to TRUE")
        }
        Some("2") => return None,
        Some("1") => ("accepts pre-hashed values", "set pwdCheckQuality to 2"),
        _ => ("disables quality checks", "set pwdCheckQuality to 2"),
    };
    Some(build_bypass_finding(&format!("the policy {} {problem}", policy.get_dn()), remediation))
}

/// Checks the membership of slapd's user in the socket's group.
fn check_socket_group(config: &Config) -> Option<Finding> {
    let user = SERVER_USER_NAMES.iter().find_map(|name| User::from_name(name).ok()?)?;
    let group =
        Group::from_gid(Gid::from_raw(config.paths.socket.metadata().ok()?.gid())).ok()??;
    let remediation = if user.gid == group.gid || config.directory_users.contains(&user.name) {
        return None;
    } else if !group.mem.contains(&user.name) {
        format!("run `usermod -aG {} {}`, and restart slapd", group.name, user.name)
    } else if has_process_without_group(&user, group.gid) {
        format!("restart slapd, which started before its user joined the group {}", group.name)
    } else {
        return None;
    };
    Some(build_access_finding(&user.name, remediation))
}

/// Whether a running slapd of `user` lacks the supplementary group `gid`.
fn has_process_without_group(user: &User, gid: Gid) -> bool {
    let mut statuses = list_directory(Path::new("/proc"))
        .into_iter()
        .filter_map(|path| std::fs::read_to_string(path.join("status")).ok());
    statuses.any(|status| {
        let has_value = |field: &str, expected: &str| {
            let values = status.lines().find_map(|line| line.strip_prefix(field));
            values.is_some_and(|values| values.split_whitespace().any(|value| value == expected))
        };
        has_value("Name:", "slapd")
            && has_value("Uid:", &user.uid.to_string())
            && !has_value("Groups:", &gid.to_string())
    })
}
