//! What labels added at a query do to its class probabilities, and the Pólya urn that moves as far.

/// A query is followed in at most this many outcomes: its likeliest classes, and all the rest as one.
pub(crate) const MOST_OUTCOMES: usize = 6;

/// The implicit steps in which a flow is followed.
const FLOW_STAGES: usize = 2;

pub(crate) type Outcomes = [f64; MOST_OUTCOMES];

/// One member near one query. Outcome 0 is the reference, so its logit and its row and column of S are 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Local {
    pub outcomes: usize,
    pub logits: Outcomes,
    /// S = J g(G) Jᵀ: how the logits move for a unit of gradient.
    pub response: [Outcomes; MOST_OUTCOMES],
    /// Whether training stops on its way, and not at a minimum.
    pub flowing: bool,
}

/// `count` labels of one outcome.
pub(crate) fn only(outcome: usize, count: f64) -> Outcomes {
    std::array::from_fn(|other| if other == outcome { count } else { 0.0 })
}

impl Local {
    /// The same if S were `factor` times as large.
    pub fn scaled(&self, factor: f64) -> Self {
        Self { response: self.response.map(|row| row.map(|entry| factor * entry)), ..*self }
    }

    /// The probabilities of the outcomes after retraining with `counts` of their labels added.
    ///
    /// A minimum feels only the final residual of a label. A flow feels the larger early ones too, so it is
    /// followed in stages that each take an equal part of the labels' weight.
    pub fn after(&self, counts: &Outcomes) -> Outcomes {
        let stages = if self.flowing { FLOW_STAGES } else { 1 };
        let counts = counts.map(|count| count / stages as f64);
        (0..stages)
            .fold((self.logits, Outcomes::default()), |(logits, _), _| self.settled(&logits, &counts))
            .1
    }

    /// The logits z = f + S(n − |n| softmax z) that `start` f becomes, and their probabilities.
    ///
    /// With z = f + Su, that is the minimum of the convex ½uᵀSu − Σ nₖ ln softmaxₖ z, which Newton's method finds
    /// with steps that are halved until they help.
    fn settled(&self, start: &Outcomes, counts: &Outcomes) -> (Outcomes, Outcomes) {
        let (size, total) = (self.outcomes, counts.iter().sum::<f64>());
        let moved = |push: &Outcomes| -> Outcomes {
            std::array::from_fn(|a| {
                self.response[a].iter().zip(push).map(|(response, push)| response * push).sum()
            })
        };
        let state = |push: &Outcomes, shift: &Outcomes| {
            let logits: Outcomes = std::array::from_fn(|a| start[a] + shift[a]);
            let (probabilities, normaliser) = softmax(&logits, size);
            let cost: f64 =
                (0..size).map(|a| 0.5 * push[a] * shift[a] + counts[a] * (normaliser - logits[a])).sum();
            (probabilities, cost)
        };
        let (mut push, mut shift) = (Outcomes::default(), Outcomes::default());
        let (mut probabilities, mut cost) = state(&push, &shift);
        for _ in 0..if total > 0.0 { 100 } else { 0 } {
            let step = self.newton_step(
                &probabilities,
                total,
                std::array::from_fn(|a| counts[a] - total * probabilities[a] - push[a]),
            );
            let change = moved(&step);
            let largest = change.iter().fold(0.0, |largest: f64, change| largest.max(change.abs()));
            // No step needs to do more than make the least likely outcome the likeliest.
            let farthest = 2.0 - probabilities[..size].iter().fold(1.0, |least: f64, &p| least.min(p)).ln();
            let mut length = if largest > 2.0 { (farthest / largest).min(1.0) } else { 1.0 };
            let along = |from: &Outcomes, by: &Outcomes, length: f64| -> Outcomes {
                std::array::from_fn(|a| from[a] + length * by[a])
            };
            loop {
                let trial = (along(&push, &step, length), along(&shift, &change, length));
                let (trial_probabilities, trial_cost) = state(&trial.0, &trial.1);
                if trial_cost <= cost || !(0.5..f64::INFINITY).contains(&(length * largest)) {
                    ((push, shift), probabilities, cost) = (trial, trial_probabilities, trial_cost);
                    break;
                }
                length *= 0.5;
            }
            // Convergence is quadratic, so the error left is about the square of this.
            if largest < 0.03 {
                break;
            }
        }
        (std::array::from_fn(|a| start[a] + shift[a]), probabilities)
    }

    /// Solves (I + |n|(diag p − ppᵀ)S) step = residual over the outcomes after the reference.
    fn newton_step(&self, p: &Outcomes, total: f64, mut residual: Outcomes) -> Outcomes {
        let size = self.outcomes;
        let mean: Outcomes = std::array::from_fn(|b| (1..size).map(|a| p[a] * self.response[a][b]).sum());
        let mut system: [Outcomes; MOST_OUTCOMES] = std::array::from_fn(|a| {
            std::array::from_fn(|b| {
                f64::from(u8::from(a == b)) + total * p[a] * (self.response[a][b] - mean[b])
            })
        });
        for column in 1..size {
            let pivot = (column..size)
                .max_by(|&a, &b| system[a][column].abs().total_cmp(&system[b][column].abs()))
                .unwrap_or(column);
            system.swap(column, pivot);
            residual.swap(column, pivot);
            let (leading, inverse) = (system[column], system[column][column].recip());
            for row in (1..size).filter(|&row| row != column) {
                let factor = system[row][column] * inverse;
                system[row].iter_mut().zip(leading).for_each(|(entry, leading)| *entry -= factor * leading);
                residual[row] -= factor * residual[column];
            }
        }
        std::array::from_fn(|a| if (1..size).contains(&a) { residual[a] / system[a][a] } else { 0.0 })
    }
}

/// The probabilities of the first `size` logits, and the logarithm of their normaliser.
pub(crate) fn softmax(logits: &Outcomes, size: usize) -> (Outcomes, f64) {
    let top = logits[..size].iter().fold(f64::MIN, |top, &logit| top.max(logit));
    let terms: Outcomes =
        std::array::from_fn(|a| if a < size { (logits[a] - top).max(-600.0).exp() } else { 0.0 });
    let sum: f64 = terms.iter().sum();
    (terms.map(|term| term / sum), top + sum.ln())
}

/// The members' mean probabilities after retraining with `counts` added.
pub(crate) fn mean_after(members: &[Local], counts: &Outcomes) -> Outcomes {
    let add =
        |sums: Outcomes, one: Outcomes| std::array::from_fn(|a| sums[a] + one[a] / members.len() as f64);
    members.iter().map(|member| member.after(counts)).fold(Outcomes::default(), add)
}

/// The step ρ of the urn that matches the chain's first move: ρ² = Σ pₖ‖p⁽ᵏ⁾ − p‖² / Σ pₖ(1 − pₖ).
/// That urn's limit is Dirichlet(p · (1/ρ − 1)), so ρ is the epistemic share of the variance.
pub(crate) fn urn_step(members: &[Local]) -> f64 {
    let (size, before) = (members[0].outcomes, mean_after(members, &Outcomes::default()));
    // 1 − p as the sum of the others, which keeps its digits where p is nearly 1.
    let variance = |label: usize| {
        before[label] * (0..size).filter(|&other| other != label).map(|other| before[other]).sum::<f64>()
    };
    let total: f64 = (0..size).map(variance).sum();
    let moves = (0..size).filter(|&label| variance(label) > 1e-4 * total).map(|label| {
        let after = mean_after(members, &only(label, 1.0));
        let (sum, squares) = (1..size)
            .map(|a| after[a] - before[a])
            .fold((0.0, 0.0), |(sum, squares), by| (sum + by, squares + by * by));
        before[label] / total * (squares + sum * sum)
    });
    let step = moves.sum::<f64>().sqrt();
    // An overflow means a query unlike anything in the data.
    if step.is_nan() { 1.0 } else { step.clamp(1e-12, 1.0) }
}
