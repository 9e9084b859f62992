//! Calls the real libpam with a private configuration directory and a scripted conversation.

use crate::namespace::require_root;
use crate::process::{create_temp_directory, find_artifact};
use libc::{c_char, c_int, c_void};
use nix::unistd::geteuid;
use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::LazyLock;

// The `PAM_*` constants of `<security/_pam_types.h>`.
pub const SUCCESS: i32 = 0;
pub const MAXTRIES: i32 = 11;
pub const AUTHTOK_ERR: i32 = 20;
pub const TRY_AGAIN: i32 = 24;
const CONV_ERR: c_int = 19;
const PROMPT_ECHO_OFF: c_int = 1;
const CHANGE_EXPIRED_AUTHTOK: c_int = 0x20;
const SILENT: c_int = 0x8000;

const NOBODY_UID: u32 = 65534;

/// The program that calls `pam_chauthtok`. The last three require root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallerKind {
    /// A user's `passwd`.
    User,
    /// A user's `passwd -q`, which passes `PAM_SILENT`.
    SilentUser,
    /// A user's `passwd -k`, which passes `PAM_CHANGE_EXPIRED_AUTHTOK`.
    UserWithExpiredFlag,
    /// A login program, for a user whose password has expired.
    Expired,
    /// Root's `passwd USER`.
    Root,
    /// smbd, with `unix password sync`.
    Samba,
}

/// The record of one PAM transaction.
#[derive(Debug, Default)]
pub struct Conversation {
    /// The return code.
    pub code: i32,
    pub prompts: Vec<String>,
    pub messages: Vec<String>,
    responses: VecDeque<CString>,
}

impl Conversation {
    pub fn has_message(&self, substring: &str) -> bool {
        self.messages.iter().any(|message| message.contains(substring))
    }
}

/// Returns a `password` line for the built module. Unless `options` has `config=`, the module's
/// stateless rules use the default configuration, not this host's.
pub fn format_module_line(control: &str, socket: &Path, options: &str) -> String {
    let module = find_artifact("libpam_zipf.so");
    let (module, socket) = (module.display(), socket.display());
    format!("password {control} {module} [socket={socket}] config=/dev/null {options}\n")
}

/// A PAM configuration directory in which the services of all callers have the same stack.
pub struct TestStack {
    directory: tempfile::TempDir,
}

impl TestStack {
    pub fn new(lines: &str) -> Self {
        let directory = create_temp_directory();
        // libpam logs an error if the fallback service `other` is absent.
        for (service, text) in
            [("passwd", lines), ("login", lines), ("samba", lines), ("other", "")]
        {
            std::fs::write(directory.path().join(service), text)
                .expect("the directory is writable");
        }
        Self { directory }
    }

    /// Returns a stack whose only line is a `requisite` pam_zipf.
    pub fn with_module(socket: &Path, options: &str) -> Self {
        Self::new(&format_module_line("requisite", socket, options))
    }

    /// Calls `pam_chauthtok` for `account`, and enters `responses` at the prompts, in order.
    pub fn change_password(
        &self,
        caller: CallerKind,
        account: impl AsRef<[u8]>,
        responses: &[impl AsRef<[u8]>],
    ) -> Conversation {
        self.call_functions(&["pam_chauthtok"], caller, account, responses)
    }

    /// Calls `pam_authenticate` and `pam_acct_mgmt` as root, whatever the former returns.
    pub fn log_in(&self, account: &str, password: &str) -> Conversation {
        self.call_functions(
            &["pam_authenticate", "pam_acct_mgmt"],
            CallerKind::Root,
            account,
            &[password],
        )
    }

    fn call_functions(
        &self,
        function_names: &[&str],
        caller: CallerKind,
        account: impl AsRef<[u8]>,
        responses: &[impl AsRef<[u8]>],
    ) -> Conversation {
        let to_c_string = |bytes: &[u8]| CString::new(bytes).expect("PAM strings have no NUL");
        let responses = responses.iter().map(|response| to_c_string(response.as_ref())).collect();
        let mut conversation = Conversation { responses, ..Conversation::default() };
        let account = to_c_string(account.as_ref());
        let directory = to_c_string(self.directory.path().as_os_str().as_bytes());
        let (service, flags, real_uid) = match caller {
            CallerKind::User => (c"passwd", 0, NOBODY_UID),
            CallerKind::SilentUser => (c"passwd", SILENT, NOBODY_UID),
            CallerKind::UserWithExpiredFlag => (c"passwd", CHANGE_EXPIRED_AUTHTOK, NOBODY_UID),
            CallerKind::Expired => (c"login", CHANGE_EXPIRED_AUTHTOK, 0),
            CallerKind::Root => (c"passwd", 0, 0),
            CallerKind::Samba => (c"samba", SILENT, 0),
        };
        if real_uid == 0 {
            require_root();
        }
        // As in the setuid passwd, only the real uid is the user's.
        run_with_ids(real_uid, 0, &[], || {
            run_transaction(
                function_names,
                &directory,
                service,
                &account,
                flags,
                &mut conversation,
            );
        });
        conversation
    }
}

/// Runs `action` with these user and group IDs on the current thread. Without root, it runs with
/// the process's own IDs.
pub fn run_with_ids<T>(
    real_id: u32,
    effective_id: u32,
    groups: &[u32],
    action: impl FnOnce() -> T,
) -> T {
    if !geteuid().is_root() {
        return action();
    }
    set_thread_ids(real_id, effective_id, groups);
    let result = action();
    set_thread_ids(0, 0, &[]);
    result
}

/// Uses raw system calls, because libc's wrappers change every thread. The saved IDs remain 0.
fn set_thread_ids(real_id: u32, effective_id: u32, groups: &[u32]) {
    // SAFETY: `groups` is readable for its length, and the other arguments are integers.
    let status = unsafe {
        libc::syscall(libc::SYS_setresuid, 0, 0, 0)
            | libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr())
            | libc::syscall(libc::SYS_setresgid, real_id, effective_id, 0)
            | libc::syscall(libc::SYS_setresuid, real_id, effective_id, 0)
    };
    assert_eq!(status, 0, "cannot set the thread's IDs to {real_id} and {effective_id}");
}

#[repr(C)]
struct PamMessage {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct PamResponse {
    text: *mut c_char,
    return_code: c_int,
}

#[repr(C)]
struct PamConv {
    callback: ConversationFn,
    data: *mut Conversation,
}

type Handle = *mut c_void;
type ConversationFn = unsafe extern "C" fn(
    c_int,
    *const &PamMessage,
    &mut *mut PamResponse,
    &mut Conversation,
) -> c_int;
type StartFn = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    &PamConv,
    *const c_char,
    &mut Handle,
) -> c_int;
type HandleFn = unsafe extern "C" fn(Handle, c_int) -> c_int;

/// Calls each of `function_names` on one handle, and records the last return code.
fn run_transaction(
    function_names: &[&str],
    directory: &CStr,
    service: &CStr,
    account: &CStr,
    flags: c_int,
    conversation: &mut Conversation,
) {
    static LIBPAM: LazyLock<libloading::Library> = LazyLock::new(|| {
        // SAFETY: libpam's initializers have no preconditions.
        unsafe { libloading::Library::new("libpam.so.0") }.expect("libpam is installed")
    });
    let conv = PamConv { callback: handle_message, data: conversation };
    let mut handle = ptr::null_mut();
    // SAFETY: the types are those of libpam's headers, and all arguments outlive the handle.
    conversation.code = unsafe {
        let start = LIBPAM.get::<StartFn>(b"pam_start_confdir").expect("Linux-PAM 1.4 or later");
        let end = LIBPAM.get::<HandleFn>(b"pam_end").expect("libpam exports it");
        let status =
            start(service.as_ptr(), account.as_ptr(), &conv, directory.as_ptr(), &mut handle);
        assert_eq!(status, SUCCESS);
        let mut code = SUCCESS;
        for &name in function_names {
            code = LIBPAM.get::<HandleFn>(name).expect("libpam exports it")(handle, flags);
        }
        end(handle, code);
        code
    };
}

/// The conversation callback. It fails with `PAM_CONV_ERR` when no response remains.
///
/// # Safety
///
/// `messages` has `message_count` elements, and the caller frees `responses`.
unsafe extern "C" fn handle_message(
    message_count: c_int,
    messages: *const &PamMessage,
    responses: &mut *mut PamResponse,
    conversation: &mut Conversation,
) -> c_int {
    assert_eq!(message_count, 1, "Linux-PAM's modules send one message at a time");
    // SAFETY: `messages` has one element, whose text is a C string. The caller frees both
    // allocations.
    unsafe {
        let message = *messages;
        let text = CStr::from_ptr(message.text).to_string_lossy().into_owned();
        let mut response_text = ptr::null_mut();
        if message.style == PROMPT_ECHO_OFF {
            conversation.prompts.push(text);
            let Some(response) = conversation.responses.pop_front() else { return CONV_ERR };
            response_text = libc::strdup(response.as_ptr());
        } else {
            conversation.messages.push(text);
        }
        *responses = libc::malloc(size_of::<PamResponse>()).cast();
        responses.write(PamResponse { text: response_text, return_code: 0 });
    }
    SUCCESS
}
