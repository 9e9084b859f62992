//! Scored substrings of a password.

use crate::context::ContextSource;
use crate::format::{Cost, TokenClass};

/// What a segment of a password was recognized as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentKind {
    CommonPassword,
    /// A dictionary word or a name.
    Word,
    ContextWord(ContextSource),
    /// Letters that are in no dictionary.
    Letters,
    Digits,
    Year,
    Date,
    Symbols,
    KeyboardWalk,
    Repeat,
    EmailDomain,
    Random,
}

impl SegmentKind {
    /// Returns the snake-case name that `zipfctl explain` prints.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CommonPassword => "common_password",
            Self::Word => "word",
            Self::ContextWord(ContextSource::User) => "user_name",
            Self::ContextWord(ContextSource::Site) => "site_word",
            Self::Letters => "letters",
            Self::Digits => "digits",
            Self::Year => "year",
            Self::Date => "date",
            Self::Symbols => "symbols",
            Self::KeyboardWalk => "keyboard_walk",
            Self::Repeat => "repeat",
            Self::EmailDomain => "email_domain",
            Self::Random => "random",
        }
    }
}

/// One reading of the characters `start..end`.
#[derive(Clone, Copy)]
pub struct Token {
    pub start: usize,
    pub end: usize,
    pub class: TokenClass,
    pub kind: SegmentKind,
    pub cost: Cost,
}
