//! The response of a regressor that stopped early, from retrainings that the fit has already made.
//!
//! The marginal likelihood takes training to have converged. After an early stop it overstates the response, and
//! noise then passes for ignorance. But each row is learned by some members and left out by others, and the two
//! groups' predictions there differ by the real gain κ times the residual of those that left it out.

use igmc_nn::curvature::Spectrum;
use igmc_nn::{Masks, gaussian_scale};
use ndarray::Array1;

use super::numbers::leverages;
use crate::data::Targets;
use crate::methods::Linearised;
use crate::training::{Folds, Members, Problem, outputs_of, thinned};
use crate::{Result, Runner};

const MOST_ROWS_PER_SET: usize = 256;
/// The most by which the precision is raised.
const MOST_FACTOR: f64 = 64.0;
/// A claim this small takes little from the noise, and is kept for the doubt that it gives in gaps.
const HARMLESS_GAIN: f64 = 0.1;

/// The least precision from `likeliest` up under which the first member's `spectrum` claims no more gain than
/// the members show.
pub(in crate::methods) fn restrained_precision(
    problem: &Problem,
    members: &Members,
    folds: &Folds,
    spectrum: &Spectrum,
    likeliest: f64,
    runner: &Runner,
) -> Result<f64> {
    let Some(most) = most_gain(problem, members, folds, runner)? else { return Ok(likeliest) };
    let most = most.max(HARMLESS_GAIN);
    let inputs = problem.data.features.select(&thinned(&folds.held_out_rows(0), MOST_ROWS_PER_SET));
    let claims_more = |precision: f64| -> Result<bool> {
        let alone = Linearised::first_alone(members, spectrum, precision, runner)?;
        let said = leverages(&alone, &[0], inputs.values());
        Ok(said.iter().map(|&(.., leverage)| leverage / (1.0 + leverage)).sum::<f64>()
            > most * said.len() as f64)
    };
    if !claims_more(likeliest)? {
        return Ok(likeliest);
    }
    let (mut low, mut high) = (likeliest, MOST_FACTOR * likeliest);
    for _ in 0..5 {
        let middle = (low * high).sqrt();
        *(if claims_more(middle)? { &mut low } else { &mut high }) = middle;
    }
    Ok(low)
}

/// The slope of the moves on the residuals plus two standard errors, if any row is both learned and left out.
fn most_gain(problem: &Problem, members: &Members, folds: &Folds, runner: &Runner) -> Result<Option<f64>> {
    let Targets::Values { values, columns } = &problem.data.targets else { return Ok(None) };
    let mut sets = folds.held_out_sets(folds.members());
    sets.retain(|(judges, _)| judges.len() < folds.members());
    let pairs = runner.map(sets.len(), |set| {
        let (judges, rows) = (&sets[set].0, thinned(&sets[set].1, MOST_ROWS_PER_SET));
        let inputs = rows.iter().map(|&row| problem.data.features.row(row));
        let mean_outputs = |judging: bool| {
            let group = (0..folds.members()).filter(|member| judges.contains(member) == judging);
            let each = group
                .clone()
                .map(|at| Array1::from(outputs_of(&members.weights()[at], inputs.clone(), Masks::Off)));
            each.reduce(|sum, one| sum + one).unwrap_or_default() / group.count() as f32
        };
        let (without, with) = (mean_outputs(true), mean_outputs(false));
        let cells = (0..rows.len()).flat_map(|place| (0..*columns).map(move |target| (place, target)));
        Ok(Vec::from_iter(cells.map(|(place, target)| {
            let at = 2 * columns * place + target;
            let residual = values[rows[place] * columns + target] - f64::from(without[at]);
            // In this unit no row counts for more than 1, however heavy the tails.
            let unit = residual.hypot(f64::from(gaussian_scale(without[at + columns])));
            (residual / unit, f64::from(with[at] - without[at]) / unit)
        })))
    })?;
    let pairs = pairs.concat();
    let squares: f64 = pairs.iter().map(|(residual, _)| residual * residual).sum();
    let slope = pairs.iter().map(|(residual, moved)| residual * moved).sum::<f64>() / squares;
    let scatter: f64 =
        pairs.iter().map(|(residual, moved)| (residual * (moved - slope * residual)).powi(2)).sum();
    Ok(Some(slope + 2.0 * scatter.sqrt() / squares).filter(|gain| gain.is_finite()))
}
