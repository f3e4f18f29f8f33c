//! What can be asked of a prediction, whichever form it has.
//!
//! An *output* is a class or a target. Its *expectation* is that class's probability or that target's mean,
//! and has a posterior of its own unless the prediction is a point estimate.

use ndarray::{Array2, Axis, s};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{ClassDraws, Dirichlet, Mixture, Samples, Shaped, pick};
use crate::data::Targets;
use crate::special::normal_quantile;
use crate::{Error, Result, random};

/// The distribution of the target, row by row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    /// Class probabilities with a Dirichlet posterior.
    Dirichlet(Dirichlet),
    /// Draws of class probabilities.
    ClassDraws(ClassDraws),
    /// Numbers that are normal or Student-t, or mixtures of those.
    Mixture(Mixture),
    /// Numbers with a learned shape.
    Shaped(Shaped),
    /// Draws of numbers.
    Samples(Samples),
}

/// Means and the two parts of the variance, each row × output. A class counts as its 0-or-1 indicator.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// The class probabilities, or the predicted values.
    pub mean: Array2<f64>,
    /// The expected variance of an observation: noise.
    pub aleatoric: Array2<f64>,
    /// The variance of the expectation: too little data. A point estimate has none.
    pub epistemic: Option<Array2<f64>>,
}

impl Moments {
    /// The variance of the next observation.
    pub fn total(&self) -> Array2<f64> {
        self.epistemic.as_ref().map_or_else(|| self.aleatoric.clone(), |part| part + &self.aleatoric)
    }
}

macro_rules! distribution_from {
    ($($form:ident),*) => {$(
        impl From<$form> for Distribution {
            fn from(form: $form) -> Self {
                Self::$form(form)
            }
        }
    )*};
}
distribution_from!(Dirichlet, ClassDraws, Mixture, Shaped, Samples);

impl Distribution {
    /// Rows, outputs, and draws or components.
    pub(crate) fn shape(&self) -> (usize, usize, usize) {
        match self {
            Self::Dirichlet(form) => (form.mean.nrows(), form.mean.ncols(), 1),
            Self::ClassDraws(form) => {
                let (rows, draws, classes) = form.probabilities.dim();
                (rows, classes, draws)
            }
            Self::Mixture(form) => form.location.dim(),
            Self::Shaped(form) => (form.cells.nrows(), form.cells.ncols(), super::COMPONENTS),
            Self::Samples(form) => form.sorted.dim(),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape().0
    }

    /// The number of classes or targets.
    pub fn outputs(&self) -> usize {
        self.shape().1
    }

    /// Whether the outputs are classes.
    pub fn is_classification(&self) -> bool {
        matches!(self, Self::Dirichlet(_) | Self::ClassDraws(_))
    }

    /// Whether the expectations have a posterior, which a point estimate lacks.
    pub fn has_epistemic(&self) -> bool {
        match self {
            Self::Dirichlet(_) => true,
            Self::ClassDraws(form) => form.weights.len() > 1,
            Self::Mixture(form) => form.has_epistemic(),
            Self::Shaped(form) => form.has_epistemic,
            Self::Samples(_) => false,
        }
    }

    /// Fails unless the arrays agree in shape and every value is in its range. The other methods assume so.
    pub fn check(&self) -> Result<()> {
        match self {
            _ if self.outputs() == 0 => Err(Error::Data("a prediction needs a class or a target".into())),
            Self::Dirichlet(form) => form.check(),
            Self::ClassDraws(form) => form.check(),
            Self::Mixture(form) => form.check(),
            Self::Shaped(form) => form.check(),
            Self::Samples(form) => form.check(),
        }
    }

    /// The class probabilities or predicted values, as row × output.
    pub fn mean(&self) -> Array2<f64> {
        match self {
            Self::Dirichlet(form) => form.mean.clone(),
            Self::ClassDraws(form) => form.mean(),
            _ => self.moments().mean,
        }
    }

    /// The means, and the variance split by the law of total variance.
    pub fn moments(&self) -> Moments {
        match self {
            Self::Dirichlet(form) => form.moments(),
            Self::ClassDraws(form) => form.moments(),
            Self::Mixture(form) => form.moments(),
            Self::Shaped(form) => form.moments(),
            Self::Samples(form) => form.moments(),
        }
    }

    /// Per row, epistemic over total variance: each summed over classes, or the ratio averaged over targets.
    /// It is NaN for a row with no variance at all.
    pub fn epistemic_share(&self) -> Option<Vec<f64>> {
        if let Self::Dirichlet(form) = self {
            return Some(form.share.to_vec());
        }
        let moments = self.moments();
        let (total, epistemic) = (moments.total(), moments.epistemic?);
        let share = if self.is_classification() {
            epistemic.sum_axis(Axis(1)) / total.sum_axis(Axis(1))
        } else {
            (epistemic / total).mean_axis(Axis(1))?
        };
        Some(share.to_vec())
    }

    /// Per row, the entropy of the class probabilities, in nats.
    pub fn entropy(&self) -> Option<Vec<f64>> {
        let add = |sum: f64, &p: &f64| if p > 0.0 && p < 1.0 { sum - p * p.ln() } else { sum };
        self.is_classification().then(|| self.mean().outer_iter().map(|row| row.fold(0.0, add)).collect())
    }

    /// Per row, the mutual information between the label and the class probabilities, in nats.
    pub fn mutual_information(&self) -> Option<Vec<f64>> {
        match self {
            Self::Dirichlet(form) => Some((0..self.rows()).map(|row| form.mutual_information(row)).collect()),
            Self::ClassDraws(form) if self.has_epistemic() => Some(form.mutual_information()),
            _ => None,
        }
    }

    /// Per row, the log probability of the label or the log density of the values, summed over targets.
    pub fn log_density(&self, targets: &Targets) -> Result<Vec<f64>> {
        let shape = (self.rows(), self.outputs());
        match (self, targets) {
            (_, Targets::Values { values, .. })
                if !self.is_classification() && values.len() == shape.0 * shape.1 =>
            {
                let mut sums = vec![0.0; shape.0];
                for (target, mut observations) in
                    (0..shape.1).filter_map(|at| Some((at, self.observations(at)?)))
                {
                    for (row, sum) in sums.iter_mut().enumerate() {
                        *sum += observations
                            .log_density(row, values[row * shape.1 + target])
                            .ok_or_else(|| Error::Data("plain draws have no density".into()))?;
                    }
                }
                Ok(sums)
            }
            (_, Targets::Classes { labels, .. }) if self.is_classification() && labels.len() == shape.0 => {
                let mean = self.mean();
                let of_label = |(row, &label)| mean.get((row, label as usize)).map_or(0.0, |&p| p).ln();
                Ok(labels.iter().enumerate().map(of_label).collect())
            }
            _ => Err(Error::Data(format!(
                "the targets differ in kind or shape from the {} predictions",
                shape.0
            ))),
        }
    }

    /// Posterior quantiles of one expectation, at `levels` strictly between 0 and 1.
    ///
    /// Draws are interpolated. Where they are too few to reach a level, as five members are at 95%, a Beta
    /// or normal distribution with their mean and variance supplies the tail.
    pub fn expectation_quantiles<const N: usize>(
        &self,
        row: usize,
        output: usize,
        levels: [f64; N],
    ) -> Option<[f64; N]> {
        self.has_epistemic().then(|| match self {
            Self::Dirichlet(form) => match form.marginal(row, output) {
                Some(beta) => levels.map(|p| beta.quantile(p)),
                None => [form.mean[[row, output]]; N],
            },
            Self::ClassDraws(form) => form.quantiles(row, output, levels),
            Self::Mixture(form) => form.expectation_quantiles(row, output, levels),
            Self::Shaped(form) => levels.map(|p| form.expectation_at(row, output, normal_quantile(p))),
            Self::Samples(_) => [f64::NAN; N],
        })
    }

    /// The posterior quantile at `p` of every expectation, as row × output.
    pub fn expectation_quantile(&self, p: f64) -> Option<Array2<f64>> {
        if let (Self::Mixture(form), true) = (self, self.has_epistemic()) {
            let mut targets =
                Vec::from_iter((0..self.outputs()).map(|at| form.expectation_quantiles_by_row(at, [p])));
            return Some(Array2::from_shape_fn((self.rows(), self.outputs()), |(row, at)| {
                targets[at](row)[0]
            }));
        }
        let cell = |(row, output)| self.expectation_quantiles(row, output, [p]).map_or(f64::NAN, |[x]| x);
        self.has_epistemic().then(|| Array2::from_shape_fn((self.rows(), self.outputs()), cell))
    }

    /// The posterior probability that one expectation is at most `x`.
    pub fn expectation_cdf(&self, row: usize, output: usize, x: f64) -> Option<f64> {
        self.has_epistemic().then(|| match self {
            Self::Dirichlet(form) => form
                .marginal(row, output)
                .map_or(f64::from(x >= form.mean[[row, output]]), |beta| beta.cdf(x)),
            Self::ClassDraws(form) => form.marginal(row, output).cdf(x),
            Self::Mixture(form) => form.expectation(row, output).cdf(x),
            Self::Shaped(form) => form.expectation_cdf(row, output, x),
            Self::Samples(_) => f64::NAN,
        })
    }

    /// Posterior draws of one row's expectations, as draw × output. They do not depend on the row's position.
    pub fn draws(&self, row: usize, count: usize, seed: u64) -> Array2<f64> {
        let mut generator = random::stream(seed, "posterior draws", 0);
        let mut draws = Array2::zeros((count, self.outputs()));
        for mut slot in draws.outer_iter_mut() {
            let draw = match self {
                Self::Dirichlet(form) => form.draw(row, &mut generator),
                Self::ClassDraws(form) => form
                    .probabilities
                    .slice(s![row, pick(form.weights.iter().copied(), &mut generator), ..])
                    .to_vec(),
                Self::Mixture(form) => {
                    form.draw(row, pick(form.weights.iter().copied(), &mut generator), &mut generator)
                }
                Self::Shaped(form) => (0..self.outputs())
                    .map(|target| form.expectation_at(row, target, generator.sample(StandardNormal)))
                    .collect(),
                Self::Samples(form) => {
                    (form.sorted.slice(s![row, .., ..]).sum_axis(Axis(1)) / self.shape().2 as f64).to_vec()
                }
            };
            slot.assign(&ndarray::aview1(&draw));
        }
        draws
    }
}
