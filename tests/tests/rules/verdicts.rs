//! The model-labelled cases beside the corpus, for the tests and the benchmark.

use std::fs;
use std::path::Path;
use std::process::Command;
use zipf_tests::process::{create_temp_directory, find_artifact, run_command};

/// Screens each row of `cases/verdicts.tsv` with its account, real name and site word. Returns the
/// number of rows, and the passwords whose verdict differs from the expected one.
pub fn find_mismatches(corpus_directory: &Path) -> (usize, Vec<String>) {
    let table = fs::read_to_string(corpus_directory.join("../cases/verdicts.tsv"))
        .expect("cannot read cases/verdicts.tsv");
    let directory = create_temp_directory();
    let config_path = directory.path().join("zipfd.toml");
    let rows: Vec<&str> = table.lines().skip(1).collect();
    let mut mismatches = Vec::new();
    for row in &rows {
        let fields: Vec<&str> = row.split('\t').collect();
        let [expected, account, real_name, site_word, password] = fields[..] else {
            panic!("expected 5 fields: {row}");
        };
        let site_words: Vec<&str> = site_word.split_terminator(',').collect();
        fs::write(&config_path, format!("state_dir = 'state'\nsite_words = {site_words:?}"))
            .expect("cannot write the configuration");
        let mut command = Command::new(find_artifact("zipfctl"));
        command.arg("--config").arg(&config_path);
        command.args(["screen", "--format", "plain", "--user", account, "--real-name", real_name]);
        if !run_command(&mut command, password).assert_success().starts_with(expected) {
            mismatches.push(password.to_owned());
        }
    }
    (rows.len(), mismatches)
}
