//! The plots of an evaluation.

use ndarray::{Array2, Axis, aview2};

use super::Evaluation;
use crate::calibrate::MoreData;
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
/// Observed values are averaged in at most this many bins of the prediction.
const MOST_BINS: usize = 10;
const FEWEST_BIN_ROWS: usize = 30;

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
    Plot::new(title, x, y).x_range(0.0, 1.0).y_range(0.0, 1.0).guide(
        "right as often as stated",
        &[0.0, 1.0],
        &[0.0, 1.0],
    )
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
        charts.extend(
            [self.novelty(), self.forecast()].into_iter().flatten().map(|(stem, caption, plot)| Chart {
                name: stem.into(),
                caption,
                figure: plot.into(),
            }),
        );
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
        let predicted = self.prediction.distribution.mean().column(target).to_vec();
        let mut rows: Vec<[f64; 2]> =
            predicted.iter().enumerate().map(|(row, &mean)| [mean, values[row * columns + target]]).collect();
        let name = &self.model.encoder().targets()[target];
        let mut plot =
            Plot::new("Observed against predicted", format!("predicted {name}"), format!("observed {name}"));
        let [floor, ceiling] = extent(rows.iter().map(|row| row[1]));
        let mut caption = "Each large dot is the mean of rows with like predictions, with its 95% interval. Most values \
                           are the same, so single rows are not shown. A bend away from the diagonal is a bias.";
        let mut ends = None;
        if 2 * rows.iter().filter(|row| row[1] == floor).count() <= rows.len() {
            let dots = sample(0..rows.len());
            plot = plot
                .points("rows", &each(&dots, |&row| rows[row][0]), &each(&dots, |&row| rows[row][1]))
                .in_grey();
            ends = Some(extent(dots.iter().map(|&row| rows[row][0])));
            caption = "Each small dot is a row, up to 1,000, and each large one the mean of rows with like \
                       predictions. A bend away from the diagonal is a bias.";
        }
        rows.sort_by(|left, right| left[0].total_cmp(&right[0]));
        let count = (rows.len() / FEWEST_BIN_ROWS).clamp(1, MOST_BINS);
        let bin = |index: usize| {
            let own = aview2(&rows[index * rows.len() / count..(index + 1) * rows.len() / count]);
            let (size, observed) = (own.nrows() as f64, own.column(1));
            let (mean, reach) = (observed.sum() / size, 1.96 * observed.std(0.0) / (size - 1.0).sqrt());
            [own.column(0).sum() / size, mean, (mean - reach).max(floor), (mean + reach).min(ceiling)]
        };
        let bins: Vec<[f64; 4]> = (0..count).map(bin).collect();
        let [xs, means, lower, upper] = [0, 1, 2, 3].map(|part| each(&bins, |bin| bin[part]));
        let ends = ends.unwrap_or_else(|| extent(xs.iter().copied()));
        plot =
            plot.guide("", &ends, &ends).whiskers("means", &xs, &lower, &upper).points("means", &xs, &means);
        Some(("observed", caption, plot))
    }

    fn forecast(&self) -> Option<Captioned> {
        let forecast = &self.model.predictor().calibrator.more_data;
        let from = |start: f64, part: fn(&MoreData) -> f64| [vec![start], each(forecast, part)].concat();
        let (factors, falls) = (from(1.0, |more| more.factor), from(0.0, |more| 100.0 * more.fall));
        let [lower, upper] = [from(0.0, |more| 100.0 * more.lower), from(0.0, |more| 100.0 * more.upper)];
        let plot =
            Plot::new("What more data would buy", "times the training rows", "fall in squared error, %")
                .y_range(0.0, extent(upper.iter().copied())[1].max(10.0))
                .band("", &factors, &lower, &upper)
                .line("", &factors, &falls)
                .points("", &factors[1..], &falls[1..]);
        let caption =
            "A forecast from the training data. The band should hold the real fall four times in five.";
        (!forecast.is_empty()).then_some(("more-data", caption, plot))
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
