//! The commit thread. Checks that arrive during one commit share the next.

use super::dedup_cache::{CachedEstimate, DedupCache};
use super::storage::Storage;
use super::strength_sampler::StrengthSampler;
use crate::check::{CacheKey, PasswordHashes, PreparedCheck};
use crate::fair_queue::{FairQueue, Flow};
use crate::runtime_config::ActiveConfig;
use anyhow::{Result, anyhow};
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};
use zipf_engine::{
    SketchEstimate, SketchLookup, compute_noise_probability, decide_check, is_popular,
};
use zipf_fleet::{AccountEvent, CountOutcome, CountRequest, CountResult, MAX_CALL_SIZE};
use zipf_proto::{ChangeKind, Decision, MAX_BATCH_SIZE, RefusalReason, get_current_date};
use zipf_sketch::ActiveGenerations;
use zipf_store::{CheckRecord, StoreError, StoreTransaction};

/// How often an idle commit thread evicts expired cache entries.
const EVICTION_INTERVAL: Duration = Duration::from_mins(1);

/// The width of a sketch of the default capacity, whose cells take 16 MiB.
const MAX_COMPACT_WIDTH: usize = 1 << 20;

struct Submission {
    check: PreparedCheck,
    config: Arc<ActiveConfig>,
    enqueue_time: Instant,
    result_sender: Sender<Result<Decision>>,
}

/// What one submission does to the sketch.
#[derive(Clone, Copy)]
enum SketchOperation {
    Increment(PasswordHashes),
    /// Reads the estimate without counting.
    Query(PasswordHashes),
    /// Reuses the estimates that the same account and password had when they were counted.
    Duplicate(CachedEstimate),
    /// Neither counts nor reveals the password's popularity.
    Skip,
    RateLimited,
}

/// A counted submission, which the caches record once it is committed.
struct Increment<'a> {
    check: &'a PreparedCheck,
    dedup_key: CacheKey,
    estimates: CachedEstimate,
    is_counted_acceptance: bool,
}

pub struct CommitQueue(Arc<FairQueue<Submission>>);

impl CommitQueue {
    /// Starts the commit thread, which runs until the process exits.
    pub fn start_committer(storage: Arc<Storage>) -> Result<Self> {
        let queue = Arc::new(FairQueue::new());
        let committer = Committer {
            queue: queue.clone(),
            storage,
            cache: DedupCache::default(),
            sampler: StrengthSampler::default(),
        };
        std::thread::Builder::new().name("commit".into()).spawn(move || {
            let _ = catch_unwind(AssertUnwindSafe(|| committer.run_commit_loop()));
            // A daemon that cannot commit must be restarted instead of accepting connections.
            std::process::exit(1);
        })?;
        Ok(Self(queue))
    }

    /// Counts and decides `checks` in order, and returns once the increments are durable. Fails if
    /// a commit does.
    pub fn submit_batch(
        &self,
        flow: &Flow,
        checks: Vec<PreparedCheck>,
        config: &Arc<ActiveConfig>,
    ) -> Result<Vec<Decision>> {
        let (sender, receiver) = channel();
        let (check_count, enqueue_time) = (checks.len(), Instant::now());
        let create_submission = |check| Submission {
            check,
            config: config.clone(),
            enqueue_time,
            result_sender: sender.clone(),
        };
        self.0.push_items(flow, checks.into_iter().map(create_submission));
        receiver.iter().take(check_count).collect()
    }
}

struct Committer {
    queue: Arc<FairQueue<Submission>>,
    storage: Arc<Storage>,
    cache: DedupCache,
    sampler: StrengthSampler,
}

impl Committer {
    fn run_commit_loop(mut self) {
        loop {
            let first = self.queue.pop_item(EVICTION_INTERVAL);
            self.cache.evict_expired_entries(Instant::now());
            self.storage.attempt_limiter.lock().advance_window(Instant::now());
            let Some(first) = first else { continue };
            let group = self.collect_group(first);
            let result = self.commit_group(&group);
            self.storage.record_commit_result(result.as_ref().err());
            for (index, submission) in group.iter().enumerate() {
                let decision = result.as_ref().map(|decisions| decisions[index].clone());
                let _ = submission.result_sender.send(decision.map_err(|error| anyhow!("{error}")));
            }
        }
    }

    /// Returns `first` and the queued submissions that can share its commit. The accounts are
    /// distinct, because an account's operation depends on the result of its previous submission.
    fn collect_group(&self, first: Submission) -> Vec<Submission> {
        let mut account_keys = HashSet::from([first.check.account_key]);
        let others = std::iter::from_fn(|| {
            self.queue.pop_item_if(|submission| account_keys.insert(submission.check.account_key))
        });
        [first].into_iter().chain(others).take(self.select_group_size()).collect()
    }

    /// A large group saves time only where its checks share blocks. Elsewhere it would just delay
    /// the next check.
    fn select_group_size(&self) -> usize {
        // Waiting for the lock here would delay the group by a second step of a rotation.
        let is_compact = || {
            self.storage.local.try_lock().is_some_and(|store| {
                store.get_generations().newest.params.get_width() <= MAX_COMPACT_WIDTH
            })
        };
        if self.storage.fleet.is_none() && is_compact() { MAX_BATCH_SIZE } else { MAX_CALL_SIZE }
    }

    fn select_operation(&self, Submission { check, config, .. }: &Submission) -> SketchOperation {
        let policy = &config.evaluator.policy;
        let Some(hashes) = check.hashes else { return SketchOperation::Skip };
        let cached = self.cache.submissions.get_value(&hashes.dedup_key);
        if let ChangeKind::Login { change_date } = check.kind {
            // An error recurs in the transaction, which reports it.
            let is_counted =
                self.storage.local.lock().is_password_counted(&check.account_key, change_date);
            return match is_counted {
                Ok(false) if cached.is_none() => SketchOperation::Increment(hashes),
                _ => SketchOperation::Query(hashes),
            };
        }
        if let Some(cached) = cached {
            return SketchOperation::Duplicate(cached);
        }
        if matches!(check.kind, ChangeKind::Reset | ChangeKind::ResetPreview) {
            return SketchOperation::Query(hashes);
        }
        if !check.is_account_verified {
            let mut budget = self.storage.unverified_budget.lock();
            if budget.try_charge_check(policy.unverified_checks_per_day, Instant::now()) {
                return SketchOperation::Increment(hashes);
            }
            return SketchOperation::Skip;
        }
        let limiter = self.storage.attempt_limiter.lock();
        if !limiter.is_rate_limited(&check.account_key, policy.attempts_per_day) {
            return SketchOperation::Increment(hashes);
        }
        select_limited_operation(check.kind, hashes)
    }

    /// Returns the fleet's result for each operation, where there is one.
    fn query_fleet(
        &self,
        group: &[Submission],
        operations: &[SketchOperation],
    ) -> Vec<Option<CountResult>> {
        let Some(fleet) = &self.storage.fleet else { return vec![None; operations.len()] };
        let is_available = fleet.get_state().unavailable_reason.is_none();
        let requests =
            group.iter().zip(operations).map(|(Submission { check, config, .. }, &operation)| {
                let (PasswordHashes { fingerprint, dedup_key }, is_increment) = match operation {
                    SketchOperation::Increment(hashes) => (hashes, true),
                    SketchOperation::Query(hashes) => (hashes, false),
                    _ => return None,
                };
                let event = match check.kind {
                    ChangeKind::Login { change_date } => AccountEvent::Login { change_date },
                    ChangeKind::Reset => AccountEvent::Reset,
                    _ if check.is_account_verified => AccountEvent::Change,
                    _ => AccountEvent::None,
                };
                // The fleet's generations are not this host's, so it decides whether to count a login.
                let is_increment = is_increment || (check.kind.is_login() && is_available);
                Some(CountRequest {
                    fingerprint,
                    dedup_key,
                    is_increment,
                    account_key: check.account_key,
                    event,
                    attempt_limit: config.evaluator.policy.attempts_per_day,
                })
            });
        fleet.submit_requests(&Vec::from_iter(requests), group[0].enqueue_time)
    }

    /// Replaces each increment that the fleet declined because of its account's attempts on all hosts.
    fn apply_fleet_attempt_limit(
        &self,
        group: &[Submission],
        operations: &mut [SketchOperation],
        fleet_results: &[Option<CountResult>],
    ) {
        for ((Submission { check, .. }, operation), result) in
            group.iter().zip(operations).zip(fleet_results)
        {
            if let (
                SketchOperation::Increment(hashes),
                Some(CountResult { outcome: CountOutcome::RateLimited, .. }),
            ) = (*operation, result)
            {
                *operation = select_limited_operation(check.kind, hashes);
                // The local limit then bounds what this account can use of the host's allowance.
                self.storage.attempt_limiter.lock().record_attempt(&check.account_key);
            }
        }
    }

    /// Returns one decision for each submission, after a durable commit.
    fn commit_group(&mut self, group: &[Submission]) -> Result<Vec<Decision>, StoreError> {
        let mut operations =
            Vec::from_iter(group.iter().map(|submission| self.select_operation(submission)));
        let fleet_results = self.query_fleet(group, &operations);
        self.apply_fleet_attempt_limit(group, &mut operations, &fleet_results);

        let mut local_store = self.storage.local.lock();
        let mut transaction = local_store.begin_transaction()?;
        let fleet_state = self.storage.fleet.as_ref().map(|fleet| fleet.get_state());
        if let Some(state) = &fleet_state {
            transaction.set_backlog(state.pending_count, state.dropped_count);
        }
        let snapshot = fleet_state.and_then(|state| state.snapshot);
        let (mut increments, mut fleet_acceptance_count) = (Vec::new(), 0);
        for ((Submission { check, config, .. }, operation), fleet_result) in
            group.iter().zip(operations).zip(fleet_results)
        {
            let estimates = apply_operation(&mut transaction, operation, fleet_result)?;
            let lookup = match (estimates, operation) {
                (Some(estimates), _) => build_lookup(estimates, &transaction, snapshot.as_deref()),
                (None, SketchOperation::RateLimited) => SketchLookup::RateLimited,
                (None, _) => SketchLookup::Skipped,
            };
            let (evaluation, policy) = (&check.evaluation, &config.evaluator.policy);
            let decision = decide_check(evaluation, lookup, policy);
            let noise_probability = compute_noise_probability(evaluation, lookup, policy);
            let is_duplicate = matches!(operation, SketchOperation::Duplicate(_));
            if check.kind.is_user_change() && !is_duplicate {
                let is_adjustable =
                    is_adjustable_result(&decision) && !is_popular(evaluation, lookup, policy);
                self.sampler.add_sample(check.strength.filter(|_| is_adjustable));
            }
            let mut is_counted_acceptance = false;
            if let (SketchOperation::Increment(hashes), Some(estimates)) = (operation, estimates) {
                // Audit mode counts as enforcement would, so that it predicts the same limit.
                is_counted_acceptance = (decision.get_reason().is_none() || check.kind.is_login())
                    && self.cache.acceptances.get_value(&check.account_key).is_none();
                increments.push(Increment {
                    check,
                    dedup_key: hashes.dedup_key,
                    estimates,
                    is_counted_acceptance,
                });
            }
            // The fleet does not count what another host has, and can count a login that this host has.
            fleet_acceptance_count += usize::from(match fleet_result {
                Some(result) => {
                    result.outcome == CountOutcome::Counted
                        && (is_counted_acceptance || check.kind.is_login())
                }
                None => is_counted_acceptance,
            });
            update_account(&mut transaction, check, operation, &decision)?;
            transaction.record_check(CheckRecord {
                decision,
                kind: check.kind,
                policy,
                noise_probability,
                is_duplicate,
                is_counted_acceptance,
            })?;
        }
        if let Some(batch) =
            self.sampler.take_batch(transaction.count_histogram_samples(), &mut rand::rng())
        {
            transaction.add_histogram(batch);
        }
        let decisions = transaction.commit_transaction()?;
        drop(local_store);
        self.record_increments(&increments);
        if let Some(fleet) = &self.storage.fleet {
            fleet.add_acceptances(fleet_acceptance_count);
        }
        Ok(decisions)
    }

    /// Must follow the commit: a failed increment must not be treated as a duplicate later.
    fn record_increments(&mut self, increments: &[Increment<'_>]) {
        let now = Instant::now();
        for increment @ Increment { check, .. } in increments {
            self.cache.submissions.insert_value(increment.dedup_key, increment.estimates, now);
            if check.is_account_verified && !check.kind.is_login() {
                self.storage.attempt_limiter.lock().record_attempt(&check.account_key);
            }
            if increment.is_counted_acceptance {
                self.cache.acceptances.insert_value(check.account_key, (), now);
            }
        }
    }
}

/// Returns the operation of a change whose account has reached its attempt limit.
fn select_limited_operation(kind: ChangeKind, hashes: PasswordHashes) -> SketchOperation {
    match kind {
        ChangeKind::Voluntary => SketchOperation::RateLimited,
        // Refusing would lock the user out. A query would be an unlimited popularity oracle, and
        // would consume a fleet host's allowance.
        ChangeKind::Forced => SketchOperation::Skip,
        _ => SketchOperation::Query(hashes),
    }
}

/// Whether `decision` is an acceptance, or a refusal that depends on `min_length` or `min_guesses`.
fn is_adjustable_result(decision: &Decision) -> bool {
    matches!(decision.get_reason(), None | Some(RefusalReason::TooShort | RefusalReason::Guessable))
}

/// Records whether the password that the account now has is in the sketch.
fn update_account(
    transaction: &mut StoreTransaction<'_>,
    check: &PreparedCheck,
    operation: SketchOperation,
    decision: &Decision,
) -> Result<(), StoreError> {
    let is_counted =
        matches!(operation, SketchOperation::Increment(_) | SketchOperation::Duplicate(_));
    let change_date = match check.kind {
        ChangeKind::Login { change_date } => {
            if transaction.is_password_counted(&check.account_key, change_date)? {
                return Ok(());
            }
            Some(change_date.unwrap_or_else(get_current_date))
        }
        ChangeKind::ResetPreview => return Ok(()),
        _ if !check.is_account_verified || decision.get_enforced_reason().is_some() => {
            return Ok(());
        }
        _ => is_counted.then(get_current_date),
    };
    transaction.set_counted_password(&check.account_key, change_date)
}

/// Applies `operation` to the local sketch, and returns its estimates, if it has any.
fn apply_operation(
    transaction: &mut StoreTransaction<'_>,
    operation: SketchOperation,
    fleet_result: Option<CountResult>,
) -> Result<Option<CachedEstimate>, StoreError> {
    let local = match operation {
        SketchOperation::Increment(hashes) => {
            transaction.increment_estimate(&hashes.fingerprint)?
        }
        SketchOperation::Query(hashes) => transaction.get_estimate(&hashes.fingerprint)?,
        SketchOperation::Duplicate(cached) => return Ok(Some(cached)),
        SketchOperation::Skip | SketchOperation::RateLimited => return Ok(None),
    };
    Ok(Some(CachedEstimate { local, fleet: fleet_result.map(|result| result.estimate) }))
}

/// Selects the sketches that apply: the fleet's if it returned an estimate, and the local one if
/// the fleet's did not or lacks some of this host's increments.
fn build_lookup<'a>(
    estimates: CachedEstimate,
    transaction: &'a StoreTransaction<'_>,
    snapshot: Option<&'a ActiveGenerations>,
) -> SketchLookup<'a> {
    let local =
        SketchEstimate { estimate: estimates.local, generations: transaction.get_generations() };
    let (Some(estimate), Some(generations)) = (estimates.fleet, snapshot) else {
        return SketchLookup::Single(local);
    };
    let fleet = SketchEstimate { estimate, generations };
    if transaction.has_dropped_increments() {
        SketchLookup::Combined { fleet, local }
    } else {
        SketchLookup::Single(fleet)
    }
}
