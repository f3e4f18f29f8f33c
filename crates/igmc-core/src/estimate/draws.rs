//! A posterior, as draws.

use std::cmp::Ordering;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Moments;
use super::population::sum_of;
use crate::prediction::check_level;
use crate::{Error, Result};

/// Draws from a posterior: at least two, all finite, one for each chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<f64>", into = "Vec<f64>")]
pub struct Draws {
    values: Vec<f64>,
    sorted: OnceLock<Vec<f64>>,
}

/// The centre and the width of a posterior.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// The posterior mean.
    pub mean: f64,
    /// The posterior standard deviation.
    pub sd: f64,
    /// The posterior median.
    pub median: f64,
    /// The lower end of the equal-tailed interval.
    pub lower: f64,
    /// Its upper end.
    pub upper: f64,
}

impl Draws {
    /// The draws, in the order of their chains.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The draws, smallest first.
    pub fn sorted(&self) -> &[f64] {
        self.sorted.get_or_init(|| {
            let mut sorted = self.values.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            sorted
        })
    }

    /// Each draw less that of the same chain in `other`.
    pub(super) fn less(&self, other: &Self) -> Result<Self> {
        self.values.iter().zip(&other.values).map(|(own, other)| own - other).collect::<Vec<_>>().try_into()
    }

    /// The posterior mean.
    pub fn mean(&self) -> f64 {
        Moments::of_each(&self.values, |&value| value).mean
    }

    /// The posterior standard deviation.
    pub fn sd(&self) -> f64 {
        // Draws of a variance can be too large or small to square.
        let count = self.values.len() as f64;
        let share = count.recip();
        let scale = sum_of(&self.values, |value| share * value.abs()).max(f64::MIN_POSITIVE);
        let inverse = scale.recip();
        let variance = Moments::of_each(&self.values, |value| value * inverse).variance;
        scale * (variance * count / (count - 1.0)).sqrt()
    }

    /// The probability that the statistic is at most `value`: the CDF that Algorithm 1 returns.
    pub fn cdf(&self, value: f64) -> f64 {
        self.share(value, |draw| draw <= value)
    }

    /// The probability that the statistic is less than `value`.
    pub fn probability_below(&self, value: f64) -> f64 {
        self.share(value, |draw| draw < value)
    }

    /// The probability that the statistic is more than `value`.
    pub fn probability_above(&self, value: f64) -> f64 {
        // One pass is quicker than the sort that `cdf` keeps for many calls.
        let above = sum_of(&self.values, |&draw| f64::from(draw > value));
        if value.is_nan() { value } else { above / self.values.len() as f64 }
    }

    fn share(&self, value: f64, counts: impl Fn(f64) -> bool) -> f64 {
        let counted = self.sorted().partition_point(|&draw| counts(draw));
        if value.is_nan() { value } else { counted as f64 / self.values.len() as f64 }
    }

    /// The value with `probability` of the posterior below it.
    pub fn quantile(&self, probability: f64) -> Result<f64> {
        if !(0.0..=1.0).contains(&probability) {
            return Err(Error::Setting(format!("a probability must be from 0 to 1, not {probability}")));
        }
        let (index, fraction) = self.place(probability);
        Ok(between(self.sorted()[index], self.sorted()[index + 1], fraction))
    }

    /// The rank of the draw below a quantile, and how far the quantile lies towards the next.
    fn place(&self, probability: f64) -> (usize, f64) {
        // The k-th of N draws has k / (N + 1) below it on average, so few chains do not narrow an interval.
        let last = self.values.len() - 1;
        let position = (probability * (last + 2) as f64 - 1.0).clamp(0.0, last as f64);
        let index = (position as usize).min(last - 1);
        (index, position - index as f64)
    }

    /// The equal-tailed interval that holds `level` of the posterior.
    pub fn interval(&self, level: f64) -> Result<(f64, f64)> {
        self.spread(level).map(|spread| (spread.lower, spread.upper))
    }

    /// The mean, deviation, median and interval.
    pub fn spread(&self, level: f64) -> Result<Spread> {
        check_level(level)?;
        // Sorting would take longer than drawing did, so each quantile is selected from what the last one left.
        let (mut values, mut passed) = (self.values.clone(), 0);
        let [lower, median, upper] = [(1.0 - level) / 2.0, 0.5, (1.0 + level) / 2.0].map(|probability| {
            let (index, fraction) = self.place(probability);
            let order = |a: &f64, b: &f64| if a < b { Ordering::Less } else { (a > b).cmp(&false) };
            let (_, &mut below, above) = values[passed..].select_nth_unstable_by(index - passed, order);
            passed = index;
            between(below, *above.select_nth_unstable_by(0, order).1, fraction)
        });
        Ok(Spread { mean: self.mean(), sd: self.sd(), median, lower, upper })
    }
}

fn between(below: f64, above: f64, fraction: f64) -> f64 {
    (below + fraction * (above - below)).min(above)
}

impl PartialEq for Draws {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

impl TryFrom<Vec<f64>> for Draws {
    type Error = Error;

    fn try_from(values: Vec<f64>) -> Result<Self> {
        if let Some(chain) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::Diverged(format!(
                "the statistic of chain {} is {}",
                chain + 1,
                values[chain]
            )));
        }
        if values.len() < 2 {
            return Err(Error::Data(format!("a posterior needs at least 2 draws, not {}", values.len())));
        }
        Ok(Self { values, sorted: OnceLock::new() })
    }
}

impl From<Draws> for Vec<f64> {
    fn from(draws: Draws) -> Self {
        draws.values
    }
}
