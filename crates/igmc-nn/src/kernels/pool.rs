//! Pooling over windows given as tables of offsets.
#![allow(unsafe_code)]

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::sparse::Pooled;
use super::unchecked::read;
use super::{LANES, Offsets, load, simd_level, store};

/// Window w reads `width` channels at each of `members[w * size..][..size]` and owns those at `places[w]`.
#[derive(Clone, Copy)]
pub(crate) struct Windows<'a> {
    pub members: &'a [u32],
    pub places: &'a [u32],
    pub size: usize,
    pub width: usize,
}

/// Takes each window's maximum and records the winner (window × channel); the first wins a tie.
pub(crate) fn maximum(windows: Windows, input: &[f32], output: &mut [f32], winners: &mut [u32]) {
    #[simd]
    fn run<S: Simd>(simd: S, windows: Windows, input: &[f32], output: &mut [f32], winners: &mut [u32]) {
        let by_window = windows.members.chunks_exact(windows.size).zip(windows.places);
        for ((members, &place), winners) in by_window.zip(winners.chunks_mut(windows.width)) {
            for channel in (0..windows.width).step_by(LANES) {
                let mut best = load(simd, input, members[0] as usize + channel);
                let mut winner = u32x16::splat(simd, members[0]);
                for &member in &members[1..] {
                    let rival = load(simd, input, member as usize + channel);
                    let wins = rival.simd_gt(best);
                    best = wins.select(rival, best);
                    winner = wins.select(u32x16::splat(simd, member), winner);
                }
                store(best, output, place as usize + channel);
                winner.store_slice(&mut winners[channel..][..LANES]);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, windows, input, output, winners));
}

/// Adds each window's gradient to its winner.
pub(crate) fn to_winners(windows: Windows, gradient: &[f32], winners: &[u32], input: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, windows: Windows, gradient: &[f32], winners: &[u32], input: &mut [f32]) {
        let by_window = windows.members.chunks_exact(windows.size).zip(windows.places);
        for ((members, &place), winners) in by_window.zip(winners.chunks(windows.width)) {
            for channel in (0..windows.width).step_by(LANES) {
                let gradient = load(simd, gradient, place as usize + channel);
                for &member in members {
                    let at = member as usize + channel;
                    store(load(simd, input, at) + share(gradient, &winners[channel..], member), input, at);
                }
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, windows, gradient, winners, input));
}

/// Writes a pooled gradient out as window × member × channel, with zeros for the losers.
pub(crate) fn by_member(pooled: &Pooled, members: &[u32], shares: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, pooled: &Pooled, members: &[u32], shares: &mut [f32]) {
        let width = pooled.width;
        for channel in (0..width).step_by(LANES) {
            for (window, &place) in pooled.places.iter().enumerate() {
                let gradient = load(simd, pooled.gradient, place as usize + channel);
                let winners = &pooled.winners[window * width + channel..];
                for (index, &member) in members.iter().enumerate() {
                    store(
                        share(gradient, winners, member),
                        shares,
                        (window * members.len() + index) * width + channel,
                    );
                }
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, pooled, members, shares));
}

/// `gradient` in the channels that `member` won, and 0 in the rest.
#[inline(always)]
fn share<S: Simd>(gradient: f32x16<S>, winners: &[u32], member: u32) -> f32x16<S> {
    let won = u32x16::from_slice(gradient.simd, &winners[..LANES]).simd_eq(member);
    won.select(gradient, f32x16::splat(gradient.simd, 0.0))
}

/// Takes each window's mean.
pub(crate) fn average(windows: Windows, input: &[f32], output: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, windows: Windows, input: &[f32], output: &mut [f32]) {
        for (members, &place) in windows.members.chunks_exact(windows.size).zip(windows.places) {
            let members = Offsets::from(members);
            for channel in (0..windows.width).step_by(LANES) {
                let sum = sum_at(simd, &input[channel..], members);
                store(sum * (1.0 / windows.size as f32), output, place as usize + channel);
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, windows, input, output));
}

/// Adds an equal share of each window's gradient to its members.
pub(crate) fn to_members(windows: Windows, gradient: &[f32], input: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, windows: Windows, gradient: &[f32], input: &mut [f32]) {
        for (members, &place) in windows.members.chunks_exact(windows.size).zip(windows.places) {
            for channel in (0..windows.width).step_by(LANES) {
                let share = load(simd, gradient, place as usize + channel) * (1.0 / windows.size as f32);
                for &member in members {
                    let at = member as usize + channel;
                    store(load(simd, input, at) + share, input, at);
                }
            }
        }
    }
    dispatch!(simd_level(), simd => run(simd, windows, gradient, input));
}

/// Sums the channels at every place into `sums`, or with `adding` onto them.
pub(crate) fn channel_sums(values: &[f32], places: Offsets, sums: &mut [f32], adding: bool) {
    #[simd]
    fn run<S: Simd>(simd: S, values: &[f32], places: Offsets, sums: &mut [f32], adding: bool) {
        for channel in (0..sums.len()).step_by(LANES) {
            let sum = sum_at(simd, &values[channel..], places);
            store(if adding { load(simd, sums, channel) + sum } else { sum }, sums, channel);
        }
    }
    dispatch!(simd_level(), simd => run(simd, values, places, sums, adding));
}

#[inline(always)]
fn sum_at<S: Simd>(simd: S, values: &[f32], places: Offsets) -> f32x16<S> {
    assert!(places.farthest() + LANES <= values.len());
    // Several sums hide the latency of the addition.
    let ((groups, rest), mut sums) = (places.as_chunks::<4>(), [f32x16::splat(simd, 0.0); 4]);
    for group in groups {
        for (sum, &place) in sums.iter_mut().zip(group) {
            // SAFETY: the farthest place was checked above.
            *sum += unsafe { read(simd, values.as_ptr(), place as usize) };
        }
    }
    for &place in rest {
        sums[0] += load(simd, values, place as usize);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
