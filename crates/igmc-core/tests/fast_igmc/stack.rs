//! Which learners get the weight, and the level of the split.

use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::retrain::{AuditSettings, ModelLearner, RetrainSettings, audit, retrain};
use igmc_core::settings::{FitSettings, LearnerKind};
use igmc_core::{Predictor, Runner};

use crate::{fit, normals, only, runner, simulated, table, uniforms};

fn weight(model: &Predictor, kind: LearnerKind) -> f64 {
    model.learners().iter().filter(|part| part.0 == kind).map(|part| part.1).sum()
}

fn rules(x: &[f32]) -> f32 {
    3.0 * f32::from(x[0] > 0.3 && x[1] > -0.5) - 2.0 * f32::from(x[2] > 0.0)
}

/// The pooled epistemic share on new rows, and the true one, where the noise's variance is 1.
fn shares(model: &Predictor, columns: usize, truth: fn(&[f32]) -> f32) -> (f64, f64) {
    let rows = table(2000, columns, 99);
    let moments = model.predict(&rows, &runner()).unwrap().distribution.moments();
    let error =
        (0..2000).map(|row| (moments.mean[[row, 0]] - f64::from(truth(rows.row(row)))).powi(2)).sum::<f64>()
            / 2000.0;
    (moments.epistemic.as_ref().unwrap().sum() / moments.total().sum(), error / (1.0 + error))
}

#[test]
fn each_learner_gets_the_weight_where_it_suits() {
    let line = fit(simulated(400, 8, 0, |x| x.iter().sum()), &FitSettings::default());
    assert!(weight(&line, LearnerKind::Linear) > 0.5, "{:?}", line.learners());
    let steps = fit(simulated(600, 8, 0, rules), &FitSettings::default());
    assert!(weight(&steps, LearnerKind::Trees) > 0.7, "{:?}", steps.learners());
    let (found, truth) = shares(&line, 8, |x| x.iter().sum());
    assert!((found - truth).abs() < 0.05, "{found} against {truth}");
}

#[test]
fn coin_flips_among_many_columns_are_noise_and_more_rows_would_not_help() {
    for seed in 0..2 {
        let labels = uniforms(500, seed + 50).iter().map(|&u| u32::from(u < 0.5)).collect();
        let model = fit(
            Dataset::new(table(500, 50, seed), Targets::Classes { labels, count: 2 }),
            &FitSettings::default(),
        );
        let moments = model.predict(&table(500, 50, 9), &runner()).unwrap().distribution.moments();
        assert!(moments.epistemic.as_ref().unwrap().sum() < 0.05 * moments.total().sum());
        assert!(model.calibrator.more_data[2].fall < 0.06, "{:?}", model.calibrator.more_data);
    }
}

/// Trees follow their training rows far more than they err. On sharp rules their share still comes out high, which is
/// the safe side.
#[test]
fn the_share_of_trees_is_within_twice_the_true_one_and_falls_with_more_rows() {
    let (mut founds, mut truths) = (0.0, 0.0);
    for seed in 0..4 {
        let [small, large] =
            [300, 1200].map(|rows| fit(simulated(rows, 10, seed, rules), &only(LearnerKind::Trees)));
        let (found, truth) = shares(&small, 10, rules);
        (founds, truths) = (founds + found, truths + truth);
        assert!(shares(&large, 10, rules).0 < found && small.calibrator.more_data[1].lower > 0.0);
    }
    assert!((0.8..2.0).contains(&(founds / truths)), "{founds} against {truths}");
}

#[test]
fn trees_take_weights_and_classes_and_the_seed_alone_decides_them() {
    let features = table(900, 4, 0);
    let labels = Vec::from_iter(
        (0..900).map(|row| if row % 3 == 0 { 2 } else { u32::from(features.row(row)[0] > 0.0) }),
    );
    let weights = Some(labels.iter().map(|&label| if label == 2 { 4.0 } else { 1.0 }).collect());
    let data = Dataset { weights, ..Dataset::new(features, Targets::Classes { labels, count: 3 }) };
    let rows = Features::new(data.features.shape(), vec![-1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]).unwrap();
    let [alone, together] = [1, 3].map(|threads| {
        let runner = Runner::new(Some(threads)).unwrap();
        Predictor::fit(data.clone(), &FitSettings::default(), &runner)
            .unwrap()
            .predict(&rows, &runner)
            .unwrap()
    });
    assert!(alone == together);
    // The third class has a third of the rows and two thirds of the weight.
    let mean = fit(data, &only(LearnerKind::Trees)).means(&rows, &runner()).unwrap();
    assert!(
        (0..2).all(|row| (mean[[row, 2]] - 2.0 / 3.0).abs() < 0.15 && mean[[row, 1 - row]] < 0.08),
        "{mean}"
    );
}

#[test]
fn a_stack_that_trees_lead_can_be_explained_retrained_and_audited() {
    let (data, queries) = (simulated(300, 4, 0, rules), table(20, 4, 5));
    for settings in [FitSettings::default(), only(LearnerKind::Trees)] {
        let model = fit(data.clone(), &settings);
        assert!(weight(&model, LearnerKind::Trees) > 0.5);
        // The row is on the third input's step of −2, and far from any other.
        let row = Features::new(queries.shape(), vec![-1.5, -1.5, 0.0, 0.0]).unwrap();
        let slopes =
            model.input_gradients(&row, 0, 16, 0, &runner()).unwrap().mean_axis(ndarray::Axis(0)).unwrap();
        assert!(slopes[2] < -1.0 && [0, 1, 3].iter().all(|&input| slopes[input].abs() < 0.5), "{slopes}");

        let found =
            audit(&model, data.clone(), &settings, &queries, &AuditSettings::default(), &runner()).unwrap();
        assert!(found.observed_response > 0.05 && (0.2..5.0).contains(&found.matching_factor), "{found:?}");
        let learner = ModelLearner::new(&model, data.clone(), &settings, row.clone(), &runner()).unwrap();
        let real =
            retrain(&learner, &RetrainSettings { chains: 6, depth: 2, ..Default::default() }, &runner())
                .unwrap();
        assert!(
            (real.prediction.distribution.mean()[[0, 0]] - model.means(&row, &runner()).unwrap()[[0, 0]])
                .abs()
                < 1.0
        );
    }
}

#[test]
fn a_batch_is_not_many_copies_of_one_doubt() {
    let model = fit(simulated(150, 2, 0, |x| (2.0 * x[0]).sin() + x[1]), &FitSettings::default());
    // Twenty rows around each of four corners, of which the first is the farthest out.
    let (corners, jitter) = ([[3.4, 3.4], [-3.0, 3.0], [3.0, -3.0], [-3.0, -3.0]], normals(160, 1));
    let pool = Vec::from_iter((0..160).map(|at| corners[at / 40][at % 2] + 0.02 * jitter[at]));
    let picks =
        model.to_label(&Features::new(igmc_core::Shape::flat(2), pool).unwrap(), 8, &runner()).unwrap();
    let corners = std::collections::BTreeSet::from_iter(picks.iter().map(|row| row / 20));
    assert!(picks.len() == 8 && corners.len() >= 3, "{picks:?}");
}
