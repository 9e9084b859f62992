//! The global options, which every command receives.

use crate::render::print_warning;
use anyhow::Result;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;
use zipf_client::Client;
use zipf_config::{Config, ConfigError, LoadedConfig};

/// The same as the PAM module's default.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Allows the daemon to write or send a state of the maximum capacity.
pub const LONG_REQUEST_TIMEOUT: Duration = Duration::from_mins(2);

pub struct Context {
    pub config_file: Option<PathBuf>,
    pub is_json: bool,
}

impl Context {
    /// Fails if the file is unreadable or invalid.
    pub fn load_config(&self) -> Result<Config> {
        Ok(Config::load_files(self.config_file.as_deref())?)
    }

    /// Returns the valid settings, and the first error in the others. Fails if a file is unreadable.
    pub fn load_valid_settings(&self) -> Result<(Config, Option<ConfigError>)> {
        let LoadedConfig { config, mut errors, .. } =
            LoadedConfig::read_files(self.config_file.as_deref());
        match errors.iter().position(|error| matches!(error, ConfigError::Read { .. })) {
            Some(index) => Err(errors.swap_remove(index).into()),
            None => Ok((config, errors.into_iter().next())),
        }
    }

    /// Returns a client of the configured socket. An invalid setting is only a warning, because a
    /// running daemon retains its previous configuration.
    pub fn create_client(&self) -> Result<Client> {
        Ok(self.create_client_with_config_error()?.0)
    }

    /// Like [`Self::create_client`], and also returns the error that it warned of.
    pub fn create_client_with_config_error(&self) -> Result<(Client, Option<ConfigError>)> {
        let (config, error) = self.load_valid_settings()?;
        error.iter().for_each(|error| print_warning(&error.to_string()));
        Ok((Client::new(&config.paths.socket, REQUEST_TIMEOUT), error))
    }

    /// Prints `value` under `--json`, and otherwise the result of `format_text`, which must end in
    /// a newline.
    pub fn print_output(
        &self,
        value: &impl serde::Serialize,
        format_text: impl FnOnce() -> String,
    ) -> Result<()> {
        let output =
            if self.is_json { serde_json::to_string_pretty(value)? + "\n" } else { format_text() };
        Ok(io::stdout().write_all(output.as_bytes())?)
    }
}
