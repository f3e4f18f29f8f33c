//! Curvature in a random subspace of all the layers together.
//!
//! A gradient is folded to φ, with φⱼ the sum of ±gradientₚ over the parameters p ≡ j modulo the size. That keeps
//! inner products on average, and the curvature of the φ is then inverted exactly.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::linear_algebra::{Eigen, Symmetric};
use super::matrix::Matrix;
use super::{Scratch, Terms};
use crate::kernels::pointwise::{add_products, dot};
use crate::kernels::product::Onto;
use crate::{Network, Noise, Pass, Weights};

/// The columns of the triangular root that are stored together.
const PANEL: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Fold {
    seed: u64,
    parameters: usize,
    size: usize,
    #[serde(skip)]
    signs: OnceLock<Vec<f32>>,
}

impl Fold {
    fn signs(&self) -> &[f32] {
        self.signs.get_or_init(|| {
            let mut draws = vec![0.0; self.parameters];
            Noise::new(self.seed).fill_uniform(&mut draws);
            draws.into_iter().map(|draw| (draw - 0.5).signum()).collect()
        })
    }

    /// Writes each row's φ after a backward pass.
    fn apply(&self, weights: &Weights, pass: &mut Pass, gradient: &mut Vec<f32>, folded: &mut Matrix) {
        gradient.resize(self.parameters, 0.0);
        folded.resize(pass.rows(), self.size);
        for row in 0..pass.rows() {
            pass.row_gradient(weights, row, gradient);
            let sums = folded.row_mut(row);
            sums.fill(0.0);
            for (slopes, signs) in gradient.chunks(self.size).zip(self.signs().chunks(self.size)) {
                add_products(sums, slopes, signs);
            }
        }
    }
}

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
        let parameters = weights.network().parameter_count();
        let fold = Fold { seed, parameters, size: size.min(parameters), signs: OnceLock::new() };
        // Summed in double precision: with little noise, the eigenvalues span more than an f32 can tell apart.
        let (mut sum, mut gradient, mut folded) =
            (Symmetric::zeros(fold.size), Vec::new(), Matrix::default());
        terms.for_each_batch(weights, proceed, &mut |pass| {
            fold.apply(weights, pass, &mut gradient, &mut folded);
            sum.add_outer_products(&folded);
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
        let folded = &mut scratch.matrices[0];
        self.fold.apply(weights, pass, &mut scratch.gradient, folded);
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
