//! The counts of a batch's inputs, which take the same room however many rows there are.

use super::clusters::{Collisions, mix};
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
    pub(super) copies: Collisions,
    pub(super) groups: Collisions,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ColumnTally {
    pub counts: Vec<u64>,
    /// Of the values less the training mean, and of their squares.
    pub sums: [f64; 2],
    pub leader: Leader,
    /// How the batch spells the first category of each cell.
    pub names: Vec<Option<String>>,
    /// The first few values that are new or out of range.
    pub strangers: Vec<String>,
}

/// Boyer and Moore's majority vote. The rows with `value` outnumber all others by at most `lead`, and are at least
/// that many.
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
        let (mut leader, mut lead) = (0, 0_u64);
        for &row in rows {
            let (value, cell) = (reading.values[row], usize::from(reading.cells[row]));
            self.counts[cell] += 1;
            if value.is_nan() {
                continue;
            }
            self.sums = [self.sums[0] + (value - centre), self.sums[1] + (value - centre).powi(2)];
            leader = if lead == 0 { row } else { leader };
            lead = if value == reading.values[leader] { lead + 1 } else { lead - 1 };
            if cell + 1 == profile.missing() || (of_numbers && cell == 0) {
                if self.strangers.len() < EXAMPLES {
                    self.meet(&reading.source.text(row));
                }
            } else if !of_numbers && self.names[cell].is_none() {
                self.names[cell] = Some(reading.source.text(row).into());
            }
        }
        if lead > 0 {
            let text = reading.source.text(leader).into();
            self.leader.merge(&Leader { value: reading.values[leader], text, lead });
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
        self.leader.merge(&other.leader);
        self.names.iter_mut().zip(&other.names).for_each(|(own, other)| *own = own.take().or(other.clone()));
        other.strangers.iter().for_each(|stranger| self.meet(stranger));
    }
}

impl<'a> Tally<'a> {
    /// An empty batch.
    pub fn new(reference: &'a Reference) -> Self {
        let column = |profile: &Profile| {
            let cells = profile.counts.len();
            ColumnTally { counts: vec![0; cells], names: vec![None; cells], ..ColumnTally::default() }
        };
        Self {
            reference,
            rows: 0,
            columns: reference.profiles.iter().map(column).collect(),
            pairs: vec![[0; SIDE * SIDE]; reference.pairs.len()],
            copies: Collisions::default(),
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
        let (mut hashes, mut sides) = (vec![0; rows.len()], Vec::new());
        for ((column, profile), reading) in
            self.columns.iter_mut().zip(&self.reference.profiles).zip(&readings.columns)
        {
            column.add(profile, reading, rows);
            hashes.iter_mut().zip(rows).for_each(|(hash, &row)| *hash = mix(*hash, reading.values[row]));
            sides.push(rows.iter().map(|&row| reading.sides[row]).collect::<Vec<u8>>());
        }
        for (counts, pair) in self.pairs.iter_mut().zip(&self.reference.pairs) {
            let [first, second] = pair.columns.map(|column| &sides[column]);
            first.iter().zip(second).for_each(|(&a, &b)| counts[cell(a, b)] += 1);
        }
        hashes.into_iter().for_each(|hash| self.copies.add(hash));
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
        self.copies.merge(&other.copies);
        self.groups.merge(&other.groups);
    }
}

fn add_counts(counts: &mut [u64], more: &[u64]) {
    counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
}
