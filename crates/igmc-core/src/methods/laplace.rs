//! The linearised Laplace approximation (MacKay 1992; Immer, Korzepa and Bauer 2021).
//!
//! The weights are N(θ, (G + δI)⁻¹), where G is the Gauss–Newton curvature and δ has the greatest marginal
//! likelihood. The network is linearised at θ, so its outputs are normal with covariance J (G + δI)⁻¹ Jᵀ.

use std::f64::consts::PI;

use ndarray::{Array1, ArrayView1};

use super::igmc::Igmc;
use super::rounds::Rounds;
use super::settings::FitSettings;
use super::{Fit, Posterior, WeightDraw, held_out, plans};
use crate::data::Features;
use crate::folds::Folds;
use crate::learners::network::urn::{self, Local, MOST_OUTCOMES, Outcomes};
use crate::learners::network::{Curvature, Members, Plan, classes};
use crate::likelihood::Sharpness;
use crate::prediction::{Dirichlet, Raw};
use crate::problem::Problem;
use crate::special::normal_quantile;
use crate::{Result, Runner};

/// The network with its curvature. For numbers under the plain likelihood, IGMC's limit is this very posterior.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Laplace {
    pub network: Igmc,
}

pub(super) fn fit(problem: &Problem, _: &FitSettings, runner: &Runner) -> Result<Fit<Laplace>> {
    let (rounds, plan) = (Rounds::new(problem, 3)?, plans::usual(problem, runner)?);
    let trained = rounds.train(problem, &plan, 1, runner)?;
    // Whatever loss trained it, the curvature is that of the likelihood.
    let plan = Plan { head: problem.head(0.0), ..plan };
    let linearise = |fits: &[Members], folds: &Folds| {
        let members =
            Members::new(plan.clone(), fits.iter().map(|fit| fit.parameters()[0].clone()).collect());
        Curvature::likeliest(problem, &members, folds, runner)
            .map(|curvature| Laplace { network: Igmc::of_network(members, curvature) })
    };
    // Under a preset the only fit stands in for the pilots, and holds nothing out.
    let (pilots, refit) = trained.split_at(rounds.held_out.len().max(1));
    let pilots = linearise(pilots, &rounds.folds)?;
    let parts = runner.map(rounds.held_out.len(), |pilot| {
        Ok(pilots.raw_by(pilot, &problem.data.features.select(&rounds.held_out[pilot])))
    })?;
    let raw = (!parts.is_empty()).then(|| Raw::concatenate(parts)).transpose()?;
    let posterior =
        if refit.is_empty() { pilots } else { linearise(refit, &Folds::none(problem.data.rows(), 1, 0))? };
    Ok(Fit { posterior, held_out: raw.map(|raw| held_out(problem, &rounds.held_out.concat(), raw)) })
}

/// MacKay's 1/√(1 + πv/8), with v the variance of the leader's margin over a typical rival. One factor on all
/// the logits keeps the network's own ranking of the classes.
fn probit_factor(local: &Local) -> f64 {
    let mut logits = local.logits;
    logits[0] = f64::MIN;
    let rivals = urn::softmax(&logits, local.outcomes).0;
    let variance: f64 = (1..local.outcomes).map(|rival| rivals[rival] * local.response[rival][rival]).sum();
    (1.0 + PI / 8.0 * variance).sqrt().recip()
}

/// Σ V\[pₖ\] / Σ p̄ₖ(1 − p̄ₖ) for normal logits, averaged over fixed `normals`.
fn epistemic_share(local: &Local, normals: &[Outcomes]) -> f64 {
    let root = cholesky(&local.response, local.outcomes);
    let (mut mean, mut square) = (Outcomes::default(), Outcomes::default());
    for normal in normals {
        let logits = std::array::from_fn(|a| {
            local.logits[a] + ArrayView1::from(&root[a]).dot(&ArrayView1::from(normal))
        });
        let mut draw = urn::softmax(&logits, local.outcomes).0;
        // The leader's complement has the same variance, and keeps its precision near 1.
        draw[0] = draw[1..local.outcomes].iter().sum();
        for a in 0..local.outcomes {
            mean[a] += draw[a] / normals.len() as f64;
            square[a] += draw[a] * draw[a] / normals.len() as f64;
        }
    }
    let epistemic: f64 = mean.iter().zip(square).map(|(mean, square)| square - mean * mean).sum();
    let total: f64 = mean.iter().map(|mean| mean * (1.0 - mean)).sum();
    (epistemic / total.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
}

/// The lower root of a covariance that may be singular: a direction without variance gets a column of zeros.
fn cholesky(covariance: &[Outcomes; MOST_OUTCOMES], size: usize) -> [Outcomes; MOST_OUTCOMES] {
    let mut root = [Outcomes::default(); MOST_OUTCOMES];
    for column in 0..size {
        let remaining = |root: &[Outcomes], row: usize| {
            covariance[row][column] - (0..column).map(|k| root[row][k] * root[column][k]).sum::<f64>()
        };
        let pivot = remaining(&root, column);
        if pivot > 1e-6 * covariance[column][column] {
            (column..size).for_each(|row| root[row][column] = remaining(&root, row) / pivot.sqrt());
        }
    }
    root
}

/// Standard normal points on a Korobov lattice, which covers every axis evenly. All rows share them.
fn lattice() -> Vec<Outcomes> {
    const POINTS: usize = 127;
    const GENERATOR: usize = 36;
    let coordinate = |point: usize, axis: usize| (point * GENERATOR.pow(axis as u32) + POINTS / 2) % POINTS;
    let quantiles =
        Vec::from_iter((0..POINTS).map(|rank| normal_quantile((rank as f64 + 0.5) / POINTS as f64)));
    (0..POINTS).map(|point| std::array::from_fn(|axis| quantiles[coordinate(point, axis)])).collect()
}

impl Laplace {
    /// Only the likeliest classes have their logits' covariance computed, so many classes cost little.
    fn raw_by(&self, member: usize, rows: &Features) -> Raw {
        let Some(linearised) = self.network.linearised().filter(|_| self.network.stack.classes) else {
            return self.network.raw_by(&[member], rows);
        };
        let (mut mean, normals) = (self.network.stack.pooled(&[member], rows).mean, lattice());
        let leaders = Vec::from_iter(mean.outer_iter().map(|row| classes::likeliest(row, MOST_OUTCOMES)));
        let locals = classes::locals(&linearised, &[member], rows.values(), &leaders);
        for (row, local) in mean.outer_iter_mut().zip(&locals) {
            Sharpness(probit_factor(local)).apply_to_row(row);
        }
        let share = locals.iter().map(|local| epistemic_share(local, &normals)).collect::<Array1<f64>>();
        let strangeness = share.to_vec();
        Raw::classes(Dirichlet { mean, share }, strangeness)
    }
}

impl Posterior for Laplace {
    fn raw(&self, rows: &Features) -> Result<Raw> {
        Ok(self.raw_by(0, rows))
    }

    fn raw_without_curvature(&self, rows: &Features) -> Result<Raw> {
        if self.network.stack.classes { self.raw(rows) } else { self.network.raw_without_curvature(rows) }
    }

    fn members(&self) -> Option<&Members> {
        self.network.members()
    }

    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        self.network.draws(count, seed)
    }

    fn facts(&self) -> Vec<(String, String)> {
        self.network.facts()
    }

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        self.network.suits(rows, outputs, classes)
            && self.network.stack.members == 1
            && self.network.linearised().is_some()
    }
}
