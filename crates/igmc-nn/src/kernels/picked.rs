//! The filters' gradient of a first convolution behind a 2×2 max pool.
//!
//! Its patches are too short to fill vectors, so the lanes are channels. A window's pixels fit in a few registers,
//! from which a shuffle picks each channel's winning pixel: a quarter of the arithmetic, with no branch.
#![allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::sparse::Pooled;
use super::{LANES, load, simd_level, simd_name, store};

/// Filters are taken in squares of this many lines by this many taps.
const SIDE: usize = 3;

/// A filter of `lines` lines of `length` values, on an image whose lines are `line_stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Filter {
    pub lines: usize,
    pub length: usize,
    pub line_stride: usize,
}

impl Filter {
    /// Whether this kernel applies and pays, where pixels have `depth` values. Only AVX-512 shuffles quickly enough.
    pub fn suits(self, depth: usize) -> bool {
        simd_name() == "avx512" && depth <= 4 && self.lines.min(self.length) >= SIDE
    }
}

/// Adds the gradient to `sums`, tap × channel. The convolution's stride must be 1.
pub(crate) fn add_gradient(pooled: &Pooled, filter: Filter, image: &[f32], sums: &mut [f32]) {
    dispatch!(simd_level(), simd => run(simd, pooled, filter, image, sums));
}

#[simd]
fn run<S: Simd>(simd: S, pooled: &Pooled, filter: Filter, image: &[f32], sums: &mut [f32]) {
    let Filter { lines, length, line_stride } = filter;
    for channel in (0..pooled.width).step_by(LANES) {
        for top in (0..lines).step_by(SIDE) {
            for left in (0..length).step_by(SIDE) {
                // The last square overlaps the one before, and only its new taps count.
                let corner = (top.min(lines - SIDE), left.min(length - SIDE));
                let square =
                    square(simd, pooled, channel, &image[corner.0 * line_stride + corner.1..], line_stride);
                for (y, line) in (corner.0..).zip(square) {
                    for (x, sum) in (corner.1..).zip(line).filter(|&(x, _)| y >= top && x >= left) {
                        let at = (y * length + x) * pooled.width + channel;
                        store(load(simd, sums, at) + sum, sums, at);
                    }
                }
            }
        }
    }
}

/// The gradient of the taps whose first reads `image` at the start of each patch, for one vector of channels.
#[inline(always)]
fn square<S: Simd>(
    simd: S,
    pooled: &Pooled,
    channel: usize,
    image: &[f32],
    line_stride: usize,
) -> [[f32x16<S>; SIDE]; SIDE] {
    let mut sums = [[f32x16::splat(simd, 0.0); SIDE]; SIDE];
    let windows =
        pooled.origins.iter().zip(pooled.places.iter()).zip(pooled.winners.chunks_exact(pooled.width));
    for ((&origin, &place), winners) in windows {
        let gradient = load(simd, pooled.gradient, place as usize + channel);
        // The winner's place in two lines side by side, and then the numbers of its four bytes.
        let offset = u32x16::from_slice(simd, &winners[channel..][..LANES]);
        let lane =
            offset.simd_lt(line_stride as u32).select(offset, offset - line_stride as u32 + LANES as u32);
        let bytes = lane * 0x0404_0404 + 0x0302_0100;
        let mut upper = load(simd, image, origin as usize);
        for y in 0..SIDE {
            let lower = load(simd, image, origin as usize + (y + 1) * line_stride);
            for x in 0..SIDE {
                let pixels = upper.concat_swizzle_dyn(lower, (bytes + x as u32 * 0x0404_0404).to_bytes());
                sums[y][x] = pixels.mul_add(gradient, sums[y][x]);
            }
            upper = lower;
        }
    }
    sums
}
