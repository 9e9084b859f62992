//! The control field of a PAM line: the action for each return code of the module.

use std::collections::BTreeSet;

/// The return codes, as pam.conf(5) names them, with the failures last.
const CODE_NAMES: [&str; 32] = [
    "success",
    "ignore",
    "new_authtok_reqd",
    "authtok_err",
    "open_err",
    "symbol_err",
    "service_err",
    "system_err",
    "buf_err",
    "perm_denied",
    "auth_err",
    "cred_insufficient",
    "authinfo_unavail",
    "user_unknown",
    "maxtries",
    "acct_expired",
    "session_err",
    "cred_unavail",
    "cred_expired",
    "cred_err",
    "no_module_data",
    "conv_err",
    "authtok_recover_err",
    "authtok_lock_busy",
    "authtok_disable_aging",
    "try_again",
    "abort",
    "authtok_expired",
    "module_unknown",
    "bad_item",
    "conv_again",
    "incomplete",
];

/// An action of pam.conf(5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Ignore,
    Ok,
    Done,
    Bad,
    Die,
    Reset,
    /// Skips this number of entries. A substack counts as one.
    Jump(u32),
}

/// A module's return code, or a class of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnCode {
    Success,
    Ignore,
    AuthErr,
    AuthtokErr,
    /// libpam's result for a module that it could not load.
    ModuleUnknown,
    AnyFailure,
}

/// The action for each element of `CODE_NAMES`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control([Action; CODE_NAMES.len()]);

impl Control {
    /// The control that libpam assigns to a line that it cannot parse.
    pub const INVALID: Self = Self([Action::Bad; CODE_NAMES.len()]);

    /// Parses a keyword, or the text between square brackets. Returns `None` on a syntax error.
    pub fn parse_field(text: &str) -> Option<Self> {
        let pairs = match text.to_ascii_lowercase().as_str() {
            "required" => "success=ok new_authtok_reqd=ok ignore=ignore default=bad",
            "requisite" => "success=ok new_authtok_reqd=ok ignore=ignore default=die",
            "sufficient" => "success=done new_authtok_reqd=done default=ignore",
            "optional" => "success=ok new_authtok_reqd=ok default=ignore",
            _ => text,
        };
        let mut actions = [None; CODE_NAMES.len()];
        let spaced_pairs = pairs.replace('=', " = ");
        for pair in spaced_pairs.split_ascii_whitespace().collect::<Vec<_>>().chunks(3) {
            let [code_name, "=", action] = *pair else { return None };
            let action = Some(parse_action(action)?);
            if code_name == "default" {
                actions = actions.map(|explicit_action| explicit_action.or(action));
            } else {
                actions[find_code_index(code_name)?] = action;
            }
        }
        Some(Self(actions.map(|action| action.unwrap_or(Action::Bad))))
    }

    /// Returns the distinct actions that `code` can select.
    pub fn list_actions(&self, code: ReturnCode) -> BTreeSet<Action> {
        let get_index = |name| find_code_index(name).expect("the name is in CODE_NAMES");
        let code_name = match code {
            ReturnCode::Success => "success",
            ReturnCode::Ignore => "ignore",
            ReturnCode::AuthErr => "auth_err",
            ReturnCode::AuthtokErr => "authtok_err",
            ReturnCode::ModuleUnknown => "module_unknown",
            ReturnCode::AnyFailure => {
                return self.0[get_index("authtok_err")..].iter().copied().collect();
            }
        };
        BTreeSet::from([self.0[get_index(code_name)]])
    }

    /// Returns the distinct actions of all codes.
    pub fn list_all_actions(&self) -> BTreeSet<Action> {
        self.0.into()
    }

    /// Whether a change can continue although the module failed to load. Under `bad` or `die`,
    /// the preliminary pass fails and nothing is stored.
    pub fn is_load_failure_ignored(&self) -> bool {
        let actions = self.list_actions(ReturnCode::ModuleUnknown);
        actions.iter().any(|action| matches!(action, Action::Ignore | Action::Jump(_)))
    }
}

fn find_code_index(code_name: &str) -> Option<usize> {
    CODE_NAMES.iter().position(|&name| name == code_name)
}

fn parse_action(token: &str) -> Option<Action> {
    Some(match token {
        "ignore" => Action::Ignore,
        "ok" => Action::Ok,
        "done" => Action::Done,
        "bad" => Action::Bad,
        "die" => Action::Die,
        "reset" => Action::Reset,
        // Rust's integer parser accepts a sign, and libpam's does not.
        _ if token.starts_with('+') => return None,
        _ => Action::Jump(token.parse().ok().filter(|&entry_count| entry_count > 0)?),
    })
}
