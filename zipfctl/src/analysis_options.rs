//! The options that `report`, `export`, `compare`, `simulate` and `evaluate` have in common.

use crate::list_input::ListOptions;
use clap::builder::RangedU64ValueParser;

/// The maximum fraction of refused users in a recommendation, unless `--max-asked` is given.
pub const DEFAULT_MAX_REFUSAL_RATE: f64 = 0.1;

#[derive(clap::Args)]
pub struct AnalysisOptions {
    /// Fit the passwords that have at least N users [default: 3, or 5 from a million users]
    #[arg(long = "lf", value_name = "N", value_parser = build_count_parser())]
    pub min_frequency: Option<u64>,
    #[command(flatten)]
    pub seed: SeedOption,
    #[command(flatten)]
    pub dataset: DatasetOptions,
}

#[derive(clap::Args)]
pub struct SeedOption {
    /// The seed of all random sampling
    #[arg(long = "seed", value_name = "SEED", default_value_t = 1)]
    pub value: u64,
}

#[derive(clap::Args)]
pub struct DatasetOptions {
    #[command(flatten)]
    pub list: ListOptions,
    #[command(flatten)]
    pub site: SiteOptions,
}

#[derive(clap::Args)]
#[group(id = "site_options")]
pub struct SiteOptions {
    /// In a fleet, use this host's local sketch instead of the shared one
    #[arg(long = "host")]
    pub use_local_sketch: bool,
    /// Use this generation of the sketch [default: the one with more submissions]
    #[arg(long, value_name = "NUMBER")]
    pub generation: Option<u64>,
}

/// Returns a parser of integers from 1 to the maximum user count.
pub fn build_count_parser() -> RangedU64ValueParser {
    clap::value_parser!(u64).range(1..=zipf_stats::MAX_USER_COUNT)
}
