//! The sums of one tile of a product, which stay in registers.

use fearless_simd::{f32x16, prelude::*};

use super::{Gathered, Onto, Strided};
use crate::kernels::pointwise::Finish;
use crate::kernels::unchecked::read;
use crate::kernels::{LANES, Offsets, load};

/// A few vectors' width of the product, from its first lane on.
///
/// The fields are private, and only `first_lane` changes, so what [`checked`](Self::checked) saw stays true.
pub(super) struct Panel<'a> {
    left: &'a [f32],
    left_rows: &'a [u32],
    reach: usize,
    columns: &'a [u32],
    right: &'a [f32],
    stride: usize,
    width: usize,
    first_lane: usize,
    onto: Onto<'a>,
    finish: Finish<'a>,
    rows: &'a [u32],
    /// The end of the farthest row in the output, and in any matrix that is laid out like it.
    end: usize,
}

impl<'a> Panel<'a> {
    /// Checks every matrix that is read. Rows of `left` may be moved on by up to `reach`.
    #[inline(always)]
    pub fn checked(
        left: Gathered<'a>,
        reach: usize,
        right: Strided<'a>,
        onto: Onto<'a>,
        finish: Finish<'a>,
        rows: Offsets<'a>,
    ) -> Self {
        assert!(rows.len() == left.rows.len() && right.width.is_multiple_of(LANES));
        assert!(left.rows.farthest() + reach + left.columns.farthest() < left.values.len());
        let last_row = left.columns.len().checked_sub(1);
        assert!(last_row.is_none_or(|row| row * right.stride + right.width <= right.values.len()));
        let end = rows.farthest() + right.width;
        assert!(!matches!(onto, Onto::Matrix(values) if end > values.len()));
        assert!(!matches!(finish, Finish::Times(values) | Finish::Gate(values, _) if end > values.len()));
        Self {
            left: left.values,
            left_rows: left.rows.as_slice(),
            reach,
            columns: left.columns.as_slice(),
            right: right.values,
            stride: right.stride,
            width: right.width,
            first_lane: 0,
            onto,
            finish,
            rows: rows.as_slice(),
            end,
        }
    }

    /// The vectors from the first lane to the end of the width.
    #[inline(always)]
    pub fn vectors_left(&self) -> usize {
        self.width.saturating_sub(self.first_lane) / LANES
    }

    /// Moves on to the next panel.
    #[inline(always)]
    pub fn advance(&mut self, lanes: usize) {
        self.first_lane += lanes;
    }

    /// The first lane of `VECTORS` vectors, which lie within the width.
    #[inline(always)]
    pub fn first_lane<const VECTORS: usize>(&self) -> usize {
        assert!(self.first_lane + VECTORS * LANES <= self.width);
        self.first_lane
    }

    /// The start of `output`, which has room for the whole width of every row.
    #[inline(always)]
    pub fn start_of(&self, output: &mut [f32]) -> *mut f32 {
        assert!(self.end <= output.len());
        output.as_mut_ptr()
    }

    #[inline(always)]
    pub fn rows(&self) -> &'a [u32] {
        self.rows
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn ending(&self) -> (Onto<'a>, Finish<'a>) {
        (self.onto, self.finish)
    }

    /// For `ROWS` rows from `first`, each moved on by each of `members`: the bias plus the product.
    /// The right factor is number `block` of several that follow each other.
    #[inline(always)]
    pub fn sums<S: Simd, const ROWS: usize, const COUNT: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first: usize,
        members: [u32; COUNT],
        block: usize,
    ) -> [[[f32x16<S>; VECTORS]; COUNT]; ROWS] {
        let first_lane = self.first_lane::<VECTORS>();
        assert!(members.iter().all(|&member| member as usize <= self.reach));
        let end = ((block + 1) * self.columns.len()).saturating_sub(1) * self.stride + self.width;
        assert!(block == 0 || end <= self.right.len());
        let mut start = [f32x16::splat(simd, 0.0); VECTORS];
        if let Onto::Row(bias) = self.onto {
            let bias = &bias[first_lane..][..VECTORS * LANES];
            for vector in 0..VECTORS {
                start[vector] = load(simd, bias, vector * LANES);
            }
        }
        let mut sums = [[start; COUNT]; ROWS];
        let starts = tile_rows::<ROWS>(self.left_rows, first);
        let mut right =
            self.right.as_ptr().wrapping_add(block * self.columns.len() * self.stride + first_lane);
        for &column in self.columns {
            let mut factors = start;
            for vector in 0..VECTORS {
                // SAFETY: `checked`, or the assertion above, saw a row of this width for every column.
                factors[vector] = unsafe { read(simd, right, vector * LANES) };
            }
            for member in 0..COUNT {
                let left =
                    self.left.as_ptr().wrapping_add(members[member] as usize).wrapping_add(column as usize);
                for row in 0..ROWS {
                    // SAFETY: `checked` saw the farthest row plus the reach and the farthest column.
                    let entry = f32x16::splat(simd, unsafe { *left.add(starts[row]) });
                    for vector in 0..VECTORS {
                        sums[row][member][vector] = entry.mul_add(factors[vector], sums[row][member][vector]);
                    }
                }
            }
            right = right.wrapping_add(self.stride);
        }
        sums
    }
}

/// `ROWS` offsets from number `first` on. Those past the end repeat the last.
#[inline(always)]
pub(super) fn tile_rows<const ROWS: usize>(offsets: &[u32], first: usize) -> [usize; ROWS] {
    let mut rows = [0; ROWS];
    if let Some(offsets) = offsets[first..].first_chunk::<ROWS>() {
        for row in 0..ROWS {
            rows[row] = offsets[row] as usize;
        }
    } else {
        for row in 0..ROWS {
            rows[row] = offsets[(first + row).min(offsets.len() - 1)] as usize;
        }
    }
    rows
}
