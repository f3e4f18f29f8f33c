//! How the model did on held-out rows, beside what it said of them.
//!
//! A calibrated prediction states its own expected loss: 1 less the top probability is the error rate, and the
//! variance is the squared error. The record keeps what each such statement was worth, in a few bands of doubt.

use ndarray::{Array2, Axis};

use super::{Deferral, sample};
use crate::data::Targets;
use crate::metrics::{Metric, MetricSettings, Metrics, Score, Scores};
use crate::prediction::Prediction;
use crate::{Error, Result, Runner};

/// More rows would cost a fit more time than they add to an estimate.
const MOST_ROWS: usize = 8192;
const MOST_BANDS: usize = 8;
const FEWEST_BAND_ROWS: usize = 200;
/// The least by which the bands' factors are taken to differ, as a fraction.
const BAND_SPREAD: f64 = 0.2;

/// The held-out performance of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackRecord {
    /// The number of held-out rows behind `figures`.
    pub rows: usize,
    /// Each figure that can be estimated, on those rows.
    pub figures: Vec<Figure>,
    /// From the surest rows to the least sure.
    pub bands: Vec<Band>,
    /// The thresholds for `--max-error`.
    pub deferral: Deferral,
}

/// A figure on the held-out rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    /// Its value.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
}

/// The held-out rows in one range of doubt.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    /// The greatest doubt in it. The last band has no end.
    pub doubt: f64,
    /// Figure × target: the real loss over the stated one. For a log density it is the difference.
    pub factors: Vec<f64>,
}

/// The figures that are estimated, in the order of [`TrackRecord::figures`].
pub(super) fn estimated(classes: bool) -> &'static [Metric] {
    use Metric::*;
    if classes { &[Accuracy, Nll, Brier] } else { &[Rmse, Mae, Nll, Crps] }
}

/// Per row, 1 less the top probability, or the geometric mean of the targets' predictive standard deviations.
pub(super) fn doubts(prediction: &Prediction) -> Vec<f64> {
    let distribution = &prediction.distribution;
    if distribution.is_classification() {
        return distribution.mean().outer_iter().map(|p| 1.0 - p.fold(0.0, |top, p| p.max(top))).collect();
    }
    let power = 0.5 / distribution.outputs() as f64;
    distribution
        .moments()
        .total()
        .outer_iter()
        .map(|row| row.iter().map(|v| v.powf(power)).product())
        .collect()
}

/// Row × (figure × target): the loss that each row states, or for numbers what it is in proportion to.
pub(super) fn stated_losses(prediction: &Prediction) -> Array2<f64> {
    let distribution = &prediction.distribution;
    let (metrics, outputs) = (estimated(distribution.is_classification()), distribution.outputs());
    if let Some(entropy) = distribution.entropy() {
        let (doubts, half) = (doubts(prediction), if outputs == 2 { 0.5 } else { 1.0 });
        let squares = distribution.mean().pow2().sum_axis(Axis(1));
        return Array2::from_shape_fn((doubts.len(), metrics.len()), |(row, at)| match metrics[at] {
            Metric::Accuracy => doubts[row],
            Metric::Nll => entropy[row],
            _ => half * (1.0 - squares[row]),
        });
    }
    let variance = distribution.moments().total();
    Array2::from_shape_fn((variance.nrows(), metrics.len() * outputs), |(row, at)| {
        let variance = variance[[row, at % outputs]].max(f64::MIN_POSITIVE);
        match metrics[at / outputs] {
            Metric::Rmse => variance,
            Metric::Nll => variance.ln() / 2.0,
            _ => variance.sqrt(),
        }
    })
}

/// A figure as the mean loss that it comes from: that of all classes together, or of each target.
pub(super) fn losses(metrics: &Metrics, metric: Metric, classes: bool) -> Option<Vec<Score>> {
    let loss = |scores: &Scores| {
        scores.get(metric).map(|score| match metric {
            Metric::Accuracy => score.mapped(1.0 - score.value, 1.0),
            Metric::Rmse => score.mapped(score.value.powi(2), 2.0 * score.value),
            _ => score.clone(),
        })
    };
    match classes {
        true => loss(&metrics.scores).map(|score| vec![score]),
        false => metrics.outputs.iter().map(|output| loss(&output.scores)).collect(),
    }
}

/// The inverse of [`losses`]. Targets are taken to err together, which overstates the standard error if anything.
pub(super) fn from_losses<'a>(metric: Metric, losses: impl Iterator<Item = &'a Score>) -> Score {
    let figure = |loss: &Score| match metric {
        Metric::Accuracy => loss.mapped((1.0 - loss.value).max(0.0), 1.0),
        Metric::Rmse => loss.mapped(loss.value.sqrt(), 0.5 / loss.value.sqrt().max(f64::MIN_POSITIVE)),
        _ => loss.clone(),
    };
    let each: Vec<Score> = losses.map(figure).collect();
    let (count, errors) =
        (each.len() as f64, each.iter().map(|score| score.standard_error).sum::<Option<f64>>());
    Score::new(each.iter().map(|score| score.value).sum::<f64>() / count, errors.map(|sum| sum / count))
}

/// What turns a stated loss into the real one, and its standard error: as a fraction of it, if it is a ratio.
fn factor((real, stated): &(Score, f64), additive: bool) -> (f64, f64) {
    let error = real.standard_error.unwrap_or(f64::INFINITY);
    match additive {
        true => (real.value - stated, error),
        false if *stated > 1e-300 && real.value > 0.0 => (real.value / stated, error / real.value),
        false if *stated > 1e-300 => (0.0, error / stated),
        false => (1.0, f64::INFINITY),
    }
}

/// The bands' factors, each drawn towards the `overall` one by its noise against how much they truly differ.
fn shrunk(bands: &[(f64, f64)], overall: f64, additive: bool) -> Vec<f64> {
    let gap = |own: f64| if additive { own - overall } else { (own - overall) / own.max(overall) };
    let excess = bands.iter().map(|&(own, error)| (gap(own).powi(2) - error * error).max(0.0));
    let spread = (excess.sum::<f64>() / bands.len() as f64).max(BAND_SPREAD * BAND_SPREAD);
    bands.iter().map(|(own, error)| overall + (own - overall) / (1.0 + error * error / spread)).collect()
}

/// Whether a stated loss is corrected by a difference and not by a ratio.
pub(super) fn is_additive(metric: Metric, classes: bool) -> bool {
    metric == Metric::Nll && !classes
}

impl TrackRecord {
    /// From calibrated predictions of rows that the model did not learn, and each row's group if they have any.
    pub fn new(
        prediction: &Prediction,
        targets: &Targets,
        groups: Option<&[u32]>,
        runner: &Runner,
    ) -> Result<Self> {
        prediction.check()?;
        if prediction.rows() == 0 || prediction.rows() != targets.rows() {
            return Err(Error::Data("a record needs rows, each with a prediction and a target".into()));
        }
        let (classes, doubts) = (prediction.distribution.is_classification(), doubts(prediction));
        let mut rows = sample(prediction.rows(), MOST_ROWS);
        rows.sort_by(|&left, &right| doubts[left].total_cmp(&doubts[right]));
        // Rows of equal doubt stay in one band.
        let wanted = (rows.len() / FEWEST_BAND_ROWS).clamp(1, MOST_BANDS);
        let end = |band: usize| {
            let last = rows[(band * rows.len() / wanted).max(1) - 1];
            rows.partition_point(|&row| doubts[row] <= doubts[last])
        };
        let mut ends = Vec::from_iter([0].into_iter().chain((1..=wanted).map(end)));
        ends.dedup();
        let (count, members) = (ends.len() - 1, |band: usize| &rows[ends[band]..ends[band + 1]]);
        // Band × (figure × target): the mean real loss, and the mean stated one.
        let measured = runner.map(count, |band| {
            let (own, truth) = (prediction.select(members(band)), targets.select(members(band)));
            let metrics = Metrics::new(&own, &truth, &MetricSettings::default(), runner)?;
            let real =
                estimated(classes).iter().flat_map(|&metric| losses(&metrics, metric, classes)).flatten();
            let stated = stated_losses(&own).sum_axis(Axis(0)) / own.rows() as f64;
            Ok(real.zip(stated).collect::<Vec<_>>())
        })?;
        let pooled = |at: usize| {
            let stated = (0..count).map(|band| measured[band][at].1 * members(band).len() as f64);
            (Score::join(measured.iter().map(|band| &band[at].0)), stated.sum::<f64>() / rows.len() as f64)
        };
        let overall: Vec<(Score, f64)> = (0..measured[0].len()).map(pooled).collect();
        let outputs = overall.len() / estimated(classes).len();
        // (Figure × target) × band.
        let factors = Vec::from_iter((0..overall.len()).map(|at| {
            let additive = is_additive(estimated(classes)[at / outputs], classes);
            let each = Vec::from_iter(measured.iter().map(|band| factor(&band[at], additive)));
            shrunk(&each, factor(&overall[at], additive).0, additive)
        }));
        let band = |band: usize| {
            let doubt = members(band).last().map_or(0.0, |&row| doubts[row]);
            Band { doubt, factors: factors.iter().map(|each| each[band]).collect() }
        };
        let figure = |(&metric, own): (&Metric, &[(Score, f64)])| {
            let score = from_losses(metric, own.iter().map(|(real, _)| real));
            Figure { value: score.value, standard_error: score.standard_error.unwrap_or(0.0) }
        };
        Ok(Self {
            rows: rows.len(),
            figures: estimated(classes).iter().zip(overall.chunks(outputs)).map(figure).collect(),
            bands: (0..count).map(band).collect(),
            deferral: Deferral::new(prediction, targets, groups),
        })
    }

    /// The held-out figures, for a model of classes or of numbers.
    pub fn scores(&self, classes: bool) -> Scores {
        let score = |figure: &Figure| Score::new(figure.value, Some(figure.standard_error));
        Scores::of(estimated(classes).iter().copied().zip(self.figures.iter().map(score)))
    }

    /// The factors for a row with this doubt.
    pub(super) fn factors(&self, doubt: f64) -> &[f64] {
        &self.bands[self.bands.partition_point(|band| band.doubt < doubt).min(self.bands.len() - 1)].factors
    }

    /// Whether what was read from a file suits a model of so many classes or targets.
    pub(crate) fn suits(&self, classes: bool, outputs: usize) -> bool {
        let (figures, targets) = (estimated(classes).len(), if classes { 1 } else { outputs });
        let sized = self.bands.iter().all(|band| band.factors.len() == figures * targets);
        sized && !self.bands.is_empty() && self.figures.len() == figures
    }
}
