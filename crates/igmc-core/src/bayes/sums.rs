//! Sums that vectorise.

use fearless_simd::{Simd, f32x16, prelude::*};

pub(crate) const LANES: usize = 16;

/// Σᵢ Πₖ factors\[k\]\[i\].
#[inline(always)]
pub(crate) fn sum_of_products<S: Simd, const K: usize>(simd: S, factors: [&[f32]; K]) -> f32 {
    let (length, zero) = (factors[0].len(), f32x16::splat(simd, 0.0));
    if length < LANES {
        return (0..length).map(|at| factors.iter().map(|factor| factor[at]).product::<f32>()).sum();
    }
    let (vectors, mut sums) =
        (factors.map(|factor| &factor.as_chunks::<LANES>().0[..length / LANES]), [zero; 2]);
    for index in 0..length / LANES {
        // Alternating between two sums hides the latency of the addition.
        sums = [sums[1], sums[0] + product(simd, vectors.map(|vectors| &vectors[index][..]))];
    }
    // The last vector overlaps the others, so only its new lanes count.
    let new = f32x16::from_fn(simd, |lane| lane as f32).simd_ge((LANES - length % LANES) as f32);
    let last = product(simd, factors.map(|factor| &factor[length - LANES..length]));
    (sums[0] + sums[1] + new.select(last, zero)).reduce_sum()
}

#[inline(always)]
fn product<S: Simd, const K: usize>(simd: S, factors: [&[f32]; K]) -> f32x16<S> {
    let mut product = f32x16::from_slice(simd, factors[0]);
    for factor in &factors[1..] {
        product *= f32x16::from_slice(simd, factor);
    }
    product
}
