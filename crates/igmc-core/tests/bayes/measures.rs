use std::f64::consts::{LN_2, PI, TAU};

use igmc_core::measures::normal::Normal;
use igmc_core::measures::{self, continuous, decompose, decompose_variance, normal};
use igmc_core::random::stream;
use ndarray::{Array, ArrayD, Axis, array, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

use crate::{assert_close, assert_refused, runner};

const LINE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// Random distributions on the last axis, with probabilities of very different sizes.
fn distributions(shape: &[usize], seed: u64) -> ArrayD<f64> {
    let mut generator = stream(seed, "distributions", 0);
    let mut values = Array::from_shape_simple_fn(shape, || generator.random::<f64>().powi(12));
    for mut row in values.rows_mut() {
        row /= row.sum();
    }
    values
}

fn log_normal(mean: f64, sd: f64) -> impl Fn(f64) -> igmc_core::Result<f64> {
    move |x| Ok(-0.5 * ((x - mean) / sd).powi(2) - sd.ln() - 0.5 * TAU.ln())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn vector_loops_match_scalar_sums(classes in prop_oneof![1..40usize, 1000..2500usize], seed: u64) {
        let rows = 3000 / classes;
        let (p, q) = (distributions(&[rows, classes], seed), distributions(&[rows, classes], !seed));
        let (p, q) = (p.as_slice().unwrap(), q.as_slice().unwrap());
        let entropies = measures::entropy_rows(p, classes).unwrap();
        let crossed = measures::cross_entropy_rows(p, q, classes).unwrap();
        let divergences = measures::kl_divergence_rows(p, q, classes).unwrap();
        for (row, (p, q)) in p.chunks(classes).zip(q.chunks(classes)).enumerate() {
            assert_close(entropies[row], p.iter().map(|p| -p * p.ln()).sum(), 1e-13);
            assert_close(crossed[row], p.iter().zip(q).map(|(p, q)| -p * q.ln()).sum(), 1e-12);
            assert_close(divergences[row], crossed[row] - entropies[row], 1e-12);
        }
    }

    #[test]
    fn quadrature_matches_the_normal_closed_forms(
        mean in -1e4..1e4f64, log_sd in -6.0..6.0f64, shift in -30.0..30.0f64, log_ratio in -4.0..4.0f64,
    ) {
        let (sd, other_sd) = (log_sd.exp(), (log_sd + log_ratio).exp());
        let (p, q) = (Normal::new(mean, sd).unwrap(), Normal::new(mean + shift * sd, other_sd).unwrap());
        let (log_p, log_q) = (log_normal(mean, sd), log_normal(mean + shift * sd, other_sd));
        let tolerance = 1e-7 * (1.0 + normal::kl_divergence(p, q));
        assert_close(continuous::entropy(&log_p, &LINE).unwrap(), normal::entropy(p), 1e-7);
        assert_close(continuous::cross_entropy(&log_p, &log_q, &LINE).unwrap(), normal::cross_entropy(p, q), tolerance);
        assert_close(continuous::kl_divergence(&log_p, &log_q, &LINE).unwrap(), normal::kl_divergence(p, q), tolerance);
    }
}

#[test]
fn impossible_outcomes_add_nothing_or_infinity() {
    assert_close(measures::entropy(&[0.0, 0.5, 0.5]).unwrap(), LN_2, 1e-15);
    assert_eq!(measures::entropy(&[0.0, 1.0]).unwrap(), 0.0);
    assert_eq!(measures::kl_divergence(&[0.5, 0.5], &[1.0, 0.0]).unwrap(), f64::INFINITY);
    assert_close(measures::kl_divergence(&[1.0, 0.0], &[0.5, 0.5]).unwrap(), LN_2, 1e-15);
    assert_close(measures::cross_entropy(&[1.0, 0.0], &[1e-320, 1.0]).unwrap(), -(1e-320f64).ln(), 1e-12);
}

#[test]
fn rounded_probabilities_are_renormalised() {
    assert_close(measures::entropy(&[0.498, 0.498]).unwrap(), LN_2, 1e-15);
    assert_close(measures::kl_divergence(&[0.498, 0.498], &[0.503, 0.503]).unwrap(), 0.0, 1e-15);
}

#[test]
fn what_is_not_a_distribution_is_refused() {
    assert_refused(measures::entropy(&[]), "at least one outcome");
    assert_refused(measures::entropy(&[2.0, -1.0]), "softmax");
    assert_refused(measures::entropy(&[f64::NAN, 1.0]), "NaN");
    assert_refused(measures::entropy(&[f64::INFINITY, 1.0]), "finite");
    assert_refused(measures::entropy_rows(&[0.5, 0.5, 3.0, 4.0], 2), "row 2 of p sums to 7");
    assert_refused(measures::kl_divergence(&[0.5, 0.5], &[0.1, 0.1]), "of q sums to");
    assert_refused(measures::cross_entropy(&[1.0], &[0.5, 0.5]), "must match");
    assert_refused(Normal::new(0.0, 0.0), "positive deviation");
}

#[test]
fn quadrature_handles_heavy_tails_poles_and_jumps() {
    let cauchy = |x: f64| Ok(-(PI * (1.0 + x * x)).ln());
    let arcsine = |x: f64| Ok(-(PI * (x * (1.0 - x)).sqrt()).ln());
    let uniform = |x: f64| Ok(if (2.0..5.0).contains(&x) { -(3f64.ln()) } else { f64::NEG_INFINITY });
    assert_close(continuous::entropy(&cauchy, &LINE).unwrap(), (4.0 * PI).ln(), 1e-8);
    assert_close(continuous::entropy(&arcsine, &[0.0, 1.0]).unwrap(), (PI / 4.0).ln(), 1e-6);
    assert_close(continuous::entropy(&uniform, &LINE).unwrap(), 3f64.ln(), 1e-8);
    assert_eq!(continuous::kl_divergence(&cauchy, &log_normal(0.0, 1.0), &LINE).unwrap(), f64::INFINITY);
    assert_eq!(continuous::kl_divergence(&log_normal(0.0, 1.0), &uniform, &LINE).unwrap(), f64::INFINITY);
}

#[test]
fn quadrature_reports_mass_that_it_misses() {
    let (near, far) = (log_normal(0.0, 1.0), log_normal(12_345.0, 1.0));
    let mixture = |x: f64| Ok((0.5 * near(x)?.exp() + 0.5 * far(x)?.exp()).ln());
    assert_refused(continuous::entropy(&mixture, &LINE), "list its peaks");
    let entropy = continuous::entropy(&mixture, &[LINE[0], 12_345.0, LINE[1]]).unwrap();
    assert_close(entropy, normal::entropy(Normal::new(0.0, 1.0).unwrap()) + LN_2, 1e-8);
    assert_refused(continuous::entropy(&near, &[1.0, 0.0]), "must rise");
    assert_refused(continuous::entropy(&|_| Ok(f64::NAN), &LINE), "NaN");
}

#[test]
fn two_members_split_into_aleatoric_two_and_epistemic_one() {
    let (means, variances) = (array![0.0, 2.0].into_dyn(), array![1.0, 3.0].into_dyn());
    let parts = decompose_variance(means.view(), variances.view(), None).unwrap();
    let found =
        [&parts.mean, &parts.aleatoric_var, &parts.epistemic_var, &parts.total_var].map(|part| part.sum());
    assert_eq!(found, [1.0, 2.0, 1.0, 3.0]);
    assert_refused(decompose_variance(means.view(), (-&variances).view(), None), "index [0]");
}

#[test]
fn variances_survive_a_large_offset() {
    let means = distributions(&[7, 3, 900], 1) + 1e6;
    let variances = distributions(&[7, 3, 900], 2);
    let parts = decompose_variance(means.view(), variances.view(), None).unwrap();
    let expected = (&means - 1e6).var_axis(Axis(0), 0.0);
    assert!((parts.epistemic_var - expected).iter().all(|gap| gap.abs() < 1e-10));
    assert!(
        (parts.aleatoric_var - variances.mean_axis(Axis(0)).unwrap()).iter().all(|gap| gap.abs() < 1e-15)
    );
}

#[test]
fn pixel_maps_match_the_definitions_in_any_layout() {
    let weights = [0.1, 0.0, 0.2, 0.3, 0.4];
    let draws = distributions(&[5, 23, 31, 3], 3).permuted_axes(&[0, 2, 1, 3][..]);
    let parts = decompose(draws.view(), Some(&weights.map(|weight| 7.0 * weight)), &runner()).unwrap();
    assert_eq!(parts.variance.mean.shape(), [31, 23, 3]);
    for (y, x) in ndarray::indices((31, 23)) {
        let pixel = draws.slice(s![.., y, x, ..]);
        let average = |value: &dyn Fn(f64, usize) -> f64| {
            pixel.indexed_iter().map(|((draw, class), &p)| weights[draw] * value(p, class)).sum::<f64>()
        };
        let mean = [0, 1, 2].map(|wanted| average(&|p, class| if class == wanted { p } else { 0.0 }));
        assert_close(parts.variance.mean[[y, x, 1]], mean[1], 1e-14);
        assert_close(parts.variance.aleatoric_var[[y, x]], average(&|p, _| p * (1.0 - p)), 1e-14);
        assert_close(parts.variance.epistemic_var[[y, x]], average(&|p, k| (p - mean[k]).powi(2)), 1e-14);
        assert_close(parts.variance.total_var[[y, x]], mean.iter().map(|p| p * (1.0 - p)).sum(), 1e-14);
        assert_close(parts.expected_entropy[[y, x]], average(&|p, _| -p * p.ln()), 1e-14);
        assert_close(parts.mutual_information[[y, x]], average(&|p, k| p * (p / mean[k]).ln()), 1e-14);
    }
}

#[test]
fn identical_members_have_no_epistemic_part() {
    let member = distributions(&[200, 7], 4).mapv(|p| p as f32);
    let parts = decompose(member.broadcast(&[9, 200, 7][..]).unwrap(), None, &runner()).unwrap();
    assert!(parts.mutual_information.iter().chain(&parts.variance.epistemic_var).all(|&part| part == 0.0));
}

#[test]
fn decompose_names_what_is_wrong() {
    let mut draws = distributions(&[3, 4, 5, 2], 5);
    assert_refused(
        decompose(draws.slice(s![..1, .., .., ..]).into_dyn(), None, &runner()),
        "at least 2 draws",
    );
    assert_refused(
        decompose(draws.slice(s![.., .., .., ..1]).into_dyn(), None, &runner()),
        "stack 1 − p and p",
    );
    assert_refused(decompose(draws.view(), Some(&[1.0, 1.0]), &runner()), "2 weights for 3 draws");
    assert!(
        decompose(draws.slice(s![.., ..0, .., ..]).into_dyn(), None, &runner()).unwrap().entropy.is_empty()
    );
    draws[[2, 1, 3, 0]] = f64::NAN;
    assert_refused(decompose(draws.view(), None, &runner()), "index [2, 1, 3] holds NaN");
}
