//! One posterior for each group, and how each compares with the control and with the best.

mod best;
mod summary;

use serde::{Deserialize, Serialize};

pub use self::best::Standing;
pub use self::summary::{ComparisonSummary, GroupSummary, VariantSummary};
use super::designs::{differences_within_clusters, share_clusters};
use super::population::sum_of;
use super::{Conjugate, Draws, Estimate, EstimateSettings, Family, Range, Sample, estimate};
use crate::random::derive_seed;
use crate::table::{Decimal, Matching, list, quote};
use crate::{Error, Result, Runner};

/// The posteriors of some groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Each group's name and posterior, in the order given.
    pub groups: Vec<(String, Estimate)>,
    /// How each group stands against the others.
    pub standings: Vec<Standing>,
    /// Which of the groups is the control.
    pub control: usize,
    /// Each other group against the control.
    pub variants: Vec<Variant>,
    /// With two groups, the other's statistic less the control's.
    pub difference: Option<Draws>,
    /// Whether the best group is the one with the lowest statistic.
    pub lower_is_better: bool,
    /// Notes on all the groups. Each group's own are in its estimate.
    pub notes: Vec<String>,
}

/// One group against the control.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// The group.
    pub name: String,
    /// Its statistic less the control's.
    pub difference: Draws,
    /// The difference over the size of the control's statistic, unless that may be 0.
    pub lift: Option<Draws>,
    /// The probability that its statistic is larger than the control's.
    pub probability_positive: f64,
    /// How far its statistic is expected to fall short of the control's, counting a gain as 0.
    pub expected_loss: f64,
}

pub(super) fn check_group_count(count: usize) -> Result<()> {
    const MOST_GROUPS: usize = 1000;
    if (1..=MOST_GROUPS).contains(&count) {
        return Ok(());
    }
    Err(Error::Limit(format!("there must be from 1 to {MOST_GROUPS} groups, not {count}")))
}

/// Estimates the same statistic in each named sample, under one family, and compares them.
///
/// The samples are independent, unless they have clusters in common.
pub fn estimate_groups(
    samples: &[(String, Sample)],
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Comparison> {
    settings.check()?;
    check_group_count(samples.len())?;
    let control = find_control(samples, settings.control.as_deref())?;
    let each = || samples.iter().map(|(_, sample)| sample);
    let family = settings.family.unwrap_or_else(|| Family::choose(each()));
    let mut notes = Vec::from_iter(settings.family.is_none().then(|| family.why_chosen()));
    // A group of nothing but zeros cannot tell by itself that its outcomes are 0 and 1.
    let is_binary = each().all(|sample| !sample.is_plain() && sample.has_only_zeros_and_ones());
    let range = settings.range.or((is_binary && each().any(Sample::is_binary)).then_some(Range::UNIT));
    let mut settings = EstimateSettings { family: Some(family), control: None, range, ..settings.clone() };
    let groups = estimate_each(samples, &settings, runner)?;

    let is_shared = share_clusters(samples);
    // In the control's place its own draws, and in every other the difference from them.
    let joint = if is_shared && settings.statistic.is_moment() {
        notes.push("the groups have clusters in common, so they are compared within those".into());
        (settings.chains, settings.tolerance) = (Some(groups[0].1.draws.values().len()), None);
        differences_within_clusters(samples, control, &settings, runner)?
    } else {
        notes.extend(is_shared.then(|| {
            let statistic = &settings.statistic;
            format!("for the {statistic}, the groups are compared as if they had no clusters in common")
        }));
        let base = &groups[control].1.draws;
        let less_base = |(index, (_, run)): (usize, &(_, Estimate))| {
            if index == control { Ok(base.clone()) } else { run.draws.less(base) }
        };
        groups.iter().enumerate().map(less_base).collect::<Result<_>>()?
    };
    Ok(compare(groups, joint, control, &settings, notes))
}

/// The group that is named, or else one called `control`, or else the first.
fn find_control(samples: &[(String, Sample)], named: Option<&str>) -> Result<usize> {
    let names: Vec<_> = samples.iter().map(|(name, _)| name).collect();
    let wanted = named.unwrap_or("control");
    let matches = |matching: Matching| {
        let key = matching.key(wanted, Decimal::Point)?;
        names.iter().position(|name| matching.key(name, Decimal::Point).as_ref() == Some(&key))
    };
    matches(Matching::Exact).or_else(|| matches(Matching::Loose)).or(named.is_none().then_some(0)).ok_or_else(
        || {
            Error::Setting(format!(
                "there is no group {} for --control; there are {}",
                quote(wanted),
                list(&names)
            ))
        },
    )
}

fn estimate_each(
    samples: &[(String, Sample)],
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Vec<(String, Estimate)>> {
    let run = |index: usize, chains: Option<usize>| {
        let (name, sample) = &samples[index];
        // Groups must not share random numbers, or their difference would come out too narrow.
        let seed = derive_seed(settings.seed, "group", index as u64);
        match estimate(sample, &EstimateSettings { seed, chains, ..settings.clone() }, runner) {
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
    Ok(groups)
}

fn compare(
    groups: Vec<(String, Estimate)>,
    mut joint: Vec<Draws>,
    control: usize,
    settings: &EstimateSettings,
    notes: Vec<String>,
) -> Comparison {
    let sign = if settings.lower_is_better { -1.0 } else { 1.0 };
    let base = joint.remove(control);
    let zeros = vec![0.0; base.values().len()];
    let mut columns: Vec<_> = joint.iter().map(Draws::values).collect();
    columns.insert(control, &zeros);
    let mut standings = best::standings(&columns, sign);

    // At a finite depth, or plugged in, the chains do not end at the conjugate posterior. Pólya's urn does.
    let is_limit = |posterior: &Conjugate| {
        settings.depth.is_none() && (!settings.plugs_in() || matches!(posterior, Conjugate::Beta { .. }))
    };
    let exact: Option<Vec<_>> = groups.iter().map(|(_, run)| run.conjugate.filter(is_limit)).collect();
    if let Some(probabilities) = exact.as_ref().and_then(|exact| best::probabilities_best(exact, sign)) {
        standings
            .iter_mut()
            .zip(probabilities)
            .for_each(|(standing, exact)| standing.probability_best = exact);
    }

    let has_one_sign = base.values().iter().all(|value| value.signum() == base.values()[0].signum());
    let variant = |(index, difference): (usize, Draws)| {
        let lifts =
            difference.values().iter().zip(base.values()).map(|(difference, base)| difference / base.abs());
        let losses = sum_of(difference.values(), |difference| (-sign * difference).max(0.0));
        let pair =
            exact.as_ref().and_then(|exact| best::probabilities_best(&[exact[control], exact[index]], 1.0));
        Variant {
            name: groups[index].0.clone(),
            lift: has_one_sign.then(|| lifts.collect::<Vec<_>>().try_into().ok()).flatten(),
            probability_positive: pair.map_or_else(|| difference.probability_above(0.0), |pair| pair[1]),
            expected_loss: losses / zeros.len() as f64,
            difference,
        }
    };
    let variants: Vec<_> =
        (0..groups.len()).filter(|&index| index != control).zip(joint).map(variant).collect();
    let difference = (variants.len() == 1).then(|| variants[0].difference.clone());
    Comparison {
        groups,
        standings,
        control,
        variants,
        difference,
        lower_is_better: settings.lower_is_better,
        notes,
    }
}

impl From<Estimate> for Comparison {
    /// A single group, with no name.
    fn from(estimate: Estimate) -> Self {
        Self {
            groups: vec![(String::new(), estimate)],
            standings: vec![Standing { probability_best: 1.0, expected_loss: 0.0 }],
            control: 0,
            variants: Vec::new(),
            difference: None,
            lower_is_better: false,
            notes: Vec::new(),
        }
    }
}
