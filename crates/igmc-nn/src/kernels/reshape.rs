//! Moving matrices between compact, padded and transposed layouts.
#![allow(unsafe_code)]

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::unchecked::{read, write};
use super::{LANES, load, padded, simd_level, store};

/// `to.copy_from_slice(from)`, without a call that would cost more than a short copy.
#[inline(always)]
pub(crate) fn copy(from: &[f32], to: &mut [f32]) {
    copy_each(from.len(), std::iter::once((from, to)));
}

/// Copies the first `length` values of each pair's first slice to its second.
#[inline(always)]
pub(crate) fn copy_each<'a, 'b>(length: usize, pairs: impl Iterator<Item = (&'a [f32], &'b mut [f32])>) {
    #[inline(always)]
    fn both_ends<'a, 'b, const COUNT: usize>(
        length: usize,
        pairs: impl Iterator<Item = (&'a [f32], &'b mut [f32])>,
    ) {
        for (from, to) in pairs {
            let (from, to) = (&from[..length], &mut to[..length]);
            to[..COUNT].copy_from_slice(&from[..COUNT]);
            if length > COUNT {
                to[length - COUNT..].copy_from_slice(&from[length - COUNT..]);
            }
        }
    }
    match length {
        33.. | 0 => {
            for (from, to) in pairs {
                to[..length].copy_from_slice(&from[..length]);
            }
        }
        16.. => both_ends::<16>(length, pairs),
        8.. => both_ends::<8>(length, pairs),
        4.. => both_ends::<4>(length, pairs),
        2.. => both_ends::<2>(length, pairs),
        1 => both_ends::<1>(length, pairs),
    }
}

/// Spreads compact rows of `width` to `stride` apart. Their padding must be zero, and stays so.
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
                copy(&from[whole..width], &mut to[whole..width]);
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
                copy(&from[..width], &mut to[..width]);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, spread, stride, compact, width));
}

/// Copies `width` values, in whole vectors, from `step` times each place into consecutive rows.
pub(crate) fn gather_rows(values: &[f32], places: &[u32], step: usize, rows: &mut [f32], width: usize) {
    #[simd]
    fn run<S: Simd>(simd: S, values: &[f32], places: &[u32], step: usize, rows: &mut [f32], width: usize) {
        for (row, &place) in rows.chunks_exact_mut(width).zip(places) {
            for column in (0..width).step_by(LANES) {
                store(load(simd, values, place as usize * step + column), row, column);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, values, places, step, rows, width));
}

/// Transposes `rows × columns`. Rows are read in whole vectors, and written so, with zeros as padding.
pub(crate) fn transpose(from: (&[f32], usize), (rows, columns): (usize, usize), to: (&mut [f32], usize)) {
    #[simd]
    fn run<S: Simd>(simd: S, from: (&[f32], usize), rows: usize, columns: usize, to: (&mut [f32], usize)) {
        for left in (0..columns).step_by(LANES) {
            for top in (0..rows).step_by(LANES) {
                let (from, to) =
                    ((&from.0[top * from.1 + left..], from.1), (&mut to.0[left * to.1 + top..], to.1));
                // Most blocks are whole, and then need no branches.
                match (rows - top, columns - left) {
                    (LANES.., LANES..) => transpose_block(simd, from, (LANES, LANES), to),
                    (rows, columns) => transpose_block(simd, from, (rows.min(LANES), columns.min(LANES)), to),
                }
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, from, rows, columns, to));
}

#[inline(always)]
fn transpose_block<S: Simd>(
    simd: S,
    (from, from_stride): (&[f32], usize),
    (rows, columns): (usize, usize),
    (to, to_stride): (&mut [f32], usize),
) {
    assert!((rows - 1) * from_stride + LANES <= from.len() && (columns - 1) * to_stride + LANES <= to.len());
    let mut block = [f32x16::splat(simd, 0.0); LANES];
    for (row, vector) in block.iter_mut().enumerate() {
        if row < rows {
            // SAFETY: the last row was checked above.
            *vector = unsafe { read(simd, from.as_ptr(), row * from_stride) };
        }
    }
    for (column, &vector) in transposed(block).iter().enumerate() {
        if column < columns {
            // SAFETY: so was the last column.
            unsafe { write(vector, to.as_mut_ptr(), column * to_stride) };
        }
    }
}

/// A perfect shuffle rotates the 8 bits of (row, column) by one, so four of them swap the two.
#[inline(always)]
pub(super) fn transposed<S: Simd>(block: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    shuffle(shuffle(shuffle(shuffle(block))))
}

#[inline(always)]
fn shuffle<S: Simd>(block: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    let mut next = block;
    for pair in 0..LANES / 2 {
        (next[2 * pair], next[2 * pair + 1]) = block[pair].interleave(block[pair + LANES / 2]);
    }
    next
}
