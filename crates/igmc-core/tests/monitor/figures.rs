use igmc_core::data::Targets;
use igmc_core::metrics::{Baseline, Metric, MetricSettings, Metrics, Scores, separation, shortfalls};
use igmc_core::monitor::{Outlook, TrackRecord};
use igmc_core::prediction::Prediction;
use igmc_core::random::stream;
use rand::RngExt;

use crate::{coins, normal, numbers, runner, uniform};

fn scored((prediction, targets): &(Prediction, Targets)) -> Scores {
    Metrics::new(prediction, targets, &MetricSettings::default(), &runner()).unwrap().scores
}

#[test]
fn the_auroc_of_two_classes_is_delongs() {
    let generator = &mut stream(0, "auroc", 0);
    let chances: Vec<f64> = uniform(900, 0.0..20.0, generator).iter().map(|x| x.floor() / 25.0).collect();
    let rows = coins(&chances, |p| p, generator);
    let Targets::Classes { labels, .. } = &rows.1 else { unreachable!() };
    let of = |class| {
        chances.iter().zip(labels).filter(|(_, label)| **label == class).map(|(p, _)| *p).collect::<Vec<_>>()
    };
    let (own, other) = (scored(&rows), separation(&of(0), &of(1), &runner()).unwrap());
    let [own, other] = [&own, &other].map(|scores| scores.get(Metric::Auroc).unwrap());
    assert!((own.value - other.value).abs() < 1e-12);
    assert!((own.standard_error.unwrap() / other.standard_error.unwrap() - 1.0).abs() < 0.01);
    assert_eq!(scored(&coins(&chances, |_| 0.0, generator)).get(Metric::Auroc), None);
}

#[test]
fn the_skill_over_the_baseline_has_its_closed_form_and_its_spread() {
    // With uniform chances the Brier score is 1/6, against 1/4.
    let skill = |seed| {
        let generator = &mut stream(seed, "skill", 0);
        let (prediction, targets) = coins(&uniform(500, 0.0..1.0, generator), |p| p, generator);
        let scores = Baseline::new(&prediction, &targets, None).unwrap().scores;
        let skill = scores.get(Metric::Skill).unwrap();
        (skill.value - 1.0 / 3.0) / skill.standard_error.unwrap()
    };
    let gaps = ndarray::Array1::from_iter((0..400).map(skill));
    assert!(gaps.mean().unwrap().abs() < 0.2 && (gaps.std(1.0) - 1.0).abs() < 0.12, "{gaps}");
    let (prediction, _) = numbers(&[1.0; 2], || 0.0);
    let of = |values: [f64; 2]| {
        Baseline::new(&prediction, &Targets::Values { values: values.into(), columns: 1 }, None)
    };
    let scores = of([0.0, 4.0]).unwrap().scores;
    assert_eq!([Metric::Rmse, Metric::Skill].map(|metric| scores.value(metric)), [Some(2.0), Some(-1.0)]);
    assert_eq!(of([3.0, 3.0]).unwrap().scores.get(Metric::Skill), None);
}

#[test]
fn a_short_crossing_is_found_and_even_coverage_is_left_alone() {
    let search = |seed, short: f64, others: f64| {
        let generator = &mut stream(seed, "subgroups", 0);
        let parts: Vec<Vec<u32>> =
            (0..10).map(|_| (0..2000).map(|_| generator.random_range(0..4)).collect()).collect();
        let rate = |row: usize| if parts[2][row] == 1 && parts[7][row] == 3 { short } else { others };
        let covered: Vec<f64> = (0..2000).map(|row| f64::from(generator.random_bool(rate(row)))).collect();
        shortfalls(&covered, &parts, 0.95, 1.0)
    };
    let mut found = search(0, 0.7, 0.96);
    found[0].conditions.sort_unstable();
    assert_eq!((found.len(), &found[0].conditions[..]), (1, &[(2, 1), (7, 3)][..]));
    assert!((found[0].coverage - 0.7).abs() < 0.12);
    for rate in [0.93, 0.5] {
        assert!((0..100).filter(|&seed| !search(seed, rate, rate).is_empty()).count() <= 5);
    }
}

#[test]
fn expected_figures_hold_where_only_the_large_variances_are_overstated() {
    let generator = &mut stream(0, "overstated", 0);
    // The real deviation is 1 throughout.
    let mut of = |rows, range| {
        let stated: Vec<f64> = uniform(rows, range, generator).iter().map(|x| x.floor().exp2()).collect();
        (numbers(&stated, || 0.0).0, numbers(&vec![1.0; rows], || normal(generator)).1)
    };
    let (held_out, batch) = (of(2000, 0.0..4.0), of(2000, 2.0..4.0));
    let record = TrackRecord::new(&held_out.0, &held_out.1, None, &runner()).unwrap();
    for prediction in [batch.0, of(2000, 0.0..1.0).0] {
        let mut outlook = Outlook::new(&record, false, 0.95);
        outlook.add(&prediction);
        assert!(
            (outlook.expected().value(Metric::Rmse).unwrap() - 1.0).abs() < 0.1,
            "{:?}",
            outlook.expected()
        );
    }
}

#[test]
fn expected_figures_follow_an_uneven_batch_of_a_model_that_is_too_sure() {
    let generator = &mut stream(0, "outlook", 0);
    let mut of_coins = |range| coins(&uniform(20_000, range, generator), |p| 1.5 * p, generator);
    let classes = [of_coins(0.0..0.4), of_coins(0.25..0.4)];
    let mut of_numbers = |range| numbers(&uniform(20_000, range, generator), || 1.5 * normal(generator));
    let values = [of_numbers(0.1..4.0), of_numbers(0.1..1.0)];
    for ([held_out, batch], is_classes) in [(classes, true), (values, false)] {
        let record = TrackRecord::new(&held_out.0, &held_out.1, None, &runner()).unwrap();
        // In two unequal parts, which must add up to the whole.
        let [mut outlook, mut rest] = [0, 1].map(|_| Outlook::new(&record, is_classes, 0.95));
        for (outlook, rows) in [(&mut outlook, 0..500), (&mut rest, 500..20_000)] {
            let rows: Vec<usize> = rows.collect();
            outlook.add(&batch.0.select(&rows));
            outlook.add_truth(&batch.0.select(&rows), &batch.1.select(&rows), &runner()).unwrap();
        }
        outlook.merge(&rest);
        let (expected, (rows, real), whole) = (outlook.expected(), outlook.real().unwrap(), scored(&batch));
        assert_eq!(rows, 20_000);
        for (metric, trained) in record.scores(is_classes).iter() {
            let (value, truth) = (expected.value(metric).unwrap(), whole.value(metric).unwrap());
            assert!(
                (value - truth).abs() < 0.25 * (trained.value - truth).abs(),
                "{metric:?} {value} {truth}"
            );
        }
        for (metric, score) in real.iter() {
            let whole = whole.get(metric).unwrap();
            assert!((score.value - whole.value).abs() < 1e-3, "{metric:?}");
            assert!(
                (score.standard_error.unwrap() / whole.standard_error.unwrap() - 1.0).abs() < 0.01,
                "{metric:?}"
            );
        }
    }
}
