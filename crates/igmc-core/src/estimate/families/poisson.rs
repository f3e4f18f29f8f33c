//! Counts. With A prior events the predictive is negative binomial, and the mean's limit is
//! Gamma(events + A, rows). Plugging in gives Φ(S) = Poisson(mean).

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{math, simd_level};
use rand::RngExt;

use super::{Family, factor_draw, gamma_draw, gamma_draws};
use crate::Result;
use crate::estimate::lanes::{self, CHAINS, STEPS_BEFORE_TAIL, Segment, VECTORS};
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Moments, Population, Prior, Properties, Sample,
    Shortcut, Statistic,
};
use crate::random::Generator;
use crate::special::{Gamma, normal_quantile};

/// Up to this mean a draw by summing probabilities is quick, and a chain stays where exp(−mean) fits an `f32`.
const LARGEST_SUMMED_MEAN: f64 = 30.0;

#[derive(Clone, Copy)]
pub(super) struct Poisson {
    /// With the prior's.
    events: f64,
    rows: f64,
    prior: f64,
}

fn poisson_draw(mean: f64, random: &mut Generator) -> f64 {
    // It refuses only a mean of 0, or one so large that the noise is lost in rounding.
    rand_distr::Poisson::new(mean).map_or(mean, |poisson| random.sample(poisson))
}

impl Poisson {
    pub fn fit(sample: &Sample, settings: &EstimateSettings) -> Result<Self> {
        let is_count = |value: f64| (0.0..=1e12).contains(&value) && value == value as i64 as f64;
        sample.require("whole numbers from 0 to 1e12 for the poisson family", is_count)?;
        Ok(Self {
            events: sample.total() + settings.prior,
            rows: sample.rows() as f64,
            prior: settings.prior,
        })
    }

    /// The predictive's draws are independent given its limit, so H of them sum to one Poisson draw.
    fn predictive(&self, limit: f64, depth: Option<u64>, random: &mut Generator) -> f64 {
        let after = |depth| (self.events + poisson_draw(limit * depth, random)) / (self.rows + depth);
        depth.map(|depth| depth as f64).map_or(limit, after)
    }

    /// The mean of each chain after `depth` plug-in steps.
    fn stepped(&self, depth: u64, batch: &mut Batch<'_>) -> Result<[f64; CHAINS]> {
        let mut events = [self.events; CHAINS];
        lanes::in_segments(batch, self.rows, depth, |segment| {
            if self.events <= LARGEST_SUMMED_MEAN * self.rows {
                let added = dispatch!(simd_level(), simd => count_events(simd, &events, segment));
                return events.iter_mut().zip(added).for_each(|(events, added)| *events += added);
            }
            let mut random = crate::random::stream(segment.seed, "large counts", 0);
            for step in 0..segment.steps {
                let rows = segment.rows + f64::from(step);
                events.iter_mut().for_each(|events| *events += poisson_draw(*events / rows, &mut random));
            }
        })?;
        Ok(events.map(|events| events / (self.rows + depth as f64)))
    }

    fn run(&self, depth: Option<u64>, batch: &mut Batch<'_>) -> Result<()> {
        let means = match depth {
            _ if self.prior > 0.0 => gamma_draws(self.events, &mut batch.random)
                .map(|events| self.predictive(events / self.rows, depth, &mut batch.random)),
            Some(depth) => self.stepped(depth, batch)?,
            None => {
                let share = lanes::tail_share(self.rows + STEPS_BEFORE_TAIL as f64);
                let means = self.stepped(STEPS_BEFORE_TAIL, batch)?;
                means.map(
                    |mean| if mean > 0.0 { mean * factor_draw(share / mean, &mut batch.random) } else { 0.0 },
                )
            }
        };
        means[..batch.chains].iter().try_for_each(|&mean| batch.record(&Counts(mean)))
    }
}

/// The events that each chain adds over a segment, drawn by inverting the CDF.
#[simd]
fn count_events<S: Simd>(simd: S, events: &[f64; CHAINS], segment: Segment) -> [f64; CHAINS] {
    let (mut noise, events) = (lanes::generators(simd, segment.seed), lanes::pack(simd, events));
    let mut added = [f32x16::splat(simd, 0.0); VECTORS];
    for step in 0..segment.steps {
        let share = (segment.rows + f64::from(step)).recip() as f32;
        for vector in 0..VECTORS {
            let (mean, uniform) = ((events[vector] + added[vector]) * share, noise[vector].uniform());
            let mut term = math::exp(-mean);
            let mut below = term;
            for count in 1u16.. {
                term *= mean * f32::from(count).recip();
                // Rounding can stall the sum just short of the largest uniform draw.
                let goes_on = below.simd_lt(uniform.min(below + term));
                if goes_on.all_false() {
                    break;
                }
                added[vector] = goes_on.select(added[vector] + 1.0, added[vector]);
                below += term;
            }
        }
    }
    lanes::unpack(added)
}

impl Approach for Poisson {
    fn name(&self) -> String {
        Family::Poisson.to_string()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(*self))
    }

    fn properties(&self) -> Properties {
        Properties {
            prior: Prior { count: 0.0, total: self.prior },
            conjugate: (self.events > 0.0)
                .then_some(Conjugate::Gamma { shape: self.events, rate: self.rows }),
            ..Properties::closed_form()
        }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        let applies = depth.is_none() || matches!(statistic, Statistic::Mean);
        applies.then(|| Box::new(move |batch: &mut Batch<'_>| self.run(depth, batch)) as _)
    }
}

impl Chain for Poisson {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let events = if self.prior > 0.0 { gamma_draw(self.events, random) } else { self.events };
        observation[0] = poisson_draw(events / self.rows, random);
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        self.events += observation[0];
        self.rows += 1.0;
        Ok(())
    }
}

/// The Poisson distribution with this mean.
struct Counts(f64);

impl Population for Counts {
    fn moments(&self) -> Moments {
        Moments { mean: self.0, variance: self.0 }
    }

    fn quantile(&self, probability: f64) -> f64 {
        let reaches = |count: f64| 1.0 - Gamma::new(count + 1.0).cdf(self.0) >= probability;
        // The Cornish–Fisher expansion starts within a step or two.
        let score = normal_quantile(probability);
        let mut count = (self.0 + score * self.0.sqrt() + (score * score - 1.0) / 6.0).round().max(0.0);
        while count > 0.0 && reaches(count - 1.0) {
            count -= 1.0;
        }
        while !reaches(count) {
            count += 1.0;
        }
        count
    }
}
