//! What follows a pam_zipf line that prompts, so that it can apply the later modules' checks within
//! its own retry loop.

use crate::control::{Action, ReturnCode};
use crate::module_role::{ModuleRole, TokenSource, get_module_name};
use crate::options::ModuleOptions;
use crate::stack::{PamStack, StackEntry};

/// It covers only the entries that every successful path from the line must pass, disregarding
/// pam_systemd_home.
#[derive(Debug, Default, PartialEq)]
pub struct Lookahead {
    /// The options of the next pam_zipf line that is not a `precheck`.
    pub next_zipf_options: Option<ModuleOptions>,
    /// The arguments of each pam_pwquality line whose refusal fails the change.
    pub pwquality_arguments: Vec<Vec<String>>,
    /// Whether a module follows that prompts even if the password is already set.
    pub has_reprompting_module: bool,
}

impl Lookahead {
    /// Describes the entries after the first pam_zipf line of `stack` that has `options`. Returns
    /// the default if there is no such line.
    pub fn from_stack(stack: &PamStack, options: &ModuleOptions) -> Self {
        let is_own_line = |entry: &StackEntry| entry.is_zipf() && entry.parse_options() == *options;
        let Some(own_index) = stack.entries.iter().position(is_own_line) else {
            return Self::default();
        };
        let mut lookahead = Self::default();
        // A jump can skip the entries before this index.
        let mut first_certain_index = 0;
        for (index, entry) in stack.entries.iter().enumerate().skip(own_index + 1) {
            // It stores only systemd-homed's accounts, to which homed applies libpwquality too.
            if get_module_name(&entry.module) == Some("systemd_home") {
                continue;
            }
            if entry.depth != stack.entries[own_index].depth
                || matches!(entry.role, ModuleRole::Store(_) | ModuleRole::Substack)
            {
                break;
            }
            if index >= first_certain_index {
                lookahead.add_entry(entry);
            }
            for action in entry.control.list_all_actions() {
                first_certain_index = first_certain_index.max(match action {
                    Action::Done => usize::MAX,
                    Action::Jump(entry_count) => index + 1 + entry_count as usize,
                    _ => 0,
                });
            }
        }
        lookahead
    }

    fn add_entry(&mut self, entry: &StackEntry) {
        let failure_actions = entry.control.list_actions(ReturnCode::AuthtokErr);
        let is_failure_fatal =
            failure_actions.iter().all(|action| matches!(action, Action::Bad | Action::Die));
        match (get_module_name(&entry.module), entry.role) {
            (_, ModuleRole::Zipf { .. }) if self.next_zipf_options.is_none() => {
                self.next_zipf_options = Some(entry.parse_options());
            }
            (Some("pwquality"), _) if is_failure_fatal => {
                self.pwquality_arguments.push(entry.options.clone());
            }
            (Some("passwdqc"), ModuleRole::Quality(TokenSource::Prompt)) => {
                self.has_reprompting_module = true;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::StackType;

    fn build_lookahead(lines: &[&str]) -> Lookahead {
        let lines = ["requisite pam_zipf.so precheck"].iter().chain(lines);
        let text = String::from_iter(lines.map(|line| format!("password {line}\n")));
        let stack = PamStack::load_service("passwd", StackType::Password, &|_| Some(text.clone()));
        Lookahead::from_stack(&stack, &ModuleOptions::from_arguments([&b"precheck"[..]]))
    }

    #[test]
    fn lookahead_finds_pwquality_and_next_line_across_homed_and_short_jump() {
        let lookahead = build_lookahead(&[
            "sufficient pam_systemd_home.so",
            "requisite pam_pwquality.so minlen=14",
            "[default=1 ignore=ignore success=ok] pam_localuser.so",
            "requisite pam_pwhistory.so use_authtok",
            "requisite pam_zipf.so use_authtok audit",
            "sufficient pam_unix.so use_authtok",
        ]);
        assert_eq!(lookahead.pwquality_arguments, [["minlen=14"]]);
        assert!(lookahead.next_zipf_options.unwrap().audit && !lookahead.has_reprompting_module);
        assert!(build_lookahead(&["requisite pam_passwdqc.so"]).has_reprompting_module);
    }

    #[test]
    fn lookahead_omits_lines_that_need_not_pass() {
        for first_line in [
            "[success=2 default=ignore] pam_succeed_if.so user ingroup exempt",
            "sufficient pam_rootok.so",
            "sufficient pam_unix.so use_authtok",
        ] {
            let lines =
                [first_line, "requisite pam_pwquality.so", "requisite pam_zipf.so use_authtok"];
            assert_eq!(build_lookahead(&lines), Lookahead::default(), "{first_line}");
        }
        assert_eq!(build_lookahead(&["optional pam_pwquality.so"]), Lookahead::default());
    }
}
