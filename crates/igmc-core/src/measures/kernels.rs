//! The vectorised loops behind the discrete measures.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::{dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;

/// How many values are worked on at a time, so that temporaries stay in the first-level cache.
pub(super) const BLOCK: usize = 1024;

/// ln x for finite x ≥ 0: with x = 2ᵉ m and m in [√½, √2), it is e ln 2 + 2 atanh((m − 1)/(m + 1)).
#[inline(always)]
fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    /// The odd series of 2 atanh s, from s¹⁹ down, which reaches double precision for |s| < 0.172.
    const SERIES: [f64; 10] = [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0];
    // Scaling first makes a subnormal x normal.
    let bits = (x * TWO_TO_52).to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64x8::from_bits((bits >> 52) | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1075.0);
    let m = f64x8::from_bits((bits & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let s = (m - 1.0) / (m + 1.0);
    let (z, mut series) = (s * s, f64x8::splat(x.simd, 2.0 / SERIES[0]));
    for odd in &SERIES[1..] {
        series = series.mul_add(z, 2.0 / odd);
    }
    x.simd_gt(0.0).select(exponent.mul_add(LN_2, s * series), f64x8::splat(x.simd, f64::NEG_INFINITY))
}

/// Writes each −p ln q, or for a divergence −p ln(q/p), with 0 ln 0 = 0.
#[simd]
fn write_terms<S: Simd, const DIVERGENCE: bool>(simd: S, p: &[f64], q: &[f64], terms: &mut [f64]) {
    /// Dividing by no less keeps the ratio finite, and changes only terms that are too small to count.
    const LEAST: f64 = 1e-280;
    let count = p.len().min(q.len()).min(terms.len());
    let ((p, p_rest), (q, q_rest)) = (p[..count].as_chunks::<8>(), q[..count].as_chunks::<8>());
    let (terms, rest) = terms[..count].as_chunks_mut::<8>();
    let padded = |rest: &[f64]| [std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0))];
    let (p_rest, q_rest, mut spare) = (padded(p_rest), padded(q_rest), [[0.0; 8]]);
    for (p, q, terms) in [(p, q, terms), (&p_rest[..], &q_rest[..], &mut spare[..])] {
        for ((&p, &q), terms) in p.iter().zip(q).zip(terms) {
            let (p, q) = (f64x8::load_array(simd, p), f64x8::load_array(simd, q));
            let logarithm = ln(if DIVERGENCE { q / p.max(LEAST) } else { q });
            *terms = p.simd_eq(0.0).select(p, -p * logarithm).to_array();
        }
    }
    let count = rest.len();
    rest.copy_from_slice(&spare[0][..count]);
}

/// The summands of a cross-entropy.
pub(super) fn cross_entropy_terms(p: &[f64], q: &[f64], terms: &mut [f64]) {
    dispatch!(simd_level(), simd => write_terms::<_, false>(simd, p, q, terms));
}

/// The summands of a Kullback–Leibler divergence.
pub(super) fn divergence_terms(p: &[f64], q: &[f64], terms: &mut [f64]) {
    dispatch!(simd_level(), simd => write_terms::<_, true>(simd, p, q, terms));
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
#[inline(always)]
fn west(value: f64, share: f64, mean: &mut f64, variance: &mut f64) {
    let gap = value - *mean;
    *mean += share * gap;
    *variance = (1.0 - share) * (*variance + share * gap * gap);
}

/// That step at each position.
pub(super) fn update_moments(draw: &[f64], share: f64, means: &mut [f64], variances: &mut [f64]) {
    #[simd]
    fn run<S: Simd>(_: S, draw: &[f64], share: f64, means: &mut [f64], variances: &mut [f64]) {
        for ((mean, variance), &value) in means.iter_mut().zip(variances).zip(draw) {
            west(value, share, mean, variance);
        }
    }
    dispatch!(simd_level(), simd => run(simd, draw, share, means, variances));
}

/// That step for a draw's means and noise variances, into the mean, epistemic and aleatoric parts. It says if no
/// variance is negative. One loop lets the wait for both arrays overlap with the arithmetic.
pub(super) fn update_split<T: Copy + Into<f64>>(draw: [&[T]; 2], share: f64, parts: [&mut [f64]; 3]) -> bool {
    #[simd]
    fn run<S: Simd, T: Copy + Into<f64>>(_: S, draw: [&[T]; 2], share: f64, parts: [&mut [f64]; 3]) -> bool {
        let ([values, noises], [means, epistemic, aleatoric], mut valid) = (draw, parts, true);
        let parts = means.iter_mut().zip(epistemic).zip(aleatoric);
        for (((mean, epistemic), aleatoric), (&value, &noise)) in parts.zip(values.iter().zip(noises)) {
            west(value.into(), share, mean, epistemic);
            *aleatoric += share * (noise.into() - *aleatoric);
            valid &= noise.into() >= 0.0;
        }
        valid
    }
    dispatch!(simd_level(), simd => run(simd, draw, share, parts))
}

/// The same step for the mean alone.
pub(super) fn update_mean(draw: &[f64], share: f64, means: &mut [f64]) {
    #[simd]
    fn run<S: Simd>(_: S, draw: &[f64], share: f64, means: &mut [f64]) {
        means.iter_mut().zip(draw).for_each(|(mean, value)| *mean += share * (value - *mean));
    }
    dispatch!(simd_level(), simd => run(simd, draw, share, means));
}

/// Copies the first of `values`, in double precision.
pub(super) fn widen<T: Copy + Into<f64>>(values: &[T], widened: &mut [f64]) {
    #[simd]
    fn run<S: Simd, T: Copy + Into<f64>>(_: S, values: &[T], widened: &mut [f64]) {
        widened.iter_mut().zip(values).for_each(|(wide, &value)| *wide = value.into());
    }
    dispatch!(simd_level(), simd => run(simd, values, widened));
}

/// Turns the sums of rows' terms into those of the rows renormalised, whose own sums are within 1% of 1.
pub(super) fn renormalise(results: &mut [f64], p_sums: &[f64], q_sums: &[f64], divergence: bool) {
    #[inline(always)]
    fn ln_near_one(above: f64, below: f64) -> f64 {
        let s = (above - below) / (above + below);
        2.0 * s * (1.0 + s * s * (1.0 / 3.0 + s * s * (1.0 / 5.0 + s * s * (1.0 / 7.0))))
    }
    #[simd]
    fn run<S: Simd>(_: S, results: &mut [f64], p_sums: &[f64], q_sums: &[f64], divergence: bool) {
        for ((result, &p_sum), &q_sum) in results.iter_mut().zip(p_sums).zip(q_sums) {
            *result = (*result / p_sum + ln_near_one(q_sum, if divergence { p_sum } else { 1.0 })).max(0.0);
        }
    }
    dispatch!(simd_level(), simd => run(simd, results, p_sums, q_sums, divergence));
}
