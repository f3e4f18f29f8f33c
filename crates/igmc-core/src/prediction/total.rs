//! The sum of a number over rows. Their noise is independent, but they have the model's error in common.
//!
//! Each row's own distribution already holds all of its variance. So the sum of independent draws lacks only the
//! covariances between rows, and those are added as one further factor.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{Column, Distribution, Prediction, Support, check_level, tail_probabilities};
use crate::random::{derive_seed, stream};
use crate::special::normal_quantile;
use crate::{Error, Result, Runner};

/// The draws of each total. The ends of a 95% interval are then good to 4% of a deviation.
const DRAWS: usize = 4_000;
/// The rows that one thread draws at a time.
const BLOCK: usize = 256;

/// What makes the errors of rows move together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covariation {
    /// Row × factor: the model's error at a row is its deviation times these, dotted with standard normals.
    pub(crate) loadings: Array2<f32>,
    /// Per target, the correlation of two rows of one group.
    pub(crate) within_group: Vec<f64>,
}

/// Totals of one target over sets of rows, which may arrive in parts.
#[derive(Clone, Debug)]
pub struct Totals {
    target: usize,
    seed: u64,
    rows: u64,
    support: Support,
    has_epistemic: bool,
    within_group: f64,
    sums: Vec<Sum>,
}

#[derive(Clone, Debug, Default)]
struct Sum {
    rows: usize,
    mean: f64,
    epistemic: f64,
    /// Of the sum of independent observations.
    draws: Vec<f64>,
    /// The rows' loadings, summed, and the sum of their squares. The last factor is unfamiliarity.
    loadings: Array1<f64>,
    squares: f64,
    /// Per group, the sum of its rows' deviations and of their variances.
    groups: BTreeMap<u64, [f64; 2]>,
}

impl Totals {
    /// The memory that each total takes.
    pub const BYTES_EACH: usize = 8 * DRAWS;

    /// No rows yet.
    pub fn new(target: usize, seed: u64) -> Self {
        let support = Support::default();
        Self { target, seed, rows: 0, support, has_epistemic: true, within_group: 0.0, sums: Vec::new() }
    }

    /// Adds each row to the total that `sets` numbers for it. `groups` are the rows' values of the column that
    /// grouped them in training.
    pub fn add(
        &mut self,
        prediction: &Prediction,
        sets: &[usize],
        groups: Option<&[u64]>,
        runner: &Runner,
    ) -> Result<()> {
        let (distribution, rows, target) = (&prediction.distribution, prediction.rows(), self.target);
        self.support = distribution.support(target).ok_or_else(|| {
            Error::Setting("--total is for numbers, but this model predicts classes".into())
        })?;
        if sets.len() != rows || groups.is_some_and(|groups| groups.len() != rows) {
            return Err(Error::Data(format!("each of the {rows} rows needs one value to be totalled by")));
        }
        let (moments, covariation) = (distribution.moments(), prediction.covariation.as_ref());
        let (variances, factors) = (moments.total(), covariation.map_or(0, |shared| shared.loadings.ncols()));
        self.has_epistemic &= moments.epistemic.is_some();
        self.within_group = covariation.map_or(0.0, |shared| shared.within_group[target]);
        let empty = Sum { draws: vec![0.0; DRAWS], loadings: Array1::zeros(factors + 1), ..Sum::default() };
        self.sums.resize(sets.iter().fold(self.sums.len(), |count, set| count.max(set + 1)), empty);
        for (row, &set) in sets.iter().enumerate() {
            let (sum, variance) = (&mut self.sums[set], variances[[row, target]]);
            let epistemic = moments.epistemic.as_ref().map_or(0.0, |part| part[[row, target]]);
            // Where nothing says how the model's errors vary together, they are taken to be one and the same.
            let unfamiliar = match distribution {
                Distribution::Shaped(form) => form.cells[[row, target]].unfamiliar,
                _ => epistemic,
            };
            let own = covariation.into_iter().flat_map(|shared| shared.loadings.row(row));
            let loadings = own.map(|&loading| f64::from(loading) * (variance - unfamiliar).max(0.0).sqrt());
            for (total, loading) in sum.loadings.iter_mut().zip(loadings.chain([unfamiliar.sqrt()])) {
                (*total, sum.squares) = (*total + loading, sum.squares + loading * loading);
            }
            (sum.rows, sum.mean) = (sum.rows + 1, sum.mean + moments.mean[[row, target]]);
            sum.epistemic += epistemic;
            if let Some(groups) = groups {
                let group = sum.groups.entry(groups[row]).or_default();
                *group = [group[0] + variance.sqrt(), group[1] + variance];
            }
        }
        self.add_draws(distribution, sets, runner)
    }

    fn add_draws(&mut self, distribution: &Distribution, sets: &[usize], runner: &Runner) -> Result<()> {
        let mut order = Vec::from_iter(0..sets.len());
        order.sort_by_key(|&row| sets[row]);
        let blocks =
            Vec::from_iter(order.chunk_by(|&a, &b| sets[a] == sets[b]).flat_map(|set| set.chunks(BLOCK)));
        let seed = derive_seed(self.seed, "total", self.target as u64);
        for blocks in blocks.chunks(BLOCK) {
            let parts = runner.map(blocks.len(), |block| {
                let (mut sums, mut observations) = (vec![0.0; DRAWS], distribution.observations(self.target));
                if let Some(observations) = &mut observations {
                    for &row in blocks[block] {
                        let mut generator = stream(seed, "row", self.rows + row as u64);
                        observations.draw(row, DRAWS, &mut generator, |draw, value| sums[draw] += value);
                    }
                }
                Ok(sums)
            })?;
            for (block, part) in blocks.iter().zip(parts) {
                self.sums[sets[block[0]]].draws.iter_mut().zip(part).for_each(|(sum, more)| *sum += more);
            }
        }
        self.rows += sets.len() as u64;
        Ok(())
    }

    /// For each total: `rows`; `total`; `lower` and `upper` for the sum that will be observed; and `mean_lower` and
    /// `mean_upper` for its expectation. With several targets, each has its own, whose names end in its name.
    pub fn columns(targets: &[Self], names: &[String], level: f64) -> Result<Vec<Column>> {
        check_level(level)?;
        let rows = targets.iter().take(1).flat_map(|totals| &totals.sums).map(|sum| sum.rows as f64);
        let mut columns = vec![Column::numbers("rows", rows)];
        for (totals, name) in targets.iter().zip(names) {
            let summaries = Vec::from_iter(
                totals.sums.iter().map(|sum| totals.summarise(sum, tail_probabilities(level))),
            );
            let parts = ["total", "lower", "upper", "mean_lower", "mean_upper"];
            for (at, part) in parts.into_iter().enumerate().take(if totals.has_epistemic { 5 } else { 3 }) {
                let heading = if targets.len() > 1 { format!("{part}_{name}") } else { part.into() };
                columns.push(Column::numbers(heading, summaries.iter().map(|summary| summary[at])));
            }
        }
        Ok(columns)
    }

    fn summarise(&self, sum: &Sum, tails: [f64; 2]) -> [f64; 5] {
        let rows = sum.rows as f64;
        let [low, high] = [self.support.low, self.support.high].map(|end| end.map(|end| end * rows));
        let support = Support { low, high, ..self.support };
        let of_model = (sum.loadings.dot(&sum.loadings) - sum.squares).max(0.0);
        let of_groups: f64 =
            sum.groups.values().map(|[deviations, variances]| deviations.powi(2) - variances).sum();
        let deviation = (of_model + self.within_group * of_groups.max(0.0)).sqrt();
        // Above a floor, the error of a mean is skewed as its rows are: it is a factor on the distance from there.
        let height = low.map(|low| sum.mean - low).filter(|&height| height > deviation);
        let error = |z: f64| match height {
            Some(height) => {
                let variance = (deviation / height).powi(2).ln_1p();
                height * (z * variance.sqrt() - 0.5 * variance).exp_m1()
            }
            None => z * deviation,
        };
        let mut generator = stream(self.seed, "shared error", self.target as u64);
        let mut draws = sum.draws.clone();
        draws.iter_mut().for_each(|draw| *draw += error(generator.sample(StandardNormal)));
        let [lower, upper] = tails.map(|p| {
            let rank = ((p * DRAWS as f64) as usize).min(DRAWS - 1);
            support.observe(*draws.select_nth_unstable_by(rank, f64::total_cmp).1)
        });
        let reach = tails.map(|p| normal_quantile(p) * (sum.epistemic + of_model).sqrt());
        [sum.mean, lower, upper, support.clamp(sum.mean + reach[0]), support.clamp(sum.mean + reach[1])]
    }
}
