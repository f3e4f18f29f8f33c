//! The Gamma distribution, and draws from it that do not underflow.

use rand::RngExt;
use rand_distr::Exp1;

use super::Beta;
use crate::random::Generator;

/// The odds of Beta(a, b), times b, tend to Gamma(a). At this b the difference is below rounding.
const LIMIT: f64 = 1e40;

/// The Gamma distribution with unit scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gamma(Beta);

impl Gamma {
    /// A shape of 0 gives a point mass at 0.
    pub fn new(shape: f64) -> Self {
        Self(Beta::new(shape, LIMIT))
    }

    /// The probability of a value at or below `x`.
    pub fn cdf(&self, x: f64) -> f64 {
        self.0.cdf(x / LIMIT)
    }

    /// The inverse of [`cdf`](Self::cdf).
    pub fn quantile(&self, p: f64) -> f64 {
        (self.0.logit_quantile(p) + LIMIT.ln()).exp()
    }
}

/// The logarithm of a Gamma draw with unit scale; −∞ unless `shape` is positive.
///
/// Below a shape of about 10⁻³ the draw itself is usually too small for an `f64`.
pub fn ln_gamma_draw(shape: f64, generator: &mut Generator) -> f64 {
    // Gamma(a) = Gamma(a + 1) · U^(1/a).
    let boosted = shape > 0.0 && shape < 1.0;
    let Ok(gamma) = rand_distr::Gamma::new(if boosted { shape + 1.0 } else { shape }, 1.0) else {
        return f64::NEG_INFINITY;
    };
    let draw = generator.sample(gamma).ln();
    if boosted { draw - generator.sample::<f64, _>(Exp1) / shape } else { draw }
}

/// Fills `probabilities` with a draw from Dirichlet(`shapes`). Some shape must exceed 10⁻³⁰⁰.
pub fn dirichlet_draw(shapes: &[f64], generator: &mut Generator, probabilities: &mut [f64]) {
    let mut largest = f64::NEG_INFINITY;
    for (value, &shape) in probabilities.iter_mut().zip(shapes) {
        *value = ln_gamma_draw(shape, generator);
        largest = largest.max(*value);
    }
    probabilities.iter_mut().for_each(|value| *value = (*value - largest).exp());
    let total: f64 = probabilities.iter().sum();
    probabilities.iter_mut().for_each(|value| *value /= total);
}
