//! Numbers as people write them.

use serde::{Deserialize, Serialize};

use super::words::plain;

/// The mark before the fraction. The other mark may group thousands, as may spaces and apostrophes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// 1,234.5
    #[cfg_attr(feature = "cli", value(alias = "."))]
    Point,
    /// 1.234,5
    #[cfg_attr(feature = "cli", value(alias = ","))]
    Comma,
}

impl Decimal {
    /// The mark that most of the cells prove, by making sense with it alone.
    pub fn shown_by<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let reads = |cell, decimal| i64::from(parse_number(cell, decimal).is_some());
        let marked = cells.filter(|cell| !is_digits(cell));
        let lead: i64 = marked.map(|cell| reads(cell, Self::Point) - reads(cell, Self::Comma)).sum();
        (lead != 0).then_some(if lead > 0 { Self::Point } else { Self::Comma })
    }
}

/// The number that a cell spells, which may be infinite but is never NaN.
///
/// It may have grouped thousands, an exponent, a currency sign, a percent sign (`5%` is 0.05, as in a
/// spreadsheet) or an accountant's brackets (`(5.00)` is −5).
pub fn parse_number(cell: &str, decimal: Decimal) -> Option<f64> {
    const CURRENCIES: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', ' '];
    if (decimal == Decimal::Point || !cell.contains('.'))
        && let Ok(number) = cell.parse::<f64>()
    {
        return (!number.is_nan()).then_some(number);
    }
    let cell = plain(cell);
    let cell = cell.trim_matches(CURRENCIES);
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, cell) = match bracketed.or_else(|| cell.strip_prefix('-')) {
        Some(rest) => ("-", rest),
        None => ("", cell.strip_prefix('+').unwrap_or(cell)),
    };
    let cell = cell.trim_matches(CURRENCIES);
    let (cell, percent) = cell.strip_suffix('%').map_or((cell, false), |rest| (rest.trim_end(), true));
    let (digits, exponent) = match cell.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, i32::from(exponent.parse::<i16>().ok()?)),
        None => (cell, 0),
    };
    let (mark, other_mark) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let whole = ungrouped(whole, other_mark)?;
    if !is_digits(fraction) {
        return None;
    }
    // Shifting the exponent rounds once, so `7%` is exactly the number that `0.07` is.
    format!("{sign}{whole}.{fraction}e{}", exponent - if percent { 2 } else { 0 }).parse().ok()
}

/// The digits of a whole number, if any groups in it are well formed: `1,234,567`, or India's `12,34,567`.
fn ungrouped(whole: &str, other_mark: char) -> Option<String> {
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.into()) };
    if whole.len() < "1,234".len() {
        return None;
    }
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let middle_of = |length| middle.iter().all(|group| group.len() == length);
    let well_formed = [other_mark, ' ', '\''].contains(&separator)
        && groups.iter().all(|group| is_digits(group))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (middle_of(3) || (separator == ',' && middle_of(2)));
    well_formed.then(|| groups.concat())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
