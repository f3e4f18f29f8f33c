//! The calibration of class probabilities, near the data and far from it.

use serde::{Deserialize, Serialize};

use crate::calibration::Sharpness;
use crate::prediction::{Dirichlet, Prediction};

/// A temperature, and how strange a row may be before that rises.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Confidence {
    sharpness: Sharpness,
    trusted_strangeness: Option<f64>,
}

impl Confidence {
    pub const UNCHANGED: Self = Self { sharpness: Sharpness(1.0), trusted_strangeness: None };

    /// Fits the urns of held-out rows.
    pub fn fit(urns: &Dirichlet, strangeness: &[f64], labels: &[u32], weights: &[f64]) -> Self {
        let (mut scores, rank) = (strangeness.to_vec(), strangeness.len() * 98 / 100);
        let rare = *scores.select_nth_unstable_by(rank, f64::total_cmp).1;
        Self {
            sharpness: Sharpness::fit(urns.mean.view(), labels, weights).0,
            trusted_strangeness: Some(1.5 * rare).filter(|&limit| limit > 0.0),
        }
    }

    pub fn temperature(&self) -> f64 {
        self.sharpness.0.recip()
    }

    /// Logits grow with the distance from the data, where no held-out row vouches for them, and a probability of 1
    /// has no variance to share out. Strangeness grows as the root of that distance, so dividing by its cube wins.
    pub fn prediction(&self, mut urns: Dirichlet, strangeness: Vec<f64>) -> Prediction {
        for (row, score) in urns.mean.rows_mut().into_iter().zip(&strangeness) {
            let doubt = self.trusted_strangeness.map_or(1.0, |trusted| (score / trusted).powi(3).hypot(1.0));
            // The cap keeps the classes in their order.
            Sharpness(self.sharpness.0 / doubt.min(1e6)).apply_to_row(row);
        }
        Prediction::new(urns).with_strangeness(strangeness)
    }
}
