//! The plain urn over one column, step by step.

use fearless_simd::{dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{Noise, simd_level};

use crate::estimate::lanes::LANES;
use crate::estimate::steps::Sums;

/// The most balls that [`fill`] picks among with 32 random bits, which favours none by more than 1 in 4,096.
pub(super) const MOST_BALLS: u64 = 1 << 20;

/// Makes each ball after the first `observed` a copy of a random earlier one, and sums those copies.
pub(super) fn fill(balls: &mut [f64], observed: usize, seed: u64) -> Sums {
    dispatch!(simd_level(), simd => copy_and_sum(simd, balls, observed, seed))
}

#[simd]
fn copy_and_sum<S: Simd>(simd: S, balls: &mut [f64], observed: usize, seed: u64) -> Sums {
    let (mut noise, mut words) = (Noise::new(seed).lanes(simd), [0u32; 8 * LANES]);
    let [mut first, mut second] = [f64x8::splat(simd, 0.0); 2];
    let mut last = Sums::default();
    for start in (observed..balls.len()).step_by(words.len()) {
        let end = balls.len().min(start + words.len());
        words.chunks_exact_mut(LANES).for_each(|words| noise.word().store_slice(words));
        for (size, &word) in (start..end).zip(&words) {
            balls[size] = balls[((u64::from(word) * size as u64) >> 32) as usize];
        }
        // Summing a block at a time hides the additions' latency behind the next block's copies.
        let (vectors, rest) = balls[start..end].as_chunks();
        for &vector in vectors {
            let vector = f64x8::load_array(simd, vector);
            (first, second) = (first + vector, vector.mul_add(vector, second));
        }
        last = rest.iter().fold(last, |sums, &ball| sums.with(ball));
    }
    Sums { first: last.first + first.reduce_sum(), second: last.second + second.reduce_sum() }
}
