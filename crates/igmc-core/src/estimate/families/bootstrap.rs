//! The urn over the observed rows, whose limit weights them by Dirichlet(1, …, 1): the Bayesian bootstrap.
//!
//! That alone is too narrow for a small sample. Unless the estimate is plugged in, each chain therefore
//! draws c² = (M + 1) / χ²(M − 1) and moves every value x to x̄ + c(x − x̄), as Student's t allows for an
//! unknown scale.

use rand::RngExt;
use rand_distr::Exp1;

use super::urn::{self, Urn};
use super::{Family, chi_squared_draw};
use crate::estimate::population::Weighted;
use crate::estimate::steps::Sums;
use crate::estimate::{
    Approach, Batch, Chain, EstimateSettings, Moments, Prior, Properties, Range, Sample, Shortcut, Statistic,
};
use crate::random::Generator;
use crate::{Error, Result};

pub(super) struct Bootstrap<'a> {
    sample: &'a Sample,
    scaled: bool,
}

/// Refuses a quantile that may well lie beyond every observed value, where no urn can find it.
pub(super) fn check_quantile_in_reach(sample: &Sample, settings: &EstimateSettings) -> Result<()> {
    const RISK: f64 = 0.25;
    let Statistic::Quantile(share) = settings.statistic else { return Ok(()) };
    let likelier_side = share.max(1.0 - share);
    if settings.unchecked || likelier_side.powf(sample.rows() as f64) <= RISK {
        return Ok(());
    }
    Err(Error::Data(format!(
        "the {share} quantile may lie beyond all {} rows; it needs {:.0} rows, or a family with tails such as normal",
        sample.rows(),
        (RISK.ln() / (-share.min(1.0 - share)).ln_1p()).ceil()
    )))
}

impl<'a> Bootstrap<'a> {
    pub fn fit(sample: &'a Sample, settings: &EstimateSettings) -> Result<Self> {
        sample.require_spread("bootstrap", 2)?;
        check_quantile_in_reach(sample, settings)?;
        Ok(Self { sample, scaled: !settings.plugs_in() })
    }

    /// A chain's c.
    fn scale(&self, random: &mut Generator) -> f64 {
        let rows = self.sample.rows() as f64;
        if self.scaled { ((rows + 1.0) / chi_squared_draw(rows - 1.0, random)).sqrt() } else { 1.0 }
    }

    /// The limit for a built-in statistic of one column, at a cost that stops growing with the rows.
    fn limit_of_urn(&self, urn: &Urn, batch: &mut Batch<'_>) {
        let centre = self.sample.moments()[0].mean;
        for drawn in &urn.moments(&mut batch.random)[..batch.chains] {
            let scale = self.scale(&mut batch.random);
            let moments = Moments {
                mean: stretch(drawn.mean, centre, scale),
                variance: scale * scale * drawn.variance,
            };
            let statistic = match *batch.statistic {
                Statistic::Quantile(share) => stretch(urn.quantile(share, &mut batch.random), centre, scale),
                Statistic::Variance => moments.variance,
                _ => moments.mean,
            };
            batch.push(statistic, moments);
        }
    }

    /// The mean or the variance of one column at a finite depth.
    fn stepped(&self, depth: u64, batch: &mut Batch<'_>) -> Result<()> {
        let (centre, rows) = (self.sample.moments()[0].mean, self.sample.values().len());
        let mut balls: Vec<_> = self.sample.values().iter().map(|value| value - centre).collect();
        balls.resize(rows + depth as usize, 0.0);
        for _ in 0..batch.chains {
            let (sums, scale) =
                (urn::fill(&mut balls, rows, batch.random.random()), self.scale(&mut batch.random));
            let sums = Sums { first: scale * sums.first, second: scale * scale * sums.second };
            let statistic = sums.record_moments(batch, 0, depth, Prior::default());
            batch.outcomes.statistics.push(statistic);
        }
        Ok(())
    }

    /// The limit with a weight drawn for every row, which keeps the columns together.
    fn limit_of_rows(&self, batch: &mut Batch<'_>) -> Result<()> {
        for _ in 0..batch.chains {
            batch.check()?;
            let scale = self.scale(&mut batch.random);
            let centred = self.sample.values().iter().zip(self.sample.moments().iter().cycle());
            let values: Vec<_> = centred.map(|(&value, column)| stretch(value, column.mean, scale)).collect();
            let weights: Vec<f64> = (0..self.sample.rows()).map(|_| batch.random.sample(Exp1)).collect();
            batch.record_weighted(&Weighted {
                values: &values,
                columns: self.sample.columns(),
                weights: Some(&weights),
            })?;
        }
        Ok(())
    }
}

/// x̄ + c(x − x̄), written so that c = 1 returns x exactly.
fn stretch(value: f64, centre: f64, scale: f64) -> f64 {
    value + (scale - 1.0) * (value - centre)
}

impl Approach for Bootstrap<'_> {
    fn name(&self) -> String {
        Family::Bootstrap.to_string()
    }

    fn start(&self, random: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        let (sample, rows) = (self.sample, self.sample.rows());
        Ok(Box::new(UrnChain {
            sample,
            scale: self.scale(random),
            generated: Vec::with_capacity(1024),
            rows,
        }))
    }

    fn properties(&self) -> Properties {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let ends = || Range::from(self.sample.values().iter().copied().fold((f64::MAX, f64::MIN), widen));
        Properties { support: (!self.scaled).then(ends), ..Properties::closed_form() }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        if let Some(depth) = depth {
            let fits =
                self.sample.columns() == 1 && self.sample.rows().saturating_add(depth) <= urn::MOST_BALLS;
            return (fits && statistic.is_moment())
                .then(|| Box::new(move |batch: &mut Batch<'_>| self.stepped(depth, batch)) as _);
        }
        if self.sample.columns() > 1 || matches!(statistic, Statistic::Function(_)) {
            return Some(Box::new(|batch| self.limit_of_rows(batch)));
        }
        let urn = Urn::new(self.sample, !statistic.is_moment());
        Some(Box::new(move |batch| {
            self.limit_of_urn(&urn, batch);
            Ok(())
        }))
    }
}

struct UrnChain<'a> {
    sample: &'a Sample,
    scale: f64,
    /// Row × column, already scaled.
    generated: Vec<f64>,
    rows: u64,
}

impl Chain for UrnChain<'_> {
    #[inline]
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let observed = self.sample.values();
        let at = random.random_range(0..self.rows) as usize * observation.len();
        let (source, scale) = match at.checked_sub(observed.len()) {
            Some(at) => (&self.generated[at..], 1.0),
            None => (&observed[at..], self.scale),
        };
        for ((slot, &value), column) in observation.iter_mut().zip(source).zip(self.sample.moments()) {
            *slot = stretch(value, column.mean, scale);
        }
        Ok(())
    }

    #[inline]
    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        observation.iter().for_each(|&value| self.generated.push(value));
        self.rows += 1;
        Ok(())
    }
}
