//! The predictive CDF at the points of a grid, and its update.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{math, simd_level};

use crate::estimate::lanes::{LANES, ln_ratio};
use crate::special::normal_cdf;

/// The points of the grid: 200, rounded up to whole vectors.
pub(super) const POINTS: usize = 208;

/// Φ⁻¹(P) / (P − Q) as a polynomial in √(−ln PQ), where Q = 1 − P. It is a weighted minimax fit for scores up
/// to 11.5, off by at most 2e-5 in probability and 0.02 in the score.
const SCORE: [f32; 9] = [
    -5.694_893_5e-5,
    0.002_060_455,
    -0.030_863_22,
    0.246_715_68,
    -1.126_982_8,
    2.891_869_8,
    -3.672_829_6,
    2.763_930_3,
    0.054_192_882,
];

/// log₂ of the odds of Φ(x), over x, as a polynomial in x². It is off by at most 4e-6 in probability.
const LOG_ODDS: [f32; 5] = [2.284_506_5e-6, -7.752_822_4e-5, -3.801_993_4e-4, 0.105_183_765, 2.302_11];

/// Both tails are kept, because an `f32` near 1 says nothing of the distance to it.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Curve {
    pub below: [f32; POINTS],
    pub above: [f32; POINTS],
    /// Φ⁻¹ of `below`.
    pub scores: [f32; POINTS],
}

impl Curve {
    /// The standard normal CDF at `points`.
    pub fn normal(points: &[f64; POINTS]) -> Self {
        Self {
            below: points.map(|point| normal_cdf(point) as f32),
            above: points.map(|point| normal_cdf(-point) as f32),
            scores: points.map(|point| point as f32),
        }
    }

    /// The mean of some curves.
    pub fn mean_of(curves: &[Self]) -> Self {
        let mean = |side: fn(&Self) -> &[f32; POINTS]| {
            std::array::from_fn(|at| {
                curves.iter().map(|curve| side(curve)[at]).sum::<f32>() / curves.len() as f32
            })
        };
        let mut curve = Self {
            below: mean(|curve| &curve.below),
            above: mean(|curve| &curve.above),
            scores: [0.0; POINTS],
        };
        // An update of no weight only works the scores out.
        curve.update(0.0, 0.0, 0.0);
        curve
    }

    /// How many points have a score under this one. Comparing them all is faster than a binary search.
    pub fn rank(&self, score: f64) -> usize {
        let score = score as f32;
        dispatch!(simd_level(), _ => self.scores.iter().map(|&other| u32::from(other < score)).sum::<u32>())
            as usize
    }

    /// P ← (1 − weight) P + weight Φ((Φ⁻¹(P) − ρ score) / √(1 − ρ²)), for an observation with this normal score.
    pub fn update(&mut self, weight: f64, rho: f64, score: f64) {
        let slope = (1.0 - rho * rho).sqrt().recip();
        let step = [weight, slope, slope * rho * score].map(|value| value as f32);
        dispatch!(simd_level(), simd => update(simd, self, step));
    }
}

/// 2ˣ for |x| < 126, to 3e-6: all that [`LOG_ODDS`] deserves, in half the instructions of a full exponential.
#[inline(always)]
fn power_of_two<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const NEAR_ZERO: [f32; 5] = [0.009_560_510_5, 0.055_917_04, 0.240_249_81, 0.693_122, 0.999_999_17];
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let whole = x + ROUNDER;
    f32x16::from_bits(math::polynomial(x - (whole - ROUNDER), NEAR_ZERO).to_bits() + (whole.to_bits() << 23))
}

#[simd]
fn update<S: Simd>(simd: S, curve: &mut Curve, [weight, slope, offset]: [f32; 3]) {
    // A normal tail beyond this is under 1e-26, and products of smaller ones would be subnormal.
    const FARTHEST: f32 = 7.2;
    let load = |values: &[f32; POINTS], at: usize| f32x16::from_slice(simd, &values[at..at + LANES]);
    // Short passes let the processor overlap more vectors than one long chain of dependent work would.
    for at in (0..POINTS).step_by(LANES) {
        let x = load(&curve.scores, at).mul_sub(slope, offset).max(-FARTHEST).min(FARTHEST);
        (x * math::polynomial(x * x, LOG_ODDS)).store_slice(&mut curve.scores[at..at + LANES]);
    }
    for at in (0..POINTS).step_by(LANES) {
        let odds = power_of_two(load(&curve.scores, at));
        let share = f32x16::splat(simd, weight) / (odds + 1.0);
        let (below, above) = (load(&curve.below, at), load(&curve.above, at));
        (below + below.mul_add(-weight, share * odds)).store_slice(&mut curve.below[at..at + LANES]);
        (above + above.mul_add(-weight, share)).store_slice(&mut curve.above[at..at + LANES]);
    }
    for at in (0..POINTS).step_by(LANES) {
        let product = (load(&curve.below, at) * load(&curve.above, at)).max(1e-30);
        ln_ratio(1.0, product).store_slice(&mut curve.scores[at..at + LANES]);
    }
    for at in (0..POINTS).step_by(LANES) {
        let ratio = math::polynomial(load(&curve.scores, at).sqrt(), SCORE);
        (ratio * (load(&curve.below, at) - load(&curve.above, at)))
            .store_slice(&mut curve.scores[at..at + LANES]);
    }
}
