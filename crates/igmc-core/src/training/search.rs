//! Chooses a table's network and the length of its training by score on held-out rows.
//!
//! The candidates climb a ladder of lengths together. One drops out when more training stops helping it, or when
//! it is far behind. A schedule's early part is not a short run, so each rung is trained afresh.

use igmc_nn::{Head, Rule};

use super::verdicts::held_out_loss;
use super::{Folds, Members, Plan, Problem};
use crate::{Error, Result, Runner};

/// Each rung trains this many times longer than the last.
const RUNG: f64 = 3.0;
/// The gain in mean loss on the last rung tried that earns the top one.
const WORTH_A_RUNG: f64 = 0.02;
/// Decoupled decay acts at every step, so a longer run gets less of it, or it would forget what it learns.
const STEPS_OF_FULL_DECAY: usize = 4_000;
/// Before this many steps, a rung that gains nothing may be a plateau and not the end.
const SETTLED_STEPS: usize = 200;
/// The least total gain that ousts a safer plan. Where few rows are in doubt, a bolder one gains less by luck.
const CONVINCING_NATS: f64 = 3.0;
const FEWEST_STEPS: f64 = 25.0;

/// A plan whose length is open.
pub(super) struct Candidate {
    plan: Plan,
    rows: usize,
    /// The lengths to try, in epochs, shortest first.
    ladder: Vec<usize>,
}

impl Candidate {
    pub fn new(problem: &Problem, plan: Plan) -> Self {
        let rows = problem.data.rows() as f64;
        if let Some(epochs) = problem.settings.epochs {
            return Self { plan, rows: problem.data.rows(), ladder: vec![epochs] };
        }
        // The rows that a member may see grow more slowly than the data, and shrink for a costly network.
        let work = (plan.network.work_per_row() as f64).max(16_000.0);
        let steps = 6_250.0 * (rows / 1000.0).max(0.7).powf(0.7) * (16_000.0 / work).sqrt();
        let visits = (steps * plan.recipe.batch.min(128) as f64).min(4e11 / work);
        let longest = (visits / rows).clamp(2.0, 6000.0);
        let shortest = (FEWEST_STEPS / (rows / plan.recipe.batch as f64).ceil()).clamp(1.0, longest);
        let rungs = (longest / shortest).log(RUNG) as i32;
        let mut ladder: Vec<usize> =
            (0..=rungs).rev().map(|rung| (longest / RUNG.powi(rung)).round() as usize).collect();
        ladder.dedup();
        Self { plan, rows: problem.data.rows(), ladder }
    }

    /// The plan `below` rungs under the top, if the ladder reaches that low.
    fn plan(&self, below: usize) -> Option<Plan> {
        let mut plan = self.plan.clone();
        plan.recipe.epochs = *self.ladder.iter().rev().nth(below)?;
        if matches!(plan.recipe.rule, Rule::AdamW { .. }) {
            plan.recipe.weight_decay /= (plan.recipe.steps(self.rows) / STEPS_OF_FULL_DECAY).max(1) as f32;
        }
        Some(plan)
    }
}

/// A candidate's best rung so far.
#[derive(Clone, Copy)]
struct Standing {
    loss: f64,
    below: usize,
    /// What its last rung gained over the best before that.
    gain: f64,
    climbing: bool,
}

/// The best of `candidates`, of which an earlier one wins a tie.
pub(super) fn search(
    problem: &Problem,
    folds: &Folds,
    candidates: &[Candidate],
    runner: &Runner,
) -> Result<Plan> {
    // More rows make a score less noisy, so fewer members are needed to judge. A label tells less than a number.
    let classes = problem.head(0.0) == Head::Softmax;
    let judges = folds.members().min(match problem.data.rows() / if classes { 10 } else { 1 } {
        ..500 => 8,
        500..3000 => 4,
        _ => 2,
    });
    // A longer or later plan must win by about the noise in the difference of two mean losses. A density
    // fitted to very few rows flatters itself, and needs more.
    let judged: usize = folds.held_out_sets(judges).iter().map(|(_, rows)| rows.len()).sum();
    let noise = (judged as f64).sqrt().recip();
    let margin = noise * if classes { 0.1 } else { 0.1 + 2.0 * noise };

    // The top rung costs more than all the others, and is taken on trust by a plan that is still improving.
    let height = candidates.iter().map(|candidate| candidate.ladder.len()).max().unwrap_or(1);
    let plan_at = |candidate: &Candidate, below: usize| {
        candidate.plan(below).filter(|_| below > 0 || candidate.ladder.len() == 1)
    };
    let steps = |plan: Plan| Members::steps(&plan, folds, judges);
    let plans = (0..height)
        .flat_map(|below| candidates.iter().filter_map(move |candidate| plan_at(candidate, below)));
    let job = runner.job("choosing the network", plans.map(steps).sum());
    let mut standings = vec![
        Standing { loss: f64::INFINITY, below: 0, gain: f64::INFINITY, climbing: true };
        candidates.len()
    ];
    for below in (0..if height * candidates.len() > 1 { height } else { 0 }).rev() {
        for (candidate, standing) in candidates.iter().zip(&mut standings) {
            let Some(plan) = plan_at(candidate, below) else { continue };
            if !standing.climbing {
                job.advance(steps(plan))?;
                continue;
            }
            let length = plan.recipe.steps(candidate.rows);
            let loss = match Members::train_some(problem, plan.clone(), folds, judges, &job, runner) {
                Err(Error::Diverged(_)) => f64::INFINITY,
                members => held_out_loss(problem, &members?, folds, runner)?,
            };
            standing.gain = standing.loss - loss;
            standing.climbing = standing.gain > -margin;
            if standing.gain > margin {
                (standing.loss, standing.below) = (loss, below);
            } else if classes && standing.climbing {
                // A classifier's longer run wins a tie: its faults are noise, and all the members together
                // average away more of that than two judges do.
                (standing.loss, standing.below) = (standing.loss.min(loss), below);
                standing.climbing = length < SETTLED_STEPS;
            }
        }
        let best = standings.iter().map(|standing| standing.loss).fold(f64::INFINITY, f64::min);
        for standing in &mut standings {
            standing.climbing &=
                standing.loss.is_infinite() || standing.loss - standing.gain.max(0.0) <= best + margin;
        }
    }
    let entrants = standings.iter().zip(candidates);
    let lead = margin.max(CONVINCING_NATS / judged as f64);
    let winner = entrants.reduce(|best, next| if next.0.loss < best.0.loss - lead { next } else { best });
    let plan = winner.and_then(|(standing, candidate)| {
        let trusted = standing.below == 1 && standing.gain > WORTH_A_RUNG;
        candidate.plan(if trusted { 0 } else { standing.below })
    });
    plan.ok_or_else(|| Error::Setting("there is no network to choose from".into()))
}
