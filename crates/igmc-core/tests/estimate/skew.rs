//! The bootstrap family's unseen values: coverage, width, the support and heavy tails.

use rand::RngExt;
use rand_distr::{Cauchy, Distribution, Exp1, LogNormal, Pareto, StandardNormal, StudentT};
use serde_json::json;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{assert_moments, coverage, drawn, moments, run};

fn log_normal(sigma: f64) -> LogNormal<f64> {
    LogNormal::new(0.0, sigma).unwrap()
}

/// The share of intervals that cover the mean, and their median width over that of Student's t.
fn of_the_mean(truth: f64, sample: impl Fn(u64) -> Vec<f64>) -> (f64, f64) {
    let mut widths = Vec::new();
    let covered = coverage(truth, |json, seed| {
        let values = sample(seed);
        let (draws, dof) = (run(&values, json).draws, values.len() as f64 - 1.0);
        let (lower, upper) = draws.interval(0.95).unwrap();
        let reach =
            StudentsT::new(0.0, 1.0, dof).unwrap().inverse_cdf(0.975) * (moments(&values).1 / dof).sqrt();
        widths.push((upper - lower) / (2.0 * reach));
        draws
    });
    widths.sort_by(f64::total_cmp);
    (covered, widths[widths.len() / 2])
}

#[test]
fn a_skewed_mean_is_covered_either_way_round_and_at_any_offset() {
    let buyers = |seed| {
        let amounts = drawn(log_normal(1.0), 300, seed);
        let mut random = igmc_core::random::stream(seed, "buyers", 0);
        amounts.iter().map(|amount| amount * f64::from(random.random_bool(0.05))).collect()
    };
    let flipped = |seed| drawn(log_normal(1.5), 30, seed).iter().map(|value| 50.0 - value).collect();
    for (name, (covered, width)) in [
        ("exponential", of_the_mean(1.0, |seed| drawn(Exp1, 10, seed))),
        ("log-normal", of_the_mean(1.125f64.exp(), |seed| drawn(log_normal(1.5), 30, seed))),
        ("flipped", of_the_mean(50.0 - 1.125f64.exp(), flipped)),
        ("buyers", of_the_mean(0.05 * 0.5f64.exp(), buyers)),
    ] {
        assert!(covered > 0.915 && width < 3.0, "{name}: {covered} at {width} times t's width");
    }
}

#[test]
fn a_symmetric_mean_is_covered_at_about_the_width_of_students_t() {
    for (name, (covered, width)) in [
        ("3 rows", of_the_mean(0.0, |seed| drawn(StandardNormal, 3, seed))),
        ("10 rows", of_the_mean(0.0, |seed| drawn(StandardNormal, 10, seed))),
        ("20 rows", of_the_mean(0.0, |seed| drawn(StandardNormal, 20, seed))),
        ("heavy tails", of_the_mean(0.0, |seed| drawn(StudentT::new(3.0).unwrap(), 30, seed))),
    ] {
        assert!(covered > 0.93 && width < 1.1, "{name}: {covered} at {width} times t's width");
    }
}

#[test]
fn quantiles_and_variances_are_covered() {
    let of = |statistic: &str, rows, truth| {
        coverage(truth, |mut json, seed| {
            json["statistic"] = statistic.into();
            run(&drawn(log_normal(1.0), rows, seed), json).draws
        })
    };
    // The plain urn covers the median of 10 rows 89% of the time.
    assert!((0.935..0.975).contains(&of("median", 10, 1.0)));
    assert!(of("quantile:0.99", 150, 2.326_348f64.exp()) > 0.92);
    assert!(of("variance", 150, 1f64.exp() * 1f64.exp_m1()) > 0.89);
}

#[test]
fn half_a_count_moves_to_each_end_of_a_narrow_range() {
    // Both unseen values would lie outside the range, so the limit is Dirichlet over known values.
    let (values, range) = ([2.0, 3.0, 5.0, 6.0, 9.0], [1.9, 9.2]);
    let halves = [1.9, 2.0, 3.0, 3.0, 5.0, 5.0, 6.0, 6.0, 9.0, 9.2];
    let (mean, variance) = moments(&halves);
    assert_moments(&run(&values, json!({"range": range, "chains": 100_000})).draws, mean, variance / 6.0);
}

#[test]
fn no_draw_leaves_the_support() {
    let sparse: Vec<_> = (0..100).map(|row| f64::from(row - 69).max(0.0)).collect();
    assert_eq!(run(&sparse, json!({"statistic": "median"})).draws.interval(0.95).unwrap(), (0.0, 0.0));
    for values in [&sparse[..], &[0.1, 40.0], &[0.0, 0.0, 7.0], &drawn(log_normal(2.0), 6, 1)] {
        let negated: Vec<_> = values.iter().map(|value| -value).collect();
        for (statistic, depth) in [("mean", None), ("quantile:0.4", None), ("mean", Some(30))] {
            let json = json!({"statistic": statistic, "depth": depth, "chains": 1000, "unchecked": true});
            assert!(run(values, json.clone()).draws.sorted()[0] >= 0.0);
            assert!(values.len() < 20 || run(&negated, json).draws.sorted()[999] <= 0.0);
        }
    }
}

#[test]
fn a_few_positive_rows_leave_a_mean_of_zero_open() {
    assert_eq!(run(&[0.2, 1.0, 1.9], json!({})).draws.interval(0.95).unwrap().0, 0.0);
}

#[test]
fn the_quantiles_of_ratings_are_ratings() {
    let ratings = [1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0, 4.0, 4.0, 5.0, 5.0, 5.0];
    let draws = run(&ratings, json!({"statistic": "quantile:0.85"})).draws;
    assert!(draws.values().iter().all(|draw| ratings.contains(draw)));
}

#[test]
fn two_purchases_say_little_about_the_next() {
    let values: Vec<_> = [30.0, 31.0].into_iter().chain([0.0; 198]).collect();
    let upper = |prior: f64| run(&values, json!({"prior": prior})).draws.interval(0.95).unwrap().1;
    assert!(upper(0.5) > 1.8 * upper(0.0));
}

#[test]
fn a_rare_second_mode_is_not_taken_for_a_long_tail() {
    let mut values = drawn(StandardNormal, 1000, 0);
    values[..40].iter_mut().for_each(|value| *value += 100.0);
    let sd = |prior: f64| run(&values, json!({"prior": prior})).draws.sd();
    assert!(sd(0.5) < 1.1 * sd(0.0));
}

#[test]
fn only_a_heavy_tail_gets_a_note() {
    fn noted(shape: impl Distribution<f64> + Copy, statistic: &str) -> usize {
        let has_note = |&seed: &u64| {
            let result = run(&drawn(shape, 1000, seed), json!({"statistic": statistic, "chains": 50}));
            result.notes.iter().any(|note| note.contains("too heavy"))
        };
        (0..50).filter(has_note).count()
    }
    let pareto = |shape| Pareto::new(1.0, shape).unwrap();
    assert!(noted(pareto(1.1), "mean") >= 45 && noted(Cauchy::new(0.0, 1.0).unwrap(), "mean") >= 45);
    assert!(noted(pareto(1.7), "variance") >= 35 && noted(pareto(1.7), "mean") <= 30);
    assert_eq!(noted(pareto(1.1), "median") + noted(Exp1, "variance") + noted(StandardNormal, "mean"), 0);
    assert!(noted(log_normal(1.0), "mean") <= 3);
}
