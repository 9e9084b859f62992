//! The base words that come from outside the password lists.

use crate::distribution::{Distribution, compute_zipf_weight, mix_distributions};
use crate::sources::{Language, Sources};
use crate::spelling::Speller;

/// Word frequencies follow Zipf's law, but a language's most frequent words are function words,
/// which are not its likeliest passwords. The offset flattens that head.
const WORD_EXPONENT: f64 = 0.8;
const WORD_RANK_OFFSET: f64 = 500.0;
/// The fraction of the spray words' probability that is English.
const ENGLISH_SPRAY_WEIGHT: f64 = 0.4;
/// Faker's frequencies of Chinese surnames halve by about rank 6.
const SURNAME_RANK_OFFSET: f64 = 6.0;
/// Number of Chinese words that are combined with pronouns.
const PHRASE_WORD_COUNT: usize = 1000;
/// Short Chinese sentences begin with "I" or "you", and often end with an object or a particle.
const PHRASE_SUBJECTS: [&str; 2] = ["我", "你"];
const PHRASE_ENDINGS: [&str; 4] = ["", "你", "我", "吗"];
/// The diminutive that replaces the surname in a nickname.
const NICKNAME_PREFIX: &str = "小";

pub struct Vocabulary<'a> {
    sources: &'a Sources,
    speller: Speller,
}

impl<'a> Vocabulary<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self { sources, speller: Speller::new(&sources.pinyin) }
    }

    /// Returns the words of all languages, weighted by language and rank.
    pub fn build_words(&self) -> Distribution {
        let mut words = Distribution::default();
        for language in &self.sources.languages {
            words.add_component(&self.build_language_words(language), language.words.weight);
        }
        words
    }

    /// Returns the `runs` of the password lists, reweighted as if the lists came from sites in the
    /// languages other than English.
    ///
    /// The lists are mostly English, so a word that is popular in another language has a low rank
    /// in them. Within one language, a run's weight is multiplied by the probability that it
    /// belongs to that language.
    pub fn reweight_runs(&self, runs: &Distribution) -> Distribution {
        let languages = &self.sources.languages;
        let vocabularies: Vec<_> =
            languages.iter().map(|language| self.build_language_words(language)).collect();
        let mut totals = Distribution::default();
        for vocabulary in &vocabularies {
            totals.add_component(vocabulary, 1.0);
        }
        let english = &vocabularies[0];
        let mut reweighted = Distribution::default();
        for (language, vocabulary) in languages.iter().zip(&vocabularies).skip(1) {
            let mut language_runs = Distribution::default();
            let scale = vocabulary.compute_total().recip();
            for (word, weight) in vocabulary.iter() {
                let run_weight = runs.get_weight(word);
                if run_weight > 0.0 && english.get_weight(word) == 0.0 {
                    let membership = weight * scale / totals.get_weight(word);
                    language_runs.add_weight(word, run_weight * membership);
                }
            }
            reweighted.add_component(&language_runs, language.words.weight.sqrt());
        }
        reweighted
    }

    /// Returns the names in `locales`. A locale's weight is the square root of its length, since
    /// longer lists hold rarer names.
    pub fn build_names(&self, locales: &[Vec<String>]) -> Distribution {
        let mut names = Distribution::default();
        for locale in locales {
            for name in locale {
                self.add_spellings(&mut names, name, (locale.len() as f64).sqrt().recip());
            }
        }
        names
    }

    /// Returns full names, nicknames and short sentences in pinyin, which is written without spaces.
    pub fn build_pinyin_compounds(&self) -> Distribution {
        let mut names = Distribution::default();
        let surnames = self.sources.chinese_surnames.iter().map(String::as_str);
        for (rank, surname) in [NICKNAME_PREFIX].into_iter().chain(surnames).enumerate() {
            let weight = compute_zipf_weight(rank, SURNAME_RANK_OFFSET, 1.0);
            for given_name in &self.sources.chinese_given_names {
                self.add_spellings(&mut names, &format!("{surname}{given_name}"), weight);
            }
        }
        let mut phrases = Distribution::default();
        let chinese = self.sources.languages.iter().filter(|language| language.code == "zh");
        let words = chinese.flat_map(|language| &language.words.entries).take(PHRASE_WORD_COUNT);
        for (rank, word) in words.enumerate() {
            let weight = compute_zipf_weight(rank, WORD_RANK_OFFSET, WORD_EXPONENT);
            for subject in PHRASE_SUBJECTS {
                for ending in PHRASE_ENDINGS {
                    self.add_spellings(&mut phrases, &format!("{subject}{word}{ending}"), weight);
                }
            }
        }
        mix_distributions(&[(&names, 0.7), (&phrases, 0.3)])
    }

    /// Returns the words of `spray_words.txt`, and each language's months and weekdays.
    pub fn build_spray_words(&self) -> Distribution {
        let (mut english, mut others) = (Distribution::default(), Distribution::default());
        for language in &self.sources.languages {
            let lines = include_str!("../data/spray_words.txt").lines();
            let stated_words = lines
                .filter_map(|line| line.strip_prefix(language.code)?.strip_prefix(' '))
                .flat_map(str::split_whitespace);
            let words = if language.code == "en" { &mut english } else { &mut others };
            for word in stated_words.chain(language.calendar_words.iter().map(String::as_str)) {
                self.add_spellings(words, word, language.words.weight.sqrt());
            }
        }
        mix_distributions(&[
            (&english, ENGLISH_SPRAY_WEIGHT),
            (&others, 1.0 - ENGLISH_SPRAY_WEIGHT),
        ])
    }

    fn build_language_words(&self, language: &Language) -> Distribution {
        let mut words = Distribution::default();
        for (rank, word) in language.words.entries.iter().enumerate() {
            let weight = compute_zipf_weight(rank, WORD_RANK_OFFSET, WORD_EXPONENT);
            self.add_spellings(&mut words, word, weight);
        }
        words
    }

    /// Divides `weight` equally among the spellings of `word`.
    fn add_spellings(&self, words: &mut Distribution, word: &str, weight: f64) {
        let spellings = self.speller.get_spellings(word);
        for spelling in &spellings {
            words.add_weight(spelling, weight / spellings.len() as f64);
        }
    }
}
