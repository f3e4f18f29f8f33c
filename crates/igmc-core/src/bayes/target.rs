//! What the algorithms see of a model: batches of rows in, estimates of the log posterior out.

use std::time::{Duration, Instant};

use crate::{Job, Result};

/// A log posterior over parameters of about unit scale, with its own working space.
///
/// Networks implement this directly. [`sgld`](super::sgld) and [`vi`](super::vi) wrap a
/// [`LogDensity`](super::LogDensity) in one.
pub trait Target {
    /// The number of observations, N.
    fn rows(&self) -> usize;

    /// The log posterior as estimated from `rows`. The estimate's gradient overwrites `gradient`.
    fn estimate(&mut self, position: &[f32], rows: &[usize], gradient: &mut [f32]) -> Result<Estimate>;
}

/// The two parts of a log posterior.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// N/n times the log likelihood of a batch of n rows.
    pub likelihood: f64,
    /// The log prior, which enters once.
    pub prior: f64,
}

impl Estimate {
    pub(super) fn total(self) -> f64 {
        self.likelihood + self.prior
    }
}

/// Reports steps to a job a hundred times a second, since a step can cost less than a report.
pub(super) struct Pace<'a> {
    job: &'a Job<'a>,
    unreported: u64,
    reported_at: Instant,
    /// The clock is next read when this many steps are unreported.
    next_look: u64,
}

impl<'a> Pace<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, unreported: 0, reported_at: Instant::now(), next_look: 1 }
    }

    pub fn step(&mut self) -> Result<()> {
        self.unreported += 1;
        if self.unreported < self.next_look {
            return Ok(());
        }
        if self.reported_at.elapsed() < Duration::from_millis(10) {
            // Even the clock costs too much for every short step.
            self.next_look = self.unreported + 1 + self.unreported / 16;
            return Ok(());
        }
        (self.reported_at, self.next_look) = (Instant::now(), 1);
        self.job.advance(std::mem::take(&mut self.unreported))
    }
}

/// A batch that is cheap, yet large enough for its noise to allow useful steps.
pub(super) fn default_batch(rows: usize) -> usize {
    (rows / 32).clamp(64, 4096)
}
