//! Further ways to read a column of numbers or dates, beside its value.

use std::collections::BTreeMap;

use super::code::{Code, Part, hash_of_number};
use crate::table::{Kind, Spelling};

/// Whole numbers with fewer values than this need no codes: trees and networks can tell so few apart.
const FEWEST_CODES: usize = 32;
/// A code must have this many rows on average to be learned from.
const ROWS_A_CODE: usize = 4;
const DAYS_A_YEAR: f64 = 365.2425;

/// Those that suit the `present` values of a column.
pub(super) fn derived(kind: Kind, spelling: Spelling, present: &[f64]) -> Vec<Code> {
    let parts = match kind {
        Kind::Date => calendar(present),
        Kind::Number => codes(present).into_iter().collect(),
        _ => Vec::new(),
    };
    parts.into_iter().map(|part| Code::Derived { kind, spelling, part }).collect()
}

/// The weekday, the season and the hour, each if the dates go round it and do not all fall at one point of it.
fn calendar(days: &[f64]) -> Vec<Part> {
    let (first, last) =
        days.iter().fold((f64::MAX, f64::MIN), |(first, last), &day| (first.min(day), last.max(day)));
    let varies = |period: f64| {
        let apart = |day: &f64| ((day - first) / period - ((day - first) / period).round()).abs();
        last - first >= 0.95 * period && days.iter().any(|day| apart(day) > 0.01)
    };
    let cycles = [1.0, DAYS_A_YEAR].into_iter().filter(|&period| varies(period));
    let cycles = cycles.flat_map(|period| [0.0, 0.25].map(|phase| Part::Cycle { period, phase }));
    // Dates that lie a month or more apart have a weekday only by accident.
    let mut sorted = days.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let daily = sorted.windows(2).any(|pair| pair[0] < pair[1] && pair[1] - pair[0] < 27.0);
    cycles.chain((varies(7.0) && daily).then_some(Part::Weekday)).collect()
}

/// Whole numbers that recur may be codes, such as postcodes, whose order means nothing.
fn codes(values: &[f64]) -> Option<Part> {
    let mut counts = BTreeMap::<u64, u32>::new();
    for &value in values {
        if value.fract() != 0.0 || counts.len() * ROWS_A_CODE > values.len() {
            return None;
        }
        *counts.entry(hash_of_number(value)).or_default() += 1;
    }
    (counts.len() >= FEWEST_CODES).then(|| Part::Codes {
        hashes: counts.keys().copied().collect(),
        counts: counts.into_values().chain([0]).collect(),
    })
}
