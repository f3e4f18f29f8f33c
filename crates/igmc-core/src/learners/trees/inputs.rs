//! What trees split on: dense inputs, and statistics of categories.
//!
//! A category stands for the mean target of its rows. A training row sees only the rows before it in a random
//! order, so its own target never leaks into its input (Prokhorenkova et al. 2018).

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::data::{Features, thinned};
use crate::random::Generator;

/// A column with more codes than this gets statistics.
const FEW_CODES: usize = 4;
/// One with more than this has only those, since each of its indicators would seldom be drawn for a tree.
const MANY_CODES: usize = 16;
/// With more scores than this, a mean for each would crowd out the other inputs.
const FEW_SCORES: usize = 8;
/// The most columns whose categories are paired, and the most rows in which recurring pairs are looked for.
const MOST_PAIRED: usize = 8;
const MOST_PAIRED_ROWS: usize = 20_000;
/// The rows of the overall mean that every category starts with.
const PRIOR_ROWS: f32 = 2.0;

/// One thing to split on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    Dense(usize),
    /// The mean of one score's truth in a category, less its overall mean.
    Mean {
        of: Categories,
        score: usize,
    },
    /// The number of other rows in a category.
    Count(Categories),
}

/// A division of the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Categories {
    Column(usize),
    /// The sorted pairs of two columns' codes that recur.
    Pairs([usize; 2], Vec<[u32; 2]>),
}

impl Categories {
    /// Those of two columns together, if a quarter of the rows have a pair that recurs and that neither tells alone.
    fn of_pair(features: &Features, columns: [usize; 2]) -> Option<Self> {
        let (sparse, rows) =
            (features.sparse(), thinned(&Vec::from_iter(0..features.rows()), MOST_PAIRED_ROWS));
        let mut pairs =
            Vec::from_iter(rows.iter().map(|&row| columns.map(|column| sparse.codes(row)[column])));
        pairs.sort_unstable();
        let is_finer = |run: &&[[u32; 2]]| {
            run.len() > 1
                && (0..2).all(|at| {
                    sparse.columns[columns[at]].counts.get(run[0][at] as usize) > Some(&(run.len() as u32))
                })
        };
        let runs = Vec::from_iter(pairs.chunk_by(|a, b| a == b).filter(is_finer));
        (4 * runs.iter().map(|run| run.len()).sum::<usize>() >= rows.len())
            .then(|| Self::Pairs(columns, runs.iter().map(|run| run[0]).collect()))
    }

    fn count(&self, features: &Features) -> usize {
        match self {
            Self::Column(column) => features.sparse().columns[*column].counts.len(),
            Self::Pairs(_, pairs) => pairs.len(),
        }
    }

    /// A row's category, which is past the last if training never saw it.
    fn of(&self, features: &Features, row: usize) -> usize {
        let codes = features.sparse().codes(row);
        match self {
            Self::Column(column) => codes[*column] as usize,
            Self::Pairs(columns, pairs) => {
                pairs.binary_search(&columns.map(|column| codes[column])).unwrap_or(usize::MAX)
            }
        }
    }
}

impl Source {
    pub fn all(features: &Features, scores: usize) -> Vec<Self> {
        let (mut dense, mut sources, mut large) =
            (Vec::from_iter(0..features.informative()), Vec::new(), Vec::new());
        let columns = features.sparse().columns.iter().enumerate();
        for (column, levels) in columns.filter(|(_, levels)| levels.counts.len() > FEW_CODES + 1) {
            let (many, has_means) = (levels.counts.len() > MANY_CODES + 1, scores <= FEW_SCORES);
            if has_means && (scores == 1 || levels.indicators.is_some()) {
                sources.extend((0..scores).map(|score| Self::Mean { of: Categories::Column(column), score }));
            }
            if let Some(indicators) = levels.indicators.as_ref().filter(|_| many) {
                sources.push(Self::Count(Categories::Column(column)));
                dense.retain(|input| !(has_means && indicators.contains(input)));
                large.push(column);
            }
        }
        // The means of two columns do not say what happens where their categories meet.
        large.truncate(if scores == 1 { MOST_PAIRED } else { 0 });
        let pairs = large
            .iter()
            .enumerate()
            .flat_map(|(at, &first)| large[..at].iter().map(move |&second| [first, second]));
        sources.extend(pairs.filter_map(|columns| {
            Some(Self::Mean { of: Categories::of_pair(features, columns)?, score: 0 })
        }));
        dense.into_iter().map(Self::Dense).chain(sources).collect()
    }

    /// The values at `rows`, which a member learned nothing from. A category's is in `table`, and 0 if unseen.
    pub fn values(&self, table: &[f32], features: &Features, rows: impl Iterator<Item = usize>) -> Vec<f32> {
        match self {
            Self::Dense(input) => rows.map(|row| features.row(row)[*input]).collect(),
            Self::Mean { of, .. } | Self::Count(of) => {
                rows.map(|row| table.get(of.of(features, row)).map_or(0.0, |&x| x)).collect()
            }
        }
    }

    /// The values at the training `rows`, whose row × score truth is given, and the table for other rows.
    pub fn learn(
        &self,
        features: &Features,
        rows: &[usize],
        (truth, weights): (&[f32], &[f32]),
        generator: &mut Generator,
    ) -> (Vec<f32>, Vec<f32>) {
        let (Self::Mean { of, .. } | Self::Count(of)) = self else {
            return (self.values(&[], features, rows.iter().copied()), Vec::new());
        };
        let (mut counts, mut values) = (vec![0.0; of.count(features)], vec![0.0; rows.len()]);
        let mut known = Vec::from_iter(
            rows.iter().map(|&row| of.of(features, row)).enumerate().filter(|(_, code)| *code < counts.len()),
        );
        let Self::Mean { score, .. } = self else {
            known.iter().for_each(|&(_, code)| counts[code] += 1.0);
            known.iter().for_each(|&(place, code)| values[place] = counts[code] - 1.0);
            return (values, counts);
        };
        let truth = |place: usize| truth[place * (truth.len() / rows.len()) + score];
        let overall = (0..rows.len()).map(|place| f64::from(truth(place))).sum::<f64>() / rows.len() as f64;
        let mut sums = counts.clone();
        known.shuffle(generator);
        for (place, code) in known {
            values[place] = sums[code] / (counts[code] + PRIOR_ROWS);
            sums[code] += weights[place] * (truth(place) - overall as f32);
            counts[code] += weights[place];
        }
        (values, sums.iter().zip(counts).map(|(sum, count)| sum / (count + PRIOR_ROWS)).collect())
    }

    /// Whether what was read from a file suits such rows.
    pub fn suits(&self, features: &Features, scores: usize) -> bool {
        let has = |of: &Categories| match of {
            Categories::Column(column) => *column < features.sparse().columns.len(),
            Categories::Pairs(columns, _) => {
                columns.iter().all(|&column| column < features.sparse().columns.len())
            }
        };
        match self {
            Self::Dense(input) => *input < features.shape().size(),
            Self::Mean { of, score } => has(of) && *score < scores,
            Self::Count(of) => has(of),
        }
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
