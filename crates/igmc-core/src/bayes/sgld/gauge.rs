//! How large the gradient's noise is beside the injected noise.
//!
//! In preconditioned coordinates a step drifts by εg/2 and adds noise of variance εT. Along the worst
//! direction the ratio of their mean squares is α = ελ/4T, where λ is the largest eigenvalue of E\[ggᵀ\].
//! The chain is in its Langevin phase once α is small. Its variance in that direction is then too large by
//! at most about α.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use igmc_nn::{Buffer, simd_level};

use crate::bayes::sums::sum_of_products;

/// Gradients to a reading.
pub(super) const WINDOW: usize = 16;

/// Tracks λ by power iteration over the chain's own gradients.
pub(super) struct Gauge {
    /// λ, smoothed over readings.
    pub largest: f64,
    /// The mean square of each coordinate of the gradient, before preconditioning.
    pub mean_squares: Buffer,
    direction: Buffer,
    next_direction: Buffer,
    square_sum: f64,
    seen: usize,
}

impl Gauge {
    pub fn new(dimension: usize) -> Self {
        Self {
            // Each preconditioned coordinate adds about 1 to the trace, so this errs towards small steps.
            largest: dimension as f64,
            mean_squares: Buffer::zeros(dimension),
            direction: vec![(dimension as f32).sqrt().recip(); dimension][..].into(),
            next_direction: Buffer::zeros(dimension),
            square_sum: 0.0,
            seen: 0,
        }
    }

    /// Takes in a gradient, and returns a reading of λ at the end of each window.
    pub fn observe(&mut self, gradient: &[f32], scales: &[f32]) -> Option<f64> {
        self.seen += 1;
        // Recent gradients count most, but the memory grows, so that adaptation dies away.
        let share = (4.0 / (self.seen + 3) as f32).min(1.0);
        let along = dispatch!(simd_level(), simd => absorb(simd, self, gradient, scales, share));
        self.square_sum += f64::from(along).powi(2);
        if !self.seen.is_multiple_of(WINDOW) {
            return None;
        }
        let reading = std::mem::take(&mut self.square_sum) / WINDOW as f64;
        dispatch!(simd_level(), simd => turn(simd, self));
        Some(reading)
    }

    /// Moves λ towards `reading` by `rate` in the logarithm, which one wild gradient cannot dominate.
    pub fn smooth(&mut self, reading: f64, rate: f64) {
        self.largest *= (reading / self.largest).powf(rate).max(0.5);
    }
}

/// Returns the component of the preconditioned gradient along the current direction.
#[simd]
fn absorb<S: Simd>(simd: S, gauge: &mut Gauge, gradient: &[f32], scales: &[f32], share: f32) -> f32 {
    let along = sum_of_products(simd, [&gauge.direction, gradient, scales]);
    let sums = gauge.next_direction.iter_mut().zip(gauge.mean_squares.iter_mut());
    for ((next, mean_square), (slope, scale)) in sums.zip(gradient.iter().zip(scales)) {
        *next += along * slope * scale;
        *mean_square += share * (slope * slope - *mean_square);
    }
    along
}

/// Adopts the new direction. Half of its sum carries over, as one window is too short to find it.
#[simd]
fn turn<S: Simd>(simd: S, gauge: &mut Gauge) {
    let length = sum_of_products(simd, [&gauge.next_direction, &gauge.next_direction]).sqrt();
    if !length.is_normal() {
        return gauge.next_direction.fill(0.0);
    }
    for (direction, next) in gauge.direction.iter_mut().zip(gauge.next_direction.iter_mut()) {
        (*direction, *next) = (*next * length.recip(), *next * 0.5);
    }
}
