//! Decides what a login with a weak password causes.

use zipf_proto::{Date, LoginAction, LoginVerdict, Policy, Refusal};

/// What an account has been told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WarningState {
    pub warning_date: Option<Date>,
    /// The date from which a change is forced.
    pub deadline: Option<Date>,
}

#[derive(Clone, Copy)]
pub struct LoginContext {
    pub date: Date,
    pub can_show_message: bool,
    pub can_change_password: bool,
}

/// Returns the verdict on a login whose password has `weakness`, and updates `state`.
///
/// The grace period starts at a login in which the user sees the warning and could change the
/// password. Only such a login forces the change.
pub fn decide_login(
    weakness: Refusal,
    context: LoginContext,
    policy: &Policy,
    state: &mut WarningState,
) -> LoginVerdict {
    let action = if policy.enforce { policy.login_action } else { LoginAction::Audit };
    if action != LoginAction::Expire {
        state.deadline = None;
    }
    if action == LoginAction::Audit || !context.can_show_message {
        return LoginVerdict::Continue;
    }
    let mut has_warned_today = state.warning_date.replace(context.date) == Some(context.date);
    if action == LoginAction::Expire && context.can_change_password {
        let latest_deadline = context.date.saturating_add(policy.login_grace_days);
        if state.deadline.is_none_or(|deadline| deadline > latest_deadline) {
            // An earlier warning today did not have this deadline.
            has_warned_today = false;
            state.deadline = Some(latest_deadline);
        }
        if state.deadline.is_some_and(|deadline| deadline <= context.date) {
            return LoginVerdict::Expire(weakness);
        }
    }
    if has_warned_today {
        return LoginVerdict::Continue;
    }
    let remaining_days = state.deadline.map(|deadline| deadline.saturating_sub(context.date));
    LoginVerdict::Warn { refusal: weakness, remaining_days }
}
