//! Encoded data: the numbers that methods learn from.

use std::ops::Range;

use igmc_nn::Shape;

use crate::{Error, Result};

/// Rows of finite inputs, scaled to a spread of about 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    shape: Shape,
    continuous: usize,
    alarms: usize,
    values: Vec<f32>,
}

impl Features {
    /// Rows of `shape`, one after another. Every column of a table counts as continuous.
    pub fn new(shape: Shape, values: Vec<f32>) -> Result<Self> {
        let size = shape.size();
        if size == 0 {
            return Err(Error::Data("there are no input columns to learn from".into()));
        }
        if !values.len().is_multiple_of(size) {
            return Err(Error::Data(format!("{} values do not make whole rows of {size}", values.len())));
        }
        // The fold has no early exit, so it vectorises; the search runs only on failure.
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            let at = values.iter().take_while(|value| value.is_finite()).count();
            let (row, column, value) = (at / size + 1, at % size + 1, values[at]);
            return Err(Error::Data(format!("row {row}, input {column} is {value}; inputs must be finite")));
        }
        Ok(Self { shape, continuous: if shape.is_image() { 0 } else { size }, alarms: 0, values })
    }

    /// Marks only the first `columns` as continuous, and the rest as indicators.
    pub fn with_continuous(self, columns: usize) -> Self {
        Self { continuous: columns.min(self.continuous), ..self }
    }

    /// Marks the last `alarms` inputs as 0 in every training row.
    pub(crate) fn with_alarms(self, alarms: usize) -> Self {
        Self { alarms, ..self }
    }

    /// Whether a row holds something of a kind that training never saw.
    pub(crate) fn is_alarming(&self, row: usize) -> bool {
        self.row(row).iter().rev().take(self.alarms).any(|&alarm| alarm != 0.0)
    }

    /// The shape of one row.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// How many leading columns are continuous.
    pub fn continuous(&self) -> usize {
        self.continuous
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.shape.size()
    }

    /// One row.
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.shape.size()..][..self.shape.size()]
    }

    /// Consecutive rows, one after another.
    pub(crate) fn block(&self, rows: Range<usize>) -> &[f32] {
        &self.values[rows.start * self.shape.size()..rows.end * self.shape.size()]
    }

    /// Every row, one after another.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { values: select_rows(&self.values, self.shape.size(), rows), ..*self }
    }
}

/// What is to be predicted.
#[derive(Clone, Debug, PartialEq)]
pub enum Targets {
    /// One class a row.
    Classes {
        /// Each row's class, below `count`.
        labels: Vec<u32>,
        /// The number of classes, some of which may have no row.
        count: usize,
    },
    /// One or several numbers a row.
    Values {
        /// Row × column.
        values: Vec<f64>,
        /// The number of targets.
        columns: usize,
    },
}

impl Targets {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Classes { labels, .. } => labels.len(),
            Self::Values { values, columns } => values.len() / columns.max(&1),
        }
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        match *self {
            Self::Classes { ref labels, count } => {
                Self::Classes { labels: select_rows(labels, 1, rows), count }
            }
            Self::Values { ref values, columns } => {
                Self::Values { values: select_rows(values, columns, rows), columns }
            }
        }
    }
}

/// How rows depend on one another, which governs every split of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Dependence {
    /// Rows are exchangeable, apart from duplicates.
    #[default]
    None,
    /// Each row's cluster.
    Groups(Vec<u32>),
    /// Each row's time.
    Time(Vec<f64>),
}

/// Training data.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The inputs.
    pub features: Features,
    /// The outputs.
    pub targets: Targets,
    /// Each row's relative weight, if they differ.
    pub weights: Option<Vec<f32>>,
    /// How the rows depend on one another.
    pub dependence: Dependence,
}

impl Dataset {
    /// Independent rows of equal weight.
    pub fn new(features: Features, targets: Targets) -> Self {
        Self { features, targets, weights: None, dependence: Dependence::None }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.features.rows()
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            features: self.features.select(rows),
            targets: self.targets.select(rows),
            weights: self.weights.as_ref().map(|weights| select_rows(weights, 1, rows)),
            dependence: match &self.dependence {
                Dependence::None => Dependence::None,
                Dependence::Groups(groups) => Dependence::Groups(select_rows(groups, 1, rows)),
                Dependence::Time(times) => Dependence::Time(select_rows(times, 1, rows)),
            },
        }
    }
}

pub(crate) fn select_rows<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    let mut selected = Vec::with_capacity(rows.len() * width);
    for row in rows {
        selected.extend_from_slice(&values[row * width..][..width]);
    }
    selected
}
