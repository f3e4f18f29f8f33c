//! How a prediction depends on its inputs, under draws of the network.

use igmc_nn::{Masks, Pass, Reach, softmax};
use ndarray::Array2;

use crate::data::Features;
use crate::methods::WeightDraw;
use crate::{Error, Predictor, Result, Runner};

impl Predictor {
    /// Draw × input: the gradient of one output in the first row's encoded inputs, under up to `draws` draws of
    /// the network. The output is a target's expectation in its own units, or a class's log-odds.
    pub fn input_gradients(
        &self,
        features: &Features,
        output: usize,
        draws: usize,
        seed: u64,
        runner: &Runner,
    ) -> Result<Array2<f64>> {
        /// The share of a linear step over which the gradient's change is measured.
        const NUDGE: f32 = 0.05;
        self.check_shape(features)?;
        let (network, scales) = (self.posterior().network(), &self.target_scale.scales);
        let outputs = if scales.is_empty() { network.outputs() } else { scales.len() };
        if features.rows() == 0 || output >= outputs {
            return Err(Error::Setting(format!("a gradient needs a row, and an output below {outputs}")));
        }
        let gradient = |parameters: &[f32], masks: Option<u64>| {
            let (weights, mut pass) = (network.weights(parameters, Reach::Inputs), Pass::new(network, 1));
            let mut logits =
                pass.forward(&weights, [features.row(0)], masks.map_or(Masks::Off, Masks::Shared)).to_vec();
            let (value, mut rivals) = (logits[output], vec![0.0; logits.len()]);
            if scales.is_empty() {
                logits[output] = f32::MIN;
                softmax(&logits, &mut rivals);
            }
            let direction: Vec<f32> = rivals
                .iter()
                .enumerate()
                .map(|(at, &rival)| f32::from(at == output) - rival as f32)
                .collect();
            pass.backward(&weights, &direction, None);
            let mut gradient = vec![0.0; features.shape().size()];
            pass.input_gradient(0, &mut gradient);
            // The output rides along as a last entry, so that a step's effect on it is known too.
            gradient.push(value);
            ndarray::Array1::from(gradient).mapv(f64::from)
        };
        let draws = self.posterior().draws(draws, seed);
        let parts = runner.map(draws.len(), |index| {
            let WeightDraw { parameters, linear_step, masks } = &draws[index];
            let centre = gradient(parameters, *masks);
            let Some(step) = linear_step else { return Ok((&centre * 0.0, centre)) };
            let nudged: Vec<f32> =
                parameters.iter().zip(step).map(|(value, step)| value + NUDGE * step).collect();
            Ok(((gradient(&nudged, *masks) - &centre) / f64::from(NUDGE), centre))
        })?;
        // Under β-NLL a step has the curvature's scale, not the posterior's. It is stretched so that the draws
        // of the expectation have the variance that `predict` gives it.
        let (inputs, mut stretch) = (features.shape().size(), 1.0);
        let moved: f64 = parts.iter().map(|(change, _)| change[inputs].powi(2) / parts.len() as f64).sum();
        if !scales.is_empty() && moved > 0.0 {
            let own = self.posterior().predict(&features.select(&[0]), runner)?.distribution.moments();
            let between = ndarray::Array1::from_iter(parts.iter().map(|(_, centre)| centre[inputs])).var(0.0);
            stretch =
                own.epistemic.map_or(1.0, |whole| ((whole[[0, output]] - between).max(0.0) / moved).sqrt());
        }
        let unit = scales.get(output).copied().unwrap_or(1.0);
        Ok(Array2::from_shape_fn((parts.len(), inputs), |(draw, input)| {
            unit * (parts[draw].1[input] + stretch * parts[draw].0[input])
        }))
    }
}
