//! A dense layer with so few outputs that they would leave most lanes empty, as a regression's last has.
//! Its inputs are the lanes instead, and its weights are kept as output × input.
#![allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::product::Strided;
use super::{LANES, simd_level};

/// The most outputs of a narrow layer.
pub(crate) const MOST_OUTPUTS: usize = 4;

/// Writes `biases[o]` plus the inner product of row i of `input` and row o of `filters` at
/// `output[places[i] + o]`.
pub(crate) fn forward(input: Strided, filters: Strided, biases: &[f32], output: &mut [f32], places: &[u32]) {
    dispatch!(simd_level(), simd => run(simd, input, filters, biases, output, places));
}

/// Eight rows and two outputs at a time, whose sums make up one vector. Those past the end repeat the last.
#[simd]
fn run<S: Simd>(
    simd: S,
    input: Strided,
    filters: Strided,
    biases: &[f32],
    output: &mut [f32],
    places: &[u32],
) {
    for (pair, biases) in biases.chunks(2).enumerate() {
        let last = biases.len() - 1;
        let filters =
            [vectors(filters, 2 * pair, input.width), vectors(filters, 2 * pair + last, input.width)];
        let shift = f32x16::from_fn(simd, |lane| biases[lane % 2 * last]);
        for (block, places) in places.chunks(8).enumerate() {
            let (first, end) = (8 * block, 8 * block + places.len());
            let upper = four_rows(simd, input, filters, first, end);
            let sums = (halved(upper, four_rows(simd, input, filters, first + 4, end)) + shift).to_array();
            for (&place, sums) in places.iter().zip(sums.as_chunks::<2>().0) {
                let at = place as usize + 2 * pair;
                if last == 1 {
                    output[at..at + 2].copy_from_slice(sums);
                } else {
                    output[at] = sums[0];
                }
            }
        }
    }
}

#[inline(always)]
fn vectors(matrix: Strided<'_>, row: usize, width: usize) -> &[[f32; LANES]] {
    &matrix.values[row * matrix.stride..].as_chunks().0[..width / LANES]
}

/// Row × output × two partial sums.
#[inline(always)]
fn four_rows<S: Simd>(
    simd: S,
    input: Strided,
    filters: [&[[f32; LANES]]; 2],
    first: usize,
    end: usize,
) -> f32x16<S> {
    let mut rows = [filters[0]; 4];
    for row in 0..4 {
        rows[row] = vectors(input, (first + row).min(end - 1), input.width);
    }
    let mut sums = [[f32x16::splat(simd, 0.0); 2]; 4];
    for vector in 0..input.width / LANES {
        for row in 0..4 {
            let values = f32x16::load_array_ref(simd, &rows[row][vector]);
            for output in 0..2 {
                let weights = f32x16::load_array_ref(simd, &filters[output][vector]);
                sums[row][output] = values.mul_add(weights, sums[row][output]);
            }
        }
    }
    let [[a, b], [c, d], [e, f], [g, h]] = sums;
    halved(halved(halved(a, b), halved(c, d)), halved(halved(e, f), halved(g, h)))
}

/// The sums of neighbouring lanes: eight from `first`, then eight from `second`.
#[inline(always)]
fn halved<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> f32x16<S> {
    let (evens, odds) = first.deinterleave(second);
    evens + odds
}

/// Transposes compact rows of `outputs` values into the starts of rows that lie `stride` apart.
pub(crate) fn to_filters(compact: &[f32], outputs: usize, filters: &mut [f32], stride: usize) {
    #[inline(always)]
    fn run<const OUTPUTS: usize>(compact: &[f32], filters: &mut [f32], stride: usize) {
        let rows = compact.as_chunks::<OUTPUTS>().0;
        for output in 0..OUTPUTS {
            filters[output * stride..].iter_mut().zip(rows).for_each(|(weight, row)| *weight = row[output]);
        }
    }
    // Telling the compiler the usual width lets it use shuffles.
    dispatch!(simd_level(), _ => match outputs {
        2 => run::<2>(compact, filters, stride),
        1 => run::<1>(compact, filters, stride),
        3 => run::<3>(compact, filters, stride),
        _ => run::<MOST_OUTPUTS>(compact, filters, stride),
    });
}

/// The reverse of [`to_filters`].
pub(crate) fn from_filters(filters: &[f32], stride: usize, compact: &mut [f32], outputs: usize) {
    #[inline(always)]
    fn run<const OUTPUTS: usize>(filters: &[f32], stride: usize, compact: &mut [f32]) {
        let rows = compact.as_chunks_mut::<OUTPUTS>().0;
        let filters: [&[f32]; OUTPUTS] =
            std::array::from_fn(|output| &filters[output * stride..][..rows.len()]);
        for input in 0..rows.len() {
            rows[input] = std::array::from_fn(|output| filters[output][input]);
        }
    }
    dispatch!(simd_level(), _ => match outputs {
        2 => run::<2>(filters, stride, compact),
        1 => run::<1>(filters, stride, compact),
        3 => run::<3>(filters, stride, compact),
        _ => run::<MOST_OUTPUTS>(filters, stride, compact),
    });
}
