//! A model recalibrated on recent rows.

use super::{Fingerprint, Model, Unsaved};
use crate::calibrate::Calibration;
use crate::data::Targets;
use crate::table::{Data, counted, list};
use crate::{Error, Result, Runner};

impl Model {
    /// The same learners, calibrated on the labelled rows of `data`. Its [`notes`](Self::notes) say what was left out.
    pub fn updated(&self, data: &Data, runner: &Runner) -> Result<Self> {
        let encoded = self.labelled(data)?;
        if self.was_fitted_on(data, &encoded.dataset) {
            return Err(Error::Data(
                "the model was trained on these rows, and they would make it too sure; give rows that it has not seen".into(),
            ));
        }
        let (mut notes, updated) = (encoded.notes, Some(Fingerprint::of(&encoded.dataset)));
        if !encoded.unseen.is_empty() {
            let rows = counted(encoded.unseen.len(), "row");
            notes.push(format!(
                "left out {rows} with a label that training never saw; only a new fit can learn it"
            ));
        }
        // The columns of weights, groups and times count if the data has them.
        let roles = self.encoder.roles();
        let has_roles = [&roles.weight, &roles.group, &roles.time]
            .into_iter()
            .flatten()
            .all(|name| data.column(name).is_ok());
        let weighed = has_roles.then(|| self.encoder.training_set(&*self.prepared(data)?)).transpose()?;
        let dataset = weighed.filter(|own| own.rows() == encoded.dataset.rows()).unwrap_or(encoded.dataset);
        if let (Targets::Classes { labels, .. }, Some(classes)) = (&dataset.targets, self.encoder.classes()) {
            let mut counts = vec![0; classes.len()];
            labels.iter().for_each(|&label| counts[label as usize] += 1);
            let rare: Vec<_> =
                classes.iter().zip(counts).filter(|(_, count)| *count < 19).map(|(name, _)| name).collect();
            notes.extend((!rare.is_empty()).then(|| {
                format!(
                    "with under 19 recent rows each, these classes may be missing from `set` too often: {}",
                    list(&rare)
                )
            }));
        }
        let settings =
            Calibration { bounds: self.settings.bounds, keeps_prediction: false, seed: self.settings.seed };
        let raw = self.predictor.raw(&dataset.features, runner)?;
        let mut model = Self { updated, unsaved: Unsaved { notes, older_file: None }, ..self.clone() };
        model.predictor.calibrator = self.predictor.calibrator.updated(&raw, &dataset, &settings, runner)?;
        Ok(model)
    }

    /// Whether `data`, which has so many usable `rows`, is what the model was fitted on.
    pub(crate) fn was_fitted_on(&self, data: &Data, rows: &crate::data::Dataset) -> bool {
        self.training.filter(|training| training.rows == rows.rows()).is_some_and(|training| {
            match training.rows_hash {
                Some(_) => training.rows_hash == Fingerprint::of(rows).rows_hash,
                None => self.training_set(data).is_ok(),
            }
        })
    }

    /// Whether these are the rows of the last update.
    pub(crate) fn was_updated_on(&self, rows: &crate::data::Dataset) -> bool {
        self.updated.is_some_and(|updated| updated.rows == rows.rows() && updated == Fingerprint::of(rows))
    }
}
