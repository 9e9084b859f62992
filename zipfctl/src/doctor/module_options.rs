//! Checks the options on each pam_zipf line.

use super::finding::Finding;
use super::services::{ALL_STACK_TYPES, PamServices};
use std::path::Path;
use zipf_pam_config::{ModuleOptions, StackType};
use zipf_proto::OnError;

/// The options that control prompting.
const PRECHECK_OPTIONS: [&str; 6] =
    ["precheck", "retry", "authtok_type", "use_authtok", "try_first_pass", "use_first_pass"];

/// Reports the options that the module ignores.
pub fn check_option_syntax(services: &PamServices) -> Vec<Finding> {
    services.check_zipf_entries(ALL_STACK_TYPES, |entry| {
        let options = entry.parse_options();
        if options.precheck && options.invalid_options.is_empty() {
            return check_precheck_options(&entry.options, services);
        }
        let invalid_options = options.invalid_options.join(" ");
        let message = format!("pam_zipf ignores unknown or malformed options: {invalid_options}");
        let remediation = "correct or remove them: see pam_zipf(8)";
        (!invalid_options.is_empty())
            .then(|| Finding::new_warning("option_ignored", message, remediation))
    })
}

/// Reports the options for which a `precheck` line uses the next pam_zipf line's values.
///
/// pam-auth-update copies an added option to both lines, so one that another line has is omitted.
fn check_precheck_options(arguments: &[String], services: &PamServices) -> Option<Finding> {
    let check_lines = Vec::from_iter(
        services.iter_zipf_entries().filter(|entry| !entry.parse_options().precheck),
    );
    let is_ignored = |argument: &&str| {
        let name = argument.split('=').next().unwrap_or_default();
        !PRECHECK_OPTIONS.contains(&name)
            && !check_lines.iter().any(|line| line.options.iter().any(|option| option == argument))
    };
    let ignored = Vec::from_iter(arguments.iter().map(String::as_str).filter(is_ignored)).join(" ");
    let message = format!("a precheck line ignores these options: {ignored}");
    let remediation = "move them to the next pam_zipf line";
    (!ignored.is_empty()).then(|| Finding::new_warning("option_ignored", message, remediation))
}

/// Reports the options that can lock users out, or that conflict with the daemon's `socket`,
/// `config_path` or `enforce` setting.
pub fn check_option_values(
    services: &PamServices,
    socket: &Path,
    config_path: &Path,
    is_enforcing: bool,
) -> Vec<Finding> {
    let mut findings = services.check_zipf_entries(&[StackType::Account], |entry| {
        check_socket(&entry.parse_options(), socket)
    });
    findings.extend(services.check_zipf_entries(&[StackType::Password], |entry| {
        let options = entry.parse_options();
        let findings = [
            check_socket(&options, socket),
            check_config_path(&options, config_path),
            check_audit_mode(&options, is_enforcing),
            check_lockout(&options),
        ];
        // A precheck line uses the next line's options.
        findings.into_iter().flatten().filter(move |_| !options.precheck)
    }));
    findings
}

fn check_socket(options: &ModuleOptions, socket: &Path) -> Option<Finding> {
    if is_same_path(&options.socket, socket) {
        return None;
    }
    let (actual, expected) = (options.socket.display(), socket.display());
    let message = format!("pam_zipf connects to {actual}, but zipfd's socket is {expected}");
    let remediation = format!("add the option `socket={expected}` to pam_zipf");
    Some(Finding::new_error("socket_mismatch", message, remediation))
}

fn check_config_path(options: &ModuleOptions, config_path: &Path) -> Option<Finding> {
    let module_path = options.config_path.as_deref().unwrap_or(zipf_config::DEFAULT_PATH.as_ref());
    let can_evaluate_rules =
        !options.audit && matches!(options.on_error, OnError::DenyVoluntary | OnError::Rules);
    if !can_evaluate_rules || is_same_path(module_path, config_path) {
        return None;
    }
    let absolute_path = std::path::absolute(config_path).unwrap_or_else(|_| config_path.into());
    let (actual, expected) = (module_path.display(), absolute_path.display());
    let message = format!(
        "during an outage pam_zipf reads its rules from {actual}, but zipfd's configuration is \
         {expected}"
    );
    let remediation = format!("add the option `config={expected}` to pam_zipf");
    Some(Finding::new_warning("config_mismatch", message, remediation))
}

fn check_audit_mode(options: &ModuleOptions, is_enforcing: bool) -> Option<Finding> {
    let (message, remediation) = match (is_enforcing, options.audit) {
        (false, false) if options.on_error == OnError::Deny => (
            "zipfd has enforce = false and refuses nothing, but its outage would block changes",
            "to enforce, set enforce = true and reload zipfd; to audit, remove `on_error=deny`",
        ),
        (true, true) => (
            "zipfd has enforce = true, but with `audit` pam_zipf accepts every password",
            "to enforce, run `pam-auth-update --remove zipf-audit --enable zipf` or remove \
             `audit`; to audit, set enforce = false and reload zipfd",
        ),
        _ => return None,
    };
    Some(Finding::new_warning("audit_mismatch", message, remediation))
}

fn check_lockout(options: &ModuleOptions) -> Option<Finding> {
    let message = "with on_error=deny, an outage of zipfd locks out users whose passwords have \
                   expired, and root cannot reset them";
    (options.on_error == OnError::Deny && !options.audit)
        .then(|| Finding::new_warning("can_lock_out", message, "remove `on_error=deny`"))
}

/// Compares after resolving symbolic links, if the paths exist.
fn is_same_path(left: &Path, right: &Path) -> bool {
    let resolve_path = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    resolve_path(left) == resolve_path(right)
}
