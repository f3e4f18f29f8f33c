//! From scores on the whole line to means or probabilities, and the loss that trains such scores.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Targets};

/// What scores stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Link {
    /// The means of this many targets, under half the squared error.
    Identity(usize),
    /// The log-odds of the second of two classes.
    Logistic,
    /// The logits of this many classes.
    Softmax(usize),
}

impl Link {
    pub fn new(outputs: usize, classes: bool) -> Self {
        match (classes, outputs) {
            (false, _) => Self::Identity(outputs),
            (true, 2) => Self::Logistic,
            (true, _) => Self::Softmax(outputs),
        }
    }

    pub fn of(targets: &Targets) -> Self {
        Self::new(targets.outputs(), matches!(targets, Targets::Classes { .. }))
    }

    /// The scores of one row.
    pub fn width(self) -> usize {
        match self {
            Self::Identity(width) | Self::Softmax(width) => width,
            Self::Logistic => 1,
        }
    }

    /// Row × score: what each score's mean or probability would ideally be at `rows`.
    pub fn truth(self, targets: &Targets, rows: &[usize]) -> Vec<f32> {
        let outputs = targets.outputs() - self.width()..targets.outputs();
        rows.iter()
            .flat_map(|&row| outputs.clone().map(move |output| targets.at(row, output) as f32))
            .collect()
    }

    /// The best scores that ignore the inputs. Each class gets half a row more, so that none is impossible.
    pub fn constant(self, data: &Dataset, rows: &[usize]) -> Vec<f32> {
        let (mut sums, mut total) = (vec![0.0; data.targets.outputs()], 0.0);
        for &row in rows {
            let weight = f64::from(data.weight(row));
            total += weight;
            match &data.targets {
                Targets::Classes { labels, .. } => sums[labels[row] as usize] += weight,
                targets => {
                    sums.iter_mut().enumerate().for_each(|(at, sum)| *sum += weight * targets.at(row, at))
                }
            }
        }
        match self {
            Self::Identity(_) => {
                sums.iter().map(|sum| (sum / f64::max(total, f64::MIN_POSITIVE)) as f32).collect()
            }
            Self::Logistic => vec![((sums[1] + 0.5) / (sums[0] + 0.5)).ln() as f32],
            Self::Softmax(_) => sums.iter().map(|sum| ((sum + 0.5) / (total + 0.5)).ln() as f32).collect(),
        }
    }

    /// Turns row × score into the mean or probability that each stands for.
    pub fn invert(self, scores: &mut [f32]) {
        match self {
            Self::Identity(_) => {}
            Self::Logistic => {
                scores.iter_mut().for_each(|score| *score = -*score);
                exponentiate(scores);
                scores.iter_mut().for_each(|odds| *odds = (1.0 + *odds).recip());
            }
            Self::Softmax(width) => {
                for row in scores.chunks_mut(width) {
                    let top = row.iter().fold(f32::MIN, |top, &score| top.max(score));
                    row.iter_mut().for_each(|score| *score -= top);
                }
                exponentiate(scores);
                for row in scores.chunks_mut(width) {
                    let scale = row.iter().sum::<f32>().recip();
                    row.iter_mut().for_each(|term| *term *= scale);
                }
            }
        }
    }

    /// The loss's second derivative in a score, given its mean. The first is the mean less the truth.
    #[inline]
    pub fn curvature(self, mean: f32) -> f32 {
        if matches!(self, Self::Identity(_)) { 1.0 } else { mean * (1.0 - mean) }
    }

    /// The weighted loss of row × score `means`.
    pub fn loss(self, means: &[f32], truth: &[f32], weights: &[f32]) -> f64 {
        let of_row = |means: &[f32], truth: &[f32]| match self {
            Self::Identity(_) => {
                means.iter().zip(truth).map(|(mean, truth)| 0.5 * (mean - truth).powi(2)).sum()
            }
            Self::Logistic => -(1.0 - truth[0] - means[0]).abs().max(1e-7).ln(),
            Self::Softmax(_) => {
                -means.iter().zip(truth).map(|(mean, truth)| mean * truth).sum::<f32>().max(1e-30).ln()
            }
        };
        let rows = means.chunks(self.width()).zip(truth.chunks(self.width())).zip(weights);
        rows.map(|((means, truth), weight)| f64::from(weight * of_row(means, truth))).sum()
    }

    /// The loss of so many `rows` in nats, up to a constant. For numbers the noise's variance is fitted too.
    pub fn nats(self, loss: f64, rows: usize) -> f64 {
        if matches!(self, Self::Identity(_)) {
            0.5 * rows as f64 * loss.max(f64::MIN_POSITIVE).ln()
        } else {
            loss
        }
    }

    /// Row × output for row × score, in double precision so that small probabilities survive.
    pub fn outputs(self, scores: &[f32]) -> Array2<f64> {
        let (width, outputs) = (self.width(), self.width() + usize::from(self == Self::Logistic));
        let mut all = vec![0.0; scores.len() / width * outputs];
        for (scores, row) in scores.chunks(width).zip(all.chunks_mut(outputs)) {
            match self {
                Self::Identity(_) => {
                    row.iter_mut().zip(scores).for_each(|(mean, &score)| *mean = score.into())
                }
                Self::Logistic => igmc_nn::softmax(&[0.0, scores[0]], row),
                Self::Softmax(_) => igmc_nn::softmax(scores, row),
            }
        }
        Array2::from_shape_vec((scores.len() / width, outputs), all).expect("each row has each output")
    }
}

fn exponentiate(values: &mut [f32]) {
    use fearless_simd::{Simd, dispatch, f32x16, prelude::*};

    #[fearless_simd_macros::simd]
    fn run<S: Simd>(simd: S, values: &mut [f32]) {
        let (groups, rest) = values.as_chunks_mut::<16>();
        let mut last = [0.0; 16];
        last[..rest.len()].copy_from_slice(rest);
        for group in groups.iter_mut().chain([&mut last]) {
            igmc_nn::math::exp(f32x16::load_array_ref(simd, group).min(80.0)).store_array(group);
        }
        let count = rest.len();
        rest.copy_from_slice(&last[..count]);
    }
    dispatch!(igmc_nn::simd_level(), simd => run(simd, values));
}
