//! One calibrator for every model. It reads predictions, targets and encoded rows, and knows nothing of what made
//! the predictions.
//!
//! ```
//! use igmc_core::calibrate::{Calibration, Calibrator, HeldOut};
//! use igmc_core::data::{Dataset, Features, Targets};
//! use igmc_core::prediction::Raw;
//! use igmc_core::{Runner, Shape};
//!
//! // Another tool's model of y = 2x + noise, and rows that it has not seen.
//! let model = |rows: &Features| Raw::means(&ndarray::Array2::from_shape_fn((rows.rows(), 1), |(row, _)| {
//!     2.0 * f64::from(rows.row(row)[0])
//! }));
//! let x: Vec<f32> = (0..200).map(|row| row as f32 / 100.0 - 1.0).collect();
//! let values = x.iter().map(|&x| f64::from(2.0 * x + 0.1 * (1e4 * x).sin())).collect();
//! let data = Dataset::new(Features::new(Shape::flat(1), x)?, Targets::Values { values, columns: 1 });
//!
//! let held_out = HeldOut::new(model(&data.features), data.clone());
//! let (calibrator, _) = Calibrator::fit(held_out, &data, &Calibration::default(), &Runner::new(None)?)?;
//! let rows = Features::new(Shape::flat(1), vec![0.5, 9.0])?;
//! let variances = calibrator.apply(model(&rows), &rows)?.distribution.moments().total();
//! assert!(variances[[0, 0]] < 0.01 && variances[[1, 0]] > 1.0);
//! # Ok::<(), igmc_core::Error>(())
//! ```

mod blanks;
pub(crate) mod bounds;
pub(crate) mod classes;
mod fit;
mod level;
mod loadings;
pub(crate) mod noise;
pub(crate) mod numbers;
mod record;
pub(crate) mod reference;
pub(crate) mod shape;
pub(crate) mod split;
pub(crate) mod update;

use ndarray::Array2;

pub use self::bounds::Bounds;
use self::classes::Confidence;
pub use self::fit::{Calibration, HeldOut};
pub use self::level::{MoreData, Refits};
use self::noise::Noise;
use self::numbers::Number;
use self::reference::{Place, Reference};
use self::shape::Shape;
use self::split::Split;
use self::update::Shift;
use crate::data::Features;
use crate::monitor::TrackRecord;
use crate::prediction::{
    Distribution, NoveltyCalibration, Prediction, Raw, RawOutputs, SetCalibration, Shaped, Support,
};
use crate::{Error, Result};

/// Turns what a model says into a calibrated [`Prediction`]: a temperature or a shape, the level of the split, sets,
/// novelty, and doubt far from the data. It holds no rows.
#[derive(Clone, Debug)]
pub struct Calibrator {
    #[doc(hidden)]
    pub adjustment: Adjustment,
    #[doc(hidden)]
    pub reference: Option<Reference>,
    /// The model's own strangeness that a remoteness of 1 is worth.
    #[doc(hidden)]
    pub remoteness_worth: f64,
    #[doc(hidden)]
    pub novelty: Option<NoveltyCalibration>,
    #[doc(hidden)]
    pub sets: Option<SetCalibration>,
    /// The epistemic share of the variance, pooled over held-out rows, if the model has an epistemic part.
    pub epistemic_share: Option<f64>,
    /// What 2, 4 and 10 times the rows should buy. It is empty if the model was not refitted to find out.
    pub more_data: Vec<MoreData>,
    #[doc(hidden)]
    pub shift: Shift,
    /// How its predictions did on the rows that it was fitted to, if there were any.
    pub record: Option<TrackRecord>,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Adjustment {
    Classes(Confidence),
    /// Per target.
    Shapes(Vec<Number>),
    /// Per target.
    Noises(Vec<Noise>),
}

/// The value that a `share` of `values`, of which there is at least one, do not exceed.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = ((share * values.len() as f64) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The score up to which held-out rows vouch for a model: twice what all but 2% of them stay under. Ordinary rows
/// all but never reach it, so what happens beyond it costs them nothing.
fn edge_of(scores: &mut [f64]) -> f64 {
    (2.0 * quantile(scores, 0.98)).max(1e-30)
}

impl Calibrator {
    /// The calibrated prediction of `rows`, of which the model said `raw`.
    pub fn apply(&self, raw: Raw, rows: &Features) -> Result<Prediction> {
        self.check_fits(&raw, rows)?;
        Ok(self.ranked(self.adjusted(self.shift.apply(raw), rows, &self.places(rows)), rows))
    }

    /// Adds the novelty and the sets.
    fn ranked(&self, mut prediction: Prediction, rows: &Features) -> Prediction {
        if let Some((ranks, scores)) = self.novelty.as_ref().zip(prediction.strangeness.as_mut()) {
            // An unseen category is as novel as such are rare in its column, however sure the rest make the model.
            for (row, share) in rows.sparse().unseen_shares() {
                scores[row] = scores[row].max(ranks.rarer_than(share));
            }
            for row in (0..scores.len()).filter(|&row| rows.is_alarming(row)) {
                scores[row] = (scores[row].max(0.0) + ranks.beyond()).min(f64::MAX);
            }
            prediction.novelty = Some(ranks.novelty(scores));
        }
        prediction.set_calibration.clone_from(&self.sets);
        prediction
    }

    /// Row × output: the probabilities or predictions that [`apply`](Self::apply) would give, at less cost.
    pub(crate) fn means(&self, raw: Raw, rows: &Features) -> Result<Array2<f64>> {
        self.check_fits(&raw, rows)?;
        let raw = self.shift.apply(raw);
        let (Adjustment::Shapes(targets), RawOutputs::Numbers { numbers, .. }) =
            (&self.adjustment, &raw.outputs)
        else {
            return Ok(self.adjusted(raw, rows, &self.places(rows)).distribution.mean());
        };
        let each = targets
            .iter()
            .zip(numbers.columns())
            .map(|(target, said)| target.predictions(&said.to_vec(), rows));
        let each = Vec::from_iter(each);
        Ok(Array2::from_shape_fn(numbers.dim(), |(row, target)| each[target][row]))
    }

    /// Whether [`means`](Self::means) reads the model's strangeness.
    pub(crate) fn means_need_strangeness(&self) -> bool {
        matches!(self.adjustment, Adjustment::Classes(Confidence { trusted_strangeness: Some(_), .. }))
    }

    fn check_fits(&self, raw: &Raw, rows: &Features) -> Result<()> {
        let classes = matches!(raw.outputs, RawOutputs::Classes(_));
        if raw.dim().0 != rows.rows() || !self.suits(rows, raw.dim().1, classes) {
            return Err(Error::Data(
                "the predictions or the rows differ in kind or shape from those that were calibrated on"
                    .into(),
            ));
        }
        raw.check()
    }

    fn places(&self, rows: &Features) -> Vec<Place> {
        let place = |row| {
            self.reference.as_ref().map_or_else(Place::default, |reference| reference.place(rows.row(row)))
        };
        (0..rows.rows()).map(place).collect()
    }

    /// The distribution and the strangeness.
    fn adjusted(&self, raw: Raw, rows: &Features, places: &[Place]) -> Prediction {
        self.widened(raw, rows, places, None)
    }

    /// The same with a further variance, row × target, for numbers.
    fn widened(
        &self,
        Raw { outputs, mut strangeness }: Raw,
        rows: &Features,
        places: &[Place],
        further: Option<&Array2<f64>>,
    ) -> Prediction {
        let reference = self.reference.as_ref();
        let doubts = Vec::from_iter(
            places.iter().map(|place| reference.map_or(0.0, |reference| reference.doubt(place))),
        );
        let mut covariation = None;
        let distribution: Distribution = match (&self.adjustment, outputs) {
            (Adjustment::Classes(confidence), RawOutputs::Classes(own)) => match reference {
                None if *confidence == Confidence::UNCHANGED => own,
                _ => confidence.apply(&own, strangeness.as_deref(), &doubts),
            },
            (Adjustment::Noises(noises), RawOutputs::Numbers { numbers, has_epistemic }) => {
                strangeness = noise::strangeness(noises, &numbers).or(strangeness);
                noise::mixture(noises, &numbers, has_epistemic).into()
            }
            (Adjustment::Shapes(targets), RawOutputs::Numbers { numbers, has_epistemic }) => {
                let each = targets.iter().zip(numbers.columns()).enumerate().map(|(at, (target, said))| {
                    let unit = target.prior_variance.max(f64::MIN_POSITIVE);
                    let doubt = |row: usize| doubts[row] + further.map_or(0.0, |all| all[[row, at]] / unit);
                    target.cells(&said.to_vec(), rows, &Vec::from_iter((0..doubts.len()).map(doubt)))
                });
                let each = Vec::from_iter(each);
                let shaped = Shaped {
                    cells: Array2::from_shape_fn(numbers.dim(), |(row, target)| each[target][row]),
                    scales: targets.iter().map(|target| (target.shape.support, target.shape.warp)).collect(),
                    has_epistemic,
                };
                covariation = reference
                    .map(|reference| loadings::covariation(targets, reference, rows, places, &shaped));
                shaped.into()
            }
            _ => unreachable!("the kinds have been checked"),
        };
        let strangeness = match reference {
            None => strangeness,
            Some(reference) => Some(Vec::from_iter(places.iter().enumerate().map(|(row, place)| {
                let own = strangeness.as_ref().map_or(place.distance / reference.edge, |scores| scores[row]);
                (own + self.remoteness_worth * reference.remoteness(place)).min(f64::MAX)
            }))),
        };
        Prediction { strangeness, covariation, ..Prediction::new(distribution) }
    }

    /// The values that each target can take. There are none for classes.
    pub fn supports(&self) -> Vec<Support> {
        match &self.adjustment {
            Adjustment::Classes(_) => Vec::new(),
            Adjustment::Shapes(targets) => targets.iter().map(|target| target.shape.support).collect(),
            Adjustment::Noises(noises) => vec![Support::default(); noises.len()],
        }
    }

    /// What the calibration found, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        let joined = |each: Vec<String>| each[..each.len().min(8)].join("; ");
        let mut facts = match &self.adjustment {
            Adjustment::Classes(confidence) => {
                vec![("temperature", format!("{:.3}", confidence.sharpness.recip()))]
            }
            Adjustment::Noises(noises) => {
                vec![("noise", joined(noises.iter().map(Noise::describe).collect()))]
            }
            Adjustment::Shapes(targets) => vec![
                ("support", joined(self.supports().iter().map(Support::to_string).collect())),
                ("noise", joined(targets.iter().map(|target| target.shape.describe()).collect())),
            ],
        };
        facts.extend(
            self.epistemic_share
                .map(|share| ("epistemic share", format!("{share:.2} of the variance on held-out rows"))),
        );
        let mut facts = Vec::from_iter(facts.into_iter().map(|(name, value)| (name.to_owned(), value)));
        facts.extend(self.more_data.iter().map(|MoreData { factor, fall, lower, upper }| {
            let [fall, lower, upper] = [fall, lower, upper].map(|share| format!("{:.0}%", 100.0 * share));
            (
                format!("with {factor} times the rows"),
                format!("the squared error should fall by {fall} ({lower} to {upper})"),
            )
        }));
        facts
    }

    /// Whether it suits such `rows`, and a model of so many classes or targets.
    pub(crate) fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        let adjusts = match &self.adjustment {
            Adjustment::Classes(confidence) => classes && confidence.sharpness > 0.0,
            Adjustment::Shapes(targets) => {
                !classes && targets.len() == outputs && targets.iter().all(|one| one.shape.suits(rows))
            }
            Adjustment::Noises(noises) => !classes && noises.len() == outputs,
        };
        adjusts
            && self.record.as_ref().is_none_or(|record| record.suits(classes, outputs))
            && self.reference.as_ref().is_none_or(|reference| reference.suits(rows))
            && self.sets.as_ref().is_none_or(|sets| sets.classes() == outputs)
    }
}
