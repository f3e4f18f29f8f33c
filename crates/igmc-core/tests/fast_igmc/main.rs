//! The default method on problems whose truth is known.

mod classes;
mod folds;
mod numbers;
mod shapes;
mod stack;

use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::prediction::Prediction;
use igmc_core::settings::{FitSettings, LearnerKind};
use igmc_core::{Predictor, Runner, Shape};
use igmc_nn::Noise;

fn normals(count: usize, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; count];
    Noise::new(seed).fill_normal(&mut values);
    values
}

fn uniforms(count: usize, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; count];
    Noise::new(seed).fill_uniform(&mut values);
    values
}

fn column(values: &[f32]) -> Features {
    Features::new(Shape::flat(1), values.to_vec()).unwrap()
}

fn regression(inputs: &[f32], targets: impl IntoIterator<Item = f32>) -> Dataset {
    Dataset::new(
        column(inputs),
        Targets::Values { values: targets.into_iter().map(f64::from).collect(), columns: 1 },
    )
}

fn table(rows: usize, columns: usize, seed: u64) -> Features {
    Features::new(Shape::flat(columns), normals(rows * columns, seed)).unwrap()
}

/// Normal inputs, and a target with standard normal noise around `truth`.
fn simulated(rows: usize, columns: usize, seed: u64, truth: fn(&[f32]) -> f32) -> Dataset {
    let (features, noise) = (table(rows, columns, seed), normals(rows, seed + 1000));
    let values = (0..rows).map(|row| f64::from(truth(features.row(row)) + noise[row])).collect();
    Dataset::new(features, Targets::Values { values, columns: 1 })
}

fn only(learner: LearnerKind) -> FitSettings {
    FitSettings { learners: vec![learner], ..Default::default() }
}

fn runner() -> Runner {
    Runner::new(None).unwrap()
}

fn fit(data: Dataset, settings: &FitSettings) -> Predictor {
    Predictor::fit(data, settings, &runner()).unwrap()
}

fn predict(predictor: &Predictor, inputs: &[f32]) -> Prediction {
    predictor.predict(&column(inputs), &runner()).unwrap()
}

fn linear() -> FitSettings {
    FitSettings { net: Some("linear".into()), epochs: Some(200), ..Default::default() }
}
