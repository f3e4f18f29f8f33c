//! A product whose rows are max-pooled before they are stored.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::panel::{Panel, tile_rows};
use super::{Gathered, Onto, Strided};
use crate::kernels::pointwise::Finish;
use crate::kernels::unchecked::{read, write};
use crate::kernels::{LANES, Offsets, lanes_of, simd_level};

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
            (16, 1) => sweep_windows::<_, 3, 1>(simd, &panel, &mut pool, right.width, output),
            (16, _) => sweep_windows::<_, 3, 2>(simd, &panel, &mut pool, right.width, output),
            _ => sweep_windows::<_, 1, 1>(simd, &panel, &mut pool, right.width, output),
        };
    });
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
        for first in (0..panel.rows.len()).step_by(WINDOWS) {
            let sums = panel.sums::<S, WINDOWS, MEMBERS, VECTORS>(simd, first, members, 0);
            store_maxima(sums, panel, first, round, pool.winners, output);
        }
    }
    VECTORS * LANES
}

/// Some members of every window. A `later` round must also beat the winners so far.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub members: [u32; MEMBERS],
    pub later: bool,
    pub rectify: bool,
    pub width: usize,
}

/// Pools and stores `WINDOWS` windows from number `first` on. Those past the end repeat the last.
#[inline(always)]
pub(super) fn store_maxima<S: Simd, const WINDOWS: usize, const VECTORS: usize>(
    sums: [[[f32x16<S>; VECTORS]; MEMBERS]; WINDOWS],
    panel: &Panel,
    first: usize,
    round: Round,
    winners: &mut [u32],
    output: &mut [f32],
) {
    let (simd, last) = (sums[0][0][0].simd, panel.rows.len() - 1);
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
            let (place, record) = (places[window] + lane, (first + window).min(last) * round.width + lane);
            // SAFETY: `checked` saw the farthest row plus the width, and its caller the room for winners.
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
}
