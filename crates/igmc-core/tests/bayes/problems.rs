//! Small simulated data sets, and quick fits of them.

use clap::ValueEnum;
use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::methods::Method;
use igmc_core::prediction::Prediction;
use igmc_core::settings::FitSettings;
use igmc_core::{Predictor, Shape};

use crate::densities::normals;
use crate::runner;

pub fn methods() -> impl Iterator<Item = Method> {
    Method::value_variants().iter().copied()
}

pub fn features(columns: usize, values: impl IntoIterator<Item = f64>) -> Features {
    Features::new(Shape::flat(columns), values.into_iter().map(|value| value as f32).collect()).unwrap()
}

/// One input, and the targets that `response` gives for it and two standard normal draws.
pub fn curve<const N: usize>(
    rows: usize,
    seed: u64,
    response: impl Fn(f64, [f64; 2]) -> [f64; N],
) -> Dataset {
    let draws = normals(3 * rows, seed);
    let values = draws.chunks(3).flat_map(|row| response(row[0], [row[1], row[2]])).collect();
    Dataset::new(features(1, draws.iter().copied().step_by(3)), Targets::Values { values, columns: N })
}

/// Three overlapping classes in the plane. A fourth class has no rows.
pub fn blobs(rows: usize, seed: u64) -> Dataset {
    let centres = [[-1.0, -0.6], [1.0, -0.6], [0.0, 1.1]];
    let inputs =
        normals(2 * rows, seed).into_iter().enumerate().map(|(at, z)| centres[at / 2 % 3][at % 2] + 0.6 * z);
    let labels = (0..rows as u32).map(|row| row % 3).collect();
    Dataset::new(features(2, inputs), Targets::Classes { labels, count: 4 })
}

/// Noisy 6 × 6 images with a bar across or down. The target is its direction, or its position.
pub fn bars(rows: usize, seed: u64, classes: bool) -> Dataset {
    let pixels = normals(36 * rows, seed).into_iter().enumerate().map(|(at, z)| {
        let (row, y, x) = (at / 36, at % 36 / 6, at % 6);
        0.3 * z as f32 + if [y, x][row % 2] == row / 2 % 6 { 2.0 } else { -0.4 }
    });
    let targets = match classes {
        true => Targets::Classes { labels: (0..rows as u32).map(|row| row % 2).collect(), count: 2 },
        false => Targets::Values { values: (0..rows).map(|row| (row / 2 % 6) as f64).collect(), columns: 1 },
    };
    Dataset::new(
        Features::new(Shape { height: 6, width: 6, channels: 1 }, pixels.collect()).unwrap(),
        targets,
    )
}

pub fn settings(method: Method, net: &str, epochs: usize) -> FitSettings {
    FitSettings { method, net: Some(net.into()), epochs: Some(epochs), ..FitSettings::default() }
}

pub fn fit(data: &Dataset, settings: &FitSettings) -> Predictor {
    Predictor::fit(data.clone(), settings, &runner()).unwrap_or_else(|error| panic!("{settings:?}: {error}"))
}

pub fn predict(model: &Predictor, features: &Features) -> Prediction {
    model.predict(features, &runner()).unwrap()
}

pub fn fact(model: &Predictor, name: &str) -> String {
    model.facts().into_iter().find(|fact| fact.0 == name).unwrap_or_else(|| panic!("no fact {name:?}")).1
}
