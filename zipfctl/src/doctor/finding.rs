//! One misconfiguration, with its remediation.

use crate::render::escape_control_chars;
use std::path::Path;
use std::{fmt, io};

/// The discriminant is the exit status, following the Nagios plugin convention.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Ok = 0,
    Warning = 1,
    Error = 2,
}

#[derive(Clone, serde::Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// Identifies the check for monitoring systems. Codes are released.
    pub code: &'static str,
    #[serde(rename = "problem")]
    pub message: String,
    #[serde(rename = "fix")]
    pub remediation: String,
    /// The affected PAM services.
    pub services: Vec<String>,
}

/// Advice that does not affect the exit status.
#[derive(serde::Serialize)]
pub struct Note {
    pub code: &'static str,
    pub message: String,
}

impl Finding {
    pub fn new_error(
        code: &'static str,
        message: impl Into<String>,
        remediation: impl Into<String>,
    ) -> Self {
        let (message, remediation) = (message.into(), remediation.into());
        Self { severity: Severity::Error, code, message, remediation, services: Vec::new() }
    }

    /// Returns the finding for a file that the caller cannot read.
    pub fn new_read_error(path: &Path, error: &io::Error) -> Self {
        let message = format!("cannot read {}: {error}", path.display());
        Self::new_error("not_permitted", message, "run `zipfctl doctor` as root")
    }

    pub fn new_warning(
        code: &'static str,
        message: impl Into<String>,
        remediation: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::new_error(code, message, remediation) }
    }
}

/// Escapes control characters, which file and module names can contain.
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}: {}", self.severity, escape_control_chars(&self.message))?;
        if !self.services.is_empty() {
            writeln!(formatter, "  services: {}", escape_control_chars(&self.services.join(", ")))?;
        }
        writeln!(formatter, "  fix: {}", escape_control_chars(&self.remediation))
    }
}
