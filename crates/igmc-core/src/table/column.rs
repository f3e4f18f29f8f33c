//! One column of a table, read as numbers or dates.

use std::borrow::Cow;

use super::duration::SECONDS_A_DAY;
use super::words::is_missing_number;
use super::{Cells, DateOrder, Decimal, Durations, Kind, Spelling, Table, Text, Token};
use super::{fold, format_date, parse_date, parse_duration, parse_number, quote};
use crate::{Error, Result};

/// One column of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub(super) table: &'a Table,
    position: usize,
}

impl<'a> Column<'a> {
    pub(crate) fn new(table: &'a Table, position: usize) -> Self {
        Self { table, position }
    }

    /// The name as the table spells it.
    pub fn name(self) -> &'a str {
        &self.table.names[self.position]
    }

    /// The place among the table's columns, from 0.
    pub fn position(self) -> usize {
        self.position
    }

    /// The cells as they were written.
    pub fn cells(self) -> &'a Cells {
        &self.table.cells[self.position]
    }

    /// One cell as text.
    pub fn text(self, row: usize) -> Cow<'a, str> {
        self.cells().get(row)
    }

    /// Where a cell is, for messages.
    pub fn place(self, row: usize) -> String {
        format!("{}, column {}", self.table.place(row), quote(self.name()))
    }

    /// Whether the column is the row index that pandas, R and their like save along with a table.
    pub fn is_saved_index(self) -> bool {
        let name = self.name();
        let unnamed = name.is_empty() || name.strip_prefix("Unnamed: 0").is_some_and(|rest| rest.len() <= 2);
        (unnamed && self.position < 3 && self.table.names.len() > 1)
            || name.starts_with("__index_level_")
            || ["rownames", "...1"].contains(&name)
    }

    /// The numbers, with NaN for missing values. `true` is 1, `false` is 0, and a duration is in days.
    pub fn numbers(self) -> Result<Cow<'a, [f64]>> {
        Ok(self.values(Kind::Number, Spelling::default())?.0)
    }

    /// The dates as days since 1970 began, with NaN for missing values.
    pub fn dates(self) -> Result<Cow<'a, [f64]>> {
        Ok(self.values(Kind::Date, Spelling::default())?.0)
    }

    /// The numbers or dates, and how they were spelled. `usual` settles what the table leaves open.
    pub(crate) fn values(self, kind: Kind, usual: Spelling) -> Result<(Cow<'a, [f64]>, Spelling)> {
        let durations = match usual.durations {
            Durations::Unknown if kind != Kind::Date && self.holds_durations() => Durations::Days,
            Durations::Unknown if self.table.origin.is_sheet => Durations::Unknown,
            Durations::Unknown => Durations::Refused,
            known => known,
        };
        let mut spelling = Spelling { decimal: self.table.origin.decimal, dates: None, durations };
        let values: Cow<[f64]> = match (self.cells(), kind == Kind::Date) {
            // Durations of under a day are often written as times of day.
            (Cells::Durations(ticks, tick), true) => ticks.iter().map(|&ticks| tick.days(ticks)).collect(),
            (Cells::Durations(ticks, tick), false) => {
                match (durations, ticks.iter().position(|ticks| !ticks.is_nan())) {
                    (Durations::Ticks, _) => ticks.into(),
                    (Durations::Refused, Some(row)) => {
                        return Err(self.stray(row, kind, "give it in the unit of the numbers in training"));
                    }
                    _ => ticks.iter().map(|&ticks| tick.days(ticks)).collect(),
                }
            }
            (Cells::Numbers(values), false) => {
                // Whole numbers are no reason to take a later `6.361` for a fraction.
                let are_whole =
                    || values.iter().all(|value| value.is_nan() || *value == *value as i64 as f64);
                spelling
                    .decimal
                    .take_if(|mark| *mark == Decimal::Point && usual == Spelling::default() && are_whole());
                values.into()
            }
            (Cells::Dates(values), true) => values.into(),
            (Cells::Numbers(values) | Cells::Dates(values), _) => {
                match values.iter().position(|value| !value.is_nan()) {
                    Some(row) => return Err(self.stray(row, kind, "correct the column")),
                    None => values.into(),
                }
            }
            (Cells::Text(text), false) => {
                spelling.decimal = self.decimal(text, usual)?;
                let decimal = spelling.decimal.unwrap_or(Decimal::Point);
                let days = |cell: &str| Some(parse_duration(cell)? / SECONDS_A_DAY);
                let word = if durations == Durations::Days { days } else { truth };
                self.parse(text, kind, |cell| parse_number(cell, decimal).or_else(|| word(cell)))?.into()
            }
            (Cells::Text(text), true) => {
                spelling.dates = self.date_order(text, usual)?;
                self.parse(text, kind, |cell| parse_date(cell, spelling.dates.unwrap_or(DateOrder::Dmy)))?
                    .into()
            }
        };
        // The fold has no early exit, so it vectorises; the search runs only on failure.
        if values.iter().fold(false, |infinite, value| infinite | value.is_infinite()) {
            let row = values.iter().take_while(|value| !value.is_infinite()).count();
            let (place, cell) = (self.place(row), quote(&self.text(row)));
            return Err(Error::Data(format!("{place}: {cell} is not finite; correct or empty the cell")));
        }
        Ok((values, spelling))
    }

    /// The same for one part of a longer column, which must be spelled as the `earlier` parts were read.
    pub(crate) fn further_values(
        self,
        kind: Kind,
        usual: Spelling,
        earlier: &mut Spelling,
    ) -> Result<Cow<'a, [f64]>> {
        let (values, found) = self.values(kind, earlier.or(usual))?;
        if matches!(self.cells(), Cells::Text(_)) {
            if found.or(*earlier) != earlier.or(found) {
                let what = match kind {
                    Kind::Date => {
                        "day and month are in another order than the lines above were read in; pass --dates"
                    }
                    _ => {
                        "the decimal mark is not the one that the lines above were read with; pass --decimal"
                    }
                };
                return Err(Error::Data(format!("{}: from about here, {what}", self.place(0))));
            }
            *earlier = found;
        }
        Ok(values)
    }

    fn parse(self, text: &Text, kind: Kind, parse: impl Fn(&str) -> Option<f64>) -> Result<Vec<f64>> {
        let value = |(row, cell)| {
            let advice = match Token::of(cell) {
                Token::Number if kind != Kind::Date && parse_duration(cell).is_none() => {
                    "it has another decimal mark than the rest (--decimal)"
                }
                Token::Date if kind == Kind::Date => {
                    "it has day and month in another order than the rest (--dates)"
                }
                _ => "correct or empty the cell",
            };
            Err(self.stray(row, kind, advice))
        };
        let known = |cell| parse(cell).or_else(|| is_missing_number(cell).then_some(f64::NAN));
        text.iter()
            .enumerate()
            .map(|(row, cell)| known(cell).map_or_else(|| value((row, cell)), Ok))
            .collect()
    }

    /// The decimal mark, or `None` if no cell depends on it.
    fn decimal(self, text: &Text, usual: Spelling) -> Result<Option<Decimal>> {
        let origin = &self.table.origin;
        let known = origin.stated.decimal.or_else(|| Decimal::shown_by(text.iter()));
        if let Some(decimal) = known.or(origin.decimal).or(usual.decimal) {
            return Ok(Some(decimal));
        }
        let doubtful = |cell: &str| origin.doubtful_points || cell.contains(',');
        let readings = |cell| parse_number(cell, Decimal::Point).zip(parse_number(cell, Decimal::Comma));
        let Some((row, (point, comma))) =
            first_ambiguous(text, |cell| readings(cell).filter(|_| doubtful(cell)))
        else {
            return Ok(None);
        };
        let (place, cell) = (self.place(row), quote(text.get(row)));
        Err(Error::Data(format!(
            "{place}: {cell} is ambiguous; pass --decimal point if it is {point}, or --decimal comma if it is {comma}"
        )))
    }

    /// The order of day and month, or `None` if no cell depends on it.
    fn date_order(self, text: &Text, usual: Spelling) -> Result<Option<DateOrder>> {
        let shown = || {
            let reads = |cell, order| i64::from(parse_date(cell, order).is_some());
            let lead: i64 =
                text.iter().map(|cell| reads(cell, DateOrder::Dmy) - reads(cell, DateOrder::Mdy)).sum();
            (lead != 0).then_some(if lead > 0 { DateOrder::Dmy } else { DateOrder::Mdy })
        };
        if let Some(order) = self.table.origin.stated.dates.or_else(shown).or(usual.dates) {
            return Ok(Some(order));
        }
        let readings = |cell| parse_date(cell, DateOrder::Dmy).zip(parse_date(cell, DateOrder::Mdy));
        let Some((row, (dmy, mdy))) = first_ambiguous(text, readings) else { return Ok(None) };
        // Whoever writes 01.02.2024 nearly always puts the day first.
        if text.get(row).matches('.').count() >= 2 {
            return Ok(Some(DateOrder::Dmy));
        }
        let (place, cell, dmy, mdy) =
            (self.place(row), quote(text.get(row)), format_date(dmy), format_date(mdy));
        Err(Error::Data(format!(
            "{place}: {cell} is ambiguous; pass --dates dmy if it is {dmy}, or --dates mdy if it is {mdy}"
        )))
    }

    pub(super) fn stray(self, row: usize, kind: Kind, advice: &str) -> Error {
        let wanted = if kind == Kind::Date { "a date such as 2024-01-31" } else { "a number" };
        Error::Data(format!("{}: {} is not {wanted}; {advice}", self.place(row), quote(&self.text(row))))
    }
}

/// The first row whose two readings differ, and those readings.
fn first_ambiguous<'a>(
    text: &'a Text,
    readings: impl Fn(&'a str) -> Option<(f64, f64)>,
) -> Option<(usize, (f64, f64))> {
    text.iter().enumerate().find_map(|(row, cell)| Some((row, readings(cell).filter(|(a, b)| a != b)?)))
}

/// `true` and `false` as numbers.
pub(super) fn truth(cell: &str) -> Option<f64> {
    match &*fold(cell) {
        "true" => Some(1.0),
        "false" => Some(0.0),
        _ => None,
    }
}
