//! The misconfigurations of a PAM stack, and their remediations.

use crate::location::SourceLocation;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// The line to edit.
    pub location: SourceLocation,
    pub kind: DiagnosticKind,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum DiagnosticKind {
    #[error("invalid line: {0}")]
    InvalidLine(String),
    #[error("this module stores passwords, and the stack has no enforcing pam_zipf line")]
    ModuleAbsent { has_quality_module: bool },
    #[error("{module} stores the password before pam_zipf has checked it")]
    StoredBeforeCheck { module: String },
    #[error("{module} can prompt for another password, which pam_zipf does not check")]
    Reprompts { module: String },
    #[error("a jump or an early exit can skip pam_zipf, and the password is still stored")]
    ModuleSkipped,
    #[error(
        "the password is stored unchecked if pam_zipf fails to load, which a user can cause with \
         a memory limit"
    )]
    LoadFailureIgnored,
    #[error("pam_zipf can prompt for another password, which the quality module does not check")]
    QualitySkipped,
    #[error("{module} can run before pam_zipf has accepted a password, and is not a known module")]
    UnknownModule { module: String },
    #[error("no password change can succeed, so users with expired passwords cannot log in")]
    NeverSucceeds,
    #[error("pam_krb5 changes an expired password during authentication, which bypasses pam_zipf")]
    KerberosBypass,
    #[error(
        "a wrong password reaches this line, and is counted if the user then logs in with a key"
    )]
    UnverifiedLogin,
    #[error(
        "this jump reaches pam_permit although no password was verified, so any password logs in"
    )]
    AuthenticationBypass,
    #[error("every login fails if pam_zipf cannot be loaded")]
    LoginLineRequired,
}

impl DiagnosticKind {
    /// Returns the code that `zipfctl doctor` prints. Codes are released.
    pub fn get_code(&self) -> &'static str {
        match self {
            Self::InvalidLine(_) => "stack_unreadable",
            Self::ModuleAbsent { .. } => "stack_missing",
            Self::StoredBeforeCheck { .. }
            | Self::Reprompts { .. }
            | Self::ModuleSkipped
            | Self::LoadFailureIgnored => "stack_bypass",
            Self::QualitySkipped => "stack_skips_quality",
            Self::UnknownModule { .. } => "stack_unknown_module",
            Self::NeverSucceeds => "stack_never_succeeds",
            Self::KerberosBypass => "stack_krb5_bypass",
            Self::AuthenticationBypass => "stack_authentication_bypass",
            Self::LoginLineRequired => "can_lock_out",
            Self::UnverifiedLogin => "stack_unverified_login",
        }
    }

    /// Whether pam_zipf may still check every password. For pam_krb5, that depends on `krb5.conf`.
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::QualitySkipped
                | Self::UnknownModule { .. }
                | Self::KerberosBypass
                | Self::LoginLineRequired
        )
    }

    /// Returns the instruction that fixes the misconfiguration.
    pub fn get_remediation(&self) -> String {
        match self {
            Self::InvalidLine(_) => "correct the line: see pam.conf(5)".into(),
            Self::ModuleAbsent { has_quality_module } => format!(
                "run `pam-auth-update --enable zipf`, or add `password requisite pam_zipf.so {}` \
                 above this line and `use_authtok` to each module below it",
                if *has_quality_module { "use_authtok" } else { "retry=3" }
            ),
            Self::StoredBeforeCheck { .. } => "move pam_zipf above this line".into(),
            Self::Reprompts { module } => format!("add the option `use_authtok` to {module}"),
            Self::ModuleSkipped => {
                "correct the controls above this line, so that no jump or exit skips it".into()
            }
            Self::LoadFailureIgnored => "change the control of pam_zipf to `requisite`".into(),
            Self::QualitySkipped => "add the option `use_authtok` to pam_zipf".into(),
            Self::UnknownModule { module } => {
                format!("if {module} stores passwords, move it below a `requisite` pam_zipf")
            }
            Self::NeverSucceeds => {
                "use `use_authtok` and `use_first_pass` only below a module that prompts for the \
                 password, make pam_zipf `requisite`, and check the jump counts"
                    .into()
            }
            Self::AuthenticationBypass => {
                "increase its count, so that it also skips pam_zipf and pam_permit".into()
            }
            Self::LoginLineRequired => "use the controls in pam_zipf(8)".into(),
            Self::UnverifiedLogin => {
                "place it where only a correct password reaches it: see pam_zipf(8)".into()
            }
            Self::KerberosBypass => {
                "add `defer_pwchange` to this line if each listed service checks the result of \
                 pam_acct_mgmt, and otherwise `fail_pwchange`: see pam_krb5(5). krb5.conf is not \
                 read, so repeat the option here if it is set there"
                    .into()
            }
        }
    }
}
