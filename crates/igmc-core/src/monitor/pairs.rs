//! How two columns go together: a coarse table of their joint counts.

use super::evidence::Samples;
use crate::{Result, Runner};

/// The cells along each side of a table: six for values, and one for missing ones.
pub(super) const SIDE: usize = 7;
/// Only this many columns are paired, since the work grows with their square.
pub(super) const MOST_PAIRED: usize = 256;
/// Each column keeps this many of its closest partners, which tells which of two columns has changed.
const PARTNERS: usize = 6;
/// The closest of the other pairs are kept up to this many in all: every pair, for up to 24 columns.
const ENOUGH_PAIRS: usize = 276;

/// The joint counts of two columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    /// Their places among the profiles.
    pub columns: [usize; 2],
    /// First × second: the training rows in each cell.
    pub counts: Vec<u64>,
}

impl Pair {
    /// The pairs worth following, given each column's [`sides`](super::Profile::sides) in the same rows.
    pub(super) fn choose(sides: &[Vec<u8>], runner: &Runner) -> Result<Vec<Self>> {
        let paired = sides.len().min(MOST_PAIRED);
        let with_earlier = |second: usize| {
            let pair = |first: usize| {
                let mut counts = vec![0; SIDE * SIDE];
                sides[first].iter().zip(&sides[second]).for_each(|(&a, &b)| counts[cell(a, b)] += 1);
                let pair = Self { columns: [first, second], counts };
                (pair.closeness(), pair)
            };
            Ok((0..second).map(pair).collect::<Vec<_>>())
        };
        let mut all: Vec<_> = runner.map(paired, with_earlier)?.into_iter().flatten().collect();
        all.sort_by(|left, right| right.0.total_cmp(&left.0));
        let (mut partners, mut kept) = (vec![0; paired], Vec::new());
        for (_, pair) in all {
            if kept.len() < ENOUGH_PAIRS || pair.columns.iter().any(|&column| partners[column] < PARTNERS) {
                pair.columns.iter().for_each(|&column| partners[column] += 1);
                kept.push(pair);
            }
        }
        Ok(kept)
    }

    /// Per cell, ln(observed / expected if the columns were independent).
    pub(super) fn association(&self) -> Vec<f64> {
        association(&self.counts.iter().map(|&count| count as f64).collect::<Vec<_>>())
    }

    /// The log-likelihood that the training rows gain from the dependence, less the number of cells: about what
    /// they would gain from noise, twice over.
    pub(super) fn closeness(&self) -> f64 {
        let filled = self.counts.iter().filter(|&&count| count > 0).count();
        self.log_likelihood(&self.counts) - filled as f64
    }

    /// The log-likelihood of `counts` under the training dependence, over that under none.
    pub(super) fn log_likelihood(&self, counts: &[u64]) -> f64 {
        self.association().iter().zip(counts).map(|(score, &count)| score * count as f64).sum()
    }
}

pub(super) fn cell(first: u8, second: u8) -> usize {
    usize::from(first) * SIDE + usize::from(second)
}

/// The evidence that two columns go together more closely, or less, in one sample than in the other.
pub(super) fn evidence(samples: &Samples) -> f64 {
    samples.of_mean(&association(&samples.pooled()))
}

/// Half a row is added to both counts, so that an empty cell is not impossible.
fn association(counts: &[f64]) -> Vec<f64> {
    let firsts: Vec<f64> = counts.chunks(SIDE).map(|row| row.iter().sum()).collect();
    let seconds: Vec<f64> = (0..SIDE).map(|at| counts[at..].iter().step_by(SIDE).sum()).collect();
    let total = firsts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let expected = |cell: usize| firsts[cell / SIDE] * seconds[cell % SIDE] / total;
    counts.iter().enumerate().map(|(cell, count)| ((count + 0.5) / (expected(cell) + 0.5)).ln()).collect()
}
