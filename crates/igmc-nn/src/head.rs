//! Likelihoods: what a network's outputs mean, and the loss that trains them.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use crate::kernels::{LANES, math, simd_level};
use crate::{Examples, Truth};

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
    raw.max(0.0) + (1.0 + (-raw.abs().min(40.0)).exp()).ln() + SCALE_FLOOR
}

/// [`gaussian_scale`] of many raw outputs, in place.
pub fn gaussian_scales(values: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, values: &mut [f32]) {
        let (groups, rest) = values.as_chunks_mut::<LANES>();
        for group in groups {
            scale_and_slope(f32x16::load_array_ref(simd, group)).0.store_array(group);
        }
        rest.iter_mut().for_each(|value| *value = gaussian_scale(*value));
    }
    dispatch!(simd_level(), simd => run(simd, values));
}

#[inline(always)]
fn scale_and_slope<S: Simd>(raw: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let small = math::exp(-raw.abs().min(40.0));
    let slope = raw.simd_gt(0.0).select(f32x16::splat(raw.simd, 1.0), small) / (small + 1.0);
    (raw.max(0.0) + math::ln(small + 1.0) + SCALE_FLOOR, slope)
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
    /// The weighted sum of the negative log-likelihoods of some `rows`, given their outputs (row × output).
    /// `scale` times its gradient overwrites `gradient`.
    ///
    /// # Panics
    /// If the truth is of the other kind.
    pub fn loss(
        self,
        outputs: &[f32],
        examples: &Examples,
        rows: &[usize],
        scale: f32,
        gradient: &mut [f32],
    ) -> f64 {
        dispatch!(simd_level(), simd => loss(simd, self, outputs, examples, rows, scale, gradient))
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

/// Rows are the lanes. Lanes past the end hold zeros, and have no weight.
#[simd]
fn loss<S: Simd>(
    simd: S,
    head: Head,
    outputs: &[f32],
    examples: &Examples,
    rows: &[usize],
    scale: f32,
    gradient: &mut [f32],
) -> f64 {
    let (width, mut total) = (outputs.len() / rows.len().max(1), 0.0);
    for (index, rows) in rows.chunks(LANES).enumerate() {
        let (outputs, gradient) = (&outputs[index * LANES * width..], &mut gradient[index * LANES * width..]);
        // Telling the compiler the usual size lets it move the values by shuffles.
        let sum = match (width, rows.first_chunk::<LANES>()) {
            (2, Some(rows)) => Block::new(simd, outputs, gradient, 2, rows).loss(head, examples, scale),
            _ => Block::new(simd, outputs, gradient, width, rows).loss(head, examples, scale),
        };
        total += f64::from(sum);
    }
    total
}

/// Up to a vector of rows.
struct Block<'a, S> {
    simd: S,
    outputs: &'a [f32],
    gradient: &'a mut [f32],
    width: usize,
    rows: &'a [usize],
}

impl<'a, S: Simd> Block<'a, S> {
    #[inline(always)]
    fn new(simd: S, outputs: &'a [f32], gradient: &'a mut [f32], width: usize, rows: &'a [usize]) -> Self {
        let size = rows.len() * width;
        Self { simd, outputs: &outputs[..size], gradient: &mut gradient[..size], width, rows }
    }

    #[inline(always)]
    fn loss(self, head: Head, examples: &Examples, scale: f32) -> f32 {
        let weights = match examples.weights {
            Some(weights) => self.lanes(|lane| weights[self.rows[lane]]),
            None => self.lanes(|_| 1.0),
        };
        let losses = match (head, examples.truth) {
            (Head::Softmax, Truth::Classes(labels)) => self.softmax(labels, weights * scale),
            (Head::Gaussian { beta }, Truth::Values(values)) => self.gaussian(values, beta, weights * scale),
            _ => panic!("a softmax head needs classes, and a Gaussian head needs values"),
        };
        (losses * weights).reduce_sum()
    }

    /// A value for each row, and 0 in the other lanes.
    #[inline(always)]
    fn lanes(&self, value: impl Fn(usize) -> f32) -> f32x16<S> {
        let mut values = [0.0; LANES];
        for (lane, place) in values[..self.rows.len()].iter_mut().enumerate() {
            *place = value(lane);
        }
        f32x16::load_array(self.simd, values)
    }

    #[inline(always)]
    fn output(&self, output: usize) -> f32x16<S> {
        self.lanes(|lane| self.outputs[lane * self.width + output])
    }

    #[inline(always)]
    fn write(&mut self, output: usize, slopes: f32x16<S>) {
        for (lane, &slope) in slopes.to_array()[..self.rows.len()].iter().enumerate() {
            self.gradient[lane * self.width + output] = slope;
        }
    }

    #[inline(always)]
    fn softmax(mut self, labels: &[u32], weights: f32x16<S>) -> f32x16<S> {
        let (zero, width) = (f32x16::splat(self.simd, 0.0), self.width);
        let top = self.lanes(|lane| {
            self.outputs[lane * width..][..width].iter().fold(f32::MIN, |top, &logit| top.max(logit))
        });
        let (mut total, mut fault) = (zero, zero);
        for class in 0..width {
            let gap = self.output(class) - top;
            // Smaller terms change nothing, and their products would be subnormal, which is slow.
            let term = gap.simd_lt(-30.0).select(zero, math::exp(gap));
            (total, fault) = (total + term, fault + gap * 0.0);
            self.write(class, term);
        }
        let (totals, factors) = (total.to_array(), (weights / total).to_array());
        for (lane, &row) in self.rows.iter().enumerate() {
            let slopes = &mut self.gradient[lane * width..][..width];
            slopes[labels[row] as usize] -= totals[lane];
            slopes.iter_mut().for_each(|slope| *slope *= factors[lane]);
        }
        // `fault` is NaN if a logit is not finite, which `exp` and `ln` would hide.
        math::ln(total) + top
            - self.lanes(|lane| self.outputs[lane * width + labels[self.rows[lane]] as usize])
            + fault
    }

    #[inline(always)]
    fn gaussian(mut self, values: &[f32], beta: f32, weights: f32x16<S>) -> f32x16<S> {
        let (targets, mut losses) = (self.width / 2, f32x16::splat(self.simd, 0.0));
        for target in 0..targets {
            let raw = self.output(targets + target);
            let (scale, slope) = scale_and_slope(raw);
            let (inverse, log_scale) = (scale.recip(), math::ln(scale));
            let residual = (self.output(target)
                - self.lanes(|lane| values[self.rows[lane] * targets + target]))
                * inverse;
            // σ times the curvature in the mean.
            let factor = match beta {
                0.0 => weights * inverse,
                0.5 => weights,
                _ => weights * math::exp(log_scale * (2.0 * beta - 1.0)),
            };
            self.write(target, factor * residual);
            self.write(targets + target, factor * slope * residual.mul_add(-residual, 1.0));
            // The last term is NaN if the raw scale is not finite, which `exp` and `ln` would hide.
            losses += residual.mul_add(residual, std::f32::consts::TAU.ln()) * 0.5 + log_scale + raw * 0.0;
        }
        losses
    }
}
