//! A fitted method with its calibration: encoded rows in, predictions out.

use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Features};
use crate::prediction::Prediction;
use crate::settings::FitSettings;
use crate::{Result, Runner};

/// A fitted method. It holds no training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictor {}

impl Predictor {
    /// Fits the method that `settings` names.
    pub fn fit(_data: Dataset, _settings: &FitSettings, _runner: &Runner) -> Result<Self> {
        todo!()
    }

    /// The distribution of each row's target, in the target's own units.
    pub fn predict(&self, _features: &Features, _runner: &Runner) -> Result<Prediction> {
        todo!()
    }

    /// What the fit chose and found, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        todo!()
    }
}
