//! Evaluates password rules against attackers who know them and skip what they refuse.

use crate::ProgressCallback;
use crate::grammar::GrammarModel;
use crate::password_list::{Entry, count_users, find_guessed_entries};
use rayon::prelude::*;
use serde::Serialize;
use zipf_stats::OrderedMap;

/// Passwords that are filtered in parallel at a time. It amortizes rayon's scheduling.
const BATCH_SIZE: usize = 1 << 13;

/// Returns whether the rules accept a password.
pub type PasswordFilter<'a, E> = &'a (dyn Fn(&[u8]) -> Result<bool, E> + Sync);

/// One attacker's result against the users whose passwords the rules accept.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttackResult {
    /// The cracked fraction of those users, by guess budget.
    #[serde(rename = "cracked")]
    pub cracked_fractions: OrderedMap<u64, f64>,
    /// The guesses that the rules accepted. Below a budget, the attacker ran out of candidates.
    #[serde(rename = "guesses")]
    pub guess_count: u64,
}

/// The attack results are `None` if the rules refuse every user.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RuleEvaluation {
    /// The fraction of the target's users whose password is refused.
    #[serde(rename = "refused")]
    pub refusal_rate: f64,
    /// For each guess budget, the larger cracked fraction of the two attackers.
    #[serde(rename = "opened")]
    pub cracked_fractions: Option<OrderedMap<u64, f64>>,
    #[serde(rename = "list")]
    pub list_attack: Option<AttackResult>,
    #[serde(rename = "grammar")]
    pub grammar_attack: Option<AttackResult>,
}

impl RuleEvaluation {
    pub const GUESS_BUDGETS: [u64; 4] = [100, 1_000, 10_000, 100_000];
    pub const MAX_GUESS_COUNT: u64 = Self::GUESS_BUDGETS[Self::GUESS_BUDGETS.len() - 1];

    /// Bounds the grammar attacker's run time. It reaches the largest budget if the rules accept
    /// 1% of its candidates.
    pub const MAX_CANDIDATE_COUNT: usize = 100 * Self::MAX_GUESS_COUNT as usize;

    /// Attacks `target` with `training_list` in order, and with `grammar`. Neither should contain
    /// the users of `target`. Returns `None` if `target` is empty, and fails if `filter` fails.
    ///
    /// `on_progress` counts the entries of `target`, then each attacker's accepted guesses.
    pub fn new<E: Send>(
        target: &[Entry],
        training_list: &[Entry],
        grammar: &GrammarModel,
        filter: PasswordFilter<E>,
        on_progress: ProgressCallback,
    ) -> Result<Option<Self>, E> {
        if target.is_empty() {
            return Ok(None);
        }
        let mut accepted = Vec::new();
        for batch in target.chunks(BATCH_SIZE) {
            let passwords = Vec::from_iter(batch.iter().map(|&(password, _)| password));
            let verdicts = filter_batch(&passwords, filter)?;
            let entries = batch.iter().zip(verdicts);
            accepted.extend(entries.filter_map(|(&entry, verdict)| verdict.then_some(entry)));
            on_progress(batch.len() as u64);
        }
        let (total_count, accepted_count) = (count_users(target), count_users(&accepted));
        let refusal_rate = (total_count - accepted_count) as f64 / total_count as f64;
        if accepted_count == 0 {
            let (cracked_fractions, list_attack, grammar_attack) = (None, None, None);
            return Ok(Some(Self { refusal_rate, cracked_fractions, list_attack, grammar_attack }));
        }

        let mut candidates = training_list.iter().map(|(password, _)| password.to_vec());
        let list_attack = run_attack(&accepted, &mut candidates, filter, on_progress)?;
        let mut candidates = grammar.iter_guesses().take(Self::MAX_CANDIDATE_COUNT);
        let grammar_attack = run_attack(&accepted, &mut candidates, filter, on_progress)?;
        let best_fractions = (list_attack.cracked_fractions.iter())
            .zip(grammar_attack.cracked_fractions.values())
            .map(|((budget, by_list), &by_grammar)| (budget, by_list.max(by_grammar)));
        Ok(Some(Self {
            refusal_rate,
            cracked_fractions: Some(best_fractions.collect()),
            list_attack: Some(list_attack),
            grammar_attack: Some(grammar_attack),
        }))
    }
}

fn filter_batch<E: Send>(passwords: &[&[u8]], filter: PasswordFilter<E>) -> Result<Vec<bool>, E> {
    passwords.par_iter().map(|password| filter(password)).collect()
}

/// Guesses the `candidates` that `filter` accepts, up to the largest budget. Only one batch of
/// refused candidates is in memory at a time.
fn run_attack<E: Send>(
    target: &[Entry],
    candidates: &mut dyn Iterator<Item = Vec<u8>>,
    filter: PasswordFilter<E>,
    on_progress: ProgressCallback,
) -> Result<AttackResult, E> {
    const MAX_GUESS_COUNT: usize = RuleEvaluation::MAX_GUESS_COUNT as usize;
    let mut guesses: Vec<Vec<u8>> = Vec::new();
    while guesses.len() < MAX_GUESS_COUNT {
        let batch = Vec::from_iter(candidates.take(BATCH_SIZE));
        if batch.is_empty() {
            break;
        }
        let verdicts = filter_batch(&Vec::from_iter(batch.iter().map(Vec::as_slice)), filter)?;
        let accepted = batch.into_iter().zip(verdicts).filter(|&(_, is_accepted)| is_accepted);
        let previous_length = guesses.len();
        guesses.extend(accepted.map(|(guess, _)| guess).take(MAX_GUESS_COUNT - previous_length));
        on_progress((guesses.len() - previous_length) as u64);
    }
    let hits =
        find_guessed_entries(target, &Vec::from_iter(guesses.iter().map(|guess| (&guess[..], 1))));
    let user_count = count_users(target) as f64;
    let cracked_fractions = OrderedMap::from_keys(RuleEvaluation::GUESS_BUDGETS, |budget| {
        let hits = hits.iter().filter(|&&(guess_number, _)| guess_number <= budget);
        hits.map(|&(_, cracked_count)| cracked_count).sum::<u64>() as f64 / user_count
    });
    Ok(AttackResult { cracked_fractions, guess_count: guesses.len() as u64 })
}
