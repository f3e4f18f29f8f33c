//! Which rows each member leaves out, so that every row is both learned from and honestly predicted.

mod units;

use rand::seq::SliceRandom;

use self::units::units;
use crate::data::{Dataset, Dependence, Targets, thinned};
use crate::problem::Problem;
use crate::random::{derive_seed, stream};
use crate::{Error, Result};

/// With this many members and folds, each fold is left out by two members.
const PAIRED: usize = 8;

/// Rows that the same members leave out.
#[derive(Clone, Debug)]
pub struct HeldOutSet {
    /// Those members.
    pub members: Vec<usize>,
    /// The rows.
    pub rows: Vec<usize>,
}

/// The rows that one member learns from, and its seed.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The rows.
    pub rows: Vec<usize>,
    /// The seed.
    pub seed: u64,
}

/// The number around the ring of folds of the member at `place` among `members`. Of many members the even ones come
/// first, since they alone leave out every fold: a learner that earns little weight trains only those.
pub fn ring_number(place: usize, members: usize) -> usize {
    match members.div_ceil(2) {
        _ if members < PAIRED => place,
        evens if place < evens => 2 * place,
        evens => 2 * (place - evens) + 1,
    }
}

/// A division of the rows, and of its parts among the members of an ensemble.
#[derive(Clone, Debug)]
pub struct Folds {
    fold_of_row: Vec<u16>,
    folds: usize,
    members: usize,
    seed: u64,
}

impl Folds {
    /// Folds for `members` members. Groups, equal times and copies of a row stay together.
    pub fn new(data: &Dataset, members: usize, seed: u64) -> Result<Self> {
        // On much data a small share is enough to calibrate, and the members learn from the rest.
        let enough = if data.features.shape().is_image() { 2_000 } else { 12_500 };
        Self::divide(data, members.max(6).max(data.rows() / enough).min(1000), members, seed)
    }

    /// The folds of a fit: none under a preset, which learns from every row.
    pub(crate) fn for_problem(problem: &Problem, members: usize) -> Result<Self> {
        let Problem { data, choices, .. } = problem;
        if choices.paper {
            Ok(Self::none(data.rows(), members, choices.seed))
        } else {
            Self::new(data, members, choices.seed)
        }
    }

    /// The folds of the default method.
    pub(crate) fn usual(problem: &Problem) -> Result<Self> {
        let usual = match problem.is_image() {
            _ if problem.choices.paper => 1,
            true => 4,
            false => PAIRED,
        };
        Self::for_problem(problem, problem.choices.members.unwrap_or(usual))
    }

    /// Every member learns from every row.
    pub fn none(rows: usize, members: usize, seed: u64) -> Self {
        Self { fold_of_row: vec![u16::MAX; rows], folds: 1, members, seed }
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
        Ok(Self { fold_of_row, folds, members, seed })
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
        self.leaves_out_fold(member, usize::from(self.fold_of_row[row]))
    }

    fn leaves_out_fold(&self, member: usize, fold: usize) -> bool {
        let (number, used) = (ring_number(member, self.members), self.folds.min(self.members));
        fold == number % used || (self.folds >= PAIRED && self.members >= 3 && fold == (number + 1) % used)
    }

    /// How many of the first members are enough to leave out every row that any does.
    pub(crate) fn covering(&self) -> usize {
        if self.members.min(self.folds) >= PAIRED { self.members.div_ceil(2) } else { self.members }
    }

    /// How many of those leave out about `rows` rows, to choose settings by. Two can be trained side by side.
    pub(crate) fn scorers(&self, rows: usize) -> usize {
        rows.div_ceil(self.held_out_rows(0).len().max(1)).next_multiple_of(2).min(self.covering())
    }

    /// The seed of a member's training.
    pub(crate) fn seed(&self, member: usize) -> u64 {
        derive_seed(self.seed, "member", ring_number(member, self.members) as u64)
    }

    /// What each of some members is to learn.
    pub(crate) fn assignments(&self, members: std::ops::Range<usize>) -> Vec<Assignment> {
        members
            .map(|member| Assignment { rows: self.training_rows(member), seed: self.seed(member) })
            .collect()
    }

    /// What `member` learns, in two halves that no unit straddles, if it learns from more than one fold.
    pub(crate) fn halves(&self, member: usize) -> Option<[Assignment; 2]> {
        let learned = Vec::from_iter((0..self.folds).filter(|&fold| !self.leaves_out_fold(member, fold)));
        let mut halves = [0, 1]
            .map(|half| Assignment { rows: Vec::new(), seed: derive_seed(self.seed(member), "half", half) });
        for (row, fold) in self.fold_of_row.iter().enumerate() {
            // Each member deals its folds differently, so that the pairs of halves differ as much as they can.
            if let Ok(place) = learned.binary_search(&usize::from(*fold)) {
                let place = (place + member) % learned.len();
                let half = if member.is_multiple_of(2) { place % 2 } else { 2 * place / learned.len() };
                halves[half].rows.push(row);
            }
        }
        halves.iter().all(|half| !half.rows.is_empty()).then_some(halves)
    }

    /// The rows that `member` learns from.
    pub fn training_rows(&self, member: usize) -> Vec<usize> {
        (0..self.fold_of_row.len()).filter(|&row| !self.leaves_out(member, row)).collect()
    }

    /// The rows that `member` leaves out.
    pub fn held_out_rows(&self, member: usize) -> Vec<usize> {
        (0..self.fold_of_row.len()).filter(|&row| self.leaves_out(member, row)).collect()
    }

    /// The rows that any of the first `members` leave out, thinned evenly to about `most`.
    pub fn held_out_sets(&self, members: usize, most: usize) -> Vec<HeldOutSet> {
        let mut rows_of_fold = vec![Vec::new(); self.folds];
        for (row, &fold) in self.fold_of_row.iter().enumerate().filter(|(_, fold)| **fold != u16::MAX) {
            rows_of_fold[usize::from(fold)].push(row);
        }
        let set = |(fold, rows): (usize, Vec<usize>)| HeldOutSet {
            members: (0..members).filter(|&member| self.leaves_out_fold(member, fold)).collect(),
            rows,
        };
        let mut sets = Vec::from_iter(rows_of_fold.into_iter().enumerate().map(set));
        sets.retain(|set| !set.members.is_empty() && !set.rows.is_empty());
        let kept = most as f64 / sets.iter().map(|set| set.rows.len()).sum::<usize>() as f64;
        sets.iter_mut()
            .for_each(|set| set.rows = thinned(&set.rows, (kept * set.rows.len() as f64).ceil() as usize));
        sets
    }
}

/// The rows of `sets`, one after another.
pub(crate) fn rows_of(sets: &[HeldOutSet]) -> Vec<usize> {
    sets.iter().flat_map(|set| &set.rows).copied().collect()
}
