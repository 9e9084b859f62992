//! Checks that libpam can load each pam_zipf file that a stack names.

use super::finding::Finding;
use super::libpam;
use super::services::{ALL_STACK_TYPES, PamServices};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Debian's libpam also searches this directory, which predates multiarch.
const DEBIAN_FALLBACK_DIRECTORY: &str = "/lib/security";

/// Loads each distinct module once. Fails if libpam cannot be loaded, or if the child process
/// cannot be started.
pub fn check_module_files(services: &PamServices) -> Result<Vec<Finding>> {
    let modules: BTreeSet<&str> =
        services.iter_zipf_entries().map(|entry| &*entry.module).collect();
    let mut findings = BTreeMap::new();
    for module in modules {
        findings.insert(module, check_module(module)?);
    }
    Ok(services.check_zipf_entries(ALL_STACK_TYPES, |entry| findings[&*entry.module].clone()))
}

fn check_module(module: &str) -> Result<Option<Finding>> {
    let remediation = "install a pam_zipf that was built for this system, or remove the line: see \
                       pam_zipf(8)";
    let Some(path) = find_module_file(module)? else {
        let message = format!("{module} is not installed, so password changes fail");
        return Ok(Some(Finding::new_error("module_missing", message, remediation)));
    };
    check_shared_object(&path, libpam::PAM_SYMBOL, |cause| {
        let message = format!("cannot load {}, so password changes fail: {cause}", path.display());
        Finding::new_error("module_unloadable", message, remediation)
    })
}

/// Loads `path` and resolves `symbol`. `convert_load_error` receives the loader's error. Fails if
/// the child process cannot be started.
pub fn check_shared_object(
    path: &Path,
    symbol: &str,
    convert_load_error: impl FnOnce(String) -> Finding,
) -> Result<Option<Finding>> {
    let file = match File::open(path) {
        Ok(file) => file,
        Err(error) => return Ok(Some(Finding::new_read_error(path, &error))),
    };
    // The child loads this descriptor, so the file cannot be replaced after the check.
    if let Err(error) = libpam::verify_module_owner(&file) {
        let message = format!("{} was not loaded: {error}", path.display());
        let remediation = "reinstall the module with owner root and mode 644";
        return Ok(Some(Finding::new_error("permissions", message, remediation)));
    }
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let load_error = load_in_child_process(file, symbol)?;
    Ok(load_error.map(|cause| convert_load_error(cause.replace(libpam::STDIN_PATH, &file_name))))
}

/// Returns the regular file that libpam would load for `module`, if there is one.
fn find_module_file(module: &str) -> Result<Option<PathBuf>> {
    let candidates = if Path::new(module).is_absolute() {
        vec![module.into()]
    } else {
        let directories = [libpam::find_module_directory()?, DEBIAN_FALLBACK_DIRECTORY.into()];
        directories.map(|directory| directory.join(module)).into()
    };
    Ok(candidates.into_iter().find(|path: &PathBuf| path.is_file()))
}

/// Returns the loader's error, or `None` if `module_file` loads. A child process loads it, because
/// a corrupt file can crash the loader.
fn load_in_child_process(module_file: File, symbol: &str) -> Result<Option<String>> {
    let output = Command::new("/proc/self/exe")
        .args(["doctor", "--load-module", symbol])
        .stdin(module_file)
        .output()
        .context("cannot start the process that loads the module")?;
    if output.status.success() {
        return Ok(None);
    }
    if output.status.code().is_none() {
        return Ok(Some(format!("the loader was terminated by {}", output.status)));
    }
    let stderr = String::from_utf8_lossy_owned(output.stderr);
    Ok(Some(stderr.trim().trim_prefix("zipfctl: ").into()))
}
