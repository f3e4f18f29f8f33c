//! Whether a posterior is improper: level for ever in some direction, so that it has no finite mass.

use igmc_nn::random::stream;
use ndarray::Array1;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Result;
use crate::optimise::{Effort, Objective, climb};

/// What to tell a user whose posterior is improper.
pub(super) const IMPROPER: &str = "the posterior is improper, or nearly: its density does not fall in some direction, so \
                            no mean or deviation holds there; add a prior, or remove a redundant parameter";

/// A distance, in deviations, at which even a Cauchy density has fallen by 27 nats. Much farther, and the
/// rounding of a quadratic form would itself be a nat.
const FAR: f64 = 1e6;

/// The top of a log density.
pub(super) struct Summit<'a> {
    pub position: &'a Array1<f64>,
    pub value: f64,
    /// Each parameter's deviation given the others.
    pub scales: &'a Array1<f64>,
}

impl Summit<'_> {
    fn is_level_with(&self, value: f64) -> bool {
        value > self.value - 1.0
    }

    fn distance(&self, step: &Array1<f64>) -> f64 {
        (step / self.scales).pow2().sum().sqrt()
    }

    /// Whether the density is as high far along an axis, or far along the way from `start`. That finds a
    /// parameter that has no effect, and classes that a hyperplane separates.
    pub fn is_on_plateau(&self, objective: Objective, start: &Array1<f64>) -> Result<bool> {
        let along = |axis, sign: f64| {
            Array1::from_shape_fn(start.len(), |at| if at == axis { sign * self.scales[at] } else { 0.0 })
        };
        let axes = (0..start.len()).flat_map(|axis| [along(axis, 1.0), along(axis, -1.0)]);
        for step in axes.chain([self.position - start]) {
            let far = self.position + FAR / self.distance(&step) * &step;
            if far.iter().all(|value| value.is_finite()) && self.is_level_with(objective(&far)?.0) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether climbs from farther and farther away end as high as the summit, yet nowhere near it. That finds
    /// parameters of which the data settle only a combination.
    pub fn is_on_ridge(&self, objective: Objective) -> Result<bool> {
        let mut generator = stream(0, "ridge", 0);
        let mut step = self.scales.mapv(|scale| scale * generator.sample::<f64, _>(StandardNormal));
        // A random direction has about this share of its length along any one line.
        let share = (step.len() as f64).sqrt().recip();
        for (reach, kept) in [(10.0 / share, 0.01 * share), (FAR.sqrt() / share, 0.5), (FAR, 0.5)] {
            let end = climb(objective, self.position + reach / self.distance(&step) * &step, Effort::FULL)?;
            step = &end - self.position;
            if !(self.is_level_with(objective(&end)?.0) && self.distance(&step) > kept * reach) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
