//! The bootstrap family.

use std::sync::Arc;

use igmc_core::estimate::{EstimateSettings, Sample, Statistic, estimate};
use ndarray::Axis;
use rand_distr::{LogNormal, StandardNormal};
use serde_json::json;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::{RUNNER, assert_alike, assert_moments, drawn, moments, run, settings};

fn skewed(rows: usize) -> Vec<f64> {
    drawn(LogNormal::new(0.0, 1.0).unwrap(), rows, 4)
}

#[test]
fn the_mean_has_the_dirichlet_variance_at_every_size() {
    for rows in [12, 2048, 2049, 50_000] {
        let (values, size) = (skewed(rows), rows as f64);
        let (mean, variance) = moments(&values);
        assert_moments(&run(&values, json!({"prior": 0})).draws, mean, variance / (size + 1.0));
        // E c² = (M + 1) / (M − 3), which gives the variance of Student's t.
        assert_moments(&run(&values, json!({})).draws, mean, variance / (size - 3.0));
    }
}

#[test]
fn a_finite_depth_reaches_its_share() {
    let values = skewed(30);
    let (mean, variance) = moments(&values);
    assert_moments(&run(&values, json!({"prior": 0, "depth": 10})).draws, mean, variance / 31.0 / 4.0);
    assert_moments(&run(&values, json!({"depth": 270})).draws, mean, variance / 27.0 * 0.9);
}

#[test]
fn a_large_sample_matches_a_weight_for_every_row() {
    // Two equal columns take the path that pools nothing.
    let values = skewed(2500);
    let doubled = values.iter().flat_map(|&value| [value; 2]).collect();
    let doubled = Sample::table(doubled, vec!["a".into(), "b".into()]).unwrap();
    for statistic in ["mean", "variance", "quantile:0.9"] {
        let json = json!({"statistic": statistic, "chains": 1500});
        let exact = estimate(&doubled, &settings(json.clone()), &RUNNER).unwrap();
        assert_eq!(exact.parts[0].1, exact.parts[1].1);
        assert_alike(&run(&values, json).draws, &exact.draws);
    }
}

#[test]
fn a_quantile_is_a_binomial_order_statistic() {
    let values: Vec<_> = (0..21).rev().map(f64::from).collect();
    for (depth, chains) in [(None, 10_000), (Some(2000), 2000)] {
        let draws =
            run(&values, json!({"prior": 0, "statistic": "quantile:0.3", "depth": depth, "chains": chains}))
                .draws;
        for rank in 0..21 {
            let error = draws.cdf(rank as f64) - Binomial::new(0.3, 20).unwrap().cdf(rank);
            assert!(error.abs() < 2.2 / f64::from(chains).sqrt(), "rank {rank} is off by {error}");
        }
    }
}

#[test]
fn small_samples_cover_as_they_claim() {
    let covered = |seed: &u64| {
        let result = run(&drawn(StandardNormal, 5, *seed), json!({"chains": 999, "seed": seed}));
        let (lower, upper) = result.draws.interval(0.95).unwrap();
        lower < 0.0 && 0.0 < upper
    };
    // The standard error is 7.
    let count = (0..1000).filter(covered).count();
    assert!((925..=975).contains(&count), "{count}");
}

#[test]
fn a_function_sees_the_completed_sample() {
    let variance = Statistic::Function(Arc::new(|rows| Ok(rows.var(0.0))));
    for (family, depth) in
        [("bootstrap", None), ("bootstrap", Some(40)), ("normal", None), ("exponential", Some(40))]
    {
        let json = json!({"family": family, "statistic": "variance", "depth": depth, "chains": 1000});
        let own = EstimateSettings { statistic: variance.clone(), seed: 1, ..settings(json.clone()) };
        let result = estimate(&Sample::new(skewed(15)).unwrap(), &own, &RUNNER).unwrap();
        assert_alike(&result.draws, &run(&skewed(15), json).draws);
    }

    // Columns stay paired: the second is always twice the first.
    let pairs =
        Sample::table(skewed(15).iter().flat_map(|&x| [x, 2.0 * x]).collect(), vec!["x".into(), "y".into()])
            .unwrap();
    let ratio =
        Statistic::Function(Arc::new(|rows| Ok(rows.sum_axis(Axis(0))[1] / rows.sum_axis(Axis(0))[0])));
    let result =
        estimate(&pairs, &EstimateSettings { statistic: ratio, ..settings(json!({"chains": 50})) }, &RUNNER)
            .unwrap();
    assert!(result.draws.values().iter().all(|draw| (draw - 2.0).abs() < 1e-9));
}
