//! The password checkers, each as a shell command that prints one verdict for each line of `$1`.

use std::fs;
use std::path::Path;
use zipf_tests::measure::{Measurement, measure_shell_command};
use zipf_tests::process::{create_temp_directory, find_artifact};

pub struct Checker {
    pub name: String,
    command_line: String,
    directory: tempfile::TempDir,
}

fn format_library_export(peers_directory: &Path) -> String {
    format!("export LD_LIBRARY_PATH=$(dirname {peers_directory:?}/usr/lib/*/libcrack.so.2)")
}

impl Checker {
    /// `zipfctl screen` on one thread, with the TOML `config` and no lists.
    pub fn create_screen(name: &str, config: &str) -> Self {
        let directory = create_temp_directory();
        let config_path = directory.path().join("zipfd.toml");
        fs::write(&config_path, format!("state_dir = 'state'\n{config}")).expect("cannot write");
        let command_line = format!(
            "RAYON_NUM_THREADS=1 {:?} --config {config_path:?} screen --format plain \"$1\"",
            find_artifact("zipfctl")
        );
        Self { name: name.into(), command_line, directory }
    }

    /// The library behind pam_pwquality, with the dictionary that Debian builds for it.
    pub fn create_pwquality(peers_directory: &Path) -> Self {
        let (directory, export) = (create_temp_directory(), format_library_export(peers_directory));
        let dictionary = directory.path().join("dictionary");
        let pack = "sh sbin/cracklib-format share/dict/* | sbin/cracklib-packer";
        measure_shell_command(
            &format!("{export}; cd {peers_directory:?}/usr && {pack} {dictionary:?}"),
            &[],
        );
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/rules/pwquality.py");
        let command_line = format!("{export}; python3 {script:?} {dictionary:?} <\"$1\"");
        Self { name: "pam_pwquality".into(), command_line, directory }
    }

    pub fn create_passwdqc(peers_directory: &Path) -> Self {
        let export = format_library_export(peers_directory);
        let command_line =
            format!("{export}; {peers_directory:?}/usr/bin/pwqcheck -1 --multi <\"$1\"");
        Self { name: "passwdqc".into(), command_line, directory: create_temp_directory() }
    }

    /// Returns whether each password is accepted, and the time and memory of the run.
    pub fn check_passwords(&self, passwords: &[impl AsRef<[u8]>]) -> (Vec<bool>, Measurement) {
        let paths = ["passwords", "verdicts"].map(|name| self.directory.path().join(name));
        let lines = passwords.iter().flat_map(|password| [password.as_ref(), b"\n"]);
        fs::write(&paths[0], Vec::from_iter(lines).concat()).expect("cannot write the passwords");
        let arguments = paths.each_ref().map(|path| path.to_str().expect("the path is UTF-8"));
        let measurement =
            measure_shell_command(&format!("{} >\"$2\"", self.command_line), &arguments);
        let verdicts = fs::read(&paths[1]).expect("cannot read the verdicts");
        let is_accepted: Vec<bool> = verdicts
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| line.starts_with(b"accept") || line.starts_with(b"OK"))
            .collect();
        assert_eq!(is_accepted.len(), passwords.len(), "verdict count of {}", self.name);
        (is_accepted, measurement)
    }

    /// Returns the accepted `passwords`, in order.
    pub fn filter_accepted<T: AsRef<[u8]>>(&self, passwords: Vec<T>) -> Vec<T> {
        let (is_accepted, _) = self.check_passwords(&passwords);
        let pairs = passwords.into_iter().zip(is_accepted);
        pairs.filter(|(_, is_accepted)| *is_accepted).map(|(password, _)| password).collect()
    }

    pub fn measure_refusal_percent(&self, passwords: &[impl AsRef<[u8]>]) -> f64 {
        let accepted_count = self.filter_accepted(passwords.iter().collect()).len();
        100.0 * (1.0 - accepted_count as f64 / passwords.len() as f64)
    }
}
