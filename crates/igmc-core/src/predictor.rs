//! A fitted method with its calibration: encoded rows in, predictions out.

use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Features, Targets};
use crate::methods::{Fit, Fitted, Posterior};
use crate::prediction::{Distribution, NoveltyCalibration, Prediction, SetCalibration};
use crate::settings::FitSettings;
use crate::training::{Problem, TargetScale};
use crate::{Error, Result, Runner};

/// The training rows that novelty is ranked against when none were held out.
const RANKED_TRAINING_ROWS: usize = 4_000;

/// A fitted method. It holds no training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictor {
    pub(crate) fitted: Fitted,
    pub(crate) target_scale: TargetScale,
    novelty: Option<NoveltyCalibration>,
    sets: Option<SetCalibration>,
}

impl Predictor {
    /// Fits the method that `settings` names.
    pub fn fit(data: Dataset, settings: &FitSettings, runner: &Runner) -> Result<Self> {
        let problem = Problem::new(data, settings)?;
        Self::calibrated(&problem, Fitted::fit(&problem, runner)?, runner)
    }

    pub(crate) fn calibrated(problem: &Problem, fit: Fit<Fitted>, runner: &Runner) -> Result<Self> {
        let (data, mut sets) = (&problem.data, None);
        let reference = match fit.held_out {
            Some((rows, prediction)) => {
                if let Targets::Classes { labels, .. } = data.targets.select(&rows) {
                    sets = Some(SetCalibration::fit(prediction.distribution.mean().view(), &labels)?);
                }
                prediction
            }
            None => {
                let rows: Vec<usize> =
                    (0..data.rows()).step_by(data.rows().div_ceil(RANKED_TRAINING_ROWS)).collect();
                fit.posterior.posterior().predict(&data.features.select(&rows), &runner.silent())?
            }
        };
        let novelty = reference.strangeness.as_deref().map(NoveltyCalibration::fit).transpose()?;
        Ok(Self { fitted: fit.posterior, target_scale: problem.target_scale.clone(), novelty, sets })
    }

    /// The fitted method itself, whose numbers are on the standardised scale.
    pub fn posterior(&self) -> &dyn Posterior {
        self.fitted.posterior()
    }

    pub(crate) fn check_shape(&self, features: &Features) -> Result<()> {
        let (given, wanted) = (features.shape(), self.posterior().network().input());
        if given == wanted {
            Ok(())
        } else {
            Err(Error::Data(format!("the rows are {given:?}, but the model takes {wanted:?}")))
        }
    }

    /// The distribution of each row's target, in the target's own units.
    pub fn predict(&self, features: &Features, runner: &Runner) -> Result<Prediction> {
        self.check_shape(features)?;
        let mut prediction = self.posterior().predict(features, runner)?;
        if let Distribution::Mixture(mixture) = &mut prediction.distribution {
            mixture.rescale(&self.target_scale.offsets, &self.target_scale.scales);
        }
        prediction.set_calibration.clone_from(&self.sets);
        prediction.check()?;
        // An unseen category is stranger than any held-out row, however sure the other inputs make the network.
        if let Some((ranks, scores)) = self.novelty.as_ref().zip(prediction.strangeness.as_mut()) {
            for row in (0..scores.len()).filter(|&row| features.is_alarming(row)) {
                scores[row] = (scores[row].max(0.0) + ranks.beyond()).min(f64::MAX);
            }
        }
        prediction.novelty = self
            .novelty
            .as_ref()
            .zip(prediction.strangeness.as_ref())
            .map(|(ranks, scores)| ranks.novelty(scores));
        Ok(prediction)
    }

    /// What the fit chose and found, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        self.posterior().facts()
    }

    /// Fails if what was read from a file does not fit together.
    pub fn check(&self) -> Result<()> {
        let TargetScale { offsets, scales } = &self.target_scale;
        if offsets.len() != scales.len() || scales.len() > self.posterior().network().outputs() {
            return Err(Error::Data("the targets' scales do not fit the network".into()));
        }
        self.posterior().check()
    }
}
