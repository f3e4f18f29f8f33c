//! How good predictions are, each figure with its standard error.
//!
//! Predictions made by another tool are scored the same way once they are wrapped:
//!
//! ```
//! use igmc_core::data::Targets;
//! use igmc_core::metrics::{Metric, MetricSettings, Metrics};
//! use igmc_core::prediction::{ClassDraws, Prediction};
//!
//! let prediction = Prediction::new(ClassDraws::point(ndarray::array![[0.9, 0.1], [0.6, 0.4]]));
//! let labels = Targets::Classes { labels: vec![0, 1], count: 2 };
//! let runner = igmc_core::Runner::new(None)?;
//! let metrics = Metrics::new(&prediction, &labels, &MetricSettings::default(), &runner)?;
//! assert_eq!(metrics.scores.value(Metric::Accuracy), Some(0.5));
//! # Ok::<(), igmc_core::Error>(())
//! ```
//!
//! A tool that gives only intervals or sets is scored by [`interval_scores`] or [`set_scores`].

mod baseline;
mod classification;
mod regression;
mod risk;
mod score;
mod separation;
mod shortfall;

pub use baseline::Baseline;
pub use classification::set_scores;
pub use regression::interval_scores;
pub use risk::RiskPoint;
pub use score::{Metric, Score, Scores};
pub use separation::separation;
use serde::{Deserialize, Serialize};
pub use shortfall::{Shortfall, shortfalls};

use crate::data::Targets;
use crate::error::check_range;
use crate::prediction::{DEFAULT_LEVEL, Prediction, check_level};
use crate::{Error, Result, Runner};

const DEFAULT_BINS: usize = 15;
const MOST_BINS: usize = 1000;

/// How to score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct MetricSettings {
    /// The probability that each interval or set should cover
    #[cfg_attr(feature = "cli", arg(long, default_value_t = DEFAULT_LEVEL))]
    pub level: f64,
    /// Equal bins of confidence for the calibration error and the reliability diagram
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = DEFAULT_BINS))]
    pub bins: usize,
}

impl Default for MetricSettings {
    fn default() -> Self {
        Self { level: DEFAULT_LEVEL, bins: DEFAULT_BINS }
    }
}

impl MetricSettings {
    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        check_range("bins", self.bins, 1..=MOST_BINS)?;
        check_level(self.level)
    }
}

/// Everything measured on one set of predictions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The number of rows scored.
    pub rows: usize,
    /// The level of the intervals or sets.
    pub level: f64,
    /// The figures for all rows. With several targets, each is the mean of theirs.
    #[serde(flatten)]
    pub scores: Scores,
    /// What the NLL is of.
    pub nll_of: Likelihood,
    /// Rows whose label is none of the predicted classes. They count as wrong and uncovered, and are left
    /// out of the NLL, which they would make infinite.
    pub unseen_labels: usize,
    /// The figures of each class or target.
    #[serde(skip)]
    pub outputs: Vec<OutputScores>,
    /// The curves of all classes together, or of each target.
    pub curves: Vec<Curves>,
}

/// What a negative log-likelihood is of. Only those of one kind can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// The probability of a class, or of a whole number.
    Probability,
    /// A density, in the target's units.
    Density,
    /// The probability of a value on a bound, and a density elsewhere.
    Mixed,
}

/// The figures of one target, or of the rows of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OutputScores {
    /// The number of rows. A class with none has no figures.
    pub rows: usize,
    /// The figures.
    #[serde(flatten)]
    pub scores: Scores,
}

/// What the plots of an evaluation show.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Curves {
    /// Accuracy against confidence, or the coverage of central intervals against their level.
    pub reliability: Vec<ReliabilityPoint>,
    /// The error of the surest rows, as more are kept.
    pub risk_coverage: Vec<RiskPoint>,
}

/// One point of a reliability diagram.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ReliabilityPoint {
    /// The mean confidence of a bin, or the level of an interval.
    pub stated: f64,
    /// How often the prediction was right, or the interval covered.
    pub observed: f64,
    /// The number of rows behind the point.
    pub rows: usize,
}

impl Metrics {
    /// Scores `prediction` against the truth. A label past the last class is one that the model never saw.
    pub fn new(
        prediction: &Prediction,
        targets: &Targets,
        settings: &MetricSettings,
        runner: &Runner,
    ) -> Result<Self> {
        Ok(Self::measure(prediction, targets, settings, false, runner)?.updated(Score::unpaired))
    }

    /// Like [`new`](Self::new), but keeps each row's part in each figure, so that [`Score::differs_from`]
    /// can pair them. Given each row's cluster in `groups`, the standard errors allow for the clusters.
    pub fn paired(
        prediction: &Prediction,
        targets: &Targets,
        groups: Option<&[u32]>,
        settings: &MetricSettings,
        runner: &Runner,
    ) -> Result<Self> {
        let metrics = Self::measure(prediction, targets, settings, true, runner)?;
        let Some(groups) = groups else { return Ok(metrics) };
        metrics.clustered(groups)
    }

    /// [`paired`](Self::paired) figures with standard errors that allow for each row's cluster.
    pub fn clustered(self, groups: &[u32]) -> Result<Self> {
        check_rows(self.rows, groups.len())?;
        Ok(self.updated(|score| score.clustered(groups)))
    }

    fn measure(
        prediction: &Prediction,
        targets: &Targets,
        settings: &MetricSettings,
        paired: bool,
        runner: &Runner,
    ) -> Result<Self> {
        settings.check()?;
        check_rows(prediction.rows(), targets.rows())?;
        prediction.check()?;
        match (&prediction.distribution, targets) {
            (distribution, Targets::Classes { labels, .. }) if distribution.is_classification() => {
                classification::evaluate(prediction, labels, settings, paired, runner)
            }
            (distribution, Targets::Values { values, columns })
                if !distribution.is_classification() && *columns == distribution.outputs() =>
            {
                regression::evaluate(distribution, values, settings.level, paired, runner)
            }
            _ => Err(Error::Data(
                "class probabilities need a label for each row, and numbers a value for each target".into(),
            )),
        }
    }

    fn updated(mut self, change: impl Fn(Score) -> Score) -> Self {
        let parts = self.outputs.iter_mut().map(|output| &mut output.scores);
        parts.chain([&mut self.scores]).for_each(|scores| scores.update(&change));
        self
    }
}

fn check_rows(predictions: usize, truths: usize) -> Result<()> {
    if predictions != truths {
        return Err(Error::Data(format!("there are {predictions} predictions for {truths} rows")));
    }
    if predictions == 0 {
        return Err(Error::Data("there are no rows with a known target to score".into()));
    }
    Ok(())
}
