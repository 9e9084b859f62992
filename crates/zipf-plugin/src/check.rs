//! Obtains the verdict on one password, from zipfd or else from the stateless rules.

use crate::circuit_breaker::CircuitBreaker;
use nix::syslog::{Facility, Priority, Severity, syslog};
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use zipf_client::{
    Client, ErrorAction, UNAVAILABLE_MESSAGE, evaluate_stateless_rules, format_refusal,
    load_fallback_policy, select_error_action, silence_panics,
};
use zipf_config::LoadedConfig;
use zipf_proto::{CheckRequest, OnError, Refusal, Verdict};

/// Half of the 6 seconds that SSSD allows a Kerberos password change, and over three times the
/// daemon's own timeout for a fleet's database.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

/// In the server's environment, it names a configuration file to read instead of the system's.
const CONFIG_VARIABLE: &str = "ZIPF_CONFIG";

static CIRCUIT_BREAKER: CircuitBreaker = CircuitBreaker::new();

/// Why the server must not store a password.
#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    Refused(Refusal),
    /// There is no verdict, and the fallback does not apply. The cause has been logged.
    Unavailable,
}

impl Denial {
    /// Returns the English message for the user.
    pub fn format_message(&self) -> CString {
        let message = match self {
            Self::Refused(refusal) => format_refusal(refusal),
            Self::Unavailable => UNAVAILABLE_MESSAGE.into(),
        };
        CString::new(message.replace('\0', " ")).unwrap_or_default()
    }
}

/// Returns the result of `operation`, or [`Denial::Unavailable`] if it panics. Every function that
/// a server calls runs inside this.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T, Denial>) -> Result<T, Denial> {
    silence_panics();
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|_| {
        // The panic's message is not logged, because it can quote a password.
        log_warning("an operation was refused after an internal error");
        Err(Denial::Unavailable)
    })
}

/// Writes one line to syslog, under the server's name.
pub fn log_warning(message: &str) {
    let line = format!("zipf: {}", message.replace(char::is_control, " "));
    let _ = syslog(Priority::new(Severity::LOG_WARNING, Facility::LOG_AUTH), &line);
}

/// Succeeds if the server may store the password. If the daemon returns no verdict, the stateless
/// rules decide, unless a user can have caused the error.
pub fn check_password(check: &CheckRequest) -> Result<(), Denial> {
    let config_path = std::env::var_os(CONFIG_VARIABLE).map(PathBuf::from);
    let verdict = obtain_verdict(check, config_path.as_deref()).map_err(|cause| {
        log_outcome(check, "refused unchecked", &cause);
        Denial::Unavailable
    })?;
    match verdict {
        Verdict::Accept | Verdict::Warn(_) => Ok(()),
        Verdict::Refuse(refusal) => Err(Denial::Refused(refusal)),
    }
}

fn obtain_verdict(check: &CheckRequest, config_path: Option<&Path>) -> Result<Verdict, String> {
    check.validate_account().map_err(|error| error.to_string())?;
    let socket = LoadedConfig::read_host_files(config_path).config.paths.socket;
    let cause = if CIRCUIT_BREAKER.try_start_request(Instant::now()) {
        let start_time = Instant::now();
        let result = Client::new(&socket, REQUEST_TIMEOUT).check_password(check.clone());
        // The kernel rounds a socket's timeout to its tick, so the comparison has a margin.
        let has_timed_out = result.is_err() && start_time.elapsed() > REQUEST_TIMEOUT.mul_f64(0.9);
        CIRCUIT_BREAKER.record_result(has_timed_out, Instant::now());
        let error = match result {
            Ok(verdict) => return Ok(verdict),
            Err(error) => error,
        };
        if select_error_action(OnError::Rules, check.kind, &error) == ErrorAction::Refuse {
            return Err(error.to_string());
        }
        error.to_string()
    } else {
        "the last request to zipfd timed out".into()
    };
    let (policy, errors) = load_fallback_policy(config_path).map_err(|error| error.to_string())?;
    errors.iter().for_each(|error| log_warning(&format!("using default values: {error}")));
    log_outcome(check, "evaluated by the stateless rules only", &cause);
    Ok(evaluate_stateless_rules(check, &policy))
}

fn log_outcome(check: &CheckRequest, outcome: &str, cause: &str) {
    let account = check.account.escape_ascii();
    log_warning(&format!("the password of \"{account}\" is {outcome}: {cause}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_becomes_a_denial() {
        assert_eq!(catch_panic::<()>(|| panic!("internal error")), Err(Denial::Unavailable));
    }
}
