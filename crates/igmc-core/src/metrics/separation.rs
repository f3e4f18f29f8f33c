//! How well a score tells outside rows from familiar ones.

use rayon::prelude::*;

use super::{Metric, Score, Scores};
use crate::{Error, Result, Runner};

/// The AUROC, and the false-positive rate at 95% of outside rows flagged. Larger scores mean "outside".
///
/// The AUROC's standard error is DeLong's. That of the rate includes the uncertainty of the threshold.
pub fn separation(familiar: &[f64], outside: &[f64], runner: &Runner) -> Result<Scores> {
    let (familiar, outside) = runner.install(|| (sorted(familiar, "familiar"), sorted(outside, "outside")));
    let (familiar, outside) = (familiar?, outside?);
    let combined = |first: Option<f64>, second: Option<f64>| Some(first?.hypot(second?));
    let fewest = familiar.len().min(outside.len());

    let (above, below) = (placements(&outside, &familiar), placements(&familiar, &outside));
    let auroc = Score::new(above.value, combined(above.standard_error, below.standard_error));

    let count = outside.len() as f64;
    let flagged = |caught: f64| {
        let missed = (count - (caught * count - 1e-9).ceil()).clamp(0.0, count - 1.0);
        let unflagged = familiar.partition_point(|&score| score < outside[missed as usize]);
        (familiar.len() - unflagged) as f64 / familiar.len() as f64
    };
    let (rate, wobble) = (flagged(0.95), (0.95 * 0.05 / count).sqrt());
    let sampling = (rate * (1.0 - rate) / familiar.len() as f64).sqrt();
    let threshold = (flagged(0.95 + wobble) - flagged(0.95 - wobble)) / 2.0;
    let rate = Score::new(rate, (fewest > 1).then(|| sampling.hypot(threshold)));
    Ok(Scores::of([(Metric::Auroc, auroc.never_exact(fewest)), (Metric::Fpr95, rate.never_exact(fewest))]))
}

fn sorted(scores: &[f64], name: &str) -> Result<Vec<f64>> {
    if scores.is_empty() || scores.iter().any(|score| score.is_nan()) {
        return Err(Error::Data(format!("there must be {name} rows, each with a score that is a number")));
    }
    let mut sorted = scores.to_vec();
    sorted.par_sort_unstable_by(f64::total_cmp);
    Ok(sorted)
}

/// The mean over `own` of the fraction of `others` below, with ties counting half. Both are sorted.
fn placements(own: &[f64], others: &[f64]) -> Score {
    let (mut below, mut through) = (0, 0);
    let place = |score: &f64| {
        below += others[below..].iter().take_while(|other| *other < score).count();
        through = through.max(below);
        through += others[through..].iter().take_while(|other| *other <= score).count();
        (below + through) as f64 / (2 * others.len()) as f64
    };
    Score::mean(own.iter().map(place).collect())
}
