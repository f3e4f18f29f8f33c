//! The boosting of one member: each tree takes a damped Newton step on a sample of the rows.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::inputs::Binned;
use super::splits::Splitter;
use super::{Forest, Recipe, Tree};
use crate::data::thinned;
use crate::folds::Assignment;
use crate::learners::link::Link;
use crate::problem::Problem;
use crate::random::{Generator, stream};

/// The most rows that a member learns from, and the most that score it.
const MOST_ROWS: [usize; 2] = [150_000, 10_000];
/// The directions of the gradient that splits are chosen by. Of more scores, each tree takes random mixtures
/// (Iosipoi and Vakhrushev 2022).
const SKETCH: usize = 7;

enum AnySplitter {
    One(Splitter<2>),
    Few(Splitter<4>),
    Many(Splitter<{ SKETCH + 1 }>),
}

/// A member in training. Its rows are those that it learns from, and then those that score it.
pub(super) struct Booster {
    link: Link,
    recipe: Recipe,
    binned: Vec<Binned>,
    /// The sources that vary.
    usable: Vec<usize>,
    learned: usize,
    /// Row × score.
    scores: Vec<f32>,
    truth: Vec<f32>,
    weights: Vec<f32>,
    is_weighted: bool,
    splitter: AnySplitter,
    generator: Generator,
    pub forest: Forest,
}

/// One tree's rows, with their row × score gradients and curvatures.
struct Sample {
    rows: Vec<u32>,
    gradients: Vec<f32>,
    curvatures: Vec<f32>,
}

impl Booster {
    pub fn new(problem: &Problem, recipe: &Recipe, assignment: &Assignment, held_out: &[usize]) -> Self {
        let (data, link) = (&problem.data, recipe.link);
        let (rows, held_out) = (thinned(&assignment.rows, MOST_ROWS[0]), thinned(held_out, MOST_ROWS[1]));
        let (mut truth, mut generator) =
            (link.truth(&data.targets, &rows), stream(assignment.seed, "trees", 0));
        let mut weights = Vec::from_iter(rows.iter().map(|&row| data.weight(row)));
        let (binned, tables): (Vec<_>, _) = (recipe.sources.iter())
            .map(|source| {
                let (mut values, table) =
                    source.learn(&data.features, &rows, (&truth, &weights), &mut generator);
                values.extend(source.values(&table, &data.features, held_out.iter().copied()));
                (Binned::new(&values, rows.len()), table)
            })
            .unzip();
        truth.extend(link.truth(&data.targets, &held_out));
        weights.extend(problem.scoring_weights(&held_out).into_iter().map(|weight| weight as f32));
        let start = link.constant(data, &rows);
        Self {
            link,
            recipe: recipe.clone(),
            usable: (0..binned.len()).filter(|&source| !binned[source].edges.is_empty()).collect(),
            binned,
            learned: rows.len(),
            scores: start.repeat(weights.len()),
            truth,
            weights,
            is_weighted: data.weights.is_some(),
            splitter: match link.width() {
                1 => AnySplitter::One(Splitter::new()),
                2 | 3 => AnySplitter::Few(Splitter::new()),
                _ => AnySplitter::Many(Splitter::new()),
            },
            generator,
            forest: Forest { start, tables, trees: Vec::new() },
        }
    }

    /// The loss of the rows that score it, and their number.
    pub fn held_out_loss(&self) -> (f64, usize) {
        let (first, weights) = (self.learned * self.link.width(), &self.weights[self.learned..]);
        let mut means = self.scores[first..].to_vec();
        self.link.invert(&mut means);
        (self.link.loss(&means, &self.truth[first..], weights), weights.len())
    }

    /// Adds a tree, unless there is nothing to split on.
    pub fn grow(&mut self) {
        if self.usable.is_empty() {
            return;
        }
        let (sample, width) = (self.sample(), self.link.width());
        // About 2.5 √p of p sources, in whole groups for the counting. Fewer make the trees differ, and cost less.
        let count = 4 * (0.625 * (self.usable.len() as f32).sqrt()).round().max(2.0) as usize;
        let chosen = Vec::from_iter(self.usable.sample(&mut self.generator, count).copied());
        let (inputs, recipe, generator) =
            ((&self.binned[..], &chosen[..]), &self.recipe, &mut self.generator);
        let splits = match &mut self.splitter {
            AnySplitter::One(splitter) => sample.splits(splitter, inputs, recipe, generator),
            AnySplitter::Few(splitter) => sample.splits(splitter, inputs, recipe, generator),
            AnySplitter::Many(splitter) => sample.splits(splitter, inputs, recipe, generator),
        };
        let mut leaf_of_row = vec![0_u8; self.weights.len()];
        for &(source, last) in &splits {
            let rows = leaf_of_row.iter_mut().zip(&self.binned[source].bins);
            rows.for_each(|(leaf, &bin)| *leaf = 2 * *leaf + u8::from(bin > last));
        }
        let (mut gradients, mut curvatures) =
            (vec![0.0; width << splits.len()], vec![0.0; width << splits.len()]);
        for (sums, terms) in [(&mut gradients, &sample.gradients), (&mut curvatures, &sample.curvatures)] {
            for (&row, terms) in sample.rows.iter().zip(terms.chunks_exact(width)) {
                let sums = &mut sums[usize::from(leaf_of_row[row as usize]) * width..][..width];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
        let step =
            |(gradient, curvature): (&f32, &f32)| -recipe.rate * gradient / (curvature + recipe.penalty);
        let splits = splits
            .iter()
            .map(|&(source, last)| (source as u32, self.binned[source].edges[usize::from(last)]));
        let tree = Tree::new(splits.collect(), &Vec::from_iter(gradients.iter().zip(&curvatures).map(step)));
        tree.add_to(&mut self.scores, &leaf_of_row);
        self.forest.trees.push(tree);
    }

    /// A random three quarters of the rows.
    fn sample(&mut self) -> Sample {
        let (width, mut rows) = (self.link.width(), Vec::with_capacity(self.learned));
        for first in (0..self.learned as u32).step_by(64) {
            let [one, other]: [u64; 2] = self.generator.random();
            let mut kept = one | other;
            kept &= u64::MAX >> (64 - (self.learned as u32 - first).min(64));
            while kept != 0 {
                rows.push(first + kept.trailing_zeros());
                kept &= kept - 1;
            }
        }
        let (mut gradients, mut truth) = match width {
            1 => rows.iter().map(|&row| (self.scores[row as usize], self.truth[row as usize])).unzip(),
            _ => {
                let rows = Vec::from_iter(rows.iter().map(|&row| row as usize));
                let select = |values: &[f32]| crate::data::select_rows(values, width, &rows);
                (select(&self.scores), select(&self.truth))
            }
        };
        self.link.invert(&mut gradients);
        for (mean, truth) in gradients.iter_mut().zip(&mut truth) {
            (*mean, *truth) = (*mean - *truth, self.link.curvature(*mean));
        }
        let mut curvatures = truth;
        if self.is_weighted {
            for terms in [&mut gradients, &mut curvatures] {
                for (terms, &row) in terms.chunks_exact_mut(width).zip(&rows) {
                    terms.iter_mut().for_each(|term| *term *= self.weights[row as usize]);
                }
            }
        }
        Sample { rows, gradients, curvatures }
    }
}

impl Sample {
    fn splits<const N: usize>(
        &self,
        splitter: &mut Splitter<N>,
        inputs: (&[Binned], &[usize]),
        recipe: &Recipe,
        generator: &mut Generator,
    ) -> Vec<(usize, u8)> {
        let width = if N == 2 { 1 } else { recipe.link.width() };
        // Score × statistic: what each score's gradient adds.
        let mixtures = Vec::from_iter((0..width).map(|score| -> [f32; N] {
            std::array::from_fn(|at| match width < N {
                _ if at == N - 1 => 0.0,
                true => f32::from(at == score),
                false => [-1.0, 1.0][usize::from(generator.random::<bool>())],
            })
        }));
        let of_row = |(gradients, curvatures): (&[f32], &[f32])| {
            let mut own = [0.0; N];
            for (gradient, mixture) in gradients.iter().zip(&mixtures) {
                own = std::array::from_fn(|at| own[at] + gradient * mixture[at]);
            }
            // A softmax's curvature lies mostly in two classes.
            own[N - 1] = curvatures.iter().sum::<f32>() / width.min(2) as f32;
            own
        };
        let rows = self.gradients.chunks_exact(width).zip(self.curvatures.chunks_exact(width));
        splitter.splits(
            inputs,
            (&self.rows, &Vec::from_iter(rows.map(of_row))),
            recipe.depth,
            recipe.penalty,
            generator,
        )
    }
}
