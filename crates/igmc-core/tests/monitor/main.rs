//! Drift, reasons, expected figures, deferral, baselines and weak subgroups, on data whose truth is known.

mod deferral;
mod drift;
mod figures;

use igmc_core::Runner;
use igmc_core::data::Targets;
use igmc_core::prediction::{ClassDraws, Mixture, Prediction};
use igmc_core::random::Generator;
use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

fn runner() -> Runner {
    Runner::new(Some(1)).unwrap()
}

fn normal(generator: &mut Generator) -> f64 {
    generator.sample(StandardNormal)
}

/// Predictions of two classes that state the given chances of the second, and labels drawn at `real(chance)`.
fn coins(chances: &[f64], real: fn(f64) -> f64, generator: &mut Generator) -> (Prediction, Targets) {
    let labels = chances.iter().map(|&p| u32::from(generator.random_bool(real(p)))).collect();
    let table =
        Array2::from_shape_fn((chances.len(), 2), |(row, class)| [1.0 - chances[row], chances[row]][class]);
    (Prediction::new(ClassDraws::point(table)), Targets::Classes { labels, count: 2 })
}

/// Normal predictions of 0 with the given deviations, and values that are each deviation times `noise`.
fn numbers(deviations: &[f64], mut noise: impl FnMut() -> f64) -> (Prediction, Targets) {
    let variance = Array2::from_shape_fn((deviations.len(), 1), |(row, _)| deviations[row].powi(2));
    let values = deviations.iter().map(|deviation| deviation * noise()).collect();
    (
        Prediction::new(Mixture::normal(Array2::zeros(variance.dim()), variance)),
        Targets::Values { values, columns: 1 },
    )
}

fn uniform(rows: usize, range: std::ops::Range<f64>, generator: &mut Generator) -> Vec<f64> {
    (0..rows).map(|_| generator.random_range(range.clone())).collect()
}
