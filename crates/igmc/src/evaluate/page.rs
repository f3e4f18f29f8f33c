//! The report of an evaluation.

use super::{Evaluation, Named};
use crate::metrics::{Metric, Score, Scores};
use crate::prediction::SortKey;
use crate::report::{Body, Page, Section, clipped, percent, with_error};
use crate::table::{counted, list};
use crate::{Result, Runner};

/// How many rows are shown as least familiar, and as most ambiguous.
const EXAMPLES: usize = 12;
const MOST_OUTPUTS: usize = 50;

impl Evaluation<'_> {
    /// The report, as one HTML page whose size does not grow with the rows.
    pub fn report(&self, runner: &Runner) -> Result<String> {
        let mut sections =
            vec![Section::new("Plots", "", Body::Charts(self.charts(runner)?)), self.figures()];
        if let Some((column, groups)) = &self.by {
            let parts = groups.iter().map(|group| (group.name.as_str(), group.rows, &group.scores)).collect();
            let (parts, note) = worst(parts);
            sections.push(Section::new("By subgroup", note, breakdown(&clipped(column, 40), parts)));
        }
        if !self.outsiders.is_empty() {
            let parts =
                self.outsiders.iter().map(|outside| (outside.label.as_str(), outside.rows, &outside.scores));
            let note = "An AUROC of 1 means that every outside row seems stranger than every scored row; 0.5 is chance.";
            sections.push(Section::new("Outside data", note, breakdown("data", parts.collect())));
        }
        sections.extend(self.by_output());
        let ambiguous = if self.is_classification() { "Most ambiguous rows" } else { "Noisiest rows" };
        for (title, key, note) in [
            ("Least familiar rows", SortKey::Novelty, "These are least like the training data."),
            (ambiguous, SortKey::Aleatoric, "These have the most aleatoric variance."),
        ] {
            if let Ok(mut order) = self.prediction.ranking(key) {
                order.truncate(EXAMPLES);
                let note =
                    format!("{note} Rows count from 0, as in igmc explain --row, and a file's lines from 1.");
                sections.push(Section::new(
                    title,
                    note,
                    self.examples(&order, key == SortKey::Novelty, runner)?,
                ));
            }
        }
        let own = [("scored on", self.name.clone()), ("level", self.metrics.level.to_string())];
        sections.push(Section::record(
            own.map(|(name, value)| (name.into(), value)).into_iter().chain(self.model.facts()),
        ));
        let (rows, level) = (counted(self.metrics.rows, "row"), percent(self.metrics.level));
        // Whether the model is any use comes before how well it knows itself.
        let mut findings = self.findings();
        findings[..4].rotate_right(1);
        Page {
            title: format!(
                "How far to trust predictions of {}",
                clipped(&self.model.encoder().targets().join(", "), 80)
            ),
            subtitle: format!("Scored on {rows} of {}, at the {level} level.", self.name),
            findings,
            warnings: self.warnings.iter().map(|warning| format!("Warning: {warning}.")).collect(),
            sections,
        }
        .html()
    }

    fn figures(&self) -> Section {
        let line = |(metric, score): (Metric, &Score)| {
            let plain = self.baseline.scores.get(metric).map(with_error);
            vec![metric.title().into(), with_error(score), plain.unwrap_or_default()]
        };
        let headings = ["figure", "model", "baseline"].map(String::from).into();
        let guess = if self.is_classification() { "shares of the classes" } else { "mean" };
        let note = format!(
            "Each is given with its standard error. The baseline always predicts the {guess} of these rows."
        );
        Section::new(
            "Figures",
            note,
            Body::Table { headings, rows: self.metrics.scores.iter().map(line).collect() },
        )
    }

    fn by_output(&self) -> Option<Section> {
        let mut parts: Vec<_> =
            self.outputs().map(|Named { name, output }| (name, output.rows, &output.scores)).collect();
        let absent: Vec<&str> =
            parts.extract_if(.., |(_, rows, _)| *rows == 0).map(|(name, ..)| name).collect();
        let mut notes = Vec::new();
        if !absent.is_empty() {
            notes.push(format!("There are no rows of {}.", list(&absent)));
        }
        let (parts, note) = worst(parts);
        notes.push(note);
        let (title, noun) =
            if self.is_classification() { ("By class", "class") } else { ("By target", "target") };
        (self.metrics.outputs.len() > 1)
            .then(|| Section::new(title, notes.join(" ").trim_end(), breakdown(noun, parts)))
    }
}

type Part<'a> = (&'a str, usize, &'a Scores);

/// The parts that do worst if there are too many to show, and a note that says so.
fn worst(mut parts: Vec<Part>) -> (Vec<Part>, String) {
    if parts.len() <= MOST_OUTPUTS {
        return (parts, String::new());
    }
    let standing =
        |scores: &Scores| scores.value(Metric::Coverage).or(scores.value(Metric::Accuracy)).unwrap_or(0.0);
    parts.sort_by(|left, right| standing(left.2).total_cmp(&standing(right.2)));
    let note = format!("These are the {MOST_OUTPUTS} of {} that do worst.", parts.len());
    parts.truncate(MOST_OUTPUTS);
    (parts, note)
}

/// A line for each named set of rows, with the same figures in each.
fn breakdown(noun: &str, parts: Vec<Part>) -> Body {
    let fullest = parts.iter().map(|(_, _, scores)| scores).max_by_key(|scores| scores.iter().count());
    let metrics = fullest.into_iter().flat_map(|scores| scores.iter().map(|(metric, _)| metric));
    let metrics: Vec<Metric> =
        metrics.filter(|metric| !matches!(metric, Metric::EceByChance | Metric::Aurc)).collect();
    let headings = [noun, "rows"].into_iter().chain(metrics.iter().map(|metric| metric.title()));
    let line = |(name, rows, scores): Part| {
        let figures = metrics.iter().map(|&metric| scores.get(metric).map(with_error).unwrap_or_default());
        [clipped(name, 60), rows.to_string()].into_iter().chain(figures).collect()
    };
    Body::Table {
        headings: headings.map(String::from).collect(),
        rows: parts.into_iter().map(line).collect(),
    }
}
