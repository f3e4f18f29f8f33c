//! The one matrix product behind dense layers, convolutions and their gradients.
//!
//! The left factor is read through two tables of offsets, so the patches of a convolution are never copied
//! out, and swapping the tables transposes it.
#![allow(unsafe_code)]

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{LANES, farthest, simd_level};

/// The matrix whose entry (i, k) is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub(crate) struct Gathered<'a> {
    pub values: &'a [f32],
    pub rows: &'a [u32],
    pub columns: &'a [u32],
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
    /// What the output holds. Its rows may then overlap.
    Output,
}

/// Writes row i of `onto + left × right` at `output[output_rows[i]..]`.
pub(crate) fn product(left: Gathered, right: Strided, onto: Onto, output: &mut [f32], output_rows: &[u32]) {
    dispatch!(simd_level(), simd => blocked(simd, left, right, onto, output, output_rows));
}

/// The rows of `right` taken at a time, so that a panel of them stays in the second-level cache.
const DEPTH: usize = 1024;

#[simd]
fn blocked<S: Simd>(simd: S, left: Gathered, right: Strided, onto: Onto, output: &mut [f32], rows: &[u32]) {
    if left.rows.is_empty() {
        return;
    }
    // These checks cover every unchecked access in `tile`.
    assert!(rows.len() == left.rows.len() && right.width.is_multiple_of(LANES) && !left.columns.is_empty());
    assert!(farthest(left.rows) + farthest(left.columns) < left.values.len());
    assert!((left.columns.len() - 1) * right.stride + right.width <= right.values.len());
    assert!(farthest(rows) + right.width <= output.len());

    for (block, columns) in left.columns.chunks(DEPTH).enumerate() {
        let mut done = 0;
        while done < right.width {
            let panel = Panel {
                left: Gathered { columns, ..left },
                right: &right.values[block * DEPTH * right.stride + done..],
                stride: right.stride,
                onto: match onto {
                    _ if block > 0 => Onto::Output,
                    Onto::Row(row) => Onto::Row(&row[done..]),
                    other => other,
                },
                rows,
            };
            let output = &mut output[done..];
            // Each tile fills the registers: 32 of 16 lanes, 16 of 8, 32 of 4 (NEON) or 16 of 4.
            done += match (S::f32s::LEN, (right.width - done) / LANES) {
                (16, 1) => sweep::<S, 9, 1>(simd, &panel, output),
                (16, 2) => sweep::<S, 8, 2>(simd, &panel, output),
                (16, 3 | 5 | 6) => sweep::<S, 8, 3>(simd, &panel, output),
                (16, _) => sweep::<S, 6, 4>(simd, &panel, output),
                (8, _) => sweep::<S, 6, 1>(simd, &panel, output),
                _ if cfg!(target_arch = "aarch64") => sweep::<S, 6, 1>(simd, &panel, output),
                _ => sweep::<S, 2, 1>(simd, &panel, output),
            };
        }
    }
}

/// A few vectors' width of the product.
struct Panel<'a> {
    left: Gathered<'a>,
    right: &'a [f32],
    stride: usize,
    onto: Onto<'a>,
    rows: &'a [u32],
}

/// Covers a panel with tiles, and returns its width.
#[inline(never)]
#[simd]
fn sweep<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    output: &mut [f32],
) -> usize {
    for first in (0..panel.rows.len()).step_by(ROWS) {
        if panel.rows.len() - first > 2 {
            tile::<S, ROWS, VECTORS>(simd, panel, first, output);
        } else {
            tile::<S, 2, VECTORS>(simd, panel, first, output);
        }
    }
    VECTORS * LANES
}

/// Accumulates `ROWS × VECTORS` vectors in registers. Rows past the end repeat the last and are not stored.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]
fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    first: usize,
    output: &mut [f32],
) {
    let last = panel.rows.len() - 1;
    let mut sums = [[f32x16::splat(simd, 0.0); VECTORS]; ROWS];
    if let Onto::Row(bias) = panel.onto {
        for vector in 0..VECTORS {
            let bias = super::load(simd, bias, vector * LANES);
            for row in 0..ROWS {
                sums[row][vector] = bias;
            }
        }
    }
    let mut starts = [panel.left.values.as_ptr(); ROWS];
    for row in 0..ROWS {
        starts[row] = starts[row].wrapping_add(panel.left.rows[(first + row).min(last)] as usize);
    }
    let mut right = panel.right.as_ptr();
    for &column in panel.left.columns {
        let mut factors = [f32x16::splat(simd, 0.0); VECTORS];
        for vector in 0..VECTORS {
            // SAFETY: `blocked` checked that `right` has a row of this width for every column.
            factors[vector] = f32x16::load_array_ref(simd, unsafe { &*right.add(vector * LANES).cast() });
        }
        for row in 0..ROWS {
            // SAFETY: `blocked` checked the farthest row plus the farthest column.
            let entry = f32x16::splat(simd, unsafe { *starts[row].add(column as usize) });
            for vector in 0..VECTORS {
                sums[row][vector] = entry.mul_add(factors[vector], sums[row][vector]);
            }
        }
        right = right.wrapping_add(panel.stride);
    }
    let adding = matches!(panel.onto, Onto::Output);
    for row in 0..ROWS {
        if let Some(&start) = panel.rows.get(first + row) {
            for vector in 0..VECTORS {
                // SAFETY: `blocked` checked the farthest output row plus the width.
                let place = unsafe { &mut *output.as_mut_ptr().add(start as usize + vector * LANES).cast() };
                let sum = sums[row][vector];
                (if adding { sum + f32x16::load_array_ref(simd, place) } else { sum }).store_array(place);
            }
        }
    }
}
