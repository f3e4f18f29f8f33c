//! Dates and times as people write them, as days since 1970 began.

use jiff::Timestamp;
use jiff::civil::{Date, ISOWeekDate, Weekday};
use serde::{Deserialize, Serialize};

use super::duration::SECONDS_A_DAY;
use super::words::plain;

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
    let day = |text| calendar_day(text, order).or_else(|| start_of_period(text)).map(days_since_1970);
    let at = |days: f64, clock: &str| Some((days * SECONDS_A_DAY + seconds_of_day(clock)?) / SECONDS_A_DAY);
    let Some(colon) = cell.find(':') else {
        return day(&cell).or_else(|| {
            without_colons(&cell)
                .and_then(|(date, clock)| at(calendar_day(&date, order).map(days_since_1970)?, &clock))
        });
    };
    let date = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let clock = &cell[date.len()..];
    let usual = || at(if date.is_empty() { 0.0 } else { day(date.strip_suffix([' ', 't'])?)? }, clock);
    // SAS writes `12JAN2023:10:30:00`, and C `Thu Jan 12 10:30:00 2023`.
    let after_colon = || at(day(&cell[..colon])?, &cell[colon + 1..]);
    let before_year = || {
        let (clock, year) = clock.rsplit_once(' ')?;
        at(days_since_1970(calendar_day(&format!("{date}{year}"), order)?), clock)
    };
    usual().or_else(after_colon).or_else(before_year)
}

/// The date and the time in ISO's `20230112T103000Z`, Db2's `2023-01-12-10.30.00` or Oracle's
/// `12-JAN-23 10.30.00 AM`, with the usual separators.
fn without_colons(cell: &str) -> Option<(String, String)> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if let Some((date, clock)) = cell.split_once('t')
        && (date.len() == 8 && is_digits(date) && clock.get(..6).is_some_and(is_digits))
    {
        let clock = format!("{}:{}:{}", &clock[..2], &clock[2..4], &clock[4..]);
        return Some((format!("{}-{}-{}", &date[..4], &date[4..6], &date[6..]), clock));
    }
    let date = cell[..cell.find('.')?].trim_end_matches(|c: char| c.is_ascii_digit());
    let clock =
        Some(cell[date.len()..].replacen('.', ":", 2)).filter(|clock| clock.matches(':').count() == 2)?;
    Some((date.strip_suffix([' ', '-'])?.into(), clock))
}

fn days_since_1970(date: Date) -> f64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs() as f64 / SECONDS_A_DAY
}

/// The runs of letters and of digits in `text`, if all else in it is separators.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(['-', '/', '.', ' ', ',']).flat_map(|word| {
        let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.filter_map(|run| str::from_utf8(run).ok())
    })
}

/// The first day of a half, quarter, month or week: `2023h1`, `2023-Q1`, `Q1 2023`, `2023m1` or `2023-W05`.
fn start_of_period(text: &str) -> Option<Date> {
    let (year, period, number, weekday) = match parts(text).collect::<Vec<_>>()[..] {
        [year, "w", week, weekday] => (year, "w", week, weekday),
        ["q", number, year] | [number, "q", year] if year.len() == 4 => (year, "q", number, "1"),
        [year, period, number] => (year, period, number, "1"),
        _ => return None,
    };
    // A code such as `4711m2` is no date.
    let year = digits(year).filter(|year| (1800..2200).contains(year))?;
    let number = i8::try_from(digits(number)?).ok().filter(|&number| number >= 1)?;
    let months = match period {
        "h" => 6,
        "q" => 3,
        "m" => 1,
        "w" if text.contains('-') => {
            let weekday = Weekday::from_monday_one_offset(weekday.parse().ok()?).ok()?;
            return Some(ISOWeekDate::new(year, number, weekday).ok()?.date());
        }
        // Stata counts its weeks from the first of January.
        "w" => return Date::new(year, 1, 1).ok()?.with().day_of_year(7 * i16::from(number) - 6).build().ok(),
        _ => return None,
    };
    Date::new(year, (number - 1).checked_mul(months)?.checked_add(1)?, 1).ok()
}

/// A count of days in ISO 8601, with the time to the millisecond unless it is midnight.
pub fn format_date(days: f64) -> String {
    match Timestamp::from_millisecond((days * SECONDS_A_DAY * 1e3).round() as i64) {
        Ok(moment) => moment.to_string().trim_end_matches("T00:00:00Z").trim_end_matches('Z').into(),
        Err(_) => days.to_string(),
    }
}

/// A count of nanoseconds since 1970 began in ISO 8601, exactly, and with no zone.
pub fn format_moment(nanoseconds: i128) -> String {
    let spelled = |moment: Timestamp| moment.to_string().trim_end_matches('Z').into();
    Timestamp::from_nanosecond(nanoseconds).map_or_else(|_| nanoseconds.to_string(), spelled)
}

fn calendar_day(text: &str, order: DateOrder) -> Option<Date> {
    const WEEKDAYS: [&str; 7] =
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut parts: Vec<_> = parts(text).collect();
    if let Some(at @ 1..) = parts.iter().position(|part| ["st", "nd", "rd", "th"].contains(part)) {
        parts.remove(at);
    }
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
        // As spreadsheets and SAS write a month. `Jan 23`, with a space, is as likely to be a day.
        [month, year] if month.len() == 3 && named_month(month).is_some() && !text.contains(' ') => {
            (year, month, "1")
        }
        [year, month] if year.len() == 4 && named_month(month).is_some() => (year, month, "1"),
        [month, year]
            if year.len() == 4 && month.len() == 2 && separator == Some('/') && digits(year)? >= 1800 =>
        {
            (year, month, "1")
        }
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
    Date::new(year, month.try_into().ok()?, digits(day)?.try_into().ok()?).ok()
}

/// `9:30`, `09:30:15.25`, `9:30 pm`, `09:30:00z` or `09:30:00+01:00`, as seconds after midnight in UTC.
fn seconds_of_day(text: &str) -> Option<f64> {
    // Logs put a comma before the fraction, and some libraries the zone's name after its offset.
    let text = &text.split(['[', '(']).next()?.replace(',', ".");
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(text.len());
    let (clock, suffix) = (text[..end].split(':').collect::<Vec<_>>(), text[end..].trim());
    let (hour, minute, second) = match clock[..] {
        [hour, minute] if minute.len() == 2 => (digits(hour)?, digits(minute)?, 0.0),
        [hour, minute, second] => (digits(hour)?, digits(minute)?, second.parse::<f64>().ok()?),
        // SQL Server puts a colon before the milliseconds.
        [hour, minute, second, milli] if milli.len() == 3 => {
            (digits(hour)?, digits(minute)?, f64::from(digits(second)?) + f64::from(digits(milli)?) / 1e3)
        }
        _ => return None,
    };
    if hour > 24 || minute > 59 || second >= 61.0 {
        return None;
    }
    let (hour, zone) = match suffix.split_at_checked(2) {
        Some((half @ ("am" | "pm"), zone)) if hour <= 12 => {
            (hour % 12 + if half == "pm" { 12 } else { 0 }, zone)
        }
        _ => (hour, suffix),
    };
    Some(f64::from(hour * 60 + minute - minutes_east(zone.trim())?) * 60.0 + second)
}

/// The offset of `z`, `+01:00`, `gmt+0100`, `+0100 cet`, or a zone that RFC 2822 or Europe abbreviates.
fn minutes_east(zone: &str) -> Option<i16> {
    let hours = match zone {
        "" | "z" | "utc" | "gmt" => 0,
        "cet" => 1,
        "cest" => 2,
        "edt" => -4,
        "est" | "cdt" => -5,
        "cst" | "mdt" => -6,
        "mst" | "pdt" => -7,
        "pst" => -8,
        _ => {
            let zone = zone.trim_start_matches("gmt").trim_start_matches("utc");
            let (offset, name) = zone.split_once(' ').unwrap_or((zone, ""));
            let written = offset.strip_prefix(['+', '-'])?.replace(':', "");
            let (hours, minutes) = written.split_at_checked(2).filter(|(_, minutes)| minutes.len() <= 2)?;
            let size = digits(hours)? * 60 + if minutes.is_empty() { 0 } else { digits(minutes)? };
            let is_named = name.bytes().all(|byte| byte.is_ascii_alphabetic());
            return is_named.then_some(if offset.starts_with('-') { -size } else { size });
        }
    };
    Some(60 * hours)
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
