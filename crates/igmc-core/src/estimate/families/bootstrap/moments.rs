//! The mean and variance of every column in the urn's limit, at a cost that stops growing with the rows.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{Noise, simd_level};
use ndarray::{Array2, ArrayView1};
use rand::RngExt;

use super::unseen::Extreme;
use crate::estimate::lanes::{self, CHAINS, VECTORS};
use crate::estimate::ordered::Ordered;
use crate::estimate::variates::gamma_draws;
use crate::estimate::{Moments, Sample};
use crate::random::Generator;

/// How many values at each end of a large sample keep a weight of their own. No other value can then hold more
/// than 1/128 of the variance, so the central limit theorem serves for the rest.
const SINGLES: u64 = 128;
/// A sample of more rows than this has a middle between those ends.
const LARGE: u64 = 4 * SINGLES;

/// How many scores a kernel sums at once: z and z² of three columns, as a pair and its difference need.
const BUNDLE: usize = 6;

/// One number in each chain of a batch.
type Lanes = [f64; CHAINS];

/// The rows as scores: for each column the standard score z, and z².
pub(super) struct Scores {
    /// For each column, its mean and deviation.
    units: Vec<Unit>,
    /// The rows that get a weight each, as bundle × row × score.
    singles: Vec<Vec<[f32; BUNDLE]>>,
    middle: Option<Middle>,
}

#[derive(Clone, Copy)]
struct Unit {
    mean: f64,
    deviation: f64,
    per_deviation: f64,
}

impl Unit {
    fn new(data: &Moments) -> Self {
        let deviation = if data.variance > 0.0 { data.variance.sqrt() } else { 1.0 };
        Self { mean: data.mean, deviation, per_deviation: deviation.recip() }
    }

    fn score(self, value: f64) -> f64 {
        (value - self.mean) * self.per_deviation
    }
}

/// The rows of a large sample that lie at no column's ends. Their weighted scores are jointly normal.
struct Middle {
    count: f64,
    means: Vec<f64>,
    /// The lower Cholesky factor of the weighted means' covariance.
    factor: Array2<f64>,
}

impl Middle {
    /// `roots` has the square root of each row's count in the middle.
    fn new(sample: &Sample, units: &[Unit], roots: &[f64]) -> Option<Self> {
        let dot = |a: &[f64], b: &[f64]| ArrayView1::from(a).dot(&ArrayView1::from(b));
        let count = Some(dot(roots, roots)).filter(|&count| count > 0.0)?;
        let mut scores: Vec<Vec<f64>> = Vec::new();
        for (column, unit) in units.iter().enumerate() {
            let values = sample.column_values(column);
            let pairs = values.iter().zip(roots).map(|(&value, root)| (unit.score(value), root));
            scores.push(pairs.clone().map(|(z, root)| root * z).collect());
            scores.push(pairs.map(|(z, root)| root * z * z).collect());
        }
        let means: Vec<_> = scores.iter().map(|scores| dot(scores, roots) / count).collect();
        let mut factor = Array2::<f64>::zeros((scores.len(), scores.len()));
        for (row, column) in (0..scores.len()).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            const ROUNDING: f64 = 1e-12;
            let product = dot(&scores[row], &scores[column]) / count;
            let left = product - means[row] * means[column] - factor.row(row).dot(&factor.row(column));
            // A score that the earlier ones determine, such as a difference, adds no direction of its own.
            factor[[row, column]] = match factor[[column, column]] {
                _ if row == column && left > ROUNDING * product => left.sqrt(),
                0.0 => 0.0,
                pivot => left / pivot,
            };
        }
        Some(Self { count, means, factor: factor / (count + 1.0).sqrt() })
    }

    fn add(&self, random: &mut Generator, total: &mut Lanes, sums: &mut [Lanes]) {
        let (weights, normals) = (gamma_draws(self.count, random), normals(self.means.len(), random));
        add(total, |chain| weights[chain]);
        for ((sums, &mean), factor) in sums.iter_mut().zip(&self.means).zip(self.factor.rows()) {
            let mut means = [mean; CHAINS];
            for (normals, factor) in normals.iter().zip(factor) {
                add(&mut means, |chain| factor * f64::from(normals[chain]));
            }
            add(sums, |chain| weights[chain] * means[chain]);
        }
    }
}

#[inline(always)]
fn add(sums: &mut Lanes, term: impl Fn(usize) -> f64) {
    sums.iter_mut().enumerate().for_each(|(chain, sum)| *sum += term(chain));
}

fn normals(count: usize, random: &mut Generator) -> Vec<[f32; CHAINS]> {
    let mut normals = vec![[0.0; CHAINS]; count];
    Noise::new(random.random()).fill_normal(normals.as_flattened_mut());
    normals
}

impl Scores {
    /// The scores of all observations but the `extremes`.
    pub fn new(sample: &Sample, columns: &[Ordered], extremes: &[Extreme]) -> Self {
        let units: Vec<_> = sample.moments().iter().map(Unit::new).collect();
        let mut at_an_end = vec![sample.rows() <= LARGE; sample.stored_rows()];
        for (column, ordered) in columns.iter().enumerate().filter(|_| sample.rows() > LARGE) {
            let (low, high) = (ordered.at(SINGLES), ordered.at(ordered.rows - 1 - SINGLES));
            let rows = at_an_end.iter_mut().zip(sample.column(column));
            rows.for_each(|(at_an_end, value)| *at_an_end |= (value < low) | (value > high));
        }
        let count = |row: usize| {
            sample.count(row) - extremes.iter().filter(|extreme| extreme.row == row).count() as u64
        };
        let mut roots = match sample.row_counts() {
            Some(counts) => counts.iter().map(|&count| (count as f64).sqrt()).collect(),
            None => vec![1.0; sample.stored_rows()],
        };
        extremes.iter().for_each(|extreme| roots[extreme.row] = (count(extreme.row) as f64).sqrt());

        let mut singles = vec![Vec::new(); (2 * units.len()).div_ceil(BUNDLE)];
        for row in (0..sample.stored_rows()).filter(|&row| at_an_end[row]) {
            roots[row] = 0.0;
            for (bundle, singles) in singles.iter_mut().enumerate() {
                let scores = std::array::from_fn(|place| {
                    let (column, power) = ((bundle * BUNDLE + place) / 2, 1 + place as i32 % 2);
                    units
                        .get(column)
                        .map_or(0.0, |unit| unit.score(sample.row(row)[column]).powi(power) as f32)
                });
                singles.extend(std::iter::repeat_n(scores, count(row) as usize));
            }
        }
        Self { middle: Middle::new(sample, &units, &roots), units, singles }
    }

    /// The moments of each column in each of a batch's chains, whose deviations are `scales` times the sample's.
    pub fn draw(
        &self,
        sample: &Sample,
        extremes: &[Extreme],
        scales: &Lanes,
        random: &mut Generator,
    ) -> Vec<[Moments; CHAINS]> {
        // Every bundle has the same seed, and so the same weights.
        let (seed, mut total, mut sums) = (random.random(), [0.0; CHAINS], Vec::new());
        for singles in &self.singles {
            total = match self.units.len() {
                1 => dispatch!(simd_level(), simd => weighted_sums::<_, 2>(simd, singles, seed, &mut sums)),
                _ => {
                    dispatch!(simd_level(), simd => weighted_sums::<_, BUNDLE>(simd, singles, seed, &mut sums))
                }
            };
        }
        if let Some(middle) = &self.middle {
            middle.add(random, &mut total, &mut sums);
        }
        for (extreme, halves) in extremes.iter().zip(normals(2 * extremes.len(), random).chunks(2)) {
            // Half a count has the weight Gamma(½), which is half a squared normal draw.
            let [stays, moves] =
                [0, 1].map(|half| halves[half].map(|normal| f64::from(normal).powi(2) / 2.0));
            add(&mut total, |chain| stays[chain] + moves[chain]);
            for (column, (unit, &value)) in self.units.iter().zip(sample.row(extreme.row)).enumerate() {
                let z = unit.score(value);
                let moved = match extreme.tail(column) {
                    Some(tail) => scales.map(|scale| unit.score(tail.unseen(scale))),
                    None => [z; CHAINS],
                };
                add(&mut sums[2 * column], |chain| stays[chain] * z + moves[chain] * moved[chain]);
                add(&mut sums[2 * column + 1], |chain| {
                    stays[chain] * z * z + moves[chain] * moved[chain].powi(2)
                });
            }
        }
        let shares = total.map(f64::recip);
        let moments = |(unit, sums): (&Unit, &[Lanes])| {
            std::array::from_fn(|chain| {
                let (mean, square) = (sums[0][chain] * shares[chain], sums[1][chain] * shares[chain]);
                Moments {
                    mean: unit.mean + mean * unit.deviation,
                    variance: (square - mean * mean).max(0.0) * unit.deviation.powi(2),
                }
            })
        };
        self.units.iter().zip(sums.chunks(2)).map(moments).collect()
    }
}

/// With unit exponential weights, appends the weighted sum of each of the first `SCORES`, and returns Σw.
#[simd]
fn weighted_sums<S: Simd, const SCORES: usize>(
    simd: S,
    rows: &[[f32; BUNDLE]],
    seed: u64,
    out: &mut Vec<Lanes>,
) -> Lanes {
    let zero = f32x16::splat(simd, 0.0);
    let (mut totals, mut all_sums) = ([zero; VECTORS], [[zero; VECTORS]; SCORES]);
    // One vector at a time keeps the generator in registers, where there are only sixteen.
    for (vector, mut noise) in lanes::generators(simd, seed).into_iter().enumerate() {
        let (mut total, mut sums) = (zero, [zero; SCORES]);
        for row in rows {
            let weight = lanes::exponential(&mut noise);
            total += weight;
            for score in 0..SCORES {
                sums[score] = weight.mul_add(row[score], sums[score]);
            }
        }
        totals[vector] = total;
        (0..SCORES).for_each(|score| all_sums[score][vector] = sums[score]);
    }
    out.extend(all_sums.map(lanes::unpack));
    lanes::unpack(totals)
}
