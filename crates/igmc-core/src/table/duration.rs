//! Lengths of time, which are numbers of days whatever their source.
//!
//! Dates are days too, and so is a duration in a spreadsheet, which often cannot be told from any other number.

use jiff::Span;
use serde::{Deserialize, Serialize};

pub(super) const SECONDS_A_DAY: f64 = 86_400.0;

/// What a file counts time in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tick {
    /// So many to a second.
    PerSecond(f64),
    /// A spreadsheet's days, which are good to the millisecond.
    Day,
}

impl Tick {
    /// `ticks` in seconds.
    pub fn seconds(self, ticks: f64) -> f64 {
        match self {
            Self::PerSecond(count) => ticks / count,
            Self::Day => (ticks * SECONDS_A_DAY * 1e3).round() / 1e3,
        }
    }

    pub(super) fn days(self, ticks: f64) -> f64 {
        self.seconds(ticks) / SECONDS_A_DAY
    }
}

/// What durations mean in a column of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Durations {
    /// Days, if the column turns out to hold them.
    #[default]
    Unknown,
    /// Training had durations.
    Days,
    /// Training had plain numbers, whose unit is not known, so a duration is an error.
    Refused,
    /// The file's own ticks, which is what models of format 1 were fitted to.
    Ticks,
}

impl Durations {
    pub(super) fn of_format_1() -> Self {
        Self::Ticks
    }
}

/// The seconds in an interval of months, days and seconds. As in PostgreSQL, a year has 365.25 days and each
/// month left over has 30.
pub fn interval_seconds(months: i64, days: f64, seconds: f64) -> f64 {
    ((months / 12) as f64 * 365.25 + (months % 12) as f64 * 30.0 + days) * SECONDS_A_DAY + seconds
}

/// The seconds that a cell spells: `1 days 02:03:04`, `26:03:04`, `P1DT2H3M4S` or `1d 2h 3m 4s`.
pub fn parse_duration(cell: &str) -> Option<f64> {
    let cell =
        Some(cell.trim()).filter(|cell| cell.len() <= 80 && cell.contains(|c: char| c.is_ascii_digit()))?;
    with_signed_parts(cell).or_else(|| {
        let span: Span = cell.parse().ok()?;
        let months = 12 * i64::from(span.get_years()) + i64::from(span.get_months());
        let days = 7.0 * f64::from(span.get_weeks()) + f64::from(span.get_days());
        let clock = jiff::SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0)).ok()?;
        Some(interval_seconds(months, days, clock.as_nanos() as f64 / 1e9))
    })
}

/// Whether a cell can be nothing but a duration. `5 m` may be a length, and `09:30:00` a time of day.
pub(super) fn is_duration(cell: &str) -> bool {
    let cell = cell.trim();
    let numbers = cell.split(|c: char| !c.is_ascii_digit() && c != '.').filter(|part| !part.is_empty());
    let is_plain = match cell.split_once(':') {
        Some((hours, rest)) => rest.contains(':') && !hours.parse().is_ok_and(|hours: u8| hours <= 24),
        None => cell.contains(" day") || cell.starts_with("PT") || numbers.count() > 1,
    };
    is_plain && parse_duration(cell).is_some()
}

/// As Python, pandas and PostgreSQL write them. Each part has its own sign: `-1 days +23:59:00` is −60.
fn with_signed_parts(cell: &str) -> Option<f64> {
    let mut words = cell.split([' ', ',']).filter(|word| !word.is_empty());
    let (mut months, mut days, mut seconds) = (0, 0.0, 0.0);
    while let Some(word) = words.next() {
        if word.contains(':') {
            seconds = clock_seconds(word).filter(|_| words.next().is_none())?;
            break;
        }
        let count = word.parse::<i32>().ok()?;
        match words.next()?.trim_end_matches('s') {
            "year" => months += 12 * i64::from(count),
            "mon" | "month" => months += i64::from(count),
            "day" => days += f64::from(count),
            _ => return None,
        }
    }
    Some(interval_seconds(months, days, seconds))
}

fn clock_seconds(clock: &str) -> Option<f64> {
    let (sign, clock) = clock.strip_prefix('-').map_or((1.0, clock), |rest| (-1.0, rest));
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let sixtieths = |part: &str| part.parse::<f64>().ok().filter(|part| (0.0..60.0).contains(part));
    Some(
        sign * (f64::from(hours.parse::<u32>().ok()?) * 3600.0
            + sixtieths(minutes)? * 60.0
            + sixtieths(seconds)?),
    )
}

/// Seconds as pandas writes them, to the microsecond: `0 days 00:03:01`.
pub fn format_duration(seconds: f64) -> String {
    format_nanoseconds(((seconds * 1e6).round() as i128).saturating_mul(1000))
}

/// The same for a count of nanoseconds, exactly.
pub fn format_nanoseconds(count: i128) -> String {
    const DAY: i128 = 86_400_000_000_000;
    let (days, seconds, nanos) =
        (count.div_euclid(DAY), count.rem_euclid(DAY) / 1_000_000_000, count.rem_euclid(1_000_000_000));
    let fraction = match (nanos, nanos % 1000) {
        (0, _) => String::new(),
        (_, 0) => format!(".{:06}", nanos / 1000),
        _ => format!(".{nanos:09}"),
    };
    let sign = if days < 0 { "+" } else { "" };
    format!("{days} days {sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
