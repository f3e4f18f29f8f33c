//! Which rows each member leaves out, so that every row is both learned from and honestly predicted.

use std::collections::HashMap;

use rand::seq::SliceRandom;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Plan, Problem};
use crate::data::{Dataset, Dependence, Targets};
use crate::random::stream;
use crate::{Error, Result};

/// At most `most` of `rows`, evenly spaced.
pub(crate) fn thinned(rows: &[usize], most: usize) -> Vec<usize> {
    rows.iter().copied().step_by(rows.len().div_ceil(most).max(1)).collect()
}

/// A division of the rows, and of its parts among the members of an ensemble.
#[derive(Clone, Debug)]
pub struct Folds {
    fold_of_row: Vec<u16>,
    folds: usize,
    members: usize,
}

impl Folds {
    /// Folds for `members` networks. Groups, equal times and copies of a row stay together.
    pub fn new(data: &Dataset, members: usize, seed: u64) -> Result<Self> {
        // On much data a small share is enough to calibrate, and the members learn from the rest.
        let enough = if data.features.shape().is_image() { 2_000 } else { 12_500 };
        Self::divide(data, members.max(6).max(data.rows() / enough).min(1000), members, seed)
    }

    /// The folds of a fit: none under a preset, which learns from every row.
    pub(crate) fn for_problem(problem: &Problem, members: usize) -> Result<Self> {
        match problem.settings.preset {
            Some(_) => Ok(Self::none(problem.data.rows(), members)),
            None => Self::new(&problem.data, members, problem.settings.seed),
        }
    }

    /// The folds of the default method.
    pub(crate) fn usual(problem: &Problem) -> Result<Self> {
        Self::for_problem(problem, Plan::default_members(problem))
    }

    /// Every member learns from every row.
    pub fn none(rows: usize, members: usize) -> Self {
        Self { fold_of_row: vec![u16::MAX; rows], folds: 1, members }
    }

    /// One network, which has learned from none of the rows.
    pub(crate) fn all_held_out(rows: usize) -> Self {
        Self { fold_of_row: vec![0; rows], folds: 1, members: 1 }
    }

    /// The rows to train on and about a fifth to test on, which are the latest if the rows have times.
    pub fn train_and_test(data: &Dataset, seed: u64) -> Result<(Vec<usize>, Vec<usize>)> {
        let folds = Self::divide(data, 5, 1, seed)?;
        Ok((folds.training_rows(0), folds.held_out_rows(0)))
    }

    fn divide(data: &Dataset, wanted: usize, members: usize, seed: u64) -> Result<Self> {
        let mut units = units(data);
        if units.len() < 2 {
            let what = if matches!(data.dependence, Dependence::Time(_)) { "time" } else { "group" };
            return Err(Error::Data(format!(
                "every row has the same {what}, so none can be held out; at least two are needed"
            )));
        }
        let (folds, mut fold_of_row) = (wanted.min(units.len()), vec![0; data.rows()]);
        let mut assign =
            |unit: &[usize], fold: usize| unit.iter().for_each(|&row| fold_of_row[row] = fold as u16);
        if let Dependence::Time(times) = &data.dependence {
            // Consecutive blocks, the latest first; none is left empty.
            units.sort_by(|a, b| times[b[0]].total_cmp(&times[a[0]]));
            let (mut fold, mut rows) = (0, 0);
            for (index, unit) in units.iter().enumerate() {
                assign(unit, fold);
                rows += unit.len();
                let full = rows * folds >= (fold + 1) * data.rows() || units.len() - index <= folds - fold;
                fold = (fold + usize::from(full)).min(folds - 1);
            }
        } else {
            // Dealing the units in the order of their targets gives each fold its share of every class.
            units.shuffle(&mut stream(seed, "folds", 0));
            match &data.targets {
                Targets::Classes { labels, .. } => units.sort_by_cached_key(|unit| labels[unit[0]]),
                Targets::Values { values, columns } => {
                    let mut keyed =
                        Vec::from_iter(units.drain(..).map(|unit| (values[unit[0] * columns], unit)));
                    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
                    units.extend(keyed.into_iter().map(|(_, unit)| unit));
                }
            }
            let (mut sizes, mut order): (Vec<usize>, Vec<usize>) = (vec![0; folds], (0..folds).collect());
            let mut generator = stream(seed, "folds", 1);
            for round in units.chunks_mut(folds) {
                order.shuffle(&mut generator);
                order.sort_by_key(|&fold| sizes[fold]);
                round.sort_by_key(|unit| std::cmp::Reverse(unit.len()));
                for (unit, &fold) in round.iter().zip(&order) {
                    assign(unit, fold);
                    sizes[fold] += unit.len();
                }
            }
        }
        Ok(Self { fold_of_row, folds, members })
    }

    /// The number of members.
    pub fn members(&self) -> usize {
        self.members
    }

    /// Whether `member` leaves `row` out.
    ///
    /// Where the folds are small enough each is left out by two members, so that held-out predictions come
    /// from a little ensemble, and show how far its members disagree on rows that they have not seen.
    fn leaves_out(&self, member: usize, row: usize) -> bool {
        let (fold, used) = (usize::from(self.fold_of_row[row]), self.folds.min(self.members));
        fold == member % used || (self.folds >= 8 && self.members >= 3 && fold == (member + 1) % used)
    }

    /// The rows that `member` learns from.
    pub fn training_rows(&self, member: usize) -> Vec<usize> {
        (0..self.fold_of_row.len()).filter(|&row| !self.leaves_out(member, row)).collect()
    }

    /// The share of the rows that the first member learns from, which is about that of any other.
    pub(crate) fn learned_share(&self) -> f64 {
        self.training_rows(0).len() as f64 / self.fold_of_row.len() as f64
    }

    /// The rows that `member` leaves out.
    pub fn held_out_rows(&self, member: usize) -> Vec<usize> {
        (0..self.fold_of_row.len()).filter(|&row| self.leaves_out(member, row)).collect()
    }

    /// The rows that any of the first `members` leave out, in sets that the same ones do: (members, rows).
    pub fn held_out_sets(&self, members: usize) -> Vec<(Vec<usize>, Vec<usize>)> {
        let mut rows_of_fold = vec![Vec::new(); self.folds];
        for (row, &fold) in self.fold_of_row.iter().enumerate().filter(|(_, fold)| **fold != u16::MAX) {
            rows_of_fold[usize::from(fold)].push(row);
        }
        let judges = |rows: Vec<usize>| {
            let judges: Vec<usize> = (0..members)
                .filter(|&member| rows.first().is_some_and(|&row| self.leaves_out(member, row)))
                .collect();
            (!judges.is_empty()).then_some((judges, rows))
        };
        rows_of_fold.into_iter().filter_map(judges).collect()
    }
}

/// The sets of rows that must not be parted, in the order of their first rows.
fn units(data: &Dataset) -> Vec<Vec<usize>> {
    let rows = data.rows();
    let leaders = match &data.dependence {
        Dependence::None => first_copies(data),
        // The time is an input too, so copies already share one.
        Dependence::Time(times) => first_with_key(times.iter().map(|time| time.to_bits())),
        Dependence::Groups(groups) => {
            let by_group = first_with_key(groups.iter().map(|&group| u64::from(group)));
            let joined = join(by_group.clone(), &first_copies(data));
            let count = |leaders: &[usize]| (0..rows).filter(|&row| leaders[row] == row).count();
            // Rows that coincide by chance would chain every group into one.
            if 4 * count(&joined) > count(&by_group) && count(&joined) > 1 { joined } else { by_group }
        }
    };
    let mut units = vec![Vec::new(); rows];
    leaders.into_iter().enumerate().for_each(|(row, leader)| units[leader].push(row));
    units.retain(|unit| !unit.is_empty());
    units
}

/// For each row, the first that has its key.
fn first_with_key(keys: impl Iterator<Item = u64>) -> Vec<usize> {
    let mut firsts = HashMap::with_capacity(keys.size_hint().0);
    keys.enumerate().map(|(row, key)| *firsts.entry(key).or_insert(row)).collect()
}

/// The leaders of the coarsest sets that keep together both what `leaders` and what `others` do.
fn join(mut leaders: Vec<usize>, others: &[usize]) -> Vec<usize> {
    let root = |leaders: &mut [usize], mut row: usize| {
        while leaders[row] != row {
            leaders[row] = leaders[leaders[row]];
            row = leaders[row];
        }
        row
    };
    for (row, &other) in others.iter().enumerate() {
        let (a, b) = (root(&mut leaders, row), root(&mut leaders, other));
        leaders[a.max(b)] = a.min(b);
    }
    (0..leaders.len()).map(|row| root(&mut leaders, row)).collect()
}

/// For each row, the first of which it is a copy, in inputs and target.
///
/// With few possible inputs, equal rows are separate observations, and holding them all out together would
/// hide a whole cell. So they do not count as copies if they are a large part of the data, or if their inputs
/// are common and occur with another class as well.
fn first_copies(data: &Dataset) -> Vec<usize> {
    let rows = data.rows();
    let input_key = |row: usize| xxh3_64(bytemuck::cast_slice(data.features.row(row)));
    let same_inputs = first_with_key((0..rows).map(input_key));
    let copies = first_with_key((0..rows).map(|row| match &data.targets {
        Targets::Classes { labels, .. } => (same_inputs[row] as u64) << 32 | u64::from(labels[row]),
        Targets::Values { values, columns } => xxh3_64_with_seed(
            bytemuck::cast_slice(&values[row * columns..][..*columns]),
            same_inputs[row] as u64,
        ),
    }));
    let (mut sizes, mut mixed) = (vec![0; rows], vec![false; rows]);
    for row in 0..rows {
        sizes[copies[row]] += 1;
        mixed[same_inputs[row]] |=
            copies[row] != same_inputs[row] && matches!(data.targets, Targets::Classes { .. });
    }
    let by_chance =
        |row: usize| sizes[copies[row]] > 3 && (mixed[same_inputs[row]] || sizes[copies[row]] > rows / 16);
    (0..rows).map(|row| if by_chance(row) { row } else { copies[row] }).collect()
}
