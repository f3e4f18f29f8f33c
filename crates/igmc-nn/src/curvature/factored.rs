//! Curvature as eigenvalue-corrected Kronecker factors.
//!
//! A term's gradient in one layer is a matrix D, inputs × outputs. The bases U and V are the eigenvectors of
//! Σ DDᵀ and Σ DᵀD, and the eigenvalues are the entries of Σ (UᵀDV)², which is G's diagonal in that basis.
//! A dense layer's D is an outer product a gᵀ, and is never formed.

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::matrix::{Matrix, View};
use super::site::{Site, sites};
use super::{Scratch, Terms};
use crate::kernels::pointwise::{add_products, dot, multiply};
use crate::kernels::product::Onto;
use crate::{Noise, Pass, Weights};

const WIDEST_INPUTS: usize = 1024;
const WIDEST_OUTPUTS: usize = 256;

/// One layer's part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Factors {
    inputs: Basis,
    outputs: Basis,
    /// Inputs × outputs: the eigenvalues λ, or g(λ) once filtered.
    scales: Matrix,
}

/// What the first pass keeps of a layer's inputs.
enum Inputs {
    Moments(Basis),
    /// The weighted inputs themselves, where the rows are few.
    Rows(Matrix),
}

impl Inputs {
    /// Adds each of `terms`. Those with one of `places` in common are positive multiples of one input.
    fn add(&mut self, terms: &Matrix, places: &[usize]) {
        match self {
            Self::Moments(moments) => moments.add_outer_products(terms),
            Self::Rows(rows) => {
                for (term, &place) in places.iter().take(terms.rows).enumerate() {
                    for (sum, &value) in rows.row_mut(place).iter_mut().zip(terms.row(term)) {
                        *sum = (*sum * *sum + value * value).sqrt().copysign(value);
                    }
                }
            }
        }
    }
}

/// One pass over the terms finds the bases, and a second the eigenvalues.
pub(super) fn measure(
    weights: &Weights,
    terms: &Terms,
    adaptive: bool,
    proceed: &mut dyn FnMut() -> bool,
) -> Vec<Factors> {
    let network = weights.network();
    let Scratch { gradient, matrices: [first, second, third], .. } = &mut Scratch::default();
    let places = terms.places();
    let rows = places.last().map_or(1, |last| last + 1);
    let empty = |site: Site| {
        let width = site.block.fan_in + 1;
        let thin = site.dense_taps.is_some() && !adaptive && rows < (width / 2).min(WIDEST_INPUTS);
        let inputs = match thin {
            true => Inputs::Rows(Matrix::zeros(rows, width)),
            false => Inputs::Moments(Basis::zeros(width, WIDEST_INPUTS)),
        };
        (inputs, Basis::zeros(site.block.outputs, WIDEST_OUTPUTS))
    };
    let (mut moments, mut places) = (Vec::from_iter(sites(network).map(empty)), &places[..]);
    terms.for_each_batch(weights, proceed, &mut |pass| {
        for (site, (inputs, outputs)) in sites(network).zip(&mut moments) {
            let Some(taps) = site.dense_taps else {
                for row in 0..pass.rows() {
                    let gradient = site.gradient(weights, pass, row, gradient);
                    inputs.add(first.copy(gradient.transposed()), &[]);
                    outputs.add_outer_products(first.copy(gradient));
                }
                continue;
            };
            site.read_inputs(taps, network, pass, first);
            second.copy(site.output_gradients(network, pass));
            for row in 0..pass.rows() {
                let [of_inputs, of_outputs] =
                    [first.row(row), second.row(row)].map(|side| dot(side, side).sqrt());
                first.row_mut(row).iter_mut().for_each(|value| *value *= of_outputs);
                second.row_mut(row).iter_mut().for_each(|value| *value *= of_inputs);
            }
            inputs.add(first, places);
            outputs.add_outer_products(second);
        }
        places = &places[pass.rows()..];
    });

    let unscaled = |(inputs, outputs): (Inputs, Basis)| {
        let inputs = match inputs {
            Inputs::Moments(moments) if adaptive => moments.into_adaptive_eigenvectors(),
            Inputs::Moments(moments) => moments.into_eigenvectors(),
            Inputs::Rows(rows) => Basis::spanning(&rows),
        };
        let scales = Matrix::zeros(inputs.size(), outputs.size());
        Factors { inputs, outputs: outputs.into_eigenvectors(), scales }
    };
    let mut layers: Vec<_> = moments.into_iter().take_while(|_| proceed()).map(unscaled).collect();
    terms.for_each_batch(weights, proceed, &mut |pass| {
        for (site, layer) in sites(network).zip(&mut layers) {
            let Some(taps) = site.dense_taps else {
                for row in 0..pass.rows() {
                    layer.rotate(site.gradient(weights, pass, row, gradient), first, second);
                    (0..second.rows).for_each(|tap| {
                        add_products(layer.scales.row_mut(tap), second.row(tap), second.row(tap))
                    });
                }
                continue;
            };
            // Outside a thin basis's span the eigenvalues are 0, as is its last coordinate here.
            site.read_inputs(taps, network, pass, first);
            layer.inputs.rotate(first.view(), second);
            layer.outputs.rotate(site.output_gradients(network, pass), third);
            second.map(|value| value * value);
            third.map(|value| value * value);
            layer.scales.write_product(0, Onto::Output, second.view().transposed(), third, 0..third.columns);
        }
    });
    layers
}

/// Writes each row's features after a backward pass. `fresh` says that the rows or the weights are new.
pub(super) fn whiten(
    layers: &[Factors],
    weights: &Weights,
    pass: &mut Pass,
    fresh: bool,
    scratch: &mut Scratch,
    whitened: &mut Matrix,
) {
    let network = weights.network();
    let Scratch { gradient, matrices: [first, second, _], shared } = scratch;
    let features =
        |site: &Site| if site.dense_taps.is_some() { site.block.outputs } else { site.block.range.len() };
    whitened.resize(pass.rows(), sites(network).map(|site| features(&site)).sum());
    shared.resize_with(layers.len(), Matrix::default);
    let mut start = 0;
    for ((site, layer), roots) in sites(network).zip(layers).zip(shared) {
        let (columns, outputs) = (start..start + features(&site), site.block.outputs);
        start = columns.end;
        if fresh {
            if let Some(taps) = site.dense_taps {
                // Σᵢ (Uᵀa)ᵢ² g(λᵢⱼ), the same for every direction.
                site.read_inputs(taps, network, pass, first);
                layer.inputs.squared_coordinates(first, second);
                roots.resize(pass.rows(), outputs).write_product(
                    0,
                    Onto::Zero,
                    second.view(),
                    &layer.scales,
                    0..outputs,
                );
            } else {
                roots.clone_from(&layer.scales);
            }
            roots.map(f32::sqrt);
        }
        if site.dense_taps.is_some() {
            layer.outputs.rotate(site.output_gradients(network, pass), second);
        }
        for row in 0..pass.rows() {
            let lines = if site.dense_taps.is_some() {
                row..row + 1
            } else {
                layer.rotate(site.gradient(weights, pass, row, gradient), first, second);
                0..second.rows
            };
            for (line, features) in lines.zip(whitened.row_mut(row)[columns.clone()].chunks_mut(outputs)) {
                for ((feature, value), root) in features.iter_mut().zip(second.row(line)).zip(roots.row(line))
                {
                    *feature = value * root;
                }
            }
        }
    }
}

impl Factors {
    /// Writes UᵀDV.
    fn rotate(&self, gradient: View, half: &mut Matrix, rotated: &mut Matrix) {
        self.inputs.rotate(gradient.transposed(), half);
        self.outputs.rotate(half.view().transposed(), rotated);
    }

    pub fn scale(&mut self, factor: f32) {
        self.scales.map(|value| value * factor);
    }

    pub fn eigenvalues(&self) -> impl Iterator<Item = f64> {
        let outside = (self.inputs.width() - self.inputs.size()) * self.scales.columns;
        self.scales.entries().map(f64::from).chain(std::iter::repeat_n(0.0, outside))
    }

    /// The square of each parameter's scale.
    pub fn squared_scales(&self) -> impl Iterator<Item = f32> {
        self.inputs.squared_scales().flat_map(|scale| std::iter::repeat_n(scale, self.scales.columns))
    }

    pub fn filtered(&self, filter: &dyn Fn(f64) -> f64) -> Self {
        let mut filtered = self.clone();
        filtered.scales.map(|value| filter(f64::from(value)) as f32);
        filtered
    }

    pub fn fits(&self, site: &Site) -> bool {
        self.inputs.fits(site.block.fan_in + 1)
            && self.outputs.fits(site.block.outputs)
            && (site.dense_taps.is_some() || !self.inputs.is_thin())
            && !self.outputs.is_thin()
            && self.scales.view().size == (self.inputs.size(), site.block.outputs)
            && self.scales.entries().all(|scale| scale >= 0.0)
    }

    pub fn draw(&self, noise: &mut Noise) -> Vec<f32> {
        let mut normal = |mut variances: Matrix| {
            let mut normals = vec![0.0; variances.columns];
            variances.map(f32::sqrt);
            for row in 0..variances.rows {
                noise.fill_normal(&mut normals);
                multiply(variances.row_mut(row), &normals);
            }
            variances
        };
        let (size, outputs) = self.scales.view().size;
        let mut coordinates = normal(self.scales.clone());
        let [mut half, mut offsets] = [Matrix::default(), Matrix::default()];
        // For a thin basis, every direction first gets the outside's variance, and then the span's part is replaced.
        let everywhere = self.inputs.is_thin().then(|| {
            normal(Matrix::from_fn(outputs, self.inputs.width(), |output, _| {
                self.scales.row(size - 1)[output]
            }))
        });
        if let Some(everywhere) = &everywhere {
            self.inputs.rotate(everywhere.view(), &mut half);
            coordinates = Matrix::from_fn(size, outputs, |i, j| coordinates.row(i)[j] - half.row(j)[i]);
        }
        self.inputs.inverse().rotate(coordinates.view().transposed(), &mut half);
        if let Some(everywhere) = &everywhere {
            half = Matrix::from_fn(outputs, half.columns, |j, i| half.row(j)[i] + everywhere.row(j)[i]);
        }
        self.outputs.inverse().rotate(half.view().transposed(), &mut offsets);
        offsets.entries().collect()
    }
}
