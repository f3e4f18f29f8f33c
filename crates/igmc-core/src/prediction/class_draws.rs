//! Draws of class probabilities.

use ndarray::{Array2, Array3, ArrayView2, Axis, Zip, s};
use serde::{Deserialize, Serialize};

use super::dirichlet::concentration;
use super::marginal::{Component, Kernel, Marginal};
use super::{Moments, check_probabilities, check_weights};
use crate::Result;
use crate::special::Beta;

/// Draws of class probabilities. A single draw is a point estimate, whose epistemic part is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassDraws {
    /// Row × draw × class.
    pub probabilities: Array3<f64>,
    /// Per draw; they sum to 1.
    pub weights: Vec<f64>,
}

impl ClassDraws {
    /// Row × draw × class probabilities, every draw counting the same.
    pub fn equally_weighted(probabilities: Array3<f64>) -> Self {
        let draws = probabilities.dim().1;
        Self { probabilities, weights: vec![1.0 / draws as f64; draws] }
    }

    /// A point estimate from row × class probabilities.
    pub fn point(probabilities: Array2<f64>) -> Self {
        Self::equally_weighted(probabilities.insert_axis(Axis(1)))
    }

    pub(super) fn check(&self) -> Result<()> {
        check_weights(&self.weights, self.probabilities.dim().1)?;
        for (row, draws) in self.probabilities.outer_iter().enumerate() {
            draws.outer_iter().try_for_each(|draw| check_probabilities(row, draw))?;
        }
        Ok(())
    }

    /// Σ weight · term(probability, its entry of `centres`) over the draws. Both are row × class.
    fn average(&self, centres: ArrayView2<f64>, term: impl Fn(f64, f64) -> f64) -> Array2<f64> {
        let mut sums = Array2::zeros(centres.dim());
        let rows = Zip::from(sums.rows_mut()).and(centres.rows()).and(self.probabilities.outer_iter());
        rows.for_each(|mut sums, centres, draws| {
            for (draw, &weight) in draws.outer_iter().zip(&self.weights).filter(|(_, weight)| **weight > 0.0)
            {
                let classes = Zip::from(&mut sums).and(draw).and(centres);
                classes.for_each(|sum, &p, &centre| *sum += weight * term(p, centre));
            }
        });
        sums
    }

    pub(super) fn mean(&self) -> Array2<f64> {
        // Measured from one draw, so that identical draws give exactly their value and no spread.
        let anchor = self.probabilities.index_axis(Axis(1), super::likeliest((&self.weights).into()));
        if self.weights.len() == 1 {
            return anchor.to_owned();
        }
        self.average(anchor, |p, anchor| p - anchor) + anchor
    }

    pub(super) fn moments(&self) -> Moments {
        let mean = self.mean();
        let aleatoric = self.average(mean.view(), |p, _| p * (1.0 - p).max(0.0));
        let spread = || self.average(mean.view(), |p, mean| (p - mean).powi(2));
        Moments { epistemic: (self.weights.len() > 1).then(spread), mean, aleatoric }
    }

    /// The mean divergence of the draws from their mean.
    pub(super) fn mutual_information(&self) -> Vec<f64> {
        let divergence = |p: f64, mean: f64| if p > 1e-300 { p * (p / mean).ln() } else { 0.0 };
        self.average(self.mean().view(), divergence).outer_iter().map(|terms| terms.sum().max(0.0)).collect()
    }

    /// The draws of one class's probability.
    pub(super) fn marginal(&self, row: usize, class: usize) -> Marginal {
        let draws = self.probabilities.slice(s![row, .., class]);
        let atom = |(&location, &weight)| Component { weight, location, deviation: 0.0 };
        Marginal::new(Kernel::Normal, draws.iter().zip(&self.weights).map(atom))
    }

    /// Quantiles of one class's probability. Past the outermost draws they are a moment-matched Beta's.
    pub(super) fn quantiles<const N: usize>(&self, row: usize, class: usize, levels: [f64; N]) -> [f64; N] {
        self.marginal(row, class).sample_quantiles(levels, |mean, variance, level| {
            let total = concentration(variance / (mean * (1.0 - mean)));
            total.map_or(mean, |total| Beta::new(total * mean, total * (1.0 - mean)).quantile(level))
        })
    }
}
