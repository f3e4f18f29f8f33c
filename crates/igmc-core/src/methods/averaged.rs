//! A prediction averaged over draws of a network, which is all that most methods need once they are fitted.

use super::dropout::MaskDraws;
use super::outputs::{Outputs, interleave};
use super::rounds::Rounds;
use super::{Fit, Posterior, WeightDraw, by_block, held_out};
use crate::data::{Features, thinned};
use crate::learners::Learner;
use crate::learners::network::Members;
use crate::prediction::Raw;
use crate::problem::Problem;
use crate::{Result, Runner};

/// No fit makes so many sets of masks, and each needs memory that its file does not hold.
const MOST_MASKS: usize = 1024;
/// The rows on which two fits are compared.
const SCALING_ROWS: usize = 500;

/// Weighted draws of a network.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Averaged {
    pub members: Members,
    /// Per draw; they sum to 1.
    pub weights: Vec<f64>,
    /// If present, the draws are dropout masks on the one member.
    pub masks: Option<MaskDraws>,
    pub facts: Vec<(String, String)>,
}

impl Averaged {
    /// Each member is one draw.
    pub(super) fn new(members: Members) -> Self {
        let count = members.parameters().len();
        Self::weighted(members, vec![1.0 / count as f64; count])
    }

    pub(super) fn weighted(members: Members, weights: Vec<f64>) -> Self {
        let facts = members.plan().facts();
        Self { members, weights, masks: None, facts }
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

    /// Keeps the last of `fits`, with what the pilots say of their held-out rows.
    pub(super) fn kept(
        problem: &Problem,
        rounds: &Rounds,
        mut fits: Vec<Self>,
        runner: &Runner,
    ) -> Result<Fit<Self>> {
        let mut raw = (!rounds.held_out.is_empty())
            .then(|| Self::out_of_fold(problem, rounds, &fits, runner))
            .transpose()?;
        // Each fit's strangeness has a scale of its own, and new rows will be ranked on that of the last.
        if let Some(scores) = raw.as_mut().and_then(|raw| raw.strangeness.as_mut()) {
            let (mut rest, last) = (&mut scores[..], &fits[fits.len() - 1]);
            for ((pilot, learned), unseen) in fits.iter().zip(&rounds.training).zip(&rounds.held_out) {
                let rows = problem.data.features.select(&thinned(learned, SCALING_ROWS));
                let ratio = last.high_strangeness(&rows, runner)? / pilot.high_strangeness(&rows, runner)?;
                let own = rest.split_off_mut(..unseen.len()).expect("each held-out row has a score");
                own.iter_mut().for_each(|score| *score *= if ratio.is_normal() { ratio } else { 1.0 });
            }
        }
        let held_out = raw.map(|raw| held_out(problem, &rounds.held_out.concat(), raw));
        Ok(Fit { posterior: fits.pop().expect("there is always a final fit"), held_out })
    }

    /// The mean strangeness of the strangest tenth of `rows`.
    fn high_strangeness(&self, rows: &Features, runner: &Runner) -> Result<f64> {
        let raw = Raw::concatenate(by_block(rows, &runner.silent(), |rows| self.raw(rows))?)?;
        let mut scores = raw.strangeness.unwrap_or_default();
        scores.sort_by(|a, b| b.total_cmp(a));
        scores.truncate(scores.len().div_ceil(10));
        Ok(scores.iter().sum::<f64>() / scores.len() as f64)
    }

    /// The mean loss of the pilots on their held-out rows.
    pub(super) fn held_out_loss(
        problem: &Problem,
        rounds: &Rounds,
        pilots: &[Self],
        runner: &Runner,
    ) -> Result<f64> {
        Ok(problem
            .held_out_loss(&Self::out_of_fold(problem, rounds, pilots, runner)?, &rounds.held_out.concat()))
    }

    fn out_of_fold(problem: &Problem, rounds: &Rounds, pilots: &[Self], runner: &Runner) -> Result<Raw> {
        let mut parts = Vec::new();
        for (rows, pilot) in rounds.held_out.iter().zip(pilots) {
            parts.extend(by_block(&problem.data.features.select(rows), &runner.silent(), |rows| {
                pilot.raw(rows)
            })?);
        }
        Raw::concatenate(parts)
    }

    /// Row × output × draw.
    pub(super) fn outputs(&self, inputs: &[f32]) -> Vec<f32> {
        match &self.masks {
            Some(masks) => masks.outputs(&self.members, self.weights.len(), inputs),
            None => interleave(self.members.forward(0..self.weights.len(), inputs)),
        }
    }
}

impl Posterior for Averaged {
    fn raw(&self, rows: &Features) -> Result<Raw> {
        let outputs =
            Outputs::new(self.outputs(rows.values()), self.members.plan().network.outputs(), &self.weights)?;
        if self.members.has_classes() { outputs.classes() } else { Ok(outputs.numbers()) }
    }

    fn members(&self) -> Option<&Members> {
        Some(&self.members)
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

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        let (members, draws) = (self.members.parameters().len(), self.weights.len());
        let draws_fit = match self.masks {
            Some(_) => {
                members == 1 && (2..=MOST_MASKS).contains(&draws) && self.members.plan().network.has_dropout()
            }
            None => members == draws && draws > 0,
        };
        draws_fit
            && self.members.suits(rows, outputs, classes)
            && self.weights.iter().all(|weight| (0.0..=1.0).contains(weight))
    }
}
