//! From the outputs of many draws of a network to what they say together. Draws are the vector lanes.

use fearless_simd::{Simd, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{gaussian_scales, math, simd_level};
use ndarray::{Array2, Array3};

use crate::bayes::sums::{LANES, sum_of_products};
use crate::measures::entropy_rows;
use crate::prediction::{ClassDraws, Raw, RawNumber, RawOutputs};
use crate::{Error, Result};

/// Finite outputs, row × output × draw.
pub(super) struct Outputs<'a> {
    values: Vec<f32>,
    width: usize,
    weights: &'a [f64],
}

impl<'a> Outputs<'a> {
    /// `width` outputs a row from draws of the given `weights`.
    pub fn new(values: Vec<f32>, width: usize, weights: &'a [f64]) -> Result<Self> {
        // Beyond this, squares overflow. The fold has no early exit, so it vectorises.
        let usable = |value: &f32| value.abs() < 1e17;
        if values.iter().fold(true, |all, value| all & usable(value)) {
            return Ok(Self { values, width, weights });
        }
        Err(Error::Data("the inputs of a row are too far from the training data to compute with".into()))
    }

    /// Each draw's probabilities. A row is strange by its mutual information, or for a
    /// single draw by its entropy.
    pub fn classes(mut self) -> Result<Raw> {
        let (classes, draws) = (self.width, self.weights.len());
        let rows = self.values.len() / (classes * draws);
        dispatch!(simd_level(), simd => exponentiate(simd, &mut self.values, classes, draws));
        let (mut probabilities, mut means) = (vec![0.0; self.values.len()], vec![0.0; rows * classes]);
        let by_row = probabilities.chunks_mut(classes * draws).zip(means.chunks_mut(classes));
        for ((probabilities, mean), terms) in by_row.zip(self.values.chunks(classes * draws)) {
            for (draw, (probabilities, weight)) in
                probabilities.chunks_mut(classes).zip(self.weights).enumerate()
            {
                // Normalising in double precision keeps the distance of a near-certain class from 1.
                probabilities
                    .iter_mut()
                    .enumerate()
                    .for_each(|(class, p)| *p = terms[class * draws + draw].into());
                let scale = probabilities.iter().sum::<f64>().recip();
                for (p, mean) in probabilities.iter_mut().zip(&mut *mean) {
                    *p *= scale;
                    *mean += weight * *p;
                }
            }
        }
        let mut strangeness = entropy_rows(&means, classes)?;
        if draws > 1 {
            for (total, entropies) in
                strangeness.iter_mut().zip(entropy_rows(&probabilities, classes)?.chunks(draws))
            {
                *total -=
                    entropies.iter().zip(self.weights).map(|(entropy, weight)| entropy * weight).sum::<f64>();
            }
        }
        let probabilities =
            Array3::from_shape_vec((rows, draws, classes), probabilities).expect("the sizes agree");
        Ok(Raw::classes(
            ClassDraws { probabilities, weights: self.weights.to_vec() },
            strangeness.iter().map(|score| score.max(0.0)).collect(),
        ))
    }

    /// The law of total variance over the draws. A row is strange by their spread.
    pub fn numbers(mut self) -> Raw {
        let weights = Vec::from_iter(self.weights.iter().map(|&weight| weight as f32));
        let numbers = dispatch!(simd_level(), simd => pool(simd, &mut self.values, self.width, &weights));
        let numbers = Array2::from_shape_vec((2 * numbers.len() / self.width, self.width / 2), numbers)
            .expect("the sizes agree");
        match weights.len() {
            1 => Raw { outputs: RawOutputs::Numbers { numbers, has_epistemic: false }, strangeness: None },
            _ => Raw::numbers(numbers, |number| number.spread),
        }
    }
}

/// Replaces each logit z by exp(z − the draw's largest), which is never 0.
#[simd]
fn exponentiate<S: Simd>(simd: S, logits: &mut Vec<f32>, classes: usize, draws: usize) {
    let mut largest = vec![0.0; draws];
    for row in logits.chunks_mut(classes * draws) {
        largest.fill(f32::MIN);
        for class in row.chunks(draws) {
            largest.iter_mut().zip(class).for_each(|(largest, logit)| *largest = logit.max(*largest));
        }
        for class in row.chunks_mut(draws) {
            class.iter_mut().zip(&largest).for_each(|(logit, largest)| *logit -= largest);
        }
    }
    let count = logits.len();
    logits.resize(count.next_multiple_of(LANES), 0.0);
    for group in logits.as_chunks_mut::<LANES>().0 {
        math::exp(f32x16::load_array_ref(simd, group)).store_array(group);
    }
    logits.truncate(count);
}

#[simd]
fn pool<S: Simd>(simd: S, values: &mut [f32], width: usize, weights: &[f32]) -> Vec<RawNumber> {
    let (draws, mut numbers) = (weights.len(), Vec::new());
    for row in values.chunks_mut(width * draws) {
        let (means, scales) = row.split_at_mut(width / 2 * draws);
        gaussian_scales(scales);
        for (means, scales) in means.chunks_mut(draws).zip(scales.chunks(draws)) {
            // Measured from the first draw, so that identical draws have no spread at all.
            let first = means[0];
            means.iter_mut().for_each(|mean| *mean -= first);
            let shift = sum_of_products(simd, [weights, means]);
            means.iter_mut().for_each(|mean| *mean -= shift);
            numbers.push(RawNumber {
                mean: f64::from(first) + f64::from(shift),
                noise: sum_of_products(simd, [weights, scales, scales]).into(),
                spread: sum_of_products(simd, [weights, means, means]).into(),
                leverage: 0.0,
            });
        }
    }
    numbers
}

/// Lays several draws' row × output values out as row × output × draw.
pub(super) fn interleave(mut draws: impl ExactSizeIterator<Item = Vec<f32>>) -> Vec<f32> {
    let (count, mut values) = (draws.len(), Vec::new());
    // A group of draws fills a line of the cache, which would otherwise be fetched again for each.
    for first in (0..count).step_by(LANES) {
        let group = Vec::from_iter(draws.by_ref().take(LANES));
        values.resize(count * group[0].len(), 0.0);
        for (at, places) in values.chunks_mut(count).enumerate() {
            places[first..].iter_mut().zip(&group).for_each(|(place, outputs)| *place = outputs[at]);
        }
    }
    values
}
