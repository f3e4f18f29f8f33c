//! Chooses a table's network and the length of its training by score on held-out rows.
//!
//! The candidates climb a ladder of lengths together. One drops out when more training stops helping it, or when
//! it is far behind. A schedule's early part is not a short run, so each rung is trained afresh.

use igmc_nn::Rule;
use ndarray::Array2;

use super::{Members, Plan};
use crate::data::Features;
use crate::folds::{Folds, HeldOutSet, rows_of};
use crate::learners::{Learner, Trained};
use crate::prediction::{Raw, RawNumber};
use crate::problem::Problem;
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
/// With fewer rows even the top rung is over in a few seconds, so a network need not be far ahead to get it.
pub(super) const MANY_ROWS: usize = 2_500;
/// The rows that score a plan. A label tells less than a number, so more are needed.
const SCORING_LABELS: usize = 1_500;
const SCORING_NUMBERS: usize = 1_000;
/// Differences in mean loss: one that a costly rung must promise, and one that the top rung must on many rows.
const NOTABLE: f64 = 0.05;
const DECISIVE: f64 = 0.1;
/// What all further rungs may gain, as a multiple of the last one's gain.
const GAINS_TO_COME: f64 = 1.5;
const FEWEST_STEPS: f64 = 25.0;
const MOST_SCORED_ROWS: usize = 4_000;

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
        if let Some(epochs) = problem.choices.epochs {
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
#[derive(Clone)]
struct Standing {
    score: Score,
    below: usize,
    members: Option<Members>,
    /// What its last rung gained over the best before that.
    gain: Score,
    climbing: bool,
}

/// Mean held-out losses, in nats.
#[derive(Clone, Copy)]
struct Score {
    /// Of the whole distribution, by which networks are compared.
    whole: f64,
    /// Of the mean alone, which is all that other learners give.
    mean: f64,
}

/// The best of `candidates`, of which an earlier one wins a tie, with the members that showed it to be so.
pub(super) fn search(
    problem: &Problem,
    folds: &Folds,
    candidates: &[Candidate],
    rivals: &[Trained],
    runner: &Runner,
) -> Result<Members> {
    let classes = problem.has_classes();
    let scorers = folds.scorers(if classes { SCORING_LABELS } else { SCORING_NUMBERS });
    let (assignments, sets) = (folds.assignments(0..scorers), folds.held_out_sets(scorers, MOST_SCORED_ROWS));
    // A longer or later plan must win by about the noise in the difference of two mean losses. A density
    // fitted to very few rows flatters itself, and needs more.
    let scored = rows_of(&sets).len() as f64;
    let noise = scored.sqrt().recip();
    let margin = noise * if classes { 0.1 } else { 0.1 + 2.0 * noise };
    let lead = margin.max(CONVINCING_NATS / scored);
    let rivals =
        rivals.iter().map(|rival| score(problem, &sets, |who, rows| rival.predict(who, rows), runner));
    let rival =
        rivals.collect::<Result<Vec<_>>>()?.iter().fold(f64::INFINITY, |least, score| least.min(score.mean));

    let height = candidates.iter().map(|candidate| candidate.ladder.len()).max().unwrap_or(1);
    let (job, inner) = (runner.job("choosing the network", height as u64), runner.silent());
    let unknown = Score { whole: f64::INFINITY, mean: f64::INFINITY };
    let mut standings =
        vec![
            Standing { score: unknown, below: 0, members: None, gain: unknown, climbing: true };
            candidates.len()
        ];
    // A nat is worth more beside a small loss.
    let unit = |standing: &Standing| if classes { standing.score.mean } else { 1.0 };
    // Whether a costly rung could matter to the stack: the last one must have gained well, and one more such gain
    // must bring the network near its rivals.
    let is_promising = |standing: &Standing| {
        let Standing { score, gain, .. } = standing;
        gain.whole > NOTABLE * unit(standing)
            && score.mean - gain.mean.max(0.0) * GAINS_TO_COME < rival + NOTABLE * unit(standing)
    };
    let is_costly = |plan: &Plan| plan.is_costly(problem.data.rows());
    for below in (0..if height * candidates.len() > 1 { height } else { 0 }).rev() {
        // The next rung gains about half of what the last did.
        let hope = |standing: &Standing| standing.score.whole - standing.gain.whole.clamp(0.0, 1.0) / 2.0;
        let mut hopes = Vec::from_iter(standings.iter().filter(|one| one.climbing).map(hope));
        hopes.sort_by(f64::total_cmp);
        for (candidate, standing) in candidates.iter().zip(&mut standings).filter(|(_, one)| one.climbing) {
            // The top rung costs more than all the others, and is taken on trust by a plan that is still improving.
            let Some(plan) = candidate.plan(below).filter(|_| below > 0 || candidate.ladder.len() == 1)
            else {
                continue;
            };
            if is_costly(&plan)
                && standing.gain.whole.is_finite()
                && !(hope(standing) <= hopes[0] && is_promising(standing))
            {
                standing.climbing = false;
                continue;
            }
            let (length, mut members) = (plan.recipe.steps(candidate.rows), Members::new(plan, Vec::new()));
            let now = match members.train(problem, &assignments, &inner) {
                // A longer run has a gentler start, so a plan that has never yet converged may try again.
                Err(Error::Diverged(_)) => {
                    standing.climbing = standing.members.is_none();
                    continue;
                }
                trained => trained
                    .and_then(|()| score(problem, &sets, |who, rows| members.predict(who, rows), runner))?,
            };
            standing.gain =
                Score { whole: standing.score.whole - now.whole, mean: standing.score.mean - now.mean };
            let gain = standing.gain.whole;
            standing.climbing = gain > -margin;
            // A classifier's longer run wins a tie: its faults are noise, and all the members together average away
            // more of that than the scorers do.
            if gain > margin || (classes && standing.climbing) {
                standing.climbing = gain > margin || length < SETTLED_STEPS;
                standing.score = Score { whole: standing.score.whole.min(now.whole), ..now };
                (standing.below, standing.members) = (below, Some(members));
            }
        }
        let best = standings.iter().map(|standing| standing.score.whole).fold(f64::INFINITY, f64::min);
        for Standing { score, gain, climbing, .. } in &mut standings {
            *climbing &= score.whole.is_infinite() || score.whole - gain.whole.max(0.0) <= best + margin;
        }
        job.advance(1)?;
    }
    let entrants = standings.into_iter().zip(candidates);
    let winner = entrants
        .reduce(|best, next| if next.0.score.whole < best.0.score.whole - lead { next } else { best });
    let members = winner.and_then(|(standing, candidate)| {
        let top = candidate.plan(0)?;
        let worth = if problem.data.rows() < MANY_ROWS && is_costly(&top) {
            is_promising(&standing)
        } else if is_costly(&top) {
            standing.gain.whole > DECISIVE * unit(&standing)
                && standing.score.mean < rival - DECISIVE * unit(&standing)
        } else {
            standing.gain.whole > WORTH_A_RUNG
        };
        standing.members.filter(|_| standing.below != 1 || !worth).or(Some(Members::new(top, Vec::new())))
    });
    members.ok_or_else(|| Error::Setting("there is no network to choose from".into()))
}

/// The mean loss of the rows of `sets` under the members that left them out.
fn score(
    problem: &Problem,
    sets: &[HeldOutSet],
    predict: impl Fn(&[usize], &Features) -> Vec<Array2<f64>> + Sync,
    runner: &Runner,
) -> Result<Score> {
    let (targets, rows) = (problem.data.targets.outputs(), rows_of(sets));
    let parts = runner.map(sets.len(), |set| {
        let each = predict(&sets[set].members, &problem.data.features.select(&sets[set].rows));
        let mean = each[1..].iter().fold(each[0].clone(), |sum, one| sum + one) / each.len() as f64;
        if problem.has_classes() {
            return Ok(Raw::probabilities(mean));
        }
        let number = |(row, at)| RawNumber {
            noise: mean.get((row, targets + at)).map_or(1.0, |&noise| noise),
            ..RawNumber::point(mean[[row, at]])
        };
        Ok(Raw::numbers(Array2::from_shape_fn((mean.nrows(), targets), number), |_| 0.0))
    })?;
    let raw = Raw::concatenate(parts)?;
    let whole = problem.held_out_loss(&raw, &rows);
    let squares = raw
        .mean()
        .indexed_iter()
        .map(|((at, target), mean)| (problem.data.targets.at(rows[at], target) - mean).powi(2))
        .sum::<f64>();
    Ok(Score {
        whole,
        mean: if problem.has_classes() { whole } else { 0.5 * (squares / rows.len() as f64).ln() },
    })
}
