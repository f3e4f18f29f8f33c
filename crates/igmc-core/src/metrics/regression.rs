//! Metrics of predicted numbers, from the predictive distribution itself, and of intervals.

use ndarray::{Array2, ArrayView2, Zip, s};

use super::risk::Risk;
use super::{
    Curves, Metric, MetricSettings, Metrics, OutputScores, ReliabilityPoint, Score, Scores, check_rows,
};
use crate::prediction::Distribution;
use crate::{Error, Result, Runner};

/// The reliability diagram has a point at each multiple of one over this.
const LEVELS: usize = 20;

/// What the metrics need of one row and target.
#[derive(Clone, Copy)]
struct Outcome {
    squared_error: f64,
    variance: f64,
    log_density: f64,
    crps: f64,
    width: f64,
    covered: bool,
    /// The first of the `LEVELS` central intervals that holds the truth.
    first_level: u8,
}

/// The coverage and mean width of intervals, whatever made them.
pub fn interval_scores(lower: &[f64], upper: &[f64], truth: &[f64]) -> Result<Scores> {
    for (name, values) in [("lower end", lower), ("upper end", upper), ("target", truth)] {
        check_rows(values.len(), truth.len())?;
        check_finite(name, values, 1)?;
    }
    if let Some(row) = lower.iter().zip(upper).position(|(lower, upper)| lower > upper) {
        return Err(Error::Data(format!("row {}: the lower end is above the upper end", row + 1)));
    }
    let ends = lower.iter().zip(upper);
    let coverage = Score::proportion(ends.clone().zip(truth).map(|((low, high), y)| low <= y && y <= high));
    let width = Score::mean(ends.map(|(low, high)| high - low).collect());
    Ok(Scores::of([(Metric::Coverage, coverage), (Metric::Width, width)]))
}

fn check_finite(name: &str, values: &[f64], columns: usize) -> Result<()> {
    let Some(at) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    Err(Error::Data(format!("row {}: the {name} is {}; it must be finite", at / columns + 1, values[at])))
}

pub(super) fn evaluate(
    distribution: &Distribution,
    truth: &[f64],
    settings: &MetricSettings,
    runner: &Runner,
) -> Result<Metrics> {
    let (rows, targets) = (distribution.rows(), distribution.outputs());
    check_finite("target", truth, targets)?;
    let truth =
        ArrayView2::from_shape((rows, targets), truth).map_err(|cause| Error::Data(cause.to_string()))?;
    let blocks = distribution
        .map_blocks(runner, |rows, block| outcomes(block, truth.slice(s![rows, ..]), settings.level))?;
    let blocks: Vec<Array2<Outcome>> = blocks.into_iter().flatten().collect();
    let scored = runner.map(targets, |target| score_target(&blocks, target, rows))?;
    let (outputs, curves): (Vec<OutputScores>, _) = scored.into_iter().unzip();
    let scores = Scores::average(&outputs.iter().map(|output| &output.scores).collect::<Vec<_>>());
    Ok(Metrics { rows, level: settings.level, scores, unseen_labels: 0, outputs, curves })
}

fn outcomes(block: &Distribution, truth: ArrayView2<f64>, level: f64) -> Option<Array2<Outcome>> {
    let Distribution::Mixture(mixture) = block else { return None };
    let moments = block.moments();
    let (lower, upper) = (mixture.quantile((1.0 - level) / 2.0), mixture.quantile((1.0 + level) / 2.0));
    let (variance, scores) = (moments.total(), mixture.scores(truth));
    Some(Zip::indexed(truth).map_collect(|cell, &y| Outcome {
        squared_error: (y - moments.mean[cell]).powi(2),
        variance: variance[cell],
        log_density: scores[cell].log_density,
        crps: scores[cell].crps,
        width: upper[cell] - lower[cell],
        covered: lower[cell] <= y && y <= upper[cell],
        first_level: ((2.0 * scores[cell].cdf - 1.0).abs() * LEVELS as f64) as u8,
    }))
}

fn score_target(blocks: &[Array2<Outcome>], target: usize, rows: usize) -> Result<(OutputScores, Curves)> {
    let outcomes = || blocks.iter().flat_map(|block| block.column(target));
    let each = |term: fn(&Outcome) -> f64| {
        let mut terms = Vec::with_capacity(rows);
        outcomes().for_each(|row| terms.push(term(row)));
        terms
    };
    let (log_losses, squared_errors) =
        rayon::join(|| each(|row| -row.log_density), || each(|row| row.squared_error));
    if let Some(row) = log_losses.iter().zip(&squared_errors).position(|(a, b)| !(a + b * b).is_finite()) {
        return Err(Error::Data(format!(
            "row {}: the prediction gives the target no density; its variance must be above 0, and on the target's scale",
            row + 1
        )));
    }
    let rest = || {
        let mut counts = [0; LEVELS + 1];
        outcomes().for_each(|row| counts[usize::from(row.first_level)] += 1);
        let point = |step: usize| ReliabilityPoint {
            stated: step as f64 / LEVELS as f64,
            observed: counts[..step].iter().sum::<usize>() as f64 / rows as f64,
            rows,
        };
        let scores = Scores::of([
            (Metric::Rmse, Risk::RootMean.score(&squared_errors)),
            (Metric::Nll, Score::mean(log_losses)),
            (Metric::Crps, Score::mean(each(|row| row.crps))),
            (Metric::Coverage, Score::mean(each(|row| f64::from(row.covered))).never_exact(rows)),
            (Metric::Width, Score::mean(each(|row| row.width))),
        ]);
        (scores, (1..LEVELS).map(point).collect())
    };
    let risks = || Risk::RootMean.curve(each(|row| row.variance).into_iter(), &squared_errors);
    let ((risk_coverage, area), (mut scores, reliability)) = rayon::join(risks, rest);
    scores.0.push((Metric::Aurc, Some(area)));
    Ok((OutputScores { rows, scores }, Curves { reliability, risk_coverage }))
}
