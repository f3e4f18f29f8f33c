//! A ratio of sums over independent units, as the mean of one pseudo-value for each unit.
//!
//! A mean of clustered rows is such a ratio: the clusters' totals over their sizes. With θ = Σa / Σd and the
//! leverage h = d / Σd, a unit's influence among G is (G − 1)(a − θd) / (Σd (1 − h)), which is the jackknife's.
//! Without the 1 − h a large cluster, which pulls θ towards itself, would hide its own error.

use super::clusters::{Index, check_cluster_count};
use super::{Term, check_varies, of_derived, terms, with_columns};
use crate::estimate::lanes::CHAINS;
use crate::estimate::population::sum_of;
use crate::estimate::sample::Contrast;
use crate::estimate::tails::Limits;
use crate::estimate::variates::gamma_draws;
use crate::estimate::{Draws, Estimate, EstimateSettings, Family, Range, Sample, under_family};
use crate::random::stream;
use crate::table::quote;
use crate::{Error, Result, Runner};

/// An influence that is this small beside the unit's total is rounding.
const ROUNDING: f64 = 1e-12;

/// Below this many effective units the widening is large enough to need explaining.
const FEWEST_EFFECTIVE: f64 = 5.0;

pub(super) struct PseudoValues {
    pub columns: Vec<Column>,
    /// The number of each cluster, in order. Empty if the units are rows.
    pub clusters: Vec<u32>,
    pub leverages: Vec<f64>,
    /// How often each unit was observed, if they are counted rows.
    pub counts: Option<Vec<u64>>,
}

pub(super) struct Column {
    pub name: String,
    /// θ.
    pub centre: f64,
    /// Each unit's pseudo-value less θ. They average 0.
    pub influences: Vec<f64>,
    /// Those of θ itself.
    pub limits: Limits,
}

/// Refuses denominators whose mean could be 0, which leaves the ratio without any bound.
fn check_denominator(sample: &Sample) -> Result<()> {
    const STANDARD_ERRORS: f64 = 4.0;
    let data = sample.moments()[1];
    let has_one_sign = sample.column(1).all(|value| value * data.mean >= 0.0);
    let error = if has_one_sign { 0.0 } else { (data.variance / sample.rows() as f64).sqrt() };
    if data.mean.abs() > STANDARD_ERRORS * error {
        return Ok(());
    }
    let name = quote(&sample.names()[1]);
    Err(Error::Data(format!("the mean of {name} is {}, too near 0 to divide by", data.mean)))
}

impl PseudoValues {
    pub fn new(sample: &Sample, settings: &EstimateSettings) -> Result<Self> {
        check_cluster_count(sample)?;
        let mut terms = terms(sample, settings);
        let mut sizes = vec![1.0; sample.stored_rows()];
        if sample.contrast() == Some(Contrast::Ratio) {
            check_denominator(sample)?;
            let (name, denominators, below) = terms.remove(1);
            let (title, _, limits) = &mut terms[0];
            let low = if limits.range.low >= 0.0 && below.range.low >= 0.0 { 0.0 } else { f64::NEG_INFINITY };
            (*title, limits.range) = (format!("{title} / {name}"), Range { low, high: f64::INFINITY });
            sizes = denominators;
        }

        let (mut clusters, mut counts) = (Vec::new(), sample.row_counts().map(<[u64]>::to_vec));
        if let Some(index) = sample.clusters().map(Index::new) {
            for values in terms.iter_mut().map(|(_, values, _)| values).chain([&mut sizes]) {
                *values = index.totals(sample, values.iter().copied());
            }
            (clusters, counts) = (index.numbers, None);
        }
        // A unit of 0 / 0, such as a visitor without orders, is no evidence.
        let kept: Vec<_> =
            sizes.iter().zip(&terms[0].1).map(|(&size, &total)| size != 0.0 || total != 0.0).collect();
        if kept.contains(&false) {
            terms
                .iter_mut()
                .map(|(_, values, _)| values)
                .chain([&mut sizes])
                .for_each(|all| retain(all, &kept));
            counts.iter_mut().for_each(|counts| retain(counts, &kept));
            retain(&mut clusters, &kept);
        }

        let mut pseudo = Self { columns: Vec::new(), clusters, leverages: Vec::new(), counts };
        let size = pseudo.sum(&sizes, |size| size);
        pseudo.leverages = sizes.iter().map(|unit| unit / size).collect();
        if pseudo.leverages.iter().any(|&leverage| leverage >= 1.0) {
            return Err(Error::Data(format!(
                "one {} holds the whole denominator, and a ratio needs at least 2",
                pseudo.unit()
            )));
        }
        pseudo.columns = terms.into_iter().map(|term| pseudo.column(term, size, settings)).collect();
        Ok(pseudo)
    }

    fn unit(&self) -> &'static str {
        if self.clusters.is_empty() { "row" } else { "cluster" }
    }

    /// Σ `term`(value) over the units.
    fn sum(&self, values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
        match &self.counts {
            Some(counts) => {
                values.iter().zip(counts).map(|(&value, &count)| count as f64 * term(value)).sum()
            }
            None => sum_of(values, |&value| term(value)),
        }
    }

    /// G.
    fn units(&self) -> f64 {
        self.sum(&self.leverages, |_| 1.0)
    }

    fn column(&self, (name, totals, limits): Term, size: f64, settings: &EstimateSettings) -> Column {
        let (units, centre) = (self.units(), self.sum(&totals, |total| total) / size);
        let influence = |(total, leverage): (&f64, &f64)| {
            let residual = total / size - centre * leverage;
            let residual = if residual.abs() > ROUNDING * (total / size).abs() { residual } else { 0.0 };
            residual * if settings.plugs_in() { units } else { (units - 1.0) / (1.0 - leverage) }
        };
        let mut influences: Vec<_> = totals.iter().zip(&self.leverages).map(influence).collect();
        let offset = self.sum(&influences, |influence| influence) / units;
        influences.iter_mut().for_each(|influence| *influence -= offset);
        // Unequal sizes blur the lower end of the pseudo-values, and so hide their skew. A quantity that is
        // positive in most units has 0 to measure its tail from.
        let is_positive =
            limits.range.low == 0.0 && 2.0 * self.sum(&totals, |total| f64::from(total > 0.0)) > units;
        let origin = if is_positive { 0.0 } else { limits.origin };
        Column { name, centre, influences, limits: Limits { origin, ..limits } }
    }

    /// The posterior of each column's θ.
    pub fn draw(&self, settings: &EstimateSettings, runner: &Runner) -> Result<(Estimate, Vec<Draws>)> {
        let (units, largest) = (self.units(), self.leverages.iter().copied().fold(0.0, f64::max));
        let term = |Column { name, centre, influences, limits }: &Column| {
            let values: Vec<_> = influences.iter().map(|influence| centre + influence).collect();
            // No unit can have more influence than the largest would at a limit.
            let reach = |limit: f64| centre + (units - 1.0) * largest / (1.0 - largest) * (limit - centre);
            let low = values.iter().copied().fold(reach(limits.range.low), f64::min);
            let high = values.iter().copied().fold(reach(limits.range.high), f64::max);
            let term = (name.clone(), values, Limits { range: Range { low, high }, ..*limits });
            check_varies(&term, settings, self.unit()).map(|()| term)
        };
        let terms = self.columns.iter().map(term).collect::<Result<Vec<_>>>()?;
        let derived = Sample::derived(&terms, self.counts.as_deref())?;
        let (mut run, columns) =
            with_columns(under_family(Family::Bootstrap, &derived, &of_derived(settings), runner)?);

        let effective = self.sum(&self.leverages, |leverage| leverage * leverage).recip();
        if effective < FEWEST_EFFECTIVE && effective < 0.9 * units {
            run.notes.push(format!(
                "the {}s are so unequal that they count as {effective:.1} of one size, which widens the interval",
                self.unit()
            ));
        }
        let kept_dof = if settings.plugs_in() { units - 1.0 } else { (effective - 1.0).max(1.0) };
        let factors = widening(units - 1.0, kept_dof, run.draws.values().len(), settings.seed);
        let widen = |(draws, column): (&Draws, &Column)| {
            let Range { low, high } = column.limits.range;
            let widened = draws
                .values()
                .iter()
                .zip(&factors)
                .map(|(draw, factor)| (draw + (factor - 1.0) * (draw - column.centre)).clamp(low, high));
            Draws::try_from(widened.collect::<Vec<_>>())
        };
        Ok((run, columns.iter().zip(&self.columns).map(widen).collect::<Result<_>>()?))
    }
}

/// For each chain, a factor that turns Student's t with `dof` degrees of freedom into one with `kept` of them.
///
/// A few large units carry most of the variance, so it is less well known than their number suggests. Of a draw
/// from χ²(dof), the share that belongs to `kept` is Beta(kept / 2, (dof − kept) / 2), whatever the draw.
fn widening(dof: f64, kept: f64, chains: usize, seed: u64) -> Vec<f64> {
    // With this many the two intervals differ by less than 0.15%.
    const MANY: f64 = 1000.0;
    if kept > MANY || kept > dof - 1e-6 {
        return vec![1.0; chains];
    }
    let mut random = stream(seed, "degrees of freedom", 0);
    let batch = |_| {
        let [inside, outside] = [kept, dof - kept].map(|dof| gamma_draws(dof / 2.0, &mut random));
        std::array::from_fn::<_, CHAINS, _>(|chain| {
            (kept / dof * (1.0 + outside[chain] / inside[chain])).sqrt()
        })
    };
    (0..chains.div_ceil(CHAINS)).flat_map(batch).collect()
}

fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next().is_some_and(|&kept| kept));
}
