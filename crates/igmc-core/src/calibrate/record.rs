//! The record of a calibrator's errors, from rows that no part of the model has learned.

use ndarray::Axis;

use super::shape::Mover;
use super::{Adjustment, Calibrator};
use crate::data::Dataset;
use crate::monitor::TrackRecord;
use crate::prediction::{Prediction, Raw, RawOutputs};
use crate::{Error, Result, Runner};

/// A shape's network as it was trained without some of the held-out rows.
pub(super) struct Trial {
    pub mover: Mover,
    pub unseen: Vec<usize>,
}

impl Calibrator {
    /// From the `prediction` of the held-out rows. A network that reads the inputs has learned some of their noise,
    /// and would flatter the surest of them by a tenth or more; so where there are `trials`, only those count.
    pub(super) fn record_of(
        &self,
        prediction: &Prediction,
        raw: &Raw,
        data: &Dataset,
        trials: Vec<Trial>,
        runner: &Runner,
    ) -> Result<Option<TrackRecord>> {
        let record = match (&self.adjustment, &raw.outputs) {
            (Adjustment::Shapes(targets), RawOutputs::Numbers { numbers, has_epistemic })
                if targets.len() == 1 && !trials.is_empty() =>
            {
                let (mut rows, mut parts) = (Vec::new(), Vec::new());
                for Trial { mover, unseen } in trials {
                    let mut target = targets[0].clone();
                    (target.shape.mover, target.narrowing) = (Some(mover), 1.0);
                    let trial = Self { adjustment: Adjustment::Shapes(vec![target]), ..self.clone() };
                    let outputs = RawOutputs::Numbers {
                        numbers: numbers.select(Axis(0), &unseen),
                        has_epistemic: *has_epistemic,
                    };
                    parts.push(
                        trial.apply(Raw { outputs, strangeness: None }, &data.features.select(&unseen))?,
                    );
                    rows.extend(unseen);
                }
                let data = data.select(&rows);
                TrackRecord::new(&Prediction::concatenate(parts)?, &data.targets, data.groups(), runner)
            }
            _ => TrackRecord::new(prediction, &data.targets, data.groups(), runner),
        };
        match record {
            // An error too large to square leaves no record, and still a model.
            Err(Error::Data(_)) => Ok(None),
            record => record.map(Some),
        }
    }
}
