//! Waiting times. Under the prior 1/rate the predictive is Lomax(rows, sum), and the mean's limit is
//! inverse gamma. The paper's Φ(S) = Exponential(1 / mean) has a narrower limit with no closed form.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;
use rand::RngExt;
use rand_distr::Exp1;

use super::{Family, factor_draw, gamma_draws};
use crate::estimate::lanes::{self, CHAINS, STEPS_BEFORE_TAIL, Segment, VECTORS};
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Moments, Population, Prior, Properties, Sample,
    Shortcut, Statistic,
};
use crate::random::Generator;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Exponential {
    total: f64,
    rows: f64,
    plug_in: bool,
}

impl Exponential {
    pub fn fit(sample: &Sample, settings: &EstimateSettings) -> Result<Self> {
        sample.require("0 or more for the exponential family", |value| value >= 0.0)?;
        if sample.total() == 0.0 {
            return Err(Error::Data(format!(
                "{}; the exponential family needs a positive value",
                sample.all_alike(0)
            )));
        }
        Ok(Self { total: sample.total(), rows: sample.rows() as f64, plug_in: settings.plugs_in() })
    }

    /// The model's mean in each chain after `depth` steps.
    fn stepped(&self, depth: u64, batch: &mut Batch<'_>) -> Result<[f64; CHAINS]> {
        let (mut factors, end) = ([1.0; CHAINS], self.rows + depth as f64);
        lanes::in_segments(batch, self.rows, depth, |segment| {
            let changes = if self.plug_in {
                dispatch!(simd_level(), simd => grow::<_, true>(simd, segment)).map(|change| 1.0 + change)
            } else {
                dispatch!(simd_level(), simd => grow::<_, false>(simd, segment)).map(f64::exp)
            };
            factors.iter_mut().zip(changes).for_each(|(factor, change)| *factor *= change);
        })?;
        let scale = self.total / if self.plug_in { self.rows } else { end - 1.0 };
        Ok(factors.map(|factor| factor * scale))
    }

    fn run(&self, depth: Option<u64>, batch: &mut Batch<'_>) -> Result<()> {
        let means = match (depth, self.plug_in) {
            (Some(depth), _) => self.stepped(depth, batch)?,
            (None, false) => gamma_draws(self.rows, &mut batch.random).map(|rate| self.total / rate),
            (None, true) => {
                // The tail is a product whose variance is ∏(1 + 1/k²) − 1.
                let variance = lanes::tail_share(self.rows + STEPS_BEFORE_TAIL as f64).exp_m1();
                self.stepped(STEPS_BEFORE_TAIL, batch)?
                    .map(|mean| mean * factor_draw(variance, &mut batch.random))
            }
        };
        means[..batch.chains].iter().try_for_each(|&mean| batch.record(&Waiting(mean)))
    }
}

/// With E a unit exponential, a plug-in step multiplies the mean by 1 + (E − 1)/(n + 1), and this gives the
/// product less 1. A Lomax step multiplies the sum by exp(E/n), and this gives the product's logarithm.
#[simd]
fn grow<S: Simd, const PLUG_IN: bool>(simd: S, segment: Segment) -> [f64; CHAINS] {
    let mut noise = lanes::generators(simd, segment.seed);
    let mut changes = [f32x16::splat(simd, 0.0); VECTORS];
    let (first, mut taken) = (segment.rows as f32 + f32::from(PLUG_IN), f32x16::splat(simd, 0.0));
    for _ in 0..segment.steps {
        let share = (taken + first).recip();
        taken += 1.0;
        for (vector, change) in changes.iter_mut().enumerate() {
            // Two generators leave enough registers for the logarithm's constants.
            let draw = lanes::exponential(&mut noise[vector % 2]);
            *change = if PLUG_IN {
                let step = draw.mul_sub(share, share);
                change.mul_add(step, *change + step)
            } else {
                draw.mul_add(share, *change)
            };
        }
    }
    lanes::unpack(changes)
}

impl Approach for Exponential {
    fn name(&self) -> String {
        Family::Exponential.to_string()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(*self))
    }

    fn properties(&self) -> Properties {
        Properties {
            // The Lomax mean is sum / (rows − 1).
            prior: Prior { count: if self.plug_in { 0.0 } else { -1.0 }, total: 0.0 },
            conjugate: Some(Conjugate::InverseGamma { shape: self.rows, scale: self.total }),
            ..Properties::closed_form()
        }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        let applies = depth.is_none() || matches!(statistic, Statistic::Mean);
        applies.then(|| Box::new(move |batch: &mut Batch<'_>| self.run(depth, batch)) as _)
    }
}

impl Chain for Exponential {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let share = random.sample::<f64, _>(Exp1) / self.rows;
        observation[0] = self.total * if self.plug_in { share } else { share.exp_m1() };
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        self.total += observation[0];
        self.rows += 1.0;
        Ok(())
    }
}

/// The exponential distribution with this mean.
struct Waiting(f64);

impl Population for Waiting {
    fn moments(&self) -> Moments {
        Moments { mean: self.0, variance: self.0 * self.0 }
    }

    fn quantile(&self, probability: f64) -> f64 {
        -self.0 * (-probability).ln_1p()
    }
}
