//! Computes the response to a request, on the thread of its connection.

mod login;

use super::peer::Peer;
use crate::check::{PreparedCheck, WorkerPool};
use crate::commit::{CommitQueue, StateBackup, Storage};
use crate::fair_queue::Flow;
use crate::fleet::FleetPoller;
use crate::login_tracker::LoginTracker;
use crate::runtime_config::ConfigHandle;
use crate::status::{build_sketch_stats, build_status};
use anyhow::{Context, Result, ensure};
use std::sync::Arc;
use zipf_engine::{SketchLookup, decide_check};
use zipf_proto::{
    ChangeKind, CheckRequest, Decision, MAX_BATCH_SIZE, MAX_NAME_BYTES, Request, Response,
    ServerErrorKind, SketchScope, Verdict,
};

pub struct Reply<'a> {
    pub response: Response,
    /// Streamed after the response, without framing.
    pub attachment: Option<StateBackup<'a>>,
}

pub struct RequestHandler {
    pub config: Arc<ConfigHandle>,
    pub fleet_poller: Option<Arc<FleetPoller>>,
    pub worker_pool: Arc<WorkerPool>,
    pub commit_queue: CommitQueue,
    pub storage: Arc<Storage>,
    pub logins: LoginTracker,
}

impl RequestHandler {
    /// Fails if `peer` may not send `request`, if the request is invalid, or on a storage error.
    pub(super) fn handle_request(&self, request: Request, peer: Peer) -> Result<Reply<'_>> {
        authorize_request(&request, peer)?;
        let config = self.config.get_active_config();
        let (mut attachment, poller) = (None, self.fleet_poller.as_deref());
        let response = match request {
            Request::Check(checks) => Response::Verdicts(self.handle_checks(checks, peer)?),
            Request::Login(request) => Response::Login(login::handle_login(self, request)?),
            Request::ListWeakAccounts => {
                ensure!(
                    config.evaluator.policy.list_weak_accounts,
                    "no account names are recorded: set list_weak_accounts = true, and reload zipfd"
                );
                Response::WeakAccounts(self.logins.list_weak_accounts())
            }
            Request::GetStatus => {
                Response::Status(Box::new(build_status(&self.storage, &self.config, poller)))
            }
            Request::GetSketchStats(scope) => Response::SketchStats(
                build_sketch_stats(
                    &self.storage,
                    &config.evaluator.policy,
                    poller.filter(|_| scope == SketchScope::Site),
                )?
                .into(),
            ),
            Request::ReloadLists => {
                self.config.reload_lists();
                Response::ListsReloaded
            }
            Request::Rotate { is_confirmed } => {
                Response::Rotation(self.storage.rotate_generation(is_confirmed)?)
            }
            Request::ResetAttempts { account } => {
                let account = config.evaluator.policy.qualify_account(&account, b"");
                let account_key = self.worker_pool.fingerprinter.derive_account_key(&account);
                let local_count = self.storage.attempt_limiter.lock().reset_attempts(account_key);
                let fleet_count =
                    poller.map(|poller| poller.reset_attempts(&account_key)).transpose();
                let fleet_count = fleet_count
                    .context("the attempts were cleared on this host, but not in the fleet")?;
                let attempt_count = local_count.max(fleet_count.unwrap_or(0));
                log::info!(
                    "attempts reset: account=\"{}\" count={attempt_count}",
                    escape_name(&account)
                );
                Response::AttemptsReset { attempt_count }
            }
            Request::Backup => Response::Backup {
                byte_count: attachment.insert(self.storage.open_backup()?).snapshot.byte_count,
            },
        };
        Ok(Reply { response, attachment })
    }

    pub(super) fn reload_config(&self) {
        self.storage.clear_repair_notice();
        self.config.reload_config();
    }

    fn handle_checks(&self, mut checks: Vec<CheckRequest>, peer: Peer) -> Result<Vec<Verdict>> {
        ensure!(checks.len() <= MAX_BATCH_SIZE, "a request has at most {MAX_BATCH_SIZE} checks");
        ensure!(!checks.iter().any(|check| check.kind.is_login()), "a check has the kind login");
        checks.iter().try_for_each(CheckRequest::validate_account)?;
        let preview_count = checks.iter().filter(|check| check.kind == ChangeKind::Preview).count();
        ensure!(
            [0, checks.len()].contains(&preview_count),
            "a request has both previews and changes"
        );
        let config = self.config.get_active_config();
        let policy = &config.evaluator.policy;
        checks
            .iter_mut()
            .for_each(|check| check.account = policy.qualify_account(&check.account, &check.realm));
        let flow = select_flow(&checks, peer);
        let log_fields = Vec::from_iter(checks.iter().map(format_log_fields));

        let prepared = self.worker_pool.prepare_checks(&flow, checks, &config)?;
        if preview_count > 0 {
            let decide_preview = |check: &PreparedCheck| {
                decide_check(&check.evaluation, SketchLookup::Skipped, policy).verdict
            };
            return Ok(prepared.iter().map(decide_preview).collect());
        }
        let accounts = Vec::from_iter(prepared.iter().map(|check| {
            let is_stored = check.is_account_verified && check.kind != ChangeKind::ResetPreview;
            is_stored.then_some((check.account_key, check.kind))
        }));
        let decisions = self.commit_queue.submit_batch(&flow, prepared, &config)?;
        self.fleet_poller.iter().for_each(|poller| poller.schedule_report());
        for (account, decision) in accounts.iter().zip(&decisions) {
            if let (Some((key, kind)), None) = (account, decision.get_enforced_reason()) {
                self.logins.record_change(key, *kind);
            }
        }

        let lines = decisions
            .iter()
            .zip(&log_fields)
            .map(|(decision, fields)| format_log_line(decision, fields));
        if !decisions.is_empty() {
            log::info!("{}", String::from_iter(lines));
        }
        Ok(decisions.into_iter().map(|decision| decision.verdict).collect())
    }
}

fn authorize_request(request: &Request, peer: Peer) -> Result<()> {
    let action = match request {
        _ if peer.is_administrator => return Ok(()),
        // A reset is exempt from the attempt limit.
        Request::Check(checks)
            if !peer.is_trusted && checks.iter().any(|check| check.kind.is_reset()) =>
        {
            "check a reset"
        }
        Request::Check(_) => return Ok(()),
        _ => "administer zipfd",
    };
    let message = format!("only root and the daemon's own user may {action}");
    Err(ServerErrorKind::PermissionDenied.with_message(message).into())
}

fn select_flow(checks: &[CheckRequest], peer: Peer) -> Flow {
    let is_account_verified = checks.iter().all(|check| check.is_account_verified);
    match checks {
        [check] if peer.is_trusted && is_account_verified && check.kind.is_user_change() => {
            Flow::Account(check.account.clone())
        }
        _ => Flow::Peer { uid: peer.uid, is_account_verified },
    }
}

/// Truncates and escapes `name`, so that it cannot forge a log line or a field.
fn escape_name(name: &[u8]) -> impl std::fmt::Display {
    name[..name.len().min(MAX_NAME_BYTES)].escape_ascii()
}

fn format_log_fields(check: &CheckRequest) -> String {
    let (account, service) = (escape_name(&check.account), escape_name(&check.service));
    format!("account=\"{account}\" service=\"{service}\" kind={}", check.kind)
}

/// `verdict=accept` means that nothing here keeps the password from being stored.
fn format_log_line(decision: &Decision, fields: &str) -> String {
    let verdict = decision
        .get_enforced_reason()
        .map_or("accept".into(), |reason| format!("refuse reason={reason}"));
    let suppressed = decision.suppressed_reason.map(|reason| format!(" would_refuse={reason}"));
    format!("verdict={verdict}{} {fields}\n", suppressed.unwrap_or_default())
}
