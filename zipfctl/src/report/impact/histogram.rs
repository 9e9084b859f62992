//! Projects `min_length` and `min_guesses` from the daemon's noisy histogram.

use super::data::{Minimums, Setting, WEAK_GUESS_EXPONENT, Z_95};
use zipf_proto::{BATCH_NOISE_VARIANCE, GUESS_BOUNDS, StrengthHistogram};

/// A fraction and its 95% margin.
#[derive(Clone, Copy, Debug)]
pub struct Projection {
    pub rate: f64,
    pub margin: f64,
}

/// For a minimum inside a bucket, the part of that bucket that is taken to be below it.
#[derive(Clone, Copy)]
enum SplitRule {
    Interpolate,
    Exclude,
    Include,
}

/// Returns the fraction of each of the buckets of `setting` that is below `minimum`.
fn compute_fractions_below(setting: Setting, minimum: u64, rule: SplitRule) -> Vec<f64> {
    let bounds = setting.list_bounds();
    // Interpolation is linear in the length and in the logarithm of the guess number. The last
    // bucket is taken to end at twice its lower bound on that scale.
    let scale_value = |value: u64| match setting {
        Setting::MinLength => value.max(1) as f64,
        Setting::MinGuesses => (value.max(1) as f64).log10(),
    };
    let mut edges = Vec::from_iter([1].into_iter().chain(bounds).map(scale_value));
    let last_bound = edges[edges.len() - 1];
    let position = scale_value(minimum);
    edges.push((2.0 * last_bound).max(position + 1.0));
    let fractions = edges.array_windows().map(|&[start, end]| {
        let fraction = ((position - start) / (end - start)).clamp(0.0, 1.0);
        match rule {
            SplitRule::Interpolate => fraction,
            SplitRule::Exclude => fraction.floor(),
            SplitRule::Include => fraction.ceil(),
        }
    });
    fractions.collect()
}

/// Returns the fraction of each cell that `minimums` accept, in row-major order.
fn compute_accepted_fractions(minimums: Minimums, rules: [SplitRule; 2]) -> Vec<f64> {
    let by_length = compute_fractions_below(Setting::MinLength, minimums.length, rules[0]);
    let by_guesses = compute_fractions_below(Setting::MinGuesses, minimums.guesses, rules[1]);
    let rows = by_length.iter().map(|short| by_guesses.iter().map(move |weak| (short, weak)));
    rows.flatten().map(|(short, weak)| (1.0 - short) * (1.0 - weak)).collect()
}

/// `histogram` must have at least one sample.
pub struct HistogramModel<'a>(pub &'a StrengthHistogram);

impl HistogramModel<'_> {
    /// Returns the fraction of submissions that the whole policy refuses under `minimums`.
    pub fn project_refusal_rate(&self, minimums: Minimums) -> Projection {
        let accepted = self.project_sum(|rules| compute_accepted_fractions(minimums, rules));
        Projection { rate: (1.0 - accepted.rate).clamp(0.0, 1.0), ..accepted }
    }

    /// Returns the increase in the refusal rate from `active` to `other`. The noise of the cells
    /// that both treat alike cancels.
    pub fn project_increase(&self, active: Minimums, other: Minimums) -> Projection {
        self.project_sum(|rules| {
            let [before, after] =
                [active, other].map(|minimums| compute_accepted_fractions(minimums, rules));
            before.iter().zip(after).map(|(before, after)| before - after).collect()
        })
    }

    /// Returns the fraction of accepted passwords below 10^[`WEAK_GUESS_EXPONENT`] guesses, or `None`
    /// if none is accepted.
    pub fn project_weak_rate(&self, minimums: Minimums) -> Option<Projection> {
        let weak_bucket_count =
            GUESS_BOUNDS.partition_point(|&bound| bound <= 10u64.pow(WEAK_GUESS_EXPONENT));
        // The weights of the sum of `is_weak - offset` over the accepted passwords.
        let compute_weights = |offset: f64, rules| {
            let cells = compute_accepted_fractions(minimums, rules).into_iter().enumerate();
            Vec::from_iter(cells.map(|(index, fraction)| {
                let is_weak = index % (GUESS_BOUNDS.len() + 1) < weak_bucket_count;
                fraction * (f64::from(is_weak) - offset)
            }))
        };
        let accepted = self.project_sum(|rules| compute_accepted_fractions(minimums, rules));
        if accepted.rate <= accepted.margin {
            return None;
        }
        let weak = self.project_sum(|rules| compute_weights(0.0, rules));
        let rate = (weak.rate / accepted.rate).clamp(0.0, 1.0);
        // The delta method for a ratio.
        let residual = self.project_sum(|rules| compute_weights(rate, rules));
        Some(Projection { rate, margin: residual.margin / accepted.rate })
    }

    /// Returns a weighted sum of the cells, as a fraction of the samples. Its margin is the noise's,
    /// plus the largest error that interpolation within a bucket can cause.
    fn project_sum(&self, compute_weights: impl Fn([SplitRule; 2]) -> Vec<f64>) -> Projection {
        use SplitRule::{Exclude, Include, Interpolate};
        let StrengthHistogram { sample_count, batch_count, ref cells, .. } = *self.0;
        let sum_cells = |weights: &[f64]| -> f64 {
            cells.iter().flatten().zip(weights).map(|(&count, weight)| count as f64 * weight).sum()
        };
        let weights = compute_weights([Interpolate; 2]);
        let sum = sum_cells(&weights);
        let variance = BATCH_NOISE_VARIANCE
            * batch_count as f64
            * weights.iter().map(|weight| weight * weight).sum::<f64>();
        let interpolation_error =
            [[Exclude; 2], [Exclude, Include], [Include, Exclude], [Include; 2]]
                .map(|rules| (sum_cells(&compute_weights(rules)) - sum).abs())
                .into_iter()
                .fold(0.0, f64::max);
        Projection {
            rate: sum / sample_count as f64,
            margin: (Z_95 * variance.sqrt() + interpolation_error) / sample_count as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns 100 samples without noise: 10 short, 20 guessable, 30 below 10^8 guesses, 35 strong
    /// and 5 refused for another reason.
    fn build_histogram() -> StrengthHistogram {
        let mut histogram = StrengthHistogram::default();
        let groups = [(10, 7, 1e9), (20, 8, 2e5), (30, 9, 1e7), (35, 20, 1e8)];
        for (count, length, guesses) in groups {
            (0..count).for_each(|_| histogram.add_sample(Some((length, guesses))));
        }
        (0..5).for_each(|_| histogram.add_sample(None));
        histogram
    }

    #[track_caller]
    fn assert_projection(actual: Projection, rate: f64, margin: f64) {
        assert!((actual.rate - rate).abs() + (actual.margin - margin).abs() < 1e-9, "{actual:?}");
    }

    #[test]
    fn projection_is_exact_at_bucket_bounds() {
        let histogram = build_histogram();
        let (model, active) =
            (HistogramModel(&histogram), Minimums { length: 8, guesses: 300_000 });
        assert_projection(model.project_refusal_rate(active), 0.35, 0.0);
        assert_projection(
            model.project_refusal_rate(Minimums { length: 1, guesses: 0 }),
            0.05,
            0.0,
        );
        assert_projection(model.project_weak_rate(active).unwrap(), 30.0 / 65.0, 0.0);
    }

    #[test]
    fn margin_includes_interpolation_error_and_noise() {
        let histogram = build_histogram();
        let active = Minimums { length: 8, guesses: 300_000 };
        let increase =
            HistogramModel(&histogram).project_increase(active, Minimums { length: 9, ..active });
        assert_projection(increase, 0.15, 0.15);

        // Four cells differ, and each has a variance of 16.
        let histogram = StrengthHistogram { batch_count: 4, ..histogram };
        let increase =
            HistogramModel(&histogram).project_increase(active, Minimums { length: 10, ..active });
        assert_projection(increase, 0.3, Z_95 * 0.08);
    }
}
