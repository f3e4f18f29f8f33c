//! What trees split on: dense inputs, and statistics of categories.
//!
//! A category stands for the mean target of its rows. A training row sees only the rows before it in a random
//! order, so its own target never leaks into its input (Prokhorenkova et al. 2018).

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::data::Features;
use crate::random::Generator;

/// A column with more codes than this gets statistics.
const FEW_CODES: usize = 4;
/// One with more than this has only those, since each of its indicators would seldom be drawn for a tree.
const MANY_CODES: usize = 16;
/// With more scores than this, a mean for each would crowd out the other inputs.
const FEW_SCORES: usize = 8;
/// The rows of the overall mean that every category starts with.
const PRIOR_ROWS: f32 = 2.0;

/// One thing to split on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    Dense(usize),
    /// The mean of one score's truth in a column's category, less its overall mean.
    Mean {
        column: usize,
        score: usize,
    },
    /// The number of other rows in a column's category.
    Count {
        column: usize,
    },
}

impl Source {
    pub fn all(features: &Features, scores: usize) -> Vec<Self> {
        let (mut dense, mut sources) = (Vec::from_iter(0..features.informative()), Vec::new());
        let columns = features.sparse().columns.iter().enumerate();
        for (column, levels) in columns.filter(|(_, levels)| levels.counts.len() > FEW_CODES + 1) {
            let (many, has_means) = (levels.counts.len() > MANY_CODES + 1, scores <= FEW_SCORES);
            if has_means && (scores == 1 || levels.indicators.is_some()) {
                sources.extend((0..scores).map(|score| Self::Mean { column, score }));
            }
            if let Some(indicators) = levels.indicators.as_ref().filter(|_| many) {
                sources.push(Self::Count { column });
                dense.retain(|input| !(has_means && indicators.contains(input)));
            }
        }
        dense.into_iter().map(Self::Dense).chain(sources).collect()
    }

    /// The values at `rows`, which a member learned nothing from. A category's is in `table`, and 0 if unseen.
    pub fn values(self, table: &[f32], features: &Features, rows: impl Iterator<Item = usize>) -> Vec<f32> {
        match self {
            Self::Dense(input) => rows.map(|row| features.row(row)[input]).collect(),
            Self::Mean { column, .. } | Self::Count { column } => rows
                .map(|row| table.get(features.sparse().codes(row)[column] as usize).map_or(0.0, |&x| x))
                .collect(),
        }
    }

    /// The values at the training `rows`, whose row × score truth is given, and the table for other rows.
    pub fn learn(
        self,
        features: &Features,
        rows: &[usize],
        (truth, weights): (&[f32], &[f32]),
        generator: &mut Generator,
    ) -> (Vec<f32>, Vec<f32>) {
        let (Self::Mean { column, .. } | Self::Count { column }) = self else {
            return (self.values(&[], features, rows.iter().copied()), Vec::new());
        };
        let codes = features.sparse().columns[column].counts.len();
        // A query that a chain adds to the data may have a category that training never saw.
        let code = |place: usize| (features.sparse().codes(rows[place])[column] as usize).min(codes);
        let mut counts = vec![0.0; codes + 1];
        let Self::Mean { score, .. } = self else {
            (0..rows.len()).for_each(|place| counts[code(place)] += 1.0);
            let values = (0..rows.len()).map(|place| counts[code(place)] - 1.0).collect();
            return (values, counts[..codes].to_vec());
        };
        let truth = |place: usize| truth[place * (truth.len() / rows.len()) + score];
        let overall = (0..rows.len()).map(|place| f64::from(truth(place))).sum::<f64>() / rows.len() as f64;
        let (mut order, mut sums) = (Vec::from_iter(0..rows.len()), counts.clone());
        order.shuffle(generator);
        let mut values = vec![0.0; rows.len()];
        for place in order {
            let code = code(place);
            values[place] = sums[code] / (counts[code] + PRIOR_ROWS);
            sums[code] += weights[place] * (truth(place) - overall as f32);
            counts[code] += weights[place];
        }
        (values, (0..codes).map(|code| sums[code] / (counts[code] + PRIOR_ROWS)).collect())
    }
}

/// One source's values as bytes. A value's bin is the number of edges below it.
pub(super) struct Binned {
    pub edges: Vec<f32>,
    pub bins: Vec<u8>,
}

impl Binned {
    /// Edges at the quantiles of the first `learned` values.
    pub fn new(values: &[f32], learned: usize) -> Self {
        const MOST_SORTED: usize = 16_000;
        let mut sorted =
            Vec::from_iter(values[..learned].iter().copied().step_by(learned.div_ceil(MOST_SORTED)));
        sorted.sort_unstable_by(f32::total_cmp);
        let mut gaps = Vec::from_iter((1..sorted.len()).filter(|&at| sorted[at - 1] < sorted[at]));
        if gaps.len() > 248 {
            gaps.dedup_by_key(|at| *at * 248 / sorted.len());
        }
        let edges = Vec::from_iter(
            gaps.into_iter().map(|at| sorted[at - 1].midpoint(sorted[at]).min(sorted[at].next_down())),
        );
        let bins = values.iter().map(|&value| edges.partition_point(|&edge| edge < value) as u8).collect();
        Self { edges, bins }
    }
}
