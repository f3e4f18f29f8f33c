//! The counts of a batch's inputs, which take the same room however many rows there are.

use super::clusters::{Collisions, Copies, mix};
use super::pairs::{SIDE, cell};
use super::reference::Reading;
use super::{Profile, Readings, Reference, Values};

/// How many new categories are kept to show.
const EXAMPLES: usize = 3;

/// A batch's inputs so far.
#[derive(Clone, Debug)]
pub struct Tally<'a> {
    pub(super) reference: &'a Reference,
    pub(super) rows: usize,
    pub(super) columns: Vec<ColumnTally>,
    pub(super) pairs: Vec<[u64; SIDE * SIDE]>,
    pub(super) copies: Copies,
    pub(super) groups: Collisions,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ColumnTally {
    pub counts: Vec<u64>,
    /// Of the values less the training mean, and of their squares.
    pub sums: [f64; 2],
    /// The commonest value in each cell.
    pub leaders: Vec<Leader>,
    /// The first few values that are new or out of range.
    pub strangers: Vec<String>,
}

/// Boyer and Moore's majority vote. If one value fills most of a cell it is this one, and at least `lead` rows have it.
#[derive(Clone, Debug, Default)]
pub(super) struct Leader {
    pub value: f64,
    pub text: String,
    pub lead: u64,
}

impl Leader {
    fn merge(&mut self, other: &Self) {
        if self.value == other.value && self.lead > 0 {
            self.lead += other.lead;
        } else if self.lead > other.lead {
            self.lead -= other.lead;
        } else {
            *self = Self { lead: other.lead - self.lead, ..other.clone() };
        }
    }
}

impl ColumnTally {
    fn add(&mut self, profile: &Profile, reading: &Reading, rows: &[usize]) {
        let (centre, of_numbers) = match &profile.values {
            Values::Numbers(numbers) => (numbers.mean, true),
            Values::Categories(_) => (0.0, false),
        };
        // For each cell, a row of the leading value, and its lead.
        let mut votes = vec![(0, 0_u64); self.counts.len()];
        for &row in rows {
            let (value, cell) = (reading.values[row], usize::from(reading.cells[row]));
            self.counts[cell] += 1;
            if value.is_nan() {
                continue;
            }
            self.sums = [self.sums[0] + (value - centre), self.sums[1] + (value - centre).powi(2)];
            let (leader, lead) = &mut votes[cell];
            *leader = if *lead == 0 { row } else { *leader };
            *lead = if value == reading.values[*leader] { *lead + 1 } else { *lead - 1 };
            if (cell + 1 == profile.missing() || (of_numbers && cell == 0)) && self.strangers.len() < EXAMPLES
            {
                self.meet(&reading.source.text(row));
            }
        }
        for (leader, (row, lead)) in self.leaders.iter_mut().zip(votes).filter(|(_, (_, lead))| *lead > 0) {
            leader.merge(&Leader { value: reading.values[row], text: reading.source.text(row).into(), lead });
        }
    }

    fn meet(&mut self, stranger: &str) {
        if self.strangers.len() < EXAMPLES && self.strangers.iter().all(|known| known != stranger) {
            self.strangers.push(stranger.into());
        }
    }

    fn merge(&mut self, other: &Self) {
        add_counts(&mut self.counts, &other.counts);
        self.sums = [0, 1].map(|power| self.sums[power] + other.sums[power]);
        self.leaders.iter_mut().zip(&other.leaders).for_each(|(own, other)| own.merge(other));
        other.strangers.iter().for_each(|stranger| self.meet(stranger));
    }
}

impl<'a> Tally<'a> {
    /// An empty batch.
    pub fn new(reference: &'a Reference) -> Self {
        let column = |profile: &Profile| {
            let cells = profile.counts.len();
            ColumnTally {
                counts: vec![0; cells],
                leaders: vec![Leader::default(); cells],
                ..ColumnTally::default()
            }
        };
        Self {
            reference,
            rows: 0,
            columns: reference.profiles.iter().map(column).collect(),
            pairs: vec![[0; SIDE * SIDE]; reference.pairs.len()],
            copies: Copies::default(),
            groups: Collisions::default(),
        }
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the given rows of what the same reference [`read`](Reference::read).
    pub fn add(&mut self, readings: &Readings, rows: &[usize]) {
        self.rows += rows.len();
        let mut sides = Vec::new();
        for ((column, profile), reading) in
            self.columns.iter_mut().zip(&self.reference.profiles).zip(&readings.columns)
        {
            column.add(profile, reading, rows);
            sides.push(rows.iter().map(|&row| reading.sides[row]).collect::<Vec<u8>>());
        }
        for (counts, pair) in self.pairs.iter_mut().zip(&self.reference.pairs) {
            let [first, second] = pair.columns.map(|column| &sides[column]);
            first.iter().zip(second).for_each(|(&a, &b)| counts[cell(a, b)] += 1);
        }
        self.copies.add(readings.columns.iter().map(|reading| &reading.values[..]), rows);
        if let Some(groups) = &readings.groups {
            let known = rows.iter().map(|&row| groups[row]).filter(|group| !group.is_nan());
            known.for_each(|group| self.groups.add(mix(0, group)));
        }
    }

    /// Adds the rows of another batch against the same reference.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.columns.iter_mut().zip(&other.columns).for_each(|(own, other)| own.merge(other));
        self.pairs.iter_mut().zip(&other.pairs).for_each(|(own, other)| add_counts(own, other));
        self.copies.0.iter_mut().zip(&other.copies.0).for_each(|(own, other)| own.merge(other));
        self.groups.merge(&other.groups);
    }
}

fn add_counts(counts: &mut [u64], more: &[u64]) {
    counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
}
