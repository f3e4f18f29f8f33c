//! Student's t distribution.

use super::Beta;

/// Student's t with location 0 and scale 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StudentT {
    degrees: f64,
    /// The distribution of ν/(ν + T²).
    beta: Beta,
    ln_density_at_zero: f64,
}

impl StudentT {
    /// The degrees of freedom must be positive; infinity gives the normal distribution.
    pub fn new(degrees_of_freedom: f64) -> Self {
        let degrees = degrees_of_freedom.min(1e30);
        let beta = Beta::new(degrees / 2.0, 0.5);
        Self { degrees, beta, ln_density_at_zero: -beta.ln_beta() - 0.5 * degrees.ln() }
    }

    /// The logarithm of the density.
    pub fn ln_pdf(&self, x: f64) -> f64 {
        self.ln_density_at_zero - (self.degrees + 1.0) / 2.0 * (x * x / self.degrees).ln_1p()
    }

    /// The probability of a value at or below `x`.
    pub fn cdf(&self, x: f64) -> f64 {
        let total = self.degrees + x * x;
        let tail = 0.5 * self.beta.split_cdf(self.degrees / total, x * x / total);
        if x < 0.0 { tail } else { 1.0 - tail }
    }

    /// The inverse of [`cdf`](Self::cdf).
    pub fn quantile(&self, p: f64) -> f64 {
        let logit = self.beta.logit_quantile(2.0 * p.min(1.0 - p));
        (self.degrees.sqrt() * (-logit / 2.0).exp()).copysign(p - 0.5)
    }

    /// The integral of t times the density from `x` upwards, for more than 1 degree of freedom.
    pub(crate) fn tail_moment(&self, x: f64) -> f64 {
        self.ln_pdf(x).exp() * (self.degrees + x * x) / (self.degrees - 1.0)
    }

    /// E|T − T′| for two independent draws, for more than 1 degree of freedom.
    pub(crate) fn mean_difference(&self) -> f64 {
        let ln_ratio = Beta::new(self.degrees - 0.5, 0.5).ln_beta() - 2.0 * self.beta.ln_beta();
        4.0 * self.degrees.sqrt() / (self.degrees - 1.0) * ln_ratio.exp()
    }
}
