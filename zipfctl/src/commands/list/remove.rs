//! `zipfctl list remove`.

use super::activation::{activate_lists, format_activation};
use crate::context::Context;
use anyhow::{Result, ensure};
use serde_json::json;
use zipf_lists::{FLEET_SUFFIX, ListSet, remove_list};

/// Remove a list, even a corrupt or missing one
#[derive(clap::Args)]
pub struct Args {
    /// The list's name
    name: String,
}

pub fn run(Args { name }: Args, context: &Context) -> Result<()> {
    let config = context.load_config()?;
    let list_directory = config.paths.get_list_directory();
    // An unusable copy blocks changes, so it can be removed while the database is unavailable.
    if let (Some(fleet_name), Some(_)) = (name.strip_suffix(FLEET_SUFFIX), &config.fleet.url) {
        let is_usable = ListSet::open(&list_directory)
            .find_list(&name)
            .is_some_and(|list| list.get_verified_bytes().is_ok());
        ensure!(
            !is_usable,
            "{name} belongs to the fleet: remove it with `zipfctl fleet list remove {fleet_name}`"
        );
    }
    let is_changed = remove_list(&list_directory, &name)?;
    let is_active = activate_lists(context)?;
    context.print_output(
        &json!({ "name": name, "in_force": is_active, "changed": is_changed }),
        || {
            if !is_changed {
                return format!("There is no list named {name}; nothing was changed.\n");
            }
            format!("Removed {name}.\n{}", format_activation(is_active))
        },
    )
}
