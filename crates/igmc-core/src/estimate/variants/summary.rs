//! A comparison without its draws.

use serde::Serialize;

use super::{Comparison, Standing, Variant};
use crate::estimate::{Difference, Estimate, Spread, Summary};
use crate::{Error, Result};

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
    /// The group that the others are compared with, if there are others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<String>,
    /// Whether the best group is the one with the lowest statistic.
    pub lower_is_better: bool,
    /// Each other group against the control.
    pub comparisons: Vec<VariantSummary>,
    /// The other group less the control, if there are two groups.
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
    /// How it stands against the others.
    #[serde(flatten)]
    pub standing: Standing,
}

/// The figures of one group against the control.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VariantSummary {
    /// The group.
    pub name: String,
    /// Its statistic less the control's.
    pub difference: Difference,
    /// The difference over the size of the control's statistic, unless that may be 0.
    pub lift: Option<Spread>,
    /// How far its statistic is expected to fall short of the control's, counting a gain as 0.
    pub expected_loss: f64,
}

impl Comparison {
    /// The figures, without the draws.
    pub fn summary(&self) -> Result<ComparisonSummary> {
        let (_, first) = self.groups.first().ok_or_else(|| Error::Data("there are no groups".into()))?;
        let group = |((name, result), &standing): (&(String, Estimate), &Standing)| {
            Ok(GroupSummary { name: name.clone(), summary: result.summary()?, standing })
        };
        let variant = |variant: &Variant| {
            let difference = Difference {
                name: self.difference_name(variant),
                spread: variant.difference.spread(first.level)?,
                probability_positive: variant.probability_positive,
            };
            let lift = variant.lift.as_ref().map(|lift| lift.spread(first.level)).transpose()?;
            Ok(VariantSummary {
                name: variant.name.clone(),
                difference,
                lift,
                expected_loss: variant.expected_loss,
            })
        };
        let comparisons: Vec<_> = self.variants.iter().map(variant).collect::<Result<_>>()?;
        Ok(ComparisonSummary {
            family: first.family.clone(),
            rows: self.groups.iter().map(|(_, result)| result.rows).sum(),
            level: first.level,
            groups: self.groups.iter().zip(&self.standings).map(group).collect::<Result<_>>()?,
            control: (!comparisons.is_empty()).then(|| self.groups[self.control].0.clone()),
            lower_is_better: self.lower_is_better,
            difference: (comparisons.len() == 1).then(|| comparisons[0].difference.clone()),
            comparisons,
            notes: self.notes.clone(),
        })
    }

    /// Which is taken from which, such as `B - A`.
    pub fn difference_name(&self, variant: &Variant) -> String {
        format!("{} - {}", variant.name, self.groups[self.control].0)
    }
}
