//! The posteriors of an estimate.

use super::{Bar, Bars, Figure, PANEL_WIDTH, Plot};
use crate::Result;
use crate::estimate::Comparison;
use crate::posteriors::Posterior;
use crate::write::readable;

/// The most posteriors that one plot can tell apart.
pub(crate) const MOST_DRAWN: usize = 8;
/// The most groups that get a line each.
const MOST_LISTED: usize = 30;

impl Figure {
    /// The plot that `igmc estimate --plot` draws: the CDFs and the differences, and for groups their intervals
    /// side by side and their probabilities of being best.
    pub fn of_estimates(comparison: &Comparison) -> Result<Self> {
        let posteriors = Posterior::all(comparison);
        let groups: Vec<_> = posteriors.iter().filter(|posterior| posterior.standing().is_some()).collect();
        if groups.is_empty() {
            let (differences, columns): (Vec<_>, Vec<_>) =
                posteriors.iter().partition(|one| one.is_difference());
            return Ok(match differences[..] {
                [difference] if columns.is_empty() => difference_cdf(difference).into(),
                [difference] => Self::grid(2, [cdfs(&columns), difference_cdf(difference)]),
                _ => cdfs(&columns).into(),
            });
        }
        let percent = readable(100.0 * groups[0].run.level);
        let variants: Vec<_> = posteriors.iter().filter(|posterior| posterior.variant().is_some()).collect();
        let figure = Self::empty(2, PANEL_WIDTH)
            .with(intervals(&groups, format!("Posteriors, with {percent}% intervals"), axis(groups[0]))?)
            .with(chances_of_best(&groups, comparison.lower_is_better))
            .with(cdfs(&groups));
        Ok(match variants[..] {
            [difference] => figure.with(difference_cdf(difference)),
            _ => {
                let title = format!("Differences, with {percent}% intervals");
                figure.with(Bars { guide: Some(0.0), ..intervals(&variants, title, "difference".into())? })
            }
        })
    }
}

fn axis(posterior: &Posterior) -> String {
    let run = posterior.run;
    match run.difference.as_ref().filter(|_| posterior.is_difference()) {
        Some(difference) => format!("{}: {difference}", run.statistic),
        None if posterior.standing().is_none()
            && !run.parts.is_empty()
            && run.statistic.starts_with("share") =>
        {
            "share".into()
        }
        None => run.statistic.clone(),
    }
}

/// Says so if there are more than `most`.
fn cut(count: usize, most: usize) -> String {
    if count > most { format!("The first {most} of {count}") } else { String::new() }
}

/// The CDFs, each beside its conjugate posterior.
fn cdfs(posteriors: &[&Posterior]) -> Plot {
    let title = format!("Posterior under the {} family", posteriors[0].run.family);
    let mut plot = Plot::new(title, axis(posteriors[0]), "CDF").note(cut(posteriors.len(), MOST_DRAWN));
    for posterior in posteriors.iter().take(MOST_DRAWN) {
        plot =
            plot.cdf(if posteriors.len() == 1 { "IGMC" } else { &posterior.name }, posterior.draws.values());
        if let Some(conjugate) = posterior.own_run().and_then(|run| run.conjugate) {
            let shares: Vec<_> = (1..400).map(|step| f64::from(step) / 400.0).collect();
            let values: Vec<_> = shares.iter().map(|&share| conjugate.quantile(share)).collect();
            plot = plot.guide("Bayesian", &values, &shares);
        }
    }
    plot
}

fn difference_cdf(difference: &Posterior) -> Plot {
    let chance = difference.chance(difference.probability_positive().unwrap_or_default());
    let plot = Plot::new(format!("Positive with probability {chance}"), &difference.name, "CDF");
    plot.cdf("", difference.draws.values()).guide("", &[0.0, 0.0], &[0.0, 1.0])
}

fn intervals(posteriors: &[&Posterior], title: String, x_label: String) -> Result<Bars> {
    let bar = |posterior: &&Posterior| {
        let spread = posterior.spread()?;
        Ok(Bar {
            label: posterior.name.clone(),
            value: spread.median,
            ends: Some([spread.lower, spread.upper]),
        })
    };
    let bars = posteriors.iter().take(MOST_LISTED).map(bar).collect::<Result<_>>()?;
    Ok(Bars { title, note: cut(posteriors.len(), MOST_LISTED), x_label, bars, dots: true, ..Bars::default() })
}

fn chances_of_best(groups: &[&Posterior], lower_is_better: bool) -> Bars {
    let bar = |group: &&Posterior| {
        let value = group.standing().unwrap_or_default().probability_best;
        Bar { label: group.name.clone(), value, ends: None }
    };
    Bars {
        title: format!("Probability of being the {}", if lower_is_better { "lowest" } else { "highest" }),
        note: cut(groups.len(), MOST_LISTED),
        x_label: "probability".into(),
        bars: groups.iter().take(MOST_LISTED).map(bar).collect(),
        reach: vec![1.0],
        ..Bars::default()
    }
}
