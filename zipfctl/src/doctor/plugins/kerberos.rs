//! Reads the `pwqual` settings of an MIT Kerberos KDC.

use super::krb5_profile::{Directive, parse_profile};
use super::{Finding, Inspection, Plugin, ServerReport, list_directory};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub const PLUGIN: Plugin = Plugin {
    server_name: "MIT Kerberos",
    name: "kerberos",
    entry_point: "pwqual_zipf_initvt",
    load_failure_effect: "accepts every password without an error",
};

/// Debian's, and Red Hat's.
const KDC_PROFILE_PATHS: [&str; 2] = ["/etc/krb5kdc/kdc.conf", "/var/kerberos/krb5kdc/kdc.conf"];
/// Ends a cycle of includes.
const MAX_INCLUDE_DEPTH: usize = 8;

/// The tags and values in the subsection `pwqual` of `[plugins]`.
type Relations = Vec<(String, String)>;

/// Returns `None` if this host has no KDC profile.
pub fn inspect_kdc() -> Option<Inspection> {
    let get_paths =
        |variable| env::var_os(variable).map(|list| Vec::from_iter(env::split_paths(&list)));
    let is_present = |path: &PathBuf| !matches!(path.try_exists(), Ok(false));
    let mut paths =
        get_paths("KRB5_KDC_PROFILE").unwrap_or(KDC_PROFILE_PATHS.map(PathBuf::from).into());
    if !paths.iter().any(is_present) {
        return None;
    }
    paths.extend(get_paths("KRB5_CONFIG").unwrap_or(vec!["/etc/krb5.conf".into()]));
    let mut relations = Relations::new();
    let result = paths.iter().try_for_each(|path| read_relations(path, 0, &mut relations));
    Some(result.map(|()| build_report(&relations)))
}

fn build_report(relations: &Relations) -> ServerReport {
    let list_values = |name: &str| {
        Vec::from_iter(
            relations.iter().filter(|(tag, _)| tag == name).map(|(_, value)| value.as_str()),
        )
    };
    let mut report = ServerReport {
        bypasses:
            "random keys (-randkey, ktadd), and keys that arrive by propagation or from a dump"
                .into(),
        ..ServerReport::default()
    };
    for (name, path) in list_values("module").iter().filter_map(|value| value.split_once(':')) {
        if name == "zipf" || path.ends_with(&PLUGIN.get_file_name()) {
            report.plugin_paths.insert(path.into());
            let enabled_names = list_values("enable_only");
            let is_disabled = list_values("disable").contains(&name)
                || !(enabled_names.is_empty() || enabled_names.contains(&name));
            if name != "zipf" || is_disabled {
                report.findings.push(Finding::new_error(
                    "plugin_disabled",
                    format!("MIT Kerberos ignores the pwqual module {name}"),
                    "name the module `zipf`, and allow it in `enable_only` and `disable`",
                ));
            }
        }
    }
    report
}

/// Appends the relations of the profile `path`, and of those that it includes. Skips an absent file.
fn read_relations(path: &Path, depth: usize, relations: &mut Relations) -> Result<(), Finding> {
    let text = match fs::read(path) {
        Ok(bytes) if depth < MAX_INCLUDE_DEPTH => String::from_utf8_lossy_owned(bytes),
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(Finding::new_read_error(path, &error));
        }
        _ => return Ok(()),
    };
    for directive in parse_profile(&text) {
        match directive {
            Directive::Include(file) => read_relations(Path::new(file), depth + 1, relations)?,
            Directive::IncludeDirectory(directory) => {
                for file in
                    list_directory(Path::new(directory)).iter().filter(|file| is_included(file))
                {
                    read_relations(file, depth + 1, relations)?;
                }
            }
            Directive::PwqualRelation { tag, value } => relations.push((tag.into(), value.into())),
        }
    }
    Ok(())
}

/// Whether `includedir` reads the file, which depends on its name: see krb5.conf(5).
fn is_included(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_plain || (name.ends_with(".conf") && !name.starts_with('.'))
}
