//! A gradient folded to a short vector: φⱼ is the sum of ±gradientₚ over the parameters p ≡ j modulo the size.
//! That keeps inner products on average.

use std::sync::OnceLock;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::Scratch;
use super::matrix::Matrix;
use super::site::sites;
use crate::kernels::pointwise::{add, add_products};
use crate::kernels::{LANES, simd_level};
use crate::{Network, Noise, Pass, Weights};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fold {
    seed: u64,
    pub parameters: usize,
    pub size: usize,
    /// The signs of each layer, aligned, as one row.
    #[serde(skip)]
    layers: OnceLock<Vec<Matrix>>,
}

impl Fold {
    pub fn new(network: &Network, size: usize, seed: u64) -> Self {
        let parameters = network.parameter_count();
        Self { seed, parameters, size: size.min(parameters), layers: OnceLock::new() }
    }

    pub fn signs(&self) -> Vec<f32> {
        let mut draws = vec![0.0; self.parameters];
        Noise::new(self.seed).fill_uniform(&mut draws);
        draws.into_iter().map(|draw| (draw - 0.5).signum()).collect()
    }

    fn layers(&self, network: &Network) -> &[Matrix] {
        self.layers.get_or_init(|| {
            let signs = self.signs();
            let layers = network.blocks().into_iter().map(|block| &signs[block.range]);
            layers.map(|signs| Matrix::from_fn(1, signs.len(), |_, at| signs[at])).collect()
        })
    }

    /// Each row's φ after a backward pass.
    pub fn apply<'a>(&self, weights: &Weights, pass: &mut Pass, scratch: &'a mut Scratch) -> &'a Matrix {
        let (network, size) = (weights.network(), self.size);
        let Scratch { gradient, matrices: [folded, inputs, line], .. } = scratch;
        folded.resize(pass.rows(), size).map(|_| 0.0);
        for (site, signs) in sites(network).zip(self.layers(network)) {
            let (signs, outputs) = (signs.row(0), site.block.outputs);
            let outer = site.dense_taps.filter(|_| outputs.is_multiple_of(LANES));
            if let Some(taps) = outer {
                site.read_inputs(taps, network, pass, inputs);
            }
            // A layer is folded from its own first parameter, which keeps the vectors aligned, and then turned.
            let line = line.resize(1, signs.len().min(size + outputs)).row_mut(0);
            for row in 0..pass.rows() {
                line.fill(0.0);
                if outer.is_some() {
                    let slopes = site.output_gradients(network, pass);
                    let slopes = &slopes.values[row * slopes.steps.0..][..outputs];
                    dispatch!(simd_level(), simd => fold_outer(simd, inputs.row(row), slopes, signs, size, line));
                } else {
                    let slopes = &site.gradient(weights, pass, row, gradient).values[..signs.len()];
                    for (slopes, signs) in slopes.chunks(size).zip(signs.chunks(size)) {
                        add_products(line, slopes, signs);
                    }
                }
                let (start, sums) = (site.block.range.start % size, folded.row_mut(row));
                let (first, rest) = line.split_at(line.len().min(size - start));
                add(&mut sums[start..], first);
                rest.chunks(size).for_each(|part| add(sums, part));
            }
        }
        folded
    }
}

/// Folds the signed outer product of `inputs` and `slopes`, which is never formed. `line` has room for a last row
/// of it that starts before `size` and runs over.
#[simd]
fn fold_outer<S: Simd>(
    simd: S,
    inputs: &[f32],
    slopes: &[f32],
    signs: &[f32],
    size: usize,
    line: &mut [f32],
) {
    let (mut start, width, slopes) = (0, slopes.len(), slopes.as_chunks::<LANES>().0);
    for (&input, signs) in inputs.iter().zip(signs.chunks_exact(width)) {
        let sums = line[start..][..width].as_chunks_mut::<LANES>().0;
        for ((sum, slope), sign) in sums.iter_mut().zip(slopes).zip(signs.as_chunks::<LANES>().0) {
            let term = f32x16::load_array_ref(simd, slope) * f32x16::load_array_ref(simd, sign);
            term.mul_add(input, f32x16::load_array_ref(simd, sum)).store_array(sum);
        }
        start += width;
        while start >= size {
            start -= size;
        }
    }
}
