//! Classification: from each member's logits and response to a Dirichlet.

use igmc_nn::{Masks, softmax};
use ndarray::{Array1, Array2, ArrayView1};

use super::urn::{Local, MOST_OUTCOMES, urn_step};
use crate::methods::Linearised;
use crate::prediction::{Dirichlet, Prediction};
use crate::training::outputs_of;

/// The chain's limit at each row of `inputs`, according to the members in `who`.
pub(super) fn urns(linearised: &Linearised, who: &[usize], inputs: &[f32]) -> Dirichlet {
    let mean = mean_probabilities(linearised, who, inputs);
    let followed = followed(linearised);
    let leaders: Vec<Vec<usize>> = mean.rows().into_iter().map(|row| likeliest(row, followed)).collect();
    let share =
        locals(linearised, who, inputs, &leaders).chunks(who.len()).map(urn_step).collect::<Array1<f64>>();
    Dirichlet { mean, share }
}

/// How many outcomes to follow. Each costs a backward pass, which for a table is most of the work.
pub(super) fn followed(linearised: &Linearised) -> usize {
    if linearised.members.plan().network.input().is_image() { MOST_OUTCOMES } else { 4 }
}

/// The share is also the best sign of a row unlike the training data.
pub(in crate::methods) fn prediction(urns: Dirichlet) -> Prediction {
    let strangeness = urns.share.to_vec();
    Prediction::new(urns).with_strangeness(strangeness)
}

pub(in crate::methods) fn mean_probabilities(
    linearised: &Linearised,
    who: &[usize],
    inputs: &[f32],
) -> Array2<f64> {
    let network = &linearised.members.plan().network;
    let (rows, classes) = (inputs.chunks(network.input().size()), network.outputs());
    let (mut mean, mut one) = (Array2::zeros((rows.len(), classes)), vec![0.0; classes]);
    for &member in who {
        let logits = outputs_of(&linearised.members.weights()[member], rows.clone(), Masks::Off);
        for (logits, mut mean) in logits.chunks(classes).zip(mean.rows_mut()) {
            softmax(logits, &mut one);
            mean.iter_mut().zip(&one).for_each(|(mean, p)| *mean += p / who.len() as f64);
        }
    }
    mean
}

/// The classes to follow one by one, likeliest first: all of them if they fit in `outcomes`, else all but a pool.
pub(in crate::methods) fn likeliest(probabilities: ArrayView1<f64>, outcomes: usize) -> Vec<usize> {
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
pub(in crate::methods) fn locals(
    linearised: &Linearised,
    who: &[usize],
    inputs: &[f32],
    leaders: &[Vec<usize>],
) -> Vec<Local> {
    let network = &linearised.members.plan().network;
    let (size, classes) = (network.input().size(), network.outputs());
    let outcomes = leaders.first().map_or(0, |leaders| classes.min(leaders.len() + 1));
    let mut locals = vec![Local { outcomes, ..Local::default() }; leaders.len() * who.len()];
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
            probe.measure(weights, &linearised.covariances[member], &directions);
            for (row, local) in locals[place..].iter_mut().step_by(who.len()).enumerate() {
                for (a, b) in (1..outcomes).flat_map(|a| (1..=a).map(move |b| (a, b))) {
                    local.response[a][b] = probe.covariance(row, a - 1, b - 1);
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
