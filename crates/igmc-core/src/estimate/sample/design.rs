//! How a sample was gathered: in counted rows, in clusters, in pairs, or as the two sides of a ratio.

use std::borrow::Cow;

use super::{MOST_ROWS, Sample, Source};
use crate::estimate::Moments;
use crate::estimate::tails::Limits;
use crate::{Error, Result};

/// The most numbers that counted rows are spelled out into.
const MOST_EXPANDED: f64 = 5e7;

/// What is estimated of a sample's two columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::estimate) enum Contrast {
    /// The second's statistic less the first's.
    Difference,
    /// The first's mean over the second's.
    Ratio,
}

/// What sets a sample apart from independent rows that count once each.
#[derive(Clone, Debug, Default)]
pub(super) struct Design {
    /// How many observations each row stands for: at least one.
    counts: Option<Vec<u64>>,
    clusters: Option<Vec<u32>>,
    contrast: Option<Contrast>,
    /// For columns that were derived from others, what their values cannot show.
    limits: Vec<Limits>,
}

impl Sample {
    /// Lets each row stand for this many identical observations.
    pub fn with_counts(self, counts: Vec<u64>) -> Result<Self> {
        self.check_one_for_each_row(counts.len(), "counts")?;
        let rows = counts.iter().fold(0u64, |rows, &count| rows.saturating_add(count));
        if !(1..=MOST_ROWS).contains(&rows) {
            return Err(Error::Data(format!("the counts must add up to between 1 and 2^50, not {rows}")));
        }
        let mut sample = self.repeating(|row| counts[row].min(1));
        let counts: Vec<_> = counts.into_iter().filter(|&count| count > 0).collect();
        let weighted = |column: usize| sample.column(column).zip(counts.iter().map(|&count| count as f64));
        let moments = (0..sample.columns()).map(|column| Moments::of(weighted(column))).collect();
        let total = weighted(0).map(|(value, count)| value * count).sum();
        sample.categories.iter_mut().for_each(|category| category.1 = 0);
        for (&code, count) in sample.codes.iter().zip(&counts) {
            sample.categories[code as usize].1 += count;
        }
        sample.design.counts = Some(counts);
        Ok(Self { rows, moments, total, ..sample })
    }

    /// Says which cluster each row is in. Clusters are independent, and the rows within one need not be.
    ///
    /// The same number in another group's sample is the same cluster.
    pub fn with_clusters(mut self, clusters: Vec<u32>) -> Result<Self> {
        self.check_one_for_each_row(clusters.len(), "clusters")?;
        self.design.clusters = Some(clusters);
        Ok(self)
    }

    /// Estimates the statistic of the second of two columns less that of the first.
    pub fn paired(self) -> Result<Self> {
        self.with_contrast(Contrast::Difference, "--paired")
    }

    /// Estimates the mean of the first of two columns over that of the second.
    pub fn ratio(self) -> Result<Self> {
        self.with_contrast(Contrast::Ratio, "--ratio")
    }

    /// The same observations with a row for each, which is what a family of your own is given.
    pub fn expanded(&self) -> Result<Cow<'_, Self>> {
        let Some(counts) = self.row_counts() else { return Ok(Cow::Borrowed(self)) };
        if self.rows as f64 * self.columns() as f64 > MOST_EXPANDED {
            return Err(Error::Limit(format!(
                "this family, statistic or depth needs a row for each of the {} observations, and takes \
                 {MOST_EXPANDED:.0e} values; the defaults take counts of any size",
                self.rows
            )));
        }
        Ok(Cow::Owned(self.clone().repeating(|row| counts[row])))
    }

    fn with_contrast(mut self, contrast: Contrast, flag: &str) -> Result<Self> {
        if self.columns() != 2 {
            return Err(Error::Setting(format!("{flag} needs two columns, not {}", self.columns())));
        }
        self.design.contrast = Some(contrast);
        Ok(self)
    }

    fn check_one_for_each_row(&self, given: usize, what: &str) -> Result<()> {
        if given == self.stored_rows() && self.has_rows() {
            return Ok(());
        }
        Err(Error::Data(format!("there are {given} {what} for {} rows", self.stored_rows())))
    }

    /// Each stored row as often as `times` says, without counts. The figures are left as they were.
    fn repeating(mut self, times: impl Fn(usize) -> u64) -> Self {
        fn repeat<T: Copy>(items: &[T], width: usize, times: impl Fn(usize) -> u64) -> Vec<T> {
            let rows = items.chunks(width).enumerate();
            rows.flat_map(|(at, row)| std::iter::repeat_n(row, times(at) as usize))
                .flatten()
                .copied()
                .collect()
        }
        self.design.counts = None;
        if (0..self.stored_rows()).all(|row| times(row) == 1) {
            return self;
        }
        self.values = repeat(&self.values, self.columns(), &times);
        self.codes = repeat(&self.codes, 1, &times);
        self.design.clusters = self.design.clusters.map(|clusters| repeat(&clusters, 1, &times));
        self.source = self.source.map(|source| Source { rows: repeat(&source.rows, 1, &times), ..source });
        self
    }

    /// Independent rows of values that were worked out from another sample's.
    pub(in crate::estimate) fn derived(
        columns: &[(String, Vec<f64>, Limits)],
        counts: Option<&[u64]>,
    ) -> Result<Self> {
        let rows = columns.first().map_or(0, |(_, values, _)| values.len());
        let mut values = vec![0.0; rows * columns.len()];
        for (column, (_, from, _)) in columns.iter().enumerate() {
            values[column..].iter_mut().step_by(columns.len()).zip(from).for_each(|(to, &from)| *to = from);
        }
        let mut sample = Self::table(values, columns.iter().map(|(name, ..)| name.clone()).collect())?;
        sample.design.limits = columns.iter().map(|&(.., limits)| limits).collect();
        match counts {
            Some(counts) => sample.with_counts(counts.to_vec()),
            None => Ok(sample),
        }
    }

    pub(in crate::estimate) fn row_counts(&self) -> Option<&[u64]> {
        self.design.counts.as_deref()
    }

    /// How many observations a stored row stands for.
    pub(in crate::estimate) fn count(&self, row: usize) -> u64 {
        self.row_counts().map_or(1, |counts| counts[row])
    }

    pub(in crate::estimate) fn clusters(&self) -> Option<&[u32]> {
        self.design.clusters.as_deref()
    }

    pub(in crate::estimate) fn contrast(&self) -> Option<Contrast> {
        self.design.contrast
    }

    pub(in crate::estimate) fn limits(&self) -> &[Limits] {
        &self.design.limits
    }

    /// Whether the rows are independent, and each column is estimated by itself.
    pub(in crate::estimate) fn is_plain(&self) -> bool {
        self.design.clusters.is_none() && self.design.contrast.is_none()
    }
}
