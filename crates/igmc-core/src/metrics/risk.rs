//! The risk–coverage curve: the error that remains when the least sure rows are set aside.

use rayon::prelude::*;
use serde::Serialize;

use super::Score;

const MOST_POINTS: usize = 100;

/// One point of a risk–coverage curve.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RiskPoint {
    /// The fraction of rows kept, surest first.
    pub kept: f64,
    /// Their error rate, or their root mean squared error.
    pub risk: f64,
    /// The standard error of the risk.
    pub risk_se: f64,
}

/// How the mean loss of the kept rows becomes their risk.
#[derive(Clone, Copy)]
pub(super) enum Risk {
    Mean,
    RootMean,
}

impl Risk {
    /// The risk and its derivative.
    fn at(self, mean_loss: f64) -> (f64, f64) {
        match self {
            Self::RootMean if mean_loss > 0.0 => (mean_loss.sqrt(), 0.5 / mean_loss.sqrt()),
            _ => (mean_loss, 1.0),
        }
    }

    /// The risk of all rows.
    pub fn score(self, losses: &[f64]) -> Score {
        let (risk, slope) = self.at(losses.iter().sum::<f64>() / losses.len() as f64);
        Score::linearised(risk, losses.iter().map(|loss| loss * slope).collect())
    }

    /// The curve, and the mean of the risk over every number of rows kept. `doubts` must not be negative.
    pub fn curve(self, doubts: impl Iterator<Item = f64>, losses: &[f64]) -> (Vec<RiskPoint>, Score) {
        // The bits of a float that is not negative sort as it does, and integers sort twice as fast.
        let mut order: Vec<(u64, usize)> = doubts.map(|doubt| doubt.abs().to_bits()).zip(0..).collect();
        order.par_sort_unstable_by_key(|&(doubt, _)| doubt);
        let rows = order.len();
        let ordered: Vec<f64> = order.iter().map(|&(_, row)| losses[row]).collect();

        let points = rows.min(MOST_POINTS);
        let (mut curve, mut means) = (Vec::with_capacity(points), Vec::with_capacity(rows));
        let (mut sum, mut squares) = (0.0, 0.0);
        for tied in order.chunk_by(|left, right| left.0 == right.0) {
            // Rows that are equally sure share their loss, so that their order in the file cannot matter.
            let (size, own) = (tied.len() as f64, &ordered[means.len()..][..tied.len()]);
            let (loss, square) = own.iter().fold((0.0, 0.0), |(a, b), loss| (a + loss, b + loss * loss));
            for _ in tied {
                (sum, squares) = (sum + loss / size, squares + square / size);
                let kept = means.len() as f64 + 1.0;
                means.push(sum / kept);
                if means.len() * points >= (curve.len() + 1) * rows {
                    let (risk, slope) = self.at(sum / kept);
                    let variance = (squares / kept - (sum / kept).powi(2)).max(0.0);
                    let risk_se = slope * (variance / kept).sqrt();
                    curve.push(RiskPoint { kept: kept / rows as f64, risk, risk_se });
                }
            }
        }

        // A row moves the risk at every k that keeps it by slopeₖ (loss − meanₖ)/k.
        let mut terms = vec![0.0; rows];
        let (mut area, mut weight, mut offset) = (0.0, 0.0, 0.0);
        for (index, &mean) in means.iter().enumerate().rev() {
            let (risk, slope) = self.at(mean);
            let share = slope / (index as f64 + 1.0);
            (area, weight, offset) = (area + risk, weight + share, offset + share * mean);
            terms[order[index].1] = ordered[index] * weight - offset;
        }
        (curve, Score::linearised(area / rows as f64, terms))
    }
}
