//! The module's options, conversation and linkage, through the real libpam.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::process::Command;
use zipf_proto::{Response, Verdict, write_frame};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::PRELOADED_COUNT;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::pam::CallerKind::{Expired, Root, Samba, SilentUser, User, UserWithExpiredFlag};
use zipf_tests::pam::{AUTHTOK_ERR, MAXTRIES, SUCCESS, TRY_AGAIN, TestStack, format_module_line};
use zipf_tests::process::{find_artifact, run_command};

const WEAK: &str = "password123";
const STRONG: &str = "velvet anchor tundra 58 lamp";

fn build_stack(daemon: &TestDaemon, options: &str) -> TestStack {
    TestStack::with_module(&daemon.get_socket_path(), options)
}

/// Returns the output of `readelf` with `option` for the built module.
fn run_readelf(option: &str) -> String {
    let mut command = Command::new("readelf");
    command.args(["--wide", option]).arg(find_artifact("libpam_zipf.so"));
    run_command(&mut command, "").assert_success()
}

#[test]
fn retry_option_counts_total_attempts() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    for (options, code, attempt_count) in [("", AUTHTOK_ERR, 1), ("retry=3", MAXTRIES, 3)] {
        let result = build_stack(&daemon, options).change_password(User, "u", &[WEAK; 9]);
        assert_eq!(
            (result.code, result.prompts.len(), result.messages.len()),
            (code, attempt_count, attempt_count)
        );
    }
}

#[test]
fn authtok_type_changes_prompts_and_silent_flag_suppresses_messages() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let stack = build_stack(&daemon, "authtok_type=Realm retry=2");
    let result = stack.change_password(SilentUser, "u", &[WEAK, STRONG, STRONG]);
    assert_eq!((result.code, result.messages.len()), (SUCCESS, 0));
    assert_eq!(
        result.prompts,
        ["New Realm password: ", "New Realm password: ", "Retype new Realm password: "]
    );
}

#[test]
fn password_from_earlier_module_gets_no_second_prompt() {
    let auditing_daemon = TestDaemon::start_high_limit_daemon("enforce = false");
    let daemon = TestDaemon::start_high_limit_daemon("");
    for options in ["retry=3", "retry=3 use_authtok"] {
        let lines = format_module_line("requisite", &auditing_daemon.get_socket_path(), "")
            + &format_module_line("requisite", &daemon.get_socket_path(), options);
        let stack = TestStack::new(&lines);
        let refused = stack.change_password(User, "u", &[WEAK, WEAK, STRONG, STRONG]);
        assert_eq!((refused.code, refused.prompts.len()), (AUTHTOK_ERR, 2));
        let accepted = stack.change_password(User, "u", &[STRONG; 4]);
        assert_eq!((accepted.code, accepted.prompts.len()), (SUCCESS, 2));
    }
    let result = build_stack(&daemon, "use_authtok").change_password(User, "u", &[STRONG; 2]);
    assert_eq!((result.code, result.prompts.len()), (AUTHTOK_ERR, 0));
}

#[test]
fn local_users_only_skips_other_accounts_but_still_prompts() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let stack = build_stack(&daemon, "local_users_only");
    let skipped = stack.change_password(User, "directory-user", &[WEAK; 2]);
    assert_eq!((skipped.code, skipped.prompts.len()), (SUCCESS, 2));
    assert_eq!(stack.change_password(User, "root", &[WEAK; 2]).code, AUTHTOK_ERR);
}

#[test]
fn variant_of_popular_password_is_refused_at_next_prompt() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let popular_password = generate_strong_password(1);
    let variant = format!("{popular_password}!");
    for index in 0..60 {
        daemon.submit_password(&format!("other{index}"), &popular_password);
    }
    daemon.write_config("threshold = 0.3");
    daemon.reload_config();
    let responses = [&popular_password, &variant, STRONG, STRONG];
    let result = build_stack(&daemon, "retry=3").change_password(User, "u", &responses);
    assert_eq!(result.code, SUCCESS, "{result:?}");
    assert!(result.has_message("too popular") && result.has_message("just refused"), "{result:?}");
}

#[test]
fn rate_limited_account_is_not_prompted_again() {
    let daemon = TestDaemon::start_high_limit_daemon("attempts_per_day = 1");
    for (caller, account) in [(User, "u"), (UserWithExpiredFlag, "v")] {
        let stack = build_stack(&daemon, "retry=5");
        let result = stack.change_password(caller, account, &[WEAK, STRONG, STRONG]);
        assert_eq!((result.code, result.prompts.len()), (AUTHTOK_ERR, 2), "{result:?}");
        assert!(result.has_message("tomorrow"), "{result:?}");
    }
}

#[test]
fn on_error_and_audit_options_override_default() {
    let (stopped, running) = (TestDaemon::new(""), TestDaemon::start_high_limit_daemon(""));
    for (daemon, options, password, expected) in [
        (&stopped, "", STRONG, TRY_AGAIN),
        (&stopped, "on_error=allow", WEAK, SUCCESS),
        (&stopped, "on_error=rules", WEAK, AUTHTOK_ERR),
        (&stopped, "on_error=rules", STRONG, SUCCESS),
        (&stopped, "audit on_error=deny", WEAK, SUCCESS),
        (&stopped, "audit on_error=rules", WEAK, SUCCESS),
        (&running, "on_error=allow", WEAK, AUTHTOK_ERR),
        (&running, "audit", WEAK, SUCCESS),
    ] {
        let result = build_stack(daemon, options).change_password(User, "u", &[password; 2]);
        assert_eq!(result.code, expected, "{options} {password}");
    }
}

#[test]
fn stateless_fallback_reads_config_option() {
    let daemon = TestDaemon::new("");
    let config_path = daemon.get_path("fallback.toml");
    let stack = build_stack(&daemon, &format!("on_error=rules [config={}]", config_path.display()));
    fs::write(&config_path, "min_length = 40\nunknown_key = 1").unwrap();
    assert!(stack.change_password(User, "u", &[STRONG; 2]).has_message("at least 40"));
    fs::write(&config_path, "enforce = false").unwrap();
    assert_eq!(stack.change_password(User, "u", &[WEAK; 2]).code, SUCCESS);
    fs::remove_file(&config_path).unwrap();
    assert_eq!(stack.change_password(User, "u", &[WEAK; 2]).code, AUTHTOK_ERR);
    assert_eq!(stack.change_password(User, "u", &[STRONG; 2]).code, SUCCESS);
}

#[test]
fn unusual_passwords_and_names_get_verdict_or_error_policy() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let stack = build_stack(&daemon, "");
    assert!(stack.change_password(User, "u", &[""]).has_message("too short"));
    assert!(stack.change_password(User, "u", &["x".repeat(1 << 20)]).has_message("too long"));
    let latin1_password = b"gr\xfcne \xc4pfel 71 zug";
    assert_eq!(stack.change_password(User, b"n\xe4me", &[latin1_password; 2]).code, SUCCESS);
    assert_eq!(stack.change_password(User, "n".repeat(1 << 20), &[STRONG; 2]).code, TRY_AGAIN);
    assert_eq!(stack.change_password(User, "", &[STRONG; 2]).code, TRY_AGAIN);
    assert_ne!(stack.change_password(User, "u", &[STRONG]).code, SUCCESS);
}

#[test]
fn malformed_response_is_never_a_verdict() {
    let daemon = TestDaemon::new("");
    let listener = UnixListener::bind(daemon.get_socket_path()).unwrap();
    let stack = build_stack(&daemon, "");
    let encode_verdicts = |verdicts| {
        let mut frame = Vec::new();
        write_frame(&mut frame, &Response::Verdicts(verdicts)).unwrap();
        frame
    };
    let valid_frame = encode_verdicts(vec![Verdict::Accept]);
    let mut wrong_version = valid_frame.clone();
    wrong_version[3] += 1;
    let oversized = [&valid_frame[..4], &[0xff; 4]].concat();
    let malformed: [&[u8]; 4] =
        [b"HTTP/1.1 200 OK", &wrong_version, &encode_verdicts(Vec::new()), &oversized];
    let prefixes = (0..=valid_frame.len()).map(|length| &valid_frame[..length]);
    for response in prefixes.chain(malformed) {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut stream, _) = listener.accept().unwrap();
                assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
                stream.write_all(response).unwrap();
            });
            let expected = if response == valid_frame { SUCCESS } else { TRY_AGAIN };
            assert_eq!(stack.change_password(User, "u", &[STRONG; 2]).code, expected);
        });
    }
}

#[test]
fn module_links_only_glibc_libgcc_and_libpam_and_is_never_unloaded() {
    let dynamic_section = run_readelf("--dynamic");
    assert!(dynamic_section.contains("[libpam.so.0]") && dynamic_section.contains("NODELETE"));
    for line in dynamic_section.lines().filter(|line| line.contains("NEEDED")) {
        let allowed_libraries = ["[libc.so", "[libm.so", "[libgcc_s", "[libpam.so", "[ld-linux"];
        assert!(allowed_libraries.iter().any(|name| line.contains(name)), "{line}");
    }
}

#[test]
fn module_imports_exist_in_linux_pam_1_4() {
    // The version nodes in Linux-PAM 1.4.0's libpam.map. A released node never gains a symbol.
    let supported_versions = [
        "LIBPAM_1.0",
        "LIBPAM_1.4",
        "LIBPAM_EXTENSION_1.0",
        "LIBPAM_EXTENSION_1.1",
        "LIBPAM_EXTENSION_1.1.1",
        "LIBPAM_MODUTIL_1.0",
        "LIBPAM_MODUTIL_1.1",
        "LIBPAM_MODUTIL_1.1.3",
        "LIBPAM_MODUTIL_1.1.9",
        "LIBPAM_MODUTIL_1.3.2",
    ];
    let symbol_table = run_readelf("--dyn-syms");
    let imports: Vec<&str> = symbol_table
        .lines()
        .filter_map(|line| line.split_once(" UND ")?.1.split_whitespace().next())
        .filter(|symbol| symbol.starts_with("pam_"))
        .collect();
    assert!(imports.contains(&"pam_get_user@LIBPAM_1.0"), "{symbol_table}");
    for symbol in imports {
        let version = symbol.split_once('@').map_or("", |(_, version)| version);
        assert!(supported_versions.contains(&version), "Linux-PAM 1.4.0 lacks {symbol}");
    }
}

#[test]
fn module_depends_on_no_store_list_reader_thread_pool_or_decompressor() {
    let mut command = Command::new(env!("CARGO"));
    command.args(["tree", "--offline", "--package=pam_zipf", "--edges=normal,no-proc-macro"]);
    command.args(["--prefix=none", "--manifest-path", env!("CARGO_MANIFEST_PATH")]);
    let tree = run_command(&mut command, "").assert_success();
    let packages: Vec<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(packages.contains(&"zipf-client"), "{tree}");

    let allowed_crates =
        ["client", "config", "pam-config", "proto", "pwquality", "rules", "strength"];
    let storage = ["sqlite", "postgres", "memmap", "csv"];
    let thread_pools = ["rayon", "tokio", "crossbeam", "threadpool"];
    let decompressors = ["zstd", "lzma", "flate", "zlib", "miniz", "bzip", "brotli", "lz4"];
    let forbidden_names = [&storage[..], &thread_pools, &decompressors].concat();
    for package in packages {
        let is_allowed = match package.strip_prefix("zipf-") {
            Some(name) => allowed_crates.contains(&name),
            None => !forbidden_names.iter().any(|name| package.contains(name)),
        };
        assert!(is_allowed, "pam_zipf depends on {package}");
    }
}

mod requires_root {
    use super::*;

    #[test]
    #[ignore = "requires root"]
    fn outage_applies_stateless_rules_to_forced_change_reset_and_samba() {
        let daemon = TestDaemon::new("");
        // The expected codes for a weak and a strong password.
        for (caller, options, expected) in [
            (Expired, "", [AUTHTOK_ERR, SUCCESS]),
            (Expired, "on_error=allow", [SUCCESS, SUCCESS]),
            (Expired, "on_error=deny", [TRY_AGAIN, TRY_AGAIN]),
            (Root, "", [SUCCESS, SUCCESS]),
            (Root, "enforce_for_root", [AUTHTOK_ERR, SUCCESS]),
            (Samba, "", [AUTHTOK_ERR, SUCCESS]),
            (Samba, "on_error=deny", [TRY_AGAIN, TRY_AGAIN]),
        ] {
            let stack = build_stack(&daemon, options);
            let actual = [WEAK, STRONG]
                .map(|password| stack.change_password(caller, "u", &[password; 2]).code);
            assert_eq!(actual, expected, "{caller:?} {options}");
        }
        let reset = build_stack(&daemon, "").change_password(Root, "u", &[WEAK; 2]);
        assert!(reset.has_message("because root is setting it"), "{reset:?}");
    }

    #[test]
    #[ignore = "requires root"]
    fn samba_change_is_enforced_counted_and_rate_limited() {
        let daemon = TestDaemon::start_high_limit_daemon("attempts_per_day = 2");
        let stack = build_stack(&daemon, "retry=3");
        // smbd enters the same password at every prompt.
        assert_eq!(stack.change_password(Samba, "u", &[WEAK; 6]).code, MAXTRIES);
        assert_eq!(stack.change_password(Samba, "u", &[STRONG; 6]).code, SUCCESS);
        assert_eq!(daemon.get_status()["choices"], PRELOADED_COUNT + 2);
        let third_password = &generate_strong_password(1);
        assert_eq!(stack.change_password(Samba, "u", &[third_password; 6]).code, AUTHTOK_ERR);
        assert!(daemon.read_log().contains("rate_limited"), "{}", daemon.read_log());
    }
}
