//! Φ(S) = Bernoulli((successes + A) / (rows + 2A)): Pólya's urn, whose limit is a Beta distribution.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;
use rand::RngExt;

use super::Family;
use crate::estimate::lanes::{self, CHAINS, Segment, VECTORS};
use crate::estimate::variates::gamma_draws;
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Moments, Population, Prior, Properties, Range,
    Sample, Shortcut, Statistic,
};
use crate::random::Generator;
use crate::{Error, Result};

/// The urn. Its counts include the prior's.
#[derive(Clone, Copy)]
pub(super) struct Bernoulli {
    successes: f64,
    failures: f64,
    prior: Prior,
}

impl Bernoulli {
    pub fn fit(sample: &Sample, settings: &EstimateSettings) -> Result<Self> {
        sample.require("0 or 1 for the bernoulli family", |value| value == 0.0 || value == 1.0)?;
        let (successes, rows) = (sample.total(), sample.rows() as f64);
        if successes > rows {
            return Err(Error::Data(format!(
                "{successes}/{rows} has more successes than trials; to count events use the poisson family"
            )));
        }
        let prior = Prior { count: 2.0 * settings.prior, total: settings.prior };
        Ok(Self { successes: successes + settings.prior, failures: rows - successes + settings.prior, prior })
    }

    fn limit(&self, batch: &mut Batch<'_>) -> Result<()> {
        let [successes, failures] =
            [self.successes, self.failures].map(|count| gamma_draws(count, &mut batch.random));
        // One of the shapes is at least 1, so the sum cannot underflow.
        (0..batch.chains)
            .try_for_each(|at| batch.record(&Coin(successes[at] / (successes[at] + failures[at]))))
    }

    fn stepped(&self, depth: u64, batch: &mut Batch<'_>) -> Result<()> {
        // Floats are dense near 0 and not near 1, so count the rarer outcome.
        let (rarer, size) = (self.successes.min(self.failures), self.successes + self.failures);
        let mut counts = [rarer; CHAINS];
        lanes::in_segments(batch, size, depth, |segment| {
            let added = dispatch!(simd_level(), simd => draw_from_urns(simd, &counts, segment));
            counts.iter_mut().zip(added).for_each(|(count, added)| *count += added);
        })?;
        let size = size + depth as f64;
        let successes = |count: f64| if rarer == self.successes { count } else { size - count };
        counts[..batch.chains].iter().try_for_each(|&count| batch.record(&Coin(successes(count) / size)))
    }
}

/// How many of a segment's draws are of the colour that each urn holds `counts` of.
#[simd]
fn draw_from_urns<S: Simd>(simd: S, counts: &[f64; CHAINS], segment: Segment) -> [f64; CHAINS] {
    const PER_WORD: f32 = 1.0 / lanes::WORDS;
    let (mut noise, counts) = (lanes::generators(simd, segment.seed), lanes::pack(simd, counts));
    let mut added = [f32x16::splat(simd, 0.0); VECTORS];
    let (first, mut taken) = (segment.rows as f32 * PER_WORD, f32x16::splat(simd, 0.0));
    for _ in 0..segment.steps {
        let size = taken + first;
        taken += PER_WORD;
        for vector in 0..VECTORS {
            // u < (count + added) / size, without the division and with all 32 bits of u.
            let ball = noise[vector].word().to_float::<f32x16<S>>().mul_sub(size, counts[vector]);
            added[vector] = ball.simd_lt(added[vector]).select(added[vector] + 1.0, added[vector]);
        }
    }
    lanes::unpack(added)
}

impl Approach for Bernoulli {
    fn name(&self) -> String {
        Family::Bernoulli.to_string()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(*self))
    }

    fn properties(&self) -> Properties {
        let (a, b) = (self.successes, self.failures);
        Properties {
            support: Some(Range { low: 0.0, high: 1.0 }),
            known_support: true,
            prior: self.prior,
            conjugate: (a > 0.0 && b > 0.0).then_some(Conjugate::Beta { a, b }),
            ..Properties::closed_form()
        }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        match (depth, statistic) {
            (None, _) => Some(Box::new(|batch| self.limit(batch))),
            (Some(_), Statistic::Function(_)) => None,
            (Some(depth), _) => Some(Box::new(move |batch| self.stepped(depth, batch))),
        }
    }
}

impl Chain for Bernoulli {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        observation[0] =
            f64::from(random.random::<f64>() * (self.successes + self.failures) < self.successes);
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        self.successes += observation[0];
        self.failures += 1.0 - observation[0];
        Ok(())
    }
}

/// The Bernoulli distribution with this probability.
pub(super) struct Coin(pub f64);

impl Population for Coin {
    fn moments(&self) -> Moments {
        Moments { mean: self.0, variance: self.0 * (1.0 - self.0) }
    }

    fn quantile(&self, probability: f64) -> f64 {
        f64::from(probability > 1.0 - self.0)
    }
}
