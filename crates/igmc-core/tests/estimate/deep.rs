//! The deep generative approaches.

use igmc_core::estimate::deep::{DeepModel, Kind};
use igmc_core::estimate::{Sample, estimate};
use igmc_core::random::stream;
use ndarray::Array2;
use rand_distr::{LogNormal, StandardNormal};
use serde_json::json;

use crate::{RUNNER, assert_moments, drawn, moments, run, settings};

const KINDS: [Kind; 3] = [Kind::Vae, Kind::Gan, Kind::Diffusion];

#[test]
fn the_mean_of_each_column_is_an_urns() {
    let (first, second) = (drawn(StandardNormal, 60, 8), drawn(StandardNormal, 60, 9));
    let columns =
        [first.clone(), first.iter().zip(&second).map(|(a, b)| 100.0 + 10.0 * a + 3.0 * b).collect()];
    let values = (0..60).flat_map(|row| [columns[0][row], columns[1][row]]).collect();
    let sample = Sample::table(values, vec!["a".into(), "b".into()]).unwrap();
    for kind in KINDS {
        let result =
            estimate(&sample, &settings(json!({"family": kind, "chains": 100, "depth": 20})), &RUNNER)
                .unwrap();
        for ((_, draws), column) in result.parts.iter().zip(&columns) {
            let (mean, variance) = moments(column);
            assert_moments(draws, mean, variance / 61.0 / 4.0);
        }
        // The columns' correlation of 0.96 carries over to their means.
        let [a, b] = [0, 1].map(|part| &result.parts[part].1);
        let products = a.values().iter().zip(b.values()).map(|(x, y)| (x - a.mean()) * (y - b.mean()));
        assert!(products.sum::<f64>() / 99.0 / (a.sd() * b.sd()) > 0.85, "{kind:?}");
    }
}

#[test]
fn a_long_tail_does_not_carry_the_median_off() {
    let values = drawn(LogNormal::new(0.0, 1.5).unwrap(), 400, 11);
    let urn = run(&values, json!({"statistic": "median"})).draws;
    let gan = run(&values, json!({"family": "gan", "statistic": "median", "chains": 40})).draws;
    assert!((gan.mean() - urn.mean()).abs() < 0.75 * urn.sd(), "{} against {}", gan.mean(), urn.mean());
    assert!((0.6..1.6).contains(&(gan.sd() / urn.sd())), "{} against {}", gan.sd(), urn.sd());
}

#[test]
fn a_conditional_model_learns_two_modes_that_move_with_the_input() {
    let noise = drawn(StandardNormal, 600, 10);
    let inputs = Array2::from_shape_fn((600, 1), |(row, _)| row as f32 / 150.0 - 2.0);
    let target = |(row, _)| 50.0 + f64::from(inputs[[row, 0]]) + [-2.0, 2.0][row % 2] + 0.4 * noise[row];
    let targets = Array2::from_shape_fn((600, 1), target);
    for kind in KINDS {
        let mut model = DeepModel::fit(kind, inputs.view(), targets.view(), 0, &RUNNER).unwrap();
        model.refit(inputs.view(), targets.view(), 1, &RUNNER).unwrap();
        for input in [-1.0, 1.0] {
            let draws =
                model.draw(Array2::from_elem((4000, 1), input).view(), &mut stream(0, "test", 0)).unwrap();
            let near = |centre: f64| {
                draws.iter().filter(|&draw| (draw - 50.0 - f64::from(input) - centre).abs() < 1.0).count()
            };
            // One normal would put 1,220 near each mode and 1,500 between them.
            let counts = [-2.0, 0.0, 2.0].map(near);
            assert!(
                counts[0] > 1500 && counts[1] < 400 && counts[2] > 1500,
                "{kind:?} at {input}: {counts:?}"
            );
        }
        assert!(model.draw(Array2::zeros((1, 2)).view(), &mut stream(0, "test", 0)).is_err());
    }
}
