//! Φ(S) draws each outcome in proportion to its count plus A: an urn whose limit is a Dirichlet distribution.

use rand::RngExt;

use super::Family;
use super::bernoulli::Coin;
use crate::estimate::lanes::CHAINS;
use crate::estimate::ordered::Ordered;
use crate::estimate::population::Weighted;
use crate::estimate::variates::{Binomials, gamma_draws};
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Moments, Population, Prior, Properties, Range,
    Sample, Shortcut, Statistic,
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
            sample.require_rows("the categorical family")?;
            Ordered::new(sample, 0).tally().into_iter().map(|(value, count)| (value, count as f64)).unzip()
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

    /// Turns each outcome's `weights` in the urn's limit into its count after `depth` steps.
    ///
    /// The urn's draws are independent given its limit, so the steps are one multinomial draw.
    fn step(&self, depth: u64, binomials: &Binomials, random: &mut Generator, weights: &mut [[f64; CHAINS]]) {
        // Each weight becomes its share of those from it on, which for the last is exactly 1.
        let mut later = [0.0; CHAINS];
        for weights in weights.iter_mut().rev() {
            for (weight, later) in weights.iter_mut().zip(&mut later) {
                *later += *weight;
                *weight /= later.max(f64::MIN_POSITIVE);
            }
        }
        let mut left = [depth; CHAINS];
        for (outcome, (weights, count)) in weights.iter_mut().zip(&self.counts).enumerate() {
            let drawn =
                if outcome + 1 == self.counts.len() { left } else { binomials.draws(&left, weights, random) };
            left.iter_mut().zip(drawn).for_each(|(left, drawn)| *left -= drawn);
            *weights = drawn.map(|drawn| count + drawn as f64);
        }
    }

    /// The moments of the values in every chain at once.
    fn moments(&self, urns: &[[f64; CHAINS]]) -> [Moments; CHAINS] {
        let sums = |term: &dyn Fn(f64) -> [f64; CHAINS]| {
            let add = |sums: [f64; CHAINS], (weights, &value): (&[f64; CHAINS], &f64)| {
                let terms = term(value);
                std::array::from_fn(|chain| sums[chain] + weights[chain] * terms[chain])
            };
            urns.iter().zip(&self.values).fold([0.0; CHAINS], add)
        };
        let (totals, origin) = (sums(&|_| [1.0; CHAINS]), self.values[0]);
        let firsts = sums(&|value| [value - origin; CHAINS]);
        let means: [f64; CHAINS] = std::array::from_fn(|chain| origin + firsts[chain] / totals[chain]);
        let squares = sums(&|value| means.map(|mean| (value - mean).powi(2)));
        std::array::from_fn(|chain| Moments { mean: means[chain], variance: squares[chain] / totals[chain] })
    }

    fn run(&self, depth: Option<u64>, binomials: &Binomials, batch: &mut Batch<'_>) -> Result<()> {
        let mut urns = Vec::from_iter(self.counts.iter().map(|&count| gamma_draws(count, &mut batch.random)));
        if let Some(depth) = depth {
            self.step(depth, binomials, &mut batch.random, &mut urns);
        }
        if self.positive.is_none() && batch.statistic.is_moment() {
            for &moments in &self.moments(&urns)[..batch.chains] {
                let is_mean = matches!(batch.statistic, Statistic::Mean);
                batch.push(if is_mean { moments.mean } else { moments.variance }, moments);
            }
            return Ok(());
        }
        let mut weights = vec![0.0; self.counts.len()];
        for chain in 0..batch.chains {
            weights.iter_mut().zip(&urns).for_each(|(weight, urns)| *weight = urns[chain]);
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
        let binomials = Binomials::new(depth.unwrap_or(0));
        (!needs_rows).then(|| Box::new(move |batch: &mut Batch<'_>| self.run(depth, &binomials, batch)) as _)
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
