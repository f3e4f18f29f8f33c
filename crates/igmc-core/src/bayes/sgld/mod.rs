//! Stochastic gradient Langevin dynamics (Welling and Teh 2011):
//!
//! θ ← θ + (ε/2) M (∇ ln p(θ) + (N/n) Σᵢ ∇ ln p(xᵢ | θ)) + η, with η ~ N(0, ε M T),
//!
//! for step size ε, diagonal preconditioner M and temperature T.

mod chain;
mod corrected;
mod gauge;
mod samples;
mod uncorrected;

use igmc_nn::random::stream;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::chain::Chain;
pub use self::samples::{ChainReport, Samples};
use super::density::LogDensity;
use super::target::Target;
use super::whiten::{Whitened, Whitening};
use crate::error::check_range;
use crate::{Error, Result, Runner};

/// The form of the sampler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    /// Falling steps, as first published
    #[default]
    Plain,
    /// A constant step with a Metropolis–Hastings test: exact, but each step reads every row
    Corrected,
    /// Preconditioned steps that rise and fall in cycles: the form for networks
    Cyclical,
}

/// How to sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SgldSettings {
    /// The form of the sampler.
    pub sampler: Sampler,
    /// The number of chains.
    pub chains: usize,
    /// Steps a chain. The first fifth is warm-up.
    pub steps: usize,
    /// The most draws to keep from each chain.
    pub draws: usize,
    /// Rows a step; chosen from their number if absent.
    pub batch: Option<usize>,
    /// The largest ε, in whitened coordinates; tuned if absent.
    pub step_size: Option<f64>,
    /// The posterior is raised to the power 1/`temperature`.
    pub temperature: f64,
    /// Whether to start near a mode and whiten by the curvature there, for up to 256 parameters.
    pub whiten: bool,
    /// The same seed gives the same draws at any thread count.
    pub seed: u64,
}

impl Default for SgldSettings {
    fn default() -> Self {
        Self {
            sampler: Sampler::default(),
            chains: 4,
            steps: 50_000,
            draws: 1000,
            batch: None,
            step_size: None,
            temperature: 1.0,
            whiten: true,
            seed: 0,
        }
    }
}

impl SgldSettings {
    fn check(&self, dimension: usize) -> Result<()> {
        const MOST_VALUES: usize = 1 << 28;
        check_range("chains", self.chains, 1..=1024)?;
        check_range("steps", self.steps, 100..=1_000_000_000)?;
        check_range("draws", self.draws, 4..=1_000_000)?;
        check_range("batch", self.batch.unwrap_or(1), 1..=1_000_000_000)?;
        check_range("step_size", self.step_size.unwrap_or(1.0), 1e-30..=1e30)?;
        check_range("temperature", self.temperature, 1e-6..=1e6)?;
        if dimension.saturating_mul(self.chains * self.draws) > MOST_VALUES {
            return Err(Error::Limit(format!(
                "{} chains × {} draws × {dimension} parameters is more than {MOST_VALUES} values; keep fewer",
                self.chains, self.draws
            )));
        }
        Ok(())
    }

    fn warm_up(&self) -> usize {
        self.steps / 5
    }
}

/// Draws from the posterior of a user's own model, starting the search at `start`.
pub fn sgld(
    density: &dyn LogDensity,
    start: &[f64],
    settings: &SgldSettings,
    runner: &Runner,
) -> Result<Samples> {
    settings.check(start.len())?;
    let whitening = if settings.whiten { Whitening::Full } else { Whitening::None };
    let mut target = Whitened::new(density, start, whitening, runner)?;
    // R-hat can only show a failure to mix if the chains begin apart.
    let reach = if target.at_mode { 2.0 } else { 0.1 };
    let starts = (0..settings.chains as u64).map(|chain| {
        let mut generator = stream(settings.seed, "sgld start", chain);
        start.iter().map(|_| generator.random_range(-reach..reach)).collect()
    });
    let scales = vec![1.0; start.len()];
    let mut samples =
        sample(&|| Box::new(target.clone()), &Vec::from_iter(starts), &scales, settings, runner)?;
    for mut draw in samples.draws.rows_mut() {
        let position: Vec<f32> = draw.iter().map(|&value| value as f32).collect();
        draw.assign(&ndarray::aview1(target.parameters(&position)));
    }
    samples.improper = target.improper;
    Ok(samples)
}

/// Runs one chain from each of `starts`, each on a [`Target`] of its own, in the target's coordinates.
///
/// `scales` are the widest deviations that the parameters can have, such as the prior's. They precondition
/// the plain and corrected forms, and bound the preconditioner that the cyclical form learns.
pub fn sample<'a>(
    new_target: &(dyn Fn() -> Box<dyn Target + 'a> + Sync),
    starts: &[Vec<f32>],
    scales: &[f32],
    settings: &SgldSettings,
    runner: &Runner,
) -> Result<Samples> {
    settings.check(scales.len())?;
    if starts.len() != settings.chains || starts.iter().any(|start| start.len() != scales.len()) {
        let (chains, dimension) = (settings.chains, scales.len());
        return Err(Error::Setting(format!("there must be {chains} starts of {dimension} parameters each")));
    }
    let job = runner.job("sampling", (settings.chains * settings.steps) as u64);
    let outcomes = runner.map(settings.chains, |index| {
        let chain = Chain::new(new_target(), &starts[index], scales, settings, index as u64, &job);
        match settings.sampler {
            Sampler::Corrected => corrected::run(chain),
            Sampler::Plain | Sampler::Cyclical => uncorrected::run(chain),
        }
    })?;
    Samples::gather(outcomes)
}
