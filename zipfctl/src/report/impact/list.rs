//! Projects what an enforcing daemon does to the users of a password list.

use super::data::{
    Basis, Minimums, PolicyImpact, Refusals, Setting, ThresholdEffect, TradeOff,
    WEAK_GUESS_EXPONENT, Z_95, sort_reason_rates,
};
use super::sample::{PasswordSample, PasswordSampler};
use rayon::prelude::*;
use std::collections::BTreeMap;
use zipf_config::{build_rule_set, get_current_year};
use zipf_lists::{ListError, ListSet};
use zipf_proto::{Policy, PopularityMode, RefusalReason, Threshold};
use zipf_rules::{HIGH_ENTROPY_GUESSES, RuleInput, RuleSet};
use zipf_sketch::PopularityPolicy;
use zipf_stats::{Arrivals, OrderedMap, RuleOutcome, Spectrum, WeightedPassword};

/// What determines a password's verdict under any `min_length` and `min_guesses`.
struct PasswordProfile {
    length: u64,
    guesses: f64,
    /// The refusal of the other stateless rules.
    fixed_refusal: Option<RefusalReason>,
    /// The fraction of its users whom the lists accept: between 0 and 1 for a soft ban.
    list_accept_probability: f64,
    seed_fraction: f64,
}

impl PasswordProfile {
    /// `rules` must have neither minimum. Fails if a list cannot be searched.
    fn new(input: &RuleInput, rules: &RuleSet, lists: &ListSet) -> Result<Self, ListError> {
        let fixed_refusal = rules.evaluate_password(input).refusal;
        if fixed_refusal == Some(RefusalReason::TooLong) {
            return Ok(Self {
                length: u64::MAX,
                guesses: f64::INFINITY,
                fixed_refusal,
                list_accept_probability: 1.0,
                seed_fraction: 0.0,
            });
        }
        let (lookup, list_error) = lists.look_up_password(input.password);
        list_error.map_or(Ok(()), Err)?;
        let (length, guesses) = rules.measure_strength(input, None);
        Ok(Self {
            length: length.into(),
            guesses,
            fixed_refusal,
            list_accept_probability: if lookup.is_banned { 0.0 } else { lookup.accept_probability },
            seed_fraction: lookup.seed_fraction,
        })
    }

    /// Returns the fraction of its users who are refused as `banned`, and the reason for which the
    /// others are refused, in `zipf-engine`'s order of precedence.
    fn apply_rules(&self, minimums: Minimums) -> (f64, Option<RefusalReason>) {
        if self.length < minimums.length {
            return (0.0, Some(RefusalReason::TooShort));
        }
        let is_guessable = self.guesses < minimums.guesses as f64;
        let reason = self.fixed_refusal.or(is_guessable.then_some(RefusalReason::Guessable));
        (1.0 - self.list_accept_probability, reason)
    }
}

/// The result of one policy. Rates are fractions of all users.
#[derive(Default)]
struct PolicyOutcome {
    reason_rates: BTreeMap<RefusalReason, f64>,
    accepted_rate: f64,
    weak_accepted_rate: f64,
    noise_rate: f64,
    limit: u64,
    max_passing_frequency: u64,
}

impl PolicyOutcome {
    fn get_refusal_rate(&self) -> f64 {
        self.reason_rates.values().sum::<f64>().min(1.0)
    }

    fn get_popular_rate(&self) -> f64 {
        self.reason_rates.get(&RefusalReason::Popular).copied().unwrap_or(0.0)
    }
}

pub struct ListProjection {
    profiles: Vec<PasswordProfile>,
    weights: Vec<WeightedPassword>,
    arrivals: Arrivals,
    user_count: u64,
    margin: f64,
}

impl ListProjection {
    /// Evaluates the sample of a list whose spectrum is `spectrum`. Fails if a list cannot be
    /// searched.
    pub fn new(
        sampler: PasswordSampler,
        spectrum: &Spectrum,
        policy: &Policy,
        lists: &ListSet,
        seed: u64,
    ) -> Result<Self, ListError> {
        let PasswordSample { passwords, weights, standard_error } = sampler.into_sample(spectrum);
        let rules = build_rule_set(&Policy { min_length: 0, min_guesses: 0, ..policy.clone() });
        let (year, user_count) = (get_current_year(), spectrum.count_users());
        let profiles = passwords.par_iter().map(|password| {
            PasswordProfile::new(
                &RuleInput { password, year, ..RuleInput::default() },
                &rules,
                lists,
            )
        });
        Ok(Self {
            profiles: profiles.collect::<Result<_, _>>()?,
            arrivals: Arrivals::new(&weights, user_count, seed),
            weights,
            user_count,
            margin: Z_95 * standard_error,
        })
    }

    /// `policy` must be the one that was given to [`Self::new`].
    pub fn project_impact(&self, policy: &Policy, thresholds: &[Threshold]) -> PolicyImpact {
        if self.profiles.is_empty() {
            return PolicyImpact::default();
        }
        let active = Minimums::from_policy(policy);
        let popularity = PopularityPolicy { mode: policy.mode, threshold: policy.threshold };
        let outcome = self.apply_policy(active, popularity);
        let trade_offs = OrderedMap::from_keys(Setting::ALL, |setting| {
            let rows =
                setting.list_alternatives(active).into_par_iter().map(|(value, minimums)| {
                    let outcome = self.apply_policy(minimums, popularity);
                    TradeOff {
                        value,
                        is_active: minimums == active,
                        refusal_rate: outcome.get_refusal_rate(),
                        margin: self.margin,
                        weak_accepted_rate: (outcome.accepted_rate > 0.0)
                            .then(|| outcome.weak_accepted_rate / outcome.accepted_rate),
                    }
                });
            Some(rows.collect())
        });
        let threshold_effects = thresholds.iter().chain([&policy.threshold]).map(|&threshold| {
            let mode = PopularityMode::Threshold;
            let outcome = self.apply_policy(active, PopularityPolicy { mode, threshold });
            ThresholdEffect {
                threshold,
                limit: outcome.limit,
                added_rate: outcome.get_popular_rate(),
            }
        });
        let reason_rates =
            outcome.reason_rates.iter().map(|(reason, &rate)| (reason.to_string(), rate));
        PolicyImpact {
            refusals: Some(Refusals {
                rate: outcome.get_refusal_rate(),
                basis: if self.margin > 0.0 { Basis::Sample } else { Basis::List },
                total_count: self.user_count,
                start_date: None,
                margin: self.margin,
                reason_rates: sort_reason_rates(reason_rates),
                popular_count: Some(outcome.get_popular_rate() * self.user_count as f64),
                expected_noise_count: Some(outcome.noise_rate * self.user_count as f64),
            }),
            trade_offs,
            threshold_effects: threshold_effects.collect(),
            max_passing_frequency: Some(outcome.max_passing_frequency),
        }
    }

    fn apply_policy(&self, minimums: Minimums, popularity: PopularityPolicy) -> PolicyOutcome {
        let mut outcome = PolicyOutcome::default();
        let mut rule_outcomes = Vec::with_capacity(self.profiles.len());
        for (profile, weight) in self.profiles.iter().zip(&self.weights) {
            let (banned_fraction, reason) = profile.apply_rules(minimums);
            *outcome.reason_rates.entry(RefusalReason::Banned).or_default() +=
                weight.user_fraction * banned_fraction;
            if let Some(reason) = reason {
                *outcome.reason_rates.entry(reason).or_default() +=
                    weight.user_fraction * (1.0 - banned_fraction);
            }
            rule_outcomes.push(RuleOutcome {
                pass_probability: if reason.is_some() { 0.0 } else { 1.0 - banned_fraction },
                is_high_entropy: minimums.guesses > 0 && profile.guesses > HIGH_ENTROPY_GUESSES,
                seed_fraction: profile.seed_fraction,
            });
        }
        let result = self.arrivals.apply_policy(popularity, &rule_outcomes);
        let mut popular_rate = 0.0;
        for (index, weight) in self.weights.iter().enumerate() {
            let passing_rate = weight.user_fraction * rule_outcomes[index].pass_probability;
            let refused_rate = passing_rate * result.refusal_probabilities[index];
            popular_rate += refused_rate;
            outcome.accepted_rate += passing_rate - refused_rate;
            if self.profiles[index].guesses < 10u64.pow(WEAK_GUESS_EXPONENT) as f64 {
                outcome.weak_accepted_rate += passing_rate - refused_rate;
            }
            if passing_rate > 0.0 {
                outcome.max_passing_frequency = outcome.max_passing_frequency.max(weight.frequency);
            }
        }
        outcome.reason_rates.insert(RefusalReason::Popular, popular_rate);
        PolicyOutcome { noise_rate: result.noise_rate, limit: result.limit, ..outcome }
    }
}
