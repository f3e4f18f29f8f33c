//! Cross-fitting a learner that trains elsewhere, which gives it the split and the forecast.

use ndarray::{Array2, ArrayView2, Axis};

use super::given::unscaled;
use crate::calibrate::{HeldOut, Refits};
use crate::data::Dataset;
use crate::folds::{Assignment, Folds, HeldOutSet, rows_of};
use crate::methods::given::{Given, Source};
use crate::methods::refits::{error_ratios, refit_plan};
use crate::methods::settings::FitSettings;
use crate::prediction::Raw;
use crate::predictor::Predictor;
use crate::stack::joined;
use crate::{Error, Result, Runner};

/// The members of the default method: each row is left out by two.
const MEMBERS: usize = 8;

/// Trains a copy of a learner for each assignment, and keeps so many of the first as its members. It returns, for
/// every row of the data, each copy's class probabilities or means in turn.
pub type Trainer<'a> = &'a (dyn Fn(&[Assignment], usize) -> Result<Array2<f64>> + Sync);

impl Predictor {
    /// Around a learner of the caller's. New rows come with the outputs of each of its members in turn as their
    /// [`given`](crate::data::Features::given) columns.
    pub fn cross_fit(data: Dataset, train: Trainer, settings: &FitSettings, runner: &Runner) -> Result<Self> {
        let (problem, count) = (unscaled(data, settings)?, settings.members.unwrap_or(MEMBERS));
        if count < 2 {
            return Err(Error::Setting("a learner needs at least 2 --members to show any spread".into()));
        }
        let (data, folds) = (&problem.data, Folds::new(&problem.data, count, settings.seed)?);
        let (halves, refitted) = refit_plan(&folds, count).unwrap_or_default();
        let assignments = [folds.assignments(0..count), halves].concat();
        let (said, mut given) = (train(&assignments, count)?, Given::new(Source::Alone, &data.targets));
        if said.dim() != (data.rows(), assignments.len() * given.outputs)
            || !said.iter().all(|v| v.is_finite())
        {
            return Err(Error::Data(
                "the learner must predict a finite value for each row and output".into(),
            ));
        }

        let of_set = |set: &HeldOutSet| said.select(Axis(0), &set.rows);
        let sets = folds.held_out_sets(count, usize::MAX);
        let moments = sets.iter().map(|set| given.moments(of_set(set).view(), &set.members));
        let ((means, within), rows): ((Vec<_>, Vec<_>), _) = (moments.unzip(), rows_of(&sets));
        let means = joined(&means);
        given.scale(means.view(), &problem, &rows)?;
        let refits = (!refitted.is_empty()).then(|| refits(&given, said.view(), data, &refitted, count));
        let least = (data.rows() as f64).recip();
        let response =
            refits.as_ref().map_or(least, |refits| refits.response(0..given.outputs).clamp(least, 0.999));
        let odds = response / (1.0 - response);
        given.source = Source::Members { count, odds };

        let raw = sets.iter().map(|set| given.pooled(of_set(set).view(), &set.members, odds)).collect();
        let (raw, error_ratios) =
            (Raw::concatenate(raw)?, error_ratios(&problem, &means, &within, &sets, count));
        let held_out =
            HeldOut { cross_fitted: true, refits, error_ratios, ..HeldOut::new(raw, data.select(&rows)) };
        Self::around(given, held_out, data, settings, runner)
    }
}

/// What the `count` members, and after them the fits to halves, `said` of the rows of `sets`.
fn refits(given: &Given, said: ArrayView2<f64>, data: &Dataset, sets: &[HeldOutSet], count: usize) -> Refits {
    let by = |choose: &dyn Fn(&[usize]) -> Vec<usize>| {
        let mean =
            |set: &HeldOutSet| given.moments(said.select(Axis(0), &set.rows).view(), &choose(&set.members)).0;
        given.adjusted(joined(&Vec::from_iter(sets.iter().map(mean))))
    };
    Refits {
        truth: data.targets.select(&rows_of(sets)),
        held_out: by(&<[usize]>::to_vec),
        learned: by(&|who| (0..count).filter(|member| !who.contains(member)).collect()),
        member: by(&|who| vec![who[0]]),
        halves: [0, 1].map(|half| by(&|who| vec![count + 2 * who[0] + half])),
    }
}
