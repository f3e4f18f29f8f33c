//! The prediction along one input column, out past the range of the data.

use ndarray::{Array1, ArrayView1, aview1};

use super::Evaluation;
use super::charts::{Captioned, extent, sample};
use crate::data::Targets;
use crate::plot::Plot;
use crate::prediction::{SortKey, tail_probabilities};
use crate::report::percent;
use crate::table::{Cells, Data, Kind, Table};
use crate::{Result, Runner};

const POINTS: usize = 200;
/// How far the plot reaches past each end of the data, as a fraction of its range.
const OVERHANG: f64 = 0.15;

/// A continuous input column, at the sampled rows.
struct Input {
    name: String,
    kind: Kind,
    values: Vec<f64>,
}

impl Evaluation<'_> {
    /// For numbers or two classes. With several inputs it follows the one most correlated with the prediction.
    pub(super) fn band(&self, target: usize, runner: &Runner) -> Result<Option<Captioned>> {
        let encoder = self.model.encoder();
        let (output, y_label) = match encoder.classes() {
            Some([_, second]) => (1, format!("probability that {} is {second}", encoder.targets()[0])),
            Some(_) => return Ok(None),
            None => (target, encoder.targets()[target].clone()),
        };
        let rows = sample(0..self.metrics.rows);
        let predicted = self.prediction.distribution.select(&rows).mean();
        let Some(input) = self.leading_input(&rows, predicted.column(output))? else { return Ok(None) };
        let [low, high] = extent(input.values.iter().copied());
        let overhang = OVERHANG * (high - low);
        // An input that is never negative is not followed below 0.
        let start =
            if low >= 0.0 && input.kind != Kind::Date { (low - overhang).max(0.0) } else { low - overhang };
        let grid = Array1::linspace(start, high + overhang, POINTS).to_vec();

        let familiar = self.prediction.select(&rows).ranking(SortKey::Novelty).ok();
        let base = self.rows[rows[familiar.and_then(|order| order.last().copied()).unwrap_or(0)]];
        let table = self.data.table.select(&[base; POINTS]);
        let position = table.column(&input.name)?.position();
        let mut columns = table.into_columns();
        columns[position].1 =
            if input.kind == Kind::Date { Cells::Dates } else { Cells::Numbers }(grid.clone());
        let curve = self.model.predict(&Data::from(Table::new(columns)?), runner)?.distribution;

        let shown = |values: &[f64]| -> Vec<f64> {
            values.iter().map(|&x| if input.kind == Kind::Date { 1970.0 + x / 365.2425 } else { x }).collect()
        };
        let (xs, level) = (shown(&grid), self.metrics.level);
        let tails = tail_probabilities(level);
        let mut plot = Plot::new(format!("Prediction along {}", input.name), &input.name, y_label);
        let credible = format!(
            "{} for the {}",
            percent(level),
            if self.is_classification() { "probability" } else { "mean" }
        );
        // With other inputs at work, the rows do not lie along this curve.
        let only_input = encoder.columns().len() == 1;
        let truth = |&row: &usize| match &self.truth {
            Targets::Classes { labels, .. } => f64::from(labels[row] == 1),
            Targets::Values { values, columns } => values[row * columns + target],
        };
        let observed: Vec<f64> = rows.iter().filter(|_| only_input).map(truth).collect();
        if let [Some(lower), Some(upper)] = tails.map(|p| Some(curve.quantile(p)?.column(output).to_vec())) {
            plot = plot.band(format!("{} for an observation", percent(level)), &xs, &lower, &upper).in_grey();
            // Past the data the band can grow so wide that it would flatten everything else.
            let inside = (0..POINTS).filter(|&point| (low..=high).contains(&grid[point]));
            let [bottom, top] =
                extent(inside.flat_map(|point| [lower[point], upper[point]]).chain(observed.iter().copied()));
            let room = (top - bottom) / 4.0;
            let [floor, ceiling] = curve.support(output).unwrap_or_default().ends();
            plot = plot.y_range((bottom - room).max(floor), (top + room).min(ceiling));
        }
        if let [Some(lower), Some(upper)] = tails.map(|p| curve.expectation_quantile(p)) {
            plot = plot.band(&credible, &xs, &lower.column(output).to_vec(), &upper.column(output).to_vec());
        }
        let line = if curve.has_epistemic() { credible } else { "prediction".into() };
        plot = plot.line(line, &xs, &curve.mean().column(output).to_vec());
        plot = if only_input {
            plot.points("observed", &shown(&input.values), &observed)
        } else {
            plot.note(format!("The other inputs are held at those of row {base}."))
        };
        let caption =
            "The plot runs past the range of these rows. Away from the training data the bands should widen.";
        Ok(Some(("band", caption, plot)))
    }

    fn leading_input(&self, rows: &[usize], predicted: ArrayView1<f64>) -> Result<Option<Input>> {
        if self.data.images.is_some() {
            return Ok(None);
        }
        let sampled = self.data.select(&rows.iter().map(|&row| self.rows[row]).collect::<Vec<_>>());
        let continuous = self.model.features(&sampled)?.continuous();
        let mut best: Option<(f64, Input)> = None;
        for input in self.model.encoder().columns() {
            let Some(column) = sampled.table.find(&input.name)? else { continue };
            if input.inputs.first().is_none_or(|&first| first >= continuous) {
                continue;
            }
            let values =
                if input.kind == Kind::Date { column.dates()? } else { column.numbers()? }.into_owned();
            let (xs, ys): (Vec<f64>, Vec<f64>) =
                values.iter().zip(predicted).filter(|(x, _)| !x.is_nan()).unzip();
            let centred = &aview1(&xs) - aview1(&xs).mean().unwrap_or(0.0);
            let strength = centred.dot(&aview1(&ys)).abs() / centred.dot(&centred).sqrt();
            if strength.is_finite() && best.as_ref().is_none_or(|(strongest, _)| strength > *strongest) {
                best = Some((strength, Input { name: input.name, kind: input.kind, values }));
            }
        }
        Ok(best.map(|(_, input)| input))
    }
}
