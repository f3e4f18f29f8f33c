//! A model that runs elsewhere. What it says of each row comes with the row, in the given columns.

mod scaling;

use ndarray::{Array2, ArrayView2, Axis, s};

pub use self::scaling::Scaling;
use super::{Posterior, WeightDraw};
use crate::data::Features;
use crate::learners::network::Members;
use crate::prediction::{Dirichlet, Raw, RawNumber, RawOutputs};
use crate::{Error, Result};

/// What the given columns hold. A model's *outputs* are its class probabilities or its means.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Source {
    /// One model's outputs, so no epistemic part.
    Alone,
    /// Its probability of the second of two classes.
    Binary,
    /// The outputs of each member in turn. `odds` are epistemic to aleatoric where they all agree.
    Members { count: usize, odds: f64 },
    /// A network's outputs; its noise variances if it has its own; the variance of each mean, or the classes' epistemic
    /// share; and its strangeness. `noises` stand in for variances that it lacks.
    Network { own_noise: bool, noises: Vec<f64> },
}

/// The fitted method.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Given {
    pub source: Source,
    pub outputs: usize,
    pub classes: bool,
    pub scaling: Option<Scaling>,
}

impl Given {
    /// The number of given columns.
    pub(crate) fn width(&self) -> usize {
        match self.source {
            Source::Alone => self.outputs,
            Source::Binary => 1,
            Source::Members { count, .. } => count * self.outputs,
            Source::Network { .. } if self.classes => self.outputs + 2,
            Source::Network { own_noise, .. } => self.outputs * (2 + usize::from(own_noise)) + 1,
        }
    }

    /// Row × output: the `place`th run of that many columns.
    pub(crate) fn part<'a>(&self, given: ArrayView2<'a, f64>, place: usize) -> ArrayView2<'a, f64> {
        given.slice_move(s![.., place * self.outputs..(place + 1) * self.outputs])
    }

    /// Makes class probabilities sum to 1, and scales them.
    pub(crate) fn adjusted(&self, mut outputs: Array2<f64>) -> Array2<f64> {
        if self.classes {
            outputs /= &outputs.sum_axis(Axis(1)).insert_axis(Axis(1));
            self.scaling.iter().for_each(|scaling| scaling.apply(&mut outputs));
        }
        outputs
    }

    /// The mean and the variance of the outputs of the members in `who`.
    pub(crate) fn moments(&self, given: ArrayView2<f64>, who: &[usize]) -> (Array2<f64>, Array2<f64>) {
        let each = Vec::from_iter(who.iter().map(|&member| self.part(given, member)));
        let each = ndarray::stack(Axis(0), &each).expect("the members are equally wide");
        let variance = each.var_axis(Axis(0), f64::from(who.len() > 1));
        (each.sum_axis(Axis(0)) / who.len() as f64, variance)
    }

    /// What the members in `who` say, whose epistemic part is their disagreement and the usual `odds`.
    pub(crate) fn pooled(&self, given: ArrayView2<f64>, who: &[usize], odds: f64) -> Raw {
        let (mean, spread) = self.moments(given, who);
        let outputs = if self.classes {
            let noise = mean.map_axis(Axis(1), |p| (1.0 - p.dot(&p)).max(1e-12));
            let share = (spread.sum_axis(Axis(1)) / noise + odds).mapv(|odds| odds / (1.0 + odds));
            RawOutputs::Classes(Dirichlet { mean: self.adjusted(mean), share }.into())
        } else {
            let number = |at| RawNumber { leverage: odds, spread: spread[at], ..RawNumber::point(mean[at]) };
            RawOutputs::Numbers { numbers: Array2::from_shape_fn(mean.dim(), number), has_epistemic: true }
        };
        Raw { outputs, strangeness: None }
    }

    fn of_network(&self, given: ArrayView2<f64>, own_noise: bool, noises: &[f64]) -> Raw {
        let (outputs, strangeness) = (self.part(given, 0), given.column(self.width() - 1).to_vec());
        if self.classes {
            let share = given.column(self.outputs).to_owned();
            return Raw::classes(Dirichlet { mean: self.adjusted(outputs.to_owned()), share }, strangeness);
        }
        let (own, epistemic) = (self.part(given, 1), self.part(given, 1 + usize::from(own_noise)));
        let numbers = Array2::from_shape_fn(outputs.dim(), |at| {
            let noise = if own_noise { own[at].max(LEAST_NOISE * noises[at.1]) } else { noises[at.1] };
            RawNumber { mean: outputs[at], noise, leverage: epistemic[at] / noise, spread: 0.0 }
        });
        Raw { outputs: RawOutputs::Numbers { numbers, has_epistemic: true }, strangeness: Some(strangeness) }
    }
}

/// A network that has memorised a row may give it no noise. It counts as having this share of the usual.
pub(crate) const LEAST_NOISE: f64 = 1e-4;

impl Posterior for Given {
    fn raw(&self, rows: &Features) -> Result<Raw> {
        let given = rows.given();
        if given.ncols() != self.width() {
            return Err(Error::Data("the rows lack the predictions that the model was fitted around".into()));
        }
        Ok(match &self.source {
            Source::Alone if self.classes => Raw::probabilities(self.adjusted(given.to_owned())),
            Source::Alone => Raw::means(&given.to_owned()),
            Source::Binary => {
                let both = |(row, class): (usize, usize)| (1.0 - class as f64 - given[[row, 0]]).abs();
                Raw::probabilities(self.adjusted(Array2::from_shape_fn((given.nrows(), 2), both)))
            }
            Source::Members { count, odds } => self.pooled(given, &Vec::from_iter(0..*count), *odds),
            Source::Network { own_noise, noises } => self.of_network(given, *own_noise, noises),
        })
    }

    fn members(&self) -> Option<&Members> {
        None
    }

    fn draws(&self, _: usize, _: u64) -> Vec<WeightDraw> {
        Vec::new()
    }

    fn facts(&self) -> Vec<(String, String)> {
        let Source::Members { count, .. } = self.source else { return Vec::new() };
        vec![("members".into(), count.to_string())]
    }

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        let sound = match &self.source {
            Source::Alone => true,
            Source::Binary => classes && outputs == 2,
            Source::Members { count, odds } => (1..=rows.given().ncols()).contains(count) && *odds >= 0.0,
            Source::Network { noises, .. } => classes || noises.len() == outputs,
        };
        sound
            && (self.outputs, self.classes) == (outputs, classes)
            && rows.given().ncols() == self.width()
            && self.scaling.as_ref().is_none_or(|scaling| scaling.offsets.len() == outputs)
    }
}
