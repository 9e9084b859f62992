//! One pam_zipf line's part in a password change: it gets the new password, has it checked, and
//! reports the result to the user.

#[cfg(test)]
mod tests;

use crate::handler::{CheckedPassword, PamHandler};
use crate::messages;
use crate::passwd_file::is_absent_from_passwd_file;
use crate::password_check::{PasswordChecker, SendCheck};
use crate::pwquality::PwqualityRules;
use libc::LOG_ERR;
use pam::constants::PamResultCode::{
    self, PAM_AUTHTOK_ERR, PAM_IGNORE, PAM_MAXTRIES, PAM_SUCCESS, PAM_TRY_AGAIN,
};
use pam::module::PamResult;
use std::panic::{AssertUnwindSafe, catch_unwind};
use zipf_client::{substitute_placeholder, translate_refusal};
use zipf_pam_config::{Lookahead, ModuleOptions, PamStack, StackType};
use zipf_proto::{Password, RefusalReason, Verdict};

/// Runs the update pass of a password change, and returns the module's result. On every failure,
/// a panic included, it clears `PAM_AUTHTOK`.
pub fn run_change(
    pam: &mut impl PamHandler,
    options: &ModuleOptions,
    send_check: SendCheck<'_>,
) -> PamResultCode {
    for option in &options.invalid_options {
        pam.log_message(LOG_ERR, &format!("ignoring the unknown or malformed option \"{option}\""));
    }
    let result = catch_unwind(AssertUnwindSafe(|| match pam.get_new_password() {
        Some(_) if options.precheck => Ok(PAM_SUCCESS),
        Some(password) => check_existing_password(pam, options, send_check, password),
        None if options.use_authtok => {
            pam.log_message(LOG_ERR, "use_authtok is set, but no earlier module set a password");
            if options.audit { Ok(PAM_IGNORE) } else { Err(PAM_AUTHTOK_ERR) }
        }
        None => run_prompt_loop(pam, options, send_check),
    }));
    result.unwrap_or(Err(PAM_AUTHTOK_ERR)).unwrap_or_else(|code| {
        // Under `required` the stack continues, and pam_unix would store the refused password.
        pam.clear_password();
        code
    })
}

/// Allows one attempt, because a second prompt would bypass the module that collected `password`.
fn check_existing_password(
    pam: &mut impl PamHandler,
    options: &ModuleOptions,
    send_check: SendCheck<'_>,
    password: Password,
) -> PamResult<PamResultCode> {
    let checker = PasswordChecker::new(pam, options, send_check)?;
    try_password(pam, Some(&checker), &PwqualityRules::default(), password)?
        .ok_or(PAM_AUTHTOK_ERR)?;
    show_override_notice(pam)?;
    Ok(PAM_SUCCESS)
}

fn run_prompt_loop(
    pam: &mut impl PamHandler,
    options: &ModuleOptions,
    send_check: SendCheck<'_>,
) -> PamResult<PamResultCode> {
    let lookahead = read_lookahead(pam, options);
    if options.precheck && lookahead.has_reprompting_module {
        return Ok(PAM_IGNORE);
    }
    // With no line to act for, a precheck still collects the password for the modules below.
    let check_options =
        if options.precheck { lookahead.next_zipf_options.as_ref() } else { Some(options) };
    let checker =
        check_options.map(|options| PasswordChecker::new(pam, options, send_check)).transpose()?;
    let mut pwquality = PwqualityRules::default();
    if !lookahead.pwquality_arguments.is_empty() {
        let account = pam.get_account()?;
        let is_local_account = !is_absent_from_passwd_file(pam, &account);
        pwquality =
            PwqualityRules::load_lines(pam, &lookahead.pwquality_arguments, is_local_account);
    }
    for _ in 0..options.max_attempts {
        let password = pam.prompt_password()?;
        if try_password(pam, checker.as_ref(), &pwquality, password)? {
            match pam.verify_password() {
                Err(PAM_TRY_AGAIN) => {}
                Err(code) => return Err(code),
                // A module between this line and the next can still refuse the password.
                Ok(()) if lookahead.next_zipf_options.is_some() => return Ok(PAM_SUCCESS),
                Ok(()) => return show_override_notice(pam).map(|()| PAM_SUCCESS),
            }
        }
        pam.clear_password();
    }
    Err(if options.max_attempts > 1 { PAM_MAXTRIES } else { PAM_AUTHTOK_ERR })
}

/// Returns an empty lookahead if the service's files cannot be read. That skips no check: each
/// later module still runs.
fn read_lookahead(pam: &impl PamHandler, options: &ModuleOptions) -> Lookahead {
    let load_stack = |service: &str| {
        PamStack::load_service(service, StackType::Password, &|name| pam.read_service_file(name))
    };
    let stack = load_stack(&String::from_utf8_lossy_owned(pam.get_service()));
    Lookahead::from_stack(&if stack.is_empty() { load_stack("other") } else { stack }, options)
}

/// Returns whether the change may continue with `password`, and shows the user why if it may not.
/// An error ends the change.
fn try_password(
    pam: &mut impl PamHandler,
    checker: Option<&PasswordChecker<'_>>,
    pwquality: &PwqualityRules,
    password: Password,
) -> PamResult<bool> {
    let account = pam.get_account()?;
    let pwquality_message =
        pwquality.check_password(&password, pam.get_old_password().as_ref(), &account);
    let verdict = match checker {
        Some(checker) => get_verdict(pam, checker, password, pwquality_message.is_some())?,
        None => None,
    };
    let refusal = verdict.as_ref().and_then(Verdict::get_refusal);
    let translate = |refusal| translate_refusal(refusal, |text| pam.translate_message(text));
    match (pwquality_message, &verdict) {
        (Some(message), _) => show_message(pam, messages::BAD_PASSWORD, &message),
        (None, None | Some(Verdict::Accept)) => return Ok(true),
        (None, Some(Verdict::Warn(refusal))) => {
            let explanation = translate(refusal);
            show_message(pam, messages::ROOT_WARNING, &explanation);
            return Ok(true);
        }
        (None, Some(Verdict::Refuse(refusal))) => {
            let explanation = translate(refusal);
            show_message(pam, messages::BAD_PASSWORD, &explanation);
            if refusal.reason != RefusalReason::RateLimited {
                pwquality
                    .describe_class_rules(pam)
                    .into_iter()
                    .for_each(|text| pam.show_message(text));
            }
        }
    }
    if let Some(refusal) = refusal.filter(|refusal| !refusal.help_text.is_empty()) {
        pam.show_message(refusal.help_text.clone().into_bytes());
    }
    // The daemon would refuse every other password too.
    if refusal.is_some_and(|refusal| refusal.reason == RefusalReason::RateLimited) {
        return Err(PAM_AUTHTOK_ERR);
    }
    Ok(false)
}

/// Returns the verdict to report, or `None` if this change has already let `password` through.
///
/// A password is checked, logged and counted once for each change, although chpasswd enters it at
/// every prompt and a stack can have several pam_zipf lines.
fn get_verdict(
    pam: &mut impl PamHandler,
    checker: &PasswordChecker<'_>,
    password: Password,
    is_refused_by_pwquality: bool,
) -> PamResult<Option<Verdict>> {
    let mut state = pam.get_change_state();
    if let Some(CheckedPassword { password: checked, options, verdict }) = &state.last_check
        && *checked == password
        && options.is_at_least_as_strict_as(checker.options)
    {
        return Ok(matches!(verdict, Verdict::Refuse(_)).then(|| verdict.clone()));
    }
    let last_refused_password = state.last_refused_password.clone();
    let verdict =
        checker.check_password(pam, &password, last_refused_password, is_refused_by_pwquality)?;
    match (&verdict, verdict.get_reason()) {
        (Verdict::Accept, _) => state.last_refused_password = None,
        (Verdict::Refuse(_), Some(RefusalReason::Popular | RefusalReason::Banned)) => {
            state.last_refused_password = Some(password.clone());
        }
        _ => {}
    }
    state.last_check = Some(CheckedPassword {
        password,
        options: checker.options.clone(),
        verdict: verdict.clone(),
    });
    pam.set_change_state(state)?;
    Ok(Some(verdict))
}

/// Tells root, once, that the password was accepted despite its warning.
fn show_override_notice(pam: &mut impl PamHandler) -> PamResult<()> {
    let mut state = pam.get_change_state();
    if let Some(CheckedPassword { verdict: verdict @ Verdict::Warn(_), .. }) = &mut state.last_check
    {
        *verdict = Verdict::Accept;
        show_message(pam, messages::ROOT_OVERRIDE, b"");
        pam.set_change_state(state)?;
    }
    Ok(())
}

/// Shows the translation of `template`, with `argument` substituted for `%s`.
fn show_message(pam: &mut impl PamHandler, template: &str, argument: &[u8]) {
    let translation = pam.translate_message(template);
    pam.show_message(substitute_placeholder(translation, b"%s", argument));
}
