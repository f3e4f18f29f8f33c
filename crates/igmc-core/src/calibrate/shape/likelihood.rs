//! The likelihood of a mixture of normals with piles at the bounds, and its gradient.

use crate::prediction::{COMPONENTS, normal_mass};
use crate::special::normal_pdf;

/// The logits of the normals and of the two piles; then the normals' offsets, and the logarithms of their deviations.
pub(super) const OUTPUTS: usize = 3 * COMPONENTS + 2;
pub(super) const PARTS: usize = COMPONENTS + 2;
/// The logit of a pile that is not there.
pub(super) const NO_PILE: f64 = -1e3;

/// One held-out value, measured from the prediction in the row's own unit.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// The values that are observed as it. They are equal for a value that has no mass.
    pub from: f64,
    pub to: f64,
    /// What turns a density in that unit into one in the target's.
    pub log_unit: f64,
    pub weight: f64,
    /// The greatest deviation of a normal.
    pub widest: f64,
}

/// A mixture in a row's own unit.
pub(super) struct Parts {
    pub weights: [f64; PARTS],
    pub offsets: [f64; COMPONENTS],
    pub deviations: [f64; COMPONENTS],
}

impl Parts {
    /// The mixture at `start`, moved by a network's `outputs` if there are any. No normal passes `widest`.
    pub fn new(start: &[f64], outputs: &[f32], widest: f64) -> Self {
        let output = |at: usize| start[at] + outputs.get(at).map_or(0.0, |&more| f64::from(more));
        let top = (0..PARTS).map(output).fold(f64::MIN, f64::max);
        let terms: [f64; PARTS] =
            std::array::from_fn(
                |at| if start[at] > NO_PILE { (output(at) - top).max(-30.0).exp() } else { 0.0 },
            );
        let scale = terms.iter().sum::<f64>().recip();
        Self {
            weights: terms.map(|term| term * scale),
            offsets: std::array::from_fn(|at| output(PARTS + at)),
            deviations: std::array::from_fn(|at| {
                output(PARTS + COMPONENTS + at).clamp(-6.0, 4.0).exp().min(widest)
            }),
        }
    }

    /// The weighted negative log likelihood of `outcome`. Its gradient in the outputs goes to `gradient`.
    pub fn loss(&self, &Outcome { from, to, log_unit, weight, .. }: &Outcome, gradient: &mut [f32]) -> f64 {
        // Each part's share of the likelihood, and then that share's slopes in the offsets and the log deviations.
        let mut terms = [0.0; OUTPUTS];
        for at in 0..COMPONENTS {
            let inverse = self.deviations[at].recip();
            let [a, b] = [from, to].map(|end| ((end - self.offsets[at]) * inverse).clamp(-30.0, 30.0));
            let [mass, by_offset, by_deviation] = if (to - from) * inverse < 0.2 {
                let z = a.midpoint(b);
                let mass = normal_pdf(z) * inverse * if from < to { to - from } else { 1.0 };
                [mass, mass * z * inverse, mass * (z * z - 1.0)]
            } else {
                let [left, right] = [a, b].map(|z| if z.abs() < 30.0 { normal_pdf(z) } else { 0.0 });
                [normal_mass(a, b), (left - right) * inverse, a * left - b * right]
            };
            terms[at] = self.weights[at] * mass;
            terms[PARTS + at] = self.weights[at] * by_offset;
            terms[PARTS + COMPONENTS + at] = self.weights[at] * by_deviation;
        }
        for (at, end) in [(COMPONENTS, from), (COMPONENTS + 1, to)] {
            terms[at] = if end.is_infinite() { self.weights[at] } else { 0.0 };
        }
        // The floor keeps one gross outlier from deciding the fit.
        let likelihood = terms[..PARTS].iter().sum::<f64>() + 1e-9;
        for (at, slope) in gradient.iter_mut().enumerate() {
            *slope = (weight * (self.weights.get(at).unwrap_or(&0.0) - terms[at] / likelihood)) as f32;
        }
        weight * (log_unit - likelihood.ln())
    }
}
