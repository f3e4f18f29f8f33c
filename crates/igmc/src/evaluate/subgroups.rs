//! The figures of the subgroups that were asked for, and the search for those that nobody asked about.

use serde::Serialize;

use super::Evaluation;
use crate::metrics::{Metric, Metrics, Scores, shortfalls};
use crate::prediction::likeliest;
use crate::report::{clipped, percent};
use crate::table::{Cells, Column, Kind, Matching, Table, counted, format_date, quote};
use crate::write::readable;
use crate::{Error, Result, Runner};

/// Numbers and dates with more distinct values than this are cut into ranges.
const MOST_VALUES: usize = 31;
const FIFTHS: [f64; 4] = [0.2, 0.4, 0.6, 0.8];
const TAILS: [f64; 2] = [0.05, 0.95];
const MOST_GROUPS: usize = 1000;
/// The search reads this many cells at most, from evenly spread rows.
const MOST_SEARCHED: usize = 4_000_000;

/// The figures of the rows that share a value, or a range of values.
#[derive(Serialize)]
pub(super) struct Group {
    pub name: String,
    pub rows: usize,
    #[serde(flatten)]
    pub scores: Scores,
}

/// A subgroup whose coverage is clearly short.
#[derive(Serialize)]
pub(super) struct ShortGroup {
    /// What its rows have in common.
    pub name: String,
    pub columns: Vec<String>,
    pub rows: usize,
    pub coverage: f64,
}

impl std::fmt::Display for ShortGroup {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} of the {} where {}", percent(self.coverage), counted(self.rows, "row"), self.name)
    }
}

/// Some rows, divided by one column.
struct Partition {
    column: String,
    names: Vec<String>,
    parts: Vec<u32>,
}

impl Partition {
    /// A part for each value, or if `cuts` are given and there are many numbers, for each range between quantiles.
    fn new(column: Column, rows: &[usize], matching: Matching, cuts: Option<&[f64]>) -> Result<Self> {
        let own = Table::new(vec![(column.name().into(), column.cells().select(rows))])?;
        let labels = own.column(column.name())?.labels(matching);
        let kind = cuts.filter(|_| labels.names.len() > MOST_VALUES).and_then(|_| column.kind().ok());
        let (mut names, parts) = match kind {
            Some(Kind::Number) => ranges(&column.numbers()?, rows, cuts.unwrap_or_default(), readable),
            Some(Kind::Date) => ranges(&column.dates()?, rows, cuts.unwrap_or_default(), format_date),
            _ => (labels.names, labels.codes),
        };
        let missing = names.len() as u32;
        names.push("missing".into());
        let parts = parts.into_iter().map(|part| part.unwrap_or(missing)).collect();
        Ok(Self { column: column.name().into(), names, parts })
    }
}

/// The names of the ranges between the quantiles `cuts`, and each row's range.
fn ranges(
    values: &[f64],
    rows: &[usize],
    cuts: &[f64],
    show: fn(f64) -> String,
) -> (Vec<String>, Vec<Option<u32>>) {
    let mut sorted: Vec<f64> = rows.iter().map(|&row| values[row]).filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let end = |cut: &f64| {
        let last = sorted.get((cut * sorted.len() as f64) as usize);
        last.map_or(sorted.len(), |last| sorted.partition_point(|value| value <= last))
    };
    let mut ends: Vec<usize> = [0].into_iter().chain(cuts.iter().chain(&[1.0]).map(end)).collect();
    ends.dedup();
    let spans: Vec<[f64; 2]> = ends.windows(2).map(|ends| [sorted[ends[0]], sorted[ends[1] - 1]]).collect();
    let name = |&[low, high]: &[f64; 2]| {
        if low == high { show(low) } else { format!("{} to {}", show(low), show(high)) }
    };
    let part = |value: f64| (!value.is_nan()).then(|| spans.partition_point(|span| span[1] < value) as u32);
    (spans.iter().map(name).collect(), rows.iter().map(|&row| part(values[row])).collect())
}

impl Evaluation<'_> {
    /// Adds the figures for each value of a column. Numbers and dates with many values are cut into fifths.
    pub fn group_by(&mut self, name: &str, runner: &Runner) -> Result<()> {
        let (column, roles) = (self.data.column(name)?, self.model.encoder().roles());
        let is_label = roles.categorical.iter().chain(&roles.group).any(|label| label == column.name());
        let cuts = (!is_label).then_some(&FIFTHS[..]);
        let partition = Partition::new(column, &self.rows, roles.matching(), cuts)?;
        if partition.names.len() > MOST_GROUPS + 1 {
            return Err(Error::Limit(format!(
                "{} has {} different values, and --by takes {MOST_GROUPS}; choose a column with fewer",
                quote(column.name()),
                partition.names.len() - 1
            )));
        }
        let mut members = vec![Vec::new(); partition.names.len()];
        partition.parts.iter().enumerate().for_each(|(row, &part)| members[part as usize].push(row));
        let mut groups = Vec::new();
        for (name, rows) in partition.names.iter().zip(members).filter(|(_, rows)| !rows.is_empty()) {
            let clusters =
                self.clusters.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect::<Vec<_>>());
            let (prediction, truth) = (self.prediction.select(&rows), self.truth.select(&rows));
            let scores =
                match Metrics::paired(&prediction, &truth, clusters.as_deref(), &self.settings, runner) {
                    // All rows together have been scored, so these can only lack a label that the model knows.
                    Err(Error::Data(_)) => Scores::default(),
                    metrics => metrics?.scores,
                };
            groups.push(Group { name: name.clone(), rows: rows.len(), scores });
        }
        self.by = Some((partition.column, groups));
        self.short = self.search(runner)?;
        Ok(())
    }

    /// Searches the inputs, the prediction and the column of [`group_by`](Self::group_by). Other columns may be
    /// names or addresses, and stay out of the report.
    pub(super) fn search(&self, runner: &Runner) -> Result<Vec<ShortGroup>> {
        let Some(coverage) = self.metrics.scores.get(Metric::Coverage) else { return Ok(Vec::new()) };
        let encoder = self.model.encoder();
        let mut names: Vec<String> = encoder.columns().into_iter().map(|input| input.name).collect();
        names.extend(self.by.iter().map(|(by, _)| by.clone()).filter(|by| !encoder.targets().contains(by)));
        let stride = (self.rows.len() * (names.len() + 1)).div_ceil(MOST_SEARCHED);
        let scored: Vec<usize> = (0..self.rows.len()).step_by(stride).collect();
        let sources: Vec<usize> = scored.iter().map(|&row| self.rows[row]).collect();

        let mean = self.prediction.distribution.select(&scored).mean();
        let predicted = match encoder.classes() {
            Some(classes) => Cells::text(mean.outer_iter().map(|row| &classes[likeliest(row)])),
            None => Cells::Numbers(mean.column(0).to_vec()),
        };
        let (predicted, all) =
            (Table::new(vec![("the prediction".into(), predicted)])?, Vec::from_iter(0..scored.len()));
        let inputs = names.iter().filter_map(|name| Some((self.data.column(name).ok()?, &sources)));
        let columns: Vec<_> = inputs.chain(predicted.columns().map(|column| (column, &all))).collect();
        let partitions = runner.map(columns.len(), |at| {
            let ((column, rows), matching) = (columns[at], encoder.roles().matching());
            let each =
                [&FIFTHS[..], &TAILS].map(|cuts| Partition::new(column, rows, matching, Some(cuts)).ok());
            let mut each: Vec<Partition> = each.into_iter().flatten().collect();
            each.dedup_by(|a, b| a.parts == b.parts);
            Ok(each)
        })?;
        let mut partitions: Vec<Partition> = partitions.into_iter().flatten().collect();
        let parts: Vec<Vec<u32>> =
            partitions.iter_mut().map(|partition| std::mem::take(&mut partition.parts)).collect();

        let covered: Vec<f64> = scored.iter().map(|&row| self.covered[row]).collect();
        let independent = coverage.value * (1.0 - coverage.value) / self.rows.len() as f64;
        let worth = coverage.standard_error.map_or(1.0, |error| (independent / (error * error)).min(1.0));
        let found = shortfalls(&covered, &parts, self.metrics.level, worth).into_iter().map(|short| {
            let conditions = short.conditions.iter().map(|&(at, part)| (&partitions[at], part as usize));
            let (columns, words): (_, Vec<_>) = conditions
                .map(|(Partition { column, names, .. }, part)| {
                    (column.clone(), format!("{} is {}", clipped(column, 40), clipped(&names[part], 50)))
                })
                .unzip();
            ShortGroup {
                name: words.join(" and "),
                columns,
                rows: short.rows * stride,
                coverage: short.coverage,
            }
        });
        Ok(found.collect())
    }
}
