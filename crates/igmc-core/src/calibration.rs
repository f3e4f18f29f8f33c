//! Adjustments that are fitted on held-out rows: a temperature for classes, and the noise for numbers.

use ndarray::{Array2, ArrayView2, ArrayViewMut1};
use serde::{Deserialize, Serialize};

use crate::special::ln_gamma;

/// A local minimum by compass search, from steps of 1 down to `tolerance`. It is never worse than `point`.
fn minimise<const N: usize>(
    mut point: [f64; N],
    tolerance: f64,
    cost: impl Fn([f64; N]) -> f64,
) -> ([f64; N], f64) {
    let (mut least, mut step) = (cost(point), 1.0);
    for _ in 0..200 {
        let before = least;
        for (axis, sign) in (0..N).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
            let mut trial = point;
            trial[axis] += sign * step;
            let value = cost(trial);
            if value < least - 1e-6 {
                (point, least) = (trial, value);
            }
        }
        step *= if least < before { 1.0 } else { 0.4 };
        if step < tolerance {
            break;
        }
    }
    (point, least)
}

/// Class probabilities raised to a power and renormalised. The power is one over a temperature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sharpness(pub f64);

impl Sharpness {
    /// The power of least loss on row × class `probabilities`, and that mean loss.
    ///
    /// A penalty of (ln power)² keeps a few rows that all happen to be right from sharpening without end.
    pub fn fit(probabilities: ArrayView2<f64>, labels: &[u32], weights: &[f64]) -> (Self, f64) {
        let (logs, total) =
            (probabilities.mapv(|p| p.max(1e-300).ln()), weights.iter().sum::<f64>().max(f64::MIN_POSITIVE));
        let ([power], loss) = minimise([0.0], 0.01, |[ln_power]| {
            let power = ln_power.clamp(-3.0, 2.0).exp();
            let losses = logs.rows().into_iter().zip(labels).zip(weights).map(|((logs, &label), weight)| {
                weight
                    * (logs.fold(0.0, |sum, log| sum + (power * log).exp()).ln()
                        - power * logs[label as usize])
            });
            (losses.sum::<f64>() + 2.0 * ln_power.max(0.0).powi(2)) / total
        });
        (Self(power.clamp(-3.0, 2.0).exp()), loss)
    }

    /// Adjusts row × class `probabilities`. None becomes exactly 0.
    pub fn apply(self, probabilities: &mut Array2<f64>) {
        probabilities.rows_mut().into_iter().for_each(|row| self.apply_to_row(row));
    }

    /// The same for one row.
    pub fn apply_to_row(self, mut row: ArrayViewMut1<f64>) {
        row.mapv_inplace(|p| p.max(1e-300).powf(self.0).max(1e-300));
        row /= row.sum();
    }
}

/// What some members say of one number.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Opinion {
    pub mean: f64,
    /// The mean of the members' σ².
    pub noise: f64,
    /// The epistemic variance of one member, in units of the noise.
    pub leverage: f64,
    /// The variance of the members' means.
    pub spread: f64,
}

/// An observation is Student-t with variance (gain · σ² + floor)(1 + leverage) + spread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NoiseModel {
    pub gain: f64,
    pub floor: f64,
    pub degrees_of_freedom: Option<f64>,
}

impl NoiseModel {
    /// The network's own normal noise.
    pub const UNCHANGED: Self = Self { gain: 1.0, floor: 0.0, degrees_of_freedom: None };

    /// Multiplies the noise's variance.
    pub fn scale(&mut self, factor: f64) {
        (self.gain, self.floor) = (self.gain * factor, self.floor * factor);
    }

    /// The aleatoric and the epistemic variance.
    pub fn variances(&self, opinion: &Opinion) -> (f64, f64) {
        let noise = self.gain * opinion.noise + self.floor;
        (noise, noise * opinion.leverage + opinion.spread)
    }

    /// The model of least loss on held-out (opinion, observed value, weight), and that mean loss.
    pub fn fit(rows: &[(Opinion, f64, f64)], tolerance: f64) -> (Self, f64) {
        let total = rows.iter().map(|row| row.2).sum::<f64>().max(f64::MIN_POSITIVE);
        let mean_of = |term: &dyn Fn(&Opinion, f64) -> f64| {
            rows.iter().map(|(opinion, value, weight)| weight * term(opinion, *value)).sum::<f64>() / total
        };
        // Geometric means, which one wild row cannot move, give the search its units. E ln z² is −1.27.
        let error = (mean_of(&|opinion, value| {
            ((value - opinion.mean).powi(2) / (1.0 + opinion.leverage) + 1e-12).ln()
        }) + 1.27)
            .exp();
        let noise = mean_of(&|opinion, _| opinion.noise.ln()).exp();
        // A scale estimated from n rows leaves tails at least as heavy as a t with n degrees of freedom.
        let lightest = (rows.len() as f64).clamp(3.0, 100.0);
        let model = |[size, balance, tail]: [f64; 3]| {
            let freedom = 2.5 + (lightest - 2.5) / (1.0 + (2.0 - tail.clamp(-6.0, 8.0)).exp());
            let (variance, share) = (
                error * size.clamp(-8.0, 8.0).exp() * freedom / (freedom - 2.0),
                1.0 / (1.0 + (-balance.clamp(-6.0, 9.0)).exp()),
            );
            (
                Self {
                    gain: variance * share / noise,
                    floor: variance * (1.0 - share),
                    degrees_of_freedom: Some(freedom),
                },
                freedom,
            )
        };
        let (point, loss) = minimise([0.0, 1.0, 0.0], tolerance, |point| {
            let (model, freedom) = model(point);
            let constant =
                ln_gamma(0.5 * freedom) - ln_gamma(0.5 * (freedom + 1.0)) + 0.5 * std::f64::consts::PI.ln();
            constant
                + mean_of(&|opinion, value| {
                    let (aleatoric, epistemic) = model.variances(opinion);
                    let width = (aleatoric + epistemic) * (freedom - 2.0);
                    0.5 * ((freedom + 1.0) * (width + (value - opinion.mean).powi(2)).ln()
                        - freedom * width.ln())
                })
        });
        (model(point).0, loss)
    }
}

impl Opinion {
    /// Pools members' (mean, σ², epistemic variance).
    pub fn pool(members: impl Iterator<Item = (f64, f64, f64)> + Clone) -> Self {
        let count = members.clone().count() as f64;
        let (mean, noise, epistemic) = members.clone().fold((0.0, 0.0, 0.0), |sums, one| {
            (sums.0 + one.0 / count, sums.1 + one.1 / count, sums.2 + one.2 / count)
        });
        let spread = members.map(|one| (one.0 - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        Self { mean, noise, leverage: epistemic / noise, spread }
    }
}
