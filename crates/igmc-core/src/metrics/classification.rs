//! Metrics of class probabilities and of sets of labels.

use std::f64::consts::FRAC_2_PI;

use ndarray::{ArrayView1, ArrayView2};

use super::risk::Risk;
use super::{
    Curves, Metric, MetricSettings, Metrics, OutputScores, ReliabilityPoint, Score, Scores, check_rows,
};
use crate::prediction::{Prediction, likeliest};
use crate::{Error, Result, Runner};

/// What the metrics need of one row.
#[derive(Clone, Copy)]
struct Outcome {
    confidence: f64,
    /// The probability of the last class.
    last: f64,
    log_loss: f64,
    squared_error: f64,
    right: bool,
    set: Option<SetOutcome>,
}

#[derive(Clone, Copy)]
struct SetOutcome {
    covered: bool,
    size: u32,
}

impl SetOutcome {
    fn new(set: ArrayView1<bool>, label: u32) -> Self {
        let size = set.fold(0, |size, &member| size + u32::from(member));
        Self { covered: set.get(label as usize) == Some(&true), size }
    }
}

/// The coverage and mean size of row × class sets of labels, whatever made them.
pub fn set_scores(sets: ArrayView2<bool>, labels: &[u32]) -> Result<Scores> {
    check_rows(sets.nrows(), labels.len())?;
    Ok(score_sets(sets.outer_iter().zip(labels).map(|(set, &label)| SetOutcome::new(set, label)).collect()))
}

/// Both figures are listed even where there are no sets.
fn score_sets(sets: Vec<SetOutcome>) -> Scores {
    let coverage = || Score::proportion(sets.iter().map(|set| set.covered));
    let size = || Score::mean(sets.iter().map(|set| f64::from(set.size)).collect());
    let given = !sets.is_empty();
    Scores(vec![(Metric::Coverage, given.then(coverage)), (Metric::SetSize, given.then(size))])
}

pub(super) fn evaluate(
    prediction: &Prediction,
    labels: &[u32],
    settings: &MetricSettings,
    paired: bool,
    runner: &Runner,
) -> Result<Metrics> {
    let classes = prediction.distribution.outputs();
    let outcomes = outcomes(prediction, labels, settings.level, runner)?;
    let seen = outcomes.iter().zip(labels).filter(|(_, label)| (**label as usize) < classes);
    let log_losses: Vec<f64> = seen.map(|(outcome, _)| outcome.log_loss).collect();
    if log_losses.is_empty() {
        return Err(Error::Data("no row has a label that the model was trained on; check the labels".into()));
    }
    let unseen_labels = labels.len() - log_losses.len();

    let risks = || {
        let errors: Vec<f64> = outcomes.iter().map(|row| f64::from(!row.right)).collect();
        Risk::Mean.curve(
            outcomes.iter().map(|row| (1.0 - row.confidence).max(0.0)).collect(),
            &errors,
            paired,
        )
    };
    let rest = || {
        let (reliability, error, by_chance) = calibration(&outcomes, settings.bins);
        let half = if classes == 2 { 0.5 } else { 1.0 };
        let mut scores = Scores::of([
            (Metric::Accuracy, Score::proportion(outcomes.iter().map(|row| row.right))),
            (Metric::Nll, Score::mean(log_losses)),
            (Metric::Brier, Score::mean(outcomes.iter().map(|row| half * row.squared_error).collect())),
            (Metric::Ece, error),
            (Metric::EceByChance, by_chance),
        ]);
        scores.0.extend(score_sets(outcomes.iter().filter_map(|row| row.set).collect()).0);
        (scores, reliability, by_class(&outcomes, labels, classes))
    };
    let ranking = || (classes == 2).then(|| (Metric::Auroc, auroc(&outcomes, labels)));
    let (((risk_coverage, area), ranking), (mut scores, reliability, outputs)) =
        runner.install(|| rayon::join(|| rayon::join(risks, ranking), rest));
    scores.0.extend([(Metric::Aurc, Some(area))].into_iter().chain(ranking));
    let curves = vec![Curves { reliability, risk_coverage }];
    Ok(Metrics {
        nll_of: super::Likelihood::Probability,
        rows: labels.len(),
        level: settings.level,
        scores,
        unseen_labels,
        outputs,
        curves,
    })
}

fn outcomes(prediction: &Prediction, labels: &[u32], level: f64, runner: &Runner) -> Result<Vec<Outcome>> {
    let blocks = prediction.distribution.map_blocks(runner, |rows, block| {
        let mean = block.mean();
        let sets = prediction.set_calibration.as_ref().map(|sets| sets.sets(mean.view(), level));
        let outcome = |(row, (probabilities, &label)): (usize, (ArrayView1<f64>, &u32))| {
            let predicted = likeliest(probabilities);
            let truth = probabilities.get(label as usize).copied().unwrap_or(0.0);
            let squares = probabilities.fold(0.0, |sum, p| sum + p * p);
            Outcome {
                confidence: probabilities[predicted],
                last: probabilities[probabilities.len() - 1],
                log_loss: truth.clamp(f64::EPSILON, 1.0).recip().ln(),
                squared_error: (squares - truth * truth) + (1.0 - truth).powi(2),
                right: predicted == label as usize,
                set: sets.as_ref().map(|sets| SetOutcome::new(sets.row(row), label)),
            }
        };
        mean.outer_iter().zip(&labels[rows]).enumerate().map(outcome).collect::<Vec<_>>()
    })?;
    Ok(blocks.concat())
}

/// Of two classes, if both have rows. A row's term is the share of the other class that it is ranked rightly against.
fn auroc(outcomes: &[Outcome], labels: &[u32]) -> Option<Score> {
    let known = (0..labels.len()).filter(|&row| labels[row] < 2);
    // The bits of a float that is not negative sort as it does.
    let mut order: Vec<(u64, usize)> = known.map(|row| (outcomes[row].last.abs().to_bits(), row)).collect();
    order.sort_unstable_by_key(|&(bits, _)| bits);
    let count = |rows: &[(u64, usize)]| {
        let second = rows.iter().filter(|&&(_, row)| labels[row] == 1).count();
        [(rows.len() - second) as f64, second as f64]
    };
    let (totals, mut below, mut terms) = (count(&order), [0.0; 2], vec![0.0; labels.len()]);
    if totals.contains(&0.0) {
        return None;
    }
    let mut value = 0.0;
    for tied in order.chunk_by(|left, right| left.0 == right.0) {
        let own = count(tied);
        let placements = [1.0 - (below[1] + own[1] / 2.0) / totals[1], (below[0] + own[0] / 2.0) / totals[0]];
        tied.iter().for_each(|&(_, row)| terms[row] = placements[labels[row] as usize]);
        (value, below) = (value + own[1] * placements[1] / totals[1], [below[0] + own[0], below[1] + own[1]]);
    }
    for (term, &label) in terms.iter_mut().zip(labels).filter(|(_, label)| **label < 2) {
        *term = (*term - value) * labels.len() as f64 / totals[label as usize];
    }
    Some(Score::linearised(value, terms).never_exact(totals[0].min(totals[1]) as usize))
}

fn by_class(outcomes: &[Outcome], labels: &[u32], classes: usize) -> Vec<OutputScores> {
    let mut members = vec![Vec::new(); classes];
    for (outcome, &label) in outcomes.iter().zip(labels) {
        if let Some(rows) = members.get_mut(label as usize) {
            rows.push((outcome.right, outcome.set));
        }
    }
    let score = |rows: Vec<(bool, Option<SetOutcome>)>| {
        let mut scores = score_sets(rows.iter().filter_map(|&(_, set)| set).collect());
        let accuracy = (!rows.is_empty()).then(|| Score::proportion(rows.iter().map(|&(right, _)| right)));
        scores.0.insert(0, (Metric::Accuracy, accuracy));
        OutputScores { rows: rows.len(), scores }
    };
    members.into_iter().map(score).collect()
}

/// The reliability diagram, the calibration error, and the mean and deviation that the error would have if
/// each row were right with exactly its stated confidence. Each bin includes its upper edge.
fn calibration(outcomes: &[Outcome], count: usize) -> (Vec<ReliabilityPoint>, Score, Score) {
    #[derive(Clone, Default)]
    struct Bin {
        rows: usize,
        confidence: f64,
        right: f64,
        variance: f64,
    }
    let width = 1.0 / count as f64;
    let place = |row: &Outcome| {
        let index = ((row.confidence * count as f64) as usize).min(count - 1);
        index - usize::from(index > 0 && row.confidence <= index as f64 * width)
    };
    let mut bins = vec![Bin::default(); count];
    for row in outcomes {
        let bin = &mut bins[place(row)];
        bin.rows += 1;
        bin.confidence += row.confidence;
        bin.right += f64::from(row.right);
        bin.variance += row.confidence * (1.0 - row.confidence).max(0.0);
    }
    let total = |term: fn(&Bin) -> f64| bins.iter().map(term).sum::<f64>();
    let rows = outcomes.len() as f64;
    let signs: Vec<f64> = bins.iter().map(|bin| (bin.right - bin.confidence).signum()).collect();
    let terms = outcomes.iter().map(|row| signs[place(row)] * (f64::from(row.right) - row.confidence));
    // By chance, each bin's gap is half-normal.
    let deviation = ((1.0 - FRAC_2_PI) * total(|bin| bin.variance)).sqrt() / rows;
    let by_chance = Score::new(total(|bin| (FRAC_2_PI * bin.variance).sqrt()) / rows, Some(deviation));
    let point = |bin: &Bin| ReliabilityPoint {
        stated: bin.confidence / bin.rows as f64,
        observed: bin.right / bin.rows as f64,
        rows: bin.rows,
    };
    (bins.iter().filter(|bin| bin.rows > 0).map(point).collect(), Score::mean(terms.collect()), by_chance)
}
