//! What a model knows of its training data and of its own errors, and the columns that follow from that.

use super::Model;
use crate::monitor::{Reference, Threshold, TrackRecord, UNFAMILIAR};
use crate::prediction::Prediction;
use crate::table::Data;
use crate::write::readable;
use crate::{Error, Result, Runner, monitoring};

/// Decides rows at a bounded error.
#[derive(Clone, Debug)]
pub struct Decider {
    threshold: Option<Threshold>,
    /// If no threshold can keep the promise, so that every row is deferred, the words that say so.
    pub refusal: Option<String>,
}

impl Decider {
    /// Whether each row is accepted.
    pub fn accepts(&self, prediction: &Prediction) -> Vec<bool> {
        self.threshold
            .map_or_else(|| vec![false; prediction.rows()], |threshold| threshold.accepts(prediction))
    }
}

impl Model {
    /// The summary of the training inputs. `user` names what needs it, for the error if there is none.
    pub fn reference(&self, user: &str) -> Result<&Reference> {
        self.reference.as_ref().ok_or_else(|| {
            Error::Data(format!(
                "{user} needs a summary of the training data, and this model has none: it is from igmc 0.1, or was trained elsewhere; fit it again"
            ))
        })
    }

    /// How the model did on held-out rows. `user` names what needs it, for the error if that is unknown.
    pub fn track_record(&self, user: &str) -> Result<&TrackRecord> {
        self.predictor.calibrator.record.as_ref().ok_or_else(|| {
            Error::Data(format!(
                "{user} needs the model's errors on held-out rows, and this model has no record of them: it is from \
                 igmc 0.1, or its fit held no rows out; fit it again, or give it labelled rows with `igmc update`"
            ))
        })
    }

    /// What accepts the rows whose error rate, or mean absolute error, is at most `max_error` at 95% confidence.
    pub fn decider(&self, max_error: f64) -> Result<Decider> {
        let (deferral, classes) =
            (&self.track_record("--max-error")?.deferral, self.encoder.classes().is_some());
        if classes && max_error >= 1.0 {
            return Err(Error::Setting(format!(
                "for classes --max-error is a rate below 1, such as 0.05, not {max_error}"
            )));
        }
        let threshold = deferral.threshold(max_error)?;
        let refusal = threshold.is_none().then(|| {
            let error = if classes { "an error rate" } else { "a mean absolute error" };
            let least = deferral.least_error().filter(|&least| !classes || least < 1.0);
            let least = least.map_or("too few rows were held out to promise anything".into(), |least| {
                // Rounded up, so that the figure shown can itself be promised.
                format!("the least that can be promised is {}", readable(least * 1.001))
            });
            format!(
                "no threshold can promise {error} of at most {max_error}, so every row is deferred; {least}"
            )
        });
        Ok(Decider { threshold, refusal })
    }

    /// For each row of `data`, the columns and values that make it novel. It is empty for a familiar row.
    pub fn why(&self, data: &Data, prediction: &Prediction, runner: &Runner) -> Result<Vec<String>> {
        let novel = |row: usize| prediction.novelty.as_ref().is_some_and(|novelty| novelty[row] > UNFAMILIAR);
        self.reasons(data, &novel, runner)
    }

    /// The same for any rows called `novel`. Of the others, only values that training never saw are named.
    pub(crate) fn reasons(
        &self,
        data: &Data,
        novel: &dyn Fn(usize) -> bool,
        runner: &Runner,
    ) -> Result<Vec<String>> {
        let reference = self.reference("--why")?;
        if self.encoder.image_shape().is_some() {
            return Err(Error::Setting(
                "--why names columns, and images have none; use `igmc explain`".into(),
            ));
        }
        let readings = reference.read(&self.encoder, data, runner)?;
        let mut all = reference.reasons(&readings, &Vec::from_iter(0..data.rows()));
        let is_time =
            |column: usize| self.encoder.roles().time.as_ref() == Some(&reference.profiles[column].name);
        let words = all.iter_mut().enumerate().map(|(row, reasons)| {
            reasons
                .retain(|reason| novel(row) || (reason.oddity.is_unprecedented() && !is_time(reason.column)));
            match reasons.is_empty() && novel(row) {
                true => "no single value stands out".into(),
                false => monitoring::why(reasons, &reference.profiles, &readings, row),
            }
        });
        Ok(words.collect())
    }
}
