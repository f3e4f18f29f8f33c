//! Training in other processes, to the same result.

use igmc_nn::Examples;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::{Job, Result, Runner};

/// One network to train. It holds no data, since many orders share theirs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub(super) plan: Plan,
    pub(super) rows: Vec<usize>,
    pub(super) seed: u64,
}

impl Order {
    /// The trained parameters, given the examples that came with the order.
    pub fn fulfil(self, examples: Examples, runner: &Runner) -> Result<Vec<f32>> {
        let job = runner.job("training", self.plan.recipe.steps(self.rows.len()) as u64);
        self.plan.train_here(examples, self.rows, self.seed, &job)
    }
}

/// Whatever trains networks in place of a [`Runner`]'s own threads.
pub trait Workers: Send + Sync {
    /// Has [`Order::fulfil`] called somewhere, and waits for it. Advancing `job` by 0 shows whether to stop.
    fn train(&self, examples: Examples, order: &Order, job: &Job) -> Result<Vec<f32>>;
}
