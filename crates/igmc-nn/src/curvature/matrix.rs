//! Padded matrices, multiplied by the engine's own kernel.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::kernels::product::{Gathered, Onto, Strided, product};
use crate::kernels::{Buffer, evenly, padded, row_stride};

/// Rows padded to whole vectors. What the padding holds is never read as a value.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(super) struct Matrix {
    pub rows: usize,
    pub columns: usize,
    values: Buffer,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    columns: usize,
    values: Vec<f32>,
}

impl TryFrom<Stored> for Matrix {
    type Error = &'static str;

    fn try_from(Stored { columns, values }: Stored) -> Result<Self, Self::Error> {
        if values.is_empty()
            || !values.len().is_multiple_of(columns)
            || values.iter().any(|value| !value.is_finite())
        {
            return Err("a matrix is empty, ragged or not finite");
        }
        Ok(Self::from_fn(values.len() / columns, columns, |row, column| values[row * columns + column]))
    }
}

impl From<Matrix> for Stored {
    fn from(matrix: Matrix) -> Self {
        Self { columns: matrix.columns, values: matrix.entries().collect() }
    }
}

impl std::fmt::Debug for Matrix {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Matrix({} × {})", self.rows, self.columns)
    }
}

/// The left factor of a product: entry (i, k) is `values[i * steps.0 + k * steps.1]`.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub values: &'a [f32],
    pub size: (usize, usize),
    pub steps: (usize, usize),
}

impl View<'_> {
    pub fn transposed(self) -> Self {
        Self { size: (self.size.1, self.size.0), steps: (self.steps.1, self.steps.0), ..self }
    }

    pub fn columns(self, range: Range<usize>) -> Self {
        Self { values: &self.values[range.start * self.steps.1..], size: (self.size.0, range.len()), ..self }
    }
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: Buffer::zeros(rows * row_stride(columns)) }
    }

    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f32) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for row in 0..rows {
            matrix
                .row_mut(row)
                .iter_mut()
                .enumerate()
                .for_each(|(column, value)| *value = entry(row, column));
        }
        matrix
    }

    /// Takes a new size, keeping its memory if that is enough. The entries are then arbitrary.
    pub fn resize(&mut self, rows: usize, columns: usize) -> &mut Self {
        if self.values.len() < rows * row_stride(columns) {
            *self = Self::zeros(rows, columns);
        }
        (self.rows, self.columns) = (rows, columns);
        self
    }

    /// Becomes a copy of `view`.
    pub fn copy(&mut self, view: View) -> &mut Self {
        self.resize(view.size.0, view.size.1);
        for row in 0..self.rows {
            let source = view.values[row * view.steps.0..].iter().step_by(view.steps.1);
            self.row_mut(row).iter_mut().zip(source).for_each(|(value, source)| *value = *source);
        }
        self
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * row_stride(self.columns)..][..self.columns]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * row_stride(self.columns)..][..self.columns]
    }

    pub fn entries(&self) -> impl Iterator<Item = f32> {
        (0..self.rows).flat_map(|row| self.row(row).iter().copied())
    }

    pub fn map(&mut self, function: impl Fn(f32) -> f32) {
        for row in 0..self.rows {
            self.row_mut(row).iter_mut().for_each(|value| *value = function(*value));
        }
    }

    pub fn view(&self) -> View<'_> {
        View { values: &self.values, size: (self.rows, self.columns), steps: (row_stride(self.columns), 1) }
    }

    /// Writes `onto + left × right[.., columns]` from column `first` on. Both starts are in whole vectors.
    pub fn write_product(
        &mut self,
        first: usize,
        onto: Onto,
        left: View,
        right: &Self,
        columns: Range<usize>,
    ) {
        debug_assert_eq!((left.size.0, left.size.1), (self.rows, right.rows));
        let (rows, depth) = (evenly(left.size.0, left.steps.0), evenly(left.size.1, left.steps.1));
        let values = &right.values[columns.start..];
        product(
            Gathered { values: left.values, rows: rows[..].into(), columns: depth[..].into() },
            Strided { values, stride: row_stride(right.columns), width: padded(columns.len()) },
            onto,
            &mut self.values[first..],
            evenly(self.rows, row_stride(self.columns))[..].into(),
        );
    }
}
