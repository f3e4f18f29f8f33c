//! Regression. One observation added at x moves a member's mean by h/(1 + h) of its residual, where
//! h = w · J g(G) Jᵀ and w is the loss's curvature there. A chain that draws from the posterior predictive then
//! ends at N(f(x), σ²h).

use igmc_nn::{Head, gaussian_scale};
use ndarray::Array2;

use super::Linearised;
use crate::prediction::RawNumber;

/// Row × target: one member's mean, σ² and h.
pub(crate) fn leverages(linearised: &Linearised, member: usize, inputs: &[f32]) -> Array2<RawNumber> {
    let (Linearised { members, curvature }, plan) = (linearised, linearised.members.plan());
    let (size, targets, weights) =
        (plan.network.input().size(), members.outputs(), &members.weights()[member]);
    let beta = if let Head::Gaussian { beta } = plan.head { beta } else { 0.0 };
    let mut said = Array2::from_elem((inputs.len() / size, targets), RawNumber::point(0.0));
    let (mut probe, capacity) = linearised.probe(said.nrows());
    for (inputs, first) in inputs.chunks(capacity * size).zip((0..).step_by(capacity)) {
        let outputs = probe.forward(weights, inputs).to_vec();
        for target in 0..targets {
            let mut direction = vec![0.0; outputs.len()];
            direction[target..].iter_mut().step_by(2 * targets).for_each(|entry| *entry = 1.0);
            probe.measure(weights, &curvature.covariances[member], &direction);
            for (row, outputs) in outputs.chunks(2 * targets).enumerate() {
                let scale = gaussian_scale(outputs[targets + target]);
                let leverage = curvature.factor
                    * f64::from(Head::mean_curvature(beta, scale))
                    * probe.covariance(row, 0, 0);
                let (mean, noise) = (outputs[target].into(), f64::from(scale).powi(2));
                said[[first + row, target]] =
                    RawNumber { mean, noise, leverage: leverage.min(1e30), spread: 0.0 };
            }
        }
    }
    said
}

/// Row × target: the mean of σ²h over the members in `who`.
pub(crate) fn variances(linearised: &Linearised, who: &[usize], inputs: &[f32]) -> Array2<f64> {
    let who = linearised.responders(who);
    let each = who
        .iter()
        .map(|&member| leverages(linearised, member, inputs).map(|said| said.noise * said.leverage));
    each.reduce(|sum, one| sum + one).unwrap_or_default() / who.len() as f64
}
