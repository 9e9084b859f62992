//! Simulated users and attackers. Nothing here does I/O, and all randomness is seeded.
//!
//! Simulated users are checked by the daemon's own sketch and policy code; only the hash function
//! differs. The attackers share no code or data with the strength model that they evaluate.
//!
//! Serialized field names are released JSON keys.

mod fit_bias;
mod grammar;
mod guess_curve;
mod markov;
mod password_list;
mod policy;
mod rule_evaluation;
mod sampler;
mod simulate;
mod sweep;

pub use fit_bias::FitBias;
pub use grammar::GrammarModel;
pub use guess_curve::{CrackedFraction, GuessingCurve};
pub use markov::MarkovModel;
pub use password_list::{Entry, split_train_test};
pub use policy::SimulatedPolicy;
pub use rule_evaluation::{AttackResult, PasswordFilter, RuleEvaluation};
pub use sampler::PasswordSampler;
pub use simulate::{MAX_PROMPTS, MAX_SIMULATED_USERS, SimulationParams, SimulationResult};
pub use sweep::{build_sweep_policies, recommend_policy};

/// Called from any thread with the number of newly completed work items.
pub type ProgressCallback<'a> = &'a (dyn Fn(u64) + Sync);
