//! The fits behind a method that keeps a single posterior: pilots, which leave rows out, and the final one.

use super::averaged::Averaged;
use crate::folds::{Assignment, Folds};
use crate::learners::network::{Members, Plan};
use crate::problem::Problem;
use crate::random::derive_seed;
use crate::{Error, Result, Runner};

/// Pilots are added until they hold out about this many rows.
const ENOUGH_HELD_OUT: usize = 400;
/// From this many rows on, the held-out ones add too little to be worth another fit.
const PLENTY_OF_ROWS: usize = 20_000;

/// Which rows each fit learns from.
pub(super) struct Rounds {
    /// One member for each pilot.
    pub folds: Folds,
    /// Each pilot's held-out rows. A preset has no pilots.
    pub held_out: Vec<Vec<usize>>,
    /// Each fit's rows, pilots first. The last fit is the one to keep, and may itself be a pilot.
    pub training: Vec<Vec<usize>>,
}

impl Rounds {
    pub fn new(problem: &Problem, most_pilots: usize) -> Result<Self> {
        let rows = problem.data.rows();
        let most_pilots = if problem.is_image() { most_pilots.min(2) } else { most_pilots };
        let folds = Folds::for_problem(problem, (6 * ENOUGH_HELD_OUT).div_ceil(rows).min(most_pilots))?;
        let sets = folds.held_out_sets(folds.members(), usize::MAX).into_iter();
        let held_out: Vec<_> = sets.map(|set| set.rows).collect();
        let mut training: Vec<_> = (0..held_out.len()).map(|pilot| folds.training_rows(pilot)).collect();
        // A fold of large groups, or the latest sixth of a series, is too much to give up at any size.
        let spare = rows >= PLENTY_OF_ROWS && matches!(&held_out[..], [only] if 8 * only.len() <= rows);
        if !spare || matches!(problem.data.dependence, crate::data::Dependence::Time(_)) {
            training.push((0..rows).collect());
        }
        Ok(Self { folds, held_out, training })
    }

    /// `members` networks for every fit.
    pub fn train(
        &self,
        problem: &Problem,
        plan: &Plan,
        members: usize,
        runner: &Runner,
    ) -> Result<Vec<Members>> {
        train(problem, plan, &self.training, members, "training", runner)
    }

    /// The rung of a ladder of settings with the least held-out loss, found by walking downhill from `start`.
    pub fn choose(
        &self,
        problem: &Problem,
        plans: &[Plan],
        start: usize,
        average: impl Fn(Members) -> Averaged,
        runner: &Runner,
    ) -> Result<usize> {
        let loss = |rung: usize| {
            let mut plan = plans[rung].clone();
            if problem.is_image() {
                plan.recipe.epochs = plan.recipe.epochs.div_ceil(3);
            }
            match train(problem, &plan, &self.training[..self.held_out.len()], 1, "trying a setting", runner)
            {
                Err(Error::Diverged(_)) => Ok(f64::INFINITY),
                pilots => Averaged::held_out_loss(
                    problem,
                    self,
                    &Vec::from_iter(pilots?.into_iter().map(&average)),
                    runner,
                ),
            }
        };
        let (mut best, mut least) = (start, loss(start)?);
        for direction in [1, -1] {
            while let Some(next) = best.checked_add_signed(direction).filter(|&next| next < plans.len()) {
                match loss(next)? {
                    lower if lower < least => (best, least) = (next, lower),
                    _ => break,
                }
            }
            if best != start {
                break;
            }
        }
        Ok(best)
    }
}

fn train(
    problem: &Problem,
    plan: &Plan,
    sets: &[Vec<usize>],
    members: usize,
    label: &str,
    runner: &Runner,
) -> Result<Vec<Members>> {
    let job =
        runner.job(label, sets.iter().map(|rows| (members * plan.recipe.steps(rows.len())) as u64).sum());
    let trained = runner.map(sets.len() * members, |index| {
        let seed = derive_seed(problem.choices.seed, "member", index as u64);
        plan.train(problem, Assignment { rows: sets[index / members].clone(), seed }, &job)
    })?;
    Ok(trained.chunks(members).map(|parameters| Members::new(plan.clone(), parameters.to_vec())).collect())
}
