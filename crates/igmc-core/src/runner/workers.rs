//! The training of one network, here or in another process, to the same result.

use igmc_nn::{Examples, Head, Network, Recipe, Trainer};
use serde::{Deserialize, Serialize};

use super::{Job, Runner};
use crate::Result;

/// The multiplications between two reports of progress.
const WORK_PER_REPORT: usize = 20_000_000;

/// One network to train. It holds no data, since many orders share theirs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub(crate) network: Network,
    pub(crate) head: Head,
    pub(crate) recipe: Recipe,
    pub(crate) rows: Vec<usize>,
    pub(crate) seed: u64,
}

impl Order {
    /// The trained parameters, given the examples that came with the order.
    pub fn fulfil(self, examples: Examples, runner: &Runner) -> Result<Vec<f32>> {
        let job = runner.job("training", self.steps());
        self.train_here(examples, &job)
    }

    /// The same on the job's workers, if it has any. It advances `job` by the recipe's steps.
    pub(crate) fn place(self, examples: Examples, job: &Job) -> Result<Vec<f32>> {
        let Some(workers) = &job.runner.workers else { return self.train_here(examples, job) };
        let parameters = workers.train(examples, &self, job)?;
        job.advance(self.steps()).map(|()| parameters)
    }

    fn steps(&self) -> u64 {
        self.recipe.steps(self.rows.len()) as u64
    }

    fn train_here(self, examples: Examples, job: &Job) -> Result<Vec<f32>> {
        let Self { network, head, recipe, rows, seed } = self;
        let mut trainer = Trainer::new(&network, head, recipe, examples, rows, seed);
        let steps_per_report = (WORK_PER_REPORT / (recipe.batch * network.work_per_row())).max(1);
        while trainer.steps_left() > 0 {
            let steps = trainer.steps_left().min(steps_per_report);
            (0..steps).try_for_each(|_| trainer.step().map(drop))?;
            job.advance(steps as u64)?;
        }
        Ok(trainer.into_parameters())
    }
}

/// Whatever trains networks in place of a [`Runner`]'s own threads.
pub trait Workers: Send + Sync {
    /// Has [`Order::fulfil`] called somewhere, and waits for it. Advancing `job` by 0 shows whether to stop.
    fn train(&self, examples: Examples, order: &Order, job: &Job) -> Result<Vec<f32>>;
}
