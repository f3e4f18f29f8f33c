//! The measures of normal distributions, in closed form.

use std::f64::consts::TAU;

use crate::{Error, Result};

/// A normal distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Normal {
    mean: f64,
    sd: f64,
}

impl Normal {
    /// The distribution with this mean and standard deviation.
    #[inline]
    pub fn new(mean: f64, sd: f64) -> Result<Self> {
        if mean.is_finite() && sd.is_finite() && sd > 0.0 {
            return Ok(Self { mean, sd });
        }
        Err(Error::Data(format!(
            "a normal needs a finite mean and a positive deviation, not {mean} and {sd}"
        )))
    }
}

/// H(p) = ½ ln(2πe σ²).
#[inline]
pub fn entropy(p: Normal) -> f64 {
    p.sd.ln() + 0.5 * (TAU.ln() + 1.0)
}

/// H(p, q) = H(p) + KL(p ‖ q).
#[inline]
pub fn cross_entropy(p: Normal, q: Normal) -> f64 {
    entropy(p) + kl_divergence(p, q)
}

/// KL(p ‖ q) = ln(σ₂/σ₁) + ((μ₁ − μ₂)² + σ₁² − σ₂²) / 2σ₂².
#[inline]
pub fn kl_divergence(p: Normal, q: Normal) -> f64 {
    let (shift, ratio) = ((p.mean - q.mean) / q.sd, p.sd / q.sd);
    (0.5 * (shift * shift + ratio * ratio - 1.0) + (q.sd.ln() - p.sd.ln())).max(0.0)
}
