use std::f64::consts::LN_2;

use igmc_core::prediction::{ClassDraws, Dirichlet, Distribution, Mixture, Prediction, SortKey};
use igmc_core::random::stream;
use ndarray::{Array3, array};
use rand::RngExt;

use crate::{assert_close, assert_mean, parse, reference};

fn one_row(components: &[f64]) -> Array3<f64> {
    Array3::from_shape_vec((1, 1, components.len()), components.to_vec()).unwrap()
}

#[test]
fn mixtures_match_scipy() {
    for case in reference("mixtures").as_array().unwrap() {
        let variance = one_row(&parse::<Vec<f64>>(&case["variance"]));
        let mixture = Mixture {
            location: one_row(&parse::<Vec<f64>>(&case["location"])),
            noise_variance: &variance * 0.75,
            mean_variance: Some(&variance * 0.25),
            weights: parse(&case["weights"]),
            degrees_of_freedom: vec![parse(&case["degrees"])],
        };
        let mixture = Distribution::from(mixture);
        let y = array![[parse::<f64>(&case["y"])]];
        assert_close(mixture.cdf(y.view()).unwrap()[[0, 0]], parse(&case["cdf"]), 1e-10);
        assert_close(
            mixture
                .log_density(&igmc_core::data::Targets::Values { values: vec![y[[0, 0]]], columns: 1 })
                .unwrap()[0],
            parse(&case["log_density"]),
            1e-10,
        );
        assert_close(mixture.crps(y.view()).unwrap()[[0, 0]], parse(&case["crps"]), 1e-7);
        for p in [1e-4, 0.025, 0.33, 0.5, 0.975] {
            assert_close(mixture.cdf(mixture.quantile(p).unwrap().view()).unwrap()[[0, 0]], p, 1e-9);
        }
    }
}

#[test]
fn two_members_split_their_variance_by_the_law_of_total_variance() {
    let mixture = Mixture::equally_weighted(one_row(&[0.0, 2.0]), one_row(&[1.0, 3.0]));
    let parts = |mixture: &Mixture| {
        let moments = Distribution::from(mixture.clone()).moments();
        [moments.total(), moments.mean, moments.aleatoric, moments.epistemic.unwrap()]
            .map(|part| part[[0, 0]])
    };
    assert_eq!(parts(&mixture), [3.0, 1.0, 2.0, 1.0]);
}

#[test]
fn draws_have_the_stated_moments_and_quantiles() {
    let mixture = Mixture {
        mean_variance: Some(one_row(&[0.5, 0.1])),
        weights: vec![0.25, 0.75],
        ..Mixture::equally_weighted(one_row(&[0.0, 2.0]), one_row(&[1.0, 3.0]))
    };
    let dirichlet = Dirichlet { mean: array![[0.2, 0.5, 0.3]], share: array![0.3] };
    for distribution in [Distribution::from(mixture), dirichlet.into()] {
        let (moments, draws) = (distribution.moments(), distribution.draws(0, 20_000, 1));
        let (mean, first) = (moments.mean[[0, 0]], draws.column(0));
        assert_mean(first.iter().copied(), mean);
        assert_mean(first.iter().map(|x| (x - mean).powi(2)), moments.epistemic.unwrap()[[0, 0]]);
        let quantile = distribution.expectation_quantile(0.1).unwrap()[[0, 0]];
        assert_mean(first.iter().map(|&x| f64::from(x <= quantile)), 0.1);
        assert_close(distribution.expectation_cdf(0, 0, quantile).unwrap(), 0.1, 1e-9);
    }
}

#[test]
fn a_dirichlets_mutual_information_is_that_of_its_draws() {
    for share in [1.0, 0.6, 0.05, 1e-9] {
        let exact = Distribution::from(Dirichlet { mean: array![[0.2, 0.0, 0.8]], share: array![share] });
        let divergence = |draw: ndarray::ArrayView1<f64>| {
            // Subtracting p − mean, whose expectation is 0, leaves terms as small as the answer.
            let term = |(&p, mean): (&f64, f64)| if p > 0.0 { p * (p / mean).ln() - p + mean } else { mean };
            draw.iter().zip([0.2, 0.0, 0.8]).map(term).sum()
        };
        assert_mean(
            exact.draws(0, 20_000, 2).outer_iter().map(divergence),
            exact.mutual_information().unwrap()[0],
        );
    }
    let flat = Distribution::from(Dirichlet { mean: array![[0.5, 0.5]], share: array![1.0 / 3.0] });
    assert_close(flat.mutual_information().unwrap()[0], LN_2 - 0.5, 1e-12);
}

#[test]
fn identical_members_have_no_mutual_information() {
    for probabilities in [[0.0, 0.5, 0.5], [0.1, 0.2, 0.7]] {
        let draws = Array3::from_shape_fn((1, 7, 3), |(_, _, class)| probabilities[class]);
        let distribution = Distribution::from(ClassDraws::equally_weighted(draws));
        assert_eq!(distribution.mutual_information().unwrap(), [0.0]);
        assert_eq!(distribution.epistemic_share().unwrap(), [0.0]);
    }
    assert_eq!(Distribution::from(ClassDraws::point(array![[0.0, 0.5, 0.5]])).entropy().unwrap(), [LN_2]);
}

#[test]
fn intervals_from_draws_cover_a_further_draw() {
    let mut generator = stream(3, "members", 0);
    let mut coverage = |members: usize, levels: [f64; 2]| -> Vec<f64> {
        let location = Array3::from_shape_fn((4000, 1, members), |_| generator.random::<f64>());
        let draws = Distribution::from(Mixture::equally_weighted(location.clone(), location));
        let covered = |[lower, upper]: [f64; 2]| upper.min(1.0) - lower.max(0.0);
        (0..4000).map(|row| covered(draws.expectation_quantiles(row, 0, levels).unwrap())).collect()
    };
    assert_mean(coverage(30, [0.1, 0.9]), 0.8);
    // The range of five members would cover only 4/6.
    assert!(coverage(5, [0.025, 0.975]).iter().sum::<f64>() / 4000.0 > 0.8);
}

#[test]
fn selecting_and_joining_rows_are_inverse() {
    let values = Array3::from_shape_fn((5, 2, 2), |(row, a, b)| (row * 4 + a * 2 + b) as f64);
    let whole = Prediction::new(Mixture::equally_weighted(values.clone(), values))
        .with_strangeness(vec![0.3, 0.9, 0.1, 0.9, 0.5]);
    let parts = vec![whole.select(&[0, 1]), whole.select(&[]), whole.select(&[2, 3, 4])];
    assert_eq!(Prediction::concatenate(parts).unwrap(), whole);
    assert_eq!(whole.ranking(SortKey::Novelty).unwrap(), [1, 3, 4, 0, 2]);
    assert_eq!(whole.ranking(SortKey::Aleatoric).unwrap(), [4, 3, 2, 1, 0]);
    let other = Prediction::new(ClassDraws::point(array![[0.5, 0.5]]));
    assert!(other.ranking(SortKey::Epistemic).unwrap_err().to_string().contains("no epistemic part"));
    assert!(Prediction::concatenate(vec![whole, other]).is_err());
}

#[test]
fn values_out_of_range_are_named() {
    let fault = |distribution: Distribution| distribution.check().unwrap_err().to_string();
    assert!(fault(ClassDraws::point(array![[0.5, 0.5], [2.0, -1.0]]).into()).contains("row 2"));
    assert!(fault(ClassDraws::point(array![[f64::NAN, 0.5]]).into()).contains("NaN"));
    assert!(fault(Mixture::normal(array![[0.0]], array![[-1.0]]).into()).contains("variance is -1"));
    assert!(fault(Mixture::normal(array![[0.0]], array![[1.0, 1.0]]).into()).contains("shape"));
}
