//! An orthonormal basis for one side of a layer. A wide side is cut into independent parts, so that neither
//! memory nor time grows with the square of its width. One that is much wider than the data is long gets a thin
//! basis instead: that of the data's span, with one more coordinate for everything outside it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::linear_algebra::{Symmetric, principal_axes};
use super::matrix::{Matrix, View};
use crate::kernels::padded;
use crate::kernels::pointwise::dot;
use crate::kernels::product::Onto;

/// Square matrices along a diagonal: first second moments, and then their eigenvectors. A thin basis is one tall
/// matrix, whose last column is 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Basis(Vec<Matrix>);

impl Basis {
    /// Empty second moments of `width` values, in parts of at most `widest`.
    pub fn zeros(width: usize, widest: usize) -> Self {
        let part = padded(width.div_ceil(width.div_ceil(widest)));
        Self(
            (0..width)
                .step_by(part)
                .map(|start| part.min(width - start))
                .map(|size| Matrix::zeros(size, size))
                .collect(),
        )
    }

    /// The thin basis of the span of `rows`, which must be at least 2 fewer than their length.
    pub fn spanning(rows: &Matrix) -> Self {
        let axes = principal_axes(rows);
        let entry = |row, column| if column < axes.ncols() { axes[(row, column)] as f32 } else { 0.0 };
        Self(vec![Matrix::from_fn(rows.columns, axes.ncols() + 1, entry)])
    }

    pub fn is_thin(&self) -> bool {
        matches!(&self.0[..], [only] if only.columns < only.rows)
    }

    /// The number of values.
    pub fn width(&self) -> usize {
        self.0.iter().map(|part| part.rows).sum()
    }

    /// The number of coordinates.
    pub fn size(&self) -> usize {
        self.0.iter().map(|part| part.columns).sum()
    }

    fn parts(&self) -> impl Iterator<Item = (Range<usize>, &Matrix)> {
        self.0.iter().scan(0, |end, part| {
            *end += part.rows;
            Some((*end - part.rows..*end, part))
        })
    }

    pub fn fits(&self, width: usize) -> bool {
        let is_square = |(range, part): (Range<usize>, &Matrix)| {
            part.rows == part.columns && padded(range.start) == range.start
        };
        (self.is_thin() || self.parts().all(is_square)) && self.width() == width
    }

    /// Adds the outer product of each of `rows` with itself.
    pub fn add_outer_products(&mut self, rows: &Matrix) {
        let mut start = 0;
        for part in &mut self.0 {
            let columns = start..start + part.rows;
            start = columns.end;
            part.write_product(
                0,
                Onto::Output,
                rows.view().columns(columns.clone()).transposed(),
                rows,
                columns,
            );
        }
    }

    pub fn into_eigenvectors(self) -> Self {
        Self(self.0.iter().map(|moments| Symmetric::from_matrix(moments).eigen().vectors()).collect())
    }

    /// The eigenvectors after each value is scaled by its second moment to the power −¼, with that scale kept in
    /// them. The basis is then orthonormal in the metric of Adam, whose steps go as the moment to the power −½.
    pub fn into_adaptive_eigenvectors(self) -> Self {
        /// As a share of the mean, this bounds the scale of a value that was always 0.
        const LEAST_MOMENT: f32 = 1e-3;
        let diagonal =
            Vec::from_iter(self.0.iter().flat_map(|part| (0..part.rows).map(|at| part.row(at)[at])));
        let mean = (diagonal.iter().sum::<f32>() / diagonal.len() as f32).max(f32::MIN_POSITIVE);
        let scales = Vec::from_iter(diagonal.iter().map(|moment| (moment / mean + LEAST_MOMENT).powf(-0.25)));
        let adapted = |(range, part): (Range<usize>, &Matrix)| {
            let (scales, size) = (&scales[range], part.rows);
            let moments = Matrix::from_fn(size, size, |row, column| {
                scales[row] * part.row(row)[column] * scales[column]
            });
            let vectors = Symmetric::from_matrix(&moments).eigen().vectors();
            Matrix::from_fn(size, size, |row, column| scales[row] * vectors.row(row)[column])
        };
        Self(self.parts().map(adapted).collect())
    }

    /// The square of each value's scale, which is 1 unless the eigenvectors are adaptive.
    pub fn squared_scales(&self) -> impl Iterator<Item = f32> {
        let rows = self.0.iter().flat_map(|part| (0..part.rows).map(|row| part.row(row)));
        rows.map(|row| if self.is_thin() { 1.0 } else { dot(row, row) })
    }

    /// Writes the coordinates of each of `rows`.
    pub fn rotate(&self, rows: View, rotated: &mut Matrix) {
        rotated.resize(rows.size.0, self.size());
        for (range, part) in self.parts() {
            rotated.write_product(range.start, Onto::Zero, rows.columns(range), part, 0..part.columns);
        }
    }

    /// Writes their squares. The last of a thin basis is the squared distance from its span.
    pub fn squared_coordinates(&self, rows: &Matrix, squares: &mut Matrix) {
        self.rotate(rows.view(), squares);
        for row in (0..rows.rows).filter(|_| self.is_thin()) {
            let inside = squares.row_mut(row);
            let outside = dot(rows.row(row), rows.row(row)) - dot(inside, inside);
            inside[inside.len() - 1] = outside.abs().sqrt();
        }
        squares.map(|value| value * value);
    }

    /// The transpose, which takes coordinates back to a step in the values.
    pub fn inverse(&self) -> Self {
        Self(
            self.0
                .iter()
                .map(|part| Matrix::from_fn(part.columns, part.rows, |row, column| part.row(column)[row]))
                .collect(),
        )
    }
}
