//! Theorem 1's bound, the tolerance that follows from it, and Hoeffding's.

use serde_json::json;
use statrs::distribution::{Beta, ContinuousCDF};

use crate::{run, successes, try_run};

/// The mean L¹ distance to the limit over some seeds, and the bound reported for it.
fn error(chains: u64, depth: u64, seeds: u32) -> (f64, f64) {
    let limit = Beta::new(4.0, 6.0).unwrap();
    let grid: Vec<_> =
        (0..1000).map(|step| (f64::from(step) + 0.5) / 1000.0).map(|at| (at, limit.cdf(at))).collect();
    let (mut total, mut bound) = (0.0, 0.0);
    for seed in 0..seeds {
        let result =
            run(&successes(4, 10), json!({"prior": 0, "chains": chains, "depth": depth, "seed": seed}));
        total += grid.iter().map(|&(at, cdf)| (result.draws.cdf(at) - cdf).abs()).sum::<f64>() / 1000.0;
        bound = result.error_bound.unwrap();
    }
    assert!((bound - 0.5 / ((10 + depth) as f64).sqrt() - 0.5 / (chains as f64).sqrt()).abs() < 1e-12);
    (total / f64::from(seeds), bound)
}

#[test]
fn the_error_is_under_the_bound_and_falls_with_the_root_of_the_chains() {
    let errors = [10, 160, 2560].map(|chains| error(chains, 4000, 100));
    assert!(errors.iter().all(|(error, bound)| error < bound), "{errors:?}");
    // The rate is exactly √N. Each mean is good to 4.5%, so 3.2 is over three errors short of 4.
    assert!(errors.windows(2).all(|pair| pair[0].0 / pair[1].0 > 3.2), "{errors:?}");
}

#[test]
fn the_error_is_under_the_bound_and_falls_faster_than_the_root_of_the_depth() {
    let errors = [10, 70, 310].map(|depth| error(100_000, depth, 2));
    assert!(errors.iter().all(|(error, bound)| error < bound), "{errors:?}");
    // M + H grows fourfold each time.
    assert!(errors.windows(2).all(|pair| pair[0].0 / pair[1].0 > 2.0), "{errors:?}");
}

#[test]
fn a_tolerance_chooses_just_enough_chains() {
    for (tolerance, depth) in [(0.01, None), (0.002, None), (0.02, Some(2479))] {
        let bound =
            run(&successes(4, 20), json!({"tolerance": tolerance, "depth": depth})).error_bound.unwrap();
        assert!(bound <= tolerance && bound > 0.999 * tolerance, "{bound}");
    }
    for impossible in [json!({"tolerance": 0.01, "depth": 10}), json!({"tolerance": 0.01, "chains": 50})] {
        assert!(
            try_run(&successes(4, 20), impossible).unwrap_err().to_string().contains("above the tolerance")
        );
    }
    assert!(
        try_run(&successes(4, 20), json!({"tolerance": 1e-300})).unwrap_err().to_string().contains("limit")
    );
}

#[test]
fn bounds_are_given_only_where_they_hold() {
    let values = [1.0, 2.0, 5.0, 3.0];
    for unbounded in [json!({}), json!({"family": "exponential"}), json!({"prior": 0, "statistic": "median"})]
    {
        let result = run(&values, unbounded);
        assert_eq!((result.error_bound, result.hoeffding), (None, None));
    }
    let urn = run(&values, json!({"prior": 0, "chains": 400}));
    assert_eq!((urn.error_bound, urn.hoeffding), (Some(0.1), None));
    assert!(try_run(&values, json!({"tolerance": 0.1})).is_err());
}

#[test]
fn hoeffdings_interval_has_its_stated_tail() {
    let values: Vec<_> = (0..200).map(|row| f64::from(row % 5)).collect();
    let interval = run(&values, json!({"range": [-1, 9], "level": 0.9})).hoeffding.unwrap();
    let reach = (interval.high - 2.0) / 10.0;
    assert!(
        (2.0 * (-400.0 * reach * reach).exp() - 0.1).abs() < 1e-12
            && (interval.low + interval.high - 4.0).abs() < 1e-12
    );
    assert!(try_run(&values, json!({"range": [0, 3]})).unwrap_err().to_string().contains("row 5"));
}
