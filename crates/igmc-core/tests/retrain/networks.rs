use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::estimate::deep::Kind;
use igmc_core::prediction::RawOutputs;
use igmc_core::random::stream;
use igmc_core::retrain::{
    AuditSettings, DeepLearner, ModelLearner, RetrainSettings, Verdict, audit, probabilities_after, retrain,
};
use igmc_core::settings::FitSettings;
use igmc_core::{Predictor, Shape};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::runner;

const ROWS: usize = 120;

fn normals(count: usize, seed: u64) -> Vec<f32> {
    let mut generator = stream(seed, "test data", 0);
    (0..count).map(|_| generator.sample(StandardNormal)).collect()
}

fn features(values: Vec<f32>) -> Features {
    Features::new(Shape::flat(2), values).unwrap()
}

/// y = 100 + 10(x₀ − x₁) with noise of deviation 10, or whether that is above 100.
fn data(classes: bool) -> Dataset {
    let (inputs, noise) = (normals(2 * ROWS, 0), normals(ROWS, 1));
    let values =
        inputs.chunks(2).zip(noise).map(|(x, noise)| f64::from(100.0 + 10.0 * (x[0] - x[1] + noise)));
    let targets = if classes {
        Targets::Classes { labels: values.map(|value| u32::from(value > 100.0)).collect(), count: 2 }
    } else {
        Targets::Values { values: values.collect(), columns: 1 }
    };
    Dataset::new(features(inputs), targets)
}

fn fitted(classes: bool, net: &str, epochs: usize) -> (Predictor, FitSettings) {
    let settings =
        FitSettings { net: Some(net.into()), epochs: Some(epochs), seed: 3, ..FitSettings::default() };
    (Predictor::fit(data(classes), &settings, &runner(2)).unwrap(), settings)
}

#[test]
fn retraining_a_linear_classifier_matches_the_closed_form() {
    let ((predictor, fit), queries) = (fitted(true, "linear", 200), features(vec![0.0, 0.0, 5.0, 5.0]));
    let learner = ModelLearner::new(&predictor, data(true), &fit, queries.clone(), &runner(1)).unwrap();
    let real = retrain(&learner, &RetrainSettings { chains: 60, depth: 4, ..Default::default() }, &runner(2))
        .unwrap();
    let RawOutputs::Classes(raw) = predictor.raw(&queries, &runner(1)).unwrap().outputs else {
        panic!("these are classes")
    };
    let fast = raw.epistemic_share().unwrap();
    assert!(fast[0] < 0.05 && fast[1] > 0.3, "{fast:?}");
    for (row, share) in real.prediction.distribution.epistemic_share().unwrap().into_iter().enumerate() {
        assert!(
            (share - fast[row]).abs() < 3.0 * real.share_error[[row, 0]],
            "{share} against {}",
            fast[row]
        );
    }
}

#[test]
fn retraining_a_line_finds_the_leverage_of_least_squares() {
    let (predictor, fit) = fitted(false, "linear", 200);
    let learner =
        ModelLearner::new(&predictor, data(false), &fit, features(vec![2.0, 2.0]), &runner(1)).unwrap();
    let real = retrain(&learner, &RetrainSettings { chains: 24, depth: 3, ..Default::default() }, &runner(2))
        .unwrap();
    let moments = real.prediction.distribution.moments();
    // For standard normal inputs the leverage is about (1 + |x|²)/n.
    let leverage = moments.epistemic.unwrap()[[0, 0]] / moments.aleatoric[[0, 0]];
    assert!((0.5..2.0).contains(&(leverage * ROWS as f64 / 9.0)), "{leverage}");
    assert!((moments.mean[[0, 0]] - 100.0).abs() < 9.0);
}

#[test]
fn the_audit_passes_a_model_and_fails_it_when_scaled() {
    let queries = features(normals(60, 2).iter().map(|value| 2.0 * value).collect());
    for (classes, net, epochs) in [
        (true, "linear", 200),
        (false, "linear", 200),
        (true, "dense:32", 30),
        (true, "dense:32", 300),
        (false, "dense:32", 300),
    ] {
        let (predictor, fit) = fitted(classes, net, epochs);
        let check = |scale, threads| {
            let settings = AuditSettings { scale, ..AuditSettings::default() };
            audit(&predictor, data(classes), &fit, &queries, &settings, &runner(threads)).unwrap()
        };
        let found = check(1.0, 2);
        assert!(found.agrees && found.retrainings == 24, "{net}, {epochs} epochs: {found:?}");
        assert_eq!(found, check(1.0, 1));
        for scale in [0.25, 4.0] {
            assert_eq!(
                check(scale, 2).verdict,
                Verdict::Disagrees,
                "{net}, {epochs} epochs, scaled by {scale}"
            );
        }
    }
}

#[test]
fn one_trial_is_inconclusive() {
    let (predictor, fit) = fitted(false, "linear", 100);
    let settings = AuditSettings { retrainings: Some(2), ..AuditSettings::default() };
    let found =
        audit(&predictor, data(false), &fit, &features(vec![1.0, 2.0]), &settings, &runner(1)).unwrap();
    assert_eq!((found.verdict, found.agrees, found.standard_error), (Verdict::Inconclusive, false, None));
}

#[test]
fn more_labels_raise_their_probability_towards_1() {
    let queries =
        Dataset::new(features(vec![2.0, 0.0, -3.0, 3.0]), Targets::Classes { labels: vec![0, 1], count: 2 });
    let after =
        probabilities_after(&fitted(true, "dense:32", 30).0, &queries, &[0.0, 1.0, 10.0, 1e4], &runner(2))
            .unwrap();
    for row in after.outer_iter() {
        assert!(row[0] < 0.3 && row.iter().is_sorted_by(|a, b| a < b) && row[3] > 0.95, "{row}");
    }
}

#[test]
fn a_deep_generative_model_is_a_learner_of_numbers() {
    let queries = features(vec![1.0, -1.0]);
    assert!(DeepLearner::new(Kind::Vae, data(true), queries.clone()).is_err());
    let learner = DeepLearner::new(Kind::Vae, data(false), queries).unwrap();
    let result =
        retrain(&learner, &RetrainSettings { chains: 2, depth: 2, ..Default::default() }, &runner(2))
            .unwrap();
    let moments = result.prediction.distribution.moments();
    assert!((moments.mean[[0, 0]] - 120.0).abs() < 8.0, "{moments:?}");
    assert!((20.0..300.0).contains(&moments.aleatoric[[0, 0]]), "{moments:?}");
}
