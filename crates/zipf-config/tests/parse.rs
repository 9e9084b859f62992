//! Valid and invalid configuration files.

use std::path::Path;
use zipf_config::{Config, LoadedConfig};

fn parse_config(text: &str) -> (Config, Vec<String>) {
    let mut loaded = LoadedConfig::default();
    loaded.apply_text(text, Path::new("/etc/zipf/zipfd.toml"), Path::new("/etc/zipf"));
    (loaded.config, loaded.errors.iter().map(ToString::to_string).collect())
}

#[test]
fn empty_file_yields_defaults() {
    assert_eq!(parse_config(""), (Config::default(), Vec::new()));
}

#[test]
fn byte_order_mark_and_crlf_do_not_change_result() {
    let expected = parse_config("threshold = '1/10000'\nstate_dir = 'state'\n");
    assert_eq!(parse_config("\u{feff}threshold = 1e-4\r\n\r\nstate_dir = 'state'"), expected);
    assert_eq!(expected.0.paths.state_directory, Path::new("/etc/zipf/state"));
    assert!(expected.1.is_empty());
}

#[test]
fn error_names_line_omits_password_and_retains_other_settings() {
    for (line, expected) in [
        ("treshold = 0.1", "unknown key `treshold`"),
        ("threshold = 2", "at most 1"),
        ("mode = 'strict'", "\"threshold\" or \"metropolis\""),
        ("min_guesses = 1e6", "in plain digits"),
        ("site_words = 'initech'", "an array"),
        ("capacity = 0", "from 1 to 16777216"),
        ("hash_memory_kib = -1", "from 8 to"),
        ("min_length = 9", "duplicate"),
        ("help_text = \"Call us\\u001b[2J\"", "one line"),
        ("fleet_url = 'mysql://u:s3cret@h/d'", "postgresql://"),
        ("fleet_url = \"postgresql://u:s3cret@h/d", "string"),
    ] {
        let (config, errors) =
            parse_config(&format!("# comment\nmin_length = 15\n{line}\nattempts_per_day = 7\n"));
        assert!(errors[0].contains("line 3") && errors[0].contains(expected), "{errors:?}");
        assert!(!format!("{errors:?} {config:?}").contains("s3cret"), "{errors:?}");
        assert_eq!((config.policy.min_length, config.policy.attempts_per_day), (15, 7), "{line}");
    }
}

#[test]
fn unclosed_array_retains_following_settings() {
    let (config, errors) =
        parse_config("site_words = ['initech'\nenforce = false\nmin_length = 15");
    assert_eq!((config.policy.enforce, config.policy.min_length), (false, 15));
    assert!(!errors.is_empty());
}

#[test]
fn explicit_path_must_exist() {
    assert!(Config::load_files(Some(Path::new("/nonexistent/zipfd.toml"))).is_err());
}
