//! Training data that has been checked and scaled.

use igmc_nn::{Examples, Head, Layer, Network, Truth, parse_layers};

use crate::data::{Dataset, Dependence, Targets};
use crate::error::check_range;
use crate::likelihood::held_out_loss;
use crate::prediction::Raw;
use crate::{Error, Result};

/// The fewest rows from which some can be held out and the rest learned from.
const FEWEST_ROWS: usize = 5;
pub(crate) const MOST_MEMBERS: usize = 256;
const MOST_EPOCHS: usize = 1_000_000;

/// The map from standardised targets back to their own units: y = offset + scale · z. Empty for classes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetScale {
    /// Per target.
    pub offsets: Vec<f64>,
    /// Per target.
    pub scales: Vec<f64>,
}

impl TargetScale {
    pub(crate) fn of(targets: &Targets) -> Result<Self> {
        let mut scale = Self::default();
        let Targets::Values { values, columns } = targets else { return Ok(scale) };
        for target in 0..*columns {
            let (column, rows) = (values[target..].iter().step_by(*columns), targets.rows() as f64);
            let mean = column.clone().sum::<f64>() / rows;
            let deviation = (column.clone().map(|value| (value - mean).powi(2)).sum::<f64>() / rows).sqrt();
            if column.clone().all(|&value| value == values[target]) {
                return Err(Error::Data(format!(
                    "the target is {} in every row; it must vary to be learned",
                    values[target]
                )));
            }
            if !(1e-100..1e100).contains(&deviation) {
                return Err(Error::Data(
                    "the target's spread must be from 1e-100 to 1e100; change its units".into(),
                ));
            }
            scale.offsets.push(mean);
            scale.scales.push(deviation);
        }
        Ok(scale)
    }
}

/// What the user has decided about the learning. The rest is chosen from the data.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Choices {
    pub seed: u64,
    pub members: Option<usize>,
    pub net: Option<String>,
    pub epochs: Option<usize>,
    /// Whether to use the paper's network and training, on every row.
    pub paper: bool,
}

/// A data set with standardised targets and weights of mean 1, and the choices to fit it with.
pub struct Problem {
    /// The data.
    pub data: Dataset,
    /// The choices.
    pub choices: Choices,
    /// The targets in their own units.
    pub original: Targets,
    /// What was done to the targets.
    pub target_scale: TargetScale,
    /// The standardised targets in the engine's precision.
    values: Vec<f32>,
    /// The weights of rows when they are held out.
    scoring_weights: Option<Vec<f64>>,
}

impl Problem {
    /// Checks `data` and `choices`.
    pub fn new(data: Dataset, choices: &Choices) -> Result<Self> {
        check_choices(choices)?;
        check_data(&data, FEWEST_ROWS)?;
        if let Targets::Classes { labels, .. } = &data.targets
            && labels.iter().all(|&label| label == labels[0])
        {
            return Err(Error::Data("every row has the same class; at least two are needed".into()));
        }
        let target_scale = TargetScale::of(&data.targets)?;
        Ok(Self::scaled(data, choices, target_scale))
    }

    /// Applies a known scale to checked data.
    pub(crate) fn scaled(mut data: Dataset, choices: &Choices, target_scale: TargetScale) -> Self {
        let (original, mut standardised) = (data.targets.clone(), Vec::new());
        if let Targets::Values { values, .. } = &mut data.targets {
            let scales = target_scale.offsets.iter().zip(&target_scale.scales).cycle();
            values
                .iter_mut()
                .zip(scales)
                .for_each(|(value, (offset, scale))| *value = (*value - offset) / scale);
            standardised = values.iter().map(|&value| value as f32).collect();
        }
        if let Some(weights) = &mut data.weights {
            let mean = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / weights.len() as f64;
            weights.iter_mut().for_each(|weight| *weight = (f64::from(*weight) / mean) as f32);
        }
        let scoring_weights = data.weights.as_deref().map(evened);
        Self { data, choices: choices.clone(), original, target_scale, values: standardised, scoring_weights }
    }

    /// Whether the rows are images.
    pub(crate) fn is_image(&self) -> bool {
        self.data.features.shape().is_image()
    }

    /// Whether the targets are classes.
    pub(crate) fn has_classes(&self) -> bool {
        matches!(self.data.targets, Targets::Classes { .. })
    }

    /// The weights of `rows` in a held-out score.
    pub(crate) fn scoring_weights(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.scoring_weights.as_ref().map_or(1.0, |weights| weights[row])).collect()
    }

    /// The mean loss of `raw`, which predicts the held-out `rows`.
    pub(crate) fn held_out_loss(&self, raw: &Raw, rows: &[usize]) -> f64 {
        held_out_loss(raw, &self.data.targets.select(rows), &self.scoring_weights(rows))
    }

    /// The rows as the engine takes them.
    pub fn examples(&self) -> Examples<'_> {
        let truth = match &self.data.targets {
            Targets::Classes { labels, .. } => Truth::Classes(labels),
            Targets::Values { .. } => Truth::Values(&self.values),
        };
        Examples { inputs: self.data.features.values(), truth, weights: self.data.weights.as_deref() }
    }

    /// The likelihood: a softmax, or a Gaussian whose loss is weighted by σ^(2β).
    pub fn head(&self, beta: f32) -> Head {
        match self.data.targets {
            Targets::Classes { .. } => Head::Softmax,
            Targets::Values { .. } => Head::Gaussian { beta },
        }
    }

    /// The hidden layers that the settings name, if they do.
    pub(crate) fn given_layers(&self) -> Result<Option<Vec<Layer>>> {
        let activation = if self.is_image() { Layer::Relu } else { Layer::Silu };
        Ok(self.choices.net.as_deref().map(|text| parse_layers(text, activation)).transpose()?)
    }

    /// The network of some hidden layers and the output layer that the targets need.
    pub fn network(&self, hidden: &[Layer]) -> Result<Network> {
        let units = match self.data.targets {
            Targets::Classes { count, .. } => count,
            Targets::Values { columns, .. } => 2 * columns,
        };
        Ok(Network::new(self.data.features.shape(), &[hidden, &[Layer::Dense { units }]].concat())?)
    }
}

/// `weights` with mean 1, drawn together by square roots until they are worth 100 equal rows, or half of all.
/// A few heavy rows cannot say alone how large errors are.
pub(crate) fn evened(weights: &[f32]) -> Vec<f64> {
    let mut weights: Vec<f64> = weights.iter().map(|&weight| f64::from(weight)).collect();
    let enough = (weights.iter().filter(|&&weight| weight > 0.0).count() as f64 / 2.0).min(100.0);
    while weights.iter().sum::<f64>().powi(2)
        < enough * weights.iter().map(|weight| weight * weight).sum::<f64>()
    {
        weights.iter_mut().for_each(|weight| *weight = weight.sqrt());
    }
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    weights.into_iter().map(|weight| weight / mean).collect()
}

fn check_choices(choices: &Choices) -> Result<()> {
    check_range("--members", choices.members.unwrap_or(1), 1..=MOST_MEMBERS)?;
    check_range("--epochs", choices.epochs.unwrap_or(1), 1..=MOST_EPOCHS)?;
    if choices.net.is_some() && choices.paper {
        return Err(Error::Setting("a preset has its own network; give either --net or --preset".into()));
    }
    Ok(())
}

pub(crate) fn check_data(data: &Dataset, fewest_rows: usize) -> Result<()> {
    let (rows, fail) = (data.rows(), |message: String| Err(Error::Data(message)));
    let (cells, width) = match &data.targets {
        Targets::Classes { labels, .. } => (labels.len(), 1),
        Targets::Values { values, columns } => (values.len(), *columns),
    };
    let dependence = match &data.dependence {
        Dependence::None => rows,
        Dependence::Groups(groups) => groups.len(),
        Dependence::Time(times) => times.len(),
    };
    let weights = data.weights.as_deref();
    if width == 0
        || cells != rows * width
        || dependence != rows
        || weights.is_some_and(|weights| weights.len() != rows)
    {
        return fail(format!(
            "there are {rows} rows of inputs, but another number of targets, weights, groups or times"
        ));
    }
    if rows < fewest_rows {
        return fail(format!(
            "there are too few rows to learn from: {rows}, where at least {fewest_rows} are needed"
        ));
    }
    if weights.is_some_and(|all| {
        all.iter().any(|weight| !(0.0..f32::INFINITY).contains(weight))
            || all.iter().all(|&weight| weight == 0.0)
    }) {
        return fail("weights must be finite and at least 0, and not all 0".into());
    }
    match &data.targets {
        Targets::Classes { labels, count } => match labels.iter().position(|&label| label as usize >= *count)
        {
            Some(row) => {
                fail(format!("row {} has class {}, but there are only {count}", row + 1, labels[row]))
            }
            None => Ok(()),
        },
        Targets::Values { values, .. } => match values.iter().position(|value| !value.is_finite()) {
            Some(at) => {
                fail(format!("row {}: the target is {}; it must be finite", at / width + 1, values[at]))
            }
            None => Ok(()),
        },
    }
}
