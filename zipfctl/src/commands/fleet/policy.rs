//! `zipfctl fleet policy`.

use super::OwnerOptions;
use super::publisher::{Publisher, decode_manifest};
use crate::context::Context;
use crate::render::{escape_control_chars, print_warning};
use anyhow::{Context as _, Result, ensure};
use serde_json::{Map, json};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use zipf_config::LoadedConfig;
use zipf_fleet::Manifest;

/// Every poll transfers the policy. This allows for some thousands of `site_words`.
const MAX_POLICY_BYTES: u64 = 128 << 10;

/// Set or show the settings that apply on every host
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replace the fleet's policy. Hosts activate it within a minute
    Set {
        /// A file with policy keys of zipfd.toml, or - for standard input
        file: PathBuf,
        /// Replace a lost or stolen signing key. Each host then needs a new bundle
        #[arg(long = "new-key")]
        needs_new_key: bool,
    },
    /// Print the fleet's policy, its version and the public key that verifies it
    Show,
}

pub fn run(args: Args, owner: &OwnerOptions, context: &Context) -> Result<()> {
    let Action::Set { file, needs_new_key } = args.action else {
        return show_policy(owner, context);
    };
    let policy = read_policy(&file)?;
    let mut publisher = Publisher::connect_database(owner, needs_new_key)?;
    let is_changed = publisher
        .publish_manifest(Manifest { policy, ..publisher.current.clone() }, None)?
        || needs_new_key;
    let version = publisher.current.version;
    context.print_output(&json!({ "version": version, "changed": is_changed }), || match is_changed {
        _ if needs_new_key => format!("Published version {version} under a new key. Run `fleet enroll --bundle` and `fleet join` for each host. \
             The lists are those that the database named: verify them with `fleet list show`.\n"),
        true => format!("Published version {version}. Hosts activate it within a minute.\n"),
        false => format!("The fleet already has this policy, at version {version}; nothing was changed.\n"),
    })
}

/// Returns the text without a byte order mark, and with LF line endings. Fails if it is invalid.
fn read_policy(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(if path == "-" { Path::new("/dev/stdin") } else { path })
        .and_then(|file| file.take(MAX_POLICY_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_POLICY_BYTES,
        "{} exceeds {MAX_POLICY_BYTES} bytes",
        path.display()
    );
    let text = String::from_utf8(bytes)
        .ok()
        .with_context(|| format!("{} is not UTF-8; save it in that encoding", path.display()))?;
    let text = text.trim_prefix('\u{feff}').replace("\r\n", "\n");
    let errors = LoadedConfig::parse_fleet_policy(&text, path).errors;
    errors.iter().for_each(|error| print_warning(&error.to_string()));
    ensure!(errors.is_empty(), "the policy is invalid; nothing was changed");
    Ok(text)
}

fn show_policy(owner: &OwnerOptions, context: &Context) -> Result<()> {
    let published = owner.connect_database()?.read_manifest()?;
    let Manifest { version, policy, .. } = decode_manifest(&published)?;
    let public_key = published.public_key.map(const_hex::encode);
    let loaded = LoadedConfig::parse_fleet_policy(&policy, Path::new(""));
    let values = json!(loaded.config.policy);
    let settings =
        Map::from_iter(loaded.sources.into_keys().map(|key| (key.clone(), values[key].clone())));
    let output = json!({ "version": version, "public_key": public_key, "settings": settings, "text": policy });
    context.print_output(&output, || match &public_key {
        None => "# The fleet has no policy. Set one with `zipfctl fleet policy set FILE`.\n".into(),
        Some(key) => {
            let lines =
                policy.lines().map(|line| escape_control_chars(&line.replace('\t', " ")) + "\n");
            format!(
                "# version {version}\n# fleet_public_key = \"{key}\"\n{}",
                String::from_iter(lines)
            )
        }
    })
}
