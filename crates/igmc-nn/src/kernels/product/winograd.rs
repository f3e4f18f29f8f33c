//! A pooled convolution by Winograd's minimal filtering F(2, k) along each line (Lavin and Gray 2016).
//!
//! Two neighbouring outputs of a filter g of k taps are Aᵀ\[(Gg) ⊙ (Bᵀd)\], for the k + 1 pixels d under them:
//! k + 1 multiplications instead of 2k. A 2×2 pooling window is two such pairs.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::panel::Panel;
use super::pooled::{MEMBERS, Maximum, Round, store_maxima};
use super::{Gathered, Onto, Strided};
use crate::kernels::pointwise::Finish;
use crate::kernels::{Buffer, LANES, Offsets, Table, lanes_of, load, simd_level, store};
use crate::layout::{Layout, grid};

/// Bᵀ, G and A, a row for each point at which the polynomials are multiplied.
struct Transforms<const POINTS: usize, const TAPS: usize> {
    pixels: [[f32; POINTS]; POINTS],
    /// Each row with its divisor.
    filter: [([f32; TAPS], f32); POINTS],
    outputs: [[f32; 2]; POINTS],
}

/// At 0, 1, −1 and ∞.
const THREE: Transforms<4, 3> = Transforms {
    pixels: [[1., 0., -1., 0.], [0., 1., 1., 0.], [0., -1., 1., 0.], [0., -1., 0., 1.]],
    filter: [([1., 0., 0.], 1.), ([1., 1., 1.], 2.), ([1., -1., 1.], 2.), ([0., 0., 1.], 1.)],
    outputs: [[1., 0.], [1., 1.], [1., -1.], [0., 1.]],
};

/// At 0, 1, −1, 2, −2 and ∞.
const FIVE: Transforms<6, 5> = Transforms {
    pixels: [
        [4., 0., -5., 0., 1., 0.],
        [0., -4., -4., 1., 1., 0.],
        [0., 4., -4., -1., 1., 0.],
        [0., -2., -1., 2., 1., 0.],
        [0., 2., -1., -2., 1., 0.],
        [0., 4., 0., -5., 0., 1.],
    ],
    filter: [
        ([1., 0., 0., 0., 0.], 4.),
        ([1., 1., 1., 1., 1.], -6.),
        ([1., -1., 1., -1., 1.], -6.),
        ([1., 2., 4., 8., 16.], 24.),
        ([1., -2., 4., -8., 16.], 24.),
        ([0., 0., 0., 0., 1.], 1.),
    ],
    outputs: [[1., 0.], [1., 1.], [1., -1.], [1., 2.], [1., -2.], [0., 1.]],
};

/// The geometry of one layer. Its transformed image is line × pair × point × channel.
pub(crate) struct Winograd {
    input: Layout,
    kernel: usize,
    lines: usize,
    pairs: usize,
    /// In the transformed image: where each window starts, and the offsets of a filter's lines and channels.
    origins: Table,
    taps: Table,
}

impl Winograd {
    /// For a convolution of stride 1 whose 2×2 pool has the given `windows` (y, x), if the method applies and pays.
    pub fn new(input: Layout, kernel: usize, windows: &[(usize, usize)]) -> Option<Self> {
        let depth = input.shape.channels;
        if !matches!(kernel, 3 | 5) || depth < LANES / 2 || !input.pixel_stride.is_multiple_of(LANES) {
            return None;
        }
        let (&(last_y, last_x), pair_stride) = (windows.iter().max()?, (kernel + 1) * input.pixel_stride);
        let line_stride = (last_x + 1) * pair_stride;
        let origins = windows.iter().map(|(y, x)| (2 * y * line_stride + x * pair_stride) as u32);
        let taps = grid(kernel, depth).map(|(line, channel)| (line * line_stride + channel) as u32);
        let (origins, taps) = (Vec::from_iter(origins).into(), Vec::from_iter(taps).into());
        Some(Self { input, kernel, lines: 2 * last_y + kernel + 1, pairs: last_x + 1, origins, taps })
    }

    /// The rows of the transformed filters: point × line × channel.
    pub fn filter_rows(&self) -> usize {
        (self.kernel + 1) * self.taps.len()
    }

    /// Its multiplications, as a share of the plain convolution's.
    pub fn share(&self) -> f64 {
        (self.kernel + 1) as f64 / (2 * self.kernel) as f64
    }

    /// Transforms `filters`, whose rows are line × tap × channel, into rows of the same stride.
    pub fn transform_filters(&self, filters: Strided, transformed: &mut [f32]) {
        dispatch!(simd_level(), simd => match self.kernel {
            3 => transform_filters(simd, &THREE, self.input.shape.channels, filters, transformed),
            _ => transform_filters(simd, &FIVE, self.input.shape.channels, filters, transformed),
        });
    }

    /// As [`pooled_product`](super::pooled_product) for one image, given transformed filters and the biases.
    pub fn convolve(
        &self,
        image: &[f32],
        (filters, bias): (Strided, &[f32]),
        pool: Maximum,
        (output, places): (&mut [f32], Offsets),
        memory: &mut Buffer,
    ) {
        let (step, points) = (self.input.pixel_stride, self.kernel + 1);
        let line_stride = self.pairs * points * step;
        let values = memory.at_least(self.lines * line_stride);
        dispatch!(simd_level(), simd => match self.kernel {
            3 => transform_image(simd, &THREE, self, image, values),
            _ => transform_image(simd, &FIVE, self, image, values),
        });
        let left = Gathered { values, rows: self.origins.all(), columns: self.taps.all() };
        let reach = line_stride + self.kernel * step;
        let mut panel = Panel::checked(left, reach, filters, Onto::Zero, Finish::Keep, places);
        let members = *pool.members.first_chunk().expect("a window has four members");
        let round = Round { members, later: false, rectify: pool.rectify };
        let outputs: &[_] = if self.kernel == 3 { &THREE.outputs } else { &FIVE.outputs };
        let points = Points { outputs, step: step as u32, line_stride: line_stride as u32, bias };
        dispatch!(simd_level(), simd => while panel.vectors_left() > 0 {
            let winners = &mut *pool.winners;
            panel.advance(match (lanes_of(simd), panel.vectors_left()) {
                (16, 1) => sweep::<_, 5, 1>(simd, &panel, &points, round, winners, output),
                (16, _) => sweep::<_, 5, 2>(simd, &panel, &points, round, winners, output),
                (8, _) => sweep::<_, 3, 1>(simd, &panel, &points, round, winners, output),
                _ => sweep::<_, 1, 1>(simd, &panel, &points, round, winners, output),
            });
        });
    }
}

/// Σ `factors[i]` · `vectors[i]`. The factors are constants, so the compiler drops the tests.
#[inline(always)]
fn combined<S: Simd, const COUNT: usize>(factors: &[f32; COUNT], vectors: &[f32x16<S>; COUNT]) -> f32x16<S> {
    let mut sum = None;
    for (&factor, &vector) in factors.iter().zip(vectors) {
        if factor != 0.0 {
            sum = Some(match sum {
                Some(sum) => vector.mul_add(factor, sum),
                None => vector * factor,
            });
        }
    }
    sum.expect("no row of a transform is zero")
}

/// The vectors at the start of `values`, and each `step` after.
#[inline(always)]
fn spaced<S: Simd, const COUNT: usize>(simd: S, values: &[f32], step: usize) -> [f32x16<S>; COUNT] {
    let mut vectors = [f32x16::splat(simd, 0.0); COUNT];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = load(simd, values, index * step);
    }
    vectors
}

#[inline(always)]
fn transform_filters<S: Simd, const POINTS: usize, const TAPS: usize>(
    simd: S,
    transforms: &Transforms<POINTS, TAPS>,
    depth: usize,
    filters: Strided,
    transformed: &mut [f32],
) {
    let tap_size = depth * filters.stride;
    for line in 0..TAPS {
        for at in (0..tap_size).step_by(LANES) {
            let taps = spaced(simd, &filters.values[line * TAPS * tap_size + at..], tap_size);
            for (point, (factors, divisor)) in transforms.filter.iter().enumerate() {
                store(
                    combined(factors, &taps) * divisor.recip(),
                    transformed,
                    (point * TAPS + line) * tap_size + at,
                );
            }
        }
    }
}

#[inline(always)]
fn transform_image<S: Simd, const POINTS: usize, const TAPS: usize>(
    simd: S,
    transforms: &Transforms<POINTS, TAPS>,
    layer: &Winograd,
    image: &[f32],
    transformed: &mut [f32],
) {
    let step = layer.input.pixel_stride;
    for (y, line) in transformed.chunks_exact_mut(layer.pairs * POINTS * step).enumerate() {
        for at in (0..step).step_by(LANES) {
            for (pair, points) in line.chunks_exact_mut(POINTS * step).enumerate() {
                let pixels = spaced(simd, &image[layer.input.offset(y, 2 * pair) + at..], step);
                for (point, factors) in transforms.pixels.iter().enumerate() {
                    store(combined(factors, &pixels), points, point * step + at);
                }
            }
        }
    }
}

/// How the products at each point make up a window's outputs.
struct Points<'a> {
    outputs: &'a [[f32; 2]],
    step: u32,
    line_stride: u32,
    bias: &'a [f32],
}

/// Covers a panel with tiles of `WINDOWS` windows, and returns its width.
#[inline(never)]
#[simd]
fn sweep<S: Simd, const WINDOWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    points: &Points,
    round: Round,
    winners: &mut [u32],
    output: &mut [f32],
) -> usize {
    let bias = spaced::<S, VECTORS>(simd, &points.bias[panel.first_lane::<VECTORS>()..], LANES);
    for first in (0..panel.rows().len()).step_by(WINDOWS) {
        let mut sums = [[bias; MEMBERS]; WINDOWS];
        for (&[left, right], point) in points.outputs.iter().zip(0..) {
            let lines = [point * points.step, point * points.step + points.line_stride];
            let products = panel.sums::<S, WINDOWS, 2, VECTORS>(simd, first, lines, point as usize);
            for window in 0..WINDOWS {
                for member in 0..MEMBERS {
                    for vector in 0..VECTORS {
                        let (sum, factor) = (&mut sums[window][member][vector], [left, right][member % 2]);
                        *sum = products[window][member / 2][vector].mul_add(factor, *sum);
                    }
                }
            }
        }
        store_maxima(sums, panel, first, round, winners, output);
    }
    VECTORS * LANES
}
