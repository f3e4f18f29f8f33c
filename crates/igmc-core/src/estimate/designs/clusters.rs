//! Sums over clusters.

use crate::estimate::Sample;
use crate::{Error, Result};

/// The distinct numbers, in order.
pub(super) fn distinct(clusters: &[u32]) -> Vec<u32> {
    Index::new(clusters).numbers
}

/// Where each cluster stands among the distinct ones.
pub(super) struct Index {
    pub numbers: Vec<u32>,
    places: Vec<u32>,
}

impl Index {
    pub fn new(clusters: &[u32]) -> Self {
        let largest = clusters.iter().max().map_or(0, |&largest| largest as usize);
        // A table gives small numbers, which need no sorting. Other callers may use any.
        if largest > 4 * clusters.len() {
            let mut numbers = clusters.to_vec();
            numbers.sort_unstable();
            numbers.dedup();
            let places =
                clusters.iter().map(|id| numbers.partition_point(|known| known < id) as u32).collect();
            return Self { numbers, places };
        }
        let mut place_of = vec![0; largest + 1];
        clusters.iter().for_each(|&id| place_of[id as usize] = 1);
        let numbers: Vec<_> = (0..=largest as u32).filter(|&id| place_of[id as usize] == 1).collect();
        numbers.iter().zip(0..).for_each(|(&id, place)| place_of[id as usize] = place);
        Self { numbers, places: clusters.iter().map(|&id| place_of[id as usize]).collect() }
    }

    /// The sum in each cluster of a value for each stored row.
    pub fn totals(&self, sample: &Sample, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.numbers.len()];
        for (row, (&place, value)) in self.places.iter().zip(values).enumerate() {
            totals[place as usize] += value * sample.count(row) as f64;
        }
        totals
    }
}

/// The variance of a column's mean: Σ (a cluster's summed deviations / M)² / (1 − its share of the rows).
pub(super) fn variance_of_mean(sample: &Sample, column: usize) -> f64 {
    let Some(index) = sample.clusters().map(Index::new) else { return 0.0 };
    let (mean, rows) = (sample.moments()[column].mean, sample.rows() as f64);
    let errors = index.totals(sample, sample.column(column).map(|value| (value - mean) / rows));
    let shares = index.totals(sample, std::iter::repeat(rows.recip()));
    errors.iter().zip(shares).map(|(error, share)| error * error / (1.0 - share)).sum()
}

pub(super) fn check_cluster_count(sample: &Sample) -> Result<()> {
    match sample.clusters() {
        Some(clusters) if clusters.iter().all(|&cluster| cluster == clusters[0]) => Err(Error::Data(
            "every row is in one cluster, which says nothing of how clusters differ; --cluster needs at least 2"
                .into(),
        )),
        _ => Ok(()),
    }
}
