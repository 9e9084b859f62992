//! `make demo-fleet`: three hosts join a fleet in a private PostgreSQL server, and share its counts,
//! its policy and a list.

use zipf_tests::TestDaemon;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::pam::{CallerKind, SUCCESS, TestStack};
use zipf_tests::postgres::{Fleet, wait_for_fleet, wait_for_policy};

/// One more than the limit of a new sketch for a generated password.
const MAX_SUBMISSION_COUNT: usize = 8;

/// Changes the password of `user` through libpam, prints the outcome, and returns whether it was accepted.
fn change_password((name, host): &(&str, TestDaemon), user: &str, password: &str) -> bool {
    let stack = TestStack::with_module(&host.get_socket_path(), "");
    let result = stack.change_password(CallerKind::User, user, &[password; 2]);
    let outcome =
        if result.code == SUCCESS { "accepted".into() } else { result.messages.join(" ") };
    println!("{name}: {user} chooses {password}  {outcome}");
    result.code == SUCCESS
}

fn join_host(fleet: &Fleet, name: &str) -> TestDaemon {
    let bundle = format!("{name}.bundle");
    println!("admin$ zipfctl fleet enroll {name} --bundle {bundle}");
    print!("{}", fleet.run_fleet_command(&["enroll", name, "--bundle", &bundle]).assert_success());
    println!("{name}$ zipfctl fleet join {bundle}");
    let (mut host, path) = (TestDaemon::new("capacity = 20000"), fleet.get_admin_path(&bundle));
    print!(
        "{}",
        host.run_zipfctl(&["fleet", "join", &path.to_string_lossy()], "").assert_success()
    );
    host.start_process();
    wait_for_fleet(&host);
    host
}

fn main() {
    println!("== A private PostgreSQL server, and three hosts with a fast hash");
    let fleet = Fleet::new(500_000);
    let hosts = ["host-a", "host-b", "host-c"].map(|name| (name, join_host(&fleet, name)));

    println!("\n== One password, on one host after another, through libpam");
    let mut users = hosts.iter().cycle().zip(1..);
    // Noise can refuse the first submission, so the demo continues until a refusal follows an
    // acceptance on another host.
    let is_shared = (1..9).map(generate_strong_password).any(|password| {
        let accepted = users
            .by_ref()
            .take(MAX_SUBMISSION_COUNT)
            .take_while(|(host, index)| change_password(host, &format!("user{index}"), &password));
        (1..MAX_SUBMISSION_COUNT).contains(&accepted.count())
    });
    assert!(is_shared, "the hosts did not share their counts");

    // A status call makes a host poll at once, instead of within a minute.
    let assert_refused_everywhere = |version, password: &str| {
        for host in &hosts {
            wait_for_policy(&host.1, version);
            assert!(!change_password(host, &format!("{}-user", host.0), password));
        }
    };
    let [short_password, leaked_password] = [20, 21].map(generate_strong_password);
    println!("\n== One policy\nadmin$ echo 'min_length = 15' | zipfctl fleet policy set -");
    print!("{}", fleet.set_policy("min_length = 15"));
    assert_refused_everywhere(1, &short_password[..13]);
    println!("\n== One ban\nadmin$ echo {leaked_password} | zipfctl fleet list add leaked -");
    print!("{}", fleet.add_list("leaked", &leaked_password));
    assert_refused_everywhere(2, &leaked_password);

    hosts.iter().for_each(|(_, host)| wait_for_fleet(host));
    println!("\n== zipfctl status, on host-a");
    print!("{}", hosts[0].1.run_zipfctl(&["status"], "").assert_success());
    println!("\n== zipfctl fleet hosts");
    print!("{}", fleet.run_fleet_command(&["hosts"]).assert_success());
}
