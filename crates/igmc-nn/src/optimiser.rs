//! Update rules and learning-rate schedules.

use std::f32::consts::PI;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::batch::piece_size;
use crate::{Buffer, simd_level};

/// How a gradient becomes a step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// v ← momentum · v + g + decay · θ, then θ ← θ − rate · v.
    Sgd {
        /// The share of the last step that carries over.
        momentum: f32,
    },
    /// Adam on g + decay · θ, so that the decay is a Gaussian prior (Kingma and Ba 2015).
    Adam {
        /// The memory of the gradient's mean.
        beta1: f32,
        /// The memory of its mean square.
        beta2: f32,
    },
    /// Adam with decoupled weight decay (Loshchilov and Hutter 2019).
    AdamW {
        /// The memory of the gradient's mean.
        beta1: f32,
        /// The memory of its mean square.
        beta2: f32,
    },
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// It stays.
    Constant,
    /// Half a cosine from the full rate to 0.
    Cosine,
    /// Half a cosine up from 1/25 of the rate over the first tenth of the run, and another down to 0.
    OneCycle,
}

impl Schedule {
    /// The share of the full rate once `progress` (0 to 1) of the run has passed.
    pub fn factor(self, progress: f32) -> f32 {
        const WARM_UP: f32 = 0.1;
        let falling = |share: f32| 0.5 * (1.0 + (PI * share).cos());
        match self {
            Self::Constant => 1.0,
            Self::Cosine => falling(progress),
            Self::OneCycle if progress < WARM_UP => 1.0 - 0.96 * falling(progress / WARM_UP),
            Self::OneCycle => falling((progress - WARM_UP) / (1.0 - WARM_UP)),
        }
    }
}

/// A rule with its running averages.
#[derive(Clone, Debug)]
pub struct Optimiser {
    rule: Rule,
    weight_decay: f32,
    means: Buffer,
    squares: Buffer,
    steps: i32,
}

/// The averages of a dead unit decay without end; this stops them before the slow subnormal range.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}

impl Optimiser {
    /// For a vector of `parameters` values.
    pub fn new(rule: Rule, weight_decay: f32, parameters: usize) -> Self {
        Self {
            rule,
            weight_decay,
            means: Buffer::zeros(parameters),
            squares: Buffer::zeros(parameters),
            steps: 0,
        }
    }

    /// Moves `parameters` one step against `gradient`.
    pub fn step(&mut self, parameters: &mut [f32], gradient: &[f32], rate: f32) {
        self.next_step(rate, 1.0).apply(parameters, gradient, &mut self.means, &mut self.squares);
    }

    /// The same against `factor` times `gradient`. A long vector is shared among the current pool's threads.
    pub(crate) fn shared_step(&mut self, parameters: &mut [f32], gradient: &[f32], factor: f32, rate: f32) {
        let (step, piece) = (self.next_step(rate, factor), piece_size(parameters.len()));
        if piece >= parameters.len() {
            return step.apply(parameters, gradient, &mut self.means, &mut self.squares);
        }
        let averages = self.means.par_chunks_mut(piece).zip(self.squares.par_chunks_mut(piece));
        (parameters.par_chunks_mut(piece).zip(gradient.par_chunks(piece)).zip(averages)).for_each(
            |((parameters, gradient), (means, squares))| step.apply(parameters, gradient, means, squares),
        );
    }

    fn next_step(&mut self, rate: f32, factor: f32) -> Step {
        self.steps = self.steps.saturating_add(1);
        Step { rule: self.rule, decay: self.weight_decay, number: self.steps, rate, factor }
    }
}

#[derive(Clone, Copy)]
struct Step {
    rule: Rule,
    decay: f32,
    number: i32,
    rate: f32,
    /// On the gradient.
    factor: f32,
}

impl Step {
    fn apply(self, parameters: &mut [f32], gradient: &[f32], means: &mut [f32], squares: &mut [f32]) {
        dispatch!(simd_level(), simd => apply(simd, self, parameters, gradient, means, squares));
    }
}

#[simd]
fn apply<S: Simd>(
    _: S,
    step: Step,
    parameters: &mut [f32],
    gradient: &[f32],
    means: &mut [f32],
    squares: &mut [f32],
) {
    let Step { rule, decay, number, rate, factor } = step;
    let entries = parameters.iter_mut().zip(gradient).zip(means);
    match rule {
        Rule::Sgd { momentum } => {
            for ((parameter, slope), velocity) in entries {
                *velocity = flushed(momentum * *velocity + factor * slope + decay * *parameter);
                *parameter -= rate * *velocity;
            }
        }
        Rule::Adam { beta1, beta2 } | Rule::AdamW { beta1, beta2 } => {
            let (prior, decay) = if matches!(rule, Rule::Adam { .. }) { (decay, 0.0) } else { (0.0, decay) };
            // Both corrections for the averages' start at 0 are folded into the constants.
            let root = (1.0 - beta2.powi(number)).sqrt();
            let (length, floor, kept) =
                (rate * root / (1.0 - beta1.powi(number)), 1e-8 * root, 1.0 - rate * decay);
            for (((parameter, slope), mean), square) in entries.zip(squares) {
                let slope = factor * slope + prior * *parameter;
                *mean = flushed(beta1 * *mean + (1.0 - beta1) * slope);
                *square = flushed(beta2 * *square + (1.0 - beta2) * slope * slope);
                *parameter = flushed(kept * *parameter - length * *mean / (square.sqrt() + floor));
            }
        }
    }
}
