//! The learners' weights, from their out-of-fold predictions alone.

use ndarray::{Array1, Array2, Axis};

use crate::Result;
use crate::data::Targets;
use crate::optimise::{Effort, climb};

/// A learner stays only if the held-out rows are worse off without it by more than this many nats, which is what
/// one more free weight gains by chance (Akaike 1974).
const KEEP: f64 = 1.0;

/// The out-of-fold predictions of each learner, with the truth.
pub(super) struct Table {
    /// Learner × cell, where the cells are row × output: residuals, or the logarithms of probabilities.
    cells: Array2<f64>,
    labels: Option<Vec<u32>>,
    weights: Vec<f64>,
}

impl Table {
    pub fn new(predictions: &[Array2<f64>], truth: &Targets, weights: Vec<f64>) -> Self {
        let (outputs, labels) = match truth {
            Targets::Classes { labels, count } => (*count, Some(labels.clone())),
            Targets::Values { columns, .. } => (*columns, None),
        };
        let cells = Array2::from_shape_fn((predictions.len(), truth.rows() * outputs), |(learner, cell)| {
            let (row, output) = (cell / outputs, cell % outputs);
            let said = predictions[learner][[row, output]];
            if labels.is_some() {
                super::logarithm(said)
            } else {
                (said - truth.at(row, output)) * weights[row].sqrt()
            }
        });
        Self { cells, labels, weights }
    }

    /// Weights that sum to 1. Numbers are averaged, and the logarithms of probabilities are.
    pub fn weights(&self) -> Result<Vec<f64>> {
        let count = self.cells.nrows();
        let (mut least, mut best) = self.fit(Array1::from_elem(count, (count as f64).recip()))?;
        let mut lightest_first = Vec::from_iter(0..count);
        lightest_first.sort_by(|&a, &b| best[a].total_cmp(&best[b]));
        for learner in lightest_first.into_iter().take(count - 1) {
            let mut without = best.mapv(|weight| if weight > 0.0 { weight + 0.01 } else { 0.0 });
            without[learner] = 0.0;
            let (loss, trial) = self.fit(without)?;
            if loss < least + KEEP {
                (least, best) = (loss, trial);
            }
        }
        Ok((&best / best.sum()).to_vec())
    }

    /// The least loss in nats, and its weights. Each is a square, so none is negative, and one of 0 stays so.
    fn fit(&self, start: Array1<f64>) -> Result<(f64, Array1<f64>)> {
        let mut objective = |roots: &Array1<f64>| {
            let (loss, gradient) = self.loss(&roots.pow2());
            Ok((-loss, -2.0 * gradient * roots))
        };
        let weights =
            climb(&mut objective, start.sqrt(), Effort { memory: 8, iterations: 40, least_gain: 0.01 })?
                .pow2();
        Ok((self.loss(&weights).0, weights))
    }

    fn loss(&self, weights: &Array1<f64>) -> (f64, Array1<f64>) {
        let (rows, total) = (self.weights.len(), weights.sum());
        let mut pooled = Array1::zeros(self.cells.ncols());
        self.cells.outer_iter().zip(weights).for_each(|(own, &weight)| pooled.scaled_add(weight, &own));
        // A weak prior keeps the sum near 1, where separable classes would let it grow and numbers leave it free.
        let (prior, pull) = (0.5 * (total - 1.0).powi(2), total - 1.0);
        let Some(labels) = &self.labels else {
            let (squares, count) = (pooled.dot(&pooled).max(f64::MIN_POSITIVE), rows as f64);
            let gradient = count * (self.cells.dot(&pooled) / squares - total.recip());
            return (count * (0.5 * squares.ln() - total.ln()) + prior, gradient + pull);
        };
        let mut loss = prior;
        let by_row = pooled.axis_chunks_iter_mut(Axis(0), self.cells.ncols() / rows);
        for ((mut row, &label), &weight) in by_row.zip(labels).zip(&self.weights) {
            let (top, own) = (row.fold(f64::MIN, |top, &logit| top.max(logit)), row[label as usize]);
            row.mapv_inplace(|logit| (logit - top).exp());
            let sum = row.sum();
            loss += weight * (top + sum.ln() - own);
            row *= weight / sum;
            row[label as usize] -= weight;
        }
        (loss, self.cells.dot(&pooled) + pull)
    }
}
