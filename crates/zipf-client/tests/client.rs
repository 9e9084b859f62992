//! The client against mock daemons, and its fallback.

use std::assert_matches;
use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;
use zipf_client::{
    Client, ClientError, ErrorAction, evaluate_stateless_rules, load_fallback_policy,
    select_error_action,
};
use zipf_proto::{
    ChangeKind, CheckRequest, FrameError, MAX_REQUEST_BYTES, OnError, Password, RefusalReason,
    Request, Response, ServerErrorKind, read_frame, write_frame,
};

fn create_check(password: &str) -> CheckRequest {
    CheckRequest::new(b"user", b"test", ChangeKind::Forced, Password::new(password.as_bytes()))
}

/// Returns a client of a daemon that reads one request and then calls `respond`.
fn start_mock_daemon(
    timeout: Duration,
    respond: impl FnOnce(UnixStream) + Send + 'static,
) -> Client {
    let directory = tempfile::tempdir().unwrap();
    let client = Client::new(&directory.path().join("socket"), timeout);
    let listener = UnixListener::bind(&client.socket).unwrap();
    std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        drop(directory);
        read_frame::<Request>(&stream, MAX_REQUEST_BYTES).unwrap();
        respond(stream);
    });
    client
}

#[test]
fn slow_response_cannot_extend_timeout() {
    let client = start_mock_daemon(Duration::from_millis(200), |mut stream| {
        let mut frame = Vec::new();
        write_frame(&mut frame, &vec![0u8; 60_000]).unwrap();
        for byte in frame {
            if stream.write_all(&[byte]).is_err() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    let result = client.check_password(create_check("password"));
    assert_matches!(result, Err(ClientError::Transport(FrameError::TimedOut)));
}

#[test]
fn backup_stream_is_complete_or_fails() {
    let read_backup = |content: &'static str| {
        let client = start_mock_daemon(Duration::from_mins(1), move |mut stream| {
            write_frame(&stream, &Response::Backup { byte_count: 5 }).unwrap();
            stream.write_all(content.as_bytes()).unwrap();
        });
        io::read_to_string(client.open_backup().unwrap())
    };
    assert_eq!(read_backup("state").unwrap(), "state");
    assert_eq!(read_backup("state and more").unwrap(), "state");
    assert!(read_backup("stat").unwrap_err().to_string().contains("truncated"));
}

#[test]
fn caller_induced_error_refuses_forced_change_under_every_policy() {
    let connect_error = |code| ClientError::Unreachable {
        socket: "socket".into(),
        cause: io::Error::from_raw_os_error(code),
    };
    let induced_errors = [
        connect_error(libc::EMFILE),
        connect_error(libc::ENOMEM),
        ClientError::Server(ServerErrorKind::RequestTimeout.with_message("")),
        ClientError::Server(ServerErrorKind::AccountBusy.with_message("")),
    ];
    for (on_error, outage_action) in [
        (OnError::DenyVoluntary, ErrorAction::EvaluateRules),
        (OnError::Rules, ErrorAction::EvaluateRules),
        (OnError::Allow, ErrorAction::Accept),
        (OnError::Deny, ErrorAction::Refuse),
    ] {
        let select = |kind, error| select_error_action(on_error, kind, error);
        let outage = connect_error(libc::ECONNREFUSED);
        assert_eq!(select(ChangeKind::Forced, &outage), outage_action);
        for error in &induced_errors {
            assert_eq!(select(ChangeKind::Forced, error), ErrorAction::Refuse, "{error}");
            assert_eq!(select(ChangeKind::Reset, error), outage_action, "{error}");
        }
    }
}

#[test]
fn fallback_applies_valid_settings_of_invalid_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let evaluate = |settings: &str, password| {
        std::fs::write(&file, settings).unwrap();
        let (policy, errors) = load_fallback_policy(Some(file.path())).unwrap();
        (evaluate_stateless_rules(&create_check(password), &policy).get_reason(), errors.len())
    };
    let settings = "treshold = 1\nmin_length = 15\n";
    assert_eq!(evaluate(settings, "vK7#q2Lz9x"), (Some(RefusalReason::TooShort), 1));
    assert_eq!(evaluate(settings, "vK7#q2Lz9xw4Rb%T"), (None, 1));
    assert_eq!(evaluate("", "Summer2026!"), (Some(RefusalReason::Guessable), 0));
    assert_eq!(evaluate("enforce = false", "Summer2026!"), (None, 0));
}
