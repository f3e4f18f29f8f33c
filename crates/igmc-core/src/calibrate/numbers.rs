//! The calibration of one number: its shape, the split of its variance, and the doubt of unfamiliar rows.

use std::collections::BTreeMap;

use super::{Shape, Split, quantile};
use crate::data::{Dataset, Dependence, Features, thinned};
use crate::likelihood::Observed;
use crate::prediction::{Cell, Component, RawNumber, Warp};

/// The share of held-out rows whose odds are usual. The shape of those is only stretched, and the rest get a wide part.
const USUAL: f64 = 0.9;

/// How one target is predicted.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Number {
    pub shape: Shape,
    /// Whether `prediction` stays the model's own, where the distribution's mean differs.
    pub keeps_prediction: bool,
    pub split: Split,
    /// The calibrated odds of a typical held-out row, and those of the highest that are still usual.
    pub usual_odds: [f64; 2],
    /// The power of 1 + odds by which a usual row's variance goes. It is under 1 where the shape has learned some of
    /// that already.
    pub odds_power: f64,
    /// The variance of the target itself, which a doubt of 1 adds.
    pub prior_variance: f64,
    /// The factor on deviations by which new rows are predicted better than held-out ones.
    pub narrowing: f64,
    /// The share by which the variance is raised, since the latest rows were missed by more than the others.
    pub drift: f64,
    /// The correlation of the residuals of two rows of one group.
    pub within_group: f64,
    /// The variance of the error in the overall mean, as a share of one row's variance.
    pub mean_error: f64,
}

impl Number {
    /// Completes a `shape` that was fitted to held-out `rows`, whose inputs are in `data`.
    pub(super) fn fit(
        shape: Shape,
        rows: &[Observed],
        data: &Dataset,
        share: Option<f64>,
        keeps_prediction: bool,
    ) -> Self {
        let (said, count) = (Vec::from_iter(rows.iter().map(|row| row.said)), rows.len() as f64);
        let cells = shape.cells(&said, &data.features, 1.0);
        let moments = Vec::from_iter(cells.iter().map(|cell| shape.law(cell).mean_and_variance()));
        let own = Vec::from_iter(
            said.iter().zip(&moments).map(|(said, (_, variance))| (own_odds(&shape, said), *variance)),
        );
        let split = Split::fit(&own, share, Some(said.iter().map(|said| said.leverage).collect()));
        let deviations = ndarray::Array1::from_iter(
            moments.iter().map(|(_, variance)| variance.sqrt().max(f64::MIN_POSITIVE)),
        );
        let misses = Vec::from_iter(
            rows.iter()
                .zip(&moments)
                .zip(&deviations)
                .map(|((row, (mean, _)), deviation)| (row.value - mean) / deviation),
        );
        let (within_group, group_size) = match &data.dependence {
            Dependence::Groups(groups) => correlation(&misses, groups),
            _ => (0.0, 1.0),
        };
        // Errors of the mean are spread over rows by their deviations, whose mean is less than their root mean square.
        let unevenness = count * deviations.dot(&deviations) / deviations.sum().powi(2);
        let mut odds = Vec::from_iter(own.iter().map(|row| split.factor * row.0));
        let typical = (odds.iter().map(|odds| odds.ln_1p()).sum::<f64>() / count).exp_m1();
        let mut number = Self {
            odds_power: 0.0,
            keeps_prediction,
            split,
            usual_odds: [typical, quantile(&mut odds, USUAL).max(typical)],
            prior_variance: ndarray::Array1::from_iter(rows.iter().map(|row| row.value)).var(0.0),
            narrowing: 1.0,
            drift: if let Dependence::Time(times) = &data.dependence { drift(&misses, times) } else { 0.0 },
            within_group,
            mean_error: unevenness.max(1.0) * (1.0 + (group_size - 1.0) * within_group) / count,
            shape,
        };
        let sample = thinned(&Vec::from_iter(0..rows.len()), 4_000);
        let losses = [0.0, 0.5, 1.0].map(|power| {
            number.odds_power = power;
            let loss = |&row: &usize| {
                let cell = number.stretched(cells[row], split.factor * own[row].0);
                -rows[row].weight * number.shape.law(&cell).log_density(rows[row].value)
            };
            // The theory says 1, so anything less must earn its place.
            const PRIOR_NATS: f64 = 2.0;
            (sample.iter().map(loss).sum::<f64>() - PRIOR_NATS * power, power)
        });
        number.odds_power =
            losses.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, power)| power);
        number
    }

    /// `cell` with each normal wider or narrower about its own mean, as its row's `odds` are above or below the typical.
    fn stretched(&self, mut cell: Cell, odds: f64) -> Cell {
        let [typical, highest] = self.usual_odds;
        let factor = ((1.0 + odds.min(highest)) / (1.0 + typical)).powf(self.odds_power / 2.0);
        cell.components.iter_mut().for_each(|part| self.shape.warp.stretch_about_mean(part, factor));
        cell
    }

    /// Each row's prediction alone, which does not depend on its leverage.
    pub(super) fn predictions(&self, said: &[RawNumber], features: &Features) -> Vec<f64> {
        if self.keeps_prediction {
            return said.iter().map(|said| said.mean).collect();
        }
        let cells = self.shape.cells(said, features, self.narrowing);
        cells.iter().map(|cell| self.shape.law(cell).mean_and_variance().0).collect()
    }

    pub(super) fn cells(&self, said: &[RawNumber], features: &Features, doubts: &[f64]) -> Vec<Cell> {
        let mut cells = self.shape.cells(said, features, self.narrowing);
        for ((cell, said), doubt) in cells.iter_mut().zip(said).zip(doubts) {
            let (mean, odds) = (
                self.shape.law(cell).mean_and_variance().0,
                self.split.odds(own_odds(&self.shape, said), said.leverage),
            );
            *cell = self.stretched(*cell, odds);
            let (variance, highest) = (self.shape.law(cell).mean_and_variance().1, self.usual_odds[1]);
            let noise = variance / (1.0 + odds.min(highest));
            let unfamiliar = noise * (odds - highest).max(0.0) + doubt * self.prior_variance;
            let total = self.widen(cell, mean, variance, unfamiliar + self.drift * variance);
            // A bound may cut some of that off.
            let kept = total / (variance * (1.0 + self.drift) + unfamiliar).max(f64::MIN_POSITIVE);
            cell.prediction = if self.keeps_prediction { said.mean } else { mean };
            cell.aleatoric = noise * (1.0 + self.drift) * (total / (variance * (1.0 + self.drift))).min(1.0);
            cell.epistemic = (total - cell.aleatoric).max(0.0);
            cell.unfamiliar = (unfamiliar * kept).min(cell.epistemic);
        }
        cells
    }

    /// Adds `extra` variance to a mixture with this `mean` and `variance`, by giving some of its weight to one wide
    /// normal. Returns the new variance.
    fn widen(&self, cell: &mut Cell, mean: f64, variance: f64, extra: f64) -> f64 {
        if extra <= 0.0 {
            return variance;
        }
        let (weight, support) = (extra / (extra + variance), &self.shape.support);
        let mut wide = Component { weight, location: mean, deviation: (2.0 * variance + extra).sqrt() };
        // A bound would push its mean inward, so it moves outward: by a deviation at most, or nothing would be left.
        let mut moments = Warp(None).moments(&wide, support);
        for _ in 0..4 {
            if (moments.0 - mean).abs() > 1e-3 * variance.sqrt() {
                wide.location = (wide.location - 2.0 * (moments.0 - mean))
                    .clamp(mean - wide.deviation, mean + wide.deviation);
                moments = Warp(None).moments(&wide, support);
            }
        }
        cell.components.iter_mut().for_each(|part| part.weight *= 1.0 - weight);
        (cell.piles, cell.doubt) = (cell.piles.map(|pile| pile * (1.0 - weight)), wide);
        (1.0 - weight) * (variance + weight * (moments.0 - mean).powi(2)) + weight * moments.1
    }
}

/// The model's own epistemic variance, in units of the noise.
fn own_odds(shape: &Shape, said: &RawNumber) -> f64 {
    said.leverage + said.spread / shape.deviation(said).powi(2)
}

/// The correlation of `misses` within groups, and the size of a typical row's group.
fn correlation(misses: &[f64], groups: &[u32]) -> (f64, f64) {
    let mut sums = BTreeMap::<u32, [f64; 2]>::new();
    for (miss, &group) in misses.iter().zip(groups) {
        let [count, sum] = sums.entry(group).or_default();
        (*count, *sum) = (*count + 1.0, *sum + miss);
    }
    let (rows, squares) = (misses.len() as f64, misses.iter().map(|miss| miss * miss).sum::<f64>());
    let pairs = sums.values().map(|[count, _]| count * count).sum::<f64>() - rows;
    let products = sums.values().map(|[_, sum]| sum * sum).sum::<f64>() - squares;
    (
        (products / pairs.max(1.0) / (squares / rows).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0),
        1.0 + pairs / rows,
    )
}

/// Most held-out blocks of a series have data on both sides, which new rows will not. The latest block has not either,
/// so its larger misses show the cost; and their mean is a drift, which is taken to go on as far again.
fn drift(misses: &[f64], times: &[f64]) -> f64 {
    let since = quantile(&mut times.to_vec(), 7.0 / 8.0);
    let latest = ndarray::Array1::from_iter(
        misses.iter().zip(times).filter(|(_, time)| **time >= since).map(|(miss, _)| *miss),
    );
    let growth = latest.abs().mean().unwrap_or(0.0)
        / ndarray::aview1(misses).abs().mean().unwrap_or(0.0).max(f64::MIN_POSITIVE);
    (growth * growth - 1.0).max(0.0) + latest.mean().unwrap_or(0.0).powi(2)
}
