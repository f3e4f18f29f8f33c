//! Which network to train, and how.

use igmc_nn::{Head, Layer, Network, Recipe, Rule, Schedule, describe_layers};
use serde::{Deserialize, Serialize};

use super::Members;
use super::search::{Candidate, search};
use crate::folds::{Assignment, Folds};
use crate::learners::Trained;
use crate::problem::Problem;
use crate::runner::Order;
use crate::{Error, Job, Result, Runner};

/// Weighting the Gaussian loss by σ stops the network from explaining a poor fit away as noise.
const BETA: f32 = 0.5;
const POOL: Layer = Layer::MaxPool { size: 2, stride: 2 };
const ADAM: Rule = Rule::Adam { beta1: 0.9, beta2: 0.95 };
const ADAM_W: Rule = Rule::AdamW { beta1: 0.9, beta2: 0.95 };

/// A learning algorithm: with data and a seed, it determines a trained network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The network.
    pub network: Network,
    /// Its likelihood.
    pub head: Head,
    /// Its training.
    pub recipe: Recipe,
}

impl Plan {
    /// The plan that the settings name. What they leave open is chosen by rule, or by score on held-out rows.
    /// It comes with any members that were trained by it on the way.
    pub(crate) fn choose(
        problem: &Problem,
        folds: &Folds,
        rivals: &[Trained],
        runner: &Runner,
    ) -> Result<Members> {
        let plan = match problem.is_image() {
            _ if problem.choices.paper => Self::paper(problem)?,
            true => Self::for_images(problem)?,
            false => return search(problem, folds, &Self::table_candidates(problem)?, rivals, runner),
        };
        Ok(Members::new(plan, Vec::new()))
    }

    /// Zhang (2023), section 4. It leaves open the kernel, padding, pooling and batch.
    pub fn paper(problem: &Problem) -> Result<Self> {
        if !problem.is_image() {
            return Err(Error::Setting(
                "the paper's network is for images; leave the preset out for a table".into(),
            ));
        }
        let recipe = Recipe {
            rule: Rule::Sgd { momentum: 0.9 },
            learning_rate: 0.002,
            schedule: Schedule::Cosine,
            weight_decay: 0.0,
            clip: None,
            batch: 64,
            epochs: problem.choices.epochs.unwrap_or(30),
            shift: 0,
        };
        let network = problem.network(&[Layer::conv(16, 3), Layer::Relu, POOL].repeat(2))?;
        Ok(Self { network, head: problem.head(BETA), recipe })
    }

    /// Convolutions and pools until the image is small, then a dense layer; small shifts stand in for more data.
    fn for_images(problem: &Problem) -> Result<Self> {
        let (shape, rows) = (problem.data.features.shape(), problem.data.rows());
        let (mut hidden, mut side) = (Vec::new(), shape.height.min(shape.width));
        let shift = side / 14;
        let mut channels = 16;
        while side > 56 {
            hidden.extend([Layer::Conv { channels, kernel: 3, stride: 2, padding: 1 }, Layer::Relu]);
            side = side.div_ceil(2);
        }
        while side >= 4 {
            hidden.extend([Layer::conv(channels, 3), Layer::Relu, POOL]);
            (side, channels) = (side / 2, (2 * channels).min(64));
        }
        hidden.extend([Layer::Dense { units: 128 }, Layer::Relu]);
        let network = problem.network(&problem.given_layers()?.unwrap_or(hidden))?;
        // The images seen grow as the square root of the data: 12 epochs of 60,000, and 90 of 1,000.
        let epochs =
            problem.choices.epochs.unwrap_or(((3000.0 / (rows as f64).sqrt()) as usize).clamp(2, 100));
        let batch = (rows / 16).clamp(8, 64);
        let recipe = Recipe {
            rule: ADAM_W,
            learning_rate: 0.004,
            schedule: Schedule::OneCycle,
            weight_decay: 0.05,
            clip: Some(3.0),
            batch,
            epochs,
            shift,
        };
        Ok(Self { network, head: problem.head(BETA), recipe })
    }

    /// The usual training of a table's network, for some number of epochs.
    pub fn table_recipe(rows: usize, epochs: usize) -> Recipe {
        let batch = if rows > 100_000 { 256 } else { 128 };
        Recipe {
            rule: ADAM_W,
            learning_rate: 0.006,
            schedule: Schedule::OneCycle,
            weight_decay: 0.1,
            clip: Some(3.0),
            batch,
            epochs,
            shift: 0,
        }
    }

    /// Networks for smooth, for noisy and for sharp relations, the safest first; or only the one that the settings name.
    fn table_candidates(problem: &Problem) -> Result<Vec<Candidate>> {
        let (rows, columns) = (problem.data.rows(), problem.data.features.continuous());
        let candidate = |hidden: &[Layer], recipe: Recipe| -> Result<Candidate> {
            Ok(Candidate::new(
                problem,
                Self { network: problem.network(hidden)?, head: problem.head(BETA), recipe },
            ))
        };
        let mut usual = Self::table_recipe(rows, 1);
        // A regression trains long, and on a small table gains as much from a small batch as from a large one.
        if rows <= 20_000 && problem.head(BETA) != Head::Softmax {
            usual.batch = 64;
        }
        // A standard normal prior keeps the logits finite where the classes can be separated.
        let with_prior = Recipe { rule: ADAM, weight_decay: (rows as f32).recip(), ..usual };
        match problem.given_layers()?.as_deref() {
            // A linear model's weights must travel much further than any one weight of a wide network.
            Some([]) => return Ok(vec![candidate(&[], Recipe { learning_rate: 0.05, ..with_prior })?]),
            Some(hidden) => return Ok(vec![candidate(hidden, with_prior)?, candidate(hidden, usual)?]),
            None => {}
        }
        let block = |activation, rate| {
            let dropout = (rate > 0.0).then_some(Layer::Dropout { rate });
            Vec::from_iter([Layer::Dense { units: 96 }, activation].into_iter().chain(dropout))
        };
        let periodic = Vec::from_iter(
            (1..=100).contains(&columns).then_some(Layer::Periodic { columns, frequencies: 4 }),
        );
        let waved = |activation, rate| [periodic.clone(), block(activation, rate).repeat(2)].concat();
        let decaying = Recipe { weight_decay: 0.5, ..usual };
        // A few rows cannot hold a network up against a strong prior, and it would predict a constant.
        let prior = |precision: f32, learning_rate| Recipe {
            weight_decay: precision.min(rows as f32 / 20.0) * with_prior.weight_decay,
            learning_rate,
            ..with_prior
        };
        let mut plans = match problem.head(BETA) {
            Head::Softmax => vec![
                (block(Layer::Relu, 0.2).repeat(2), prior(5.0, 0.01)),
                (block(Layer::Silu, 0.1), prior(2.0, 0.015)),
                (waved(Layer::Relu, 0.3), decaying),
                (waved(Layer::Silu, 0.0), usual),
            ],
            Head::Gaussian { .. } => vec![
                (block(Layer::Silu, 0.0).repeat(2), usual),
                (waved(Layer::Silu, 0.2), decaying),
                (waved(Layer::Silu, 0.0), usual),
            ],
        };
        // With no columns for periodic features, the last is the first again.
        if plans.first() == plans.last() {
            plans.pop();
        }
        plans.into_iter().map(|(hidden, recipe)| candidate(&hidden, recipe)).collect()
    }

    /// Whether the network was trained elsewhere, so that the recipe says nothing.
    pub(crate) fn is_imported(&self) -> bool {
        self.recipe.epochs == 0
    }

    /// The multiplications in the forward passes of a training on `rows` rows.
    pub(crate) fn work(&self, rows: usize) -> f64 {
        rows as f64 * self.recipe.epochs as f64 * self.network.work_per_row() as f64
    }

    /// Whether a training on `rows` rows takes more than about a tenth of a second.
    pub(crate) fn is_costly(&self, rows: usize) -> bool {
        self.work(rows) > 4e8
    }

    /// Trains one network, advancing `job` by [`Recipe::steps`] in all.
    pub fn train(
        &self,
        problem: &Problem,
        Assignment { rows, seed }: Assignment,
        job: &Job,
    ) -> Result<Vec<f32>> {
        let Self { network, head, recipe } = self.clone();
        Order { network, head, recipe, rows, seed }.place(problem.examples(), job)
    }

    /// The network and its training, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        let Recipe { rule, learning_rate, weight_decay, batch, epochs, .. } = self.recipe;
        let rule = match rule {
            Rule::Sgd { .. } => "SGD",
            Rule::Adam { .. } => "Adam",
            Rule::AdamW { .. } => "AdamW",
        };
        let training = match self.is_imported() {
            true => "done elsewhere".into(),
            false => format!(
                "{epochs} epochs of {rule} at {learning_rate}, batch {batch}, weight decay {weight_decay}"
            ),
        };
        let layers = self.network.layers();
        vec![
            ("network".into(), describe_layers(&layers[..layers.len().saturating_sub(1)])),
            ("weights".into(), self.network.parameter_count().to_string()),
            ("training".into(), training),
        ]
    }
}
