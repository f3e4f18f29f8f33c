//! What a stack's members show of it. Each row is learned by some of them and left out by others, so they are
//! retrainings that have already been paid for.

use ndarray::{Array2, Axis};

use crate::calibrate::Refits;
use crate::data::{Features, Targets, thinned};
use crate::folds::{Assignment, Folds, HeldOutSet, rows_of};
use crate::learners::network::classes::{followed, led_by, locals};
use crate::learners::network::urn::{Outcomes, only};
use crate::learners::network::{Curvature, Linearised, Members, Spectra, numbers};
use crate::likelihood::Sharpness;
use crate::optimise::positive_root;
use crate::problem::Problem;
use crate::response::{Move, response};
use crate::stack::{Stack, joined, out_of_fold};
use crate::{Result, Runner};

/// The held-out rows that are enough to measure a response and a learning curve by. Each member that leaves some of
/// them out costs two fits to half of its rows.
const ENOUGH_ROWS: usize = 1_500;
const MOST_ROWS: usize = 4_000;
/// A factor on the response that is nearer to 1 than this is within the noise of measuring it.
const CLOSE_ENOUGH: f64 = 0.75;

/// Two halves of what each of the first members learns, and rows that those members leave out and another of the
/// first `complete` learns.
pub(crate) fn refit_plan(folds: &Folds, complete: usize) -> Option<(Vec<Assignment>, Vec<HeldOutSet>)> {
    let count = ENOUGH_ROWS.div_ceil(folds.held_out_rows(0).len().max(1)).min(folds.covering());
    let halves = (0..count).map(|member| folds.halves(member)).collect::<Option<Vec<_>>>()?;
    let mut sets = folds.held_out_sets(folds.members(), usize::MAX);
    sets.retain(|set| set.members[0] < count && (0..complete).any(|member| !set.members.contains(&member)));
    let most = MOST_ROWS.div_ceil(sets.len().max(1));
    sets.iter_mut().for_each(|set| set.rows = thinned(&set.rows, most));
    (!sets.is_empty()).then(|| (halves.into_flattened(), sets))
}

/// Predictions by fits to different parts of the data, and the rows that they are of. There are none if no member
/// learns what another leaves out.
pub(super) fn refits(
    problem: &Problem,
    stack: &Stack,
    folds: &Folds,
    runner: &Runner,
) -> Result<Option<(Refits, Vec<HeldOutSet>)>> {
    let Some((halves, sets)) = refit_plan(folds, stack.complete_members()) else { return Ok(None) };
    let learners = |who: &[usize]| Vec::from_iter((0..stack.members).filter(|member| !who.contains(member)));
    let halved = stack.retrained(problem, &halves, runner)?;
    let by = |stack: &Stack, choose: &(dyn Fn(&[usize]) -> Vec<usize> + Sync)| {
        out_of_fold(
            problem,
            &sets,
            |who: &[usize], rows: &Features| stack.pooled(&choose(who), rows).mean,
            runner,
        )
    };
    let refits = Refits {
        truth: problem.data.targets.select(&rows_of(&sets)),
        held_out: by(stack, &<[usize]>::to_vec)?,
        learned: by(stack, &learners)?,
        member: by(stack, &|who| vec![who[0]])?,
        halves: [by(&halved, &|who| vec![2 * who[0]])?, by(&halved, &|who| vec![2 * who[0] + 1])?],
    };
    Ok(Some((refits, sets)))
}

/// Makes the closed form, taught the held-out rows of `sets`, respond as the stack's members were `observed` to.
pub(super) struct Matching<'a> {
    pub problem: &'a Problem,
    pub members: &'a Members,
    pub refits: &'a Refits,
    pub sets: &'a [HeldOutSet],
    pub observed: f64,
}

/// The marginal likelihood takes training to have converged. A network that `leads` the stack and responds less
/// than that has stopped early, which acts as a stiffer ridge. Whatever difference is left becomes a factor.
pub(super) fn matched(
    mut spectra: Spectra,
    leads: bool,
    runner: &Runner,
    mut factor_of: impl FnMut(&Curvature) -> Result<f64>,
) -> Result<Curvature> {
    const MOST_ROUNDS: usize = 2;
    let mut rounds = if leads { MOST_ROUNDS } else { 0 };
    loop {
        let curvature = spectra.filtered(runner)?;
        let factor = factor_of(&curvature)?;
        if rounds == 0 || factor > CLOSE_ENOUGH {
            return Ok(Curvature { factor, ..curvature });
        }
        spectra.stiffen(factor.recip());
        rounds -= 1;
    }
}

impl Matching<'_> {
    pub fn factor(&self, curvature: &Curvature, runner: &Runner) -> Result<f64> {
        let linearised = &Linearised { members: self.members, curvature };
        let &Self { problem, refits, sets, observed, .. } = self;
        let matching =
            |moves: &dyn Fn(f64) -> f64| positive_root([1e-6, 1e3], 12, |factor| moves(factor) - observed);
        let Targets::Classes { labels, .. } = &refits.truth else {
            let leverages = |who: &[usize], rows: &Features| {
                numbers::leverages(linearised, who[0], rows.values()).map(|said| said.leverage)
            };
            let leverages = out_of_fold(problem, sets, leverages, runner)?;
            return Ok(matching(&|factor| {
                response(leverages.indexed_iter().map(|((row, target), leverage)| {
                    let taught = refits.truth.at(row, target) - refits.held_out[[row, target]];
                    Move { taught, predicted: taught * (1.0 - (1.0 + factor * leverage).recip()) }
                }))
            }));
        };
        let locals = runner.map(sets.len(), |set| {
            let (first, rows) = (rows_of(&sets[..set]).len(), problem.data.features.select(&sets[set].rows));
            let leaders = (first..first + rows.rows())
                .map(|row| led_by(labels[row], refits.held_out.row(row), followed(linearised)));
            Ok(locals(linearised, &sets[set].members[..1], rows.values(), &Vec::from_iter(leaders)))
        })?;
        // A row that the member already gets right teaches it nothing, and takes as long as any other.
        let before = locals.iter().flatten().map(|local| (local, local.after(&Outcomes::default())));
        let before = Vec::from_iter(before.filter(|(_, before)| before[0] < 0.98));
        Ok(matching(&|factor| {
            response(before.iter().flat_map(|(local, before)| {
                let (after, label) = (local.scaled(factor).after(&only(0, 1.0)), only(0, 1.0));
                (0..local.outcomes)
                    .map(move |at| Move { taught: label[at] - before[at], predicted: after[at] - before[at] })
            }))
        }))
    }
}

/// Per target, the squared error of the mean of all the `members` as a share of that of the held-out `means`.
///
/// Of the variance `within` one member, the mean of j keeps 1/j. And most of all the members have learned the fold
/// that those j lack, which saves up to that variance once more.
pub(crate) fn error_ratios(
    problem: &Problem,
    means: &Array2<f64>,
    within: &[Array2<f64>],
    sets: &[HeldOutSet],
    members: usize,
) -> Vec<f64> {
    let Targets::Values { values, .. } = problem.data.targets.select(&rows_of(sets)) else {
        return Vec::new();
    };
    let saved = within.iter().zip(sets).map(|(within, set)| {
        let (few, all) = (set.members.len() as f64, members as f64);
        within * (1.0 / few - 1.0 / all + 1.0 - few / all)
    });
    let errors =
        (Array2::from_shape_vec(means.dim(), values).expect("each row has each target") - means).pow2();
    let shares = joined(&Vec::from_iter(saved)).sum_axis(Axis(0)) / errors.sum_axis(Axis(0));
    // No mean of fits to the same data is believed to halve the error.
    shares.iter().map(|share| (1.0 - share).max(0.5)).collect()
}

/// How much sharper the mean of all the members may be than the held-out `means` of two. Averaging removes
/// overconfidence as one over the number averaged, so one member and two show where that leads.
pub(super) fn sharpening(
    problem: &Problem,
    stack: &Stack,
    means: &Array2<f64>,
    sets: &[HeldOutSet],
    runner: &Runner,
) -> Result<f64> {
    let rows = rows_of(sets);
    let Targets::Classes { labels, .. } = problem.data.targets.select(&rows) else { return Ok(1.0) };
    if sets.iter().any(|set| set.members.len() != 2) {
        return Ok(1.0);
    }
    let alone = out_of_fold(problem, sets, |who, rows| stack.pooled(&who[..1], rows).mean, runner)?;
    let [one, two] = [&alone, means]
        .map(|means| Sharpness::fit(means.view(), &labels, &problem.scoring_weights(&rows)).0.0);
    Ok((two / one).max(1.0).powf(1.0 - 2.0 / stack.members as f64))
}
