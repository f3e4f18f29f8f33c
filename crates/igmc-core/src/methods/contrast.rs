//! The closed form's claims about single members, in a form that real retraining can test.

use ndarray::{Array2, ArrayView1};

use crate::data::{Features, Targets};
use crate::learners::network::Linearised;
use crate::learners::network::classes::{followed, led_by, likeliest, locals};
use crate::learners::network::numbers::leverages;
use crate::learners::network::urn::{Local, MOST_OUTCOMES, mean_after, only};
use crate::methods::igmc::Igmc;
use crate::problem::TargetScale;
use crate::response::{Move, response};

/// Two targets that one member could generate at one query, and how it would respond to each.
#[derive(Clone, Debug)]
pub(crate) struct Contrast {
    targets: Sides,
    claim: Claim,
}

#[derive(Clone, Debug)]
enum Sides {
    /// Its two likeliest classes, of `count`.
    Classes { labels: [usize; 2], count: usize },
    /// Its means, with one `target` a deviation above or below.
    Numbers { means: Vec<f64>, target: usize, deviation: f64 },
}

#[derive(Clone, Debug)]
enum Claim {
    Logits(Box<Local>),
    /// The response is h/(1 + h).
    Leverage(f64),
}

/// The contrast at each of `rows`. `noise` is the row × target variance of numbers that no network describes.
pub(crate) fn contrasts(
    igmc: &Igmc,
    member: usize,
    rows: &Features,
    scale: &TargetScale,
    noise: &Array2<f64>,
) -> Vec<Contrast> {
    let (mean, linearised) = (igmc.stack.pooled(&[member], rows).mean, igmc.linearised());
    if igmc.stack.classes {
        let leaders = Vec::from_iter(
            mean.outer_iter().map(|row| likeliest(row, linearised.as_ref().map_or(3, followed))),
        );
        let locals = linearised.map(|linearised| locals(&linearised, &[member], rows.values(), &leaders));
        let contrast = |(row, leaders): (usize, &Vec<usize>)| Contrast {
            targets: Sides::Classes { labels: [leaders[0], leaders[1]], count: mean.ncols() },
            claim: locals
                .as_ref()
                .map_or(Claim::Leverage(igmc.usual_odds()), |locals| Claim::Logits(locals[row].into())),
        };
        return leaders.iter().enumerate().map(contrast).collect();
    }
    let said = linearised.map(|linearised| leverages(&linearised, member, rows.values()));
    let contrast = |(row, means): (usize, ArrayView1<f64>)| {
        let target = (row + member) % means.len();
        let means = means
            .iter()
            .zip(&scale.offsets)
            .zip(&scale.scales)
            .map(|((mean, offset), scale)| offset + scale * mean);
        let said = said.as_ref().map(|said| said[[row, target]]);
        let deviation =
            said.map_or(noise[[row, target]].sqrt(), |said| scale.scales[target] * said.noise.sqrt());
        Contrast {
            targets: Sides::Numbers { means: means.collect(), target, deviation },
            claim: Claim::Leverage(said.map_or(igmc.usual_odds(), |said| said.leverage)),
        }
    };
    mean.outer_iter().enumerate().map(contrast).collect()
}

/// The targets of some contrasts of one kind, each on side 0 or 1.
pub(crate) fn targets<'a>(sides: impl Iterator<Item = (&'a Contrast, usize)>) -> Targets {
    let (mut chosen, mut values, mut width) = (Vec::new(), Vec::new(), 0);
    for (contrast, side) in sides {
        match &contrast.targets {
            Sides::Classes { labels, count } => {
                chosen.push(labels[side] as u32);
                width = *count;
            }
            Sides::Numbers { means, target, deviation } => {
                let start = values.len();
                values.extend(means);
                values[start + target] += [*deviation, -deviation][side];
                width = means.len();
            }
        }
    }
    if values.is_empty() {
        Targets::Classes { labels: chosen, count: width }
    } else {
        Targets::Values { values, columns: width }
    }
}

impl Contrast {
    /// The response if J g(G) Jᵀ were `factor` times as large.
    pub fn predicted(&self, factor: f64) -> f64 {
        let response = match &self.claim {
            Claim::Logits(local) => {
                let after = [0, 1].map(|outcome| local.scaled(factor).after(&only(outcome, 1.0)));
                between_labels([0, 1], after.each_ref().map(|after| after.into()))
            }
            Claim::Leverage(leverage) => factor * leverage / (1.0 + factor * leverage),
        };
        // An overflow means a query unlike anything in the data.
        if response.is_nan() { 1.0 } else { response }
    }

    /// The response that real predictions show, after the target of side 0 and after that of side 1.
    pub fn observed(&self, after: [ArrayView1<f64>; 2]) -> f64 {
        match self.targets {
            Sides::Classes { labels, .. } => between_labels(labels, after),
            Sides::Numbers { target, deviation, .. } => {
                response([Move { taught: 2.0 * deviation, predicted: after[0][target] - after[1][target] }])
            }
        }
    }
}

/// The response of probabilities to one label in place of another.
fn between_labels([a, b]: [usize; 2], [first, second]: [ArrayView1<f64>; 2]) -> f64 {
    response(
        [(a, 1.0), (b, -1.0)].map(|(label, taught)| Move { taught, predicted: first[label] - second[label] }),
    )
}

/// Row × count: the network's mean probability of each row's label after it is added so many times. The likeliest
/// classes of the row × class `mean` are followed.
pub(crate) fn probabilities_after(
    linearised: &Linearised,
    mean: &Array2<f64>,
    inputs: &[f32],
    labels: &[u32],
    counts: &[f64],
) -> Array2<f64> {
    let everyone = Vec::from_iter(0..linearised.curvature.covariances.len());
    let leaders =
        Vec::from_iter(mean.outer_iter().zip(labels).map(|(row, &label)| led_by(label, row, MOST_OUTCOMES)));
    let locals = locals(linearised, &everyone, inputs, &leaders);
    Array2::from_shape_fn((labels.len(), counts.len()), |(row, count)| {
        mean_after(&locals[row * everyone.len()..][..everyone.len()], &only(0, counts[count]))[0]
    })
}
