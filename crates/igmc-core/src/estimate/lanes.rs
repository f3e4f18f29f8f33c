//! What the vectorised chains share: one chain to a lane, four vectors at a time.
//!
//! Kernels work in `f32` on the change over a segment of steps. Callers add it to state held in `f64`,
//! so precision does not fall with the rows or the depth.

use std::f32::consts::LN_2;

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};
use igmc_nn::{Noise, NoiseLanes, math};
use rand::RngExt;

use super::Batch;
use crate::Result;
use crate::random::derive_seed;

/// Independent vectors hide the latency of one another's steps.
pub(super) const VECTORS: usize = 4;
pub(super) const LANES: usize = 16;
/// The chains that a kernel runs together.
pub(super) const CHAINS: usize = VECTORS * LANES;

/// How many values a random word can take.
pub(super) const WORDS: f32 = (1u64 << 32) as f32;

/// How many steps a plug-in family takes before the tail.
pub(super) const STEPS_BEFORE_TAIL: u64 = 200;

/// Σ 1/k² over k > `rows`, which is trigamma(`rows` + 1): the mean's variance still to come, over the model's.
pub(super) fn tail_share(rows: f64) -> f64 {
    // Good to 1 / (12 rows²), and chains have passed `STEPS_BEFORE_TAIL`.
    (rows + 0.5).recip()
}

/// A run of steps.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// The size of the sample before the first step.
    pub rows: f64,
    pub steps: u32,
    pub seed: u64,
}

impl Segment {
    /// The size of the sample after the last step.
    pub fn end(self) -> f64 {
        self.rows + f64::from(self.steps)
    }
}

/// Takes a sample of `rows` through `depth` steps, a segment at a time.
pub(super) fn in_segments(
    batch: &mut Batch<'_>,
    rows: f64,
    depth: u64,
    mut run: impl FnMut(Segment),
) -> Result<()> {
    const LONGEST: usize = 1 << 13;
    for done in (0..depth).step_by(LONGEST) {
        batch.check()?;
        let steps = (depth - done).min(LONGEST as u64) as u32;
        run(Segment { rows: rows + done as f64, steps, seed: batch.random.random() });
    }
    Ok(())
}

#[inline(always)]
pub(super) fn generators<S: Simd>(simd: S, seed: u64) -> [NoiseLanes<S>; VECTORS] {
    [0, 1, 2, 3].map(|vector| Noise::new(derive_seed(seed, "lanes", vector)).lanes(simd))
}

/// ln(`top` / x) for 0 < x ≤ `top`, a power of two, in half the instructions of a full logarithm.
///
/// The bits of a float, read as an integer, are its logarithm joined by straight lines between the powers of
/// two. A polynomial adds the curve. It is off by at most 1e-4, and by 1e-7 on average over uniform draws.
#[inline(always)]
pub(super) fn ln_ratio<S: Simd>(top: f32, x: f32x16<S>) -> f32x16<S> {
    const CURVE: [f32; 5] = [-0.055_722_09, 0.442_731_14, -1.461_649_9, 2.121_663, -1.047_022_2];
    const FRACTION: u32 = (1 << 23) - 1;
    let lines = (u32x16::splat(x.simd, top.to_bits()) - x.to_bits()).bitcast::<i32x16<S>>();
    let mantissa = f32x16::from_bits((x.to_bits() & FRACTION) | 1f32.to_bits());
    lines.to_float::<f32x16<S>>().mul_sub(LN_2 / (1 << 23) as f32, math::polynomial(mantissa, CURVE))
}

/// Unit exponential draws.
#[inline(always)]
pub(super) fn exponential<S: Simd>(noise: &mut NoiseLanes<S>) -> f32x16<S> {
    // Without AVX-512 only signed integers convert in one instruction.
    ln_ratio(WORDS / 2.0, ((noise.word() >> 1u32) | 1u32).bitcast::<i32x16<S>>().to_float())
}

#[inline(always)]
pub(super) fn pack<S: Simd>(simd: S, values: &[f64; CHAINS]) -> [f32x16<S>; VECTORS] {
    [0, 1, 2, 3].map(|vector| f32x16::from_fn(simd, |lane| values[vector * LANES + lane] as f32))
}

#[inline(always)]
pub(super) fn unpack<S: Simd>(vectors: [f32x16<S>; VECTORS]) -> [f64; CHAINS] {
    let lanes = vectors.map(f32x16::to_array);
    std::array::from_fn(|chain| f64::from(lanes.as_flattened()[chain]))
}
