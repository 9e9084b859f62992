//! Reads the host's PAM services, and attributes findings to their files and lines.

use super::finding::Finding;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use zipf_pam_config::{
    Diagnostic, PamStack, SERVICE_DIRECTORIES, SourceLocation, StackEntry, StackType,
    analyze_paths, find_authentication_bypasses, find_kerberos_bypasses, find_required_login_lines,
    find_unverified_logins, is_password_saved,
};

/// Programs start these services, so they are analyzed even if another file includes them.
const PROGRAM_SERVICES: [&str; 9] =
    ["chpasswd", "login", "newusers", "other", "passwd", "samba", "sshd", "su", "sudo"];
/// The suffixes of the copies that editors, pam-auth-update, dpkg and rpm create.
const BACKUP_SUFFIXES: [&str; 9] = [
    "~",
    ".bak",
    ".orig",
    ".pam-old",
    ".dpkg-old",
    ".dpkg-dist",
    ".dpkg-new",
    ".rpmsave",
    ".rpmnew",
];

pub const ALL_STACK_TYPES: &[StackType] =
    &[StackType::Password, StackType::Auth, StackType::Account];

type StacksByService = BTreeMap<String, PamStack>;

#[derive(Default)]
pub struct PamServices {
    /// In search order: a file hides those of the same name in later directories.
    directories: Vec<PathBuf>,
    password_stacks: StacksByService,
    auth_stacks: StacksByService,
    account_stacks: StacksByService,
}

impl PamServices {
    /// Reads the services in `explicit_directory`, or else the system's. Fails if a directory or
    /// a service's file is unreadable.
    pub fn read_directory(explicit_directory: Option<&Path>) -> Result<Self> {
        let [system_directory, vendor_directory] = SERVICE_DIRECTORIES.map(Path::new);
        let mut directories = vec![explicit_directory.unwrap_or(system_directory).into()];
        if explicit_directory.is_none() && vendor_directory.is_dir() {
            directories.push(vendor_directory.into());
        }
        let file_names = list_service_files(&directories)?;
        let mut services = Self { directories, ..Self::default() };
        services.password_stacks = services.load_stacks(&file_names, StackType::Password);
        services.auth_stacks = services.load_stacks(&file_names, StackType::Auth);
        services.account_stacks = services.load_stacks(&file_names, StackType::Account);
        Ok(services)
    }

    /// Returns the names of the services that have a password stack.
    pub fn list_names(&self) -> Vec<String> {
        self.password_stacks.keys().cloned().collect()
    }

    /// Returns the paths of the files that define the password stacks.
    pub fn list_files(&self) -> BTreeSet<PathBuf> {
        let included_files = self.password_stacks.values().flat_map(PamStack::get_included_files);
        let file_names = self.password_stacks.keys().chain(included_files);
        file_names.map(|file_name| self.resolve_path(file_name)).collect()
    }

    /// Iterates over the pam_zipf lines of every type.
    pub fn iter_zipf_entries(&self) -> impl Iterator<Item = &StackEntry> {
        let stacks = [&self.password_stacks, &self.auth_stacks, &self.account_stacks];
        stacks.into_iter().flat_map(BTreeMap::values).flat_map(PamStack::iter_zipf_entries)
    }

    /// Returns the distinct argument lists of the pam_pwquality lines.
    pub fn list_pwquality_arguments(&self) -> BTreeSet<&[String]> {
        self.password_stacks.values().flat_map(PamStack::iter_pwquality_arguments).collect()
    }

    /// Reports the ways in which a password can bypass pam_zipf, or no change can succeed.
    pub fn check_stacks(&self) -> Vec<Finding> {
        let mut findings = self.merge_findings(&self.password_stacks, |stack| {
            analyze_paths(stack).into_iter().map(convert_diagnostic).collect()
        });
        if findings.is_empty() && !self.password_stacks.values().any(has_zipf_entry) {
            let message = format!("no service in {} uses pam_zipf", self.directories[0].display());
            findings.push(Finding::new_error("stack_missing", message, "add it: see pam_zipf(8)"));
        }
        findings.extend(self.merge_findings(&self.auth_stacks, |stack| {
            [
                find_kerberos_bypasses(stack),
                find_unverified_logins(stack),
                find_authentication_bypasses(stack),
            ]
            .concat()
            .into_iter()
            .map(convert_diagnostic)
            .collect()
        }));
        for stacks in [&self.auth_stacks, &self.account_stacks] {
            findings.extend(self.merge_findings(stacks, |stack| {
                find_required_login_lines(stack).into_iter().map(convert_diagnostic).collect()
            }));
        }
        findings.extend(self.check_login_lines());
        findings
    }

    /// Reports `auth` or `account` lines with which no service checks a password.
    fn check_login_lines(&self) -> Option<Finding> {
        let has_lines =
            self.auth_stacks.values().chain(self.account_stacks.values()).any(has_zipf_entry);
        let is_active = self.auth_stacks.iter().any(|(service, stack)| {
            is_password_saved(stack) && self.account_stacks.get(service).is_some_and(has_zipf_entry)
        });
        let message = "no login is checked: a service needs an `auth` line that a correct password reaches, and an `account` line";
        (has_lines && !is_active)
            .then(|| Finding::new_warning("login_check_inactive", message, "see pam_zipf(8)"))
    }

    /// Returns the findings of `check_entry` for every pam_zipf line of `stack_types`.
    pub fn check_zipf_entries<I: IntoIterator<Item = Finding>>(
        &self,
        stack_types: &[StackType],
        check_entry: impl Fn(&StackEntry) -> I,
    ) -> Vec<Finding> {
        let check_stack = |stack: &PamStack| {
            let located_findings = stack.iter_zipf_entries().flat_map(|entry| {
                check_entry(entry).into_iter().map(|finding| (entry.location.clone(), finding))
            });
            located_findings.collect()
        };
        let stacks = stack_types.iter().map(|stack_type| match stack_type {
            StackType::Account => &self.account_stacks,
            StackType::Auth => &self.auth_stacks,
            StackType::Password => &self.password_stacks,
        });
        stacks.flat_map(|stacks| self.merge_findings(stacks, check_stack)).collect()
    }

    /// Runs `check_stack` on each stack. A shared line is reported once, with all its services.
    fn merge_findings(
        &self,
        stacks: &StacksByService,
        check_stack: impl Fn(&PamStack) -> Vec<(SourceLocation, Finding)>,
    ) -> Vec<Finding> {
        let mut findings = BTreeMap::new();
        for (service, stack) in stacks {
            for (SourceLocation { file_name, line_number }, finding) in check_stack(stack) {
                let path = self.resolve_path(&file_name);
                let message =
                    format!("{}, line {line_number}: {}", path.display(), finding.message);
                let key = (path, line_number, message.clone(), finding.remediation.clone());
                let merged = findings.entry(key).or_insert(Finding { message, ..finding });
                if !merged.services.contains(service) {
                    merged.services.push(service.clone());
                }
            }
        }
        findings.into_values().collect()
    }

    /// Returns the non-empty stacks. A fragment such as `common-password` is omitted, because it
    /// is analyzed in the services that include it.
    fn load_stacks(&self, file_names: &BTreeSet<String>, stack_type: StackType) -> StacksByService {
        let read_file = |file_name: &str| {
            let path = Some(self.resolve_path(file_name)).filter(|path| path.is_file())?;
            fs::read(path).ok().map(String::from_utf8_lossy_owned)
        };
        let mut stacks: StacksByService = file_names
            .iter()
            .map(|name| (name.clone(), PamStack::load_service(name, stack_type, &read_file)))
            .collect();
        let included_files: BTreeSet<String> =
            stacks.values().flat_map(PamStack::get_included_files).cloned().collect();
        stacks.retain(|name, stack| {
            // A file in an include cycle is retained, so that the cycle is reported.
            let is_fragment = included_files.contains(name)
                && !stack.get_included_files().contains(name)
                && !PROGRAM_SERVICES.contains(&name.as_str());
            !stack.is_empty() && !is_fragment
        });
        stacks
    }

    /// Returns the first existing path of `file_name`, or else its path in the first directory.
    fn resolve_path(&self, file_name: &str) -> PathBuf {
        let mut paths = self.directories.iter().map(|directory| directory.join(file_name));
        paths.find(|path| path.exists()).unwrap_or_else(|| self.directories[0].join(file_name))
    }
}

/// Returns the names of the regular files, except backups. Fails if one is unreadable.
fn list_service_files(directories: &[PathBuf]) -> Result<BTreeSet<String>> {
    let format_error = |path: &Path| format!("cannot read {}", path.display());
    let mut file_names = BTreeSet::new();
    for directory in directories {
        for entry in fs::read_dir(directory).with_context(|| format_error(directory))? {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if path.is_file() && !BACKUP_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
                fs::File::open(&path).with_context(|| format_error(&path))?;
                file_names.insert(name);
            }
        }
    }
    Ok(file_names)
}

fn convert_diagnostic(Diagnostic { location, kind }: Diagnostic) -> (SourceLocation, Finding) {
    let build_finding = if kind.is_warning() { Finding::new_warning } else { Finding::new_error };
    (location, build_finding(kind.get_code(), kind.to_string(), kind.get_remediation()))
}

fn has_zipf_entry(stack: &PamStack) -> bool {
    stack.iter_zipf_entries().next().is_some()
}
