//! Any configuration, fleet policy or module argument yields settings, or errors that name an
//! existing line.
#![no_main]

use std::path::Path;
use zipf_config::{ConfigError, LoadedConfig, build_rule_set};
use zipf_pam_config::ModuleOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (text, path) = (String::from_utf8_lossy(input), Path::new("zipfd.toml"));
    let mut host_config = LoadedConfig::default();
    host_config.apply_text(&text, path, Path::new("/etc/zipf"));
    for loaded in [host_config, LoadedConfig::parse_fleet_policy(&text, path)] {
        for error in &loaded.errors {
            let ConfigError::Invalid { line_number, .. } = error else { panic!("{error}") };
            assert!((1..=text.split('\n').count()).contains(line_number), "{error}");
        }
        let policy = &loaded.config.policy;
        assert!(policy.threshold.compute_limit(1, u64::MAX) >= 1);
        build_rule_set(policy);
    }
    ModuleOptions::from_arguments(input.split(u8::is_ascii_whitespace));
});
