//! What the daemon knows of each account's password in use. It is only in memory, so that no file
//! says which accounts have a weak one.

use parking_lot::Mutex;
use std::collections::HashMap;
use zipf_engine::{LoginContext, WarningState, decide_login};
use zipf_proto::{ChangeKind, Date, LoginVerdict, Policy, Refusal, RefusalReason, WeakAccount};
use zipf_store::{AccountKey, AccountRecord, CENSUS_DAYS, WeaknessChange};

#[derive(Default)]
pub struct LoginTracker(Mutex<TrackerState>);

#[derive(Default)]
struct TrackerState {
    accounts: HashMap<AccountKey, AccountState>,
    /// The date on which inactive accounts were last evicted.
    eviction_date: Date,
}

struct AccountState {
    /// The date and the kind of the latest login that was hashed. The kind has the date of the change.
    hashed_login: Option<(Date, ChangeKind)>,
    /// `None` if the password may have changed since then.
    is_popular: Option<bool>,
    weakness: Option<RefusalReason>,
    login_date: Option<Date>,
    warnings: WarningState,
    /// Retained only under `list_weak_accounts`.
    name: Option<Vec<u8>>,
}

/// The evaluation of one login.
pub struct LoginEvent<'a> {
    pub account: &'a [u8],
    pub key: AccountKey,
    pub kind: ChangeKind,
    pub context: LoginContext,
    pub rule_refusal: Option<Refusal>,
    /// `None` if the password was not hashed.
    pub is_popular: Option<bool>,
    /// The stored record, if the tracker did not have the account.
    pub record: AccountRecord,
    /// Whether a list was imported on the date of the login.
    pub has_new_list: bool,
}

/// What must be stored after a login.
pub struct LoginUpdate {
    pub weakness: WeaknessChange,
    pub deadline: Option<Date>,
}

impl LoginTracker {
    /// A password is hashed once a day, because others can make it popular, and when it has changed.
    pub fn needs_hash(&self, key: &AccountKey, date: Date, kind: ChangeKind) -> bool {
        self.0
            .lock()
            .accounts
            .get(key)
            .is_none_or(|account| account.hashed_login != Some((date, kind)))
    }

    /// Discards the account's popularity after a change that was not refused. Only a reset causes
    /// another hash that day: a user can repeat a change without limit, as a duplicate.
    pub fn record_change(&self, key: &AccountKey, kind: ChangeKind) {
        if let Some(account) = self.0.lock().accounts.get_mut(key) {
            account.is_popular = None;
            account.hashed_login.take_if(|_| kind.is_reset());
        }
    }

    /// Returns the verdict, and the update if the stored state differs.
    pub fn record_login(
        &self,
        event: LoginEvent<'_>,
        policy: &Policy,
    ) -> (LoginVerdict, Option<LoginUpdate>) {
        let (mut state, date) = (self.0.lock(), event.context.date);
        if std::mem::replace(&mut state.eviction_date, date) != date {
            state
                .accounts
                .retain(|_, account| account.login_date >= date.checked_sub(2 * CENSUS_DAYS));
        }
        let is_known = state.accounts.contains_key(&event.key);
        let account = state
            .accounts
            .entry(event.key)
            .or_insert_with(|| AccountState::from_record(event.record, event.has_new_list));
        if event.is_popular.is_some() {
            (account.is_popular, account.hashed_login) =
                (event.is_popular, Some((date, event.kind)));
        }
        let popular_refusal = (account.is_popular == Some(true))
            .then(|| policy.build_refusal(RefusalReason::Popular, None));
        let refusal = event.rule_refusal.or(popular_refusal);
        let current = refusal.as_ref().map(|refusal| refusal.reason);
        let previous = if is_known { account.weakness } else { current };
        let previous_deadline = account.warnings.deadline;
        let verdict = match refusal {
            Some(refusal) => decide_login(refusal, event.context, policy, &mut account.warnings),
            None => {
                // Starting a change and abandoning it must not cancel the deadline.
                account.warnings.deadline.take_if(|_| account.is_popular.is_some());
                LoginVerdict::Continue
            }
        };
        account.weakness = current;
        account.name =
            (policy.list_weak_accounts && current.is_some()).then(|| event.account.into());
        let deadline = account.warnings.deadline;
        let has_changed = account.login_date.replace(date) != Some(date)
            || previous != current
            || previous_deadline != deadline;
        (
            verdict,
            has_changed.then_some(LoginUpdate {
                weakness: WeaknessChange { previous, current },
                deadline,
            }),
        )
    }

    /// Returns the weak accounts that have logged in under `list_weak_accounts`, in order of name.
    pub fn list_weak_accounts(&self) -> Vec<WeakAccount> {
        let convert_account = |account: &AccountState| {
            Some(WeakAccount {
                account: account.name.clone()?,
                reason: account.weakness?,
                login_date: account.login_date?,
                deadline: account.warnings.deadline,
            })
        };
        let mut accounts =
            Vec::from_iter(self.0.lock().accounts.values().filter_map(convert_account));
        accounts.sort();
        accounts
    }
}

impl AccountState {
    /// The record does not say whether the account was warned, so its last login counts as a warning,
    /// unless a list may have been added since.
    fn from_record(record: AccountRecord, has_new_list: bool) -> Self {
        Self {
            hashed_login: None,
            is_popular: None,
            weakness: None,
            login_date: record.login_date,
            warnings: WarningState {
                warning_date: record.login_date.filter(|_| !has_new_list),
                deadline: record.deadline,
            },
            name: None,
        }
    }
}
