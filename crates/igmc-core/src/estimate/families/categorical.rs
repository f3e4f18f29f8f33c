//! Φ(S) draws each outcome in proportion to its count plus A: an urn whose limit is a Dirichlet distribution.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;
use rand::RngExt;
use rand_distr::Binomial;

use super::bernoulli::Coin;
use super::{Family, gamma_draw};
use crate::estimate::lanes::{self, CHAINS, Segment, VECTORS};
use crate::estimate::population::Weighted;
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Population, Prior, Properties, Range, Sample,
    Shortcut, Statistic,
};
use crate::random::Generator;
use crate::{Error, Result};

const MOST_OUTCOMES: usize = 1000;

#[derive(Clone)]
pub(super) struct Categorical {
    /// Each outcome's value. For labels it is 1 at the positive one and otherwise 0.
    values: Vec<f64>,
    /// Each outcome's count, with the prior's.
    counts: Vec<f64>,
    size: f64,
    prior: f64,
    /// For labels, which is positive.
    positive: Option<usize>,
}

impl Categorical {
    pub fn fit(sample: &Sample, settings: &EstimateSettings) -> Result<Self> {
        let positive = (!sample.categories().is_empty()).then_some(sample.positive());
        let (values, counts): (Vec<f64>, Vec<f64>) = if positive.is_some() {
            let labels = sample.categories().iter().enumerate();
            labels.map(|(label, &(_, count))| (f64::from(Some(label) == positive), count as f64)).unzip()
        } else {
            let mut sorted = sample.values_for("the categorical family")?.to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).unzip()
        };
        match values.len() {
            1 => Err(Error::Data(format!(
                "{}, and the categorical family knows only the outcomes that it has seen; use the bernoulli family",
                sample.all_alike("the same")
            ))),
            outcomes if outcomes > MOST_OUTCOMES => Err(Error::Limit(format!(
                "there are {outcomes} distinct values, and the categorical family takes {MOST_OUTCOMES}; use \
                 bootstrap for numbers, or bernoulli for the share of one label"
            ))),
            _ => {
                let counts: Vec<_> = counts.iter().map(|count| count + settings.prior).collect();
                Ok(Self { size: counts.iter().sum(), values, counts, prior: settings.prior, positive })
            }
        }
    }

    /// The urn's contents at the end of a chain, up to a factor.
    ///
    /// Its draws are independent given its limit, so H steps are one multinomial draw.
    fn finish(&self, depth: Option<u64>, random: &mut Generator, weights: &mut [f64]) {
        weights.iter_mut().zip(&self.counts).for_each(|(weight, &count)| *weight = gamma_draw(count, random));
        let Some(mut left) = depth else { return };
        let mut unassigned: f64 = weights.iter().sum();
        let last = weights.iter().rposition(|&weight| weight > 0.0);
        for (outcome, (weight, count)) in weights.iter_mut().zip(&self.counts).enumerate() {
            let share = if Some(outcome) == last { 1.0 } else { *weight / unassigned.max(*weight) };
            let drawn = Binomial::new(left, share).map_or(0, |binomial| random.sample(binomial));
            (left, unassigned) = (left - drawn, unassigned - *weight);
            *weight = count + drawn as f64;
        }
    }

    /// For each outcome, each chain's draws of it or an earlier one, where taking the steps is the faster way.
    fn stepped(&self, depth: u64, seed: u64) -> Option<Vec<[f64; CHAINS]>> {
        const MOST_STEPS: u64 = 4000;
        /// Counts up to this keep their fractions in an `f32`.
        const MOST_BALLS: f64 = 1e5;
        (depth <= MOST_STEPS && self.size <= MOST_BALLS).then(|| {
            let segment = Segment { rows: self.size, steps: depth as u32, seed };
            dispatch!(simd_level(), simd => draw_from_urns(simd, &self.counts, segment))
        })
    }

    fn run(&self, depth: Option<u64>, batch: &mut Batch<'_>) -> Result<()> {
        let mut weights = vec![0.0; self.counts.len()];
        let stepped = depth.and_then(|depth| self.stepped(depth, batch.random.random()));
        for chain in 0..batch.chains {
            match &stepped {
                Some(drawn) => {
                    let mut before = 0.0;
                    for ((weight, count), up_to) in weights.iter_mut().zip(&self.counts).zip(drawn) {
                        (*weight, before) = (count + (up_to[chain] - before), up_to[chain]);
                    }
                }
                None => self.finish(depth, &mut batch.random, &mut weights),
            }
            match self.positive {
                Some(positive) => {
                    let total: f64 = weights.iter().sum();
                    batch.outcomes.statistics.extend(weights.iter().map(|weight| weight / total));
                    batch.outcomes.moments.push(Coin(weights[positive] / total).moments());
                }
                None => batch.record_weighted(&Weighted {
                    values: &self.values,
                    columns: 1,
                    weights: Some(&weights),
                })?,
            }
        }
        Ok(())
    }
}

#[simd]
fn draw_from_urns<S: Simd>(simd: S, counts: &[f64], segment: Segment) -> Vec<[f64; CHAINS]> {
    // Balls lie in the order of their outcomes, so a draw moves up every boundary beyond it.
    let (mut noise, mut starts) = (lanes::generators(simd, segment.seed), Vec::new());
    counts[..counts.len() - 1]
        .iter()
        .for_each(|count| starts.push(starts.last().unwrap_or(&0.0) + *count as f32));
    let mut boundaries: Vec<_> = starts.iter().map(|&start| [f32x16::splat(simd, start); VECTORS]).collect();
    for step in 0..segment.steps {
        let per_word = (segment.rows as f32 + step as f32) / lanes::WORDS;
        let mut balls = [f32x16::splat(simd, per_word); VECTORS];
        for vector in 0..VECTORS {
            balls[vector] *= noise[vector].word().to_float::<f32x16<S>>();
        }
        for boundary in &mut boundaries {
            for (boundary, ball) in boundary.iter_mut().zip(balls) {
                *boundary = ball.simd_lt(*boundary).select(*boundary + 1.0, *boundary);
            }
        }
    }
    let moved = |(end, start)| lanes::unpack(end).map(|end| (end - f64::from(start)).round());
    boundaries.into_iter().zip(starts).map(moved).chain([[f64::from(segment.steps); CHAINS]]).collect()
}

impl Approach for Categorical {
    fn name(&self) -> String {
        Family::Categorical.to_string()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(self.clone()))
    }

    fn properties(&self) -> Properties {
        let ends = (self.values[0], self.values[self.values.len() - 1]);
        let share = self.positive.map(|positive| (self.counts[positive], self.size - self.counts[positive]));
        Properties {
            support: Some(Range::from(self.positive.map_or(ends, |_| (0.0, 1.0)))),
            known_support: self.positive.is_some(),
            prior: Prior {
                count: self.prior * self.values.len() as f64,
                total: self.prior * self.values.iter().sum::<f64>(),
            },
            conjugate: share.filter(|&(a, b)| a > 0.0 && b > 0.0).map(|(a, b)| Conjugate::Beta { a, b }),
            ..Properties::closed_form()
        }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        let needs_rows = depth.is_some() && matches!(statistic, Statistic::Function(_));
        (!needs_rows).then(|| Box::new(move |batch: &mut Batch<'_>| self.run(depth, batch)) as _)
    }
}

impl Chain for Categorical {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let mut ball = random.random::<f64>() * self.size;
        let reached = self.counts.iter().position(|count| {
            ball -= count;
            ball < 0.0
        });
        observation[0] = self.values[reached.unwrap_or(self.values.len() - 1)];
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        let outcome = self.values.iter().position(|&value| value == observation[0]);
        self.counts[outcome
            .ok_or_else(|| Error::Data(format!("{} is not one of the outcomes", observation[0])))?] += 1.0;
        self.size += 1.0;
        Ok(())
    }
}
