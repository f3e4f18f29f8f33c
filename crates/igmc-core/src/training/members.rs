//! Networks trained by one plan from different seeds and folds.

use std::ops::Range;
use std::sync::OnceLock;

use igmc_nn::{Masks, Network, Pass, Reach, Weights};
use serde::{Deserialize, Serialize};

use super::{Folds, Plan, Problem};
use crate::data::Features;
use crate::{Error, Job, Result, Runner};

/// The trained networks of an ensemble.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Members {
    plan: Plan,
    parameters: Vec<Vec<f32>>,
    #[serde(skip)]
    weights: OnceLock<Vec<Weights>>,
}

impl Members {
    /// Networks that are already trained.
    pub fn new(plan: Plan, parameters: Vec<Vec<f32>>) -> Self {
        Self { plan, parameters, weights: OnceLock::new() }
    }

    /// Trains every member of `folds`.
    pub fn train(problem: &Problem, plan: Plan, folds: &Folds, runner: &Runner) -> Result<Self> {
        let job = runner.job("training", Self::steps(&plan, folds, folds.members()));
        Self::train_some(problem, plan, folds, folds.members(), &job, runner)
    }

    pub(super) fn steps(plan: &Plan, folds: &Folds, count: usize) -> u64 {
        (0..count).map(|member| plan.recipe.steps(folds.training_rows(member).len()) as u64).sum()
    }

    pub(super) fn train_some(
        problem: &Problem,
        plan: Plan,
        folds: &Folds,
        count: usize,
        job: &Job,
        runner: &Runner,
    ) -> Result<Self> {
        let seed = |member| Plan::member_seed(problem.settings.seed, member);
        let parameters = runner
            .map(count, |member| plan.train(problem, folds.training_rows(member), seed(member), job))?;
        Ok(Self::new(plan, parameters))
    }

    /// How they were trained.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Each member's parameters.
    pub fn parameters(&self) -> &[Vec<f32>] {
        &self.parameters
    }

    /// Each member's weights, laid out on first use.
    pub fn weights(&self) -> &[Weights] {
        self.weights.get_or_init(|| {
            self.parameters.iter().map(|flat| self.plan.network.weights(flat, Reach::Parameters)).collect()
        })
    }

    /// Fails if what was read from a file does not fit together.
    pub fn check(&self) -> Result<()> {
        let sound = |flat: &Vec<f32>| {
            flat.len() == self.plan.network.parameter_count() && flat.iter().all(|value| value.is_finite())
        };
        if self.parameters.is_empty() || !self.parameters.iter().all(sound) || self.plan.recipe.batch == 0 {
            return Err(Error::Data("the weights do not fit the network".into()));
        }
        Ok(())
    }

    /// Each member's outputs, row × output. They share one pass, which for a few rows costs more to make than to run.
    pub(crate) fn outputs(&self, inputs: &[f32]) -> impl ExactSizeIterator<Item = Vec<f32>> {
        let rows = inputs.chunks(self.plan.network.input().size());
        let mut pass = pass_for(&self.plan.network, rows.len());
        self.weights()
            .iter()
            .map(move |weights| outputs_through(&mut pass, weights, rows.clone(), Masks::Off))
    }

    /// The members and their plan, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        [vec![("members".into(), self.parameters.len().to_string())], self.plan.facts()].concat()
    }
}

/// One network's outputs, row × output, on the calling thread.
pub fn outputs_of<'a>(
    weights: &Weights,
    rows: impl ExactSizeIterator<Item = &'a [f32]>,
    masks: Masks,
) -> Vec<f32> {
    outputs_through(&mut pass_for(weights.network(), rows.len()), weights, rows, masks)
}

fn pass_for(network: &Network, rows: usize) -> Pass {
    Pass::new(network, Pass::comfortable_rows(network).min(rows.max(1)))
}

fn outputs_through<'a>(
    pass: &mut Pass,
    weights: &Weights,
    mut rows: impl ExactSizeIterator<Item = &'a [f32]>,
    masks: Masks,
) -> Vec<f32> {
    let (capacity, mut outputs) =
        (pass.capacity(), Vec::with_capacity(rows.len() * weights.network().outputs()));
    for _ in 0..rows.len().div_ceil(capacity) {
        outputs.extend_from_slice(pass.forward(weights, rows.by_ref().take(capacity), masks));
    }
    outputs
}

/// Runs `work` on blocks of rows in parallel. A single block runs on the calling thread, which spares one row
/// the wait for another; no rows make one empty block.
pub(crate) fn for_each_block<T: Send>(
    features: &Features,
    runner: &Runner,
    work: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (rows, block) = (features.rows(), if features.shape().is_image() { 128 } else { 512 });
    if rows <= block {
        return Ok(vec![work(0..rows)?]);
    }
    let job = runner.job("predicting", rows as u64);
    runner.map(rows.div_ceil(block), |index| {
        let range = index * block..rows.min((index + 1) * block);
        job.advance(range.len() as u64).and_then(|()| work(range))
    })
}
