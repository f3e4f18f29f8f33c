//! MC dropout (Gal and Ghahramani 2016): dropout stays on at prediction, and each set of masks is a draw.

use std::sync::OnceLock;

use igmc_nn::{Draws, Layer, parse_layers};

use super::rounds::Rounds;
use super::settings::FitSettings;
use super::{Averaged, Fit, plans};
use crate::learners::network::{Members, Plan};
use crate::problem::Problem;
use crate::random::derive_seed;
use crate::{Error, Result, Runner};

const TABLE_RATES: [f32; 7] = [0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5];
const IMAGE_RATES: [f32; 3] = [0.1, 0.25, 0.5];

pub(super) fn fit(problem: &Problem, _: &FitSettings, runner: &Runner) -> Result<Fit<Averaged>> {
    // ReLU, as published: it scales with its input, so masks disturb it less than they do the usual SiLU.
    let given = problem.choices.net.as_deref().map(|text| parse_layers(text, Layer::Relu)).transpose()?;
    let named = given.iter().flatten().any(is_dropout);
    // Tried on the layers alone first, so that a network without dropout is refused before any training.
    let trial =
        given.clone().map(|layers| problem.network(&if named { layers } else { with_dropout(&layers, 0.5) }));
    if problem.choices.paper || trial.transpose()?.is_some_and(|network| !network.has_dropout()) {
        return Err(Error::Setting(
            "this network drops nothing, so MC dropout would report no uncertainty; give a net with a hidden \
             layer, and any dropout rate above 0"
                .into(),
        ));
    }
    let (rates, start, draws) =
        if problem.is_image() { (&IMAGE_RATES[..], 0, 32) } else { (&TABLE_RATES[..], 3, 128) };
    let average = |member| Averaged::masked(member, MaskDraws::new(problem.choices.seed), draws);
    let (rounds, mut plan) = (Rounds::new(problem, 4)?, plans::usual(problem, runner)?);
    let rectified = |&layer: &Layer| if layer == Layer::Silu { Layer::Relu } else { layer };
    plan.network =
        problem.network(&given.unwrap_or_else(|| plans::hidden(&plan).iter().map(rectified).collect()))?;
    if !named {
        if !problem.is_image() && problem.choices.epochs.is_none() {
            // The length was chosen without the masks' noise, which slows learning.
            plan.recipe.epochs *= 2;
        }
        let at_rate = |&rate: &f32| {
            Ok(Plan { network: problem.network(&with_dropout(plans::hidden(&plan), rate))?, ..plan.clone() })
        };
        // A rate so low that most draws drop nothing would leave rows with no epistemic part.
        let units = plan.network.blocks().last().map_or(1, |output| output.fan_in) as f32;
        let lowest = rates.partition_point(|rate| rate * units < 0.24).min(rates.len() - 1);
        let mut ladder = rates[lowest..].iter().map(at_rate).collect::<Result<Vec<_>>>()?;
        let start = usize::saturating_sub(start, lowest);
        plan = ladder.swap_remove(rounds.choose(problem, &ladder, start, average, runner)?);
    }
    let fits = rounds
        .train(problem, &plan, 1, runner)?
        .into_iter()
        .map(|member| average(member).noting("draws", draws));
    Averaged::kept(problem, &rounds, fits.collect(), runner)
}

fn is_dropout(layer: &Layer) -> bool {
    matches!(layer, Layer::Dropout { .. })
}

/// `hidden` with dropout at `rate` before every dense layer that reads learned features, and nowhere else.
fn with_dropout(hidden: &[Layer], rate: f32) -> Vec<Layer> {
    let mut layers: Vec<Layer> = Vec::new();
    let output = Layer::Dense { units: 1 };
    for layer in hidden.iter().filter(|layer| !is_dropout(layer)).chain([&output]) {
        if matches!(layer, Layer::Dense { .. }) && layers.iter().any(|earlier| earlier.is_affine()) {
            layers.push(Layer::Dropout { rate });
        }
        layers.push(*layer);
    }
    layers.pop();
    layers
}

/// The masks of a fitted network. Every row gets the same ones, so no row depends on its batch mates.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct MaskDraws {
    pub seed: u64,
    pub prepared: OnceLock<Draws>,
}

impl MaskDraws {
    fn new(seed: u64) -> Self {
        Self { seed, prepared: OnceLock::new() }
    }

    pub(super) fn seed_of(seed: u64, draw: usize) -> u64 {
        derive_seed(seed, "masks", draw as u64)
    }

    /// Row × output × draw.
    pub(super) fn outputs(&self, member: &Members, draws: usize, inputs: &[f32]) -> Vec<f32> {
        let prepare = || {
            let seeds = Vec::from_iter((0..draws).map(|draw| Self::seed_of(self.seed, draw)));
            Draws::new(&member.plan().network, &member.parameters()[0], &seeds)
                .expect("the network has dropout")
        };
        self.prepared.get_or_init(prepare).outputs(inputs)
    }
}
