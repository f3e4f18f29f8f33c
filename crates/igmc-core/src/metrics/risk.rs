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
    pub fn score(self, mut losses: Vec<f64>) -> Score {
        let (risk, slope) = self.at(ndarray::aview1(&losses).sum() / losses.len() as f64);
        losses.iter_mut().for_each(|loss| *loss *= slope);
        Score::linearised(risk, losses)
    }

    /// The curve, and the mean of the risk over every number of rows kept. `doubts` must not be negative.
    pub fn curve(self, doubts: Vec<f64>, losses: &[f64], paired: bool) -> (Vec<RiskPoint>, Score) {
        // The bits of a float that is not negative sort as it does. With the row in place of the last few,
        // plain integers are sorted, three times as fast as pairs; a million rows still keep nine digits.
        let rows = losses.len();
        let mask = rows.next_power_of_two() as u64 - 1;
        let key = |(row, doubt): (usize, f64)| doubt.abs().to_bits() & !mask | row as u64;
        let mut order: Vec<u64> = doubts.into_iter().enumerate().map(key).collect();
        sort(&mut order, rayon::current_num_threads());
        let row = |key: &u64| (key & mask) as usize;

        // Each loss, in order, gives way to the mean so far.
        let mut means: Vec<f64> = order.par_iter().map(|key| losses[row(key)]).collect();
        // Losses are squared in units of their mean, so that fourth powers of errors cannot overflow.
        let unit = (ndarray::aview1(losses).sum() / rows as f64).max(f64::MIN_POSITIVE);
        let inverse = unit.recip();
        let points = rows.min(MOST_POINTS);
        let (mut curve, mut count, mut sum, mut squares) = (Vec::with_capacity(points), 0, 0.0, 0.0);
        for tied in order.chunk_by(|left, right| left ^ right <= mask) {
            // Rows that are equally sure share their loss, so that their order in the file cannot matter.
            let (own, size) = (&mut means[count..][..tied.len()], tied.len() as f64);
            let (loss, square) =
                own.iter().fold((0.0, 0.0), |(a, b), loss| (a + loss, b + (loss * inverse).powi(2)));
            let (loss, square) = if let [_] = tied { (loss, square) } else { (loss / size, square / size) };
            for mean in own {
                (count, sum, squares) = (count + 1, sum + loss, squares + square);
                let kept = count as f64;
                *mean = sum / kept;
                if count * points >= (curve.len() + 1) * rows {
                    let (risk, slope) = self.at(*mean);
                    let spread = (squares / kept - (*mean * inverse).powi(2)).max(0.0);
                    let risk_se = slope * unit * (spread / kept).sqrt();
                    curve.push(RiskPoint { kept: kept / rows as f64, risk, risk_se });
                }
            }
        }

        // A row moves the risk at every k that keeps it by slopeₖ (loss − meanₖ)/k.
        let (mut area, mut weight, mut offset) = (0.0, 0.0, 0.0);
        let mut terms = means;
        for (index, (term, key)) in terms.iter_mut().zip(&order).enumerate().rev() {
            let (mean, (risk, slope)) = (*term, self.at(*term));
            let share = slope / (index as f64 + 1.0);
            (area, weight, offset) = (area + risk, weight + share, offset + share * mean);
            *term = losses[row(key)] * weight - offset;
        }
        // Only pairing needs the terms back in the order of the rows.
        if paired {
            order.iter().zip(terms.clone()).for_each(|(key, term)| terms[row(key)] = term);
        }
        (curve, Score::linearised(area / rows as f64, terms))
    }
}

/// Splits at the median and leaves the rest to the standard sort, which is twice as fast as rayon's.
fn sort(keys: &mut [u64], threads: usize) {
    if threads < 2 || keys.len() < 1 << 15 {
        return keys.sort_unstable();
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    rayon::join(|| sort(low, threads / 2), || sort(high, threads / 2));
}
