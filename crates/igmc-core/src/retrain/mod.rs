//! Algorithm 2 of Zhang (2023) as printed, and an audit of the closed form against real retraining.
//!
//! A chain trains a [`Learner`] from scratch, draws a target at the query, adds it to the data, and starts again.
//! A [`Run`] numbers the chains, so that they can be run anywhere and in any order, and summarises them.

mod audit;
mod chain;
mod deep;
mod learner;
mod model;
mod run;
mod summary;

pub use self::audit::{Audit, AuditSettings, Trial, Verdict, audit, probabilities_after};
pub use self::chain::Chain;
pub use self::deep::DeepLearner;
pub use self::learner::{Forecast, Learner, Lesson, Outputs};
pub use self::model::ModelLearner;
pub use self::run::{RetrainSettings, Run};
pub use self::summary::Retrained;
use crate::{Result, Runner};

/// Runs every chain on the runner's threads.
pub fn retrain(learner: &dyn Learner, settings: &RetrainSettings, runner: &Runner) -> Result<Retrained> {
    Run::new(learner.queries(), learner.outputs(), settings)?.complete(
        learner,
        Vec::new(),
        &|_| Ok(()),
        runner,
    )
}
