//! The calibration of class probabilities, near the data and far from it.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::classes::{mean_probabilities, urns};
use crate::calibration::Sharpness;
use crate::data::Targets;
use crate::methods::Linearised;
use crate::prediction::{Dirichlet, Distribution, Prediction};
use crate::training::{Folds, Problem};
use crate::{Result, Runner};

/// Calibrates on the rows that members left out, and predicts those rows in order.
pub(super) fn calibrate(
    problem: &Problem,
    linearised: &Linearised,
    folds: &Folds,
    runner: &Runner,
) -> Result<(Confidence, Prediction)> {
    let Targets::Classes { labels, count } = &problem.data.targets else { unreachable!("there are classes") };
    let sharpness = |probabilities: ArrayView2<f64>, rows: Vec<&usize>| {
        let (labels, weights): (Vec<_>, Vec<_>) =
            rows.into_iter().map(|&row| (labels[row], problem.judging_weight(row))).unzip();
        Sharpness::fit(probabilities, &labels, &weights).0
    };
    let sets = folds.held_out_sets(folds.members());
    let inputs = |set: usize| problem.data.features.select(&sets[set].1);
    let parts = runner.map(sets.len(), |set| {
        let (urns, strangeness) = urns(linearised, &sets[set].0, inputs(set).values());
        Ok(Prediction::new(urns).with_strangeness(strangeness))
    })?;
    let Prediction { distribution: Distribution::Dirichlet(urns), strangeness: Some(strangeness), .. } =
        Prediction::concatenate(parts)?
    else {
        unreachable!("the parts are urns with a strangeness")
    };
    let rows = sets.iter().flat_map(|(_, rows)| rows).collect();
    let judges = Confidence::new(sharpness(urns.mean.view(), rows), &strangeness);
    let prediction = judges.prediction(urns, strangeness);
    if sets[0].0.len() != 2 {
        return Ok((judges, prediction));
    }
    let alone = runner.map(sets.len(), |set| {
        let each = sets[set].0.iter();
        Ok(Vec::from_iter(
            each.flat_map(|&judge| mean_probabilities(linearised, &[judge], inputs(set).values())),
        ))
    })?;
    let rows = Vec::from_iter(sets.iter().flat_map(|(who, rows)| who.iter().flat_map(move |_| rows)));
    let alone =
        Array2::from_shape_vec((rows.len(), *count), alone.concat()).expect("each row has each class");
    Ok((judges.for_all(sharpness(alone.view(), rows), folds.members()), prediction))
}

/// A temperature, and how strange a row may be before that rises.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Confidence {
    sharpness: Sharpness,
    trusted_strangeness: Option<f64>,
}

impl Confidence {
    pub const UNCHANGED: Self = Self { sharpness: Sharpness(1.0), trusted_strangeness: None };

    /// `strangeness` is that of held-out rows.
    fn new(sharpness: Sharpness, strangeness: &[f64]) -> Self {
        let (mut scores, rank) = (strangeness.to_vec(), strangeness.len() * 98 / 100);
        let rare = *scores.select_nth_unstable_by(rank, f64::total_cmp).1;
        Self { sharpness, trusted_strangeness: Some(2.0 * rare).filter(|&limit| limit > 0.0) }
    }

    /// The same for the mean of all the `members`, where this is for that of two and `alone` is for one.
    /// Averaging removes overconfidence as one over the number averaged.
    fn for_all(self, alone: Sharpness, members: usize) -> Self {
        let further = (self.sharpness.0 / alone.0).max(1.0).powf(1.0 - 2.0 / members as f64);
        Self { sharpness: Sharpness(self.sharpness.0 * further), ..self }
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
