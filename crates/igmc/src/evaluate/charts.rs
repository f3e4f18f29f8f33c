//! The plots of an evaluation.

use ndarray::{Array2, Axis};

use super::Evaluation;
use crate::data::Targets;
use crate::metrics::{Curves, ReliabilityPoint, RiskPoint};
use crate::plot::Plot;
use crate::prediction::{Prediction, likeliest};
use crate::report::Chart;
use crate::special::Beta;
use crate::{Result, Runner};

/// Only this many targets, and as many sets of outside rows, are plotted.
const MOST_PLOTTED: usize = 4;
/// Only this many rows of each kind become dots.
const MOST_DOTS: usize = 1000;

/// At most `MOST_DOTS` of `rows`, evenly spread.
pub(super) fn sample(rows: impl Iterator<Item = usize>) -> Vec<usize> {
    let rows: Vec<usize> = rows.collect();
    let kept = rows.len().min(MOST_DOTS);
    (0..kept).map(|index| rows[index * rows.len() / kept]).collect()
}

/// The least and the greatest of `values`, leaving out NaN.
pub(super) fn extent(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::NAN; 2], |[least, greatest], value| [least.min(value), greatest.max(value)])
}

fn each<T>(points: &[T], part: impl Fn(&T) -> f64) -> Vec<f64> {
    points.iter().map(part).collect()
}

/// An empty reliability diagram.
pub(crate) fn reliability_axes(title: String, classes: bool) -> Plot {
    let (x, y) =
        if classes { ("stated confidence", "accuracy") } else { ("level of the interval", "coverage") };
    Plot::new(title, x, y).x_range(0.0, 1.0).y_range(0.0, 1.0).guide("calibrated", &[0.0, 1.0], &[0.0, 1.0])
}

/// An empty risk–coverage plot.
pub(crate) fn risk_axes(title: String, classes: bool) -> Plot {
    let y = if classes { "error rate" } else { "root mean squared error" };
    Plot::new(title, "fraction of rows kept, surest first", y).x_range(0.0, 1.0)
}

impl Evaluation<'_> {
    /// Every plot of the report.
    pub fn charts(&self, runner: &Runner) -> Result<Vec<Chart>> {
        let mut charts = Vec::new();
        let several = self.metrics.curves.len() > 1;
        for (target, curves) in self.metrics.curves.iter().enumerate().take(MOST_PLOTTED) {
            let name = &self.model.encoder().targets()[target];
            let title = |text: &str| if several { format!("{text}: {name}") } else { text.into() };
            let plots = [
                Some(self.reliability(title("Reliability"), curves)),
                self.split(title("Aleatoric against epistemic"), target),
                Some(self.risk(title("Risk against coverage"), curves)),
                self.band(target, runner)?,
                self.against_truth(target),
            ];
            charts.extend(plots.into_iter().flatten().map(|(stem, caption, plot)| {
                let name = if several { format!("{stem}-{}", target + 1) } else { stem.into() };
                Chart { name, caption, figure: plot.into() }
            }));
        }
        charts.extend(self.novelty().map(|(stem, caption, plot)| Chart {
            name: stem.into(),
            caption,
            figure: plot.into(),
        }));
        Ok(charts)
    }

    fn reliability(&self, title: String, curves: &Curves) -> Captioned {
        let points = &curves.reliability;
        // Jeffreys intervals, which stay sensible in a bin of two rows.
        let end = |p: f64| {
            each(points, |point: &ReliabilityPoint| {
                let (hits, rows) = (point.observed * point.rows as f64, point.rows as f64);
                let end = Beta::new(hits + 0.5, rows - hits + 0.5).quantile(p);
                if p < 0.5 { end.min(point.observed) } else { end.max(point.observed) }
            })
        };
        let stated = each(points, |point| point.stated);
        let plot = reliability_axes(title, self.is_classification())
            .whiskers("observed", &stated, &end(0.025), &end(0.975))
            .points("observed", &stated, &each(points, |point| point.observed));
        ("reliability", "Points below the diagonal are overconfident. The bars are 95% intervals.", plot)
    }

    fn risk(&self, title: String, curves: &Curves) -> Captioned {
        let points = &curves.risk_coverage;
        let shifted =
            |sign: f64| each(points, |point: &RiskPoint| (point.risk + sign * point.risk_se).max(0.0));
        let (kept, overall) =
            (each(points, |point| point.kept), points.last().map_or(0.0, |point| point.risk));
        let plot = risk_axes(title, self.is_classification())
            .band("by uncertainty", &kept, &shifted(-1.0), &shifted(1.0))
            .line("by uncertainty", &kept, &shifted(0.0))
            .guide("at random", &[0.0, 1.0], &[overall; 2]);
        let caption = "The error left when the least sure rows are set aside. The further the curve lies below the \
                       dashed line, the better uncertainty finds mistakes. The band is one standard error.";
        ("risk-coverage", caption, plot)
    }

    fn split(&self, title: String, target: usize) -> Option<Captioned> {
        let mut groups = Vec::new();
        let all = 0..self.metrics.rows;
        if let Targets::Classes { labels, .. } = &self.truth {
            let mean = self.prediction.distribution.mean();
            let right = |&row: &usize| likeliest(mean.row(row)) == labels[row] as usize;
            groups.push(("right", self.prediction.select(&sample(all.clone().filter(right)))));
            groups.push(("wrong", self.prediction.select(&sample(all.filter(|row| !right(row))))));
        } else {
            groups.push(("scored rows", self.prediction.select(&sample(all))));
        }
        for outside in self.outsiders.iter().take(MOST_PLOTTED) {
            groups.push((&outside.label, outside.prediction.select(&sample(0..outside.rows))));
        }
        // The wrong rows are few, and go on top.
        if self.is_classification() {
            groups[1..].rotate_left(1);
        }
        let own = |part: Array2<f64>| match self.is_classification() {
            // Rows that are all but certain would otherwise stretch the axes over thirty decades.
            true => part.sum_axis(Axis(1)).mapv(|variance| variance.max(1e-9)).to_vec(),
            false => part.column(target).to_vec(),
        };
        let mut plot = Plot::new(title, "aleatoric variance (noise)", "epistemic variance (too little data)")
            .logarithmic();
        for (label, rows) in groups.into_iter().filter(|(_, rows): &(&str, Prediction)| rows.rows() > 0) {
            let moments = rows.distribution.moments();
            plot = plot.points(label, &own(moments.aleatoric), &own(moments.epistemic?));
        }
        let caption = "Each dot is a row, up to 1,000 of each kind. Rows to the right are noisy or ambiguous; rows \
                       near the top are where more data would help.";
        Some(("uncertainty", caption, plot))
    }

    fn against_truth(&self, target: usize) -> Option<Captioned> {
        let Targets::Values { values, columns } = &self.truth else { return None };
        let rows = sample(0..self.metrics.rows);
        let predicted = self.prediction.distribution.select(&rows).mean().column(target).to_vec();
        let observed = each(&rows, |row| values[row * columns + target]);
        let ends = extent(predicted.iter().copied());
        let name = &self.model.encoder().targets()[target];
        let plot =
            Plot::new("Observed against predicted", format!("predicted {name}"), format!("observed {name}"))
                .points("", &predicted, &observed)
                .guide("", &ends, &ends);
        Some(("observed", "Each dot is a row, up to 1,000. A bend away from the diagonal is a bias.", plot))
    }

    fn novelty(&self) -> Option<Captioned> {
        let mut plot = Plot::new("Novelty", "novelty", "fraction of rows at or below")
            .guide("like the training data", &[0.0, 1.0], &[0.0, 1.0])
            .cdf("scored rows", self.prediction.novelty.as_ref()?);
        for outside in self.outsiders.iter().take(MOST_PLOTTED) {
            plot = plot.cdf(&outside.label, outside.prediction.novelty.as_ref()?);
        }
        Some((
            "novelty",
            "Data like the training data follows the diagonal. Unfamiliar data sags below it.",
            plot,
        ))
    }
}

/// A plot with the name of its file and its caption.
pub(super) type Captioned = (&'static str, &'static str, Plot);
