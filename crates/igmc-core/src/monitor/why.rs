//! Which values set a row apart from the training data.

use super::change::shares;
use super::pairs::cell;
use super::{Profile, Readings, Reference, Values};

/// At most this many reasons are given for a row.
const MOST_REASONS: usize = 3;
/// A value is no reason if this share of the training rows were as odd.
const ORDINARY: f64 = 0.07;

/// One thing about a row that training seldom or never saw.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    /// The column's place among the reference's profiles.
    pub column: usize,
    /// What is odd about its value.
    pub oddity: Oddity,
    /// −ln of the share of training rows that were as odd, extrapolated beyond the range.
    pub surprise: f64,
}

/// What is odd about a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Oddity {
    /// It lies outside this training range.
    Outside([f64; 2]),
    /// It lies in this lowest share of the training values.
    Low(f64),
    /// It lies in this highest share of the training values.
    High(f64),
    /// This many training rows had the category.
    Rare(u64),
    /// It is missing, as in this many training rows.
    Missing(u64),
    /// It seldom goes with the value in the column at this place.
    Beside(usize),
}

impl Oddity {
    /// Whether no training row had such a value.
    pub fn is_unprecedented(&self) -> bool {
        matches!(self, Self::Outside(_) | Self::Rare(0) | Self::Missing(0))
    }
}

impl Reference {
    /// For each of `rows`, its oddest values first. Values that are far less odd than the first are left out.
    pub fn reasons(&self, readings: &Readings, rows: &[usize]) -> Vec<Vec<Reason>> {
        let mut reasons = vec![Vec::new(); rows.len()];
        for (column, (profile, reading)) in self.profiles.iter().zip(&readings.columns).enumerate() {
            let judge = Judge::new(profile);
            for (reasons, &row) in reasons.iter_mut().zip(rows) {
                let (oddity, surprise) = judge.of(reading.values[row], usize::from(reading.cells[row]));
                if surprise > -ORDINARY.ln() {
                    reasons.push(Reason { column, oddity, surprise });
                }
            }
        }
        for pair in self.pairs.iter().filter(|pair| pair.closeness() > 0.0) {
            let ([column, other], association) = (pair.columns, pair.association());
            let [first, second] = pair.columns.map(|column| &readings.columns[column].sides);
            for (reasons, &row) in reasons.iter_mut().zip(rows) {
                let surprise = -association[cell(first[row], second[row])];
                if surprise > -ORDINARY.ln() {
                    reasons.push(Reason { column, oddity: Oddity::Beside(other), surprise });
                }
            }
        }
        for reasons in &mut reasons {
            reasons.sort_by(|left, right| right.surprise.total_cmp(&left.surprise));
            let (most, mut named) = (reasons.first().map_or(0.0, |first| first.surprise), Vec::new());
            reasons.retain(|reason| {
                let other = if let Oddity::Beside(other) = reason.oddity { other } else { reason.column };
                let fresh = !named.contains(&reason.column) && !named.contains(&other);
                named.extend([reason.column, other]);
                fresh && (reason.surprise > most / 2.0 || reason.oddity.is_unprecedented())
            });
            reasons.truncate(MOST_REASONS);
        }
        reasons
    }
}

/// A column's tail probabilities.
struct Judge<'a> {
    profile: &'a Profile,
    rows: f64,
    /// For numbers, the share of rows in the cells before each one. For categories, the share in categories at most
    /// as common as each one.
    tails: Vec<f64>,
}

impl<'a> Judge<'a> {
    fn new(profile: &'a Profile) -> Self {
        let running = |counts: &[u64]| -> Vec<f64> {
            let sums =
                shares(counts).into_iter().scan(0.0, |sum, share| Some(*sum + share).inspect(|x| *sum = *x));
            [0.0].into_iter().chain(sums).collect()
        };
        let tails = match &profile.values {
            Values::Numbers(_) => running(&profile.counts[..profile.missing()]),
            Values::Categories(categories) => {
                let mut sorted = categories.rows.clone();
                sorted.sort_unstable();
                let sums = running(&sorted);
                categories
                    .rows
                    .iter()
                    .map(|rows| sums[sorted.partition_point(|other| other <= rows)])
                    .collect()
            }
        };
        Self { profile, rows: profile.counts.iter().map(|&count| count as f64).sum(), tails }
    }

    fn of(&self, value: f64, cell: usize) -> (Oddity, f64) {
        let (counts, missing) = (&self.profile.counts, self.profile.missing());
        let of_cell = -((counts[cell] as f64 + 0.5) / (self.rows + 1.0)).ln();
        match &self.profile.values {
            _ if cell == missing => (Oddity::Missing(counts[cell]), of_cell),
            Values::Categories(categories) => match categories.find(value) {
                Some(index) => (Oddity::Rare(categories.rows[index]), -self.tails[index].ln()),
                None => (Oddity::Rare(0), of_cell),
            },
            Values::Numbers(numbers) if cell == 0 || cell == missing - 1 => {
                // As if the tail fell as a power of the distance from the mean.
                let reach =
                    (numbers.range[usize::from(cell > 0)] - numbers.mean).abs().max(numbers.deviation);
                let times = ((value - numbers.mean).abs() / reach).clamp(1.0, 1e3);
                (Oddity::Outside(numbers.range), of_cell * (1.0 + times.ln()))
            }
            Values::Numbers(numbers) => {
                let (low, high) = (self.tails[cell + 1], 1.0 - self.tails[cell]);
                let (oddity, share, end) = if low < high {
                    (Oddity::Low(low), low, cell == 1)
                } else {
                    (Oddity::High(high), high, cell == missing - 2)
                };
                // Across the last cell the tail falls exponentially, to one row at the end of the range.
                let edge = if low < high { numbers.edges.first() } else { numbers.edges.last() };
                let limit = numbers.range[usize::from(low >= high)];
                let depth =
                    edge.filter(|_| end && share < 0.02).map_or(0.0, |edge| (value - edge) / (limit - edge));
                (oddity, -share.ln() + depth.clamp(0.0, 1.0) * (share * self.rows).ln().max(0.0))
            }
        }
    }
}
