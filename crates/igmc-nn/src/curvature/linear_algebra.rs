//! The double-precision steps, by faer. Each runs on the calling thread.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, Par, Side};

use super::matrix::Matrix;

/// A symmetric matrix, of which the lower triangle counts.
pub(super) struct Symmetric(Mat<f64>);

/// The eigenvalues, clipped at 0, and eigenvectors of a [`Symmetric`].
pub(super) struct Eigen {
    pub values: Vec<f64>,
    vectors: Mat<f64>,
}

impl Symmetric {
    pub fn zeros(size: usize) -> Self {
        Self(Mat::zeros(size, size))
    }

    pub fn from_matrix(matrix: &Matrix) -> Self {
        Self(Mat::from_fn(matrix.rows, matrix.rows, |row, column| f64::from(matrix.row(column)[row])))
    }

    /// Adds the outer product of each of `rows` with itself.
    pub fn add_outer_products(&mut self, rows: &Matrix) {
        let root = Mat::from_fn(rows.columns, rows.rows, |column, row| f64::from(rows.row(row)[column]));
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        matmul(
            self.0.as_mut(),
            lower,
            Accum::Add,
            root.as_ref(),
            whole,
            root.transpose(),
            whole,
            1.0,
            Par::Seq,
        );
    }

    /// A matrix that is not finite has no decomposition, and counts as 0: the data then constrains nothing.
    pub fn eigen(&self) -> Eigen {
        let size = self.0.nrows();
        match self.0.self_adjoint_eigen(Side::Lower) {
            Ok(eigen) => Eigen {
                values: (0..size).map(|index| eigen.S()[index].max(0.0)).collect(),
                vectors: eigen.U().to_owned(),
            },
            Err(_) => Eigen { values: vec![0.0; size], vectors: Mat::identity(size, size) },
        }
    }
}

impl Eigen {
    /// The eigenvectors, as columns.
    pub fn vectors(&self) -> Matrix {
        let size = self.values.len();
        Matrix::from_fn(size, size, |row, column| self.vectors[(row, column)] as f32)
    }

    /// The lower-triangular L with L Lᵀ = U g(Λ) Uᵀ. QR finds it however ill-conditioned that is.
    pub fn triangular_root(&self, filter: &dyn Fn(f64) -> f64) -> Matrix {
        let (size, roots) =
            (self.values.len(), self.values.iter().map(|&value| filter(value).sqrt()).collect::<Vec<_>>());
        let decomposition =
            Mat::from_fn(size, size, |row, column| roots[row] * self.vectors[(column, row)]).qr();
        let upper = decomposition.R();
        Matrix::from_fn(
            size,
            size,
            |row, column| if column <= row { upper[(column, row)] as f32 } else { 0.0 },
        )
    }
}
