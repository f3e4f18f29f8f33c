//! A batch of new rows beside the training data: how it differs, and how well the model should do on it.

mod findings;
mod page;
mod stream;
mod wording;

use serde::Serialize;

pub use self::stream::{Monitor, MonitorSettings};
pub(crate) use self::wording::{summarised, why};
use crate::metrics::Scores;
use crate::monitor::{Outlook, Reference, Tally};
use crate::report::{Finding, percent};
use crate::table::quote;

/// A change in columns that together matter less than this leaves the estimate standing.
const UNIMPORTANT: f64 = 0.02;

/// What a [`Monitor`] found. It serialises as `igmc monitor --json` prints it.
#[derive(Debug, Serialize)]
pub struct Monitoring {
    /// All the rows together.
    #[serde(flatten)]
    pub all: Batch,
    /// The figures on the rows that training held out.
    pub held_out: Scores,
    /// The level of the intervals or sets.
    pub level: f64,
    /// The column that the rows were divided by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// A batch for each of its values, each with only the columns that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub batches: Vec<Batch>,
    /// The answers in words.
    pub findings: Vec<Finding>,
    #[serde(skip)]
    facts: Vec<(String, String)>,
}

/// What was found in some rows.
#[derive(Debug, Serialize)]
pub struct Batch {
    /// The name of the data, or the value that the rows share.
    pub name: String,
    /// The number of rows.
    pub rows: usize,
    /// Whether they clearly differ from the training data.
    pub drifted: bool,
    /// The share of them that are unfamiliar, which is 5% for ordinary rows.
    pub unfamiliar: Option<f64>,
    /// The inputs, the likeliest cause of a difference first.
    pub columns: Vec<ColumnFinding>,
    /// The figures of `evaluate`, estimated without labels.
    pub expected: Scores,
    /// Whether nothing speaks against that estimate.
    pub trusted: bool,
    /// What does.
    pub doubts: Vec<String>,
    /// The real figures, if any row had a label.
    pub observed: Option<Observed>,
}

/// The figures of the rows that had labels.
#[derive(Debug, Serialize)]
pub struct Observed {
    /// Their number.
    pub rows: usize,
    /// The figures.
    #[serde(flatten)]
    pub scores: Scores,
}

/// How one input compares with training.
#[derive(Debug, Serialize)]
pub struct ColumnFinding {
    /// Its name in training.
    pub name: String,
    /// Whether it clearly differs.
    pub drifted: bool,
    /// The kind of difference.
    pub change: Option<&'static str>,
    /// The difference, in words that follow the column's name.
    pub description: Option<String>,
    /// Its share of what moves the predictions.
    pub importance: Option<f64>,
    /// The share of the rows that would have to change for it to look as in training.
    pub distance: f64,
    /// A bound on the chance of so clear a difference anywhere in a clean batch.
    pub p_value: f64,
    /// Whether the values may no longer mean what they did.
    #[serde(skip)]
    pub(crate) suspect: bool,
}

impl ColumnFinding {
    /// Every input of `tally`. Those named in `exempt` are expected to move.
    pub(crate) fn all(reference: &Reference, tally: &Tally, exempt: &[&String]) -> Vec<Self> {
        let profiles = &reference.profiles;
        let exempt: Vec<usize> =
            (0..profiles.len()).filter(|&at| exempt.contains(&&profiles[at].name)).collect();
        let findings = tally.drift(&exempt).into_iter().map(|drift| {
            let (profile, change) = (&profiles[drift.column], drift.change.as_ref());
            let (kind, description) = change.map(|change| wording::change(change, profile, profiles)).unzip();
            Self {
                name: profile.name.clone(),
                drifted: change.is_some(),
                change: kind,
                description,
                importance: profile.importance,
                distance: drift.distance,
                p_value: (-drift.evidence).exp().min(1.0),
                suspect: change.is_some_and(|change| !change.is_within_experience()),
            }
        });
        findings.collect()
    }

    /// Whether those of `columns` that are suspect matter to the predictions.
    pub(crate) fn are_serious(columns: &[Self]) -> bool {
        let suspects = columns.iter().filter(|column| column.suspect);
        suspects.map(|column| column.importance.unwrap_or(1.0)).sum::<f64>() >= UNIMPORTANT
    }
}

impl Batch {
    fn new(
        name: String,
        reference: &Reference,
        tally: &Tally,
        outlook: &Outlook,
        exempt: &[&String],
    ) -> Self {
        let columns = ColumnFinding::all(reference, tally, exempt);
        // An input that is expected to move takes the novelty with it.
        let moves = columns.iter().any(|column| exempt.contains(&&column.name));
        let strange = outlook.is_unfamiliar() && !moves;
        let mut doubts = Vec::new();
        if ColumnFinding::are_serious(&columns) {
            let suspects = columns.iter().filter(|column| column.suspect).take(3);
            let names = suspects.map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ");
            doubts.push(format!("the values of {names} may no longer mean what they did in training"));
        }
        if let Some(share) = outlook.unfamiliar().filter(|&share| outlook.is_unfamiliar() && share > 0.5) {
            doubts.push(format!("{} of the rows are unlike nearly all the training rows", percent(share)));
        }
        let expected = outlook.expected();
        let observed = outlook.real().map(|(rows, scores)| Observed { rows, scores });
        if observed.as_ref().is_some_and(|observed| findings::is_worse(&observed.scores, &expected)) {
            doubts.push("the labelled rows did clearly worse".into());
        }
        Self {
            name,
            rows: tally.rows(),
            drifted: strange || columns.iter().any(|column| column.drifted),
            unfamiliar: outlook.unfamiliar(),
            columns,
            expected,
            trusted: doubts.is_empty(),
            doubts,
            observed,
        }
    }
}
