//! The three questions that a report opens with.

use ndarray::Array1;

use super::Evaluation;
use crate::metrics::{Curves, Metric, Scores};
use crate::prediction::{Prediction, SortKey, likeliest};
use crate::report::{Finding, Tone, clipped, percent};
use crate::table::counted;

/// With fewer rows, even a badly calibrated model would pass.
const FEWEST_ROWS: usize = 30;
/// A row is called unfamiliar above this novelty.
pub(crate) const UNFAMILIAR: f64 = 0.95;
/// The standard errors that a gap must exceed not to be chance: 1% of calibrated models do.
const BEYOND_CHANCE: f64 = 2.58;

type Answer = (Tone, &'static str, String);

impl Evaluation<'_> {
    /// Whether the model is calibrated, whether more data would help, and whether the data is familiar.
    pub fn findings(&self) -> Vec<Finding> {
        let calibration = match self.metrics.rows {
            rows if rows < FEWEST_ROWS => {
                let reason =
                    format!("It takes at least {FEWEST_ROWS} rows, and this is {}.", counted(rows, "row"));
                (Tone::Unknown, "Too few rows to tell.", reason)
            }
            _ if self.is_classification() => self.class_calibration(),
            _ => self.interval_calibration(),
        };
        let answers = [
            ("Is the model calibrated?", calibration),
            ("Would more data help?", self.room_to_learn()),
            ("Does this data look like the training data?", self.familiarity()),
        ];
        answers.map(|(question, (tone, verdict, reason))| Finding { question, verdict, reason, tone }).into()
    }

    /// The standard error that a proportion would have if it were truly `expected`, or its own if larger.
    fn chance(&self, scores: &Scores, metric: Metric, expected: f64) -> f64 {
        let own = scores.get(metric).and_then(|score| score.standard_error).unwrap_or(0.0);
        own.max((expected * (1.0 - expected) / self.metrics.rows as f64).sqrt())
    }

    fn class_calibration(&self) -> Answer {
        let (scores, level) = (&self.metrics.scores, self.metrics.level);
        let value = |metric| scores.value(metric).unwrap_or(0.0);
        let mean = self.prediction.distribution.mean();
        let stated: Array1<f64> = mean.outer_iter().map(|row| row[likeliest(row)]).collect();
        let confidence = stated.mean().unwrap_or(0.0);
        let mut reason = format!(
            "It is {} sure on average and right {} of the time. Its calibration error is {}, where chance alone would give {}.",
            percent(confidence),
            percent(value(Metric::Accuracy)),
            percent(value(Metric::Ece)),
            percent(value(Metric::EceByChance)),
        );
        let mut sets_fall_short = false;
        if let Some(coverage) = scores.value(Metric::Coverage) {
            let (level_text, covered, size) = (percent(level), percent(coverage), value(Metric::SetSize));
            reason += &format!(
                " Its {level_text} sets hold the true label {covered} of the time, with {size:.2} labels on average."
            );
            let allowed =
                (BEYOND_CHANCE * self.chance(scores, Metric::Coverage, level)).max(0.4 * (1.0 - level));
            sets_fall_short = level - coverage > allowed;
        }
        let excess = value(Metric::Ece) - value(Metric::EceByChance);
        let wobble = scores.get(Metric::EceByChance).and_then(|score| score.standard_error).unwrap_or(0.0);
        // A steady lean shows in the mean long before it shows in the bins.
        let gap = confidence - value(Metric::Accuracy);
        let leans = gap.abs() > BEYOND_CHANCE * stated.dot(&(1.0 - &stated)).sqrt() / stated.len() as f64;
        // Two points are slight, unless they are most of the errors.
        let slight = 0.02_f64.min((1.0 - value(Metric::Accuracy)).max(1.0 - confidence) / 2.0);
        let (tone, verdict) = match () {
            _ if sets_fall_short => (Tone::Bad, "No, its sets miss too often."),
            _ if !leans && excess <= BEYOND_CHANCE * wobble => {
                (Tone::Good, "Yes, as far as these rows can show.")
            }
            _ if excess.max(gap.abs()) <= slight => (Tone::Good, "Nearly."),
            _ if gap > excess / 2.0 => (Tone::Bad, "No, it is overconfident."),
            _ if gap < -excess / 2.0 => (Tone::Mixed, "No, it is too cautious."),
            _ => (Tone::Bad, "No, it is too sure of some rows and not sure enough of others."),
        };
        (tone, verdict, reason)
    }

    /// The answer for the target that does worst.
    fn interval_calibration(&self) -> Answer {
        let (level, rows) = (self.metrics.level, self.metrics.rows as f64);
        let judge = |(name, scores, curves): (&str, &Scores, &Curves)| {
            let coverage = scores.value(Metric::Coverage).unwrap_or(0.0);
            let widest = curves
                .reliability
                .iter()
                .map(|point| (point.observed - point.stated).abs())
                .fold(0.0, f64::max);
            let (gap, error) = (coverage - level, self.chance(scores, Metric::Coverage, level));
            let (off, slight) =
                (gap.abs() > BEYOND_CHANCE * error, gap.abs() <= 0.4 * level.min(1.0 - level));
            // Kolmogorov's 1% point.
            let bent = widest > 1.63 / rows.sqrt();
            let (rank, tone, verdict) = match () {
                _ if off && !slight && gap < 0.0 => (4, Tone::Bad, "No, its intervals are too narrow."),
                _ if off && !slight => (3, Tone::Mixed, "No, its intervals are too wide."),
                _ if bent && widest > 0.05 => (2, Tone::Mixed, "At this level, but not at every level."),
                _ if off || bent => (1, Tone::Good, "Nearly."),
                _ => (0, Tone::Good, "Yes, as far as these rows can show."),
            };
            let reason = format!(
                "Its {} intervals for {} hold the true value {} of the time, give or take {}. From 5% to 95%, no level is missed by more than {}.",
                percent(level),
                clipped(name, 40),
                percent(coverage),
                percent(error),
                percent(widest),
            );
            (rank, (tone, verdict, reason))
        };
        let targets = self
            .outputs()
            .zip(&self.metrics.curves)
            .map(|(named, curves)| (named.name, &named.output.scores, curves));
        let worst = targets.map(judge).max_by_key(|(rank, _)| *rank);
        worst.map_or((Tone::Unknown, "There is no target.", String::new()), |(_, answer)| answer)
    }

    fn room_to_learn(&self) -> Answer {
        let sum = |key| {
            self.prediction.scores(key).map(|scores| scores.iter().filter(|x| !x.is_nan()).sum::<f64>())
        };
        // Classes are weighted by their variance, since rows that are all but certain have nothing to gain.
        // Numbers are not, since a few far rows would then speak for all.
        let share = match self.is_classification() {
            true => sum(SortKey::Epistemic)
                .and_then(|part| Ok(part / sum(SortKey::Total)?.max(f64::MIN_POSITIVE))),
            false => sum(SortKey::Share).map(|shares| shares / self.metrics.rows as f64),
        };
        let Ok(share) = share else {
            let reason = "It gives one fit, with no epistemic part; the method igmc gives both parts.";
            return (Tone::Unknown, "This method cannot tell.", reason.into());
        };
        let (tone, verdict) = match share {
            0.3.. => (Tone::Mixed, "Yes."),
            0.1.. => (Tone::Good, "Somewhat."),
            _ => (Tone::Good, "Not much."),
        };
        let reason = format!(
            "{} of its uncertainty about these rows is epistemic, which more rows like them would shrink. The rest is aleatoric: noise that it cannot explain from these inputs.",
            percent(share)
        );
        (tone, verdict, reason)
    }

    fn familiarity(&self) -> Answer {
        let Some(flagged) = unfamiliar(&self.prediction) else {
            return (Tone::Unknown, "This method cannot tell.", "It gives no novelty.".into());
        };
        let expected = 1.0 - UNFAMILIAR;
        // The threshold comes from a sample too, so a gap of a few points is never called real.
        let allowed = (3.0 * (expected * UNFAMILIAR / self.metrics.rows as f64).sqrt()).max(expected);
        let (tone, verdict) = match flagged {
            _ if flagged <= expected + allowed => (Tone::Good, "Yes."),
            0.5.. => (Tone::Bad, "No."),
            _ => (Tone::Mixed, "Not all of it."),
        };
        let mut reason = format!(
            "{} of the rows have a novelty above {UNFAMILIAR}, where {} of ordinary rows would.",
            percent(flagged),
            percent(expected)
        );
        for outside in &self.outsiders {
            if let Some(flagged) = unfamiliar(&outside.prediction) {
                reason += &format!(" In {}, {} do.", outside.label, percent(flagged));
            }
        }
        (tone, verdict, reason)
    }
}

/// The fraction of rows that are unfamiliar.
pub(crate) fn unfamiliar(prediction: &Prediction) -> Option<f64> {
    let novelty = prediction.novelty.as_ref()?;
    Some(novelty.iter().filter(|&&novelty| novelty > UNFAMILIAR).count() as f64 / novelty.len() as f64)
}
