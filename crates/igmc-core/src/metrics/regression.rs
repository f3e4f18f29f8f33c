//! Metrics of predicted numbers, from the predictive distribution itself, and of intervals.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::risk::Risk;
use super::{Curves, Likelihood, Metric, Metrics, OutputScores, ReliabilityPoint, Score, Scores, check_rows};
use crate::prediction::{Distribution, Moments, tail_probabilities};
use crate::random::derive_seed;
use crate::{Error, Result, Runner};

/// The reliability diagram has a point at each multiple of one over this.
const LEVELS: usize = 20;
/// The figures that are plain means over the rows.
const MEANS: [Metric; 5] = [Metric::Mae, Metric::Nll, Metric::Crps, Metric::Coverage, Metric::Width];

/// The coverage and mean width of intervals, whatever made them.
pub fn interval_scores(lower: &[f64], upper: &[f64], truth: &[f64]) -> Result<Scores> {
    for (name, values) in [("lower end", lower), ("upper end", upper), ("target", truth)] {
        check_rows(values.len(), truth.len())?;
        if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::Data(format!(
                "row {}: the {name} is {}; it must be finite",
                row + 1,
                values[row]
            )));
        }
    }
    if let Some(row) = lower.iter().zip(upper).position(|(lower, upper)| lower > upper) {
        return Err(Error::Data(format!("row {}: the lower end is above the upper end", row + 1)));
    }
    let ends = lower.iter().zip(upper);
    let coverage = Score::proportion(ends.clone().zip(truth).map(|((low, high), y)| low <= y && y <= high));
    let width = Score::mean(ends.map(|(low, high)| high - low).collect());
    Ok(Scores::of([(Metric::Coverage, coverage), (Metric::Width, width)]))
}

pub(super) fn evaluate(
    distribution: &Distribution,
    truth: &[f64],
    level: f64,
    paired: bool,
    runner: &Runner,
) -> Result<Metrics> {
    let (rows, targets, moments) = (distribution.rows(), distribution.outputs(), &distribution.moments());
    let truth =
        ArrayView2::from_shape((rows, targets), truth).map_err(|cause| Error::Data(cause.to_string()))?;
    // The error of a mean over targets needs to know how they vary together.
    let paired = paired || targets > 1;
    let score = |target| {
        Scorer { distribution, moments, target, truth: truth.column(target), level, paired }.score(runner)
    };
    let (mut outputs, curves): (Vec<OutputScores>, _) = runner.map(targets, score)?.into_iter().unzip();
    if !paired {
        outputs.iter_mut().for_each(|output| output.scores.update(Score::unpaired));
    }
    let scores = Scores::average(&outputs.iter().map(|output| &output.scores).collect::<Vec<_>>());
    let has_mass = |((_, target), &value): ((usize, usize), &f64)| {
        distribution.support(target).is_some_and(|support| support.cell(value) != [value; 2])
    };
    let nll_of = match truth.indexed_iter().filter(|&cell| has_mass(cell)).count() {
        0 => Likelihood::Density,
        all if all == truth.len() => Likelihood::Probability,
        _ => Likelihood::Mixed,
    };
    Ok(Metrics { rows, level, scores, nll_of, unseen_labels: 0, outputs, curves })
}

/// The scoring of one target.
struct Scorer<'a> {
    distribution: &'a Distribution,
    moments: &'a Moments,
    target: usize,
    truth: ArrayView1<'a, f64>,
    level: f64,
    /// Whether to keep each row's terms. Fresh memory for them costs as much time as computing them does.
    paired: bool,
}

/// What is kept of a block of rows.
struct Block {
    means: [Score; MEANS.len()],
    /// How many rows are first covered by each of the `LEVELS` central intervals.
    first_covered: [usize; LEVELS + 1],
}

impl Scorer<'_> {
    fn score(&self, runner: &Runner) -> Result<(OutputScores, Curves)> {
        let rows = self.truth.len();
        let size = (4096 / self.distribution.shape().2).max(16);
        let (mut variances, mut squares) = (vec![0.0; rows], vec![0.0; rows]);
        let chunks = variances.par_chunks_mut(size).zip(squares.par_chunks_mut(size)).enumerate();
        let blocks: Vec<Result<Block>> = chunks
            .map(|(index, (variances, squares))| {
                runner.check()?;
                self.score_block(index * size..index * size + squares.len(), variances, squares)
            })
            .collect();
        let blocks = blocks.into_iter().collect::<Result<Vec<_>>>()?;

        let (risk_coverage, area) = Risk::RootMean.curve(variances, &squares, self.paired);
        let joined = MEANS.into_iter().enumerate().map(|(index, metric)| {
            let score = Score::join(blocks.iter().map(|block| &block.means[index]));
            (metric, if metric == Metric::Coverage { score.never_exact(rows) } else { score })
        });
        let scores = [(Metric::Rmse, Risk::RootMean.score(squares))].into_iter().chain(joined);
        let mut scores = Scores::of(scores.chain([(Metric::Aurc, area)]));
        if matches!(self.distribution, Distribution::Samples(_)) {
            scores
                .0
                .iter_mut()
                .filter(|(metric, _)| *metric == Metric::Nll)
                .for_each(|(_, score)| *score = None);
        }
        let point = |step: usize| {
            let covered: usize = blocks.iter().flat_map(|block| &block.first_covered[..step]).sum();
            ReliabilityPoint {
                stated: step as f64 / LEVELS as f64,
                observed: covered as f64 / rows as f64,
                rows,
            }
        };
        Ok((
            OutputScores { rows, scores },
            Curves { reliability: (1..LEVELS).map(point).collect(), risk_coverage },
        ))
    }

    /// Also fills in each row's predicted variance and squared error.
    fn score_block(&self, rows: Range<usize>, variances: &mut [f64], squares: &mut [f64]) -> Result<Block> {
        let mut terms = MEANS.map(|_| vec![0.0; rows.len()]);
        let mut first_covered = [0; LEVELS + 1];
        let mut observations = self.distribution.observations(self.target).expect("these are numbers");
        let tails = tail_probabilities(self.level).map(|p| observations.locate(p));
        for (index, row) in rows.enumerate() {
            let (y, cell) = (self.truth[row], [row, self.target]);
            let Moments { mean, aleatoric, epistemic } = self.moments;
            let (mean, variance) =
                (mean[cell], aleatoric[cell] + epistemic.as_ref().map_or(0.0, |part| part[cell]));
            let (scores, [lower, upper]) =
                (observations.scores(row, y), tails.map(|tail| observations.quantile(row, tail)));
            let log_density = scores.log_density.unwrap_or(0.0);
            (variances[index], squares[index]) = (variance, (y - mean).powi(2));
            if !(log_density + squares[index]).is_finite() {
                return Err(Error::Data(format!(
                    "row {}: the target {y:e} has no density under a mean of {mean:e} and a variance of {variance:e}; \
                     targets must be finite, and variances above 0",
                    row + 1
                )));
            }
            let own = [
                (y - mean).abs(),
                -log_density,
                scores.crps,
                f64::from(lower <= y && y <= upper),
                upper - lower,
            ];
            terms.iter_mut().zip(own).for_each(|(terms, term)| terms[index] = term);
            // A value with mass of its own takes a random place within it, which is uniform if the model is right.
            let place = match scores.cdf - scores.below {
                0.0 => scores.cdf,
                mass => scores.below + mass * (derive_seed(0, "place", row as u64) as f64 / u64::MAX as f64),
            };
            first_covered[((2.0 * place - 1.0).abs() * LEVELS as f64) as usize] += 1;
        }
        let means = terms.map(Score::mean).map(|score| if self.paired { score } else { score.unpaired() });
        Ok(Block { means, first_covered })
    }
}
