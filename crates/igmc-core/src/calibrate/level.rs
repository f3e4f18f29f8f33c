//! The level of the split: how much of the held-out squared error more data would remove.
//!
//! A learner's response says *where* it is unsure, but not *how much*: one that can memorise follows any label, even a
//! coin flip. Two measurements bound the truth from opposite sides, and both need only predictions.

use std::ops::Range;

use ndarray::Array2;
use serde::Serialize;

use crate::data::Targets;
use crate::response::{Move, response};

/// Predictions of some held-out rows by fits to different parts of the data. Each array is row × output.
#[derive(Clone, Debug)]
pub struct Refits {
    /// The rows' targets.
    pub truth: Targets,
    /// The mean of the members that left each row out.
    pub held_out: Array2<f64>,
    /// The mean of the members that learned it.
    pub learned: Array2<f64>,
    /// One member that left it out.
    pub member: Array2<f64>,
    /// Fits to two disjoint halves of that member's rows.
    pub halves: [Array2<f64>; 2],
}

/// What more rows should buy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MoreData {
    /// The rows, as a multiple of those that the model had.
    pub factor: f64,
    /// The fraction by which the squared error should fall. For classes that is the Brier score.
    pub fall: f64,
    /// The ends of a range that should hold the real fall four times in five.
    pub lower: f64,
    /// See `lower`.
    pub upper: f64,
}

/// The share of the rows that a member learns from.
pub(super) const MEMBER_ROWS: f64 = 0.75;
/// The weight of the variance beside the response, in a geometric mean. It is the best on simulated problems whose
/// share is known; without it, trees that memorise noise get twice their share.
const TRUST_IN_VARIANCE: f64 = 0.2;
/// The fall at 4 times the rows, over the sum of the share and the gain from the last doubling. It is the best on real
/// tables of 500 rows.
const FORECAST: f64 = 0.6;
/// The miss that four in five of those stay within: a constant, and a share of the forecast.
const RANGE: [f64; 2] = [0.03, 0.25];

/// Each of these is a share of the held-out squared error.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    /// How far members follow the targets of rows that they learn. Harmless memorising adds to it.
    response: f64,
    /// The variance of a fit to half of a member's rows. It lacks whatever has not been learned at all.
    variance: f64,
    /// What a member gains over such a fit, and the standard error of that.
    gain: f64,
    gain_error: f64,
}

impl Refits {
    pub(super) fn each_prediction(&mut self) -> [&mut Array2<f64>; 5] {
        let [first, second] = &mut self.halves;
        [&mut self.held_out, &mut self.learned, &mut self.member, first, second]
    }

    /// The members' response in some of the `outputs`.
    pub(crate) fn response(&self, outputs: Range<usize>) -> f64 {
        let cells = (0..self.truth.rows()).flat_map(|row| outputs.clone().map(move |output| (row, output)));
        response(cells.map(|(row, output)| Move {
            taught: self.truth.at(row, output) - self.held_out[[row, output]],
            predicted: self.learned[[row, output]] - self.held_out[[row, output]],
        }))
    }

    pub(super) fn level(&self, outputs: Range<usize>) -> Level {
        let rows = self.truth.rows();
        let squares = |difference: &dyn Fn(usize, usize) -> f64| {
            ndarray::Array1::from_shape_fn(rows, |row| {
                outputs.clone().map(|output| difference(row, output).powi(2)).sum::<f64>()
            })
        };
        let errors =
            |said: &Array2<f64>| squares(&|row, output| self.truth.at(row, output) - said[[row, output]]);
        let [first, second] = &self.halves;
        let (whole, halved) = (errors(&self.member), (errors(first) + errors(second)) / 2.0);
        let (loss, halved_loss) = (whole.sum().max(f64::MIN_POSITIVE), halved.sum().max(f64::MIN_POSITIVE));
        Level {
            response: self.response(outputs.clone()),
            variance: 0.5 * squares(&|row, output| first[[row, output]] - second[[row, output]]).sum()
                / halved_loss,
            gain: 1.0 - loss / halved_loss,
            gain_error: (whole - halved * (loss / halved_loss)).pow2().sum().sqrt() / halved_loss,
        }
    }
}

impl Level {
    /// The epistemic share of the variance of a model that has learned so many `rows`.
    ///
    /// For least squares both measurements, brought to that many rows, are the share exactly. For a learner that
    /// memorises they part, and the truth lies between them.
    pub fn share(&self, rows: usize) -> f64 {
        // Folds that hold the same share of each target hide the error of the overall mean, which is one row's worth.
        let one = (rows as f64).recip();
        let (response, variance) =
            (MEMBER_ROWS * self.response.max(0.0) + one, MEMBER_ROWS * self.variance / 2.0 + one);
        (response.powf(1.0 - TRUST_IN_VARIANCE) * variance.powf(TRUST_IN_VARIANCE)).min(0.99)
    }

    /// The fall in the squared error with 2, 4 and 10 times the rows.
    ///
    /// The share says how much there is to gain, and the last doubling how fast it has been coming. Between them they
    /// give the fall at 4 times the rows, and its logarithm is taken to go as 1 − 1/√factor.
    pub fn forecast(&self, rows: usize) -> [MoreData; 3] {
        let fourfold = (FORECAST * (self.share(rows) + self.gain.max(0.0))).min(0.9);
        let reach = RANGE[0] + RANGE[1] * fourfold + self.gain_error / 2.0;
        [2.0, 4.0, 10.0].map(|factor: f64| {
            let at_factor =
                |fall: f64| 1.0 - (1.0 - fall.min(0.99)).powf(2.0 * (1.0 - factor.sqrt().recip()));
            MoreData {
                factor,
                fall: at_factor(fourfold),
                lower: at_factor(fourfold - reach),
                upper: at_factor(fourfold + reach),
            }
        })
    }
}
