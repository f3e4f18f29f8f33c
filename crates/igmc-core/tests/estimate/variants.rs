//! Several groups: the control, the best, lift and loss.

use igmc_core::estimate::{Comparison, Counts, Sample, estimate_groups};
use serde_json::{Value, json};
use statrs::distribution::{Beta, ContinuousCDF};

use crate::{RUNNER, assert_moments, settings};

fn compare(counts: &str, json: Value) -> Comparison {
    estimate_groups(&counts.parse::<Counts>().unwrap().0, &settings(json), &RUNNER).unwrap()
}

#[test]
fn the_probability_of_being_best_is_the_beta_integral() {
    for counts in
        [vec![(12, 240), (15, 245), (9, 100)], vec![(0, 5), (5, 5)], vec![(0, 20), (0, 900), (40, 90_000)]]
    {
        let text: Vec<_> = counts.iter().map(|(events, trials)| format!("{events}/{trials}")).collect();
        let beta = |&(events, trials): &(u32, u32)| {
            Beta::new(f64::from(events) + 0.5, f64::from(trials - events) + 0.5)
        };
        let posteriors: Vec<_> = counts.iter().map(|counts| beta(counts).unwrap()).collect();
        for lower in [false, true] {
            let found = compare(&text.join(","), json!({"lower_is_better": lower, "chains": 20})).standings;
            for (group, own) in posteriors.iter().enumerate() {
                // The midpoint rule, in steps that are finer near 0.
                let edges: Vec<_> = (0..=4000).map(|step| (f64::from(step) / 4000.0).powi(4)).collect();
                let cell = |ends: &[f64]| {
                    let others = posteriors.iter().enumerate().filter(|&(other, _)| other != group);
                    let beaten = others
                        .map(|(_, other)| (other.cdf(ends[0].midpoint(ends[1])) - f64::from(lower)).abs());
                    (own.cdf(ends[1]) - own.cdf(ends[0])) * beaten.product::<f64>()
                };
                let exact: f64 = edges.windows(2).map(cell).sum();
                assert!(
                    (found[group].probability_best - exact).abs() < 1e-3,
                    "{counts:?}: {found:?}, not {exact}"
                );
            }
        }
    }
}

#[test]
fn without_a_closed_form_the_draws_are_counted_and_ties_are_shared() {
    let exact = compare("30/100,35/100,33/100", json!({})).standings;
    let counted = compare("30/100,35/100,33/100", json!({"depth": 5000})).standings;
    for (exact, counted) in exact.iter().zip(counted) {
        assert!((exact.probability_best - counted.probability_best).abs() < 0.025);
    }
    let tied = compare("0/10,0/20", json!({"prior": 0}));
    assert_eq!(tied.standings[0].probability_best, 0.5);
    assert_eq!(tied.variants[0].lift, None);
}

#[test]
fn the_control_is_named_or_called_so_or_first() {
    let names = |counts: &str, json: Value| {
        let summary = compare(counts, json).summary().unwrap();
        Vec::from_iter(summary.comparisons.into_iter().map(|variant| variant.difference.name))
    };
    assert_eq!(names("a=1/9,b=2/9,c=3/9", json!({})), ["b - a", "c - a"]);
    assert_eq!(names("blue=1/9,Control=2/9", json!({})), ["blue - Control"]);
    assert_eq!(names("a=1/9,control=2/9,c=3/9", json!({"control": "C"})), ["a - c", "control - c"]);
    let groups = [("a".to_owned(), Sample::counts(1, 2).unwrap())];
    let error = estimate_groups(&groups, &settings(json!({"control": "z"})), &RUNNER).unwrap_err();
    assert!(error.to_string().contains("no group `z`"), "{error}");
}

#[test]
fn lift_and_loss_have_their_closed_forms() {
    let result = compare("old=40/200,new=50/200", json!({"chains": 100_000}));
    // For Beta(a, b): E x = a / (a + b), and E 1/x = (a + b − 1) / (a − 1).
    let (mean, square) =
        (50.5 / 201.0 * 200.0 / 39.5, 50.5 * 51.5 / 201.0 / 202.0 * 200.0 * 199.0 / 39.5 / 38.5);
    assert_moments(result.variants[0].lift.as_ref().unwrap(), mean - 1.0, square - mean * mean);

    // E max(old − new, 0) = ∫ P(new < x < old) dx.
    let (old, new) = (Beta::new(40.5, 160.5).unwrap(), Beta::new(50.5, 150.5).unwrap());
    let loss =
        (0..2000).map(|step| f64::from(step) / 2000.0).map(|x| new.cdf(x) * old.sf(x)).sum::<f64>() / 2000.0;
    assert!((result.variants[0].expected_loss - loss).abs() < 1.5e-4);
    assert!((result.standings[1].expected_loss - result.variants[0].expected_loss).abs() < 1e-12);
    let turned = compare("old=40/200,new=50/200", json!({"chains": 100_000, "lower_is_better": true}));
    assert!((turned.variants[0].expected_loss - (loss + 10.0 / 201.0)).abs() < 6e-4);
}
