//! The one matrix product behind dense layers, convolutions and their gradients.
//!
//! The left factor is read through two tables of offsets, so the patches of a convolution are never copied
//! out, and swapping the tables transposes it. What follows a product (a ReLU, a slope, a max pool) is done
//! while the sums are still in registers.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::pointwise::{Finish, gated, rectified};
use super::unchecked::{read, write};
use super::{LANES, Offsets, load, simd_level};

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
pub(crate) fn product(left: Gathered, right: Strided, onto: Onto, output: &mut [f32], rows: Offsets) {
    finished_product(left, right, onto, Finish::Keep, output, rows);
}

/// The rows of `right` taken at a time, so that a panel of them stays in the second-level cache.
const DEPTH: usize = 1024;

/// [`product`], with `finish` applied to each entry.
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
    let whole = Panel::checked(left, 0, right, onto, finish, output, rows);
    let (mut panel, blocks) = (whole, whole.columns.len().div_ceil(DEPTH).max(1));
    for block in 0..blocks {
        panel.columns = &whole.columns[block * DEPTH..whole.columns.len().min((block + 1) * DEPTH)];
        panel.right = &whole.right[block * DEPTH * right.stride..];
        panel.onto = if block == 0 { onto } else { Onto::Output };
        panel.finish = if block + 1 == blocks { finish } else { Finish::Keep };
        panel.first_lane = 0;
        dispatch!(simd_level(), simd => cover(simd, &mut panel, right.width, output));
    }
}

/// Each tile fills the registers: 32 of 16 lanes, 16 of 8, 32 of 4 (NEON) or 16 of 4.
#[inline(always)]
fn cover<S: Simd>(simd: S, panel: &mut Panel, width: usize, output: &mut [f32]) {
    while panel.first_lane < width {
        panel.first_lane += match (S::f32s::LEN, (width - panel.first_lane) / LANES) {
            (16, 1) => sweep::<S, 9, 1>(simd, panel, output),
            (16, 2) => sweep::<S, 8, 2>(simd, panel, output),
            (16, 3 | 5 | 6) => sweep::<S, 8, 3>(simd, panel, output),
            (16, _) => sweep::<S, 6, 4>(simd, panel, output),
            (8, _) => sweep::<S, 6, 1>(simd, panel, output),
            _ if cfg!(target_arch = "aarch64") => sweep::<S, 6, 1>(simd, panel, output),
            _ => sweep::<S, 2, 1>(simd, panel, output),
        };
    }
}

/// The members of a pooling window that are multiplied together.
pub(crate) const MEMBERS: usize = 4;

/// A max pool over a product. Each row of the left factor stands for a window of rows.
pub(crate) struct Maximum<'a> {
    /// The offset of each member from its window, with the last repeated up to a multiple of [`MEMBERS`].
    pub members: Offsets<'a>,
    /// Window × lane: receives the winner's offset. The first wins a tie.
    pub winners: &'a mut [u32],
    /// Whether a ReLU follows.
    pub rectify: bool,
}

/// Writes the largest of window i's rows of `bias + left × right` at `output[rows[i]..]`.
pub(crate) fn pooled_product(
    left: Gathered,
    right: Strided,
    bias: &[f32],
    mut pool: Maximum,
    output: &mut [f32],
    rows: Offsets,
) {
    let reach = pool.members.farthest();
    assert!(rows.len() * right.width <= pool.winners.len());
    let mut panel = Panel::checked(left, reach, right, Onto::Row(bias), Finish::Keep, output, rows);
    dispatch!(simd_level(), simd => while panel.first_lane < right.width {
        panel.first_lane += match (lanes_of(simd), (right.width - panel.first_lane) / LANES) {
            (16, 1) => sweep_windows::<_, 4, 1>(simd, &panel, &mut pool, right.width, output),
            (16, _) => sweep_windows::<_, 3, 2>(simd, &panel, &mut pool, right.width, output),
            _ => sweep_windows::<_, 1, 1>(simd, &panel, &mut pool, right.width, output),
        };
    });
}

#[inline(always)]
fn lanes_of<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// A few vectors' width of the product, from `first_lane` on.
#[derive(Clone, Copy)]
struct Panel<'a> {
    left: &'a [f32],
    left_rows: &'a [u32],
    columns: &'a [u32],
    right: &'a [f32],
    stride: usize,
    first_lane: usize,
    onto: Onto<'a>,
    finish: Finish<'a>,
    rows: &'a [u32],
}

impl<'a> Panel<'a> {
    /// These checks cover every unchecked access below. Rows of `left` may be moved on by up to `reach`.
    #[inline(always)]
    fn checked(
        left: Gathered<'a>,
        reach: usize,
        right: Strided<'a>,
        onto: Onto<'a>,
        finish: Finish<'a>,
        output: &[f32],
        rows: Offsets<'a>,
    ) -> Self {
        assert!(rows.len() == left.rows.len() && right.width.is_multiple_of(LANES));
        assert!(left.rows.farthest() + reach + left.columns.farthest() < left.values.len());
        let last_row = left.columns.len().checked_sub(1);
        assert!(last_row.is_none_or(|row| row * right.stride + right.width <= right.values.len()));
        let end = rows.farthest() + right.width;
        assert!(end <= output.len() && !matches!(onto, Onto::Matrix(values) if end > values.len()));
        assert!(!matches!(finish, Finish::Times(values) | Finish::Gate(values, _) if end > values.len()));
        Self {
            left: left.values,
            left_rows: left.rows.as_slice(),
            columns: left.columns.as_slice(),
            right: right.values,
            stride: right.stride,
            first_lane: 0,
            onto,
            finish,
            rows: rows.as_slice(),
        }
    }

    /// For `ROWS` rows from `first`, each moved on by each of `members`: the bias plus the product.
    #[inline(always)]
    fn sums<S: Simd, const ROWS: usize, const COUNT: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first: usize,
        members: [u32; COUNT],
    ) -> [[[f32x16<S>; VECTORS]; COUNT]; ROWS] {
        let mut start = [f32x16::splat(simd, 0.0); VECTORS];
        if let Onto::Row(bias) = self.onto {
            for vector in 0..VECTORS {
                start[vector] = load(simd, bias, self.first_lane + vector * LANES);
            }
        }
        let mut sums = [[start; COUNT]; ROWS];
        let starts = tile_rows::<ROWS>(self.left_rows, first);
        let mut right = self.right.as_ptr().wrapping_add(self.first_lane);
        for &column in self.columns {
            let mut factors = start;
            for vector in 0..VECTORS {
                // SAFETY: `checked` saw that `right` has a row of this width for every column.
                factors[vector] = unsafe { read(simd, right, vector * LANES) };
            }
            for member in 0..COUNT {
                let left =
                    self.left.as_ptr().wrapping_add(members[member] as usize).wrapping_add(column as usize);
                for row in 0..ROWS {
                    // SAFETY: `checked` saw the farthest row plus the farthest member and column.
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
fn tile_rows<const ROWS: usize>(offsets: &[u32], first: usize) -> [usize; ROWS] {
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

/// Covers a panel with tiles, and returns its width.
#[inline(never)]
#[simd]
fn sweep<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    output: &mut [f32],
) -> usize {
    // Eight sums keep both multipliers busy, so two short tiles of a wide panel waste nothing.
    let (mut first, few) = (0, if VECTORS >= 3 { 4 } else { 2 });
    while first < panel.rows.len() {
        first += if panel.rows.len() - first > few {
            tile::<S, ROWS, VECTORS>(simd, panel, first, output)
        } else {
            tile::<S, 2, VECTORS>(simd, panel, first, output)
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
    let mut sums = panel.sums::<S, ROWS, 1, VECTORS>(simd, first, [0]);
    let (places, output) = (tile_rows::<ROWS>(panel.rows, first), output.as_mut_ptr());
    // Each choice has a loop of its own, small enough to be unrolled.
    macro_rules! each {
        ($rows:expr, |$sum:ident, $at:ident| $work:expr) => {
            for row in 0..ROWS {
                if row < $rows {
                    for vector in 0..VECTORS {
                        let ($sum, $at) =
                            (&mut sums[row][0][vector], places[row] + panel.first_lane + vector * LANES);
                        $work;
                    }
                }
            }
        };
    }
    // SAFETY: `checked` saw the farthest row plus the width, in every matrix that is read or written here.
    unsafe {
        match (panel.onto, panel.finish) {
            (Onto::Output, Finish::Keep) => {
                each!(panel.rows.len() - first, |sum, at| write(*sum + read(simd, output, at), output, at));
                return ROWS;
            }
            (Onto::Output, _) => each!(ROWS, |sum, at| *sum += read(simd, output, at)),
            (Onto::Matrix(values), _) => each!(ROWS, |sum, at| *sum += read(simd, values.as_ptr(), at)),
            (Onto::Zero | Onto::Row(_), _) => {}
        }
        match panel.finish {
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

/// Covers a panel with tiles of `WINDOWS` windows, and returns its width.
#[inline(never)]
#[simd]
fn sweep_windows<S: Simd, const WINDOWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    pool: &mut Maximum,
    width: usize,
    output: &mut [f32],
) -> usize {
    let (groups, rectify) = (pool.members.as_slice().as_chunks::<MEMBERS>().0, pool.rectify);
    for (group, &members) in groups.iter().enumerate() {
        let round = Round { members, later: group > 0, rectify: rectify && group + 1 == groups.len(), width };
        let mut first = 0;
        while first < panel.rows.len() {
            first += if panel.rows.len() - first >= WINDOWS {
                pool_tile::<S, WINDOWS, VECTORS>(simd, panel, first, round, pool.winners, output)
            } else {
                pool_tile::<S, 1, VECTORS>(simd, panel, first, round, pool.winners, output)
            };
        }
    }
    VECTORS * LANES
}

/// Some members of every window. A `later` round must also beat the winners so far.
#[derive(Clone, Copy)]
struct Round {
    members: [u32; MEMBERS],
    later: bool,
    rectify: bool,
    width: usize,
}

/// Pools and stores `WINDOWS` windows, and returns their number.
#[inline(always)]
fn pool_tile<S: Simd, const WINDOWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    first: usize,
    round: Round,
    winners: &mut [u32],
    output: &mut [f32],
) -> usize {
    let sums = panel.sums::<S, WINDOWS, MEMBERS, VECTORS>(simd, first, round.members);
    let (places, winners) = (tile_rows::<WINDOWS>(panel.rows, first), winners.as_mut_ptr().cast::<f32>());
    let (output, floor) =
        (output.as_mut_ptr(), f32x16::splat(simd, if round.rectify { 0.0 } else { f32::NEG_INFINITY }));
    for window in 0..WINDOWS {
        for vector in 0..VECTORS {
            // The offsets travel as the bits of floats.
            let (mut best, mut winner) =
                (sums[window][0][vector], f32x16::splat(simd, f32::from_bits(round.members[0])));
            for member in 1..MEMBERS {
                let (rival, label) = (sums[window][member][vector], f32::from_bits(round.members[member]));
                (best, winner) =
                    (rival.max(best), rival.simd_gt(best).select(f32x16::splat(simd, label), winner));
            }
            let lane = panel.first_lane + vector * LANES;
            let (place, record) = (places[window] + lane, (first + window) * round.width + lane);
            // SAFETY: `checked` saw the farthest row plus the width, and `pooled_product` the room for winners.
            unsafe {
                if round.later {
                    let rival = read(simd, output, place);
                    (best, winner) =
                        (best.max(rival), best.simd_gt(rival).select(winner, read(simd, winners, record)));
                }
                write(floor.max(best), output, place);
                write(winner, winners, record);
            }
        }
    }
    WINDOWS
}
