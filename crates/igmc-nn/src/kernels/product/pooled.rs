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
    let mut panel = Panel::checked(left, reach, right, Onto::Row(bias), Finish::Keep, rows);
    dispatch!(simd_level(), simd => while panel.vectors_left() > 0 {
        panel.advance(match (lanes_of(simd), panel.vectors_left()) {
            (16, 1) => sweep_windows::<_, 3, 1>(simd, &panel, &mut pool, output),
            (16, _) => sweep_windows::<_, 3, 2>(simd, &panel, &mut pool, output),
            _ => sweep_windows::<_, 1, 1>(simd, &panel, &mut pool, output),
        });
    });
}

/// Covers a panel with tiles of `WINDOWS` windows, and returns its width.
#[inline(never)]
#[simd]
fn sweep_windows<S: Simd, const WINDOWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &Panel,
    pool: &mut Maximum,
    output: &mut [f32],
) -> usize {
    let (groups, rectify) = (pool.members.as_slice().as_chunks::<MEMBERS>().0, pool.rectify);
    for (group, &members) in groups.iter().enumerate() {
        let round = Round { members, later: group > 0, rectify: rectify && group + 1 == groups.len() };
        for first in (0..panel.rows().len()).step_by(WINDOWS) {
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
    let (simd, last) = (sums[0][0][0].simd, panel.rows().len() - 1);
    let (first_lane, width) = (panel.first_lane::<VECTORS>(), panel.width());
    assert!((last + 1) * width <= winners.len());
    let (places, winners) = (tile_rows::<WINDOWS>(panel.rows(), first), winners.as_mut_ptr().cast::<f32>());
    let (output, floor) =
        (panel.start_of(output), f32x16::splat(simd, if round.rectify { 0.0 } else { f32::NEG_INFINITY }));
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
            let lane = first_lane + vector * LANES;
            let (place, record) = (places[window] + lane, (first + window).min(last) * width + lane);
            // SAFETY: `start_of` saw the farthest row plus the width, the assertion above the room for winners,
            // and `first_lane` these vectors within the width.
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Pools one window of a product that is one vector wide, into buffers of the given lengths.
    fn pool_into(outputs: usize, winners: usize) -> Vec<f32> {
        let (zero, members) = (Offsets::from(&[0][..]), Offsets::from(&[0, 1, 2, 3][..]));
        let left = Gathered { values: &[1.0, 4.0, 2.0, 3.0], rows: zero, columns: zero };
        let right = Strided { values: &[2.0; LANES], stride: LANES, width: LANES };
        let (mut output, mut winners) = (vec![0.0; outputs], vec![0; winners]);
        let pool = Maximum { members, winners: &mut winners, rectify: false };
        pooled_product(left, right, &[0.0; LANES], pool, &mut output, zero);
        output
    }

    #[test]
    fn a_buffer_that_is_too_short_is_refused_and_not_overrun() {
        assert_eq!(pool_into(LANES, LANES), [8.0; LANES]);
        assert!(std::panic::catch_unwind(|| pool_into(LANES - 1, LANES)).is_err());
        assert!(std::panic::catch_unwind(|| pool_into(LANES, LANES - 1)).is_err());
    }
}
