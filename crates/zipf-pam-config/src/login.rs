//! Detects the mistakes in adding a pam_zipf line to the `auth` stack.

use crate::control::{Action, ReturnCode};
use crate::diagnostic::{Diagnostic, DiagnosticKind};
use crate::module_role::ModuleRole;
use crate::stack::{PamStack, StackEntry};

/// Returns a diagnostic for each pam_zipf entry of `auth_stack` that runs after every module that
/// verifies passwords has refused one.
pub fn find_unverified_logins(auth_stack: &PamStack) -> Vec<Diagnostic> {
    let entries = list_reached_entries(auth_stack, ReturnCode::AuthErr).into_iter();
    entries.map(|entry| entry.build_diagnostic(DiagnosticKind::UnverifiedLogin)).collect()
}

/// Whether a correct password reaches a pam_zipf entry of `auth_stack`.
pub fn is_password_saved(auth_stack: &PamStack) -> bool {
    !list_reached_entries(auth_stack, ReturnCode::Success).is_empty()
}

/// Returns a diagnostic for each pam_zipf entry of an `auth` or `account` stack that fails the login
/// if the module cannot be loaded.
pub fn find_required_login_lines(stack: &PamStack) -> Vec<Diagnostic> {
    let entries =
        stack.iter_zipf_entries().filter(|entry| !entry.control.is_load_failure_ignored());
    entries.map(|entry| entry.build_diagnostic(DiagnosticKind::LoginLineRequired)).collect()
}

/// Returns the pam_zipf entries that run if each module that verifies passwords returns `result`.
fn list_reached_entries(auth_stack: &PamStack, result: ReturnCode) -> Vec<&StackEntry> {
    let entries = &auth_stack.entries;
    // An unknown module directly above a pam_zipf line is taken to verify the password.
    let is_verifier = |index: usize| match entries[index].role {
        ModuleRole::Store(_) => true,
        ModuleRole::Passthrough | ModuleRole::Unknown => {
            entries.get(index + 1).is_some_and(StackEntry::is_zipf)
        }
        _ => false,
    };
    let is_known_verifier = |entry: &StackEntry| matches!(entry.role, ModuleRole::Store(_));
    let mut index = entries.iter().position(is_known_verifier).unwrap_or(entries.len());
    let mut reached_entries = Vec::new();
    while let Some(entry) = entries.get(index) {
        let code = match entry.role {
            _ if is_verifier(index) => Some(result),
            ModuleRole::Deny => Some(ReturnCode::AuthErr),
            ModuleRole::Permit => Some(ReturnCode::Success),
            _ => None,
        };
        reached_entries.extend(entry.is_zipf().then_some(entry));
        index += 1;
        match code.and_then(|code| entry.control.list_actions(code).pop_first()) {
            Some(Action::Jump(entry_count)) => index += entry_count as usize,
            // These end only the enclosing substack.
            Some(Action::Die | Action::Done) => {
                index +=
                    entries[index..].iter().take_while(|next| next.depth >= entry.depth).count();
            }
            _ => {}
        }
    }
    reached_entries
}

/// Returns a diagnostic for each jump that passes over the verifying module, and lands on a pam_zipf
/// entry or on the `sufficient` pam_permit that follows it.
pub fn find_authentication_bypasses(auth_stack: &PamStack) -> Vec<Diagnostic> {
    let entries = &auth_stack.entries;
    let is_guarded_permit = |index: usize| {
        entries.get(index).is_some_and(|entry| {
            entry.role == ModuleRole::Permit
                && entry.control.list_actions(ReturnCode::Success).contains(&Action::Done)
                && entries[index - 1].is_zipf()
        })
    };
    let has_bypass = |&(index, entry): &(usize, &StackEntry)| {
        entry.control.list_all_actions().into_iter().any(|action| {
            let Action::Jump(entry_count) = action else { return false };
            let target_index = index + 1 + entry_count as usize;
            is_guarded_permit(target_index) || is_guarded_permit(target_index + 1)
        })
    };
    let bypasses = entries.iter().enumerate().filter(has_bypass);
    bypasses
        .map(|(_, entry)| entry.build_diagnostic(DiagnosticKind::AuthenticationBypass))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::StackType;

    #[test]
    fn jump_must_clear_added_lines() {
        for (entry_count, expected_count) in [(1, 1), (2, 1), (3, 0)] {
            let text = format!(
                "auth [default={entry_count} success=ok] pam_localuser.so\nauth [success=ok default=2] pam_unix.so\n\
                 auth optional pam_zipf.so\nauth sufficient pam_permit.so\nauth required pam_deny.so"
            );
            let stack = PamStack::load_service("sshd", StackType::Auth, &|_| Some(text.clone()));
            assert_eq!(find_authentication_bypasses(&stack).len(), expected_count, "{entry_count}");
        }
    }

    #[test]
    fn line_must_be_unreachable_with_wrong_password() {
        for (lines, expected_count) in [
            (
                "[success=1 default=ignore] pam_unix.so; requisite pam_deny.so; optional pam_zipf.so",
                0,
            ),
            (
                "[success=ok default=2] pam_unix.so; optional pam_zipf.so; sufficient pam_permit.so",
                0,
            ),
            ("sufficient pam_unix.so; optional pam_zipf.so; required pam_deny.so", 1),
            (
                "sufficient pam_unix.so; [success=ok default=2] pam_radius.so; optional pam_zipf.so",
                0,
            ),
            ("required pam_unix.so; optional pam_zipf.so", 1),
            ("substack inner; optional pam_zipf.so", 1),
        ] {
            let read_file = |name: &str| {
                let lines = if name == "inner" { "requisite pam_unix.so" } else { lines };
                Some(lines.split(';').map(|line| format!("auth {line}\n")).collect())
            };
            let stack = PamStack::load_service("sshd", StackType::Auth, &read_file);
            assert_eq!(find_unverified_logins(&stack).len(), expected_count, "{lines}");
        }
    }
}
