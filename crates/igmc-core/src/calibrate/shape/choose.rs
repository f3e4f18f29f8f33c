//! The choice of a shape's scale, inputs and length of training, by rows that its network has not seen.

use std::sync::OnceLock;

use ndarray::{Array1, Array2, Axis};

use super::learn::{Course, Run, best_round, network, still, widened};
use super::likelihood::{NO_PILE, Outcome};
use super::{Mover, SUMMARY, Shape, tilted};
use crate::calibrate::quantile;
use crate::calibrate::record::Trial;
use crate::data::{Dataset, Features, thinned};
use crate::folds::Folds;
use crate::likelihood::{NoiseModel, Observed};
use crate::prediction::{Logarithm, RawNumber, Support, Warp};
use crate::special::Gamma;
use crate::{Result, Runner};

/// What a freer shape must gain on unseen rows. Less is often luck.
const CONVINCING_NATS: f64 = 3.0;
/// With fewer held-out rows, no shape can be told from the Student-t.
const FEWEST_ROWS: usize = 50;
/// The unseen rows that are enough to choose by.
const SCORING_ROWS: usize = 1_500;
/// The most inputs that the network reads, and its most rounds before it does and after.
const MOST_INPUTS: usize = 128;
const MOST_ROUNDS: [usize; 2] = [20, 60];

impl Shape {
    /// The shape of held-out `rows`, whose inputs are in `data`. Without `learns`, it stays a Student-t.
    /// If it comes to read the inputs, the trials that showed their worth come with it.
    pub(in crate::calibrate) fn fit(
        rows: &[Observed],
        data: &Dataset,
        support: Support,
        learns: bool,
        seed: u64,
        runner: &Runner,
    ) -> Result<(Self, Vec<Trial>)> {
        let sample =
            Vec::from_iter(thinned(&Vec::from_iter(0..rows.len()), 4_000).into_iter().map(|row| rows[row]));
        let noise = NoiseModel::fit(&sample, 0.03, |_| 0.0).0;
        let (mut shape, mut trials) = (Self::starting(rows, noise, support, Warp(None)), Vec::new());
        if let Some(folds) = Folds::new(data, 8, seed).ok().filter(|_| learns && rows.len() >= FEWEST_ROWS) {
            let logarithms =
                logarithms(rows, &support).into_iter().map(|warp| Self::starting(rows, noise, support, warp));
            let candidates = [shape].into_iter().chain(logarithms).collect();
            (shape, trials) = Self::learned(candidates, rows, &data.features, &folds, seed, runner)?;
        }
        shape.tilt_to(rows, &data.features);
        Ok((shape, trials))
    }

    /// Student's t as normals: two side by side, so that they can part, a wider one, and a rare one for outliers.
    fn starting(rows: &[Observed], noise: NoiseModel, support: Support, warp: Warp) -> Self {
        const APART: f64 = 0.4;
        let column = |part: fn(&RawNumber) -> f64| Vec::from_iter(rows.iter().map(|row| part(&row.said)));
        let (mut means, mut noises, count) =
            (column(|said| said.mean), column(|said| said.noise), rows.len() as f64);
        let freedom = noise.degrees_of_freedom.unwrap_or(100.0);
        let deviation = |p: f64| ((freedom - 2.0) / (2.0 * Gamma::new(freedom / 2.0).quantile(p))).sqrt();
        let (core, rare) = (deviation(0.58), (count + 1.0).recip().clamp(0.001, 0.01));
        let on =
            |bound: Option<f64>| rows.iter().filter(|row| Some(row.value) == bound).count() as f64 / count;
        // Rounding and the bound itself already put some rows there.
        let piles = [support.low, support.high].map(|bound| {
            if on(bound) > 0.0 { (0.5 * on(bound) / (1.0 - 0.9 * on(bound))).ln() } else { NO_PILE }
        });
        let narrow = core * (1.0 - APART * APART).sqrt();
        let start = [
            &[0.42, 0.42, 0.16 - rare, rare].map(f64::ln)[..],
            &piles,
            &[-APART * core, APART * core, 0.0, 0.0],
            &[narrow, narrow, deviation(0.07), deviation(rare / 2.0).max(2.5)].map(f64::ln),
        ];
        let mut shape = Self {
            support,
            warp,
            noise,
            noise_range: [quantile(&mut noises, 0.005), quantile(&mut noises, 1.0)],
            typical_spread: quantile(&mut column(|said| said.spread), 0.75).max(f64::MIN_POSITIVE),
            knots: (0..=16).map(|knot| quantile(&mut means, f64::from(knot) / 16.0)).collect(),
            summary: Vec::new(),
            start: start.concat(),
            mover: None,
            tilt: 0.0,
        };
        let summaries = Array2::from(Vec::from_iter(rows.iter().map(|row| shape.raw_summary(&row.said))));
        let describe = |values: ndarray::ArrayView1<f64>| {
            let (low, high) =
                values.fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
            [values.sum() / count, if low < high { values.std(0.0) } else { f64::MAX }, low, high]
        };
        shape.summary = summaries.axis_iter(Axis(1)).map(describe).collect();
        shape
    }

    fn outcomes(&self, rows: &[Observed]) -> Vec<Outcome> {
        let outcome = |row: &Observed| {
            let (centre, unit) = self.frame(&row.said);
            let [from, to] = self.support.cell(row.value).map(|end| (self.warp.apply(end) - centre) / unit);
            let log_unit = if from < to { 0.0 } else { (unit * self.warp.stretch(row.value)).ln() };
            Outcome { from, to, log_unit, weight: row.weight, widest: self.widest(unit) }
        };
        rows.iter().map(outcome).collect()
    }

    /// The best of `candidates` once trained. The first is kept as it is unless something convincingly beats it.
    fn learned(
        mut candidates: Vec<Self>,
        rows: &[Observed],
        features: &Features,
        folds: &Folds,
        seed: u64,
        runner: &Runner,
    ) -> Result<(Self, Vec<Trial>)> {
        let said = Vec::from_iter(rows.iter().map(|row| row.said));
        let splits = Vec::from_iter(
            (0..folds.scorers(SCORING_ROWS)).map(|at| (folds.training_rows(at), folds.held_out_rows(at))),
        );
        let (narrow, everything) = (network(SUMMARY)?, Vec::from_iter(0..rows.len()));
        let prepared = Vec::from_iter(
            candidates.iter().map(|shape| (shape.inputs(&said, features, &[]), shape.outcomes(rows))),
        );
        let course = |at: usize| Course {
            network: &narrow,
            start: &candidates[at].start,
            inputs: &prepared[at].0,
            outcomes: &prepared[at].1,
            seed,
        };
        let runs = runner.map(candidates.len() * splits.len(), |index| {
            let (training, held_out) = &splits[index % splits.len()];
            course(index / splits.len()).run(
                still(&narrow, seed),
                (training, held_out),
                MOST_ROUNDS[0],
                runner,
            )
        })?;
        let runs: Vec<&[Run]> = runs.chunks(splits.len()).collect();
        let scores = Vec::from_iter(runs.iter().map(|runs| best_round(runs)));
        let best = (1..scores.len())
            .fold(0, |best, at| if scores[at].1 < scores[best].1 - CONVINCING_NATS { at } else { best });

        let inputs = input_scales(features);
        let (wide, wide_inputs) =
            (network(SUMMARY + inputs.len())?, candidates[best].inputs(&said, features, &inputs));
        let further = Course { network: &wide, inputs: &wide_inputs, ..course(best) };
        let wide_runs = runner.map(splits.len(), |at| {
            let start = widened(&runs[best][at].parameters, &narrow, &wide);
            further.run(
                start,
                (&splits[at].0, &splits[at].1),
                if inputs.is_empty() { 0 } else { MOST_ROUNDS[1] },
                runner,
            )
        })?;
        let (rounds, after, before) = best_round(&wide_runs);
        let gain = if before - after > CONVINCING_NATS { before - after } else { 0.0 };
        if scores[best].1 - gain > scores[0].2 - CONVINCING_NATS {
            return Ok((candidates.swap_remove(0), Vec::new()));
        }
        let parameters =
            course(best).run(still(&narrow, seed), (&everything, &[]), scores[best].0, runner)?.parameters;
        let trial = |(run, (_, unseen)): (Run, &(_, Vec<usize>))| Trial {
            mover: Mover {
                network: wide.clone(),
                parameters: run.parameters,
                inputs: inputs.clone(),
                weights: OnceLock::new(),
            },
            unseen: unseen.clone(),
        };
        let trials = wide_runs.into_iter().zip(&splits).filter(|_| gain > 0.0).map(trial).collect();
        let mover = if gain > 0.0 {
            let parameters = further
                .run(widened(&parameters, &narrow, &wide), (&everything, &[]), rounds, runner)?
                .parameters;
            Mover { network: wide, parameters, inputs, weights: OnceLock::new() }
        } else {
            Mover { network: narrow, parameters, inputs: Vec::new(), weights: OnceLock::new() }
        };
        Ok((Self { mover: Some(mover), ..candidates.swap_remove(best) }, trials))
    }

    /// A likelihood is content with a long tail that is a little too thin or too thick, and the mean is not.
    fn tilt_to(&mut self, rows: &[Observed], features: &Features) {
        let cells = self.cells(&Vec::from_iter(rows.iter().map(|row| row.said)), features, 1.0);
        let excess = |tilt: f64| -> f64 {
            let each = cells.iter().zip(rows).map(|(cell, row)| {
                let cell = tilted(*cell, tilt);
                // With nothing learned, there is no reason to leave the model's own mean.
                let wanted = if self.mover.is_some() { row.value } else { self.support.clamp(row.said.mean) };
                row.weight * (self.law(&cell).mean_and_variance().0 - wanted)
            });
            each.sum()
        };
        // Two steps of the secant method, on a function that is nearly straight.
        let (origin, mut tilt) = (excess(0.0), 0.05);
        for _ in 0..2 {
            let next = tilt * origin / (origin - excess(tilt));
            tilt = if next.is_finite() { next.clamp(-1.0, 1.0) } else { 0.0 };
        }
        self.tilt = tilt;
    }
}

/// The logarithmic scales worth trying: none unless the target leans right, and else one whose origin is just under
/// its least value, and one whose origin is as far under that as the median is above it.
fn logarithms(rows: &[Observed], support: &Support) -> Vec<Warp> {
    let values = Array1::from_iter(rows.iter().map(|row| row.value));
    let (mean, deviation) = (values.mean().unwrap_or(0.0), values.std(0.0));
    let least = support.low.unwrap_or_else(|| values.fold(f64::MAX, |least, &value| least.min(value)));
    let heights = Vec::from_iter(values.iter().map(|value| value - least).filter(|&height| height > 0.0));
    if heights.is_empty() || values.mapv(|value| ((value - mean) / deviation).powi(3)).mean() < Some(0.5) {
        return Vec::new();
    }
    let warp = |bottom: f64| {
        let bottom = bottom.max(if support.whole { 0.75 } else { 0.0 });
        Warp(Some(Logarithm {
            origin: least - bottom,
            bottom,
            top: bottom + 2.0 * quantile(&mut heights.clone(), 1.0),
        }))
    };
    [0.25 * quantile(&mut heights.clone(), 0.05), quantile(&mut heights.clone(), 0.5)].map(warp).to_vec()
}

/// The mean and the deviation of each input that the network may read. An indicator keeps its own scale.
fn input_scales(features: &Features) -> Vec<[f32; 2]> {
    let count = if features.shape().is_image() { 0 } else { features.informative().min(MOST_INPUTS) };
    let scale = |input: usize| {
        let values = Array1::from_shape_fn(features.rows(), |row| f64::from(features.row(row)[input]));
        let deviation = Some(values.std(0.0) as f32)
            .filter(|&deviation| deviation > 0.0 && input < features.continuous());
        [values.mean().unwrap_or(0.0) as f32, deviation.unwrap_or(1.0)]
    };
    (0..count).map(scale).collect()
}
