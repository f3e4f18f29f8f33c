//! Chains of stochastic gradient Langevin dynamics over a network's weights.

use igmc_nn::Truth;
use ndarray::{Array2, Axis, s};

use super::rounds::Rounds;
use super::settings::FitSettings;
use super::{Averaged, Fit, plans};
use crate::bayes::{
    ChainReport, NetworkTarget, Prior, Sampler, SgldSettings, effective_sample_size, r_hat, sample,
};
use crate::data::thinned;
use crate::learners::network::Members;
use crate::problem::Problem;
use crate::random::derive_seed;
use crate::{Result, Runner};

/// The training rows whose predictions the diagnostics follow.
const WATCHED_ROWS: usize = 64;

pub(super) fn fit(problem: &Problem, settings: &FitSettings, runner: &Runner) -> Result<Fit<Averaged>> {
    let (rounds, plan) = (Rounds::new(problem, 3)?, plans::warm_start(problem, "sgld", runner)?);
    let (rows, sampler) = (problem.data.rows(), settings.sampler.unwrap_or(Sampler::Cyclical));
    let chains = problem.choices.members.unwrap_or(4);
    let batch = match sampler {
        Sampler::Corrected => rows,
        _ => (rows / 32).clamp(64, if problem.is_image() { 128 } else { 512 }),
    };
    let usual = if problem.is_image() {
        plan.recipe.epochs * rows.div_ceil(batch)
    } else {
        let affordable = 6_000_000_000 / (batch.min(rows) * (plan.network.work_per_row() + 300)) as u64;
        (affordable as usize).clamp(4000, 250_000).max(20 * rows / batch)
    };
    let steps = plans::steps(problem, batch, usual);
    let draws = (plans::affordable_draws(&plan, if problem.is_image() { 32 } else { 192 }) / chains).max(4);

    let starts = rounds.train(problem, &plan, chains, runner)?;
    let fits = starts.iter().zip(&rounds.training).enumerate().map(|(round, (starts, rows))| {
        // Pilots only calibrate, which needs less care.
        let steps = if round + 1 < rounds.training.len() { (steps / 4).max(steps.min(2000)) } else { steps };
        let seed = derive_seed(problem.choices.seed, "sgld", round as u64);
        let settings =
            SgldSettings { sampler, chains, steps, draws, batch: Some(batch), seed, ..Default::default() };
        run(problem, starts, rows, &settings, runner)
    });
    Averaged::kept(problem, &rounds, fits.collect::<Result<_>>()?, runner)
}

fn run(
    problem: &Problem,
    starts: &Members,
    rows: &[usize],
    settings: &SgldSettings,
    runner: &Runner,
) -> Result<Averaged> {
    let (plan, starts) = (starts.plan(), starts.parameters());
    let scales = Prior::new(&plan.network).deviations(&starts[0]);
    let samples = sample(
        &|| Box::new(NetworkTarget::new(&plan.network, problem.examples(), rows)),
        starts,
        &scales,
        settings,
        runner,
    )?;
    let draws = samples.draws.rows().into_iter().map(|draw| draw.iter().map(|&value| value as f32).collect());
    let fit = Averaged::weighted(
        Members::new(plan.clone(), draws.collect()),
        samples.weights.iter().copied().collect(),
    );

    let (chains, length) = samples.weights.dim();
    let (r_hats, sizes) = diagnose(problem, &fit, rows, chains);
    let first_step = |report: &ChainReport| match report {
        ChainReport::Sampled { first_step, .. } => Some(*first_step),
        _ => None,
    };
    let (sampler, steps) = (format!("{:?}", settings.sampler).to_lowercase(), settings.steps);
    let mut fit = fit
        .warm_started()
        .noting("sampler", format!("{sampler}, {steps} steps a chain"))
        .noting("draws", format!("{length} from each of {chains} chains"))
        .noting("sampling from step", samples.chains.iter().filter_map(first_step).max().unwrap_or(0));
    let mut warnings = samples.failures();
    if let (Some(worst), Some(fewest)) = (r_hats.last(), sizes.first()) {
        let (r_hat, size) = (r_hats[r_hats.len() / 2], sizes[sizes.len() / 2]);
        fit = fit
            .noting("R-hat of predictions", format!("median {r_hat:.2}, worst {worst:.2}"))
            .noting("effective draws", format!("median {size:.0}, fewest {fewest:.0}"));
        if r_hat > 1.1 {
            warnings
                .push("the chains have not mixed, so they act as an ensemble; more epochs may help".into());
        }
    }
    Ok(if warnings.is_empty() { fit } else { fit.noting("warning", warnings.join("; ")) })
}

/// The sorted R-hats and effective sizes of some rows' predictions: each mean, or the margin of the true class.
///
/// The weights themselves never agree between chains, since reordering hidden units changes nothing.
fn diagnose(problem: &Problem, fit: &Averaged, rows: &[usize], chains: usize) -> (Vec<f64>, Vec<f64>) {
    let rows = thinned(rows, WATCHED_ROWS);
    let (outputs, width) =
        (fit.outputs(problem.data.features.select(&rows).values()), fit.members.plan().network.outputs());
    let (mut r_hats, mut sizes) = (Vec::new(), Vec::new());
    for (outputs, &row) in outputs.chunks(outputs.len() / rows.len()).zip(&rows) {
        let draws = outputs.len() / width;
        let outputs =
            Array2::from_shape_fn((width, draws), |(output, draw)| f64::from(outputs[output * draws + draw]));
        let watched = match problem.examples().truth {
            Truth::Classes(labels) => (&outputs.row(labels[row] as usize)
                - outputs.sum_axis(Axis(0)) / width as f64)
                .insert_axis(Axis(0)),
            Truth::Values(_) => outputs.slice_move(s![..width / 2, ..]),
        };
        for draws in watched.rows() {
            let by_chain =
                draws.to_shape((chains, draws.len() / chains)).expect("the chains are equally long");
            r_hats.extend(r_hat(by_chain.view()));
            sizes.extend(effective_sample_size(by_chain.view()));
        }
    }
    r_hats.sort_by(f64::total_cmp);
    sizes.sort_by(f64::total_cmp);
    (r_hats, sizes)
}
