//! A small dense network with its optimiser, and the batches that go through it.

use igmc_nn::{Layer, Masks, Network, Noise, Optimiser, Pass, Reach, Rule, Shape, Weights};

use crate::estimate::population::sum_of;
use crate::random::derive_seed;
use crate::{Error, Result};

/// The rows of a training batch, and the most that a network takes at once.
pub(super) const BATCH: usize = 128;
const HIDDEN: usize = 48;

/// A batch, row × column. It may have no columns.
#[derive(Clone)]
pub(super) struct Rows {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f32>,
}

impl Rows {
    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        // Columns are few, so the rows are the inner loop.
        let mut values = vec![0.0; rows * columns];
        for column in 0..columns {
            (0..rows).for_each(|row| values[row * columns + column] = value(row, column));
        }
        Self { rows, columns, values }
    }

    pub fn normal(rows: usize, columns: usize, noise: &mut Noise) -> Self {
        let mut values = vec![0.0; rows * columns];
        noise.fill_normal(&mut values);
        Self { rows, columns, values }
    }

    /// Another batch of this shape.
    pub fn like(&self, value: impl Fn(usize, usize) -> f32) -> Self {
        Self::from_fn(self.rows, self.columns, value)
    }

    pub fn at(&self, row: usize, column: usize) -> f32 {
        self.values[row * self.columns + column]
    }
}

/// Two hidden layers, trained by Adam.
#[derive(Clone)]
pub(super) struct Net {
    parameters: Vec<f32>,
    gradient: Vec<f32>,
    weights: Weights,
    optimiser: Optimiser,
    pass: Pass,
    joined: Vec<f32>,
}

impl Net {
    /// `momentum` is Adam's β₁. `name` tells apart the networks of one model.
    pub fn new(
        (inputs, outputs): (usize, usize),
        activation: Layer,
        momentum: f32,
        name: &str,
        seed: u64,
    ) -> Result<Self> {
        let hidden = Layer::Dense { units: HIDDEN };
        let layers = [hidden, activation, hidden, activation, Layer::Dense { units: outputs }];
        let network =
            Network::new(Shape::flat(inputs), &layers).map_err(|cause| Error::Limit(cause.to_string()))?;
        let parameters = network.initial_parameters(derive_seed(seed, name, 0));
        Ok(Self {
            gradient: vec![0.0; parameters.len()],
            weights: network.weights(&parameters, Reach::Inputs),
            optimiser: Optimiser::new(Rule::AdamW { beta1: momentum, beta2: 0.99 }, 0.0, parameters.len()),
            pass: Pass::new(&network, BATCH),
            joined: Vec::new(),
            parameters,
        })
    }

    /// The outputs for some batches set side by side.
    pub fn forward(&mut self, parts: &[&Rows]) -> Rows {
        let (network, rows) = (self.weights.network(), parts[0].rows);
        let width = network.input().size();
        self.joined.resize(rows * width, 0.0);
        let columns = parts.iter().flat_map(|part| (0..part.columns).map(move |column| (part, column)));
        for (slot, (part, column)) in columns.enumerate() {
            (0..rows).for_each(|row| self.joined[row * width + slot] = part.at(row, column));
        }
        let values = self.pass.forward(&self.weights, self.joined.chunks_exact(width), Masks::Off).to_vec();
        Rows { rows, columns: network.outputs(), values }
    }

    /// Steps against the mean over rows of the loss whose gradient at the last outputs is `slopes`.
    pub fn learn(&mut self, slopes: &Rows, rate: f32) {
        const LARGEST_NORM: f32 = 3.0;
        self.pass.backward(&self.weights, &slopes.values, Some(&mut self.gradient));
        let norm = sum_of(&self.gradient, |&slope| f64::from(slope).powi(2)).sqrt() as f32;
        let scale = (slopes.rows as f32).max(norm / LARGEST_NORM).recip();
        self.gradient.iter_mut().for_each(|slope| *slope *= scale);
        self.optimiser.step(&mut self.parameters, &self.gradient, rate);
        self.weights.update(&self.parameters);
    }

    /// Takes `slopes` back to the inputs without learning.
    pub fn pass_back(&mut self, slopes: &Rows) {
        self.pass.backward(&self.weights, &slopes.values, None);
    }

    /// After `learn` or `pass_back`: the gradient at `first`, the first part of the input.
    pub fn input_slopes(&self, first: &Rows) -> Rows {
        let mut all = vec![0.0; self.weights.network().input().size()];
        let mut slopes = first.clone();
        for (row, slopes) in slopes.values.chunks_exact_mut(first.columns).enumerate() {
            self.pass.input_gradient(row, &mut all);
            slopes.iter_mut().zip(&all).for_each(|(slope, found)| *slope = *found);
        }
        slopes
    }
}
