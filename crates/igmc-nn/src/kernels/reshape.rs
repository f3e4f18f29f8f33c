//! Moving matrices between compact, padded and transposed layouts.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{LANES, load, padded, simd_level, store};

/// Spreads compact rows of `width` to `stride` apart, with zeros up to a whole vector.
pub(crate) fn pad_rows(compact: &[f32], width: usize, spread: &mut [f32], stride: usize) {
    #[simd]
    fn run<S: Simd>(simd: S, compact: &[f32], width: usize, spread: &mut [f32], stride: usize) {
        let whole = width / LANES * LANES;
        let inside = f32x16::from_fn(simd, |lane| lane as f32).simd_lt((width - whole) as f32);
        for row in 0..compact.len() / width {
            let (from, to) = (&compact[row * width..], &mut spread[row * stride..][..padded(width)]);
            for column in (0..whole).step_by(LANES) {
                store(load(simd, from, column), to, column);
            }
            if whole < width && from.len() >= to.len() {
                store(inside.select(load(simd, from, whole), f32x16::splat(simd, 0.0)), to, whole);
            } else if whole < width {
                to[whole..width].copy_from_slice(&from[whole..width]);
                to[width..].fill(0.0);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, compact, width, spread, stride));
}

/// The reverse of [`pad_rows`].
pub(crate) fn unpad_rows(spread: &[f32], stride: usize, compact: &mut [f32], width: usize) {
    #[simd]
    fn run<S: Simd>(simd: S, spread: &[f32], stride: usize, compact: &mut [f32], width: usize) {
        for row in 0..compact.len() / width {
            let (from, to) = (&spread[row * stride..][..padded(width)], &mut compact[row * width..]);
            if to.len() >= from.len() {
                // The padding spills into the next row, which is written after this one.
                for column in (0..from.len()).step_by(LANES) {
                    store(load(simd, from, column), to, column);
                }
            } else {
                to[..width].copy_from_slice(&from[..width]);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, spread, stride, compact, width));
}

/// Copies `width` values, in whole vectors, from each place into consecutive rows.
pub(crate) fn gather_rows(values: &[f32], places: &[u32], rows: &mut [f32], width: usize) {
    #[simd]
    fn run<S: Simd>(simd: S, values: &[f32], places: &[u32], rows: &mut [f32], width: usize) {
        for (row, &place) in rows.chunks_exact_mut(width).zip(places) {
            for column in (0..width).step_by(LANES) {
                store(load(simd, values, place as usize + column), row, column);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, values, places, rows, width));
}

/// Transposes `rows × columns`. Rows are read in whole vectors, and written so, with zeros as padding.
pub(crate) fn transpose(from: (&[f32], usize), (rows, columns): (usize, usize), to: (&mut [f32], usize)) {
    #[simd]
    fn run<S: Simd>(simd: S, from: (&[f32], usize), rows: usize, columns: usize, to: (&mut [f32], usize)) {
        let ((from, from_stride), (to, to_stride)) = (from, to);
        for top in (0..rows).step_by(LANES) {
            for left in (0..columns).step_by(LANES) {
                let mut block = [f32x16::splat(simd, 0.0); LANES];
                for (row, vector) in block.iter_mut().enumerate() {
                    if top + row < rows {
                        *vector = load(simd, from, (top + row) * from_stride + left);
                    }
                }
                // A perfect shuffle rotates the 8 bits of (row, column) by one, so four of them swap the two.
                let block = shuffle(shuffle(shuffle(shuffle(block))));
                for (column, &vector) in block.iter().enumerate() {
                    if left + column < columns {
                        store(vector, to, (left + column) * to_stride + top);
                    }
                }
            }
        }
    }
    // A regression's output layer would fill an eighth of each block.
    if columns <= 4 {
        for column in 0..columns {
            let (line, padding) = to.0[column * to.1..][..padded(rows)].split_at_mut(rows);
            line.iter_mut().enumerate().for_each(|(row, value)| *value = from.0[row * from.1 + column]);
            padding.fill(0.0);
        }
        return;
    }
    dispatch!(simd_level(), simd => run(simd, from, rows, columns, to));
}

#[inline(always)]
fn shuffle<S: Simd>(block: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    let mut next = block;
    for pair in 0..LANES / 2 {
        (next[2 * pair], next[2 * pair + 1]) = block[pair].interleave(block[pair + LANES / 2]);
    }
    next
}
