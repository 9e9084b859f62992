//! Checks which users can read the secrets, connect to the daemon or modify the policy.

use super::finding::Finding;
use std::collections::BTreeSet;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use zipf_config::{Config, LoadedConfig, get_drop_in_directory};
use zipf_fleet::DatabaseUrl;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ModeRule {
    forbidden_bits: u32,
    /// The predicate of the finding's message.
    consequence: &'static str,
    /// The chmod(1) argument that clears `forbidden_bits`.
    chmod_argument: &'static str,
}

const OWNER_ACCESS_ONLY: ModeRule = ModeRule {
    forbidden_bits: 0o077,
    consequence: "is accessible to other users",
    chmod_argument: "go=",
};
/// Every user may read a fleet host's copy of the policy, which is in its state directory.
const OTHERS_SEARCH_ONLY: ModeRule =
    ModeRule { forbidden_bits: 0o066, chmod_argument: "go=x", ..OWNER_ACCESS_ONLY };
const OWNER_WRITE_ONLY: ModeRule = ModeRule {
    forbidden_bits: 0o022,
    consequence: "is writable by other users",
    chmod_argument: "go-w",
};
const GROUP_CONNECT_ONLY: ModeRule = ModeRule {
    forbidden_bits: 0o007,
    consequence: "lets any user test passwords",
    chmod_argument: "o=",
};
const NOT_WORLD_READABLE: ModeRule = ModeRule {
    forbidden_bits: 0o004,
    consequence: "contains the database password and is world-readable",
    chmod_argument: "o=",
};

/// Reports unsafe file modes, and a key inside the state directory. Absent files are skipped.
pub fn check_permissions(
    loaded: &LoadedConfig,
    config_path: &Path,
    pam_files: BTreeSet<PathBuf>,
) -> Vec<Finding> {
    let Config { paths, fleet, .. } = &loaded.config;
    let drop_in_directory = get_drop_in_directory(config_path);
    let state_file = paths.state_directory.join(zipf_store::STATE_FILE);
    let mut rules = BTreeSet::from([
        (paths.key_file.as_path(), OWNER_ACCESS_ONLY),
        (
            &paths.state_directory,
            if fleet.url.is_some() { OTHERS_SEARCH_ONLY } else { OWNER_ACCESS_ONLY },
        ),
        (&state_file, OWNER_ACCESS_ONLY),
        (&paths.socket, GROUP_CONNECT_ONLY),
        (&drop_in_directory, OWNER_WRITE_ONLY),
    ]);
    let directories = [&*paths.key_file, &paths.socket, config_path].map(Path::parent);
    rules.extend(directories.into_iter().flatten().map(|path| (path, OWNER_WRITE_ONLY)));
    rules.extend(fleet.password_file.as_deref().map(|path| (path, OWNER_ACCESS_ONLY)));
    rules.extend(
        pam_files.iter().chain(&loaded.files).map(|path| (path.as_path(), OWNER_WRITE_ONLY)),
    );
    let mut findings: Vec<_> =
        rules.into_iter().filter_map(|(path, rule)| check_file_mode(path, rule)).collect();

    // zipfd does not start with a malformed URL, which `daemon_down` reports.
    if let Some(url) = &fleet.url
        && DatabaseUrl::parse(url.expose_text(), None).is_ok_and(|url| url.has_password())
        && let Some(finding) = check_file_mode(&loaded.sources["fleet_url"], NOT_WORLD_READABLE)
    {
        let remediation = "move the password from fleet_url to a fleet_password_file with mode 600";
        findings.push(Finding { remediation: remediation.into(), ..finding });
    }
    if paths.key_file.starts_with(&paths.state_directory) {
        let message = "key_file is inside state_dir, so a copy of that directory contains both";
        let remediation = "stop zipfd, move the key to another directory, and set key_file";
        findings.push(Finding::new_warning("key_with_state", message, remediation));
    }
    findings
}

/// Reports a key that was copied into the daemon's directory by another user, and so is unreadable.
pub fn check_key_owner(key_file: &Path) -> Option<Finding> {
    let (actual_uid, expected_uid) =
        (key_file.metadata().ok()?.uid(), key_file.parent()?.metadata().ok()?.uid());
    (expected_uid != 0 && actual_uid != expected_uid).then(|| {
        let message = format!(
            "zipfd cannot read {}: its owner is uid {actual_uid}, not its directory's",
            key_file.display()
        );
        let remediation = format!("run `chown {expected_uid} {}`", quote_path(key_file));
        Finding::new_error("permissions", message, remediation)
    })
}

/// Returns `path` as one shell word.
fn quote_path(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

fn check_file_mode(path: &Path, rule: ModeRule) -> Option<Finding> {
    let metadata = path.metadata().ok()?;
    let mode = metadata.mode();
    // In a sticky directory such as /tmp, no user can replace another's file.
    let is_sticky_directory = metadata.is_dir() && mode & libc::S_ISVTX != 0;
    if mode & rule.forbidden_bits == 0
        || (rule == OWNER_WRITE_ONLY && is_sticky_directory)
        // `--config /dev/null` selects the default configuration.
        || metadata.file_type().is_char_device()
    {
        return None;
    }
    let message = format!("{} {} (mode {:o})", path.display(), rule.consequence, mode & 0o777);
    let remediation = format!("run `chmod {} {}`", rule.chmod_argument, quote_path(path));
    Some(Finding::new_error("permissions", message, remediation))
}
