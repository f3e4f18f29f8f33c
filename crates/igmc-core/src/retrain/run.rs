//! The numbering of a run's chains, and running them.

use std::ops::Range;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::summary::summarise;
use super::{Chain, Learner, Outputs, Retrained};
use crate::{Error, Result, Runner};

/// The most numbers that the chains of a run may hold between them.
const MOST_NUMBERS: f64 = 1e8;
const MOST_CHAINS: f64 = 2e6;

/// The size of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", command(about = None, long_about = None))]
pub struct RetrainSettings {
    /// How many chains to run for each query
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = Self::default().chains))]
    pub chains: usize,
    /// How many targets each chain generates, with a full training before each
    #[cfg_attr(feature = "cli", arg(long, value_name = "H", default_value_t = Self::default().depth))]
    pub depth: usize,
    /// Let all queries share each training; queries that resemble one another then share their evidence too
    #[cfg_attr(feature = "cli", arg(long))]
    pub together: bool,
    /// The same seed gives the same chains at any thread count
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 0))]
    pub seed: u64,
}

impl Default for RetrainSettings {
    fn default() -> Self {
        Self { chains: 100, depth: 10, together: false, seed: 0 }
    }
}

/// A checked run. It holds no data, so it can be sent to wherever a chain is to be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Parts", into = "Parts")]
pub struct Run {
    pub(super) queries: usize,
    pub(super) outputs: Outputs,
    pub(super) settings: RetrainSettings,
}

type Parts = (usize, Outputs, RetrainSettings);

impl TryFrom<Parts> for Run {
    type Error = Error;

    fn try_from((queries, outputs, settings): Parts) -> Result<Self> {
        Self::new(queries, outputs, &settings)
    }
}

impl From<Run> for Parts {
    fn from(run: Run) -> Self {
        (run.queries, run.outputs, run.settings)
    }
}

impl Run {
    /// Checks the settings for a learner with this many queries and these outputs.
    pub fn new(queries: usize, outputs: Outputs, settings: &RetrainSettings) -> Result<Self> {
        let RetrainSettings { chains, depth, together, .. } = *settings;
        for (name, value, reason) in [
            ("chains", chains, "one chain has no spread"),
            ("depth", depth, "the first target is drawn before anything is added"),
        ] {
            if value < 2 {
                return Err(Error::Setting(format!("{name} must be at least 2, not {value}: {reason}")));
            }
        }
        if queries == 0 {
            return Err(Error::Data("there are no queries; give at least one row".into()));
        }
        if matches!(outputs, Outputs::Classes(..2) | Outputs::Numbers(0)) {
            return Err(Error::Data("a learner must predict two classes or more, or a number".into()));
        }
        let numbers = queries as f64 * chains as f64 * (depth as f64 + 1.0) * outputs.count() as f64;
        if numbers > MOST_NUMBERS || chains as f64 * if together { 1.0 } else { queries as f64 } > MOST_CHAINS
        {
            return Err(Error::Limit(format!(
                "{chains} chains of depth {depth} for each of {queries} queries are too many to hold (the limits \
                 are {MOST_CHAINS:e} chains and {MOST_NUMBERS:e} numbers); ask for fewer"
            )));
        }
        Ok(Self { queries, outputs, settings: *settings })
    }

    /// Its settings.
    pub fn settings(&self) -> &RetrainSettings {
        &self.settings
    }

    /// How many chains there are. Unless the queries go together, each has its own, one query after another.
    pub fn chain_count(&self) -> usize {
        self.settings.chains * if self.settings.together { 1 } else { self.queries }
    }

    /// How many trainings the chains take in all.
    pub fn trainings(&self) -> usize {
        self.chain_count() * self.settings.depth
    }

    pub(super) fn queries_of(&self, index: usize) -> Range<usize> {
        let query = (index / self.settings.chains).min(self.queries - 1);
        if self.settings.together { 0..self.queries } else { query..query + 1 }
    }

    fn check_learner(&self, learner: &dyn Learner) -> Result<()> {
        if (learner.queries(), learner.outputs()) == (self.queries, self.outputs) {
            return Ok(());
        }
        Err(Error::Setting("the learner does not have the queries and outputs of this run".into()))
    }

    /// Runs one chain, which depends on the learner, the settings and `index` alone.
    pub fn chain(&self, index: usize, learner: &dyn Learner, runner: &Runner) -> Result<Chain> {
        self.check_learner(learner)?;
        if index >= self.chain_count() {
            return Err(Error::Setting(format!(
                "there is no chain {index}; there are {}",
                self.chain_count()
            )));
        }
        let (mut chain, job) =
            (Chain::new(*self, index), runner.job("retraining", self.settings.depth as u64));
        while !chain.is_finished() {
            chain.step(learner, &runner.silent())?;
            job.advance(1)?;
        }
        Ok(chain)
    }

    /// Every chain in order: those `given`, and empty ones between them.
    fn arrange(&self, given: Vec<Chain>) -> Result<Vec<Chain>> {
        let mut chains: Vec<_> = (0..self.chain_count()).map(|index| Chain::new(*self, index)).collect();
        for chain in given {
            chain.check(self)?;
            let place = &mut chains[chain.index()];
            if place.steps() > 0 {
                return Err(Error::Data(format!("chain {} is given twice", chain.index())));
            }
            *place = chain;
        }
        Ok(chains)
    }

    /// The result of all the chains, which may come in any order.
    pub fn summarise(&self, chains: Vec<Chain>) -> Result<Retrained> {
        let chains = self.arrange(chains)?;
        match chains.iter().find(|chain| !chain.is_finished()) {
            Some(chain) => Err(Error::Data(format!("chain {} is missing or unfinished", chain.index()))),
            None => summarise(self, &chains),
        }
    }

    /// Finishes the chains that were `started` and runs the rest. `after_step` sees each chain as it grows.
    pub fn complete(
        &self,
        learner: &dyn Learner,
        started: Vec<Chain>,
        after_step: &(dyn Fn(&Chain) -> Result<()> + Sync),
        runner: &Runner,
    ) -> Result<Retrained> {
        summarise(self, &self.advance(learner, started, &|_| true, after_step, runner)?)
    }

    /// The same for only the chains whose index is `wanted`. It returns them, in order.
    pub fn advance(
        &self,
        learner: &dyn Learner,
        started: Vec<Chain>,
        wanted: &dyn Fn(usize) -> bool,
        after_step: &(dyn Fn(&Chain) -> Result<()> + Sync),
        runner: &Runner,
    ) -> Result<Vec<Chain>> {
        self.check_learner(learner)?;
        let mut chains = self.arrange(started)?;
        chains.retain(|chain| wanted(chain.index()));
        let left: usize = chains.iter().map(|chain| self.settings.depth - chain.steps()).sum();
        let (job, inner) = (runner.job("retraining", left as u64), runner.silent());
        // Each thread takes the next chain. A failure removes the queue, which stops the others after a step.
        let queue = Mutex::new(Some(chains.iter_mut()));
        let lock = || queue.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let next = || lock().as_mut()?.next();
        let work = || {
            while let Some(chain) = next() {
                while !chain.is_finished() && lock().is_some() {
                    chain.step(learner, &inner)?;
                    after_step(chain)?;
                    job.advance(1)?;
                }
            }
            Ok(())
        };
        runner.map(runner.threads(), |_| work().inspect_err(|_| *lock() = None))?;
        Ok(chains)
    }
}
