//! The plug-ins' C interfaces, loaded into this process. It is one test, because the plug-ins take
//! their configuration from the process's environment.

use nix::sys::signal::Signal;
use std::thread;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::PRELOADED_COUNT;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::plugin::{SlapdVersion, call_kerberos, call_openldap, load_plugin, select_daemon};

const KADM5_PASS_Q_TOOSHORT: i32 = 43_787_542;
const KADM5_PASS_Q_DICT: i32 = 43_787_544;
const THREAD_COUNT: u64 = 16;

/// Each thread loads both plug-ins, has them check its own account, unloads them, and exits.
fn check_concurrently(round: u64, help_text: &str) {
    let run_thread = |index| {
        let (kerberos, openldap) = (load_plugin("kerberos"), load_plugin("openldap"));
        let (user, password) =
            (format!("user{index}"), generate_strong_password(round << 8 | index));
        let version = [SlapdVersion::V2_5, SlapdVersion::V2_6][index as usize % 2];
        assert_eq!(call_openldap(&openldap, version, &user, &password), Ok(()));
        assert_eq!(call_kerberos(&kerberos, &user, &password), 0);
        let expected_message =
            format!("The password is too short. Use at least 12 characters. {help_text}");
        assert_eq!(call_openldap(&openldap, version, &user, "kz7#qp2!vx"), Err(expected_message));
        assert_eq!(call_kerberos(&kerberos, &user, "kz7#qp2!vx"), KADM5_PASS_Q_TOOSHORT);
        assert_eq!(call_kerberos(&kerberos, &user, "passwordpassword"), KADM5_PASS_Q_DICT);
    };
    thread::scope(|scope| {
        (0..THREAD_COUNT).for_each(|index| drop(scope.spawn(move || run_thread(index))))
    });
}

#[test]
#[allow(unsafe_code)]
fn concurrent_checks_survive_unloading_and_a_hung_or_absent_daemon() {
    // Longer than the buffer that slapd 2.6 supplies.
    let help_text = "%s".repeat(200);
    let mut daemon =
        TestDaemon::start_high_limit_daemon(&format!("min_length = 12\nhelp_text = '{help_text}'"));
    // SAFETY: this process runs no other test.
    unsafe { select_daemon(&daemon) };

    check_concurrently(0, &help_text);
    // Three distinct passwords for each account, of which two passed through both plug-ins.
    assert_eq!(daemon.get_status()["choices"], PRELOADED_COUNT + 3 * THREAD_COUNT);

    daemon.stop_process(Signal::SIGTERM);
    check_concurrently(1, &help_text);

    daemon.start_process();
    daemon.send_signal(Signal::SIGSTOP);
    check_concurrently(2, &help_text);
}
