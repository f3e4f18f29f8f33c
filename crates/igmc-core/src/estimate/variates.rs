//! Gamma and binomial draws for posteriors that are little else, where the general samplers would take the time.

use igmc_nn::Noise;
use rand::RngExt;
use rand_distr::{Binomial, Gamma};

use super::lanes::CHAINS;
use crate::random::Generator;

/// A draw from Gamma(`shape`, 1). A shape of 0 gives 0.
pub(super) fn gamma_draw(shape: f64, random: &mut Generator) -> f64 {
    Gamma::new(shape, 1.0).map_or(0.0, |gamma| random.sample(gamma))
}

/// One such draw for each chain of a batch, by Marsaglia and Tsang (2000) on noise that is drawn in bulk.
///
/// With d = shape − ⅓ and t = x / 3√d for a normal x, the draw d(1 + t)³ is kept with probability exp(−3d r),
/// where r = t − t²/2 + t³/3 − ln(1 + t). As r ≤ t⁴ / 4 min(1, 1 + t), few draws need the logarithm.
pub(super) fn gamma_draws(shape: f64, random: &mut Generator) -> [f64; CHAINS] {
    if shape < 1.0 {
        return std::array::from_fn(|_| gamma_draw(shape, random));
    }
    let (mut noise, mut normals, mut uniforms) = (Noise::new(random.random()), [0.0; CHAINS], [0.0; CHAINS]);
    noise.fill_normal(&mut normals);
    noise.fill_uniform(&mut uniforms);
    let d = shape - 1.0 / 3.0;
    let scale = (9.0 * d).sqrt().recip();
    let mut draws = normals.map(|normal| d * (1.0 + scale * f64::from(normal)).powi(3));
    for ((draw, normal), uniform) in draws.iter_mut().zip(normals).zip(uniforms) {
        let (t, uniform) = (scale * f64::from(normal), f64::from(uniform));
        let kept = 0.75 * d * t.powi(4) < (1.0 - uniform) * (1.0 + t.min(0.0))
            || t > -1.0 && uniform.ln() < 3.0 * d * (t.ln_1p() - t + t * t / 2.0 - t.powi(3) / 3.0);
        if !kept {
            *draw = gamma_draw(shape, random);
        }
    }
    draws
}

/// Binomial draws whose trials and probability change every time, by Hörmann's BTRS (1993), which has little to
/// set up.
pub(super) struct Binomials {
    /// ln k!, from k = 0.
    ln_factorials: Vec<f64>,
}

impl Binomials {
    /// A sampler that is fastest for up to `trials` trials.
    pub fn new(trials: u64) -> Self {
        const LONGEST_TABLE: u64 = 1 << 14;
        let mut sum = 0.0;
        let add = |count: u64| {
            sum += (count.max(1) as f64).ln();
            sum
        };
        Self { ln_factorials: (0..=trials.min(LONGEST_TABLE)).map(add).collect() }
    }

    /// A draw for each chain. All are set up first, so that their roots and divisions overlap.
    pub fn draws(
        &self,
        trials: &[u64; CHAINS],
        chances: &[f64; CHAINS],
        random: &mut Generator,
    ) -> [u64; CHAINS] {
        let tries: [Try; CHAINS] =
            std::array::from_fn(|chain| Try::new(trials[chain], chances[chain], random));
        std::array::from_fn(|chain| {
            let (trials, chance, mut current) = (trials[chain], chances[chain], tries[chain]);
            if trials >= self.ln_factorials.len() as u64 || current.n * current.p < 10.0 || chance.is_nan() {
                return Binomial::new(trials, chance).map_or(0, |binomial| random.sample(binomial));
            }
            while !current.is_sure && !self.keeps(&current) {
                current = Try::new(trials, chance, random);
            }
            let rarer = u64::from(current.point as u32);
            if current.p == chance { rarer } else { trials - rarer }
        })
    }

    fn keeps(&self, &Try { n, p, point, height, .. }: &Try) -> bool {
        if !(0.0..n + 1.0).contains(&point) {
            return false;
        }
        let (count, mode) = (point as u32, ((n + 1.0) * p) as u32);
        let ln_ways = |count: u32| {
            -self.ln_factorials[count as usize] - self.ln_factorials[(n as u32 - count) as usize]
        };
        let ln_odds = (f64::from(count) - f64::from(mode)) * (p / (1.0 - p)).ln();
        height.ln() <= ln_ways(count) - ln_ways(mode) + ln_odds
    }
}

/// A point under the hat that covers the binomial distribution of the rarer outcome.
#[derive(Clone, Copy)]
struct Try {
    n: f64,
    p: f64,
    point: f64,
    /// Relative to the probability of the mode.
    height: f64,
    /// It lies in the box that fits under every such distribution.
    is_sure: bool,
}

impl Try {
    #[inline(always)]
    fn new(trials: u64, chance: f64, random: &mut Generator) -> Self {
        let (n, p) = (trials as i64 as f64, chance.min(1.0 - chance));
        let deviation = (n * p * (1.0 - p)).sqrt();
        let b = 1.15 + 2.53 * deviation;
        let a = -0.0873 + 0.0248 * b + 0.01 * p;
        let (u, v) = (random.random::<f64>() - 0.5, random.random::<f64>());
        let edge = 0.5 - u.abs();
        Self {
            n,
            p,
            point: (2.0 * a / edge + b) * u + n * p + 0.5,
            height: v * (2.83 * b + 5.1) * deviation * edge * edge / (b * (a + b * edge * edge)),
            is_sure: (edge >= 0.07) & (v * b <= 0.92 * b - 4.2),
        }
    }
}
