//! Applies the rules of a later pam_pwquality line in advance. Its refusal then costs the user one
//! of this module's attempts, instead of a prompt that bypasses this module or ends the change.

use crate::handler::PamHandler;
use crate::messages;
use std::ffi::CStr;
use zipf_client::substitute_placeholder;
use zipf_proto::Password;
use zipf_pwquality::{Pwquality, Setting};

/// Each setting that requires a character class when it is negative, and the class's name.
const CLASS_SETTINGS: [(Setting, &str); 4] = [
    (Setting::LowercaseCredit, messages::LOWERCASE_LETTERS),
    (Setting::UppercaseCredit, messages::UPPERCASE_LETTERS),
    (Setting::DigitCredit, messages::DIGITS),
    (Setting::SymbolCredit, messages::SYMBOLS),
];

/// The pam_pwquality lines that would refuse, rather than warn about, this change.
#[derive(Default)]
pub struct PwqualityRules(Vec<Pwquality>);

impl PwqualityRules {
    /// Loads one line for each element of `arguments`. A line that cannot be loaded is logged and
    /// skipped, which is safe: pam_pwquality itself still runs.
    pub fn load_lines(
        pam: &mut impl PamHandler,
        arguments: &[Vec<String>],
        is_local_account: bool,
    ) -> Self {
        let is_root_exempt = pam.is_real_user_root() && !pam.has_expired_flag();
        let mut lines = Vec::new();
        for arguments in arguments {
            match Pwquality::load_settings(arguments) {
                Ok(line) => lines.push(line),
                Err(error) => {
                    pam.log_message(libc::LOG_ERR, &format!("cannot load libpwquality: {error}"))
                }
            }
        }
        lines.retain(|line| {
            let is_set = |setting| line.get_setting(setting) != 0;
            is_set(Setting::Enforcing)
                && (!is_root_exempt || is_set(Setting::EnforceForRoot))
                && (is_local_account || !is_set(Setting::LocalUsersOnly))
        });
        Self(lines)
    }

    /// Returns libpwquality's message if a line refuses `password`.
    pub fn check_password(
        &self,
        password: &Password,
        old_password: Option<&Password>,
        account: &CStr,
    ) -> Option<Vec<u8>> {
        let old_password = old_password.map(Password::as_bytes);
        self.0
            .iter()
            .find_map(|line| line.check_password(password.as_bytes(), old_password, account))
    }

    /// Returns the translated statements of the character class rules. They follow this module's
    /// own advice, since a passphrase of plain words would not meet them.
    pub fn describe_class_rules(&self, pam: &impl PamHandler) -> Vec<Vec<u8>> {
        let required_classes = Vec::from_iter(
            CLASS_SETTINGS
                .iter()
                .filter(|&&(setting, _)| self.0.iter().any(|line| line.get_setting(setting) < 0))
                .map(|(_, name)| pam.translate_message(name)),
        );
        let min_class_count =
            self.0.iter().map(|line| line.get_setting(Setting::MinClassCount)).max().unwrap_or(0);
        let mut statements = Vec::new();
        if !required_classes.is_empty() {
            let template = pam.translate_message(messages::REQUIRED_CLASSES);
            statements.push(substitute_placeholder(
                template,
                b"%s",
                &required_classes.join(&b", "[..]),
            ));
        }
        if min_class_count > required_classes.len().max(1) as i32 {
            let template = pam.translate_message(messages::MIN_CLASS_COUNT);
            statements.push(substitute_placeholder(
                template,
                b"%u",
                min_class_count.to_string().as_bytes(),
            ));
        }
        statements
    }
}
