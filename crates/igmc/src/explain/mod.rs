//! One row in detail: the posterior of its prediction, and which inputs move it, each with its uncertainty.

mod figure;
mod saliency;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::figure::class_bars;
use crate::prediction::{
    ColumnSettings, ColumnValues, DEFAULT_LEVEL, Distribution, likeliest, tail_probabilities,
};
use crate::table::{Cells, Data, Table, counted, list, quote};
use crate::write::readable;
use crate::{Error, Model, Result, Runner, Shape};

/// Enough for each deviation to be good to about 5%.
const DRAWS: usize = 200;

/// What to explain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct ExplainSettings {
    /// The row or image, counting from 0
    #[arg(long, value_name = "I")]
    pub row: usize,
    /// The class or target to explain [default: the predicted class, or the first target]
    #[arg(long, value_name = "NAME", aliases = ["positive", "class", "target"], allow_hyphen_values = true)]
    pub of: Option<String>,
    /// The probability that each interval should cover
    #[arg(long, default_value_t = DEFAULT_LEVEL)]
    pub level: f64,
    /// The same seed gives the same posterior draws
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

impl Default for ExplainSettings {
    fn default() -> Self {
        Self { row: 0, of: None, level: DEFAULT_LEVEL, seed: 0 }
    }
}

/// The posterior of one quantity. A point estimate has only its mean.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Belief {
    /// The class, target, column or pixel.
    pub name: String,
    /// For a column, what this row has in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The posterior mean.
    pub mean: f64,
    /// The posterior standard deviation.
    pub sd: Option<f64>,
    /// The lower end of the central credible interval.
    pub lower: Option<f64>,
    /// Its upper end.
    pub upper: Option<f64>,
}

impl Belief {
    /// The posterior of each expectation of the first row. Intervals are stretched to contain the mean.
    pub(crate) fn of_outputs(distribution: &Distribution, names: &[String], level: f64) -> Vec<Self> {
        let moments = distribution.moments();
        let belief = |(output, name): (usize, &String)| {
            let mean = moments.mean[[0, output]];
            let ends = distribution.expectation_quantiles(0, output, tail_probabilities(level));
            let (lower, upper) = ends.map(|[lower, upper]| (lower.min(mean), upper.max(mean))).unzip();
            let sd = moments.epistemic.as_ref().map(|variance| variance[[0, output]].sqrt());
            Self { name: name.clone(), value: None, mean, sd, lower, upper }
        };
        names.iter().enumerate().map(belief).collect()
    }

    /// At most `most` of `beliefs`, those of largest mean square first.
    fn largest(beliefs: &[Self], most: usize) -> Vec<&Self> {
        let size = |belief: &Self| belief.mean.hypot(belief.sd.unwrap_or(0.0));
        let mut sorted: Vec<&Self> = beliefs.iter().collect();
        sorted.sort_by(|left, right| size(right).total_cmp(&size(left)));
        sorted.truncate(most);
        sorted
    }
}

/// One row, explained. It serialises as `igmc explain --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The row, counting from 0.
    pub row: usize,
    /// The level of the intervals.
    pub level: f64,
    /// The columns that `predict` gives for the row.
    #[serde(flatten)]
    pub columns: Map<String, Value>,
    /// Each class's probability, or each target's expectation.
    pub posterior: Vec<Belief>,
    /// The class or target that the saliency is of.
    pub of: String,
    /// The shape of the image, if the row is one.
    pub shape: Option<Shape>,
    /// The gradient of that class's log-odds, or that target's expectation, across posterior draws.
    ///
    /// An image has one for each pixel, row by row, summed over channels. A table has one for each column: per
    /// standard deviation of a number, or from the average other category to the row's own.
    pub saliency: Vec<Belief>,
    #[serde(skip)]
    output: usize,
    #[serde(skip)]
    distribution: Distribution,
    #[serde(skip)]
    image: Vec<f32>,
}

impl Explanation {
    /// Explains one row of `data`.
    pub fn new(model: &Model, data: &Data, settings: &ExplainSettings, runner: &Runner) -> Result<Self> {
        let &ExplainSettings { row, level, seed, .. } = settings;
        if row >= data.rows() {
            let rows = counted(data.rows(), "row");
            return Err(Error::Data(format!(
                "there is no row {row}: the data has {rows}, and they count from 0"
            )));
        }
        let (encoder, names) = (model.encoder(), model.encoder().output_names());
        // A table is encoded whole, since every cell of a column bears on how it is spelled.
        let one = data.select(&[row]);
        let features =
            if data.images.is_some() { model.features(&one)? } else { model.features(data)?.select(&[row]) };
        let prediction = model.predictor().predict(&features, runner)?;
        let output = match (&settings.of, encoder.classes()) {
            (Some(label), Some(_)) => encoder.class_index(label)?,
            (Some(name), None) => names.iter().position(|target| target == name).ok_or_else(|| {
                Error::Setting(format!("there is no target {}; they are {}", quote(name), list(names)))
            })?,
            (None, Some(_)) => likeliest(prediction.distribution.mean().row(0)),
            (None, None) => 0,
        };
        let columns = prediction.columns(names, &ColumnSettings { level, ..Default::default() }, runner)?;
        let cell = |values| match values {
            ColumnValues::Numbers(numbers) => Value::from(numbers[0]),
            ColumnValues::Labels { codes, names } => names[codes[0] as usize].clone().into(),
        };
        let gradients = model.predictor().input_gradients(&features, output, DRAWS, seed, runner)?;
        let image = one.images.as_ref().map(|images| model.conform(images)).transpose()?;
        Ok(Self {
            row,
            level,
            columns: columns.into_iter().map(|column| (column.name, cell(column.values))).collect(),
            posterior: Belief::of_outputs(&prediction.distribution, names, level),
            of: names[output].clone(),
            shape: encoder.image_shape(),
            saliency: saliency::summarise(gradients.view(), encoder, &features, &one.table, level),
            output,
            distribution: prediction.distribution,
            image: image.map(|images| images.image(0)).unwrap_or_default(),
        })
    }

    /// The row's predicted columns, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_f64().map(readable).or(value.as_str().map(String::from));
        let columns = self.columns.iter().filter_map(|(name, value)| Some((name.clone(), text(value)?)));
        let own = [("row".into(), self.row.to_string()), ("saliency of".into(), self.of.clone())];
        columns.chain(own).collect()
    }

    /// The posterior and then the saliency, each cut to its `most` largest lines. A saliency says what it is `of`.
    pub fn table(&self, most: usize) -> Result<Table> {
        let parts = [("posterior", &self.posterior), ("saliency", &self.saliency)];
        let lines = parts.map(|(part, beliefs)| {
            Belief::largest(beliefs, most).into_iter().map(move |belief| (part, belief))
        });
        let lines: Vec<(&str, &Belief)> = lines.into_iter().flatten().collect();
        let numbers = |name: &str, value: fn(&Belief) -> Option<f64>| {
            (
                name.into(),
                Cells::Numbers(lines.iter().map(|(_, belief)| value(belief).unwrap_or(f64::NAN)).collect()),
            )
        };
        Table::new(vec![
            ("part".into(), Cells::text(lines.iter().map(|(part, _)| part))),
            ("name".into(), Cells::text(lines.iter().map(|(_, belief)| &belief.name))),
            (
                "value".into(),
                Cells::text(lines.iter().map(|(_, belief)| belief.value.as_deref().unwrap_or(""))),
            ),
            numbers("mean", |belief| Some(belief.mean)),
            numbers("sd", |belief| belief.sd),
            numbers("lower", |belief| belief.lower),
            numbers("upper", |belief| belief.upper),
            (
                "of".into(),
                Cells::text(lines.iter().map(|line| if line.0 == "saliency" { &self.of } else { "" })),
            ),
        ])
    }
}
