//! What a person at a terminal sees: a table, a sketch of the posterior, and the checks on it.

use super::sketch::{Axis, WIDTH};
use crate::Result;
use crate::cli::Console;
use crate::estimate::{Estimate, Range, Spread};
use crate::plot::estimates::MOST_DRAWN;
use crate::posteriors::Posterior;
use crate::table::{Cells, Table};
use crate::write::{printable, readable};

/// Writes numbers down to the third figure of a posterior's width.
#[derive(Clone, Copy)]
struct Precision(Option<usize>);

impl Precision {
    fn of(low: f64, high: f64) -> Self {
        let decimals = 2.0 - (high - low).log10().floor();
        Self((-6.0..12.0).contains(&decimals).then_some(decimals.max(0.0) as usize))
    }

    fn write(self, value: f64) -> String {
        self.0.map_or_else(|| readable(value), |decimals| format!("{value:.decimals$}"))
    }

    fn range(self, Range { low, high }: Range) -> String {
        format!("{} to {}", self.write(low), self.write(high))
    }
}

pub fn show(posteriors: &[Posterior], console: &Console) -> Result<()> {
    let (run, chains) = (posteriors[0].run, posteriors[0].draws.values().len());
    let depth = run.depth.map_or_else(|| "run to the limit".into(), |depth| format!("of depth {depth}"));
    let Estimate { statistic, family, .. } = run;
    console.print(&printable(&format!(
        "Posterior of the {statistic} under the {family} family, from {chains} chains {depth}"
    )))?;
    console.write_table(&table(posteriors)?, None)?;
    if posteriors.iter().any(|posterior| posterior.variant().is_some()) {
        console.print("")?;
        console.write_table(&decisions(posteriors)?, None)?;
    }

    let (differences, groups): (Vec<_>, Vec<_>) =
        posteriors.iter().partition(|posterior| posterior.is_difference());
    let mut facts = Vec::new();
    for together in [&groups, &differences].into_iter().filter(|some| (1..=MOST_DRAWN).contains(&some.len()))
    {
        sketch(together, &mut facts)?;
    }
    facts.push(Default::default());
    if let [pair] = differences[..]
        && let Some(probability) = pair.probability_positive().filter(|_| pair.variant().is_none())
    {
        facts.push((format!("P({} > 0)", pair.name), pair.chance(probability)));
    }
    let runs: Vec<_> =
        posteriors.iter().filter_map(|posterior| Some((posterior, posterior.own_run()?))).collect();
    for (posterior, run) in runs.iter().filter(|_| runs.len() <= MOST_DRAWN) {
        let group = if runs.len() > 1 || !run.parts.is_empty() && run.difference.is_none() {
            format!("{}: ", posterior.name)
        } else {
            String::new()
        };
        facts.extend(checks(run)?.into_iter().map(|(name, value)| (format!("{group}{name}"), value)));
    }
    console.print_facts(&facts)
}

fn table(posteriors: &[Posterior]) -> Result<Table> {
    let spreads = posteriors.iter().map(Posterior::spread).collect::<Result<Vec<_>>>()?;
    let figures = |figure: fn(&Spread) -> f64| {
        Cells::text(
            spreads.iter().map(|spread| Precision::of(spread.lower, spread.upper).write(figure(spread))),
        )
    };
    let rows = |posterior: &Posterior| posterior.rows().unwrap_or(f64::NAN);
    let percent = readable(100.0 * posteriors[0].run.level);
    Table::new(vec![
        (String::new(), Cells::text(posteriors.iter().map(|posterior| &posterior.name))),
        ("rows".into(), Cells::from(posteriors.iter().map(rows).collect::<Vec<_>>())),
        ("mean".into(), figures(|spread| spread.mean)),
        ("sd".into(), figures(|spread| spread.sd)),
        (format!("{percent}% lower"), figures(|spread| spread.lower)),
        ("upper".into(), figures(|spread| spread.upper)),
    ])
}

/// A line for each group: its chance of being best, and how it compares with the control.
fn decisions(posteriors: &[Posterior]) -> Result<Table> {
    let (mut lines, percent) = (Vec::new(), readable(100.0 * posteriors[0].run.level));
    for posterior in posteriors {
        let Some(loss) = posterior.expected_loss() else { continue };
        let spread = posterior.spread()?;
        let chance =
            |probability: Option<f64>| probability.map(|value| posterior.chance(value)).unwrap_or_default();
        let lift = posterior.lift()?.map(|lift| {
            let [median, lower, upper] = [lift.median, lift.lower, lift.upper].map(|figure| 100.0 * figure);
            let decimals = Precision::of(lower, upper).0.unwrap_or(0);
            format!("{median:+.decimals$}% ({lower:+.decimals$}% to {upper:+.decimals$}%)")
        });
        lines.push([
            posterior.name.clone(),
            chance(posterior.standing().map(|standing| standing.probability_best)),
            chance(posterior.probability_positive()),
            Precision::of(spread.lower, spread.upper).write(loss),
            lift.unwrap_or_default(),
        ]);
    }
    let headings = ["", "P(best)", "P(> 0)", "expected loss", &format!("lift ({percent}% interval)")];
    let column =
        |(at, heading): (usize, &str)| (heading.into(), Cells::text(lines.iter().map(|line| &line[at])));
    Table::new(headings.into_iter().enumerate().map(column).collect())
}

/// Adds histograms on one axis, each beside its name.
fn sketch(posteriors: &[&Posterior], lines: &mut Vec<(String, String)>) -> Result<()> {
    let axis = Axis::around(posteriors.iter().map(|posterior| posterior.draws))?;
    lines.push(Default::default());
    for posterior in posteriors {
        let histogram = axis.histogram(posterior.draws, (4 / posteriors.len()).max(1));
        let names = std::iter::repeat_n(String::new(), histogram.len() - 1).chain([posterior.name.clone()]);
        lines.extend(names.zip(histogram));
    }
    let [low, high] = [axis.low, axis.high].map(|end| Precision::of(axis.low, axis.high).write(end));
    lines.push((String::new(), format!("{low}{high:>rest$}", rest = WIDTH.saturating_sub(low.len()))));
    Ok(())
}

/// The answers to compare with, the error bound and the diagnostic.
fn checks(run: &Estimate) -> Result<Vec<(&'static str, String)>> {
    let (lower, upper) = run.draws.interval(run.level)?;
    let precision = Precision::of(lower, upper);
    let figures = [
        ("drift", run.diagnostic.drift),
        ("spread", run.diagnostic.spread),
        ("response", run.diagnostic.response),
    ];
    let figures: Vec<_> =
        figures.iter().filter_map(|(name, value)| Some(format!("{name} {:.2}", (*value)?))).collect();
    let checks = [
        ("Bayesian interval", run.conjugate.map(|conjugate| precision.range(conjugate.interval(run.level)))),
        ("Hoeffding interval", run.hoeffding.map(|interval| precision.range(interval))),
        ("Error bound", run.error_bound.map(readable)),
        ("Diagnostic", (!figures.is_empty()).then(|| figures.join(", "))),
    ];
    Ok(checks.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}
