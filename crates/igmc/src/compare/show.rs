//! A comparison as tables, findings, plots and a report.

use super::{BASELINE, Comparison, Entry};
use crate::Result;
use crate::evaluate::{FEWEST_ROWS, reliability_axes, risk_axes};
use crate::metrics::{Metric, Score};
use crate::plot::{Bar, Bars, Figure, Plot};
use crate::report::{Body, Chart, Finding, Page, Section, Tone, percent, with_error};
use crate::table::{Cells, Table, counted};

/// What the marks in [`Comparison::marked_table`] mean.
pub const LEGEND: &str = "* is the best, and ≈ is within noise of it by a paired test at 5%. For coverage, ≈ means \
                          not clearly below the level; only methods with that mark compete on width or set size.";

const BEST: &str = "Does one method predict best?";

impl Comparison {
    fn column(&self, name: &str, text: impl Fn(&Entry) -> String) -> (String, Cells) {
        (name.into(), Cells::text(self.methods.iter().map(text)))
    }

    /// A row for each method, with each figure and its standard error as numbers.
    pub fn table(&self) -> Result<Table> {
        let numbers = |name: &str, value: &dyn Fn(&Entry) -> Option<f64>| {
            (
                name.into(),
                Cells::Numbers(self.methods.iter().map(|entry| value(entry).unwrap_or(f64::NAN)).collect()),
            )
        };
        let mut columns = vec![self.column("method", |entry| entry.method.clone())];
        for &metric in self.shown() {
            columns.push(numbers(metric.key(), &|entry| entry.metrics.scores.value(metric)));
            columns.push(numbers(&format!("{}_se", metric.key()), &|entry| {
                entry.metrics.scores.get(metric)?.standard_error
            }));
        }
        columns.extend([
            numbers("fit_seconds", &|entry| Some(entry.fit_seconds)),
            numbers("predict_seconds", &|entry| Some(entry.predict_seconds)),
            numbers("bytes", &|entry| Some(entry.bytes as f64)),
            self.column("best", |entry| entry.best.join("|")),
            self.column("within_noise", |entry| entry.within_noise.join("|")),
        ]);
        Table::new(columns)
    }

    /// The same for people to read, with the marks that [`LEGEND`] explains.
    pub fn marked_table(&self) -> Result<Table> {
        let mut columns = vec![self.column("method", |entry| entry.method.clone())];
        for &metric in self.shown() {
            columns.push(self.column(metric.key(), |entry| {
                let marks = [(&entry.best, " *"), (&entry.within_noise, " ≈")];
                let mark =
                    marks.iter().find(|(keys, _)| keys.contains(&metric.key())).map_or("", |(_, mark)| mark);
                entry.metrics.scores.get(metric).map_or_else(String::new, |score| with_error(score) + mark)
            }));
        }
        columns.extend([
            self.column("fit", |entry| format!("{:.2} s", entry.fit_seconds)),
            self.column("predict", |entry| {
                format!("{:.1} µs/row", 1e6 * entry.predict_seconds / entry.metrics.rows as f64)
            }),
            self.column("size", |entry| format!("{} kB", entry.bytes.div_ceil(1000))),
        ]);
        Table::new(columns)
    }

    /// Which method predicts best, and whether a network is worth having.
    pub fn findings(&self) -> Vec<Finding> {
        if self.methods.iter().any(|entry| entry.metrics.rows < FEWEST_ROWS) {
            let (verdict, reason) =
                ("Too few rows to tell.", format!("It takes at least {FEWEST_ROWS} to score on."));
            return vec![Finding { question: BEST, verdict, reason, tone: Tone::Unknown }];
        }
        let Some((leader, score)) = self.leader(Metric::Nll) else { return Vec::new() };
        let near = |entry: &&Entry| entry.within_noise.contains(&"nll") || entry.best.contains(&"nll");
        let ties: Vec<&str> = self
            .methods
            .iter()
            .filter(near)
            .map(|entry| entry.method.as_str())
            .filter(|name| *name != leader.method)
            .collect();
        let mut reason = format!(
            "The lowest negative log-likelihood is that of {}, {}.",
            leader.method,
            with_error(score)
        );
        if !ties.is_empty() {
            reason += &format!(" Within noise of it: {}.", ties.join(", "));
        }
        let (mut tone, mut verdict) =
            if ties.is_empty() { (Tone::Good, "Yes.") } else { (Tone::Unknown, "Not clearly.") };
        if let Some(coverage) = leader.metrics.scores.value(Metric::Coverage).filter(|_| !leader.covers()) {
            let regions = if self.shown().contains(&Metric::Accuracy) { "sets" } else { "intervals" };
            let (level, coverage) = (percent(leader.metrics.level), percent(coverage));
            reason += &format!(" But its {level} {regions} cover only {coverage} of the rows.");
            let nll = |entry: &&Entry| entry.metrics.scores.value(Metric::Nll).unwrap_or(f64::INFINITY);
            reason += &match self
                .methods
                .iter()
                .filter(|entry| entry.covers())
                .min_by(|a, b| nll(a).total_cmp(&nll(b)))
            {
                Some(entry) => format!(" The best of those that reach the level is {}.", entry.method),
                None => " No method reaches the level.".into(),
            };
            (tone, verdict) =
                (Tone::Mixed, if ties.is_empty() { "Yes, but it is too sure." } else { verdict });
        }
        let mut findings = vec![Finding { question: BEST, verdict, reason, tone }];

        let baseline =
            self.methods.iter().find(|entry| entry.method == BASELINE).filter(|_| self.methods.len() > 1);
        if let Some((entry, linear)) =
            baseline.and_then(|entry| Some((entry, entry.metrics.scores.get(Metric::Nll)?)))
        {
            let (tone, verdict) =
                if near(&entry) { (Tone::Mixed, "Not on these rows.") } else { (Tone::Good, "Yes.") };
            let reason = format!("The linear model's negative log-likelihood is {}.", with_error(linear));
            findings.push(Finding { question: "Does a network beat a linear model?", verdict, reason, tone });
        }
        findings
    }

    /// Every plot of the report.
    pub fn charts(&self) -> Vec<Chart> {
        let classes = self.shown().contains(&Metric::Accuracy);
        let dots = [Metric::Nll, self.shown()[1], Metric::Coverage].map(|metric| self.dots(metric));
        let mut reliability = reliability_axes("Reliability".into(), classes);
        let mut risk = risk_axes("Risk against coverage".into(), classes);
        let line = |plot: Plot, entry: &Entry, points: Vec<(f64, f64)>| {
            let (xs, ys): (Vec<f64>, Vec<f64>) = points.into_iter().unzip();
            plot.line(&entry.method, &xs, &ys)
        };
        for entry in &self.methods {
            let curves = &entry.metrics.curves[0];
            let filled = curves.reliability.iter().filter(|point| point.rows >= 5);
            reliability =
                line(reliability, entry, filled.map(|point| (point.stated, point.observed)).collect());
            risk = line(
                risk,
                entry,
                curves.risk_coverage.iter().map(|point| (point.kept, point.risk)).collect(),
            );
        }
        let curves = [
            (
                "reliability",
                "Lines below the diagonal are overconfident. Bins of under 5 rows are left out.",
                reliability,
            ),
            (
                "risk-coverage",
                "The error left when the least sure rows are set aside; lower is better.",
                risk,
            ),
        ];
        let curves =
            curves.map(|(name, caption, plot)| Chart { name: name.into(), caption, figure: plot.into() });
        dots.into_iter().flatten().chain(curves).collect()
    }

    fn dots(&self, metric: Metric) -> Option<Chart> {
        let bar = |entry: &Entry| {
            let &Score { value, standard_error, .. } = entry.metrics.scores.get(metric)?;
            let ends = standard_error.map(|error| [value - error, value + error]);
            Some(Bar { label: entry.method.clone(), value, ends })
        };
        let bars: Vec<Bar> = self.methods.iter().filter_map(bar).collect();
        let level = self.methods.first().filter(|_| !bars.is_empty())?.metrics.level;
        let (title, guide) = match metric {
            Metric::Coverage => (format!("Coverage at the {} level", percent(level)), Some(level)),
            Metric::Accuracy => ("Accuracy (higher is better)".into(), None),
            _ => (format!("{} (lower is better)", metric.key().to_uppercase()), None),
        };
        let panel =
            Bars { title, x_label: metric.title().into(), bars, dots: true, guide, ..Bars::default() };
        let caption = "The bars are one standard error.";
        Some(Chart { name: metric.key().into(), caption, figure: Figure::single(panel) })
    }

    /// The report, as one HTML page.
    pub fn report(&self) -> Result<String> {
        let table = self.marked_table()?;
        let rows =
            (0..table.rows()).map(|row| table.columns().map(|column| column.text(row).into()).collect());
        let table = Body::Table { headings: table.names().to_vec(), rows: rows.collect() };
        let test_rows = self.methods.first().map_or(0, |entry| entry.metrics.rows);
        Page {
            title: self.title.clone(),
            subtitle: format!(
                "Each was fitted to the same {} and scored on the same {test_rows}.",
                counted(self.train_rows, "row")
            ),
            findings: self.findings(),
            warnings: self
                .failures
                .iter()
                .map(|failure| format!("{} failed: {}", failure.method, failure.error))
                .collect(),
            sections: vec![
                Section::new("Quality, time and size", LEGEND, table),
                Section::new("Plots", "", Body::Charts(self.charts())),
                Section::record(self.facts.clone()),
            ],
        }
        .html()
    }
}
