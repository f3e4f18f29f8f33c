//! Histograms in block characters.

use crate::Result;
use crate::estimate::Draws;

pub const WIDTH: usize = 56;
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A range that holds all but the far tails of some posteriors.
#[derive(Clone, Copy)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
}

impl Axis {
    pub fn around<'a>(posteriors: impl Iterator<Item = &'a Draws>) -> Result<Self> {
        let mut axis = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        for draws in posteriors {
            let (low, high) = draws.interval(0.996)?;
            axis = Self { low: axis.low.min(low), high: axis.high.max(high) };
        }
        Ok(axis)
    }

    /// The lines of a histogram, from the top.
    pub fn histogram(self, draws: &Draws, height: usize) -> Vec<String> {
        let mut counts = [0; WIDTH];
        for draw in draws.values().iter().filter(|draw| (self.low..=self.high).contains(draw)) {
            let along = if self.high > self.low { (draw - self.low) / (self.high - self.low) } else { 0.5 };
            counts[((along * WIDTH as f64) as usize).min(WIDTH - 1)] += 1;
        }
        let tallest = counts.iter().copied().fold(1, usize::max);
        let eighths = counts.map(|count| (count * 8 * height).div_ceil(tallest));
        let line = |line: usize| {
            eighths.iter().map(|eighths| BLOCKS[eighths.saturating_sub(8 * line).min(8)]).collect()
        };
        (0..height).rev().map(line).collect()
    }
}
