//! A fitted method with its calibrator: encoded rows in, predictions out.

use ndarray::Array2;

use crate::calibrate::{Calibration, Calibrator};
use crate::data::{Dataset, Features};
use crate::learners::LearnerKind;
use crate::methods::settings::FitSettings;
use crate::methods::{Fit, Fitted, Posterior, WeightDraw, by_block};
use crate::prediction::{Prediction, Raw};
use crate::problem::{Problem, TargetScale};
use crate::stack::joined;
use crate::{Error, Result, Runner, Shape};

/// The training rows that novelty is ranked against when none were held out.
pub(crate) const RANKED_TRAINING_ROWS: usize = 4_000;

/// A fitted method. It holds no training rows.
#[derive(Clone, Debug)]
pub struct Predictor {
    #[doc(hidden)]
    pub fitted: Fitted,
    #[doc(hidden)]
    pub target_scale: TargetScale,
    /// The shape of one encoded row.
    pub shape: Shape,
    /// What turns the method's own output into a prediction.
    pub calibrator: Calibrator,
}

impl Predictor {
    /// Fits the method that `settings` names.
    pub fn fit(data: Dataset, settings: &FitSettings, runner: &Runner) -> Result<Self> {
        settings.check(&data)?;
        let problem = Problem::new(data, &settings.choices())?;
        let fit = Fitted::fit(&problem, settings, runner)?;
        let calibration =
            Calibration { bounds: settings.bounds, keeps_prediction: false, seed: settings.seed };
        let (familiar, target_scale) =
            (Dataset { targets: problem.original, ..problem.data }, problem.target_scale);
        Self::calibrated(fit, &familiar, target_scale, &calibration, runner)
    }

    pub(crate) fn calibrated(
        Fit { posterior: fitted, held_out }: Fit<Fitted>,
        familiar: &Dataset,
        target_scale: TargetScale,
        calibration: &Calibration,
        runner: &Runner,
    ) -> Result<Self> {
        let calibrator = match held_out {
            Some(held_out) => Calibrator::fit(held_out, familiar, calibration, runner)?.0,
            None => {
                let every = Vec::from_iter(
                    (0..familiar.rows()).step_by(familiar.rows().div_ceil(RANKED_TRAINING_ROWS)),
                );
                let rows = familiar.features.select(&every);
                Calibrator::unchanged(&Raw::concatenate(by_block(&rows, &runner.silent(), |rows| {
                    fitted.posterior().raw(rows)
                })?)?)?
            }
        };
        Ok(Self { fitted, target_scale, shape: familiar.features.shape(), calibrator })
    }

    pub(crate) fn posterior(&self) -> &dyn Posterior {
        self.fitted.posterior()
    }

    pub(crate) fn check_shape(&self, features: &Features) -> Result<()> {
        match (features.shape(), self.shape) {
            (given, wanted) if given == wanted => Ok(()),
            (given, wanted) => {
                Err(Error::Data(format!("the rows are {given:?}, but the model takes {wanted:?}")))
            }
        }
    }

    fn in_own_units(&self, raw: Raw) -> Raw {
        raw.rescaled(&self.target_scale.offsets, &self.target_scale.scales)
    }

    /// What the method says before it is calibrated, in the target's own units.
    pub fn raw(&self, features: &Features, runner: &Runner) -> Result<Raw> {
        self.check_shape(features)?;
        Raw::concatenate(by_block(features, runner, |rows| {
            Ok(self.in_own_units(self.posterior().raw(rows)?))
        })?)
    }

    /// The distribution of each row's target, in the target's own units.
    pub fn predict(&self, features: &Features, runner: &Runner) -> Result<Prediction> {
        self.check_shape(features)?;
        let model = |rows: &Features| Ok(self.in_own_units(self.posterior().raw(rows)?));
        let of_block = |rows: &Features| self.calibrator.apply_to(rows, &model);
        let prediction = Prediction::concatenate(by_block(features, runner, of_block)?)?;
        prediction.check().map(|()| prediction)
    }

    /// Row × output: the class probabilities or predictions of [`predict`](Self::predict), without the cost of the rest.
    pub fn means(&self, features: &Features, runner: &Runner) -> Result<Array2<f64>> {
        self.check_shape(features)?;
        let model = |rows: &Features| {
            let whole = self.calibrator.means_need_strangeness();
            let raw =
                if whole { self.posterior().raw(rows) } else { self.posterior().raw_without_curvature(rows) };
            Ok(self.in_own_units(raw?))
        };
        let of_block = |rows: &Features| self.calibrator.means_of(rows, &model);
        Ok(joined(&by_block(features, runner, of_block)?))
    }

    /// The network, if the model has one.
    #[doc(hidden)]
    pub fn network(&self) -> Option<&igmc_nn::Network> {
        self.posterior().members().map(|members| &members.plan().network)
    }

    /// Up to `count` equally likely draws of it.
    #[doc(hidden)]
    pub fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        self.posterior().draws(count, seed)
    }

    /// The learners, with their weights.
    pub fn learners(&self) -> Vec<(LearnerKind, f64)> {
        match self.posterior().stack() {
            Some(stack) => stack.weighted().map(|part| (part.learner.kind(), part.weight)).collect(),
            None if matches!(self.fitted, Fitted::Given(_)) => Vec::new(),
            None => vec![(LearnerKind::Network, 1.0)],
        }
    }

    /// What the fit chose and found, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        let (mut facts, mut calibration) = (self.posterior().facts(), self.calibrator.facts());
        calibration.retain(|(name, _)| facts.iter().all(|known| known.0 != *name));
        facts.extend(calibration);
        facts
    }

    /// Fails unless what was read from a file fits together, takes rows like `rows`, and predicts so many classes or
    /// targets.
    pub fn check(&self, rows: &Features, outputs: usize, classes: bool) -> Result<()> {
        let (TargetScale { offsets, scales }, targets) =
            (&self.target_scale, if classes { 0 } else { outputs });
        let fault = match self.posterior().suits(rows, outputs, classes) {
            _ if rows.shape() != self.shape || [offsets.len(), scales.len()] != [targets; 2] => {
                "the encoding"
            }
            false => "the weights",
            true if !self.calibrator.suits(rows, outputs, classes) => "the calibration",
            true => return Ok(()),
        };
        Err(Error::Data(format!("{fault} and the rest of the model do not fit together")))
    }
}
