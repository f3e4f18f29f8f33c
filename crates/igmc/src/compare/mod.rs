//! Every method fitted to the same rows and scored on the same others.

mod show;

use std::time::Instant;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
pub use show::LEGEND;

use crate::encode::{Encoder, Roles};
use crate::evaluate::Evaluation;
use crate::internal::Folds;
use crate::methods::Method;
use crate::metrics::{Metric, MetricSettings, Metrics, Score};
use crate::report::Finding;
use crate::settings::FitSettings;
use crate::table::{Data, counted, list, quote};
use crate::{Error, Model, Result, Runner};

/// The name of the model with no hidden layer, which is always fitted.
const BASELINE: &str = "linear";

/// What to compare, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
#[command(mut_arg("method", |flag| flag.long("linear-method").help("The method of the linear baseline")))]
pub struct CompareSettings {
    /// The methods to fit beside the linear baseline [default: all]
    #[arg(long, alias = "method", value_name = "M,..", value_delimiter = ',')]
    pub methods: Vec<String>,
    /// How every method is fitted. Its own `method` is that of the linear baseline.
    #[command(flatten)]
    pub fit: FitSettings,
    /// How every method is scored.
    #[command(flatten)]
    pub metrics: MetricSettings,
}

impl CompareSettings {
    /// Fails if a setting is out of range or a method is unknown.
    pub fn check(&self) -> Result<()> {
        self.metrics.check()?;
        self.contenders().map(drop)
    }

    fn contenders(&self) -> Result<Vec<(String, FitSettings)>> {
        let name = |method: &Method| Some((method.to_possible_value()?.get_name().to_owned(), *method));
        let (names, methods): (Vec<String>, Vec<Method>) =
            Method::value_variants().iter().filter_map(name).unzip();
        if let Some(unknown) = self.methods.iter().find(|asked| !names.contains(asked) && *asked != BASELINE)
        {
            return Err(Error::Setting(format!(
                "there is no method {}; they are {}",
                quote(unknown),
                list(&names)
            )));
        }
        let wanted = names
            .into_iter()
            .zip(methods)
            .filter(|(name, _)| self.methods.is_empty() || self.methods.contains(name));
        let linear = FitSettings {
            net: Some(BASELINE.into()),
            preset: None,
            learners: Vec::new(),
            ..self.fit.clone()
        };
        let networks = wanted.map(|(name, method)| (name, FitSettings { method, ..self.fit.clone() }));
        Ok(networks.chain([(BASELINE.into(), linear)]).collect())
    }
}

/// The quality, time and size of several methods. It serialises as `igmc compare --json` prints it.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The number of rows that every method was fitted on.
    pub train_rows: usize,
    /// The methods that could be fitted, and then the linear baseline.
    pub methods: Vec<Entry>,
    /// The methods that could not.
    pub failures: Vec<Failure>,
    /// What was decided about the data, what makes the figures less than they seem, and the failures.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// What [`findings`](Self::findings) gives.
    findings: Vec<Finding>,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    facts: Vec<(String, String)>,
}

/// How one method did.
#[derive(Debug, Serialize)]
pub struct Entry {
    /// The method's name, or `linear`.
    pub method: String,
    /// Its figures on the test rows.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The time to fit it.
    pub fit_seconds: f64,
    /// The time to predict all the test rows.
    pub predict_seconds: f64,
    /// The size of its model file.
    pub bytes: usize,
    /// The keys of the figures on which no method did better.
    pub best: Vec<&'static str>,
    /// The keys of the other figures on which it is within noise of the best, or for coverage of the level.
    pub within_noise: Vec<&'static str>,
}

/// A method that could not be fitted or scored.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// The method's name.
    pub method: String,
    /// What went wrong.
    pub error: String,
}

impl Comparison {
    /// Fits each method to `data` and scores it on `test`, or on a fifth of `data` that is then held out.
    ///
    /// `name` is what to call the data. Progress and decisions about the data are passed to `note`. One method's
    /// failure is recorded, not returned, unless every method fails.
    pub fn new(
        mut data: Data,
        test: Option<Data>,
        name: &str,
        roles: &Roles,
        settings: &CompareSettings,
        runner: &Runner,
        note: &dyn Fn(&str),
    ) -> Result<Self> {
        settings.check()?;
        roles.spell_out_counts(&mut data)?;
        let (encoder, encoded) = Encoder::fit(data.clone(), roles, runner)?;
        let mut warnings = Vec::new();
        let mut warn = |text: &String| {
            note(text);
            warnings.push(text.clone());
        };
        encoded.notes.iter().for_each(&mut warn);
        // With fewer rows, a target of whole numbers could be taken for the other task.
        let roles = &Roles { task: Some(encoder.task()), ..roles.clone() };
        let all_rows = test.is_none().then_some(encoded.rows.len());
        let (train, test, split) = match test {
            Some(test) => (data, test, "separate test data"),
            None => {
                let (train, test) = Folds::train_and_test(&encoded.dataset, settings.fit.seed)?;
                let part = |rows: Vec<usize>| {
                    data.select(&rows.iter().map(|&row| encoded.rows[row]).collect::<Vec<_>>())
                };
                note(&format!(
                    "holding out {} of {} to score on",
                    counted(test.len(), "row"),
                    encoded.rows.len()
                ));
                (part(train), part(test), "a held-out part of the data")
            }
        };
        drop(encoded);

        let title = format!("Methods compared on {name}");
        let mut comparison = Self {
            train_rows: 0,
            methods: Vec::new(),
            failures: Vec::new(),
            warnings: Vec::new(),
            findings: Vec::new(),
            title,
            facts: Vec::new(),
        };
        let mut first_error = None;
        for (method, fit) in settings.contenders()? {
            note(&format!("fitting {method}"));
            let started = Instant::now();
            let outcome = Model::fit(train.clone(), roles, &fit, runner).and_then(|model| {
                let fit_seconds = started.elapsed().as_secs_f64();
                let evaluation =
                    Evaluation::measure(&model, &test, "the test data", &settings.metrics, runner)?;
                if comparison.methods.is_empty() {
                    evaluation.warnings().iter().for_each(&mut warn);
                    let own = [("scored on", split.into()), ("level", settings.metrics.level.to_string())];
                    comparison.facts = own
                        .map(|(name, value)| (name.into(), value))
                        .into_iter()
                        .chain(model.facts())
                        .collect();
                    comparison.train_rows = model.rows().unwrap_or(0);
                }
                let (predict_seconds, bytes) = (evaluation.predict_seconds, model.to_bytes().len());
                let (method, metrics) = (method.clone(), evaluation.into_metrics());
                Ok(Entry {
                    method,
                    metrics,
                    fit_seconds,
                    predict_seconds,
                    bytes,
                    best: Vec::new(),
                    within_noise: Vec::new(),
                })
            });
            match outcome {
                Ok(entry) => comparison.methods.push(entry),
                // Bad data would fail every method alike, each after its own wait.
                Err(Error::Data(cause)) if comparison.methods.is_empty() => {
                    let held_out = all_rows.map(|rows| {
                        format!(
                            " (with {} of the {rows} rows held out to score on; --test holds none out)",
                            test.rows()
                        )
                    });
                    return Err(Error::Data(cause + &held_out.unwrap_or_default()));
                }
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => {
                    warn(&format!("{method} failed: {error}"));
                    comparison.failures.push(Failure { method, error: error.to_string() });
                    first_error.get_or_insert(error);
                }
            }
        }
        comparison.warnings = warnings;
        comparison.mark();
        comparison.findings = comparison.findings();
        first_error.filter(|_| comparison.methods.is_empty()).map_or(Ok(comparison), Err)
    }

    /// The figures that are shown and marked.
    fn shown(&self) -> &'static [Metric] {
        use Metric::*;
        match self.methods.first().and_then(|entry| entry.metrics.scores.get(Accuracy)) {
            Some(_) => &[Nll, Accuracy, Brier, Ece, Coverage, SetSize],
            None => &[Nll, Rmse, Crps, Coverage, Width],
        }
    }

    /// The method that does best on `metric`, with its score.
    fn leader(&self, metric: Metric) -> Option<(&Entry, &Score)> {
        let sign = if metric == Metric::Accuracy { -1.0 } else { 1.0 };
        let scores = self.methods.iter().filter_map(|entry| Some((entry, entry.metrics.scores.get(metric)?)));
        // Small sets and narrow intervals are no merit if they miss.
        let eligible =
            |(entry, _): &(&Entry, _)| !matches!(metric, Metric::SetSize | Metric::Width) || entry.covers();
        scores
            .filter(eligible)
            .min_by(|(_, left), (_, right)| (sign * left.value).total_cmp(&(sign * right.value)))
    }

    fn mark(&mut self) {
        for &metric in self.shown() {
            let leader = self.leader(metric).map(|(_, score)| score.clone());
            for entry in &mut self.methods {
                let (Some(score), Some(leader)) = (entry.metrics.scores.get(metric), &leader) else {
                    continue;
                };
                match metric {
                    Metric::Coverage | Metric::SetSize | Metric::Width if !entry.covers() => {}
                    Metric::Coverage => entry.within_noise.push(metric.key()),
                    _ if score.value == leader.value => entry.best.push(metric.key()),
                    _ if !score.differs_from(leader) => entry.within_noise.push(metric.key()),
                    _ => {}
                }
            }
        }
    }
}

impl Entry {
    /// Whether the coverage is no more than two standard errors below the level.
    fn covers(&self) -> bool {
        let reaches =
            |score: &Score| score.value + 2.0 * score.standard_error.unwrap_or(1.0) >= self.metrics.level;
        self.metrics.scores.get(Metric::Coverage).is_some_and(reaches)
    }
}
