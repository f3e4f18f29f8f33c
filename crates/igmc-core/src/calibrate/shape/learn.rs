//! The training of the small network that moves a mixture's parts from row to row.

use igmc_nn::{Batches, Layer, Masks, Network, Optimiser, Pass, Reach, Rule, Shape};

use super::likelihood::{OUTPUTS, Outcome, Parts};
use crate::{Result, Runner};

const BATCH: usize = 128;
/// The rate is high because a run has a few hundred steps. The decay draws the mixture back to where it started.
const RATE: f32 = 0.01;
const DECAY: f32 = 0.1;
/// The steps between two scores.
pub(super) const ROUND: usize = 25;
/// The share of the running mean of the parameters that each step keeps. That mean is what is scored and used, so a
/// run can stop at any round as if its rate had fallen.
const AVERAGING: f32 = 0.95;

/// The network for so many inputs.
pub(super) fn network(inputs: usize) -> Result<Network> {
    let hidden = Layer::Dense { units: 32 };
    Ok(Network::new(
        Shape::flat(inputs),
        &[hidden, Layer::Silu, hidden, Layer::Silu, Layer::Dense { units: OUTPUTS }],
    )?)
}

/// Fresh parameters whose outputs are 0, so that the mixture starts where it was put.
pub(super) fn still(network: &Network, seed: u64) -> Vec<f32> {
    let mut parameters = network.initial_parameters(seed);
    network.blocks().last().into_iter().for_each(|block| parameters[block.range.clone()].fill(0.0));
    parameters
}

/// The same function of further inputs, which it ignores.
pub(super) fn widened(parameters: &[f32], narrow: &Network, wide: &Network) -> Vec<f32> {
    let first = &narrow.blocks()[0];
    let (weights, rest) = parameters.split_at(first.fan_in * first.outputs);
    [weights, &vec![0.0; wide.parameter_count() - narrow.parameter_count()], rest].concat()
}

/// Rows to learn a shape from.
pub(super) struct Course<'a> {
    pub network: &'a Network,
    pub start: &'a [f64],
    /// Row × input.
    pub inputs: &'a [f32],
    pub outcomes: &'a [Outcome],
    pub seed: u64,
}

/// What a training ended with.
pub(super) struct Run {
    /// The best by held-out loss, or else the last.
    pub parameters: Vec<f32>,
    /// The held-out loss after each round, starting with none.
    pub losses: Vec<f64>,
}

impl Course<'_> {
    /// Trains on `rows` for so many `rounds`, or until the loss of the `held_out` rows has stopped falling.
    pub fn run(
        &self,
        mut parameters: Vec<f32>,
        (rows, held_out): (&[usize], &[usize]),
        rounds: usize,
        runner: &Runner,
    ) -> Result<Run> {
        let (width, count) = (self.network.input().size(), parameters.len());
        let (mut weights, mut pass) =
            (self.network.weights(&parameters, Reach::Parameters), Pass::new(self.network, BATCH));
        let (mut slopes, mut gradient) = (vec![0.0; BATCH * OUTPUTS], vec![0.0; count]);
        let mut score = |parameters: &[f32], rows: &[usize], gradient: Option<&mut [f32]>| {
            weights.update(parameters);
            let mut loss = 0.0;
            for rows in rows.chunks(BATCH) {
                let outputs = pass.forward(
                    &weights,
                    rows.iter().map(|row| &self.inputs[row * width..][..width]),
                    Masks::Off,
                );
                for ((&row, outputs), slopes) in
                    rows.iter().zip(outputs.chunks(OUTPUTS)).zip(slopes.chunks_mut(OUTPUTS))
                {
                    let outcome = &self.outcomes[row];
                    loss += Parts::new(self.start, outputs, outcome.widest).loss(outcome, slopes);
                }
            }
            if let Some(gradient) = gradient {
                // A narrow normal has steep slopes, which would swamp what the other rows have to say.
                slopes.iter_mut().for_each(|slope| *slope = slope.clamp(-20.0, 20.0) / rows.len() as f32);
                gradient.fill(0.0);
                pass.backward(&weights, &slopes[..rows.len() * OUTPUTS], Some(gradient));
            }
            loss
        };
        let mut optimiser = Optimiser::new(Rule::AdamW { beta1: 0.9, beta2: 0.99 }, DECAY, count);
        let (mut batches, mut mean) = (Batches::new(rows.to_vec(), BATCH, self.seed), parameters.clone());
        let (mut run, mut best) =
            (Run { losses: vec![score(&mean, held_out, None)], parameters: mean.clone() }, 0);
        for round in 1..=rounds {
            runner.check()?;
            for _ in 0..ROUND {
                score(&parameters, batches.next_batch(), Some(&mut gradient));
                optimiser.step(&mut parameters, &gradient, RATE);
                mean.iter_mut()
                    .zip(&parameters)
                    .for_each(|(mean, now)| *mean += (1.0 - AVERAGING) * (now - *mean));
            }
            run.losses.push(score(&mean, held_out, None));
            if held_out.is_empty() || run.losses[round] < run.losses[best] - 2e-4 * held_out.len() as f64 {
                (best, run.parameters) = (round, mean.clone());
            } else if round >= best + 4 + best / 4 {
                break;
            }
        }
        Ok(run)
    }
}

/// The number of rounds after which `runs` had the least loss together, that loss, and the loss before any.
pub(super) fn best_round(runs: &[Run]) -> (usize, f64, f64) {
    let total =
        |round: usize| runs.iter().map(|run| run.losses[round.min(run.losses.len() - 1)]).sum::<f64>();
    let rounds = 0..runs.iter().map(|run| run.losses.len()).max().unwrap_or(1);
    let best =
        rounds.reduce(|best, round| if total(round) < total(best) { round } else { best }).unwrap_or(0);
    (best, total(best), total(0))
}
