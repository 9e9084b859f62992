//! The pattern that makes a password guessable.

use serde::{Deserialize, Serialize};

/// The detail of a `guessable` refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WeakPattern {
    CommonPassword,
    /// One word, or a short compound, in any case and with any substitutions.
    CommonWord,
    WordWithYear,
    /// A word with digits or symbols other than a year.
    WordWithAffix,
    KeyboardWalk,
    Date,
    Repeat,
    EmailAddress,
    /// The name of the account or of its owner, with other common parts.
    UserName,
    /// A site word, the realm or the host name, with other common parts.
    SiteName,
}

impl WeakPattern {
    /// Returns the English message for the user. It never quotes the password.
    pub fn get_message_template(self) -> &'static str {
        macro_rules! format_message {
            ($cause:literal) => {
                concat!(
                    "The password is too easy to guess: ",
                    $cause,
                    ". Try a few unrelated words."
                )
            };
        }
        match self {
            Self::CommonPassword => format_message!("it is a common password"),
            Self::CommonWord => format_message!("it is a common word, name or phrase"),
            Self::WordWithYear => format_message!("it is a word with a year"),
            Self::WordWithAffix => {
                format_message!("it is a word with predictable digits or symbols")
            }
            Self::KeyboardWalk => format_message!("it is a keyboard pattern or a sequence"),
            Self::Date => format_message!("it is based on a date"),
            Self::Repeat => format_message!("it repeats a short or common part"),
            Self::EmailAddress => format_message!("it is an email address"),
            Self::UserName => format_message!("it is based on your name"),
            Self::SiteName => format_message!("it is based on a name of this site"),
        }
    }
}
