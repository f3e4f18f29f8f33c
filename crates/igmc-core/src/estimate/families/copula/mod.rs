//! The recursive Gaussian copula of Fong, Holmes and Walker, *Martingale posterior distributions*.
//!
//! From a standard normal P₀, observation i with the normal score t = Φ⁻¹(Pᵢ₋₁(yᵢ)) gives
//! Pᵢ = (1 − aᵢ)Pᵢ₋₁ + aᵢ Φ((Φ⁻¹(Pᵢ₋₁) − ρt) / √(1 − ρ²)), where aᵢ = (2 − 1/i) / (i + 1).

mod curve;
mod grid;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use self::curve::Curve;
use self::grid::{Grid, Place, Smoothed};
use super::Family;
use crate::estimate::{Approach, Batch, Chain, EstimateSettings, Properties, Sample, Shortcut, Statistic};
use crate::random::{Generator, stream};
use crate::{Error, Result, Runner};

/// Past this, the error of the grid would rival the standard error.
const MOST_ROWS: u64 = 100_000;
/// The fit depends on the order of the rows, so it is averaged over this many.
const ORDERS: usize = 10;
/// The mean's posterior deviation is about 2ρ standard errors, and the variance's √8 ρ² of its own. Data that
/// looks normal would choose a ρ near 0, and be left with no uncertainty.
const SMALLEST_SAFE_RHO: f64 = 0.7;
/// The range of ρ when the estimate is plugged in.
const RHO_RANGE: [f64; 2] = [0.05, 0.995];

pub(super) struct Copula {
    grid: Grid,
    curve: Curve,
    rho: f64,
    rows: f64,
}

/// aᵢ.
fn weight(index: f64) -> f64 {
    (2.0 - index.recip()) / (index + 1.0)
}

impl Copula {
    pub fn fit(sample: &Sample, settings: &EstimateSettings, runner: &Runner) -> Result<Self> {
        sample.require_spread("copula", 5)?;
        if sample.rows() > MOST_ROWS {
            return Err(Error::Limit(format!(
                "the copula family takes {MOST_ROWS} rows, not {}; use the bootstrap family",
                sample.rows()
            )));
        }
        let grid = Grid::new(sample);
        let places: Vec<_> = sample.values().iter().map(|&value| grid.place(value)).collect();
        let shuffled = |order| {
            let mut places = places.clone();
            places.shuffle(&mut stream(settings.seed, "copula order", order as u64));
            places
        };
        let orders: Vec<_> = (0..ORDERS).map(shuffled).collect();
        let start = Curve::normal(&grid.points);
        let fit = |rho: f64| -> Result<(Vec<Curve>, Vec<f64>)> {
            Ok(runner
                .map(ORDERS, |order| Ok(absorb_all(&grid, start.clone(), &orders[order], rho)))?
                .into_iter()
                .unzip())
        };

        let smallest = if settings.plugs_in() { RHO_RANGE[0] } else { SMALLEST_SAFE_RHO };
        // The likelihood changes fastest near 1, which atanh spreads out.
        let range = [smallest, RHO_RANGE[1]].map(f64::atanh);
        let rho = maximise(range, |z| Ok(fit(z.tanh())?.1.iter().sum()))?.tanh();
        let curve = Curve::mean_of(&fit(rho)?.0);
        Ok(Self { grid, curve, rho, rows: sample.rows() as f64 })
    }

    /// Takes the first steps as they are, then as many equal ones whose squared weights add up to those of
    /// all the rest. That gives the tail's covariance at every point, and the curve stays a CDF.
    fn limit(&self, batch: &mut Batch<'_>) -> Result<()> {
        const STEPS: u32 = 200;
        // aᵢ ≈ 2 / (i + 3/2), so the squares after n sum to 4 / (n + 2).
        let tail_weight = (4.0 / (self.rows + f64::from(STEPS) + 2.0) / f64::from(STEPS)).sqrt();
        let first = (1..=STEPS).map(|step| weight(self.rows + f64::from(step)));
        let weights = first.chain((0..STEPS).map(|_| tail_weight));
        (0..batch.chains).try_for_each(|_| {
            let mut curve = self.curve.clone();
            weights
                .clone()
                .for_each(|weight| curve.update(weight, self.rho, batch.random.sample(StandardNormal)));
            batch.check()?;
            batch.record(&Smoothed { grid: &self.grid, curve: &curve })
        })
    }
}

/// The curve after some observations, and their one-step-ahead log-likelihood up to a constant.
fn absorb_all(grid: &Grid, mut curve: Curve, places: &[Place], rho: f64) -> (Curve, f64) {
    let mut likelihood = 0.0;
    for (index, place) in places.iter().enumerate() {
        // The density is φ(s) ds/dy. Rounding can flatten s in a gap of the data.
        let (score, slope) =
            (place.read(&curve.scores), place.rise(&curve.scores) / place.rise(&grid.points));
        likelihood += slope.max(1e-6).ln() - score * score / 2.0;
        curve.update(weight(index as f64 + 1.0), rho, score);
    }
    (curve, likelihood)
}

/// Golden-section search, to 1/300 of the range.
fn maximise([mut low, mut high]: [f64; 2], height: impl Fn(f64) -> Result<f64>) -> Result<f64> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let mut best = low + GOLDEN * (high - low);
    let mut tallest = height(best)?;
    for _ in 0..12 {
        let mirror = low + high - best;
        let tall = height(mirror)?;
        let loser = if tall > tallest { std::mem::replace(&mut best, mirror) } else { mirror };
        tallest = tallest.max(tall);
        *(if loser < best { &mut low } else { &mut high }) = loser;
    }
    Ok(best)
}

impl Approach for Copula {
    fn name(&self) -> String {
        Family::Copula.to_string()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(CopulaChain { fitted: self, curve: self.curve.clone(), rows: self.rows, drawn: None }))
    }

    fn properties(&self) -> Properties {
        Properties { chains: 2000, ..Properties::default() }
    }

    fn shortcut(&self, _: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        depth.is_none().then(|| Box::new(|batch: &mut Batch<'_>| self.limit(batch)) as _)
    }
}

struct CopulaChain<'a> {
    fitted: &'a Copula,
    curve: Curve,
    rows: f64,
    /// The last draw and its score, which saves finding that again.
    drawn: Option<(f64, f64)>,
}

impl Chain for CopulaChain<'_> {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let score = random.sample(StandardNormal);
        observation[0] = self.fitted.grid.value(&self.curve, score);
        self.drawn = Some((observation[0], score));
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        let score = match self.drawn.take() {
            Some((value, score)) if value == observation[0] => score,
            _ => self.fitted.grid.place(observation[0]).read(&self.curve.scores),
        };
        self.rows += 1.0;
        self.curve.update(weight(self.rows), self.fitted.rho, score);
        Ok(())
    }
}
