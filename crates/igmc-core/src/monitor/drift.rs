//! Whether a batch differs from the training data, and in which columns.

use super::evidence::Samples;
use super::pairs::{self, MOST_PAIRED};
use super::profile::mid_ranks;
use super::reference::MOST_ROWS;
use super::{Change, Profile, Tally, Values};

/// At most this share of clean batches raise an alarm, over all columns and pairs together.
pub const FALSE_ALARMS: f64 = 0.01;
/// Copies never make a batch count as fewer rows than this, or a feed that repeats one row would pass.
const FEWEST_DISTINCT: f64 = 50.0;

/// How one column of a batch compares with training.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDrift {
    /// Its place among the reference's profiles.
    pub column: usize,
    /// How it differs, if it clearly does.
    pub change: Option<Change>,
    /// −ln of a bound on the p-value, allowing for every test of the batch. It is negative where there is no sign.
    pub evidence: f64,
    /// The share of the rows that would have to change cell for the column, or its pair, to look as in training.
    pub distance: f64,
}

/// The mean number of other rows of a batch that a row depends on.
#[derive(Clone, Copy)]
struct Mates {
    copies: f64,
    in_group: f64,
}

impl Tally<'_> {
    /// Every column, the likeliest cause of a difference first. Those in `exempt` are expected to move, as a time
    /// does, and only their missing values are tested.
    pub fn drift(&self, exempt: &[usize]) -> Vec<ColumnDrift> {
        let (profiles, alarm, mates) = (&self.reference.profiles, -FALSE_ALARMS.ln(), self.mates());
        let alone = |(column, (profile, tally)): (usize, (&Profile, &super::tally::ColumnTally))| {
            let samples = self.samples(&profile.counts, &tally.counts, profile.group_correlation, mates);
            let own = match exempt.contains(&column) {
                true => samples.of_cell(profile.missing(), 1.0),
                false => evidence(profile, &samples),
            };
            // Half of the false alarms go to single columns, and half to pairs.
            let evidence = own - (2.0 * profiles.len() as f64).ln();
            let change = (evidence > alarm).then(|| match exempt.contains(&column) {
                true => Change::of_missing(profile, tally),
                false => Change::of(profile, tally, &samples),
            });
            ColumnDrift { column, change, evidence, distance: distance(&profile.counts, &tally.counts) }
        };
        let mut columns: Vec<_> = profiles.iter().zip(&self.columns).enumerate().map(alone).collect();
        self.blame_pairs(&mut columns, exempt, mates);
        // A column that has changed by itself comes before one that has only parted from others.
        let rank = |drift: &ColumnDrift| match drift.change {
            Some(Change::Combination { .. }) => (1, 0.0),
            Some(_) => (0, -drift.evidence),
            None => (2 + usize::from(exempt.contains(&drift.column)), -drift.evidence),
        };
        columns.sort_by(|left, right| {
            let ((a, x), (b, y)) = (rank(left), rank(right));
            a.cmp(&b).then(x.total_cmp(&y)).then(right.evidence.total_cmp(&left.evidence))
        });
        columns
    }

    /// Finds the pairs that differ although neither column does, and names the fewest columns that explain them.
    fn blame_pairs(&self, columns: &mut [ColumnDrift], exempt: &[usize], mates: Mates) {
        let (profiles, pairs) = (&self.reference.profiles, &self.reference.pairs);
        // The pairs were chosen on the training rows, so every pair that might have been chosen counts as a test.
        let tests = (profiles.len().min(MOST_PAIRED) as f64).powi(2);
        let unchanged = |column: &usize| columns[*column].change.is_none() && !exempt.contains(column);
        let mut open: Vec<(usize, f64)> = (0..pairs.len())
            .filter(|&at| pairs[at].columns.iter().all(unchanged))
            .map(|at| {
                let [first, second] = pairs[at].columns.map(|column| profiles[column].group_correlation);
                let samples = self.samples(&pairs[at].counts, &self.pairs[at], first.max(second), mates);
                (at, pairs::evidence(&samples) - tests.ln())
            })
            .collect();
        open.sort_by(|left, right| right.1.total_cmp(&left.1));
        let differs = |evidence: f64| evidence > -FALSE_ALARMS.ln();
        while let Some(&(worst, evidence)) = open.first().filter(|(_, evidence)| differs(*evidence)) {
            let of = |column: usize| open.iter().filter(move |(at, _)| pairs[*at].columns.contains(&column));
            // A column that was shuffled or recoded has left all its partners, and each of them only it.
            let guilt = |column: usize| {
                let close = of(column).filter(|(at, _)| pairs[*at].closeness() > 0.0);
                let parted: f64 = close.map(|&(at, _)| -pairs[at].log_likelihood(&self.pairs[at])).sum();
                let differing: f64 = of(column).map(|(_, evidence)| evidence.max(0.0)).sum();
                (parted + differing, profiles[column].importance.unwrap_or(0.0))
            };
            let [first, second] = pairs[worst].columns;
            let column = if guilt(second) > guilt(first) { second } else { first };
            let partner =
                |&(at, _): &(usize, f64)| pairs[at].columns[usize::from(pairs[at].columns[0] == column)];
            let partners = of(column).filter(|(_, evidence)| differs(*evidence)).map(partner).collect();
            let (change, distance) =
                (Some(Change::Combination { partners }), distance(&pairs[worst].counts, &self.pairs[worst]));
            columns[column] = ColumnDrift { column, change, evidence, distance };
            open.retain(|(at, _)| !pairs[*at].columns.contains(&column));
        }
    }

    fn mates(&self) -> Mates {
        let (reference, rows) = (self.reference, self.rows as f64);
        let telling = self.copies.0.iter().zip(reference.distinct_rows).filter(|(_, distinct)| *distinct);
        let copies = telling.filter_map(|(copies, _)| copies.mates()).fold(0.0, f64::max);
        Mates {
            copies: copies.min(rows / FEWEST_DISTINCT - 1.0).max(0.0),
            in_group: self.groups.mates().unwrap_or(reference.group_mates.min(rows - 1.0)),
        }
    }

    /// Two tables, each counted as the independent rows that it is worth.
    fn samples(&self, training: &[u64], batch: &[u64], group_correlation: f64, mates: Mates) -> Samples {
        let reference = self.reference;
        let trained: f64 = training.iter().map(|&count| count as f64).sum();
        let weight =
            (1.0 + reference.group_mates * group_correlation).recip().min(MOST_ROWS as f64 / trained);
        Samples::new(
            (training, weight),
            (batch, (1.0 + mates.copies.max(mates.in_group * group_correlation)).recip()),
        )
    }
}

/// The strongest of several tests of one column, allowing for their number.
fn evidence(profile: &Profile, samples: &Samples) -> f64 {
    let missing = profile.missing();
    let of_cells = |samples: &Samples| {
        let cells = samples.batch.len();
        let strongest = (0..cells).map(|cell| samples.of_cell(cell, 1.0)).fold(0.0, f64::max);
        samples.of_all_cells().max(strongest - (cells as f64).ln())
    };
    let tests = match &profile.values {
        Values::Numbers(_) => {
            let present = samples.part(0..missing);
            let ranks = mid_ranks(&present.pooled());
            let spreads: Vec<f64> = ranks.iter().map(|rank| (rank - 0.5).powi(2)).collect();
            vec![of_cells(&present), present.of_mean(&ranks), present.of_mean(&spreads)]
        }
        Values::Categories(_) => {
            vec![of_cells(&samples.part(0..missing - 1)), of_new_categories(profile, samples)]
        }
    };
    tests.iter().copied().fold(samples.of_cell(missing, 1.0), f64::max) - (tests.len() as f64 + 1.0).ln()
}

/// The evidence that new categories come more often than they did in training.
pub(super) fn of_new_categories(profile: &Profile, samples: &Samples) -> f64 {
    let Values::Categories(categories) = &profile.values else { return 0.0 };
    // Good and Turing's count N₁ has the variance N₁ + 2N₂, where Nₖ categories have k rows.
    let [once, twice] = [1, 2].map(|k| categories.rows.iter().filter(|&&rows| rows == k).count() as f64);
    let (present, new) = (samples.part(0..profile.missing()), profile.missing() - 1);
    let share = |counts: &[f64]| counts[new] / counts.iter().sum::<f64>();
    match share(&present.batch) > share(&present.training) {
        true => present.of_cell(new, (once + 1.0) / (once + 1.0 + 2.0 * twice)),
        false => 0.0,
    }
}

/// The total variation between two tables' shares.
fn distance(training: &[u64], batch: &[u64]) -> f64 {
    let [first, second] = [training, batch].map(super::change::shares);
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).sum::<f64>() / 2.0
}
