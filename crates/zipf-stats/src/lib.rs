//! Frequency spectra and their statistics: Zipf fits, guessing metrics and the impact of a
//! threshold. Nothing here does I/O, and all randomness is seeded.
//!
//! "Wang" is Wang et al., *Zipf's Law in Passwords*. "Malone" is Malone and Maher, *Investigating
//! the Distribution of Password Choices*. Sums over a run of equal frequencies are in closed form,
//! so run time is proportional to a spectrum's row count, not to its password count.
//!
//! Serialized field names are released JSON keys, which `docs/statistics.md` defines.

mod arrivals;
mod cdf;
mod compare;
mod composition;
mod deconvolve;
mod enforcement;
mod exponent;
mod fit;
mod goodness_of_fit;
mod metrics;
mod numeric;
mod ordered_map;
mod population;
mod sample;
mod spectrum;
mod summary;

pub use arrivals::{Arrivals, PopularityOutcome, RuleOutcome, WeightedPassword};
pub use cdf::CdfZipf;
pub use compare::{Comparison, RelativeStrength, SampleStats};
pub use composition::CompositionStats;
pub use deconvolve::NoiseDistribution;
pub use enforcement::{Enforcement, RefusalModel, SketchParams};
pub use exponent::ExponentEstimates;
pub use fit::{LogLogFit, ZipfFit, get_default_min_frequency};
pub use goodness_of_fit::{BootstrapTest, GoodnessOfFit, KsTest};
pub use metrics::{GuessingMetrics, ReferenceMetrics};
pub use numeric::iter_rank_grid;
pub use ordered_map::OrderedMap;
pub use population::{Estimate, FitRanges, MIN_HEAD_SIZE, Population};
pub use sample::{SeededRng, create_rng, map_in_parallel};
pub use spectrum::{GUESS_BUDGETS, MAX_USER_COUNT, Run, Spectrum, UserCountOverflow};
pub use summary::{SummaryStats, ThresholdImpact};
