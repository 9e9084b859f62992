//! The active configuration, rules and lists, which a reload replaces atomically.

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use zipf_config::{Config, ConfigError, LoadedConfig};
use zipf_engine::Evaluator;
use zipf_lists::{ListError, ListSet};
use zipf_proto::Policy;

pub struct ActiveConfig {
    pub evaluator: Evaluator,
    /// Why the files are not fully applied, if they are not.
    pub errors: Vec<String>,
}

/// The host's own files, as of the last time that they were valid.
pub struct HostSettings {
    pub config: Config,
    sources: BTreeMap<String, PathBuf>,
    reload_error: Option<String>,
}

impl HostSettings {
    pub fn load_files(explicit_path: Option<&std::path::Path>) -> Result<Self, ConfigError> {
        let mut loaded = LoadedConfig::read_host_files(explicit_path);
        let sources = std::mem::take(&mut loaded.sources);
        Ok(Self { config: loaded.into_valid_config()?, sources, reload_error: None })
    }
}

pub struct ConfigHandle {
    explicit_path: Option<PathBuf>,
    /// Only its `policy` can be superseded.
    startup_config: Config,
    active: ArcSwap<ActiveConfig>,
    /// Locked during a reload, so that a slow one cannot overwrite a later one.
    host_settings: Mutex<HostSettings>,
}

impl ConfigHandle {
    pub fn new(explicit_path: Option<PathBuf>, settings: HostSettings) -> Self {
        let startup_config = settings.config.clone();
        let (policy, errors) = merge_fleet_policy(&startup_config, &settings);
        let active = ArcSwap::new(build_active_config(&startup_config, policy, errors));
        Self { explicit_path, startup_config, active, host_settings: Mutex::new(settings) }
    }

    pub fn get_active_config(&self) -> Arc<ActiveConfig> {
        self.active.load_full()
    }

    pub fn get_list_directory(&self) -> PathBuf {
        self.startup_config.paths.get_list_directory()
    }

    /// Rereads the files and reopens the lists. If a file is invalid, the host's settings stay as they are.
    pub fn reload_config(&self) {
        let (mut settings, startup) = (self.host_settings.lock(), &self.startup_config);
        let summary = match HostSettings::load_files(self.explicit_path.as_deref()) {
            Ok(loaded) => {
                let config = &loaded.config;
                if config.storage != startup.storage {
                    log::info!("capacity and the hash parameters apply only to a new state");
                }
                let needs_restart = config.paths != startup.paths
                    || config.fleet != startup.fleet
                    || config.directory_users != startup.directory_users;
                let message = "a path, a fleet setting or directory_users has changed: restart zipfd to apply it";
                *settings =
                    HostSettings { reload_error: needs_restart.then(|| message.into()), ..loaded };
                "reloaded"
            }
            Err(error) => {
                settings.reload_error =
                    Some(format!("{error}; the previous configuration stays active"));
                "not reloaded"
            }
        };
        self.activate_settings(&settings);
        log::info!("{summary}");
    }

    /// Rereads only the fleet's policy, so that an unfinished edit of the host's files has no effect.
    pub fn reload_fleet_policy(&self) {
        self.activate_settings(&self.host_settings.lock());
    }

    fn activate_settings(&self, settings: &HostSettings) {
        let (policy, errors) = merge_fleet_policy(&self.startup_config, settings);
        self.active.store(build_active_config(&self.startup_config, policy, errors));
    }

    /// Returns the errors of the active lists, and those that a reload would cause.
    pub fn collect_list_errors(&self) -> Vec<ListError> {
        let lists = &self.get_active_config().evaluator.lists;
        [lists.get_errors(), lists.find_missing_files(&self.get_list_directory())].concat()
    }

    pub fn reload_lists(&self) {
        let _guard = self.host_settings.lock();
        let current = self.get_active_config();
        let (policy, errors) = (current.evaluator.policy.clone(), current.errors.clone());
        self.active.store(build_active_config(&self.startup_config, policy, errors));
    }
}

/// Returns the effective policy, and the errors. An error in the host's copy of the fleet's policy
/// is not fatal, because the next poll replaces that copy.
fn merge_fleet_policy(startup_config: &Config, settings: &HostSettings) -> (Policy, Vec<String>) {
    let mut loaded = LoadedConfig::default();
    loaded.config = Config { policy: settings.config.policy.clone(), ..startup_config.clone() };
    loaded.sources = settings.sources.clone();
    loaded.apply_fleet_policy();
    let errors = settings
        .reload_error
        .clone()
        .into_iter()
        .chain(loaded.errors.first().map(ToString::to_string));
    (loaded.config.policy, errors.collect())
}

/// Opens the lists, and logs every error.
fn build_active_config(
    startup_config: &Config,
    policy: Policy,
    errors: Vec<String>,
) -> Arc<ActiveConfig> {
    let list_directory = startup_config.paths.get_list_directory();
    if let Err(error) = zipf_lists::record_lists(&list_directory) {
        log::warn!("{error}");
    }
    let lists = ListSet::open(&list_directory);
    errors.iter().for_each(|message| log::error!("{message}"));
    lists.get_errors().iter().for_each(|error| log::error!("{error}"));
    Arc::new(ActiveConfig { evaluator: Evaluator::new(policy, lists), errors })
}
