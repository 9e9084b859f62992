//! `make demo`: password changes through the real libpam, and then a report on a whole site, after a
//! week of logins.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use zipf_proto::LoginVerdict;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::create_login;
use zipf_tests::generators::{generate_strong_password, generate_zipf_batch};
use zipf_tests::pam::{CallerKind, SUCCESS, TestStack};

const USER_COUNT: u64 = 30_000;
const LOGIN_ACCOUNT_COUNT: u64 = 500;

/// Returns `account:password` lines that follow Zipf's law. One user in four has a weak password.
fn generate_site_batch(user_count: u64, seed: u64) -> String {
    let words =
        ["Summer", "Welcome", "Dragon", "Sunshine", "Monkey", "Football", "Princess", "Winter"];
    let mut rng = StdRng::seed_from_u64(seed);
    let replace_password = |line: &str| {
        let (account, password) = line.split_once(':').expect("each line has an account");
        let weak_password =
            format!("{}{}", words[rng.random_range(..words.len())], rng.random_range(0..100));
        format!("{account}:{}\n", if rng.random_bool(0.25) { &weak_password } else { password })
    };
    generate_zipf_batch(user_count, seed).lines().map(replace_password).collect()
}

fn main() {
    println!("== Starting a private zipfd, with a faster hash than the default");
    let mut daemon = TestDaemon::new("hash_memory_kib = 1024\nhash_passes = 1");
    daemon.start_process();
    let stack = TestStack::with_module(&daemon.get_socket_path(), "");
    let change_password = |account: &str, password: &str| {
        let result = stack.change_password(CallerKind::User, account, &[password; 2]);
        let outcome =
            if result.code == SUCCESS { "accepted".into() } else { result.messages.join(" ") };
        println!("{account} chooses {password:<22} {outcome}");
        result.code == SUCCESS
    };

    println!("\n== Guessable passwords, then a strong one, through libpam");
    for password in ["Summer2026!", "1qaz@WSX3edc", "woaini1314"] {
        assert!(!change_password("user1", password), "a guessable password was accepted");
    }
    // Noise can refuse a new password, so more than one may be needed.
    let password =
        (1..9).map(generate_strong_password).find(|password| change_password("user1", password));
    let password = password.expect("no strong password was accepted");

    println!("\n== The same strong password, for one account after another");
    assert!(
        (2..10).any(|index| !change_password(&format!("user{index}"), &password)),
        "it was never refused"
    );

    println!(
        "\n== A week of logins by {LOGIN_ACCOUNT_COUNT} synthetic accounts, with existing passwords"
    );
    let accounts = generate_site_batch(LOGIN_ACCOUNT_COUNT, 2);
    let mut rng = StdRng::seed_from_u64(1);
    for day in 0..7 {
        let logins = accounts
            .lines()
            .filter_map(|line| line.split_once(':'))
            .filter(|_| rng.random_bool(0.4));
        let verdicts = Vec::from_iter(logins.map(|(account, password)| {
            daemon.submit_login(create_login(&format!("old-{account}"), password, day))
        }));
        let warning_count =
            verdicts.iter().filter(|&verdict| *verdict != LoginVerdict::Continue).count();
        println!("day {}: {} logins, {warning_count} warned", day + 1, verdicts.len());
    }

    println!("\n== {USER_COUNT} synthetic users each submit a new password: zipfctl check --batch");
    let verdicts = daemon.submit_batch(generate_site_batch(USER_COUNT, 1));
    println!("{} were refused", verdicts.matches("refuse").count());

    for command in ["status", "report"] {
        println!("\n== zipfctl {command}");
        print!("{}", daemon.run_zipfctl(&[command], "").assert_success());
    }
}
