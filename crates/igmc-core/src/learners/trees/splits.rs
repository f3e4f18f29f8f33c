//! The splits of one oblivious tree, in which every node of a level asks the same question.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use rand::RngExt;

use super::inputs::Binned;
use crate::random::Generator;

/// The thresholds that one tree tries on a source. Each tree merges neighbouring bins from an offset of its own, so
/// over many trees every edge is tried, at a quarter of the cost.
const COARSE: usize = 64;

/// The candidates that are counted side by side. Each addition waits on the last one to its bin, and these overlap.
const TOGETHER: usize = 4;

/// A source as one tree sees it.
struct Candidate<'a> {
    source: usize,
    bins: &'a [u8],
    offset: u8,
    shift: u32,
    /// The coarse bins in use.
    count: usize,
}

impl Candidate<'_> {
    /// The bins in use, in whole vectors.
    fn padded(&self) -> usize {
        self.count.next_multiple_of(8)
    }
}

/// Finds splits from each row's `N` statistics: its gradients, and last its curvature.
pub(super) struct Splitter<const N: usize> {
    /// Candidate × leaf × coarse bin.
    histograms: Vec<[[f32; N]; COARSE]>,
}

impl<const N: usize> Splitter<N> {
    pub fn new() -> Self {
        Self { histograms: Vec::new() }
    }

    /// For each of `depth` levels, a source among `chosen` and the last bin on its lower side.
    pub fn splits(
        &mut self,
        (binned, chosen): (&[Binned], &[usize]),
        (rows, statistics): (&[u32], &[[f32; N]]),
        depth: usize,
        penalty: f32,
        generator: &mut Generator,
    ) -> Vec<(usize, u8)> {
        let candidate = |&source: &usize| {
            let Binned { edges, bins } = &binned[source];
            let shift =
                (0..2).take_while(|shift| (edges.len() + (1 << shift) - 1) >> shift >= COARSE).count() as u32;
            let offset = generator.random_range(0..1 << shift);
            Candidate {
                source,
                bins,
                offset,
                shift,
                count: ((edges.len() + usize::from(offset)) >> shift) + 1,
            }
        };
        let (candidates, room) = (Vec::from_iter(chosen.iter().map(candidate)), 1 << (depth - 1));
        self.histograms.resize(candidates.len().next_multiple_of(TOGETHER) * room, [[0.0; N]; COARSE]);
        // Only the rows on the smaller side of the last split are counted. The others are what is left.
        let mut counted = Vec::from_iter(rows.iter().zip(statistics).map(|(&row, &own)| (row, 0, own)));
        let (mut leaves, mut splits) = (vec![0_u32; rows.len()], Vec::new());
        for level in 0..depth {
            let mut best = (f32::MIN, 0, 0);
            for (group, histograms) in
                candidates.chunks(TOGETHER).zip(self.histograms.chunks_mut(TOGETHER * room))
            {
                histograms.chunks_mut(room).zip(group).for_each(|(own, candidate)| {
                    own[(1 << level) / 2..1 << level]
                        .iter_mut()
                        .for_each(|histogram| histogram[..candidate.padded()].fill([0.0; N]));
                });
                let group = std::array::from_fn(|at| &group[at % group.len()]);
                dispatch!(igmc_nn::simd_level(), simd => count(simd, group, &counted, histograms));
            }
            for (place, (candidate, histograms)) in
                candidates.iter().zip(self.histograms.chunks_mut(room)).enumerate()
            {
                let (bins, histograms) = (candidate.padded(), &mut histograms[..1 << level]);
                let gains = dispatch!(igmc_nn::simd_level(), simd => gains(simd, bins, histograms, penalty));
                for (bin, &gain) in gains[..candidate.count - 1].iter().enumerate() {
                    best = if gain > best.0 { (gain, place, bin) } else { best };
                }
            }
            let Candidate { source, bins, offset, shift, .. } = candidates[best.1];
            let last = (((best.2 + 1) << shift) - 1 - usize::from(offset)) as u8;
            splits.push((source, last));
            if level + 1 < depth {
                let above = |row: &u32| bins[*row as usize] > last;
                let smaller = 2 * rows.iter().filter(|row| above(row)).count() < rows.len();
                // Every row is written, and kept or not by a count, since a branch here could not be predicted.
                counted.resize(rows.len() + 1, (0, 0, [0.0; N]));
                let mut kept = 0;
                for ((row, own), leaf) in rows.iter().zip(statistics).zip(&mut leaves) {
                    let moves = above(row) == smaller;
                    *leaf |= u32::from(moves) << level;
                    counted[kept] = (*row, *leaf, *own);
                    kept += usize::from(moves);
                }
                counted.truncate(kept);
            }
        }
        splits
    }
}

/// Adds each (row, leaf, statistics) to the histograms of some candidates, which are candidate × leaf.
#[simd]
fn count<S: Simd, const N: usize>(
    _simd: S,
    group: [&Candidate; TOGETHER],
    counted: &[(u32, u32, [f32; N])],
    histograms: &mut [[[f32; N]; COARSE]],
) {
    let (rows, room) = (group[0].bins.len(), histograms.len() / TOGETHER);
    let bins = group.map(|candidate| &candidate.bins[..rows]);
    let coarse = group.map(|&Candidate { offset, shift, .. }| -> [u8; 256] {
        std::array::from_fn(|bin| ((bin + usize::from(offset)) >> shift) as u8)
    });
    let mut parts = histograms.chunks_exact_mut(room);
    let histograms: [_; TOGETHER] =
        std::array::from_fn(|_| &mut parts.next().expect("each has its room")[..room]);
    for &(row, leaf, own) in counted {
        for at in 0..TOGETHER {
            let bin = usize::from(coarse[at][usize::from(bins[at][row as usize])]) % COARSE;
            histograms[at][leaf as usize][bin].iter_mut().zip(own).for_each(|(sum, term)| *sum += term);
        }
    }
}

/// Completes a level's histograms, of which the smaller half have been counted, and gives Σ G²/(H + penalty) over the
/// leaves for each of `count` thresholds.
#[simd]
fn gains<S: Simd, const N: usize>(
    _simd: S,
    count: usize,
    histograms: &mut [[[f32; N]; COARSE]],
    penalty: f32,
) -> [f32; COARSE] {
    let parents = histograms.len() / 2;
    // Histograms are kept as running sums over the bins, which can be subtracted just as well.
    for histogram in &mut histograms[parents..] {
        let mut sums = [0.0; N];
        for bin in &mut histogram[..count] {
            sums = std::array::from_fn(|at| sums[at] + bin[at]);
            *bin = sums;
        }
    }
    let (larger, smaller) = histograms.split_at_mut(parents);
    for (larger, smaller) in larger.iter_mut().zip(&*smaller) {
        let pairs = larger[..count].as_flattened_mut().iter_mut().zip(smaller[..count].as_flattened());
        pairs.for_each(|(whole, part)| *whole -= part);
    }
    let mut gains = [0.0; COARSE];
    for histogram in &*histograms {
        let whole = histogram[count - 1];
        if whole[N - 1] > 0.0 {
            for (gain, below) in gains[..count].iter_mut().zip(histogram) {
                let (mut lower, mut upper) = (0.0, 0.0);
                for at in 0..N - 1 {
                    (lower, upper) = (lower + below[at] * below[at], upper + (whole[at] - below[at]).powi(2));
                }
                let [left, right] = [below[N - 1] + penalty, whole[N - 1] - below[N - 1] + penalty];
                *gain += (lower * right + upper * left) / (left * right);
            }
        }
    }
    gains
}
