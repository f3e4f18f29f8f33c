//! Pooling over windows given as tables of offsets.

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::{LANES, load, simd_level, store};

/// Window w reads `width` channels at each of `members[w * size..][..size]` and owns those at `places[w]`.
#[derive(Clone, Copy)]
pub(crate) struct Windows<'a> {
    pub members: &'a [u32],
    /// What is recorded when a member wins; distinct within a window.
    pub labels: &'a [u32],
    pub places: &'a [u32],
    pub size: usize,
    pub width: usize,
}

impl<'a> Windows<'a> {
    /// One window's members and their labels.
    #[inline(always)]
    fn get(&self, window: usize) -> (&'a [u32], &'a [u32]) {
        (&self.members[window * self.size..][..self.size], &self.labels[window * self.size..][..self.size])
    }
}

/// Takes each window's maximum and records the winner (window × channel); the first wins a tie.
pub(crate) fn maximum(windows: Windows, input: &[f32], output: &mut [f32], winners: &mut [u32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, windows: Windows, input: &[f32], output: &mut [f32], winners: &mut [u32]) {
        for channel in (0..windows.width).step_by(LANES) {
            for (window, &place) in windows.places.iter().enumerate() {
                let (members, labels) = windows.get(window);
                let mut best = load(simd, input, members[0] as usize + channel);
                let mut winner = u32x16::splat(simd, labels[0]);
                for (&member, &label) in members[1..].iter().zip(&labels[1..]) {
                    let rival = load(simd, input, member as usize + channel);
                    let wins = rival.simd_gt(best);
                    best = wins.select(rival, best);
                    winner = wins.select(u32x16::splat(simd, label), winner);
                }
                store(best, output, place as usize + channel);
                winner.store_slice(&mut winners[window * windows.width + channel..][..LANES]);
            }
        }
    }
    // Telling the compiler the usual size lets it unroll the window.
    dispatch!(simd_level(), simd => match windows.size {
        4 => run(simd, Windows { size: 4, ..windows }, input, output, winners),
        _ => run(simd, windows, input, output, winners),
    });
}

/// Sends each window's gradient to its winner. With `ADD` off, windows must not overlap, and the losers get 0.
pub(crate) fn to_winners<const ADD: bool>(
    windows: Windows,
    gradient: &[f32],
    winners: &[u32],
    input: &mut [f32],
) {
    #[inline(always)]
    fn run<S: Simd, const ADD: bool>(
        simd: S,
        windows: Windows,
        gradient: &[f32],
        winners: &[u32],
        input: &mut [f32],
    ) {
        for channel in (0..windows.width).step_by(LANES) {
            for (window, &place) in windows.places.iter().enumerate() {
                let (members, labels) = windows.get(window);
                let gradient = load(simd, gradient, place as usize + channel);
                let winner = u32x16::from_slice(simd, &winners[window * windows.width + channel..][..LANES]);
                for (&member, &label) in members.iter().zip(labels) {
                    let share = winner.simd_eq(label).select(gradient, f32x16::splat(simd, 0.0));
                    let at = member as usize + channel;
                    store(if ADD { share + load(simd, input, at) } else { share }, input, at);
                }
            }
        }
    }
    dispatch!(simd_level(), simd => match windows.size {
        4 => run::<_, ADD>(simd, Windows { size: 4, ..windows }, gradient, winners, input),
        _ => run::<_, ADD>(simd, windows, gradient, winners, input),
    });
}

/// Takes each window's mean.
pub(crate) fn average(windows: Windows, input: &[f32], output: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, windows: Windows, input: &[f32], output: &mut [f32]) {
        for (members, &place) in windows.members.chunks_exact(windows.size).zip(windows.places) {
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

/// Adds the channels at every place to `sums`.
pub(crate) fn add_channel_sums(values: &[f32], places: &[u32], sums: &mut [f32]) {
    #[simd]
    fn run<S: Simd>(simd: S, values: &[f32], places: &[u32], sums: &mut [f32]) {
        for channel in (0..sums.len()).step_by(LANES) {
            store(load(simd, sums, channel) + sum_at(simd, &values[channel..], places), sums, channel);
        }
    }
    dispatch!(simd_level(), simd => run(simd, values, places, sums));
}

#[inline(always)]
fn sum_at<S: Simd>(simd: S, values: &[f32], places: &[u32]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for &place in places {
        sum += load(simd, values, place as usize);
    }
    sum
}
