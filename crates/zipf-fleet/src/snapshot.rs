//! Parses the statistics of a fleet's sketch, which `zipf.snapshot` returns.

use serde::Deserialize;
use zipf_sketch::{
    ActiveGenerations, CAPACITY_RANGE, CellHistogram, Generation, GenerationParams, ROW_COUNT,
};

/// One element of the JSON array that `zipf.snapshot` returns.
#[derive(Deserialize)]
struct GenerationSnapshot {
    number: u64,
    capacity: u64,
    #[serde(rename = "started")]
    start_time: i64,
    #[serde(rename = "choices")]
    submission_count: u32,
    #[serde(rename = "accepted")]
    accepted_count: u32,
    /// The rows of `zipf.step`, in order: section, level and delta.
    #[serde(rename = "steps")]
    deltas: Vec<(usize, u32, i32)>,
}

/// Returns `None` if `json` is malformed, out of range or out of order.
pub fn parse_snapshot(json: &str) -> Option<ActiveGenerations> {
    let snapshots: Vec<GenerationSnapshot> = serde_json::from_str(json).ok()?;
    let mut newest_first = snapshots.into_iter().rev().map(build_generation);
    let newest = newest_first.next()??;
    let previous = match newest_first.next() {
        Some(previous) => Some(previous?),
        None => None,
    };
    Some(ActiveGenerations { newest, previous })
}

fn build_generation(snapshot: GenerationSnapshot) -> Option<Generation> {
    let GenerationSnapshot { number, capacity, start_time, .. } = snapshot;
    let params = CAPACITY_RANGE.contains(&capacity).then_some(GenerationParams {
        number,
        capacity,
        start_time,
    })?;
    let mut cell_histogram = CellHistogram::with_expected_noise(params.get_width());
    let (mut estimate_histogram, mut bin_value) = (Vec::new(), 0u32);
    for (section, level, delta) in snapshot.deltas {
        if section < ROW_COUNT {
            cell_histogram.record_increment(section, level, delta.try_into().ok()?);
        } else if (estimate_histogram.len() as u64..=2 * CAPACITY_RANGE.end())
            .contains(&level.into())
        {
            estimate_histogram.resize(level as usize, bin_value);
            bin_value = bin_value.checked_add_signed(delta)?;
        } else {
            return None;
        }
    }
    Some(Generation {
        params,
        submission_count: snapshot.submission_count.into(),
        accepted_count: snapshot.accepted_count.into(),
        cell_histogram,
        estimate_histogram,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Descending levels would let a short snapshot refill the histogram any number of times.
    #[test]
    fn histogram_levels_must_ascend() {
        let parse_steps = |steps: &str| {
            let fields = r#""number":1,"capacity":8,"started":0,"choices":3,"accepted":3"#;
            let generations = parse_snapshot(&format!(r#"[{{{fields},"steps":{steps}}}]"#));
            generations.map(|generations| generations.newest.estimate_histogram)
        };
        assert_eq!(parse_steps("[[4,0,2],[4,1,-1],[4,3,-1]]"), Some(vec![2, 1, 1]));
        assert_eq!(parse_steps("[[4,0,2],[4,3,-1],[4,1,-1]]"), None);
    }
}
