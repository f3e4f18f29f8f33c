//! The distribution of the next observation of a number, whichever form the prediction has.

use ndarray::{Array2, Array3, ArrayView2, s};
use rand::RngExt;

use super::marginal::{Marginal, ObservationScores};
use super::samples::Empirical;
use super::{Distribution, Mixture, Samples, Shaped, Support};
use crate::random::{Generator, stream};

/// One target of a prediction, to be asked about row after row.
pub(crate) enum Observations<'a> {
    /// The marginal's kernel and allocation serve every row.
    Mixture(&'a Mixture, usize, Marginal),
    Shaped(&'a Shaped, usize),
    Samples(&'a Samples, usize),
}

impl Observations<'_> {
    fn empirical(samples: &Samples, row: usize, target: usize) -> Empirical<'_> {
        Empirical(samples.sorted.slice(s![row, target, ..]))
    }

    /// What [`quantile`](Self::quantile) takes for the level `p`. It is slow to find, and the same for every row.
    pub fn locate(&self, p: f64) -> (f64, f64) {
        if let Self::Mixture(_, _, marginal) = self { marginal.locate(p) } else { (p, 0.0) }
    }

    pub fn quantile(&mut self, row: usize, level: (f64, f64)) -> f64 {
        match self {
            Self::Mixture(form, target, marginal) => form.observation(row, *target, marginal).quantile(level),
            Self::Shaped(form, target) => form.law(row, *target).quantile(level.0),
            Self::Samples(form, target) => Self::empirical(form, row, *target).quantile(level.0),
        }
    }

    pub fn cdf(&mut self, row: usize, value: f64) -> f64 {
        match self {
            Self::Mixture(form, target, marginal) => form.observation(row, *target, marginal).cdf(value),
            Self::Shaped(form, target) => form.law(row, *target).cdf(value),
            Self::Samples(form, target) => Self::empirical(form, row, *target).cdf(value),
        }
    }

    pub fn log_density(&mut self, row: usize, value: f64) -> Option<f64> {
        match self {
            Self::Mixture(form, target, marginal) => {
                Some(form.observation(row, *target, marginal).ln_pdf(value))
            }
            Self::Shaped(form, target) => Some(form.law(row, *target).log_density(value)),
            Self::Samples(..) => None,
        }
    }

    pub fn scores(&mut self, row: usize, value: f64) -> ObservationScores {
        match self {
            Self::Mixture(form, target, marginal) => form.observation(row, *target, marginal).scores(value),
            Self::Shaped(form, target) => form.law(row, *target).scores(value),
            Self::Samples(form, target) => Self::empirical(form, row, *target).scores(value),
        }
    }

    /// Passes `count` independent draws to `each`, with their numbers.
    pub fn draw(
        &mut self,
        row: usize,
        count: usize,
        generator: &mut Generator,
        mut each: impl FnMut(usize, f64),
    ) {
        match self {
            Self::Mixture(form, target, marginal) => {
                let marginal = form.observation(row, *target, marginal);
                (0..count).for_each(|draw| each(draw, marginal.draw(generator)));
            }
            Self::Shaped(form, target) => {
                let law = form.law(row, *target);
                (0..count).for_each(|draw| each(draw, law.draw(generator)));
            }
            Self::Samples(form, target) => {
                let draws = Self::empirical(form, row, *target);
                (0..count).for_each(|draw| each(draw, draws.quantile(generator.random())));
            }
        }
    }
}

/// Each of these is `None` for classes.
impl Distribution {
    pub(crate) fn observations(&self, target: usize) -> Option<Observations<'_>> {
        match self {
            Self::Mixture(form) => Some(Observations::Mixture(form, target, form.empty_observation(target))),
            Self::Shaped(form) => Some(Observations::Shaped(form, target)),
            Self::Samples(form) => Some(Observations::Samples(form, target)),
            Self::Dirichlet(_) | Self::ClassDraws(_) => None,
        }
    }

    fn all_observations(&self) -> Option<Vec<Observations<'_>>> {
        (0..self.outputs()).map(|target| self.observations(target)).collect()
    }

    /// The values that a target can take, as far as is known.
    pub fn support(&self, target: usize) -> Option<Support> {
        match self {
            Self::Shaped(form) => Some(form.scales[target].0),
            _ => (!self.is_classification()).then(Support::default),
        }
    }

    /// Row × target: the quantile of the next observation at `p`, strictly between 0 and 1.
    pub fn quantile(&self, p: f64) -> Option<Array2<f64>> {
        let mut targets = self.all_observations()?;
        let levels = Vec::from_iter(targets.iter().map(|target| target.locate(p)));
        let cell = |(row, target): (usize, usize)| targets[target].quantile(row, levels[target]);
        Some(Array2::from_shape_fn((self.rows(), self.outputs()), cell))
    }

    /// The probability that the next observation is at most `values`, which are row × target.
    pub fn cdf(&self, values: ArrayView2<f64>) -> Option<Array2<f64>> {
        let mut targets = self.all_observations()?;
        let cell = |(row, target): (usize, usize)| targets[target].cdf(row, values[[row, target]]);
        Some(Array2::from_shape_fn((self.rows(), self.outputs()), cell))
    }

    /// The continuous ranked probability score of observing `values`, which are row × target.
    pub fn crps(&self, values: ArrayView2<f64>) -> Option<Array2<f64>> {
        let mut targets = self.all_observations()?;
        let cell = |(row, target): (usize, usize)| targets[target].scores(row, values[[row, target]]).crps;
        Some(Array2::from_shape_fn((self.rows(), self.outputs()), cell))
    }

    /// Draw × row × target: next observations, independent from row to row.
    pub fn sample(&self, count: usize, seed: u64) -> Option<Array3<f64>> {
        let mut draws = Array3::zeros((count, self.rows(), self.outputs()));
        for (target, mut observations) in self.all_observations()?.into_iter().enumerate() {
            let mut generator = stream(seed, "observations", target as u64);
            for row in 0..self.rows() {
                observations
                    .draw(row, count, &mut generator, |draw, value| draws[[draw, row, target]] = value);
            }
        }
        Some(draws)
    }
}
