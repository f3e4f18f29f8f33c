//! Dates and times as people write them, as days since 1970 began.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::words::plain;

const SECONDS_A_DAY: f64 = 86_400.0;

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

/// The days from 1970-01-01 to the date that a cell spells. A time is a fraction of a day, and is taken to be
/// in UTC unless it has an offset. `order` matters only where the spelling leaves the order open.
pub fn parse_date(cell: &str, order: DateOrder) -> Option<f64> {
    if cell.len() > 64 || !cell.contains(|c: char| c.is_numeric()) {
        return None;
    }
    let cell = plain(cell).trim().to_ascii_lowercase();
    let Some(colon) = cell.find(':') else { return calendar_day(&cell, order) };
    let date = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let seconds = seconds_of_day(&cell[date.len()..])?;
    let days = if date.is_empty() { 0.0 } else { calendar_day(date.strip_suffix([' ', 't'])?, order)? };
    Some((days * SECONDS_A_DAY + seconds) / SECONDS_A_DAY)
}

/// A count of days in ISO 8601, with the time to the millisecond unless it is midnight.
pub fn format_date(days: f64) -> String {
    match Timestamp::from_millisecond((days * SECONDS_A_DAY * 1e3).round() as i64) {
        Ok(moment) => moment.to_string().trim_end_matches("T00:00:00Z").trim_end_matches('Z').into(),
        Err(_) => days.to_string(),
    }
}

fn calendar_day(text: &str, order: DateOrder) -> Option<f64> {
    const WEEKDAYS: [&str; 7] =
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut parts: Vec<_> = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    if parts.len() == 4 && named(parts[0], &WEEKDAYS).is_some() {
        parts.remove(0);
    }
    let has_named_month = parts.iter().any(|part| named_month(part).is_some());
    // Bare numbers make a date only with one separator throughout; `1 2 2020` and `1.5-20` do not.
    let separator = ['-', '/', '.'].into_iter().find(|&mark| text.matches(mark).count() + 1 == parts.len());
    if !has_named_month && separator.is_none() {
        return None;
    }
    let (year, month, day) = match parts[..] {
        [year, month, day] if year.len() == 4 && digits(year).is_some() => (year, month, day),
        [month, day, year] if named_month(month).is_some() => (year, month, day),
        [day, month, year] if has_named_month || order == DateOrder::Dmy => (year, month, day),
        [month, day, year] => (year, month, day),
        [month, year] if year.len() == 4 && named_month(month).is_some() => (year, month, "1"),
        [year, month] if year.len() == 4 && month.len() == 2 && separator == Some('-') => (year, month, "1"),
        _ => return None,
    };
    // Two-digit years turn where POSIX's do: 69 is 1969, and 68 is 2068.
    let year = match (year.len(), digits(year)?) {
        (4, year) => year,
        (2, year) => year + if year >= 69 { 1900 } else { 2000 },
        _ => return None,
    };
    let month = named_month(month).or_else(|| digits(month))?;
    let day = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| day.strip_suffix(ordinal)).unwrap_or(day);
    let date = Date::new(year, month.try_into().ok()?, digits(day)?.try_into().ok()?).ok()?;
    Some(date.duration_since(Date::constant(1970, 1, 1)).as_secs() as f64 / SECONDS_A_DAY)
}

/// `9:30`, `09:30:15.25`, `9:30 pm`, `09:30:00z` or `09:30:00+01:00`, as seconds after midnight in UTC.
fn seconds_of_day(text: &str) -> Option<f64> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(text.len());
    let (clock, suffix) = (text[..end].split(':').collect::<Vec<_>>(), text[end..].trim());
    let (hour, minute, second) = match clock[..] {
        [hour, minute] if minute.len() == 2 => (digits(hour)?, digits(minute)?, 0.0),
        [hour, minute, second] => (digits(hour)?, digits(minute)?, second.parse::<f64>().ok()?),
        _ => return None,
    };
    if hour > 24 || minute > 59 || second >= 61.0 {
        return None;
    }
    let (hour, offset_minutes) = match suffix {
        "" | "z" | "utc" | "gmt" => (hour, 0),
        "am" | "pm" if hour <= 12 => (hour % 12 + if suffix == "pm" { 12 } else { 0 }, 0),
        _ => {
            let written = suffix.strip_prefix(['+', '-'])?.replace(':', "");
            let (hours, minutes) = written.split_at_checked(2).filter(|(_, minutes)| minutes.len() <= 2)?;
            let offset = digits(hours)? * 60 + if minutes.is_empty() { 0 } else { digits(minutes)? };
            (hour, if suffix.starts_with('-') { -offset } else { offset })
        }
    };
    Some(f64::from(hour * 60 + minute - offset_minutes) * 60.0 + second)
}

fn named_month(word: &str) -> Option<i16> {
    #[rustfmt::skip]
    const MONTHS: [&str; 12] = [
        "january", "february", "march", "april", "may", "june",
        "july", "august", "september", "october", "november", "december",
    ];
    named(word, &MONTHS)
}

/// The number, from 1, of the name that `word` is or abbreviates.
fn named(word: &str, names: &[&str]) -> Option<i16> {
    names
        .iter()
        .zip(1..)
        .find(|(name, _)| word.len() >= 3 && name.starts_with(word))
        .map(|(_, number)| number)
}

fn digits(text: &str) -> Option<i16> {
    text.parse().ok().filter(|_| text.len() <= 4 && text.bytes().all(|byte| byte.is_ascii_digit()))
}
