//! Finds and reads the configuration file and its drop-ins.

use crate::config::Config;
use crate::parse::{ConfigError, SettingScope};
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub const DEFAULT_PATH: &str = "/etc/zipf/zipfd.toml";

/// The valid settings of all files, with their origins and all the errors.
#[derive(Debug, Default)]
pub struct LoadedConfig {
    pub config: Config,
    /// The files that were read, in order.
    pub files: Vec<PathBuf>,
    /// The file that last set each key. Other keys have their default values.
    pub sources: BTreeMap<String, PathBuf>,
    /// The host's file that also sets a key of the fleet's policy.
    pub superseded_sources: BTreeMap<String, PathBuf>,
    pub errors: Vec<ConfigError>,
    /// Set while a fleet's policy is read, in which a host's own keys are errors.
    pub(crate) is_fleet_policy: bool,
}

/// Returns `FILE.d` for the configuration file `FILE`.
pub fn get_drop_in_directory(path: &Path) -> PathBuf {
    path.with_added_extension("d")
}

impl LoadedConfig {
    /// Reads the host's files, and then its copy of the fleet's policy.
    pub fn read_files(explicit_path: Option<&Path>) -> Self {
        let mut loaded = Self::read_host_files(explicit_path);
        loaded.apply_fleet_policy();
        loaded
    }

    /// Reads `explicit_path`, which must exist, or else [`DEFAULT_PATH`], which need not. Then reads
    /// its drop-ins, each of which overrides the keys that it sets.
    pub fn read_host_files(explicit_path: Option<&Path>) -> Self {
        let path = explicit_path.unwrap_or(Path::new(DEFAULT_PATH));
        let base_directory = path.parent().unwrap_or(Path::new(""));
        let mut loaded = Self::default();
        if explicit_path.is_some() || !matches!(path.try_exists(), Ok(false)) {
            loaded.apply_file(path.into(), base_directory);
        }
        let directory = get_drop_in_directory(path);
        match list_drop_ins(&directory) {
            Ok(paths) => paths.into_iter().for_each(|path| loaded.apply_file(path, base_directory)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => loaded.errors.push(ConfigError::Read { path: directory, cause }),
        }
        loaded
    }

    /// Fails with the first error, if there is one.
    pub fn into_valid_config(self) -> Result<Config, ConfigError> {
        self.errors.into_iter().next().map_or(Ok(self.config), Err)
    }

    /// Applies the valid settings in `text`, and appends its errors in line order. `path` names
    /// the file, and `base_directory` is the base of relative paths.
    pub fn apply_text(&mut self, text: &str, path: &Path, base_directory: &Path) {
        let get_line_number = |offset| compute_line_number(text.as_bytes(), offset);
        let (table, syntax_errors) = DeTable::parse_recoverable(text);
        let mut table = table.into_inner();
        // The parser's `Display` output quotes the line, so only its message is used.
        let mut errors = Vec::from_iter(syntax_errors.iter().map(|error| {
            (get_line_number(error.span().map_or(0, |span| span.start)), error.message().to_owned())
        }));
        for (key, value) in &table {
            if let Err(message) = self.apply_entry(key.get_ref(), value, path, base_directory) {
                errors.push((get_line_number(key.span().start), message));
            }
        }
        if !syntax_errors.is_empty() {
            // An unclosed array consumes the following lines, so each is also parsed by itself.
            let line_tables = text.lines().filter_map(|line| DeTable::parse(line).ok());
            for (key, value) in line_tables.flat_map(Spanned::into_inner) {
                if !table.contains_key(&key) {
                    let _ = self.apply_entry(key.get_ref(), &value, path, base_directory);
                    table.insert(key, value);
                }
            }
        }
        errors.sort_by_key(|&(line_number, _)| line_number);
        // A line's later errors are consequences of its first.
        errors.dedup_by_key(|&mut (line_number, _)| line_number);
        self.errors.extend(errors.into_iter().map(|(line_number, message)| ConfigError::Invalid {
            path: path.into(),
            line_number,
            message,
        }));
    }

    fn apply_entry(
        &mut self,
        key: &str,
        value: &Spanned<DeValue<'_>>,
        path: &Path,
        base_directory: &Path,
    ) -> Result<(), String> {
        if self.is_fleet_policy
            && Config::default().apply_setting(key, value.clone(), base_directory)?
                == SettingScope::Host
        {
            return Err(format!(
                "{key} belongs in each host's own configuration, not in the fleet's policy"
            ));
        }
        self.config.apply_setting(key, value.clone(), base_directory)?;
        self.sources.insert(key.into(), path.into());
        Ok(())
    }

    pub(crate) fn apply_file(&mut self, path: PathBuf, base_directory: &Path) {
        match fs::read(&path) {
            Ok(bytes) => {
                if let Err(error) = str::from_utf8(&bytes) {
                    self.errors.push(ConfigError::Invalid {
                        path: path.clone(),
                        line_number: compute_line_number(&bytes, error.valid_up_to()),
                        message: "invalid UTF-8; save the file in that encoding".into(),
                    });
                }
                self.apply_text(&String::from_utf8_lossy(&bytes), &path, base_directory);
                self.files.push(path);
            }
            Err(cause) => self.errors.push(ConfigError::Read { path, cause }),
        }
    }
}

impl Config {
    /// Returns the result of [`LoadedConfig::read_files`], or its first error.
    pub fn load_files(explicit_path: Option<&Path>) -> Result<Self, ConfigError> {
        LoadedConfig::read_files(explicit_path).into_valid_config()
    }
}

/// Returns the 1-based number of the line that contains byte `offset`.
fn compute_line_number(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// Returns the `*.toml` entries in byte order. As in a shell, that excludes hidden files, which
/// editors and configuration management tools create while they write.
fn list_drop_ins(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name();
        if name.as_bytes().ends_with(b".toml") && !name.as_bytes().starts_with(b".") {
            paths.push(directory.join(name));
        }
    }
    paths.sort();
    Ok(paths)
}
