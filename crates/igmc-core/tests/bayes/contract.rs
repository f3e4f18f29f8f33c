//! What every method must do, for classes and numbers, with dense and convolutional networks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use igmc_core::data::{Dataset, Features, Targets};
use igmc_core::methods::Method;
use igmc_core::prediction::{ColumnSettings, ColumnValues, likeliest};
use igmc_core::settings::FitSettings;
use igmc_core::{Error, Observer, Predictor, Runner};
use ndarray::{ArrayView2, Axis};

use crate::densities::normals;
use crate::problems::{bars, blobs, curve, features, fit, methods, predict, settings};
use crate::{assert_close, assert_refused, runner};

struct Case {
    name: String,
    settings: FitSettings,
    train: Dataset,
    test: Dataset,
    model: Predictor,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let wave = |rows, seed| curve(rows, seed, |x, [z, _]| [100.0 + 10.0 * x.sin() + 2.0 * z]);
    let problems = [
        ("classes", "dense:16", 200, blobs(150, 0), blobs(600, 1)),
        ("numbers", "dense:16", 400, wave(150, 0), wave(600, 1)),
        ("image classes", "conv:4,pool", 20, bars(96, 0, true), bars(96, 1, true)),
        ("image numbers", "conv:4,pool,dense:16", 40, bars(96, 0, false), bars(96, 1, false)),
    ];
    let cases = methods().flat_map(|method| {
        problems.iter().map(move |(name, net, epochs, train, test)| {
            let settings = settings(method, net, *epochs);
            let (name, model) = (format!("{method:?} on {name}"), fit(train, &settings));
            Case { name, settings, train: train.clone(), test: test.clone(), model }
        })
    });
    cases.collect()
});

#[test]
fn every_method_learns() {
    for Case { name, test, model, .. } in &*CASES {
        let mean = predict(model, &test.features).distribution.mean();
        match &test.targets {
            Targets::Classes { labels, count } => {
                assert_eq!(mean.ncols(), *count, "{name}: a class without rows keeps its column");
                let right =
                    mean.outer_iter().zip(labels).filter(|(row, label)| likeliest(*row) == **label as usize);
                assert!(right.count() as f64 > 0.85 * labels.len() as f64, "{name}");
            }
            Targets::Values { values, .. } => {
                let values = ndarray::aview1(values);
                let unexplained = (&mean.column(0) - &values).pow2().mean().unwrap() / values.var(0.0);
                assert!(unexplained < 0.25, "{name}: {unexplained}");
            }
        }
    }
}

#[test]
fn the_seed_alone_decides_the_model() {
    let one_thread = Runner::new(Some(1)).unwrap();
    for Case { name, settings, train, test, .. } in &*CASES {
        let settings = FitSettings { epochs: Some(2), ..settings.clone() };
        let alone = Predictor::fit(train.clone(), &settings, &one_thread).unwrap();
        let expected = alone.predict(&test.features, &one_thread).unwrap();
        assert!(predict(&fit(train, &settings), &test.features) == expected, "{name}");
        assert!(
            predict(&fit(train, &FitSettings { seed: 1, ..settings }), &test.features) != expected,
            "{name}"
        );
    }
}

#[test]
fn the_means_alone_are_those_of_the_whole_prediction() {
    for Case { name, test, model, .. } in &*CASES {
        let (alone, whole) = (
            model.means(&test.features, &runner()).unwrap(),
            predict(model, &test.features).distribution.mean(),
        );
        assert!(alone == whole, "{name}");
    }
}

#[test]
fn a_row_ignores_its_batch_mates() {
    for Case { name, test, model, .. } in &*CASES {
        let all = predict(model, &test.features);
        for rows in [&[77][..], &[90, 3, 3, 41]] {
            assert!(predict(model, &test.features.select(rows)) == all.select(rows), "{name}");
        }
    }
}

#[test]
fn the_parts_sum_to_the_total_or_are_absent() {
    for Case { name, settings, test, model, .. } in &*CASES {
        let prediction = predict(model, &test.features);
        let names = Vec::from_iter((0..prediction.distribution.outputs()).map(|output| output.to_string()));
        let columns = prediction.columns(&names, &ColumnSettings::default(), &runner()).unwrap();
        let column = |wanted: &str| {
            columns.iter().find_map(|column| match &column.values {
                ColumnValues::Numbers(values) if column.name == wanted => Some(values),
                _ => None,
            })
        };
        if settings.method == Method::Map {
            assert!(
                ["epistemic_var", "epistemic_share", "mutual_information"].map(column) == [None; 3],
                "{name}"
            );
            continue;
        }
        let [aleatoric, epistemic, total, share, novelty] =
            ["aleatoric_var", "epistemic_var", "total_var", "epistemic_share", "novelty"]
                .map(|name| column(name).unwrap());
        for (row, mean) in prediction.distribution.mean().outer_iter().enumerate() {
            assert!(
                aleatoric[row] >= 0.0 && epistemic[row] >= 0.0 && (0.0..=1.0).contains(&novelty[row]),
                "{name}"
            );
            assert_close(aleatoric[row] + epistemic[row], total[row], 1e-12 * total[row]);
            assert_close(share[row] * total[row], epistemic[row], 1e-9 * total[row] + 1e-15);
            if prediction.distribution.is_classification() {
                assert_close(total[row], mean.iter().map(|p| p * (1.0 - p)).sum(), 1e-9);
            }
        }
        assert!(epistemic.iter().sum::<f64>() > 1e-4 * total.iter().sum::<f64>(), "{name}");
    }
}

#[test]
fn empty_misshapen_and_extreme_rows_never_give_nan() {
    for Case { name, test, model, .. } in &*CASES {
        let shape = test.features.shape();
        assert_eq!(predict(model, &test.features.select(&[])).rows(), 0, "{name}");
        assert!(model.predict(&features(5, [0.0; 5]), &runner()).is_err(), "{name}");
        assert_refused(Features::new(shape, vec![f32::NAN; shape.size()]), "must be finite");
        for size in [1e4, -1e4, f32::MAX] {
            match model.predict(&Features::new(shape, vec![size; shape.size()]).unwrap(), &runner()) {
                Ok(far) => {
                    assert!(far.distribution.moments().total().iter().all(|part| part.is_finite()), "{name}")
                }
                Err(error) => assert!(size == f32::MAX && matches!(error, Error::Data(_)), "{name}: {error}"),
            }
        }
    }
}

#[test]
fn unusable_training_data_is_refused_and_a_handful_of_rows_is_not() {
    for method in methods() {
        let attempt = |data| Predictor::fit(data, &settings(method, "dense:4", 3), &runner());
        assert_refused(attempt(blobs(0, 0)), "too few rows");
        assert_refused(attempt(curve(20, 0, |x, _| [x.ln()])), "must be finite");
        for data in [blobs(5, 0), curve(5, 0, |x, _| [x])] {
            predict(&attempt(data.clone()).unwrap(), &data.features);
        }
    }
}

#[test]
fn an_interrupted_fit_never_looks_complete() {
    struct StopAfter(AtomicUsize);
    impl Observer for StopAfter {
        fn cancelled(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) >= 3
        }
    }
    for method in methods() {
        let runner = runner().observed_by(Arc::new(StopAfter(AtomicUsize::new(0))));
        let result = Predictor::fit(blobs(60, 0), &settings(method, "dense:4", 3), &runner);
        assert!(matches!(result, Err(Error::Interrupted)), "{method:?}");
    }
}

#[test]
fn gradients_vary_between_draws() {
    for Case { name, settings, test, model, .. } in &*CASES {
        let gradients = model.input_gradients(&test.features, 0, 64, 0, &runner()).unwrap();
        let spread = gradients.std_axis(Axis(0), 0.0).sum();
        assert!(spread.is_finite() && (spread > 0.0) == (settings.method != Method::Map), "{name}");
    }
}

#[test]
fn rows_far_from_the_data_are_novel_and_in_doubt() {
    for Case { name, model, settings, test, .. } in &*CASES {
        let shape = test.features.shape();
        let far = [15.0, -15.0, 1000.0].map(|value| vec![value; shape.size()]).concat();
        let prediction =
            predict(model, &Features::new(shape, [test.features.row(0), &far].concat()).unwrap());
        let (moments, novelty) = (prediction.distribution.moments(), prediction.novelty.as_ref().unwrap());
        for row in 1..4 {
            assert!(novelty[row] > 0.98, "{name}: {novelty:?}");
            if let Some(sets) = &prediction.set_calibration {
                assert!(moments.mean.row(row).iter().all(|&p| p < 0.6), "{name}: {}", moments.mean);
                assert!(
                    sets.sets(moments.mean.view(), 0.95).row(row).iter().filter(|&&held| held).count() > 1,
                    "{name}"
                );
            } else if settings.method != Method::Map {
                let epistemic = moments.epistemic.as_ref().unwrap();
                // A bounded target cannot be much more in doubt than it is with no model at all.
                let Targets::Values { values, .. } = &test.targets else { unreachable!() };
                let bounded = model.calibrator.supports()[0].high.is_some();
                let least = if bounded { ndarray::aview1(values).var(0.0) } else { 10.0 * epistemic[[0, 0]] };
                assert!(epistemic[[row, 0]] > least, "{name}: {epistemic}");
            }
        }
    }
}

#[test]
fn on_coin_flips_sets_cover_and_novelty_is_a_rank() {
    let flips = |rows: usize, seed| {
        let labels = normals(rows, seed + 10).iter().map(|&z| u32::from(z > 0.0)).collect();
        Dataset::new(features(10, normals(10 * rows, seed)), Targets::Classes { labels, count: 2 })
    };
    let (train, test) = (flips(600, 0), flips(3000, 1));
    let Targets::Classes { labels, .. } = &test.targets else { unreachable!() };
    for method in methods() {
        let prediction = predict(&fit(&train, &settings(method, "dense:8", 20)), &test.features);
        let sets = prediction.set_calibration.unwrap().sets(prediction.distribution.mean().view(), 0.95);
        let covered = (0..3000).filter(|&row| sets[[row, labels[row] as usize]]).count() as f64 / 3000.0;
        let novel =
            prediction.novelty.unwrap().iter().filter(|&&novelty| novelty > 0.95).count() as f64 / 3000.0;
        // Three standard errors of the fewest held-out rows, which are the 300 of three ensembles.
        assert!(covered > 0.95 - 0.038 && (novel - 0.05).abs() < 0.038, "{method:?}: {covered}, {novel}");
    }
}

#[test]
fn each_target_is_covered_and_its_noise_follows_the_input() {
    let noise = |x: f64| 10.0 * (0.5 * x).exp();
    let simulate = |rows, seed| curve(rows, seed, |x, [a, b]| [x + 0.1 * a, -5.0 * x + noise(x) * b]);
    let (train, test) = (simulate(1000, 2), simulate(4000, 3));
    let Targets::Values { values, .. } = &test.targets else { unreachable!() };
    for method in methods() {
        let model = fit(&train, &settings(method, "dense:16", 150));
        let ranks = predict(&model, &test.features)
            .distribution
            .cdf(ArrayView2::from_shape((4000, 2), values).unwrap())
            .unwrap();
        let coverage = ranks.mapv(|rank| f64::from((rank - 0.5).abs() < 0.45)).mean_axis(Axis(0)).unwrap();
        // Three standard errors of 500 calibration rows and 4,000 test rows.
        assert!(coverage.iter().all(|share| (share - 0.9).abs() < 0.043), "{method:?}: {coverage}");
        let aleatoric = predict(&model, &features(1, [-1.0, 1.0])).distribution.moments().aleatoric;
        let growth = (aleatoric[[1, 1]] / aleatoric[[0, 1]]).sqrt() / (noise(1.0) / noise(-1.0));
        assert!((0.7..1.4).contains(&growth), "{method:?}: {growth}");
    }
}
