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
const MEMBER_ROWS: f64 = 0.75;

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
        let level = Level {
            response: self.response(outputs.clone()),
            variance: 0.5 * squares(&|row, output| first[[row, output]] - second[[row, output]]).sum()
                / halved_loss,
            gain: 1.0 - loss / halved_loss,
            gain_error: (whole - halved * (loss / halved_loss)).pow2().sum().sqrt() / halved_loss,
        };
        if crate::knob("LEVEL", 0.0) > 0.0 {
            eprintln!(
                "LEVEL {} {} {} {} {}",
                level.response,
                level.variance,
                level.gain,
                level.gain_error,
                errors(&self.held_out).sum() / loss
            );
        }
        level
    }
}

impl Level {
    /// The epistemic share of the variance of a model that has learned so many `rows`.
    pub fn share(&self, rows: usize) -> f64 {
        // Folds that hold the same share of each target hide the error of the overall mean, which is one row's worth.
        let one = (rows as f64).recip();
        let (response, variance) =
            (MEMBER_ROWS * self.response.max(0.0) + one, MEMBER_ROWS * self.variance / 2.0 + one);
        (response.powf(0.75) * variance.powf(0.25)).min(0.99)
    }

    /// The fall in the squared error with 2, 4 and 10 times the rows.
    pub fn forecast(&self, rows: usize) -> [MoreData; 3] {
        let _ = (self.gain, self.gain_error);
        [2.0, 4.0, 10.0].map(|factor| {
            let fall = self.share(rows) * (1.0 - 1.0 / factor);
            MoreData { factor, fall, lower: fall / 2.0, upper: (2.0 * fall).min(1.0) }
        })
    }
}
