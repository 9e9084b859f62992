//! The options on pam_zipf's line in a PAM stack.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use zipf_proto::OnError;

/// Leaves time for a burst of queued checks, and is well below login's 60 s `LOGIN_TIMEOUT`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// One hour. The bound keeps the deadline from overflowing `Instant`.
const MAX_TIMEOUT_SECONDS: f64 = 3600.0;

/// Each boolean field has the name of its option.
#[derive(Clone, Debug, PartialEq)]
pub struct ModuleOptions {
    pub socket: PathBuf,
    /// The configuration of the in-process stateless rules. `None` selects the system's.
    pub config_path: Option<PathBuf>,
    pub timeout: Duration,
    pub on_error: OnError,
    /// `retry=N`: the total number of attempts, as in pam_pwquality. At least 1.
    pub max_attempts: u32,
    pub use_authtok: bool,
    /// Prompt and check on behalf of the next pam_zipf line, under that line's options.
    pub precheck: bool,
    pub enforce_for_root: bool,
    pub local_users_only: bool,
    /// Send each check to the daemon, but never block a change.
    pub audit: bool,
    pub debug: bool,
    /// The unknown or malformed options, ASCII-escaped. They have no effect.
    pub invalid_options: Vec<String>,
}

impl ModuleOptions {
    /// Parses the module's arguments. The last valid occurrence of an option applies.
    pub fn from_arguments<'a>(arguments: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut options = Self {
            socket: zipf_proto::DEFAULT_SOCKET.into(),
            config_path: None,
            timeout: DEFAULT_TIMEOUT,
            on_error: OnError::DenyVoluntary,
            max_attempts: 1,
            use_authtok: false,
            precheck: false,
            enforce_for_root: false,
            local_users_only: false,
            audit: false,
            debug: false,
            invalid_options: Vec::new(),
        };
        for argument in arguments {
            if options.apply_argument(argument).is_none() {
                options.invalid_options.push(argument.escape_ascii().to_string());
            }
        }
        options
    }

    /// Whether a password that passed a check under these options needs none under `other`.
    pub fn is_at_least_as_strict_as(&self, other: &Self) -> bool {
        self.socket == other.socket
            && (self.on_error == other.on_error || other.on_error == OnError::DenyVoluntary)
            && (self.enforce_for_root || !other.enforce_for_root)
            && (!self.local_users_only || other.local_users_only)
            && (!self.audit || other.audit)
    }

    /// Returns `None`, and changes nothing, if `argument` is invalid.
    fn apply_argument(&mut self, argument: &[u8]) -> Option<()> {
        let mut parts = argument.splitn(2, |&byte| byte == b'=');
        match (parts.next()?, parts.next()) {
            (b"socket", Some(value)) => self.socket = parse_absolute_path(value)?,
            (b"config", Some(value)) => self.config_path = Some(parse_absolute_path(value)?),
            (b"timeout", Some(value)) => {
                let seconds = parse_value(value)
                    .filter(|&seconds| seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS)?;
                self.timeout = Duration::from_secs_f64(seconds);
            }
            (b"on_error", Some(value)) => self.on_error = parse_value(value)?,
            (b"retry", Some(value)) => self.max_attempts = parse_value::<u32>(value)?.max(1),
            (b"use_authtok", None) => self.use_authtok = true,
            (b"precheck", None) => self.precheck = true,
            (b"enforce_for_root", None) => self.enforce_for_root = true,
            (b"local_users_only", None) => self.local_users_only = true,
            (b"audit", None) => self.audit = true,
            (b"debug", None) => self.debug = true,
            // libpam reads these from the line when it prompts.
            (b"authtok_type", Some(_)) | (b"try_first_pass" | b"use_first_pass", None) => {}
            _ => return None,
        }
        Some(())
    }
}

/// Rejects a relative path, because the user chooses the working directory.
fn parse_absolute_path(value: &[u8]) -> Option<PathBuf> {
    value.starts_with(b"/").then(|| OsStr::from_bytes(value).into())
}

fn parse_value<T: FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> ModuleOptions {
        ModuleOptions::from_arguments(line.split_whitespace().map(str::as_bytes))
    }

    #[test]
    fn invalid_options_are_listed_and_have_no_effect() {
        let line = "socket=here config=zipfd.toml config= timeout=0 timeout=nan timeout=1e30 \
                    retry=x on_error=maybe on_error=deny_voluntary audit=1 x";
        let options = parse_line(line);
        assert_eq!(options.invalid_options.join(" "), line);
        assert_eq!(ModuleOptions { invalid_options: Vec::new(), ..options }, parse_line(""));
    }

    #[test]
    fn parser_reads_option_values() {
        let options =
            parse_line("socket=/a=b config=/c timeout=0.5 retry=0 authtok_type=UNIX on_error=deny");
        assert_eq!(options.socket.to_str(), Some("/a=b"));
        assert_eq!(options.config_path, Some("/c".into()));
        assert_eq!(options.timeout, Duration::from_millis(500));
        assert_eq!((options.max_attempts, options.on_error), (1, OnError::Deny));
        assert!(options.invalid_options.is_empty());
        assert_eq!(parse_line("on_error=allow on_error=rules").on_error, OnError::Rules);
    }
}
