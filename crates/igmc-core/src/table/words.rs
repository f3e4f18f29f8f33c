//! What the text of a cell says, and how to mention it in a message.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::duration::is_duration;
use super::{DateOrder, Decimal, parse_date, parse_number};

/// Whether a cell marks a missing value wherever it stands. Case matters: `Na` is sodium.
pub fn is_missing(cell: &str) -> bool {
    #[rustfmt::skip]
    let missing = matches!(
        cell.trim(),
        "" | "NA" | "na" | "N/A" | "n/a" | "N.A." | "n.a." | "<NA>" | "NaN" | "nan" | "NAN" | "-nan" | "NaT"
            | "NULL" | "null" | "Null" | "\\N" | "?"
            | "#N/A" | "#DIV/0!" | "#VALUE!" | "#REF!" | "#NAME?" | "#NUM!" | "#NULL!"
    );
    missing
}

/// Whether a cell marks a missing number or date. Among labels, `None` and `-` can be real values.
pub(super) fn is_missing_number(cell: &str) -> bool {
    const MARKS: [&str; 12] =
        ["none", "nil", "missing", "unknown", "n/a", "n.a", "nan", "-", "--", "---", ".", "??"];
    let cell = cell.trim();
    // Stata and SAS give the reason for a gap as `.a` to `.z`.
    matches!(cell.as_bytes(), [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'])
        || is_missing(cell)
        || (!cell.starts_with(|c: char| c.is_ascii_digit()) && MARKS.contains(&&*fold(cell)))
}

/// What a cell looks like on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// Nothing, or a mark for a missing number.
    Missing,
    /// A number, with either decimal mark, or a duration.
    Number,
    /// A date or a time, in either order.
    Date,
    /// Anything else.
    Word,
}

impl Token {
    /// What `cell` looks like.
    pub fn of(cell: &str) -> Self {
        if parse_number(cell, Decimal::Point).or_else(|| parse_number(cell, Decimal::Comma)).is_some() {
            Self::Number
        } else if is_missing_number(cell) {
            Self::Missing
        } else if parse_date(cell, DateOrder::Dmy).or_else(|| parse_date(cell, DateOrder::Mdy)).is_some() {
            Self::Date
        } else if is_duration(cell) {
            Self::Number
        } else {
            Self::Word
        }
    }
}

/// Text in one standard form: no wide letters, separate accents, typographic marks or invisible characters.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let plain = text.nfkc().filter_map(|c| match c {
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '‐' | '‑' | '–' | '—' | '−' => Some('-'),
        '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' | '\u{ad}' => None,
        c if c.is_whitespace() => Some(' '),
        c => (!c.is_control()).then_some(c),
    });
    plain.collect::<String>().into()
}

/// The form in which labels are compared: without differences of case, spacing or a final period.
pub fn fold(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) && !text.ends_with('.')
    {
        return text.into();
    }
    let mut folded = plain(text).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    if folded.strip_suffix('.').is_some_and(|rest| rest.ends_with(char::is_alphabetic)) {
        folded.pop();
    }
    folded.into()
}

/// The form in which the names of columns are compared, where `body_mass` and `Body Mass` are also the same.
/// So are `x` and `# x`, as NumPy writes the first name.
pub fn fold_name(name: &str) -> String {
    fold(name.strip_prefix('#').filter(|rest| !rest.is_empty()).unwrap_or(name)).replace('_', " ")
}

/// A user's text for a message: quoted, shortened, and with no control characters for a terminal to obey.
pub fn quote(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { '�' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}

/// Some names for a message, the first few of many.
pub fn list(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 20;
    let shown = names.iter().take(MOST).map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ");
    if names.len() > MOST { format!("{shown} and {} more", names.len() - MOST) } else { shown }
}

/// `1 row`, `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
