//! The questions that a report opens with.

use ndarray::Array1;

use super::{Evaluation, UNFAMILIAR};
use crate::calibrate::MoreData;
use crate::metrics::{Curves, Metric, ReliabilityPoint, Scores};
use crate::monitoring::{ColumnFinding, summarised};
use crate::prediction::{Prediction, SortKey, likeliest};
use crate::report::{Finding, Tone, clipped, percent};
use crate::table::counted;
use crate::write::readable;

/// With fewer rows, even a badly calibrated model would pass.
pub(crate) const FEWEST_ROWS: usize = 30;
/// The standard errors that a gap must exceed not to be chance: 1% of calibrated models do.
const BEYOND_CHANCE: f64 = 2.58;

type Answer = (Tone, &'static str, String);

type Question<'a> = (&'static str, fn(&Evaluation<'a>) -> Answer);

impl<'a> Evaluation<'a> {
    /// Whether the model is calibrated, whether more data would help, whether the data is familiar, whether the model
    /// beats a baseline, and whether any subgroup is let down.
    pub fn findings(&self) -> Vec<Finding> {
        let calibration =
            if self.is_classification() { Self::class_calibration } else { Self::interval_calibration };
        let questions: [Question<'a>; 5] = [
            ("Is the model right as often as it says?", calibration),
            ("Would more data help?", Self::room_to_learn),
            ("Does this data look like the training data?", Self::familiarity),
            ("Is it better than a guess that ignores the inputs?", Self::skill),
            ("Does it serve every subgroup?", Self::evenness),
        ];
        let finding = |(question, answer): Question<'a>| {
            let (tone, verdict, reason) = match self.metrics.rows {
                FEWEST_ROWS.. => answer(self),
                rows => {
                    let reason = format!(
                        "It takes at least {FEWEST_ROWS} rows, and this is {}.",
                        counted(rows, "row")
                    );
                    (Tone::Unknown, "Too few rows to tell.", reason)
                }
            };
            Finding { question, verdict, reason, tone }
        };
        questions.map(finding).into()
    }

    fn skill(&self) -> Answer {
        let Some(skill) = self.baseline.scores.get(Metric::Skill) else {
            return (Tone::Unknown, "These rows cannot tell.", "The target never varies in them.".into());
        };
        let figure = |metric| {
            [&self.metrics.scores, &self.baseline.scores].map(|scores| scores.value(metric).unwrap_or(0.0))
        };
        let mut reason = if self.is_classification() {
            let [own, plain] = figure(Metric::Accuracy).map(percent);
            format!(
                "It is right {own} of the time, and always naming the commonest class would be right {plain}."
            )
        } else {
            let [own, plain] = figure(Metric::Rmse).map(readable);
            format!("Its typical error (RMSE) is {own}, and always predicting the mean would give {plain}.")
        };
        if let Some(auroc) = self.metrics.scores.value(Metric::Auroc) {
            let auroc = percent(auroc);
            reason += &format!(
                " Given a row of each class, it ranks them rightly {auroc} of the time (AUROC), where a coin would get 50%."
            );
        }
        let margin = 2.0 * skill.standard_error.unwrap_or(f64::INFINITY);
        let (tone, verdict) = match skill.value {
            value if value < -margin.max(0.02) => (Tone::Bad, "No, it is worse."),
            value if value <= margin => (Tone::Bad, "No better, on these rows."),
            ..0.05 => (Tone::Mixed, "Barely."),
            _ => (Tone::Good, "Yes."),
        };
        (tone, verdict, reason)
    }

    fn evenness(&self) -> Answer {
        if self.covered.is_empty() {
            return (Tone::Unknown, "This method cannot tell.", "It gives no sets of labels.".into());
        }
        let (level, regions) =
            (percent(self.metrics.level), if self.is_classification() { "sets" } else { "intervals" });
        if self.short.is_empty() {
            let reason = format!(
                "Rows were grouped by each input and by the prediction. In no group do its {level} {regions} clearly miss more often than both they should and they do overall."
            );
            return (Tone::Good, "No weak subgroup was found.", reason);
        }
        let groups: Vec<String> = self.short.iter().map(ToString::to_string).collect();
        (
            Tone::Bad,
            "No.",
            format!("Its {level} {regions} hold the truth for only {}.", groups.join("; and for ")),
        )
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
            "On average it says that it is {} sure, and it is right {} of the time. Among rows of like confidence the two differ by {}, where luck alone would give {}.",
            percent(confidence),
            percent(value(Metric::Accuracy)),
            percent(value(Metric::Ece)),
            percent(value(Metric::EceByChance)),
        );
        let mut sets_fall_short = false;
        if let Some(coverage) = scores.value(Metric::Coverage) {
            let (level_text, covered, size) = (percent(level), percent(coverage), value(Metric::SetSize));
            reason += &format!(
                " Each row also gets a set of labels that should hold the true one {level_text} of the time; they do {covered} of the time, with {size:.2} labels on average."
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
            let miss = |point: &&ReliabilityPoint| (point.observed - point.stated).abs();
            let worst = curves.reliability.iter().max_by(|left, right| miss(left).total_cmp(&miss(right)));
            let widest = worst.as_ref().map_or(0.0, miss);
            let (gap, error) = (coverage - level, self.chance(scores, Metric::Coverage, level));
            let (off, slight) =
                (gap.abs() > BEYOND_CHANCE * error, gap.abs() <= 0.4 * level.min(1.0 - level));
            // Kolmogorov's 1% point.
            let bent = widest > 1.63 / rows.sqrt();
            let (rank, tone, verdict) = match () {
                _ if off && !slight && gap < 0.0 => (4, Tone::Bad, "No, its intervals are too narrow."),
                // Whole bounds around counts cover more than the level, with nothing amiss in the distribution.
                _ if off && !slight && bent => (3, Tone::Mixed, "No, its intervals are too wide."),
                _ if bent && widest > 0.05 => (2, Tone::Mixed, "Only for intervals of this size."),
                _ if bent || (off && gap < 0.0) => (1, Tone::Good, "Nearly."),
                _ => (0, Tone::Good, "Yes, as far as these rows can show."),
            };
            let mut reason = format!(
                "Each prediction comes with an interval that should hold the true {} {} of the time. They do {} of the time, give or take {}.",
                clipped(name, 40),
                percent(level),
                percent(coverage),
                percent(error),
            );
            if let Some(point) = worst.filter(|_| rank == 2) {
                let (stated, observed) = (percent(point.stated), percent(point.observed));
                reason += &format!(
                    " But intervals that should hold it {stated} of the time do so {observed} of the time."
                );
            }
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
        // The forecast is for rows like the training rows.
        if self.novelty_answer().0 == Tone::Bad {
            return self.share_answer();
        }
        let [first, .., last] = self.model.predictor().calibrator.more_data[..] else {
            return self.share_answer();
        };
        let (tone, verdict) = match last.fall {
            0.25.. => (Tone::Mixed, "Yes."),
            0.08.. => (Tone::Good, "Somewhat."),
            _ => (Tone::Good, "Not much."),
        };
        if last.upper < 0.01 {
            return (
                tone,
                verdict,
                format!(
                    "Even with {} times the rows, its squared error should fall by under 1%.",
                    last.factor
                ),
            );
        }
        let whole = |share: f64| format!("{:.0}%", 100.0 * share);
        let step = |more: &MoreData| {
            let [fall, lower, upper] = [more.fall, more.lower, more.upper].map(whole);
            let rows = if more.factor == first.factor { " times the rows" } else { " times" };
            format!("{fall} ({lower} to {upper}) with {}{rows}", more.factor)
        };
        let steps: Vec<String> = self.model.predictor().calibrator.more_data.iter().map(step).collect();
        let error = if self.is_classification() {
            "The squared error of its probabilities"
        } else {
            "Its squared error"
        };
        let reason = format!(
            "{error} should fall by {}. That is measured on its training data, for more rows of the same kind.",
            steps.join(", ")
        );
        (tone, verdict, reason)
    }

    /// Where there is no forecast.
    fn share_answer(&self) -> Answer {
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
        let (tone, verdict, reason) = self.novelty_answer();
        match summarised(&self.drifted) {
            None => (tone, verdict, reason),
            Some(columns) if tone == Tone::Bad || ColumnFinding::are_serious(&self.drifted) => {
                (Tone::Bad, "No.", format!("{columns} {reason}"))
            }
            Some(columns) => (Tone::Mixed, "Not quite.", format!("{columns} {reason}")),
        }
    }

    fn novelty_answer(&self) -> Answer {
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
            "{} of the rows are unusual (a novelty above {UNFAMILIAR}), where {} of ordinary rows would be.",
            percent(flagged),
            percent(expected)
        );
        for outside in &self.outsiders {
            if let Some(flagged) = unfamiliar(&outside.prediction) {
                reason += &format!(" In {}, {} are.", outside.label, percent(flagged));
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
