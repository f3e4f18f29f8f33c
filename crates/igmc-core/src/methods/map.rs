//! The maximum a posteriori point: SGD with momentum on the log likelihood plus the log of a prior N(0, I/δ).

use igmc_nn::{Layer, Recipe, Rule};

use super::rounds::Rounds;
use super::settings::FitSettings;
use super::{Averaged, Fit, plans};
use crate::learners::network::Plan;
use crate::problem::Problem;
use crate::{Result, Runner};

/// The values of δ to choose from.
const PRECISIONS: [f32; 7] = [0.1, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0];

pub(super) fn fit(problem: &Problem, _: &FitSettings, runner: &Runner) -> Result<Fit<Averaged>> {
    let (rounds, rows) = (Rounds::new(problem, 4)?, problem.data.rows());
    let plan = if problem.choices.paper {
        Plan::paper(problem)?
    } else {
        let mut start = if problem.is_image() {
            plans::usual(problem, runner)?
        } else {
            let steps = (100.0 * (rows as f64).sqrt()) as usize;
            plans::for_table(problem, [Layer::Dense { units: 64 }, Layer::Silu].repeat(2), steps)?
        };
        start.recipe.epochs = problem.choices.epochs.unwrap_or(start.recipe.epochs);
        let with_prior = |precision: f32| {
            // The engine's loss is a mean over rows, and the prior enters once.
            let (rule, weight_decay) = (Rule::Sgd { momentum: 0.9 }, precision / rows as f32);
            let recipe = Recipe { rule, learning_rate: 0.04, weight_decay, clip: Some(1.0), ..start.recipe };
            Plan { network: start.network.clone(), head: problem.head(0.0), recipe }
        };
        // On a handful of rows the strongest priors would make the decay overshoot.
        let mut ladder =
            Vec::from_iter(PRECISIONS.into_iter().filter(|&value| value <= rows as f32).map(with_prior));
        ladder.swap_remove(rounds.choose(problem, &ladder, 2, Averaged::new, runner)?)
    };
    let precision = format!("{:.1}", plan.recipe.weight_decay * rows as f32);
    let fits = rounds.train(problem, &plan, 1, runner)?.into_iter().map(|point| {
        Averaged::new(point)
            .noting("prior precision", &precision)
            .noting("epistemic part", "none: a point estimate cannot know it")
    });
    Averaged::kept(problem, &rounds, fits.collect(), runner)
}
