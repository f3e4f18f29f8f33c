//! What an estimate returns.

use serde::{Deserialize, Serialize};

use super::population::column_of;
use super::{Conjugate, Diagnostic, Draws, EstimateSettings, Properties, Range, Sample, Spread};
use crate::Result;

/// The posterior of a statistic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The name of the generative approach.
    pub family: String,
    /// What was estimated, in words.
    pub statistic: String,
    /// The number of observations, M.
    pub rows: u64,
    /// The number of clusters, if the rows have any.
    pub clusters: Option<u64>,
    /// The probability that the summary's intervals hold.
    pub level: f64,
    /// The steps of each chain, H, or `None` for the limit.
    pub depth: Option<u64>,
    /// A bound on the expected L¹ distance between the draws' CDF and the limit's, where Theorem 1 holds.
    pub error_bound: Option<f64>,
    /// Hoeffding's interval for the mean, where the values have a known range.
    pub hoeffding: Option<Range>,
    /// The Bayesian posterior of the mean, where the family has a conjugate prior.
    pub conjugate: Option<Conjugate>,
    /// How the chains behaved.
    pub diagnostic: Diagnostic,
    /// What the reader of the result should know.
    pub notes: Vec<String>,
    /// For a pair of columns, which is taken from which, such as `after - before`.
    pub difference: Option<String>,
    /// The posterior. Of a pair it is the difference; of other parts the first column, or the positive category.
    pub draws: Draws,
    /// The posterior of each column or category, if there are several. Draws of one chain are joint.
    pub parts: Vec<(String, Draws)>,
}

/// An [`Estimate`] without its draws: what `igmc estimate --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The name of the generative approach.
    pub family: String,
    /// What was estimated, in words.
    pub statistic: String,
    /// The number of observations.
    pub rows: u64,
    /// The number of clusters, if the rows have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<u64>,
    /// The centre and the width of the posterior.
    #[serde(flatten)]
    pub spread: Spread,
    /// The probability that the intervals hold.
    pub level: f64,
    /// The number of draws.
    pub chains: usize,
    /// The steps of each chain, or `None` for the limit.
    pub depth: Option<u64>,
    /// Theorem 1's bound.
    pub error_bound: Option<f64>,
    /// Hoeffding's interval.
    pub hoeffding: Option<Range>,
    /// The conjugate posterior.
    pub conjugate: Option<Conjugate>,
    /// The conjugate posterior's interval.
    pub conjugate_interval: Option<Range>,
    /// How the chains behaved.
    pub diagnostic: Diagnostic,
    /// Each column or category, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartSummary>,
    /// For a pair of columns, the second less the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// What the reader of the result should know.
    pub notes: Vec<String>,
}

/// The posterior of one column or category.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PartSummary {
    /// The column or category.
    pub name: String,
    /// The centre and the width of its posterior.
    #[serde(flatten)]
    pub spread: Spread,
}

/// The figures of one statistic less another.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// Which is taken from which, such as `B - A`.
    pub name: String,
    /// The centre and the width of the posterior.
    #[serde(flatten)]
    pub spread: Spread,
    /// The probability that it is above 0.
    pub probability_positive: f64,
}

impl Estimate {
    /// The figures, without the draws.
    pub fn summary(&self) -> Result<Summary> {
        let part = |(name, draws): &(String, Draws)| {
            Ok(PartSummary { name: name.clone(), spread: draws.spread(self.level)? })
        };
        let spread = self.draws.spread(self.level)?;
        let difference =
            |name| Difference { name, spread, probability_positive: self.draws.probability_above(0.0) };
        Ok(Summary {
            family: self.family.clone(),
            statistic: self.statistic.clone(),
            rows: self.rows,
            clusters: self.clusters,
            spread,
            level: self.level,
            chains: self.draws.values().len(),
            depth: self.depth,
            error_bound: self.error_bound,
            hoeffding: self.hoeffding,
            conjugate: self.conjugate,
            conjugate_interval: self.conjugate.map(|conjugate| conjugate.interval(self.level)),
            diagnostic: self.diagnostic,
            parts: self.parts.iter().map(part).collect::<Result<_>>()?,
            difference: self.difference.clone().map(difference),
            notes: self.notes.clone(),
        })
    }
}

/// The main posterior and the named parts, from statistics laid out chain × part.
pub(super) fn split(
    statistics: &[f64],
    chains: usize,
    sample: &Sample,
) -> Result<(Draws, Vec<(String, Draws)>)> {
    let count = statistics.len() / chains;
    let draws = |part: usize| Draws::try_from(column_of(statistics, count, part).into_owned());
    if count == 1 {
        return Ok((draws(0)?, Vec::new()));
    }
    let names: Vec<_> = match sample.categories() {
        [] => sample.names().iter().collect(),
        categories => categories.iter().map(|(name, _)| name).collect(),
    };
    let parts = names.into_iter().enumerate().map(|(part, name)| Ok((name.clone(), draws(part)?)));
    Ok((draws(sample.positive())?, parts.collect::<Result<_>>()?))
}

/// Notes on settings and results that are easy to misread.
pub(super) fn cautions(
    draws: &Draws,
    sample: &Sample,
    settings: &EstimateSettings,
    properties: &Properties,
) -> Vec<String> {
    let mut notes = Vec::new();
    let (values, rows) = (draws.values(), sample.rows());
    if let Some(depth) = settings.depth {
        let reached = (depth as f64 / (rows as f64 + properties.prior.count + depth as f64)).sqrt();
        if reached < 0.95 {
            notes.push(format!(
                "depth {depth} after {rows} rows gives about {:.1}% of the limit's deviation; leave the depth \
                 out for the full uncertainty",
                100.0 * reached
            ));
        }
    }
    if (values.len() + 1) as f64 * (1.0 - settings.level) < 2.0 - 1e-9 {
        notes.push(format!(
            "{} chains are too few to reach the ends of this interval; run more",
            values.len()
        ));
    }
    if values.iter().all(|&value| value == values[0]) {
        let cause =
            if settings.plugs_in() { "; with prior 0, an outcome never seen is never generated" } else { "" };
        notes.push(format!("every chain gave {}{cause}", values[0]));
    } else if rows <= 3 && properties.support.is_none() {
        notes.push(
            "with so few rows the posterior may have no finite mean or deviation; read the interval".into(),
        );
    }
    notes
}
