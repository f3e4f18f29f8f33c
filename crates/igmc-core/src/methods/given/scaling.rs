//! What a temperature alone cannot mend in another tool's probabilities: exact zeros, as from a forest; a tilt towards
//! some classes, as from class weights; and too much confidence in the tails alone, as from boosting.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::Result;
use crate::optimise::{Effort, climb};

/// The floors that are tried.
const FLOORS: [f64; 5] = [1e-12, 1e-6, 1e-4, 1e-3, 1e-2];
/// The precisions of the priors that hold `power` near 1, and `slope` and each offset near 0.
const PRECISIONS: [f64; 3] = [1.0, 0.5, 4.0];
/// A smaller power could turn the classes' order around.
const LEAST_POWER: f64 = 0.01;

/// The logit of a class with probability p becomes power · ln(p + floor) + slope · p + its offset.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Scaling {
    pub floor: f64,
    pub power: f64,
    pub slope: f64,
    pub offsets: Vec<f64>,
}

/// Turns each row of logits into probabilities.
fn normalise(logits: &mut Array2<f64>) {
    for mut row in logits.outer_iter_mut() {
        let top = row.fold(f64::MIN, |top, &logit| top.max(logit));
        row.mapv_inplace(|logit| (logit - top).max(-600.0).exp());
        row /= row.sum();
    }
}

impl Scaling {
    /// The likeliest for held-out row × class `probabilities`.
    pub(crate) fn fit(probabilities: ArrayView2<f64>, labels: &[u32], weights: &[f64]) -> Result<Self> {
        let classes = probabilities.ncols();
        let usual = Array1::from_shape_fn(classes + 2, |at| f64::from(at == 0));
        let precisions = Array1::from_shape_fn(classes + 2, |at| PRECISIONS[at.min(2)]);
        let (mut point, mut best) = (usual.clone(), (f64::MIN, usual.clone(), FLOORS[0]));
        for floor in FLOORS {
            let logs = probabilities.mapv(|p| (p + floor).ln());
            let mut posterior = |point: &Array1<f64>| {
                let mut misses = &logs * point[0] + &probabilities * point[1] + point.slice(s![2..]);
                normalise(&mut misses);
                let mut value = 0.0;
                for ((mut row, &label), weight) in misses.outer_iter_mut().zip(labels).zip(weights) {
                    value += weight * row[label as usize].ln();
                    row[label as usize] -= 1.0;
                    row *= -weight;
                }
                let shared = [(&misses * &logs).sum(), (&misses * &probabilities).sum()];
                let gradient = Array1::from_iter(shared.into_iter().chain(misses.sum_axis(Axis(0))));
                let pull = (point - &usual) * &precisions;
                Ok((value - 0.5 * pull.dot(&(point - &usual)), gradient - pull))
            };
            point = climb(&mut posterior, point, Effort { memory: 10, iterations: 60, least_gain: 1e-3 })?;
            let value = posterior(&point)?.0;
            if value > best.0 {
                best = (value, point.clone(), floor);
            }
        }
        let (_, point, floor) = best;
        let offsets = point.slice(s![2..]).to_vec();
        Ok(Self { floor, power: point[0].max(LEAST_POWER), slope: point[1], offsets })
    }

    pub(crate) fn apply(&self, probabilities: &mut Array2<f64>) {
        probabilities.mapv_inplace(|p| self.power * (p + self.floor).ln() + self.slope * p);
        *probabilities += &ndarray::aview1(&self.offsets);
        normalise(probabilities);
    }
}
