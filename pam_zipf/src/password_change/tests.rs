//! Password changes with a scripted user, for failures that the real libpam cannot produce on demand.

use super::*;
use crate::handler::{ChangeState, ShadowEntry};
use libc::c_int;
use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::io;
use zipf_client::ClientError;
use zipf_proto::{ChangeKind, CheckRequest};

const WEAK_PASSWORD: &str = "password123";
const STRONG_PASSWORD: &str = "velvet anchor tundra 58 lamp";

/// A user who enters `input` at every prompt. The default is a voluntary change of `anna`.
#[derive(Default)]
struct ScriptedHandler {
    input: &'static str,
    service: &'static str,
    has_expired_flag: bool,
    is_root: bool,
    shadow_entry: Option<ShadowEntry>,
    nss_errno: Option<i32>,
    passwd_file_errno: Option<i32>,
    is_verify_panicking: bool,
    token: Option<Password>,
    state: ChangeState,
    output: String,
    log: String,
}

impl PamHandler for ScriptedHandler {
    fn get_account(&mut self) -> PamResult<CString> {
        Ok(c"anna".into())
    }
    fn get_service(&self) -> Vec<u8> {
        self.service.into()
    }
    fn has_expired_flag(&self) -> bool {
        self.has_expired_flag
    }
    fn is_real_user_root(&self) -> bool {
        self.is_root
    }
    fn get_current_date(&self) -> u64 {
        20_000
    }
    fn get_shadow_entry(&mut self, _: &CStr) -> Option<ShadowEntry> {
        self.shadow_entry
    }
    fn get_gecos(&self, _: &CStr) -> io::Result<Option<Vec<u8>>> {
        self.nss_errno.map_or(Ok(None), |errno| Err(io::Error::from_raw_os_error(errno)))
    }
    fn read_passwd_file(&self) -> io::Result<Vec<u8>> {
        match self.passwd_file_errno {
            Some(errno) => Err(io::Error::from_raw_os_error(errno)),
            None => Ok(b"anna:x:1:1:Vexquil Norbrandt,,,:/:/bin/sh\n".into()),
        }
    }
    fn get_new_password(&self) -> Option<Password> {
        self.token.clone()
    }
    fn prompt_password(&mut self) -> PamResult<Password> {
        Ok(self.token.insert(Password::new(self.input.as_bytes())).clone())
    }
    fn verify_password(&mut self) -> PamResult<()> {
        assert!(!self.is_verify_panicking, "injected panic");
        Ok(())
    }
    fn clear_password(&mut self) {
        self.token = None;
    }
    fn read_service_file(&self, _: &str) -> Option<String> {
        None
    }
    fn get_old_password(&self) -> Option<Password> {
        None
    }
    fn get_change_state(&self) -> ChangeState {
        self.state.clone()
    }
    fn set_change_state(&mut self, state: ChangeState) -> PamResult<()> {
        self.state = state;
        Ok(())
    }
    fn translate_message(&self, english_text: &str) -> Vec<u8> {
        english_text.into()
    }
    fn show_message(&mut self, message: Vec<u8>) {
        self.output += &String::from_utf8_lossy_owned(message);
    }
    fn log_message(&mut self, _: c_int, message: &str) {
        self.log += message;
    }
}

impl ScriptedHandler {
    fn new(kind: ChangeKind, input: &'static str) -> Self {
        let has_expired_flag = kind == ChangeKind::Forced;
        Self { input, has_expired_flag, is_root: kind != ChangeKind::Voluntary, ..Self::default() }
    }

    /// Returns the module's result, and asserts that the token is set only after a success.
    fn run_module(&mut self, options: &str, send_check: SendCheck<'_>) -> PamResultCode {
        let arguments = ["config=/dev/null"].into_iter().chain(options.split_whitespace());
        let options = ModuleOptions::from_arguments(arguments.map(str::as_bytes));
        let code = run_change(self, &options, send_check);
        assert_eq!(self.token.is_some(), code == PAM_SUCCESS, "{}", self.log);
        code
    }
}

fn accept_check(_: &ModuleOptions, _: CheckRequest) -> Result<Verdict, ClientError> {
    Ok(Verdict::Accept)
}

fn fail_connection(errno: i32) -> Result<Verdict, ClientError> {
    Err(ClientError::Unreachable {
        socket: "/s".into(),
        cause: io::Error::from_raw_os_error(errno),
    })
}

#[test]
fn change_kind_depends_on_real_uid_flag_shadow_entry_and_service() {
    use ChangeKind::{EnforcedReset, Forced, Reset, Voluntary};
    let expired = Some(ShadowEntry { last_change_date: Some(0), ..ShadowEntry::default() });
    for (is_root, has_expired_flag, shadow_entry, service, options, expected) in [
        (false, true, None, "passwd", "", Voluntary),
        (false, true, Some(ShadowEntry::default()), "passwd", "", Voluntary),
        (false, true, expired, "su", "", Forced),
        (false, false, expired, "passwd", "", Forced),
        (true, true, None, "login", "", Forced),
        (true, false, expired, "passwd", "", Reset),
        (true, false, None, "passwd", "enforce_for_root", EnforcedReset),
        (true, false, None, "samba", "", Voluntary),
        (true, false, expired, "samba", "enforce_for_root", Voluntary),
    ] {
        let mut pam =
            ScriptedHandler { is_root, has_expired_flag, shadow_entry, service, ..<_>::default() };
        let actual = Cell::new(None);
        pam.run_module(options, &|_, request| {
            actual.set(Some(request.kind));
            Ok(Verdict::Accept)
        });
        assert_eq!(actual.get(), Some(expected), "{is_root} {has_expired_flag} {service}");
    }
}

#[test]
fn outage_result_depends_on_kind_and_on_error() {
    use ChangeKind::{EnforcedReset, Forced, Reset, Voluntary};
    // The expected results for a weak and a strong password.
    for (kind, options, expected) in [
        (Voluntary, "", [PAM_TRY_AGAIN, PAM_TRY_AGAIN]),
        (Voluntary, "on_error=rules", [PAM_AUTHTOK_ERR, PAM_SUCCESS]),
        (Forced, "", [PAM_AUTHTOK_ERR, PAM_SUCCESS]),
        (Forced, "on_error=allow", [PAM_SUCCESS, PAM_SUCCESS]),
        (Forced, "audit", [PAM_SUCCESS, PAM_SUCCESS]),
        (EnforcedReset, "enforce_for_root", [PAM_AUTHTOK_ERR, PAM_SUCCESS]),
        (Reset, "", [PAM_SUCCESS, PAM_SUCCESS]),
        (Reset, "on_error=deny", [PAM_TRY_AGAIN, PAM_TRY_AGAIN]),
    ] {
        let actual = [WEAK_PASSWORD, STRONG_PASSWORD].map(|password| {
            ScriptedHandler::new(kind, password)
                .run_module(options, &|_, _| fail_connection(libc::ECONNREFUSED))
        });
        assert_eq!(actual, expected, "{kind} {options}");
    }
}

#[test]
fn resource_limit_on_socket_refuses_change_despite_on_error_allow() {
    for kind in [ChangeKind::Voluntary, ChangeKind::Forced] {
        let mut pam = ScriptedHandler::new(kind, STRONG_PASSWORD);
        let code = pam.run_module("on_error=allow", &|_, _| fail_connection(libc::EMFILE));
        assert_eq!(code, PAM_TRY_AGAIN, "{kind}");
    }
}

#[test]
fn pwquality_refusal_during_outage_is_not_cached_as_acceptance() {
    let mut pam = ScriptedHandler::new(ChangeKind::Voluntary, STRONG_PASSWORD);
    let options = ModuleOptions::from_arguments([&b"config=/dev/null"[..]]);
    let checker =
        PasswordChecker::new(&mut pam, &options, &|_, _| fail_connection(libc::ENOENT)).unwrap();
    for is_refused_by_pwquality in [true, false] {
        let password = Password::new(STRONG_PASSWORD.as_bytes());
        let verdict = get_verdict(&mut pam, &checker, password, is_refused_by_pwquality);
        assert!(matches!(verdict, Ok(Some(Verdict::Refuse(_)))));
    }
}

#[test]
fn failed_account_lookup_skips_no_check() {
    for (nss_errno, passwd_file_errno) in [(Some(libc::ENOMEM), None), (None, Some(libc::EMFILE))] {
        for (kind, options, expected) in [
            (ChangeKind::Voluntary, "local_users_only on_error=allow", PAM_TRY_AGAIN),
            (ChangeKind::Forced, "", PAM_TRY_AGAIN),
            (ChangeKind::Reset, "", PAM_SUCCESS),
            (ChangeKind::Voluntary, "audit", PAM_SUCCESS),
        ] {
            let pam = ScriptedHandler::new(kind, STRONG_PASSWORD);
            let mut pam = ScriptedHandler { nss_errno, passwd_file_errno, ..pam };
            assert_eq!(pam.run_module(options, &accept_check), expected, "{kind} {options}");
            assert!(pam.log.contains("account lookup"), "{}", pam.log);
        }
    }
}

#[test]
fn real_name_comes_from_passwd_file_when_nss_omits_account() {
    let mut pam = ScriptedHandler::new(ChangeKind::Voluntary, STRONG_PASSWORD);
    let real_name = Cell::new(Vec::new());
    pam.run_module("", &|_, request| {
        real_name.set(request.real_name);
        Ok(Verdict::Accept)
    });
    assert_eq!(real_name.take(), b"Vexquil Norbrandt");
}

#[test]
fn panic_refuses_change_unless_auditing() {
    for kind in [ChangeKind::Voluntary, ChangeKind::Forced, ChangeKind::Reset] {
        for (options, expected) in [("on_error=allow", PAM_TRY_AGAIN), ("audit", PAM_SUCCESS)] {
            let mut pam = ScriptedHandler::new(kind, STRONG_PASSWORD);
            assert_eq!(
                pam.run_module(options, &|_, _| panic!("injected panic")),
                expected,
                "{kind}"
            );
            assert!(pam.log.contains("panicked"), "{}", pam.log);
            assert_eq!(pam.output.is_empty(), options == "audit");
        }
    }
}

#[test]
fn panic_outside_check_clears_token() {
    let pam = ScriptedHandler::new(ChangeKind::Voluntary, STRONG_PASSWORD);
    let mut pam = ScriptedHandler { is_verify_panicking: true, ..pam };
    assert_eq!(pam.run_module("", &accept_check), PAM_AUTHTOK_ERR);
}
