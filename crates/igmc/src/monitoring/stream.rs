//! Adding up a batch of any length, a part at a time.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Batch, Monitoring};
use crate::data::Features;
use crate::monitor::{Outlook, Reference, Tally, TrackRecord};
use crate::prediction::{DEFAULT_LEVEL, Prediction, check_level};
use crate::read::Reader;
use crate::table::{Column, Data, Kind, fold_name, format_date, quote};
use crate::{Error, Model, Result, Runner};

const MOST_BATCHES: usize = 400;
/// The lengths of `2024-01-31`, `2024-01` and `2024`: dates go by the finest of these that gives few enough batches.
const PERIODS: [usize; 3] = [10, 7, 4];

/// How to monitor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct MonitorSettings {
    /// Also judge the rows of each value of this column as a batch; dates go by day, or else by month or year
    #[arg(long, value_name = "C")]
    pub by: Option<String>,
    /// The probability that each interval or set should cover
    #[arg(long, default_value_t = DEFAULT_LEVEL)]
    pub level: f64,
}

impl Default for MonitorSettings {
    fn default() -> Self {
        Self { by: None, level: DEFAULT_LEVEL }
    }
}

/// Takes rows, and keeps only counts and sums of them.
pub struct Monitor<'a> {
    model: &'a Model,
    reference: &'a Reference,
    record: &'a TrackRecord,
    settings: &'a MonitorSettings,
    /// In the order of their first rows.
    parts: Vec<Part<'a>>,
    places: HashMap<Option<String>, usize>,
    /// If the rows are divided by dates, the place of their period among `PERIODS`.
    period: Option<usize>,
}

/// The rows with one value, or with none.
struct Part<'a> {
    key: Option<String>,
    name: String,
    tally: Tally<'a>,
    outlook: Outlook<'a>,
}

impl Part<'_> {
    fn merge(&mut self, other: &Self) {
        self.tally.merge(&other.tally);
        self.outlook.merge(&other.outlook);
    }
}

impl<'a> Monitor<'a> {
    /// A monitor with no rows yet. It fails for a model that keeps no summary of its training data.
    pub fn new(model: &'a Model, settings: &'a MonitorSettings) -> Result<Self> {
        check_level(settings.level)?;
        let (reference, record) = (model.reference("monitor")?, model.track_record("monitor")?);
        Ok(Self {
            model,
            reference,
            record,
            settings,
            parts: Vec::new(),
            places: HashMap::new(),
            period: None,
        })
    }

    /// Predicts some rows and adds them, with their targets where they have any.
    pub fn add(&mut self, data: &Data, runner: &Runner) -> Result<()> {
        self.model.encode_in_chunks(data, true, &mut Vec::new(), &mut |rows, features| {
            self.add_chunk(data, rows, &features, runner)
        })
    }

    /// The same for all the rows of `reader`, whose decisions are passed to `note`.
    pub fn read(&mut self, reader: Reader, runner: &Runner, note: &dyn Fn(&str)) -> Result<()> {
        self.model.for_each_chunk(reader, runner, note, &mut |chunk| {
            self.add_chunk(chunk.batch, chunk.rows, &chunk.features, chunk.runner)
        })
    }

    fn add_chunk(
        &mut self,
        batch: &Data,
        rows: &[usize],
        features: &Features,
        runner: &Runner,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.add_predicted(&batch.select(rows), &self.model.predictor().predict(features, runner)?, runner)
    }

    /// The same for rows that have been predicted.
    pub fn add_predicted(&mut self, data: &Data, prediction: &Prediction, runner: &Runner) -> Result<()> {
        if prediction.rows() != data.rows() {
            return Err(Error::Data(format!(
                "there are {} predictions for {} rows",
                prediction.rows(),
                data.rows()
            )));
        }
        let readings = self.reference.read(self.model.encoder(), data, runner)?;
        let truth = if self.has_targets(data) { self.model.encoder().truth(data)? } else { None };
        // For each row, its place among those with a target.
        let mut labelled = vec![None; data.rows()];
        truth.iter().flat_map(|(rows, _)| rows).enumerate().for_each(|(at, &row)| labelled[row] = Some(at));
        for (part, rows) in self.divide(data)?.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let Part { tally, outlook, .. } = &mut self.parts[part];
            runner.install(|| {
                rayon::join(|| tally.add(&readings, &rows), || outlook.add(&prediction.select(&rows)))
            });
            let (rows, places): (Vec<_>, Vec<_>) =
                rows.iter().filter_map(|&row| Some((row, labelled[row]?))).unzip();
            if let Some((_, targets)) = truth.as_ref().filter(|_| !rows.is_empty()) {
                outlook.add_truth(&prediction.select(&rows), &targets.select(&places), runner)?;
            }
        }
        runner.check()
    }

    /// Whether `data` has the target columns, or labels that can be nothing else.
    fn has_targets(&self, data: &Data) -> bool {
        let by = self.settings.by.as_ref();
        self.model.encoder().targets().iter().all(|name| data.column(name).is_ok())
            || data.labels.as_ref().is_some_and(|labels| by.is_none_or(|by| labels.column(by).is_err()))
    }

    /// The rows of `data` in each part, with parts added as they are met.
    fn divide(&mut self, data: &Data) -> Result<Vec<Vec<usize>>> {
        let Some(name) = &self.settings.by else {
            self.place(None, "");
            return Ok(vec![(0..data.rows()).collect()]);
        };
        let column = data.column(name)?;
        loop {
            let (labels, codes) = self.labels(column)?;
            let new = labels.iter().filter(|(key, _)| !self.places.contains_key(&Some(key.clone()))).count();
            if self.parts.len() + new <= MOST_BATCHES {
                let places: Vec<usize> =
                    labels.iter().map(|(key, name)| self.place(Some(key.clone()), name)).collect();
                let missing = if codes.contains(&None) { self.place(None, "missing") } else { 0 };
                let mut rows = vec![Vec::new(); self.parts.len()];
                codes
                    .iter()
                    .enumerate()
                    .for_each(|(row, code)| rows[code.map_or(missing, |code| places[code])].push(row));
                return Ok(rows);
            }
            match self.period.filter(|period| period + 1 < PERIODS.len()) {
                Some(period) => self.coarsen(period + 1),
                None => {
                    return Err(Error::Limit(format!(
                        "{} has more than {MOST_BATCHES} different values, which is the most that --by follows; \
                         give it dates, or a column such as the week",
                        quote(column.name())
                    )));
                }
            }
        }
    }

    /// The key and name of each distinct value in the order of its first row, and each row's value.
    fn labels(&mut self, column: Column) -> Result<(Vec<Label>, Vec<Option<usize>>)> {
        let (mut labels, mut known) = (Vec::new(), HashMap::new());
        let mut code = |label: Label| {
            *known.entry(label.0.clone()).or_insert_with(|| {
                labels.push(label);
                labels.len() - 1
            })
        };
        let mut seen = HashMap::new();
        let codes = if self.period.is_some() || column.kind().is_ok_and(|kind| kind == Kind::Date) {
            let length = PERIODS[*self.period.get_or_insert(0)];
            let label = |day: f64| format_date(day).chars().take(length).collect::<String>();
            let mut of_day =
                |day: f64| *seen.entry(day as i64).or_insert_with(|| code((label(day), label(day))));
            column.dates()?.iter().map(|time| (!time.is_nan()).then(|| of_day(time.floor()))).collect()
        } else {
            let found = column.labels(self.model.encoder().roles().matching());
            let label = |at: usize| (found.keys[at].clone(), found.names[at].clone());
            let mut of_label = |at: u32| *seen.entry(at.into()).or_insert_with(|| code(label(at as usize)));
            found.codes.iter().map(|at| at.map(&mut of_label)).collect()
        };
        Ok((labels, codes))
    }

    fn place(&mut self, key: Option<String>, name: &str) -> usize {
        *self.places.entry(key.clone()).or_insert_with(|| {
            let outlook =
                Outlook::new(self.record, self.model.encoder().classes().is_some(), self.settings.level);
            self.parts.push(Part { key, name: name.into(), tally: Tally::new(self.reference), outlook });
            self.parts.len() - 1
        })
    }

    /// Joins the days into months, or the months into years.
    fn coarsen(&mut self, period: usize) {
        (self.period, self.places) = (Some(period), HashMap::new());
        for part in std::mem::take(&mut self.parts) {
            let key = part.key.as_ref().map(|key| key.chars().take(PERIODS[period]).collect::<String>());
            let place = self.place(key.clone(), key.as_deref().unwrap_or(&part.name));
            self.parts[place].merge(&part);
        }
    }

    /// Judges the rows that were added. `name` is what to call them.
    pub fn finish(mut self, name: &str) -> Result<Monitoring> {
        // Numbers and dates go in order, and other values in that of their first rows.
        let order = |part: &Part| {
            let number = part.key.as_ref().and_then(|key| key.parse::<f64>().ok());
            (
                part.key.is_none(),
                number.unwrap_or(f64::INFINITY),
                part.key.clone().filter(|_| self.period.is_some()),
            )
        };
        self.parts.sort_by(|a, b| order(a).partial_cmp(&order(b)).unwrap_or(std::cmp::Ordering::Equal));
        let (encoder, reference) = (self.model.encoder(), self.reference);
        let same = |by: &&String| reference.profiles.iter().find(|own| fold_name(&own.name) == fold_name(by));
        let by = self.settings.by.iter().find_map(|by| same(&by)).map(|profile| &profile.name);
        let exempt =
            |with_by: bool| encoder.roles().time.iter().chain(by.filter(|_| with_by)).collect::<Vec<_>>();
        let batch = |part: &Part| {
            let mut batch =
                Batch::new(part.name.clone(), reference, &part.tally, &part.outlook, &exempt(true));
            batch.columns.retain(|column| column.drifted);
            batch
        };
        let batches = self.parts.iter().filter(|_| self.settings.by.is_some()).map(batch).collect();
        let whole = self.parts.into_iter().reduce(|mut whole, part| {
            whole.merge(&part);
            whole
        });
        let whole = whole.ok_or_else(|| Error::Data(format!("{name} has no rows to monitor")))?;
        let mut monitoring = Monitoring {
            all: Batch::new(
                name.into(),
                reference,
                &whole.tally,
                &whole.outlook,
                &exempt(self.period.is_some()),
            ),
            held_out: self.record.scores(encoder.classes().is_some()),
            level: self.settings.level,
            by: self.settings.by.clone(),
            batches,
            findings: Vec::new(),
            facts: self.model.facts(),
        };
        monitoring.findings = monitoring.answer();
        Ok(monitoring)
    }
}

/// The form in which a value is compared, and the one in which it is shown.
type Label = (String, String);
