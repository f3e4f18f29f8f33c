//! Coordinates in which a user's posterior is close to a standard normal.
//!
//! The algorithms then need no tuning, and single precision suffices whatever the parameters' own units.

use ndarray::{Array1, Array2, ArrayView1, s};

use super::density::{Evaluator, LogDensity};
use super::mode::{climb, curvature};
use super::target::{Estimate, Target};
use crate::{Result, Runner};

/// Above this many parameters, the Hessian costs more than it saves.
const MOST_WHITENED: usize = 256;

/// How far to go in changing coordinates.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Whitening {
    None,
    /// Centre and rescale each parameter alone.
    Axes,
    /// Remove correlations too.
    Full,
}

/// A density in the coordinates z, where θ = centre + scales ⊙ (mixing · z).
#[derive(Clone)]
pub(super) struct Whitened<'a> {
    evaluator: Evaluator<'a>,
    centre: Array1<f64>,
    pub scales: Array1<f64>,
    mixing: Option<Array2<f64>>,
    /// Whether the centre is a mode, rather than the start.
    pub at_mode: bool,
    parameters: Vec<f64>,
}

impl<'a> Whitened<'a> {
    /// Whitens at the mode nearest `start`. Without a proper mode, the coordinates only move to `start`.
    pub fn new(
        density: &'a dyn LogDensity,
        start: &[f64],
        whitening: Whitening,
        runner: &Runner,
    ) -> Result<Self> {
        let mut target = Self {
            evaluator: Evaluator::new(density, start)?,
            centre: Array1::from(start.to_vec()),
            scales: Array1::ones(start.len()),
            mixing: None,
            at_mode: false,
            parameters: start.to_vec(),
        };
        if whitening == Whitening::None || start.len() > MOST_WHITENED {
            return Ok(target);
        }
        let rows = Vec::from_iter(0..density.rows());
        let mut objective = |position: &Array1<f64>| {
            runner.check()?;
            let (likelihood, prior) = target.evaluator.evaluate(&position.to_vec(), &rows)?;
            Ok((likelihood + prior, Array1::from(target.evaluator.gradient.clone())))
        };
        let mode = climb(&mut objective, target.centre.clone())?;
        let hessian = curvature(&mut objective, &mode)?;
        let scales = hessian.diag().mapv(|value| value.sqrt().recip());
        let slope = objective(&mode)?.1 * &scales;
        let correlation =
            Array2::from_shape_fn(hessian.dim(), |(i, j)| hessian[[i, j]] * scales[i] * scales[j]);
        // The neck of a hierarchical model's funnel has no mode: the climb ends there with slope to spare.
        if let Some(mixing) = inverse_root(&correlation).filter(|mixing| slope.dot(mixing).pow2().sum() < 0.1)
        {
            (target.centre, target.scales, target.at_mode) = (mode, scales, true);
            target.mixing = (whitening == Whitening::Full).then_some(mixing);
        }
        Ok(target)
    }

    /// The user's parameters at `position`.
    pub fn parameters(&mut self, position: &[f32]) -> &[f64] {
        for (axis, parameter) in self.parameters.iter_mut().enumerate() {
            let mixed = match &self.mixing {
                Some(mixing) => mixing.row(axis).iter().zip(position).map(|(m, &z)| m * f64::from(z)).sum(),
                None => f64::from(position[axis]),
            };
            *parameter = self.centre[axis] + self.scales[axis] * mixed;
        }
        &self.parameters
    }
}

impl Target for Whitened<'_> {
    fn rows(&self) -> usize {
        self.evaluator.density.rows()
    }

    fn estimate(&mut self, position: &[f32], rows: &[usize], gradient: &mut [f32]) -> Result<Estimate> {
        self.parameters(position);
        let (likelihood, prior) = self.evaluator.evaluate(&self.parameters, rows)?;
        self.evaluator.gradient.iter_mut().zip(&self.scales).for_each(|(slope, scale)| *slope *= scale);
        let scaled = ArrayView1::from(&self.evaluator.gradient);
        for (axis, slope) in gradient.iter_mut().enumerate() {
            *slope =
                self.mixing.as_ref().map_or(scaled[axis], |mixing| mixing.column(axis).dot(&scaled)) as f32;
        }
        Ok(Estimate { likelihood, prior })
    }
}

/// A matrix W with Wᵀ A W = I, by Gram–Schmidt in A's inner product, if A is positive definite.
fn inverse_root(matrix: &Array2<f64>) -> Option<Array2<f64>> {
    let mut root = Array2::eye(matrix.nrows());
    for axis in 0..matrix.nrows() {
        let earlier = root.slice(s![.., ..axis]);
        let column = &root.column(axis) - earlier.dot(&matrix.row(axis).dot(&earlier));
        let square = Some(column.dot(&matrix.dot(&column))).filter(|square| *square > 1e-12)?;
        root.column_mut(axis).assign(&(column / square.sqrt()));
    }
    Some(root)
}
