//! The bias of the Zipf fit on samples of a known distribution (Wang et al., table VII).

use crate::ProgressCallback;
use serde::Serialize;
use zipf_stats::{LogLogFit, Spectrum, create_rng, map_in_parallel};

/// The table has a row for each minimum frequency from 1 to this, as in the paper.
const ROW_COUNT: usize = 5;

/// Means over the samples. `s` and `r2` are means over the samples for which they are defined.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FitBias {
    #[serde(rename = "lf")]
    pub min_frequency: u64,
    #[serde(rename = "distinct")]
    pub password_count: f64,
    #[serde(rename = "head_share")]
    pub head_fraction: f64,
    #[serde(rename = "n")]
    pub head_size: f64,
    pub s: Option<f64>,
    pub r2: Option<f64>,
}

impl FitBias {
    /// As in the paper.
    pub const SAMPLE_COUNT: u64 = 1_000;

    /// Returns one row for each minimum frequency. `on_progress` counts samples.
    pub fn compute_table(
        distribution: &Spectrum,
        user_count: u64,
        seed: u64,
        on_progress: ProgressCallback,
    ) -> [Self; ROW_COUNT] {
        let tables: Vec<[Self; ROW_COUNT]> = map_in_parallel(Self::SAMPLE_COUNT, &|index| {
            let sample = distribution.draw_subsample(user_count, &mut create_rng(seed, index));
            on_progress(1);
            std::array::from_fn(|row| Self::from_sample(&sample, row as u64 + 1))
        });
        std::array::from_fn(|row| {
            let compute_mean = |statistic: fn(&Self) -> Option<f64>| {
                let values = Vec::from_iter(tables.iter().filter_map(|rows| statistic(&rows[row])));
                (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
            };
            Self {
                min_frequency: row as u64 + 1,
                password_count: compute_mean(|fit| Some(fit.password_count)).unwrap_or(0.0),
                head_fraction: compute_mean(|fit| Some(fit.head_fraction)).unwrap_or(0.0),
                head_size: compute_mean(|fit| Some(fit.head_size)).unwrap_or(0.0),
                s: compute_mean(|fit| fit.s),
                r2: compute_mean(|fit| fit.r2),
            }
        })
    }

    fn from_sample(sample: &Spectrum, min_frequency: u64) -> Self {
        let line = LogLogFit::new(sample, min_frequency);
        let head_size = sample.count_passwords_above_cap(min_frequency - 1);
        Self {
            min_frequency,
            password_count: sample.count_passwords() as f64,
            head_fraction: sample.compute_cracked_fraction(head_size),
            head_size: head_size as f64,
            s: line.map(|line| line.s),
            r2: line.and_then(|line| line.r2),
        }
    }
}
