use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::settings::FitSettings;
use igmc_core::{Runner, Shape};
use ndarray::ArrayView2;

use crate::{fit, linear, normals, predict, regression, uniforms};

#[test]
fn a_line_has_the_variance_of_least_squares() {
    let (rows, queries) = (2000, [0.0, 2.0]);
    let inputs = normals(rows, 0);
    let data = regression(
        &inputs,
        inputs.iter().zip(normals(rows, 1)).map(|(x, noise)| 100.0 + 30.0 * x + 20.0 * noise),
    );
    let moments = predict(&fit(data, &linear()), &queries).distribution.moments();
    for (row, x) in queries.map(f64::from).into_iter().enumerate() {
        let expected = 400.0 * (1.0 + x * x) / rows as f64;
        let ratio = moments.epistemic.as_ref().unwrap()[[row, 0]] / expected;
        assert!((0.85..1.7).contains(&ratio), "at {x}: {ratio}");
        assert!((moments.mean[[row, 0]] - 100.0 - 30.0 * x).abs() < 4.0 * expected.sqrt());
        assert!(
            (moments.aleatoric[[row, 0]] / 400.0 - 1.0).abs()
                < 4.0 * (2.0 * (1.0 + x * x) / rows as f64).sqrt()
        );
    }
}

fn noise_at(x: f32) -> f32 {
    if x < 0.0 { 0.1 } else { 0.4 }
}

/// A sine on ±[0.7, 2], whose noise is four times larger on the right.
fn sine_with_a_gap(rows: usize, seed: u64) -> (Vec<f32>, Vec<f32>) {
    let inputs: Vec<f32> =
        uniforms(rows, seed).iter().map(|u| (0.7 + 2.6 * (u - 0.5).abs()).copysign(u - 0.5)).collect();
    let targets = inputs
        .iter()
        .zip(normals(rows, seed + 1))
        .map(|(&x, noise)| (2.0 * x).sin() + noise_at(x) * noise)
        .collect();
    (inputs, targets)
}

#[test]
fn the_parts_follow_the_noise_and_the_data() {
    let (inputs, targets) = sine_with_a_gap(1000, 0);
    let predictor = fit(regression(&inputs, targets), &FitSettings::default());
    let prediction = predict(&predictor, &[-1.4, 1.4, 0.0, -4.0, 4.0]);
    let (moments, novelty) = (prediction.distribution.moments(), prediction.novelty.unwrap());
    let (aleatoric, epistemic) =
        (moments.aleatoric.column(0).to_vec(), moments.epistemic.unwrap().column(0).to_vec());
    for (variance, x) in aleatoric.iter().zip([-1.4, 1.4]) {
        assert!((variance.sqrt() / f64::from(noise_at(x)) - 1.0).abs() < 0.25, "{aleatoric:?}");
    }
    let inside = epistemic[0].max(epistemic[1]);
    assert!(epistemic[2] > 2.0 * inside && epistemic[3].min(epistemic[4]) > 20.0 * inside, "{epistemic:?}");
    assert!(novelty[3].min(novelty[4]) > 0.99, "{novelty:?}");

    let (inputs, targets) = sine_with_a_gap(4000, 10);
    let prediction = predict(&predictor, &inputs);
    let targets: Vec<f64> = targets.into_iter().map(f64::from).collect();
    let ranks = prediction.distribution.cdf(ArrayView2::from_shape((4000, 1), &targets).unwrap()).unwrap();
    let covered = ranks.iter().filter(|rank| (0.025..0.975).contains(*rank)).count() as f64 / 4000.0;
    assert!(
        (covered - 0.95).abs() < 3.0 * (0.05_f64 * 0.95 * (1.0 / 1000.0 + 1.0 / 4000.0)).sqrt(),
        "{covered}"
    );

    let (inputs, targets) = sine_with_a_gap(60, 0);
    let from_less = predict(&fit(regression(&inputs, targets), &FitSettings::default()), &[-1.4, 1.4]);
    assert!(from_less.distribution.moments().epistemic.unwrap().sum() > 4.0 * (epistemic[0] + epistemic[1]));
}

#[test]
fn heavy_tails_are_found() {
    // The ratio of a normal to the root mean square of three others is Student's t with 3 degrees of freedom.
    let inputs = normals(3000, 0);
    let draws = normals(12_000, 1);
    let noise = draws.chunks(4).map(|z| z[0] / (z[1..].iter().map(|z| z * z).sum::<f32>() / 3.0).sqrt());
    let predictor = fit(regression(&inputs, inputs.iter().zip(noise).map(|(x, noise)| x + noise)), &linear());
    let mixture = predict(&predictor, &[0.0]).distribution;
    // Its quantiles, with their standard errors as sample quantiles of 3,000.
    for (level, quantile, error) in [(0.75, 0.765, 0.03), (0.995, 5.841, 0.54)] {
        assert!((mixture.quantile(level).unwrap()[[0, 0]] - quantile).abs() < 4.0 * error, "{mixture:?}");
    }
}

#[test]
fn weights_move_the_mean() {
    let inputs = normals(1000, 0);
    let weights = Some((0..1000).map(|row| if row % 2 == 0 { 1.0 } else { 4.0 }).collect());
    let data = Dataset { weights, ..regression(&inputs, (0..1000).map(|row| (row % 2) as f32)) };
    assert!((predict(&fit(data, &linear()), &[0.0]).distribution.mean()[[0, 0]] - 0.8).abs() < 0.03);
}

#[test]
fn a_mostly_zero_target_keeps_its_mean() {
    let (inputs, sizes) = (normals(1500, 0), uniforms(300, 2));
    let values: Vec<f64> = uniforms(300, 1)
        .iter()
        .zip(sizes)
        .map(|(&u, size)| if u < 0.1 { f64::from(1.0 + 3.0 * size) } else { 0.0 })
        .collect();
    let (features, mean) =
        (Features::new(Shape::flat(5), inputs).unwrap(), values.iter().sum::<f64>() / 300.0);
    let predictor =
        fit(Dataset::new(features, Targets::Values { values, columns: 1 }), &FitSettings::default());
    let queries = Features::new(Shape::flat(5), normals(2005, 3)).unwrap();
    let mut found = predictor
        .predict(&queries, &Runner::new(None).unwrap())
        .unwrap()
        .distribution
        .mean()
        .column(0)
        .to_vec();
    found.sort_by(f64::total_cmp);
    // The target's deviation is 0.8.
    assert!((found[200] - mean).abs() < 3.0 * 0.8 / 300.0_f64.sqrt(), "{} against {mean}", found[200]);
}

/// The rows on either side pin down a smooth curve, and say nothing of the kink between them.
#[test]
fn much_data_around_a_gap_leaves_it_in_doubt() {
    let (inputs, _) = sine_with_a_gap(3000, 0);
    let targets = inputs.iter().zip(normals(3000, 1)).map(|(x, noise)| x.abs() + 0.3 * noise);
    let moments = predict(&fit(regression(&inputs, targets), &FitSettings::default()), &[0.0, 1.4])
        .distribution
        .moments();
    let deviations = moments.epistemic.unwrap().mapv(f64::sqrt);
    assert!(deviations[[0, 0]] > 0.5 * 0.3 && deviations[[1, 0]] < 0.1 * 0.3, "{deviations}");
}

#[test]
fn noise_among_many_columns_is_not_mostly_called_epistemic() {
    let table = |rows: usize, seed| Features::new(Shape::flat(30), normals(30 * rows, seed)).unwrap();
    let (features, noise) = (table(1000, 0), normals(1000, 1));
    let values = Vec::from_iter((0..1000).map(|row| f64::from(features.row(row)[0] + noise[row])));
    let predictor =
        fit(Dataset::new(features, Targets::Values { values, columns: 1 }), &FitSettings::default());
    let moments =
        predictor.predict(&table(300, 2), &Runner::new(None).unwrap()).unwrap().distribution.moments();
    let (aleatoric, total) = (moments.aleatoric.mean().unwrap(), moments.total().mean().unwrap());
    // The true noise is 1. The marginal likelihood's ridge alone would leave about 0.6 of it.
    assert!((0.75..1.15).contains(&aleatoric) && (0.9..1.25).contains(&total), "{aleatoric} of {total}");
}
