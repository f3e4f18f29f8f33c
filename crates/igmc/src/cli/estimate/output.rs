//! The tables and the plot that `igmc estimate` writes.

use crate::Result;
use crate::estimate::{Comparison, Draws, Estimate, Spread};
use crate::plot::{Figure, Plot};
use crate::table::{Cells, Table};

/// The most posteriors that one plot can tell apart.
pub const MOST_DRAWN: usize = 8;

/// One line of the output: a group, a column or category of one, or the difference of two groups.
pub struct Posterior<'a> {
    pub name: String,
    pub draws: &'a Draws,
    /// The run that it came from. For a difference, the first group's.
    pub run: &'a Estimate,
    pub is_difference: bool,
}

impl<'a> Posterior<'a> {
    pub fn all(comparison: &'a Comparison) -> Vec<Self> {
        let join = |group: &str, part: &str| match (group, part) {
            ("", name) | (name, "") => name.to_owned(),
            _ => format!("{group}: {part}"),
        };
        let mut all = Vec::new();
        for (group, run) in &comparison.groups {
            let whole = run
                .parts
                .is_empty()
                .then(|| (if group.is_empty() { &run.statistic } else { "" }, &run.draws));
            let parts = run.parts.iter().map(|(part, draws)| (part.as_str(), draws)).chain(whole);
            all.extend(parts.map(|(part, draws)| Self {
                name: join(group, part),
                draws,
                run,
                is_difference: false,
            }));
        }
        if let (Some(draws), [(from, run), (to, _)]) = (&comparison.difference, &comparison.groups[..]) {
            let part = run.parts.iter().find(|(_, draws)| *draws == run.draws).map_or("", |(part, _)| part);
            all.push(Self { name: join(&format!("{to} - {from}"), part), draws, run, is_difference: true });
        }
        all
    }

    pub fn spread(&self) -> Result<Spread> {
        self.draws.spread(self.run.level)
    }

    /// The probability of a positive value, as text that claims no more than the draws can show.
    pub fn chance_of_positive(&self) -> String {
        let least = (self.draws.values().len() as f64).recip().max(0.001);
        match self.draws.probability_above(0.0) {
            probability if probability < least => format!("under {least:.3}"),
            probability if probability > 1.0 - least => format!("over {:.3}", 1.0 - least),
            probability => format!("{probability:.3}"),
        }
    }

    /// The run, if this is the posterior that its bounds and diagnostic describe.
    pub fn own_run(&self) -> Option<&'a Estimate> {
        (!self.is_difference && *self.draws == self.run.draws).then_some(self.run)
    }
}

/// A column of draws for each posterior.
pub fn draws_table(posteriors: &[Posterior]) -> Result<Table> {
    let column =
        |posterior: &Posterior| (posterior.name.clone(), Cells::from(posterior.draws.values().to_vec()));
    Table::new(posteriors.iter().map(column).collect())
}

/// A row for each posterior, with the keys of the JSON as its columns.
pub fn summary_table(posteriors: &[Posterior]) -> Result<Table> {
    let spreads = posteriors.iter().map(Posterior::spread).collect::<Result<Vec<_>>>()?;
    let of_spread = |figure: fn(&Spread) -> f64| Cells::from(spreads.iter().map(figure).collect::<Vec<_>>());
    let optional = |figure: fn(&Posterior) -> Option<f64>| {
        Cells::from(
            posteriors.iter().map(|posterior| figure(posterior).unwrap_or(f64::NAN)).collect::<Vec<_>>(),
        )
    };
    let mut columns = vec![
        ("name", Cells::text(posteriors.iter().map(|posterior| &posterior.name))),
        ("family", Cells::text(posteriors.iter().map(|posterior| &posterior.run.family))),
        ("rows", optional(|posterior| (!posterior.is_difference).then_some(posterior.run.rows as f64))),
        ("mean", of_spread(|spread| spread.mean)),
        ("sd", of_spread(|spread| spread.sd)),
        ("median", of_spread(|spread| spread.median)),
        ("lower", of_spread(|spread| spread.lower)),
        ("upper", of_spread(|spread| spread.upper)),
        ("level", optional(|posterior| Some(posterior.run.level))),
        ("chains", optional(|posterior| Some(posterior.draws.values().len() as f64))),
        ("depth", optional(|posterior| Some(posterior.run.depth? as f64))),
        ("error_bound", optional(|posterior| posterior.own_run()?.error_bound)),
    ];
    if posteriors.iter().any(|posterior| posterior.is_difference) {
        let positive =
            |posterior: &Posterior| posterior.is_difference.then(|| posterior.draws.probability_above(0.0));
        columns.push(("probability_positive", optional(positive)));
    }
    Table::new(columns.into_iter().map(|(name, cells)| (name.into(), cells)).collect())
}

impl Figure {
    /// The plot that `igmc estimate --plot` draws.
    pub fn of_estimates(comparison: &Comparison) -> Result<Self> {
        plot(&Posterior::all(comparison))
    }
}

/// The CDFs, each beside its conjugate posterior, and the difference in a panel of its own.
pub fn plot(posteriors: &[Posterior]) -> Result<Figure> {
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
