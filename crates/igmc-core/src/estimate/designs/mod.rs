//! Pairs, clusters and ratios. Each becomes a table of independent rows, which the urn then takes as usual.

mod clusters;
mod jackknife;
mod shared;

use std::sync::Arc;

use ndarray::s;

use self::jackknife::PseudoValues;
pub(super) use self::shared::{differences_within_clusters, share_clusters};
use super::families::check_quantile_in_reach;
use super::ordered::Ordered;
use super::sample::Contrast;
use super::tails::{Limits, Tail};
use super::{Draws, Estimate, EstimateSettings, Family, Range, Sample, Statistic, under_family};
use crate::table::quote;
use crate::{Error, Result, Runner};

/// A column whose mean is wanted: its name, its value in each stored row, and what is known beyond them.
type Term = (String, Vec<f64>, Limits);

/// The posterior of a sample that is not plain.
pub(super) fn estimate(
    family: Family,
    sample: &Sample,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Estimate> {
    check(family, sample, settings)?;
    let (mut run, mut columns) = match (&settings.statistic, sample.contrast(), sample.clusters()) {
        (Statistic::Function(_), ..) => with_columns(of_function(family, sample, settings, runner)?),
        (Statistic::Mean, Some(Contrast::Difference), None) => {
            let terms = terms(sample, settings);
            terms.iter().try_for_each(|term| check_varies(term, settings, "row"))?;
            let derived = Sample::derived(&terms, sample.row_counts())?;
            with_columns(under_family(family, &derived, &of_derived(settings), runner)?)
        }
        (_, Some(Contrast::Difference), None) => {
            with_columns(under_family(family, sample, settings, runner)?)
        }
        _ => PseudoValues::new(sample, settings)?.draw(settings, runner)?,
    };
    if let (Statistic::Quantile(share), Some(_)) = (&settings.statistic, sample.clusters()) {
        let quantiles = |(column, shares)| quantiles_from_shares(sample, column, shares, *share, settings);
        columns = columns.iter().enumerate().map(quantiles).collect::<Result<_>>()?;
        run.error_bound = None;
    }

    let names = sample.names();
    let difference = (sample.contrast() == Some(Contrast::Difference)).then(|| difference_name(sample));
    let draws = match (&difference, &columns[..]) {
        (Some(_), [first, second]) => second.less(first)?,
        (Some(_), [.., last]) => last.clone(),
        _ => columns[0].clone(),
    };
    let parts = if columns.len() > 1 { names.iter().cloned().zip(columns).collect() } else { Vec::new() };
    let statistic = match sample.contrast() {
        Some(Contrast::Ratio) => format!("ratio of {} to {}", names[0], names[1]),
        _ => sample.describe(&settings.statistic),
    };
    let clusters = sample.clusters().map(|numbers| clusters::distinct(numbers).len() as u64);
    Ok(Estimate {
        statistic,
        rows: sample.rows(),
        clusters,
        hoeffding: None,
        difference,
        draws,
        parts,
        ..run
    })
}

fn check(family: Family, sample: &Sample, settings: &EstimateSettings) -> Result<()> {
    let (is_ratio, is_clustered) = (sample.contrast() == Some(Contrast::Ratio), sample.clusters().is_some());
    let refusal = match &settings.statistic {
        _ if (is_ratio || is_clustered) && family != Family::Bootstrap => {
            format!("the {family} family takes neither --cluster nor --ratio; leave the family out")
        }
        Statistic::Mean => return Ok(()),
        other if is_ratio => format!("--ratio is a ratio of means, and has no {other}"),
        other if !sample.categories().is_empty() => {
            format!("labels have no {other}; leave the statistic out to estimate their shares")
        }
        Statistic::Function(_) if is_clustered && settings.depth.is_some() => {
            "a function of clustered rows has only the limit; leave the depth out".into()
        }
        _ => {
            clusters::check_cluster_count(sample)?;
            return check_quantile_in_reach(sample, settings);
        }
    };
    Err(Error::Setting(refusal))
}

/// The settings for the means of derived columns, which carry their own limits.
fn of_derived(settings: &EstimateSettings) -> EstimateSettings {
    EstimateSettings { statistic: Statistic::Mean, range: None, ..settings.clone() }
}

/// A run, and the draws of each of its columns.
fn with_columns(mut run: Estimate) -> (Estimate, Vec<Draws>) {
    let parts: Vec<_> = std::mem::take(&mut run.parts).into_iter().map(|(_, draws)| draws).collect();
    let columns = if parts.is_empty() { vec![run.draws.clone()] } else { parts };
    (run, columns)
}

fn difference_name(sample: &Sample) -> String {
    format!("{} - {}", sample.names()[1], sample.names()[0])
}

/// A function sees the rows themselves, and of a pair each column in turn.
fn of_function(
    family: Family,
    sample: &Sample,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Estimate> {
    let mut settings = settings.clone();
    if let (Statistic::Function(function), Some(_)) = (settings.statistic.clone(), sample.contrast()) {
        settings.statistic = Statistic::Function(Arc::new(move |rows| {
            Ok(function(rows.slice(s![.., 1..]))? - function(rows.slice(s![.., ..1]))?)
        }));
    }
    under_family(family, sample, &settings, runner)
}

/// For each column the values whose mean gives the statistic, and for a pair their difference.
///
/// For a quantile they say whether a row lies at or below the sample's, and a pair is subtracted afterwards.
fn terms(sample: &Sample, settings: &EstimateSettings) -> Vec<Term> {
    let known = settings.range.or(sample.is_binary().then_some(Range::UNIT));
    let term = |column: usize| {
        let (values, limits) = (sample.column(column), Limits::of(sample, column, known));
        let (values, range) = match settings.statistic {
            Statistic::Variance => {
                let (mean, Range { low, high }) = (sample.moments()[column].mean, limits.range);
                // Squares about the sample's own mean fall short by that mean's variance.
                let bias = if settings.plugs_in() { 0.0 } else { clusters::variance_of_mean(sample, column) };
                let squares = values.map(|value| (value - mean).powi(2) + bias).collect();
                (squares, Range { low: 0.0, high: (high - mean).max(mean - low).powi(2) + bias })
            }
            Statistic::Quantile(share) => {
                let threshold = threshold(&Ordered::new(sample, column), share);
                (values.map(|value| f64::from(value <= threshold)).collect(), Range::UNIT)
            }
            _ => (values.collect(), limits.range),
        };
        (sample.names()[column].clone(), values, Limits { range, ..limits })
    };
    let mut terms: Vec<Term> = (0..sample.columns()).map(term).collect();
    if sample.contrast() == Some(Contrast::Difference) && settings.statistic.is_moment() {
        let ((_, first, from), (_, second, to)) = (&terms[0], &terms[1]);
        let values = second.iter().zip(first).map(|(second, first)| second - first).collect();
        terms.push((difference_name(sample), values, Limits::of_difference(from.range, to.range)));
    }
    terms
}

/// The sample's quantile, or just under it if that is the largest value, so that it divides the rows.
fn threshold(ordered: &Ordered, share: f64) -> f64 {
    let quantile = ordered.at(((share * ordered.rows as f64) as u64).min(ordered.rows - 1));
    if quantile == ordered.at(ordered.rows - 1) { quantile.next_down() } else { quantile }
}

/// Woodruff's (1952) inversion: where a chain has more of the population below the sample's quantile than the
/// sample has, its quantile is that many ranks lower.
fn quantiles_from_shares(
    sample: &Sample,
    column: usize,
    shares: &Draws,
    share: f64,
    settings: &EstimateSettings,
) -> Result<Draws> {
    let (ordered, rows) = (Ordered::new(sample, column), sample.rows() as f64);
    let threshold = threshold(&ordered, share);
    let below = sample.column(column).enumerate().filter(|&(_, value)| value <= threshold);
    let observed = below.map(|(row, _)| sample.count(row)).sum::<u64>() as f64 / rows;
    let tails = Tail::both(&ordered, sample.moments()[column], Limits::of(sample, column, settings.range));
    let beyond = tails.map(|tail| if settings.plugs_in() { tail.extreme } else { tail.last_quantile(1.0) });
    let quantile = |drawn: &f64| ordered.between((share + observed - drawn) * (rows + 1.0) - 1.0, beyond);
    shares.values().iter().map(quantile).collect::<Vec<_>>().try_into()
}

/// Refuses a term that is the same in every `unit`, unless its limits say where other values could lie.
fn check_varies((name, values, limits): &Term, settings: &EstimateSettings, unit: &str) -> Result<()> {
    if values.iter().any(|&value| value != values[0]) || limits.are_finite() && !settings.plugs_in() {
        return Ok(());
    }
    let name = if name.is_empty() { "the statistic".into() } else { quote(name) };
    Err(Error::Data(format!(
        "{name} is {} in every {unit}, and constant data says nothing of its spread",
        values[0]
    )))
}
