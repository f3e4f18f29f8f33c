//! Encoded data: the numbers that methods learn from.

mod blanks;
mod sparse;

use igmc_nn::Shape;
use ndarray::{Array2, ArrayView2, Axis};

pub(crate) use self::blanks::{Blanks, Fillings, Place};
pub(crate) use self::sparse::{Levels, Sparse, UNSEEN, Words};
use crate::{Error, Result};

/// Rows of finite inputs, scaled to a spread of about 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    shape: Shape,
    continuous: usize,
    alarms: usize,
    values: Vec<f32>,
    sparse: Sparse,
    blanks: Blanks,
    /// Row × column: what another model says. It is no input, and keeps its own units and precision.
    given: Option<Array2<f64>>,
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
        let continuous = if shape.is_image() { 0 } else { size };
        Ok(Self {
            shape,
            continuous,
            alarms: 0,
            values,
            sparse: Sparse::default(),
            blanks: Blanks::default(),
            given: None,
        })
    }

    /// Marks only the first `columns` as continuous, and the rest as indicators.
    pub fn with_continuous(self, columns: usize) -> Self {
        Self { continuous: columns.min(self.continuous), ..self }
    }

    /// Marks the last `alarms` inputs as 0 in every training row.
    pub(crate) fn with_alarms(self, alarms: usize) -> Self {
        Self { alarms, ..self }
    }

    /// Adds codes and words.
    pub(crate) fn with_sparse(self, sparse: Sparse) -> Self {
        Self { sparse, ..self }
    }

    /// Adds what another model says of each row, as row × column.
    pub fn with_given(self, given: Array2<f64>) -> Result<Self> {
        if given.nrows() != self.rows() {
            return Err(Error::Data(format!(
                "there are {} predictions for {} rows",
                given.nrows(),
                self.rows()
            )));
        }
        Ok(Self { given: (given.ncols() > 0).then_some(given), ..self })
    }

    /// Row × column: what another model says, if one does.
    pub fn given(&self) -> ArrayView2<'_, f64> {
        let none = || ArrayView2::from_shape((self.rows(), 0), &[]).expect("no columns hold no values");
        self.given.as_ref().map_or_else(none, |given| given.view())
    }

    pub(crate) fn sparse(&self) -> &Sparse {
        &self.sparse
    }

    /// The codes of every row's categories, and then of their words.
    pub fn codes(&self) -> impl Iterator<Item = u32> {
        let words = self.sparse.words.iter().flat_map(|words| words.iter().map(|(word, _)| *word));
        self.sparse.codes.iter().copied().chain(words)
    }

    /// The inputs before the alarms.
    pub(crate) fn informative(&self) -> usize {
        self.shape.size() - self.alarms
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

    /// Every row, one after another.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let values = select_rows(&self.values, self.shape.size(), rows);
        let given = self.given.as_ref().map(|given| given.select(Axis(0), rows));
        Self { values, sparse: self.sparse.select(rows), blanks: self.blanks.select(rows), given, ..*self }
    }

    /// These rows and then `more`, which were encoded the same way.
    pub fn followed_by(&self, more: &Self) -> Self {
        let mut sparse = self.sparse.clone();
        sparse.codes.extend(&more.sparse.codes);
        sparse.words.extend_from_slice(&more.sparse.words);
        let given = self
            .given
            .as_ref()
            .and_then(|own| ndarray::concatenate(Axis(0), &[own.view(), more.given()]).ok());
        let mut blanks = self.blanks.clone();
        if more.has_blanks() {
            blanks.rows.resize(self.rows(), None);
            blanks.rows.extend_from_slice(&more.blanks.rows);
        }
        Self { values: [self.values(), more.values()].concat(), sparse, blanks, given, ..*self }
    }

    /// Moves input i by half a unit down in row 2i and up in row 2i + 1. If it is the indicator of a category, the
    /// first stays as it is and the second gets that category.
    pub(crate) fn with_each_input_moved(mut self) -> Self {
        let (size, columns) = (self.shape.size(), self.sparse.columns.len());
        for (input, pair) in self.values.chunks_exact_mut(2 * size).enumerate() {
            let (down, up) = pair.split_at_mut(size);
            let mut indicators = self
                .sparse
                .columns
                .iter()
                .enumerate()
                .filter_map(|(at, levels)| Some((at, levels.indicators.clone()?)));
            match indicators.find(|(_, indicators)| indicators.contains(&input)) {
                Some((column, indicators)) => {
                    self.sparse.codes[(2 * input + 1) * columns + column] = (input - indicators.start) as u32;
                    indicators.for_each(|other| up[other] = f32::from(other == input));
                }
                None => (down[input], up[input]) = (down[input] - 0.5, up[input] + 0.5),
            }
        }
        self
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

    /// The number of classes or targets.
    pub fn outputs(&self) -> usize {
        let (Self::Classes { count, .. } | Self::Values { columns: count, .. }) = self;
        *count
    }

    /// What a perfect prediction would be at one output: a target's value, or a class's indicator.
    pub(crate) fn at(&self, row: usize, output: usize) -> f64 {
        match self {
            Self::Classes { labels, .. } => f64::from(labels[row] as usize == output),
            Self::Values { values, columns } => values[row * columns + output],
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

    /// One row's weight.
    pub(crate) fn weight(&self, row: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Each row's group, if the rows come in groups.
    pub fn groups(&self) -> Option<&[u32]> {
        if let Dependence::Groups(groups) = &self.dependence { Some(groups) } else { None }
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

/// At most `most` of `rows`, evenly spaced.
pub(crate) fn thinned(rows: &[usize], most: usize) -> Vec<usize> {
    let count = rows.len().min(most);
    (0..count).map(|place| rows[place * rows.len() / count]).collect()
}
