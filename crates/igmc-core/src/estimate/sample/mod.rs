//! The observed data.

mod design;

use std::borrow::Cow;
use std::sync::Arc;

pub(super) use self::design::Contrast;
use self::design::Design;
use super::population::{column_of, sum_of};
use super::{Moments, Statistic};
use crate::table::{Table, quote};
use crate::{Error, Result};

/// Values, and their range, must stay within this factor of 1 so that squares neither overflow nor vanish.
const LARGEST: f64 = 1e100;

/// Counts up to this are exact as floats, with room for a prior.
pub(super) const MOST_ROWS: u64 = 1 << 50;

/// Observations: at least one, all finite. They are independent unless given [clusters](Self::with_clusters).
#[derive(Clone, Debug)]
pub struct Sample {
    rows: u64,
    /// Row × column. Labels are held as the indicator of the positive one, and counts hold none.
    values: Vec<f64>,
    names: Vec<String>,
    moments: Vec<Moments>,
    /// The sum of the first column, exact for whole numbers.
    total: f64,
    categories: Vec<(String, u64)>,
    /// For labels, each row's category.
    codes: Vec<u32>,
    positive: usize,
    source: Option<Source>,
    design: Design,
}

/// Where in a table the observations came from, for messages.
#[derive(Clone, Debug)]
pub(super) struct Source {
    /// The table without its cells.
    pub places: Arc<Table>,
    pub rows: Vec<usize>,
}

impl Sample {
    /// One number a row.
    pub fn new(values: Vec<f64>) -> Result<Self> {
        Self::table(values, vec![String::new()])
    }

    /// Several numbers a row, row × column, with a name for each column.
    pub fn table(values: Vec<f64>, names: Vec<String>) -> Result<Self> {
        Self::from_source(values, names, None)
    }

    pub(super) fn from_source(values: Vec<f64>, names: Vec<String>, source: Option<Source>) -> Result<Self> {
        let columns = names.len();
        if values.is_empty() {
            return Err(Error::Data("there are no rows to estimate from".into()));
        }
        if !values.len().is_multiple_of(columns) {
            return Err(Error::Data(format!("{} values do not make whole rows of {columns}", values.len())));
        }
        let column = |column: usize| column_of(&values, columns, column);
        let sample = Self {
            rows: (values.len() / columns) as u64,
            moments: (0..columns).map(|index| Moments::of_each(&column(index), |&value| value)).collect(),
            total: sum_of(&column(0), |&value| value),
            values,
            names,
            categories: Vec::new(),
            codes: Vec::new(),
            positive: 0,
            source,
            design: Design::default(),
        };
        sample.require("finite, and at most 1e100 in size", |value| value.abs() <= LARGEST)?;
        Ok(sample)
    }

    /// One label a row, as an index into `names`. What is estimated is the share of `names[positive]`.
    pub fn labels(codes: &[u32], names: &[String], positive: usize) -> Result<Self> {
        let unnamed =
            |what: String| Error::Data(format!("{what}, but there are only {} labels", names.len()));
        let mut categories: Vec<_> = names.iter().map(|name| (name.clone(), 0)).collect();
        for (row, &code) in codes.iter().enumerate() {
            let category = categories.get_mut(code as usize);
            category.ok_or_else(|| unnamed(format!("row {} has label number {code}", row + 1)))?.1 += 1;
        }
        let indicators = Self::new(codes.iter().map(|&code| f64::from(code as usize == positive)).collect())?;
        if positive >= names.len() {
            return Err(unnamed(format!("the positive label is number {positive}")));
        }
        Ok(Self { categories, codes: codes.to_vec(), positive, ..indicators })
    }

    /// A summary: `events` successes in `trials` rows or, for the Poisson family, events in all.
    pub fn counts(events: u64, trials: u64) -> Result<Self> {
        if trials == 0 || events.max(trials) > MOST_ROWS {
            return Err(Error::Data(format!(
                "{events}/{trials} needs at least 1 trial, and counts of at most 2^50"
            )));
        }
        let mean = events as f64 / trials as f64;
        Ok(Self {
            rows: trials,
            values: Vec::new(),
            moments: vec![Moments { mean, variance: 0.0 }],
            total: events as f64,
            ..Self::new(vec![mean])?
        })
    }

    /// The number of observations.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The numbers in each observation.
    pub fn columns(&self) -> usize {
        self.names.len()
    }

    /// The observations, row × column. A label is 1 if positive and otherwise 0. Counts have none.
    ///
    /// A row that stands for [several](Self::with_counts) is given once.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The mean and variance of each column. Counts give no variance, and have 0.
    pub fn moments(&self) -> &[Moments] {
        &self.moments
    }

    pub(super) fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn total(&self) -> f64 {
        self.total
    }

    /// Each label with its count; none for numbers.
    pub(super) fn categories(&self) -> &[(String, u64)] {
        &self.categories
    }

    pub(super) fn positive(&self) -> usize {
        self.positive
    }

    pub(super) fn has_rows(&self) -> bool {
        !self.values.is_empty()
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().skip(column).step_by(self.columns()).copied()
    }

    pub(super) fn column_values(&self, column: usize) -> Cow<'_, [f64]> {
        column_of(&self.values, self.columns(), column)
    }

    /// The rows in `values`, each of which may stand for several observations.
    pub(super) fn stored_rows(&self) -> usize {
        self.values.len() / self.columns()
    }

    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns()..][..self.columns()]
    }

    pub(super) fn has_only_zeros_and_ones(&self) -> bool {
        self.values.iter().all(|&value| value == 0.0 || value == 1.0)
    }

    /// Whether 0 and 1 are evidently the only outcomes. Zeros alone could be amounts.
    pub(super) fn is_binary(&self) -> bool {
        !self.categories.is_empty() || self.has_only_zeros_and_ones() && self.values.contains(&1.0)
    }

    /// The fourth standardised moment; NaN for summary counts and constant columns.
    pub(super) fn kurtosis(&self, column: usize) -> f64 {
        let Moments { mean, variance } = self.moments[column];
        let scale = variance.sqrt().recip();
        let (values, power) = (self.column_values(column), |value: &f64| ((value - mean) * scale).powi(4));
        match self.row_counts() {
            Some(counts) => {
                values.iter().zip(counts).map(|(value, &count)| count as f64 * power(value)).sum::<f64>()
                    / self.rows as f64
            }
            None => sum_of(&values, power) / values.len() as f64,
        }
    }

    /// The statistic in words.
    pub(super) fn describe(&self, statistic: &Statistic) -> String {
        match (self.categories.get(self.positive), statistic) {
            (Some((label, _)), Statistic::Mean) => format!("share of {label}"),
            _ => statistic.to_string(),
        }
    }

    /// Fails for summary counts, which cannot serve the `purpose`.
    pub(super) fn require_rows(&self, purpose: &str) -> Result<()> {
        if self.has_rows() {
            return Ok(());
        }
        Err(Error::Setting(format!("{purpose} needs the rows themselves, not summary counts")))
    }

    /// A row for each observation.
    pub(super) fn values_for(&self, purpose: &str) -> Result<&[f64]> {
        self.require_rows(purpose)?;
        match self.row_counts() {
            Some(_) => Err(Error::Setting(format!("{purpose} needs this sample expanded to single rows"))),
            None => Ok(&self.values),
        }
    }

    /// Fails, naming the row, unless every value is `allowed`.
    pub(super) fn require(&self, description: &str, allowed: impl Fn(f64) -> bool) -> Result<()> {
        // The fold has no early exit, so it vectorises; the search runs only on failure.
        if self.values.iter().fold(true, |all, &value| all & allowed(value)) {
            return Ok(());
        }
        let at = self.values.iter().take_while(|&&value| allowed(value)).count();
        let (row, name, value) = (at / self.columns(), &self.names[at % self.columns()], self.values[at]);
        let column = if name.is_empty() { String::new() } else { format!(", column {}", quote(name)) };
        Err(Error::Data(format!("{}{column} is {value:?}; values must be {description}", self.place(row))))
    }

    fn place(&self, row: usize) -> String {
        self.source
            .as_ref()
            .map_or_else(|| format!("row {}", row + 1), |source| source.places.place(source.rows[row]))
    }

    /// Says that all the rows are alike, and where they start.
    pub(super) fn all_alike(&self, value: impl std::fmt::Display) -> String {
        format!("every row from {} on is {value}", self.place(0))
    }

    /// Fails unless there are `fewest` rows and every column varies, as a `family` with a scale needs.
    pub(super) fn require_spread(&self, family: &str, fewest: u64) -> Result<()> {
        self.require_spread_unless(family, fewest, |_| false)
    }

    /// The same, but a column that `may_be_constant` need not vary.
    pub(super) fn require_spread_unless(
        &self,
        family: &str,
        fewest: u64,
        may_be_constant: impl Fn(usize) -> bool,
    ) -> Result<()> {
        self.require_rows(&format!("the {family} family"))?;
        let remedy = "for counts use the poisson family, and for waiting times the exponential";
        if self.rows < fewest {
            let remedy = if fewest > 2 { "use the bootstrap family" } else { remedy };
            return Err(Error::Data(format!(
                "the {family} family needs at least {fewest} rows to measure their spread, and has only {}, \
                 ending at {}; {remedy}",
                self.rows,
                self.place(self.stored_rows() - 1)
            )));
        }
        for (column, Moments { variance, .. }) in self.moments.iter().enumerate() {
            let first = self.values[column];
            if self.column(column).all(|value| value == first) {
                if may_be_constant(column) {
                    continue;
                }
                let alike = self.all_alike(first);
                return Err(Error::Data(format!(
                    "{alike}, and constant data says nothing of its spread; {remedy}"
                )));
            }
            if variance.sqrt() < LARGEST.recip() {
                return Err(Error::Data(
                    "the rows differ by less than 1e-100; express them in a smaller unit".into(),
                ));
            }
        }
        Ok(())
    }
}
