//! The figures of a batch: those to expect from its predictions, and the real ones where there are labels.

use super::record::{doubts, estimated, from_losses, is_additive, losses, stated_losses};
use super::{TrackRecord, UNFAMILIAR};
use crate::data::Targets;
use crate::metrics::{Metric, MetricSettings, Metrics, Score, Scores};
use crate::prediction::{Prediction, tail_probabilities};
use crate::{Result, Runner};

/// A batch's predictions so far, in room that does not grow with them.
#[derive(Clone, Debug)]
pub struct Outlook<'a> {
    record: &'a TrackRecord,
    classes: bool,
    level: f64,
    rows: usize,
    /// Figure × target: the sum of the expected losses.
    losses: Vec<f64>,
    /// The sums of the expected coverage, and of the set size or the width.
    regions: [f64; 2],
    /// The rows that have a novelty, and those that are unfamiliar.
    novelties: [usize; 2],
    labelled: usize,
    /// Each real figure, as a mean loss for each target.
    real: Vec<(Metric, Vec<Score>)>,
    /// For two classes: expected, and real.
    rankings: [Ranking; 2],
}

impl<'a> Outlook<'a> {
    /// An empty batch, for a model of classes or of numbers. `level` is that of its sets or intervals.
    pub fn new(record: &'a TrackRecord, classes: bool, level: f64) -> Self {
        let losses = vec![0.0; record.factors(0.0).len()];
        let (regions, novelties, real, rankings) = Default::default();
        Self { record, classes, level, rows: 0, losses, regions, novelties, labelled: 0, real, rankings }
    }

    /// Adds the predictions of some rows.
    pub fn add(&mut self, prediction: &Prediction) {
        self.rows += prediction.rows();
        let metrics = estimated(self.classes);
        let targets = self.losses.len() / metrics.len();
        for (stated, doubt) in stated_losses(prediction).outer_iter().zip(doubts(prediction)) {
            for (at, (sum, factor)) in self.losses.iter_mut().zip(self.record.factors(doubt)).enumerate() {
                let additive = is_additive(metrics[at / targets], self.classes);
                *sum += if additive { stated[at] + factor } else { stated[at] * factor };
            }
        }
        if let Some(novelty) = &prediction.novelty {
            self.novelties[0] += novelty.len();
            self.novelties[1] += novelty.iter().filter(|&&novelty| novelty > UNFAMILIAR).count();
        }
        if let [Some(lower), Some(upper)] =
            tail_probabilities(self.level).map(|p| Some(prediction.distribution.quantile(p)?.sum()))
        {
            self.regions[0] += self.level * prediction.rows() as f64;
            self.regions[1] += (upper - lower) / targets as f64;
            return;
        }
        let mean = prediction.distribution.mean();
        if let Some(calibration) = &prediction.set_calibration {
            for (p, _) in mean.iter().zip(calibration.sets(mean.view(), self.level)).filter(|(_, held)| *held)
            {
                self.regions = [self.regions[0] + p, self.regions[1] + 1.0];
            }
        }
        if mean.ncols() == 2 {
            mean.column(1).iter().for_each(|&p| self.rankings[0].add(p, p));
        }
    }

    /// Adds the truth of some of those rows, unless the model knows none of their labels.
    pub fn add_truth(&mut self, prediction: &Prediction, targets: &Targets, runner: &Runner) -> Result<()> {
        if matches!(targets, Targets::Classes { labels, count } if labels.iter().all(|&label| label as usize >= *count))
        {
            return Ok(());
        }
        let settings = MetricSettings { level: self.level, ..MetricSettings::default() };
        let metrics = Metrics::new(prediction, targets, &settings, runner)?;
        let losses = |&metric: &Metric| Some((metric, losses(&metrics, metric, self.classes)?));
        let regions = [Metric::Coverage, Metric::SetSize, Metric::Width];
        let real: Vec<_> = estimated(self.classes).iter().chain(&regions).filter_map(losses).collect();
        self.join(metrics.rows, &real);
        if let Targets::Classes { labels, count: 2 } = targets {
            let mean = prediction.distribution.mean();
            let known = mean.column(1).into_iter().zip(labels).filter(|(_, label)| **label < 2);
            known.for_each(|(&p, &label)| self.rankings[1].add(p, f64::from(label)));
        }
        Ok(())
    }

    fn join(&mut self, rows: usize, real: &[(Metric, Vec<Score>)]) {
        if self.labelled == 0 {
            self.real = real.to_vec();
        } else {
            for ((_, own), (_, more)) in self.real.iter_mut().zip(real) {
                own.iter_mut()
                    .zip(more)
                    .for_each(|(own, more)| *own = Score::join([&*own, more].into_iter()));
            }
        }
        self.labelled += rows;
    }

    /// Adds the rows of another batch of the same model.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.losses.iter_mut().zip(&other.losses).for_each(|(sum, more)| *sum += more);
        self.regions = [0, 1].map(|at| self.regions[at] + other.regions[at]);
        self.novelties = [0, 1].map(|at| self.novelties[at] + other.novelties[at]);
        self.join(other.labelled, &other.real);
        self.rankings.iter_mut().zip(&other.rankings).for_each(|(own, other)| own.merge(other));
    }

    /// The share of rows with a novelty above [`UNFAMILIAR`].
    pub fn unfamiliar(&self) -> Option<f64> {
        let [rows, unfamiliar] = self.novelties;
        (rows > 0).then(|| unfamiliar as f64 / rows as f64)
    }

    /// Whether clearly more rows are unfamiliar than ordinary ones would be.
    pub fn is_unfamiliar(&self) -> bool {
        /// Novelty is ranked against the predictions of part of a model, so a gap below this is never called real.
        const SLACK: f64 = 0.1;
        let inverse_rows = 1.0 / self.rows as f64 + 1.0 / self.record.rows as f64;
        let error = (UNFAMILIAR * (1.0 - UNFAMILIAR) * inverse_rows).sqrt();
        self.unfamiliar().is_some_and(|share| share > 1.0 - UNFAMILIAR + SLACK.max(4.0 * error))
    }

    /// The figures to expect if the target depends on the inputs as it did. Each standard error is that of the gap to
    /// the real figure: the luck of these rows and of the held-out ones.
    pub fn expected(&self) -> Scores {
        let (metrics, rows) = (estimated(self.classes), self.rows as f64);
        let luck = (1.0 + self.record.rows as f64 / rows).sqrt();
        let sums = self.losses.chunks(self.losses.len() / metrics.len());
        let figure = |((&metric, sums), held_out): ((&Metric, &[f64]), &super::Figure)| {
            let each: Vec<Score> = sums.iter().map(|sum| Score::new(sum / rows, None)).collect();
            let value = from_losses(metric, each.iter()).value;
            let error = match metric {
                Metric::Accuracy => {
                    (value * (1.0 - value) / self.record.rows as f64).sqrt().max(held_out.standard_error)
                }
                _ if is_additive(metric, self.classes) || held_out.value == 0.0 => held_out.standard_error,
                _ => held_out.standard_error * value / held_out.value,
            };
            (metric, Score::new(value, Some(error * luck)))
        };
        let mut scores: Vec<_> = metrics.iter().zip(sums).zip(&self.record.figures).map(figure).collect();
        let [coverage, size] = self.regions.map(|sum| sum / rows);
        if coverage > 0.0 {
            let error = (coverage * (1.0 - coverage).max(0.0) / self.record.rows as f64).sqrt() * luck;
            scores.push((Metric::Coverage, Score::new(coverage.min(1.0), Some(error))));
            scores.push((if self.classes { Metric::SetSize } else { Metric::Width }, Score::new(size, None)));
        }
        Scores::of(scores.into_iter().chain(self.rankings[0].auroc()))
    }

    /// The number of rows that had labels, and their figures.
    pub fn real(&self) -> Option<(usize, Scores)> {
        let figure = |(metric, losses): &(Metric, Vec<Score>)| (*metric, from_losses(*metric, losses.iter()));
        let scores = self.real.iter().map(figure).chain(self.rankings[1].auroc());
        (self.labelled > 0).then(|| (self.labelled, Scores::of(scores)))
    }
}

/// The rows of each of two classes, in fine bins of the log-odds.
#[derive(Clone, Debug, Default)]
struct Ranking(Vec<[f64; 2]>);

impl Ranking {
    const BINS: usize = 1024;
    const REACH: f64 = 16.0;

    /// A row that was given the probability `p` of the second class, and belongs to it by `share`.
    fn add(&mut self, p: f64, share: f64) {
        self.0.resize(Self::BINS, [0.0; 2]);
        let place = ((p / (1.0 - p).max(0.0)).ln() / Self::REACH + 1.0) / 2.0 * Self::BINS as f64;
        let bin = &mut self.0[(place as usize).min(Self::BINS - 1)];
        *bin = [bin[0] + 1.0 - share, bin[1] + share];
    }

    fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), [0.0; 2]);
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| *own = [own[0] + other[0], own[1] + other[1]]);
    }

    /// With DeLong's standard error.
    fn auroc(&self) -> Option<(Metric, Score)> {
        let side = |own: usize| {
            let column = |class: usize| self.0.iter().map(|bin| bin[class]).collect::<Vec<f64>>();
            let (weights, ranks) = (column(own), super::profile::mid_ranks(&column(1 - own)));
            let rows: f64 = weights.iter().sum();
            let moment =
                |power| weights.iter().zip(&ranks).map(|(w, rank)| w * rank.powi(power)).sum::<f64>() / rows;
            (rows > 0.0).then(|| (moment(1), (moment(2) - moment(1).powi(2)).max(0.0) / rows))
        };
        let ((_, first), (value, second)) = (side(0)?, side(1)?);
        Some((Metric::Auroc, Score::new(value, Some((first + second).sqrt()))))
    }
}
