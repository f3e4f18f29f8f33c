//! Coordinates in which a user's posterior is close to a standard normal.
//!
//! The algorithms then need no tuning, and single precision suffices whatever the parameters' own units.

use ndarray::{Array1, Array2, ArrayView1, Zip, s};

use super::density::{Evaluator, LogDensity};
use super::mode::curvature;
use super::proper::Summit;
use super::target::{Estimate, Target, default_batch};
use crate::optimise::{Effort, climb};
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
    /// Whether the posterior was found to be improper.
    pub improper: bool,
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
            improper: false,
            parameters: start.to_vec(),
        };
        let whitens = whitening != Whitening::None && start.len() <= MOST_WHITENED;
        // A climb only to check the posterior is worth it where reading every row costs no more than a step.
        if !whitens && density.rows() > default_batch(density.rows()) {
            return Ok(target);
        }
        let rows = Vec::from_iter(0..density.rows());
        let mut objective = |position: &Array1<f64>| {
            runner.check()?;
            let (likelihood, prior) = target.evaluator.evaluate(&position.to_vec(), &rows)?;
            Ok((likelihood + prior, Array1::from(target.evaluator.gradient.clone())))
        };
        let mode = climb(&mut objective, target.centre.clone(), Effort::FULL)?;
        let (value, gradient) = objective(&mode)?;
        let sizes = mode.mapv(|value| value.abs().max(1.0));
        // The neck of a hierarchical model's funnel has no mode: the climb ends there with slope to spare.
        let is_top = |slope: Array1<f64>| slope.pow2().sum() < 0.1;
        if !whitens {
            let summit = Summit { position: &mode, value, scales: &sizes };
            target.improper = is_top(&gradient * &sizes) && summit.is_on_ridge(&mut objective)?;
            return Ok(target);
        }
        let hessian = curvature(&mut objective, &mode)?;
        let scales = hessian.diag().mapv(|value| value.sqrt().recip());
        let slope = &gradient * &scales;
        let correlation =
            Array2::from_shape_fn(hessian.dim(), |(i, j)| hessian[[i, j]] * scales[i] * scales[j]);
        let mixing = inverse_root(&correlation).filter(|mixing| is_top(slope.dot(mixing)));

        let finite = Zip::from(&scales)
            .and(&sizes)
            .map_collect(|&scale, &size| if scale.is_normal() { scale } else { size });
        let summit = Summit { position: &mode, value, scales: &finite };
        // Differences give the curvature to a hundredth or so, so a ridge can pass for a strong correlation.
        let may_be_ridge = mixing.as_ref().is_none_or(|mixing| mixing.diag().iter().any(|&root| root > 10.0));
        target.improper = is_top(&gradient * &finite)
            && (summit.is_on_plateau(&mut objective, &target.centre)?
                || (may_be_ridge && summit.is_on_ridge(&mut objective)?));
        if let Some(mixing) = mixing.filter(|_| !target.improper) {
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
