//! Incremental Generative Monte Carlo (Zhang 2023, Algorithm 2) without the retraining.
//!
//! The chain at a query depends on the learner only through how the prediction there responds to data added
//! there. The network's curvature gives that response from row to row, the stack's own members show its size, and the
//! chain's limit then has a closed form.

use ndarray::{Array1, Array2, Axis, Zip};

use super::refits::{Matching, error_ratios, matched, refits, sharpening};
use super::settings::FitSettings;
use super::{Fit, Posterior, WeightDraw, trials};
use crate::data::Features;
use crate::folds::{Folds, rows_of};
use crate::learners::LearnerKind;
use crate::learners::network::{Curvature, Linearised, Members, Spectra, classes, numbers};
use crate::likelihood::Sharpness;
use crate::prediction::{Dirichlet, Raw, RawNumber};
use crate::problem::Problem;
use crate::stack::{Pooled, Stack};
use crate::{Result, Runner};

/// The held-out rows that calibrate. More would only cost time.
const MOST_HELD_OUT: usize = 20_000;

/// With this much weight, the network is most of what responds, and its curvature is worth measuring closely.
const LEADING: f64 = 0.5;

/// A response times the rows is a number of effective parameters. With fewer than this, the members' own measure of it
/// is out by over a tenth, and their seeds bias it upward.
const FEW_PARAMETERS: f64 = 25.0;

/// The fitted method.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Igmc {
    pub stack: Stack,
    /// That of the stack's network, if it has one.
    pub curvature: Option<Curvature>,
    /// The members' mean response, which serves every row if there is no curvature.
    pub response: f64,
    /// The power on the probabilities of all the members, who are less overconfident than the few that left a row out.
    pub sharpening: f64,
}

pub(super) fn fit(problem: &Problem, settings: &FitSettings, runner: &Runner) -> Result<Fit<Igmc>> {
    let folds = Folds::usual(problem)?;
    let stack = Stack::fit(problem, &folds, &settings.learner_kinds(problem.is_image()), runner)?;
    let refits = refits(problem, &stack, &folds, runner)?;
    // Folds hold the same share of each target, which hides what a row does to the overall mean.
    let of_the_mean = (folds.training_rows(0).len() as f64).recip();
    let shown = refits.as_ref().map_or(0.0, |(refits, _)| refits.response(0..stack.outputs).max(0.0));
    let response = (shown + of_the_mean).min(0.999);
    let mut igmc = Igmc { curvature: None, stack, response, sharpening: 1.0 };
    let mut trials = Vec::new();
    if let Some(members) = igmc.stack.network() {
        let rows = problem.data.rows();
        let leads = igmc
            .stack
            .weighted()
            .any(|part| part.learner.kind() == LearnerKind::Network && part.weight >= LEADING);
        let by_trials = leads
            && problem.has_classes()
            && response * (rows as f64) < FEW_PARAMETERS
            && !members.plan().is_costly(rows);
        let spectra = Spectra::as_trained(problem, members, &folds, !leads, runner)?;
        let curvature = match &refits {
            None => spectra.filtered(runner),
            Some(_) if by_trials => matched(spectra, leads, runner, |curvature| {
                let claimed = Igmc { curvature: Some(curvature.clone()), ..igmc.clone() };
                if trials.is_empty() {
                    trials = trials::trials(problem, &claimed, &folds, runner)?;
                }
                Ok(trials::matching_factor(problem, &claimed, &trials))
            }),
            Some((refits, sets)) => matched(spectra, leads, runner, |curvature| {
                Matching { problem, members, refits, sets, observed: response }.factor(curvature, runner)
            }),
        }?;
        igmc.curvature = Some(curvature);
    }
    let sets = folds.held_out_sets(folds.members(), MOST_HELD_OUT);
    if sets.is_empty() {
        return Ok(Fit { posterior: igmc, held_out: None });
    }
    let parts = runner.map(sets.len(), |set| {
        let rows = problem.data.features.select(&sets[set].rows);
        let pooled = igmc.stack.pooled(&sets[set].members, &rows);
        Ok((pooled.within.clone(), igmc.raw_of(pooled, &sets[set].members, &rows)))
    })?;
    let (within, raw): (Vec<_>, _) = parts.into_iter().unzip();
    let (raw, rows) = (Raw::concatenate(raw)?, rows_of(&sets));
    let ratios = error_ratios(problem, &raw.mean(), &within, &sets, folds.members());
    igmc.sharpening = sharpening(problem, &igmc.stack, &raw.mean(), &sets, runner)?;
    let mut held_out = super::held_out(problem, &rows, raw);
    (held_out.refits, held_out.error_ratios) = (refits.map(|(refits, _)| refits), ratios);
    // One linear layer cannot memorise, so once trials have measured its response, that is the level.
    held_out.keeps_split = !trials.is_empty()
        && igmc.stack.weighted().count() == 1
        && igmc.stack.network().is_some_and(|members| members.plan().network.blocks().len() == 1);
    Ok(Fit { posterior: igmc, held_out: Some(held_out) })
}

impl Igmc {
    /// Networks with their curvature, and nothing else.
    pub fn of_network(members: Members, curvature: Curvature) -> Self {
        Self { stack: Stack::of_network(members), curvature: Some(curvature), response: 0.0, sharpening: 1.0 }
    }

    pub(crate) fn linearised(&self) -> Option<Linearised<'_>> {
        Some(Linearised { members: self.stack.network()?, curvature: self.curvature.as_ref()? })
    }

    /// The odds of a row that no curvature describes.
    pub(crate) fn usual_odds(&self) -> f64 {
        self.response / (1.0 - self.response)
    }

    /// What the members in `who` say of `rows`.
    pub(super) fn raw_by(&self, who: &[usize], rows: &Features) -> Raw {
        self.raw_of(self.stack.pooled(who, rows), who, rows)
    }

    fn raw_of(&self, pooled: Pooled, who: &[usize], rows: &Features) -> Raw {
        let (linearised, sparse) = (self.linearised(), rows.sparse());
        let spread = &pooled.within + &pooled.between;
        let mut raw = if self.stack.classes {
            let (mut share, strangeness) = match &linearised {
                Some(linearised) => classes::shares(linearised, who, rows.values(), &pooled.mean),
                None => {
                    let noise = pooled.mean.map_axis(Axis(1), |p| (1.0 - p.dot(&p)).max(1e-12));
                    (
                        (spread.sum_axis(Axis(1)) / noise + self.usual_odds())
                            .mapv(|odds| odds / (1.0 + odds)),
                        Vec::new(),
                    )
                }
            };
            share += &Array1::from_shape_fn(rows.rows(), |row| {
                (1.0 - share[row]) * (1.0 - (1.0 + sparse.pooled_leverage(row)).recip())
            });
            Raw::classes(Dirichlet { mean: pooled.mean, share }, strangeness)
        } else {
            let variances = linearised.map(|linearised| numbers::variances(&linearised, who, rows.values()));
            let (mut numbers, mut strangeness) = (Self::points(&pooled), vec![0.0; rows.rows()]);
            for ((row, target), number) in numbers.indexed_iter_mut() {
                let own = variances
                    .as_ref()
                    .map_or(self.usual_odds(), |variances| variances[[row, target]] / number.noise);
                number.leverage = own + sparse.pooled_leverage(row);
                strangeness[row] += own;
            }
            // The spread is left out: that of two members is too noisy to rank the spread of all against.
            // So is a category's rarity, which the calibrator ranks by how common rare ones are.
            Raw { strangeness: Some(strangeness), ..Raw::numbers(numbers, |_| 0.0) }
        };
        raw.strangeness.take_if(|_| linearised.is_none());
        raw
    }

    fn points(pooled: &Pooled) -> Array2<RawNumber> {
        let mut numbers = Zip::from(&pooled.mean).and(&pooled.within).and(&pooled.between).map_collect(
            |&mean, within, between| RawNumber { spread: within + between, ..RawNumber::point(mean) },
        );
        pooled
            .noise
            .iter()
            .for_each(|noise| numbers.zip_mut_with(noise, |number, &noise| number.noise = noise));
        numbers
    }

    fn everyone(&self, rows: &Features) -> (Vec<usize>, Pooled) {
        let everyone = Vec::from_iter(0..self.stack.members);
        let mut pooled = self.stack.pooled(&everyone, rows);
        if self.sharpening != 1.0 {
            Sharpness(self.sharpening).apply(&mut pooled.mean);
        }
        (everyone, pooled)
    }
}

impl Posterior for Igmc {
    fn raw(&self, rows: &Features) -> Result<Raw> {
        let (everyone, pooled) = self.everyone(rows);
        Ok(self.raw_of(pooled, &everyone, rows))
    }

    fn raw_without_curvature(&self, rows: &Features) -> Result<Raw> {
        let pooled = self.everyone(rows).1;
        Ok(if self.stack.classes {
            Raw::probabilities(pooled.mean)
        } else {
            Raw::numbers(Self::points(&pooled), |_| 0.0)
        })
    }

    fn members(&self) -> Option<&Members> {
        self.stack.network()
    }

    fn stack(&self) -> Option<&Stack> {
        Some(&self.stack)
    }

    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        let Some(linearised) = self.linearised() else { return Vec::new() };
        let draw = |(parameters, step): (&Vec<f32>, _)| WeightDraw {
            parameters: parameters.clone(),
            linear_step: Some(step),
            masks: None,
        };
        linearised.steps(count, seed).map(draw).collect()
    }

    fn facts(&self) -> Vec<(String, String)> {
        self.stack.facts().into_iter().chain(self.curvature.iter().flat_map(Curvature::facts)).collect()
    }

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        (self.stack.outputs, self.stack.classes) == (outputs, classes)
            && self.stack.suits(rows)
            && self.sharpening > 0.0
            && (0.0..1.0).contains(&self.response)
            && self.linearised().is_none_or(|linearised| linearised.curvature.suits(linearised.members))
    }
}
