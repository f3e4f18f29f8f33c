//! The closed form's claims about single members, in a form that real retraining can test.

use ndarray::{Array2, ArrayView1};

use super::classes::{followed, likeliest, locals, mean_probabilities};
use super::numbers::leverages;
use super::urn::{Local, MOST_OUTCOMES, Outcomes, mean_after};
use crate::data::Targets;
use crate::methods::Linearised;
use crate::training::TargetScale;

/// Two targets that one member could generate at one query, and how it would respond to each.
#[derive(Clone, Debug)]
pub(crate) enum Contrast {
    /// Its two likeliest classes, of `count`.
    Classes { labels: [usize; 2], count: usize, local: Box<Local> },
    /// Its means, with one `target` a deviation above or below.
    Numbers { means: Vec<f64>, target: usize, deviation: f64, leverage: f64 },
}

/// The contrast at each row of `inputs`.
pub(crate) fn contrasts(
    linearised: &Linearised,
    member: usize,
    inputs: &[f32],
    scale: &TargetScale,
) -> Vec<Contrast> {
    if scale.scales.is_empty() {
        let mean = mean_probabilities(linearised, &[member], inputs);
        let leaders = Vec::from_iter(mean.outer_iter().map(|row| likeliest(row, followed(linearised))));
        let contrast = |(local, leaders): (Local, &Vec<usize>)| Contrast::Classes {
            labels: [leaders[0], leaders[1]],
            count: mean.ncols(),
            local: Box::new(local),
        };
        return locals(linearised, &[member], inputs, &leaders)
            .into_iter()
            .zip(&leaders)
            .map(contrast)
            .collect();
    }
    let contrast = |(row, said): (usize, &[(f64, f64, f64)])| {
        let target = (row + member) % said.len();
        let means = said.iter().zip(&scale.offsets).zip(&scale.scales);
        Contrast::Numbers {
            means: means.map(|((said, offset), scale)| offset + scale * said.0).collect(),
            target,
            deviation: scale.scales[target] * said[target].1.sqrt(),
            leverage: said[target].2,
        }
    };
    leverages(linearised, &[member], inputs).chunks(scale.scales.len()).enumerate().map(contrast).collect()
}

/// The targets of some contrasts of one kind, each on side 0 or 1.
pub(crate) fn targets<'a>(sides: impl Iterator<Item = (&'a Contrast, usize)>) -> Targets {
    let (mut chosen, mut values, mut width) = (Vec::new(), Vec::new(), 0);
    for (contrast, side) in sides {
        match contrast {
            Contrast::Classes { labels, count, .. } => {
                chosen.push(labels[side] as u32);
                width = *count;
            }
            Contrast::Numbers { means, target, deviation, .. } => {
                let start = values.len();
                values.extend(means);
                values[start + target] += [*deviation, -deviation][side];
                width = means.len();
            }
        }
    }
    if values.is_empty() {
        Targets::Classes { labels: chosen, count: width }
    } else {
        Targets::Values { values, columns: width }
    }
}

fn only(outcome: usize, count: f64) -> Outcomes {
    std::array::from_fn(|other| if other == outcome { count } else { 0.0 })
}

impl Contrast {
    /// The response if J g(G) Jᵀ were `factor` times as large. For a Pólya urn it is the step ρ, and for
    /// numbers the gain κ.
    pub fn predicted(&self, factor: f64) -> f64 {
        let response = match self {
            Self::Classes { local, .. } => {
                let local =
                    Local { response: local.response.map(|row| row.map(|entry| factor * entry)), ..**local };
                let [first, second] = [0, 1].map(|outcome| local.after(&only(outcome, 1.0)));
                0.5 * (first[0] - second[0] + second[1] - first[1])
            }
            Self::Numbers { leverage, .. } => factor * leverage / (1.0 + factor * leverage),
        };
        // An overflow means a query unlike anything in the data.
        if response.is_nan() { 1.0 } else { response }
    }

    /// The response that real predictions show, after the target of side 0 and after that of side 1.
    pub fn observed(&self, [first, second]: [ArrayView1<f64>; 2]) -> f64 {
        match *self {
            Self::Classes { labels: [a, b], .. } => 0.5 * (first[a] - second[a] + second[b] - first[b]),
            Self::Numbers { target, deviation, .. } => (first[target] - second[target]) / (2.0 * deviation),
        }
    }
}

/// Row × count: the members' mean probability of each row's label after it is added so many times.
pub(crate) fn probabilities_after(
    linearised: &Linearised,
    inputs: &[f32],
    labels: &[u32],
    counts: &[f64],
) -> Array2<f64> {
    let everyone = Vec::from_iter(0..linearised.covariances.len());
    let mut mean = mean_probabilities(linearised, &everyone, inputs);
    // The label leads, so that it is never pooled.
    labels.iter().enumerate().for_each(|(row, &label)| mean[[row, label as usize]] = 2.0);
    let leaders = Vec::from_iter(mean.outer_iter().map(|row| likeliest(row, MOST_OUTCOMES)));
    let locals = locals(linearised, &everyone, inputs, &leaders);
    Array2::from_shape_fn((labels.len(), counts.len()), |(row, count)| {
        mean_after(&locals[row * everyone.len()..][..everyone.len()], &only(0, counts[count]))[0]
    })
}
