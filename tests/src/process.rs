//! Locates the built binaries, and runs programs.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The directory of the binaries under test: `ZIPF_BINARIES` if it is set, and otherwise Cargo's
/// output directory for `ZIPF_PROFILE` or this profile. The location of test executables is internal to Cargo, so
/// nothing is derived from it.
static ARTIFACT_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(directory) = std::env::var_os("ZIPF_BINARIES") {
        return std::path::absolute(directory).expect("ZIPF_BINARIES is empty");
    }
    let mut command = Command::new(env!("CARGO"));
    command.args(["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"]);
    let metadata = run_command(command.arg(env!("CARGO_MANIFEST_PATH")), "").parse_json();
    let target_directory = metadata["target_directory"].as_str().expect("cargo prints this key");
    let default_profile = if cfg!(debug_assertions) { "debug" } else { "release" };
    PathBuf::from(target_directory)
        .join(std::env::var("ZIPF_PROFILE").unwrap_or(default_profile.into()))
});

/// Returns the path of the executable or library `name`. Panics if it has not been built.
pub fn find_artifact(name: &str) -> PathBuf {
    let path = ARTIFACT_DIRECTORY.join(name);
    assert!(path.is_file(), "{} does not exist: run `cargo build --workspace`", path.display());
    path
}

#[derive(Debug)]
pub struct CommandOutput {
    /// -1 if a signal terminated the process.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Asserts exit status 0, and returns standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert_eq!(self.exit_code, 0, "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Parses standard output. Panics if it is not JSON.
    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Asserts a non-zero exit status, with `expected` in standard error.
    #[track_caller]
    pub fn assert_error_contains(&self, expected: &str) {
        assert!(
            self.exit_code > 0 && self.stderr.contains(expected),
            "expected {expected:?}: {self:?}"
        );
    }
}

/// Runs `command` to completion, with `input` on standard input.
pub fn run_command(command: &mut Command, input: impl AsRef<[u8]>) -> CommandOutput {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (mut stdin, input) = (child.stdin.take().expect("stdin is piped"), input.as_ref());
    let output = std::thread::scope(|scope| {
        // The result is ignored, because a program may stop reading early.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().expect("cannot wait for the child")
    });
    CommandOutput {
        exit_code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy_owned(output.stdout),
        stderr: String::from_utf8_lossy_owned(output.stderr),
    }
}

/// Runs zipfctl with the default configuration, regardless of the host's.
pub fn run_zipfctl(args: &[&str], input: impl AsRef<[u8]>) -> CommandOutput {
    run_command(
        Command::new(find_artifact("zipfctl"))
            .args(["--config", "/dev/null"])
            .args(args)
            .env("XDG_CONFIG_HOME", ARTIFACT_DIRECTORY.join("tmp")),
        input,
    )
}

/// Returns a temporary directory beside the binaries, which is on a real disk.
pub fn create_temp_directory() -> tempfile::TempDir {
    let parent = ARTIFACT_DIRECTORY.join("tmp");
    std::fs::create_dir_all(&parent).expect("the build directory is not writable");
    tempfile::tempdir_in(parent).expect("the build directory is not writable")
}
