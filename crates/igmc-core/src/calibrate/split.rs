//! From a model's own epistemic odds, row by row, to calibrated ones.

use super::edge_of;
use crate::optimise::positive_root;

/// The odds are the epistemic variance over the aleatoric.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Split {
    /// The factor on the model's own odds. It keeps their order, and sets their level.
    pub factor: f64,
    /// The model's own score for strangeness beyond which no held-out row vouches for that level.
    pub edge: Option<f64>,
}

impl Split {
    pub(crate) const UNCHANGED: Self = Self { factor: 1.0, edge: None };

    /// Fits held-out rows, each with its own odds and its total variance, so that they pool to `share`.
    pub(super) fn fit(rows: &[(f64, f64)], share: Option<f64>, scores: Option<Vec<f64>>) -> Self {
        let excess = |share: f64, factor: f64| -> f64 {
            rows.iter().map(|(odds, variance)| variance * (1.0 - share - (1.0 + factor * odds).recip())).sum()
        };
        Self {
            factor: share.map_or(1.0, |share| positive_root([1e-9, 1e6], 24, |factor| excess(share, factor))),
            edge: scores
                .filter(|scores| scores.iter().any(|&score| score > 0.0))
                .map(|mut scores| edge_of(&mut scores)),
        }
    }

    /// Much data pins a model down even in a gap, where the truth may do otherwise. So beyond the edge a row gains
    /// odds of up to 1: an error as large as the noise is what could hide from the rows around it.
    pub(super) fn odds(&self, own: f64, score: f64) -> f64 {
        self.factor * own + self.edge.filter(|&edge| score > edge).map_or(0.0, |edge| 1.0 - edge / score)
    }
}
