//! One column of a sample, by rank.

use super::Sample;

/// How many values at each end of a column are always in order.
pub(super) const ENDS: u64 = 512;

/// The values of a column, smallest first.
pub(super) struct Ordered {
    values: Vec<f64>,
    /// For counted rows, how many observations there are up to and including each value.
    reached: Option<Vec<u64>>,
    pub rows: u64,
    pub median: f64,
}

impl Ordered {
    pub fn new(sample: &Sample, column: usize) -> Self {
        let mut values = sample.column_values(column).into_owned();
        let mut reached = None;
        if let Some(counts) = sample.row_counts() {
            let mut pairs: Vec<_> = values.iter().copied().zip(counts).collect();
            pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            values = pairs.iter().map(|pair| pair.0).collect();
            let running = pairs.iter().scan(0, |sum, pair| {
                *sum += pair.1;
                Some(*sum)
            });
            reached = Some(running.collect());
        } else {
            values.sort_unstable_by(f64::total_cmp);
        }
        let rows = sample.rows();
        let ordered = Self { values, reached, rows, median: 0.0 };
        Self { median: ordered.at((rows - 1) / 2).midpoint(ordered.at(rows / 2)), ..ordered }
    }

    /// The same in linear time, for those who ask only for ranks within [`ENDS`] of either end.
    pub fn at_the_ends(sample: &Sample, column: usize) -> Self {
        let rows = sample.rows();
        if rows <= 4 * ENDS || sample.row_counts().is_some() {
            return Self::new(sample, column);
        }
        let mut values = sample.column_values(column).into_owned();
        let (lower, &mut median, upper) = values.select_nth_unstable_by(rows as usize / 2, f64::total_cmp);
        lower.select_nth_unstable_by(ENDS as usize, f64::total_cmp).0.sort_unstable_by(f64::total_cmp);
        let inner = upper.len() - 1 - ENDS as usize;
        upper.select_nth_unstable_by(inner, f64::total_cmp).2.sort_unstable_by(f64::total_cmp);
        Self { values, reached: None, rows, median }
    }

    /// The value with `rank` observations before it.
    pub fn at(&self, rank: u64) -> f64 {
        match &self.reached {
            Some(reached) => self.values[reached.partition_point(|&reached| reached <= rank)],
            None => self.values[rank as usize],
        }
    }

    /// Each distinct value, and how often it was observed.
    pub fn tally(&self) -> Vec<(f64, u64)> {
        let before = |stored: usize| match (&self.reached, stored) {
            (Some(reached), 1..) => reached[stored - 1],
            _ => stored as u64,
        };
        let mut end = 0;
        let tally = |run: &[f64]| {
            end += run.len();
            (run[0], before(end) - before(end - run.len()))
        };
        self.values.chunk_by(|a, b| a == b).map(tally).collect()
    }

    /// The value at a fractional rank from −1 to the number of rows, where the values are `beyond`.
    ///
    /// It is interpolated, except beside a repeated value: such data is discrete, and the nearer value is given.
    pub fn between(&self, rank: f64, beyond: [f64; 2]) -> f64 {
        let rows = self.rows as i64;
        let value = |rank: i64| match rank {
            ..0 => beyond[0],
            _ if rank >= rows => beyond[1],
            _ => self.at(rank as u64),
        };
        let repeats = |rank: i64| rank >= 0 && rank + 1 < rows && value(rank) == value(rank + 1);
        let below = (rank.floor() as i64).clamp(-1, rows - 1);
        let fraction = (rank - below as f64).clamp(0.0, 1.0);
        let (low, high) = (value(below), value(below + 1));
        match repeats(below - 1) || repeats(below + 1) {
            true if fraction < 0.5 => low,
            true => high,
            false => (low + fraction * (high - low)).min(high),
        }
    }
}
