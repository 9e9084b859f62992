//! `zipfctl list`, and the effect of lists on a running daemon.

use md4::Md4;
use nix::sys::signal::Signal;
use serde_json::json;
use sha1::{Digest, Sha1};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt, chown, symlink};
use std::path::Path;
use std::process::{Command, Stdio};
use zipf_proto::RefusalReason::{Banned, Popular};
use zipf_tests::corpus::get_corpus_directory;
use zipf_tests::daemon::{create_check, wait_until};
use zipf_tests::namespace::require_root;
use zipf_tests::process::{find_artifact, run_command, run_zipfctl};
use zipf_tests::{CommandOutput, TestDaemon};

/// Disables the strength rule and the rate limit. Sketch noise still refuses some new passwords as
/// popular, so the tests assert that a password is not banned, and not that it is accepted.
const LISTS_ONLY_CONFIG: &str = "min_guesses = 0\nattempts_per_day = 0\n";
const OLD_PASSWORD: &str = "vq7-old-kelp-83";
const NEW_PASSWORD: &str = "zr4-new-moss-19";
const LIST_ERROR: &str = "the list breach cannot be used";

/// Imports `list` from standard input as the list `breach`.
fn add_list(daemon: &TestDaemon, options: &[&str], list: impl AsRef<[u8]>) -> CommandOutput {
    daemon.run_zipfctl(&[&["list", "add", "breach", "-"], options].concat(), list)
}

/// Imports `path` as the list `breach`.
fn add_list_file(daemon: &TestDaemon, options: &[&str], path: &Path) -> CommandOutput {
    daemon.run_zipfctl(&[&["list", "add", "breach", path.to_str().unwrap()], options].concat(), "")
}

fn remove_list(daemon: &TestDaemon) -> CommandOutput {
    daemon.run_zipfctl(&["list", "remove", "breach"], "")
}

/// Runs `backup` or `restore --yes` on the file `backup.tar`.
fn run_with_backup(daemon: &TestDaemon, command: &[&str]) -> CommandOutput {
    let path = daemon.get_path("backup.tar");
    daemon.run_zipfctl(&[command, &[path.to_str().unwrap()]].concat(), "")
}

fn is_banned_by_daemon(daemon: &TestDaemon, password: &str) -> bool {
    daemon.submit_password("ann", password) == Some(Banned)
}

fn is_banned_by_screen(daemon: &TestDaemon, password: &str) -> bool {
    daemon.run_zipfctl(&["screen"], password).stdout == "refuse banned\n"
}

/// Returns whether the daemon fails a check because the list `breach` is unusable.
fn has_list_error(daemon: &TestDaemon) -> bool {
    let result = daemon.create_client().check_password(create_check("ann", NEW_PASSWORD));
    result.is_err_and(|error| error.to_string().contains(LIST_ERROR))
}

/// Returns the sorted file names in the list directory.
fn read_file_names(daemon: &TestDaemon) -> Vec<String> {
    let entries = fs::read_dir(daemon.get_path("state/lists")).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn compute_sha1(password: &str) -> String {
    const_hex::encode_upper(Sha1::digest(password))
}

fn compute_ntlm(password: &str) -> String {
    let utf16: Vec<u8> = password.encode_utf16().flat_map(u16::to_le_bytes).collect();
    const_hex::encode_upper(Md4::digest(utf16))
}

fn generate_list(password_count: u32) -> String {
    (0..password_count).map(|index| format!("kelp{index}vq7moss\n")).collect()
}

#[test]
fn list_changes_apply_immediately_and_survive_restart() {
    let mut daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    assert!(!is_banned_by_daemon(&daemon, OLD_PASSWORD));
    assert_eq!(add_list(&daemon, &["--json"], OLD_PASSWORD).parse_json()["in_force"], true);
    assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
    assert!(!is_banned_by_daemon(&daemon, NEW_PASSWORD));

    daemon.stop_process(Signal::SIGKILL);
    assert!(add_list(&daemon, &[], NEW_PASSWORD).assert_success().contains("zipfd is not running"));
    daemon.start_process();
    assert!(is_banned_by_daemon(&daemon, NEW_PASSWORD));
    assert!(!is_banned_by_daemon(&daemon, OLD_PASSWORD));

    remove_list(&daemon).assert_success();
    assert!(!is_banned_by_daemon(&daemon, NEW_PASSWORD));
    assert!(remove_list(&daemon).assert_success().contains("no list named breach"));
}

#[test]
fn soft_ban_accepts_configured_fraction_and_ignores_retries() {
    let daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    let list = generate_list(300);
    add_list(&daemon, &["--soft-ban", "0.25"], &list).assert_success();
    let check_list =
        || Vec::from_iter(list.lines().map(|password| is_banned_by_daemon(&daemon, password)));
    let first_results = check_list();
    // The mean is 75 and the standard deviation 7.5.
    let accepted_count = first_results.iter().filter(|&&is_banned| !is_banned).count();
    assert!((30..130).contains(&accepted_count), "{accepted_count}");
    assert_eq!(check_list(), first_results);
    add_list(&daemon, &["--soft-ban", "25"], &list).assert_error_contains("above 0 and below 1");
}

#[test]
fn seed_list_makes_frequent_passwords_popular() {
    let daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    let list = format!("{}:40\n{}:60\n", compute_sha1(OLD_PASSWORD), compute_sha1(NEW_PASSWORD));
    add_list(&daemon, &["--seed"], list).assert_success();
    assert_eq!(daemon.submit_password("ann", OLD_PASSWORD), Some(Popular));
}

#[test]
fn word_list_bans_variants_and_survives_backup_and_restore() {
    let (list, variant) = ("Quillamook\nPort Azenby\nab\n", "#1Qu1ll@m00k2027");
    let mut daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], list).assert_success();
    assert!(!is_banned_by_daemon(&daemon, variant));

    let output = add_list(&daemon, &["--words"], list).assert_success();
    assert!(output.contains("Words of fewer than 3 characters skipped: 1."), "{output}");
    assert!(is_banned_by_daemon(&daemon, variant));
    assert!(is_banned_by_screen(&daemon, "PortAzenby-99"));
    assert!(!is_banned_by_daemon(&daemon, "quillamook heron staples gravel"));
    let status = &daemon.run_zipfctl(&["list", "show", "--json"], "").parse_json()["lists"][0];
    let fields = json!([status["role"], status["made_from"], status["entries"]]);
    assert_eq!(fields, json!(["words", "words", 2]));

    run_with_backup(&daemon, &["backup"]).assert_success();
    remove_list(&daemon).assert_success();
    assert!(!is_banned_by_daemon(&daemon, variant));
    daemon.stop_process(Signal::SIGTERM);
    run_with_backup(&daemon, &["restore", "--yes"]).assert_success();
    daemon.start_process();
    assert!(is_banned_by_daemon(&daemon, variant));
}

#[test]
fn word_list_splits_at_delimiters_and_ignores_quotes() {
    let daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    let list = "Quillamook, \"Port Azenby\";Zurbrüggenweg,\n";
    add_list(&daemon, &["--words"], list).assert_success();
    for password in ["Quillamook#48", "PortAzenby-99", "Zurbruggenweg-83"] {
        assert!(is_banned_by_screen(&daemon, password), "{password}");
    }
}

#[test]
fn status_reports_list_that_disappears_under_running_daemon() {
    let daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], OLD_PASSWORD).assert_success();
    fs::rename(daemon.get_path("state/lists"), daemon.get_path("unmounted")).unwrap();
    assert!(daemon.get_status()["problems"][0].as_str().unwrap().contains(LIST_ERROR));
    assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
}

#[test]
fn word_list_rejects_hashes_and_other_roles() {
    let daemon = TestDaemon::new("");
    add_list(&daemon, &["--words"], compute_sha1(OLD_PASSWORD))
        .assert_error_contains("contains hashes");
    for options in
        [["--words", "--seed"], ["--words", "--soft-ban=0.5"], ["--seed", "--soft-ban=0.5"]]
    {
        add_list(&daemon, &options, "quillamook").assert_error_contains("cannot be used with");
    }
}

#[test]
fn show_describes_each_list() {
    let daemon = TestDaemon::new("");
    let show_lists = |args: &[&str]| daemon.run_zipfctl(&[&["list", "show"], args].concat(), "");
    assert!(show_lists(&[]).assert_success().starts_with("No lists"));
    let options = ["--min-count", "2", "--soft-ban", "0.5", "--json"];
    let import = add_list(&daemon, &options, "a\na\nb\n\n").parse_json();
    assert_eq!(
        import["source"],
        json!({"format": "plain", "users": 3, "empty": 1, "missing_ranges": 0, "non_utf8_lines": 0, "total_row_line": null})
    );
    let expected = json!({
        "name": "breach", "role": "soft_ban", "accept_chance": 0.5, "made_from": "passwords",
        "entries": 1, "users": 3, "min_count": 2, "added": import["added"], "bytes": 8192,
        "problem": null,
    });
    let actual = show_lists(&["breach", "--verify", "--json"]).parse_json();
    assert_eq!(actual["lists"], json!([expected]));
    assert!(show_lists(&[]).assert_success().contains("breach  soft ban, accepts 0.5"));
    show_lists(&["other"]).assert_error_contains("no list named other");
}

#[test]
fn error_messages_escape_control_characters_in_file_names() {
    let daemon = TestDaemon::new("");
    let path = daemon.get_path("red\x1b[31m\r.txt");
    for content in [None, Some(""), Some("a\0b")] {
        if let Some(content) = content {
            fs::write(&path, content).unwrap();
        }
        let output = add_list_file(&daemon, &[], &path);
        output.assert_error_contains("[31m");
        assert!(!output.stderr.trim_end().contains(char::is_control), "{output:?}");
    }
}

#[test]
fn range_directory_import_skips_padding_entries() {
    let entries = [("grüße-aus-köln🙂", 7), (OLD_PASSWORD, 1), (NEW_PASSWORD, 0)];
    for compute_hash in [compute_sha1, compute_ntlm] {
        let daemon = TestDaemon::new(LISTS_ONLY_CONFIG);
        let directory = daemon.get_path("ranges");
        let get_range_path =
            |password| directory.join(format!("{}.txt", &compute_hash(password)[..5]));
        let screen_entries = || entries.map(|(password, _)| is_banned_by_screen(&daemon, password));
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("sha1.index"), "not a range").unwrap();
        for (password, count) in entries {
            let suffix = &compute_hash(password)[5..];
            let lines = format!("{}:0\r\n{suffix}:{count}", "0".repeat(suffix.len()));
            fs::write(get_range_path(password), lines).unwrap();
        }
        let output = add_list_file(&daemon, &[], &directory).assert_success();
        assert!(output.contains("Missing range files: 1,048,573"), "{output}");
        assert_eq!(screen_entries(), [true, true, false]);
        let report = run_zipfctl(&["report", "--json", directory.to_str().unwrap()], "");
        assert_eq!(report.parse_json()["users"], 8);

        let range_path = get_range_path(OLD_PASSWORD);
        add_list_file(&daemon, &[], &range_path).assert_success();
        assert_eq!(screen_entries(), [false, true, false]);
        fs::write(&range_path, "").unwrap();
        add_list_file(&daemon, &[], &directory)
            .assert_error_contains(&format!("{}: the range file is empty", range_path.display()));
    }
}

#[test]
fn incomplete_range_directory_requires_partial_option() {
    let daemon = TestDaemon::new("");
    let directory = daemon.get_path("ranges");
    let add_ranges = |options: &[&str]| add_list_file(&daemon, options, &directory);
    fs::create_dir(&directory).unwrap();
    add_ranges(&[]).assert_error_contains("a directory must contain range files");
    for index in 0..0x400 {
        fs::write(directory.join(format!("{index:05X}.txt")), format!("{index:035X}:1")).unwrap();
    }
    add_ranges(&[]).assert_error_contains("1047552 range files are missing, starting with 00400");
    assert_eq!(add_ranges(&["--partial", "--json"]).parse_json()["entries"], 0x400);
    fs::write(directory.join("00200.txt"), format!("{:027X}:1", 1)).unwrap();
    add_ranges(&["--partial"]).assert_error_contains("00200.txt, line 1: wrong or mixed hash type");
}

#[test]
fn invalid_input_preserves_previous_list() {
    let daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], OLD_PASSWORD).assert_success();
    let archive_path = daemon.get_path("truncated.gz");
    let mut compress = Command::new("sh");
    compress.args(["-c", "gzip | head -c 900 > $0"]).arg(&archive_path);
    run_command(&mut compress, generate_list(2000)).assert_success();
    let mixed_hashes =
        format!("{}:1\n{}:1\n", compute_sha1(NEW_PASSWORD), compute_ntlm(NEW_PASSWORD));
    for (list, expected_message) in [
        (mixed_hashes.into(), "line 2: wrong or mixed hash"),
        (fs::read(archive_path).unwrap(), "gzip archive is truncated"),
        (b"frequency\tpasswords\n1\t1\n".into(), "only frequencies"),
        (b"\n\n".into(), "is empty"),
        (Vec::new(), "is empty"),
    ] {
        add_list(&daemon, &[], list).assert_error_contains(expected_message);
    }
    assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
    assert!(is_banned_by_screen(&daemon, OLD_PASSWORD));
    assert_eq!(read_file_names(&daemon), [".breach.added", "breach.list"]);
}

#[test]
fn much_smaller_replacement_requires_force() {
    let daemon = TestDaemon::new(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], generate_list(20) + OLD_PASSWORD).assert_success();
    // The guard counts distinct entries, not lines.
    add_list(&daemon, &[], generate_list(2).repeat(50)).assert_error_contains("or pass --force");
    assert!(is_banned_by_screen(&daemon, OLD_PASSWORD));
    assert_eq!(read_file_names(&daemon), [".breach.added", "breach.list"]);
    add_list(&daemon, &["--force"], generate_list(2)).assert_success();
    assert!(!is_banned_by_screen(&daemon, OLD_PASSWORD));
    add_list(&daemon, &[], generate_list(10)).assert_success();
    add_list(&daemon, &[], NEW_PASSWORD).assert_success();
}

#[test]
fn encoding_option_makes_legacy_entries_match() {
    let (daemon, list) = (TestDaemon::new(LISTS_ONLY_CONFIG), b"cr\xe8me-br\xfbl\xe9e-\x80\n");
    for (options, is_decoded) in [(&[][..], false), (&["--encoding", "windows-1252"], true)] {
        let output = add_list(&daemon, options, list);
        assert_eq!(output.stderr.contains("invalid UTF-8 in 1 line"), !is_decoded, "{output:?}");
        assert_eq!(is_banned_by_screen(&daemon, "crème-brûlée-€"), is_decoded);
    }
    add_list(&daemon, &["--encoding", "ebcdic"], list).assert_error_contains("such as");
}

#[test]
fn every_command_applies_list_options_and_prints_notices() {
    let daemon = TestDaemon::new("");
    fs::write(daemon.get_path("list"), b"caf\xe9;1 200\nmoss;30.0\nTotal;1230\n").unwrap();
    fs::write(daemon.get_path("target"), "café\n").unwrap();
    for (command_line, option_prefix, pointer, expected) in [
        ("list add breach list", "--", "/users", 1230.0),
        ("report list", "--", "/users", 1230.0),
        ("export list", "--", "/source/users", 1230.0),
        ("compare list list", "--", "/sources/1/users", 1230.0),
        ("simulate list", "--", "/users", 1230.0),
        ("evaluate list", "--", "/users", 1230.0),
        ("screen --summary list", "--", "/passwords", 1230.0),
        ("evaluate target --train list", "--train-", "/list/1/users", 1.0),
    ] {
        let run_with_options = |options: &[&str]| {
            let mut command = daemon.build_command("zipfctl");
            command.current_dir(daemon.get_path("")).arg("--json").args(command_line.split(' '));
            command.args(options.iter().map(|option| format!("{option_prefix}{option}")));
            run_command(&mut command, "")
        };
        let output = run_with_options(&["column=1", "count-column=2"]);
        assert!(output.stderr.contains(&format!("{option_prefix}encoding")), "{output:?}");
        let output = run_with_options(&["column=1", "count-column=2", "encoding=latin1"]);
        assert!(output.stderr.contains("line 3: skipped the total row"), "{output:?}");
        assert!(!output.stderr.contains("UTF-8"), "{output:?}");
        let actual = output.parse_json().pointer(pointer).and_then(|value| value.as_f64());
        assert_eq!(actual, Some(expected), "{command_line}");
    }
}

#[test]
fn write_error_preserves_previous_list() {
    let daemon = TestDaemon::new(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], OLD_PASSWORD).assert_success();
    let mut command = Command::new("sh");
    command.args(["-c", "trap '' XFSZ; ulimit -f 32; exec \"$@\"", "sh"]);
    command.arg(find_artifact("zipfctl")).args(daemon.build_command("zipfctl").get_args());
    command.args(["list", "add", "breach", "-"]);
    run_command(&mut command, generate_list(50_000)).assert_error_contains("cannot write to");
    assert!(is_banned_by_screen(&daemon, OLD_PASSWORD));
    assert_eq!(read_file_names(&daemon), [".breach.added", "breach.list"]);
}

#[test]
fn killed_import_preserves_previous_list() {
    let daemon = TestDaemon::new(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], OLD_PASSWORD).assert_success();
    let mut command = daemon.build_command("zipfctl");
    let mut import =
        command.args(["list", "add", "breach", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    // This exceeds the pipe's capacity, so the import has started when the write returns.
    import.stdin.as_mut().unwrap().write_all(generate_list(100_000).as_bytes()).unwrap();
    import.kill().unwrap();
    import.wait().unwrap();
    assert!(is_banned_by_screen(&daemon, OLD_PASSWORD));
    assert_eq!(read_file_names(&daemon), [".breach.added", "breach.list"]);
}

#[test]
fn password_in_every_version_stays_banned_during_concurrent_imports() {
    let daemon = &TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    add_list(daemon, &[], OLD_PASSWORD).assert_success();
    let run_imports = |password_count| {
        for _ in 0..3 {
            add_list(daemon, &["--force"], generate_list(password_count) + OLD_PASSWORD)
                .assert_success();
        }
    };
    std::thread::scope(|scope| {
        let threads = [10, 5000, 20_000].map(|count| scope.spawn(move || run_imports(count)));
        wait_until("the imports finish", || {
            assert!(is_banned_by_daemon(daemon, OLD_PASSWORD));
            threads.iter().all(|thread| thread.is_finished())
        });
    });
    daemon.run_zipfctl(&["list", "show", "--verify"], "").assert_success();
}

#[test]
fn corrupt_or_deleted_list_is_error_until_replaced_or_removed() {
    let open_file = |path: &Path| File::options().write(true).open(path).unwrap();
    let corruptions: [&dyn Fn(&Path); 4] = [
        &|path| open_file(path).write_all_at(b"junk", 20).unwrap(),
        &|path| open_file(path).write_all_at(b"junk", 5000).unwrap(),
        &|path| open_file(path).set_len(4096).unwrap(),
        &|path| fs::remove_file(path).unwrap(),
    ];
    let mut daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    let path = daemon.get_path("state/lists/breach.list");
    for corrupt_file in corruptions {
        add_list(&daemon, &[], OLD_PASSWORD).assert_success();
        assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
        corrupt_file(&path);
        if path.exists() {
            assert!(has_list_error(&daemon));
        } else {
            // The daemon's mapping outlives the file's name.
            assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
        }
        daemon.stop_process(Signal::SIGTERM);
        daemon.start_process();
        assert!(has_list_error(&daemon));
        let output = daemon.run_zipfctl(&["list", "show"], "");
        output.assert_error_contains("zipfctl list remove breach");
    }
    assert!(daemon.read_log().contains(LIST_ERROR));
    remove_list(&daemon).assert_success();
    assert!(!is_banned_by_daemon(&daemon, OLD_PASSWORD));
}

/// How the path of the list directory appears while its file system is not mounted.
#[derive(Clone, Copy, Debug)]
enum AbsentMount {
    EmptyDirectory,
    MissingDirectory,
    DanglingLink,
}

/// Restarts the daemon without the list directory, which is moved to `unmounted`.
fn restart_with_absent_mount(daemon: &mut TestDaemon, mount: AbsentMount) {
    daemon.stop_process(Signal::SIGTERM);
    let path = daemon.get_path("state/lists");
    fs::rename(&path, daemon.get_path("unmounted")).unwrap();
    match mount {
        AbsentMount::EmptyDirectory => fs::create_dir(path).unwrap(),
        AbsentMount::MissingDirectory => {}
        AbsentMount::DanglingLink => symlink(daemon.get_path("absent"), path).unwrap(),
    }
    daemon.start_process();
}

#[test]
fn absent_mount_is_reported_by_every_command_until_fixed() {
    use AbsentMount::{DanglingLink, EmptyDirectory, MissingDirectory};
    for mount in [EmptyDirectory, MissingDirectory, DanglingLink] {
        for fix in ["remove", "add", "restore"] {
            let mut daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
            add_list(&daemon, &[], OLD_PASSWORD).assert_success();
            run_with_backup(&daemon, &["backup"]).assert_success();
            restart_with_absent_mount(&mut daemon, mount);

            assert!(has_list_error(&daemon), "{mount:?}");
            assert!(daemon.read_log().contains(LIST_ERROR), "{mount:?}");
            for args in [&["status"][..], &["doctor"], &["list", "show"], &["screen"]] {
                let output = daemon.run_zipfctl(args, OLD_PASSWORD);
                // `doctor` wraps its lines.
                let text = format!("{}{}", output.stdout, output.stderr);
                let text = Vec::from_iter(text.split_whitespace()).join(" ");
                assert!(output.exit_code > 0 && text.contains(LIST_ERROR), "{mount:?}: {output:?}");
            }
            run_with_backup(&daemon, &["backup"]).assert_error_contains(LIST_ERROR);

            match fix {
                "remove" => _ = remove_list(&daemon).assert_success(),
                "add" => _ = add_list(&daemon, &[], OLD_PASSWORD).assert_success(),
                _ => {
                    daemon.stop_process(Signal::SIGTERM);
                    run_with_backup(&daemon, &["restore", "--yes"]).assert_success();
                    daemon.start_process();
                }
            }
            let is_banned = is_banned_by_daemon(&daemon, OLD_PASSWORD);
            assert_eq!(is_banned, fix != "remove", "{mount:?}, {fix}");
            assert_eq!(daemon.get_status()["problems"], json!([]), "{mount:?}, {fix}");
        }
    }
}

#[test]
fn list_index_survives_reset_and_remounted_list_applies_on_reload() {
    let mut daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], OLD_PASSWORD).assert_success();
    daemon.stop_process(Signal::SIGTERM);
    daemon.run_zipfctl(&["reset", "--yes"], "").assert_success();
    assert!(daemon.get_path("state/lists.index/.breach.added").exists());
    daemon.start_process();
    restart_with_absent_mount(&mut daemon, AbsentMount::EmptyDirectory);
    assert!(has_list_error(&daemon));
    fs::rename(daemon.get_path("unmounted"), daemon.get_path("state/lists")).unwrap();
    daemon.reload_config();
    assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
}

#[test]
fn daemon_indexes_lists_of_upgraded_host() {
    let mut daemon = TestDaemon::start_daemon(LISTS_ONLY_CONFIG);
    add_list(&daemon, &[], OLD_PASSWORD).assert_success();
    daemon.stop_process(Signal::SIGTERM);
    fs::remove_dir_all(daemon.get_path("state/lists.index")).unwrap();
    daemon.start_process();
    assert!(is_banned_by_daemon(&daemon, OLD_PASSWORD));
    restart_with_absent_mount(&mut daemon, AbsentMount::EmptyDirectory);
    assert!(has_list_error(&daemon));
}

/// Adds a list, and asserts that only the owner of the state directory can access its files.
fn assert_list_files_are_private(daemon: &TestDaemon) {
    add_list(daemon, &[], OLD_PASSWORD).assert_success();
    let state_directory = daemon.get_path("state");
    let owner = fs::metadata(&state_directory).unwrap().uid();
    for (name, mode) in [
        ("lists", 0o700),
        ("lists/breach.list", 0o600),
        ("lists/.breach.added", 0o600),
        ("lists.index", 0o700),
        ("lists.index/.breach.added", 0o600),
    ] {
        let metadata = fs::metadata(state_directory.join(name)).unwrap();
        assert_eq!((metadata.uid(), metadata.mode() & 0o777), (owner, mode), "{name}");
    }
}

#[test]
fn list_files_are_private() {
    assert_list_files_are_private(&TestDaemon::new(""));
}

#[test]
#[ignore = "requires root"]
fn list_files_get_owner_of_state_directory_requires_root() {
    require_root();
    let daemon = TestDaemon::new("");
    fs::create_dir(daemon.get_path("state")).unwrap();
    chown(daemon.get_path("state"), Some(54_321), Some(54_321)).unwrap();
    assert_list_files_are_private(&daemon);
}

#[test]
#[ignore = "requires corpus"]
fn real_list_bans_all_its_passwords_requires_corpus() {
    let daemon = TestDaemon::new(&format!("{LISTS_ONLY_CONFIG}min_length = 0"));
    for name in ["phpbb-head.txt", "singles-head.txt"] {
        let path = get_corpus_directory().join("lists").join(name);
        let import = add_list_file(&daemon, &["--json", "--force"], &path).parse_json();
        let verdicts = daemon.run_zipfctl(&["screen", path.to_str().unwrap()], "").stdout;
        assert_eq!(import["entries"], verdicts.matches("refuse banned").count());
        assert!(!verdicts.contains("accept"));
    }
}
