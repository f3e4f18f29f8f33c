//! A prediction averaged over draws of a network, which is all that most methods need once they are fitted.

use igmc_nn::{Head, Network};
use ndarray::{Array3, Axis};
use serde::{Deserialize, Serialize};

use super::dropout::MaskDraws;
use super::outputs::{Outputs, interleave};
use super::rounds::Rounds;
use super::{Fit, Posterior, WeightDraw};
use crate::calibration::{NoiseModel, Opinion, Sharpness};
use crate::data::Features;
use crate::prediction::{ClassDraws, Distribution, Mixture, Prediction};
use crate::training::verdicts::Verdicts;
use crate::training::{Members, Problem, for_each_block};
use crate::{Error, Result, Runner};

/// No fit makes so many sets of masks, and each needs memory that its file does not hold.
const MOST_MASKS: usize = 1024;

/// Weighted draws of a network, and the calibration of their average.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Averaged {
    members: Members,
    /// Per draw; they sum to 1.
    weights: Vec<f64>,
    /// If present, the draws are dropout masks on the one member.
    masks: Option<MaskDraws>,
    /// The factor on each draw's logits.
    sharpness: f64,
    /// Per target, or empty to keep each draw's own normal noise.
    noise: Vec<NoiseModel>,
    facts: Vec<(String, String)>,
}

impl Averaged {
    /// Each member is one draw.
    pub(super) fn new(members: Members) -> Self {
        let count = members.parameters().len();
        Self::weighted(members, vec![1.0 / count as f64; count])
    }

    pub(super) fn weighted(members: Members, weights: Vec<f64>) -> Self {
        let facts = members.plan().facts();
        Self { members, weights, masks: None, sharpness: 1.0, noise: Vec::new(), facts }
    }

    pub(super) fn masked(member: Members, masks: MaskDraws, count: usize) -> Self {
        Self { masks: Some(masks), ..Self::weighted(member, vec![1.0 / count as f64; count]) }
    }

    /// Says that the plan's training only gave the starting point.
    pub(super) fn warm_started(mut self) -> Self {
        self.facts
            .iter_mut()
            .filter(|(name, _)| name == "training")
            .for_each(|(name, _)| *name = "warm start".into());
        self
    }

    pub(super) fn noting(mut self, name: &str, value: impl ToString) -> Self {
        self.facts.push((name.into(), value.to_string()));
        self
    }

    /// Keeps the last of `fits`, with the temperature or noise that suits the pilots on their held-out rows.
    pub(super) fn calibrated(
        problem: &Problem,
        rounds: &Rounds,
        mut fits: Vec<Self>,
        runner: &Runner,
    ) -> Result<Fit<Self>> {
        if !rounds.held_out.is_empty() {
            let (sharpness, noise) = match Self::verdicts(problem, rounds, &fits, runner)? {
                Verdicts::Classes(means, labels, weights) => {
                    (Sharpness::fit(means.view(), &labels, &weights).0.0, Vec::new())
                }
                Verdicts::Numbers(targets) => {
                    (1.0, runner.map(targets.len(), |target| Ok(NoiseModel::fit(&targets[target], 0.02).0))?)
                }
            };
            let fact = if noise.is_empty() {
                ("temperature".to_string(), format!("{:.3}", sharpness.recip()))
            } else {
                let tails = noise
                    .iter()
                    .flat_map(|model| model.degrees_of_freedom)
                    .map(|value| format!("{value:.1}"));
                (
                    "noise".to_string(),
                    format!("Student-t, {} degrees of freedom", Vec::from_iter(tails).join(", ")),
                )
            };
            for fit in &mut fits {
                (fit.sharpness, fit.noise) = (sharpness, noise.clone());
                fit.facts.push(fact.clone());
            }
        }
        Self::judged(problem, rounds, fits, runner)
    }

    /// Keeps the last of `fits` as it is, with the pilots' predictions of their held-out rows.
    pub(super) fn judged(
        problem: &Problem,
        rounds: &Rounds,
        mut fits: Vec<Self>,
        runner: &Runner,
    ) -> Result<Fit<Self>> {
        let parts = Self::held_out(problem, rounds, &fits, runner)?;
        // Pilots weigh their draws differently, so only the means can be joined. Calibration needs no more.
        let summary = |part: Prediction| {
            let moments = part.distribution.moments();
            let distribution = match part.distribution {
                Distribution::Mixture(_) => Mixture::normal(moments.mean.clone(), moments.total()).into(),
                _ => ClassDraws::point(moments.mean).into(),
            };
            Prediction { distribution, ..part }
        };
        let held_out = match parts.is_empty() {
            true => None,
            false => Some((
                rounds.held_out.concat(),
                Prediction::concatenate(parts.into_iter().map(summary).collect())?,
            )),
        };
        Ok(Fit { posterior: fits.pop().expect("there is always a final fit"), held_out })
    }

    /// The mean loss of the pilots on their held-out rows, once calibrated.
    pub(super) fn held_out_loss(
        problem: &Problem,
        rounds: &Rounds,
        pilots: &[Self],
        runner: &Runner,
    ) -> Result<f64> {
        Ok(Self::verdicts(problem, rounds, pilots, runner)?.loss())
    }

    fn held_out(
        problem: &Problem,
        rounds: &Rounds,
        pilots: &[Self],
        runner: &Runner,
    ) -> Result<Vec<Prediction>> {
        let pairs = rounds.held_out.iter().zip(pilots);
        pairs
            .map(|(rows, pilot)| pilot.predict(&problem.data.features.select(rows), &runner.silent()))
            .collect()
    }

    /// What uncalibrated `pilots` say of their held-out rows.
    fn verdicts(problem: &Problem, rounds: &Rounds, pilots: &[Self], runner: &Runner) -> Result<Verdicts> {
        let probabilities = || {
            let parts = Self::held_out(problem, rounds, pilots, runner)?;
            Ok(parts.iter().flat_map(|part| part.distribution.mean()).collect())
        };
        let opinions = || {
            let mut opinions = Vec::new();
            for (rows, pilot) in rounds.held_out.iter().zip(pilots) {
                let features = problem.data.features.select(rows);
                opinions.extend(
                    pilot.by_block(&features, &runner.silent(), |outputs| Ok(outputs.opinions()))?.concat(),
                );
            }
            Ok(opinions)
        };
        Verdicts::new(problem, &rounds.held_out.concat(), probabilities, opinions)
    }

    /// Row × output × draw.
    pub(super) fn outputs(&self, inputs: &[f32]) -> Vec<f32> {
        match &self.masks {
            Some(masks) => masks.outputs(&self.members, self.weights.len(), inputs),
            None => interleave(self.members.outputs(inputs)),
        }
    }

    /// The noise is calibrated for one Student-t with the draws' moments, so that is what is predicted.
    fn student(&self, opinions: &[Opinion]) -> Mixture {
        let targets = self.noise.len();
        let part = |value: fn(&Opinion, &NoiseModel) -> f64| {
            Array3::from_shape_fn((opinions.len() / targets, targets, 1), |(row, target, _)| {
                value(&opinions[row * targets + target], &self.noise[target])
            })
        };
        Mixture {
            location: part(|opinion, _| opinion.mean),
            noise_variance: part(|opinion, noise| noise.variances(opinion).0),
            mean_variance: (self.weights.len() > 1).then(|| part(|opinion, _| opinion.spread)),
            weights: vec![1.0],
            degrees_of_freedom: self.noise.iter().map(|noise| noise.degrees_of_freedom).collect(),
        }
    }

    /// `work` on the outputs of each block of rows.
    fn by_block<T: Send>(
        &self,
        features: &Features,
        runner: &Runner,
        work: impl Fn(Outputs) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let width = self.network().outputs();
        for_each_block(features, runner, |rows| {
            let values = self.outputs(features.block(rows.clone()));
            work(Outputs::new(values, width, &self.weights, rows.start)?)
        })
    }
}

impl Posterior for Averaged {
    fn predict(&self, features: &Features, runner: &Runner) -> Result<Prediction> {
        Prediction::concatenate(self.by_block(features, runner, |outputs| {
            if self.members.plan().head == Head::Softmax {
                return outputs.classes(self.sharpness as f32);
            }
            let mixture =
                if self.noise.is_empty() { outputs.mixture() } else { self.student(&outputs.opinions()) };
            let distribution = Distribution::from(mixture);
            let strangeness = distribution.moments().epistemic.map(|parts| parts.sum_axis(Axis(1)).to_vec());
            Ok(Prediction { strangeness, ..Prediction::new(distribution) })
        })?)
    }

    fn network(&self) -> &Network {
        &self.members.plan().network
    }

    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        let parameters = self.members.parameters();
        if self.masks.is_some() {
            let masked = |draw| WeightDraw {
                parameters: parameters[0].clone(),
                masks: Some(MaskDraws::seed_of(seed, draw)),
                linear_step: None,
            };
            return (0..count).map(masked).collect();
        }
        // Evenly spaced marks along the cumulative weight make the draws equally likely.
        let (count, mut below) = (count.min(parameters.len()) as f64, 0.0);
        let repeated = parameters.iter().zip(&self.weights).flat_map(|(parameters, weight)| {
            let marks = ((below + weight) * count).round() - f64::round(below * count);
            below += weight;
            std::iter::repeat_n(
                WeightDraw { parameters: parameters.clone(), ..WeightDraw::default() },
                marks as usize,
            )
        });
        repeated.collect()
    }

    fn facts(&self) -> Vec<(String, String)> {
        self.facts.clone()
    }

    fn check(&self) -> Result<()> {
        self.members.check()?;
        let (members, outputs) = (self.members.parameters().len(), self.network().outputs());
        let draws_fit = match self.masks {
            Some(_) => {
                members == 1 && (2..=MOST_MASKS).contains(&self.weights.len()) && self.network().has_dropout()
            }
            None => members == self.weights.len(),
        };
        let outputs_fit = match self.members.plan().head {
            Head::Softmax => outputs > 1 && self.sharpness > 0.0,
            Head::Gaussian { .. } => {
                outputs.is_multiple_of(2) && [0, outputs / 2].contains(&self.noise.len())
            }
        };
        if draws_fit && outputs_fit && self.weights.iter().all(|weight| (0.0..=1.0).contains(weight)) {
            return Ok(());
        }
        Err(Error::Data("the draws or their calibration do not fit the network".into()))
    }
}
