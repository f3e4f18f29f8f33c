//! The training loop.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::kernels::pointwise::dot;
use crate::random::{derive_seed, stream};
use crate::{BatchGradient, Buffer, Examples, Head, Network, NetworkError, Optimiser, Rule, Schedule};

/// Everything that decides a training run, but for the data and the seed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The update rule.
    pub rule: Rule,
    /// The full learning rate.
    pub learning_rate: f32,
    /// How the rate changes.
    pub schedule: Schedule,
    /// The weight decay, as the rule defines it.
    pub weight_decay: f32,
    /// The largest norm of a batch's mean gradient.
    pub clip: Option<f32>,
    /// The most rows in a batch.
    pub batch: usize,
    /// Passes over the rows.
    pub epochs: usize,
    /// The largest random shift of an image, in pixels.
    pub shift: usize,
}

impl Recipe {
    /// The steps of a run over `rows` rows.
    pub fn steps(&self, rows: usize) -> usize {
        self.epochs.saturating_mul(rows.div_ceil(self.batch))
    }
}

/// An endless sequence of batches: each epoch is shuffled and cut into parts of nearly equal size.
#[derive(Clone, Debug)]
pub struct Batches {
    rows: Vec<usize>,
    order: Vec<usize>,
    per_epoch: usize,
    taken: usize,
    seed: u64,
}

impl Batches {
    /// Batches of at most `batch` of `rows`.
    pub fn new(rows: Vec<usize>, batch: usize, seed: u64) -> Self {
        Self { order: rows.clone(), per_epoch: rows.len().div_ceil(batch).max(1), rows, taken: 0, seed }
    }

    /// The next batch.
    pub fn next_batch(&mut self) -> &[usize] {
        let (epoch, part) = (self.taken / self.per_epoch, self.taken % self.per_epoch);
        if part == 0 {
            // Shuffling from the front means that an appended row displaces just one other, so runs with
            // the same seed on slightly more data see nearly the same batches.
            let mut generator = stream(self.seed, "shuffle", epoch as u64);
            self.order.copy_from_slice(&self.rows);
            let order = &mut self.order[..];
            for last in 1..order.len() {
                order.swap(last, generator.random_range(0..=last as u64) as usize);
            }
        }
        self.taken += 1;
        let boundary = |part: usize| part * self.order.len() / self.per_epoch;
        &self.order[boundary(part)..boundary(part + 1)]
    }
}

/// One training run, taken a step at a time so that the caller can report, score or stop.
pub struct Trainer<'a> {
    examples: Examples<'a>,
    recipe: Recipe,
    seed: u64,
    batches: Batches,
    batch_gradient: BatchGradient,
    optimiser: Optimiser,
    /// The first `count` values of each are used.
    parameters: Buffer,
    gradient: Buffer,
    count: usize,
    steps_done: usize,
    steps: usize,
}

impl<'a> Trainer<'a> {
    /// A run on the given rows of `examples`. The seed gives the first parameters, the batches and the masks.
    pub fn new(
        network: &Network,
        head: Head,
        recipe: Recipe,
        examples: Examples<'a>,
        rows: Vec<usize>,
        seed: u64,
    ) -> Self {
        let count = network.parameter_count();
        Self {
            examples,
            recipe,
            seed,
            steps: recipe.steps(rows.len()),
            batches: Batches::new(rows, recipe.batch, seed),
            batch_gradient: BatchGradient::new(network, head).with_shifts(recipe.shift),
            optimiser: Optimiser::new(recipe.rule, recipe.weight_decay, count),
            parameters: network.initial_parameters(seed)[..].into(),
            gradient: Buffer::zeros(count),
            count,
            steps_done: 0,
        }
    }

    /// Starts from `parameters` instead of fresh ones.
    pub fn starting_from(mut self, parameters: Vec<f32>) -> Self {
        self.parameters[..self.count].copy_from_slice(&parameters);
        self
    }

    /// The steps that remain.
    pub fn steps_left(&self) -> usize {
        self.steps.saturating_sub(self.steps_done)
    }

    /// Takes one step, and returns its batch's mean loss.
    pub fn step(&mut self) -> Result<f64, NetworkError> {
        let rows = self.batches.next_batch();
        let (scale, seed) =
            ((rows.len() as f32).recip(), derive_seed(self.seed, "step", self.steps_done as u64));
        let (parameters, gradient) = (&mut self.parameters[..self.count], &mut self.gradient[..self.count]);
        let loss = self.batch_gradient.compute(parameters, &self.examples, rows, scale, seed, gradient);
        let rate = self.recipe.learning_rate
            * self.recipe.schedule.factor(self.steps_done as f32 / self.steps as f32);
        self.steps_done += 1;
        let shrink =
            self.recipe.clip.map_or(1.0, |clip| (clip / (dot(gradient, gradient).sqrt() + 1e-6)).min(1.0));
        self.optimiser.shared_step(parameters, gradient, shrink, rate);
        if loss.is_finite() && (self.steps_left() > 0 || dot(&self.parameters, &self.parameters).is_finite())
        {
            Ok(loss)
        } else {
            Err(NetworkError::Diverged { step: self.steps_done })
        }
    }

    /// The parameters so far.
    pub fn parameters(&self) -> &[f32] {
        &self.parameters[..self.count]
    }

    /// Ends the run.
    pub fn into_parameters(self) -> Vec<f32> {
        self.parameters().to_vec()
    }
}
