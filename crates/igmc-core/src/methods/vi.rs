//! Bayes by backprop (Blundell, Cornebise, Kavukcuoglu and Wierstra 2015): a mean-field normal over the weights.

use igmc_nn::Noise;

use super::rounds::{Rounds, is_image};
use super::{Averaged, Fit, plans};
use crate::bayes::{Elbo, MeanField, NetworkTarget, Prior, ViSettings, approximate};
use crate::random::derive_seed;
use crate::training::{Members, Problem};
use crate::{Result, Runner};

/// With more weights a row than this, the best mean field prunes them all and predicts a constant. The
/// likelihood then counts more than once, by just enough to bring the ratio back.
const MOST_WEIGHTS_PER_ROW: f64 = 2.0;

pub(super) fn fit(problem: &Problem, runner: &Runner) -> Result<Fit<Averaged>> {
    let (rounds, plan) = (Rounds::new(problem, 3)?, plans::warm_start(problem, "vi", runner)?);
    let (network, rows, batch) = (&plan.network, problem.data.rows(), plan.recipe.batch);
    let usual = if is_image(problem) {
        3 * plan.recipe.steps(rows)
    } else {
        let affordable = 5_000_000_000 / (batch * (network.work_per_row() + 500)) as u64;
        (affordable as usize).clamp(4000, 40_000).max(20 * rows / batch)
    };
    let steps = plans::steps(problem, batch, usual);
    // Weights with many inputs are small, and Adam's steps must be small beside them.
    let widest = network.blocks().iter().map(|block| block.fan_in).max().unwrap_or(1);
    let learning_rate = (0.8 / widest as f64).clamp(0.003, 0.015);
    let draws = plans::affordable_draws(&plan, if is_image(problem) { 32 } else { 128 });

    let starts = rounds.train(problem, &plan, 1, runner)?;
    let job = runner.job("fitting the posterior", (starts.len() * steps) as u64);
    let fits = runner.map(starts.len(), |round| {
        let (rows, start) = (&rounds.training[round], &starts[round].parameters()[0]);
        let weight = (start.len() as f64 / rows.len() as f64 / MOST_WEIGHTS_PER_ROW).max(1.0);
        let mut target =
            NetworkTarget::new(network, problem.examples(), rows).with_likelihood_weight(weight as f32);
        let sd = Vec::from_iter(Prior::new(network).deviations(start).iter().map(|prior| 0.01 * prior));
        let seed = derive_seed(problem.settings.seed, "vi", round as u64);
        let settings = ViSettings { steps, batch: Some(batch), learning_rate, seed, whiten: false };
        let field = approximate(&mut target, start, &sd, &settings, &job)?;
        let elbo = Elbo { likelihood_cost: field.elbo.likelihood_cost / weight, ..field.elbo };
        let fit = Averaged::new(Members::new(plan.clone(), mirrored_draws(&field, draws, seed)))
            .warm_started()
            .noting("variational steps", steps)
            .noting("ELBO", format!("{:.1}", elbo.value()))
            .noting("likelihood cost", format!("{:.1}", elbo.likelihood_cost))
            .noting("complexity cost", format!("{:.1}", elbo.complexity_cost))
            .noting("likelihood weight", format!("{weight:.2}"));
        Ok(if field.settled {
            fit
        } else {
            fit.noting("warning", "the bound was still rising; give more epochs")
        })
    })?;
    drop(job);
    Averaged::calibrated(problem, &rounds, fits, runner)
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
