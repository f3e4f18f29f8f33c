//! Update rules and learning-rate schedules.

use std::f32::consts::PI;

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use crate::simd_level;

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
    means: Vec<f32>,
    squares: Vec<f32>,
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
        let squares = vec![0.0; if matches!(rule, Rule::Sgd { .. }) { 0 } else { parameters }];
        Self { rule, weight_decay, means: vec![0.0; parameters], squares, steps: 0 }
    }

    /// Moves `parameters` one step against `gradient`.
    pub fn step(&mut self, parameters: &mut [f32], gradient: &[f32], rate: f32) {
        self.steps = self.steps.saturating_add(1);
        let decay = self.weight_decay;
        let entries = parameters.iter_mut().zip(gradient).zip(&mut self.means);
        match self.rule {
            Rule::Sgd { momentum } => {
                dispatch!(simd_level(), _ => for ((parameter, slope), velocity) in entries {
                    *velocity = flushed(momentum * *velocity + slope + decay * *parameter);
                    *parameter -= rate * *velocity;
                })
            }
            Rule::Adam { beta1, beta2 } | Rule::AdamW { beta1, beta2 } => {
                let (prior, decay) =
                    if matches!(self.rule, Rule::Adam { .. }) { (decay, 0.0) } else { (0.0, decay) };
                let step = rate / (1.0 - beta1.powi(self.steps));
                let (unbias, kept) = ((1.0 - beta2.powi(self.steps)).recip(), 1.0 - rate * decay);
                let entries = entries.zip(&mut self.squares);
                dispatch!(simd_level(), _ => for (((parameter, slope), mean), square) in entries {
                    let slope = slope + prior * *parameter;
                    *mean = flushed(beta1 * *mean + (1.0 - beta1) * slope);
                    *square = flushed(beta2 * *square + (1.0 - beta2) * slope * slope);
                    *parameter = flushed(kept * *parameter - step * *mean / ((unbias * *square).sqrt() + 1e-8));
                });
            }
        }
    }
}
