//! Numbers of any shape. A continuous variable is a mixture of normals on a plain or logarithmic scale; what is
//! observed is that variable, rounded if the target is whole, and held within the target's bounds.

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::marginal::{Component, ObservationScores};
use super::support::normal_mass;
use super::{Moments, Support, Warp};
use crate::random::Generator;
use crate::special::{normal_cdf, normal_pdf, normal_quantile};
use crate::{Error, Result};

/// The normals in a mixture.
pub(crate) const COMPONENTS: usize = 4;

/// One row's distribution of one target. The weights of all its parts sum to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    /// On the warped scale.
    pub components: [Component; COMPONENTS],
    /// The chances of the lower and of the upper bound, besides what the normals put beyond them.
    pub piles: [f64; 2],
    /// On the plain scale: a wide part, which an unfamiliar row gets.
    pub doubt: Component,
    pub prediction: f64,
    pub aleatoric: f64,
    pub epistemic: f64,
    /// The part of the variance that comes from being unfamiliar. Rows have that error in common.
    pub unfamiliar: f64,
}

/// Numbers with a learned shape, within their targets' supports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shaped {
    /// Row × target.
    pub(crate) cells: Array2<Cell>,
    pub(crate) scales: Vec<(Support, Warp)>,
    pub(crate) has_epistemic: bool,
}

impl Shaped {
    pub(crate) fn law(&self, row: usize, target: usize) -> Law<'_> {
        let (support, warp) = &self.scales[target];
        Law { cell: &self.cells[[row, target]], support, warp: *warp }
    }

    pub(super) fn moments(&self) -> Moments {
        Moments {
            mean: self.cells.map(|cell| cell.prediction),
            // Where the split is unknown, the doubt of a far row still belongs to its variance.
            aleatoric: self
                .cells
                .map(|cell| cell.aleatoric + if self.has_epistemic { 0.0 } else { cell.epistemic }),
            epistemic: self.has_epistemic.then(|| self.cells.map(|cell| cell.epistemic)),
        }
    }

    /// The expectation that lies so many of its own deviations from the prediction. Its posterior is normal, and
    /// held within the bounds.
    pub(super) fn expectation_at(&self, row: usize, target: usize, deviations: f64) -> f64 {
        let Law { cell, support, .. } = self.law(row, target);
        support.clamp(cell.prediction + deviations * cell.epistemic.sqrt())
    }

    pub(super) fn expectation_cdf(&self, row: usize, target: usize, x: f64) -> f64 {
        let Law { cell, support, .. } = self.law(row, target);
        match support.ends() {
            [low, high] if x < low || x >= high => f64::from(x >= high),
            _ => normal_cdf((x - cell.prediction) / cell.epistemic.sqrt().max(f64::MIN_POSITIVE)),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.scales.len() != self.cells.ncols() {
            return Err(Error::Data("each target needs its support".into()));
        }
        let sound = |cell: &Cell| (cell.prediction + cell.aleatoric + cell.epistemic).is_finite();
        match self.cells.indexed_iter().find(|(_, cell)| !sound(cell)) {
            None => Ok(()),
            Some(((row, _), _)) => Err(Error::Data(format!(
                "row {}: the inputs are too far from the training data to compute with",
                row + 1
            ))),
        }
    }
}

/// A [`Cell`] with the scale that it is on.
#[derive(Clone, Copy)]
pub(crate) struct Law<'a> {
    pub cell: &'a Cell,
    pub support: &'a Support,
    pub warp: Warp,
}

impl Law<'_> {
    /// Each normal that has weight, with the scale that it is on.
    fn normals(&self) -> impl Iterator<Item = (&Component, Warp)> {
        let warped = self.cell.components.iter().map(|part| (part, self.warp));
        warped.chain([(&self.cell.doubt, Warp(None))]).filter(|(part, _)| part.weight > 0.0)
    }

    /// Σ weight · term(the value in deviations, a deviation in the target's units) over the normals.
    fn sum_at(&self, value: f64, term: impl Fn(f64, f64) -> f64) -> f64 {
        let (warped, stretch) = (self.warp.apply(value), self.warp.stretch(value));
        let each = self.normals().map(|(part, warp)| {
            let (at, stretch) = if warp.0.is_some() { (warped, stretch) } else { (value, 1.0) };
            part.weight * term((at - part.location) / part.deviation, part.deviation * stretch)
        });
        each.sum()
    }

    /// The distribution function of the continuous variable, in which the piles lie at the infinities.
    fn latent_cdf(&self, value: f64) -> f64 {
        match value {
            f64::NEG_INFINITY => 0.0,
            f64::INFINITY => 1.0,
            _ => (self.cell.piles[0] + self.sum_at(value, |z, _| normal_cdf(z))).min(1.0),
        }
    }

    fn latent_density(&self, value: f64) -> f64 {
        self.sum_at(value, |z, deviation| normal_pdf(z) / deviation)
    }

    /// The mean and the variance, from the parts themselves.
    pub fn mean_and_variance(&self) -> (f64, f64) {
        let piles =
            self.cell.piles.into_iter().zip(self.support.ends()).map(|(weight, end)| (weight, (end, 0.0)));
        let normals = self.normals().map(|(part, warp)| (part.weight, warp.moments(part, self.support)));
        let (mut total, mut mean, mut squares) = (0.0, 0.0, 0.0);
        for (weight, (own, variance)) in normals.chain(piles).filter(|(weight, _)| *weight > 0.0) {
            let gap = own - mean;
            total += weight;
            mean += weight / total * gap;
            squares += weight * (variance + gap * (own - mean));
        }
        (self.support.clamp(mean), squares / total)
    }

    pub fn cdf(&self, value: f64) -> f64 {
        let value = if self.support.whole { value.floor() } else { value };
        if value < self.support.ends()[0] { 0.0 } else { self.latent_cdf(self.support.cell(value)[1]) }
    }

    pub fn quantile(&self, p: f64) -> f64 {
        let ([low, high], [below, above]) = (self.support.ends(), self.cell.piles);
        let within = (p - below) / (1.0 - below - above);
        if !(within > 0.0 && within < 1.0) {
            return if within >= 1.0 { high } else { low };
        }
        // The parts' own quantiles bracket the mixture's.
        let z = normal_quantile(within);
        let (mut left, mut right, mut heaviest) = (f64::INFINITY, f64::NEG_INFINITY, (0.0, 0.0));
        for (part, warp) in self.normals() {
            let own = warp.invert(part.location + z * part.deviation);
            (left, right) = (left.min(own), right.max(own));
            heaviest = if part.weight > heaviest.0 { (part.weight, own) } else { heaviest };
        }
        let mut value = heaviest.1;
        for _ in 0..100 {
            if self.support.observe(left) == self.support.observe(right) {
                break;
            }
            let excess = self.latent_cdf(value) - p;
            *(if excess < 0.0 { &mut left } else { &mut right }) = value;
            let newton = value - excess / self.latent_density(value);
            let inside = (left..=right).contains(&newton);
            value = if inside { newton } else { left.midpoint(right) };
            // Newton's step squares the relative error.
            if inside && excess.abs() < 1e-5 * p.min(1.0 - p) {
                break;
            }
        }
        self.support.observe(value)
    }

    pub fn draw(&self, generator: &mut Generator) -> f64 {
        let mut left: f64 = generator.random();
        for (weight, end) in self.cell.piles.into_iter().zip(self.support.ends()) {
            left -= weight;
            if left < 0.0 {
                return end;
            }
        }
        let reached = self.normals().find(|(part, _)| {
            left -= part.weight;
            left < 0.0
        });
        let (part, warp) = reached.unwrap_or((&self.cell.components[0], self.warp));
        let z: f64 = generator.sample(StandardNormal);
        self.support.observe(warp.invert(part.location + z * part.deviation))
    }

    /// The log probability of a value that has mass, and otherwise its log density. Either is floored at 2⁻⁵² of
    /// its usual size, so that a value outside the support costs much but not everything.
    pub fn log_density(&self, value: f64) -> f64 {
        let [from, to] = self.support.cell(if self.support.whole { value.round() } else { value });
        let deviation = (self.cell.aleatoric + self.cell.epistemic).sqrt();
        let floor = f64::EPSILON / if from < to { deviation.max(1.0) } else { deviation };
        let likelihood = match self.support.clamp(value) == value {
            false => 0.0,
            true if from == to => self.latent_density(value),
            true => {
                let piles = [from, to].into_iter().zip(self.cell.piles).filter(|(end, _)| end.is_infinite());
                let normals = self.normals().map(|(part, warp)| {
                    let [from, to] = [from, to].map(|end| (warp.apply(end) - part.location) / part.deviation);
                    part.weight * normal_mass(from, to)
                });
                normals.chain(piles.map(|(_, weight)| weight)).sum()
            }
        };
        likelihood.max(floor).ln()
    }

    pub fn scores(&self, observed: f64) -> ObservationScores {
        let cdf = self.cdf(observed);
        let below = match self.support.observe(observed) == observed {
            true => self.latent_cdf(self.support.cell(observed)[0]),
            false => cdf,
        };
        ObservationScores {
            below,
            cdf,
            log_density: Some(self.log_density(observed)),
            crps: self.crps(observed),
        }
    }

    /// ∫ (F(x) − [x ≥ observed])² dx, by Gauss's two-point rule between knots that follow each normal.
    fn crps(&self, observed: f64) -> f64 {
        const KNOTS: [f64; 9] = [-6.0, -3.0, -1.8, -0.85, 0.0, 0.85, 1.8, 3.0, 6.0];
        let own = self.normals().flat_map(|(part, warp)| {
            KNOTS.map(|z| self.support.observe(warp.invert(part.location + z * part.deviation)))
        });
        let mut knots =
            Vec::from_iter(own.chain(self.support.low).chain(self.support.high).chain([observed]));
        knots.sort_unstable_by(f64::total_cmp);
        knots.dedup();
        let piece = |ends: &[f64]| {
            let (from, width, step) = (ends[0], ends[1] - ends[0], f64::from(ends[0] >= observed));
            if self.support.whole && width <= 4.0 {
                let steps = (0..width.ceil() as u32).map(f64::from);
                return steps.map(|j| (self.cdf(from + j) - step).powi(2) * (width - j).min(1.0)).sum();
            }
            let inside = |x: f64| if self.support.clamp(x) == x { self.latent_cdf(x) } else { self.cdf(x) };
            let nodes = [-1.0, 1.0].map(|side| from + width * (0.5 + side / 12_f64.sqrt()));
            0.5 * width * nodes.iter().map(|&x| (inside(x) - step).powi(2)).sum::<f64>()
        };
        knots.windows(2).map(piece).sum()
    }
}
