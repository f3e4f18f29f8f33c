//! What is particular to one method.

use igmc_core::Predictor;
use igmc_core::bayes::{NetworkTarget, Sampler, Target};
use igmc_core::data::{Dataset, Targets};
use igmc_core::internal::{Problem, outputs_of};
use igmc_core::methods::Method;
use igmc_core::prediction::{RawNumber, RawOutputs, likeliest};
use igmc_core::settings::FitSettings;
use igmc_nn::curvature::{Form, Probe, Spectrum, Terms};
use igmc_nn::{Layer, Masks, Reach, gaussian_scale, softmax};
use ndarray::{Array1, Array2, Axis};

use crate::densities::{Line, normals};
use crate::problems::{bars, blobs, curve, fact, features, fit, predict, settings};
use crate::{assert_close, assert_refused, runner};

fn number(model: &Predictor, name: &str) -> f64 {
    fact(model, name).parse().unwrap()
}

/// What the method itself says of the first row.
fn said(model: &Predictor, rows: &igmc_core::data::Features) -> RawNumber {
    let RawOutputs::Numbers { numbers, .. } = model.raw(rows, &runner()).unwrap().outputs else {
        panic!("these are classes")
    };
    numbers[[0, 0]]
}

fn dataset(line: &Line) -> Dataset {
    Dataset::new(features(1, line.x.clone()), Targets::Values { values: line.y.clone(), columns: 1 })
}

/// The posterior variance of a + bx.
fn variance_at(line: &Line, x: f64) -> f64 {
    let [aa, ab, bb] = line.precision();
    (bb - 2.0 * ab * x + aa * x * x) / line.determinant()
}

#[test]
fn the_network_posterior_has_the_gradient_of_its_density() {
    let problem = Problem::new(curve(20, 0, |x, [z, _]| [x + z]), &Default::default()).unwrap();
    let layers = [Layer::Periodic { columns: 1, frequencies: 2 }, Layer::Dense { units: 5 }, Layer::Tanh];
    let (network, rows) = (problem.network(&layers).unwrap(), Vec::from_iter(5..20));
    let mut target = NetworkTarget::new(&network, problem.examples(), &rows);
    let position = network.initial_parameters(0);
    let (mut gradient, mut unused) = (position.clone(), position.clone());
    target.estimate(&position, &[0, 3, 9], &mut gradient).unwrap();
    for (axis, slope) in gradient.into_iter().map(f64::from).enumerate() {
        let mut height = |shift: f32| {
            let mut shifted = position.clone();
            shifted[axis] += shift;
            let estimate = target.estimate(&shifted, &[0, 3, 9], &mut unused).unwrap();
            estimate.likelihood + estimate.prior
        };
        assert_close((height(1e-3) - height(-1e-3)) / 2e-3, slope, 0.01 + 0.005 * slope.abs());
    }
}

#[test]
fn an_ensemble_splits_its_variance_by_the_law_of_total_variance() {
    let data = blobs(90, 0);
    let model = fit(&data, &FitSettings { members: Some(3), ..settings(Method::Ensemble, "dense:8", 30) });
    let network = model.network().unwrap();
    let mut draws = Array2::zeros((3, 4));
    for (member, mut row) in model.draws(10, 0).iter().zip(draws.rows_mut()) {
        let weights = network.weights(&member.parameters, Reach::Outputs);
        let logits = outputs_of(&weights, [data.features.row(0)].into_iter(), Masks::Off);
        softmax(&logits, row.as_slice_mut().unwrap());
    }
    let total: f64 = draws.mean_axis(Axis(0)).unwrap().iter().map(|p| p * (1.0 - p)).sum();
    let found = predict(&model, &data.features).distribution.epistemic_share().unwrap()[0];
    assert_close(found / (draws.var_axis(Axis(0), 0.0).sum() / total), 1.0, 0.02);
}

#[test]
fn dropout_without_dropout_is_an_error() {
    for net in ["linear", "dense:8,dropout:0"] {
        assert_refused(
            Predictor::fit(blobs(30, 0), &settings(Method::Dropout, net, 1), &runner()),
            "drops nothing",
        );
    }
    for method in [Method::Vi, Method::Sgld] {
        let settings = settings(method, "dense:8,dropout:0.1", 1);
        assert_refused(Predictor::fit(blobs(30, 0), &settings, &runner()), "cannot have dropout");
    }
}

#[test]
fn dropout_matches_the_exact_moments_of_its_masks() {
    let data = curve(200, 0, |x, [z, _]| [x + 0.3 * z]);
    let model = fit(&data, &settings(Method::Dropout, "dense:32,dropout:0.25", 100));
    let Targets::Values { values, .. } = &data.targets else { unreachable!() };
    let (offset, scale) = (ndarray::aview1(values).mean().unwrap(), ndarray::aview1(values).std(0.0));
    // At x = 1, unit j adds vⱼ relu(wⱼ + bⱼ) · mask/(1 − rate) to the mean.
    let weights = Vec::from_iter(model.draws(1, 0)[0].parameters.iter().copied().map(f64::from));
    let terms = Array1::from_shape_fn(32, |unit| {
        weights[64 + 2 * unit] * (weights[unit] + weights[32 + unit]).max(0.0)
    });
    let (mean, variance) =
        (offset + scale * (terms.sum() + weights[128]), scale * scale * terms.pow2().sum() / 3.0);
    let found = said(&model, &features(1, [1.0]));
    assert_close(found.mean, mean, 4.0 * (variance / 128.0).sqrt());
    assert_close(found.spread / variance, 1.0, 4.0 * (2.0_f64 / 128.0).sqrt());
}

#[test]
fn dropout_in_deeper_networks_matches_whole_masked_passes() {
    let (table, images) = (curve(100, 0, |x, [z, _]| [x + 0.3 * z]), bars(60, 0, false));
    for (data, net) in
        [(table, "dense:32,dropout:0.2,dense:32,dropout:0.2"), (images, "conv:8,dropout:0.2,conv:4,pool")]
    {
        let model = fit(&data, &settings(Method::Dropout, net, 30));
        let Targets::Values { values, .. } = &data.targets else { unreachable!() };
        let weights = model.network().unwrap().weights(&model.draws(1, 0)[0].parameters, Reach::Outputs);
        let means = outputs_of(&weights, std::iter::repeat_n(data.features.row(0), 4000), Masks::PerRow(1));
        let variance = Array1::from_iter(means.iter().step_by(2).map(|&mean| f64::from(mean))).var(0.0);
        let found = said(&model, &data.features).spread;
        let draws: f64 = number(&model, "draws");
        assert_close(found / (variance * ndarray::aview1(values).var(0.0)), 1.0, 3.0 * (2.0 / draws).sqrt());
    }
}

#[test]
fn held_out_rows_choose_more_restraint_for_noisier_data() {
    let simulate = |noise: f64| {
        let inputs = normals(200 * 10, 0);
        let values = inputs.chunks(10).zip(normals(200, 1)).map(|(row, z)| row[0] + noise * z).collect();
        Dataset::new(features(10, inputs), Targets::Values { values, columns: 1 })
    };
    let [clean, noisy] = [0.02, 2.0].map(simulate).map(|data| {
        let network = fact(&fit(&data, &settings(Method::Dropout, "dense:32", 300)), "network");
        let rate: f64 = network.rsplit(':').next().unwrap().parse().unwrap();
        (rate, number(&fit(&data, &settings(Method::Map, "dense:32", 300)), "prior precision"))
    });
    assert!(clean.0 < noisy.0 && clean.1 < noisy.1, "{clean:?} against {noisy:?}");
}

#[test]
fn map_is_stationary_under_its_prior() {
    let data = blobs(120, 0);
    let model = fit(&data, &settings(Method::Map, "linear", 3000));
    let (network, weights) = (model.network().unwrap(), &model.draws(1, 0)[0].parameters);
    let logits =
        outputs_of(&network.weights(weights, Reach::Outputs), data.features.values().chunks(2), Masks::Off);
    let mut slopes = Array1::from_iter(weights.iter().map(|&weight| -f64::from(weight)))
        * number(&model, "prior precision");
    for (row, logits) in logits.chunks(4).enumerate() {
        let (mut p, inputs) = ([0.0; 4], [data.features.row(row), &[1.0]].concat());
        softmax(logits, &mut p);
        for (at, slope) in slopes.iter_mut().enumerate() {
            *slope += (f64::from(at % 4 == row % 3) - p[at % 4]) * f64::from(inputs[at / 4]);
        }
    }
    assert!(slopes.iter().all(|slope| slope.abs() < 0.02), "{slopes}");
    assert!(fact(&model, "epistemic part").starts_with("none"));
}

#[test]
fn laplace_is_exact_for_a_conjugate_model() {
    let line = Line::simulate(12, 1.5, f64::from(gaussian_scale(0.0)), 0.4);
    let problem = Problem::new(dataset(&line), &Default::default()).unwrap();
    let network = problem.network(&[]).unwrap();
    let weights = network.weights(&[0.0; 4], Reach::Parameters);
    let terms =
        Terms::sample(&weights, problem.head(0.0), &problem.examples(), &Vec::from_iter(0..12), 100, 0);
    let spectrum =
        Spectrum::measure(&weights, &terms, Form::Sketched { size: 496 }, 0, &|| runner().check()).unwrap();
    let (mut probe, covariance) =
        (Probe::new(&network, 1), spectrum.filtered(&|value| (value + line.prior.powi(-2)).recip()));
    for x in [-4.0, 0.0, 1.5] {
        probe.forward(&weights, &[x]);
        probe.measure(&weights, &covariance, &[1.0, 0.0]);
        assert_close(probe.covariance(0, 0, 0) / variance_at(&line, x.into()), 1.0, 1e-3);
    }
}

#[test]
fn linear_networks_find_the_conjugate_posterior() {
    // Unlike the conjugate model, these estimate the noise too, which 1,000 rows do to about 3%.
    let line = Line::simulate(1000, 0.0, 1.0, 100.0);
    let sgld = |sampler| FitSettings { sampler: Some(sampler), ..settings(Method::Sgld, "linear", 2000) };
    let others = [settings(Method::Laplace, "linear", 300), settings(Method::Vi, "linear", 1500)];
    for settings in
        [Sampler::Plain, Sampler::Corrected, Sampler::Cyclical].map(sgld).into_iter().chain(others)
    {
        let found =
            predict(&fit(&dataset(&line), &settings), &features(1, [-1.0, 0.0, 1.0])).distribution.moments();
        for (row, x) in [-1.0, 0.0, 1.0].into_iter().enumerate() {
            let sd = variance_at(&line, x).sqrt();
            let shift = (found.mean[[row, 0]] - line.mean()[0] - line.mean()[1] * x) / sd;
            let ratio = found.epistemic.as_ref().unwrap()[[row, 0]].sqrt() / sd;
            assert!(shift.abs() < 0.35 && (ratio - 1.0).abs() < 0.25, "{settings:?}: {shift}, {ratio}");
        }
    }
}

#[test]
fn laplace_keeps_the_classes_of_its_network() {
    let model = fit(&blobs(30, 0), &settings(Method::Laplace, "dense:64", 200));
    let rows = features(2, normals(1000, 1).into_iter().map(|z| 3.0 * z));
    let weights = model.network().unwrap().weights(&model.draws(1, 0)[0].parameters, Reach::Outputs);
    let logits = outputs_of(&weights, rows.values().chunks(2), Masks::Off);
    for (logits, mean) in logits.chunks(4).zip(predict(&model, &rows).distribution.mean().rows()) {
        assert_eq!(likeliest(ndarray::aview1(logits).mapv(f64::from).view()), likeliest(mean));
    }
}

#[test]
fn laplace_has_the_share_of_its_own_linearised_draws() {
    let model = fit(&blobs(30, 0), &settings(Method::Laplace, "linear", 200));
    let draws = model.draws(20_000, 0);
    for point in [[0.0, 0.0], [0.0, -2.0], [2.0, 1.0]] {
        let mut probabilities = Array2::zeros((draws.len(), 4));
        for (draw, mut row) in draws.iter().zip(probabilities.rows_mut()) {
            let weight = |at: usize| draw.parameters[at] + draw.linear_step.as_ref().unwrap()[at];
            let logits =
                [0, 1, 2, 3].map(|k| point[0] * weight(k) + point[1] * weight(4 + k) + weight(8 + k));
            softmax(&logits, row.as_slice_mut().unwrap());
        }
        let total: f64 = probabilities.mean_axis(Axis(0)).unwrap().iter().map(|p| p * (1.0 - p)).sum();
        let share =
            predict(&model, &features(2, point.map(f64::from))).distribution.epistemic_share().unwrap()[0];
        assert_close(share / (probabilities.var_axis(Axis(0), 0.0).sum() / total), 1.0, 0.15);
    }
}

#[test]
fn laplace_falls_back_to_the_prior_for_a_constant_column() {
    let line = Line::simulate(200, 0.0, 1.0, 1.0);
    let data = Dataset { features: features(2, line.x.iter().flat_map(|&x| [x, 0.0])), ..dataset(&line) };
    let model = fit(&data, &settings(Method::Laplace, "linear", 200));
    let steps = model.draws(4000, 0).into_iter().map(|draw| f64::from(draw.linear_step.unwrap()[2]));
    assert_close(Array1::from_iter(steps).var(0.0) * number(&model, "prior precision"), 1.0, 0.09);
    let epistemic =
        predict(&model, &features(2, [0.0, 0.0, 0.0, 1.0])).distribution.moments().epistemic.unwrap();
    assert!(epistemic[[1, 0]] > 20.0 * epistemic[[0, 0]]);
}

#[test]
fn laplace_takes_thousands_of_classes() {
    let labels = (0..64).map(|row| row * 48).collect();
    let data = Dataset::new(features(128, normals(64 * 128, 0)), Targets::Classes { labels, count: 3100 });
    let prediction = predict(&fit(&data, &settings(Method::Laplace, "linear", 1)), &data.features);
    assert_eq!(prediction.distribution.outputs(), 3100);
    assert!(prediction.distribution.epistemic_share().unwrap().iter().all(|&share| share > 0.0));
}

#[test]
fn vi_reports_its_bound_and_does_not_ignore_the_data_in_a_wide_network() {
    let data = curve(100, 0, |x, [z, _]| [(2.0 * x).sin() + 0.1 * z]);
    let model = fit(&data, &settings(Method::Vi, "dense:48,dense:48", 3000));
    let [bound, likelihood, complexity] =
        ["ELBO", "likelihood cost", "complexity cost"].map(|name| number(&model, name));
    assert_close(bound, -likelihood - complexity, 0.16);
    assert!(complexity > 0.0 && number(&model, "likelihood weight") > 1.0);
    assert_close(predict(&model, &features(1, [0.75])).distribution.mean()[[0, 0]], 1.0, 0.15);
}

#[test]
fn sgld_says_whether_its_predictions_have_mixed() {
    let data = curve(100, 0, |x, [z, _]| [(3.0 * x).sin() + 0.05 * z]);
    let warns = |model: &Predictor| model.facts().iter().any(|(name, _)| name == "warning");
    let mixed = fit(&data, &settings(Method::Sgld, "linear", 10_000));
    assert!(
        !warns(&mixed) && fact(&mixed, "R-hat of predictions").starts_with("median 1.0"),
        "{:?}",
        mixed.facts()
    );
    assert!(warns(&fit(&data, &settings(Method::Sgld, "dense:16", 10))));
}

#[test]
fn long_chains_on_a_few_rows_stay_near_the_data() {
    let model = fit(&curve(30, 0, |x, [z, _]| [2.0 * x + z]), &settings(Method::Sgld, "dense:48", 50_000));
    let moments = predict(&model, &features(1, [0.5])).distribution.moments();
    // The standard errors of a line's height and of a variance, from 30 rows, are 0.2 and 0.27.
    assert_close(moments.mean[[0, 0]], 1.0, 0.8);
    assert_close(moments.total()[[0, 0]], 1.1, 0.9);
}

#[test]
fn a_mean_field_keeps_a_weak_signal() {
    let draws = normals(4 * 300, 0);
    let labels = draws.chunks(4).map(|row| u32::from(1.2 * row[0] * row[1] > row[3])).collect();
    let inputs = features(3, draws.chunks(4).flat_map(|row| row[..3].to_vec()));
    let data = Dataset::new(inputs, Targets::Classes { labels, count: 2 });
    let model = fit(&data, &FitSettings { method: Method::Vi, ..FitSettings::default() });
    let chances = predict(&model, &features(3, [1.5, 1.5, 0.0, 1.5, -1.5, 0.0])).distribution.mean();
    assert!(chances[[0, 1]] > 0.8 && chances[[1, 1]] < 0.2, "{chances}");
}
