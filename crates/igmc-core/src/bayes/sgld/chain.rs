//! The state of one chain, and the update that every form shares.

use fearless_simd::{Simd, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::random::derive_seed;
use igmc_nn::{Batches, Buffer, Noise, simd_level};

use super::samples::{ChainReport, Outcome};
use super::{Sampler, SgldSettings};
use crate::bayes::sums::LANES;
use crate::bayes::target::{Pace, Target, default_batch};
use crate::{Job, Result};

/// Its vectors are padded with zeros to whole pairs of SIMD vectors, and the padding never moves.
pub(super) struct Chain<'a> {
    pub settings: &'a SgldSettings,
    pub index: u64,
    pub dimension: usize,
    pub position: Buffer,
    /// The gradient from the latest [`Chain::evaluate`].
    pub gradient: Buffer,
    /// √M.
    pub scales: Buffer,
    /// N/n.
    pub batches_per_pass: f32,
    target: Box<dyn Target + 'a>,
    batches: Batches,
    noise: Noise,
    draws: Vec<(f64, Vec<f32>)>,
    pace: Pace<'a>,
}

impl<'a> Chain<'a> {
    pub fn new(
        target: Box<dyn Target + 'a>,
        position: &[f32],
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
        let padded = |values: &[f32]| {
            let mut buffer = Buffer::zeros(position.len().next_multiple_of(2 * LANES));
            buffer[..values.len()].copy_from_slice(values);
            buffer
        };
        Self {
            settings,
            index,
            dimension: position.len(),
            position: padded(position),
            gradient: padded(&[]),
            scales: padded(scales),
            batches_per_pass: rows.div_ceil(batch) as f32,
            target,
            batches: Batches::new(
                (0..rows).collect(),
                batch,
                derive_seed(settings.seed, "sgld batches", index),
            ),
            noise: Noise::new(derive_seed(settings.seed, "sgld noise", index)),
            draws: Vec::new(),
            pace: Pace::new(job),
        }
    }

    /// The log posterior at the current position, from the next batch.
    pub fn evaluate(&mut self) -> Result<f64> {
        self.pace.step()?;
        let (position, gradient) = (&self.position[..self.dimension], &mut self.gradient[..self.dimension]);
        Ok(self.target.estimate(position, self.batches.next_batch(), gradient)?.total())
    }

    /// Takes one step. No coordinate drifts by more than `most_drift` deviations of its injected noise.
    pub fn step(&mut self, step_size: f64, most_drift: f32) {
        let spread = (step_size * self.settings.temperature).sqrt();
        let (spread, pull) = (spread as f32, (0.5 * step_size / spread) as f32);
        dispatch!(simd_level(), simd => update(simd, self, spread, pull, most_drift));
    }

    /// Keeps the current position as a draw that weighs `step_size`.
    pub fn keep(&mut self, step_size: f64) {
        self.draws.push((step_size, self.position[..self.dimension].to_vec()));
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

/// The noise is drawn as it is used, so its arithmetic hides the wait for memory.
#[simd]
fn update<S: Simd>(simd: S, chain: &mut Chain, spread: f32, pull: f32, most_drift: f32) {
    let mut noise = chain.noise.lanes(simd);
    let inputs =
        chain.gradient.as_chunks::<{ 2 * LANES }>().0.iter().zip(chain.scales.as_chunks::<{ 2 * LANES }>().0);
    let (highest, lowest) = (f32x16::splat(simd, most_drift), f32x16::splat(simd, -most_drift));
    let items = chain.position.as_chunks_mut::<{ 2 * LANES }>().0.iter_mut().zip(inputs);
    noise.with_normal_pairs(
        items,
        #[inline(always)]
        |(values, (slopes, scales)), normals| {
            for (half, normal) in normals.into_iter().enumerate() {
                let lanes = half * LANES..(half + 1) * LANES;
                let scale = f32x16::from_slice(simd, &scales[lanes.clone()]);
                // In this order x86 and NEON both keep NaN, so that divergence shows.
                let drift =
                    highest.min(lowest.max(scale * pull * f32x16::from_slice(simd, &slopes[lanes.clone()])));
                let value = f32x16::from_slice(simd, &values[lanes.clone()]);
                (scale * spread).mul_add(drift + normal, value).store_slice(&mut values[lanes]);
            }
        },
    );
    chain.noise.resume(noise);
}

/// Whether the `index`th of `total` steps is one of `draws` evenly spaced ones, the last among them.
pub(super) fn is_due(index: usize, total: usize, draws: usize) -> bool {
    let due_by = |steps: usize| steps as u64 * draws as u64 / total as u64;
    due_by(index + 1) > due_by(index)
}
