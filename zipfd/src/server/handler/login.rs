//! Computes the verdict on a login, on the thread of its connection.

use super::{RequestHandler, escape_name};
use crate::check::evaluate_login;
use crate::fair_queue::Flow;
use crate::login_tracker::{LoginEvent, LoginUpdate};
use crate::runtime_config::ActiveConfig;
use anyhow::{Result, ensure};
use std::mem::DropGuard;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use zipf_engine::LoginContext;
use zipf_proto::{CheckRequest, LoginRequest, LoginVerdict, RefusalReason, convert_to_date};

/// At 50 ms each, this many hashes finish within the module's timeout for a login. A further login
/// is counted on a later occasion, so a burst delays neither logins nor changes.
const MAX_HASHES_PER_WORKER: usize = 4;

static PENDING_HASH_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Fails if the request is invalid, or on a storage error.
pub(super) fn handle_login(
    handler: &RequestHandler,
    mut request: LoginRequest,
) -> Result<LoginVerdict> {
    let LoginRequest { check, date, display_deadline, can_change_password } = &mut request;
    check.validate_account()?;
    ensure!(check.kind.is_login(), "a login request has the kind {}", check.kind);
    let (config, storage) = (handler.config.get_active_config(), &handler.storage);
    let policy = &config.evaluator.policy;
    check.account = policy.qualify_account(&check.account, &check.realm);
    let key = handler.worker_pool.fingerprinter.derive_account_key(&check.account);
    let (mut is_popular, mut record) = Default::default();
    if handler.logins.needs_hash(&key, *date, check.kind) {
        is_popular = submit_login(handler, check, &config)?;
        record = storage.local.lock().read_account(&key)?;
    }
    let rule_refusal = evaluate_login(check, &config.evaluator);
    let context = LoginContext {
        date: *date,
        can_show_message: display_deadline.is_some_and(|time| SystemTime::now() < time),
        can_change_password: *can_change_password
            && !storage.attempt_limiter.lock().is_rate_limited(&key, policy.attempts_per_day),
    };
    let lists = config.evaluator.lists.get_lists().unwrap_or_default();
    let has_new_list = lists
        .iter()
        .filter_map(|list| list.get_header())
        .any(|header| convert_to_date(header.import_time) == *date);
    let event = LoginEvent {
        has_new_list,
        account: &check.account,
        key,
        kind: check.kind,
        context,
        rule_refusal,
        is_popular,
        record,
    };
    let (verdict, update) = handler.logins.record_login(event, policy);
    if let Some(LoginUpdate { weakness, deadline }) = update {
        let mut store = storage.local.lock();
        let mut transaction = store.begin_transaction()?;
        transaction.record_login(&key, *date, weakness, deadline)?;
        transaction.commit_transaction()?;
        drop(store);
        handler.fleet_poller.iter().for_each(|poller| poller.schedule_report());
        if let Some(reason) = weakness.current.filter(|_| policy.list_weak_accounts) {
            log::info!("weak login: reason={reason} account=\"{}\"", escape_name(&check.account));
        }
    }
    Ok(verdict)
}

/// Counts the password unless it has been counted, and returns whether it is popular. Returns
/// `None` if too many logins are waiting for a hash.
fn submit_login(
    handler: &RequestHandler,
    check: &CheckRequest,
    config: &Arc<ActiveConfig>,
) -> Result<Option<bool>> {
    let pending_count = PENDING_HASH_COUNT.fetch_add(1, Ordering::Relaxed);
    let _guard = DropGuard::new((), |()| _ = PENDING_HASH_COUNT.fetch_sub(1, Ordering::Relaxed));
    if pending_count >= MAX_HASHES_PER_WORKER * handler.worker_pool.worker_count {
        return Ok(None);
    }
    let flow = Flow::Account(check.account.clone());
    let checks = vec![CheckRequest { is_advisory: true, ..check.clone() }];
    let prepared = handler.worker_pool.prepare_checks(&flow, checks, config)?;
    let decisions = handler.commit_queue.submit_batch(&flow, prepared, config)?;
    Ok(Some(decisions[0].get_reason() == Some(RefusalReason::Popular)))
}
