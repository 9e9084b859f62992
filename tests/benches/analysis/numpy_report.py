"""Compute a report's statistics with numpy, on one array element for each rank of a spectrum.

The output uses the keys of `zipfctl report --json`. The CDF-Zipf fit is omitted, which favours
numpy: it would take about a hundred more passes over the ranks.
"""

import json
import sys

import numpy as np

GUESS_BUDGETS = (10, 100, 1_000, 10_000)
THRESHOLD_DENOMINATORS = (1024, 10_000, 16_384, 1_000_000)


def fit_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """Return the negative slope, the intercept and r squared, by least squares."""
    dx, dy = x - x.mean(), y - y.mean()
    xx, xy, yy = dx @ dx, dx @ dy, dy @ dy
    return -xy / xx, y.mean() - xy / xx * x.mean(), xy * xy / xx / yy


def fit_binned_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Return the negative log-log slope over bins that end at powers of two."""
    sums = np.bincount(np.ceil(np.log2(x)).astype(int), weights=y)
    bins = np.flatnonzero(sums)
    return fit_line(bins * 1.0, np.log2(sums[bins]) - bins)[0]


def fit_head(counts: np.ndarray, cumulative: np.ndarray, ranks: np.ndarray) -> dict:
    n = int(np.count_nonzero(counts >= (5 if cumulative[-1] >= 1_000_000 else 3)))
    s, log10_c, r2 = fit_line(np.log10(ranks[:n]), np.log10(counts[:n]))
    model_cdf = np.cumsum(ranks[:n] ** -s)
    model_cdf /= model_cdf[-1]
    residuals = np.abs(cumulative[:n] / cumulative[n - 1] - model_cdf)
    return {
        "n": n,
        "s": s,
        "log10_c": log10_c,
        "r2": r2,
        "head_share": cumulative[n - 1] / cumulative[-1],
        "avg_deviation": residuals.mean(),
        "ks_d": residuals.max(),
        "lambda_model": {
            budget: model_cdf[min(budget, n) - 1] for budget in GUESS_BUDGETS
        },
    }


def estimate_exponents(counts: np.ndarray, ranks: np.ndarray, rows: np.ndarray) -> dict:
    log_ranks, user_count = np.log(ranks), counts.sum()
    observed_mean = counts @ log_ranks / user_count
    # Newton's method for the maximum-likelihood exponent.
    s, step = 0.7, 1.0
    while abs(step) > 1e-9:
        weights = np.exp(-s * log_ranks)
        weighted_logs = weights * log_ranks / weights.sum()
        mean = weighted_logs.sum()
        variance = weighted_logs @ log_ranks - mean * mean
        step = (mean - observed_mean) / variance
        s += step
    return {
        "s_raw": fit_line(log_ranks, np.log(counts))[0],
        "s_binned": fit_binned_slope(ranks, counts),
        "nk_slope_raw": fit_line(*np.log(rows))[0],
        "nk_slope_binned": fit_binned_slope(*rows),
        "s_mle": s,
        "s_mle_stderr": (user_count * variance) ** -0.5,
    }


def compute_metrics(
    counts: np.ndarray, cumulative: np.ndarray, ranks: np.ndarray
) -> dict:
    user_count = cumulative[-1]
    probabilities = counts / user_count
    guesswork = np.cumsum(ranks * probabilities)

    def find_index(percent: int) -> int:
        return int(np.searchsorted(cumulative, percent * user_count / 100))

    def compute_alpha_bits(percent: int) -> float:
        index = find_index(percent)
        fraction = cumulative[index] / user_count
        total = (1 - fraction) * (index + 1) + guesswork[index]
        return np.log2(2 * total / fraction - 1) - np.log2(2 - fraction)

    return {
        "metrics": {
            "guesswork": guesswork[-1],
            "guesswork_85": guesswork[find_index(85)],
            "shannon": -probabilities @ np.log2(probabilities),
            "min_entropy": -np.log2(probabilities[0]),
            "renyi": 2 * np.log2(np.sqrt(probabilities).sum()),
        },
        "alpha_guesswork_bits": {
            percent / 100: compute_alpha_bits(percent) for percent in (25, 50)
        },
        "lambda": {
            budget: cumulative[min(budget, len(cumulative)) - 1] / user_count
            for budget in GUESS_BUDGETS
        },
    }


def compute_impact(counts: np.ndarray, user_count: float, cap: float) -> dict | None:
    if cap == 0:
        return None
    popular_counts = counts[counts > cap]
    return {
        "popular": len(popular_counts),
        "w_p": popular_counts.sum() / user_count,
        "w_a": (popular_counts - cap).sum() / user_count,
    }


def main(path: str) -> None:
    rows = np.loadtxt(path, skiprows=1, dtype=np.int64)
    rows = rows[np.argsort(-rows[:, 0])].T
    counts = np.repeat(rows[0].astype(float), rows[1])
    cumulative, ranks = np.cumsum(counts), np.arange(1.0, len(counts) + 1)
    user_count = cumulative[-1]
    report = {
        "zipf": fit_head(counts, cumulative, ranks),
        "malone": estimate_exponents(counts, ranks, rows),
        **compute_metrics(counts, cumulative, ranks),
        "impact": {
            f"1/{denominator}": compute_impact(
                counts, user_count, user_count // denominator
            )
            for denominator in THRESHOLD_DENOMINATORS
        },
    }
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
