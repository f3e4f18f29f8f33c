//! Rows that are not independent: copies, and members of one group.
//!
//! If each row has on average k *mates* with correlation ρ, n rows are worth n / (1 + kρ) independent ones.

use std::collections::BTreeMap;

const BUCKETS: usize = 4096;

/// Counts the rows that share a key, in fixed memory. The mean number of mates is good to about ±0.02.
#[derive(Clone, Debug)]
pub(super) struct Collisions(Vec<u32>);

impl Default for Collisions {
    fn default() -> Self {
        Self(vec![0; BUCKETS])
    }
}

impl Collisions {
    pub fn add(&mut self, hash: u64) {
        let bucket = &mut self.0[(hash >> 40) as usize % BUCKETS];
        *bucket = bucket.saturating_add(1);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = own.saturating_add(*other));
    }

    /// The mean number of other rows with a row's key, unless there are no rows.
    pub fn mates(&self) -> Option<f64> {
        let sum = |term: fn(f64) -> f64| self.0.iter().map(|&count| term(f64::from(count))).sum::<f64>();
        let (rows, chance) = (sum(|n| n), 1.0 / BUCKETS as f64);
        let sharing = sum(|n| n * (n - 1.0)) / rows;
        (rows > 0.0).then(|| ((sharing - chance * (rows - 1.0)) / (1.0 - chance)).max(0.0))
    }
}

/// Rows that are equal in their even columns, in their odd ones, and in all. A fault in one column would hide the
/// copies from the last, and from only one of the others.
#[derive(Clone, Debug, Default)]
pub(super) struct Copies(pub [Collisions; 3]);

impl Copies {
    /// Adds the given rows of `columns`.
    pub fn add<'a>(&mut self, columns: impl Iterator<Item = &'a [f64]>, rows: &[usize]) {
        let mut halves = [vec![0; rows.len()], vec![0; rows.len()]];
        for (at, values) in columns.enumerate() {
            halves[at % 2].iter_mut().zip(rows).for_each(|(hash, &row)| *hash = mix(*hash, values[row]));
        }
        for (&even, &odd) in halves[0].iter().zip(&halves[1]) {
            self.0
                .iter_mut()
                .zip([even, odd, even.rotate_left(17) ^ odd])
                .for_each(|(own, hash)| own.add(hash));
        }
    }
}

/// The hash of a row so far, with one more value.
pub(super) fn mix(hash: u64, value: f64) -> u64 {
    let product = u128::from(hash ^ value.to_bits() ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

/// The mean number of mates, and the correlation of `values` between mates.
pub(super) fn mates_and_correlation(values: &[f64], groups: &[u32]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let mut sums = BTreeMap::<u32, [f64; 2]>::new();
    for (value, group) in values.iter().zip(groups) {
        let [rows, sum] = sums.entry(*group).or_default();
        (*rows, *sum) = (*rows + 1.0, *sum + value - mean);
    }
    let mates = sums.values().map(|[rows, _]| rows * (rows - 1.0)).sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let inflation = sums.values().map(|[_, sum]| sum * sum).sum::<f64>() / squares;
    let correlation = (inflation - 1.0) / mates;
    (mates, if correlation > 0.0 { correlation.min(1.0) } else { 0.0 })
}
