//! The chains of a retraining run.

use ndarray::{Axis, s};

use super::{Figure, Plot};
use crate::retrain::Retrained;

const MOST_PANELS: usize = 12;
const MOST_CURVES: usize = 6;

impl Figure {
    /// A panel for each query, with the classes that its chains drew most; or one for each query and target.
    pub fn of_retraining(result: &Retrained, names: &[String], positive: Option<usize>) -> Self {
        let (mut panels, classes) = (Vec::new(), result.prediction.distribution.is_classification());
        for (row, draws) in result.draws.outer_iter().enumerate().take(MOST_PANELS) {
            let panel =
                |x_label: &str| Plot::new(format!("Row {row}"), x_label, "Share of chains at or below");
            let column = |output: usize| draws.slice(s![.., output]).to_vec();
            if classes {
                let totals = draws.sum_axis(Axis(0));
                let mut shown = Vec::from_iter(
                    (0..names.len()).filter(|&class| totals[class] > 0.0 || positive == Some(class)),
                );
                shown.sort_by(|&a, &b| {
                    (positive == Some(b)).cmp(&(positive == Some(a))).then(totals[b].total_cmp(&totals[a]))
                });
                // In their own order, so that panels with the same classes colour them alike.
                shown.truncate(MOST_CURVES);
                shown.sort_unstable();
                let empty = panel("Frequency of the class").x_range(0.0, 1.0);
                panels.push(shown.iter().fold(empty, |plot, &class| plot.cdf(&names[class], &column(class))));
            } else {
                panels.extend(
                    names.iter().enumerate().map(|(target, name)| {
                        panel(&format!("Mean generated {name}")).cdf("", &column(target))
                    }),
                );
            }
        }
        panels.truncate(MOST_PANELS);
        Self::grid(panels.len().min(if panels.len() == 4 { 2 } else { 3 }), panels)
    }
}
