//! Adjustments that are fitted on held-out rows: a temperature for classes, and the noise for numbers.

use igmc_nn::{Masks, gaussian_scale};
use ndarray::{Array2, ArrayView2, ArrayViewMut1};
use serde::{Deserialize, Serialize};

use crate::data::Targets;
use crate::special::ln_gamma;
use crate::training::{Folds, Members, Problem, outputs_of};
use crate::{Result, Runner};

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

/// The calibrated loss of held-out (opinion, observed value, weight).
///
/// Where one value, such as 0, fills a quarter of the rows, a density gains without end by a spike on it, while its
/// mean drifts from the truth. Such a target is scored as if its noise were normal and constant.
fn number_loss(rows: &[(Opinion, f64, f64)]) -> f64 {
    let mut values: Vec<f64> = rows.iter().map(|row| row.1).collect();
    values.sort_unstable_by(f64::total_cmp);
    if values.chunk_by(|a, b| a == b).all(|run| 4 * run.len() < rows.len()) {
        return NoiseModel::fit(rows, 0.1).1;
    }
    0.5 * rows
        .iter()
        .map(|(opinion, value, weight)| weight * (value - opinion.mean).powi(2))
        .sum::<f64>()
        .ln()
}

/// What was said of held-out rows, beside their truth and their weights.
pub(crate) enum Verdicts {
    /// Row × class probabilities, labels and weights.
    Classes(Array2<f64>, Vec<u32>, Vec<f64>),
    /// For each target: each row's opinion, observed value and weight.
    Numbers(Vec<Vec<(Opinion, f64, f64)>>),
}

impl Verdicts {
    /// Asks for the row × class `probabilities` or the row × target `opinions` of `rows`, as the problem needs.
    pub fn new(
        problem: &Problem,
        rows: &[usize],
        probabilities: impl FnOnce() -> Result<Vec<f64>>,
        opinions: impl FnOnce() -> Result<Vec<Opinion>>,
    ) -> Result<Self> {
        let weights = Vec::from_iter(rows.iter().map(|&row| problem.judging_weight(row)));
        Ok(match problem.data.targets.select(rows) {
            Targets::Classes { labels, count } => {
                let means = Array2::from_shape_vec((rows.len(), count), probabilities()?);
                Self::Classes(means.expect("each row has each class"), labels, weights)
            }
            Targets::Values { values, columns } => {
                let opinions = opinions()?;
                let column = |target: usize| {
                    let cells = opinions.iter().zip(&values).skip(target).step_by(columns).zip(&weights);
                    cells.map(|((&opinion, &value), &weight)| (opinion, value, weight)).collect()
                };
                Self::Numbers((0..columns).map(column).collect())
            }
        })
    }

    /// Their mean loss, once calibrated.
    pub fn loss(&self) -> f64 {
        let loss = match self {
            Self::Classes(probabilities, labels, weights) => {
                Sharpness::fit(probabilities.view(), labels, weights).1
            }
            Self::Numbers(targets) => {
                targets.iter().map(|rows| number_loss(rows) / targets.len() as f64).sum()
            }
        };
        if loss.is_nan() { f64::INFINITY } else { loss }
    }
}

/// The mean loss of held-out rows under the members that left them out, once calibrated.
pub(crate) fn held_out_loss(
    problem: &Problem,
    members: &Members,
    folds: &Folds,
    runner: &Runner,
) -> Result<f64> {
    const MOST_ROWS_PER_SET: usize = 2_000;
    let (features, width) = (&problem.data.features, members.plan().network.outputs());
    let mut sets = folds.held_out_sets(members.parameters().len());
    for (_, rows) in &mut sets {
        *rows = rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS_PER_SET)).collect();
    }
    let outputs = runner.map(sets.len(), |set| {
        let (judges, rows) = &sets[set];
        let outputs = |&judge: &usize| {
            outputs_of(&members.weights()[judge], rows.iter().map(|&row| features.row(row)), Masks::Off)
        };
        Ok(judges.iter().map(outputs).collect::<Vec<_>>())
    })?;
    // For each held-out row, its judges' outputs.
    let said = sets.iter().zip(&outputs).flat_map(|((_, rows), outputs)| {
        (0..rows.len()).map(move |index| outputs.iter().map(move |all| &all[index * width..][..width]))
    });
    let rows = Vec::from_iter(sets.iter().flat_map(|(_, rows)| rows.iter().copied()));
    let probabilities = || {
        let (mut means, mut one) = (vec![0.0; rows.len() * width], vec![0.0; width]);
        for (judges, mean) in said.clone().zip(means.chunks_mut(width)) {
            let share = 1.0 / judges.len() as f64;
            for logits in judges {
                igmc_nn::softmax(logits, &mut one);
                mean.iter_mut().zip(&one).for_each(|(mean, p)| *mean += share * p);
            }
        }
        Ok(means)
    };
    let opinions = || {
        let cells =
            said.clone().flat_map(|judges| (0..width / 2).map(move |target| (judges.clone(), target)));
        let opinions = cells.map(|(judges, target)| {
            Opinion::pool(judges.map(|outputs| {
                (
                    f64::from(outputs[target]),
                    f64::from(gaussian_scale(outputs[width / 2 + target])).powi(2),
                    0.0,
                )
            }))
        });
        Ok(opinions.collect())
    };
    Ok(Verdicts::new(problem, &rows, probabilities, opinions)?.loss())
}
