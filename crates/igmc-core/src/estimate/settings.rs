//! The settings of an estimate. The command and Python both use this declaration.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Family, Statistic};
use crate::prediction::{DEFAULT_LEVEL, check_level};
use crate::{Error, Result};

const HALF_A_COUNT: f64 = 0.5;

/// How to estimate. Whatever is left unset is chosen from the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct EstimateSettings {
    /// The generative approach [default: chosen from the data]
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_name = "F"))]
    pub family: Option<Family>,
    /// What to estimate: mean, variance, median or quantile:Q
    #[cfg_attr(feature = "cli", arg(long, default_value_t))]
    pub statistic: Statistic,
    /// How many chains to run, each giving one draw [default: 200 to 10,000, by family]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub chains: Option<usize>,
    /// Stop each chain after H steps, which understates the uncertainty [default: the limit]
    #[cfg_attr(feature = "cli", arg(long, value_name = "H"))]
    pub depth: Option<u64>,
    /// Choose the chains and the depth so that the error bound is at most EPS
    #[cfg_attr(feature = "cli", arg(long, value_name = "EPS", allow_negative_numbers = true))]
    pub tolerance: Option<f64>,
    /// Pseudo-counts for each outcome; 0 plugs in the estimate, as the paper does
    #[cfg_attr(feature = "cli", arg(long, value_name = "A", default_value_t = HALF_A_COUNT, allow_negative_numbers = true))]
    pub prior: f64,
    /// A range that holds every possible value, which also gives Hoeffding's bound
    #[cfg_attr(feature = "cli", arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true))]
    pub range: Option<Range>,
    /// The group that the others are compared with [default: one called control, or the first]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", allow_hyphen_values = true))]
    pub control: Option<String>,
    /// The best group is the one with the lowest statistic
    #[cfg_attr(feature = "cli", arg(long))]
    pub lower_is_better: bool,
    /// Give the result even if the diagnostic fails
    #[cfg_attr(feature = "cli", arg(long))]
    pub unchecked: bool,
    /// The probability that an interval holds
    #[cfg_attr(feature = "cli", arg(long, default_value_t = DEFAULT_LEVEL, allow_negative_numbers = true))]
    pub level: f64,
    /// The same seed gives the same draws at any thread count
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 0))]
    pub seed: u64,
}

impl Default for EstimateSettings {
    fn default() -> Self {
        Self {
            family: None,
            statistic: Statistic::Mean,
            chains: None,
            depth: None,
            tolerance: None,
            prior: HALF_A_COUNT,
            range: None,
            control: None,
            lower_is_better: false,
            unchecked: false,
            level: DEFAULT_LEVEL,
            seed: 0,
        }
    }
}

impl EstimateSettings {
    /// Refuses settings that no sample could make valid.
    pub fn check(&self) -> Result<()> {
        const MOST_PRIOR: f64 = 1e12;
        check_level(self.level)?;
        let refuse = |message: String| Err(Error::Setting(message));
        if let Some(chains @ 0..=1) = self.chains {
            return refuse(format!("chains must be at least 2 to show any spread, not {chains}"));
        }
        if self.depth == Some(0) {
            return refuse("depth must be at least 1; leave it out for the limit".into());
        }
        if let Some(tolerance) =
            self.tolerance.filter(|tolerance| !tolerance.is_finite() || *tolerance <= 0.0)
        {
            return refuse(format!("tolerance must be a positive number, not {tolerance}"));
        }
        if !(0.0..=MOST_PRIOR).contains(&self.prior) {
            return refuse(format!("prior must be from 0 to {MOST_PRIOR:e}, not {}", self.prior));
        }
        if let Statistic::Quantile(_) = self.statistic {
            self.statistic.to_string().parse::<Statistic>()?;
        }
        match self.range {
            Some(Range { low, high }) if !(low < high && (high - low).is_finite()) => {
                refuse(format!("a range runs from a finite number to a larger one, not from {low} to {high}"))
            }
            _ => Ok(()),
        }
    }

    /// Whether the estimate is plugged in, as in the paper, in place of the posterior predictive.
    pub(super) fn plugs_in(&self) -> bool {
        self.prior == 0.0
    }
}

/// A closed range of values. It is serialised as a pair, and written `LOW,HIGH`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(f64, f64)", into = "(f64, f64)")]
pub struct Range {
    /// The smallest value.
    pub low: f64,
    /// The largest value.
    pub high: f64,
}

impl Range {
    pub(super) const UNIT: Self = Self { low: 0.0, high: 1.0 };
}

impl From<(f64, f64)> for Range {
    fn from((low, high): (f64, f64)) -> Self {
        Self { low, high }
    }
}

impl From<Range> for (f64, f64) {
    fn from(range: Range) -> Self {
        (range.low, range.high)
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |text: &str| text.trim().parse().ok();
        let ends = text.split_once(',').and_then(|(low, high)| number(low).zip(number(high)));
        ends.map(Self::from)
            .ok_or_else(|| Error::Setting(format!("a range is written like 0,100, not {text:?}")))
    }
}
