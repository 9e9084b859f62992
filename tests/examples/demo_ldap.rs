//! `make demo-ldap`: users change their passwords with `ldappasswd`, in a private OpenLDAP server.

use nix::sys::signal::Signal;
use zipf_tests::TestDaemon;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::slapd::{INITIAL_PASSWORD, Slapd, SlapdOptions};

/// One more than the limit of a new sketch for a generated password.
const MAX_SUBMISSION_COUNT: usize = 8;

fn main() {
    println!("== Starting a private zipfd with a fast hash, and a private slapd with the plug-in");
    let mut daemon = TestDaemon::start_daemon("");
    let slapd = Slapd::start_server(&daemon, SlapdOptions { user_count: 80, ..Default::default() });
    let change_password = |index: usize, password: &str| {
        let user = format!("user{index}");
        let result = slapd.change_password((&user, INITIAL_PASSWORD), &user, password);
        println!(
            "{user}: ldappasswd -s {password:<22} {}",
            result.as_ref().err().map_or("accepted", String::as_str)
        );
        result.is_ok()
    };

    println!("\n== Weak passwords. The entry's real name is Vexquil Norbrandt");
    for password in ["x7!kq", "Summer2026!", "Norbrandt#4821"] {
        assert!(!change_password(1, password), "a weak password was accepted");
    }

    println!("\n== A strong password, until too many users have chosen it");
    let mut indices = 2..;
    // Noise can refuse the first submission, so the demo continues until a refusal follows an acceptance.
    let is_limited = (1..9).map(generate_strong_password).any(|password| {
        let users = indices.by_ref().take(MAX_SUBMISSION_COUNT);
        let accepted_count = users.take_while(|&index| change_password(index, &password)).count();
        (1..MAX_SUBMISSION_COUNT).contains(&accepted_count)
    });
    assert!(is_limited, "no password became popular");

    println!("\n== zipfctl status");
    print!("{}", daemon.run_zipfctl(&["status"], "").assert_success());

    println!("\n== With zipfd stopped, the plug-in applies the stateless rules");
    daemon.stop_process(Signal::SIGTERM);
    assert!(!change_password(1, "Winter2026!") && change_password(1, "gravel-tulip-owl"));
}
