//! The linearised Laplace approximation (MacKay 1992; Immer, Korzepa and Bauer 2021).
//!
//! The weights are N(θ, (G + δI)⁻¹), where G is the Gauss–Newton curvature and δ has the greatest marginal
//! likelihood. The network is linearised at θ, so its outputs are normal with covariance J (G + δI)⁻¹ Jᵀ.

use std::f64::consts::PI;

use igmc_nn::{Head, Network};
use ndarray::{Array1, ArrayView1};
use serde::{Deserialize, Serialize};

use super::igmc::urn::{self, Local, MOST_OUTCOMES, Outcomes};
use super::igmc::{Igmc, classes};
use super::rounds::Rounds;
use super::{Fit, Linearised, Posterior, WeightDraw, plans};
use crate::calibration::Sharpness;
use crate::data::{Features, Targets};
use crate::prediction::{Dirichlet, Prediction};
use crate::special::normal_quantile;
use crate::training::{Folds, Members, Plan, Problem, for_each_block};
use crate::{Error, Result, Runner};

/// The fitted method.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Laplace(Form);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    Classes(Linearised, Sharpness),
    /// For one network under the plain likelihood, IGMC's limit is this very posterior.
    Numbers(Igmc),
}

pub(super) fn fit(problem: &Problem, runner: &Runner) -> Result<Fit<Laplace>> {
    let (rounds, plan) = (Rounds::new(problem, 3)?, plans::usual(problem, runner)?);
    let trained = rounds.train(problem, &plan, 1, runner)?;
    // Whatever loss trained it, the curvature is that of the likelihood.
    let plan = Plan { head: problem.head(0.0), ..plan };
    let linearise = |fits: &[Members], folds: &Folds| {
        let parameters = fits.iter().map(|fit| fit.parameters()[0].clone()).collect();
        Linearised::measure(problem, Members::new(plan.clone(), parameters), folds, None, runner)
    };
    // Under a preset the only fit stands in for the pilots, and holds nothing out.
    let (pilots, refit) = trained.split_at(rounds.held_out.len().max(1));
    let pilots = linearise(pilots, &rounds.folds)?;
    let kept = match refit {
        [] => pilots.clone(),
        _ => linearise(refit, &Folds::none(problem.data.rows(), 1))?,
    };

    let rows = rounds.held_out.concat();
    let Targets::Classes { labels, .. } = problem.data.targets.select(&rows) else {
        let Fit { posterior, held_out } = Igmc::around(problem, pilots, &rounds.folds, runner)?;
        return Ok(Fit { posterior: Laplace(Form::Numbers(posterior.with_linearised(kept))), held_out });
    };
    if rows.is_empty() {
        return Ok(Fit { posterior: Laplace(Form::Classes(kept, Sharpness(1.0))), held_out: None });
    }
    let judge = |sharpness| {
        let parts = rounds.held_out.iter().enumerate().map(|(pilot, rows)| {
            predict_classes(&pilots, pilot, sharpness, &problem.data.features.select(rows), &runner.silent())
        });
        Prediction::concatenate(parts.collect::<Result<_>>()?)
    };
    let weights: Vec<f64> = rows.iter().map(|&row| problem.judging_weight(row)).collect();
    let sharpness = Sharpness::fit(judge(Sharpness(1.0))?.distribution.mean().view(), &labels, &weights).0;
    Ok(Fit { held_out: Some((rows, judge(sharpness)?)), posterior: Laplace(Form::Classes(kept, sharpness)) })
}

/// Only the likeliest classes have their logits' covariance computed, so many classes cost little.
fn predict_classes(
    linearised: &Linearised,
    member: usize,
    sharpness: Sharpness,
    features: &Features,
    runner: &Runner,
) -> Result<Prediction> {
    let normals = lattice();
    Prediction::concatenate(for_each_block(features, runner, |rows| {
        let inputs = features.block(rows);
        let mut mean = classes::mean_probabilities(linearised, &[member], inputs);
        let leaders =
            Vec::from_iter(mean.rows().into_iter().map(|row| classes::likeliest(row, MOST_OUTCOMES)));
        let locals = classes::locals(linearised, &[member], inputs, &leaders);
        for (mut row, local) in mean.rows_mut().into_iter().zip(&locals) {
            let power = probit_factor(local);
            row.mapv_inplace(|p| p.powf(power));
        }
        sharpness.apply(&mut mean);
        let share = locals.iter().map(|local| epistemic_share(local, &normals)).collect::<Array1<f64>>();
        let strangeness = share.to_vec();
        Ok(Prediction::new(Dirichlet { mean, share }).with_strangeness(strangeness))
    })?)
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
    /// The network with its curvature.
    pub fn linearised(&self) -> &Linearised {
        match &self.0 {
            Form::Classes(linearised, _) => linearised,
            Form::Numbers(limit) => limit.linearised(),
        }
    }
}

impl Posterior for Laplace {
    fn predict(&self, features: &Features, runner: &Runner) -> Result<Prediction> {
        match &self.0 {
            Form::Classes(linearised, sharpness) => {
                predict_classes(linearised, 0, *sharpness, features, runner)
            }
            Form::Numbers(limit) => limit.predict(features, runner),
        }
    }

    fn network(&self) -> &Network {
        &self.linearised().members.plan().network
    }

    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        self.linearised().draws(count, seed)
    }

    fn facts(&self) -> Vec<(String, String)> {
        match &self.0 {
            Form::Classes(linearised, sharpness) => {
                [linearised.facts(), vec![("temperature".into(), format!("{:.3}", sharpness.0.recip()))]]
                    .concat()
            }
            Form::Numbers(limit) => limit.facts(),
        }
    }

    fn check(&self) -> Result<()> {
        match &self.0 {
            Form::Numbers(limit) => limit.check(),
            Form::Classes(linearised, sharpness)
                if sharpness.0 > 0.0
                    && linearised.members.plan().head == Head::Softmax
                    && self.network().outputs() > 1 =>
            {
                linearised.check()
            }
            Form::Classes(..) => Err(Error::Data("the calibration does not fit the network".into())),
        }
    }
}
