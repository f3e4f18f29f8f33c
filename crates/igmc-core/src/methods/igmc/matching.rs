//! The response of a classifier that Adam trained, from a few real retrainings.
//!
//! No formula is enough here. The marginal likelihood overstates the response tenfold after early stopping, and a
//! flow at Adam's mean step size is out by up to ten times either way, since Adam learns features. So the first
//! member is retrained with contrasting labels on hybrids of rows that it left out, and the ridge is matched.

use igmc_nn::curvature::Spectrum;
use igmc_nn::{Reach, Rule};
use ndarray::{Array1, Array2};
use rand::RngExt;

use super::classes::probabilities_of;
use super::contrast::{Contrast, contrasts};
use crate::data::{Dataset, Features, Targets};
use crate::methods::Linearised;
use crate::random::stream;
use crate::training::{Folds, Members, Plan, Problem, thinned};
use crate::{Result, Runner};

/// The most multiplications in a training's forward passes; a costlier one keeps the guess.
const MOST_WORK: f64 = 1e11;
/// The multiplications in all the trainings of one side, up to which further trials cost next to nothing.
const CHEAP_WORK: f64 = 4e9;
const FEWEST_TRIALS: usize = 16;
const MOST_TRIALS: usize = 48;
const MOST_CANDIDATES: usize = 2_000;
/// The precisions tried are the guess times 3 to these powers.
const POWERS: [i32; 9] = [-3, -2, -1, 0, 1, 2, 3, 4, 5];

/// The deviation, in those powers, of a precision that may be out by a factor of ten or more.
const LOOSE: f64 = 1.5;

/// What is believed of the precision before the trials. It decides where they cannot tell precisions apart.
#[derive(Clone, Copy)]
pub(in crate::methods) struct Guess {
    pub precision: f64,
    /// Its deviation downward, as a power of 3. Upward it is always [`LOOSE`], since training may stop early.
    pub deviation: f64,
}

impl Guess {
    /// The precision of a prior that training itself used, if it did. Dropout is a second penalty on the weights,
    /// and against real chains on a dozen tables it about doubled the first.
    pub fn from_prior(plan: &Plan, rows: usize) -> Option<Self> {
        let dropping = plan.network.has_dropout();
        let precision = f64::from(plan.recipe.weight_decay) * rows as f64 * if dropping { 2.0 } else { 1.0 };
        matches!(plan.recipe.rule, Rule::Adam { .. }).then_some(Self { precision, deviation: 0.3 })
    }

    /// A precision that may be far out either way.
    pub fn loose(precision: f64) -> Self {
        Self { precision, deviation: LOOSE }
    }
}

/// How much more a classifier's member responds than a network that has learned every row, as a chain's has.
///
/// A prior in the mean loss resists a label in proportion to the rows. Where the length of training is all
/// that resists it, a label is seen once an epoch however many rows there are.
pub(crate) fn member_factor(plan: &Plan, folds: &Folds) -> f64 {
    if lacks_prior(plan) { 1.0 } else { folds.learned_share().recip() }
}

fn lacks_prior(plan: &Plan) -> bool {
    matches!(plan.recipe.rule, Rule::AdamW { .. })
}

/// The ridge under which the first member's `spectrum` gives the response that real retraining shows.
pub(in crate::methods) fn matched_precision(
    problem: &Problem,
    members: &Members,
    folds: &Folds,
    spectrum: &Spectrum,
    guess: Guess,
    runner: &Runner,
) -> Result<f64> {
    let (plan, rows) = (members.plan(), problem.data.rows());
    if plan.work(rows) > MOST_WORK {
        return Ok(guess.precision);
    }
    // The rows of one retraining are too few, beside the data, to disturb one another much.
    let shared = (rows / 80).clamp(2, 48);
    let held_out = folds.held_out_rows(0);
    let cheap = ((CHEAP_WORK / plan.work(rows)) as usize).min(held_out.len() / 4);
    let pairs_for = |trials: usize| trials.div_ceil(shared).min(trials / 4);
    let pairs = cheap.clamp(pairs_for(FEWEST_TRIALS), pairs_for(MOST_TRIALS));
    let problem = &with_hybrids(problem, &held_out)?;
    let asked = from_doubtful_to_sure(problem, members, &held_out, pairs * shared);
    if asked.len() < 2 * pairs {
        return Ok(guess.precision);
    }
    let inputs = problem.data.features.select(&asked);
    let claims = runner.map(POWERS.len(), |index| {
        let precision = guess.precision * 3f64.powi(POWERS[index]);
        let alone = Linearised::first_alone(members, spectrum, precision, runner)?;
        Ok(contrasts(&alone, 0, inputs.values(), &problem.target_scale))
    })?;
    let observed = observe(problem, plan, folds, &asked, &claims[0], pairs, runner)?;

    let factor = member_factor(plan, folds);
    let excess = |claims: &Vec<Contrast>| {
        Array1::from_iter(claims.iter().map(|one| one.predicted(factor))) - &observed
    };
    let (excesses, count) = (Vec::from_iter(claims.iter().map(excess)), asked.len() as f64);
    // The linearisation has an error of its own, besides the noise of the trials.
    let noise = excesses.iter().map(|excess| excess.var(1.0) / count).fold(f64::INFINITY, f64::min)
        + (0.003 + 0.05 * observed.sum().abs() / count).powi(2);
    let costs = excesses.windows(2).zip(POWERS).flat_map(|(ends, start)| {
        (0..=16).map(move |step| {
            let (share, [low, high]) = (f64::from(step) / 16.0, [ends[0].sum(), ends[1].sum()]);
            let (power, excess) = (f64::from(start) + share, (low + share * (high - low)) / count);
            let deviation = if power < 0.0 { guess.deviation } else { LOOSE };
            (power, excess * excess / noise + (power / deviation).powi(2))
        })
    });
    let power = costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(power, _)| power);
    Ok(guess.precision * 3f64.powf(power))
}

/// The problem with each of `rows` taking most of its inputs from two others of them.
///
/// The ridge governs rows that the data does not pin down. Matched on ordinary rows, whose neighbours resist a
/// label more than the curvature says, it would understate the response at unfamiliar ones.
fn with_hybrids(problem: &Problem, rows: &[usize]) -> Result<Problem> {
    let (Dataset { features, targets, weights, .. }, settings) = (&problem.data, &problem.settings);
    let (mut values, mut generator) = (features.values().to_vec(), stream(settings.seed, "hybrids", 0));
    for &row in rows.iter().chain(rows) {
        let donor = features.row(rows[generator.random_range(0..rows.len() as u64) as usize]);
        let inputs = values[row * donor.len()..].iter_mut().zip(donor);
        inputs.filter(|_| generator.random()).for_each(|(input, given)| *input = *given);
    }
    let data = Dataset::new(Features::new(features.shape(), values)?, targets.clone());
    Ok(Problem::scaled(Dataset { weights: weights.clone(), ..data }, settings, problem.target_scale.clone()))
}

/// Up to `count` of `rows`, mostly from the doubtful end of the first member's ranking.
///
/// The surest quarter is left out, or half if no prior pulls training to a minimum. A short training cannot turn
/// such a row as a minimum would, so matching there would understate the response where it is read, at rows in doubt.
fn from_doubtful_to_sure(problem: &Problem, members: &Members, rows: &[usize], count: usize) -> Vec<usize> {
    let rows = thinned(rows, MOST_CANDIDATES);
    let probabilities = probabilities_of(&members.weights()[0], problem.data.features.select(&rows).values());
    let mut ranked = Vec::from_iter(probabilities.outer_iter().map(|row| row.dot(&row)).zip(rows));
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let quarters = if lacks_prior(members.plan()) { 2 } else { 3 };
    ranked.truncate((ranked.len() * quarters / 4).max(count.min(8)));
    let count = count.min(ranked.len());
    (0..count).map(|place| ranked[place + (ranked.len() - count) * place.pow(3) / count.pow(3)].1).collect()
}

/// The real response at each of the rows `asked`, which are dealt among `pairs` pairs of retrainings.
fn observe(
    problem: &Problem,
    plan: &Plan,
    folds: &Folds,
    asked: &[usize],
    contrasts: &[Contrast],
    pairs: usize,
    runner: &Runner,
) -> Result<Array1<f64>> {
    let (seed, inputs) = (problem.settings.seed, problem.data.features.select(asked));
    let mut generator = stream(seed, "matching", 0);
    let sides = Vec::from_iter(asked.iter().map(|_| usize::from(generator.random::<bool>())));
    let steps = plan.recipe.steps(folds.training_rows(0).len() + asked.len() / pairs);
    let job = runner.job("measuring the response", (2 * pairs * steps) as u64);
    let outcomes: Vec<Array2<f64>> = runner.map(2 * pairs, |run| {
        let (mut data, mut rows) = (problem.data.clone(), folds.training_rows(0));
        for trial in (run / 2..asked.len()).step_by(pairs) {
            if let (Targets::Classes { labels, .. }, Contrast::Classes { labels: both, .. }) =
                (&mut data.targets, &contrasts[trial])
            {
                labels[asked[trial]] = both[sides[trial] ^ (run % 2)] as u32;
            }
            data.weights.iter_mut().for_each(|weights| weights[asked[trial]] = 1.0);
            rows.push(asked[trial]);
        }
        let relabelled = Problem::scaled(data, &problem.settings, problem.target_scale.clone());
        let parameters = plan.train(&relabelled, rows, Plan::member_seed(seed, 0), &job)?;
        Ok(probabilities_of(&plan.network.weights(&parameters, Reach::Outputs), inputs.values()))
    })?;
    let response = |(trial, &side): (usize, &usize)| {
        contrasts[trial].observed([side, side ^ 1].map(|run| outcomes[2 * (trial % pairs) + run].row(trial)))
    };
    Ok(sides.iter().enumerate().map(response).collect())
}
