//! The networks and training that the baseline methods start from.

use igmc_nn::Layer;

use crate::folds::Folds;
use crate::learners::network::Plan;
use crate::problem::Problem;
use crate::{Error, Result, Runner};

/// The default method's plan. Large sets of images get fewer epochs, since these methods train more often.
pub(super) fn usual(problem: &Problem, runner: &Runner) -> Result<Plan> {
    let mut plan = Plan::choose(problem, &Folds::usual(problem)?, &[], runner)?.plan().clone();
    if problem.is_image() && !problem.choices.paper && problem.choices.epochs.is_none() {
        plan.recipe.epochs = plan.recipe.epochs.min((150_000 / problem.data.rows()).max(3));
    }
    Ok(plan)
}

/// The layers of `plan` before its output layer.
pub(super) fn hidden(plan: &Plan) -> &[Layer] {
    plan.network.layers().split_last().map_or(&[], |(_, hidden)| hidden)
}

/// A table's plan with the given layers, or else `hidden`, and about `steps` steps.
pub(super) fn for_table(problem: &Problem, hidden: Vec<Layer>, steps: usize) -> Result<Plan> {
    let (rows, hidden) = (problem.data.rows(), problem.given_layers()?.unwrap_or(hidden));
    let mut recipe = Plan::table_recipe(rows, 1);
    recipe.epochs = steps.div_ceil(recipe.steps(rows));
    if hidden.is_empty() {
        (recipe.learning_rate, recipe.weight_decay) = (0.05, 0.0);
    }
    Ok(Plan { network: problem.network(&hidden)?, head: problem.head(0.5), recipe })
}

/// A short training that brings a network near its posterior, for `method` to go on from.
///
/// The default network is small: in a large one, chains do not mix and a mean field ignores the data.
pub(super) fn warm_start(problem: &Problem, method: &str, runner: &Runner) -> Result<Plan> {
    let (settings, rows) = (&problem.choices, problem.data.rows());
    let mut plan = if problem.is_image() || settings.paper {
        usual(problem, runner)?
    } else {
        let depth = if rows < 2000 { 1 } else { 2 };
        for_table(problem, [Layer::Dense { units: 48 }, Layer::Silu].repeat(depth), (rows / 16).max(1000))?
    };
    if problem.is_image() && !settings.paper && settings.net.is_none() {
        let narrow = |&layer: &Layer| match layer {
            Layer::Conv { kernel, stride, padding, .. } => {
                Layer::Conv { channels: 16, kernel, stride, padding }
            }
            Layer::Dense { .. } => Layer::Dense { units: 64 },
            other => other,
        };
        plan.network = problem.network(&Vec::from_iter(hidden(&plan).iter().map(narrow)))?;
    }
    if plan.network.has_dropout() {
        return Err(Error::Setting(format!(
            "{method} needs an exact likelihood, so its network cannot have dropout; remove that layer"
        )));
    }
    Ok(plan)
}

/// The steps of a method's own stage: the epochs given, or else `usual`, with a floor that its schedule needs.
pub(super) fn steps(problem: &Problem, batch: usize, usual: usize) -> usize {
    let given =
        problem.choices.epochs.map(|epochs| epochs.saturating_mul(problem.data.rows().div_ceil(batch)));
    given.unwrap_or(usual).clamp(200, 1_000_000_000)
}

/// `wanted` draws of a network's weights, or fewer if they would make the model very large.
pub(super) fn affordable_draws(plan: &Plan, wanted: usize) -> usize {
    (10_000_000 / plan.network.parameter_count()).clamp(8.min(wanted), wanted)
}
