//! IGMC around a network that was trained elsewhere.
//!
//! Its training schedule is unknown, so the response is the ridge of greatest marginal likelihood.

use igmc_nn::{Head, Layer, Masks, Network, Reach, gaussian_scale};

use crate::calibrate::{Calibration, HeldOut};
use crate::data::{Dataset, Features, Targets};
use crate::folds::Folds;
use crate::learners::network::{Curvature, Members, Plan, outputs_of};
use crate::methods::igmc::Igmc;
use crate::methods::settings::FitSettings;
use crate::methods::{Fit, Fitted, Posterior, by_block};
use crate::prediction::Raw;
use crate::predictor::Predictor;
use crate::problem::{Problem, TargetScale};
use crate::{Error, Result, Runner};

impl Predictor {
    /// Adds uncertainty to a trained network, whose predictions stay as they are.
    ///
    /// `parameters` are laid out as [`Network::blocks`] says, and `training` is what it learned from, or a sample
    /// of that. The outputs are logits, unless `held_out` has numbers as its targets; then they are the targets'
    /// means, from a last dense layer. `held_out` rows, which the network has not learned from, calibrate the
    /// temperature or the shape, the sets, the novelty and the doubt far from the data.
    pub fn import(
        network: Network,
        parameters: Vec<f32>,
        training: Features,
        held_out: Option<Dataset>,
        settings: &FitSettings,
        runner: &Runner,
    ) -> Result<Self> {
        check(&network, &parameters, &training, held_out.as_ref())?;
        let held_out = held_out.map(|data| Problem::new(data, &settings.choices())).transpose()?;
        let (rows, outputs) = (training.rows(), network.outputs());
        // The Gauss–Newton curvature does not depend on the training targets, so zeros stand in for them.
        let (network, parameters, head, targets) = match &held_out {
            Some(problem) if !problem.target_scale.scales.is_empty() => {
                let (network, parameters) = with_noise(&network, &parameters, problem)?;
                let targets = Targets::Values { values: vec![0.0; rows * outputs], columns: outputs };
                (network, parameters, Head::Gaussian { beta: 0.0 }, targets)
            }
            _ => (
                network,
                parameters,
                Head::Softmax,
                Targets::Classes { labels: vec![0; rows], count: outputs },
            ),
        };
        let scale = held_out.as_ref().map_or_else(TargetScale::default, |held| held.target_scale.clone());
        let problem = Problem::scaled(Dataset::new(training, targets), &settings.choices(), scale.clone());
        let members =
            Members::new(Plan { network, head, recipe: Plan::table_recipe(rows, 0) }, vec![parameters]);
        let curvature = Curvature::likeliest(&problem, &members, &Folds::none(rows, 1, 0), runner)?;
        let (igmc, mut familiar) = (Igmc::of_network(members, curvature), problem.data);
        let held_out = held_out.map(|Problem { data, original, .. }| {
            let raw = Raw::concatenate(by_block(&data.features, &runner.silent(), |rows| igmc.raw(rows))?)?;
            // The training rows say where the data lies, and only the held-out ones have targets.
            familiar.targets = original.clone();
            Ok::<_, Error>(HeldOut::new(
                raw.rescaled(&scale.offsets, &scale.scales),
                Dataset { targets: original, ..data },
            ))
        });
        let fit = Fit { held_out: held_out.transpose()?, posterior: Fitted::Igmc(Box::new(igmc)) };
        let calibration =
            Calibration { bounds: settings.bounds, keeps_prediction: true, seed: settings.seed };
        Self::calibrated(fit, &familiar, scale, &calibration, runner)
    }
}

fn check(
    network: &Network,
    parameters: &[f32],
    training: &Features,
    held_out: Option<&Dataset>,
) -> Result<()> {
    let (outputs, shape) = (network.outputs(), network.input());
    let fault = match held_out.map(|data| &data.targets) {
        _ if parameters.len() != network.parameter_count() => {
            format!("the network takes {} parameters, not {}", network.parameter_count(), parameters.len())
        }
        _ if !parameters.iter().all(|value| value.is_finite()) => {
            "some of the network's weights are not finite; its training diverged".into()
        }
        _ if training.rows() == 0 => "there are no training rows to measure the curvature on".into(),
        _ if training.shape() != shape || held_out.is_some_and(|data| data.features.shape() != shape) => {
            format!("the training and held-out rows must both be {shape:?}")
        }
        Some(Targets::Values { columns: given, .. } | Targets::Classes { count: given, .. })
            if *given != outputs =>
        {
            format!(
                "the network has {outputs} outputs, but the held-out rows have {given} classes or targets"
            )
        }
        Some(Targets::Values { .. }) => return Ok(()),
        _ if outputs < 2 => "a classifier needs at least two logits; give a single logit z as (0, z)".into(),
        _ => return Ok(()),
    };
    Err(Error::Data(fault))
}

/// The network with standardised means, and after them constant scales that match the held-out residuals.
fn with_noise(network: &Network, parameters: &[f32], held_out: &Problem) -> Result<(Network, Vec<f32>)> {
    let (Some((&Layer::Dense { units }, hidden)), Some(last), Targets::Values { values, .. }) =
        (network.layers().split_last(), network.blocks().pop(), &held_out.data.targets)
    else {
        return Err(Error::Data("a network that predicts numbers must end with a dense layer".into()));
    };
    let (features, TargetScale { offsets, scales }) = (&held_out.data.features, &held_out.target_scale);
    let rows = (0..features.rows()).map(|row| features.row(row));
    let means = outputs_of(&network.weights(parameters, Reach::Outputs), rows, Masks::Off);
    let standardised = |value: f32, target: usize| (f64::from(value) - offsets[target]) / scales[target];
    let raw_scale = |target: usize| {
        let pairs = means.iter().zip(values).skip(target).step_by(units);
        let squares: f64 = pairs.map(|(&mean, value)| (standardised(mean, target) - value).powi(2)).sum();
        let floor = f64::from(gaussian_scale(f32::MIN));
        let softplus = ((squares / features.rows() as f64).sqrt() - floor).max(floor);
        (softplus + (-(-softplus).exp_m1()).ln()) as f32
    };

    let mut widened = parameters[..last.range.start].to_vec();
    let (weights, biases) = parameters[last.range].split_at(last.fan_in * units);
    for row in weights.chunks(units) {
        widened.extend(row.iter().zip(scales).map(|(&weight, scale)| (f64::from(weight) / scale) as f32));
        widened.extend(std::iter::repeat_n(0.0, units));
    }
    widened.extend(biases.iter().enumerate().map(|(target, &bias)| standardised(bias, target) as f32));
    widened.extend((0..units).map(raw_scale));
    Ok((held_out.network(hidden)?, widened))
}
