//! The bootstrap family.

use std::sync::Arc;

use igmc_core::estimate::{EstimateSettings, Sample, Statistic, estimate};
use ndarray::{ArrayView2, Axis};
use rand_distr::{Exp1, LogNormal, StandardNormal};
use serde_json::json;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::{RUNNER, assert_alike, assert_moments, drawn, moments, run, settings};

fn skewed(rows: usize) -> Vec<f64> {
    drawn(LogNormal::new(0.0, 1.0).unwrap(), rows, 4)
}

#[test]
fn the_mean_has_the_dirichlet_variance_at_every_size() {
    for rows in [12, 512, 513, 2049, 50_000] {
        let (values, size) = (skewed(rows), rows as f64);
        let (mean, variance) = moments(&values);
        assert_moments(&run(&values, json!({"prior": 0})).draws, mean, variance / (size + 1.0));
    }
}

#[test]
fn a_finite_depth_reaches_its_share() {
    let values = skewed(30);
    let (mean, variance) = moments(&values);
    assert_moments(&run(&values, json!({"prior": 0, "depth": 10})).draws, mean, variance / 31.0 / 4.0);
    // The unseen values are drawn by steps as they are in the limit.
    let deep = json!({"depth": 3000, "chains": 2000});
    assert_alike(&run(&values, deep).draws, &run(&values, json!({"chains": 2000})).draws);
}

#[test]
fn a_large_sample_matches_a_weight_for_every_row() {
    let (first, other) = (skewed(2500), drawn(StandardNormal, 2500, 5));
    let rows: Vec<_> = first.iter().zip(other).map(|(&x, other): (_, f64)| [x, x.ln() + other]).collect();
    let sample = Sample::table(rows.concat(), vec!["a".into(), "b".into()]).unwrap();
    let mut exact = [const { [const { Vec::new() }; 2] }; 3];
    for (chain, column) in (0..1500).flat_map(|chain| [(chain, 0), (chain, 1)]) {
        let mut pairs: Vec<_> =
            rows.iter().map(|row| row[column]).zip(drawn(Exp1, 2500, 100 + chain)).collect();
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = pairs.iter().map(|pair| pair.1).sum();
        let moment = |power| pairs.iter().map(|(x, weight)| weight * x.powi(power)).sum::<f64>() / total;
        let mut left = 0.9 * total;
        let quantile = pairs.iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        for (exact, value) in
            exact.iter_mut().zip([moment(1), moment(2) - moment(1).powi(2), quantile.unwrap().0])
        {
            exact[column].push(value);
        }
    }
    // The sum of two columns also shows whether they move together as they should.
    let joint = |a: &[f64], b: &[f64]| [a.to_vec(), a.iter().zip(b).map(|(a, b)| a + b).collect()];
    for (statistic, [a, b]) in ["mean", "variance", "quantile:0.9"].into_iter().zip(exact) {
        let json = json!({"statistic": statistic, "chains": 1500, "prior": 0});
        let parts = estimate(&sample, &settings(json.clone()), &RUNNER).unwrap().parts;
        assert_alike(&run(&first, json).draws, &a.clone().try_into().unwrap());
        for (found, exact) in joint(parts[0].1.values(), parts[1].1.values()).into_iter().zip(joint(&a, &b)) {
            assert_alike(&found.try_into().unwrap(), &exact.try_into().unwrap());
        }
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

#[test]
fn a_function_of_the_number_of_rows_is_refused_in_the_limit() {
    let under = |function: fn(ArrayView2<'_, f64>) -> f64, depth: Option<u64>| {
        let statistic = Statistic::Function(Arc::new(move |rows| Ok(function(rows))));
        let own = EstimateSettings { statistic, depth, ..settings(json!({"chains": 20})) };
        estimate(&Sample::new((-50..=50).map(f64::from).collect()).unwrap(), &own, &RUNNER)
    };
    let refused: [fn(ArrayView2<'_, f64>) -> f64; 3] = [
        |rows| rows.sum(),
        |rows| rows.len() as f64,
        |rows| 1e6 + rows.std(1.0) / (rows.len() as f64).sqrt(),
    ];
    for function in refused {
        assert!(under(function, None).unwrap_err().to_string().contains("number of rows"));
    }
    assert!(under(|rows| rows.var(1.0), None).is_ok());
    assert_eq!(under(|rows| rows.len() as f64, Some(9)).unwrap().draws.mean(), 110.0);
}
