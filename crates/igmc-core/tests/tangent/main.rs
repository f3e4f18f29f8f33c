//! The response from gradients, against the closed forms of linear models.

use igmc_core::Runner;
use igmc_core::imported::tangent::{Curvature, Doubt, Likelihood, Tangents};
use igmc_core::random::stream;
use ndarray::{Array2, Array3, array, s};
use rand::RngExt;
use rand_distr::StandardNormal;

/// Rows in groups, each with a weight of its own, so that a row's gradient is its group's indicator.
fn indicators(groups: &[usize], count: usize) -> Array3<f32> {
    Array3::from_shape_fn((groups.len(), 1, count), |(row, _, group)| f32::from(groups[row] == group))
}

fn doubt(likelihood: Likelihood, training: Tangents, queries: Tangents, threads: usize) -> Doubt {
    let runner = Runner::new(Some(threads)).unwrap();
    let mut curvature = Curvature::new(likelihood, training.gradients.dim().2);
    curvature.add(training, &runner).unwrap();
    curvature.response().unwrap().doubt(queries, &runner).unwrap()
}

/// The doubt about each of three groups with these `outputs`, from 400, 40 and no rows.
fn of_groups(likelihood: Likelihood, outputs: [f64; 3], variances: Option<[f64; 3]>) -> Doubt {
    let groups = [vec![0; 400], vec![1; 40], vec![0, 1, 2]].concat();
    let column = |values: [f64; 3]| Array2::from_shape_fn((443, 1), |(row, _)| values[groups[row]]);
    let (outputs, variances, gradients) = (column(outputs), variances.map(column), indicators(&groups, 3));
    let part = |rows: std::ops::Range<usize>| Tangents {
        outputs: outputs.slice(s![rows.clone(), ..]),
        variances: variances.as_ref().map(|variances| variances.slice(s![rows.clone(), ..])),
        gradients: gradients.slice(s![rows, .., ..]),
    };
    doubt(likelihood, part(0..440), part(440..443), 2)
}

fn assert_close(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() < share, "{found} is not {expected}");
}

#[test]
fn a_mean_has_its_noise_over_its_rows_and_an_unseen_one_has_the_prior() {
    for offset in [0.0, 1e4] {
        let likelihood = Likelihood::Numbers { centres: vec![offset], noises: vec![0.25] };
        let means = [offset + 3.0, offset - 3.0, offset];
        let constant = of_groups(likelihood.clone(), means, None).epistemic;
        [0.25 / 400.0, 0.25 / 40.0, 9.0].iter().zip(constant).for_each(|(&due, found)| {
            assert_close(found, due, 0.01);
        });
        let own = of_groups(likelihood, means, Some([2.0, 0.1, 1.0])).epistemic;
        assert_close(own[[0, 0]], 2.0 / 400.0, 0.01);
        assert_close(own[[1, 0]], 0.1 / 40.0, 0.01);
    }
}

#[test]
fn a_memorised_row_does_not_drown_the_rest() {
    let likelihood = Likelihood::Numbers { centres: vec![0.0], noises: vec![1.0] };
    let found = of_groups(likelihood, [3.0, -3.0, 0.0], Some([0.0, 1.0, 1.0])).epistemic;
    assert_close(found[[1, 0]], 1.0 / 40.0, 0.01);
}

#[test]
fn a_rate_from_n_rows_has_a_share_of_one_in_n() {
    let Doubt { epistemic, strangeness } = of_groups(Likelihood::Classes, [-1.5, -1.5, -1.5], None);
    // The prior, with a variance of 1.5², counts as 1/(1.5² p(1 − p)) = 3 rows, and the added label as one.
    assert_close(epistemic[[0, 0]], 1.0 / 404.0, 0.02);
    assert_close(epistemic[[1, 0]], 1.0 / 44.0, 0.05);
    assert!(epistemic[[2, 0]] > 0.2 && strangeness.is_sorted());
}

#[test]
fn the_result_is_the_same_on_any_threads_and_in_any_units() {
    let mut generator = stream(0, "test", 0);
    let gradients = Array3::from_shape_simple_fn((700, 2, 9), || generator.sample::<f32, _>(StandardNormal));
    let outputs = gradients.sum_axis(ndarray::Axis(2)).mapv(f64::from);
    let run = |unit: f64, threads| {
        let (outputs, gradients) = (&outputs * unit, &gradients * unit as f32);
        let likelihood = Likelihood::of_numbers(outputs.view(), (&outputs + unit).view()).unwrap();
        let all = Tangents { outputs: outputs.view(), variances: None, gradients: gradients.view() };
        doubt(likelihood, all, all, threads).strangeness
    };
    let usual = run(1.0, 1);
    assert_eq!(usual, run(1.0, 3));
    usual.iter().zip(run(1e-6, 1)).for_each(|(&usual, small)| assert_close(small, usual, 1e-3));
    // The leverages of least squares sum to its number of weights.
    assert_close(usual.iter().sum(), 9.0, 0.01);
}

#[test]
fn gradients_that_are_not_finite_or_do_not_fit_are_refused() {
    let (runner, outputs) = (Runner::new(Some(1)).unwrap(), array![[1.0]]);
    for gradients in [array![[[f32::NAN, 1.0]]], array![[[1.0]]]] {
        let rows = Tangents { outputs: outputs.view(), variances: None, gradients: gradients.view() };
        assert!(Curvature::new(Likelihood::Classes, 2).add(rows, &runner).is_err());
    }
}
