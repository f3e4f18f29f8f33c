//! The rank of a quantile in the urn's limit, in every column at once.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::simd_level;
use rand::RngExt;
use rand_distr::Binomial;

use crate::estimate::Sample;
use crate::estimate::lanes::{self, CHAINS, LANES};
use crate::estimate::ordered::Ordered;
use crate::estimate::variates::gamma_draws;
use crate::random::Generator;

/// A quantile's rank strays this many deviations from its mean about once in 10⁹ chains.
const WINDOW_DEVIATIONS: f64 = 6.0;

pub(super) enum Ranks {
    /// Cumulative Dirichlet weights are M − 1 sorted uniform draws, so the rank is the number below the share.
    Alone(Binomial),
    Joint(Cells),
}

/// Rows near some column's quantile are a cell each. The others share a cell if they lie on the same side of
/// every quantile, since only their total weight matters.
pub(super) struct Cells {
    share: f64,
    counts: Vec<u64>,
    windows: Vec<Window>,
}

/// One column's cells: those below its quantile for certain, and those near it in order.
struct Window {
    below: Vec<usize>,
    near: Vec<usize>,
}

impl Ranks {
    pub fn new(sample: &Sample, columns: &[Ordered], share: f64) -> Self {
        match columns {
            [_] => Self::Alone(Binomial::new(sample.rows() - 1, share).expect("settings check the share")),
            _ => Self::Joint(Cells::new(sample, columns, share)),
        }
    }

    /// The ranks, as column × chain.
    pub fn draw(&self, random: &mut Generator) -> Vec<[u64; CHAINS]> {
        match self {
            Self::Alone(binomial) => vec![std::array::from_fn(|_| random.sample(binomial))],
            Self::Joint(cells) => cells.draw(random),
        }
    }
}

impl Cells {
    fn new(sample: &Sample, columns: &[Ordered], share: f64) -> Self {
        let rows = sample.rows() as f64;
        // The second term allows for the skew of a rank near either end.
        let reach =
            WINDOW_DEVIATIONS * (rows * share * (1.0 - share)).sqrt() + WINDOW_DEVIATIONS.powi(2) / 3.0;
        let ranks =
            [rows * share - reach, rows * share + reach].map(|rank| rank.clamp(0.0, rows - 1.0) as u64);
        let edges: Vec<_> = columns.iter().map(|ordered| ranks.map(|rank| ordered.at(rank))).collect();

        // Within a window each distinct value is a class, and outside it each side is one.
        let class = |row: usize| {
            let classes = sample.row(row).iter().zip(&edges);
            classes.map(|(&value, &[low, high])| value.clamp(low.next_down(), high.next_up()))
        };
        let order = |&a: &usize, &b: &usize| class(a).partial_cmp(class(b)).expect("values are finite");
        let mut stored: Vec<_> = (0..sample.stored_rows()).collect();
        stored.sort_unstable_by(order);
        let (firsts, counts): (Vec<_>, Vec<_>) = (stored.chunk_by(|a, b| order(a, b).is_eq()))
            .map(|cell| (cell[0], cell.iter().map(|&row| sample.count(row)).sum::<u64>()))
            .unzip();

        let window = |(column, &[low, high]): (usize, &[f64; 2])| {
            let value = |&cell: &usize| sample.row(firsts[cell])[column];
            let mut near: Vec<_> =
                (0..counts.len()).filter(|cell| (low..=high).contains(&value(cell))).collect();
            near.sort_by(|a, b| value(a).total_cmp(&value(b)));
            Window { below: (0..counts.len()).filter(|cell| value(cell) < low).collect(), near }
        };
        Self { share, windows: edges.iter().enumerate().map(window).collect(), counts }
    }

    fn draw(&self, random: &mut Generator) -> Vec<[u64; CHAINS]> {
        let (seed, mut weights) = (random.random(), vec![[0.0; CHAINS]; self.counts.len()]);
        dispatch!(simd_level(), simd => exponentials(simd, seed, &mut weights));
        for (weights, &count) in weights.iter_mut().zip(&self.counts).filter(|(_, count)| **count > 1) {
            *weights = gamma_draws(count as f64, random);
        }
        let add =
            |sums: [f64; CHAINS], weights: &[f64; CHAINS]| std::array::from_fn(|at| sums[at] + weights[at]);
        let wanted = weights.iter().fold([0.0; CHAINS], add).map(|total| self.share * total);
        let ranks = |window: &Window| {
            let mut reached = window.below.iter().map(|&cell| &weights[cell]).fold([0.0; CHAINS], add);
            let mut ranks = [window.below.iter().map(|&cell| self.counts[cell]).sum::<u64>() as f64; CHAINS];
            let mut last = ranks[0] - 1.0;
            for &cell in &window.near {
                // The rank moves evenly through a cell of several rows.
                let count = self.counts[cell] as f64;
                for chain in 0..CHAINS {
                    let passed =
                        (wanted[chain] - reached[chain]) / weights[cell][chain].max(f64::MIN_POSITIVE);
                    ranks[chain] += count * passed.clamp(0.0, 1.0);
                    reached[chain] += weights[cell][chain];
                }
                last += count;
            }
            ranks.map(|rank| rank.min(last) as u64)
        };
        self.windows.iter().map(ranks).collect()
    }
}

#[simd]
fn exponentials<S: Simd>(simd: S, seed: u64, weights: &mut [[f64; CHAINS]]) {
    let mut noise = lanes::generators(simd, seed);
    for weights in weights {
        for (weights, noise) in weights.chunks_exact_mut(LANES).zip(&mut noise) {
            let drawn = lanes::exponential(noise).to_array();
            weights.iter_mut().zip(drawn).for_each(|(weight, drawn)| *weight = f64::from(drawn));
        }
    }
}
