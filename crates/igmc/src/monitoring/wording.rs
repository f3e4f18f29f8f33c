//! Changes and oddities in words.

use super::ColumnFinding;
use crate::monitor::{Change, Numbers, Oddity, Profile, Readings, Reason, Values};
use crate::report::{clipped, percent};
use crate::table::{Kind, counted, format_date, list, quote};
use crate::write::readable;

/// The name of a change, and words for it that follow the column's name.
pub(super) fn change(change: &Change, profile: &Profile, profiles: &[Profile]) -> (&'static str, String) {
    let against = |[before, now]: [f64; 2]| {
        format!("{} of the rows, against {} in training", percent(now), percent(before))
    };
    let means = |[before, now]: [f64; 2], outside: f64| {
        let beyond = match outside > 0.0 {
            true => format!(", and {} of the rows are outside the training range", percent(outside)),
            false => String::new(),
        };
        format!("its mean is {}, against {} in training{beyond}", shown(profile, now), shown(profile, before))
    };
    match change {
        Change::Stuck { value, share: 1.0 } => ("stuck", format!("is stuck at {}", quote(value))),
        Change::Stuck { value, share } => {
            ("stuck", format!("is stuck at {} in at least {} of the rows", quote(value), percent(*share)))
        }
        Change::Missing { shares } => ("missing", format!("is missing in {}", against(*shares))),
        Change::NewCategories { shares, examples } => (
            "new_categories",
            format!("has new categories, such as {}, in {}", list(examples), against(*shares)),
        ),
        Change::Outliers { outside, examples } => (
            "outliers",
            format!(
                "is outside its training range in {} of the rows, such as {}",
                percent(*outside),
                list(examples)
            ),
        ),
        Change::Rescaled { factor, means: both, outside } => {
            let factor: f64 = format!("{factor:.1e}").parse().unwrap_or(*factor);
            (
                "rescaled",
                format!(
                    "looks rescaled: its spread is {factor} times that in training, {}",
                    means(*both, *outside)
                ),
            )
        }
        Change::Moved { means: both, outside } => ("moved", format!("has moved: {}", means(*both, *outside))),
        Change::Mix { gainer: Some((name, shares)) } => {
            ("moved", format!("has moved: it is {} in {}", quote(name), against(*shares)))
        }
        Change::Mix { gainer: None } => {
            ("moved", "has moved: its categories come in other proportions".into())
        }
        Change::Combination { partners } => {
            let names: Vec<&String> = partners.iter().take(3).map(|&at| &profiles[at].name).collect();
            (
                "combination",
                format!("looks as before by itself, but no longer goes with {} as it did", list(&names)),
            )
        }
    }
}

/// A value of a column of numbers, in its own terms.
fn shown(profile: &Profile, value: f64) -> String {
    match profile.values {
        Values::Numbers(Numbers { kind: Kind::Date, .. }) => format_date(value.round()),
        _ if is_text(profile) => format!("{value:.0} words"),
        _ if (1e-3..1e9).contains(&value.abs()) && readable(value).contains('.') => {
            readable(value).trim_end_matches('0').trim_end_matches('.').into()
        }
        _ => readable(value),
    }
}

fn is_text(profile: &Profile) -> bool {
    matches!(profile.values, Values::Numbers(Numbers { kind: Kind::Text, .. }))
}

/// Sentences on the first few of `columns` that differ, if any do.
pub(crate) fn summarised(columns: &[ColumnFinding]) -> Option<String> {
    const MOST: usize = 3;
    let sentence = |column: &ColumnFinding| {
        let weight = column
            .importance
            .map(|share| format!(" (it drives {} of the predictions' variation)", percent(share)));
        Some(format!(
            "{} {}{}.",
            quote(&column.name),
            column.description.as_ref()?,
            weight.unwrap_or_default()
        ))
    };
    let mut sentences: Vec<String> = columns.iter().filter_map(sentence).collect();
    if sentences.len() > MOST {
        let more = sentences.drain(MOST..).count();
        sentences.push(format!("The batch also differs in {}.", counted(more, "more column")));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// The reasons for one row's novelty, as `column = value (what training had)`, parted by semicolons.
pub(crate) fn why(reasons: &[Reason], profiles: &[Profile], readings: &Readings, row: usize) -> String {
    let named = |column: usize| {
        let (name, value) = (clipped(&profiles[column].name, 60), readings.source(column).text(row));
        match value.trim() {
            "" => format!("{name} is missing"),
            value => format!("{name} = {}", clipped(value, 40)),
        }
    };
    let words = |Reason { column, oddity, .. }: &Reason| {
        let (cell, profile) = (named(*column), &profiles[*column]);
        let among = |end: &str, share: f64| {
            format!("{cell} (in the {end} {}%)", (100.0 * share - 0.05).ceil().max(1.0))
        };
        match *oddity {
            Oddity::Outside([low, high]) if low == high => {
                format!("{cell} (always {} in training)", shown(profile, low))
            }
            Oddity::Outside([low, high]) => {
                format!("{cell} (training had {} to {})", shown(profile, low), shown(profile, high))
            }
            Oddity::Low(share) if is_text(profile) => among("shortest", share),
            Oddity::High(share) if is_text(profile) => among("longest", share),
            Oddity::Low(share) => among("lowest", share),
            Oddity::High(share) => among("highest", share),
            Oddity::Rare(0) | Oddity::Missing(0) => format!("{cell} (never in training)"),
            Oddity::Rare(rows) | Oddity::Missing(rows) => {
                format!("{cell} (in {})", counted(rows as usize, "training row"))
            }
            Oddity::Beside(other) => format!("{cell} with {} (seldom together)", named(other)),
        }
    };
    reasons.iter().map(words).collect::<Vec<_>>().join("; ")
}
