use igmc_core::data::{Dataset, Targets};
use igmc_core::settings::FitSettings;

use crate::{column, fit, linear, normals, predict, uniforms};

fn labelled(inputs: &[f32], chance: impl Fn(f32) -> f32, seed: u64) -> (Dataset, Vec<u32>) {
    let labels: Vec<u32> =
        inputs.iter().zip(uniforms(inputs.len(), seed)).map(|(&x, u)| u32::from(u < chance(x))).collect();
    (Dataset::new(column(inputs), Targets::Classes { labels: labels.clone(), count: 2 }), labels)
}

/// With two possible inputs, logistic regression is two urns, whose step is one over their size.
#[test]
fn two_cells_are_two_urns() {
    let inputs: Vec<f32> = (0..1200).map(|row| if row < 400 { -1.0 } else { 1.0 }).collect();
    let predictor = fit(labelled(&inputs, |x| 0.5 + 0.3 * x, 0).0, &linear());
    let distribution = predict(&predictor, &[-1.0, 1.0]).distribution;
    for (cell, (rows, chance)) in [(400.0, 0.2), (800.0_f64, 0.8)].into_iter().enumerate() {
        let ratio = distribution.epistemic_share().unwrap()[cell] * (rows + 1.0);
        assert!((ratio - 1.0).abs() < 0.15, "{ratio}");
        assert!((distribution.mean()[[cell, 1]] - chance).abs() < 4.0 * (0.16 / rows).sqrt());
    }
}

#[test]
fn noise_is_aleatoric_distance_is_epistemic_and_sets_cover_a_rare_class() {
    let chance = |x: f32| 1.0 / (1.0 + (3.5 - 2.0 * x).exp());
    let predictor = fit(labelled(&normals(1500, 0), chance, 1).0, &FitSettings::default());
    let prediction = predict(&predictor, &[1.0, 15.0]);
    let share = prediction.distribution.epistemic_share().unwrap();
    assert!(
        share[0] < 0.05 && share[1] > 5.0 * share[0] && prediction.novelty.unwrap()[1] > 0.99,
        "{share:?}"
    );

    let inputs = normals(8000, 2);
    let (prediction, labels) = (predict(&predictor, &inputs), labelled(&inputs, chance, 3).1);
    let sets = prediction.set_calibration.unwrap().sets(prediction.distribution.mean().view(), 0.95);
    let rare: Vec<bool> = (0..8000).filter(|&row| labels[row] == 1).map(|row| sets[[row, 1]]).collect();
    let covered = rare.iter().filter(|&&inside| inside).count() as f64 / rare.len() as f64;
    // About 140 training rows are of the rare class.
    assert!(covered > 0.95 - 3.0 * (0.05_f64 * 0.95 / 140.0).sqrt(), "{covered}");
}

#[test]
fn confidence_fades_far_from_the_data() {
    let predictor = fit(labelled(&normals(400, 0), |x| 1.0 / (1.0 + (-3.0 * x).exp()), 1).0, &linear());
    let mean = predict(&predictor, &[2.0, 500.0]).distribution.mean();
    assert!(mean[[0, 1]] > 0.98 && (0.5..0.9).contains(&mean[[1, 1]]), "{mean}");
}

#[test]
fn twenty_rows_are_enough_for_a_plain_boundary() {
    for seed in 0..8 {
        let data = labelled(&normals(20, seed), |x| 1.0 / (1.0 + (-4.0 * x).exp()), 100 + seed).0;
        let mean = predict(&fit(data, &FitSettings::default()), &[-1.0, 1.0]).distribution.mean();
        assert!(mean[[1, 1]] - mean[[0, 1]] > 0.2, "seed {seed}: {mean}");
    }
}
