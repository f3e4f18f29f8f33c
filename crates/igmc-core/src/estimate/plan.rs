//! How many chains to run and how deep, and the error bound that follows.

use super::{EstimateSettings, Properties, Sample, Statistic};
use crate::{Error, Result};

/// The most numbers that the draws, or one completed sample, may hold.
const MOST_NUMBERS: f64 = 5e7;
/// The most steps over all chains: minutes for the fastest families.
const MOST_STEPS: f64 = 1e13;

pub(super) struct Plan {
    pub chains: usize,
    /// The steps of each chain, or `None` where a shortcut draws from the limit.
    pub steps: Option<u64>,
    /// Whether a tail stands for the steps not taken.
    pub tail: bool,
    pub error_bound: Option<f64>,
}

/// Bounds the expected L¹ distance between the draws' CDF and the limit's, for values in a range of width R:
/// R / (2√(M + H)) + R / (2√N). It is Theorem 1 with the constants of a variance argument.
#[derive(Clone, Copy)]
struct Bound {
    width: f64,
    /// M, with the prior's pseudo-observations.
    rows: f64,
    /// A tail moves the mean as far again as the steps that it stands for.
    tail: bool,
}

impl Bound {
    fn depth_scale(self) -> f64 {
        if self.tail { self.width } else { self.width / 2.0 }
    }

    fn of_depth(self, steps: Option<u64>) -> f64 {
        steps.map_or(0.0, |steps| self.depth_scale() / (self.rows + steps as f64).sqrt())
    }

    fn of_chains(self, chains: usize) -> f64 {
        self.width / (2.0 * (chains as f64).sqrt())
    }
}

impl Plan {
    pub fn new(
        settings: &EstimateSettings,
        properties: &Properties,
        sample: &Sample,
        shortcut: bool,
    ) -> Result<Self> {
        let tail = settings.depth.is_none() && !shortcut;
        let usual_steps = properties.steps.unwrap_or(sample.rows().saturating_mul(4).clamp(100, 1000)).max(1);
        let usual_chains = match settings.statistic {
            Statistic::Function(_) => properties.chains.min(2000),
            _ => properties.chains,
        };
        let mut plan = Self {
            chains: settings.chains.unwrap_or(usual_chains.max(2)),
            steps: settings.depth.or(tail.then_some(usual_steps)),
            tail,
            error_bound: None,
        };

        let holds = properties.martingale && matches!(settings.statistic, Statistic::Mean);
        let bound = properties.support.filter(|_| holds).map(|support| Bound {
            width: support.high - support.low,
            rows: sample.rows() as f64 + properties.prior.count,
            tail,
        });
        if let Some(tolerance) = settings.tolerance {
            let bound = bound.ok_or_else(|| {
                Error::Setting(
                    "a tolerance needs the error bound, which holds only for the mean of bounded values: the \
                     families bernoulli and categorical, or bootstrap with prior 0. Set the chains instead"
                        .into(),
                )
            })?;
            plan.meet(tolerance, bound, settings.chains.is_none());
        }
        plan.error_bound = bound.map(|bound| bound.of_depth(plan.steps) + bound.of_chains(plan.chains));
        plan.check_limits(sample, shortcut)?;
        match plan.error_bound.zip(settings.tolerance) {
            Some((reached, tolerance)) if reached > tolerance => Err(Error::Setting(format!(
                "the chains and depth given bound the error by {reached:.3e}, above the tolerance of \
                 {tolerance}; leave them out to have them chosen"
            ))),
            _ => Ok(plan),
        }
    }

    /// Adjusts whatever the user left open until the bound is within `tolerance`, if it can be.
    fn meet(&mut self, tolerance: f64, bound: Bound, choose_chains: bool) {
        const FEWEST_CHAINS: usize = 100;
        // The margin keeps rounding from putting the bound a hair over the tolerance.
        let enough = |scale: f64, allowed: f64| ((scale / allowed).powi(2) * (1.0 + 1e-12)).ceil();
        if self.tail {
            let allowed =
                tolerance - if choose_chains { tolerance / 2.0 } else { bound.of_chains(self.chains) };
            if allowed > 0.0 {
                self.steps =
                    self.steps.max(Some((enough(bound.depth_scale(), allowed) - bound.rows).ceil() as u64));
            }
        }
        let allowed = tolerance - bound.of_depth(self.steps);
        if choose_chains && allowed > 0.0 {
            self.chains = (enough(bound.width / 2.0, allowed) as usize).max(FEWEST_CHAINS);
        }
    }

    fn check_limits(&self, sample: &Sample, shortcut: bool) -> Result<()> {
        let (chains, steps) = (self.chains as f64, self.steps.unwrap_or(0) as f64);
        let within = |amount: f64, most: f64, what: &str, remedy: &str| {
            if amount <= most {
                return Ok(());
            }
            Err(Error::Limit(format!(
                "this needs {amount:.1e} {what}, and the limit is {most:.0e}; {remedy}"
            )))
        };
        let outputs = sample.columns().max(sample.categories().len()) as f64;
        within(chains * outputs, MOST_NUMBERS, "draws", "use fewer chains or a larger tolerance")?;
        within(chains * steps, MOST_STEPS, "steps", "use fewer chains or less depth")?;
        let kept = if shortcut { 0.0 } else { steps * sample.columns() as f64 };
        within(kept, MOST_NUMBERS, "generated values in each chain", "use less depth")
    }
}
