//! `zipfctl config`.

use crate::context::Context;
use crate::render::{escape_control_chars, print_warning};
use anyhow::Result;
use serde_json::{Map, Value, json};
use std::path::Path;
use std::process::ExitCode;
use zipf_config::{Config, LoadedConfig};
use zipf_fleet::DatabaseUrl;

/// Validate or show the configuration file and its drop-ins. Neither needs the daemon
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Report every error in the configuration
    ///
    /// Exits 0 if it is valid, and 2 if it is not.
    Check,
    /// Print each setting's effective value, and the file that sets it
    ///
    /// The fleet's policy is the file fleet-policy.toml. A password in fleet_url is omitted.
    Show,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let loaded = LoadedConfig::read_files(context.config_file.as_deref());
    let mut errors = Vec::from_iter(loaded.errors.iter().map(ToString::to_string));
    let url =
        loaded.config.fleet.url.as_ref().map(|url| DatabaseUrl::parse(url.expose_text(), None));
    let url = url.transpose().unwrap_or_else(|error| {
        errors.push(format!("{}: fleet_url: {error}", loaded.sources["fleet_url"].display()));
        None
    });
    errors.iter().for_each(|message| print_warning(message));
    let files = Vec::from_iter(loaded.files.iter().map(|path| path.to_string_lossy()));
    match args.action {
        Action::Check => {
            let output = json!({ "valid": errors.is_empty(), "files": files, "errors": errors });
            context.print_output(&output, || match (errors.len(), files.as_slice()) {
                (0, []) => "There is no configuration file, so the defaults apply.\n".into(),
                (0, files) => format!("Valid: {}\n", escape_control_chars(&files.join(", "))),
                _ => String::new(),
            })?;
        }
        Action::Show if errors.is_empty() => {
            let get_source = |key: &str| loaded.sources.get(key).map(|path| path.to_string_lossy());
            let settings = Map::from_iter(
                list_values(&loaded.config, url.as_ref()).into_iter().map(|(key, value)| {
                    (key.clone(), json!({ "value": value, "source": get_source(&key), "supersedes": loaded.superseded_sources.get(&key).map(|path| path.to_string_lossy()) }))
                }),
            );
            context.print_output(&json!({ "files": files, "settings": settings }), || {
                settings.iter().map(|(key, setting)| format_setting(key, setting)).collect()
            })?;
        }
        Action::Show => {}
    }
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(crate::EXIT_ERROR) })
}

/// Returns the value of every key of the file. An unset value is null.
fn list_values(config: &Config, url: Option<&DatabaseUrl>) -> Map<String, Value> {
    let Config { policy, storage, paths, fleet, directory_users } = config;
    let other_values = json!({
        "socket": paths.socket.to_string_lossy(),
        "state_dir": paths.state_directory.to_string_lossy(),
        "key_file": paths.key_file.to_string_lossy(),
        "fleet_url": url.map(DatabaseUrl::format_without_password),
        "fleet_password_file": fleet.password_file.as_deref().map(Path::to_string_lossy),
        "fleet_public_key": fleet.public_key.map(const_hex::encode),
        "directory_users": directory_users,
        "capacity": storage.capacity,
        "hash_memory_kib": storage.hash_params.memory_kib,
        "hash_passes": storage.hash_params.passes,
    });
    [json!(policy), other_values].iter().filter_map(Value::as_object).flat_map(Map::clone).collect()
}

/// Returns one line of TOML, whose strings, numbers and arrays have the syntax of JSON's.
fn format_setting(key: &str, setting: &Value) -> String {
    let line = match &setting["value"] {
        Value::Null => format!("# {key} is not set"),
        value => {
            let source = setting["source"].as_str().unwrap_or("default");
            let relation = if key == "site_words" { "and" } else { "superseding" };
            let other_source = setting["supersedes"]
                .as_str()
                .map(|path| format!(", {relation} {path}"))
                .unwrap_or_default();
            format!("{:<45} # {source}{other_source}", format!("{key} = {value}"))
        }
    };
    escape_control_chars(&line) + "\n"
}
