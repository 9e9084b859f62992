//! `zipfctl fleet`.

mod bundle;
mod enroll;
mod file_transaction;
mod host_files;
mod hosts;
mod join;
mod key_directory;
mod leave;
mod list;
mod policy;
mod publisher;
mod service;

use super::rotate::rotate_with_confirmation;
use crate::context::Context;
use crate::input::confirm_action;
use crate::render::{escape_control_chars, run_with_spinner};
use anyhow::{Context as _, Result};
use key_directory::KeyDirectory;
use serde_json::json;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use zipf_fleet::{DatabaseUrl, FleetAdmin, SCHEMA_VERSION};
use zipf_proto::CAPACITY_RANGE;

/// Run many hosts as one site: shared counts, one policy and one set of lists
///
/// `join` and `leave` run on a host. The other commands connect as the database's owner.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    owner: OwnerOptions,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
struct OwnerOptions {
    /// The database, as its owner: postgresql://USER@SERVER/NAME. The password may be in PGPASSWORD
    #[arg(long, global = true)]
    url: Option<String>,
    /// The directory of the administrator's keys [default: ~/.config/zipf]
    #[arg(long, global = true, value_name = "DIRECTORY")]
    key_directory: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create the shared sketch
    Init {
        /// The number of submissions in its first generation [default: the capacity setting]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(CAPACITY_RANGE))]
        capacity: Option<u64>,
    },
    Enroll(enroll::Args),
    Join(join::Args),
    Leave(leave::Args),
    Policy(policy::Args),
    List(list::Args),
    /// List the enrolled hosts, and flag those that differ from the fleet
    Hosts,
    /// Terminate a host's sessions, and drop its role
    Revoke {
        /// The name that the host was enrolled with
        host: String,
    },
    /// Start a new generation of the shared sketch, and discard the one before the current one
    Rotate {
        /// Do not ask before discarding a generation that has more counts than the one retained
        #[arg(long = "yes")]
        is_confirmed: bool,
    },
    /// Empty the shared sketch and unbind its key, after that key is stolen. Hosts stay enrolled
    Reset {
        /// Do not ask for confirmation
        #[arg(long = "yes")]
        is_confirmed: bool,
    },
    /// Migrate the schema of an earlier version, in one transaction
    Upgrade,
}

impl OwnerOptions {
    fn parse_url(&self) -> Result<DatabaseUrl> {
        let url = self
            .url
            .as_ref()
            .context("specify the database with --url postgresql://USER@SERVER/NAME")?;
        Ok(DatabaseUrl::parse(
            url,
            std::env::var_os("PGPASSWORD").as_deref().map(OsStrExt::as_bytes),
        )?)
    }

    fn connect_database(&self) -> Result<FleetAdmin> {
        Ok(FleetAdmin::connect_database(&self.parse_url()?)?)
    }

    fn get_key_directory(&self) -> Result<KeyDirectory> {
        KeyDirectory::new(self.key_directory.clone())
    }
}

fn print_result(context: &Context, is_changed: bool, message: &str) -> Result<()> {
    context
        .print_output(&json!({ "done": message, "changed": is_changed }), || format!("{message}\n"))
}

pub fn run(Args { owner, action }: Args, context: &Context) -> Result<ExitCode> {
    let print_result = |is_changed, message: &str| print_result(context, is_changed, message);
    match action {
        Action::Init { capacity } => {
            let capacity = capacity.unwrap_or(context.load_config()?.storage.capacity);
            if owner.connect_database()?.create_schema(capacity)? {
                let message = format!(
                    "Created a shared sketch for {capacity} submissions. Next: zipfctl fleet enroll HOST --bundle FILE"
                );
                print_result(true, &message)
            } else {
                print_result(false, "The database already has a fleet; nothing was changed.")
            }
        }
        Action::Enroll(args) => enroll::run(&args, &owner, context),
        Action::Join(args) => join::run(&args, context),
        Action::Leave(args) => leave::run(&args, context),
        Action::Policy(args) => policy::run(args, &owner, context),
        Action::List(args) => list::run(args, &owner, context),
        Action::Hosts => hosts::run(&owner, context),
        Action::Revoke { host } => {
            let name = escape_control_chars(&host);
            if owner.connect_database()?.revoke_host(&host)? {
                print_result(true, &format!("Revoked {name}. It still has the key."))
            } else {
                print_result(false, &format!("No host is enrolled as {name}; nothing was changed."))
            }
        }
        Action::Rotate { is_confirmed } => {
            let mut admin = owner.connect_database()?;
            let number = rotate_with_confirmation(is_confirmed, &mut |is_confirmed| {
                Ok(admin.rotate_generation(is_confirmed)?)
            })?;
            print_result(
                true,
                &format!(
                    "Generation {number} has started, and generation {} stays active.",
                    number - 1
                ),
            )
        }
        Action::Reset { is_confirmed } => {
            let mut admin = owner.connect_database()?;
            confirm_action(is_confirmed, "deletes every count of the fleet")?;
            admin.reset_sketch()?;
            print_result(
                true,
                "The shared sketch is empty. It adopts the key of the next bundle, or of the next host that connects.",
            )
        }
        Action::Upgrade => match run_with_spinner("Migrating", || {
            anyhow::Ok(owner.connect_database()?.upgrade_schema()?)
        })? {
            SCHEMA_VERSION => print_result(
                false,
                &format!("The fleet already has schema {SCHEMA_VERSION}; nothing was changed."),
            ),
            version => print_result(
                true,
                &format!(
                    "Migrated the fleet from schema {version} to {SCHEMA_VERSION}, with every count intact."
                ),
            ),
        },
    }?;
    Ok(ExitCode::SUCCESS)
}
