//! Functions of one value. Each works in place and records its slope, so every backward pass is one product.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{LANES, math, simd_level};

/// A nonlinearity. All map 0 to 0, which keeps borders and padding empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activation {
    Relu,
    Silu,
    Tanh,
}

/// Applies `activation`; its slope replaces `slopes`, or multiplies them if `chained`.
pub(crate) fn activate(activation: Activation, values: &mut [f32], slopes: &mut [f32], chained: bool) {
    #[simd]
    fn run<S: Simd>(simd: S, activation: Activation, values: &mut [f32], slopes: &mut [f32], chained: bool) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        for (value, slope) in values.as_chunks_mut::<LANES>().0.iter_mut().zip(slopes.as_chunks_mut().0) {
            let x = f32x16::load_array_ref(simd, value);
            let (y, derivative) = match activation {
                Activation::Relu => (x.simd_lt(zero).select(zero, x), x.simd_gt(zero).select(one, zero)),
                Activation::Silu => {
                    let gate = math::sigmoid(x);
                    (x * gate, (x * gate).mul_add(one - gate, gate))
                }
                Activation::Tanh => {
                    let y = math::sigmoid(x + x).mul_add(2.0, -1.0);
                    (y, one - y * y)
                }
            };
            y.store_array(value);
            (if chained { derivative * f32x16::load_array_ref(simd, slope) } else { derivative })
                .store_array(slope);
        }
    }
    dispatch!(simd_level(), simd => run(simd, activation, values, slopes, chained));
}

/// Zeroes each value whose uniform draw is below `rate`, and scales up the rest. Rows of `values` share `draws`.
pub(crate) fn drop_out(rate: f32, draws: &[f32], values: &mut [f32], slopes: &mut [f32], chained: bool) {
    let kept = 1.0 / (1.0 - rate);
    dispatch!(simd_level(), _ => {
        for (values, slopes) in values.chunks_mut(draws.len()).zip(slopes.chunks_mut(draws.len())) {
            for ((value, slope), &draw) in values.iter_mut().zip(slopes).zip(draws) {
                let mask = if draw < rate { 0.0 } else { kept };
                *value *= mask;
                *slope = if chained { *slope * mask } else { mask };
            }
        }
    });
}

/// `values *= factors`.
pub(crate) fn multiply(values: &mut [f32], factors: &[f32]) {
    dispatch!(simd_level(), _ => {
        for (value, factor) in values.iter_mut().zip(factors) {
            *value *= factor;
        }
    });
}

/// `sums += terms`.
pub(crate) fn add(sums: &mut [f32], terms: &[f32]) {
    dispatch!(simd_level(), _ => {
        for (sum, term) in sums.iter_mut().zip(terms) {
            *sum += term;
        }
    });
}

/// Replaces angles in turns, in whole vectors, by their sines, and writes their cosines.
pub(crate) fn sines_and_cosines(turns: &mut [f32], cosines: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, turns: &mut [f32], cosines: &mut [f32]) {
        for (turn, place) in turns.as_chunks_mut::<LANES>().0.iter_mut().zip(cosines.as_chunks_mut().0) {
            let (sine, cosine) = math::sin_cos(f32x16::load_array_ref(simd, turn));
            sine.store_array(turn);
            cosine.store_array(place);
        }
    }
    dispatch!(simd_level(), simd => run(simd, turns, cosines));
}

/// `sums += terms * factors`.
pub(crate) fn add_products(sums: &mut [f32], terms: &[f32], factors: &[f32]) {
    dispatch!(simd_level(), _ => {
        for ((sum, term), factor) in sums.iter_mut().zip(terms).zip(factors) {
            *sum += term * factor;
        }
    });
}

/// The inner product of two slices of one length.
pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    #[simd]
    fn run<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
        let ((left, left_rest), (right, right_rest)) =
            (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
        let mut sum = f32x16::splat(simd, 0.0);
        for (left, right) in left.iter().zip(right) {
            sum += f32x16::load_array_ref(simd, left) * f32x16::load_array_ref(simd, right);
        }
        sum.reduce_sum() + left_rest.iter().zip(right_rest).map(|(left, right)| left * right).sum::<f32>()
    }
    dispatch!(simd_level(), simd => run(simd, left, right))
}
