//! Paired retrainings of a classifier, for where its members show their response too noisily.
//!
//! Members differ in their seeds as well as their rows, and beside a small response that is most of the difference.
//! Two trainings from one seed that differ in one label show the response alone.

use ndarray::Array2;

use super::contrast::{self, Contrast};
use super::igmc::Igmc;
use crate::data::Targets;
use crate::folds::{Assignment, Folds};
use crate::optimise::positive_root;
use crate::problem::Problem;
use crate::{Result, Runner};

const PAIRS: usize = 8;

/// One member, a row that it left out, and its real response there.
pub(super) struct Trial {
    member: usize,
    row: usize,
    observed: f64,
}

fn claims(problem: &Problem, igmc: &Igmc, member: usize, rows: &[usize]) -> Vec<Contrast> {
    let rows = problem.data.features.select(rows);
    contrast::contrasts(igmc, member, &rows, &problem.target_scale, &Array2::zeros((0, 0)))
}

/// Retrains at the held-out rows whose response depends most on the curvature.
pub(super) fn trials(problem: &Problem, igmc: &Igmc, folds: &Folds, runner: &Runner) -> Result<Vec<Trial>> {
    let members = igmc.curvature.as_ref().map_or(1, |known| known.covariances.len());
    let (mut chosen, telling) = (Vec::new(), |one: &Contrast| one.predicted(2.0) - one.predicted(0.5));
    for member in 0..members {
        let rows = folds.held_out_rows(member);
        let mut ranked = Vec::from_iter(claims(problem, igmc, member, &rows).into_iter().zip(rows));
        ranked.sort_by_cached_key(|(claim, _)| (-1e9 * telling(claim)) as i64);
        chosen.extend(ranked.into_iter().take(PAIRS.div_ceil(members)).map(|one| (member, one)));
    }
    let after = runner.map(2 * chosen.len(), |index| {
        let (member, (claim, row)) = &chosen[index / 2];
        let mut data = problem.data.select(&[folds.training_rows(*member), vec![*row]].concat());
        let (last, taught) = (data.rows() - 1, contrast::targets([(claim, index % 2)].into_iter()));
        if let (Targets::Classes { labels, .. }, Targets::Classes { labels: taught, .. }) =
            (&mut data.targets, taught)
        {
            labels[last] = taught[0];
        }
        let lesson = Problem::scaled(data, &problem.choices, problem.target_scale.clone());
        let assignment = Assignment { rows: (0..=last).collect(), seed: folds.seed(*member) };
        let retrained = igmc.stack.retrained(&lesson, &[assignment], &runner.silent())?;
        Ok(retrained.pooled(&[0], &problem.data.features.select(&[*row])).mean)
    })?;
    let trial = |((member, (claim, row)), after): ((_, (Contrast, _)), &[Array2<f64>])| Trial {
        member,
        row,
        observed: claim.observed([after[0].row(0), after[1].row(0)]),
    };
    Ok(chosen.into_iter().zip(after.chunks(2)).map(trial).collect())
}

/// The factor on the curvature of `igmc` under which it predicts the mean response of the `trials`.
pub(super) fn matching_factor(problem: &Problem, igmc: &Igmc, trials: &[Trial]) -> f64 {
    let claims = Vec::from_iter(trials.iter().flat_map(|one| claims(problem, igmc, one.member, &[one.row])));
    positive_root([1e-3, 1e3], 12, |factor| {
        claims.iter().zip(trials).map(|(claim, trial)| claim.predicted(factor) - trial.observed).sum()
    })
}
