//! The questions that monitoring answers.

use super::{ColumnFinding, Monitoring, summarised};
use crate::evaluate::FEWEST_ROWS;
use crate::metrics::{Metric, Scores};
use crate::report::{Finding, Tone, percent, with_error};
use crate::table::{counted, list};

/// The figure that the findings speak of.
pub(super) fn headline(scores: &Scores) -> Metric {
    if scores.get(Metric::Accuracy).is_some() { Metric::Accuracy } else { Metric::Rmse }
}

/// How much worse one figure is than another, as a fraction of the other's error, if the gap is beyond `margin`
/// standard errors of the first.
fn worsening(metric: Metric, own: &Scores, other: &Scores, margin: f64) -> Option<f64> {
    let (own, other) = (own.get(metric)?, other.get(metric)?);
    let error = |value: f64| if metric == Metric::Rmse { value } else { 1.0 - value };
    let gap = error(own.value) - error(other.value);
    let noise = own.standard_error?.max(other.standard_error?);
    (gap.abs() > margin * noise).then(|| gap / error(other.value))
}

/// Whether the real error, or the real rate of misses, is beyond chance and beyond the estimate by over a tenth.
pub(super) fn is_worse(observed: &Scores, expected: &Scores) -> bool {
    let worse = |metric| worsening(metric, observed, expected, 3.0).is_some_and(|gap| gap > 0.1);
    worse(headline(expected)) || worse(Metric::Coverage)
}

impl Monitoring {
    pub(super) fn answer(&self) -> Vec<Finding> {
        [Some(self.likeness()), Some(self.outlook()), self.outcome()].into_iter().flatten().collect()
    }

    fn likeness(&self) -> Finding {
        let all = &self.all;
        let drifted: Vec<&String> =
            self.batches.iter().filter(|batch| batch.drifted).map(|batch| &batch.name).collect();
        let (tone, verdict) = match () {
            _ if all.drifted && (ColumnFinding::are_serious(&all.columns) || !all.trusted) => {
                (Tone::Bad, "No.")
            }
            _ if all.drifted => (Tone::Mixed, "Not quite."),
            _ if !drifted.is_empty() => (Tone::Mixed, "As a whole, but not in every part."),
            _ if all.rows < FEWEST_ROWS => (Tone::Unknown, "Too few rows to tell."),
            _ => (Tone::Good, "Yes."),
        };
        let calm =
            (!all.columns.is_empty()).then(|| "No column differs beyond chance, alone or in a pair.".into());
        let unusual = all.unfamiliar.map(|share| {
            format!("{} of the rows are unusual, where 5% of ordinary rows would be.", percent(share))
        });
        let parts = (!drifted.is_empty()).then(|| {
            format!("Of the {} batches, {} differ: {}.", self.batches.len(), drifted.len(), list(&drifted))
        });
        let reason = [summarised(&all.columns).or(calm), unusual, parts]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        Finding { question: "Does this batch look like the training data?", verdict, reason, tone }
    }

    /// The headline figure of `scores`, with its standard error.
    fn figure(&self, scores: &Scores) -> String {
        match scores.get(headline(scores)) {
            Some(score) if headline(scores) == Metric::Accuracy => {
                let error = score.standard_error.map(|error| format!(" ± {}", percent(error)));
                percent(score.value) + &error.unwrap_or_default()
            }
            score => score.map(with_error).unwrap_or_default(),
        }
    }

    fn noun(&self) -> &'static str {
        if headline(&self.held_out) == Metric::Accuracy { "an accuracy" } else { "a typical error (RMSE)" }
    }

    fn outlook(&self) -> Finding {
        let (all, noun) = (&self.all, self.noun());
        let figures = format!(
            "Its own uncertainty points to {noun} of {}, against {} on held-out training rows.",
            self.figure(&all.expected),
            self.figure(&self.held_out)
        );
        let (tone, verdict) = match worsening(headline(&self.held_out), &all.expected, &self.held_out, 0.0) {
            _ if !all.trusted => (Tone::Bad, "Its estimate cannot be trusted."),
            Some(0.15..) => (Tone::Mixed, "Worse than in training."),
            Some(..-0.15) => (Tone::Good, "Better than in training."),
            _ => (Tone::Good, "About as in training."),
        };
        let caveat = match all.trusted {
            true => {
                "That holds only if the target depends on the inputs as it did, which takes labels to check."
                    .into()
            }
            false => format!("But {}, so the real error may be far larger.", all.doubts.join(", and ")),
        };
        Finding {
            question: "How well should the model do on it?",
            verdict,
            reason: format!("{figures} {caveat}"),
            tone,
        }
    }

    fn outcome(&self) -> Option<Finding> {
        let observed = self.all.observed.as_ref()?;
        let mut reason = format!(
            "On the {} with labels it has {} of {}.",
            counted(observed.rows, "row"),
            self.noun(),
            self.figure(&observed.scores)
        );
        if let Some(coverage) = observed.scores.value(Metric::Coverage) {
            let regions = if headline(&self.held_out) == Metric::Accuracy { "sets" } else { "intervals" };
            reason += &format!(
                " Its {} {regions} hold the truth {} of the time.",
                percent(self.level),
                percent(coverage)
            );
        }
        let (tone, verdict) = match () {
            _ if is_worse(&observed.scores, &self.all.expected) => {
                reason += " If the inputs are sound, `igmc update` recalibrates the model on such rows.";
                (Tone::Bad, "No, worse.")
            }
            _ if observed.rows < FEWEST_ROWS => (Tone::Unknown, "Too few rows to tell."),
            _ if is_worse(&observed.scores, &self.held_out) => {
                (Tone::Mixed, "Yes, which is worse than in training.")
            }
            _ => (Tone::Good, "Yes."),
        };
        Some(Finding { question: "Did it do as well as that?", verdict, reason, tone })
    }
}
