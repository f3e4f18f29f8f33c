//! The state of one chain, and the update that every form shares.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use igmc_nn::random::derive_seed;
use igmc_nn::{Batches, Noise, simd_level};

use super::samples::{ChainReport, Outcome};
use super::{Sampler, SgldSettings};
use crate::bayes::target::{Pace, Target, default_batch};
use crate::{Job, Result};

pub(super) struct Chain<'a> {
    pub settings: &'a SgldSettings,
    pub index: u64,
    pub position: Vec<f32>,
    /// The gradient from the latest [`Chain::evaluate`].
    pub gradient: Vec<f32>,
    /// √M.
    pub scales: Vec<f32>,
    /// N/n.
    pub batches_per_pass: f32,
    target: Box<dyn Target + 'a>,
    batches: Batches,
    noise: Noise,
    normals: Vec<f32>,
    draws: Vec<(f64, Vec<f32>)>,
    pace: Pace<'a>,
}

impl<'a> Chain<'a> {
    pub fn new(
        target: Box<dyn Target + 'a>,
        position: Vec<f32>,
        scales: &[f32],
        settings: &'a SgldSettings,
        index: u64,
        job: &'a Job<'a>,
    ) -> Self {
        let rows = target.rows();
        let batch = match settings.sampler {
            Sampler::Corrected => rows,
            _ => settings.batch.unwrap_or(default_batch(rows)).min(rows),
        };
        Self {
            settings,
            index,
            gradient: vec![0.0; position.len()],
            scales: scales.to_vec(),
            batches_per_pass: rows.div_ceil(batch) as f32,
            target,
            batches: Batches::new(
                (0..rows).collect(),
                batch,
                derive_seed(settings.seed, "sgld batches", index),
            ),
            noise: Noise::new(derive_seed(settings.seed, "sgld noise", index)),
            normals: vec![0.0; position.len()],
            position,
            draws: Vec::new(),
            pace: Pace::new(job),
        }
    }

    /// The log posterior at the current position, from the next batch.
    pub fn evaluate(&mut self) -> Result<f64> {
        self.pace.step()?;
        Ok(self.target.estimate(&self.position, self.batches.next_batch(), &mut self.gradient)?.total())
    }

    /// Takes one step. No coordinate drifts by more than `most_drift` deviations of its injected noise.
    pub fn step(&mut self, step_size: f64, most_drift: f32) {
        self.noise.fill_normal(&mut self.normals);
        let spread = (step_size * self.settings.temperature).sqrt();
        let (spread, pull) = (spread as f32, (0.5 * step_size / spread) as f32);
        dispatch!(simd_level(), simd => update(simd, self, spread, pull, most_drift));
    }

    /// Keeps the current position as a draw that weighs `step_size`.
    pub fn keep(&mut self, step_size: f64) {
        self.draws.push((step_size, self.position.clone()));
    }

    pub fn kept(&self) -> usize {
        self.draws.len()
    }

    pub fn finish(self, report: ChainReport) -> Outcome {
        let finite = self.draws.iter().flat_map(|(_, draw)| draw).all(|value| value.is_finite());
        let report = if finite { report } else { ChainReport::Diverged { step: self.settings.steps } };
        Outcome { report, draws: self.draws }
    }
}

#[simd]
fn update<S: Simd>(_: S, chain: &mut Chain, spread: f32, pull: f32, most_drift: f32) {
    let inputs = chain.gradient.iter().zip(&chain.scales).zip(&chain.normals);
    for (value, ((slope, scale), normal)) in chain.position.iter_mut().zip(inputs) {
        *value += spread * scale * ((pull * scale * slope).clamp(-most_drift, most_drift) + normal);
    }
}

/// Whether the `index`th of `total` steps is one of `draws` evenly spaced ones, the last among them.
pub(super) fn is_due(index: usize, total: usize, draws: usize) -> bool {
    let due_by = |steps: usize| steps as u64 * draws as u64 / total as u64;
    due_by(index + 1) > due_by(index)
}
