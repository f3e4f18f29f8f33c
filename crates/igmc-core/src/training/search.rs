//! Chooses a table's network and the length of its training by score on held-out rows.
//!
//! The candidates climb a ladder of lengths together. One drops out when more training stops helping it, or when
//! it is far behind. A schedule's early part is not a short run, so each rung is trained afresh.

use super::plan::knob;
use super::{Folds, Members, Plan, Problem};
use crate::calibration::held_out_loss;
use crate::{Error, Result, Runner};

/// Each rung trains this many times longer than the last.
const RUNG: f64 = 3.0;
const FEWEST_STEPS: f64 = 40.0;

/// A plan whose length is open.
pub(super) struct Candidate {
    plan: Plan,
    /// The lengths to try, in epochs, shortest first.
    ladder: Vec<usize>,
}

impl Candidate {
    pub fn new(problem: &Problem, plan: Plan) -> Self {
        let rows = problem.data.rows() as f64;
        if let Some(epochs) = problem.settings.epochs {
            return Self { plan, ladder: vec![epochs] };
        }
        // The rows that a member may see grow more slowly than the data, and shrink for a costly network.
        let work = (plan.network.work_per_row() as f64).max(16_000.0);
        let visits =
            (knob("VISITS", 800_000.0) * (rows / 1000.0).max(0.7).powf(0.7) * (16_000.0 / work).sqrt())
                .min(4e11 / work);
        let longest = (visits / rows).clamp(2.0, 6000.0);
        let shortest = (FEWEST_STEPS / (rows / plan.recipe.batch as f64).ceil()).clamp(1.0, longest);
        let rungs = (longest / shortest).log(RUNG) as i32;
        let mut ladder: Vec<usize> =
            (0..=rungs).rev().map(|rung| (longest / RUNG.powi(rung)).round() as usize).collect();
        ladder.dedup();
        Self { plan, ladder }
    }

    /// The plan `below` rungs under the top, if the ladder reaches that low.
    fn plan(&self, below: usize) -> Option<Plan> {
        let mut plan = self.plan.clone();
        plan.recipe.epochs = *self.ladder.iter().rev().nth(below)?;
        Some(plan)
    }
}

#[derive(Clone, Copy)]
struct Standing {
    loss: f64,
    below: usize,
    climbing: bool,
}

pub(super) fn search(
    problem: &Problem,
    folds: &Folds,
    candidates: &[Candidate],
    runner: &Runner,
) -> Result<Plan> {
    let height = candidates.iter().map(|candidate| candidate.ladder.len()).max().unwrap_or(1);
    // More rows make a score less noisy, so fewer members are needed to judge.
    let judges = folds.members().min(match problem.data.rows() {
        ..600 => knob("JUDGES", 8.0) as usize,
        600..3000 => 4,
        _ => 2,
    });
    let mut standings = vec![Standing { loss: f64::INFINITY, below: 0, climbing: true }; candidates.len()];
    // The top rung costs more than all the others, and is taken on trust by a plan that is still improving.
    let lowest = usize::from(height > 1);
    let rungs = if height == 1 && candidates.len() == 1 { 0..0 } else { lowest..height };
    let steps = |plan: &Plan| Members::steps(plan, folds, judges);
    let all_plans =
        rungs.clone().flat_map(|below| candidates.iter().filter_map(move |candidate| candidate.plan(below)));
    let job = runner.job("choosing the network", all_plans.map(|plan| steps(&plan)).sum());
    let mut gains = vec![0.0; candidates.len()];
    for below in rungs.rev() {
        for ((candidate, standing), gain) in candidates.iter().zip(&mut standings).zip(&mut gains) {
            let Some(plan) = candidate.plan(below) else { continue };
            if !standing.climbing {
                job.advance(steps(&plan))?;
                continue;
            }
            let loss = match Members::train_some(problem, plan.clone(), folds, judges, &job, runner) {
                Err(Error::Diverged(_)) => f64::INFINITY,
                members => held_out_loss(problem, &members?, folds, runner)?,
            };
            if knob("TRACE", 0.0) > 0.0 {
                eprintln!(
                    "{:?} epochs {} loss {loss:.4}",
                    plan.network.layers()[0..3].iter().map(|l| l.to_string()).collect::<Vec<_>>(),
                    plan.recipe.epochs
                );
            }
            *gain = standing.loss - loss;
            standing.climbing = *gain > -knob("SLACK", 0.01);
            if *gain > 0.0 {
                (standing.loss, standing.below) = (loss, below);
            }
        }
        let best = standings.iter().map(|standing| standing.loss).fold(f64::INFINITY, f64::min);
        for (standing, gain) in standings.iter_mut().zip(&gains) {
            standing.climbing &= standing.loss - knob("HOPE", 1.0) * gain.max(0.0) <= best + 0.01;
        }
    }
    let ranked = standings.iter().zip(candidates).zip(gains);
    let chosen =
        ranked.min_by(|a, b| a.0.0.loss.total_cmp(&b.0.0.loss)).and_then(|((standing, candidate), gain)| {
            let improving = standing.below == lowest && gain > knob("TRUST", 0.03);
            candidate.plan(if improving { 0 } else { standing.below })
        });
    chosen.ok_or_else(|| Error::Setting("there is no network to choose from".into()))
}
