//! The likelihood of held-out rows, after the simplest adjustments: a temperature, or the size and tails of noise.

use ndarray::{Array2, ArrayView2, ArrayViewMut1};

use crate::data::Targets;
use crate::optimise::minimise;
use crate::prediction::{Raw, RawNumber, RawOutputs};
use crate::special::ln_gamma;

/// The mean loss of held-out predictions, once adjusted. Searches choose by it.
pub(crate) fn held_out_loss(raw: &Raw, targets: &Targets, weights: &[f64]) -> f64 {
    let loss = match (&raw.outputs, targets) {
        (RawOutputs::Numbers { numbers, .. }, _) => {
            let each =
                (0..numbers.ncols()).map(|target| number_loss(&observed(numbers, targets, weights, target)));
            each.sum::<f64>() / numbers.ncols() as f64
        }
        (_, Targets::Classes { labels, .. }) => Sharpness::fit(raw.mean().view(), labels, weights).1,
        _ => f64::NAN,
    };
    if loss.is_nan() { f64::INFINITY } else { loss }
}

/// Where one value, such as 0, fills a quarter of the rows, a density gains without end by a spike on it, while its
/// mean drifts from the truth. Such a target is scored as if its noise were normal and constant.
fn number_loss(rows: &[Observed]) -> f64 {
    let mut values = Vec::from_iter(rows.iter().map(|row| row.value));
    values.sort_unstable_by(f64::total_cmp);
    if values.chunk_by(|a, b| a == b).all(|run| 4 * run.len() < rows.len()) {
        return NoiseModel::fit(rows, 0.1, |said| said.spread).1;
    }
    0.5 * rows.iter().map(|row| row.weight * row.residual().powi(2)).sum::<f64>().ln()
}

/// What was said of a held-out number, and what it was.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observed {
    pub said: RawNumber,
    pub value: f64,
    pub weight: f64,
}

impl Observed {
    pub fn residual(&self) -> f64 {
        self.value - self.said.mean
    }
}

/// One target of row × target `numbers`, beside the truth.
pub(crate) fn observed(
    numbers: &Array2<RawNumber>,
    targets: &Targets,
    weights: &[f64],
    target: usize,
) -> Vec<Observed> {
    let rows = numbers.column(target).into_iter().zip(weights).enumerate();
    rows.map(|(row, (&said, &weight))| Observed { said, value: targets.at(row, target), weight }).collect()
}

/// Class probabilities raised to a power and renormalised. The power is one over a temperature.
#[derive(Clone, Copy, Debug, PartialEq)]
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

/// Noise that is Student-t, with variance gain · σ² + floor, where σ² is the model's own.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct NoiseModel {
    pub gain: f64,
    pub floor: f64,
    /// Absent for normal noise.
    pub degrees_of_freedom: Option<f64>,
}

impl NoiseModel {
    /// The model's own normal noise.
    pub(crate) const UNCHANGED: Self = Self { gain: 1.0, floor: 0.0, degrees_of_freedom: None };

    pub(crate) fn variance(&self, own: f64) -> f64 {
        self.gain * own + self.floor
    }

    /// The model of least loss, and that mean loss. `known` is a variance that a row has besides.
    pub(crate) fn fit(rows: &[Observed], tolerance: f64, known: fn(&RawNumber) -> f64) -> (Self, f64) {
        let total = rows.iter().map(|row| row.weight).sum::<f64>().max(f64::MIN_POSITIVE);
        let mean_of = |term: &dyn Fn(&Observed) -> f64| {
            rows.iter().map(|row| row.weight * term(row)).sum::<f64>() / total
        };
        // Geometric means, which one outlier cannot move, give the search its units. E ln z² is −1.27.
        let least =
            1e-12 * mean_of(&|row| row.residual().powi(2)) + 1e-24 * mean_of(&|row| row.value.powi(2));
        let error = (mean_of(&|row| (row.residual().powi(2) + least).ln()) + 1.27).exp();
        let noise = mean_of(&|row| row.said.noise.ln()).exp();
        // A scale estimated from n rows leaves tails at least as heavy as a t with n degrees of freedom.
        let lightest = (rows.len() as f64).clamp(3.0, 100.0);
        let model = |[size, balance, tail]: [f64; 3]| {
            let freedom = 2.5 + (lightest - 2.5) / (1.0 + (2.0 - tail.clamp(-6.0, 8.0)).exp());
            let variance = error * size.clamp(-8.0, 8.0).exp() * freedom / (freedom - 2.0);
            let share = 1.0 / (1.0 + (-balance.clamp(-6.0, 9.0)).exp());
            let (gain, floor) = (variance * share / noise, variance * (1.0 - share));
            (Self { gain, floor, degrees_of_freedom: Some(freedom) }, freedom)
        };
        let (point, loss) = minimise([0.0, 1.0, 0.0], tolerance, |point| {
            let (model, freedom) = model(point);
            let constant =
                ln_gamma(0.5 * freedom) - ln_gamma(0.5 * (freedom + 1.0)) + 0.5 * std::f64::consts::PI.ln();
            constant
                + mean_of(&|row| {
                    let width = (model.variance(row.said.noise) + known(&row.said)) * (freedom - 2.0);
                    0.5 * ((freedom + 1.0) * (width + row.residual().powi(2)).ln() - freedom * width.ln())
                })
        });
        (model(point).0, loss)
    }
}
