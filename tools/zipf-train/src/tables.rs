//! The distribution of each token class.
//!
//! The exponents and weights were chosen on the RockYou passwords below rank 59,000, which are not
//! training data.

use crate::distribution::{Distribution, mix_distributions};
use crate::ngram::NgramTable;
use crate::password_lists::merge_lists;
use crate::runs::{Run, RunClass, Structures, split_runs};
use crate::sources::Sources;
use crate::vocabulary::Vocabulary;
use anyhow::{Context, Result};

/// The Zipf exponents with which the lists train base words, and affixes and structures. The
/// grammar scores unlisted passwords, so it weights the head less than the password table does.
const BASE_WORD_EXPONENT: f64 = 0.7;
const AFFIX_EXPONENT: f64 = 0.3;
/// The weight of a password of letters only as a base word. The password table already covers it.
const BARE_WORD_WEIGHT: f64 = 0.5;
/// The lists cover the affixes of the words that cost fewer bits than this.
const COVERED_WORD_BITS: f64 = 12.0;
/// The coverage of a password without letters.
const NUMBER_COVERAGE: f64 = 0.25;
/// Passwords of at most this many digits are PINs, unlike the numbers that follow words.
const MAX_PIN_LENGTH: usize = 4;

/// The relative weights of the sources of base words.
const RUN_WEIGHT: f64 = 0.6;
const LANGUAGE_WEIGHT: f64 = 0.25;
const REWEIGHTED_RUN_WEIGHT: f64 = 0.1;
const PERSON_NAME_WEIGHT: f64 = 0.07;
const GEOGRAPHIC_NAME_WEIGHT: f64 = 0.02;
const PINYIN_WEIGHT: f64 = 0.02;
const SPRAY_WORD_WEIGHT: f64 = 0.015;
/// The weights of the trained and the stated affixes. The lists hold few symbols.
const DIGIT_WEIGHTS: (f64, f64) = (0.865, 0.01);
const SYMBOL_WEIGHTS: (f64, f64) = (0.3, 0.7);

/// Entries that cost more bits than these are dropped, to fit the size budget.
const MAX_WORD_BITS: f64 = 22.75;
const MAX_COMPOUND_PART_BITS: f64 = 16.0;
const MAX_AFFIX_BITS: f64 = 18.0;

/// A run is a compound only if its parts cost fewer bits per letter than this. Random letters
/// cost 4.7.
const MAX_COMPOUND_BITS_PER_LETTER: f64 = 3.5;
/// The prior odds that a run is a compound rather than one word.
const COMPOUND_ODDS: f64 = 0.25;
/// Shorter runs split into two words by coincidence.
const MIN_COMPOUND_LENGTH: usize = 5;

pub struct Tables {
    pub passwords: Distribution,
    pub words: Distribution,
    pub heads: Distribution,
    pub tails: Distribution,
    pub spray_words: Distribution,
    pub digits: Distribution,
    pub symbols: Distribution,
    pub letter_ngrams: NgramTable,
    pub digit_ngrams: NgramTable,
}

impl Tables {
    /// Returns the tables, with `passwords` empty, and the weight of each sequence of runs.
    pub fn train_from(sources: &Sources) -> Result<(Self, Structures)> {
        let samples = merge_lists(&sources.password_lists, BASE_WORD_EXPONENT, 0);
        let [letter_runs, ..] = count_runs(&samples);

        let builder = Vocabulary::new(sources);
        let spray_words = builder.build_spray_words();
        let vocabulary = mix_distributions(&[
            (&builder.build_words(), LANGUAGE_WEIGHT),
            (&builder.reweight_runs(&letter_runs), REWEIGHTED_RUN_WEIGHT),
            (&builder.build_names(&sources.person_names), PERSON_NAME_WEIGHT),
            (&builder.build_names(&sources.geographic_names), GEOGRAPHIC_NAME_WEIGHT),
            (&builder.build_pinyin_compounds(), PINYIN_WEIGHT),
            (&spray_words, SPRAY_WORD_WEIGHT),
        ]);
        let mut words = mix_distributions(&[(&letter_runs, RUN_WEIGHT)]);
        words.add_component(&vocabulary, vocabulary.compute_total());

        let (mut heads, mut tails) = (Distribution::default(), Distribution::default());
        let mut structures = Structures::default();
        let mut uncensored_samples = Distribution::default();
        for (password, weight) in merge_lists(&sources.password_lists, AFFIX_EXPONENT, 0).iter() {
            let uncensored_weight = weight * compute_coverage(password, &words);
            uncensored_samples.add_weight(password, uncensored_weight);
            let mut structure = Vec::new();
            for (mut class, text) in split_runs(password) {
                if class == RunClass::Letters
                    && let Some((head, tail)) = split_compound(text, &words, &vocabulary)
                {
                    heads.add_weight(head, weight);
                    tails.add_weight(tail, weight);
                    class = RunClass::Compound;
                }
                structure.push(Run::new(class, text.chars().count()));
            }
            let weights = structures.entry(structure).or_default();
            weights.total += weight;
            weights.uncensored += uncensored_weight;
        }
        let [_, digit_runs, symbol_runs] = count_runs(&uncensored_samples);

        let [stated_digits, stated_symbols] = parse_affixes(include_str!("../data/affixes.txt"))?;
        let mut tables = Self {
            passwords: Distribution::default(),
            heads: mix_distributions(&[(&heads, 1.0)]),
            tails: mix_distributions(&[(&tails, 1.0)]),
            spray_words,
            digits: mix_distributions(&[
                (&digit_runs, DIGIT_WEIGHTS.0),
                (&stated_digits, DIGIT_WEIGHTS.1),
            ]),
            symbols: mix_distributions(&[
                (&symbol_runs, SYMBOL_WEIGHTS.0),
                (&stated_symbols, SYMBOL_WEIGHTS.1),
            ]),
            letter_ngrams: NgramTable::train_from(&words, b'a'..=b'z'),
            digit_ngrams: NgramTable::train_from(&digit_runs, b'0'..=b'9'),
            words,
        };
        tables.words.prune_entries(MAX_WORD_BITS);
        tables.heads.prune_entries(MAX_COMPOUND_PART_BITS);
        tables.tails.prune_entries(MAX_COMPOUND_PART_BITS);
        tables.digits.prune_entries(MAX_AFFIX_BITS);
        tables.symbols.prune_entries(MAX_AFFIX_BITS);
        Ok((tables, structures))
    }
}

/// Returns a weight from 0 to 1 for how completely the lists cover the variants of the password's
/// base word, which is its longest run of letters.
///
/// The lists are truncated: a rare word appears only bare or followed by `1`, while a common one
/// appears with its whole range of affixes. Affixes are therefore estimated from common words.
fn compute_coverage(password: &str, words: &Distribution) -> f64 {
    let letter_runs = split_runs(password).filter(|(class, _)| *class == RunClass::Letters);
    match letter_runs.map(|(_, text)| text).max_by_key(|text| text.len()) {
        Some(word) => (words.get_weight(word) * libm::exp2(COVERED_WORD_BITS)).min(1.0),
        None => NUMBER_COVERAGE,
    }
}

/// Returns the runs of letters, of digits and of symbols in `passwords`.
fn count_runs(passwords: &Distribution) -> [Distribution; 3] {
    let [mut letters, mut digits, mut symbols] = Default::default();
    for (password, weight) in passwords.iter() {
        for (class, text) in split_runs(password) {
            let runs: &mut Distribution = match class {
                RunClass::Letters | RunClass::Compound => &mut letters,
                RunClass::Digits if text == password && text.len() <= MAX_PIN_LENGTH => continue,
                RunClass::Digits => &mut digits,
                RunClass::Symbols => &mut symbols,
            };
            let is_bare_word = class == RunClass::Letters && text == password;
            runs.add_weight(text, if is_bare_word { weight * BARE_WORD_WEIGHT } else { weight });
        }
    }
    [letters, digits, symbols]
}

/// Returns the likeliest split of `run` into two `words`, if that explains it better than
/// `vocabulary` or random letters do.
fn split_compound<'a>(
    run: &'a str,
    words: &Distribution,
    vocabulary: &Distribution,
) -> Option<(&'a str, &'a str)> {
    if run.len() < MIN_COMPOUND_LENGTH {
        return None;
    }
    let (probability, parts) = (1..run.len())
        .filter_map(|index| run.split_at_checked(index))
        .map(|(head, tail)| (words.get_weight(head) * words.get_weight(tail), (head, tail)))
        .max_by(|first, second| first.0.total_cmp(&second.0))?;
    let min_probability = libm::exp2(-MAX_COMPOUND_BITS_PER_LETTER * run.len() as f64);
    if probability < min_probability || probability * COMPOUND_ODDS < vocabulary.get_weight(run) {
        return None;
    }
    Some(parts)
}

/// Parses `affixes.txt` into its digits and its symbols. A comment is `#`, a space and a letter.
fn parse_affixes(text: &str) -> Result<[Distribution; 2]> {
    let [mut digits, mut symbols] = [Distribution::default(), Distribution::default()];
    for (affix, weight) in text.lines().filter_map(|line| line.split_once(' ')) {
        if affix == "#" && weight.starts_with(char::is_alphabetic) {
            continue;
        }
        let weight =
            weight.parse().with_context(|| format!("affixes.txt: invalid weight for {affix}"))?;
        let is_number = affix.bytes().all(|byte| byte.is_ascii_digit());
        if is_number { &mut digits } else { &mut symbols }.add_weight(affix, weight);
    }
    Ok([digits, symbols])
}
