//! Classification: from each member's logits and response to a Dirichlet.

use ndarray::{Array1, Array2, ArrayView1};

use super::urn::{Local, MOST_OUTCOMES, urn_step};
use super::{Filter, Linearised};

/// The epistemic share of the chain's limit at each row of `inputs` according to the members in `who`, and each
/// row's strangeness. The likeliest classes of the row × class `mean` are followed.
pub(crate) fn shares(
    linearised: &Linearised,
    who: &[usize],
    inputs: &[f32],
    mean: &Array2<f64>,
) -> (Array1<f64>, Vec<f64>) {
    let leaders = Vec::from_iter(mean.outer_iter().map(|row| likeliest(row, followed(linearised))));
    let who = linearised.responders(who);
    let locals = locals(linearised, &who, inputs, &leaders);
    (locals.chunks(who.len()).map(urn_step).collect(), locals.chunks(who.len()).map(strangeness).collect())
}

/// How weakly the data holds the leading class ahead: v^¾ / (m + 2), where m is the leader's margin over the
/// mean logit of its rivals, and v is the response of that margin.
///
/// The share sees only the nearest rival, and saturates. Far along a ray v grows as the square of the distance
/// and m as the distance, so any power above ½ keeps the score rising. The 2 keeps it finite on a boundary.
pub(crate) fn strangeness(members: &[Local]) -> f64 {
    let (size, count) = (members[0].outcomes, members.len() as f64);
    let rivals = (size - 1) as f64;
    let margin = -members.iter().flat_map(|member| &member.logits).sum::<f64>() / (count * rivals);
    let response = members.iter().flat_map(|member| member.response.as_flattened()).sum::<f64>()
        / (count * rivals * rivals);
    let score = response.abs().powf(0.75) / (margin.max(0.0) + 2.0);
    // An overflow means a query unlike anything in the data.
    if score.is_finite() { score } else { f64::MAX }
}

/// How many outcomes to follow. Each costs a backward pass, which for a table is most of the work.
pub(crate) fn followed(linearised: &Linearised) -> usize {
    if linearised.members.plan().network.input().is_image() { MOST_OUTCOMES } else { 4 }
}

/// The [`likeliest`] classes with `label` first, so that it is never pooled.
pub(crate) fn led_by(label: u32, probabilities: ArrayView1<f64>, outcomes: usize) -> Vec<usize> {
    let mut raised = probabilities.to_owned();
    raised[label as usize] = f64::INFINITY;
    likeliest(raised.view(), outcomes)
}

/// The classes to follow one by one, likeliest first: all of them if they fit in `outcomes`, else all but a pool.
pub(crate) fn likeliest(probabilities: ArrayView1<f64>, outcomes: usize) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..probabilities.len()).collect();
    let order = |a: &usize, b: &usize| probabilities[*b].total_cmp(&probabilities[*a]).then(a.cmp(b));
    if classes.len() > outcomes {
        classes.select_nth_unstable_by(outcomes - 1, order);
        classes.truncate(outcomes - 1);
    }
    classes.sort_by(order);
    classes
}

/// Row × member: the logits and response of each row's `leaders`, and of the pool of any other classes.
pub(crate) fn locals(
    linearised: &Linearised,
    who: &[usize],
    inputs: &[f32],
    leaders: &[Vec<usize>],
) -> Vec<Local> {
    let network = &linearised.members.plan().network;
    let (size, classes) = (network.input().size(), network.outputs());
    let outcomes = leaders.first().map_or(0, |leaders| classes.min(leaders.len() + 1));
    let flowing = matches!(linearised.curvature.filter, Filter::Flow { .. });
    let mut locals = vec![Local { outcomes, flowing, ..Local::default() }; leaders.len() * who.len()];
    let (mut probe, capacity) = linearised.probe(leaders.len());
    for (place, &member) in who.iter().enumerate() {
        let weights = &linearised.members.weights()[member];
        for ((inputs, leaders), locals) in inputs
            .chunks(capacity * size)
            .zip(leaders.chunks(capacity))
            .zip(locals.chunks_mut(capacity * who.len()))
        {
            // Outcome × row × class: the gradient of each outcome's logit, less the reference's.
            let mut directions = vec![0.0; (outcomes - 1) * leaders.len() * classes];
            for (row, logits) in probe.forward(weights, inputs).chunks(classes).enumerate() {
                let (local, reference) = (&mut locals[row * who.len() + place], leaders[row][0]);
                for outcome in 1..outcomes {
                    let direction =
                        &mut directions[((outcome - 1) * leaders.len() + row) * classes..][..classes];
                    let logit = match leaders[row].get(outcome) {
                        Some(&class) => {
                            direction[class] = 1.0;
                            logits[class]
                        }
                        None => pool(logits, &leaders[row], direction),
                    };
                    direction[reference] = -1.0;
                    local.logits[outcome] = f64::from(logit) - f64::from(logits[reference]);
                }
            }
            probe.measure(weights, &linearised.curvature.covariances[member], &directions);
            for (row, local) in locals[place..].iter_mut().step_by(who.len()).enumerate() {
                for (a, b) in (1..outcomes).flat_map(|a| (1..=a).map(move |b| (a, b))) {
                    local.response[a][b] = linearised.curvature.factor * probe.covariance(row, a - 1, b - 1);
                    local.response[b][a] = local.response[a][b];
                }
            }
        }
    }
    locals
}

/// The joint logit of the classes that are not `leaders`; its gradient goes to `direction`.
fn pool(logits: &[f32], leaders: &[usize], direction: &mut [f32]) -> f32 {
    direction.copy_from_slice(logits);
    leaders.iter().for_each(|&leader| direction[leader] = f32::MIN);
    let top = direction.iter().fold(f32::MIN, |top, &logit| top.max(logit));
    direction
        .iter_mut()
        .for_each(|entry| *entry = if *entry - top < -20.0 { 0.0 } else { (*entry - top).exp() });
    let sum: f32 = direction.iter().sum();
    direction.iter_mut().for_each(|entry| *entry /= sum);
    top + sum.ln()
}
