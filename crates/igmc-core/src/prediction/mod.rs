//! What every method returns: a distribution for each row.

mod class_draws;
mod columns;
mod dirichlet;
mod distribution;
mod marginal;
mod mixture;
mod observation;
mod ranks;
mod raw;
mod rows;
mod samples;
mod sets;
mod shaped;
mod support;
mod total;

pub use class_draws::ClassDraws;
pub use columns::{
    Column, ColumnSettings, ColumnValues, DEFAULT_LEVEL, check_level, find_class, tail_probabilities,
};
pub use dirichlet::Dirichlet;
pub use distribution::{Distribution, Moments};
pub(crate) use marginal::Component;
pub use mixture::Mixture;
use ndarray::{ArrayView1, Axis};
use rand::RngExt;
pub use ranks::{NoveltyCalibration, Ranks};
pub use raw::{Raw, RawNumber, RawOutputs};
pub use samples::Samples;
use serde::{Deserialize, Serialize};
pub use sets::SetCalibration;
pub use shaped::Shaped;
pub(crate) use shaped::{COMPONENTS, Cell, Law};
pub(crate) use support::normal_mass;
pub use support::{Logarithm, Support, Warp};
pub use total::{Covariation, Totals};

use crate::random::Generator;
use crate::{Error, Result};

/// The predictive distributions of some rows, and how familiar each row is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The distributions themselves.
    pub distribution: Distribution,
    /// Per row, the method's best score for "unlike the training data"; larger is stranger.
    pub strangeness: Option<Vec<f64>>,
    /// Per row, the fraction of held-out training rows that are less strange.
    pub novelty: Option<Vec<f64>>,
    /// What turns class probabilities into sets of labels.
    pub set_calibration: Option<SetCalibration>,
    /// How the errors of numbers move together, for [`Totals`].
    #[serde(default)]
    pub covariation: Option<Covariation>,
}

/// What to order rows by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum SortKey {
    /// Epistemic variance: the rows most worth labelling next
    #[default]
    #[cfg_attr(feature = "cli", value(alias = "epistemic_var"))]
    Epistemic,
    /// Aleatoric variance: the most ambiguous rows
    #[cfg_attr(feature = "cli", value(alias = "aleatoric_var"))]
    Aleatoric,
    /// Total variance: the rows most likely to be wrong
    #[cfg_attr(feature = "cli", value(alias = "total_var"))]
    Total,
    /// The epistemic share of the variance
    #[cfg_attr(feature = "cli", value(alias = "epistemic_share"))]
    Share,
    /// The rows least like the training data
    Novelty,
}

impl Prediction {
    /// Distributions alone, with no score of familiarity and no sets.
    pub fn new(distribution: impl Into<Distribution>) -> Self {
        Self {
            distribution: distribution.into(),
            strangeness: None,
            novelty: None,
            set_calibration: None,
            covariation: None,
        }
    }

    /// Adds each row's score for "unlike the training data".
    pub fn with_strangeness(self, strangeness: Vec<f64>) -> Self {
        Self { strangeness: Some(strangeness), ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.distribution.rows()
    }

    /// Fails unless the parts agree in size and every value is in its range.
    pub fn check(&self) -> Result<()> {
        self.distribution.check()?;
        for (name, scores) in [("strangeness", &self.strangeness), ("novelty", &self.novelty)] {
            let Some(scores) = scores else { continue };
            if scores.len() != self.rows() {
                let (count, rows) = (scores.len(), self.rows());
                return Err(Error::Data(format!("there are {count} {name} scores for {rows} rows")));
            }
            if let Some(row) = scores.iter().position(|score| score.is_nan()) {
                return Err(Error::Data(format!("row {}: the {name} score is not a number", row + 1)));
            }
        }
        match (self.set_calibration.as_ref().map(SetCalibration::classes), self.distribution.outputs()) {
            (Some(classes), outputs) if classes != outputs => {
                Err(Error::Data(format!("the sets are calibrated for {classes} classes, not {outputs}")))
            }
            _ => Ok(()),
        }
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |scores: &Vec<f64>| rows.iter().map(|&row| scores[row]).collect();
        Self {
            distribution: self.distribution.select(rows),
            strangeness: self.strangeness.as_ref().map(pick),
            novelty: self.novelty.as_ref().map(pick),
            set_calibration: self.set_calibration.clone(),
            covariation: self.covariation.as_ref().map(|shared| Covariation {
                loadings: rows::select(&shared.loadings, rows),
                within_group: shared.within_group.clone(),
            }),
        }
    }

    /// The rows of predictions by one model, one after another. Scores that any part lacks are dropped.
    pub fn concatenate(parts: Vec<Self>) -> Result<Self> {
        let join = |scores: fn(&Self) -> Option<&[f64]>| {
            parts.iter().map(scores).collect::<Option<Vec<_>>>().map(|scores| scores.concat())
        };
        let shared = parts.iter().map(|part| part.covariation.as_ref()).collect::<Option<Vec<_>>>();
        let covariation = shared.and_then(|shared| {
            let loadings = Vec::from_iter(shared.iter().map(|part| part.loadings.view()));
            let loadings = ndarray::concatenate(Axis(0), &loadings).ok()?;
            Some(Covariation { loadings, within_group: shared[0].within_group.clone() })
        });
        Ok(Self {
            covariation,
            strangeness: join(|part| part.strangeness.as_deref()),
            novelty: join(|part| part.novelty.as_deref()),
            set_calibration: parts.first().and_then(|part| part.set_calibration.clone()),
            distribution: Distribution::concatenate(
                parts.into_iter().map(|part| part.distribution).collect(),
            )?,
        })
    }

    /// Each row's value of `key`. Variances are summed over classes; several targets, whose units differ,
    /// each count in proportion to their own mean total variance.
    pub fn scores(&self, key: SortKey) -> Result<Vec<f64>> {
        self.scores_beside(self, key)
    }

    /// The same with the mean total variances of `others`, so that the scores of both can be compared.
    pub fn scores_beside(&self, others: &Self, key: SortKey) -> Result<Vec<f64>> {
        let variance = |part: fn(Moments) -> Option<ndarray::Array2<f64>>| {
            let moments = self.distribution.moments();
            let several_targets = !self.distribution.is_classification() && self.distribution.outputs() > 1;
            let units =
                several_targets.then(|| others.distribution.moments().total().mean_axis(Axis(0))).flatten();
            let mut variance = part(moments)?;
            if let Some(units) = units {
                variance /= &units.mapv(|unit| unit.max(f64::MIN_POSITIVE));
            }
            Some(variance.sum_axis(Axis(1)).to_vec())
        };
        let scores = match key {
            SortKey::Epistemic => variance(|moments| moments.epistemic),
            SortKey::Aleatoric => variance(|moments| Some(moments.aleatoric)),
            SortKey::Total => variance(|moments| Some(moments.total())),
            SortKey::Share => self.distribution.epistemic_share(),
            SortKey::Novelty => self.strangeness.clone().or_else(|| self.novelty.clone()),
        };
        let missing = if key == SortKey::Novelty { "novelty" } else { "epistemic part" };
        scores.ok_or_else(|| {
            Error::Setting(format!(
                "this method gives no {missing} to sort by; sort by `total`, or fit with the method `igmc`"
            ))
        })
    }

    /// The row numbers from the largest value of `key` to the smallest. Ties keep their order.
    pub fn ranking(&self, key: SortKey) -> Result<Vec<usize>> {
        let scores = self.scores(key)?;
        let known = |row: usize| scores[row].max(f64::NEG_INFINITY);
        let mut rows: Vec<usize> = (0..scores.len()).collect();
        rows.sort_by(|&left, &right| known(right).total_cmp(&known(left)));
        Ok(rows)
    }
}

/// The class of greatest probability; of equals, the first.
pub fn likeliest(probabilities: ArrayView1<f64>) -> usize {
    let better = |best: (usize, f64), (class, &p): (usize, &f64)| if p > best.1 { (class, p) } else { best };
    probabilities.iter().enumerate().fold((0, f64::NEG_INFINITY), better).0
}

/// Fails unless `probabilities`, which belong to `row`, are a distribution over classes.
pub(crate) fn check_probabilities(row: usize, probabilities: ArrayView1<f64>) -> Result<()> {
    let sum = probabilities.sum();
    // Loose enough for half-precision softmax outputs, and still far from logits or percentages.
    if (sum - 1.0).abs() <= 1e-2 && probabilities.fold(true, |all, &p| all & (p >= 0.0)) {
        return Ok(());
    }
    let least = probabilities.fold(0.0, |least, p| p.min(least));
    let fault = if least < 0.0 { format!("include {least}") } else { format!("sum to {sum}") };
    Err(Error::Data(format!(
        "row {}: the class probabilities {fault}; they must be at least 0 and sum to 1 (apply softmax to logits)",
        row + 1
    )))
}

/// Fails unless `weights` are a distribution over `count` draws or components.
fn check_weights(weights: &[f64], count: usize) -> Result<()> {
    let sum: f64 = weights.iter().sum();
    if weights.len() == count && (sum - 1.0).abs() <= 1e-6 && weights.iter().all(|&weight| weight >= 0.0) {
        return Ok(());
    }
    let given = weights.len();
    Err(Error::Data(format!(
        "{count} draws need as many weights, each at least 0, that sum to 1; there are {given} that sum to {sum}"
    )))
}

/// The weighted mean and variance of `values`. Identical values give exactly that value and 0.
fn mean_and_variance(values: ArrayView1<f64>, weights: &[f64]) -> (f64, f64) {
    let first = values[0];
    let mean =
        first + values.iter().zip(weights).map(|(value, weight)| weight * (value - first)).sum::<f64>();
    (mean, values.iter().zip(weights).map(|(value, weight)| weight * (value - mean).powi(2)).sum())
}

/// The place of one of some `weights`, drawn in proportion to them. They sum to 1.
fn pick(mut weights: impl ExactSizeIterator<Item = f64>, generator: &mut Generator) -> usize {
    let (mut left, last): (f64, _) = (generator.random(), weights.len() - 1);
    let reached = |weight: f64| {
        left -= weight;
        left < 0.0
    };
    weights.position(reached).unwrap_or(last)
}
