//! Runs the real `passwd`, `chpasswd` and `su` in a mount namespace with a private `/etc` and
//! syslog socket.

use crate::process::{CommandOutput, run_command};
use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

/// The initial password of every account.
pub const OLD_PASSWORD: &str = "the old one, 7 times";

/// Mounts the directory `$0` over `/etc` and `/dev`, then executes the remaining arguments.
const MOUNT_SCRIPT: &str = r#"set -e
    mount -t overlay overlay -o "lowerdir=/etc,upperdir=$0/etc,workdir=$0/work" /etc
    for node in null urandom; do touch "$0/dev/$node"; mount --bind "/dev/$node" "$0/dev/$node"; done
    mount --rbind "$0/dev" /dev
    exec "$@""#;

/// Panics unless the effective user is root.
#[track_caller]
pub fn require_root() {
    assert!(nix::unistd::geteuid().is_root(), "this test requires root");
}

/// Has the accounts root and `user1` to `user6`. The users' real name is Vexquil Norbrandt.
pub struct Namespace {
    directory: tempfile::TempDir,
    syslog_socket: UnixDatagram,
}

impl Namespace {
    /// Inserts `password_lines` above pam_unix in each service. Panics without root.
    pub fn new(password_lines: &str) -> Self {
        require_root();
        let directory = tempfile::tempdir().expect("the temporary directory is writable");
        for name in ["etc/pam.d", "etc/security", "work", "dev"] {
            fs::create_dir_all(directory.path().join(name)).expect("the directory is writable");
        }
        let syslog_socket =
            UnixDatagram::bind(directory.path().join("dev/log")).expect("the path fits sun_path");
        syslog_socket.set_nonblocking(true).expect("the socket is open");
        let namespace = Self { directory, syslog_socket };

        let mut passwd = String::from("root:x:0:0::/:/bin/sh\n");
        let mut shadow = String::from("root:*:20000:0:99999:7:::\n");
        let mut chpasswd_input = String::new();
        for index in 1..=6 {
            passwd += &format!("user{index}:x:6000{index}:60000:Vexquil Norbrandt,,,:/:/bin/sh\n");
            shadow += &format!("user{index}:*:20000:0:99999:7:::\n");
            chpasswd_input += &format!("user{index}:{OLD_PASSWORD}\n");
        }
        namespace.write_etc_file("passwd", &passwd);
        namespace.write_etc_file("shadow", &shadow);
        namespace.write_etc_file("pam.d/chpasswd", "password required pam_unix.so yescrypt\n");
        namespace.run_as_root(&["chpasswd"], &chpasswd_input).assert_success();

        let stack = format!(
            "auth required pam_unix.so nodelay\n\
             account required pam_unix.so\n\
             session required pam_permit.so\n\
             {password_lines}password required pam_unix.so use_authtok yescrypt\n"
        );
        for service in ["passwd", "chpasswd", "su"] {
            namespace.write_etc_file(&format!("pam.d/{service}"), &stack);
        }
        namespace.drain_syslog();
        namespace
    }

    /// Creates or replaces `/etc/NAME` in the namespace.
    pub fn write_etc_file(&self, name: &str, text: &str) {
        let path = self.directory.path().join("etc").join(name);
        fs::write(path, text).expect("the directory is writable");
    }

    pub fn read_shadow(&self) -> String {
        fs::read_to_string(self.directory.path().join("etc/shadow")).expect("`new` wrote the file")
    }

    /// Returns the messages that were logged since the previous call, ASCII-escaped, one per line.
    pub fn drain_syslog(&self) -> String {
        let (mut buffer, mut log) = ([0; 4096], String::new());
        while let Ok(length) = self.syslog_socket.recv(&mut buffer) {
            log += &format!("{}\n", buffer[..length].escape_ascii());
        }
        log
    }

    pub fn run_as_root(&self, command: &[&str], input: &str) -> CommandOutput {
        let mut unshare = Command::new("unshare");
        unshare.args(["--mount", "--net", "sh", "-c", MOUNT_SCRIPT]).arg(self.directory.path());
        run_command(unshare.args(command).env("LC_ALL", "C"), input)
    }

    /// Runs `command` as `user`, with `input_lines` on standard input.
    pub fn run_as_user(&self, user: &str, command: &[&str], input_lines: &[&str]) -> CommandOutput {
        let setpriv = ["setpriv", "--reuid", user, "--regid", "60000", "--clear-groups"];
        self.run_as_root(&[&setpriv, command].concat(), &(input_lines.join("\n") + "\n"))
    }

    /// Returns whether `su` accepts `password` for `user`.
    pub fn verify_login(&self, user: &str, password: &str) -> bool {
        self.run_as_user("user6", &["su", user, "-c", "true"], &[password]).exit_code == 0
    }
}
