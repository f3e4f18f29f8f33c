//! Bell-shaped values. Under the prior 1/σ² the predictive is Student's t, and the mean's limit is the t
//! distribution of the textbook interval. Plugging in gives Φ(S) = Normal(mean, variance).

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Family, chi_squared_draw, factor_draw, gamma_draws};
use crate::Result;
use crate::estimate::lanes::{self, CHAINS, STEPS_BEFORE_TAIL, Segment, VECTORS};
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Moments, Population, Properties, Sample, Shortcut,
    Statistic,
};
use crate::random::Generator;
use crate::special::normal_quantile;

#[derive(Clone, Copy)]
pub(super) struct Normal {
    moments: Moments,
    rows: f64,
    plug_in: bool,
}

fn normal_draw(mean: f64, variance: f64, random: &mut Generator) -> f64 {
    mean + variance.sqrt() * random.sample::<f64, _>(StandardNormal)
}

impl Normal {
    pub fn fit(sample: &Sample, settings: &EstimateSettings) -> Result<Self> {
        sample.require_spread("normal", 2)?;
        Ok(Self { moments: sample.moments()[0], rows: sample.rows() as f64, plug_in: settings.plugs_in() })
    }

    /// The limit under the predictive: σ² and then μ from their posterior, given a draw from χ²(rows − 1).
    fn limit(&self, chi_squared: f64, random: &mut Generator) -> Moments {
        let variance = self.rows * self.moments.variance / chi_squared;
        Moments { mean: normal_draw(self.moments.mean, variance / self.rows, random), variance }
    }

    /// The sample's moments once `count` values with the moments `added` have joined it.
    fn joined(&self, added: Moments, count: f64) -> Moments {
        let (share, gap) = (count / (self.rows + count), added.mean - self.moments.mean);
        Moments {
            mean: self.moments.mean + share * gap,
            variance: (1.0 - share) * (self.moments.variance + share * gap * gap) + share * added.variance,
        }
    }

    /// The predictive's draws are independent given its limit, so H of them need only their own moments.
    fn predictive(&self, chi_squared: f64, depth: Option<u64>, random: &mut Generator) -> Moments {
        let limit = self.limit(chi_squared, random);
        depth.map(|depth| depth as f64).map_or(limit, |depth| {
            let mean = normal_draw(limit.mean, limit.variance / depth, random);
            let variance = limit.variance * chi_squared_draw(depth - 1.0, random) / depth;
            self.joined(Moments { mean, variance }, depth)
        })
    }

    /// The moments of each chain after `depth` plug-in steps.
    fn stepped(&self, depth: u64, batch: &mut Batch<'_>) -> Result<[Moments; CHAINS]> {
        let mut chains = [self.moments; CHAINS];
        lanes::in_segments(batch, self.rows, depth, |segment| {
            let [shifts, growths] = dispatch!(simd_level(), simd => wander(simd, segment));
            for ((chain, shift), growth) in chains.iter_mut().zip(shifts).zip(growths) {
                chain.mean += shift * chain.variance.sqrt();
                chain.variance *= (1.0 + growth) * segment.rows / segment.end();
            }
        })?;
        Ok(chains)
    }

    fn run(&self, depth: Option<u64>, batch: &mut Batch<'_>) -> Result<()> {
        let chains = match depth {
            _ if !self.plug_in => gamma_draws((self.rows - 1.0) / 2.0, &mut batch.random)
                .map(|half| self.predictive(2.0 * half, depth, &mut batch.random)),
            Some(depth) => self.stepped(depth, batch)?,
            None => {
                let share = lanes::tail_share(self.rows + STEPS_BEFORE_TAIL as f64);
                self.stepped(STEPS_BEFORE_TAIL, batch)?.map(|Moments { mean, variance }| Moments {
                    mean: normal_draw(mean, variance * share, &mut batch.random),
                    // Each step also shrinks the variance by 1 − 1/k² on average.
                    variance: variance * (-share).exp() * factor_draw(2.0 * share, &mut batch.random),
                })
            }
        };
        chains[..batch.chains].iter().try_for_each(|&moments| batch.record(&Bell(moments)))
    }
}

/// For chains that start with variance 1: how far the mean moves, and the sum of squares' relative growth.
///
/// A step with the score z adds σz/(n + 1) to the mean, and multiplies the sum of squares by 1 + z²/(n + 1).
#[simd]
fn wander<S: Simd>(simd: S, segment: Segment) -> [[f64; CHAINS]; 2] {
    let mut noise = lanes::generators(simd, segment.seed);
    let [mut shifts, mut growths] = [[f32x16::splat(simd, 0.0); VECTORS]; 2];
    for step in 0..segment.steps {
        let rows = segment.rows + f64::from(step);
        let (share, per_square) = ((rows + 1.0).recip() as f32, (segment.rows / rows) as f32);
        for pair in 0..VECTORS / 2 {
            for (half, score) in noise[pair].normal_pair().into_iter().enumerate() {
                let (shift, growth) = (&mut shifts[2 * pair + half], &mut growths[2 * pair + half]);
                let (squares, step) = (*growth + 1.0, score * share);
                *shift = (squares * per_square).sqrt().mul_add(step, *shift);
                *growth = (step * score).mul_add(squares, *growth);
            }
        }
    }
    [lanes::unpack(shifts), lanes::unpack(growths)]
}

impl Approach for Normal {
    fn name(&self) -> String {
        Family::Normal.to_string()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(*self))
    }

    fn properties(&self) -> Properties {
        let (dof, location) = (self.rows - 1.0, self.moments.mean);
        let conjugate = Conjugate::StudentT { dof, location, scale: (self.moments.variance / dof).sqrt() };
        Properties { conjugate: Some(conjugate), ..Properties::closed_form() }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        let applies = depth.is_none() || statistic.is_moment();
        applies.then(|| Box::new(move |batch: &mut Batch<'_>| self.run(depth, batch)) as _)
    }
}

impl Chain for Normal {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let model = if self.plug_in {
            self.moments
        } else {
            self.limit(chi_squared_draw(self.rows - 1.0, random), random)
        };
        observation[0] = normal_draw(model.mean, model.variance, random);
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        self.moments = self.joined(Moments { mean: observation[0], variance: 0.0 }, 1.0);
        self.rows += 1.0;
        Ok(())
    }
}

/// The normal distribution with these moments.
struct Bell(Moments);

impl Population for Bell {
    fn moments(&self) -> Moments {
        self.0
    }

    fn quantile(&self, probability: f64) -> f64 {
        self.0.mean + self.0.variance.sqrt() * normal_quantile(probability)
    }
}
