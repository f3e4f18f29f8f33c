//! One posterior for each group, and the difference between two.

use serde::{Deserialize, Serialize};

use super::{Draws, Estimate, EstimateSettings, Family, Sample, Spread, Summary, estimate};
use crate::random::derive_seed;
use crate::{Error, Result, Runner};

/// The posteriors of independent groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Each group's name and posterior, in the order given.
    pub groups: Vec<(String, Estimate)>,
    /// With two groups, the second's statistic less the first's.
    pub difference: Option<Draws>,
    /// Notes on all the groups. Each group's own are in its estimate.
    pub notes: Vec<String>,
}

/// A [`Comparison`] without its draws: what `igmc estimate --json` prints for groups.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ComparisonSummary {
    /// The name of the generative approach.
    pub family: String,
    /// The number of observations in all groups.
    pub rows: u64,
    /// The probability that the intervals hold.
    pub level: f64,
    /// Each group.
    pub groups: Vec<GroupSummary>,
    /// The difference, if there are two groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// Notes on all the groups.
    pub notes: Vec<String>,
}

/// The figures of one group.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupSummary {
    /// The group.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The figures of the second group's statistic less the first's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// Which is taken from which, such as `B - A`.
    pub name: String,
    /// The centre and the width of the posterior.
    #[serde(flatten)]
    pub spread: Spread,
    /// The probability that the second group's statistic is the larger.
    pub probability_positive: f64,
}

pub(super) fn check_group_count(count: usize) -> Result<()> {
    const MOST_GROUPS: usize = 1000;
    if (1..=MOST_GROUPS).contains(&count) {
        return Ok(());
    }
    Err(Error::Limit(format!("there must be from 1 to {MOST_GROUPS} groups, not {count}")))
}

/// Estimates the same statistic in each named sample, under one family.
pub fn estimate_groups(
    samples: &[(String, Sample)],
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Comparison> {
    settings.check()?;
    check_group_count(samples.len())?;
    let family = settings.family.unwrap_or_else(|| Family::choose(samples.iter().map(|(_, sample)| sample)));
    let run = |index: usize, chains: Option<usize>| {
        let (name, sample) = &samples[index];
        // Groups must not share random numbers, or their difference would come out too narrow.
        let seed = derive_seed(settings.seed, "group", index as u64);
        let settings = EstimateSettings { family: Some(family), seed, chains, ..settings.clone() };
        match estimate(sample, &settings, runner) {
            Ok(result) => Ok((name.clone(), result)),
            Err(Error::Data(cause)) => Err(Error::Data(format!("in the group {name:?}, {cause}"))),
            Err(Error::Diverged(cause)) => Err(Error::Diverged(format!("in the group {name:?}, {cause}"))),
            Err(other) => Err(other),
        }
    };
    let mut groups =
        (0..samples.len()).map(|index| run(index, settings.chains)).collect::<Result<Vec<_>>>()?;

    // A tolerance can choose more chains for one group than another, and draws are paired by chain.
    let chains = groups.iter().map(|(_, result)| result.draws.values().len()).max();
    for (index, group) in groups.iter_mut().enumerate() {
        if Some(group.1.draws.values().len()) != chains {
            *group = run(index, chains)?;
        }
    }
    let difference = match groups.as_slice() {
        [(_, first), (_, second)] => {
            let pairs = first.draws.values().iter().zip(second.draws.values());
            Some(Draws::try_from(pairs.map(|(first, second)| second - first).collect::<Vec<_>>())?)
        }
        _ => None,
    };
    let notes = settings.family.is_none().then(|| family.why_chosen()).into_iter().collect();
    Ok(Comparison { groups, difference, notes })
}

impl From<Estimate> for Comparison {
    /// A single group, with no name.
    fn from(estimate: Estimate) -> Self {
        Self { groups: vec![(String::new(), estimate)], difference: None, notes: Vec::new() }
    }
}

impl Comparison {
    /// The figures, without the draws.
    pub fn summary(&self) -> Result<ComparisonSummary> {
        let (_, first) = self.groups.first().ok_or_else(|| Error::Data("there are no groups".into()))?;
        let group = |(name, result): &(String, Estimate)| {
            Ok(GroupSummary { name: name.clone(), summary: result.summary()? })
        };
        let difference = match (&self.difference, self.groups.as_slice()) {
            (Some(draws), [(from, _), (to, _)]) => Some(Difference {
                name: format!("{to} - {from}"),
                spread: draws.spread(first.level)?,
                probability_positive: draws.probability_above(0.0),
            }),
            _ => None,
        };
        Ok(ComparisonSummary {
            family: first.family.clone(),
            rows: self.groups.iter().map(|(_, result)| result.rows).sum(),
            level: first.level,
            groups: self.groups.iter().map(group).collect::<Result<_>>()?,
            difference,
            notes: self.notes.clone(),
        })
    }
}
