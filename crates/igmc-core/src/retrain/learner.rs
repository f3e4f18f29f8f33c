//! The learning algorithm Φ that a chain calls at every step.

use std::ops::Range;

use ndarray::{Array2, Array3, Axis};
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Features, Targets};
use crate::prediction::check_probabilities;
use crate::{Error, Result, Runner};

/// A learning algorithm with its training data and its queries, which it may hold in any form.
///
/// ```
/// use igmc_core::retrain::{Forecast, Learner, Lesson, Outputs, RetrainSettings, retrain};
/// use igmc_core::{Result, Runner, data::Targets};
///
/// /// Has seen one head and one tail, and predicts by counting.
/// struct Coin;
///
/// impl Learner for Coin {
///     fn queries(&self) -> usize { 1 }
///     fn outputs(&self) -> Outputs { Outputs::Classes(2) }
///     fn train(&self, lesson: &Lesson, _: &Runner) -> Result<Forecast> {
///         let Targets::Classes { labels, .. } = &lesson.targets else { unreachable!() };
///         let heads = f64::from(1 + labels.iter().sum::<u32>()) / (2 + labels.len()) as f64;
///         Ok(Forecast::Classes(ndarray::array![[1.0 - heads, heads]]))
///     }
/// }
///
/// let settings = RetrainSettings { chains: 2000, ..RetrainSettings::default() };
/// let result = retrain(&Coin, &settings, &Runner::new(None)?)?;
/// let share = result.prediction.distribution.epistemic_share().unwrap()[0];
/// assert!((share - 1.0 / 3.0).abs() < 0.03);
/// # Ok::<(), igmc_core::Error>(())
/// ```
pub trait Learner: Sync {
    /// How many queries it holds.
    fn queries(&self) -> usize;

    /// What it predicts.
    fn outputs(&self) -> Outputs;

    /// Trains from a fresh start on its data and the lesson's rows, and predicts the queries that are asked.
    /// The result must depend on the lesson alone.
    fn train(&self, lesson: &Lesson, runner: &Runner) -> Result<Forecast>;

    /// About how long one training takes, if that can be found quickly.
    fn seconds(&self, _runner: &Runner) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// What a learner predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outputs {
    /// One of this many classes.
    Classes(usize),
    /// This many numbers.
    Numbers(usize),
}

impl Outputs {
    /// What is to be learned from `targets`.
    pub fn of(targets: &Targets) -> Self {
        match *targets {
            Targets::Classes { count, .. } => Self::Classes(count),
            Targets::Values { columns, .. } => Self::Numbers(columns),
        }
    }

    /// The number of classes or targets.
    pub fn count(self) -> usize {
        let (Self::Classes(count) | Self::Numbers(count)) = self;
        count
    }
}

/// One training.
#[derive(Clone, Debug, PartialEq)]
pub struct Lesson {
    /// For each row to add to the training data, the query whose inputs it has.
    pub added: Vec<usize>,
    /// The target of each added row.
    pub targets: Targets,
    /// The queries to predict afterwards.
    pub asked: Range<usize>,
    /// The seed of the training.
    pub seed: u64,
}

impl Lesson {
    /// `data` followed by the added rows, each with the mean weight.
    pub(super) fn appended_to(&self, data: &Dataset, queries: &Features) -> Result<Dataset> {
        let targets = match (&data.targets, &self.targets) {
            (Targets::Classes { labels, count }, Targets::Classes { labels: more, .. }) => {
                Targets::Classes { labels: [&labels[..], more].concat(), count: *count }
            }
            (Targets::Values { values, columns }, Targets::Values { values: more, .. }) => {
                Targets::Values { values: [&values[..], more].concat(), columns: *columns }
            }
            _ => return Err(Error::Data("the added targets are not of the data's kind".into())),
        };
        let weights = data.weights.as_ref().map(|weights| {
            let mean = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / weights.len() as f64;
            [weights.clone(), vec![mean as f32; self.added.len()]].concat()
        });
        Ok(Dataset {
            weights,
            ..Dataset::new(data.features.followed_by(&queries.select(&self.added)), targets)
        })
    }
}

/// What a trained learner says of the queries that were asked.
#[derive(Clone, Debug, PartialEq)]
pub enum Forecast {
    /// Query × class probabilities.
    Classes(Array2<f64>),
    /// Normal observations.
    Normal {
        /// Query × target.
        mean: Array2<f64>,
        /// Query × target: the variance of the noise.
        variance: Array2<f64>,
    },
    /// Query × target × draw, from a generative model. The chain adds one, and takes the moments from all.
    Draws(Array3<f64>),
}

impl Forecast {
    /// Query × output: the probabilities or means, and for numbers the variances. Fails unless they are sound.
    pub(super) fn moments(
        &self,
        queries: usize,
        outputs: Outputs,
    ) -> Result<(Array2<f64>, Option<Array2<f64>>)> {
        let fail = |fault: String| Err(Error::Data(format!("the learner returned {fault}")));
        let (mean, variance) = match (self, outputs) {
            (Self::Classes(probabilities), Outputs::Classes(_)) => (probabilities.clone(), None),
            (Self::Normal { mean, variance }, Outputs::Numbers(_)) => (mean.clone(), Some(variance.clone())),
            (Self::Draws(draws), Outputs::Numbers(_)) => match draws.dim().2 {
                ..2 => return fail("fewer than 2 draws for a query".into()),
                count => (draws.sum_axis(Axis(2)) / count as f64, Some(draws.var_axis(Axis(2), 1.0))),
            },
            (_, Outputs::Classes(_)) => return fail("numbers, where class probabilities are needed".into()),
            (_, Outputs::Numbers(_)) => return fail("class probabilities, where numbers are needed".into()),
        };
        let wanted = (queries, outputs.count());
        for part in std::iter::once(&mean).chain(&variance) {
            if part.dim() != wanted {
                return fail(format!("an array of {:?}; it must be {wanted:?}, query by output", part.dim()));
            }
            if let Some(value) = part.iter().find(|value| !value.is_finite()) {
                return fail(format!("{value}; its predictions must be finite"));
            }
        }
        let Some(variance) = variance else {
            mean.outer_iter().enumerate().try_for_each(|(row, p)| check_probabilities(row, p))?;
            return Ok((&mean / &mean.sum_axis(Axis(1)).insert_axis(Axis(1)), None));
        };
        match variance.iter().find(|&&variance| variance <= 0.0) {
            Some(value) => fail(format!("a variance of {value}; without noise, a chain learns nothing new")),
            None => Ok((mean, Some(variance))),
        }
    }
}
