//! The calibrator around the true mean, for targets of awkward shapes.

use igmc_core::calibrate::{Bounds, Calibration, HeldOut};
use igmc_core::data::{Dataset, Dependence, Targets};
use igmc_core::metrics::{Likelihood, MetricSettings, Metrics};
use igmc_core::prediction::{ColumnValues, Distribution, Prediction, Raw, Samples, Support, Totals};
use igmc_core::random::{Generator, stream};
use igmc_core::{Calibrator, Result};
use ndarray::{Array1, Array2, Axis};
use rand::RngExt;
use rand_distr::{Exp1, Poisson, StandardNormal};

use crate::{column, runner, uniforms};

/// A target: its mean and variance at x, which is from 0 to 1, and a draw of it.
struct Target {
    moments: fn(f64) -> [f64; 2],
    draw: fn(f64, &mut Generator) -> f64,
}

const NORMAL: Target = Target {
    moments: |x| [3.0 * x - 1.0, 1.0],
    draw: |x, g| 3.0 * x - 1.0 + g.sample::<f64, _>(StandardNormal),
};
const COUNTS: Target =
    Target { moments: |x| [0.5 + 4.0 * x; 2], draw: |x, g| g.sample(Poisson::new(0.5 + 4.0 * x).unwrap()) };
const MOSTLY_ZERO: Target = Target {
    moments: |x| [20.0 * (1.0 + x), 3600.0 * (1.0 + x).powi(2)],
    draw: |x, g| f64::from(g.random_bool(0.2)) * 100.0 * (1.0 + x) * g.sample::<f64, _>(Exp1),
};
const LOG_NORMAL: Target = Target {
    moments: |x| [(x + 0.32).exp(), (2.0 * x + 0.64).exp() * 0.64_f64.exp_m1()],
    draw: |x, g| (x + 0.8 * g.sample::<f64, _>(StandardNormal)).exp(),
};
const TWO_MODES: Target = Target {
    moments: |x| [x, 4.09],
    draw: |x, g| x + [-2.0, 2.0][usize::from(g.random::<bool>())] + 0.3 * g.sample::<f64, _>(StandardNormal),
};

impl Target {
    fn rows(&self, count: usize, seed: u64) -> HeldOut {
        let (inputs, mut generator) = (uniforms(count, seed), stream(seed, "target", 0));
        let values = inputs.iter().map(|&x| (self.draw)(x.into(), &mut generator)).collect();
        let raw =
            Raw::means(&Array2::from_shape_fn((count, 1), |(row, _)| (self.moments)(inputs[row].into())[0]));
        HeldOut::new(raw, Dataset::new(column(&inputs), Targets::Values { values, columns: 1 }))
    }

    fn calibrator(&self, count: usize, seed: u64) -> Calibrator {
        calibrator(self.rows(count, seed), None).unwrap()
    }
}

fn calibrator(held_out: HeldOut, bounds: Option<Bounds>) -> Result<Calibrator> {
    let (familiar, settings) = (held_out.data.clone(), Calibration { bounds, ..Default::default() });
    Ok(Calibrator::fit(held_out, &familiar, &settings, &runner())?.0)
}

fn applied(calibrator: &Calibrator, rows: &HeldOut) -> Prediction {
    calibrator.apply(rows.raw.clone(), &rows.data.features).unwrap()
}

fn values(rows: &HeldOut) -> Array1<f64> {
    let Targets::Values { values, .. } = &rows.data.targets else { unreachable!() };
    values.clone().into()
}

#[test]
fn each_shape_has_its_support_its_moments_and_a_level_reliability() {
    let from_zero = |whole| Support { low: Some(0.0), high: None, whole };
    for (name, target, support, likelihood) in [
        ("normal", NORMAL, Support::default(), Likelihood::Density),
        ("counts", COUNTS, from_zero(true), Likelihood::Probability),
        ("mostly zero", MOSTLY_ZERO, from_zero(false), Likelihood::Mixed),
        ("log-normal", LOG_NORMAL, from_zero(false), Likelihood::Density),
        ("two modes", TWO_MODES, Support::default(), Likelihood::Density),
    ] {
        let (calibrator, rows) = (target.calibrator(3000, 0), target.rows(6000, 1));
        let prediction = applied(&calibrator, &rows);
        assert_eq!(calibrator.supports(), [support], "{name}");
        let truth = Array2::from(Vec::from_iter(
            rows.data.features.values().iter().map(|&x| (target.moments)(x.into())),
        ));
        let (moments, truth) = (prediction.distribution.moments(), truth.mean_axis(Axis(0)).unwrap());
        assert!((moments.mean.mean().unwrap() - truth[0]).abs() < 3.0 * (truth[1] / 3000.0).sqrt(), "{name}");
        // The standard error of a variance from 3,000 rows is 9% for the longest of these tails.
        let ratio = moments.total().mean().unwrap() / truth[1];
        assert!((ratio - 1.0).abs() < 0.25, "{name}: {ratio}");
        let metrics =
            Metrics::new(&prediction, &rows.data.targets, &MetricSettings::default(), &runner()).unwrap();
        assert_eq!(metrics.nll_of, likelihood, "{name}");
        for point in &metrics.curves[0].reliability {
            assert!(
                (point.observed - point.stated).abs() < 3.5 * (0.25_f64 / 2000.0).sqrt(),
                "{name}: {point:?}"
            );
        }
    }
}

#[test]
fn the_moments_quantiles_and_scores_are_those_of_the_draws() {
    const DRAWS: usize = 200_000;
    for target in [COUNTS, MOSTLY_ZERO, LOG_NORMAL, TWO_MODES] {
        let mut rows = target.rows(3, 2);
        // The last row is far enough out to get a wide part too.
        rows.data.features = column(&[rows.data.features.values()[0], rows.data.features.values()[1], 1.3]);
        let distribution = applied(&target.calibrator(1000, 0), &rows).distribution;
        let draws = distribution.sample(DRAWS, 0).unwrap();
        let sampled = Distribution::from(Samples::new(draws.clone().permuted_axes([1, 2, 0])));
        let (ours, theirs, observed) =
            (distribution.moments(), sampled.moments(), values(&rows).insert_axis(Axis(1)));
        let [crps, sampled_crps] = [&distribution, &sampled].map(|one| one.crps(observed.view()).unwrap());
        for row in 0..3 {
            let (at, deviation) = ([row, 0], theirs.aleatoric[[row, 0]].sqrt());
            assert!(
                row == 2 || (ours.mean[at] - theirs.mean[at]).abs() < 4.0 * deviation / (DRAWS as f64).sqrt()
            );
            let fourth =
                draws.index_axis(Axis(1), row).mapv(|draw| (draw - theirs.mean[at]).powi(2)).std(0.0);
            assert!(
                (ours.total()[at] - theirs.total()[at]).abs()
                    < 4.0 * fourth / (DRAWS as f64).sqrt() + 0.002 * deviation.powi(2)
            );
            assert!((crps[at] - sampled_crps[at]).abs() < 0.01 * deviation, "{crps} against {sampled_crps}");
        }
        for p in [0.03, 0.5, 0.9, 0.995] {
            let (quantile, slack) =
                (distribution.quantile(p).unwrap(), 4.0 * (p * (1.0 - p) / DRAWS as f64).sqrt());
            assert!(sampled.cdf(quantile.view()).unwrap().iter().all(|&below| below > p - slack));
            assert!(sampled.cdf((quantile - 1e-9).view()).unwrap().iter().all(|&below| below < p + slack));
        }
    }
}

#[test]
fn normal_noise_loses_next_to_nothing() {
    let rows = NORMAL.rows(20_000, 1);
    let ours =
        applied(&NORMAL.calibrator(1000, 0), &rows).distribution.log_density(&rows.data.targets).unwrap();
    let truth = -0.5 * (values(&rows) - rows.raw.mean().column(0)).pow2().mean().unwrap() - 0.918_938_5;
    assert!(truth - ours.iter().sum::<f64>() / 20_000.0 < 0.02);
}

#[test]
fn a_support_is_inferred_from_piles_and_from_zero_but_not_from_extremes() {
    let support = |value: fn(f64) -> f64, bounds| {
        let mut rows = NORMAL.rows(400, 0);
        let values = rows.data.features.values().iter().map(|&x| value(x.into())).collect();
        rows.data.targets = Targets::Values { values, columns: 1 };
        calibrator(rows, bounds).map(|calibrator| calibrator.supports()[0].to_string())
    };
    let inferred = |value| support(value, None).unwrap();
    assert_eq!(inferred(|x| 50.0 + 10.0 * x), "numbers with no bound");
    assert_eq!(inferred(|x| 0.5 + 10.0 * x), "numbers from 0 up");
    assert_eq!(inferred(|x| 50.0 + 10.0 * x.powi(4)), "numbers from 0 up");
    assert_eq!(inferred(|x| (50.0 + 10.0 * x).min(59.5)), "numbers up to 59.5");
    assert_eq!(inferred(|x| (500.0 + 40.0 * x).floor()), "whole numbers with no bound");
    assert_eq!(inferred(|x| 0.02 + 0.9 * x), "numbers from 0 to 1");
    assert_eq!(support(|x| 10.0 * x, "-inf,20".parse().ok()).unwrap(), "numbers up to 20");
    assert!(
        support(|x| 10.0 * x, "0,5".parse().ok()).unwrap_err().to_string().contains("--bounds allows only")
    );
}

/// `total`, `lower` and `upper`.
fn total(prediction: &Prediction, groups: Option<&[u64]>) -> [f64; 3] {
    let mut totals = Totals::new(0, 0);
    totals.add(prediction, &vec![0; prediction.rows()], groups, &runner()).unwrap();
    let columns = Totals::columns(&[totals], &["y".into()], 0.95).unwrap();
    [1, 2, 3].map(|at| {
        if let ColumnValues::Numbers(values) = &columns[at].values { values[0] } else { unreachable!() }
    })
}

#[test]
fn a_total_has_independent_noise_and_a_shared_error() {
    // The sum of m rows, around a mean from n, has the variance m(1 + m/n).
    let calibrator = NORMAL.calibrator(1000, 0);
    for count in [10, 2000] {
        let [total, lower, upper] = total(&applied(&calibrator, &NORMAL.rows(count, 1)), None);
        let ratio = (upper - lower) / (3.92 * (count as f64 * (1.0 + count as f64 / 1000.0)).sqrt());
        assert!((ratio - 1.0).abs() < 0.1 && (lower..upper).contains(&total), "{count} rows: {ratio}");
    }
}

#[test]
fn rows_of_one_group_share_more() {
    // Half of the variance belongs to groups of 10, so their sums have 5.5 times the variance of independent rows'.
    let (mut rows, effects) = (NORMAL.rows(3000, 0), crate::normals(300, 7));
    let values =
        values(&rows).iter().enumerate().map(|(row, value)| value + f64::from(effects[row / 10])).collect();
    rows.data.targets = Targets::Values { values, columns: 1 };
    rows.data.dependence = Dependence::Groups((0..3000).map(|row| row / 10).collect());
    let prediction = applied(&calibrator(rows, None).unwrap(), &NORMAL.rows(50, 1));
    let groups = Vec::from_iter((0..50).map(|row| row / 10));
    let [apart, together] = [None, Some(&groups[..])]
        .map(|groups| total(&prediction, groups))
        .map(|[_, lower, upper]| upper - lower);
    assert!(((together / apart).powi(2) / 5.5 - 1.0).abs() < 0.25, "{together} against {apart}");
}

#[test]
fn a_drifting_series_gets_wider_intervals() {
    let mut rows = NORMAL.rows(800, 0);
    let drifting = values(&rows)
        .iter()
        .enumerate()
        .map(|(row, value)| value + if row >= 700 { 2.0 } else { 0.0 })
        .collect();
    rows.data.targets = Targets::Values { values: drifting, columns: 1 };
    let mut timed = rows.clone();
    timed.data.dependence = Dependence::Time((0..800).map(f64::from).collect());
    let variance = |rows| {
        applied(&calibrator(rows, None).unwrap(), &NORMAL.rows(100, 1)).distribution.moments().total().sum()
    };
    assert!(variance(timed) > 2.5 * variance(rows));
}
