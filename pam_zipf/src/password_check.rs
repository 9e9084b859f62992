//! Obtains the verdict on one password: from the daemon, or else as `on_error` specifies.

use crate::change_kind::classify_change;
use crate::handler::PamHandler;
use crate::messages;
use crate::passwd_file::{find_local_gecos, is_absent_from_passwd_file};
use libc::{LOG_CRIT, LOG_DEBUG, LOG_ERR, LOG_WARNING, c_int};
use pam::constants::PamResultCode::PAM_TRY_AGAIN;
use pam::module::PamResult;
use std::ffi::CString;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use zipf_client::{
    ClientError, ErrorAction, evaluate_stateless_rules, load_fallback_policy, select_error_action,
};
use zipf_pam_config::ModuleOptions;
use zipf_proto::{
    ChangeKind, CheckRequest, MAX_NAME_BYTES, OnError, Password, Refusal, RefusalReason, Verdict,
};

/// Sends one check to the daemon that the options name.
pub type SendCheck<'a> = &'a dyn Fn(&ModuleOptions, CheckRequest) -> Result<Verdict, ClientError>;

pub struct PasswordChecker<'a> {
    pub options: &'a ModuleOptions,
    send_check: SendCheck<'a>,
    account: CString,
    kind: ChangeKind,
    on_error: OnError,
}

/// The methods that return a verdict fail with `PAM_TRY_AGAIN` if the change must end without one.
impl<'a> PasswordChecker<'a> {
    /// Fails if libpam has no account name.
    pub fn new(
        pam: &mut impl PamHandler,
        options: &'a ModuleOptions,
        send_check: SendCheck<'a>,
    ) -> PamResult<Self> {
        let account = pam.get_account()?;
        let (kind, on_error) = classify_change(pam, options, &account);
        Ok(Self { options, send_check, account, kind, on_error })
    }

    pub fn check_password(
        &self,
        pam: &mut impl PamHandler,
        password: &Password,
        last_refused_password: Option<Password>,
        is_refused_by_pwquality: bool,
    ) -> PamResult<Verdict> {
        let request = CheckRequest {
            last_refused_password,
            old_password: pam.get_old_password(),
            is_advisory: self.options.audit,
            is_refused_by_pwquality,
            ..CheckRequest::new(
                self.account.to_bytes(),
                &pam.get_service(),
                self.kind,
                password.clone(),
            )
        };
        // A panic can depend on the password, so it refuses the change under every `on_error`.
        catch_unwind(AssertUnwindSafe(|| self.evaluate_request(pam, request))).unwrap_or_else(
            |_| {
                self.log_event(pam, LOG_CRIT, "the module panicked");
                self.refuse_unchecked(pam, "internal error")
            },
        )
    }

    fn evaluate_request(
        &self,
        pam: &mut impl PamHandler,
        request: CheckRequest,
    ) -> PamResult<Verdict> {
        if self.options.local_users_only && is_absent_from_passwd_file(pam, &self.account) {
            self.log_event(pam, LOG_DEBUG, "not checked: not a local account");
            return Ok(Verdict::Accept);
        }
        let request = match self.get_gecos(pam) {
            Ok(gecos) => request.with_real_name(&gecos),
            Err(error) => return self.handle_local_error(pam, &format!("account lookup: {error}")),
        };
        match (self.send_check)(self.options, request.clone()) {
            Ok(verdict) => {
                let message = format!("{} change: {}", self.kind, format_verdict(&verdict));
                self.log_event(pam, LOG_DEBUG, &message);
                Ok(verdict)
            }
            // The caller refuses this password in any case, and the user may enter another.
            Err(error) if request.is_refused_by_pwquality => {
                let message =
                    format!("{} change: refuse {}: {error}", self.kind, RefusalReason::Pwquality);
                self.log_event(pam, LOG_WARNING, &message);
                Ok(Verdict::Refuse(Refusal {
                    reason: RefusalReason::Pwquality,
                    pattern: None,
                    min_length: 0,
                    help_text: String::new(),
                }))
            }
            Err(error) => match select_error_action(self.on_error, self.kind, &error) {
                ErrorAction::EvaluateRules => self.apply_rules(pam, &request, &error.to_string()),
                ErrorAction::Accept => self.accept_unchecked(pam, &error.to_string()),
                ErrorAction::Refuse => self.refuse_unchecked(pam, &error.to_string()),
            },
        }
    }

    /// Returns an empty field for an unknown account.
    fn get_gecos(&self, pam: &impl PamHandler) -> io::Result<Vec<u8>> {
        if let Some(gecos) = pam.get_gecos(&self.account)? {
            return Ok(gecos);
        }
        // NSS reports only its last source's result, which hides an error in reading the file.
        let content = pam.read_passwd_file()?;
        Ok(find_local_gecos(&content, self.account.to_bytes()).unwrap_or_default().to_vec())
    }

    /// Decides with the stateless rules, in this process. `cause` is the daemon's error.
    fn apply_rules(
        &self,
        pam: &mut impl PamHandler,
        request: &CheckRequest,
        cause: &str,
    ) -> PamResult<Verdict> {
        let (policy, config_errors) =
            match load_fallback_policy(self.options.config_path.as_deref()) {
                Ok(result) => result,
                Err(error) => return self.handle_local_error(pam, &format!("{cause}; {error}")),
            };
        if self.options.audit || !policy.enforce {
            return self.accept_unchecked(pam, cause);
        }
        for error in config_errors {
            self.log_event(pam, LOG_ERR, &format!("using default values: {error}"));
        }
        let verdict = evaluate_stateless_rules(request, &policy);
        let message = format!(
            "{} change: {}, by the stateless rules only: {cause}",
            self.kind,
            format_verdict(&verdict)
        );
        self.log_event(pam, LOG_WARNING, &message);
        if verdict == Verdict::Accept {
            pam.show_message(pam.translate_message(messages::RULES_ONLY));
        }
        Ok(verdict)
    }

    /// Handles a failed lookup in this process. A user can cause one with a resource limit, so
    /// `on_error` does not apply. Only root's reset continues.
    fn handle_local_error(&self, pam: &mut impl PamHandler, cause: &str) -> PamResult<Verdict> {
        if self.kind == ChangeKind::Reset && self.on_error != OnError::Deny {
            return self.accept_unchecked(pam, cause);
        }
        self.refuse_unchecked(pam, cause)
    }

    fn accept_unchecked(&self, pam: &mut impl PamHandler, cause: &str) -> PamResult<Verdict> {
        self.log_event(
            pam,
            LOG_WARNING,
            &format!("{} change allowed unchecked: {cause}", self.kind),
        );
        if !self.is_auditing() {
            pam.show_message(pam.translate_message(messages::UNCHECKED));
        }
        Ok(Verdict::Accept)
    }

    /// Ends the change, except in audit mode, which never blocks one.
    fn refuse_unchecked(&self, pam: &mut impl PamHandler, cause: &str) -> PamResult<Verdict> {
        if self.is_auditing() {
            return self.accept_unchecked(pam, cause);
        }
        self.log_event(pam, LOG_ERR, &format!("{} change refused: {cause}", self.kind));
        pam.show_message(pam.translate_message(messages::TRY_LATER));
        Err(PAM_TRY_AGAIN)
    }

    /// Whether the line has `audit`, or the configuration has `enforce = false`. An explicit
    /// `on_error=deny` overrides the latter.
    fn is_auditing(&self) -> bool {
        let is_disabled_in_config = || {
            load_fallback_policy(self.options.config_path.as_deref())
                .is_ok_and(|(policy, _)| !policy.enforce)
        };
        self.options.audit || (self.on_error != OnError::Deny && is_disabled_in_config())
    }

    /// Logs `message` with the account name. `LOG_DEBUG` needs the `debug` option.
    fn log_event(&self, pam: &mut impl PamHandler, priority: c_int, message: &str) {
        if priority == LOG_DEBUG && !self.options.debug {
            return;
        }
        let account = self.account.to_bytes();
        let escaped_account = account[..account.len().min(MAX_NAME_BYTES)].escape_ascii();
        pam.log_message(priority, &format!("account \"{escaped_account}\": {message}"));
    }
}

fn format_verdict(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Accept => "accept".into(),
        Verdict::Warn(refusal) => format!("accept despite {}", refusal.reason),
        Verdict::Refuse(refusal) => format!("refuse {}", refusal.reason),
    }
}
