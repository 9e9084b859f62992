//! Detects pam_krb5's password change in the `auth` stack.

use crate::diagnostic::{Diagnostic, DiagnosticKind};
use crate::module_role::get_module_name;
use crate::stack::{PamStack, StackEntry};

/// Returns a diagnostic for each pam_krb5 entry of `auth_stack` that changes an expired password
/// itself, so that the password stack never runs.
///
/// `defer_pwchange` and `fail_pwchange` prevent that, and take precedence over `force_pwchange`,
/// which also changes the password during authentication (pam-krb5 4.11, `module/auth.c`).
pub fn find_kerberos_bypasses(auth_stack: &PamStack) -> Vec<Diagnostic> {
    let bypasses = auth_stack.entries.iter().filter(|entry| {
        get_module_name(&entry.module) == Some("krb5")
            && !is_option_enabled(entry, "defer_pwchange")
            && !is_option_enabled(entry, "fail_pwchange")
    });
    bypasses.map(|entry| entry.build_diagnostic(DiagnosticKind::KerberosBypass)).collect()
}

/// Parses a boolean option as pam_krb5 does: the last valid occurrence applies.
fn is_option_enabled(entry: &StackEntry, name: &str) -> bool {
    let last_value = entry.options.iter().rev().find_map(|option| {
        match option.strip_prefix(name)?.to_ascii_lowercase().as_str() {
            "" | "=true" | "=yes" | "=on" | "=1" => Some(true),
            "=false" | "=no" | "=off" | "=0" => Some(false),
            _ => None,
        }
    });
    last_value == Some(true)
}
