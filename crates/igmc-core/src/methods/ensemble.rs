//! A deep ensemble (Lakshminarayanan, Pritzel and Blundell 2017): networks that differ only in their seeds.

use super::rounds::Rounds;
use super::settings::FitSettings;
use super::{Averaged, Fit, plans};
use crate::problem::Problem;
use crate::{Result, Runner};

pub(super) fn fit(problem: &Problem, _: &FitSettings, runner: &Runner) -> Result<Fit<Averaged>> {
    let count = problem.choices.members.unwrap_or(if problem.is_image() { 4 } else { 5 });
    let rounds = Rounds::new(problem, if problem.is_image() { 1 } else { 3 })?;
    let ensembles = rounds.train(problem, &plans::usual(problem, runner)?, count, runner)?;
    let fits = ensembles.into_iter().map(|members| Averaged::new(members).noting("members", count));
    Averaged::kept(problem, &rounds, fits.collect(), runner)
}
