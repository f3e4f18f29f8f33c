//! Numbers known only by draws of the next observation, from any tool.

use ndarray::{Array3, ArrayView1, Axis};
use serde::{Deserialize, Serialize};

use super::Moments;
use super::marginal::ObservationScores;
use crate::{Error, Result};

/// Draws of each row's next observation. They have no density, and no epistemic part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    /// Row × target × draw, rising along the draws.
    pub(super) sorted: Array3<f64>,
}

impl Samples {
    /// From row × target × draw values.
    pub fn new(draws: Array3<f64>) -> Self {
        let mut sorted = draws.as_standard_layout().into_owned();
        for mut lane in sorted.lanes_mut(Axis(2)) {
            lane.as_slice_mut().into_iter().for_each(|draws| draws.sort_unstable_by(f64::total_cmp));
        }
        Self { sorted }
    }

    pub(super) fn moments(&self) -> Moments {
        let mean = self.sorted.sum_axis(Axis(2)) / self.sorted.dim().2 as f64;
        Moments { mean, aleatoric: self.sorted.var_axis(Axis(2), 0.0), epistemic: None }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.sorted.dim().2 < 2 {
            return Err(Error::Data("each row needs at least 2 draws".into()));
        }
        match self.sorted.indexed_iter().find(|(_, draw)| !draw.is_finite()) {
            Some(((row, ..), draw)) => {
                Err(Error::Data(format!("row {}: a draw is {draw}; they must be finite", row + 1)))
            }
            None => Ok(()),
        }
    }
}

/// One row's sorted draws of one target.
pub(crate) struct Empirical<'a>(pub ArrayView1<'a, f64>);

impl Empirical<'_> {
    fn share(&self, counts: impl Fn(f64) -> bool) -> f64 {
        self.0.iter().take_while(|&&draw| counts(draw)).count() as f64 / self.0.len() as f64
    }

    pub fn cdf(&self, value: f64) -> f64 {
        self.share(|draw| draw <= value)
    }

    /// The least draw that a share `p` of them do not exceed.
    pub fn quantile(&self, p: f64) -> f64 {
        self.0[((p * self.0.len() as f64).ceil() as usize).clamp(1, self.0.len()) - 1]
    }

    pub fn scores(&self, observed: f64) -> ObservationScores {
        // E|X − y| − ½ E|X − X′|, where sorting makes the second a weighted sum.
        let count = self.0.len() as f64;
        let terms = self.0.iter().enumerate().map(|(rank, draw)| {
            (draw - observed).abs() - (2.0 * rank as f64 + 1.0 - count) / count * (draw - observed)
        });
        ObservationScores {
            below: self.share(|draw| draw < observed),
            cdf: self.cdf(observed),
            log_density: None,
            crps: terms.sum::<f64>() / count,
        }
    }
}
