//! How a prediction depends on its inputs, under draws of the model.

use igmc_nn::{Masks, Network, Pass, Reach, softmax};
use ndarray::{Array2, s};

use crate::data::Features;
use crate::learners::{LearnerKind, Trained};
use crate::methods::WeightDraw;
use crate::predictor::Predictor;
use crate::{Error, Result, Runner};

impl Predictor {
    /// Draw × input: the gradient of one output in the first row's encoded inputs, under up to `draws` draws of
    /// the model. The output is a target's expectation in its own units, or a class's log-odds.
    pub fn input_gradients(
        &self,
        features: &Features,
        output: usize,
        draws: usize,
        seed: u64,
        runner: &Runner,
    ) -> Result<Array2<f64>> {
        self.check_shape(features)?;
        if self.learners().is_empty() {
            return Err(Error::Setting(
                "the predictions are another model's, so igmc has no gradients of them".into(),
            ));
        }
        let outputs = self.raw(&features.select(&[]), runner)?.dim().1;
        if features.rows() == 0 || output >= outputs {
            return Err(Error::Setting(format!("a gradient needs a row, and an output below {outputs}")));
        }
        let (row, posterior) = (features.select(&[0]), self.posterior());
        let mut each = Vec::new();
        for (kind, weight) in self.learners() {
            let others = posterior
                .stack()
                .into_iter()
                .flat_map(|stack| &stack.parts)
                .find(|part| part.learner.kind() == kind);
            each.push(match (posterior.members(), others) {
                (Some(members), _) if kind == LearnerKind::Network => {
                    weight
                        * self.network_gradients(
                            &members.plan().network,
                            &row,
                            output,
                            (draws, seed),
                            runner,
                        )?
                }
                (_, Some(part)) => {
                    weight * differences(&part.learner, &row, output, self.target_scale.scales.is_empty())
                }
                _ => continue,
            });
        }
        // Learners with fewer draws take theirs in turn.
        let count = each.iter().map(|own| own.nrows()).max().unwrap_or(0);
        let unit = self.target_scale.scales.get(output).copied().unwrap_or(1.0);
        Ok(Array2::from_shape_fn((count, row.shape().size()), |(draw, input)| {
            unit * each.iter().map(|own| own[[draw % own.nrows(), input]]).sum::<f64>()
        }))
    }

    fn network_gradients(
        &self,
        network: &Network,
        features: &Features,
        output: usize,
        (draws, seed): (usize, u64),
        runner: &Runner,
    ) -> Result<Array2<f64>> {
        /// The share of a linear step over which the gradient's change is measured.
        const NUDGE: f32 = 0.05;
        let scales = &self.target_scale.scales;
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
            let own = self.predict(features, runner)?.distribution.moments();
            let between = ndarray::Array1::from_iter(parts.iter().map(|(_, centre)| centre[inputs])).var(0.0);
            stretch = own.epistemic.map_or(1.0, |whole| {
                ((whole[[0, output]] / scales[output].powi(2) - between).max(0.0) / moved).sqrt()
            });
        }
        Ok(Array2::from_shape_fn((parts.len(), inputs), |(draw, input)| {
            parts[draw].1[input] + stretch * parts[draw].0[input]
        }))
    }
}

/// Member × input, for a learner that has no gradient. A tree is flat almost everywhere, so the slope is taken across
/// a whole deviation of the input. An indicator's is the effect of moving the row to its category.
fn differences(learner: &Trained, row: &Features, output: usize, classes: bool) -> Array2<f64> {
    let size = row.shape().size();
    let moved = row.select(&vec![0; 2 * size]).with_each_input_moved();
    let each = learner.predict(&Vec::from_iter(0..learner.members()), &moved);
    Array2::from_shape_fn((each.len(), size), |(member, input)| {
        let [down, up] = [0, 1].map(|side| {
            let said = each[member].row(2 * input + side);
            let rivals = || said.slice(s![..output]).sum() + said.slice(s![output + 1..]).sum();
            if classes { (said[output].max(1e-300) / rivals().max(1e-300)).ln() } else { said[output] }
        });
        up - down
    })
}
