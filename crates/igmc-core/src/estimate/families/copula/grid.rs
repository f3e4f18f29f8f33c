//! Where the CDF is held, and how to read it between those points.

use super::curve::{Curve, POINTS};
use crate::estimate::{Moments, Population, Sample};

pub(super) struct Grid {
    /// In the data's units.
    values: [f64; POINTS],
    /// The same, standardised.
    pub points: [f64; POINTS],
}

/// A place on the grid.
#[derive(Clone, Copy)]
pub(super) struct Place {
    cell: usize,
    fraction: f64,
}

impl Place {
    /// Where `target` falls among increasing `values`, `rank` of which are under it, or the nearer end.
    fn of<T: Copy + Into<f64>>(target: f64, values: &[T; POINTS], rank: usize) -> Self {
        let cell = rank.clamp(1, POINTS - 1) - 1;
        let (low, high) = (values[cell].into(), values[cell + 1].into());
        Self {
            cell,
            fraction: if high > low { ((target - low) / (high - low)).clamp(0.0, 1.0) } else { 0.5 },
        }
    }

    /// How much `values` rise across the cell.
    pub fn rise<T: Copy + Into<f64>>(self, values: &[T; POINTS]) -> f64 {
        values[self.cell + 1].into() - values[self.cell].into()
    }

    /// `values` here, by linear interpolation.
    pub fn read<T: Copy + Into<f64>>(self, values: &[T; POINTS]) -> f64 {
        values[self.cell].into() + self.fraction * self.rise(values)
    }
}

impl Grid {
    /// Points that are even over the middle half of the data, and farther apart in its tails.
    pub fn new(sample: &Sample) -> Self {
        /// The start must leave every observation a tail that an `f32` can hold.
        const FARTHEST_SCORE: f64 = 8.0;
        const MARGIN: f64 = 3.0;
        let (Moments { mean, variance }, mut sorted) = (sample.moments()[0], sample.values().to_vec());
        sorted.sort_unstable_by(f64::total_cmp);
        let [low, lower, centre, upper, high] =
            [0, 1, 2, 3, 4].map(|quarter| sorted[quarter * (sorted.len() - 1) / 4] - mean);
        let scale = variance.sqrt().max(high.max(-low) / FARTHEST_SCORE);

        let width = (upper - lower).max(scale / 20.0);
        let ends = [(low / scale).min(-2.0) - MARGIN, (high / scale).max(2.0) + MARGIN];
        let [first, last] = ends.map(|end| ((end * scale - centre) / width).asinh());
        let warped = |index| first + (last - first) * index as f64 / (POINTS - 1) as f64;
        let points = std::array::from_fn(|index| (centre + width * warped(index).sinh()) / scale);
        Self { values: points.map(|point| mean + scale * point), points }
    }

    pub fn place(&self, value: f64) -> Place {
        Place::of(value, &self.values, self.values.partition_point(|&point| point < value))
    }

    /// The value whose normal score under `curve` is `score`.
    pub fn value(&self, curve: &Curve, score: f64) -> f64 {
        Place::of(score, &curve.scores, curve.rank(score)).read(&self.values)
    }
}

/// The distribution that a curve describes.
pub(super) struct Smoothed<'a> {
    pub grid: &'a Grid,
    pub curve: &'a Curve,
}

impl Population for Smoothed<'_> {
    fn moments(&self) -> Moments {
        let Curve { below, above, .. } = self.curve;
        // The mass of a cell is a difference of whichever tail is the smaller, and so the more precise.
        let cell = |at: usize| {
            let mass = if below[at] < 0.5 { below[at + 1] - below[at] } else { above[at] - above[at + 1] };
            (self.grid.values[at].midpoint(self.grid.values[at + 1]), f64::from(mass))
        };
        let ends = [
            (self.grid.values[0], below[0].into()),
            (self.grid.values[POINTS - 1], above[POINTS - 1].into()),
        ];
        Moments::of((0..POINTS - 1).map(cell).chain(ends))
    }

    fn quantile(&self, probability: f64) -> f64 {
        self.grid.value(self.curve, crate::special::normal_quantile(probability))
    }
}
