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
pub mod deep;
mod diagnostic;
mod draws;
mod families;
mod groups;
mod lanes;
mod plan;
mod population;
mod reference;
mod result;
mod sample;
mod select;
mod settings;
mod statistic;
mod steps;
mod variates;

pub use approach::{Approach, Chain, Prior, Properties};
pub use batch::{Batch, Shortcut};
pub use diagnostic::Diagnostic;
pub use draws::{Draws, Spread};
pub use families::Family;
pub use groups::{Comparison, ComparisonSummary, Difference, GroupSummary, estimate_groups};
pub use population::{Moments, Population};
pub use reference::Conjugate;
pub use result::{Estimate, PartSummary, Summary};
pub use sample::Sample;
pub use select::{Counts, Selected, Selection};
pub use settings::{EstimateSettings, Range};
pub use statistic::{Statistic, StatisticFunction};

use self::plan::Plan;
use crate::{Result, Runner};

/// The posterior of a statistic of `sample`, under the family in `settings` or one chosen from the data.
pub fn estimate(sample: &Sample, settings: &EstimateSettings, runner: &Runner) -> Result<Estimate> {
    settings.check()?;
    let family = settings.family.unwrap_or_else(|| Family::choose([sample]));
    let approach = family.fit(sample, settings, runner)?;
    let mut result = estimate_with(approach.as_ref(), sample, settings, runner)?;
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
    settings.check()?;
    let (family, properties) = (approach.name(), approach.properties());
    let range = settings.range.or(properties.support.filter(|_| properties.known_support));
    if let Some(Range { low, high }) = settings.range {
        sample
            .require(&format!("within the range {low} to {high}"), |value| (low..=high).contains(&value))?;
    }

    let shortcut = approach.shortcut(&settings.statistic, settings.depth);
    let plan = Plan::new(settings, &properties, sample, shortcut.is_some())?;
    let outcomes = batch::run(approach, shortcut, sample, &plan, settings, runner)?;
    let (diagnostic, mut notes) =
        diagnostic::examine(&outcomes.moments, sample, &plan, &properties, &family, settings.unchecked)?;
    let (draws, parts) = result::split(&outcomes.statistics, plan.chains, sample)?;
    notes.extend(result::cautions(&draws, sample, settings, &properties));

    let of_mean = matches!(settings.statistic, Statistic::Mean);
    Ok(Estimate {
        family,
        statistic: sample.describe(&settings.statistic),
        rows: sample.rows(),
        level: settings.level,
        depth: settings.depth,
        error_bound: plan.error_bound,
        hoeffding: range.filter(|_| of_mean).map(|range| reference::hoeffding(sample, range, settings.level)),
        conjugate: properties.conjugate.filter(|_| of_mean),
        diagnostic,
        notes,
        draws,
        parts,
    })
}
