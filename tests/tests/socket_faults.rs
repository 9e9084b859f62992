//! Malformed, stalled, unauthorized and flooding clients, and a log that nobody reads.

use nix::sys::signal::Signal;
use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use zipf_client::Client;
use zipf_proto::{
    ChangeKind, CheckRequest, Request, Response, ServerError, ServerErrorKind, read_frame,
    write_frame,
};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{FAST_HASH_CONFIG, create_check, wait_until};
use zipf_tests::generators::{generate_distinct_batch, generate_strong_password};
use zipf_tests::namespace::require_root;
use zipf_tests::pam::run_with_ids;
use zipf_tests::process::run_command;

const SOCKET_GID: u32 = 60000;
const MEMBER_UID: u32 = 60001;

fn read_error(stream: &UnixStream) -> ServerError {
    match read_frame(stream, 4096).unwrap() {
        Response::Error(error) => error,
        other => panic!("expected an error: {other:?}"),
    }
}

fn send_checks(daemon: &TestDaemon, checks: Vec<CheckRequest>) -> UnixStream {
    let stream = UnixStream::connect(daemon.get_socket_path()).unwrap();
    write_frame(&stream, &Request::Check(checks)).unwrap();
    stream
}

fn open_socket_to_group(daemon: &TestDaemon) {
    let socket = daemon.get_socket_path();
    fs::set_permissions(socket.parent().unwrap(), Permissions::from_mode(0o755)).unwrap();
    chown(&socket, None, Some(SOCKET_GID)).unwrap();
}

#[test]
fn malformed_request_gets_error_and_counts_nothing() {
    let daemon = TestDaemon::start_daemon("capacity = 1000");
    let encode_checks = |checks| {
        let mut bytes = Vec::new();
        write_frame(&mut bytes, &Request::Check(checks)).unwrap();
        bytes
    };
    let valid = encode_checks(vec![create_check("u", "password")]);
    let magic_and_version = &valid[..4];
    for (bytes, expected) in [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "malformed message"),
        ([magic_and_version, b"\x02\0\0\0\xff\xff"].concat(), "malformed message"),
        (b"ZPF\x09\x01\0\0\0\x01".to_vec(), "peer: 9"),
        ([magic_and_version, b"\xff\xff\xff\x7f"].concat(), "exceeds the limit"),
        (valid[..valid.len() - 1].to_vec(), "truncated"),
        (encode_checks(vec![create_check("", "password")]), "name is empty"),
        (encode_checks(vec![create_check("u", "password"); 4097]), "at most 4096"),
    ] {
        let mut stream = UnixStream::connect(daemon.get_socket_path()).unwrap();
        stream.write_all(&bytes).and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
        assert!(read_error(&stream).message.contains(expected), "{expected}");
    }
    assert_eq!(daemon.get_status()["choices"], 0);
}

#[test]
fn stalled_clients_delay_no_check_and_time_out() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let mut stalled =
        Vec::from_iter((0..200).map(|_| UnixStream::connect(daemon.get_socket_path()).unwrap()));
    stalled[0].write_all(b"ZPF").unwrap();
    assert_eq!(daemon.submit_password("u", &generate_strong_password(1)), None);
    // If the check had waited for them, they would have timed out first.
    assert!(!daemon.read_log().contains("timed out"));
    assert!(
        stalled.iter().all(|stream| read_error(stream).kind == ServerErrorKind::RequestTimeout)
    );
}

#[test]
#[ignore = "requires root"]
fn only_group_may_check_and_only_root_may_administer_requires_root() {
    require_root();
    let daemon = TestDaemon::start_high_limit_daemon("");
    open_socket_to_group(&daemon);
    let client = daemon.create_client();
    let submit_as_member = |groups: &[u32], kind| {
        let check = CheckRequest { kind, ..create_check("u", &generate_strong_password(1)) };
        run_with_ids(MEMBER_UID, MEMBER_UID, groups, || client.check_password(check))
            .map_err(|error| error.to_string())
    };
    assert!(
        submit_as_member(&[], ChangeKind::Voluntary).unwrap_err().contains("Permission denied")
    );
    fs::set_permissions(daemon.get_socket_path(), Permissions::from_mode(0o666)).unwrap();
    assert!(
        submit_as_member(&[], ChangeKind::Voluntary)
            .unwrap_err()
            .contains("uid 60001 is not allowed")
    );
    assert!(submit_as_member(&[7, SOCKET_GID], ChangeKind::Voluntary).is_ok());
    assert!(submit_as_member(&[SOCKET_GID], ChangeKind::Reset).unwrap_err().contains("only root"));
    run_with_ids(MEMBER_UID, MEMBER_UID, &[SOCKET_GID], || {
        assert!(client.open_backup().unwrap_err().to_string().contains("only root"));
        assert!(client.reset_attempts(b"u").unwrap_err().to_string().contains("only root"));
    });
}

#[test]
#[ignore = "requires root"]
fn flood_by_group_member_does_not_starve_root_requires_root() {
    require_root();
    // Each hash takes about 80 ms, so the flood is minutes of work, and a fair wait is one hash.
    let mut daemon = TestDaemon::new("capacity = 20000\nhash_passes = 4");
    daemon.start_process();
    open_socket_to_group(&daemon);
    let _streams = run_with_ids(MEMBER_UID, MEMBER_UID, &[SOCKET_GID], || {
        let send_batch = |batch_index| {
            let checks =
                (0..32).map(|index| create_check(&format!("m{batch_index}.{index}"), "password"));
            send_checks(&daemon, checks.collect())
        };
        Vec::from_iter((0..100).map(send_batch))
    });
    let client = Client::new(&daemon.get_socket_path(), Duration::from_secs(10));
    // The first could be queued before most of the flood. The second shares an account with it.
    for account in ["root", "m99.0"] {
        assert!(client.check_password(create_check(account, "short")).is_ok(), "{account}");
    }
}

#[test]
fn flood_of_one_account_is_bounded_and_does_not_starve_others() {
    let mut daemon = TestDaemon::new("capacity = 20000\nhash_passes = 20");
    daemon.start_process();
    let streams = Vec::from_iter(
        (0..400).map(|_| send_checks(&daemon, vec![create_check("flood", "password")])),
    );
    wait_until("the flood is rejected", || daemon.read_log().contains("already queued"));
    assert!(daemon.submit_password("other", "short").is_some());
    let log = daemon.read_log();
    let earlier_count =
        log.split("account=\"other\"").next().unwrap().matches("account=\"flood\"").count();
    assert!(earlier_count < 100, "{earlier_count} checks of the flood came first");
    drop(streams);
}

#[test]
fn unread_log_pipe_stops_no_verdict_and_is_reported() {
    let mut daemon =
        TestDaemon::new(&format!("{FAST_HASH_CONFIG}capacity = 20000\nmin_guesses = 0"));
    let (reader, writer) = io::pipe().unwrap();
    daemon.start_with_stderr(daemon.build_command("zipfd"), writer.into());
    // The lines exceed the pipe's 64 KiB and the daemon's 1 MiB buffer.
    let lines = generate_distinct_batch(0..4000).replace(':', &format!("{}:", "x".repeat(400)));
    assert_eq!(daemon.submit_batch(lines).lines().count(), 4000);
    let status = daemon.run_zipfctl(&["status"], "");
    assert!(status.exit_code == 1 && status.stdout.contains("cannot write the log"), "{status:?}");

    let mut log_lines = BufReader::new(reader).lines();
    assert!(log_lines.any(|line| line.unwrap().contains("log lines were dropped")));
    wait_until("the daemon is healthy", || daemon.get_status()["healthy"] == true);
    assert!(daemon.stop_process(Signal::SIGTERM).success());
}

#[test]
fn second_daemon_exits_and_leaves_first_running() {
    let (daemon, other) = (TestDaemon::start_high_limit_daemon(""), TestDaemon::new(""));
    run_command(&mut daemon.build_command("zipfd"), "")
        .assert_error_contains("locked by a running zipfd");
    let config = format!(
        "socket = {:?}\nstate_dir = 's'\nkey_file = 'k'\ncapacity = 10",
        daemon.get_socket_path()
    );
    fs::write(other.get_path("zipfd.toml"), config).unwrap();
    run_command(&mut other.build_command("zipfd"), "")
        .assert_error_contains("another zipfd is listening");
    assert_eq!(daemon.submit_password("u", &generate_strong_password(1)), None);
}

#[test]
fn zipfctl_reports_absent_daemon() {
    let daemon = TestDaemon::new("");
    for args in [&["status"][..], &["check", "--user", "u"], &["check", "--batch"], &["rotate"]] {
        let output = daemon.run_zipfctl(args, "u:password");
        assert!(output.exit_code == 2 && output.stderr.contains("is it running?"), "{output:?}");
    }
    for config in ["", "treshold = 1"] {
        daemon.write_config(config);
        assert!(
            daemon.run_zipfctl(&["status", "--prometheus"], "").stdout.ends_with("\nzipf_up 0\n")
        );
    }
}
