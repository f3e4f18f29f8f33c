//! Networks trained by one plan from different seeds and folds.

use std::sync::OnceLock;

use igmc_nn::{Head, Masks, Network, Pass, Reach, Weights, gaussian_scale, softmax};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::data::Features;
use crate::folds::{Assignment, Folds};
use crate::learners::{Learner, Trained};
use crate::problem::Problem;
use crate::{Result, Runner};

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

    pub(crate) fn has_classes(&self) -> bool {
        self.plan.head == Head::Softmax
    }

    /// The number of classes or targets.
    pub(crate) fn outputs(&self) -> usize {
        self.plan.network.outputs() / if self.has_classes() { 1 } else { 2 }
    }

    /// The row × output values of each member in `who`. They share one pass, which for a few rows costs more to make
    /// than to run.
    pub(crate) fn forward(
        &self,
        who: impl ExactSizeIterator<Item = usize>,
        inputs: &[f32],
    ) -> impl ExactSizeIterator<Item = Vec<f32>> {
        let rows = inputs.chunks(self.plan.network.input().size());
        let mut pass = pass_for(&self.plan.network, rows.len());
        who.map(move |member| outputs_through(&mut pass, &self.weights()[member], rows.clone(), Masks::Off))
    }
}

impl Learner for Members {
    fn fit(problem: &Problem, folds: &Folds, rivals: &[Trained], runner: &Runner) -> Result<Option<Self>> {
        let mut members = Plan::choose(problem, folds, rivals, runner)?;
        let lacking = folds.assignments(members.members()..folds.covering());
        members.train(problem, &lacking, runner).map(|()| Some(members))
    }

    fn train(&mut self, problem: &Problem, assignments: &[Assignment], runner: &Runner) -> Result<()> {
        let steps = assignments.iter().map(|one| self.plan.recipe.steps(one.rows.len()) as u64).sum();
        let job = runner.job("training", steps);
        let trained =
            runner.map(assignments.len(), |at| self.plan.train(problem, assignments[at].clone(), &job))?;
        self.parameters.extend(trained);
        self.weights = OnceLock::new();
        Ok(())
    }

    fn untrained(&self) -> Self {
        Self::new(self.plan.clone(), Vec::new())
    }

    fn is_costly(&self, rows: usize) -> bool {
        rows >= super::search::MANY_ROWS && self.plan.is_costly(rows)
    }

    fn members(&self) -> usize {
        self.parameters.len()
    }

    fn predict(&self, who: &[usize], rows: &Features) -> Vec<Array2<f64>> {
        let (width, targets) = (self.plan.network.outputs(), self.outputs());
        let read = |outputs: Vec<f32>| {
            let mut values = vec![0.0; outputs.len()];
            for (outputs, values) in outputs.chunks(width).zip(values.chunks_mut(width)) {
                if self.has_classes() {
                    softmax(outputs, values);
                } else {
                    for (at, (value, &output)) in values.iter_mut().zip(outputs).enumerate() {
                        *value = if at < targets {
                            output.into()
                        } else {
                            f64::from(gaussian_scale(output)).powi(2)
                        };
                    }
                }
            }
            Array2::from_shape_vec((rows.rows(), width), values).expect("each row has each output")
        };
        self.forward(who.iter().copied(), rows.values()).map(read).collect()
    }

    fn facts(&self) -> Vec<(String, String)> {
        self.plan.facts()
    }

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        let network = &self.plan.network;
        let sound = |flat: &Vec<f32>| {
            flat.len() == network.parameter_count() && flat.iter().all(|value| value.is_finite())
        };
        (network.input(), self.has_classes()) == (rows.shape(), classes)
            && network.outputs() == outputs * if classes { 1 } else { 2 }
            && network.outputs() > 1
            && self.plan.recipe.batch > 0
            && self.parameters.iter().all(sound)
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
