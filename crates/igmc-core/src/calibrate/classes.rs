//! The calibration of class probabilities.

use ndarray::{Array1, Array2, ArrayViewMut1};

use super::{Split, edge_of};
use crate::likelihood::Sharpness;
use crate::prediction::{ClassDraws, Dirichlet, Distribution};

/// A temperature, and the level of the split.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Confidence {
    /// One over the temperature.
    pub sharpness: f64,
    /// The model's own strangeness beyond which the temperature rises. Only images need it, since the distance
    /// between their pixels says little.
    pub trusted_strangeness: Option<f64>,
    pub split: Split,
}

fn odds_of(share: f64) -> f64 {
    let share = share.max(0.0);
    share / (1.0 - share).max(1e-9)
}

impl Confidence {
    pub(crate) const UNCHANGED: Self =
        Self { sharpness: 1.0, trusted_strangeness: None, split: Split::UNCHANGED };

    /// The temperature of held-out rows.
    pub(super) fn fit(
        raw: &Distribution,
        labels: &[u32],
        weights: &[f64],
        image_scores: Option<&[f64]>,
    ) -> Self {
        let (mean, trusted) = (raw.mean(), image_scores.map(|scores| edge_of(&mut scores.to_vec())));
        let steady = Self { sharpness: Sharpness::fit(mean.view(), labels, weights).0.0, ..Self::UNCHANGED };
        let fading = Self { trusted_strangeness: trusted, ..steady };
        let loss = |confidence: &Self| -> f64 {
            let mean = confidence.probabilities(mean.clone(), image_scores, &vec![0.0; labels.len()]);
            labels
                .iter()
                .zip(weights)
                .enumerate()
                .map(|(row, (&label, weight))| -weight * mean[[row, label as usize]].ln())
                .sum()
        };
        // A score that is high at rows which are merely hard would cost them dear. It may cost 2% of the loss.
        if loss(&fading) <= 1.02 * loss(&steady) + 1.0 { fading } else { steady }
    }

    /// The same, with the held-out rows' epistemic parts pooling to `share`.
    pub(super) fn at_level(self, raw: &Distribution, scores: Option<&[f64]>, share: f64) -> Self {
        let mean = self.probabilities(raw.mean(), scores, &vec![0.0; raw.rows()]);
        let own = raw.epistemic_share().unwrap_or_default();
        let rows = Vec::from_iter(
            own.iter().zip(mean.outer_iter()).map(|(&share, p)| (odds_of(share), 1.0 - p.dot(&p))),
        );
        Self { split: Split::fit(&rows, Some(share), scores.map(<[f64]>::to_vec)), ..self }
    }

    /// Row × class. With a doubt of d, a row has odds of d that nothing is known of it. The classes keep their order.
    pub(super) fn probabilities(
        &self,
        mut mean: Array2<f64>,
        scores: Option<&[f64]>,
        doubts: &[f64],
    ) -> Array2<f64> {
        let classes = mean.ncols() as f64;
        let adjust = |(row, mut probabilities): (usize, ArrayViewMut1<f64>)| {
            // Logits grow with the distance from the data and strangeness as its root, so its cube outgrows them.
            let heat = self
                .trusted_strangeness
                .zip(scores)
                .map_or(1.0, |(trusted, scores)| (scores[row] / trusted).powi(3).hypot(1.0));
            Sharpness(self.sharpness / heat.min(1e6)).apply_to_row(probabilities.view_mut());
            let doubt = doubts[row].min(1e6);
            probabilities.mapv_inplace(|p| (p + doubt / classes) / (1.0 + doubt));
        };
        mean.outer_iter_mut().enumerate().for_each(adjust);
        mean
    }

    /// A Dirichlet with the calibrated mean and share, or a point if `raw` is one.
    pub(super) fn apply(&self, raw: &Distribution, scores: Option<&[f64]>, doubts: &[f64]) -> Distribution {
        let mean = self.probabilities(raw.mean(), scores, doubts);
        let Some(own) = raw.epistemic_share() else { return ClassDraws::point(mean).into() };
        let share = Array1::from_shape_fn(own.len(), |row| {
            let odds = self.split.odds(odds_of(own[row]), scores.map_or(0.0, |scores| scores[row]));
            // Of the variance of a mixture of the two, ignorance brings its share and the model what is left.
            let (variance, doubt) = (1.0 - mean.row(row).dot(&mean.row(row)), doubts[row].min(1e6));
            let unknown = doubt / (1.0 + doubt) * (1.0 - (mean.ncols() as f64).recip()) / variance.max(1e-12);
            let own = odds / (1.0 + odds);
            own + (1.0 - own) * unknown.min(1.0)
        });
        Dirichlet { mean, share }.into()
    }
}
