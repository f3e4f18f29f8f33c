//! A check of the closed form against a few real retrainings.
//!
//! A trial adds a query to a member's training rows twice, with two contrasting targets, and trains from the
//! member's own seed each time. The two runs see the same batches, so most of the noise of training cancels.
//! The response is the difference of the two predictions as a share of the difference of the two targets.

use std::collections::HashSet;

use ndarray::{Array1, Array2};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Lesson, ModelLearner};
use crate::data::{Dataset, Features, Targets};
use crate::error::check_range;
use crate::folds::Folds;
use crate::methods::Fitted;
use crate::methods::contrast::{self, Contrast};
use crate::methods::igmc::Igmc;
use crate::methods::settings::FitSettings;
use crate::optimise::positive_root;
use crate::predictor::Predictor;
use crate::problem::Problem;
use crate::random::stream;
use crate::special::StudentT;
use crate::{Error, Result, Runner};

/// The queries from which the trials are chosen; of more, an even sample is taken.
const MOST_CANDIDATES: usize = 1_000;
const MOST_RETRAININGS: usize = 1_000;

/// How to audit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", command(about = None, long_about = None))]
pub struct AuditSettings {
    /// The most retrainings to spend [default: 4 to 24, fewer for a costly model]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub retrainings: Option<usize>,
    /// Audit the model as if its response were this many times as large, to see that the audit can fail
    #[cfg_attr(feature = "cli", arg(long, value_name = "FACTOR", default_value_t = 1.0))]
    pub scale: f64,
    /// Decides which of a pair of retrainings gets which target; the trainings use the model's own seeds
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 0))]
    pub seed: u64,
}

impl Default for AuditSettings {
    fn default() -> Self {
        Self { retrainings: None, scale: 1.0, seed: 0 }
    }
}

/// What an audit found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    /// The mean response according to the closed form, from 0 to 1.
    pub predicted_response: f64,
    /// The mean response to real retraining.
    pub observed_response: f64,
    /// The standard error of their difference; absent after a single trial.
    pub standard_error: Option<f64>,
    /// The mean distance between the two, over the trials.
    pub mean_absolute_error: f64,
    /// The factor on J g(G) Jᵀ that would make the two means equal, held within 1/1024 and 1024.
    pub matching_factor: f64,
    /// The members that were trained.
    pub retrainings: usize,
    /// Whether the verdict is [`Verdict::Agrees`].
    pub agrees: bool,
    /// The conclusion.
    pub verdict: Verdict,
    /// Each comparison.
    pub trials: Vec<Trial>,
}

/// The conclusion of an audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The matching factor is from ½ to 2, and the trials rule out both ¼ and 4.
    Agrees,
    /// The matching factor is outside ½ to 2, and the trials rule out 1.
    Disagrees,
    /// The trials are too few or too noisy to say.
    Inconclusive,
}

/// One member at one query.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The query's row, counted from 0.
    pub row: usize,
    /// The member that was retrained.
    pub member: usize,
    /// The response according to the closed form.
    pub predicted: f64,
    /// The response to real retraining.
    pub observed: f64,
}

/// Two retrainings of one member, and the queries that they share.
struct Pair {
    member: usize,
    rows: Vec<usize>,
    contrasts: Vec<Contrast>,
    /// Per query, which of its two targets the first retraining gets.
    sides: Vec<usize>,
}

fn igmc_of(predictor: &Predictor) -> Result<&Igmc> {
    match &predictor.fitted {
        Fitted::Igmc(igmc) => Ok(igmc),
        _ => Err(Error::Data(
            "only the method igmc predicts a response to new data; fit the model with it".into(),
        )),
    }
}

/// Audits `predictor`, which was fitted to `data` with `fitted_with`, at the queries that test it best.
pub fn audit(
    predictor: &Predictor,
    data: Dataset,
    fitted_with: &FitSettings,
    queries: &Features,
    settings: &AuditSettings,
    runner: &Runner,
) -> Result<Audit> {
    check_range("--retrainings", settings.retrainings.unwrap_or(2), 2..=MOST_RETRAININGS)?;
    if !(1e-6..=1e6).contains(&settings.scale) {
        return Err(Error::Setting(format!("--scale must be from 1e-6 to 1e6, not {}", settings.scale)));
    }
    if queries.rows() == 0 {
        return Err(Error::Data("there are no queries; give at least one row".into()));
    }
    let (members, rows, scale) = (igmc_of(predictor)?.stack.members, data.rows(), settings.scale);
    let folds = Folds::for_problem(&Problem::new(data.clone(), &fitted_with.choices())?, members)?;
    let spacing = queries.rows().div_ceil(MOST_CANDIDATES);
    let candidates = queries.select(&Vec::from_iter((0..queries.rows()).step_by(spacing)));
    let learner = ModelLearner::new(predictor, data, fitted_with, candidates.clone(), runner)?;
    // The trials are those of the model as it is, so that it cannot agree at two scales a factor of 4 apart.
    let unscaled = AuditSettings { scale: 1.0, ..*settings };
    let pairs = choose_pairs(predictor, &candidates, rows, &unscaled, runner)?;

    let (job, inner) = (runner.job("retraining", 2 * pairs.len() as u64), runner.silent());
    let outcomes = runner.map(2 * pairs.len(), |index| {
        let pair = &pairs[index / 2];
        let sides = pair.contrasts.iter().zip(pair.sides.iter().map(|side| side ^ (index % 2)));
        let lesson = Lesson {
            added: pair.rows.clone(),
            targets: contrast::targets(sides),
            asked: 0..0,
            seed: folds.seed(pair.member),
        };
        let outcome = learner.train_on(folds.training_rows(pair.member), &lesson, &pair.rows, &inner)?;
        job.advance(1).map(|()| outcome)
    })?;
    let (mut trials, mut contrasts) = (Vec::new(), Vec::new());
    for (pair, outcomes) in pairs.iter().zip(outcomes.chunks(2)) {
        for (place, (contrast, &side)) in pair.contrasts.iter().zip(&pair.sides).enumerate() {
            trials.push(Trial {
                row: pair.rows[place] * spacing,
                member: pair.member,
                predicted: contrast.predicted(scale),
                observed: contrast.observed([side, side ^ 1].map(|run| outcomes[run].row(place))),
            });
            contrasts.push(contrast);
        }
    }
    let predict = |factor: f64| contrasts.iter().map(|one| one.predicted(factor * scale)).collect();
    Ok(judge(trials, &predict, outcomes.len()))
}

/// Gives each pair of retrainings the queries whose response depends most on the curvature. One that a label
/// cannot move, or that it moves all the way, would agree with any model.
fn choose_pairs(
    predictor: &Predictor,
    queries: &Features,
    rows: usize,
    settings: &AuditSettings,
    runner: &Runner,
) -> Result<Vec<Pair>> {
    let igmc = igmc_of(predictor)?;
    let members = igmc
        .curvature
        .as_ref()
        .map_or(usize::MAX, |known| known.covariances.len())
        .min(igmc.stack.complete_members());
    let affordable = igmc.stack.network().map_or(f64::MAX, |members| 4e11 / members.plan().work(rows));
    let count = settings.retrainings.map_or((affordable as usize).clamp(2, 12), |count| count / 2);
    let noise = predictor.predict(queries, &runner.silent())?.distribution.moments().aleatoric;
    // Queries that share a retraining are too few, beside the data, to disturb one another much.
    let shared = (rows / 200).clamp(1, 32);
    let contrasts = runner.map(members.min(count), |member| {
        Ok(contrast::contrasts(igmc, member, queries, &predictor.target_scale, &noise))
    })?;
    let leverage = |one: &Contrast| one.predicted(2.0 * settings.scale) - one.predicted(0.5 * settings.scale);
    let (mut uses, mut tried) = (vec![0.0; queries.rows()], HashSet::new());
    let (mut pairs, mut generator) = (Vec::new(), stream(settings.seed, "audit", 0));
    for member in (0..members).cycle().take(count) {
        let untried = (0..queries.rows()).filter(|&row| !tried.contains(&(member, row)));
        let mut ranked =
            Vec::from_iter(untried.map(|row| (leverage(&contrasts[member][row]) / (1.0 + uses[row]), row)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let rows: Vec<usize> = ranked.iter().take(shared).map(|&(_, row)| row).collect();
        for &row in &rows {
            uses[row] += 1.0;
            tried.insert((member, row));
        }
        let contrasts = rows.iter().map(|&row| contrasts[member][row].clone()).collect();
        let sides = rows.iter().map(|_| usize::from(generator.random::<bool>())).collect();
        pairs.push(Pair { member, rows, contrasts, sides });
    }
    pairs.retain(|pair| !pair.rows.is_empty());
    Ok(pairs)
}

/// `predict` gives each trial's predicted response under a factor on J g(G) Jᵀ.
fn judge(trials: Vec<Trial>, predict: &dyn Fn(f64) -> Array1<f64>, retrainings: usize) -> Audit {
    let (observed, count) =
        (Array1::from_iter(trials.iter().map(|trial| trial.observed)), trials.len() as f64);
    let excess = |factor: f64| (&observed - &predict(factor)).sum() / count;
    let error = |factor: f64| (count > 1.0).then(|| (&observed - &predict(factor)).std(1.0) / count.sqrt());
    // A one-sided t-test at 5%, of a difference large enough to matter: near 1 the noise vanishes.
    let negligible = 0.02 * observed.sum().abs() / count;
    let ruled_out = |factor: f64| {
        error(factor).is_some_and(|error| {
            excess(factor).abs() > negligible.max(StudentT::new(count - 1.0).quantile(0.95) * error)
        })
    };
    let matching_factor = positive_root([1.0 / 1024.0, 1024.0], 24, |factor| -excess(factor));
    let verdict = match (0.5..2.0).contains(&matching_factor) {
        true if ruled_out(0.25) && ruled_out(4.0) => Verdict::Agrees,
        false if ruled_out(1.0) => Verdict::Disagrees,
        _ => Verdict::Inconclusive,
    };
    Audit {
        predicted_response: predict(1.0).sum() / count,
        observed_response: observed.sum() / count,
        standard_error: error(1.0),
        mean_absolute_error: (&observed - &predict(1.0)).abs().sum() / count,
        matching_factor,
        retrainings,
        agrees: verdict == Verdict::Agrees,
        verdict,
        trials,
    }
}

/// Query × count: the probability of each query's label, by the closed form, after retraining with that label
/// added at the query so many times. It is the network's mean, before any calibration.
pub fn probabilities_after(
    predictor: &Predictor,
    queries: &Dataset,
    counts: &[f64],
    runner: &Runner,
) -> Result<Array2<f64>> {
    let (igmc, features) = (igmc_of(predictor)?, &queries.features);
    match (&queries.targets, igmc.linearised()) {
        (Targets::Classes { labels, .. }, Some(linearised))
            if igmc.stack.classes
                && (features.shape(), features.rows()) == (predictor.shape, labels.len())
                && labels.iter().all(|&label| (label as usize) < igmc.stack.outputs) =>
        {
            let mean = predictor.means(features, runner)?;
            Ok(contrast::probabilities_after(&linearised, &mean, features.values(), labels, counts))
        }
        _ => Err(Error::Data(
            "the model needs a network, and each query its inputs and one of its classes".into(),
        )),
    }
}
