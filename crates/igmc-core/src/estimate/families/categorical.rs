//! Φ(S) draws each outcome in proportion to its count plus A: an urn whose limit is a Dirichlet distribution.

use rand::RngExt;

use super::Family;
use super::bernoulli::Coin;
use crate::estimate::population::Weighted;
use crate::estimate::variates::{Binomials, gamma_draws};
use crate::estimate::{
    Approach, Batch, Chain, Conjugate, EstimateSettings, Population, Prior, Properties, Range, Sample,
    Shortcut, Statistic,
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
            let mut sorted = sample.values_for("the categorical family")?.to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).unzip()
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

    /// Turns `weights`, the urn's limit, into its contents after `depth` steps.
    ///
    /// Its draws are independent given its limit, so the steps are one multinomial draw.
    fn step(&self, depth: u64, binomials: &Binomials, random: &mut Generator, weights: &mut [f64]) {
        let (mut left, mut unassigned): (u64, f64) = (depth, weights.iter().sum());
        let last = weights.iter().rposition(|&weight| weight > 0.0);
        for (outcome, (weight, count)) in weights.iter_mut().zip(&self.counts).enumerate() {
            let drawn = match Some(outcome) == last {
                true => left,
                false => binomials.draw(left, *weight / unassigned.max(*weight), random),
            };
            (left, unassigned) = (left - drawn, unassigned - *weight);
            *weight = count + drawn as f64;
        }
    }

    fn run(&self, depth: Option<u64>, binomials: &Binomials, batch: &mut Batch<'_>) -> Result<()> {
        let limits = Vec::from_iter(self.counts.iter().map(|&count| gamma_draws(count, &mut batch.random)));
        let mut weights = vec![0.0; self.counts.len()];
        for chain in 0..batch.chains {
            weights.iter_mut().zip(&limits).for_each(|(weight, limit)| *weight = limit[chain]);
            if let Some(depth) = depth {
                self.step(depth, binomials, &mut batch.random, &mut weights);
            }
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
