//! A private zipfd, with its configuration, key, state and log in one temporary directory.

use crate::generators::generate_distinct_batch;
use crate::process::{CommandOutput, create_temp_directory, find_artifact, run_command};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant, SystemTime};
use zipf_client::Client;
use zipf_proto::{
    ChangeKind, CheckRequest, LoginRequest, LoginVerdict, Password, RefusalReason, get_current_date,
};

/// Makes a hash take microseconds.
pub const FAST_HASH_CONFIG: &str = "hash_memory_kib = 8\nhash_passes = 1\n";

/// The number of submissions that [`TestDaemon::start_high_limit_daemon`] starts with.
pub const PRELOADED_COUNT: u64 = 30;

/// Every method panics on failure.
pub struct TestDaemon {
    process: Option<Child>,
    directory: tempfile::TempDir,
    /// Separate, because a socket's path is limited to 107 bytes.
    socket_directory: tempfile::TempDir,
}

impl TestDaemon {
    /// Writes the configuration, and starts no process.
    pub fn new(config: &str) -> Self {
        let socket_directory = tempfile::tempdir().expect("cannot create a temporary directory");
        let daemon = Self { process: None, directory: create_temp_directory(), socket_directory };
        daemon.write_config(config);
        daemon
    }

    /// Starts a daemon with [`FAST_HASH_CONFIG`].
    pub fn start_daemon(config: &str) -> Self {
        let mut daemon = Self::new(&format!("{FAST_HASH_CONFIG}{config}"));
        daemon.start_process();
        daemon
    }

    /// Starts a daemon whose limit is about [`PRELOADED_COUNT`], which noise never reaches. At the
    /// noise floor, 1 new password in 250 is refused, which would fail tests at random.
    pub fn start_high_limit_daemon(config: &str) -> Self {
        let daemon = Self::start_daemon(&format!("capacity = 20000\nthreshold = 1\n{config}"));
        daemon.submit_batch(generate_distinct_batch(0..PRELOADED_COUNT));
        daemon
    }

    /// Sends SIGHUP, and waits until the daemon has logged the result.
    pub fn reload_config(&self) {
        let count_reloads = || self.read_log().matches(" reloaded\n").count();
        let initial_count = count_reloads();
        self.send_signal(Signal::SIGHUP);
        wait_until("zipfd reloads", || count_reloads() > initial_count);
    }

    /// Replaces the configuration file with the private paths and `config`.
    pub fn write_config(&self, config: &str) {
        let socket = self.get_socket_path();
        let paths = format!("socket = {socket:?}\nstate_dir = 'state'\nkey_file = 'key/site.key'");
        fs::write(self.get_path("zipfd.toml"), format!("{paths}\n{config}\n"))
            .expect("cannot write");
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn get_socket_path(&self) -> PathBuf {
        self.socket_directory.path().join("zipfd.sock")
    }

    /// Returns a command for `zipfd` or `zipfctl` with this daemon's configuration.
    pub fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(find_artifact(program));
        command.arg("--config").arg(self.get_path("zipfd.toml"));
        command
    }

    /// Starts the daemon, and waits until it responds.
    pub fn start_process(&mut self) {
        self.start_with_command(self.build_command("zipfd"));
        let output = self.run_zipfctl(&["status"], "");
        assert!(output.exit_code < 2, "{}\n{}", output.stderr, self.read_log());
    }

    /// Starts the daemon through `command`, and waits until its socket accepts connections.
    pub fn start_with_command(&mut self, command: Command) {
        let log = File::options().create(true).append(true).open(self.get_path("log"));
        self.start_with_stderr(command, log.expect("cannot open the log").into());
    }

    /// Like [`Self::start_with_command`], but the log goes to `stderr`.
    pub fn start_with_stderr(&mut self, mut command: Command, stderr: Stdio) {
        assert!(self.process.is_none(), "zipfd is already running");
        self.process = Some(command.stderr(stderr).spawn().expect("cannot start zipfd"));
        wait_until("zipfd listens", || {
            let status =
                self.process.as_mut().and_then(|child| child.try_wait().expect("cannot wait"));
            assert!(status.is_none(), "zipfd exited: {}", self.read_log());
            UnixStream::connect(self.get_socket_path()).is_ok()
        });
    }

    pub fn get_pid(&self) -> u32 {
        self.process.as_ref().expect("zipfd is not running").id()
    }

    pub fn send_signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.get_pid() as i32), signal).expect("cannot signal zipfd");
    }

    /// Sends `signal`, and waits for the daemon to exit.
    pub fn stop_process(&mut self, signal: Signal) -> ExitStatus {
        self.send_signal(signal);
        self.process.take().expect("zipfd is not running").wait().expect("cannot wait for zipfd")
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy_owned(fs::read(self.get_path("log")).unwrap_or_default())
    }

    pub fn run_zipfctl(&self, args: &[&str], input: impl AsRef<[u8]>) -> CommandOutput {
        run_command(self.build_command("zipfctl").args(args), input)
    }

    /// Returns the output of `zipfctl status --json`.
    pub fn get_status(&self) -> serde_json::Value {
        self.run_zipfctl(&["status", "--json"], "").parse_json()
    }

    pub fn create_client(&self) -> Client {
        Client::new(&self.get_socket_path(), Duration::from_mins(1))
    }

    /// Submits a voluntary change, and returns the reason if it is refused.
    pub fn submit_password(&self, account: &str, password: &str) -> Option<RefusalReason> {
        self.submit_check(create_check(account, password))
    }

    /// Returns the reason if `check` is refused.
    pub fn submit_check(&self, check: CheckRequest) -> Option<RefusalReason> {
        self.create_client().check_password(check).expect("no verdict").get_reason()
    }

    pub fn submit_login(&self, request: LoginRequest) -> LoginVerdict {
        self.create_client().check_login(request).expect("no verdict")
    }

    /// Runs `zipfctl check --batch` on `account:password` lines, and returns its output.
    #[track_caller]
    pub fn submit_batch(&self, lines: impl AsRef<[u8]>) -> String {
        self.run_zipfctl(&["check", "--batch"], lines).assert_success()
    }
}

impl Drop for TestDaemon {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.stop_process(Signal::SIGKILL);
        }
    }
}

/// Returns the request for a voluntary change.
pub fn create_check(account: &str, password: &str) -> CheckRequest {
    CheckRequest::new(
        account.as_bytes(),
        b"test",
        ChangeKind::Voluntary,
        Password::new(password.as_bytes()),
    )
}

/// Returns the request for an interactive login `day` days from today, with a password set long ago.
pub fn create_login(account: &str, password: &str, day: u32) -> LoginRequest {
    LoginRequest {
        check: CheckRequest {
            kind: ChangeKind::Login { change_date: Some(1) },
            ..create_check(account, password)
        },
        date: get_current_date() + day,
        display_deadline: Some(SystemTime::now() + Duration::from_hours(1)),
        can_change_password: true,
    }
}

/// Polls `condition`. The one-minute timeout only turns a hang into a failure.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
