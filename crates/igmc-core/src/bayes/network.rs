//! The posterior over a network's weights.

use std::f64::consts::TAU;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use igmc_nn::{BatchGradient, Examples, Head, Network, simd_level};

use super::sums::sum_of_products;
use super::target::{Estimate, Target};
use crate::Result;
use crate::special::ln_gamma;

/// The shape of the inverse gamma prior on each group's variance.
const SHAPE: f64 = 2.0;

/// A normal prior whose scale is learned, after Neal (1996).
///
/// Each layer's weights form one group and its biases another. The members of a group are N(0, v), where v is
/// inverse gamma with shape 2 and mean 1/fan-in for weights, or 1 for biases. v is integrated out.
#[derive(Clone, Debug)]
pub struct Prior(Vec<Group>);

#[derive(Clone, Debug)]
struct Group {
    range: Range<usize>,
    /// The inverse gamma's scale, which at this shape is its mean.
    variance: f64,
    log_normaliser: f64,
}

impl Group {
    fn new(range: Range<usize>, variance: f64) -> Self {
        let half = 0.5 * range.len() as f64;
        let log_normaliser =
            ln_gamma(SHAPE + half) - ln_gamma(SHAPE) + SHAPE * variance.ln() - half * TAU.ln();
        Self { range, variance, log_normaliser }
    }

    /// The shape and scale of v's distribution given the parameters.
    #[inline(always)]
    fn conditional<S: Simd>(&self, simd: S, parameters: &[f32]) -> (f64, f64) {
        let members = &parameters[self.range.clone()];
        (
            SHAPE + 0.5 * members.len() as f64,
            self.variance + 0.5 * f64::from(sum_of_products(simd, [members; 2])),
        )
    }
}

impl Prior {
    /// The prior for `network`.
    pub fn new(network: &Network) -> Self {
        let groups = network.blocks().into_iter().flat_map(|block| {
            let (Range { start, end }, biases) = (block.range.clone(), block.range.end - block.outputs);
            match block.fan_in {
                // Frequencies, in cycles per unit.
                0 => vec![Group::new(block.range, 0.04)],
                fan_in => vec![Group::new(start..biases, 1.0 / fan_in as f64), Group::new(biases..end, 1.0)],
            }
        });
        Self(groups.collect())
    }

    /// The deviation of each parameter's prior, as `parameters` suggest it.
    pub fn deviations(&self, parameters: &[f32]) -> Vec<f32> {
        let deviations = self.0.iter().flat_map(|group| {
            let (shape, scale) = dispatch!(simd_level(), simd => group.conditional(simd, parameters));
            std::iter::repeat_n((scale / shape).sqrt() as f32, group.range.len())
        });
        deviations.collect()
    }
}

/// Adds the log prior's gradient to `gradient`, and returns the log prior.
#[simd]
fn add_prior<S: Simd>(simd: S, prior: &Prior, parameters: &[f32], gradient: &mut [f32]) -> f64 {
    let mut total = 0.0;
    for group in &prior.0 {
        let (shape, scale) = group.conditional(simd, parameters);
        let precision = (shape / scale) as f32;
        for (slope, value) in gradient[group.range.clone()].iter_mut().zip(&parameters[group.range.clone()]) {
            *slope -= precision * value;
        }
        total += group.log_normaliser - shape * scale.ln();
    }
    total
}

/// The likelihood of some rows under a network, times the [`Prior`].
pub struct NetworkTarget<'a> {
    examples: Examples<'a>,
    rows: &'a [usize],
    prior: Prior,
    batch_gradient: BatchGradient,
    batch: Vec<usize>,
    likelihood_weight: f32,
}

impl<'a> NetworkTarget<'a> {
    /// For the given `rows` of `examples`.
    pub fn new(network: &Network, examples: Examples<'a>, rows: &'a [usize]) -> Self {
        let head = match examples.truth {
            igmc_nn::Truth::Classes(_) => Head::Softmax,
            igmc_nn::Truth::Values(_) => Head::Gaussian { beta: 0.0 },
        };
        let batch_gradient = BatchGradient::new(network, head);
        Self {
            examples,
            rows,
            prior: Prior::new(network),
            batch_gradient,
            batch: Vec::new(),
            likelihood_weight: 1.0,
        }
    }

    /// Counts each row `weight` times.
    pub(crate) fn with_likelihood_weight(self, weight: f32) -> Self {
        Self { likelihood_weight: weight, ..self }
    }
}

impl Target for NetworkTarget<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn estimate(&mut self, position: &[f32], rows: &[usize], gradient: &mut [f32]) -> Result<Estimate> {
        self.batch.clear();
        self.batch.extend(rows.iter().map(|&row| self.rows[row]));
        // The engine's loss is the negative log likelihood.
        let scale = -self.likelihood_weight * self.rows.len() as f32 / rows.len() as f32;
        let likelihood =
            self.batch_gradient.compute(position, &self.examples, &self.batch, scale, 0, gradient);
        let prior = dispatch!(simd_level(), simd => add_prior(simd, &self.prior, position, gradient));
        Ok(Estimate { likelihood, prior })
    }
}
