//! The configuration of zipfd and its clients, and the stateless rules that it defines.

mod config;
mod fleet_policy;
mod load;
mod parse;
mod rule_set;

pub use config::{Config, FleetConfig, PathConfig, Secret, StorageConfig};
pub use load::{DEFAULT_PATH, LoadedConfig, get_drop_in_directory};
pub use parse::ConfigError;
pub use rule_set::{build_rule_set, get_current_year};
