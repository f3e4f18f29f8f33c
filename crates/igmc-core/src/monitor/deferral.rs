//! Which rows can be decided with a bounded error, and which to pass on.
//!
//! Rows are accepted up to a threshold on their doubt. Thresholds are tested in a fixed sequence, which needs no
//! allowance for their number (Angelopoulos et al., *Learn then Test*): from the one that the model's own doubts
//! make likeliest to pass, upwards until one fails.

use super::clusters::mates_and_correlation;
use super::record::doubts;
use crate::data::Targets;
use crate::prediction::{Prediction, likeliest};
use crate::special::{Beta, normal_quantile};
use crate::{Error, Result};

const STEPS: usize = 200;
/// The chance of a broken promise that goes to the sequence, and that shared by every step in case it cannot start.
const RISKS: [f64; 2] = [0.045, 0.005 / STEPS as f64];
/// A bound on a mean leans on its normal limit, and needs this many rows.
const FEWEST_ROWS: f64 = 30.0;

/// The held-out error at each of some thresholds, from the strictest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deferral {
    /// The thresholds. There are none for several targets.
    pub steps: Vec<Step>,
}

/// The held-out rows up to one doubt. Their *error* is their error rate or their mean absolute error.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The greatest doubt: 1 less the top probability, or the predictive standard deviation.
    pub doubt: f64,
    /// Their share of all held-out rows.
    pub share: f64,
    /// The error that their doubts lead one to expect.
    pub stated: f64,
    /// The upper confidence bound on their error, within the sequence.
    pub bound: f64,
    /// The bound that holds at every step at once.
    pub joint_bound: f64,
}

/// Accepts the rows up to a doubt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    /// The greatest doubt that is accepted.
    pub doubt: f64,
    /// The share of held-out rows that it accepts.
    pub share: f64,
}

impl Threshold {
    /// Whether each row is accepted.
    pub fn accepts(self, prediction: &Prediction) -> Vec<bool> {
        doubts(prediction).into_iter().map(|doubt| doubt <= self.doubt).collect()
    }
}

impl Deferral {
    /// From calibrated predictions of rows that the model did not learn, and each row's group if they have any.
    pub fn new(prediction: &Prediction, targets: &Targets, groups: Option<&[u32]>) -> Self {
        let mean = prediction.distribution.mean();
        let losses: Vec<f64> = match targets {
            Targets::Classes { labels, .. } => mean
                .outer_iter()
                .zip(labels)
                .map(|(p, &label)| f64::from(likeliest(p) != label as usize))
                .collect(),
            Targets::Values { values, columns: 1 } => {
                mean.iter().zip(values).map(|(a, b)| (a - b).abs()).collect()
            }
            Targets::Values { .. } => return Self::default(),
        };
        let (mates, correlation) = groups.map_or((0.0, 0.0), |groups| mates_and_correlation(&losses, groups));
        let classes = prediction.distribution.is_classification();
        Self::of_losses(&doubts(prediction), &losses, classes, (1.0 + mates * correlation).recip())
    }

    /// Each row is worth `worth` independent ones.
    fn of_losses(doubts: &[f64], losses: &[f64], classes: bool, worth: f64) -> Self {
        let mut rows: Vec<(f64, f64)> = doubts.iter().copied().zip(losses.iter().copied()).collect();
        rows.sort_by(|left, right| left.0.total_cmp(&right.0));
        // Losses are taken in units of their mean, so that their cubes cannot overflow.
        let unit = if classes {
            1.0
        } else {
            (losses.iter().sum::<f64>() / rows.len() as f64).max(f64::MIN_POSITIVE)
        };
        let per_doubt = if classes { 1.0 } else { unit * rows.len() as f64 / doubts.iter().sum::<f64>() };
        let worst =
            rows.iter().map(|(doubt, loss)| loss / doubt).filter(|x| x.is_finite()).fold(0.0, f64::max);
        let (mut powers, mut doubted, mut steps) = ([0.0; 4], 0.0, Vec::<Step>::new());
        for tied in rows.chunk_by(|left, right| left.0 == right.0) {
            for &(doubt, loss) in tied {
                (powers, doubted) = (with_loss(powers, loss / unit, 1.0), doubted + doubt);
            }
            let (share, mean_doubt) = (powers[0] / rows.len() as f64, doubted / powers[0]);
            if share < 1.0 && share < steps.last().map_or(0.0, |step| step.share) + 1.0 / STEPS as f64 {
                continue;
            }
            let effective = powers.map(|sum| sum * worth);
            let [bound, joint_bound] = RISKS.map(|risk| match classes {
                true => rate_bound(effective[1], effective[0], risk),
                false if effective[0] < FEWEST_ROWS => f64::MAX,
                // Half a row that is as bad, for its doubt, as the worst of all stands for the tail not yet seen.
                false => unit * mean_bound(with_loss(effective, worst * mean_doubt / unit, 0.5), risk),
            });
            steps.push(Step { doubt: tied[0].0, share, stated: per_doubt * mean_doubt, bound, joint_bound });
        }
        Self { steps }
    }

    /// The threshold that accepts most rows with an error of at most `max_error`, at 95% confidence, if any does.
    pub fn threshold(&self, max_error: f64) -> Result<Option<Threshold>> {
        if !(max_error > 0.0 && max_error.is_finite()) {
            return Err(Error::Setting(format!("--max-error must be above 0, not {max_error}")));
        }
        if self.steps.is_empty() {
            return Err(Error::Setting("--max-error needs a model of one target".into()));
        }
        let margin = |step: &Step| (max_error - step.stated) * step.share.sqrt();
        let start =
            (0..self.steps.len()).max_by(|&a, &b| margin(&self.steps[a]).total_cmp(&margin(&self.steps[b])));
        let passed =
            self.steps[start.unwrap_or(0)..].iter().take_while(|step| step.bound <= max_error).last();
        let anywhere = self.steps.iter().rfind(|step| step.joint_bound <= max_error);
        let best = passed.into_iter().chain(anywhere).max_by(|a, b| a.share.total_cmp(&b.share));
        Ok(best.map(|step| Threshold { doubt: step.doubt, share: step.share }))
    }

    /// About the least error that can be promised, if any can.
    pub fn least_error(&self) -> Option<f64> {
        let mut bounds: Vec<f64> =
            self.steps.iter().flat_map(|step| [step.bound, step.joint_bound]).collect();
        bounds.sort_by(f64::total_cmp);
        bounds.into_iter().find(|&bound| bound < f64::MAX && matches!(self.threshold(bound), Ok(Some(_))))
    }
}

/// The sums of the powers 0 to 3 of the losses, with `weight` rows more.
fn with_loss(powers: [f64; 4], loss: f64, weight: f64) -> [f64; 4] {
    std::array::from_fn(|power| powers[power] + weight * loss.powi(power as i32))
}

/// Clopper and Pearson's upper bound.
fn rate_bound(errors: f64, rows: f64, risk: f64) -> f64 {
    if errors < rows { Beta::new(errors + 1.0, rows - errors).quantile(1.0 - risk) } else { 1.0 }
}

/// The upper bound on a mean, with the Cornish–Fisher term for skewness: losses skew right, and a sample that lacks
/// its share of large ones has a small deviation too.
fn mean_bound([rows, first, second, third]: [f64; 4], risk: f64) -> f64 {
    let mean = first / rows;
    let variance = (second / rows - mean * mean).max(f64::MIN_POSITIVE);
    let skewness = (third / rows - 3.0 * mean * variance - mean.powi(3)) / variance.powf(1.5);
    let z = normal_quantile(1.0 - risk);
    let lean = skewness.max(0.0).min(rows.sqrt()) * (2.0 * z * z + 1.0) / (6.0 * rows.sqrt());
    mean + (z + lean) * (variance / (rows - 1.0)).sqrt()
}
