//! What a model says before it is calibrated.

use ndarray::{Array2, Axis};

use super::{ClassDraws, Dirichlet, Distribution};
use crate::{Error, Result};

/// What a model says of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RawNumber {
    /// The expected value.
    pub mean: f64,
    /// The model's own noise variance. One that has none gives the same positive value for every row.
    pub noise: f64,
    /// The epistemic variance that follows from curvature, in units of the noise.
    pub leverage: f64,
    /// The epistemic variance that shows as disagreement between members or draws.
    pub spread: f64,
}

impl RawNumber {
    /// A mean, and nothing else.
    pub fn point(mean: f64) -> Self {
        Self { mean, noise: 1.0, leverage: 0.0, spread: 0.0 }
    }
}

/// The outputs of a model.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there is one for a whole block of rows")]
pub enum RawOutputs {
    /// Class probabilities: a point, draws, or a Dirichlet.
    Classes(Distribution),
    /// Numbers.
    Numbers {
        /// Row × target.
        numbers: Array2<RawNumber>,
        /// Whether their `leverage` and `spread` mean anything.
        has_epistemic: bool,
    },
}

/// A model's own predictions of some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Raw {
    /// The predictions.
    pub outputs: RawOutputs,
    /// Per row, the model's own score for "unlike the training data", from 0 up.
    pub strangeness: Option<Vec<f64>>,
}

impl Raw {
    /// Row × class probabilities with no epistemic part.
    pub fn probabilities(probabilities: Array2<f64>) -> Self {
        Self { outputs: RawOutputs::Classes(ClassDraws::point(probabilities).into()), strangeness: None }
    }

    /// Row × target means with no epistemic part.
    pub fn means(means: &Array2<f64>) -> Self {
        let numbers = means.mapv(RawNumber::point);
        Self { outputs: RawOutputs::Numbers { numbers, has_epistemic: false }, strangeness: None }
    }

    /// Classes with an epistemic part, and each row's strangeness.
    pub fn classes(distribution: impl Into<Distribution>, strangeness: Vec<f64>) -> Self {
        Self { outputs: RawOutputs::Classes(distribution.into()), strangeness: Some(strangeness) }
    }

    /// Row × target numbers with an epistemic part. A row is strange by its sum of `score`.
    pub fn numbers(numbers: Array2<RawNumber>, score: fn(&RawNumber) -> f64) -> Self {
        let strangeness = Some(numbers.outer_iter().map(|row| row.iter().map(score).sum()).collect());
        Self { outputs: RawOutputs::Numbers { numbers, has_epistemic: true }, strangeness }
    }

    /// Rows, and classes or targets.
    pub fn dim(&self) -> (usize, usize) {
        match &self.outputs {
            RawOutputs::Classes(distribution) => (distribution.rows(), distribution.outputs()),
            RawOutputs::Numbers { numbers, .. } => numbers.dim(),
        }
    }

    /// Row × output: the probabilities or the means.
    pub fn mean(&self) -> Array2<f64> {
        match &self.outputs {
            RawOutputs::Classes(distribution) => distribution.mean(),
            RawOutputs::Numbers { numbers, .. } => numbers.mapv(|number| number.mean),
        }
    }

    /// Changes units: each target y becomes `offset + scale · y`.
    pub(crate) fn rescaled(mut self, offsets: &[f64], scales: &[f64]) -> Self {
        if let RawOutputs::Numbers { numbers, .. } = &mut self.outputs {
            for (mut column, (offset, scale)) in
                numbers.columns_mut().into_iter().zip(offsets.iter().zip(scales))
            {
                column.mapv_inplace(|number| RawNumber {
                    mean: offset + scale * number.mean,
                    noise: scale * scale * number.noise,
                    spread: scale * scale * number.spread,
                    ..number
                });
            }
        }
        self
    }

    /// Fails unless every value is in its range.
    pub(crate) fn check(&self) -> Result<()> {
        let numbers = match &self.outputs {
            RawOutputs::Classes(distribution) => return distribution.check(),
            RawOutputs::Numbers { numbers, .. } => numbers,
        };
        let sound = |number: &RawNumber| {
            (number.mean + number.noise + number.leverage + number.spread).is_finite()
                && number.noise > 0.0
                && number.leverage.min(number.spread) >= 0.0
        };
        match numbers.indexed_iter().find(|(_, number)| !sound(number)) {
            None => Ok(()),
            Some(((row, _), number)) => Err(Error::Data(format!(
                "row {}: the model gives a mean of {:e} and a variance of {:e}; they must be finite, and the variance above 0",
                row + 1,
                number.mean,
                number.noise
            ))),
        }
    }

    /// The rows of several parts, one after another. Draws of class probabilities, which the parts may weigh
    /// differently, become the Dirichlet with their mean and epistemic share.
    pub fn concatenate(parts: Vec<Self>) -> Result<Self> {
        let strangeness = parts.iter().map(|part| part.strangeness.as_deref()).collect::<Option<Vec<_>>>();
        let strangeness = strangeness.map(|scores| scores.concat());
        let (mut classes, mut blocks, mut has_epistemic) = (Vec::new(), Vec::new(), true);
        for part in parts {
            match part.outputs {
                RawOutputs::Classes(distribution) => classes.push(match distribution.epistemic_share() {
                    Some(share) => Dirichlet { mean: distribution.mean(), share: share.into() }.into(),
                    None => distribution,
                }),
                RawOutputs::Numbers { numbers, has_epistemic: own } => {
                    has_epistemic &= own;
                    blocks.push(numbers);
                }
            }
        }
        let outputs =
            match ndarray::concatenate(Axis(0), &Vec::from_iter(blocks.iter().map(|part| part.view()))) {
                Ok(numbers) => RawOutputs::Numbers { numbers, has_epistemic },
                Err(_) => RawOutputs::Classes(Distribution::concatenate(classes)?),
            };
        Ok(Self { outputs, strangeness })
    }
}
