//! Functions of one value. Each works in place and records its slope, so every backward pass is one product.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{LANES, load, math, simd_level, store};

/// A nonlinearity. All map 0 to 0, which keeps borders and padding empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activation {
    Relu,
    Silu,
    Tanh,
}

/// What is done to each value of a result. The slices are laid out like it.
#[derive(Clone, Copy)]
pub(crate) enum Finish<'a> {
    Keep,
    Rectify,
    Times(&'a [f32]),
    /// The slope of a ReLU, given its outputs: a constant where they are positive, and 0 elsewhere.
    Gate(&'a [f32], f32),
}

impl Finish<'_> {
    pub fn relu(rectify: bool) -> Self {
        if rectify { Self::Rectify } else { Self::Keep }
    }

    /// The same for a result that starts `offset` values later.
    pub fn from(self, offset: usize) -> Self {
        match self {
            Self::Times(slopes) => Self::Times(&slopes[offset..]),
            Self::Gate(outputs, slope) => Self::Gate(&outputs[offset..], slope),
            Self::Keep | Self::Rectify => self,
        }
    }

    /// Finishes whole vectors in place.
    pub fn apply(self, values: &mut [f32]) {
        #[simd]
        fn run<S: Simd>(simd: S, finish: Finish, values: &mut [f32]) {
            for at in (0..values.len()).step_by(LANES) {
                let value = load(simd, values, at);
                let finished = match finish {
                    Finish::Keep => return,
                    Finish::Rectify => rectified(value),
                    Finish::Times(slopes) => value * load(simd, slopes, at),
                    Finish::Gate(outputs, slope) => gated(value * slope, load(simd, outputs, at)),
                };
                store(finished, values, at);
            }
        }
        if !matches!(self, Self::Keep) {
            dispatch!(simd_level(), simd => run(simd, self, values));
        }
    }
}

/// A ReLU. In this order x86 and NEON both keep NaN, so that divergence shows.
#[inline(always)]
pub(super) fn rectified<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    f32x16::splat(x.simd, 0.0).max(x)
}

/// `x` where `gate` is positive, and 0 elsewhere.
#[inline(always)]
pub(super) fn gated<S: Simd>(x: f32x16<S>, gate: f32x16<S>) -> f32x16<S> {
    gate.simd_gt(0.0).select(x, f32x16::splat(x.simd, 0.0))
}

/// Where a pointwise layer's slopes go.
pub(crate) enum Record<'a> {
    Nowhere,
    Replacing(&'a mut [f32]),
    /// They multiply those of the layers before.
    Chaining(&'a mut [f32]),
}

impl Record<'_> {
    #[inline(always)]
    fn write<S: Simd>(&mut self, slope: f32x16<S>, at: usize) {
        match self {
            Self::Nowhere => {}
            Self::Replacing(slopes) => store(slope, slopes, at),
            Self::Chaining(slopes) => store(slope * load(slope.simd, slopes, at), slopes, at),
        }
    }
}

/// Applies `activation` to whole vectors.
pub(crate) fn activate(activation: Activation, values: &mut [f32], record: Record) {
    #[simd]
    fn run<S: Simd>(simd: S, activation: Activation, values: &mut [f32], mut record: Record) {
        let one = f32x16::splat(simd, 1.0);
        for (index, value) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let x = f32x16::load_array_ref(simd, value);
            let (y, slope) = match activation {
                Activation::Relu => (rectified(x), gated(one, x)),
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
            record.write(slope, index * LANES);
        }
    }
    dispatch!(simd_level(), simd => run(simd, activation, values, record));
}

/// Zeroes each value whose uniform draw is below `rate`, and scales up the rest. Rows of `values` share `draws`.
pub(crate) fn drop_out(rate: f32, draws: &[f32], values: &mut [f32], record: Record) {
    #[simd]
    fn run<S: Simd>(simd: S, rate: f32, draws: &[f32], values: &mut [f32], mut record: Record) {
        let (zero, kept) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0 / (1.0 - rate)));
        for (row, values) in values.chunks_mut(draws.len()).enumerate() {
            let pairs = values.as_chunks_mut::<LANES>().0.iter_mut().zip(draws.as_chunks().0);
            for (index, (value, draw)) in pairs.enumerate() {
                let mask = f32x16::load_array_ref(simd, draw).simd_lt(rate).select(zero, kept);
                (f32x16::load_array_ref(simd, value) * mask).store_array(value);
                record.write(mask, row * draws.len() + index * LANES);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, rate, draws, values, record));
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
        // Alternating between two sums hides the latency of the addition.
        let mut sums = [f32x16::splat(simd, 0.0); 2];
        for (left, right) in left.iter().zip(right) {
            sums =
                [sums[1], sums[0] + f32x16::load_array_ref(simd, left) * f32x16::load_array_ref(simd, right)];
        }
        let sum = sums[0] + sums[1];
        sum.reduce_sum() + left_rest.iter().zip(right_rest).map(|(left, right)| left * right).sum::<f32>()
    }
    dispatch!(simd_level(), simd => run(simd, left, right))
}
