//! Incremental Generative Monte Carlo (Zhang 2023, Algorithm 2) without the retraining.
//!
//! The chain at a query depends on the learner only through how the prediction there responds to data added
//! there. A trained network's curvature gives that response, and the chain's limit then has a closed form.

pub(super) mod classes;
mod confidence;
pub(crate) mod contrast;
pub(super) mod gain;
pub(crate) mod matching;
mod numbers;
pub(super) mod urn;

use igmc_nn::{Head, Network};
use serde::{Deserialize, Serialize};

use self::confidence::Confidence;
use self::numbers::TargetNoise;
use super::{Fit, Linearised, Posterior, WeightDraw};
use crate::data::{Features, Targets};
use crate::prediction::Prediction;
use crate::training::{Folds, Members, Plan, Problem, for_each_block};
use crate::{Error, Result, Runner};

/// The fitted method.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Igmc {
    linearised: Linearised,
    calibration: Calibration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Calibration {
    Classes(Confidence),
    Numbers(Vec<TargetNoise>),
}

impl Igmc {
    pub(crate) fn fit(problem: &Problem, runner: &Runner) -> Result<Fit<Self>> {
        let folds = Folds::usual(problem)?;
        let members = Members::train(problem, Plan::choose(problem, &folds, runner)?, &folds, runner)?;
        Self::around(problem, Linearised::as_trained(problem, members, &folds, runner)?, &folds, runner)
    }

    /// Calibrates trained members on the rows that they left out, if they did.
    pub(crate) fn around(
        problem: &Problem,
        linearised: Linearised,
        folds: &Folds,
        runner: &Runner,
    ) -> Result<Fit<Self>> {
        let (sets, runner) = (folds.held_out_sets(folds.members()), &runner.silent());
        let rows: Vec<usize> = sets.iter().flat_map(|(_, rows)| rows).copied().collect();
        let (calibration, prediction) = match problem.data.targets.select(&rows) {
            Targets::Classes { .. } if rows.is_empty() => (Calibration::Classes(Confidence::UNCHANGED), None),
            Targets::Values { columns, .. } if rows.is_empty() => {
                (Calibration::Numbers(vec![TargetNoise::UNCHANGED; columns]), None)
            }
            Targets::Classes { .. } => {
                let (confidence, prediction) = confidence::calibrate(problem, &linearised, folds, runner)?;
                (Calibration::Classes(confidence), Some(prediction))
            }
            Targets::Values { .. } => {
                let (noises, prediction) = numbers::calibrate(problem, &linearised, folds, runner)?;
                (Calibration::Numbers(noises), Some(prediction))
            }
        };
        Ok(Fit {
            posterior: Self { linearised, calibration },
            held_out: prediction.map(|prediction| (rows, prediction)),
        })
    }

    /// The same calibration around other networks.
    pub(super) fn with_linearised(self, linearised: Linearised) -> Self {
        Self { linearised, ..self }
    }

    /// The members with their curvature.
    pub fn linearised(&self) -> &Linearised {
        &self.linearised
    }
}

impl Posterior for Igmc {
    fn predict(&self, features: &Features, runner: &Runner) -> Result<Prediction> {
        let everyone = Vec::from_iter(0..self.linearised.covariances.len());
        Prediction::concatenate(for_each_block(features, runner, |rows| {
            let inputs = features.block(rows);
            Ok(match &self.calibration {
                Calibration::Classes(confidence) => {
                    let (urns, strangeness) = classes::urns(&self.linearised, &everyone, inputs);
                    confidence.prediction(urns, strangeness)
                }
                Calibration::Numbers(noises) => {
                    numbers::prediction(&numbers::opinions(&self.linearised, &everyone, inputs), noises)
                }
            })
        })?)
    }

    fn network(&self) -> &Network {
        &self.linearised.members.plan().network
    }

    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        self.linearised.draws(count, seed)
    }

    fn facts(&self) -> Vec<(String, String)> {
        let calibration = match &self.calibration {
            Calibration::Classes(confidence) => ("temperature", format!("{:.3}", confidence.temperature())),
            Calibration::Numbers(noises) => {
                ("noise", noises.iter().map(TargetNoise::describe).collect::<Vec<_>>().join("; "))
            }
        };
        [self.linearised.facts(), vec![(calibration.0.into(), calibration.1)]].concat()
    }

    fn check(&self) -> Result<()> {
        self.linearised.check()?;
        let outputs = self.network().outputs();
        match (&self.calibration, self.linearised.members.plan().head) {
            (Calibration::Classes(confidence), Head::Softmax)
                if confidence.temperature() > 0.0 && outputs > 1 =>
            {
                Ok(())
            }
            (Calibration::Numbers(noises), Head::Gaussian { .. }) if 2 * noises.len() == outputs => Ok(()),
            _ => Err(Error::Data("the calibration does not fit the network".into())),
        }
    }
}
