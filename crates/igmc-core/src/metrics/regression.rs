//! Metrics of predicted numbers, from the predictive distribution itself, and of intervals.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::risk::Risk;
use super::{Curves, Metric, Metrics, OutputScores, ReliabilityPoint, Score, Scores, check_rows};
use crate::prediction::{Mixture, tail_probabilities};
use crate::{Error, Result, Runner};

/// The reliability diagram has a point at each multiple of one over this.
const LEVELS: usize = 20;
/// The figures that are plain means over the rows.
const MEANS: [Metric; 4] = [Metric::Nll, Metric::Crps, Metric::Coverage, Metric::Width];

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
    mixture: &Mixture,
    truth: &[f64],
    level: f64,
    paired: bool,
    runner: &Runner,
) -> Result<Metrics> {
    let (rows, targets, _) = mixture.location.dim();
    let truth =
        ArrayView2::from_shape((rows, targets), truth).map_err(|cause| Error::Data(cause.to_string()))?;
    // The error of a mean over targets needs to know how they vary together.
    let paired = paired || targets > 1;
    let score = |target| Scorer { mixture, target, truth: truth.column(target), level, paired }.score(runner);
    let (mut outputs, curves): (Vec<OutputScores>, _) = runner.map(targets, score)?.into_iter().unzip();
    if !paired {
        outputs.iter_mut().for_each(|output| output.scores.update(Score::unpaired));
    }
    let scores = Scores::average(&outputs.iter().map(|output| &output.scores).collect::<Vec<_>>());
    Ok(Metrics { rows, level, scores, unseen_labels: 0, outputs, curves })
}

/// The scoring of one target.
struct Scorer<'a> {
    mixture: &'a Mixture,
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
        let size = (4096 / self.mixture.weights.len()).max(16);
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
        let scores = Scores::of(scores.chain([(Metric::Aurc, area)]));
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
        let mut marginal = self.mixture.empty_observation(self.target);
        let tails = tail_probabilities(self.level).map(|p| marginal.locate(p));
        for (index, row) in rows.enumerate() {
            marginal.refill(self.mixture.components(row, self.target, true));
            let (y, (mean, variance)) = (self.truth[row], marginal.mean_and_variance());
            let (scores, lower, upper) =
                (marginal.scores(y), marginal.quantile(tails[0]), marginal.quantile(tails[1]));
            (variances[index], squares[index]) = (variance, (y - mean).powi(2));
            if !(scores.log_density + squares[index]).is_finite() {
                return Err(Error::Data(format!(
                    "row {}: the target {y:e} has no density under a mean of {mean:e} and a variance of {variance:e}; \
                     targets must be finite, and variances above 0",
                    row + 1
                )));
            }
            let own = [-scores.log_density, scores.crps, f64::from(lower <= y && y <= upper), upper - lower];
            terms.iter_mut().zip(own).for_each(|(terms, term)| terms[index] = term);
            first_covered[((2.0 * scores.cdf - 1.0).abs() * LEVELS as f64) as usize] += 1;
        }
        let means = terms.map(Score::mean).map(|score| if self.paired { score } else { score.unpaired() });
        Ok(Block { means, first_covered })
    }
}
