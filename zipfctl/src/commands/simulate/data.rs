//! The results of simulations, in the shape of their JSON.

use serde::Serialize;
use zipf_proto::PopularityMode;
use zipf_simulation::{FitBias, SimulatedPolicy, SimulationResult};

#[derive(Serialize)]
pub struct SimulationData<'a> {
    /// As spelled in `--mode`.
    pub mode: String,
    /// Set only in threshold mode.
    pub threshold: Option<String>,
    #[serde(flatten)]
    pub result: &'a SimulationResult,
}

impl<'a> SimulationData<'a> {
    pub fn new((policy, result): &'a (SimulatedPolicy, SimulationResult)) -> Self {
        let (mode, threshold) = match policy {
            SimulatedPolicy::Unrestricted => ("free".into(), None),
            SimulatedPolicy::MetropolisExact => ("metropolis-exact".into(), None),
            SimulatedPolicy::Daemon(policy) => {
                let has_threshold = policy.mode == PopularityMode::Threshold;
                (policy.mode.to_string(), has_threshold.then(|| policy.threshold.to_string()))
            }
        };
        Self { mode, threshold, result }
    }
}

#[derive(Serialize)]
pub struct SweepData<'a> {
    #[serde(rename = "max_asked")]
    pub max_refusal_rate: f64,
    /// `None` if every policy exceeds `max_refusal_rate`.
    pub recommended: Option<SimulationData<'a>>,
    /// The first has no policy.
    #[serde(rename = "sweep")]
    pub simulations: Vec<SimulationData<'a>>,
}

#[derive(Serialize)]
pub struct FitBiasData<'a> {
    #[serde(rename = "refit")]
    pub rows: &'a [FitBias],
}
