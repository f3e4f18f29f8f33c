use igmc_core::data::Targets;
use igmc_core::metrics::{
    Metric, MetricSettings, Metrics, Score, Scores, interval_scores, separation, set_scores,
};
use igmc_core::prediction::{ClassDraws, Mixture, Prediction};
use igmc_core::random::{Generator, stream};
use igmc_core::{Result, Runner};
use ndarray::{Array1, Array2, array};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::{assert_close, assert_mean, parse, reference, runner};

const SETTINGS: MetricSettings = MetricSettings { level: 0.9, bins: 15 };

fn score_classes(probabilities: Array2<f64>, labels: &[u32], bins: usize) -> Result<Metrics> {
    let targets = Targets::Classes { labels: labels.to_vec(), count: probabilities.ncols() };
    let settings = MetricSettings { bins, ..SETTINGS };
    Metrics::new(&Prediction::new(ClassDraws::point(probabilities)), &targets, &settings, &runner())
}

fn score_values(mixture: Mixture, values: Vec<f64>, runner: &Runner) -> Result<Metrics> {
    let targets = Targets::Values { values, columns: mixture.location.dim().1 };
    Metrics::new(&Prediction::new(mixture), &targets, &SETTINGS, runner)
}

fn matrix(values: Vec<f64>, columns: usize) -> Array2<f64> {
    Array2::from_shape_vec((values.len() / columns, columns), values).unwrap()
}

fn assert_matches(scores: &Scores, expected: &Value, metrics: &[Metric]) {
    for &metric in metrics {
        assert_close(scores.value(metric).unwrap(), parse(&expected[metric.key()]), 1e-9);
    }
}

#[test]
fn metrics_match_scikit_learn_and_uncertainty_toolbox() {
    use Metric::*;
    let case = reference("classification");
    let labels: Vec<u32> = parse(&case["labels"]);
    let scores = score_classes(matrix(parse(&case["probabilities"]), 3), &labels, 15).unwrap().scores;
    assert_matches(&scores, &case, &[Accuracy, Nll, Brier, Ece]);
    assert_close(scores.get(Nll).unwrap().standard_error.unwrap(), parse(&case["nll_error"]), 1e-9);

    let case = reference("regression");
    let mixture = Mixture::normal(matrix(parse(&case["mean"]), 1), matrix(parse(&case["variance"]), 1));
    let scores = score_values(mixture, parse(&case["y"]), &runner()).unwrap().scores;
    assert_matches(&scores, &case, &[Rmse, Nll, Crps, Coverage, Width]);

    let case = reference("separation");
    let [familiar, outside]: [Vec<f64>; 2] = ["familiar", "outside"].map(|name| parse(&case[name]));
    assert_matches(&separation(&familiar, &outside, &runner()).unwrap(), &case, &[Auroc, Fpr95]);
}

#[test]
fn full_confidence_falls_in_the_last_bin_and_keeps_the_loss_finite() {
    let scores = score_classes(array![[0.95, 0.05], [1.0, 0.0]], &[0, 1], 10).unwrap().scores;
    assert_close(scores.value(Metric::Ece).unwrap(), 0.475, 1e-12);
    assert_close(scores.value(Metric::Brier).unwrap(), (0.0025 + 1.0) / 2.0, 1e-12);
    assert_close(scores.value(Metric::Nll).unwrap(), -(0.95 * f64::EPSILON).ln() / 2.0, 1e-12);
}

#[test]
fn unseen_labels_one_class_and_no_rows_get_a_stated_result_or_an_error() {
    let probabilities = array![[0.8, 0.2], [0.8, 0.2]];
    let metrics = score_classes(probabilities.clone(), &[0, 7], 15).unwrap();
    assert_eq!((metrics.unseen_labels, metrics.scores.value(Metric::Accuracy)), (1, Some(0.5)));
    assert_close(metrics.scores.value(Metric::Nll).unwrap(), -0.8_f64.ln(), 1e-12);

    let one_class = score_classes(probabilities.clone(), &[0, 0], 15).unwrap();
    assert_eq!(one_class.scores.get(Metric::Accuracy).unwrap().standard_error, Some(0.25));
    assert_eq!((one_class.outputs[1].rows, one_class.outputs[1].scores.iter().count()), (0, 0));
    assert!(serde_json::to_value(&one_class).unwrap()["coverage"].is_null());

    assert!(score_classes(probabilities, &[5, 7], 15).unwrap_err().to_string().contains("trained on"));
    assert!(score_classes(Array2::zeros((0, 2)), &[], 15).unwrap_err().to_string().contains("no rows"));
    let certain = Mixture::normal(array![[0.0]], array![[0.0]]);
    assert!(score_values(certain, vec![1.0], &runner()).unwrap_err().to_string().contains("above 0"));
}

#[test]
fn the_risk_curve_keeps_the_surest_rows_and_shares_ties() {
    let probabilities = array![[0.6, 0.4], [0.9, 0.1], [0.7, 0.3], [0.7, 0.3]];
    for labels in [[1, 0, 0, 1], [1, 0, 1, 0]] {
        let metrics = score_classes(probabilities.clone(), &labels, 15).unwrap();
        let risks: Vec<f64> = metrics.curves[0].risk_coverage.iter().map(|point| point.risk).collect();
        assert_eq!(risks, [0.0, 0.25, 1.0 / 3.0, 0.5]);
        assert_close(metrics.scores.value(Metric::Aurc).unwrap(), risks.iter().sum::<f64>() / 4.0, 1e-12);
    }
}

/// Two classes, right `handicap` less often than stated.
fn simulated_classes(generator: &mut Generator, handicap: f64) -> Metrics {
    let first: Vec<f64> = (0..400).map(|_| generator.random_range(0.5..1.0)).collect();
    let labels: Vec<u32> =
        first.iter().map(|p| u32::from(generator.random::<f64>() > p - handicap)).collect();
    score_classes(matrix(first.iter().flat_map(|&p| [p, 1.0 - p]).collect(), 2), &labels, 4).unwrap()
}

/// Student-t noise that the prediction describes exactly, on targets of very different scales.
fn simulated_values(generator: &mut Generator, rows: usize, runner: &Runner) -> Metrics {
    let variance = Array2::from_shape_fn((rows, 2), |(_, target)| {
        [0.01, 100.0][target] * generator.random_range(0.5..2.0)
    });
    let noise = rand_distr::StudentT::new(12.0).unwrap();
    let values = variance.iter().map(|v: &f64| (v * 10.0 / 12.0).sqrt() * generator.sample(noise)).collect();
    let normal = Mixture::normal(Array2::zeros((rows, 2)), variance);
    score_values(Mixture { degrees_of_freedom: vec![Some(12.0); 2], ..normal }, values, runner).unwrap()
}

#[test]
fn standard_errors_match_the_spread_over_repeated_samples() {
    let (mut generator, runner) = (stream(0, "repeats", 0), runner());
    let mut repeat = |measure: &dyn Fn(&mut Generator) -> Scores| {
        let runs: Vec<Scores> = (0..300).map(|_| measure(&mut generator)).collect();
        for (metric, _) in runs[0].iter().filter(|(metric, _)| *metric != Metric::EceByChance) {
            let part = |of: fn(&Score) -> f64| {
                Array1::from_iter(runs.iter().map(|run| of(run.get(metric).unwrap())))
            };
            let stated = part(|score| score.standard_error.unwrap().powi(2)).mean().unwrap().sqrt();
            // The deviation of 300 runs is itself uncertain by 4%.
            let ratio = stated / part(|score| score.value).std(1.0);
            assert!((0.84..1.16).contains(&ratio), "{metric:?}: {ratio}");
        }
    };
    repeat(&|generator| simulated_classes(generator, 0.2).scores);
    repeat(&|generator| simulated_values(generator, 300, &runner).scores);
    repeat(&|generator| {
        let scores: Vec<f64> =
            (0..1000).map(|row| generator.sample::<f64, _>(StandardNormal) + f64::from(row / 500)).collect();
        separation(&scores[..500], &scores[500..], &runner).unwrap()
    });
}

#[test]
fn a_calibrated_model_shows_the_calibration_error_expected_by_chance() {
    let mut generator = stream(1, "chance", 0);
    let excess =
        |scores: Scores| scores.value(Metric::Ece).unwrap() - scores.value(Metric::EceByChance).unwrap();
    assert_mean((0..400).map(|_| excess(simulated_classes(&mut generator, 0.0).scores)), 0.0);
}

#[test]
fn each_target_reaches_its_levels_at_any_thread_count() {
    let on =
        |threads| simulated_values(&mut stream(2, "values", 0), 40_000, &Runner::new(Some(threads)).unwrap());
    let metrics = on(1);
    assert!(metrics == on(3));
    let coverage = metrics.outputs[0].scores.get(Metric::Coverage).unwrap();
    assert_close(
        coverage.standard_error.unwrap(),
        (coverage.value * (1.0 - coverage.value) / 39_999.0).sqrt(),
        1e-12,
    );
    for (output, curves) in metrics.outputs.iter().zip(&metrics.curves) {
        assert_close(output.scores.value(Metric::Coverage).unwrap(), 0.9, 4.0 * 0.3 / 200.0);
        curves
            .reliability
            .iter()
            .for_each(|point| assert_close(point.observed, point.stated, 4.0 * 0.5 / 200.0));
    }
}

#[test]
fn copies_of_a_row_add_no_precision_once_grouped() {
    let error = |copies: usize| {
        let values = (0..20 * copies).map(|row| (row / copies) as f64).collect();
        let groups: Vec<u32> = (0..20 * copies).map(|row| (row / copies) as u32).collect();
        let mixture = Mixture::normal(Array2::zeros((groups.len(), 1)), Array2::ones((groups.len(), 1)));
        let (prediction, targets) = (Prediction::new(mixture), Targets::Values { values, columns: 1 });
        let metrics = Metrics::paired(&prediction, &targets, Some(&groups), &SETTINGS, &runner()).unwrap();
        metrics.scores.get(Metric::Crps).unwrap().standard_error.unwrap()
    };
    assert_close(error(500), error(1), 1e-10);
}

#[test]
fn pairing_finds_a_small_steady_difference() {
    let width = |extra: &dyn Fn(f64) -> f64| {
        let upper: Vec<f64> = (1..=50).map(f64::from).map(|row| row + extra(row)).collect();
        interval_scores(&[0.0; 50], &upper, &[10.5; 50]).unwrap().get(Metric::Width).unwrap().clone()
    };
    assert!(width(&|_| 0.0).differs_from(&width(&|row| 0.1 + 0.1 * row.sin())));
    assert!(!width(&|_| 0.0).differs_from(&width(&|row| 0.1 + row.sin())));
}

#[test]
fn intervals_and_sets_from_other_tools_are_scored() {
    let intervals = interval_scores(&[0.0, 0.0], &[1.0, 3.0], &[2.0, 3.0]).unwrap();
    assert_eq!(
        [Metric::Coverage, Metric::Width].map(|metric| intervals.value(metric)),
        [Some(0.5), Some(2.0)]
    );
    let sets = set_scores(array![[true, true], [true, false]].view(), &[1, 1]).unwrap();
    assert_eq!([Metric::Coverage, Metric::SetSize].map(|metric| sets.value(metric)), [Some(0.5), Some(1.5)]);
}
