//! The tables that `igmc estimate` writes.

use crate::Result;
use crate::estimate::Spread;
use crate::posteriors::Posterior;
use crate::table::{Cells, Table};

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
        ("rows", optional(|posterior| posterior.rows())),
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
    if posteriors.iter().any(Posterior::is_difference) {
        columns.push(("probability_positive", optional(|posterior| posterior.probability_positive())));
    }
    if posteriors.iter().any(|posterior| posterior.variant().is_some()) {
        let lifts = posteriors.iter().map(Posterior::lift).collect::<Result<Vec<_>>>()?;
        let of_lift = |figure: fn(&Spread) -> f64| {
            Cells::from(lifts.iter().map(|lift| lift.as_ref().map_or(f64::NAN, figure)).collect::<Vec<_>>())
        };
        columns.extend([
            ("probability_best", optional(|posterior| Some(posterior.standing()?.probability_best))),
            ("expected_loss", optional(|posterior| posterior.expected_loss())),
            ("lift_median", of_lift(|lift| lift.median)),
            ("lift_lower", of_lift(|lift| lift.lower)),
            ("lift_upper", of_lift(|lift| lift.upper)),
        ]);
    }
    Table::new(columns.into_iter().map(|(name, cells)| (name.into(), cells)).collect())
}
