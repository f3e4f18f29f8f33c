//! One chain: train, draw, add, and again.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{Forecast, Learner, Lesson, Outputs, Run};
use crate::data::Targets;
use crate::random::{derive_seed, stream};
use crate::{Error, Result, Runner};

/// The steps that a chain has taken. It holds no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    run: Run,
    index: usize,
    /// Query × output, before anything was added: the class probabilities, or the variances of the noise.
    pub(super) first: Vec<f64>,
    /// Step × query: the generated classes.
    pub(super) labels: Vec<u32>,
    /// Step × query × target: the generated numbers.
    pub(super) values: Vec<f64>,
    /// Step × query × target: the means that they were drawn around.
    pub(super) means: Vec<f64>,
}

impl Chain {
    pub(super) fn new(run: Run, index: usize) -> Self {
        Self { run, index, first: Vec::new(), labels: Vec::new(), values: Vec::new(), means: Vec::new() }
    }

    /// The run that it belongs to.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Its number in its run.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Whether it has reached the run's depth.
    pub fn is_finished(&self) -> bool {
        self.steps() >= self.run.settings.depth
    }

    /// The trainings behind it.
    pub fn steps(&self) -> usize {
        let added = self.labels.len() + self.values.len() / self.run.outputs.count();
        added / self.run.queries_of(self.index).len()
    }

    /// Fails unless it is a sound part of `run`.
    pub fn check(&self, run: &Run) -> Result<()> {
        if self.run != *run || self.index >= run.chain_count() {
            return Err(Error::Data(format!("chain {} is from a run with other settings", self.index)));
        }
        let (steps, queries, outputs) = (self.steps(), run.queries_of(self.index).len(), run.outputs.count());
        let (labels, numbers, most) = match run.outputs {
            Outputs::Classes(_) => (steps * queries, 0, 1.0),
            Outputs::Numbers(_) => (0, steps * queries * outputs, f64::MAX),
        };
        let sound = steps <= run.settings.depth
            && [self.first.len(), self.labels.len(), self.values.len(), self.means.len()]
                == [steps.min(1) * queries * outputs, labels, numbers, numbers]
            && self.labels.iter().all(|&label| (label as usize) < outputs)
            && self.first.iter().all(|value| (0.0..=most).contains(value))
            && self.values.iter().chain(&self.means).all(|value| value.is_finite());
        if sound { Ok(()) } else { Err(Error::Data(format!("chain {} is damaged", self.index))) }
    }

    /// Lines 5 to 9 of Algorithm 2.
    pub(super) fn step(&mut self, learner: &dyn Learner, runner: &Runner) -> Result<()> {
        let (run, step) = (self.run, self.steps());
        let asked = run.queries_of(self.index);
        // Separate queries share their seeds, so a query's result does not depend on its place among them.
        let seed = derive_seed(run.settings.seed, "chain", (self.index % run.settings.chains) as u64);
        let lesson = Lesson {
            added: asked.clone().cycle().take(step * asked.len()).collect(),
            targets: match run.outputs {
                Outputs::Classes(count) => Targets::Classes { labels: self.labels.clone(), count },
                Outputs::Numbers(columns) => Targets::Values { values: self.values.clone(), columns },
            },
            asked: asked.clone(),
            seed: derive_seed(seed, "training", step as u64),
        };
        let forecast = learner.train(&lesson, runner)?;
        let (mean, variance) = forecast.moments(asked.len(), run.outputs)?;
        if step == 0 {
            self.first = variance.as_ref().unwrap_or(&mean).iter().copied().collect();
        }
        let mut generator = stream(seed, "generated targets", step as u64);
        match &forecast {
            Forecast::Classes(_) => self.labels.extend(mean.outer_iter().map(|probabilities| {
                let mut left: f64 = generator.random();
                let possible = probabilities.iter().zip(0..).filter(|(p, _)| **p > 0.0);
                let passed = possible.take_while(|(p, _)| {
                    let reached = left >= 0.0;
                    left -= *p;
                    reached
                });
                passed.last().map_or(0, |(_, label)| label)
            })),
            Forecast::Normal { mean, variance } => {
                let noise = variance.iter().map(|v| v.sqrt() * generator.sample::<f64, _>(StandardNormal));
                self.values.extend(mean.iter().zip(noise).map(|(mean, noise)| mean + noise));
            }
            Forecast::Draws(draws) => {
                for draws in draws.outer_iter() {
                    self.values
                        .extend(draws.column(generator.random_range(0..draws.ncols() as u64) as usize));
                }
            }
        }
        if variance.is_some() {
            self.means.extend(&mean);
        }
        Ok(())
    }
}
