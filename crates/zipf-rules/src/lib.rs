//! The stateless password rules: length, context words, strength and similarity. No I/O.

mod context_words;
mod old_password;
mod pattern;
mod similarity;

use unicode_normalization::UnicodeNormalization;
use zipf_proto::{CheckRequest, MAX_PASSWORD_BYTES, Password, RefusalReason, WeakPattern};
use zipf_strength::{ContextWords, Model, NormalizedText, decode_chars, estimate_guesses};

pub use old_password::is_old_password_variant;
pub use zipf_strength::Estimate;

/// The highest round value at which the rules refuse at most 26% of the myspace list's users.
pub const DEFAULT_MIN_GUESSES: u64 = 300_000;

/// Passwords with more estimated guesses than this are high-entropy. It is the number that
/// Florêncio, Herley and van Oorschot (2014) give for resisting an offline attack.
pub const HIGH_ENTROPY_GUESSES: f64 = 1e14;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleConfig {
    /// In characters.
    pub min_length: u32,
    /// Passwords with fewer estimated guesses are refused. 0 disables the model.
    pub min_guesses: u64,
    pub site_words: Vec<String>,
    pub host_name: String,
}

/// A password and its context. The fields need not be UTF-8.
#[derive(Clone, Copy, Default)]
pub struct RuleInput<'a> {
    pub password: &'a [u8],
    /// `name` or `name@REALM`.
    pub account: &'a [u8],
    pub real_name: &'a [u8],
    /// The password that was refused as `popular` or `banned` at the previous prompt.
    pub last_refused_password: Option<&'a [u8]>,
    /// The current year.
    pub year: i32,
}

impl<'a> RuleInput<'a> {
    pub fn from_check(check: &'a CheckRequest, year: i32) -> Self {
        Self {
            password: check.password.as_bytes(),
            account: &check.account,
            real_name: &check.real_name,
            last_refused_password: check.last_refused_password.as_ref().map(Password::as_bytes),
            year,
        }
    }

    fn build_user_words(&self) -> ContextWords {
        let mut words = ContextWords::default();
        words.add_account(self.account);
        words.add_real_name(self.real_name);
        words
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RuleResult {
    /// The reason of the first rule that refuses.
    pub refusal: Option<RefusalReason>,
    /// What makes the password guessable, if that is the reason.
    pub pattern: Option<WeakPattern>,
    /// Whether the password is accepted with more than [`HIGH_ENTROPY_GUESSES`] estimated guesses.
    /// Always false while the model is disabled.
    pub is_high_entropy: bool,
    /// The model's guess number, if it was computed. For a high-entropy password, a lower bound.
    pub guesses: Option<f64>,
}

impl RuleResult {
    fn from_refusal(reason: RefusalReason) -> Self {
        Self { refusal: Some(reason), ..Self::default() }
    }
}

pub struct RuleSet {
    min_length: usize,
    min_guesses: u64,
    site_words: ContextWords,
    rates_entropy: bool,
}

impl RuleSet {
    pub fn new(config: RuleConfig) -> Self {
        let mut site_words = ContextWords::default();
        for word in &config.site_words {
            site_words.add_site_word(word.as_bytes());
        }
        site_words.add_domain_name(config.host_name.as_bytes());
        Self {
            min_length: config.min_length as usize,
            min_guesses: config.min_guesses,
            site_words,
            rates_entropy: true,
        }
    }

    /// Makes [`RuleResult::is_high_entropy`] always false. The refusals are the same, and are
    /// computed faster.
    pub fn disable_entropy_rating(&mut self) {
        self.rates_entropy = false;
    }

    /// Applies the rules in order: length, context words, strength, similarity.
    pub fn evaluate_password(&self, input: &RuleInput) -> RuleResult {
        if let Some(reason) = self.check_length(input.password) {
            return RuleResult::from_refusal(reason);
        }
        let password = NormalizedText::new(input.password);
        let contexts = [&input.build_user_words(), &self.site_words];
        if context_words::is_mostly_context(&password, &contexts) {
            return RuleResult::from_refusal(RefusalReason::SiteWord);
        }
        let (mut is_high_entropy, mut guesses) = (false, None);
        if self.min_guesses > 0 {
            let min_guesses = self.min_guesses as f64;
            let max_guesses = match self.rates_entropy {
                true => min_guesses.max(HIGH_ENTROPY_GUESSES.next_up()),
                false => min_guesses,
            };
            match Model::get_embedded().estimate_guesses_below(
                &password,
                &contexts,
                input.year,
                max_guesses,
            ) {
                Some(estimate) if estimate.guesses < min_guesses => {
                    let pattern = pattern::classify_estimate(&estimate);
                    return RuleResult {
                        pattern,
                        guesses: Some(estimate.guesses),
                        ..RuleResult::from_refusal(RefusalReason::Guessable)
                    };
                }
                estimate => {
                    is_high_entropy = self.rates_entropy && estimate.is_none();
                    guesses = estimate
                        .map(|estimate| estimate.guesses)
                        .or(is_high_entropy.then_some(max_guesses));
                }
            }
        }
        if let Some(refused_password) = input.last_refused_password
            && similarity::is_variant(input.password, refused_password)
        {
            return RuleResult::from_refusal(RefusalReason::Similar);
        }
        RuleResult { is_high_entropy, guesses, ..RuleResult::default() }
    }

    /// Returns `TooLong` or `TooShort` if the password's length is out of range.
    pub fn check_length(&self, password: &[u8]) -> Option<RefusalReason> {
        // A password above the limit arrives truncated, so its characters cannot be counted.
        if password.len() > MAX_PASSWORD_BYTES {
            return Some(RefusalReason::TooLong);
        }
        (count_characters(password) < self.min_length).then_some(RefusalReason::TooShort)
    }

    /// Returns the password's length in characters, and its guess number, which is
    /// `known_guesses` if that is given.
    pub fn measure_strength(&self, input: &RuleInput, known_guesses: Option<f64>) -> (u32, f64) {
        let guesses = known_guesses.unwrap_or_else(|| self.estimate_strength(input).guesses);
        (count_characters(input.password) as u32, guesses)
    }

    /// Returns the model's estimate in the context of this site and user, even if the model is
    /// disabled or another rule refuses the password.
    pub fn estimate_strength(&self, input: &RuleInput) -> Estimate {
        let contexts = [&input.build_user_words(), &self.site_words];
        estimate_guesses(&NormalizedText::new(input.password), &contexts, input.year)
    }
}

/// Counts in NFC, where a combining diacritic is part of its letter.
fn count_characters(password: &[u8]) -> usize {
    if password.is_ascii() { password.len() } else { decode_chars(password).nfc().count() }
}
