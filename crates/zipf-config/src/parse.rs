//! Reads `zipfd.toml` one key at a time, so that an invalid key does not affect the others.

use crate::config::{Config, Secret};
use serde::de::{DeserializeOwned, IntoDeserializer};
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::DeValue;
use zipf_proto::{
    CAPACITY_RANGE, MAX_HELP_TEXT_BYTES, MAX_PASSWORD_BYTES, Policy, Threshold, ThresholdError,
};

/// No message quotes a value, which could be the database password.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}, line {line_number}: {message}", path.display())]
    Invalid { path: PathBuf, line_number: usize, message: String },
}

impl Config {
    /// Sets `key`. On an error, which states the expected value, nothing is changed.
    pub(crate) fn apply_setting(
        &mut self,
        key: &str,
        value: Spanned<DeValue<'_>>,
        base_directory: &Path,
    ) -> Result<SettingScope, String> {
        let setting = RawSetting { key, value };
        let parse_path = || {
            Ok::<_, String>(
                base_directory.join(setting.parse_value::<PathBuf>("a path in quotes")?),
            )
        };
        let Self { policy, storage, paths, fleet, directory_users } = self;
        match key {
            "directory_users" => {
                *directory_users = setting.parse_value("an array such as [\"dirsrv\"]")?
            }
            "capacity" => storage.capacity = setting.parse_integer(CAPACITY_RANGE)?,
            "hash_memory_kib" => {
                storage.hash_params.memory_kib = setting.parse_integer(8..=1 << 20)?
            }
            "hash_passes" => storage.hash_params.passes = setting.parse_integer(1..=100)?,
            "socket" => paths.socket = parse_path()?,
            "state_dir" => paths.state_directory = parse_path()?,
            "key_file" => paths.key_file = parse_path()?,
            "fleet_url" => fleet.url = Some(setting.parse_database_url()?),
            "fleet_password_file" => fleet.password_file = Some(parse_path()?),
            "fleet_public_key" => {
                let expected =
                    "64 hex digits in quotes, as `zipfctl fleet policy show` prints them";
                let key = const_hex::decode_to_array(setting.parse_value::<String>(expected)?);
                fleet.public_key = Some(key.map_err(|_| setting.format_error(expected))?);
            }
            _ => return apply_policy_setting(policy, &setting).map(|()| SettingScope::Policy),
        }
        Ok(SettingScope::Host)
    }
}

/// Where a key may be set.
#[derive(PartialEq)]
pub(crate) enum SettingScope {
    /// In a host's files, and in a fleet's policy.
    Policy,
    /// Only in a host's files.
    Host,
}

fn apply_policy_setting(policy: &mut Policy, setting: &RawSetting<'_>) -> Result<(), String> {
    match setting.key {
        "mode" => {
            policy.mode = setting
                .parse_value("\"threshold\" or \"metropolis\"; to audit, set enforce = false")?;
        }
        "threshold" => policy.threshold = setting.parse_threshold()?,
        "enforce" => policy.enforce = setting.parse_value("true or false")?,
        "min_length" => policy.min_length = setting.parse_integer(0..=MAX_PASSWORD_BYTES as u32)?,
        "min_guesses" => policy.min_guesses = setting.parse_integer(0..=i64::MAX as u64)?,
        "site_words" => {
            policy.site_words =
                setting.parse_value("an array such as [\"initech\", \"austin\"]")?;
        }
        "attempts_per_day" => policy.attempts_per_day = setting.parse_integer(0..=u32::MAX)?,
        "unverified_checks_per_day" => {
            policy.unverified_checks_per_day = setting.parse_integer(0..=u32::MAX)?;
        }
        "min_old_distance" => {
            policy.min_old_distance = setting.parse_integer(0..=MAX_PASSWORD_BYTES as u32)?;
        }
        "enforce_for_root" => policy.enforce_for_root = setting.parse_value("true or false")?,
        "help_text" => policy.help_text = setting.parse_help_text()?,
        "login_action" => {
            policy.login_action = setting.parse_value("\"audit\", \"warn\" or \"expire\"")?
        }
        "login_grace_days" => policy.login_grace_days = setting.parse_integer(0..=3650)?,
        "list_weak_accounts" => policy.list_weak_accounts = setting.parse_value("true or false")?,
        "separate_realms" => {
            policy.separate_realms =
                setting.parse_value("an array such as [\"LAB.EXAMPLE.ORG\"]")?;
        }
        key => return Err(format!("unknown key `{}`; see zipfd.toml(5)", key.escape_debug())),
    }
    Ok(())
}

/// Each method returns the value, or a message that names the key and the expected form.
struct RawSetting<'a> {
    key: &'a str,
    value: Spanned<DeValue<'a>>,
}

impl RawSetting<'_> {
    fn parse_value<T: DeserializeOwned>(&self, expected: &str) -> Result<T, String> {
        T::deserialize(self.value.clone().into_deserializer())
            .map_err(|_| self.format_error(expected))
    }

    fn parse_integer<T>(&self, range: RangeInclusive<T>) -> Result<T, String>
    where
        T: DeserializeOwned + PartialOrd + std::fmt::Display,
    {
        let expected =
            format!("an integer in plain digits, from {} to {}", range.start(), range.end());
        let value = self.parse_value(&expected)?;
        if range.contains(&value) { Ok(value) } else { Err(self.format_error(&expected)) }
    }

    fn parse_threshold(&self) -> Result<Threshold, String> {
        let text = match self.parse_value::<f64>("") {
            Ok(number) => number.to_string(),
            Err(_) => self.parse_value("written like \"1/16384\" or 0.0001")?,
        };
        text.parse().map_err(|error: ThresholdError| error.to_string())
    }

    fn parse_database_url(&self) -> Result<Secret, String> {
        let expected = "a postgresql:// URL in quotes, as `zipfctl fleet enroll` prints it";
        let url: String = self.parse_value(expected)?;
        if url.starts_with("postgresql://") || url.starts_with("postgres://") {
            Ok(Secret(url))
        } else {
            Err(self.format_error(expected))
        }
    }

    fn parse_help_text(&self) -> Result<String, String> {
        let expected = format!("one line of at most {MAX_HELP_TEXT_BYTES} bytes, in quotes");
        let text: String = self.parse_value(&expected)?;
        if text.len() > MAX_HELP_TEXT_BYTES || text.contains(char::is_control) {
            return Err(self.format_error(&expected));
        }
        Ok(text)
    }

    fn format_error(&self, expected: &str) -> String {
        format!("{} must be {expected}", self.key)
    }
}
