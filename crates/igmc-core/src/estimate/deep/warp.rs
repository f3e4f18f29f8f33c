//! The scale on which networks see a target.

use ndarray::ArrayView1;

use crate::estimate::Moments;

/// asinh((y − median) / width), standardised: straight over the middle of the data, logarithmic in its tails.
///
/// Standardising alone would squeeze the bulk of skewed data into less than a small network can resolve.
#[derive(Clone, Copy)]
pub(super) struct Warp {
    median: f64,
    width: f64,
    mean: f64,
    deviation: f64,
    /// How far a draw may go, before standardising. Past the data, sinh would magnify a network's errors.
    ends: [f64; 2],
}

impl Warp {
    /// The warp for some finite values, unless they are all alike.
    pub fn fit(values: ArrayView1<f64>) -> Option<Self> {
        const MARGIN: f64 = 1.0;
        let mut sorted = values.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let [low, lower, median, upper, high] =
            [0, 1, 2, 3, 4].map(|quarter| sorted[quarter * (sorted.len() - 1) / 4]);
        let width = if upper > lower { upper - lower } else { high - low };
        let bend = |value: f64| ((value - median) / width).asinh();
        let Moments { mean, variance } = Moments::of(sorted.iter().map(|&value| (bend(value), 1.0)));
        let ends = [bend(low) - MARGIN, bend(high) + MARGIN];
        variance.is_normal().then(|| Self { median, width, mean, deviation: variance.sqrt(), ends })
    }

    pub fn apply(&self, value: f64) -> f32 {
        ((((value - self.median) / self.width).asinh() - self.mean) / self.deviation) as f32
    }

    pub fn undo(&self, score: f32) -> f64 {
        let bent = (self.mean + self.deviation * f64::from(score)).clamp(self.ends[0], self.ends[1]);
        let growth = bent.exp();
        self.median + self.width * (growth - growth.recip()) / 2.0
    }
}
