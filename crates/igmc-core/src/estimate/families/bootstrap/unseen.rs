//! The rows that hold a column's extremes, half of each of which stands for values not yet seen.

use crate::estimate::Sample;
use crate::estimate::ordered::Ordered;
use crate::estimate::tails::{Limits, Tail};

/// An observation whose count is split in two. One half stays, and the other moves out along its tails.
pub(super) struct Extreme {
    pub row: usize,
    /// The columns in which it is an extreme. In the others both halves are alike, so that each column's
    /// posterior is what it would be alone.
    tails: Vec<(usize, Tail)>,
}

impl Extreme {
    /// The extremes of all columns, given the lower and upper tail of each.
    pub fn all(sample: &Sample, tails: &[[Tail; 2]]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for (column, &tail) in
            tails.iter().enumerate().flat_map(|(at, both)| both.iter().map(move |t| (at, t)))
        {
            let holds_it = |row: usize| sample.row(row)[column] == tail.extreme;
            let is_free = |known: &&mut Self| known.tails.iter().all(|&(taken, _)| taken != column);
            if let Some(known) = all.iter_mut().filter(is_free).find(|known| holds_it(known.row)) {
                known.tails.push((column, tail));
                continue;
            }
            let is_left = |&row: &usize| {
                holds_it(row)
                    && sample.count(row) > all.iter().filter(|known| known.row == row).count() as u64
            };
            let row = (0..sample.stored_rows()).find(is_left).expect("two rows hold two extremes");
            all.push(Self { row, tails: vec![(column, tail)] });
        }
        all
    }

    pub fn tail(&self, column: usize) -> Option<&Tail> {
        self.tails.iter().find(|(known, _)| *known == column).map(|(_, tail)| tail)
    }

    /// The half that moves, in a chain whose deviations are `scale` times the sample's.
    pub fn moved(&self, sample: &Sample, scale: f64) -> impl Iterator<Item = f64> {
        let values = sample.row(self.row).iter().enumerate();
        values.map(move |(column, &value)| self.tail(column).map_or(value, |tail| tail.unseen(scale)))
    }
}

/// The tails of a column. Where it has only its two limits as values, half a count of the commoner moves to the
/// rarer, which comes close to the Bernoulli family's half a count of each.
pub(super) fn tails(sample: &Sample, column: usize, ordered: &Ordered, limits: Limits) -> [Tail; 2] {
    let data = sample.moments()[column];
    let [lower, upper] = Tail::both(ordered, data, limits);
    let (low, high) = limits.range.into();
    let has_two_values = (lower.extreme, upper.extreme) == (low, high)
        && sample.column(column).all(|value| value == low || value == high);
    match has_two_values {
        true if data.mean < low.midpoint(high) => [lower.moved_to(high), upper],
        true if data.mean > low.midpoint(high) => [lower, upper.moved_to(low)],
        _ => [lower, upper],
    }
}
