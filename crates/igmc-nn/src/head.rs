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

/// The exponentials of logits less the largest, and NaN for one that is not finite, which `exp` would hide.
#[inline(always)]
fn softmax_terms<S: Simd>(gaps: f32x16<S>) -> f32x16<S> {
    // Smaller terms change nothing, and their products would be subnormal, which is slow.
    gaps.simd_lt(-30.0).select(f32x16::splat(gaps.simd, 0.0), math::exp(gaps)) + gaps * 0.0
}

#[inline(always)]
fn largest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let ((groups, rest), mut tops) = (values.as_chunks::<LANES>(), f32x16::splat(simd, f32::MIN));
    for group in groups {
        tops = tops.max(f32x16::load_array_ref(simd, group));
    }
    let start = if groups.is_empty() { f32::MIN } else { tops.reduce_max() };
    rest.iter().fold(start, |top, &value| if value > top { value } else { top })
}

#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let ((groups, rest), mut sums) = (values.as_chunks::<LANES>(), f32x16::splat(simd, 0.0));
    for group in groups {
        sums += f32x16::load_array_ref(simd, group);
    }
    rest.iter().fold(if groups.is_empty() { 0.0 } else { sums.reduce_sum() }, |sum, value| sum + value)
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

    /// Here the lanes run along the rows, since a class of each row would have to be gathered.
    #[inline(always)]
    fn softmax(self, labels: &[u32], weights: f32x16<S>) -> f32x16<S> {
        let (simd, width) = (self.simd, self.width);
        let (mut totals, mut gaps) = ([1.0; LANES], [0.0; LANES]);
        for (lane, &row) in self.rows.iter().enumerate() {
            let logits = &self.outputs[lane * width..][..width];
            let top = largest(simd, logits);
            self.gradient[lane * width..].iter_mut().zip(logits).for_each(|(gap, logit)| *gap = logit - top);
            gaps[lane] = logits[labels[row] as usize] - top;
        }
        let (groups, rest) = self.gradient.as_chunks_mut::<LANES>();
        for group in groups {
            softmax_terms(f32x16::load_array_ref(simd, group)).store_array(group);
        }
        if !rest.is_empty() {
            let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
            rest.copy_from_slice(&softmax_terms(f32x16::load_array(simd, last)).to_array()[..rest.len()]);
        }
        for (lane, (&row, weight)) in self.rows.iter().zip(weights.to_array()).enumerate() {
            let slopes = &mut self.gradient[lane * width..][..width];
            totals[lane] = sum(simd, slopes);
            let (factor, label) = (weight / totals[lane], labels[row] as usize);
            let own = (slopes[label] - totals[lane]) * factor;
            slopes.iter_mut().for_each(|slope| *slope *= factor);
            slopes[label] = own;
        }
        // The last term is NaN if a total is, which `ln` would hide.
        let totals = f32x16::load_array(simd, totals);
        math::ln(totals) - f32x16::load_array(simd, gaps) + totals * 0.0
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
