//! Monitoring as tables, plots and a report.

use super::findings::headline;
use super::{Batch, ColumnFinding, Monitoring};
use crate::Result;
use crate::metrics::{Metric, Score, Scores};
use crate::plot::{Bar, Bars, Figure, Plot};
use crate::report::{Body, Chart, Page, Section, clipped, percent, with_error};
use crate::table::{Cells, Table, counted};

const MOST_BARS: usize = 12;
const MOST_COLUMNS: usize = 100;

impl Batch {
    fn real(&self, metric: Metric) -> Option<&Score> {
        self.observed.as_ref()?.scores.get(metric)
    }

    /// The first few columns that differ, each with its kind of change.
    fn causes(&self) -> String {
        let cause =
            |column: &ColumnFinding| Some(format!("{} ({})", clipped(&column.name, 40), column.change?));
        self.columns.iter().filter_map(cause).take(3).collect::<Vec<_>>().join(", ")
    }
}

fn yes_or_no(truth: bool) -> &'static str {
    if truth { "yes" } else { "no" }
}

impl Monitoring {
    /// A row for each batch if the rows were divided, and otherwise for each column.
    pub fn table(&self) -> Result<Table> {
        let Some(by) = &self.by else {
            let columns = || self.all.columns.iter();
            let numbers = |value: fn(&ColumnFinding) -> f64| Cells::Numbers(columns().map(value).collect());
            return Table::new(vec![
                ("column".into(), Cells::text(columns().map(|column| &column.name))),
                ("drifted".into(), Cells::text(columns().map(|column| yes_or_no(column.drifted)))),
                ("change".into(), Cells::text(columns().map(|column| column.change.unwrap_or_default()))),
                ("distance".into(), numbers(|column| column.distance)),
                ("importance".into(), numbers(|column| column.importance.unwrap_or(f64::NAN))),
            ]);
        };
        let (batches, metric) = (|| self.batches.iter(), headline(&self.held_out));
        let numbers = |value: &dyn Fn(&Batch) -> Option<f64>| {
            Cells::Numbers(batches().map(|batch| value(batch).unwrap_or(f64::NAN)).collect())
        };
        let mut columns = vec![
            (by.clone(), Cells::text(batches().map(|batch| &batch.name))),
            ("rows".into(), numbers(&|batch| Some(batch.rows as f64))),
            ("drifted".into(), Cells::text(batches().map(|batch| yes_or_no(batch.drifted)))),
            ("columns".into(), Cells::text(batches().map(Batch::causes))),
            (format!("expected_{}", metric.key()), numbers(&|batch| batch.expected.value(metric))),
            ("trusted".into(), Cells::text(batches().map(|batch| yes_or_no(batch.trusted)))),
        ];
        for metric in [metric, Metric::Coverage].into_iter().filter(|_| self.all.observed.is_some()) {
            columns.push((metric.key().into(), numbers(&|batch| Some(batch.real(metric)?.value))));
        }
        Table::new(columns)
    }

    /// Every plot of the report.
    pub fn charts(&self) -> Vec<Chart> {
        let bars = |title: &str, x_label: &str, value: fn(&ColumnFinding) -> Option<f64>| {
            let bar = |column: &ColumnFinding| {
                Some(Bar { label: column.name.clone(), value: value(column)?, ends: None })
            };
            let bars: Vec<Bar> = self.all.columns.iter().take(MOST_BARS).filter_map(bar).collect();
            let (title, x_label, empty) = (title.into(), x_label.into(), bars.is_empty());
            (!empty)
                .then(|| Figure::single(Bars { title, x_label, bars, reach: vec![1.0], ..Bars::default() }))
        };
        let charts = [
            ("batches", "The band is two standard errors around the estimate.", self.over_time()),
            (
                "distance",
                "The share of the rows that would have to change for a column to look as in training. Chance alone \
                 gives a small batch some.",
                bars("How far each column has moved", "distance from training", |column| {
                    Some(column.distance)
                }),
            ),
            (
                "importance",
                "Each column's share of the movement in the predictions, when one column at a time is shuffled.",
                bars("How much each matters", "importance", |column| column.importance),
            ),
        ];
        let chart = |(name, caption, figure): (&str, _, Option<_>)| {
            Some(Chart { name: name.into(), caption, figure: figure? })
        };
        charts.into_iter().filter_map(chart).collect()
    }

    /// The value of each batch, if all are numbers.
    fn values(&self) -> Option<Vec<f64>> {
        self.batches
            .iter()
            .map(|batch| batch.name.parse().ok().filter(|value: &f64| value.is_finite()))
            .collect()
    }

    fn over_time(&self) -> Option<Figure> {
        let (metric, by) = (headline(&self.held_out), self.by.as_ref()?);
        let x_label = if self.values().is_some() { by } else { "batch, numbered as in the table" };
        let xs =
            self.values().unwrap_or_else(|| (1..=self.batches.len()).map(|number| number as f64).collect());
        let each = |value: &dyn Fn(&Batch) -> Option<f64>| -> Vec<f64> {
            self.batches.iter().map(|batch| value(batch).unwrap_or(f64::NAN)).collect()
        };
        let most = if metric == Metric::Accuracy { 1.0 } else { f64::INFINITY };
        let expected = |errors: f64| {
            each(&|batch| {
                let score = batch.expected.get(metric)?;
                Some((score.value + errors * score.standard_error?).clamp(0.0, most))
            })
        };
        let mut plot = Plot::new(format!("By {by}"), x_label, metric.title())
            .guide("held out", &[xs[0], xs[xs.len() - 1]], &[self.held_out.value(metric)?; 2])
            .band("expected", &xs, &expected(-2.0), &expected(2.0))
            .line("expected", &xs, &expected(0.0));
        if self.batches.iter().any(|batch| !batch.trusted) {
            plot = plot.points(
                "not to be trusted",
                &xs,
                &each(&|batch| batch.expected.value(metric).filter(|_| !batch.trusted)),
            );
        }
        if self.all.observed.is_some() {
            plot = plot.points("real", &xs, &each(&|batch| Some(batch.real(metric)?.value)));
        }
        Some(plot.into())
    }

    /// The report, as one HTML page.
    pub fn report(&self) -> Result<String> {
        let all = &self.all;
        let table = |headings: &[&str], rows: Vec<Vec<String>>| {
            // The last headings are for real figures, which only labels give.
            let headings = headings.iter().take(rows.first().map_or(0, Vec::len));
            Body::Table { headings: headings.map(|heading| clipped(heading, 40)).collect(), rows }
        };
        let text = |score: Option<&Score>| score.map(with_error).unwrap_or_default();
        let labelled = all.observed.is_some();
        let figure = |(metric, score): (Metric, &Score)| {
            let cells = [metric.title().into(), text(self.held_out.get(metric)), with_error(score)];
            cells.into_iter().chain(labelled.then(|| text(all.real(metric)))).collect()
        };
        let figures = table(
            &["figure", "held out", "expected", "real"],
            Scores::iter(&all.expected).map(figure).collect(),
        );
        let mut sections = vec![Section::new("Figures", "Each is given with its standard error.", figures)];
        sections.extend(
            Some(self.charts())
                .filter(|charts| !charts.is_empty())
                .map(|charts| Section::new("Plots", "", Body::Charts(charts))),
        );
        if let Some(by) = &self.by {
            let metric = headline(&self.held_out);
            let line = |(number, batch): (usize, &Batch)| {
                let differs = Some(batch.causes()).filter(|causes| !causes.is_empty());
                let cells = [
                    if self.values().is_some() {
                        batch.name.clone()
                    } else {
                        format!("#{number} {}", clipped(&batch.name, 40))
                    },
                    batch.rows.to_string(),
                    differs.unwrap_or_else(|| yes_or_no(batch.drifted).into()),
                    text(batch.expected.get(metric)),
                    yes_or_no(batch.trusted).into(),
                ];
                let real = [metric, Metric::Coverage].map(|metric| text(batch.real(metric)));
                cells.into_iter().chain(real.into_iter().filter(|_| labelled)).collect()
            };
            let expected = format!("expected {}", metric.title());
            let headings = [by, "rows", "differs", &expected, "trusted", "real", "coverage"];
            sections.push(Section::new(
                "Batches",
                "",
                table(&headings, (1..).zip(&self.batches).map(line).collect()),
            ));
        }
        if !all.columns.is_empty() {
            let line = |column: &ColumnFinding| {
                let description = column.description.as_deref().unwrap_or("as in training");
                let importance = column.importance.map(percent).unwrap_or_default();
                vec![clipped(&column.name, 60), description.into(), percent(column.distance), importance]
            };
            let rows = all.columns.iter().take(MOST_COLUMNS).map(line).collect();
            let columns = table(&["column", "finding", "distance", "importance"], rows);
            sections.push(Section::new("Columns", "The likeliest cause comes first.", columns));
        }
        sections.push(Section::record(self.facts.clone()));
        Page {
            title: format!("Monitoring of {}", clipped(&all.name, 80)),
            subtitle: format!("It has {}.", counted(all.rows, "row")),
            findings: self.findings.clone(),
            warnings: Vec::new(),
            sections,
        }
        .html()
    }
}
