//! The layout of `model.bin`, shared with `zipf-train`.
//!
//! The file is a sequence of sections, each preceded by its length in bytes as a little-endian
//! `u32`:
//!
//! 1. Passwords: an FST from a folded password to its cost.
//! 2. Words: an FST from a folded word to its [`WordCosts`].
//! 3. Affixes: an FST from a run of digits, or of symbols, to its cost.
//! 4. Letter n-grams: one cost byte per n-gram, with the last symbol varying fastest. Symbol 0 is
//!    the boundary of a run, and `a` is 1.
//! 5. Digit n-grams: likewise, with `0` as 1.
//! 6. Guess numbers: for each cost from 0, log2 of the guess number as a little-endian `f32`.
//! 7. One section of [`Transition`]s per group, in the order of [`get_group_index`].

/// A negative log probability, in units of 1/[`COST_PER_BIT`] bit.
pub type Cost = i32;

pub const COST_PER_BIT: Cost = 8;

/// Converts `bits` to the nearest [`Cost`].
pub const fn to_cost(bits: f64) -> Cost {
    (bits * COST_PER_BIT as f64).round() as Cost
}

/// Number of symbols in an n-gram, including the predicted one.
pub const NGRAM_ORDER: u32 = 4;
/// Cost of a run that is in no dictionary: the n-gram models have a mixture weight of 1/8.
pub const NGRAM_ESCAPE_COST: Cost = to_cost(3.0);

/// Maximum number of states in the automaton.
pub const MAX_STATES: usize = 128;
pub const START_STATE: u8 = 0;
/// The target of every [`TokenClass::End`] transition.
pub const FINAL_STATE: u8 = 1;

/// Tokens of this many characters or more share their transitions.
pub const MAX_GROUP_LENGTH: usize = 8;
pub const GROUP_COUNT: usize = (TokenClass::End as usize + 1) * MAX_GROUP_LENGTH;

/// Returns the index of the transitions that consume a token of `length` characters.
pub fn get_group_index(class: TokenClass, length: usize) -> usize {
    class as usize * MAX_GROUP_LENGTH + length.clamp(1, MAX_GROUP_LENGTH) - 1
}

/// The input alphabet of the automaton. One substring can be a token of several classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TokenClass {
    /// An entry of the password lists.
    Password,
    /// A dictionary word, a context word or any run of letters.
    Word,
    /// A `Word` with an initial capital.
    Capitalized,
    /// A dictionary word with substitutions or in mixed case.
    Obfuscated,
    /// The first part of a compound, such as `ilove`.
    Head,
    /// The last part of a compound, such as `rocks`.
    Tail,
    /// A word that password spraying tries first, or a context word.
    SprayWord,
    /// Any run of digits.
    Digits,
    /// A number that users append to satisfy a composition rule: a recent year, `1`, `123`.
    Filler,
    /// The fillers that are common even without such a rule: `123`, and the last few years.
    CommonFiller,
    Symbols,
    Date,
    KeyboardWalk,
    /// A repetition of the preceding characters.
    Repeat,
    /// `@` and a domain name.
    EmailDomain,
    /// Uniformly random characters.
    Random,
    /// The end of the password.
    End,
}

/// An edge of the automaton.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    pub source: u8,
    pub target: u8,
    /// Negative where the token's length is more probable in `source` than on average.
    pub cost: i16,
}

impl Transition {
    pub fn from_bytes([source, target, cost @ ..]: [u8; 4]) -> Self {
        Self { source, target, cost: i16::from_le_bytes(cost) }
    }

    pub fn to_bytes(self) -> [u8; 4] {
        let [low, high] = self.cost.to_le_bytes();
        [self.source, self.target, low, high]
    }
}

/// A word's cost in each class, or 0 where it is not a member.
#[derive(Clone, Copy, Default)]
pub struct WordCosts {
    pub word: u8,
    pub head: u8,
    pub tail: u8,
    pub spray_word: u8,
}

impl WordCosts {
    pub fn from_value(value: u64) -> Self {
        let [word, head, tail, spray_word, ..] = value.to_le_bytes();
        Self { word, head, tail, spray_word }
    }

    pub fn to_value(self) -> u64 {
        u32::from_le_bytes([self.word, self.head, self.tail, self.spray_word]).into()
    }
}
