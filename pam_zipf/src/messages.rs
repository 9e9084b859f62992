//! The translatable messages for the user, other than the refusal reasons in `zipf_proto`.

pub const BAD_PASSWORD: &str = "BAD PASSWORD: %s";
pub const ROOT_WARNING: &str = "Warning: %s";
pub const ROOT_OVERRIDE: &str = "The password was accepted anyway, because root is setting it.";
pub const TRY_LATER: &str = "The new password cannot be checked just now. Please try again later.";
pub const UNCHECKED: &str =
    "Warning: the new password could not be checked, and was accepted anyway.";
pub const RULES_ONLY: &str =
    "Warning: the new password could not be checked against leaked and popular passwords.";
pub const MIN_CLASS_COUNT: &str = "On this host, use at least %u of these: lowercase letters, uppercase letters, digits, symbols.";
pub const REQUIRED_CLASSES: &str = "On this host, include each of these: %s.";
pub const LOWERCASE_LETTERS: &str = "lowercase letters";
pub const UPPERCASE_LETTERS: &str = "uppercase letters";
pub const DIGITS: &str = "digits";
pub const SYMBOLS: &str = "symbols";
pub const WEAK_LOGIN: &str = "Warning: your current password is weak. %s";
pub const REMAINING_DAYS: &str = "Days until you must change it: %u.";
pub const CHANGE_REQUIRED: &str = "You must change it now.";
