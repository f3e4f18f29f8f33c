//! The urn over one column: its steps, and its limit without a weight for every row.

use fearless_simd::{dispatch, f32x16, f64x8, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{Noise, simd_level};
use rand::RngExt;
use rand_distr::{Binomial, StandardNormal};

use super::gamma_draw;
use crate::estimate::lanes::{self, CHAINS, LANES, VECTORS};
use crate::estimate::steps::Sums;
use crate::estimate::{Moments, Sample};
use crate::random::Generator;

/// How many values at each end of a large sample keep a weight of their own. No other value can then hold
/// more than 1/512 of the variance, so the central limit theorem serves for the rest.
const ENDS: usize = 512;

/// The most balls that [`fill`] picks among with 32 random bits, which favours none by more than 1 in 4,096.
pub(super) const MOST_BALLS: u64 = 1 << 20;

pub(super) struct Urn {
    /// In order if quantiles are wanted, and otherwise with only the ends set apart.
    sorted: Vec<f64>,
    data: Moments,
    /// The standard scores that get a weight each.
    singles: Vec<f32>,
    middle: Option<Middle>,
}

/// The scores z between the ends of a large sample, as the moments of (z, z²).
struct Middle {
    count: f64,
    first: Moments,
    /// The mean of z², and the variance that z leaves unexplained.
    second: Moments,
    /// The slope of z² on z.
    slope: f64,
}

impl Middle {
    fn new(scores: impl ExactSizeIterator<Item = f64> + Clone) -> Self {
        let count = scores.len() as f64;
        let first = Moments::of(scores.clone().map(|z| (z, 1.0)));
        let covariance =
            scores.clone().map(|z| (z - first.mean) * (z * z - first.mean * first.mean)).sum::<f64>() / count;
        let slope = if first.variance > 0.0 { covariance / first.variance } else { 0.0 };
        let second = Moments::of(scores.map(|z| (z * z - slope * (z - first.mean), 1.0)));
        Self { count, first, second, slope }
    }

    /// Their total weight, and their weighted sums of z and z².
    fn draw(&self, random: &mut Generator) -> [f64; 3] {
        let mut error =
            |variance: f64| (variance / (self.count + 1.0)).sqrt() * random.sample::<f64, _>(StandardNormal);
        let shift = error(self.first.variance);
        let square = self.second.mean + self.slope * shift + error(self.second.variance);
        let weight = gamma_draw(self.count, random);
        [weight, weight * (self.first.mean + shift), weight * square]
    }
}

impl Urn {
    pub fn new(sample: &Sample, for_quantiles: bool) -> Self {
        let (mut sorted, data) = (sample.values().to_vec(), sample.moments()[0]);
        let per_deviation = data.variance.sqrt().recip();
        let score = |value: &f64| (value - data.mean) * per_deviation;
        let middle = if sorted.len() > 4 * ENDS { ENDS..sorted.len() - ENDS } else { 0..0 };
        if for_quantiles || middle.is_empty() {
            sorted.sort_unstable_by(f64::total_cmp);
        } else {
            sorted
                .select_nth_unstable_by(middle.end, f64::total_cmp)
                .0
                .select_nth_unstable_by(ENDS, f64::total_cmp);
        }
        let singles = sorted[..middle.start]
            .iter()
            .chain(&sorted[middle.end..])
            .map(|value| score(value) as f32)
            .collect();
        let middle = (!middle.is_empty()).then(|| Middle::new(sorted[middle].iter().map(score)));
        Self { sorted, data, singles, middle }
    }

    /// The moments of the limit, in each of a batch's chains.
    pub fn moments(&self, random: &mut Generator) -> [Moments; CHAINS] {
        let seed = random.random();
        let singles = dispatch!(simd_level(), simd => weighted_sums(simd, &self.singles, seed));
        std::array::from_fn(|chain| {
            let middle = self.middle.as_ref().map_or([0.0; 3], |middle| middle.draw(random));
            let [weight, first, second] = [0, 1, 2].map(|power| singles[power][chain] + middle[power]);
            let mean = first / weight;
            Moments {
                mean: self.data.mean + mean * self.data.variance.sqrt(),
                variance: (second / weight - mean * mean).max(0.0) * self.data.variance,
            }
        })
    }

    /// A quantile of the limit. Cumulative Dirichlet weights are M − 1 sorted uniform draws, so the
    /// quantile's rank is the number of those below `share`.
    pub fn quantile(&self, share: f64, random: &mut Generator) -> f64 {
        let rank = Binomial::new(self.sorted.len() as u64 - 1, share).expect("settings check the share");
        self.sorted[random.sample(rank) as usize]
    }
}

/// Σw, Σwz and Σwz² in each chain, with unit exponential weights w.
#[simd]
fn weighted_sums<S: Simd>(simd: S, scores: &[f32], seed: u64) -> [[f64; CHAINS]; 3] {
    let mut noise = lanes::generators(simd, seed);
    let [mut weights, mut firsts, mut seconds] = [[f32x16::splat(simd, 0.0); VECTORS]; 3];
    for &score in scores {
        for vector in 0..VECTORS {
            let weight = lanes::exponential(&mut noise[vector]);
            weights[vector] += weight;
            firsts[vector] = weight.mul_add(score, firsts[vector]);
            seconds[vector] = weight.mul_add(score * score, seconds[vector]);
        }
    }
    [lanes::unpack(weights), lanes::unpack(firsts), lanes::unpack(seconds)]
}

/// Makes each ball after the first `observed` a copy of a random earlier one, and sums those copies.
pub(super) fn fill(balls: &mut [f64], observed: usize, seed: u64) -> Sums {
    dispatch!(simd_level(), simd => copy_and_sum(simd, balls, observed, seed))
}

#[simd]
fn copy_and_sum<S: Simd>(simd: S, balls: &mut [f64], observed: usize, seed: u64) -> Sums {
    let (mut noise, mut words) = (Noise::new(seed).lanes(simd), [0u32; 8 * LANES]);
    let [mut first, mut second] = [f64x8::splat(simd, 0.0); 2];
    let mut last = Sums::default();
    for start in (observed..balls.len()).step_by(words.len()) {
        let end = balls.len().min(start + words.len());
        words.chunks_exact_mut(LANES).for_each(|words| noise.word().store_slice(words));
        for (size, &word) in (start..end).zip(&words) {
            balls[size] = balls[((u64::from(word) * size as u64) >> 32) as usize];
        }
        // Summing a block at a time hides the additions' latency behind the next block's copies.
        let (vectors, rest) = balls[start..end].as_chunks();
        for &vector in vectors {
            let vector = f64x8::load_array(simd, vector);
            (first, second) = (first + vector, vector.mul_add(vector, second));
        }
        last = rest.iter().fold(last, |sums, &ball| sums.with(ball));
    }
    Sums { first: last.first + first.reduce_sum(), second: last.second + second.reduce_sum() }
}
