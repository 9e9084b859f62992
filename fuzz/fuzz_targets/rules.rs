//! Any password in any context has a finite guess number, with which the rules' verdict agrees.
#![no_main]

use zipf_proto::RefusalReason::{Guessable, Similar};
use zipf_rules::{HIGH_ENTROPY_GUESSES, RuleConfig, RuleInput, RuleSet};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Line feeds separate the fields.
    let Some((&option_bits, text)) = input.split_first() else { return };
    let mut fields = text.split(|&byte| byte == b'\n');
    let [password, account, real_name, refused_password, site_word, host_name] =
        std::array::from_fn(|_| fields.next().unwrap_or_default());
    let min_guesses = 1 << (option_bits & 63);
    let mut rules = RuleSet::new(RuleConfig {
        min_length: 0,
        min_guesses,
        site_words: vec![String::from_utf8_lossy(site_word).into()],
        host_name: String::from_utf8_lossy(host_name).into(),
    });
    let last_refused_password = Some(refused_password).filter(|bytes| !bytes.is_empty());
    let year = [2027, 1970, 0, 9999][usize::from(option_bits >> 6)];
    let input = RuleInput { password, account, real_name, last_refused_password, year };

    let guesses = rules.estimate_strength(&input).guesses;
    assert!(guesses.is_finite() && guesses >= 1.0, "{guesses}");
    let result = rules.evaluate_password(&input);
    if matches!(result.refusal, None | Some(Guessable | Similar)) {
        assert_eq!(result.refusal == Some(Guessable), guesses < min_guesses as f64);
    }
    assert_eq!(result.is_high_entropy, result.refusal.is_none() && guesses > HIGH_ENTROPY_GUESSES);
    rules.disable_entropy_rating();
    let unrated = rules.evaluate_password(&input);
    assert_eq!((unrated.refusal, unrated.pattern), (result.refusal, result.pattern));
});
