//! The one matrix product behind dense layers, convolutions and their gradients.
//!
//! The left factor is read through two tables of offsets, so the patches of a convolution are never copied
//! out, and swapping the tables transposes it. What follows a product (a ReLU, a slope, a max pool) is done
//! while the sums are still in registers.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]

mod panel;
mod pooled;
mod winograd;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use self::panel::{Panel, tile_rows};
pub(crate) use self::pooled::{MEMBERS, Maximum, pooled_product};
pub(crate) use self::winograd::Winograd;
use super::pointwise::{Finish, gated, rectified};
use super::unchecked::{read, write};
use super::{LANES, Offsets, simd_level};

/// The matrix whose entry (i, k) is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub(crate) struct Gathered<'a> {
    pub values: &'a [f32],
    pub rows: Offsets<'a>,
    pub columns: Offsets<'a>,
}

/// The matrix whose row k is `values[k * stride..][..width]`, with `width` in whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    pub values: &'a [f32],
    pub stride: usize,
    pub width: usize,
}

/// What the product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Onto<'a> {
    Zero,
    /// The same row, a bias, throughout.
    Row(&'a [f32]),
    /// A matrix that is laid out like the output.
    Matrix(&'a [f32]),
    /// What the output holds. Its rows may then overlap, if nothing is done to finish them.
    Output,
}

/// Writes row i of `onto + left × right` at `output[rows[i]..]`.
#[inline(always)]
pub(crate) fn product(left: Gathered, right: Strided, onto: Onto, output: &mut [f32], rows: Offsets) {
    finished_product(left, right, onto, Finish::Keep, output, rows);
}

/// The rows of `right` taken at a time, so that a panel of them stays in the second-level cache.
const DEPTH: usize = 1024;

/// [`product`], with `finish` applied to each entry.
#[inline(always)]
pub(crate) fn finished_product(
    left: Gathered,
    right: Strided,
    onto: Onto,
    finish: Finish,
    output: &mut [f32],
    rows: Offsets,
) {
    if rows.is_empty() {
        return;
    }
    let (depth, blocks) = (left.columns.len(), left.columns.len().div_ceil(DEPTH).max(1));
    for block in 0..blocks {
        let columns = left.columns.part(block * DEPTH..depth.min((block + 1) * DEPTH));
        let right = Strided { values: &right.values[block * DEPTH * right.stride..], ..right };
        let onto = if block == 0 { onto } else { Onto::Output };
        let finish = if block + 1 == blocks { finish } else { Finish::Keep };
        let mut panel = Panel::checked(Gathered { columns, ..left }, 0, right, onto, finish, rows);
        dispatch!(simd_level(), simd => cover(simd, &mut panel, output));
    }
}

/// Each tile fills the registers: 32 of 16 lanes, 16 of 8, 32 of 4 (NEON) or 16 of 4.
#[inline(always)]
fn cover<S: Simd>(simd: S, panel: &mut Panel, output: &mut [f32]) {
    while panel.vectors_left() > 0 {
        panel.advance(match (S::f32s::LEN, panel.vectors_left()) {
            (16, 1) => sweep::<S, 8, 1>(simd, panel, output),
            (16, 2) => sweep::<S, 8, 2>(simd, panel, output),
            (16, 3 | 5 | 6) => sweep::<S, 8, 3>(simd, panel, output),
            (16, _) => sweep::<S, 6, 4>(simd, panel, output),
            (8, _) => sweep::<S, 6, 1>(simd, panel, output),
            _ if cfg!(target_arch = "aarch64") => sweep::<S, 6, 1>(simd, panel, output),
            _ => sweep::<S, 2, 1>(simd, panel, output),
        });
    }
}

/// Covers a panel with tiles, and returns its width.
#[inline(never)]
#[simd]
fn sweep<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    output: &mut [f32],
) -> usize {
    let mut first = 0;
    while first < panel.rows().len() {
        // Eight registers of sums keep both multipliers busy, so short tiles of a wide panel waste nothing.
        first += match (panel.rows().len() - first, VECTORS) {
            (..=2, _) | (..=4, 3..) => tile::<S, 2, VECTORS>(simd, panel, first, output),
            (..=4, _) if ROWS > 4 => tile::<S, 4, VECTORS>(simd, panel, first, output),
            _ => tile::<S, ROWS, VECTORS>(simd, panel, first, output),
        };
    }
    VECTORS * LANES
}

/// Finishes and stores `ROWS × VECTORS` vectors, and returns `ROWS`.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    first: usize,
    output: &mut [f32],
) -> usize {
    let mut sums = panel.sums::<S, ROWS, 1, VECTORS>(simd, first, [0], 0);
    let (places, output) = (tile_rows::<ROWS>(panel.rows(), first), panel.start_of(output));
    let (first_lane, (onto, finish)) = (panel.first_lane::<VECTORS>(), panel.ending());
    // Each choice has a loop of its own, small enough to be unrolled.
    macro_rules! each {
        ($rows:expr, |$sum:ident, $at:ident| $work:expr) => {
            for row in 0..ROWS {
                if row < $rows {
                    for vector in 0..VECTORS {
                        let ($sum, $at) =
                            (&mut sums[row][0][vector], places[row] + first_lane + vector * LANES);
                        $work;
                    }
                }
            }
        };
    }
    // SAFETY: `checked` and `start_of` saw the farthest row plus the width, in every matrix that is read or
    // written here, and `first_lane` saw these vectors within the width.
    unsafe {
        match (onto, finish) {
            (Onto::Output, Finish::Keep) => {
                each!(panel.rows().len() - first, |sum, at| write(*sum + read(simd, output, at), output, at));
                return ROWS;
            }
            (Onto::Output, _) => each!(ROWS, |sum, at| *sum += read(simd, output, at)),
            (Onto::Matrix(values), _) => each!(ROWS, |sum, at| *sum += read(simd, values.as_ptr(), at)),
            (Onto::Zero | Onto::Row(_), _) => {}
        }
        match finish {
            Finish::Keep => {}
            Finish::Rectify => each!(ROWS, |sum, _at| *sum = rectified(*sum)),
            Finish::Times(slopes) => each!(ROWS, |sum, at| *sum *= read(simd, slopes.as_ptr(), at)),
            Finish::Gate(gates, slope) => {
                each!(ROWS, |sum, at| *sum = gated(*sum * slope, read(simd, gates.as_ptr(), at)))
            }
        }
        each!(ROWS, |sum, at| write(*sum, output, at));
    }
    ROWS
}
