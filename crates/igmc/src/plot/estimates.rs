//! The posteriors of an estimate.

use super::{Figure, Plot};
use crate::Result;
use crate::estimate::Comparison;
use crate::posteriors::Posterior;

/// The most posteriors that one plot can tell apart.
pub(crate) const MOST_DRAWN: usize = 8;

impl Figure {
    /// The plot that `igmc estimate --plot` draws.
    pub fn of_estimates(comparison: &Comparison) -> Result<Self> {
        plot(&Posterior::all(comparison))
    }
}

/// The CDFs, each beside its conjugate posterior, and the difference in a panel of its own.
fn plot(posteriors: &[Posterior]) -> Result<Figure> {
    let (differences, groups): (Vec<_>, Vec<_>) =
        posteriors.iter().partition(|posterior| posterior.is_difference);
    let (run, shown) = (groups[0].run, groups.len().min(MOST_DRAWN));
    let cut =
        if shown < groups.len() { format!(", first {shown} of {}", groups.len()) } else { String::new() };
    let axis =
        if run.parts.is_empty() || !run.statistic.starts_with("share") { &run.statistic } else { "share" };
    let mut main = Plot::new(format!("Posterior under the {} family{cut}", run.family), axis, "CDF");
    for posterior in &groups[..shown] {
        main = main.cdf(if groups.len() == 1 { "IGMC" } else { &posterior.name }, posterior.draws.values());
        if let Some(conjugate) = posterior.own_run().and_then(|run| run.conjugate) {
            let shares: Vec<_> = (1..400).map(|step| f64::from(step) / 400.0).collect();
            let values: Vec<_> = shares.iter().map(|&share| conjugate.quantile(share)).collect();
            main = main.guide("Bayesian", &values, &shares);
        }
    }
    Ok(match differences[..] {
        [difference] => {
            let title = format!("Positive with probability {}", difference.chance_of_positive());
            let panel = Plot::new(title, &difference.name, "CDF").cdf("", difference.draws.values());
            Figure::grid(2, [main, panel.guide("", &[0.0, 0.0], &[0.0, 1.0])])
        }
        _ => main.into(),
    })
}
