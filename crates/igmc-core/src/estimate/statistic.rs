//! What is estimated.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::Population;
use super::population::Weighted;
use crate::{Error, Result};

/// A function of the completed sample, row × column, that does not depend on the order of its rows.
///
/// In the limit it is given a large, equally weighted sample that stands for the population.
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
