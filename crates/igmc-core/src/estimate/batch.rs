//! Runs chains in batches, and collects what each one ends with.

use super::plan::Plan;
use super::population::Weighted;
use super::{Approach, EstimateSettings, Moments, Population, Sample, Statistic, lanes, steps};
use crate::random::{self, Generator};
use crate::{Error, Result, Runner};

/// Records one outcome for each chain of a [`Batch`].
pub type Shortcut<'a> = Box<dyn Fn(&mut Batch<'_>) -> Result<()> + Sync + 'a>;

/// What chains end with, one chain after another.
pub(super) struct Outcomes {
    /// The statistic: one value, or one for each column or category.
    pub statistics: Vec<f64>,
    /// For the diagnostic, in each column: the completed mean, and the variance of generated values about it.
    pub moments: Vec<Moments>,
}

impl Outcomes {
    fn with_room(chains: usize) -> Self {
        Self { statistics: Vec::with_capacity(chains), moments: Vec::with_capacity(chains) }
    }
}

/// A few chains that share a thread and a stream of random numbers.
pub struct Batch<'a> {
    /// How many chains to record.
    pub chains: usize,
    /// The only source of randomness.
    pub random: Generator,
    pub(super) statistic: &'a Statistic,
    pub(super) sample: &'a Sample,
    pub(super) outcomes: Outcomes,
    runner: &'a Runner,
}

impl Batch<'_> {
    /// Records a chain by the distribution that it ends with.
    #[inline]
    pub fn record(&mut self, population: &dyn Population) -> Result<()> {
        let moments = population.moments();
        let value = match self.statistic {
            Statistic::Mean => moments.mean,
            other => other.of_population(population, self.sample.rows())?,
        };
        self.push(value, moments);
        Ok(())
    }

    /// Fails if a stop has been asked for. Call it at least once a second.
    pub fn check(&self) -> Result<()> {
        self.runner.check()
    }

    pub(super) fn push(&mut self, statistic: f64, moments: Moments) {
        self.outcomes.statistics.push(statistic);
        self.outcomes.moments.push(moments);
    }

    pub(super) fn record_weighted(&mut self, rows: &Weighted<'_>) -> Result<()> {
        let Outcomes { statistics, moments } = &mut self.outcomes;
        moments.extend((0..rows.columns).map(|column| rows.moments(column)));
        if !matches!(self.statistic, Statistic::Mean) {
            return self.statistic.of_weighted(rows, self.sample.rows(), statistics);
        }
        statistics.extend(moments[moments.len() - rows.columns..].iter().map(|moments| moments.mean));
        Ok(())
    }
}

/// Runs every chain of the plan, by the shortcut or else step by step.
pub(super) fn run(
    approach: &dyn Approach,
    shortcut: Option<Shortcut<'_>>,
    sample: &Sample,
    plan: &Plan,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Outcomes> {
    let (size, work) = match shortcut {
        Some(shortcut) => (lanes::CHAINS, shortcut),
        // Long chains run one to a batch, so that a hundred of them still fill the threads.
        None => (plan.chains.div_ceil(256).min(lanes::CHAINS), steps::one_by_one(approach, sample, plan)?),
    };
    let job = runner.job("Running chains", plan.chains as u64);
    let batches = runner.map(plan.chains.div_ceil(size), |index| {
        let chains = size.min(plan.chains - index * size);
        let random = random::stream(settings.seed, "chains", index as u64);
        let (statistic, outcomes) = (&settings.statistic, Outcomes::with_room(chains));
        let mut batch = Batch { chains, random, statistic, sample, outcomes, runner };
        work(&mut batch)?;
        if batch.outcomes.moments.len() != chains * sample.columns() {
            let (name, recorded) = (approach.name(), batch.outcomes.moments.len());
            return Err(Error::Diverged(format!("{name} recorded {recorded} outcomes for {chains} chains")));
        }
        job.advance(chains as u64)?;
        Ok(batch.outcomes)
    })?;

    let mut all = Outcomes::with_room(plan.chains);
    for outcomes in batches {
        all.statistics.extend(outcomes.statistics);
        all.moments.extend(outcomes.moments);
    }
    Ok(all)
}
