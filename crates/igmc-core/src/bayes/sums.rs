//! Sums that vectorise.

use fearless_simd::{Simd, f32x16, prelude::*};

pub(crate) const LANES: usize = 16;

/// Σᵢ Πₖ factors\[k\]\[i\].
#[inline(always)]
pub(crate) fn sum_of_products<S: Simd, const K: usize>(simd: S, factors: [&[f32]; K]) -> f32 {
    let length = factors[0].len();
    let whole = length - length % LANES;
    let mut sums = [f32x16::splat(simd, 0.0); 2];
    for at in (0..whole).step_by(LANES) {
        let mut product = f32x16::from_slice(simd, &factors[0][at..at + LANES]);
        for factor in &factors[1..] {
            product *= f32x16::from_slice(simd, &factor[at..at + LANES]);
        }
        // Alternating between two sums hides the latency of the addition.
        sums = [sums[1], sums[0] + product];
    }
    let rest = (whole..length).map(|at| factors.iter().map(|factor| factor[at]).product::<f32>());
    (sums[0] + sums[1]).reduce_sum() + rest.sum::<f32>()
}
