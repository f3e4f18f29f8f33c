//! A constant step with the Metropolis–Hastings test, which removes the bias of a finite step.

use igmc_nn::random::stream;
use rand::RngExt;

use super::chain::{Chain, is_due};
use super::samples::{ChainReport, Outcome};
use crate::Result;

/// The rate at which Langevin proposals mix fastest in many dimensions.
const BEST_ACCEPTANCE: f64 = 0.574;

pub(super) fn run(mut chain: Chain) -> Result<Outcome> {
    let settings = chain.settings;
    let (warm_up, sampling) = (settings.warm_up(), settings.steps - settings.warm_up());
    let mut generator = stream(settings.seed, "sgld tests", chain.index);
    let mut height = chain.evaluate()?;
    if !height.is_finite() {
        return Ok(chain.finish(ChainReport::Diverged { step: 0 }));
    }
    let mut step_size = settings.step_size.unwrap_or(1e-3);
    let (mut origin, mut origin_gradient) = (chain.position.clone(), chain.gradient.clone());
    let mut accepted = 0;
    for step in 0..settings.steps {
        chain.step(step_size, f32::INFINITY);
        let proposed_height = chain.evaluate()?;
        let scales = &chain.scales[..chain.dimension];
        let forward = log_proposal(&origin, &origin_gradient, &chain.position, scales, step_size);
        let backward = log_proposal(&chain.position, &chain.gradient, &origin, scales, step_size);
        let log_ratio = (proposed_height - height + backward - forward) / settings.temperature;
        let chance = if log_ratio.is_finite() { log_ratio.exp().min(1.0) } else { 0.0 };
        if generator.random_bool(chance) {
            origin.copy_from_slice(&chain.position);
            origin_gradient.copy_from_slice(&chain.gradient);
            height = proposed_height;
            accepted += usize::from(step >= warm_up);
        } else {
            chain.position.copy_from_slice(&origin);
            chain.gradient.copy_from_slice(&origin_gradient);
        }
        if step < warm_up && settings.step_size.is_none() {
            step_size *= ((chance - BEST_ACCEPTANCE) * (1.0 + step as f64 / 10.0).powf(-0.75)).exp();
        } else if step >= warm_up && is_due(step - warm_up, sampling, settings.draws) {
            chain.keep(step_size);
        }
    }
    let acceptance = accepted as f64 / sampling as f64;
    Ok(chain.finish(if acceptance < 0.01 {
        ChainReport::StepsTooLarge
    } else {
        ChainReport::Sampled { first_step: warm_up, step_size, acceptance: Some(acceptance) }
    }))
}

/// The log density, up to a constant and at temperature 1, of proposing `to` from `from`.
fn log_proposal(from: &[f32], gradient: &[f32], to: &[f32], scales: &[f32], step_size: f64) -> f64 {
    let squares = from.iter().zip(gradient).zip(to).zip(scales).map(|(((from, slope), to), scale)| {
        (f64::from((to - from) / scale) - 0.5 * step_size * f64::from(scale * slope)).powi(2)
    });
    -0.5 * squares.sum::<f64>() / step_size
}
