//! From finished chains to a prediction, with the floor of the printed estimator removed.

use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayView3, Axis, s};
use serde::{Deserialize, Serialize};

use super::{Chain, Outputs, Run};
use crate::prediction::{Column, ColumnSettings, ColumnValues, Dirichlet, Mixture, Prediction};
use crate::table::counted;
use crate::{Result, Runner};

/// The chains are left out in at most this many groups to find a standard error.
const JACKKNIFE_GROUPS: usize = 64;
/// No run can tell a gain this near to 1 from 1.
const LEAST_GAP: f64 = 1e-3;

/// The result of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retrained {
    /// For each query, the learner's mean prediction before anything was added, and the variances.
    pub prediction: Prediction,
    /// Query × chain × output: each chain's mean generated target, the paper's μ, with no correction.
    pub draws: Array3<f64>,
    /// Query × target, or × 1 for classes: the Monte Carlo standard error of the epistemic share. NaN if unknown.
    pub share_error: Array2<f64>,
    /// What the chains were too few to tell.
    pub notes: Vec<String>,
}

impl Retrained {
    /// The columns of a prediction, then `epistemic_share_se`.
    pub fn columns(
        &self,
        names: &[String],
        settings: &ColumnSettings,
        runner: &Runner,
    ) -> Result<Vec<Column>> {
        let mut columns = self.prediction.columns(names, settings, runner)?;
        for (errors, name) in self.share_error.columns().into_iter().zip(names) {
            let suffix = if self.share_error.ncols() > 1 { format!("_{name}") } else { String::new() };
            let values = ColumnValues::Numbers(errors.to_vec());
            columns.push(Column { name: format!("epistemic_share_se{suffix}"), values });
        }
        Ok(columns)
    }
}

/// Summarises all the chains of `run`, finished and in order.
pub(super) fn summarise(run: &Run, chains: &[Chain]) -> Result<Retrained> {
    let (count, width) = (run.settings.chains, run.queries_of(0).len());
    // The chain that holds a query, and the query's place in it.
    let find = |query: usize, chain: usize| (&chains[query / width * count + chain], query % width);
    let outputs = run.outputs.count();
    let first = Array3::from_shape_fn((run.queries, count, outputs), |(query, chain, output)| {
        let (chain, place) = find(query, chain);
        chain.first[place * outputs + output]
    });
    let (first, depth) = (first.sum_axis(Axis(1)) / count as f64, run.settings.depth);
    let result = match run.outputs {
        Outputs::Classes(_) => {
            let mut counts = Array3::zeros((run.queries, count, outputs));
            for (query, number) in ndarray::indices((run.queries, count)) {
                let (chain, place) = find(query, number);
                for &label in chain.labels[place..].iter().step_by(width) {
                    counts[[query, number, label as usize]] += 1.0;
                }
            }
            classes(first, counts / depth as f64, depth)
        }
        Outputs::Numbers(_) => numbers(first, count, &|query, target| {
            Array3::from_shape_fn((count, 2, depth), |(chain, part, step)| {
                let (chain, place) = find(query, chain);
                [&chain.values, &chain.means][part][(step * width + place) * outputs + target]
            })
        }),
    };
    result.prediction.check().map(|()| result)
}

/// The standard error of a statistic of some of `count` chains, from leaving each group of them out.
fn jackknife(count: usize, statistic: impl Fn(&[usize]) -> f64) -> f64 {
    if count < 3 {
        return f64::NAN;
    }
    let groups = count.min(JACKKNIFE_GROUPS);
    let without =
        |group: usize| statistic(&Vec::from_iter((0..count).filter(|chain| chain % groups != group)));
    (Array1::from_iter((0..groups).map(without)).var(0.0) * (groups - 1) as f64).sqrt()
}

fn classes(mean: Array2<f64>, draws: Array3<f64>, depth: usize) -> Retrained {
    let share =
        draws.outer_iter().map(|draws| class_share(draws, depth).clamp(0.0, 1.0)).collect::<Array1<f64>>();
    let error = |draws: ArrayView2<f64>| {
        jackknife(draws.nrows(), |kept| class_share(draws.select(Axis(0), kept).view(), depth))
    };
    let share_error = draws.outer_iter().map(error).collect::<Array1<f64>>().insert_axis(Axis(1));
    let unanimous = share.iter().filter(|share| share.is_nan()).count();
    let notes = Vec::from_iter((unanimous > 0).then(|| {
        format!(
            "every generated label was the same at {}, so the epistemic share there is absent",
            counted(unanimous, "row")
        )
    }));
    Retrained { prediction: Prediction::new(Dirichlet { mean, share }), draws, share_error, notes }
}

/// The share s of the variance that lies between chain × class frequencies, as (s − 1/H)/(1 − 1/H): H labels
/// from a model that never moves would give 1/H. It is NaN if all the labels are the same.
fn class_share(draws: ArrayView2<f64>, depth: usize) -> f64 {
    let between = draws.var_axis(Axis(0), 1.0).sum();
    let within = draws.fold(0.0, |sum, share| sum + share * (1.0 - share)) / draws.nrows() as f64;
    let floor = (depth as f64).recip();
    (between / (between + within) - floor) / (1.0 - floor)
}

/// `paths` gives chain × (generated, predicted) × step for a query and a target.
fn numbers(noise: Array2<f64>, count: usize, paths: &dyn Fn(usize, usize) -> Array3<f64>) -> Retrained {
    let (queries, targets) = noise.dim();
    let [mut mean, mut epistemic, mut share_error] = [(); 3].map(|()| Array2::zeros(noise.dim()));
    let (mut draws, mut unresolved) = (Array3::zeros((queries, count, targets)), vec![false; queries]);
    for ((query, target), &noise) in noise.indexed_iter() {
        let paths = paths(query, target);
        let (generated, starts) = (paths.slice(s![.., 0, ..]), paths.slice(s![.., 1, 0]));
        draws
            .slice_mut(s![query, .., target])
            .assign(&(generated.sum_axis(Axis(1)) / generated.ncols() as f64));
        let gain_of = |kept: &[usize]| gain(paths.select(Axis(0), kept).view());
        let (gain, error) = (gain(paths.view()), jackknife(count, gain_of));
        // A gain within its error of 1 allows any variance, and is reported at the least that it implies.
        let gap = if error.is_nan() { 0.5 } else { error.clamp(LEAST_GAP, 0.5) };
        unresolved[query] |= gain > 1.0 - gap;
        // One more observation would move the mean by κ of its residual if the mean's variance were σ²κ/(1 − κ).
        let variance = |gain: f64, seeds: f64| noise * gain / (1.0 - gain) + seeds;
        mean[[query, target]] = starts.sum() / count as f64;
        epistemic[[query, target]] = variance(gain.min(1.0 - gap), starts.var(1.0));
        share_error[[query, target]] = jackknife(count, |kept| {
            let variance = variance(gain_of(kept), starts.select(Axis(0), kept).var(1.0));
            variance / (variance + noise)
        });
    }
    let unresolved = unresolved.iter().filter(|&&open| open).count();
    let notes = Vec::from_iter((unresolved > 0).then(|| {
        format!(
            "the learner follows new data all the way at {}, so the epistemic variance there is a lower bound",
            counted(unresolved, "row")
        )
    }));
    let mixture =
        Mixture { mean_variance: Some(epistemic.insert_axis(Axis(2))), ..Mixture::normal(mean, noise) };
    Retrained { prediction: Prediction::new(mixture), draws, share_error, notes }
}

/// The gain κ, by least squares on chain × (generated, predicted) × step.
///
/// After m observations with mean ȳ, the prediction has moved by mκ/(1 + (m − 1)κ) of the way to ȳ. Every
/// training has a fresh seed, so its own noise is independent of ȳ and does not bias the slope.
fn gain(paths: ArrayView3<f64>) -> f64 {
    let centred = &paths - &(paths.sum_axis(Axis(0)) / paths.dim().0 as f64);
    let mut sums = Array1::<f64>::zeros(paths.dim().0);
    let products: Vec<(f64, f64, f64)> = (1..paths.dim().2)
        .map(|added| {
            sums += &centred.slice(s![.., 0, added - 1]);
            let (count, moves) = (added as f64, centred.slice(s![.., 1, added]));
            (count, sums.dot(&sums) / (count * count), sums.dot(&moves) / count)
        })
        .collect();
    let descending = |gain: f64| {
        let terms = products.iter().map(|&(count, squares, cross)| {
            let divisor = 1.0 + (count - 1.0) * gain;
            (cross - squares * count * gain / divisor) * count / (divisor * divisor)
        });
        terms.sum::<f64>() > 0.0
    };
    let halve = |(low, high): (f64, f64), _| match low.midpoint(high) {
        middle if descending(middle) => (middle, high),
        middle => (low, middle),
    };
    (0..40).fold((0.0, 1.0 - LEAST_GAP / 2.0), halve).0
}
