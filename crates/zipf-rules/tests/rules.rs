//! Each rule, through `RuleSet::evaluate_password`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use zipf_proto::RefusalReason::{self, Guessable, Similar, SiteWord, TooLong, TooShort};
use zipf_proto::WeakPattern;
use zipf_rules::{DEFAULT_MIN_GUESSES, RuleConfig, RuleInput, RuleResult, RuleSet};

const ANONYMOUS: RuleInput = RuleInput {
    password: b"",
    account: b"",
    real_name: b"",
    last_refused_password: None,
    year: 2026,
};

fn build_rules(configure: impl FnOnce(&mut RuleConfig)) -> RuleSet {
    let mut config = RuleConfig {
        min_length: 8,
        min_guesses: DEFAULT_MIN_GUESSES,
        site_words: Vec::new(),
        host_name: String::new(),
    };
    configure(&mut config);
    RuleSet::new(config)
}

fn build_default_rules() -> RuleSet {
    build_rules(|_| ())
}

fn build_rules_without_model() -> RuleSet {
    build_rules(|config| config.min_guesses = 0)
}

fn get_result(rules: &RuleSet, context: RuleInput, password: impl AsRef<[u8]>) -> RuleResult {
    rules.evaluate_password(&RuleInput { password: password.as_ref(), ..context })
}

fn get_refusal(
    rules: &RuleSet,
    context: RuleInput,
    password: impl AsRef<[u8]>,
) -> Option<RefusalReason> {
    get_result(rules, context, password).refusal
}

/// `passwords` are separated by a comma and a space.
#[track_caller]
fn assert_refusals(
    rules: &RuleSet,
    context: RuleInput,
    expected: Option<RefusalReason>,
    passwords: &str,
) {
    let mismatches: Vec<_> = passwords
        .split(", ")
        .map(|password| (password, get_refusal(rules, context, password)))
        .filter(|(_, actual)| *actual != expected)
        .collect();
    assert!(mismatches.is_empty(), "expected {expected:?}: {mismatches:?}");
}

#[track_caller]
fn assert_guessable(passwords: &str) {
    assert_refusals(&build_default_rules(), ANONYMOUS, Some(Guessable), passwords);
}

#[test]
fn min_length_counts_characters() {
    let rules = build_rules_without_model();
    let short_passwords = ", 1234567, пароль7, e\u{301}e\u{301}e\u{301}e\u{301}, ﷺ";
    assert_refusals(&rules, ANONYMOUS, Some(TooShort), short_passwords);
    assert_refusals(&rules, ANONYMOUS, None, "12345678, пароль78, \0\0\0\0\0\0\0\0");
    assert_eq!(get_refusal(&rules, ANONYMOUS, [0xff; 7]), Some(TooShort));
    assert_eq!(get_refusal(&rules, ANONYMOUS, [0xff; 8]), None);
}

#[test]
fn max_length_counts_bytes() {
    let rules = build_rules_without_model();
    assert_eq!(get_refusal(&rules, ANONYMOUS, "é".repeat(512)), None);
    assert_eq!(get_refusal(&rules, ANONYMOUS, "é".repeat(512) + "x"), Some(TooLong));
}

#[test]
fn empty_password_is_guessable_without_min_length() {
    let rules = build_rules(|config| config.min_length = 0);
    assert_eq!(get_refusal(&rules, ANONYMOUS, ""), Some(Guessable));
}

#[test]
fn dates_are_guessable_in_every_format() {
    for year in (1940..2020).step_by(3) {
        for (day, month) in [(1, 1), (10, 10), (11, 12), (20, 5), (22, 10), (27, 3)] {
            assert_guessable(&format!(
                "{day:02}{month:02}{year}, {month:02}{day:02}{year}, {year}{month:02}{day:02}, \
                 {day:02}.{month:02}.{year}, {month}/{day}/{year}, {year}-{month:02}-{day:02}, \
                 {day}Sep{year}, {day:02}{month:02}{year}!"
            ));
        }
    }
}

#[test]
fn legacy_encoding_is_evaluated_bytewise() {
    let rules = build_default_rules();
    assert_eq!(get_refusal(&rules, ANONYMOUS, b"\xf0\xc1\xd2\xcf\xcc\xd8\xe6\xb7\xc9\xfe"), None);
    assert_eq!(get_refusal(&rules, ANONYMOUS, b"p\xe4ssword"), Some(Guessable));
}

#[test]
fn common_base_words_are_guessable_with_affixes_and_substitutions() {
    assert_guessable(
        "password, Password123!, P@ssw0rd2024, Football1!, Monkey2026!, Dragon123!, 1sunshine, \
         michael7, PRINCESS1, ｐａｓｓｗｏｒｄ, drowssap, 19/07/1985, 00000000, trustno1, ilovemaria, \
         spider-man, soccer4life, раssword, bUtTeRfLy, ch0c0l4te77, Blink182!, let me in",
    );
}

#[test]
fn composition_rule_templates_are_guessable() {
    assert_guessable(
        "Qq@112233, Zz123456!, Xyz@12345, Nigeria@123, Pakistan#1, Chemistry2026!, Giraffe@2025, \
         hedgehog2026, kenya@1234, #Falcon2026, 2026@Harvest, BlueSky2026!, Juventus1897",
    );
}

#[test]
fn words_of_other_languages_are_guessable() {
    assert_guessable(
        "Schmetterling1!, Grenouille2026, Mariposa#123, Saudade2026!, Farfalla123, Vlinder2026!, \
         Słoneczko1!, sloneczko, Sluníčko123, Kelebek2026!, Sommar2026!, Aurinko123!, Szerelem1!, \
         Солнышко2026, solnyshko, cjkysirj, Καλημέρα123, Matahari123, Sakura@2026, zhangqiang, \
         woxiangni, Fruehling2026, Frühling2026",
    );
}

#[test]
fn spray_patterns_are_guessable() {
    assert_guessable(
        "Summer2026!, Welcome@123, $ummer_26!, 2026Winter#, Hell02026!, Février2019*, \
         WelcomeAutumn2026!, Friday123!@#, ChangeMe-1, oCtObEr2031?, Passwort2026!!, \
         Autumn2026Hello!, admin2025secret, Kwiecień2026!",
    );
}

#[test]
fn keyboard_walks_are_guessable() {
    assert_guessable(
        "1qaz@WSX3edc, 1q2w3e4r5t, !QAZ2wsx#EDC4rfv, zaq1XSW@cde3, qwer1234QWER!@#$, 0okm9ijn8uhb, \
         1qay2wsx3edc, azertyuiop123, 741852963, a1b2c3d4e5, qqwweerrtt, Asdfghjkl1!, \
         abcdefghijklmnopqrstuvwxyz0123456789, `1234567890-=qwertyuiop[]\\asdfghjkl;', \
         фывапролдж, 1йфя2цыч, \"£$%wert, é\"'(zert, §$%&/()=, üpoiuztr, vbnm$R#E",
    );
}

#[test]
fn repeats_add_little_at_any_length() {
    let rules = build_default_rules();
    for unit in ["a", "password", "Summer2026!", "1qaz", "\0", "é", "12", "xq7", "☃"] {
        for byte_count in [24, 33, 100, 1000] {
            let refusal = get_refusal(&rules, ANONYMOUS, unit.repeat(byte_count / unit.len()));
            assert_eq!(refusal, Some(Guessable), "{unit:?} repeated to {byte_count} bytes");
        }
    }
    assert_eq!(get_refusal(&rules, ANONYMOUS, "a".repeat(500) + "1"), Some(Guessable));
    assert_eq!(get_refusal(&rules, ANONYMOUS, "k7#Vq2xLp".repeat(9)), None);
    assert_eq!(get_refusal(&rules, ANONYMOUS, "a".repeat(500) + "k7#Vq2xLp"), None);
}

#[test]
fn strong_passwords_are_accepted() {
    let passwords = "copper heron battery maple, k7#Vq2xLp, tundra-oboe-wax, \
        summer rain on a tin roof, Gravel8Tulip!, 青い空と白い雲の下で, съешь же ещё этих булок, \
        83920571648, |7{6$4[1!9<5@(+8";
    assert_refusals(&build_default_rules(), ANONYMOUS, None, passwords);
}

#[test]
fn year_is_guessable_only_near_current_year() {
    let rules = build_default_rules();
    let future = RuleInput { year: 2071, ..ANONYMOUS };
    assert_eq!(get_refusal(&rules, future, "Guitar2071"), Some(Guessable));
    assert_eq!(get_refusal(&rules, ANONYMOUS, "Guitar2071"), None);
}

#[test]
fn zero_min_guesses_disables_model() {
    let rules = build_rules_without_model();
    assert_refusals(&rules, ANONYMOUS, None, "password, Summer2026!, 1qaz@WSX3edc, aaaaaaaa");
    assert!(!get_result(&rules, ANONYMOUS, "u8#Kq2-xLp0v&Zr4").is_high_entropy);
}

#[test]
fn only_generated_passwords_are_high_entropy() {
    let rules = build_default_rules();
    for password in ["u8Kq2xLp0vZr", "9c41e07b5d2fa368", "tundra-oboe-wax-quilt"] {
        assert!(get_result(&rules, ANONYMOUS, password).is_high_entropy, "{password}");
    }
    for password in ["password", "hedgehog4817", "Gravel8Tulip", "83920571648"] {
        assert!(!get_result(&rules, ANONYMOUS, password).is_high_entropy, "{password}");
    }
}

#[test]
fn refusal_names_pattern() {
    let rules = build_rules(|config| config.site_words = vec!["zorg".into()]);
    let context = RuleInput { account: b"zvrk", ..ANONYMOUS };
    for (password, expected) in [
        ("password", WeakPattern::CommonPassword),
        ("trustno1", WeakPattern::CommonPassword),
        ("bibliothèques", WeakPattern::CommonWord),
        ("Harvest2026!", WeakPattern::WordWithYear),
        ("Harvest@123", WeakPattern::WordWithAffix),
        ("5tgb^YHN7ujm", WeakPattern::KeyboardWalk),
        ("17.03.1984", WeakPattern::Date),
        ("monkeymonkeymonkey", WeakPattern::Repeat),
        ("aaaaaaaaaaaa", WeakPattern::Repeat),
        ("maria@gmail.com", WeakPattern::EmailAddress),
        ("zvrkpassword", WeakPattern::UserName),
        ("ZorgAutumn2026!", WeakPattern::SiteName),
    ] {
        assert_eq!(get_result(&rules, context, password).pattern, Some(expected), "{password}");
    }
}

#[test]
fn password_dominated_by_site_word_is_refused() {
    let words = ["Contoso", "Blue Heron", "Zürich", "3M", "Москва", "", "--"].map(String::from);
    let rules = build_rules(|config| (config.site_words, config.min_guesses) = (words.into(), 0));
    let refused = "contoso1, CONTOSO2026!, C0nt0$0#1, 84!7contoso^^39, osotnoc12, ContosoRocks, \
        blueheron, Blue-Heron9, heron4711, zurich2026, ZÜRICH!!, zuerich26, 3m#482910, МОСКВА2026, \
        соntоsо77";
    assert_refusals(&rules, ANONYMOUS, Some(SiteWord), refused);
    let accepted = "my cat dislikes contoso coffee, contoso plum kettle, k7#Vq3mLpz, 83920571648";
    assert_refusals(&rules, ANONYMOUS, None, accepted);
}

#[test]
fn account_real_name_and_host_name_are_context_words() {
    let rules = build_rules(|config| config.host_name = "kestrel03.example.org".into());
    let context =
        RuleInput { account: b"jokafor", real_name: "Júlia Okafor".as_bytes(), ..ANONYMOUS };
    let passwords = "jokafor!93, J0k@f0r-471, Julia.Okafor, okafor#7291, Kestrel#8841";
    assert_refusals(&rules, context, Some(SiteWord), passwords);
    assert_refusals(&rules, context, None, "julia feeds nine herons, org#72914-58");
    assert_refusals(&rules, ANONYMOUS, None, "jokafor!93");
}

#[test]
fn account_parts_realm_and_transliterations_are_context_words() {
    let rules = build_default_rules();
    for (account, real_name, passwords) in [
        ("tvranesh", "", "Vranesh#4471"),
        ("e77301942", "", "77301942, 77301942!"),
        ("pt@BRAXMOOR.EDU", "", "Braxmoor#4471, pt@braxmoor.edu"),
        ("u7", "Søren Grünwåld", "Gruenwaald44, grunwald44, Soeren#4471"),
        ("u7", "Paweł Groessl", "Pawel#4471, Größl#4471"),
    ] {
        let context =
            RuleInput { account: account.as_bytes(), real_name: real_name.as_bytes(), ..ANONYMOUS };
        assert_refusals(&rules, context, Some(SiteWord), passwords);
        assert_refusals(&rules, ANONYMOUS, None, passwords);
    }
}

#[test]
fn context_word_is_likeliest_word_of_longer_password() {
    let rules = build_default_rules();
    let context = RuleInput { account: b"zvrk", ..ANONYMOUS };
    let passwords =
        "zvrkpassword, Hello4Zvrk!, ZvrkDragon2026!, zvrk@outlook.com, zvrk@braxmoor.edu";
    assert_refusals(&rules, context, Some(Guessable), passwords);
    assert_refusals(&rules, ANONYMOUS, None, passwords);
}

#[test]
fn short_account_names_do_not_match_random_hex_passwords() {
    const SAMPLE_COUNT: u64 = 20_000;
    let rules = build_default_rules();
    for account in ["ab1234", "ed", "ada", "abe01", "bess"] {
        let context = RuleInput { account: account.as_bytes(), ..ANONYMOUS };
        // Multiples of an odd 64-bit constant are equidistributed.
        let values = (1..=SAMPLE_COUNT).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let passwords = values.map(|value| format!("{value:016x}"));
        let refused: Vec<_> =
            passwords.filter(|password| get_refusal(&rules, context, password).is_some()).collect();
        assert!(refused.len() as u64 <= SAMPLE_COUNT / 10_000, "{account}: {refused:?}");
    }
}

#[test]
fn variant_of_last_refused_password_is_similar() {
    let rules = build_default_rules();
    let context = RuleInput { last_refused_password: Some(b"tundra-oboe47"), ..ANONYMOUS };
    let variants = "Tundra-Oboe47, tundr@-0b0e47, tundra-oboe48, tundra-oboe47!, 1tundra-oboe47, \
        tundra-oboe, ndra-oboe47, xtundra-oboe47abc, tundra-oboe2026!, tundra_oboe47, tundraoboe47";
    assert_refusals(&rules, context, Some(Similar), variants);
    let unrelated = "tundra-oboe47 marmalade kite, tundra-quilt-fig, k7#Vq2xLp";
    assert_refusals(&rules, context, None, unrelated);
}

#[test]
fn identical_password_is_not_similar() {
    let last_refused_password = Some("tundra-obo\u{e9}".as_bytes());
    let context = RuleInput { last_refused_password, ..ANONYMOUS };
    assert_refusals(&build_default_rules(), context, None, "tundra-obo\u{e9}, tundra-oboe\u{301}");
}

#[test]
fn first_refusing_rule_determines_reason() {
    let rules = build_default_rules();
    let context =
        RuleInput { account: b"summer", last_refused_password: Some(b"password"), ..ANONYMOUS };
    assert_refusals(&rules, context, Some(TooShort), "summer");
    assert_refusals(&rules, context, Some(SiteWord), "Summer2026!");
    assert_refusals(&rules, context, Some(Guessable), "password1");
}

fn generate_bytes() -> impl Strategy<Value = Vec<u8>> {
    let bytes = prop::collection::vec(any::<u8>(), 0..1030);
    let texts = prop_oneof!["\\PC{0,30}", "[ -~]{0,30}", "[0-9/.!@İßǅﷺ٣a\u{301}\n]{0,80}"];
    prop_oneof![bytes, texts.prop_map(String::into_bytes)]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Config::default() })]

    #[test]
    fn refusals_are_monotonic_in_min_guesses_for_any_bytes(
        password in generate_bytes(),
        account in generate_bytes(),
        refused_password in generate_bytes(),
        year: i32,
    ) {
        let last_refused_password = Some(&refused_password[..]);
        let context =
            RuleInput { account: &account, real_name: &account, last_refused_password, year, ..ANONYMOUS };
        let is_refused = [0, 1, DEFAULT_MIN_GUESSES, u64::MAX].map(|min_guesses| {
            let rules = build_rules(|config| config.min_guesses = min_guesses);
            get_refusal(&rules, context, &password).is_some()
        });
        prop_assert!(is_refused.is_sorted());
    }

    #[test]
    fn every_non_empty_password_has_segments_and_finite_guesses(password in generate_bytes()) {
        let estimate =
            build_default_rules().estimate_strength(&RuleInput { password: &password, ..ANONYMOUS });
        let is_empty = zipf_strength::NormalizedText::new(&password).is_empty();
        prop_assert_eq!(estimate.segments.is_empty(), is_empty);
        prop_assert!((1.0..f64::MAX).contains(&estimate.guesses));
    }
}

/// The rules prune their search for the guess number, and `estimate_strength` does not.
#[test]
fn pruned_search_agrees_with_full_estimate() {
    let parts = [
        "", "dragon", "P@ssw0rd", "2026", "123", "!", "qwerty", "xk", "Summer", "7#q", "aaaa", "ß",
    ];
    let pairs = parts.iter().flat_map(|first| parts.map(|second| format!("{first}{second}")));
    let passwords = Vec::from_iter(pairs.flat_map(|pair| parts.map(|third| pair.clone() + third)));
    for min_guesses in [2, 1_000, DEFAULT_MIN_GUESSES, 10u64.pow(10), u64::MAX] {
        let [rules, mut unrated_rules] = [(); 2].map(|()| {
            build_rules(|config| (config.min_length, config.min_guesses) = (0, min_guesses))
        });
        unrated_rules.disable_entropy_rating();
        for password in &passwords {
            let input = RuleInput { password: password.as_bytes(), ..ANONYMOUS };
            let (result, guesses) =
                (rules.evaluate_password(&input), rules.estimate_strength(&input).guesses);
            let is_guessable = guesses < min_guesses as f64;
            assert_eq!(result.refusal, is_guessable.then_some(Guessable), "{password}");
            assert_eq!(
                result.is_high_entropy,
                !is_guessable && guesses > zipf_rules::HIGH_ENTROPY_GUESSES,
                "{password}"
            );
            let reported_guesses = result.guesses.unwrap();
            assert!(
                reported_guesses == guesses
                    || (result.is_high_entropy && reported_guesses <= guesses),
                "{password}"
            );
            assert_eq!(
                unrated_rules.evaluate_password(&input),
                RuleResult {
                    is_high_entropy: false,
                    guesses: result.guesses.filter(|_| is_guessable),
                    ..result
                },
                "{password}"
            );
        }
    }
}
