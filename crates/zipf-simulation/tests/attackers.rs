//! The attackers, on lists whose results can be computed directly.

use rand::RngExt;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use zipf_simulation::{
    Entry, GrammarModel, GuessingCurve, MarkovModel, RuleEvaluation, split_train_test,
};
use zipf_stats::{Spectrum, create_rng};

/// Returns the cracked fractions of users and of distinct passwords.
fn get_point(curve: &Option<GuessingCurve>, guess_count: u64) -> (f64, f64) {
    let point = curve.as_ref().unwrap().0.get(guess_count).unwrap();
    (point.of_users, point.of_passwords)
}

fn generate_numbers(count: u64) -> Vec<String> {
    (0..count).map(|number| format!("{number:05}")).collect()
}

/// Gives each password one user.
fn build_entries(passwords: &[String]) -> Vec<Entry<'_>> {
    passwords.iter().map(|password| (password.as_bytes(), 1)).collect()
}

fn collect_guesses(list: &[Entry]) -> Vec<String> {
    GrammarModel::from_list(list).iter_guesses().map(String::from_utf8_lossy_owned).collect()
}

fn evaluate_rules(
    target: &[Entry],
    training_list: &[Entry],
    is_accepted: impl Fn(&[u8]) -> bool + Sync,
) -> RuleEvaluation {
    let grammar = GrammarModel::from_list(training_list);
    let filter = |password: &[u8]| Ok::<_, ()>(is_accepted(password));
    RuleEvaluation::new(target, training_list, &grammar, &filter, &|_| ()).unwrap().unwrap()
}

#[test]
fn list_attacker_cracks_common_passwords_in_list_order() {
    let target: [Entry; 4] = [(b"00009", 1), (b"00010", 2), (b"00000", 3), (b"other", 4)];
    let passwords = generate_numbers(50);
    let guesses = build_entries(&passwords);
    let curve = GuessingCurve::from_guess_list(&target, &guesses);
    let points = [1, 10, 100].map(|guess_count| get_point(&curve, guess_count));
    assert_eq!(points, [(0.3, 0.25), (0.4, 0.5), (0.6, 0.75)]);

    let spectrum = Spectrum::new(target.map(|(_, user_count)| (user_count, 1))).unwrap();
    let optimal = GuessingCurve::from_spectrum(&spectrum);
    assert_eq!([get_point(&optimal, 1), get_point(&optimal, 10)], [(0.4, 0.25), (1.0, 1.0)]);
}

#[test]
fn list_attacker_finds_every_common_password_of_large_lists() {
    let passwords = generate_numbers(100_000);
    let list = build_entries(&passwords);
    let curve = GuessingCurve::from_guess_list(&list[20_000..], &list[..60_000]);
    assert_eq!([10_000, 100_000].map(|guess_count| get_point(&curve, guess_count).0), [0.0, 0.5]);
}

#[test]
fn train_test_split_is_disjoint_and_independent_of_list_order() {
    let passwords = generate_numbers(40_000);
    let mut list = build_entries(&passwords);
    let [train, test] = split_train_test(&list, 1);
    assert!([&train, &test].iter().all(|quarter| quarter.len().abs_diff(10_000) < 400));
    assert_eq!(get_point(&GuessingCurve::from_guess_list(&test, &train), 1_000_000), (0.0, 0.0));
    list.reverse();
    assert!(split_train_test(&list, 1) == [train, test]);
}

#[test]
fn attackers_skip_refused_guesses() {
    let passwords = Vec::from_iter((0..1_000).map(|number| format!("word{number:03}")));
    let list = build_entries(&passwords);
    let evaluation = evaluate_rules(&list, &list, |password| password >= b"word500".as_slice());
    assert_eq!(evaluation.refusal_rate, 0.5);
    assert_eq!(evaluation.cracked_fractions.unwrap().get(100), Some(&0.2));
    for attack in [evaluation.list_attack.unwrap(), evaluation.grammar_attack.unwrap()] {
        assert_eq!((attack.guess_count, attack.cracked_fractions.get(100)), (500, Some(&0.2)));
    }
}

#[test]
fn grammar_enumerates_all_combinations_in_descending_probability() {
    let list: [Entry; 5] = [(b"cat1", 60), (b"dog07", 25), (b"Cat!", 10), (b"123", 9), (b"dog", 9)];
    // Stems: cat 70, dog 25. Suffixes: "1" 60, "07" 25, "!" 10. Cases, after smoothing: 86, 11, 1.
    let mut expected = Vec::new();
    for (stems, case_count) in
        [(["cat", "dog"], 86.0), (["Cat", "Dog"], 11.0), (["CAT", "DOG"], 1.0)]
    {
        for (stem, stem_count) in stems.into_iter().zip([70.0, 25.0]) {
            for (suffix, suffix_count) in [("1", 60.0), ("07", 25.0), ("!", 10.0)] {
                let weight: f64 = case_count * stem_count / 95.0 * suffix_count / 95.0;
                expected.push((weight, format!("{stem}{suffix}")));
            }
        }
    }
    expected.sort_by(|a, b| b.0.total_cmp(&a.0));
    assert_eq!(collect_guesses(&list), Vec::from_iter(expected.into_iter().map(|(_, text)| text)));
}

#[test]
fn grammar_weights_list_without_counts_by_rank() {
    // Ranks 4 and 5 together weigh less than rank 1, but two users outweigh one.
    let passwords = ["first1", "x", "y", "last2", "last3"];
    let ranked = passwords.map(|password| (password.as_bytes(), 1));
    assert_eq!(collect_guesses(&ranked)[0], "first1");
    let counted = passwords.map(|password| (password.as_bytes(), 2));
    assert_eq!(collect_guesses(&counted)[0], "last1");
}

#[test]
fn grammar_repeats_no_guess() {
    let oversized = "x".repeat(64) + "9";
    let passwords = ["a1", "A!", "4u2", "пароль7", "MiXed1", "mixed2", "12", "bare", &oversized];
    let guesses = collect_guesses(&passwords.map(|password| (password.as_bytes(), 1)));
    // 2 + 2 + 1 + 3 cased stems, and 4 suffixes. The last three passwords add nothing.
    assert_eq!(guesses.len(), 8 * 4, "{guesses:?}");
    assert_eq!(HashSet::<&String>::from_iter(&guesses).len(), guesses.len());
    assert!(collect_guesses(&[]).is_empty());
}

#[test]
fn evaluation_reports_better_attacker_at_each_budget() {
    // The grammar cannot generate mixed case, and the list lacks `wordb199`.
    let mut passwords = vec!["mIxEd".to_owned(), "wordb0".to_owned()];
    passwords.extend((0..200).map(|number| format!("worda{number}")));
    let target: [Entry; 3] = [(b"mIxEd", 1), (b"wordb199", 3), (b"unrelated", 4)];
    let evaluation = evaluate_rules(&target, &build_entries(&passwords), |_| true);
    let [list, grammar] = [evaluation.list_attack, evaluation.grammar_attack]
        .map(|attack| attack.unwrap().cracked_fractions);
    let best = evaluation.cracked_fractions.unwrap();
    let get_fractions = |budget| [&list, &grammar, &best].map(|map| *map.get(budget).unwrap());
    assert_eq!(get_fractions(100), [0.125, 0.0, 0.125]);
    assert_eq!(get_fractions(10_000), [0.125, 0.375, 0.375]);
}

#[test]
fn grammar_attack_stops_at_guess_budget_or_candidate_limit() {
    // 4,000 stems, 4,000 suffixes and 3 case patterns give 48 million candidates.
    let passwords = Vec::from_iter((0..4_000).map(|number| format!("a{number}z{number}")));
    let (list, target) = (build_entries(&passwords), [(b"?".as_slice(), 1)]);
    let unrestricted = evaluate_rules(&target, &list, |_| true);
    assert_eq!(unrestricted.grammar_attack.unwrap().guess_count, RuleEvaluation::MAX_GUESS_COUNT);

    let call_count = AtomicUsize::new(0);
    let strict = evaluate_rules(&target, &list, |password| {
        call_count.fetch_add(1, Ordering::Relaxed);
        password == b"?"
    });
    assert_eq!(strict.grammar_attack.unwrap().guess_count, 0);
    assert_eq!(call_count.into_inner(), 1 + list.len() + RuleEvaluation::MAX_CANDIDATE_COUNT);

    let all_refused = evaluate_rules(&target, &list, |_| false);
    assert_eq!((all_refused.refusal_rate, all_refused.cracked_fractions), (1.0, None));
}

#[test]
fn evaluation_propagates_filter_error() {
    let (target, list): ([Entry; 1], [Entry; 1]) = ([(b"target", 1)], [(b"word1", 1)]);
    let filter = |password: &[u8]| if password == b"WORD1" { Err("corrupt") } else { Ok(true) };
    let grammar = GrammarModel::from_list(&list);
    assert_eq!(RuleEvaluation::new(&target, &list, &grammar, &filter, &|_| ()), Err("corrupt"));
}

/// Returns every string over `a`, `b` and `c` of at most `max_length` letters.
fn generate_strings(max_length: u32) -> Vec<Vec<u8>> {
    let generate_for_length = |length| {
        (0..3u32.pow(length)).map(move |number| {
            (0..length).map(|index| b'a' + (number / 3u32.pow(index) % 3) as u8).collect()
        })
    };
    (0..=max_length).flat_map(generate_for_length).collect()
}

#[test]
fn markov_guess_numbers_match_full_enumeration() {
    let mut rng = create_rng(1, 0);
    let words = generate_strings(6);
    let list: Vec<Entry> = words[1..]
        .iter()
        .map(|word| (&word[..], rng.random_range(1..3_000 >> word.len())))
        .collect();
    let model = MarkovModel::from_list(&list, &|_| ());

    let strings = generate_strings(11);
    let entries = Vec::from_iter(strings.iter().map(|string| (&string[..], 1)));
    let probabilities = model.compute_probabilities(&entries).into_iter();
    let mut ranked = Vec::from_iter(probabilities.zip(strings.iter().map(Vec::as_slice)));
    let total: f64 = ranked.iter().map(|(probability, _)| probability).sum();
    assert!((0.99..=1.0).contains(&total), "the probabilities sum to {total}");

    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let guesses: Vec<Entry> = ranked.iter().map(|&(_, string)| (string, 1)).collect();
    let exact = GuessingCurve::from_guess_list(&list, &guesses);
    let estimated = model.estimate_curve(&list, 1, &|_| ());
    for guess_count in [10, 100, 1_000, 10_000] {
        let [expected, actual] = [&exact, &estimated].map(|curve| get_point(curve, guess_count).0);
        assert!(
            (expected - actual).abs() < 0.02,
            "{guess_count}: expected {expected}, got {actual}"
        );
    }
}

#[test]
fn markov_model_cracks_unseen_passwords() {
    let [train, test] = [0, 1].map(|parity| {
        let numbers = (0..1_000).filter(|number| number % 7 % 2 == parity);
        Vec::from_iter(numbers.map(|number| format!("dragon{number:03}")))
    });
    let model = MarkovModel::from_list(&build_entries(&train), &|_| ());
    assert!(get_point(&model.estimate_curve(&build_entries(&test), 1, &|_| ()), 100_000).0 > 0.9);
    let random_curve = model.estimate_curve(&[(b"Xq7#vLw2@pZr", 1)], 1, &|_| ());
    assert_eq!(get_point(&random_curve, 1_000_000_000_000).0, 0.0);
}
