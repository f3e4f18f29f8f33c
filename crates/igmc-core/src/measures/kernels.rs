//! The vectorised loops behind the discrete measures.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;

/// How many values are worked on at a time, so that temporaries stay in the first-level cache.
pub(super) const BLOCK: usize = 1024;

/// For a finite x ≥ 0, the pair (e, s) with ln x = e ln 2 + 2 atanh s and |s| < 0.172.
#[inline(always)]
fn reduce(x: f64) -> (f64, f64) {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let (normal, offset) = if x < f64::MIN_POSITIVE { (x * TWO_TO_52, 1075.0) } else { (x, 1023.0) };
    // x = 2ᵉ m with m in [√½, √2).
    let bits = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(bits >> 52 | TWO_TO_52.to_bits()) - (TWO_TO_52 + offset);
    let m = f64::from_bits((bits & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    (if x > 0.0 { exponent } else { f64::NEG_INFINITY }, (m - 1.0) / (m + 1.0))
}

/// s + s³/3 + s⁵/5 + …, to double precision for |s| < 0.172, grouped to keep its chains of operations short.
#[inline(always)]
fn atanh(s: f64) -> f64 {
    let z = s * s;
    let (z2, pair) = (z * z, |odd: f64| 1.0 / odd + z * (1.0 / (odd + 2.0)));
    let z4 = z2 * z2;
    s * (pair(1.0) + z2 * pair(5.0) + z4 * (pair(9.0) + z2 * pair(13.0) + z4 * pair(17.0)))
}

/// The summands −p ln q of a cross-entropy, with 0 ln 0 = 0.
pub(super) fn cross_entropy_terms(p: &[f64], q: &[f64], terms: &mut [f64]) {
    #[simd]
    fn run<S: Simd>(_: S, p: &[f64], q: &[f64], terms: &mut [f64]) {
        const PIECE: usize = 256;
        let mut exponents = [0.0; PIECE];
        // Two short loops overlap their iterations better than one long one.
        for ((terms, p), q) in terms.chunks_mut(PIECE).zip(p.chunks(PIECE)).zip(q.chunks(PIECE)) {
            for (((term, exponent), &p), &q) in terms.iter_mut().zip(&mut exponents).zip(p).zip(q) {
                (*exponent, *term) = reduce(q + if p == 0.0 { 1.0 } else { 0.0 });
            }
            for ((term, exponent), &p) in terms.iter_mut().zip(&exponents).zip(p) {
                *term = -p * (exponent * LN_2 + 2.0 * atanh(*term));
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, p, q, terms));
}

/// Whether no value is negative or NaN.
pub(super) fn non_negative(values: &[f64]) -> bool {
    #[simd]
    fn run<S: Simd>(_: S, values: &[f64]) -> bool {
        values.iter().fold(true, |all, &value| all & (value >= 0.0))
    }
    dispatch!(simd_level(), simd => run(simd, values))
}

/// Adds the sum of each row of `width` values to its entry of `sums`.
pub(super) fn add_row_sums(values: &[f64], width: usize, sums: &mut [f64]) {
    #[simd]
    fn run<S: Simd>(_: S, values: &[f64], width: usize, sums: &mut [f64]) {
        for (row, sum) in values.chunks(width).zip(sums) {
            let (groups, rest) = row.as_chunks::<16>();
            if !groups.is_empty() {
                let mut lanes = [0.0; 16];
                for group in groups {
                    lanes = std::array::from_fn(|lane| lanes[lane] + group[lane]);
                }
                *sum += lanes.iter().sum::<f64>();
            }
            *sum += rest.iter().sum::<f64>();
        }
    }
    fn unrolled<const WIDTH: usize>(values: &[f64], sums: &mut [f64]) {
        for (row, sum) in values.as_chunks::<WIDTH>().0.iter().zip(sums) {
            *sum += row.iter().sum::<f64>();
        }
    }
    // A loop over a few classes spends more on its own control than on adding.
    macro_rules! by_width {
        ($($short:literal)*) => {
            match width {
                $($short => unrolled::<$short>(values, sums),)*
                _ => dispatch!(simd_level(), simd => run(simd, values, width, sums)),
            }
        };
    }
    by_width!(2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

/// One step of West's weighted mean and variance. `share` is this draw's part of the weight so far.
///
/// Unlike E[x²] − E[x]², it gives exactly 0 for identical draws.
pub(super) fn update_moments(draw: &[f64], share: f64, means: &mut [f64], variances: &mut [f64]) {
    #[simd]
    fn run<S: Simd>(_: S, draw: &[f64], share: f64, means: &mut [f64], variances: &mut [f64]) {
        for ((mean, variance), &value) in means.iter_mut().zip(variances).zip(draw) {
            let gap = value - *mean;
            *mean += share * gap;
            *variance = (1.0 - share) * (*variance + share * gap * gap);
        }
    }
    dispatch!(simd_level(), simd => run(simd, draw, share, means, variances));
}
