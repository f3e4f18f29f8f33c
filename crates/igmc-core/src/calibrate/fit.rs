//! Fitting a calibrator to held-out rows.

use ndarray::{ArrayView2, Axis};

use super::bounds::support_of;
use super::level::Level;
use super::level::MEMBER_ROWS;
use super::split::Split;
use super::{
    Adjustment, Bounds, Calibrator, Confidence, MoreData, Noise, Number, Reference, Refits, Shape, edge_of,
};
use crate::data::{Dataset, Targets};
use crate::likelihood::{Sharpness, observed};
use crate::prediction::{NoveltyCalibration, Prediction, Raw, RawOutputs, SetCalibration};
use crate::problem::{check_data, evened};
use crate::random::derive_seed;
use crate::{Error, Result, Runner};

/// With more targets than this, a network for each one's shape would cost more than the model.
const MOST_LEARNED_SHAPES: usize = 16;

/// Rows that a model has not learned from, and what it said of them.
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// What it said, in the targets' own units.
    pub raw: Raw,
    /// The rows.
    pub data: Dataset,
    /// Whether it was said by other fits than the one that will predict new rows.
    pub cross_fitted: bool,
    /// What gives the level of the split and the forecast. Without them the model keeps its own epistemic part.
    pub refits: Option<Refits>,
    /// Whether a classifier keeps its own epistemic part even so.
    pub keeps_split: bool,
    /// Per target, the squared error of the fit that will predict, as a share of that of `raw`. Empty means 1.
    pub error_ratios: Vec<f64>,
}

impl HeldOut {
    /// Predictions by the very model that will predict new rows.
    pub fn new(raw: Raw, data: Dataset) -> Self {
        Self { raw, data, cross_fitted: false, refits: None, keeps_split: false, error_ratios: Vec::new() }
    }
}

/// How to calibrate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calibration {
    /// The bounds of every target, in place of those that its values suggest.
    pub bounds: Option<Bounds>,
    /// Whether the `prediction` of a number stays the model's own, and is not the distribution's mean.
    pub keeps_prediction: bool,
    /// The same seed gives the same calibrator.
    pub seed: u64,
}

impl Calibrator {
    /// The calibrator, and its prediction of the held-out rows.
    ///
    /// `familiar` rows say where the data lies and what values a target takes: the training rows if they are at hand,
    /// and otherwise the held-out ones.
    pub fn fit(
        held_out: HeldOut,
        familiar: &Dataset,
        settings: &Calibration,
        runner: &Runner,
    ) -> Result<(Self, Prediction)> {
        let HeldOut { raw, data, cross_fitted, mut refits, keeps_split, error_ratios } = held_out;
        check_data(&data, 2).and_then(|()| raw.check())?;
        if raw.dim() != (data.rows(), data.targets.outputs())
            || familiar.features.shape() != data.features.shape()
        {
            return Err(Error::Data("each held-out row needs a prediction of each class or target".into()));
        }
        let weights = data.weights.as_deref().map_or_else(|| vec![1.0; data.rows()], evened);
        let (scores, rows) = (raw.strangeness.as_deref(), familiar.rows());
        let mut trials = Vec::new();
        let (adjustment, levels): (_, Vec<Level>) = match (&raw.outputs, &data.targets, &familiar.targets) {
            (RawOutputs::Classes(own), Targets::Classes { labels, count }, _) => {
                let confidence = Confidence::fit(
                    own,
                    labels,
                    &weights,
                    scores.filter(|_| data.features.shape().is_image()),
                );
                refits
                    .iter_mut()
                    .flat_map(Refits::each_prediction)
                    .for_each(|one| Sharpness(confidence.sharpness).apply(one));
                let level = refits.map(|refits| refits.level(0..*count));
                let confidence = match level {
                    // Its response is that of a member, which had fewer rows than all of them together.
                    _ if keeps_split => {
                        Confidence { split: Split { factor: MEMBER_ROWS, edge: None }, ..confidence }
                    }
                    Some(level) => confidence.at_level(own, scores, level.share(rows)),
                    None => confidence,
                };
                (Adjustment::Classes(confidence), level.into_iter().collect())
            }
            (
                RawOutputs::Numbers { numbers, .. },
                Targets::Values { .. },
                Targets::Values { values, columns },
            ) if *columns == numbers.ncols() => {
                let values = ArrayView2::from_shape((values.len() / columns, *columns), values)
                    .expect("each row has each target");
                let levels = Vec::from_iter(
                    refits.iter().flat_map(|refits| (0..*columns).map(|at| refits.level(at..at + 1))),
                );
                let targets = runner.map(*columns, |target| {
                    let (held, seed) = (
                        observed(numbers, &data.targets, &weights, target),
                        derive_seed(settings.seed, "shape", target as u64),
                    );
                    let support = support_of(values.column(target), settings.bounds)?;
                    let (shape, trials) =
                        Shape::fit(&held, &data, support, *columns <= MOST_LEARNED_SHAPES, seed, runner)?;
                    let share = levels.get(target).map(|level| level.share(rows));
                    Ok((Number::fit(shape, &held, &data, share, settings.keeps_prediction), trials))
                })?;
                let (targets, each): (_, Vec<_>) = targets.into_iter().unzip();
                trials.extend(each.into_iter().flatten());
                (Adjustment::Shapes(targets), levels)
            }
            _ => return Err(Error::Data("class probabilities need labels, and numbers need values".into())),
        };
        let (reference, places) = Reference::fit(&familiar.features, &data);
        let mut calibrator = Self {
            reference: Some(reference),
            remoteness_worth: scores.map_or(1.0, |scores| edge_of(&mut scores.to_vec())),
            more_data: mean_forecast(&levels, rows),
            ..Self::plain(adjustment)
        };
        let mut prediction = calibrator.adjusted(raw.clone(), &data.features, &places);
        calibrator.novelty = prediction.strangeness.as_deref().map(NoveltyCalibration::fit).transpose()?;
        let moments = prediction.distribution.moments();
        if let Targets::Classes { labels, .. } = &data.targets {
            calibrator.sets = Some(SetCalibration {
                cross_fitted,
                fills: true,
                ..SetCalibration::fit(moments.mean.view(), labels)?
            });
        }
        calibrator.epistemic_share = match if keeps_split { &[] } else { &levels[..] } {
            [] => moments.epistemic.as_ref().and_then(|part| match calibrator.sets {
                Some(_) => Some(part.sum() / moments.total().sum()),
                None => (part.sum_axis(Axis(0)) / moments.total().sum_axis(Axis(0))).mean(),
            }),
            _ => Some(levels.iter().map(|level| level.share(rows)).sum::<f64>() / levels.len() as f64),
        }
        .filter(|share| share.is_finite());
        if let Adjustment::Shapes(targets) = &mut calibrator.adjustment {
            targets.iter_mut().zip(error_ratios).for_each(|(target, ratio)| target.narrowing = ratio.sqrt());
        }
        prediction.novelty = calibrator
            .novelty
            .as_ref()
            .zip(prediction.strangeness.as_deref())
            .map(|(ranks, scores)| ranks.novelty(scores));
        prediction.set_calibration.clone_from(&calibrator.sets);
        calibrator.record = calibrator.record_of(&prediction, &raw, &data, trials, runner)?;
        Ok((calibrator, prediction))
    }

    /// One that changes nothing, for a model that has learned every row. It only ranks novelty, among what the model
    /// said of some of those.
    pub fn unchanged(raw: &Raw) -> Result<Self> {
        let adjustment = match raw.outputs {
            RawOutputs::Classes(_) => Adjustment::Classes(Confidence::UNCHANGED),
            RawOutputs::Numbers { .. } => Adjustment::Noises(vec![Noise::UNCHANGED; raw.dim().1]),
        };
        Ok(Self {
            novelty: raw.strangeness.as_deref().map(NoveltyCalibration::fit).transpose()?,
            ..Self::plain(adjustment)
        })
    }

    /// The same for a classifier that said `raw` of these training `rows`, with the doubt of rows far from them.
    pub(crate) fn unlabelled(raw: Raw, rows: &Dataset) -> Result<Self> {
        let (reference, places) = Reference::fit(&rows.features, rows);
        let remoteness_worth = raw.strangeness.clone().map_or(1.0, |mut scores| edge_of(&mut scores));
        let calibrator = Self { reference: Some(reference), remoteness_worth, ..Self::unchanged(&raw)? };
        let scores = calibrator.adjusted(raw, &rows.features, &places).strangeness;
        Ok(Self { novelty: scores.as_deref().map(NoveltyCalibration::fit).transpose()?, ..calibrator })
    }

    fn plain(adjustment: Adjustment) -> Self {
        Self {
            adjustment,
            reference: None,
            remoteness_worth: 0.0,
            novelty: None,
            sets: None,
            epistemic_share: None,
            more_data: Vec::new(),
            shift: Default::default(),
            record: None,
        }
    }
}

/// The forecast averaged over the targets.
fn mean_forecast(levels: &[Level], rows: usize) -> Vec<MoreData> {
    let each = Vec::from_iter(levels.iter().map(|level| level.forecast(rows)));
    let mean = |(at, first): (usize, &MoreData)| {
        let of = |part: fn(&MoreData) -> f64| {
            each.iter().map(|one| part(&one[at])).sum::<f64>() / each.len() as f64
        };
        MoreData {
            fall: of(|one| one.fall),
            lower: of(|one| one.lower),
            upper: of(|one| one.upper),
            ..*first
        }
    };
    each.first().into_iter().flatten().enumerate().map(mean).collect()
}
