//! The Gauss–Newton curvature G = Σ w (Jᵀd)(Jᵀd)ᵀ of a network, and J g(G) Jᵀ for any row.
//!
//! J is the Jacobian of one row's outputs in all the parameters. G is never formed: it is kept either as
//! [Kronecker factors](Form::Factored) or as a [random sketch](Form::Sketched). Neither holds a training row.

mod basis;
mod factored;
mod fold;
mod linear_algebra;
mod matrix;
mod site;
mod sketched;
mod terms;

use serde::{Deserialize, Serialize};

use self::factored::Factors;
use self::matrix::Matrix;
use self::sketched::{Sketch, SketchSpectrum};
pub use self::terms::Terms;
use crate::kernels::pointwise::dot;
use crate::{Masks, Network, Noise, Pass, Weights};

/// How curvature is approximated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// Eigenvalue-corrected Kronecker factors (George et al. 2018). They scale to any network, but take the
    /// layers as independent, and so overstate the response of one that has more weights than data.
    Factored,
    /// The same in the coordinates in which Adam is plain gradient descent. Weights on inputs that the data seldom
    /// uses then respond more.
    Adaptive,
    /// All the layers together, folded into at most `size` random directions. This is exact for a network with
    /// no more parameters, and close while the data determines fewer directions than that.
    Sketched {
        /// The number of directions; the cost per row grows as its square.
        size: usize,
    },
}

/// G in its own eigenbasis.
pub struct Spectrum(Decomposition);

enum Decomposition {
    Factored(Vec<Factors>),
    Sketched(SketchSpectrum),
}

impl Spectrum {
    /// Sums `terms`. `proceed` is called between batches, and its error ends the work.
    pub fn measure<E>(
        weights: &Weights,
        terms: &Terms,
        form: Form,
        seed: u64,
        proceed: &dyn Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut failure = None;
        let mut proceed = || proceed().map_err(|error| failure = Some(error)).is_ok();
        let spectrum = Self::measure_while(weights, terms, form, seed, &mut proceed);
        failure.map_or(Ok(spectrum), Err)
    }

    /// Kept free of generics, so that it is compiled once, here.
    fn measure_while(
        weights: &Weights,
        terms: &Terms,
        form: Form,
        seed: u64,
        proceed: &mut dyn FnMut() -> bool,
    ) -> Self {
        Self(match form {
            Form::Factored | Form::Adaptive => {
                Decomposition::Factored(factored::measure(weights, terms, form == Form::Adaptive, proceed))
            }
            Form::Sketched { size } => {
                Decomposition::Sketched(SketchSpectrum::measure(weights, terms, size, seed, proceed))
            }
        })
    }

    /// Multiplies G by `factor`, as that many times the data would.
    pub fn scale(&mut self, factor: f64) {
        match &mut self.0 {
            Decomposition::Factored(layers) => layers.iter_mut().for_each(|layer| layer.scale(factor as f32)),
            Decomposition::Sketched(sketch) => {
                sketch.eigen.values.iter_mut().for_each(|value| *value *= factor)
            }
        }
    }

    /// The eigenvalues of G, in no order.
    pub fn eigenvalues(&self) -> Vec<f64> {
        match &self.0 {
            Decomposition::Factored(layers) => layers.iter().flat_map(Factors::eigenvalues).collect(),
            Decomposition::Sketched(sketch) => sketch.eigen.values.clone(),
        }
    }

    /// ‖θ‖² in the coordinates that the eigenvalues are in.
    pub fn squared_norm(&self, parameters: &[f32]) -> f64 {
        let squares = parameters.iter().map(|&value| f64::from(value).powi(2));
        let Decomposition::Factored(layers) = &self.0 else { return squares.sum() };
        let scales = layers.iter().flat_map(Factors::squared_scales);
        squares.zip(scales).map(|(square, scale)| square / f64::from(scale)).sum()
    }

    /// The matrix g(G), for a positive function g of the eigenvalues such as 1/(λ + prior precision).
    pub fn filtered(&self, filter: &dyn Fn(f64) -> f64) -> Covariance {
        Covariance(match &self.0 {
            Decomposition::Factored(layers) => {
                Root::Factored(layers.iter().map(|layer| layer.filtered(filter)).collect())
            }
            Decomposition::Sketched(sketch) => Root::Sketched(sketch.filtered(filter)),
        })
    }
}

/// A positive matrix g(G) over a network's parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Covariance(Root);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Root {
    Factored(Vec<Factors>),
    Sketched(Sketch),
}

impl Covariance {
    /// Whether this has the sizes of `network`.
    pub fn fits(&self, network: &Network) -> bool {
        match &self.0 {
            Root::Factored(layers) => {
                layers.len() == network.blocks().len()
                    && layers.iter().zip(site::sites(network)).all(|(layer, site)| layer.fits(&site))
            }
            Root::Sketched(sketch) => sketch.fits(network),
        }
    }

    /// A draw of the parameters' offsets from N(0, g(G)).
    pub fn draw(&self, noise: &mut Noise) -> Vec<f32> {
        match &self.0 {
            Root::Factored(layers) => layers.iter().flat_map(|layer| layer.draw(noise)).collect(),
            Root::Sketched(sketch) => sketch.draw(noise),
        }
    }
}

/// The memory for computing J g(G) Jᵀ over batches of rows, for any weights of one network.
pub struct Probe {
    pass: Pass,
    scratch: Scratch,
    /// Per direction d, row × feature: vectors whose inner products are dᵀ J g(G) Jᵀ d′.
    whitened: Vec<Matrix>,
}

#[derive(Default)]
struct Scratch {
    gradient: Vec<f32>,
    matrices: [Matrix; 3],
    /// Per layer, what the directions of one batch share.
    shared: Vec<Matrix>,
}

impl Probe {
    /// Room for `capacity` rows.
    pub fn new(network: &Network, capacity: usize) -> Self {
        Self { pass: Pass::new(network, capacity), scratch: Scratch::default(), whitened: Vec::new() }
    }

    /// The outputs of some rows, which become the current ones.
    pub fn forward(&mut self, weights: &Weights, rows: &[f32]) -> &[f32] {
        self.pass.forward(weights, rows.chunks(weights.network().input().size()), Masks::Off)
    }

    /// Prepares [`covariance`](Self::covariance) for the current rows. `directions` is direction × row × output.
    pub fn measure(&mut self, weights: &Weights, covariance: &Covariance, directions: &[f32]) {
        let directions = directions.chunks(self.pass.rows() * weights.network().outputs());
        self.whitened.resize_with(self.whitened.len().max(directions.len()), Matrix::default);
        for (index, (direction, whitened)) in directions.zip(&mut self.whitened).enumerate() {
            self.pass.backward(weights, direction, None);
            match &covariance.0 {
                Root::Factored(layers) => {
                    factored::whiten(layers, weights, &mut self.pass, index == 0, &mut self.scratch, whitened)
                }
                Root::Sketched(sketch) => sketch.whiten(weights, &mut self.pass, &mut self.scratch, whitened),
            }
        }
    }

    /// dᵀ J g(G) Jᵀ d′ of a current row, for the directions numbered `first` and `second`.
    pub fn covariance(&self, row: usize, first: usize, second: usize) -> f64 {
        f64::from(dot(self.whitened[first].row(row), self.whitened[second].row(row)))
    }
}
