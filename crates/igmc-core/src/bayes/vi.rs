//! Mean-field Gaussian variational inference by the reparameterisation trick.
//!
//! With θ = μ + σ ⊙ ε and ε ~ N(0, I), Adam lowers the likelihood cost −E_q ln p(D | θ) plus the complexity
//! cost KL(q ‖ prior).

use fearless_simd::{Simd, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::random::{derive_seed, stream};
use igmc_nn::{Batches, Noise, Optimiser, Rule, Schedule, math, simd_level};
use ndarray::{Array1, Array2};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::density::LogDensity;
use super::proper::IMPROPER;
use super::sums::{LANES, sum_of_products};
use super::target::{Estimate, Pace, Target, default_batch};
use super::whiten::{Whitened, Whitening};
use crate::error::check_range;
use crate::{Error, Job, Result, Runner};

/// How to fit a mean-field approximation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ViSettings {
    /// Steps of Adam, each on one draw and one batch.
    pub steps: usize,
    /// Rows a step; chosen from their number if absent.
    pub batch: Option<usize>,
    /// Adam's first rate, which falls to 0 along a cosine.
    pub learning_rate: f64,
    /// Whether to start at a mode and rescale by the curvature there, for up to 256 parameters.
    pub whiten: bool,
    /// The same seed gives the same fit.
    pub seed: u64,
}

impl Default for ViSettings {
    fn default() -> Self {
        Self { steps: 20_000, batch: None, learning_rate: 0.01, whiten: true, seed: 0 }
    }
}

impl ViSettings {
    fn check(&self) -> Result<()> {
        check_range("steps", self.steps, 100..=1_000_000_000)?;
        check_range("batch", self.batch.unwrap_or(1), 1..=1_000_000_000)?;
        check_range("learning_rate", self.learning_rate, 1e-9..=10.0)
    }
}

/// Monte Carlo estimates of the two costs whose sum is minus the evidence lower bound, in nats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Elbo {
    /// −E_q ln p(D | θ), over all rows.
    pub likelihood_cost: f64,
    /// KL(q ‖ prior), over all parameters. It is off by a constant unless the prior is normalised.
    pub complexity_cost: f64,
}

impl Elbo {
    /// The lower bound on ln p(D).
    pub fn value(&self) -> f64 {
        -(self.likelihood_cost + self.complexity_cost)
    }
}

/// Independent normal distributions, one for each parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct MeanField {
    /// Their means.
    pub mean: Array1<f64>,
    /// Their standard deviations, which are too small wherever the posterior has correlations.
    pub sd: Array1<f64>,
    /// How well they fit.
    pub elbo: Elbo,
    /// False if the bound still clearly rises along some mean, so that more steps are needed, or if the
    /// posterior is `improper`.
    pub settled: bool,
    /// Whether the posterior was found to be level for ever in some direction, so that no fit can be right.
    pub improper: bool,
}

impl MeanField {
    /// The reason to distrust this fit, unless it has [`settled`](Self::settled).
    pub fn warning(&self) -> Option<&'static str> {
        let rising = "the evidence lower bound is still rising; run more steps";
        (!self.settled).then_some(if self.improper { IMPROPER } else { rising })
    }

    /// Draw × parameter.
    pub fn draws(&self, count: usize, seed: u64) -> Array2<f64> {
        let mut generator = stream(seed, "mean-field draws", 0);
        Array2::from_shape_fn((count, self.mean.len()), |(_, axis)| {
            self.mean[axis] + self.sd[axis] * generator.sample::<f64, _>(StandardNormal)
        })
    }
}

/// Approximates the posterior of a user's own model, starting the search at `start`.
pub fn vi(
    density: &dyn LogDensity,
    start: &[f64],
    settings: &ViSettings,
    runner: &Runner,
) -> Result<MeanField> {
    settings.check()?;
    let whitening = if settings.whiten { Whitening::Axes } else { Whitening::None };
    let mut target = Whitened::new(density, start, whitening, runner)?;
    let sd = vec![if target.at_mode { 0.5 } else { 0.01 }; start.len()];
    let job = runner.job("fitting", settings.steps as u64);
    let mut fit = approximate(&mut target, &vec![0.0; start.len()], &sd, settings, &job)?;
    fit.mean = Array1::from(target.parameters(&fit.mean.mapv(|value| value as f32).to_vec()).to_vec());
    fit.sd *= &target.scales;
    fit.elbo.complexity_cost -= target.scales.ln().sum();
    Ok(MeanField { settled: fit.settled && !target.improper, improper: target.improper, ..fit })
}

/// Fits a [`Target`] in its own coordinates, from a first `mean` and `sd`. Each step advances `job`.
pub fn approximate(
    target: &mut dyn Target,
    mean: &[f32],
    sd: &[f32],
    settings: &ViSettings,
    job: &Job,
) -> Result<MeanField> {
    settings.check()?;
    if mean.len() != sd.len() || !sd.iter().all(|sd| *sd > 0.0) {
        return Err(Error::Setting("every mean needs a positive deviation".into()));
    }
    let (rows, mut pace) = (target.rows(), Pace::new(job));
    let batch = settings.batch.unwrap_or(default_batch(rows));
    let mut batches = Batches::new((0..rows).collect(), batch, derive_seed(settings.seed, "vi batches", 0));
    let mut noise = Noise::new(derive_seed(settings.seed, "vi noise", 0));
    let mut state = State::new(mean, sd);
    let rule = Rule::AdamW { beta1: 0.9, beta2: 0.999 };
    let mut optimisers = [(); 2].map(|()| Optimiser::new(rule, 0.0, mean.len()));
    let mut usual_square = 0.0;
    for step in 0..settings.steps {
        noise.fill_normal(&mut state.normals);
        state.evaluate(target, batches.next_batch())?;
        dispatch!(simd_level(), simd => limit_spike(simd, &mut state.gradient, &mut usual_square));
        dispatch!(simd_level(), simd => differentiate(simd, &mut state));
        // A negative rate climbs.
        let rate =
            -settings.learning_rate as f32 * Schedule::Cosine.factor(step as f32 / settings.steps as f32);
        optimisers[0].step(&mut state.mean, &state.gradient, rate);
        optimisers[1].step(&mut state.log_sd, &state.log_sd_gradient, rate);
        pace.step()?;
    }

    // Mirrored pairs of draws cancel every odd term, and whole passes cancel the noise of batches.
    let pairs = (settings.steps / 40).next_multiple_of(rows.div_ceil(batch));
    let mut elbo = Elbo { likelihood_cost: 0.0, complexity_cost: 0.0 };
    let mut slopes = vec![(0.0, 0.0); mean.len()];
    let share = 0.5 / pairs as f64;
    for _ in 0..pairs {
        noise.fill_normal(&mut state.normals);
        let rows = batches.next_batch();
        for _ in 0..2 {
            let estimate = state.evaluate(target, rows)?;
            elbo.likelihood_cost -= share * estimate.likelihood;
            elbo.complexity_cost += share * (state.log_density() - estimate.prior);
            for ((mean, square), &slope) in slopes.iter_mut().zip(&state.gradient) {
                (*mean, *square) =
                    (*mean + share * f64::from(slope), *square + share * f64::from(slope).powi(2));
            }
            state.normals.iter_mut().for_each(|normal| *normal = -*normal);
        }
        job.advance(0)?;
    }
    let sd: Array1<f64> = state.log_sd[..mean.len()].iter().map(|&value| f64::from(value).exp()).collect();
    let settled = slopes.iter().zip(&sd).all(|(&(mean, square), sd)| {
        mean.abs() < 0.5 / sd + 5.0 * (share * (square - mean * mean).max(0.0)).sqrt()
    });
    Ok(MeanField {
        mean: state.mean[..mean.len()].iter().copied().map(f64::from).collect(),
        sd,
        elbo,
        settled,
        improper: false,
    })
}

/// The approximation and its latest draw. All but the gradients are padded to whole vectors.
struct State {
    mean: Vec<f32>,
    log_sd: Vec<f32>,
    normals: Vec<f32>,
    position: Vec<f32>,
    gradient: Vec<f32>,
    log_sd_gradient: Vec<f32>,
}

impl State {
    fn new(mean: &[f32], sd: &[f32]) -> Self {
        let padded =
            |values: Vec<f32>| [values, vec![0.0; mean.len().next_multiple_of(LANES) - mean.len()]].concat();
        Self {
            mean: padded(mean.to_vec()),
            log_sd: padded(sd.iter().map(|sd| sd.ln()).collect()),
            normals: padded(vec![0.0; mean.len()]),
            position: padded(vec![0.0; mean.len()]),
            gradient: vec![0.0; mean.len()],
            log_sd_gradient: vec![0.0; mean.len()],
        }
    }

    /// The log posterior at μ + σ ⊙ ε, for the current ε.
    fn evaluate(&mut self, target: &mut dyn Target, rows: &[usize]) -> Result<Estimate> {
        dispatch!(simd_level(), simd => reparameterise(simd, self));
        let estimate = target.estimate(&self.position[..self.gradient.len()], rows, &mut self.gradient)?;
        if estimate.total().is_finite() {
            return Ok(estimate);
        }
        Err(Error::Diverged(format!(
            "variational inference met a log density of {}; it must be finite for every real value of the \
             parameters, and a lower learning rate may help",
            estimate.total()
        )))
    }

    /// ln q at the latest draw.
    fn log_density(&self) -> f64 {
        let terms = self.normals.iter().zip(&self.log_sd).take(self.gradient.len());
        let sum: f64 = terms.map(|(normal, log_sd)| f64::from(0.5 * normal * normal + log_sd)).sum();
        -sum - 0.5 * std::f64::consts::TAU.ln() * self.gradient.len() as f64
    }
}

#[simd]
fn reparameterise<S: Simd>(simd: S, state: &mut State) {
    for (group, position) in state.position.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let [mean, log_sd, normal] =
            [&state.mean, &state.log_sd, &state.normals].map(|all| &all[group * LANES..][..LANES]);
        let sd = math::exp(f32x16::from_slice(simd, log_sd));
        (sd * f32x16::from_slice(simd, normal) + f32x16::from_slice(simd, mean)).store_array(position);
    }
}

/// Shrinks a gradient to 8 times the usual length. Light tails almost never reach that, but one draw that
/// predicts a tiny noise can exceed it a millionfold and undo the fit.
#[simd]
fn limit_spike<S: Simd>(simd: S, gradient: &mut [f32], usual_square: &mut f32) {
    let square = sum_of_products(simd, [&*gradient; 2]).min(f32::MAX);
    let limit = if *usual_square > 0.0 { 64.0 * *usual_square } else { square };
    if square > limit {
        let shrink = (limit / square).sqrt();
        gradient.iter_mut().for_each(|slope| *slope *= shrink);
    }
    *usual_square += if *usual_square > 0.0 { 0.01 * (square.min(limit) - *usual_square) } else { square };
}

/// The bound's slope in ln σ is E\[gσε\] + 1. Writing the 1 as ε² removes all noise where q matches the
/// posterior (Roeder, Wu and Duvenaud 2017).
#[simd]
fn differentiate<S: Simd>(_: S, state: &mut State) {
    let draws = state.position.iter().zip(&state.mean).zip(&state.normals).zip(&state.gradient);
    for (result, (((position, mean), normal), slope)) in state.log_sd_gradient.iter_mut().zip(draws) {
        *result = slope * (position - mean) + normal * normal;
    }
}
