//! What could be had with no model: the same prediction for every row.

use ndarray::{Array2, ArrayView2, Axis};

use super::{Metric, Score, Scores, check_rows};
use crate::data::Targets;
use crate::prediction::{Prediction, likeliest};
use crate::{Error, Result};

/// The figures of always predicting the mean, or the shares of the classes, of the scored rows themselves.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(transparent)]
pub struct Baseline {
    /// Those figures, and the model's [`Skill`](Metric::Skill) over them unless the target never varies.
    pub scores: Scores,
}

impl Baseline {
    /// Given each row's cluster in `groups`, the standard errors allow for the clusters.
    pub fn new(prediction: &Prediction, targets: &Targets, groups: Option<&[u32]>) -> Result<Self> {
        check_rows(prediction.rows(), targets.rows())?;
        let mean = prediction.distribution.mean();
        // Row × target: the squared errors of the model and of the baseline.
        let (own, plain, mut scores) = match targets {
            Targets::Classes { labels, .. } => of_classes(mean.view(), labels),
            Targets::Values { values, .. } => {
                let truth = ArrayView2::from_shape(mean.dim(), values)
                    .map_err(|cause| Error::Data(cause.to_string()))?;
                let plain = (&truth - truth.sum_axis(Axis(0)) / truth.nrows() as f64).pow2();
                let each = plain
                    .columns()
                    .into_iter()
                    .map(|squares| super::risk::Risk::RootMean.score(squares.to_vec()));
                let each: Vec<Scores> = each.map(|score| Scores::of([(Metric::Rmse, score)])).collect();
                ((&truth - mean).pow2(), plain, Scores::average(&each.iter().collect::<Vec<_>>()))
            }
        };
        let totals = plain.sum_axis(Axis(0));
        let skill = totals.iter().all(|&total| total > 0.0).then(|| {
            let ratios = own.sum_axis(Axis(0)) / &totals;
            let terms = ((&plain * &ratios - own) / &totals).sum_axis(Axis(1));
            let terms = terms * plain.nrows() as f64 / plain.ncols() as f64;
            Score::linearised(1.0 - ratios.sum() / ratios.len() as f64, terms.to_vec())
        });
        scores.0.push((Metric::Skill, skill));
        scores.update(|score| {
            if let Some(groups) = groups { score.clustered(groups) } else { score }.unpaired()
        });
        Ok(Self { scores })
    }
}

fn of_classes(probabilities: ArrayView2<f64>, labels: &[u32]) -> (Array2<f64>, Array2<f64>, Scores) {
    let classes = probabilities.ncols();
    // One more place, for the labels that training never saw.
    let (place, mut shares) =
        (|label: &u32| (*label as usize).min(classes), ndarray::Array1::zeros(classes + 1));
    labels.iter().for_each(|label| shares[place(label)] += 1.0);
    shares /= labels.len() as f64;
    let (commonest, squares) = (likeliest(shares.view()), shares.dot(&shares));
    let half = if classes == 2 { 0.5 } else { 1.0 };
    let brier = |squares: f64, truth: f64| half * (squares - 2.0 * truth + 1.0);
    let own = Array2::from_shape_fn((labels.len(), 1), |(row, _)| {
        let p = probabilities.row(row);
        brier(p.dot(&p), p.get(place(&labels[row])).copied().unwrap_or(0.0))
    });
    let plain = Array2::from_shape_fn(own.dim(), |(row, _)| brier(squares, shares[place(&labels[row])]));
    let scores = Scores::of([
        (Metric::Accuracy, Score::proportion(labels.iter().map(|label| place(label) == commonest))),
        (Metric::Nll, Score::mean(labels.iter().map(|label| shares[place(label)].recip().ln()).collect())),
        (Metric::Brier, Score::mean(plain.iter().copied().collect())),
    ]);
    (own, plain, scores)
}
