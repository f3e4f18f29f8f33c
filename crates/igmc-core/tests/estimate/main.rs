//! Algorithm 1 against closed forms, and its behaviour on awkward input.

mod bounds;
mod closed_forms;
mod copula;
mod deep;
mod designs;
mod input;
mod own_approach;
mod skew;
mod urn;
mod variants;

use std::sync::LazyLock;

use igmc_core::estimate::{Draws, Estimate, EstimateSettings, Sample, estimate};
use igmc_core::random::stream;
use igmc_core::{Result, Runner};
use rand::RngExt;
use rand_distr::Distribution;
use serde_json::{Value, json};

static RUNNER: LazyLock<Runner> = LazyLock::new(|| Runner::new(Some(2)).unwrap());

fn settings(json: Value) -> EstimateSettings {
    serde_json::from_value(json).unwrap()
}

fn try_run(values: &[f64], json: Value) -> Result<Estimate> {
    estimate(&Sample::new(values.to_vec())?, &settings(json), &RUNNER)
}

#[track_caller]
fn run(values: &[f64], json: Value) -> Estimate {
    try_run(values, json).unwrap()
}

fn drawn(distribution: impl Distribution<f64>, rows: usize, seed: u64) -> Vec<f64> {
    stream(seed, "test data", 0).sample_iter(distribution).take(rows).collect()
}

fn successes(count: usize, rows: usize) -> Vec<f64> {
    (0..rows).map(|row| f64::from(row < count)).collect()
}

/// The share of 2,000 intervals that hold `truth`, with a standard error of 0.005. Each is given settings and a seed.
fn coverage(truth: f64, mut posterior: impl FnMut(Value, u64) -> Draws) -> f64 {
    let covers = |&seed: &u64| {
        let (lower, upper) = posterior(json!({"chains": 319, "seed": seed}), seed).interval(0.95).unwrap();
        (lower..=upper).contains(&truth)
    };
    (0..2000).filter(covers).count() as f64 / 2000.0
}

/// The mean, and the mean squared distance from it.
fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count)
}

/// The draws' mean and variance are within 4.5 of their Monte Carlo errors.
#[track_caller]
fn assert_moments(draws: &Draws, mean: f64, variance: f64) {
    let squares: Vec<_> = draws.values().iter().map(|draw| (draw - mean).powi(2)).collect();
    for (what, values, expected) in [("mean", draws.values(), mean), ("variance", &squares, variance)] {
        let (found, scatter) = moments(values);
        let error = (scatter / values.len() as f64).sqrt();
        assert!((found - expected).abs() <= 4.5 * error, "{what} {found}, expected {expected} ± {error}");
    }
}

/// The Kolmogorov–Smirnov distance to `cdf`, in units where 2.2 is passed once in 8,000 tries.
fn misfit(draws: &Draws, cdf: impl Fn(f64) -> f64) -> f64 {
    let largest =
        draws.sorted().iter().fold(0.0, |largest, &draw| (draws.cdf(draw) - cdf(draw)).abs().max(largest));
    largest * (draws.values().len() as f64).sqrt()
}

#[track_caller]
fn assert_follows(draws: &Draws, cdf: impl Fn(f64) -> f64) {
    let misfit = misfit(draws, cdf);
    assert!(misfit < 2.2, "the Kolmogorov–Smirnov statistic is {misfit}");
}

/// The two-sample test, for equally many draws.
#[track_caller]
fn assert_alike(draws: &Draws, others: &Draws) {
    // Equal values can differ by rounding, which would split an atom.
    let misfit = misfit(draws, |draw| {
        let slack = 1e-9 * draw.abs();
        others.cdf(draw + slack) - draws.cdf(draw + slack) + draws.cdf(draw)
    });
    assert!(misfit < 2.2 * 2f64.sqrt(), "the Kolmogorov–Smirnov statistic is {misfit}");
}
