//! Bayes by backprop (Blundell, Cornebise, Kavukcuoglu and Wierstra 2015): a mean-field normal over the weights.

use igmc_nn::Noise;

use super::rounds::Rounds;
use super::settings::FitSettings;
use super::{Averaged, Fit, plans};
use crate::bayes::{Elbo, MeanField, NetworkTarget, Prior, ViSettings, approximate};
use crate::learners::LearnerKind;
use crate::learners::network::{Members, Plan};
use crate::prediction::Raw;
use crate::problem::Problem;
use crate::random::derive_seed;
use crate::stack::Stack;
use crate::{Job, Result, Runner};

/// With more weights a row than this, the best mean field prunes them all and predicts a constant. The
/// likelihood then counts more than once, by just enough to bring the ratio back.
const MOST_WEIGHTS_PER_ROW: f64 = 2.0;
/// Too much was pruned all the same if half of the warm start's gain over a constant is lost on held-out rows.
/// That allowance, in nats a row, is kept within these bounds.
const PRUNED: (f64, f64) = (0.03, 0.2);

pub(super) fn fit(problem: &Problem, _: &FitSettings, runner: &Runner) -> Result<Fit<Averaged>> {
    let (rounds, plan) = (Rounds::new(problem, 3)?, plans::warm_start(problem, "vi", runner)?);
    let (settings, starts) = (settings(problem, &plan), rounds.train(problem, &plan, 1, runner)?);
    let fit_all = |weight: f64| {
        let job = runner.job("fitting the posterior", (starts.len() * settings.steps) as u64);
        runner.map(starts.len(), |round| {
            let seed = derive_seed(problem.choices.seed, "vi", round as u64);
            run(
                problem,
                &starts[round],
                &rounds.training[round],
                weight,
                &ViSettings { seed, ..settings },
                &job,
            )
        })
    };
    let ratio = plan.network.parameter_count() as f64 / problem.data.rows() as f64;
    let weight = (ratio / MOST_WEIGHTS_PER_ROW).max(1.0);
    let mut fits = fit_all(weight)?;
    if !rounds.held_out.is_empty() {
        let loss = |pilots: &[Averaged]| Averaged::held_out_loss(problem, &rounds, pilots, runner);
        let warm = loss(&Vec::from_iter(starts.iter().cloned().map(Averaged::new)))?;
        let gain = constant_loss(problem, &rounds, runner)? - warm;
        let (bar, mut least) = (warm + (gain / 2.0).clamp(PRUNED.0, PRUNED.1), loss(&fits)?);
        for factor in [2.0, 4.0, 8.0] {
            if least <= bar {
                break;
            }
            let retried = fit_all(factor * weight)?;
            let retried_loss = loss(&retried)?;
            if retried_loss < least {
                (fits, least) = (retried, retried_loss);
            }
        }
    }
    Averaged::kept(problem, &rounds, fits, runner)
}

/// The held-out loss of a model that ignores its inputs.
fn constant_loss(problem: &Problem, rounds: &Rounds, runner: &Runner) -> Result<f64> {
    let rows = rounds.held_out.concat();
    let stack = Stack::fit(problem, &rounds.folds, &[LearnerKind::Constant], runner)?;
    let mean = stack.pooled(&[0], &problem.data.features.select(&rows)).mean;
    Ok(problem
        .held_out_loss(&if stack.classes { Raw::probabilities(mean) } else { Raw::means(&mean) }, &rows))
}

fn settings(problem: &Problem, plan: &Plan) -> ViSettings {
    let (rows, batch) = (problem.data.rows(), plan.recipe.batch);
    let usual = if problem.is_image() {
        3 * plan.recipe.steps(rows)
    } else {
        let affordable = 5_000_000_000 / (batch * (plan.network.work_per_row() + 500)) as u64;
        (affordable as usize).clamp(4000, 40_000).max(20 * rows / batch)
    };
    // Weights with many inputs are small, and Adam's steps must be small beside them.
    let widest = plan.network.blocks().iter().map(|block| block.fan_in).max().unwrap_or(1);
    let learning_rate = (0.8 / widest as f64).clamp(0.003, 0.015);
    ViSettings {
        steps: plans::steps(problem, batch, usual),
        batch: Some(batch),
        learning_rate,
        ..ViSettings::default()
    }
}

/// One fit, in which each of `rows` counts `weight` times.
fn run(
    problem: &Problem,
    start: &Members,
    rows: &[usize],
    weight: f64,
    settings: &ViSettings,
    job: &Job,
) -> Result<Averaged> {
    let (plan, mean) = (start.plan(), &start.parameters()[0]);
    let mut target =
        NetworkTarget::new(&plan.network, problem.examples(), rows).with_likelihood_weight(weight as f32);
    let sd = Vec::from_iter(Prior::new(&plan.network).deviations(mean).iter().map(|prior| 0.01 * prior));
    let field = approximate(&mut target, mean, &sd, settings, job)?;
    let elbo = Elbo { likelihood_cost: field.elbo.likelihood_cost / weight, ..field.elbo };
    let draws = plans::affordable_draws(plan, if problem.is_image() { 32 } else { 128 });
    let fit = Averaged::new(Members::new(plan.clone(), mirrored_draws(&field, draws, settings.seed)))
        .warm_started()
        .noting("variational steps", settings.steps)
        .noting("ELBO", format!("{:.1}", elbo.value()))
        .noting("likelihood cost", format!("{:.1}", elbo.likelihood_cost))
        .noting("complexity cost", format!("{:.1}", elbo.complexity_cost))
        .noting("likelihood weight", format!("{weight:.2}"));
    Ok(if field.settled {
        fit
    } else {
        fit.noting("warning", "the bound was still rising; give more epochs")
    })
}

/// Draws in pairs μ ± σε, whose average has no first-order Monte Carlo error.
fn mirrored_draws(field: &MeanField, count: usize, seed: u64) -> Vec<Vec<f32>> {
    let (mut noise, mut normals) = (Noise::new(derive_seed(seed, "draws", 0)), vec![0.0; field.mean.len()]);
    let pair = |_| {
        noise.fill_normal(&mut normals);
        [1.0, -1.0].map(|sign: f32| {
            let entries = field.mean.iter().zip(&field.sd).zip(&normals);
            entries.map(|((&mean, &sd), normal)| mean as f32 + sign * sd as f32 * normal).collect()
        })
    };
    (0..count / 2).flat_map(pair).collect()
}
