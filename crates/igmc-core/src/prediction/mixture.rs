//! Numbers distributed as a location–scale mixture.

use ndarray::{Array2, Array3, Axis, s};
use serde::{Deserialize, Serialize};

use super::marginal::{Component, Kernel, Marginal};
use super::{Moments, check_weights, mean_and_variance};
use crate::random::Generator;
use crate::special::normal_quantile;
use crate::{Error, Result};

/// A location–scale mixture. In each component the expectation has variance `mean_variance`, and the next
/// observation `noise_variance + mean_variance`. Both have the same tails, so one's intervals lie within the other's.
///
/// One component without `mean_variance` is a point estimate, whose epistemic part is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mixture {
    /// Row × target × component.
    pub location: Array3<f64>,
    /// Row × target × component: the aleatoric variance.
    pub noise_variance: Array3<f64>,
    /// Row × target × component: the epistemic variance within a component.
    pub mean_variance: Option<Array3<f64>>,
    /// Per component; they sum to 1.
    pub weights: Vec<f64>,
    /// Per target, the degrees of freedom (above 2) of a Student-t observation, or `None` for a normal one.
    pub degrees_of_freedom: Vec<Option<f64>>,
}

impl Mixture {
    /// Equally weighted normal components, from row × target × component means and variances.
    pub fn equally_weighted(location: Array3<f64>, noise_variance: Array3<f64>) -> Self {
        let (_, targets, components) = location.dim();
        let (weights, degrees_of_freedom) = (vec![1.0 / components as f64; components], vec![None; targets]);
        Self { location, noise_variance, mean_variance: None, weights, degrees_of_freedom }
    }

    /// A normal point estimate from row × target means and variances.
    pub fn normal(mean: Array2<f64>, variance: Array2<f64>) -> Self {
        Self::equally_weighted(mean.insert_axis(Axis(2)), variance.insert_axis(Axis(2)))
    }

    /// One target's kernel, to be refilled with the components of row after row.
    pub(crate) fn empty_observation(&self, target: usize) -> Marginal {
        Marginal::new(Kernel::new(self.degrees_of_freedom[target]), std::iter::empty())
    }

    /// The components of the next observation, or of its expectation if not `noisy`.
    #[inline]
    pub(crate) fn components(
        &self,
        row: usize,
        target: usize,
        noisy: bool,
    ) -> impl Iterator<Item = Component> {
        self.weights.iter().enumerate().map(move |(component, &weight)| {
            let at = [row, target, component];
            let noise = if noisy { self.noise_variance[at] } else { 0.0 };
            let variance = noise + self.mean_variance.as_ref().map_or(0.0, |variance| variance[at]);
            Component { weight, location: self.location[at], deviation: variance.sqrt() }
        })
    }

    /// `marginal`, refilled with the components of one row's next observation.
    pub(super) fn observation<'a>(
        &self,
        row: usize,
        target: usize,
        marginal: &'a mut Marginal,
    ) -> &'a Marginal {
        marginal.refill(self.components(row, target, true));
        marginal
    }

    /// The posterior of one expectation.
    pub(super) fn expectation(&self, row: usize, target: usize) -> Marginal {
        Marginal::new(self.expectation_kernel(target), self.components(row, target, false))
    }

    fn expectation_kernel(&self, target: usize) -> Kernel {
        Kernel::new(self.degrees_of_freedom[target].filter(|_| self.mean_variance.is_some()))
    }

    /// Quantiles of one expectation. Past the outermost of a few draws they are a moment-matched normal's.
    pub(super) fn expectation_quantiles<const N: usize>(
        &self,
        row: usize,
        target: usize,
        levels: [f64; N],
    ) -> [f64; N] {
        self.expectation_quantiles_by_row(target, levels)(row)
    }

    /// The same for row after row. They share the kernel's own quantiles, which are slow to find.
    pub(super) fn expectation_quantiles_by_row<const N: usize>(
        &self,
        target: usize,
        levels: [f64; N],
    ) -> impl FnMut(usize) -> [f64; N] {
        let mut marginal = Marginal::new(self.expectation_kernel(target), std::iter::empty());
        let located = levels.map(|p| marginal.locate(p));
        move |row| {
            marginal.refill(self.components(row, target, false));
            if marginal.is_sample() {
                marginal
                    .sample_quantiles(levels, |mean, variance, p| mean + variance.sqrt() * normal_quantile(p))
            } else {
                located.map(|level| marginal.quantile(level))
            }
        }
    }

    pub(super) fn has_epistemic(&self) -> bool {
        self.weights.len() > 1 || self.mean_variance.is_some()
    }

    pub(super) fn moments(&self) -> Moments {
        let average = |values: &Array3<f64>| {
            values.map_axis(Axis(2), |parts| parts.iter().zip(&self.weights).map(|(v, w)| v * w).sum::<f64>())
        };
        let spread = self.location.map_axis(Axis(2), |parts| mean_and_variance(parts, &self.weights));
        let mut epistemic = self.has_epistemic().then(|| spread.mapv(|(_, variance)| variance));
        if let (Some(between), Some(within)) = (&mut epistemic, &self.mean_variance) {
            *between += &average(within);
        }
        Moments { mean: spread.mapv(|(mean, _)| mean), aleatoric: average(&self.noise_variance), epistemic }
    }

    /// A draw of every target's expectation from one component.
    pub(super) fn draw(&self, row: usize, component: usize, generator: &mut Generator) -> Vec<f64> {
        let mut draw = self.location.slice(s![row, .., component]).to_vec();
        if let Some(variance) = &self.mean_variance {
            let spreads = variance.slice(s![row, .., component]).into_iter().zip(&self.degrees_of_freedom);
            for (value, (variance, freedom)) in draw.iter_mut().zip(spreads) {
                *value += variance.sqrt() * Kernel::new(*freedom).draw(generator);
            }
        }
        draw
    }

    pub(super) fn check(&self) -> Result<()> {
        let shape = self.location.dim();
        check_weights(&self.weights, shape.2)?;
        let heavy = self.degrees_of_freedom.iter().flatten().all(|&degrees| degrees > 2.0);
        if self.degrees_of_freedom.len() != shape.1 || !heavy {
            let (targets, given) = (shape.1, &self.degrees_of_freedom);
            return Err(Error::Data(format!(
                "{targets} targets each need degrees of freedom above 2 or none, not {given:?}"
            )));
        }
        let variances = std::iter::once(&self.noise_variance).chain(&self.mean_variance);
        let parts =
            variances.map(|values| ("variance", values, 0.0)).chain([("mean", &self.location, f64::MIN)]);
        for (name, values, least) in parts {
            if values.dim() != shape {
                let given = values.dim();
                return Err(Error::Data(format!(
                    "the means have shape {shape:?}, but the variances {given:?}"
                )));
            }
            let allowed = |value: &f64| (least..=f64::MAX).contains(value);
            // The fold has no early exit, so it vectorises; the search runs only on failure.
            if !values.fold(true, |all, value| all & allowed(value))
                && let Some((index, value)) = values.iter().enumerate().find(|(_, value)| !allowed(value))
            {
                return Err(Error::Data(format!(
                    "row {}: the predicted {name} is {value}; means must be finite, and variances finite and at least 0",
                    index / (shape.1 * shape.2) + 1
                )));
            }
        }
        Ok(())
    }
}
