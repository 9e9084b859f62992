//! Password normalization and guess number estimation, with no I/O. See `docs/model.md`.
//!
//! Matchers find tokens in the password: words, numbers, dates, keyboard walks. A weighted
//! automaton accepts sequences of token classes. The password's cost is that of its cheapest
//! accepted sequence, and a table converts the cost to a guess number.

mod automaton;
mod base_words;
mod context;
mod estimate;
pub mod format;
mod lattice;
mod matchers;
mod model;
mod normalize;
mod substitution;
mod token;

pub use base_words::{MAX_BASE_WORDS, extract_base_words};
pub use context::{ContextMatch, ContextSource, ContextWords};
pub use estimate::{Estimate, Segment, estimate_guesses};
pub use model::Model;
pub use normalize::{Character, NormalizedText, decode_chars, normalize_word};
pub use substitution::is_confusable_pair;
pub use token::SegmentKind;
