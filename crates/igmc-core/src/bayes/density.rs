//! A user's own model.

use crate::{Error, Result};

/// An unnormalised log posterior, ln p(θ) + Σᵢ ln p(xᵢ | θ), with its gradient.
///
/// Every parameter ranges over the whole line: give a scale by its logarithm, and add the log Jacobian to
/// the prior. Both functions receive a `gradient` full of zeros.
pub trait LogDensity: Sync {
    /// The number of observations, N. A density without any has one row, which is the whole of it.
    fn rows(&self) -> usize {
        1
    }

    /// The sum over `rows` of ln p(xᵢ | θ), unscaled. Its gradient goes in `gradient`.
    fn log_likelihood(&self, parameters: &[f64], rows: &[usize], gradient: &mut [f64]) -> Result<f64>;

    /// ln p(θ), flat by default. Its gradient goes in `gradient`.
    fn log_prior(&self, _parameters: &[f64], _gradient: &mut [f64]) -> Result<f64> {
        Ok(0.0)
    }
}

/// Evaluates a [`LogDensity`] on batches, and owns the space to do so.
#[derive(Clone)]
pub(super) struct Evaluator<'a> {
    pub density: &'a dyn LogDensity,
    /// The gradient from the latest evaluation.
    pub gradient: Vec<f64>,
    likelihood_gradient: Vec<f64>,
}

impl<'a> Evaluator<'a> {
    /// Checks that the density can be evaluated at `start`.
    pub fn new(density: &'a dyn LogDensity, start: &[f64]) -> Result<Self> {
        if start.is_empty() || density.rows() == 0 {
            return Err(Error::Data(format!(
                "a density needs at least one parameter and one row, not {} and {}",
                start.len(),
                density.rows()
            )));
        }
        let zeros = vec![0.0; start.len()];
        let mut evaluator = Self { density, gradient: zeros.clone(), likelihood_gradient: zeros };
        let (likelihood, prior) = evaluator.evaluate(start, &Vec::from_iter(0..density.rows()))?;
        if !start.iter().chain(&evaluator.gradient).chain([&likelihood, &prior]).all(|x| x.is_finite()) {
            return Err(Error::Data(format!(
                "the start, the log density there ({}) and its gradient must be finite; start elsewhere",
                likelihood + prior
            )));
        }
        Ok(evaluator)
    }

    /// The log likelihood of `rows` scaled by N/n, and the log prior.
    pub fn evaluate(&mut self, parameters: &[f64], rows: &[usize]) -> Result<(f64, f64)> {
        self.gradient.fill(0.0);
        self.likelihood_gradient.fill(0.0);
        let scale = self.density.rows() as f64 / rows.len() as f64;
        let likelihood = self.density.log_likelihood(parameters, rows, &mut self.likelihood_gradient)?;
        let prior = self.density.log_prior(parameters, &mut self.gradient)?;
        self.gradient.iter_mut().zip(&self.likelihood_gradient).for_each(|(sum, part)| *sum += scale * part);
        Ok((scale * likelihood, prior))
    }
}
