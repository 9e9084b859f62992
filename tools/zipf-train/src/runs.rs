//! Splits a password into runs of letters, digits and symbols.

use std::collections::BTreeMap;
use zipf_strength::format::MAX_GROUP_LENGTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunClass {
    Letters,
    /// Letters that form two or more words.
    Compound,
    Digits,
    Symbols,
}

pub const RUN_CLASSES: [RunClass; 4] =
    [RunClass::Letters, RunClass::Compound, RunClass::Digits, RunClass::Symbols];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub class: RunClass,
    /// At most `MAX_GROUP_LENGTH`, or 0 for the classes whose length is not modeled.
    pub length: usize,
}

impl Run {
    pub fn new(class: RunClass, length: usize) -> Self {
        match class {
            RunClass::Letters | RunClass::Digits => {
                Self { class, length: length.min(MAX_GROUP_LENGTH) }
            }
            RunClass::Compound | RunClass::Symbols => Self { class, length: 0 },
        }
    }
}

/// The total weight of the passwords with each sequence of runs.
pub type Structures = BTreeMap<Vec<Run>, StructureWeights>;

#[derive(Default)]
pub struct StructureWeights {
    /// The weight for estimating the first run.
    pub total: f64,
    /// The weight for estimating the later runs, discounted for rare base words.
    pub uncensored: f64,
}

/// Returns the maximal runs of letters, of digits and of symbols in the folded `password`.
pub fn split_runs(mut password: &str) -> impl Iterator<Item = (RunClass, &str)> {
    let classify = |character: char| match character {
        _ if character.is_alphabetic() => RunClass::Letters,
        '0'..='9' => RunClass::Digits,
        _ => RunClass::Symbols,
    };
    std::iter::from_fn(move || {
        let class = classify(password.chars().next()?);
        let end = password.find(|character| classify(character) != class);
        let run;
        (run, password) = password.split_at(end.unwrap_or(password.len()));
        Some((class, run))
    })
}
