//! Recalibrating on recent rows, without the training data.
//!
//! A few hundred rows can show that a target has moved, but cannot relearn what thousands taught. So there are several
//! candidates, from the old calibration with a new spread to a whole new one, and the likeliest wins after a charge
//! for each number that it fitted.

use ndarray::{Array1, ArrayView1, ArrayView2, Axis};

use super::bounds::support_of;
use super::{Adjustment, Bounds, Calibration, Calibrator, Confidence, HeldOut, Number};
use crate::data::{Dataset, Targets};
use crate::likelihood::Sharpness;
use crate::monitor::TrackRecord;
use crate::prediction::{ClassDraws, Dirichlet, Raw, RawOutputs, SetCalibration, Support};
use crate::problem::evened;
use crate::table::counted;
use crate::{Error, Result, Runner};

/// With fewer rows, a new calibration would be further off than most old ones.
const FEWEST_ROWS: usize = 30;
/// In nats for each fitted number. Akaike's 1 would take a needless candidate one time in six.
const CHARGE: f64 = 2.0;
/// About how many numbers a new shape fits to few rows: its centre, two for its spread, its tails and its skew.
const SHAPE_NUMBERS: f64 = 5.0;
/// With more rows than this, the old shape has nothing to add.
const ROWS_FOR_A_SHAPE: usize = 2000;

/// How a model's own output has come to differ from the truth.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(hidden)]
pub struct Shift {
    /// Per class, what is added to its log probability, or per target to its scaled mean. Empty means no shift.
    pub offsets: Vec<f64>,
    /// Per target.
    pub scales: Vec<f64>,
}

impl Shift {
    pub(super) fn apply(&self, raw: Raw) -> Raw {
        let RawOutputs::Classes(own) = &raw.outputs else { return raw.rescaled(&self.offsets, &self.scales) };
        if self.offsets.len() != own.outputs() {
            return raw;
        }
        let mut mean = own.mean() * Array1::from_iter(self.offsets.iter().map(|offset| offset.exp()));
        mean /= &mean.sum_axis(Axis(1)).insert_axis(Axis(1));
        let shifted = match own.epistemic_share() {
            Some(share) => Dirichlet { mean, share: share.into() }.into(),
            None => ClassDraws::point(mean).into(),
        };
        Raw { outputs: RawOutputs::Classes(shifted), ..raw }
    }

    /// The line through each target against its mean. A slope that the rows hardly show stays near 1.
    fn of_numbers(means: ArrayView2<f64>, values: ArrayView2<f64>, weights: &[f64]) -> Self {
        /// How far from 1 a slope is thought to lie.
        const SPREAD: f64 = 0.5;
        let weights = &ndarray::aview1(weights) / weights.iter().sum::<f64>();
        let line = |(x, y): (ArrayView1<f64>, ArrayView1<f64>)| {
            let (centre, level) = (weights.dot(&x), weights.dot(&y));
            let (x, misses) = (&x - centre, &y - level - (&x - centre));
            let prior = weights.dot(&misses.pow2()) / (x.len() as f64 * SPREAD * SPREAD);
            let slope =
                1.0 + weights.dot(&(&x * &misses)) / (weights.dot(&x.pow2()) + prior).max(f64::MIN_POSITIVE);
            let slope = if slope.abs() < 1e-6 { 1e-6 } else { slope };
            (level - slope * centre, slope)
        };
        let (offsets, scales) = means.columns().into_iter().zip(values.columns()).map(line).unzip();
        Self { offsets, scales }
    }
}

/// Recent rows, and what the model said of them.
struct Recent<'a> {
    raw: &'a Raw,
    data: &'a Dataset,
    weights: Vec<f64>,
}

impl Recent<'_> {
    /// The negative log-likelihood under `calibrator`.
    fn loss(&self, calibrator: &Calibrator) -> Result<f64> {
        let distribution = calibrator.apply(self.raw.clone(), &self.data.features)?.distribution;
        let logs = distribution.log_density(&self.data.targets)?;
        Ok(-logs.iter().zip(&self.weights).map(|(log, weight)| log.max(-1e6) * weight).sum::<f64>())
    }

    /// The best of some calibrators, each with the count of the numbers that it fitted.
    fn best(&self, candidates: impl IntoIterator<Item = (Calibrator, f64)>) -> Result<Calibrator> {
        let scored = |(one, numbers): (Calibrator, f64)| Ok((self.loss(&one)? + CHARGE * numbers, one));
        let all = candidates.into_iter().map(scored).collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().min_by(|left, right| left.0.total_cmp(&right.0)).expect("there are candidates").1)
    }
}

impl Calibrator {
    /// A calibrator for rows like `data`, which the model has not learned and of which it said `raw`.
    ///
    /// It keeps what only the training rows could tell: novelty, the level of the split, and the forecast.
    pub fn updated(
        &self,
        raw: &Raw,
        data: &Dataset,
        settings: &Calibration,
        runner: &Runner,
    ) -> Result<Self> {
        if data.rows() < FEWEST_ROWS {
            let rows = counted(data.rows(), "row");
            return Err(Error::Data(format!(
                "an update takes at least {FEWEST_ROWS} rows with a known target, and this is {rows}"
            )));
        }
        self.check_fits(raw, &data.features)?;
        let weights = data.weights.as_deref().map_or_else(|| vec![1.0; data.rows()], evened);
        let recent = Recent { raw, data, weights };
        let mut updated = recent.best(match (&self.adjustment, &data.targets) {
            (Adjustment::Classes(old), Targets::Classes { labels, .. }) => {
                self.for_classes(*old, labels, &recent)
            }
            (Adjustment::Shapes(_) | Adjustment::Noises(_), Targets::Values { values, columns })
                if *columns == raw.dim().1 =>
            {
                let values = ArrayView2::from_shape(raw.dim(), values)
                    .map_err(|cause| Error::Data(cause.to_string()))?;
                self.for_numbers(values, &recent, settings, runner)?
            }
            _ => return Err(Error::Data("class probabilities need labels, and numbers need values".into())),
        })?;
        let prediction = updated.apply(raw.clone(), &data.features)?;
        if let Targets::Classes { labels, .. } = &data.targets {
            let sets = SetCalibration::fit(prediction.distribution.mean().view(), labels)?;
            updated.sets = Some(SetCalibration { fills: true, ..sets });
        }
        updated.record = Some(TrackRecord::new(&prediction, &data.targets, data.groups(), runner)?);
        Ok(updated)
    }

    /// A new temperature, with the classes' old weights and with new ones.
    fn for_classes(&self, old: Confidence, labels: &[u32], recent: &Recent) -> Vec<(Self, f64)> {
        /// Each class's weight is held at 1 as if by this many rows.
        const PRIOR_ROWS: f64 = 2.0;
        let (classes, weights) = (recent.raw.dim().1, &recent.weights);
        let mean = |shift: &Shift| shift.apply(recent.raw.clone()).mean();
        let fitted = |shift: Shift| {
            let sharpness = Sharpness::fit(mean(&shift).view(), labels, weights).0.0;
            (Confidence { sharpness, ..old }, shift)
        };
        let mut counts = vec![0.0; classes];
        labels.iter().zip(weights).for_each(|(&label, weight)| counts[label as usize] += weight);
        // Iterative scaling, which makes the probabilities of each class sum to its rows.
        let (mut confidence, mut shift) = fitted(Shift { offsets: vec![0.0; classes], scales: Vec::new() });
        for _ in 0..10 {
            let sharpness = confidence.sharpness;
            for _ in 0..10 {
                let mut mean = mean(&shift);
                Sharpness(sharpness).apply(&mut mean);
                for ((offset, count), sum) in
                    shift.offsets.iter_mut().zip(&counts).zip(ndarray::aview1(weights).dot(&mean))
                {
                    let step = ((count + PRIOR_ROWS) / (sum + PRIOR_ROWS * (*offset * sharpness).exp())).ln();
                    *offset = (*offset + step / sharpness).clamp(-30.0, 30.0);
                }
            }
            (confidence, shift) = fitted(shift);
        }
        let candidate =
            |(confidence, shift)| Self { adjustment: Adjustment::Classes(confidence), shift, ..self.clone() };
        vec![(candidate(fitted(self.shift.clone())), 1.0), (candidate((confidence, shift)), classes as f64)]
    }

    /// New shapes, and the old ones with a new spread, each around the old means and around shifted ones.
    fn for_numbers(
        &self,
        values: ArrayView2<f64>,
        recent: &Recent,
        settings: &Calibration,
        runner: &Runner,
    ) -> Result<Vec<(Self, f64)>> {
        let (old, count) = (self.supports(), values.ncols() as f64);
        let supports =
            old.iter().zip(values.columns()).map(|(old, values)| kept_support(old, values, settings.bounds));
        let supports = supports.collect::<Result<Vec<_>>>()?;
        let olds = if let Adjustment::Shapes(targets) = &self.adjustment { &targets[..] } else { &[] };
        let mut candidates = Vec::new();
        let moved = Shift::of_numbers(recent.raw.mean().view(), values, &recent.weights);
        // Another model's predictions stay its own, and only the shape moves around them.
        let moved = olds.iter().all(|old| !old.keeps_prediction).then_some((moved, 2.0));
        for (shift, numbers) in [(self.shift.clone(), 0.0)].into_iter().chain(moved) {
            let with = |targets| Self {
                adjustment: Adjustment::Shapes(targets),
                shift: shift.clone(),
                ..self.clone()
            };
            let raw = shift.apply(recent.raw.clone());
            let fresh = |target: usize| {
                let keeps_prediction = olds.get(target).is_some_and(|old| old.keeps_prediction);
                let bounds = Some(Bounds(supports[target].low, supports[target].high));
                let settings = Calibration { bounds, keeps_prediction, ..*settings };
                new_shape(
                    &raw,
                    recent.data,
                    values.column(target),
                    target,
                    olds.get(target),
                    &settings,
                    runner,
                )
            };
            let targets = (0..supports.len()).map(fresh).collect::<Result<_>>()?;
            candidates.push((with(targets), count * (numbers + SHAPE_NUMBERS)));
            if !olds.is_empty() && supports == old && values.nrows() <= ROWS_FOR_A_SHAPE {
                let mut targets = olds.to_vec();
                // Each target's spread is sought in turn, in steps that halve from a factor of 4 to one of 2%.
                for (target, halvings) in
                    (0..targets.len()).flat_map(|target| (0..7).map(move |step| (target, step)))
                {
                    let scaled = |sign: f64| {
                        let (mut targets, factor) =
                            (targets.clone(), (sign * 4.0 / f64::from(1 << halvings)).exp2());
                        let noise = &mut targets[target].shape.noise;
                        (noise.gain, noise.floor) = (noise.gain * factor, noise.floor * factor);
                        (with(targets), 0.0)
                    };
                    if let Adjustment::Shapes(best) = recent.best([0.0, -1.0, 1.0].map(scaled))?.adjustment {
                        targets = best;
                    }
                }
                candidates.push((with(targets), count * (numbers + 1.0)));
            }
        }
        Ok(candidates)
    }
}

/// The `old` support, less what `values` contradict.
fn kept_support(old: &Support, values: ArrayView1<f64>, bounds: Option<Bounds>) -> Result<Support> {
    let own = support_of(values, bounds)?;
    let low = old.low.filter(|&low| values.iter().all(|&value| value >= low));
    let high = old.high.filter(|&high| values.iter().all(|&value| value <= high));
    Ok(if bounds.is_some() { own } else { Support { low, high, whole: own.whole } })
}

/// The calibration of one target from `data` alone, with the `old` level of the split.
fn new_shape(
    raw: &Raw,
    data: &Dataset,
    values: ArrayView1<f64>,
    target: usize,
    old: Option<&Number>,
    settings: &Calibration,
    runner: &Runner,
) -> Result<Number> {
    let RawOutputs::Numbers { numbers, has_epistemic } = &raw.outputs else {
        unreachable!("the kind has been checked")
    };
    let outputs =
        RawOutputs::Numbers { numbers: numbers.select(Axis(1), &[target]), has_epistemic: *has_epistemic };
    let data = Dataset { targets: Targets::Values { values: values.to_vec(), columns: 1 }, ..data.clone() };
    let held_out = HeldOut::new(Raw { outputs, strangeness: None }, data.clone());
    let Adjustment::Shapes(mut targets) = Calibrator::fit(held_out, &data, settings, runner)?.0.adjustment
    else {
        unreachable!("numbers get shapes")
    };
    let new = targets.swap_remove(0);
    Ok(match old {
        Some(old) => {
            Number { split: old.split, usual_odds: new.usual_odds.map(|odds| odds * old.split.factor), ..new }
        }
        None => new,
    })
}
