//! A model scored on labelled data, with plain findings, plots and a report.

mod band;
mod charts;
mod examples;
mod findings;
mod page;
mod subgroups;

use std::path::Path;
use std::time::Instant;

use serde::Serialize;

pub(crate) use self::charts::{reliability_axes, risk_axes};
pub(crate) use self::findings::{FEWEST_ROWS, unfamiliar};
use self::subgroups::{Group, ShortGroup};
use crate::data::Targets;
use crate::metrics::{Baseline, Metric, MetricSettings, Metrics, OutputScores, Score, Scores, separation};
use crate::monitor::Tally;
pub(crate) use crate::monitor::UNFAMILIAR;
use crate::monitoring::ColumnFinding;
use crate::prediction::{Prediction, SortKey};
use crate::report::{Finding, clipped};
use crate::table::{Cells, Data, Images, Table, counted, list, quote};
use crate::{Error, Model, Result, Runner};

/// How a model did on some rows.
pub struct Evaluation<'a> {
    model: &'a Model,
    data: &'a Data,
    name: String,
    /// For each scored row, its row in `data`.
    rows: Vec<usize>,
    truth: Targets,
    prediction: Prediction,
    /// Each scored row's cluster, if the model was fitted with groups and the data has their column.
    clusters: Option<Vec<u32>>,
    /// 1 for each scored row whose interval or set holds the truth.
    covered: Vec<f64>,
    settings: MetricSettings,
    metrics: Metrics,
    baseline: Baseline,
    /// The column that the figures are divided by, and its groups.
    by: Option<(String, Vec<Group>)>,
    short: Vec<ShortGroup>,
    /// The inputs that differ from training, the likeliest cause first.
    drifted: Vec<ColumnFinding>,
    outsiders: Vec<Outsiders>,
    pictures: Option<&'a Images>,
    warnings: Vec<String>,
    pub(crate) predict_seconds: f64,
}

/// Rows from elsewhere, which the model ought to find unfamiliar.
#[derive(Serialize)]
struct Outsiders {
    data: String,
    /// The end of `data`, which is all that a report shows of a path.
    #[serde(skip)]
    label: String,
    rows: usize,
    #[serde(flatten)]
    scores: Scores,
    #[serde(skip)]
    prediction: Prediction,
}

/// The figures of a class or a target, by name.
#[derive(Serialize)]
struct Named<'a> {
    name: &'a str,
    #[serde(flatten)]
    output: &'a OutputScores,
}

/// What `igmc evaluate --json` prints.
#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    metrics: &'a Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<Named<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    targets: Option<Vec<Named<'a>>>,
    baseline: &'a Baseline,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<&'a [Group]>,
    short_groups: &'a [ShortGroup],
    drifted_columns: &'a [ColumnFinding],
    ood: &'a [Outsiders],
    findings: Vec<Finding>,
}

impl<'a> Evaluation<'a> {
    /// Scores `model` on the rows of `data` that have a target. `name` is what to call the data.
    pub fn new(
        model: &'a Model,
        data: &'a Data,
        name: &str,
        settings: &MetricSettings,
        runner: &Runner,
    ) -> Result<Self> {
        let evaluation = Self::measure(model, data, name, settings, runner)?;
        let mut drifted = Vec::new();
        if let Ok(reference) = model.reference("") {
            let mut tally = Tally::new(reference);
            tally.add(&reference.read(model.encoder(), data, runner)?, &evaluation.rows);
            drifted = ColumnFinding::all(reference, &tally, &Vec::from_iter(&model.encoder().roles().time));
            drifted.retain(|column| column.drifted);
        }
        Ok(Self { short: evaluation.search(runner)?, drifted, ..evaluation })
    }

    /// The same without the searches for drift and weak subgroups. The scores can be compared row by row with another model's.
    pub(crate) fn measure(
        model: &'a Model,
        data: &'a Data,
        name: &str,
        settings: &MetricSettings,
        runner: &Runner,
    ) -> Result<Self> {
        settings.check()?;
        if data.rows() == 0 {
            return Err(Error::Data(format!("{name} has no rows to score")));
        }
        let encoded = model.labelled(data)?;
        let was_fitted_on = model.was_fitted_on(data, &encoded.dataset);
        let was_updated_on = model.was_updated_on(&encoded.dataset);
        let (mut rows, mut truth, mut warnings) = (encoded.rows, encoded.dataset.targets, encoded.notes);
        if was_updated_on {
            warnings.insert(
                0,
                "the model was updated on these rows, so they flatter its calibration; score others".into(),
            );
        }
        if let ([], [first, ..]) = (&rows[..], &encoded.unseen[..]) {
            let (example, classes) =
                (quote(&written_target(model, data, *first)), list(model.encoder().output_names()));
            return Err(Error::Data(format!(
                "no row of {name} has a label that the model knows: it has labels such as {example}, and the \
                 classes are {classes}; to see whether the model finds such rows unfamiliar, pass them as --ood"
            )));
        }
        let started = Instant::now();
        let mut prediction = model.predictor().predict(&encoded.dataset.features, runner)?;
        let predict_seconds = started.elapsed().as_secs_f64();
        if let (Targets::Classes { labels, count }, Some(&first)) = (&mut truth, encoded.unseen.first()) {
            let example = quote(&written_target(model, data, first));
            warnings.push(format!(
                "training never saw the label of {}, such as {example}; such rows count as wrong and uncovered, \
                 and are left out of the NLL",
                counted(encoded.unseen.len(), "row")
            ));
            let unseen = model.predict(&data.select(&encoded.unseen), runner)?;
            prediction = Prediction::concatenate(vec![prediction, unseen])?;
            rows.extend(encoded.unseen);
            labels.resize(rows.len(), *count as u32);
        }
        if was_fitted_on {
            warnings.insert(0, "the model was trained on these rows, so every figure flatters it; score rows that it has not seen".into());
        }
        let mut metrics = Metrics::paired(&prediction, &truth, None, settings, runner)?;
        let covered = metrics.scores.get(Metric::Coverage).map_or(&[][..], Score::terms).to_vec();
        let clusters = groups(model, data, &rows);
        if let Some(clusters) = &clusters {
            metrics = metrics.clustered(clusters)?;
        }
        let baseline = Baseline::new(&prediction, &truth, clusters.as_deref())?;
        let (name, outsiders, pictures) = (name.into(), Vec::new(), data.images.as_ref());
        Ok(Self {
            model,
            data,
            name,
            rows,
            truth,
            prediction,
            metrics,
            clusters,
            covered,
            settings: settings.clone(),
            baseline,
            by: None,
            short: Vec::new(),
            drifted: Vec::new(),
            outsiders,
            pictures,
            warnings,
            predict_seconds,
        })
    }

    /// Measures how well the model tells `data`, which needs no targets, from the scored rows.
    pub fn add_outsiders(&mut self, name: &str, data: &Data, runner: &Runner) -> Result<()> {
        if data.rows() == 0 {
            return Err(Error::Data(format!("{name} has no rows to score")));
        }
        let prediction = self.model.predict(data, runner)?;
        let strangeness =
            |rows: &Prediction| rows.scores(SortKey::Novelty).or_else(|_| rows.scores(SortKey::Total));
        let scores = separation(&strangeness(&self.prediction)?, &strangeness(&prediction)?, runner)?;
        let folder = Path::new(name).ancestors().nth(2).unwrap_or(Path::new(""));
        let label = Path::new(name).strip_prefix(folder).map_or(name.into(), |end| end.display().to_string());
        self.outsiders.push(Outsiders { data: name.into(), label, rows: data.rows(), scores, prediction });
        Ok(())
    }

    /// Shows each row of a table as the image with the same number.
    pub(crate) fn with_pictures(self, pictures: &'a Images) -> Self {
        Self { pictures: Some(pictures), ..self }
    }

    /// The figures and curves.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// The figures and curves, without the rows behind them.
    pub(crate) fn into_metrics(self) -> Metrics {
        self.metrics
    }

    /// What was left out, and what makes the figures less than they seem.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn outputs(&self) -> impl Iterator<Item = Named<'_>> {
        let names = self.model.encoder().output_names();
        names.iter().zip(&self.metrics.outputs).map(|(name, output)| Named { name, output })
    }

    fn is_classification(&self) -> bool {
        self.prediction.distribution.is_classification()
    }

    /// Everything measured, in the form that `igmc evaluate --json` prints.
    pub fn summary(&self) -> impl Serialize {
        let outputs = |wanted: bool| wanted.then(|| self.outputs().collect());
        Summary {
            metrics: &self.metrics,
            classes: outputs(self.is_classification()),
            targets: outputs(!self.is_classification()),
            baseline: &self.baseline,
            by: self.by.as_ref().map(|(column, _)| column.as_str()),
            groups: self.by.as_ref().map(|(_, groups)| &groups[..]),
            short_groups: &self.short,
            drifted_columns: &self.drifted,
            ood: &self.outsiders,
            findings: self.findings(),
        }
    }

    /// A row for each figure. `of` says which rows, class, target or outside data it describes, or `baseline`.
    pub fn table(&self) -> Result<Table> {
        let noun = if self.is_classification() { "class" } else { "target" };
        let outputs = self.outputs().filter(|_| self.metrics.outputs.len() > 1);
        let groups = self.by.iter().flat_map(|(column, groups)| {
            groups.iter().map(move |group| (format!("{column} {}", group.name), group.rows, &group.scores))
        });
        let parts = [("all", &self.metrics.scores), ("baseline", &self.baseline.scores)]
            .map(|(of, scores)| (of.to_owned(), self.metrics.rows, scores))
            .into_iter()
            .chain(self.outsiders.iter().map(|outside| (outside.data.clone(), outside.rows, &outside.scores)))
            .chain(
                outputs.map(|Named { name, output }| (format!("{noun} {name}"), output.rows, &output.scores)),
            )
            .chain(groups);
        let mut lines = Vec::new();
        for (of, rows, scores) in parts {
            lines.extend(scores.iter().map(|(metric, score)| (metric.key(), score, of.clone(), rows as f64)));
        }
        let error = |score: &Score| score.standard_error.unwrap_or(f64::NAN);
        Table::new(vec![
            ("metric".into(), Cells::text(lines.iter().map(|line| line.0))),
            ("value".into(), Cells::Numbers(lines.iter().map(|line| line.1.value).collect())),
            ("standard_error".into(), Cells::Numbers(lines.iter().map(|line| error(line.1)).collect())),
            ("of".into(), Cells::text(lines.iter().map(|line| &line.2))),
            ("rows".into(), Cells::Numbers(lines.iter().map(|line| line.3).collect())),
        ])
    }
}

/// The first target of one row of `data`, as the file has it.
fn written_target(model: &Model, data: &Data, row: usize) -> String {
    let by_place = || data.labels.as_ref()?.columns().next();
    let column = data.column(&model.encoder().targets()[0]).ok().or_else(by_place);
    column.map(|column| clipped(&column.text(row), 40)).unwrap_or_default()
}

/// The cluster of each of `rows`, if the model was fitted with groups and `data` has their column.
fn groups(model: &Model, data: &Data, rows: &[usize]) -> Option<Vec<u32>> {
    let roles = model.encoder().roles();
    let codes = data.column(roles.group.as_ref()?).ok()?.labels(roles.matching()).codes;
    // A row with no group is a group of its own.
    Some(rows.iter().map(|&row| codes[row].unwrap_or(u32::MAX - row as u32)).collect())
}
