//! Gradient-boosted oblivious trees. One tree serves every class or target, and a row's leaf is a few comparisons
//! with no branch.

mod boost;
mod inputs;
mod splits;

use std::sync::Mutex;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use self::boost::Booster;
use self::inputs::Source;
use super::link::Link;
use super::{Learner, Trained};
use crate::data::Features;
use crate::folds::{Assignment, Folds};
use crate::problem::Problem;
use crate::{Result, Runner};

/// A lower rate gains little that the stack does not, and costs in proportion, to fit and to predict.
const RATE: f32 = 0.08;
const MOST_TREES: usize = 1_000;
/// A leaf is numbered by one byte.
const MOST_DEPTH: usize = 8;
/// With more classes or targets than this, the leaves would be too large.
const MOST_SCORES: usize = 100;
/// The trees between two held-out scores.
const STRIDE: usize = 20;
/// The held-out rows that are enough to choose a depth and a length by.
const SCORING_ROWS: usize = 3_000;

/// A stride that gains less than this, in nats a row, is not worth its time.
const LEAST_GAIN: f64 = 3e-4;
/// Trees that overfit within this many may be too deep, so shallow ones are tried too.
const SOON: usize = 250;
const ROWS_FOR_DEEP_TREES: usize = 2_500;
/// The most trees times scores of a member, which bounds the size of the file.
const MOST_LEAF_SCORES: usize = 5_000;

/// Boosted trees for each member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trees {
    recipe: Recipe,
    members: Vec<Forest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Recipe {
    link: Link,
    sources: Vec<Source>,
    depth: usize,
    rate: f32,
    /// Added to each leaf's curvature.
    penalty: f32,
    trees: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Forest {
    start: Vec<f32>,
    /// Per source, the value of each category.
    tables: Vec<Vec<f32>>,
    trees: Vec<Tree>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tree {
    /// Per level, a source and the value above which a row's next bit is 1.
    splits: Vec<(u32, f32)>,
    /// Leaf × score, in `unit`s. Later trees make up for the rounding.
    leaves: Vec<i8>,
    unit: f32,
}

impl Tree {
    fn new(splits: Vec<(u32, f32)>, steps: &[f32]) -> Self {
        let unit = steps.iter().fold(f32::MIN_POSITIVE, |largest, step| step.abs().max(largest)) / 127.0;
        Self { splits, leaves: steps.iter().map(|step| (step / unit).round() as i8).collect(), unit }
    }

    /// Adds each row's leaf to its row × score `scores`.
    #[inline(always)]
    fn add_to(&self, scores: &mut [f32], leaf_of_row: &[u8]) {
        let width = self.leaves.len() >> self.splits.len();
        if width == 1 {
            let rows = scores.iter_mut().zip(leaf_of_row);
            return rows
                .for_each(|(score, &leaf)| *score += self.unit * f32::from(self.leaves[usize::from(leaf)]));
        }
        for (scores, &leaf) in scores.chunks_exact_mut(width).zip(leaf_of_row) {
            let steps = &self.leaves[usize::from(leaf) * width..][..width];
            scores.iter_mut().zip(steps).for_each(|(score, &step)| *score += self.unit * f32::from(step));
        }
    }
}

/// Adds every tree to `scores`, given each source's values.
#[simd]
fn add_trees<S: Simd>(
    _simd: S,
    trees: &[Tree],
    values: &[Vec<f32>],
    scores: &mut [f32],
    leaf_of_row: &mut [u8],
) {
    for tree in trees {
        leaf_of_row.fill(0);
        for &(source, edge) in &tree.splits {
            let rows = leaf_of_row.iter_mut().zip(&values[source as usize]);
            rows.for_each(|(leaf, &value)| *leaf = 2 * *leaf + u8::from(value > edge));
        }
        tree.add_to(scores, leaf_of_row);
    }
}

impl Trees {
    /// Grows the first `scorers` members side by side while their held-out loss falls. Returns it in nats.
    fn stopped_early(
        mut recipe: Recipe,
        problem: &Problem,
        folds: &Folds,
        scorers: usize,
        runner: &Runner,
    ) -> Result<(f64, Self)> {
        let assignments = folds.assignments(0..scorers);
        let boosters = runner.map(scorers, |member| {
            Ok(Mutex::new(Booster::new(problem, &recipe, &assignments[member], &folds.held_out_rows(member))))
        })?;
        let job = runner.job("boosting trees", recipe.trees as u64);
        let (mut least, mut best, mut grown) = (f64::INFINITY, 0, 0);
        while grown < recipe.trees.min(best + 2 * STRIDE + best / 8) {
            let losses = runner.map(scorers, |member| {
                let mut booster = boosters[member].lock().expect("each booster has one thread");
                (0..STRIDE).for_each(|_| booster.grow());
                Ok(booster.held_out_loss())
            })?;
            let (loss, rows) = losses.iter().fold((0.0, 0), |sums, one| (sums.0 + one.0, sums.1 + one.1));
            grown += STRIDE;
            if recipe.link.nats(loss, rows) < least - LEAST_GAIN * rows as f64 {
                (least, best) = (recipe.link.nats(loss, rows), grown);
            }
            job.advance(STRIDE as u64)?;
        }
        // Their mean averages away some of the noise that stops each one, so it can take the trees after the best.
        recipe.trees = grown.min(best + best / 4);
        let forest = |booster: Mutex<Booster>| {
            let mut forest = booster.into_inner().expect("each booster has one thread").forest;
            forest.trees.truncate(recipe.trees);
            forest
        };
        let members = boosters.into_iter().map(forest).collect();
        Ok((least, Self { recipe, members }))
    }
}

impl Learner for Trees {
    fn fit(problem: &Problem, folds: &Folds, _: &[Trained], runner: &Runner) -> Result<Option<Self>> {
        let link = Link::of(&problem.data.targets);
        if link.width() > MOST_SCORES {
            return Ok(None);
        }
        // Deep trees find the small regions of one class. With many rows they are safe, and with one score small.
        let deep = link == Link::Logistic && problem.data.rows() >= ROWS_FOR_DEEP_TREES;
        let usual = Recipe {
            link,
            sources: Source::all(&problem.data.features, link.width()),
            depth: if deep { MOST_DEPTH } else { 6 },
            rate: RATE * if link.width() > 8 { 2.0 } else { 1.0 },
            penalty: if problem.has_classes() { 1.0 } else { 3.0 },
            trees: MOST_TREES.min(MOST_LEAF_SCORES / link.width()),
        };
        let scorers = folds.scorers(SCORING_ROWS);
        let (least, mut best) = Self::stopped_early(usual.clone(), problem, folds, scorers, runner)?;
        if best.recipe.trees <= SOON {
            let shallow = Recipe { depth: usual.depth / 2, rate: usual.rate * 0.75, ..usual };
            let (loss, trial) = Self::stopped_early(shallow, problem, folds, scorers, runner)?;
            best = if loss < least { trial } else { best };
        }
        best.train(problem, &folds.assignments(scorers..folds.covering()), runner).map(|()| Some(best))
    }

    fn train(&mut self, problem: &Problem, assignments: &[Assignment], runner: &Runner) -> Result<()> {
        let job = runner.job("boosting trees", (assignments.len() * self.recipe.trees) as u64);
        let members = runner.map(assignments.len(), |member| {
            let mut booster = Booster::new(problem, &self.recipe, &assignments[member], &[]);
            for _ in 0..self.recipe.trees {
                booster.grow();
                job.advance(1)?;
            }
            Ok(booster.forest)
        })?;
        self.members.extend(members);
        Ok(())
    }

    fn untrained(&self) -> Self {
        Self { recipe: self.recipe.clone(), members: Vec::new() }
    }

    fn members(&self) -> usize {
        self.members.len()
    }

    fn predict(&self, who: &[usize], rows: &Features) -> Vec<Array2<f64>> {
        let (sources, mut leaf_of_row) = (&self.recipe.sources, vec![0; rows.rows()]);
        let mut values = vec![Vec::new(); sources.len()];
        let predict = |&member: &usize| {
            let Forest { start, tables, trees } = &self.members[member];
            for ((values, source), table) in values.iter_mut().zip(sources).zip(tables) {
                if values.is_empty() || !table.is_empty() {
                    *values = source.values(table, rows, 0..rows.rows());
                }
            }
            let mut scores = start.repeat(rows.rows());
            dispatch!(igmc_nn::simd_level(), simd => add_trees(simd, trees, &values, &mut scores, &mut leaf_of_row));
            self.recipe.link.outputs(&scores)
        };
        who.iter().map(predict).collect()
    }

    fn facts(&self) -> Vec<(String, String)> {
        let Recipe { trees, depth, rate, .. } = self.recipe;
        vec![("trees".into(), format!("{trees} of depth {depth}, at a rate of {rate:.2}"))]
    }

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        let (Recipe { link, sources, depth, .. }, width) = (&self.recipe, self.recipe.link.width());
        let sound = |tree: &Tree| {
            tree.splits.len() == *depth
                && tree.leaves.len() == width << depth
                && tree.splits.iter().all(|split| (split.0 as usize) < sources.len())
        };
        *link == Link::new(outputs, classes)
            && (1..=MOST_DEPTH).contains(depth)
            && sources.iter().all(|source| source.suits(rows, width))
            && self.members.iter().all(|forest| {
                (forest.start.len(), forest.tables.len()) == (width, sources.len())
                    && forest.trees.iter().all(sound)
            })
    }
}
