//! The diagnostics for valid and misconfigured PAM stacks.

use zipf_pam_config::{Diagnostic, PamStack, StackType, analyze_paths, find_kerberos_bypasses};

const ZIPF: &str = "requisite pam_zipf.so retry=3";
const ZIPF_USE_AUTHTOK: &str = "requisite pam_zipf.so use_authtok";
const QUALITY: &str = "requisite pam_pwquality.so retry=3";
const UNIX: &str = "required pam_unix.so use_authtok";
const NO_DIAGNOSTICS: [&str; 0] = [];

fn format_file(lines: &[&str]) -> String {
    lines.iter().map(|line| format!("password {line}\n")).collect()
}

/// Returns each diagnostic of the service in `files[0]` as `file:line code`.
fn analyze_stack(stack_type: StackType, files: &[(&str, String)]) -> Vec<String> {
    let read_file = |requested_name: &str| {
        files.iter().find(|(name, _)| *name == requested_name).map(|(_, text)| text.clone())
    };
    let stack = PamStack::load_service(files[0].0, stack_type, &read_file);
    let diagnostics = match stack_type {
        StackType::Auth | StackType::Account => find_kerberos_bypasses(&stack),
        StackType::Password => analyze_paths(&stack),
    };
    let format_diagnostic = |Diagnostic { location, kind }| {
        format!("{}:{} {}", location.file_name, location.line_number, kind.get_code())
    };
    diagnostics.into_iter().map(format_diagnostic).collect()
}

fn analyze_files(files: &[(&str, String)]) -> Vec<String> {
    analyze_stack(StackType::Password, files)
}

fn analyze_lines(lines: &[&str]) -> Vec<String> {
    analyze_files(&[("s", format_file(lines))])
}

#[test]
fn distribution_stacks_have_no_diagnostics() {
    let debian_suffix = [
        "[success=2 default=ignore] pam_krb5.so try_first_pass use_authtok",
        "[success=1 default=ignore] pam_unix.so obscure use_authtok try_first_pass",
        "requisite pam_deny.so",
        "required pam_permit.so",
        "optional pam_gnome_keyring.so",
    ];
    let red_hat_suffix = [
        "sufficient pam_unix.so use_authtok",
        "[success=1 default=ignore] pam_localuser.so",
        "sufficient pam_sss.so use_authtok",
        "required pam_deny.so",
    ];
    let format_retry_line = |jump_count| {
        format!("[success={jump_count} authtok_err=ignore default=die] pam_zipf.so use_authtok")
    };
    let prefixes: [&[&str]; 5] = [
        &[ZIPF],
        &[QUALITY, ZIPF_USE_AUTHTOK],
        &[ZIPF, "requisite pam_pwquality.so use_authtok"],
        &[QUALITY, "optional pam_zipf.so audit use_authtok"],
        &[
            QUALITY,
            &format_retry_line(4),
            QUALITY,
            &format_retry_line(2),
            QUALITY,
            ZIPF_USE_AUTHTOK,
        ],
    ];
    for prefix in prefixes {
        for suffix in [&debian_suffix[..], &red_hat_suffix, &[UNIX]] {
            assert_eq!(
                analyze_lines(&[prefix, suffix].concat()),
                NO_DIAGNOSTICS,
                "{prefix:?} {suffix:?}"
            );
        }
    }
}

#[test]
fn stack_without_storing_module_needs_no_pam_zipf() {
    assert_eq!(analyze_lines(&["required pam_deny.so"]), NO_DIAGNOSTICS);
}

#[test]
fn diagnostics_name_line_to_edit() {
    let cases: [(&[&str], &str); 14] = [
        (&[QUALITY, UNIX], "s:2 stack_missing"),
        (&["required pam_unix.so", ZIPF], "s:1 stack_bypass"),
        (&[QUALITY, UNIX, ZIPF_USE_AUTHTOK], "s:2 stack_bypass"),
        (&[ZIPF, "required pam_unix.so try_first_pass"], "s:2 stack_bypass"),
        (&[ZIPF, QUALITY, UNIX], "s:2 stack_bypass"),
        (&[ZIPF, "requisite pam_passwdqc.so", UNIX], "s:2 stack_bypass"),
        (&["required pam_zipf.so", "required pam_ldap.so try_first_pass"], "s:2 stack_bypass"),
        (
            &[QUALITY, "[success=1 default=ok] pam_rootok.so", ZIPF_USE_AUTHTOK, UNIX],
            "s:3 stack_bypass",
        ),
        (&["required pam_pwquality.so", ZIPF, UNIX], "s:2 stack_skips_quality"),
        (&["sufficient pam_other.so", ZIPF, UNIX], "s:1 stack_unknown_module"),
        (&[ZIPF_USE_AUTHTOK, UNIX], "s:1 stack_never_succeeds"),
        (&["sufficient pam_zipf.so", UNIX], "s:1 stack_never_succeeds"),
        (&[ZIPF, "[success=1 default=bad] pam_unix.so use_authtok"], "s:1 stack_never_succeeds"),
        (&[ZIPF, "[success=0] pam_unix.so use_authtok"], "s:2 stack_unreadable"),
    ];
    for (lines, expected) in cases {
        assert_eq!(analyze_lines(lines), [expected], "{lines:?}");
    }
}

#[test]
fn refusal_under_required_or_optional_leaves_no_token() {
    for control in ["required", "optional"] {
        assert_eq!(analyze_lines(&[&format!("{control} pam_zipf.so"), UNIX]), NO_DIAGNOSTICS);
    }
}

#[test]
fn jump_counts_included_lines_and_substack_as_one_entry() {
    let analyze_with = |control: &str| {
        let service =
            format_file(&[QUALITY, "[default=1] pam_rootok.so", &format!("{control} inner"), UNIX]);
        analyze_files(&[
            ("s", service),
            ("inner", format_file(&["optional pam_echo.so", ZIPF_USE_AUTHTOK])),
        ])
    };
    assert_eq!(analyze_with("include"), NO_DIAGNOSTICS);
    assert_eq!(analyze_with("substack"), ["inner:2 stack_bypass"]);
}

#[test]
fn early_exit_terminates_only_its_substack() {
    let inner = format_file(&[QUALITY, "sufficient pam_localuser.so", ZIPF_USE_AUTHTOK]);
    let analyze_with = |control: &str| {
        analyze_files(&[
            ("s", format_file(&[&format!("{control} inner"), UNIX])),
            ("inner", inner.clone()),
        ])
    };
    assert_eq!(analyze_with("include"), NO_DIAGNOSTICS);
    assert_eq!(analyze_with("substack"), ["inner:3 stack_bypass"]);
}

#[test]
fn password_stack_excludes_other_types_and_comments() {
    let common =
        format!("auth required pam_unix.so\n#password {ZIPF}\n-PASSWORD Required pam_unix.so");
    let files = [("s", "@include common\n".to_owned()), ("common", common)];
    assert_eq!(analyze_files(&files), ["common:3 stack_missing"]);
}

#[test]
fn include_cycles_missing_files_and_carriage_returns_are_reported() {
    assert_eq!(analyze_lines(&["include s", "include s"]), ["s:1 stack_unreadable"]);
    assert_eq!(analyze_lines(&[ZIPF, "substack missing"]), ["s:2 stack_unreadable"]);
    assert_eq!(analyze_lines(&[ZIPF, &format!("{UNIX}\r")]), ["s:2 stack_unreadable"]);
}

#[test]
fn ignored_load_failure_is_bypass_below_quality_module() {
    for control in ["optional", "[success=ok module_unknown=ignore default=die]"] {
        let zipf_line = format!("{control} pam_zipf.so use_authtok");
        assert_eq!(analyze_lines(&[QUALITY, &zipf_line, UNIX]), ["s:2 stack_bypass"]);
    }
    assert_eq!(analyze_lines(&[QUALITY, "required pam_zipf.so use_authtok", UNIX]), NO_DIAGNOSTICS);
}

#[test]
fn module_name_must_match_exactly() {
    assert_eq!(analyze_lines(&["requisite libpam_zipf.so", UNIX]), ["s:2 stack_missing"]);
    assert_eq!(analyze_lines(&["requisite /opt/pam_zipf.so", UNIX]), NO_DIAGNOSTICS);
}

#[test]
fn pam_krb5_in_auth_stack_needs_defer_or_fail_option() {
    let cases = [
        ("minimum_uid=1000", true),
        ("force_pwchange", true),
        ("defer_pwchange defer_pwchange=No", true),
        ("defer_pwchange=maybe", true),
        ("defer_pwchange", false),
        ("defer_pwchange=TRUE force_pwchange", false),
        ("fail_pwchange", false),
    ];
    for include in ["@include", "auth include", "auth substack"] {
        for (options, is_bypass) in cases {
            let common =
                format!("session optional pam_krb5.so\nauth sufficient pam_krb5.so {options}\n");
            let files = [("s", format!("{include} common\n")), ("common", common)];
            let expected = Vec::from_iter(is_bypass.then_some("common:2 stack_krb5_bypass"));
            assert_eq!(analyze_stack(StackType::Auth, &files), expected, "{include} {options}");
        }
    }
}
