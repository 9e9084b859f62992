//! Reads the configuration of each 389 Directory Server instance.

use super::ldif::{Record, parse_ldif};
use super::{Finding, Inspection, Plugin, ServerReport, build_access_finding, list_directory};
use nix::unistd::User;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use zipf_config::Config;

pub const PLUGIN: Plugin = Plugin {
    server_name: "389 Directory Server",
    name: "389ds",
    entry_point: "zipf_init",
    load_failure_effect: "does not start",
};

const CONFIG_DIRECTORY: &str = "/etc/dirsrv";

pub fn inspect_instances(config: &Config) -> Vec<Inspection> {
    let inspect_instance = |directory: &Path| {
        let name = directory.file_name()?.to_str()?.strip_prefix("slapd-")?;
        let path = directory.join("dse.ldif");
        // `dsctl remove` leaves a directory without that file.
        path.try_exists().unwrap_or(true).then(|| {
            let bytes = fs::read(&path).map_err(|error| Finding::new_read_error(&path, &error))?;
            Ok(build_report(name, &parse_ldif(&String::from_utf8_lossy(&bytes)), config))
        })
    };
    list_directory(Path::new(CONFIG_DIRECTORY))
        .iter()
        .filter_map(|path| inspect_instance(path))
        .collect()
}

fn build_report(instance: &str, records: &[Record], config: &Config) -> ServerReport {
    let is_plugin =
        |record: &&Record| record.has_value("nsslapd-pluginInitfunc", PLUGIN.entry_point);
    let plugins = Vec::from_iter(records.iter().filter(is_plugin));
    let settings = records.iter().find(|record| record.has_value("dn", "cn=config"));
    let get_setting = |name, default_value| {
        settings.and_then(|record| record.get_value(name)).unwrap_or(default_value).to_lowercase()
    };
    let format_fix = |assignment| format!("run `dsconf {instance} config replace {assignment}`");

    let mut findings = Vec::new();
    if !plugins.iter().any(|plugin| plugin.has_value("nsslapd-pluginEnabled", "on")) {
        let message = format!("the plug-in is disabled in the instance {instance}");
        let remediation = "set its nsslapd-pluginEnabled to on, and restart the instance";
        findings.push(Finding::new_error("plugin_disabled", message, remediation));
    }
    let remediation = format_fix("nsslapd-unhashed-pw-switch=nolog");
    match get_setting("nsslapd-unhashed-pw-switch", "off").as_str() {
        "off" => {
            let message = format!(
                "the instance {instance} passes no password to the plug-in, so it accepts all"
            );
            findings.push(Finding::new_error("plugin_disabled", message, remediation));
        }
        "on" => {
            let message =
                format!("the instance {instance} writes cleartext passwords to its changelogs");
            findings.push(Finding::new_warning("cleartext_logged", message, remediation));
        }
        _ => {}
    }
    if get_setting("nsslapd-allow-hashed-passwords", "off") == "on" {
        let message =
            format!("the instance {instance} accepts pre-hashed values from users, unchecked");
        let remediation = format_fix("nsslapd-allow-hashed-passwords=off");
        findings.push(Finding::new_warning("plugin_bypassed", message, remediation));
    }
    findings.extend(check_socket_access(&get_setting("nsslapd-localuser", "dirsrv"), config));
    ServerReport {
        plugin_paths: plugins
            .iter()
            .filter_map(|record| record.get_value("nsslapd-pluginPath"))
            .map(Into::into)
            .collect(),
        findings,
        bypasses: format!(
            "pre-hashed values from the root DN or a password administrator, replicated changes, \
             and imports. A cleartext password from the root DN ({}) is {}",
            get_setting("nsslapd-rootdn", "cn=Directory Manager"),
            if config.policy.enforce_for_root {
                "enforced"
            } else {
                "only logged, without enforce_for_root"
            },
        ),
    }
}

/// The server drops its supplementary groups, so it needs `directory_users` and an ACL on the socket.
fn check_socket_access(user_name: &str, config: &Config) -> Option<Finding> {
    let user = User::from_name(user_name).ok()??;
    let is_listed =
        [user.name, user.uid.to_string()].iter().any(|name| config.directory_users.contains(name));
    let mut command = Command::new("test");
    command.arg("-w").arg(&config.paths.socket).uid(user.uid.as_raw()).gid(user.gid.as_raw());
    // Only root can start a process as another user. `daemon_down` reports an absent socket.
    let is_denied =
        config.paths.socket.exists() && command.status().is_ok_and(|status| !status.success());
    let remediation = "list it in directory_users, and give it an ACL on the socket: see 389ds.md";
    (!is_listed || is_denied).then(|| build_access_finding(user_name, remediation.into()))
}
