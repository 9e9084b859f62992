//! What zipfctl shows in a terminal, and leaves behind there or in a core file.

use nix::pty::openpty;
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::wait_until;
use zipf_tests::generators::generate_zipf_batch;

#[test]
fn commands_that_read_passwords_disable_core_dumps() {
    let daemon = TestDaemon::new("");
    for args in [
        &["check", "--user", "u"][..],
        &["samba-check"],
        &["heimdal-check"],
        &["report", "-"],
        &["screen"],
    ] {
        let mut command = daemon.build_command("zipfctl");
        command.args(args).env("SAMBA_CPS_ACCOUNT_NAME", "u").stdin(Stdio::piped());
        let mut child = command.spawn().unwrap();
        wait_until("the soft and hard core limits are 0", || {
            let limits = fs::read_to_string(format!("/proc/{}/limits", child.id())).unwrap();
            let line = limits.lines().find(|line| line.starts_with("Max core")).unwrap();
            line.split_whitespace().skip(4).take(2).eq(["0", "0"])
        });
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}

#[test]
fn password_prompt_restores_echo_after_enter_and_ctrl_c() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    for (keys, expected_exit_code) in [("short\n", Some(1)), ("sho\x03", None)] {
        let pty = openpty(None, None).unwrap();
        let is_echoing = || tcgetattr(&pty.slave).unwrap().local_flags.contains(LocalFlags::ECHO);
        // A shell's background job inherits an ignored SIGINT.
        let (mut command, zipfctl) = (Command::new("env"), daemon.build_command("zipfctl"));
        command.arg("--default-signal=INT").arg(zipfctl.get_program()).args(zipfctl.get_args());
        command.args(["check", "--user", "u"]).stdin(pty.slave.try_clone().unwrap());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("echo is disabled", || !is_echoing());
        let mut master = File::from(pty.master.try_clone().unwrap());
        master.write_all(keys.as_bytes()).unwrap();
        assert_eq!(child.wait().unwrap().code(), expected_exit_code);
        assert!(is_echoing(), "{keys:?}");
    }
}

#[test]
fn file_names_reach_terminal_escaped() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let get_path = |name: &str| {
        daemon.get_path(&format!("{name}\u{1b}[2J\u{9b}\n")).to_str().unwrap().to_owned()
    };
    let [absent, list, backup, page] = ["absent", "list", "backup", "page"].map(get_path);
    fs::write(&list, "password\n".repeat(9)).unwrap();
    for args in [
        &["backup", &backup][..],
        &["backup", &list],
        &["restore", &absent],
        &["report", &absent],
        &["report", &list],
        &["report", &list, "--html", &page],
        &["compare", &list, &list],
        &["evaluate", &list],
        &["screen", &absent],
        &["list", "add", "name", &absent],
        &["doctor", "--pam-dir", &absent],
        &["attempts", "reset", &absent],
    ] {
        let output = daemon.run_zipfctl(args, "");
        let text = output.stdout + &output.stderr;
        assert!(!text.is_empty() && !text.contains(['\u{1b}', '\u{9b}']), "{args:?}: {text:?}");
    }
}

/// Starts zipfctl with its standard error on a terminal, and returns what that has received.
fn spawn_on_terminal(daemon: &TestDaemon, command_line: &str) -> (Child, Arc<Mutex<String>>) {
    let pty = openpty(None, None).unwrap();
    let mut command = daemon.build_command("zipfctl");
    command.args(command_line.split(' ')).current_dir(daemon.get_path("")).env("TERM", "xterm");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(pty.slave);
    let (child, text) = (command.spawn().unwrap(), Arc::new(Mutex::new(String::new())));
    let (mut master, shared_text) = (File::from(pty.master), text.clone());
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = master.read(&mut buffer) {
            shared_text.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..length]));
        }
    });
    (child, text)
}

#[test]
fn reading_shows_progress_only_on_terminal() {
    let daemon = TestDaemon::new("");
    let list = "dragon\ndragon\nmonkey\n";
    fs::write(daemon.get_path("list"), list).unwrap();
    for command_line in
        ["report -", "compare - list", "simulate -", "evaluate -", "screen", "list add name -"]
    {
        let mut command = daemon.build_command("zipfctl");
        command.args(command_line.split(' ')).current_dir(daemon.get_path("")).env("TERM", "xterm");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut piped_child = command.spawn().unwrap();
        let (mut child, text) = spawn_on_terminal(&daemon, command_line);
        wait_until("the progress bar appears", || {
            for child in [&mut piped_child, &mut child] {
                child.stdin.as_mut().unwrap().write_all(list.as_bytes()).unwrap();
            }
            std::thread::sleep(Duration::from_millis(20));
            text.lock().unwrap().contains("Reading")
        });
        assert!(child.wait().unwrap().success(), "{command_line}");
        let stderr = String::from_utf8(piped_child.wait_with_output().unwrap().stderr).unwrap();
        assert!(!stderr.contains("Reading") && !stderr.contains(['\r', '\u{1b}']), "{stderr:?}");
    }
}

#[test]
fn long_computations_show_progress_on_terminal() {
    let daemon = TestDaemon::new("");
    let rows = (1..=100_000).map(|frequency| format!("{frequency}\t{}\n", 1 + 100_000 / frequency));
    fs::write(
        daemon.get_path("spectrum"),
        format!("frequency\tpasswords\n{}", String::from_iter(rows)),
    )
    .unwrap();
    fs::write(daemon.get_path("list"), generate_zipf_batch(100_000, 1).replace(':', "")).unwrap();
    for (command_line, label) in [
        ("simulate --zipf 1000000,0.8 --users 100000000", "Simulating"),
        ("report spectrum --goodness", "Testing the fit"),
        ("compare spectrum spectrum", "Subsampling"),
        ("evaluate list --train list --rules", "Evaluating rules"),
    ] {
        let (mut child, text) = spawn_on_terminal(&daemon, command_line);
        wait_until(label, || text.lock().unwrap().contains(label));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}

#[test]
fn maintenance_shows_progress_while_it_waits_for_daemon() {
    let daemon = TestDaemon::start_daemon("");
    for (command_line, label) in [("rotate --yes", "Rotating"), ("backup backup.tar", "Saving")] {
        daemon.send_signal(Signal::SIGSTOP);
        let (mut child, text) = spawn_on_terminal(&daemon, command_line);
        wait_until(label, || text.lock().unwrap().contains(label));
        daemon.send_signal(Signal::SIGCONT);
        assert!(child.wait().unwrap().success(), "{command_line}");
    }
}
