//! Likelihoods: what a network's outputs mean, and the loss that trains them.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use crate::Truth;
use crate::kernels::{LANES, math, simd_level};

/// The smallest scale of a Gaussian head, for targets with a spread of about 1.
const SCALE_FLOOR: f32 = 1e-3;

/// The distribution that a network's outputs describe.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// The outputs are the logits of the classes.
    Softmax,
    /// The outputs are each target's mean, then each target's scale before [`gaussian_scale`].
    Gaussian {
        /// Each term of the gradient is weighted by σ^(2β) (Seitzer et al. 2022): 0 is the plain likelihood,
        /// and ½ stops the network from explaining a poor fit away as noise.
        beta: f32,
    },
}

/// The standard deviation that a Gaussian head's raw output stands for: a softplus above a small floor.
pub fn gaussian_scale(raw: f32) -> f32 {
    scale_and_slope(raw).0
}

/// [`gaussian_scale`] of many raw outputs, in place.
pub fn gaussian_scales(values: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, values: &mut [f32]) {
        let (groups, rest) = values.as_chunks_mut::<LANES>();
        for group in groups {
            let raw = f32x16::load_array_ref(simd, group);
            (raw.max(0.0) + math::ln(math::exp(-raw.abs()) + 1.0) + SCALE_FLOOR).store_array(group);
        }
        rest.iter_mut().for_each(|value| *value = gaussian_scale(*value));
    }
    dispatch!(simd_level(), simd => run(simd, values));
}

#[inline]
fn scale_and_slope(raw: f32) -> (f32, f32) {
    let small = (-raw.abs().min(40.0)).exp();
    (raw.max(0.0) + (1.0 + small).ln() + SCALE_FLOOR, if raw > 0.0 { 1.0 } else { small } / (1.0 + small))
}

/// Class probabilities from logits, in double precision so that the small ones survive.
pub fn softmax(logits: &[f32], probabilities: &mut [f64]) {
    let top = logits.iter().fold(f32::MIN, |top, &logit| top.max(logit));
    for (probability, &logit) in probabilities.iter_mut().zip(logits) {
        *probability = (f64::from(logit) - f64::from(top)).exp();
    }
    let total: f64 = probabilities.iter().sum();
    probabilities.iter_mut().for_each(|probability| *probability /= total);
}

impl Head {
    /// The negative log-likelihood of row `row` of `truth`. `weight` times its gradient overwrites `gradient`.
    ///
    /// # Panics
    /// If `truth` is of the other kind.
    pub fn loss(self, outputs: &[f32], truth: Truth, row: usize, weight: f32, gradient: &mut [f32]) -> f32 {
        match (self, truth) {
            (Self::Softmax, Truth::Classes(labels)) => {
                let label = labels[row] as usize;
                let top = outputs.iter().fold(f32::MIN, |top, &logit| top.max(logit));
                for (slope, &logit) in gradient.iter_mut().zip(outputs) {
                    // Smaller terms change nothing, and their products would be subnormal, which is slow.
                    *slope = if logit - top < -30.0 { 0.0 } else { (logit - top).exp() };
                }
                let total: f32 = gradient.iter().sum();
                gradient[label] -= total;
                gradient.iter_mut().for_each(|slope| *slope *= weight / total);
                total.ln() + top - outputs[label]
            }
            (Self::Gaussian { beta }, Truth::Values(values)) => {
                let targets = outputs.len() / 2;
                let mut loss = 0.0;
                for (target, value) in values[row * targets..][..targets].iter().enumerate() {
                    let (scale, slope) = scale_and_slope(outputs[targets + target]);
                    let residual = (outputs[target] - value) / scale;
                    let factor = weight * scale * Self::mean_curvature(beta, scale);
                    gradient[target] = factor * residual;
                    gradient[targets + target] = factor * (1.0 - residual * residual) * slope;
                    loss += 0.5 * (residual * residual + std::f32::consts::TAU.ln()) + scale.ln();
                }
                loss
            }
            _ => panic!("a softmax head needs classes, and a Gaussian head needs values"),
        }
    }

    /// The curvature of a Gaussian head's loss in its mean: σ^(2β − 2).
    #[inline]
    pub fn mean_curvature(beta: f32, scale: f32) -> f32 {
        match beta {
            0.0 => (scale * scale).recip(),
            0.5 => scale.recip(),
            _ => scale.powf(2.0 * beta - 2.0),
        }
    }
}
