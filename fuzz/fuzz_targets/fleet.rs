//! What a host or an administrator parses of a fleet: a URL, a bundle, a manifest, a snapshot and
//! the totals.
#![no_main]

// These are private to a binary and to a library.
#[allow(dead_code)]
#[path = "../../zipfctl/src/commands/fleet/bundle.rs"]
mod bundle;
#[path = "../../crates/zipf-fleet/src/snapshot.rs"]
mod snapshot;

use bundle::Bundle;
use std::path::Path;
use std::sync::LazyLock;
use zipf_fleet::{DatabaseUrl, Manifest, SignedManifest, SigningKey, TlsFiles, Totals};
use zipf_sketch::{
    MAX_FALSE_POSITIVE_RATE, PopularityMode, PopularityPolicy, Threshold, UniformDraws,
};

static SIGNING_KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_seed(&[7; 32]));

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(url) = DatabaseUrl::parse(text, None) {
        let without_password = DatabaseUrl::parse(&url.format_without_password(), None);
        assert!(!without_password.is_ok_and(|url| url.has_password()));
        url.format_with_tls_files(&TlsFiles::default());
        url.format_for_role("role", Some("password"), "database").unwrap();
    }
    let public_key = SIGNING_KEY.get_public_key();
    assert!(SignedManifest(text.into()).verify_signature(&public_key).is_err());
    if let Ok(manifest) = serde_json::from_str::<Manifest>(text) {
        let signed = SIGNING_KEY.sign_manifest(&manifest);
        assert!(!signed.0.contains('\n'));
        assert_eq!(signed.verify_signature(&public_key), Ok(manifest));
    }
    if let Ok(bundle) = Bundle::parse_json(text.as_bytes(), Path::new("bundle")) {
        let reparsed =
            Bundle::parse_json(bundle.format_json().unwrap().as_bytes(), Path::new("bundle"));
        assert!(reparsed.unwrap() == bundle);
    }
    if let Some(generations) = snapshot::parse_snapshot(text) {
        let observation = generations.build_observation(u32::MAX, MAX_FALSE_POSITIVE_RATE);
        assert!(observation.noise_floor >= 1);
        for mode in [PopularityMode::Threshold, PopularityMode::Metropolis] {
            let policy = PopularityPolicy { mode, threshold: Threshold::from_denominator(4) };
            let draws = UniformDraws { acceptance: 0.5, reference: 0.5 };
            assert!(policy.is_popular(&observation, 0.0, draws));
        }
    }
    if let Ok(totals) = serde_json::from_str::<Totals>(text) {
        totals.decode_status().counters.changes.refused.sum_counts();
        totals.decode_stats(String::new(), 1).period.totals.refused.sum_counts();
    }
});
