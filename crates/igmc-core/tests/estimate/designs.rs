//! Counted rows, pairs, clusters and ratios.

use std::sync::Arc;

use igmc_core::estimate::{Draws, EstimateSettings, Sample, Statistic, estimate, estimate_groups};
use igmc_core::random::stream;
use igmc_core::{Result, Runner};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use rand_distr::{LogNormal, StandardNormal};
use serde_json::{Value, json};

use crate::{RUNNER, assert_alike, assert_moments, coverage, drawn, moments, run, settings};

fn pair(first: &[f64], second: &[f64]) -> Sample {
    let values = first.iter().zip(second).flat_map(|(&first, &second)| [first, second]).collect();
    Sample::table(values, vec!["a".into(), "b".into()]).unwrap()
}

#[track_caller]
fn draws(sample: &Sample, json: Value) -> Draws {
    estimate(sample, &settings(json), &RUNNER).unwrap().draws
}

fn skewed(rows: usize, seed: u64) -> Vec<f64> {
    drawn(LogNormal::new(0.0, 1.0).unwrap(), rows, seed)
}

/// Normal values in clusters of log-normal size, with half their variance between the clusters.
fn clustered(count: u32, seed: u64) -> (Vec<f64>, Vec<u32>) {
    let mut random = stream(seed, "clusters", 0);
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let mut rows = Vec::new();
    for cluster in 0..count {
        let (size, effect) = ((2.0 + normal()).exp().ceil() as usize, normal());
        rows.extend((0..size).map(|_| (effect + normal(), cluster)));
    }
    rows.into_iter().unzip()
}

#[test]
fn counted_rows_give_what_single_rows_give() {
    let values = [0.0, 1.0, 9.0, 2.0, 4.0, 7.0, 3.0];
    for counts in [vec![9, 4, 1, 0, 6, 2, 3], vec![2500, 900, 2, 0, 60, 11, 300]] {
        let counted = Sample::new(values.to_vec()).unwrap().with_counts(counts).unwrap();
        let single = counted.expanded().unwrap().values().to_vec();
        assert_eq!(single.len() as u64, counted.rows());
        for json in [
            json!({}),
            json!({"statistic": "variance"}),
            json!({"statistic": "quantile:0.67"}),
            json!({"family": "categorical"}),
            json!({"family": "poisson", "unchecked": true}),
            json!({"family": "normal", "statistic": "median", "depth": 5, "chains": 100}),
            json!({"depth": 20, "prior": 0, "chains": 1000}),
        ] {
            assert_alike(&draws(&counted, json.clone()), &run(&single, json).draws);
        }
    }
    let huge = Sample::new(vec![0.0, 2.0]).unwrap().with_counts(vec![1 << 40; 2]).unwrap();
    assert_moments(&draws(&huge, json!({})), 1.0, 0.5f64.powi(41));
    assert!(estimate(&huge, &settings(json!({"family": "copula"})), &RUNNER).is_err());
}

#[test]
fn counted_labels_give_the_dirichlet_posterior() {
    let names = ["a", "b", "c"].map(String::from);
    let sample = Sample::labels(&[0, 1, 2, 0], &names, 0).unwrap().with_counts(vec![5, 20, 3, 2]).unwrap();
    let result = estimate(&sample, &settings(json!({})), &RUNNER).unwrap();
    let share = 20.5 / 31.5;
    assert_moments(&result.parts[1].1, share, share * (1.0 - share) / 32.5);
}

#[test]
fn a_pair_has_the_posterior_of_its_differences() {
    for rows in [15, 3000] {
        let (first, gains) = (skewed(rows, 1), drawn(StandardNormal, rows, 2));
        let second: Vec<_> = first.iter().zip(&gains).map(|(first, gain)| first + gain).collect();
        let result =
            estimate(&pair(&first, &second).paired().unwrap(), &settings(json!({})), &RUNNER).unwrap();
        assert_eq!(result.difference.as_deref(), Some("b - a"));
        assert_alike(&result.draws, &run(&gains, json!({})).draws);
        assert_alike(&result.parts[0].1, &run(&first, json!({})).draws);
    }
}

#[test]
fn a_few_disagreements_one_way_leave_the_other_way_open() {
    let ones = |count: usize| Vec::from_iter((0..100).map(|row| f64::from(row < count)));
    // McNemar's mid-p for 2 against 0 is 0.125.
    let two_better = draws(&pair(&ones(60), &ones(62)).paired().unwrap(), json!({}));
    assert!((0.05..0.2).contains(&two_better.probability_below(0.0)));
    let (lower, upper) =
        draws(&pair(&ones(100), &ones(100)).paired().unwrap(), json!({})).interval(0.95).unwrap();
    assert!(lower < -0.015 && upper > 0.015);
}

#[test]
fn the_quantiles_of_a_pair_move_together() {
    for rows in [21, 3000] {
        let first = skewed(rows, 3);
        let second: Vec<_> = first.iter().map(|value| value + 1.0).collect();
        let json = json!({"statistic": "quantile:0.6", "chains": 2000});
        let result =
            estimate(&pair(&first, &second).paired().unwrap(), &settings(json.clone()), &RUNNER).unwrap();
        let (lower, upper) = result.draws.interval(0.95).unwrap();
        assert!((lower - 1.0).abs() < 1e-9 && (upper - 1.0).abs() < 1e-9);
        assert_alike(&result.parts[0].1, &run(&first, json).draws);
    }
}

#[test]
fn copies_in_a_cluster_count_once() {
    let values = drawn(StandardNormal, 25, 5);
    let copies = Sample::new(values.repeat(8)).unwrap();
    let copies = copies.with_clusters((0..200).map(|row| 1_000_000 * (row % 25)).collect()).unwrap();
    assert_alike(&draws(&copies, json!({})), &run(&values, json!({})).draws);
}

#[test]
fn few_unequal_clusters_are_covered() {
    let mean = Statistic::Function(Arc::new(|rows| Ok(rows.sum() / rows.len() as f64)));
    for (statistic, count, truth) in [(Statistic::Mean, 10, 0.0), (Statistic::MEDIAN, 20, 0.0)] {
        let covered = coverage(truth, |json, seed| {
            let (values, clusters) = clustered(count, seed);
            let sample = Sample::new(values).unwrap().with_clusters(clusters).unwrap();
            let settings = EstimateSettings { statistic: statistic.clone(), ..settings(json) };
            estimate(&sample, &settings, &RUNNER).unwrap().draws
        });
        assert!((0.93..0.975).contains(&covered), "{statistic}: {covered}");
    }
    let (values, clusters) = clustered(60, 0);
    let sample = Sample::new(values).unwrap().with_clusters(clusters).unwrap();
    let own = EstimateSettings { statistic: mean, ..settings(json!({"chains": 400})) };
    let ratio = estimate(&sample, &own, &RUNNER).unwrap().draws.sd() / draws(&sample, json!({})).sd();
    assert!((0.8..1.2).contains(&ratio), "{ratio}");
}

#[test]
fn clusters_that_are_all_right_are_not_certain() {
    let sample = Sample::new(vec![1.0; 200]).unwrap().with_clusters((0..200).map(|row| row % 20).collect());
    let (lower, upper) = draws(&sample.unwrap(), json!({})).interval(0.95).unwrap();
    assert!((0.85..0.92).contains(&lower) && upper <= 1.0, "{lower} to {upper}");
}

#[test]
fn a_ratio_has_the_variance_of_the_delta_method() {
    let (above, below) = (skewed(4000, 6), skewed(4000, 7));
    let (ratio, size) = (moments(&above).0 / moments(&below).0, moments(&below).0);
    let residuals: Vec<_> =
        above.iter().zip(&below).map(|(above, below)| (above - ratio * below) / size).collect();
    let found = draws(&pair(&above, &below).ratio().unwrap(), json!({"prior": 0}));
    assert_moments(&found, ratio, moments(&residuals).1 / 4001.0);
}

#[test]
fn a_skewed_ratio_is_covered() {
    let covered = coverage(0.5f64.exp(), |json, seed| {
        let visits = drawn(rand_distr::Poisson::new(3.0).unwrap(), 30, !seed);
        let revenue: Vec<_> =
            skewed(30, seed).iter().zip(&visits).map(|(each, visits)| each * visits).collect();
        draws(&pair(&revenue, &visits).ratio().unwrap(), json)
    });
    assert!((0.925..0.975).contains(&covered), "{covered}");
}

#[test]
fn groups_with_clusters_in_common_are_compared_as_pairs() {
    let (first, clusters) = clustered(30, 8);
    let noise = drawn(StandardNormal, first.len(), 9);
    let second: Vec<_> = first.iter().zip(noise).map(|(first, noise)| first + 0.1 * noise).collect();
    let group = |name: &str, values: &[f64], offset: u32| {
        let clusters = clusters.iter().map(|cluster| cluster + offset).collect();
        (name.to_owned(), Sample::new(values.to_vec()).unwrap().with_clusters(clusters).unwrap())
    };
    let difference = |offset| {
        let groups = [group("a", &first, 0), group("b", &second, offset)];
        estimate_groups(&groups, &settings(json!({})), &RUNNER).unwrap().difference.unwrap()
    };
    let paired = pair(&first, &second).paired().unwrap().with_clusters(clusters.clone()).unwrap();
    assert_alike(&difference(0), &draws(&paired, json!({})));
    assert!(difference(100).sd() > 10.0 * difference(0).sd());
}

#[test]
fn what_cannot_be_estimated_is_refused_with_its_cause() {
    let three = || Sample::new(vec![1.0, 2.0, 4.0]).unwrap();
    let cases: [(Result<Sample>, Value, &str); 9] = [
        (three().with_clusters(vec![7; 3]), json!({}), "one cluster"),
        (three().with_clusters(vec![1, 2]), json!({}), "2 clusters for 3 rows"),
        (three().with_clusters(vec![1, 2, 3]), json!({"family": "normal"}), "neither --cluster"),
        (three().with_counts(vec![0; 3]), json!({}), "add up"),
        (three().paired(), json!({}), "two columns"),
        (pair(&[1.0, 2.0], &[3.0, 4.0]).paired(), json!({}), "is 2 in every row"),
        (pair(&[1.0, 2.0, 3.0], &[-1.0, 0.5, 1.0]).ratio(), json!({}), "too near 0"),
        (pair(&[1.0, 2.0, 3.0], &[0.0, 0.0, 1.0]).ratio(), json!({}), "whole denominator"),
        (pair(&[1.0, 2.0], &[3.0, 5.0]).ratio(), json!({"statistic": "median"}), "no median"),
    ];
    for (sample, json, cause) in cases {
        let error = sample.and_then(|sample| estimate(&sample, &settings(json), &RUNNER)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_design_gives_an_error_or_the_same_figures_in_the_support_at_any_thread_count(
        rows in prop::collection::vec((0..4u8, 0..4u8, 0..4u32, prop::sample::select(vec![0, 1, 1, 2, 5000u64])), 1..14),
        (is_clustered, is_counted, contrast) in (any::<bool>(), any::<bool>(), 0..3),
        unit in prop::sample::select(vec![1.0, 0.1, 1e40]),
        statistic in prop::sample::select(vec!["mean", "mean", "variance", "median"]),
        prior in prop::sample::select(vec![0.0, 0.5]),
    ) {
        let values = rows.iter().flat_map(|row| [row.0, row.1].map(|digit| unit * f64::from(digit))).collect();
        let mut sample = Sample::table(values, vec!["a".into(), "b".into()]);
        if is_clustered {
            sample = sample?.with_clusters(rows.iter().map(|row| row.2).collect());
        }
        if is_counted {
            sample = sample?.with_counts(rows.iter().map(|row| row.3).collect());
        }
        let sample = sample.and_then([Ok, Sample::paired, Sample::ratio][contrast as usize]);
        let settings = settings(json!({"statistic": statistic, "prior": prior, "chains": 70}));
        let under = |runner: &Runner| estimate(sample.as_ref().ok()?, &settings, runner).ok();
        if let Some(result) = under(&RUNNER) {
            prop_assert!(contrast == 1 || result.draws.sorted()[0] >= 0.0);
            prop_assert!(result.summary()?.spread.sd.is_finite());
            prop_assert_eq!(Some(result), under(&Runner::new(Some(1))?));
        }
    }
}
