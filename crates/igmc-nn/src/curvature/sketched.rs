//! Curvature in a random subspace of all the layers together.
//!
//! Each gradient is [folded](Fold) to a short vector φ, and the curvature of the φ is then inverted exactly.

use serde::{Deserialize, Serialize};

use super::fold::Fold;
use super::linear_algebra::{Eigen, Symmetric};
use super::matrix::Matrix;
use super::{Scratch, Terms};
use crate::kernels::pointwise::dot;
use crate::kernels::product::Onto;
use crate::{Network, Noise, Pass, Weights};

/// The columns of the triangular root that are stored together.
const PANEL: usize = 64;

pub(super) struct SketchSpectrum {
    fold: Fold,
    pub eigen: Eigen,
}

impl SketchSpectrum {
    pub fn measure(
        weights: &Weights,
        terms: &Terms,
        size: usize,
        seed: u64,
        proceed: &mut dyn FnMut() -> bool,
    ) -> Self {
        let fold = Fold::new(weights.network(), size, seed);
        // Summed in double precision: with little noise, the eigenvalues span more than an f32 can tell apart.
        let (mut sum, mut scratch) = (Symmetric::zeros(fold.size), Scratch::default());
        terms.for_each_batch(weights, proceed, &mut |pass| {
            sum.add_outer_products(fold.apply(weights, pass, &mut scratch))
        });
        Self { fold, eigen: sum.eigen() }
    }

    pub fn filtered(&self, filter: &dyn Fn(f64) -> f64) -> Sketch {
        let (root, size) = (self.eigen.triangular_root(filter), self.fold.size);
        let panel = |start: usize| {
            Matrix::from_fn(size - start, PANEL.min(size - start), |row, column| {
                root.row(start + row)[start + column]
            })
        };
        Sketch { fold: self.fold.clone(), panels: (0..size).step_by(PANEL).map(panel).collect() }
    }
}

/// g(G) = L Lᵀ in the folded coordinates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sketch {
    fold: Fold,
    /// The columns of the lower-triangular L, without the zeros above them.
    panels: Vec<Matrix>,
}

impl Sketch {
    fn panels(&self) -> impl Iterator<Item = (usize, &Matrix)> {
        (0..self.fold.size).step_by(PANEL).zip(&self.panels)
    }

    pub fn fits(&self, network: &Network) -> bool {
        let Fold { parameters, size, .. } = self.fold;
        parameters == network.parameter_count()
            && (1..=parameters).contains(&size)
            && self.panels.len() == size.div_ceil(PANEL)
            && self
                .panels()
                .all(|(start, panel)| panel.view().size == (size - start, PANEL.min(size - start)))
    }

    /// Writes each row's Lᵀφ after a backward pass.
    pub fn whiten(&self, weights: &Weights, pass: &mut Pass, scratch: &mut Scratch, whitened: &mut Matrix) {
        let folded = self.fold.apply(weights, pass, scratch);
        whitened.resize(pass.rows(), self.fold.size);
        for (start, panel) in self.panels() {
            whitened.write_product(
                start,
                Onto::Zero,
                folded.view().columns(start..self.fold.size),
                panel,
                0..panel.columns,
            );
        }
    }

    pub fn draw(&self, noise: &mut Noise) -> Vec<f32> {
        let (mut normals, mut folded) = (vec![0.0; self.fold.size], vec![0.0; self.fold.size]);
        noise.fill_normal(&mut normals);
        for (start, panel) in self.panels() {
            for (row, sum) in folded[start..].iter_mut().enumerate() {
                *sum += dot(panel.row(row), &normals[start..][..panel.columns]);
            }
        }
        self.fold.signs().iter().zip(folded.iter().cycle()).map(|(sign, value)| sign * value).collect()
    }
}
