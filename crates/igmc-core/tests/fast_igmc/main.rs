//! The default method on problems whose truth is known.

mod classes;
mod folds;
mod numbers;

use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::prediction::Prediction;
use igmc_core::settings::FitSettings;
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

fn fit(data: Dataset, settings: &FitSettings) -> Predictor {
    Predictor::fit(data, settings, &Runner::new(None).unwrap()).unwrap()
}

fn predict(predictor: &Predictor, inputs: &[f32]) -> Prediction {
    predictor.predict(&column(inputs), &Runner::new(None).unwrap()).unwrap()
}

fn linear() -> FitSettings {
    FitSettings { net: Some("linear".into()), epochs: Some(200), ..Default::default() }
}
