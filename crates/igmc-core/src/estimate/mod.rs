//! Algorithm 1 of Zhang (2023): the posterior of a statistic, from any generative approach.
//!
//! A chain draws an observation from Φ, adds it to the sample, and repeats. The statistic of the
//! completed sample is one draw from the posterior.
//!
//! ```
//! use igmc_core::Runner;
//! use igmc_core::estimate::{EstimateSettings, Sample, estimate};
//!
//! let sample = Sample::new(vec![4.1, 5.3, 4.8, 6.0, 5.1, 4.4])?;
//! let result = estimate(&sample, &EstimateSettings::default(), &Runner::new(None)?)?;
//! let (lower, upper) = result.draws.interval(0.95)?;
//! assert!(lower < 4.95 && 4.95 < upper);
//! # Ok::<(), igmc_core::Error>(())
//! ```

mod approach;
mod batch;
mod counts;
pub mod deep;
mod designs;
mod diagnostic;
mod draws;
mod families;
mod lanes;
mod ordered;
mod plan;
mod population;
mod reference;
mod result;
mod sample;
mod select;
mod settings;
mod statistic;
mod steps;
mod tails;
mod variants;
mod variates;

pub use approach::{Approach, Chain, Prior, Properties};
pub use batch::{Batch, Shortcut};
pub use counts::Counts;
pub use diagnostic::Diagnostic;
pub use draws::{Draws, Spread};
pub use families::Family;
pub use population::{Moments, Population};
pub use reference::Conjugate;
pub use result::{Difference, Estimate, PartSummary, Summary};
pub use sample::Sample;
pub use select::{Selected, Selection};
pub use settings::{EstimateSettings, Range};
pub use statistic::{Statistic, StatisticFunction};
pub use variants::{
    Comparison, ComparisonSummary, GroupSummary, Standing, Variant, VariantSummary, estimate_groups,
};

use std::borrow::Cow;

use self::plan::Plan;
use crate::{Error, Result, Runner};

/// The posterior of a statistic of `sample`, under the family in `settings` or one chosen from the data.
pub fn estimate(sample: &Sample, settings: &EstimateSettings, runner: &Runner) -> Result<Estimate> {
    check(sample, settings)?;
    let family = settings.family.unwrap_or_else(|| Family::choose([sample]));
    let mut result = match sample.is_plain() {
        true => under_family(family, sample, settings, runner)?,
        false => designs::estimate(family, sample, settings, runner)?,
    };
    if settings.family.is_none() {
        result.notes.insert(0, family.why_chosen());
    }
    Ok(result)
}

/// The posterior of a statistic under your own Φ, which has already seen `sample`.
///
/// The `family` and `prior` of `settings` are not used.
pub fn estimate_with(
    approach: &dyn Approach,
    sample: &Sample,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Estimate> {
    check(sample, settings)?;
    if !sample.is_plain() {
        return Err(Error::Setting(
            "a family of your own takes none of --cluster, --paired and --ratio".into(),
        ));
    }
    under_approach(approach, &*sample.expanded()?, settings, runner)
}

fn check(sample: &Sample, settings: &EstimateSettings) -> Result<()> {
    settings.check()?;
    if settings.control.is_some() {
        return Err(Error::Setting(
            "--control names one of several groups, and there are none; add --by".into(),
        ));
    }
    match settings.range {
        Some(Range { low, high }) => sample
            .require(&format!("within the range {low} to {high}"), |value| (low..=high).contains(&value)),
        None => Ok(()),
    }
}

fn under_family(
    family: Family,
    sample: &Sample,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Estimate> {
    let sample = if family.takes_counts(settings) { Cow::Borrowed(sample) } else { sample.expanded()? };
    under_approach(family.fit(&sample, settings, runner)?.as_ref(), &sample, settings, runner)
}

fn under_approach(
    approach: &dyn Approach,
    sample: &Sample,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Estimate> {
    if settings.depth.is_none() {
        settings.statistic.check_ignores_size(sample)?;
    }
    let (family, properties) = (approach.name(), approach.properties());
    let range = settings.range.or(properties.support.filter(|_| properties.known_support));
    let shortcut = approach.shortcut(&settings.statistic, settings.depth);
    let plan = Plan::new(settings, &properties, sample, shortcut.is_some())?;
    let outcomes = batch::run(approach, shortcut, sample, &plan, settings, runner)?;
    let (diagnostic, mut notes) =
        diagnostic::examine(&outcomes.moments, sample, &plan, &properties, &family, settings.unchecked)?;
    let (draws, parts) = result::split(&outcomes.statistics, plan.chains, sample)?;
    notes.extend(result::cautions(&draws, sample, settings, &properties));
    notes.extend(properties.notes);

    let of_mean = matches!(settings.statistic, Statistic::Mean);
    Ok(Estimate {
        family,
        statistic: sample.describe(&settings.statistic),
        rows: sample.rows(),
        clusters: None,
        level: settings.level,
        depth: settings.depth,
        error_bound: plan.error_bound,
        hoeffding: range.filter(|_| of_mean).map(|range| reference::hoeffding(sample, range, settings.level)),
        conjugate: properties.conjugate.filter(|_| of_mean),
        diagnostic,
        notes,
        difference: None,
        draws,
        parts,
    })
}
