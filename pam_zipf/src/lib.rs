//! A PAM module that has zipfd check each new password, and optionally each password at login.
//!
//! It runs inside another program's setuid process, so it reads no environment variable, starts no
//! thread and keeps no connection. The user controls that process's signals and resource limits.

mod change_kind;
mod handler;
#[allow(unsafe_code)]
mod libpam;
mod login;
mod messages;
mod passwd_file;
mod password_change;
mod password_check;
mod pwquality;

use handler::{ChangeState, PamHandler};
use libpam::PamContext;
use pam::constants::{PamFlag, PamResultCode};
use pam::module::{PamHandle, PamHooks};
use std::ffi::CStr;
use std::panic::{self, AssertUnwindSafe};
use zipf_client::{Client, silence_panics};
use zipf_pam_config::ModuleOptions;

/// Marks the second of PAM's two passes. From `<security/pam_modules.h>`.
const PAM_UPDATE_AUTHTOK: PamFlag = 0x2000;

struct ZipfModule;

pam::pam_hooks!(ZipfModule);

impl PamHooks for ZipfModule {
    fn sm_authenticate(handle: &mut PamHandle, _: Vec<&CStr>, flags: PamFlag) -> PamResultCode {
        login::save_password(&mut PamContext::new(handle, flags));
        PamResultCode::PAM_IGNORE
    }

    fn acct_mgmt(handle: &mut PamHandle, args: Vec<&CStr>, flags: PamFlag) -> PamResultCode {
        silence_panics();
        let check_password = || {
            login::check_saved_password(&mut PamContext::new(handle, flags), &parse_options(&args))
        };
        panic::catch_unwind(AssertUnwindSafe(check_password)).unwrap_or(PamResultCode::PAM_IGNORE)
    }

    fn sm_chauthtok(handle: &mut PamHandle, args: Vec<&CStr>, flags: PamFlag) -> PamResultCode {
        let mut pam = PamContext::new(handle, flags);
        if flags & PAM_UPDATE_AUTHTOK == 0 {
            // An application can run several changes on one handle.
            let result = pam.set_change_state(ChangeState::default());
            return result.err().unwrap_or(PamResultCode::PAM_SUCCESS);
        }
        silence_panics();
        password_change::run_change(&mut pam, &parse_options(&args), &|options, request| {
            Client::new(&options.socket, options.timeout).check_password(request)
        })
    }
}

fn parse_options(args: &[&CStr]) -> ModuleOptions {
    ModuleOptions::from_arguments(args.iter().map(|arg| arg.to_bytes()))
}
