//! The shape of a number: a mixture of normals around the model's prediction, learned from held-out rows.
//!
//! It starts as the Student-t that fits the residuals. A small network then moves its parts, first by what the model
//! said and then by the inputs too, for as long as rows that the network has not seen gain by it.

mod choose;
mod learn;
mod likelihood;

use std::sync::OnceLock;

use igmc_nn::{Masks, Network, Pass, Reach, Weights};

use self::likelihood::{OUTPUTS, Parts};
use crate::data::Features;
use crate::likelihood::NoiseModel;
use crate::prediction::{COMPONENTS, Cell, Component, Law, RawNumber, Support, Warp};

/// The numbers that sum up what the model said of a row.
const SUMMARY: usize = 6;
/// A log-normal's variance grows as exp(2σ²), so a wider part would set a row's variance at a weight too small for
/// any likelihood to check. A longer tail is made of several parts.
const WIDEST_LOG_DEVIATION: f64 = 1.25;

/// How one target is distributed around a model's prediction.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Shape {
    pub support: Support,
    pub warp: Warp,
    /// The size of the residuals, which is each row's unit.
    pub noise: NoiseModel,
    /// The range of the model's own σ² on held-out rows. Outside it, that is an extrapolation.
    pub noise_range: [f64; 2],
    pub typical_spread: f64,
    /// Evenly spaced quantiles of the held-out predictions.
    pub knots: Vec<f64>,
    /// For each number of the summary, its held-out mean, deviation, least and greatest value.
    pub summary: Vec<[f64; 4]>,
    /// The mixture before the network moves it.
    pub start: Vec<f64>,
    pub mover: Option<Mover>,
    /// The shift of a typical normal, in its own deviations, under which the held-out means sum to the targets.
    pub tilt: f64,
}

/// The network. It reads the summary, and perhaps then some of the inputs.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Mover {
    pub network: Network,
    pub parameters: Vec<f32>,
    /// For each of those inputs, its mean and deviation.
    pub inputs: Vec<[f32; 2]>,
    pub weights: OnceLock<Weights>,
}

impl Shape {
    pub(super) fn deviation(&self, said: &RawNumber) -> f64 {
        self.noise.variance(said.noise.max(self.noise_range[0]).min(self.noise_range[1])).sqrt()
    }

    /// The prediction on the warped scale, and the row's unit there.
    fn frame(&self, said: &RawNumber) -> (f64, f64) {
        let (mean, deviation) = (self.support.clamp(said.mean), self.deviation(said));
        let stretch = self.warp.stretch(mean);
        (self.warp.apply(mean), if self.warp.0.is_some() { (deviation / stretch).ln_1p() } else { deviation })
    }

    /// The greatest deviation of a normal, in a row's `unit`.
    fn widest(&self, unit: f64) -> f64 {
        if self.warp.0.is_some() { WIDEST_LOG_DEVIATION / unit } else { f64::INFINITY }
    }

    fn raw_summary(&self, said: &RawNumber) -> [f64; SUMMARY] {
        let (mean, deviation) = (said.mean, self.deviation(said));
        let passed = self.knots.partition_point(|&knot| knot < mean).clamp(1, self.knots.len() - 1);
        let [below, above] = [self.knots[passed - 1], self.knots[passed]];
        let rank = passed as f64 + if above > below { (mean - below) / (above - below) } else { 0.0 };
        let room = |bound: Option<f64>| bound.map_or(0.0, |bound| ((mean - bound) / deviation).asinh());
        let spread = (said.spread + self.typical_spread).ln();
        [self.frame(said).0, rank, deviation.ln(), spread, room(self.support.low), room(self.support.high)]
    }

    /// Row × input of the network, with the given `inputs` after the summary.
    fn inputs(&self, said: &[RawNumber], features: &Features, inputs: &[[f32; 2]]) -> Vec<f32> {
        let mut all = Vec::with_capacity(said.len() * (SUMMARY + inputs.len()));
        for (row, said) in said.iter().enumerate() {
            let summary = self.raw_summary(said).into_iter().zip(&self.summary);
            all.extend(summary.map(|(value, [mean, deviation, low, high])| {
                ((value.max(*low).min(*high) - mean) / deviation) as f32
            }));
            all.extend(
                features
                    .row(row)
                    .iter()
                    .zip(inputs)
                    .map(|(x, [mean, deviation])| ((x - mean) / deviation).clamp(-4.0, 4.0)),
            );
        }
        all
    }

    /// Each row's mixture, with its deviations multiplied by `narrowing`. Its moments are not yet filled in.
    pub(super) fn cells(&self, said: &[RawNumber], features: &Features, narrowing: f64) -> Vec<Cell> {
        let mut outputs = Vec::new();
        if let Some(Mover { network, parameters, inputs, weights }) = &self.mover {
            let weights = weights.get_or_init(|| network.weights(parameters, Reach::Outputs));
            let (mut pass, width) = (Pass::new(network, said.len().clamp(1, 128)), network.input().size());
            for rows in self.inputs(said, features, inputs).chunks(pass.capacity() * width) {
                outputs.extend_from_slice(pass.forward(weights, rows.chunks(width), Masks::Off));
            }
        }
        let cell = |(row, said): (usize, &RawNumber)| {
            let (centre, unit) = self.frame(said);
            let parts =
                Parts::new(&self.start, outputs.get(row * OUTPUTS..).unwrap_or_default(), self.widest(unit));
            let component = |at: usize| Component {
                weight: parts.weights[at],
                location: centre + unit * parts.offsets[at],
                deviation: unit * parts.deviations[at],
            };
            let piles = [parts.weights[COMPONENTS], parts.weights[COMPONENTS + 1]];
            let mut cell = tilted(
                Cell { components: std::array::from_fn(component), piles, ..Cell::default() },
                self.tilt,
            );
            cell.components.iter_mut().for_each(|part| part.deviation *= narrowing);
            cell
        };
        said.iter().enumerate().map(cell).collect()
    }

    pub(super) fn law<'a>(&'a self, cell: &'a Cell) -> Law<'a> {
        Law { cell, support: &self.support, warp: self.warp }
    }

    pub(super) fn describe(&self) -> String {
        let scale = if self.warp.0.is_some() { ", on a logarithmic scale" } else { "" };
        match &self.mover {
            None => format!(
                "like Student's t with {:.1} degrees of freedom",
                self.noise.degrees_of_freedom.unwrap_or(f64::INFINITY)
            ),
            Some(mover) if mover.inputs.is_empty() => format!("learned from the prediction{scale}"),
            Some(_) => format!("learned from the prediction and the inputs{scale}"),
        }
    }

    /// Whether what was read from a file fits together, and suits such `rows`.
    pub(super) fn suits(&self, rows: &Features) -> bool {
        let fits = |Mover { network, parameters, inputs, .. }: &Mover| {
            (network.input().size(), network.outputs(), network.parameter_count())
                == (SUMMARY + inputs.len(), OUTPUTS, parameters.len())
                && inputs.len() <= rows.shape().size()
        };
        let [low, high] = self.support.ends();
        (self.start.len(), self.summary.len()) == (OUTPUTS, SUMMARY)
            && self.knots.len() > 1
            && low < high
            && self.warp.0.is_none_or(|log| 0.0 < log.bottom && log.bottom <= log.top)
            && self.mover.as_ref().is_none_or(fits)
    }
}

/// Shifts each normal by its variance, as an exponential tilt does. So the tail moves, and a sharp peak stays.
fn tilted(mut cell: Cell, tilt: f64) -> Cell {
    let sum = |term: fn(&Component) -> f64| {
        cell.components.iter().map(|part| part.weight * term(part)).sum::<f64>()
    };
    let typical = (sum(|part| part.deviation.powi(2)) / sum(|_| 1.0)).sqrt();
    cell.components
        .iter_mut()
        .for_each(|part| part.location += tilt * part.deviation * (part.deviation / typical).min(2.0));
    cell
}
