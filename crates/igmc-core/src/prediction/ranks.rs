//! Where a score falls among held-out scores, from a bounded number of their order statistics.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Consecutive kept ranks differ by at most one part in this many. A million scores keep about 1,300.
const RESOLUTION: usize = 128;

/// Order statistics counted from the largest score. They are densest there, where high levels are read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Ranks {
    /// Pairs of a rank, 1 for the largest, and its score. The last is the smallest score.
    pub kept: Vec<(usize, f64)>,
}

impl Ranks {
    pub(super) fn new(mut scores: Vec<f64>) -> Self {
        scores.sort_unstable_by(|left, right| right.total_cmp(left));
        let count = scores.len();
        let next = |&rank: &usize| (rank < count).then(|| count.min(rank + (rank / RESOLUTION).max(1)));
        let ranks = std::iter::successors((count > 0).then_some(1), next);
        Self { kept: ranks.map(|rank| (rank, scores[rank - 1])).collect() }
    }

    pub fn count(&self) -> usize {
        self.kept.last().map_or(0, |&(rank, _)| rank)
    }

    pub fn largest(&self) -> Option<f64> {
        self.kept.first().map(|&(_, score)| score)
    }

    /// The ⌈(n + 1) · level⌉-th smallest score, or the next larger one kept. `None` if that is past n.
    pub fn conformal_bound(&self, level: f64) -> Option<f64> {
        let places = self.count() as f64 + 1.0;
        // The product can round to just above a whole number, as 100 × 0.55 does.
        let from_top = (places - (places * level * (1.0 - 1e-12)).ceil()) as usize;
        let within = self.kept.partition_point(|&(rank, _)| rank <= from_top);
        within.checked_sub(1).map(|index| self.kept[index].1)
    }

    /// The fraction of scores below `score`, interpolated between the ranks kept.
    fn fraction_below(&self, score: f64) -> f64 {
        let index = self.kept.partition_point(|&(_, kept)| kept >= score);
        let Some(&(next_rank, below)) = self.kept.get(index) else { return 0.0 };
        let Some(&(rank, above)) = self.kept[..index].last() else { return 1.0 };
        let passed = ((above - score) / (above - below)).max(0.0);
        let at_least = rank as f64 + passed * (next_rank as f64 - rank as f64 - 1.0);
        (self.count() as f64 - at_least) / self.count() as f64
    }
}

/// Turns a method's strangeness into novelty: the fraction of held-out rows that were more familiar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoveltyCalibration(#[doc(hidden)] pub Ranks);

impl NoveltyCalibration {
    /// Summarises the strangeness of held-out rows.
    pub fn fit(strangeness: &[f64]) -> Result<Self> {
        if strangeness.is_empty() || strangeness.iter().any(|score| score.is_nan()) {
            return Err(Error::Data(
                "novelty needs held-out rows, each with a strangeness that is a number".into(),
            ));
        }
        Ok(Self(Ranks::new(strangeness.to_vec())))
    }

    /// The number of held-out rows. With n of them, 1 ordinary row in n + 1 gets a novelty of 1.
    pub fn rows(&self) -> usize {
        self.0.count()
    }

    /// A score above that of every held-out row.
    pub(crate) fn beyond(&self) -> f64 {
        self.0.largest().map_or(0.0, |largest| largest.max(0.0).next_up())
    }

    /// A score that no more than `share` of the held-out rows reach.
    pub(crate) fn rarer_than(&self, share: f64) -> f64 {
        self.0.conformal_bound(1.0 - share).unwrap_or_else(|| self.beyond())
    }

    /// The novelty of each score, in [0, 1].
    pub fn novelty(&self, strangeness: &[f64]) -> Vec<f64> {
        strangeness.iter().map(|&score| self.0.fraction_below(score)).collect()
    }
}
