//! The forms without a Metropolis–Hastings test, which keep their draws only in the Langevin phase.
//!
//! Plain steps fall as (1 + t/b)^−0.55, which meets the Robbins–Monro conditions. Cyclical steps (Zhang,
//! Li, Zhang, Chen and Wilson 2020) fall along a cosine and then rest at a twentieth of their peak, where the
//! draws are taken; their preconditioner is the inverse diagonal curvature.

use std::f64::consts::PI;

use fearless_simd::dispatch;
use igmc_nn::simd_level;

use super::chain::{Chain, is_due};
use super::gauge::{Gauge, WINDOW};
use super::samples::{ChainReport, Outcome};
use super::{Sampler, SgldSettings};
use crate::Result;

/// The Langevin phase begins where the gauge's α falls below this.
const LANGEVIN_RATIO: f64 = 0.1;
/// The gauge sees one gradient in this many, which makes its cost negligible.
const GAUGE_STRIDE: usize = 4;
const CYCLES: usize = 10;

pub(super) fn run(mut chain: Chain) -> Result<Outcome> {
    let settings = chain.settings;
    let cyclical = settings.sampler == Sampler::Cyclical;
    // The cyclical form rides out a sudden cliff. At a sound step size the limit is never reached.
    let (peak_ratio, most_drift) = if cyclical { (1.0, 4.0) } else { (0.15, f32::INFINITY) };
    let widest = chain.scales.clone();
    let mut gauge = Gauge::new(chain.dimension);
    // Before moving: learn the preconditioner, then the worst direction, then its size.
    for seen in 1..=3 * WINDOW {
        chain.evaluate()?;
        match gauge.observe(&chain.gradient, &chain.scales) {
            Some(_) if cyclical && seen == WINDOW => precondition(&mut chain, &gauge, &widest),
            Some(reading) if seen == 3 * WINDOW => gauge.largest = gauge.largest.max(reading),
            _ => {}
        }
    }

    // Where the prior alone holds the weights, a step ε raises their variance by a share of about ε²/4. A prior that
    // learns its scale takes back only about 4ε/dimension, so a longer step must not add up to much over the run.
    let longest = (8.0 / chain.dimension as f64).max(2.0 / (settings.steps as f64).sqrt());
    let schedule = Schedule::new(settings);
    let (mut peak, mut step_size) = (0.0, 0.0);
    let (mut first_step, mut langevin, mut eligible) = (None, false, 0);
    for step in 0..settings.steps {
        if !chain.evaluate()?.is_finite() {
            return Ok(chain.finish(ChainReport::Diverged { step }));
        }
        let warming = step < settings.warm_up();
        if step.is_multiple_of(GAUGE_STRIDE)
            && let Some(reading) = gauge.observe(&chain.gradient, &chain.scales)
        {
            gauge.smooth(reading, if warming { 0.3 } else { 0.05 });
            // A preconditioner that followed the position would bias the draws, so it rests within a cycle.
            if cyclical && (warming || step % schedule.cycle < WINDOW * GAUGE_STRIDE) {
                precondition(&mut chain, &gauge, &widest);
            }
        }
        // Weighting each draw by its step size undoes the effect of steps that follow the gauge.
        let unit = 4.0 * settings.temperature / gauge.largest;
        if warming || cyclical {
            peak = settings.step_size.unwrap_or((peak_ratio * unit).min(longest));
        }
        let (fraction, sampling) = schedule.at(step);
        step_size = peak * fraction;
        langevin = sampling && (langevin || step_size / unit <= LANGEVIN_RATIO);
        chain.step(step_size, most_drift);
        if langevin && is_due(eligible, schedule.eligible, settings.draws) {
            chain.keep(step_size);
        }
        first_step = first_step.or(langevin.then_some(step));
        eligible += usize::from(sampling);
    }
    let report = match first_step {
        Some(first_step) if 4 * chain.kept() >= settings.draws.min(schedule.eligible) => {
            ChainReport::Sampled { first_step, step_size, acceptance: None }
        }
        _ => ChainReport::StepsTooLarge,
    };
    Ok(chain.finish(report))
}

/// At equilibrium a batch gradient's mean square is about N/n times the diagonal of the curvature.
fn precondition(chain: &mut Chain, gauge: &Gauge, widest: &[f32]) {
    let to_curvature = (chain.batches_per_pass * chain.settings.temperature as f32).recip();
    dispatch!(simd_level(), _ => for ((scale, mean_square), widest) in chain.scales.iter_mut().zip(gauge.mean_squares.iter()).zip(widest) {
        *scale = widest / (1.0 + to_curvature * mean_square * widest * widest).sqrt();
    });
}

struct Schedule {
    cyclical: bool,
    warm_up: usize,
    cycle: usize,
    /// Steps in the falling part of a cycle.
    falling: usize,
    /// Steps at which a draw may be kept.
    eligible: usize,
}

impl Schedule {
    fn new(settings: &SgldSettings) -> Self {
        let (cyclical, warm_up) = (settings.sampler == Sampler::Cyclical, settings.warm_up());
        let cycle = settings.steps / CYCLES;
        let mut schedule = Self { cyclical, warm_up, cycle, falling: cycle * 7 / 10, eligible: 0 };
        schedule.eligible = (0..settings.steps).filter(|&step| schedule.is_sampling(step)).count();
        schedule
    }

    fn is_sampling(&self, step: usize) -> bool {
        step >= self.warm_up && (!self.cyclical || step % self.cycle >= self.falling)
    }

    /// The step size as a fraction of its peak, and whether a draw may be kept.
    fn at(&self, step: usize) -> (f64, bool) {
        let fraction = if step < self.warm_up {
            1.0
        } else if self.cyclical {
            let fallen = ((step % self.cycle) as f64 / self.falling as f64).min(1.0);
            0.05 + 0.95 * 0.5 * (1.0 + (PI * fallen).cos())
        } else {
            (1.0 + (step - self.warm_up) as f64 / self.cycle as f64).powf(-0.55)
        };
        (fraction, self.is_sampling(step))
    }
}
