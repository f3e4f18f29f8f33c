use igmc_core::monitor::Deferral;
use igmc_core::random::stream;
use rand::RngExt;

use crate::{coins, normal, numbers, uniform};

const SPLITS: u64 = 300;
/// 5% of the splits, and two standard errors.
const MOST_BROKEN: usize = 22;

/// How many of the thresholds lie past the true one, and their mean share of it.
fn judged(thresholds: impl Iterator<Item = f64>, truth: f64) -> (usize, f64) {
    let all: Vec<f64> = thresholds.collect();
    (all.iter().filter(|&&doubt| doubt > truth).count(), all.iter().sum::<f64>() / all.len() as f64 / truth)
}

#[test]
fn an_error_rate_is_kept_although_the_model_is_too_sure() {
    // Doubts are uniform, and rows are wrong at 1.5 times their doubt: up to t, at a rate of 0.75 t.
    let threshold = |seed| {
        let generator = &mut stream(seed, "coins", 0);
        let (prediction, targets) = coins(&uniform(5000, 0.0..0.4, generator), |p| 1.5 * p, generator);
        Deferral::new(&prediction, &targets, None).threshold(0.15).unwrap().unwrap().doubt
    };
    let (broken, share) = judged((0..SPLITS).map(threshold), 0.2);
    assert!(broken <= MOST_BROKEN && share > 0.9, "{broken} {share}");
}

#[test]
fn a_mean_absolute_error_is_kept_under_a_heavy_tail() {
    // The noise is 10 in one row of 50 and otherwise 0.1, so its mean is 0.298: up to t, the error is 0.149 t.
    let threshold = |seed| {
        let generator = &mut stream(seed, "claims", 0);
        let deviations = uniform(400, 0.0..1.0, generator);
        let (prediction, targets) =
            numbers(&deviations, || if generator.random_bool(0.02) { 10.0 } else { 0.1 });
        Deferral::new(&prediction, &targets, None).threshold(0.075).unwrap().map_or(0.0, |found| found.doubt)
    };
    let (broken, _) = judged((0..SPLITS).map(threshold), 0.075 / 0.149);
    assert!(broken <= MOST_BROKEN, "{broken}");
}

#[test]
fn rows_that_repeat_within_groups_count_once() {
    let threshold = |seed| {
        let generator = &mut stream(seed, "groups", 0);
        let (prediction, targets) = coins(&uniform(300, 0.0..0.5, generator), |p| p, generator);
        let rows: Vec<usize> = (0..3000).map(|row| row / 10).collect();
        let groups: Vec<u32> = rows.iter().map(|&row| row as u32).collect();
        let deferral = Deferral::new(&prediction.select(&rows), &targets.select(&rows), Some(&groups));
        deferral.threshold(0.125).unwrap().map_or(0.0, |found| found.doubt)
    };
    let (broken, _) = judged((0..SPLITS).map(threshold), 0.25);
    assert!(broken <= MOST_BROKEN, "{broken}");
}

#[test]
fn what_cannot_be_promised_is_not() {
    let generator = &mut stream(0, "flat", 0);
    let (prediction, targets) = numbers(&[1.0; 2000], || normal(generator));
    let deferral = Deferral::new(&prediction, &targets, None);
    assert_eq!(deferral.threshold(0.7).unwrap(), None);
    // The mean absolute value of a normal is 0.798.
    assert!((0.79..0.86).contains(&deferral.least_error().unwrap()));
    assert!(deferral.threshold(0.9).unwrap().unwrap().accepts(&prediction).iter().all(|&accepted| accepted));
    assert!([0.0, -1.0, f64::NAN].iter().all(|&error| deferral.threshold(error).is_err()));
    let (few, targets) = numbers(&[1.0; 10], || 0.0);
    assert_eq!(Deferral::new(&few, &targets, None).least_error(), None);
}
