//! The distribution that a chain ends with.

use std::borrow::Cow;

use ndarray::Array2;

/// A mean and a variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// The mean.
    pub mean: f64,
    /// The mean squared distance from it.
    pub variance: f64,
}

impl Moments {
    /// The moments of (value, weight) pairs. Two passes keep a large offset from cancelling the variance.
    pub(super) fn of(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let origin = pairs.clone().next().map_or(0.0, |(value, _)| value);
        let (sum, total) = pairs.clone().fold((0.0, 0.0), |(sum, total), (value, weight)| {
            (sum + weight * (value - origin), total + weight)
        });
        let mean = origin + sum / total;
        let squares: f64 = pairs.map(|(value, weight)| weight * (value - mean).powi(2)).sum();
        Self { mean, variance: squares / total }
    }

    /// The same for the `value` of each of many items, equally weighted.
    pub(super) fn of_each<T>(items: &[T], value: impl Fn(&T) -> f64) -> Self {
        let (origin, count) = (items.first().map_or(0.0, &value), items.len() as f64);
        let mean = origin + sum_of(items, |item| value(item) - origin) / count;
        Self { mean, variance: sum_of(items, |item| (value(item) - mean).powi(2)) / count }
    }
}

/// The sum of a term for each item, in eight parts so that no addition waits for the one before.
pub(super) fn sum_of<T>(items: &[T], term: impl Fn(&T) -> f64) -> f64 {
    let (groups, rest) = items.as_chunks::<8>();
    let add = |sums: [f64; 8], group: &[T; 8]| std::array::from_fn(|lane| sums[lane] + term(&group[lane]));
    groups.iter().fold([0.0; 8], add).into_iter().chain(rest.iter().map(&term)).sum()
}

/// One column of a row × column table.
pub(super) fn column_of<T: Copy>(values: &[T], columns: usize, column: usize) -> Cow<'_, [T]> {
    if columns == 1 { values.into() } else { values[column..].iter().step_by(columns).copied().collect() }
}

/// The distribution of one column at the end of a chain.
pub trait Population {
    /// Its mean and variance.
    fn moments(&self) -> Moments;

    /// The smallest value with at least `probability` of the mass at or below it.
    fn quantile(&self, probability: f64) -> f64;
}

/// Rows with relative weights, or equal ones.
pub(super) struct Weighted<'a> {
    /// Row × column.
    pub values: &'a [f64],
    pub columns: usize,
    pub weights: Option<&'a [f64]>,
}

impl Weighted<'_> {
    fn pairs(&self, column: usize) -> impl Iterator<Item = (f64, f64)> + Clone {
        let rows = self.values.chunks_exact(self.columns).enumerate();
        rows.map(move |(index, row)| (row[column], self.weights.map_or(1.0, |weights| weights[index])))
    }

    pub fn moments(&self, column: usize) -> Moments {
        Moments::of(self.pairs(column))
    }

    /// The smallest value with at least `probability` of the weight at or below it, in linear time.
    pub fn quantile(&self, column: usize, probability: f64) -> f64 {
        let weight_of = |pairs: &[(f64, f64)]| pairs.iter().map(|pair| pair.1).sum::<f64>();
        let mut pairs: Vec<_> = self.pairs(column).collect();
        let mut wanted = probability * weight_of(&pairs);
        let mut rest = pairs.as_mut_slice();
        while rest.len() > 1 {
            let half = rest.len() / 2;
            rest.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0));
            let (lower, upper) = rest.split_at_mut(half);
            let below = weight_of(lower);
            (rest, wanted) = if below >= wanted { (lower, wanted) } else { (upper, wanted - below) };
        }
        rest[0].0
    }

    /// `size` equally weighted rows, each row repeated in proportion to its weight.
    pub fn repeated(&self, weights: &[f64], size: usize) -> Array2<f64> {
        let spacing = weights.iter().sum::<f64>() / size as f64;
        let mut repeated = Array2::zeros((size, self.columns));
        let (mut row, mut reached) = (0, weights[0]);
        for (index, mut slot) in repeated.outer_iter_mut().enumerate() {
            while reached < (index as f64 + 0.5) * spacing && row + 1 < weights.len() {
                row += 1;
                reached += weights[row];
            }
            slot.iter_mut().zip(&self.values[row * self.columns..]).for_each(|(slot, &value)| *slot = value);
        }
        repeated
    }
}
