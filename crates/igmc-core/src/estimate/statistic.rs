//! What is estimated.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::population::Weighted;
use super::{Moments, Population, Sample};
use crate::random::stream;
use crate::{Error, Result};

/// A function of the completed sample, row × column, that does not depend on the order of its rows.
///
/// In the limit it is given a large, equally weighted sample that stands for the population, so
/// one that depends on the number of rows, such as a sum, is refused.
pub type StatisticFunction = Arc<dyn Fn(ArrayView2<'_, f64>) -> Result<f64> + Send + Sync>;

/// What is estimated. As text it is `mean`, `variance`, `median` or `quantile:Q`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Statistic {
    /// The mean.
    #[default]
    Mean,
    /// The variance.
    Variance,
    /// The smallest value with at least this share of the population at or below it.
    Quantile(f64),
    /// Your own. It is written as `function`, and cannot be read back.
    Function(StatisticFunction),
}

impl Statistic {
    /// The median.
    pub const MEDIAN: Self = Self::Quantile(0.5);

    /// Whether it follows from the mean and the variance.
    pub(super) fn is_moment(&self) -> bool {
        matches!(self, Self::Mean | Self::Variance)
    }

    /// Refuses a function that changes when every row is given twice. In the limit there is no number of rows.
    pub(super) fn check_ignores_size(&self, sample: &Sample) -> Result<()> {
        const TRIALS: u64 = 5;
        /// The change, over the posterior's deviation, that an allowance such as n − 1 for n stays well under.
        const HARMLESS: f64 = 0.02;
        let Self::Function(function) = self else { return Ok(()) };
        let (values, columns) =
            (if sample.has_rows() { sample.values() } else { &[0.0, 1.0] }, sample.columns());
        let size = stand_in_rows((values.len() / columns) as u64);
        let trial = |index: u64| {
            let weights: Vec<f64> =
                stream(0, "trials", index).sample_iter(Exp1).take(values.len() / columns).collect();
            let once = Weighted { values, columns, weights: None }.repeated(&weights, size);
            let twice = Array2::from_shape_fn((2 * size, columns), |(row, column)| once[[row / 2, column]]);
            Ok([function(once.view())?, function(twice.view())?])
        };
        let trials = (0..TRIALS).map(trial).collect::<Result<Vec<_>>>()?;
        let deviation = Moments::of_each(&trials, |[once, _]| *once).variance.sqrt();
        // A quantile that interpolates can change by chance in one trial, but not in most.
        let changes =
            |[once, twice]: &&[f64; 2]| (twice - once).abs() > HARMLESS * deviation + 1e-9 * once.abs();
        match trials.iter().filter(changes).nth(TRIALS as usize / 2) {
            Some([once, twice]) => Err(Error::Setting(format!(
                "the statistic depends on the number of rows: with every row given twice, it goes from {once:.4} to \
                 {twice:.4}. It is given {size} rows that stand for an endless population, not the {} observed. \
                 For a total, estimate the mean and multiply it",
                sample.rows()
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn of_population(&self, population: &dyn Population, observed: u64) -> Result<f64> {
        Ok(match self {
            Self::Mean => population.moments().mean,
            Self::Variance => population.moments().variance,
            Self::Quantile(probability) => population.quantile(*probability),
            Self::Function(function) => {
                let size = stand_in_rows(observed).min(1 << 16);
                let quantile = |(row, _)| population.quantile((row as f64 + 0.5) / size as f64);
                function(Array2::from_shape_fn((size, 1), quantile).view())?
            }
        })
    }

    /// Appends the statistic of each column, or the function's one value.
    pub(super) fn of_weighted(&self, rows: &Weighted<'_>, observed: u64, out: &mut Vec<f64>) -> Result<()> {
        let columns = 0..rows.columns;
        match (self, rows.weights) {
            (Self::Mean, _) => out.extend(columns.map(|column| rows.moments(column).mean)),
            (Self::Variance, _) => out.extend(columns.map(|column| rows.moments(column).variance)),
            (Self::Quantile(share), _) => out.extend(columns.map(|column| rows.quantile(column, *share))),
            (Self::Function(function), Some(weights)) => {
                out.push(function(rows.repeated(weights, stand_in_rows(observed)).view())?);
            }
            (Self::Function(function), None) => {
                let shape = (rows.values.len() / rows.columns, rows.columns);
                out.push(function(ArrayView2::from_shape(shape, rows.values).expect("whole rows"))?);
            }
        }
        Ok(())
    }
}

/// How many rows stand for a population. At eight to an observed row, rounding the weights adds 0.3% to
/// the posterior's variance.
fn stand_in_rows(observed: u64) -> usize {
    observed.saturating_mul(8).clamp(1 << 12, 1 << 25) as usize
}

impl FromStr for Statistic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let share = text.strip_prefix("quantile:").and_then(|share| share.parse::<f64>().ok());
        match (text, share) {
            ("mean", _) => Ok(Self::Mean),
            ("variance", _) => Ok(Self::Variance),
            ("median", _) => Ok(Self::MEDIAN),
            (_, Some(share)) if share > 0.0 && share < 1.0 => Ok(Self::Quantile(share)),
            _ => Err(Error::Setting(format!(
                "the statistic must be mean, variance, median or quantile:Q with Q between 0 and 1, not {text:?}"
            ))),
        }
    }
}

impl TryFrom<String> for Statistic {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Statistic> for String {
    fn from(statistic: Statistic) -> Self {
        statistic.to_string()
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean => f.write_str("mean"),
            Self::Variance => f.write_str("variance"),
            Self::Quantile(0.5) => f.write_str("median"),
            Self::Quantile(share) => write!(f, "quantile:{share}"),
            Self::Function(_) => f.write_str("function"),
        }
    }
}

impl fmt::Debug for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
