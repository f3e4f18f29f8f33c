//! Awkward data and settings, tables, and what holds for every run.

use std::sync::Arc;

use clap::ValueEnum;
use igmc_core::estimate::{Counts, Estimate, Family, Sample, Selection, estimate};
use igmc_core::table::{Cells, Table};
use igmc_core::{Error, Observer, Runner};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{RUNNER, run, settings, successes, try_run};

const CLASSICAL: [&str; 7] =
    ["bernoulli", "categorical", "poisson", "exponential", "normal", "bootstrap", "copula"];

#[test]
fn bad_values_are_refused_by_row() {
    let cases = [
        ("bootstrap", f64::NAN),
        ("normal", f64::INFINITY),
        ("normal", 1e300),
        ("bernoulli", 2.0),
        ("poisson", 0.5),
        ("poisson", -1.0),
        ("exponential", -0.1),
    ];
    for (family, value) in cases {
        let message = try_run(&[1.0, 0.0, value, 1.0], json!({"family": family})).unwrap_err().to_string();
        assert!(message.starts_with("row 3 is"), "{message}");
    }
    assert!(try_run(&[], json!({})).unwrap_err().to_string().contains("no rows"));
}

#[test]
fn one_row_and_constant_data_never_give_certainty() {
    for family in Family::value_variants() {
        for values in [vec![0.0], vec![1.0], vec![0.0; 40], vec![1.0; 40], vec![0.1; 40]] {
            match try_run(&values, json!({"family": family})) {
                Ok(result) => assert!(result.draws.sd() > 1e-3, "{family} on {values:?}"),
                Err(Error::Data(message)) => assert!(message.contains("row 1"), "{message}"),
                Err(other) => panic!("{other}"),
            }
        }
    }
}

#[test]
fn a_quantile_beyond_the_data_is_refused() {
    let values: Vec<_> = (0..20).map(f64::from).collect();
    assert!(
        try_run(&values, json!({"statistic": "quantile:0.99"})).unwrap_err().to_string().contains("138 rows")
    );
    assert!(run(&values, json!({"statistic": "quantile:0.99", "family": "normal"})).draws.mean() > 19.0);
}

#[test]
fn bad_settings_are_refused_at_once() {
    let cases = [
        json!({"chains": 1}),
        json!({"chains": u64::MAX}),
        json!({"depth": 0}),
        json!({"depth": u64::MAX}),
        json!({"prior": -1}),
        json!({"tolerance": 0}),
        json!({"level": 95}),
        json!({"range": [1, 0]}),
    ];
    for case in cases {
        assert!(
            matches!(try_run(&successes(1, 5), case.clone()), Err(Error::Setting(_) | Error::Limit(_))),
            "{case}"
        );
    }
    for counts in ["", "A=1", "A=1/0", "A=-1/5", "A=1.5/5", "A=1/5,A=2/5"] {
        assert!(counts.parse::<Counts>().is_err(), "{counts}");
    }
}

#[test]
fn counts_give_what_the_rows_give() {
    let Counts(groups) = " old = 3/20".parse().unwrap();
    assert_eq!(groups[0].0, "old");
    assert_eq!(
        estimate(&groups[0].1, &settings(json!({})), &RUNNER).unwrap().draws,
        run(&successes(3, 20), json!({})).draws
    );
}

#[test]
fn a_table_is_split_by_group_and_missing_rows_are_reported() {
    let table = Table::new(vec![
        ("arm".into(), Cells::text(["b", "a", "b", "", "A", "b"])),
        ("wait".into(), Cells::from(vec![1.0, 2.0, f64::NAN, 4.0, 5.0, -6.0])),
    ])
    .unwrap();
    let selected = Selection { by: Some("arm".into()), ..Selection::default() }.apply(&table).unwrap();
    let values: Vec<_> = selected.samples.iter().map(|(_, sample)| sample.values()).collect();
    assert_eq!(values, [[2.0, 5.0], [1.0, -6.0]]);
    assert!(selected.notes[1].contains("took `A` for `a`"));
    assert_eq!(selected.notes[2], "left out 2 rows with a missing value, starting at row 3");
    let failure =
        estimate(&selected.samples[1].1, &settings(json!({"family": "exponential"})), &RUNNER).unwrap_err();
    assert!(failure.to_string().starts_with("row 6, column"), "{failure}");
    assert!(Selection::default().apply(&table).unwrap_err().to_string().contains("--column"));
}

#[test]
fn results_repeat_at_any_thread_count_and_survive_serialising() {
    let sample = Sample::new(successes(12, 30)).unwrap();
    let one = Runner::new(Some(1)).unwrap();
    for family in CLASSICAL {
        for depth in [None, Some(7)] {
            let settings =
                settings(json!({"family": family, "depth": depth, "chains": 150, "unchecked": true}));
            let result = estimate(&sample, &settings, &RUNNER).unwrap();
            assert_eq!(result, estimate(&sample, &settings, &one).unwrap());
            assert_eq!(
                result,
                serde_json::from_str::<Estimate>(&serde_json::to_string(&result).unwrap()).unwrap()
            );
        }
    }
}

#[test]
fn a_long_chain_can_be_stopped() {
    struct Impatient(std::sync::atomic::AtomicU32);
    impl Observer for Impatient {
        fn cancelled(&self) -> bool {
            self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 20
        }
    }
    for family in ["bernoulli", "bootstrap"] {
        let runner = RUNNER.observed_by(Arc::new(Impatient(0.into())));
        let settings = settings(json!({"family": family, "chains": 2, "depth": 10_000_000}));
        assert!(matches!(
            estimate(&Sample::new(successes(2, 5)).unwrap(), &settings, &runner),
            Err(Error::Interrupted)
        ));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_run_gives_ordered_finite_figures_or_an_error(
        digits in prop::collection::vec(0..6i32, 1..12),
        unit in prop::sample::select(vec![1.0, -1.0, 0.2, 1e-90, 1e11, 1e90]),
        family in prop::sample::select(CLASSICAL.to_vec()),
        statistic in prop::sample::select(vec!["mean", "variance", "median", "quantile:0.7"]),
        prior in prop::sample::select(vec![0.0, 1e-9, 0.5, 1e9]),
        depth in prop::option::of(1..40u64),
    ) {
        let values: Vec<_> = digits.iter().map(|&digit| unit * f64::from(digit)).collect();
        let json = json!({"family": family, "statistic": statistic, "prior": prior, "depth": depth, "chains": 40});
        if let Ok(result) = try_run(&values, json) {
            let spread = result.summary().unwrap().spread;
            prop_assert!(spread.lower <= spread.median && spread.median <= spread.upper);
            prop_assert!(spread.sd.is_finite() && spread.mean.is_finite());
        }
    }

    #[test]
    fn a_change_of_units_carries_through(
        mut values in prop::collection::vec(-10.0..10.0f64, 5..30),
        family in prop::sample::select(vec!["normal", "bootstrap"]),
        statistic in prop::sample::select(vec!["mean", "median"]),
    ) {
        let json = json!({"family": family, "statistic": statistic, "chains": 64});
        // Data of one sign would keep to it.
        values.extend([-1.0, 1.0]);
        let moved: Vec<_> = values.iter().map(|value| 1e6 + 3.0 * value).collect();
        for (before, after) in run(&values, json.clone()).draws.values().iter().zip(run(&moved, json).draws.values()) {
            prop_assert!((1e6 + 3.0 * before - after).abs() < 1e-3);
        }
    }
}
