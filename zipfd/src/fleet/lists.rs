//! Makes the host's lists match the manifest.

use crate::runtime_config::ConfigHandle;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, Instant};
use zipf_fleet::{FleetError, HostClient, ListEntry, Manifest};
use zipf_lists::{
    FLEET_SUFFIX, ListError, ListUpdateError, MappedList, install_fleet_list, remove_fleet_lists,
};

/// After a failed download, each MiB of the list delays the next one by this much, so that a
/// persistent failure costs little bandwidth.
const RETRY_DELAY_PER_MIB: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ListSynchronizer {
    /// By digest: the time of the next attempt, and the cause of the failure.
    failures: HashMap<[u8; 32], (Instant, String)>,
}

impl ListSynchronizer {
    /// Downloads and removes lists, and activates each change. Returns a message for each list that
    /// the host then lacks. A previous copy stays active until its replacement has been verified.
    /// `report_download` receives the message that applies while a list is in transfer.
    pub fn synchronize_lists(
        &mut self,
        manifest: &Manifest,
        config: &ConfigHandle,
        mut client: Option<&mut HostClient>,
        report_download: impl Fn(String),
    ) -> Vec<String> {
        let (active, list_errors) = (config.get_active_config(), config.collect_list_errors());
        let lists = &active.evaluator.lists;
        let has_list = |name: &str, entry: &ListEntry| {
            lists.find_list(name).and_then(MappedList::get_digest) == Some(entry.digest)
                && !list_errors.iter().any(
                    |error| matches!(error, ListError::List { name: other, .. } if other == name),
                )
        };
        let mut messages = Vec::new();
        for (name, entry) in &manifest.lists {
            let cause = match &mut client {
                _ if !entry.is_stored() && has_list(name, entry) => continue,
                _ if !entry.is_stored() => format!(
                    "it is too large for the database; run `zipfctl list add {name} FILE` here, with the \
                     file and the options of `fleet list add`"
                ),
                _ if has_list(&format!("{name}{FLEET_SUFFIX}"), entry) => continue,
                None => "the database is unavailable".into(),
                Some(client) => {
                    report_download(format!(
                        "this host lacks the fleet's list {name}: it is being downloaded"
                    ));
                    match self.download_list(name, entry, config, client) {
                        Ok(()) => continue,
                        Err(cause) => cause,
                    }
                }
            };
            messages.push(format!("this host lacks the fleet's list {name}: {cause}"));
        }
        let is_retained = |name: &str| {
            manifest
                .lists
                .get(name)
                .is_some_and(|entry| entry.is_stored() || !has_list(name, entry))
        };
        match remove_fleet_lists(&config.get_list_directory(), lists, is_retained) {
            Ok(false) => {}
            Ok(true) => config.reload_lists(),
            Err(error) => messages
                .push(format!("a list that the fleet no longer has was not removed: {error}")),
        }
        messages
    }

    fn download_list(
        &mut self,
        name: &str,
        entry: &ListEntry,
        config: &ConfigHandle,
        client: &mut HostClient,
    ) -> Result<(), String> {
        self.failures.retain(|_, (retry_time, _)| Instant::now() < *retry_time);
        if let Some((_, cause)) = self.failures.get(&entry.digest) {
            return Err(cause.clone());
        }
        let (mut received_bytes, mut chunk_index) = (0, 0);
        let download = |mut file: &File| {
            while received_bytes < entry.byte_count {
                let chunk = client
                    .read_list_chunk(&entry.digest, chunk_index)
                    .map_err(io::Error::other::<FleetError>)?;
                (received_bytes, chunk_index) =
                    (received_bytes + chunk.len() as u64, chunk_index + 1);
                (received_bytes <= entry.byte_count)
                    .ok_or(io::Error::other("it is larger than was signed"))?;
                file.write_all(&chunk)?;
            }
            Ok(())
        };
        let cause =
            match install_fleet_list(&config.get_list_directory(), name, &entry.digest, download) {
                Ok(()) => {
                    config.reload_lists();
                    log::info!("activated the fleet's list {name}");
                    return Ok(());
                }
                Err(ListUpdateError::Write { cause, .. }) => cause.to_string(),
                Err(error) => error.to_string(),
            };
        let delay = RETRY_DELAY_PER_MIB * (received_bytes >> 20) as u32;
        self.failures.insert(entry.digest, (Instant::now() + delay, cause.clone()));
        Err(cause)
    }
}
