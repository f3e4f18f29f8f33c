//! The double-precision steps, by faer. Each runs on the calling thread.

use faer::linalg::matmul::{self, triangular, triangular::BlockStructure};
use faer::{Accum, Mat, MatRef, Par, Side};

use super::matrix::Matrix;

/// A symmetric matrix, of which the lower triangle counts.
pub(super) struct Symmetric(Mat<f64>);

/// The eigenvalues, clipped at 0, and eigenvectors of a [`Symmetric`].
pub(super) struct Eigen {
    pub values: Vec<f64>,
    vectors: Mat<f64>,
}

fn transposed(matrix: &Matrix) -> Mat<f64> {
    Mat::from_fn(matrix.columns, matrix.rows, |column, row| f64::from(matrix.row(row)[column]))
}

/// The eigenvectors of AᵀA that lie in the span of A's `rows`, as columns. They are AᵀW Λ^−½, from the
/// eigenvectors W and values Λ of the smaller AAᵀ.
pub(super) fn principal_axes(rows: &Matrix) -> Mat<f64> {
    /// As a share of the largest, a smaller eigenvalue is the rounding of rows that depend on others.
    const LEAST: f64 = 1e-11;
    let (columns, mut gram) = (transposed(rows), Symmetric::zeros(rows.rows));
    gram.add_square(columns.transpose());
    // The values rise.
    let Eigen { values, vectors } = gram.eigen();
    let first = values.partition_point(|&value| value <= LEAST * values[values.len() - 1]);
    let scaled = Mat::from_fn(rows.rows, values.len() - first, |row, axis| {
        vectors[(row, first + axis)] / values[first + axis].sqrt()
    });
    let mut axes = Mat::zeros(rows.columns, scaled.ncols());
    matmul::matmul(&mut axes, Accum::Replace, &columns, &scaled, 1.0, Par::Seq);
    axes
}

impl Symmetric {
    pub fn zeros(size: usize) -> Self {
        Self(Mat::zeros(size, size))
    }

    pub fn from_matrix(matrix: &Matrix) -> Self {
        Self(transposed(matrix))
    }

    /// Adds the outer product of each of `rows` with itself.
    pub fn add_outer_products(&mut self, rows: &Matrix) {
        self.add_square(transposed(rows).as_ref());
    }

    /// Adds `root` times its transpose.
    fn add_square(&mut self, root: MatRef<f64>) {
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(
            self.0.as_mut(),
            lower,
            Accum::Add,
            root,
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
