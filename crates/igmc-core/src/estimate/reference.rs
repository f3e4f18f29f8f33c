//! The two answers that the paper compares with: Hoeffding's bound and the Bayesian posterior.

use serde::{Deserialize, Serialize};

use super::{Range, Sample};
use crate::prediction::tail_probabilities;
use crate::special::{Beta, Gamma, StudentT};

/// The interval x̄ ± R √(ln(2 / α) / 2M), cut to the range.
pub(super) fn hoeffding(sample: &Sample, Range { low, high }: Range, level: f64) -> Range {
    let reach = (high - low) * ((2.0 / (1.0 - level)).ln() / (2.0 * sample.rows() as f64)).sqrt();
    let mean = sample.moments()[0].mean;
    Range { low: (mean - reach).max(low), high: (mean + reach).min(high) }
}

/// The Bayesian posterior of the mean, under a conjugate prior.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "distribution", rename_all = "snake_case")]
pub enum Conjugate {
    /// Of a probability.
    Beta {
        /// Successes, with the prior's.
        a: f64,
        /// Failures, with the prior's.
        b: f64,
    },
    /// Of a Poisson mean.
    Gamma {
        /// Events, with the prior's.
        shape: f64,
        /// Rows.
        rate: f64,
    },
    /// Of an exponential mean.
    InverseGamma {
        /// Rows.
        shape: f64,
        /// Their sum.
        scale: f64,
    },
    /// Of a normal mean.
    StudentT {
        /// The degrees of freedom.
        dof: f64,
        /// The sample mean.
        location: f64,
        /// Its standard error.
        scale: f64,
    },
}

impl Conjugate {
    /// The probability that the mean is at most `value`.
    pub fn cdf(&self, value: f64) -> f64 {
        match *self {
            Self::Beta { a, b } => Beta::new(a, b).cdf(value.clamp(0.0, 1.0)),
            Self::Gamma { .. } | Self::InverseGamma { .. } if value <= 0.0 => 0.0,
            Self::Gamma { shape, rate } => Gamma::new(shape).cdf(value * rate),
            Self::InverseGamma { shape, scale } => 1.0 - Gamma::new(shape).cdf(scale / value),
            Self::StudentT { dof, location, scale } => StudentT::new(dof).cdf((value - location) / scale),
        }
    }

    /// The value with `probability` of the posterior below it.
    pub fn quantile(&self, probability: f64) -> f64 {
        match *self {
            Self::Beta { a, b } => Beta::new(a, b).quantile(probability),
            Self::Gamma { shape, rate } => Gamma::new(shape).quantile(probability) / rate,
            Self::InverseGamma { shape, scale } => scale / Gamma::new(shape).quantile(1.0 - probability),
            Self::StudentT { dof, location, scale } => {
                location + scale * StudentT::new(dof).quantile(probability)
            }
        }
    }

    /// The equal-tailed interval that holds `level` of the posterior.
    pub fn interval(&self, level: f64) -> Range {
        let [low, high] = tail_probabilities(level).map(|probability| self.quantile(probability));
        Range { low, high }
    }
}
