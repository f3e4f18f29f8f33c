//! The score of a plan on held-out rows, by which searches choose.

use igmc_nn::{Masks, gaussian_scale};
use ndarray::Array2;

use super::{Folds, Members, Problem, outputs_of, thinned};
use crate::calibration::{NoiseModel, Opinion, Sharpness};
use crate::data::Targets;
use crate::{Result, Runner};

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

    /// Those of a model that ignores its inputs.
    pub fn of_constant(problem: &Problem, rows: &[usize]) -> Result<Self> {
        let (shares, targets) = match &problem.data.targets {
            Targets::Classes { labels, count } => {
                let mut shares = vec![0.0; *count];
                labels.iter().for_each(|&label| shares[label as usize] += 1.0 / labels.len() as f64);
                (shares, 0)
            }
            Targets::Values { columns, .. } => (Vec::new(), *columns),
        };
        let standard = Opinion { noise: 1.0, ..Opinion::default() };
        Self::new(
            problem,
            rows,
            || Ok(shares.repeat(rows.len())),
            || Ok(vec![standard; rows.len() * targets]),
        )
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
pub(super) fn held_out_loss(
    problem: &Problem,
    members: &Members,
    folds: &Folds,
    runner: &Runner,
) -> Result<f64> {
    const MOST_ROWS_PER_SET: usize = 2_000;
    let (features, width) = (&problem.data.features, members.plan().network.outputs());
    let mut sets = folds.held_out_sets(members.parameters().len());
    for (_, rows) in &mut sets {
        *rows = thinned(rows, MOST_ROWS_PER_SET);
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
