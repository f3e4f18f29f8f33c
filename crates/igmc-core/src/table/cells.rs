//! The cells of one column.

use std::any::Any;
use std::borrow::Cow;
use std::collections::TryReserveError;
use std::sync::Arc;

use super::{Decimal, Tick, format_date, format_duration};
use crate::{Error, Result};

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// Numbers; NaN is a missing value.
    Numbers(Vec<f64>),
    /// Days since 1970 began, in UTC; NaN is a missing value.
    Dates(Vec<f64>),
    /// Lengths of time, in ticks; NaN is a missing value.
    Durations(Vec<f64>, Tick),
    /// Text, which may turn out to spell numbers or dates.
    Text(Text),
}

impl From<Vec<f64>> for Cells {
    fn from(numbers: Vec<f64>) -> Self {
        Self::Numbers(numbers)
    }
}

impl Cells {
    /// Cells of text; an empty one is a missing value.
    pub fn text<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Self {
        Self::Text(cells.into_iter().collect())
    }

    /// Whole numbers. If a double cannot hold them all they become text, so that long codes stay apart.
    pub fn integers(values: impl Iterator<Item = Option<i128>> + Clone) -> Self {
        match values.clone().flatten().all(|value| value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS) {
            true => Self::Numbers(
                values.map(|value| value.map_or(f64::NAN, |value| value as i64 as f64)).collect(),
            ),
            false => Self::text(values.map(|value| value.map(|code| code.to_string()).unwrap_or_default())),
        }
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Dates(values) | Self::Durations(values, _) => values.len(),
            Self::Text(text) => text.ends.len(),
        }
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One cell as text; a missing number or date is empty.
    pub fn get(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Numbers(values) | Self::Dates(values) | Self::Durations(values, _)
                if values[row].is_nan() =>
            {
                "".into()
            }
            // Adding zero turns −0 into 0.
            Self::Numbers(values) => (values[row] + 0.0).to_string().into(),
            Self::Dates(values) => format_date(values[row]).into(),
            Self::Durations(ticks, tick) => format_duration(tick.seconds(ticks[row])).into(),
            Self::Text(text) => text.get(row).into(),
        }
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(rows.iter().map(|&row| values[row]).collect()),
            Self::Dates(values) => Self::Dates(rows.iter().map(|&row| values[row]).collect()),
            Self::Durations(ticks, tick) => {
                Self::Durations(rows.iter().map(|&row| ticks[row]).collect(), *tick)
            }
            Self::Text(text) => {
                let stored = text.stored.as_ref().map(|stored| stored.select(rows));
                Self::Text(Text { stored, ..rows.iter().map(|&row| text.get(row)).collect() })
            }
        }
    }

    /// A copy with the marked cells missing.
    pub(crate) fn blanked(&self, blank: &[bool]) -> Self {
        let mut cells = self.clone();
        match &mut cells {
            Self::Numbers(values) | Self::Dates(values) | Self::Durations(values, _) => {
                values
                    .iter_mut()
                    .zip(blank)
                    .filter(|(_, blank)| **blank)
                    .for_each(|(value, _)| *value = f64::NAN);
            }
            Self::Text(text) => {
                *text = text.iter().zip(blank).map(|(cell, &blank)| if blank { "" } else { cell }).collect()
            }
        }
        cells
    }

    /// The cells as text, with numbers spelled as their neighbours in the file are.
    fn into_text(self, decimal: Decimal) -> Text {
        match self {
            Self::Text(text) => text,
            Self::Numbers(_) if decimal == Decimal::Comma => {
                (0..self.len()).map(|row| self.get(row).replace('.', ",")).collect()
            }
            _ => (0..self.len()).map(|row| self.get(row)).collect(),
        }
    }

    /// Adds more cells. Where the two kinds differ, all become text.
    pub(super) fn append(&mut self, more: Self, decimal: Decimal) -> Result<()> {
        let full =
            |_: TryReserveError| Error::Limit("the table does not fit in memory; use fewer rows".into());
        match (&mut *self, more) {
            (Self::Numbers(values), Self::Numbers(more)) | (Self::Dates(values), Self::Dates(more)) => {
                values.try_reserve(more.len()).map_err(full)?;
                values.extend(more);
            }
            (Self::Durations(ticks, tick), Self::Durations(more, other)) if *tick == other => {
                ticks.extend(more)
            }
            (Self::Text(text), more) => text.append(&more.into_text(decimal)).map_err(full)?,
            (_, more) => {
                *self = Self::Text(std::mem::replace(self, Self::Numbers(Vec::new())).into_text(decimal));
                self.append(more, decimal)?;
            }
        }
        Ok(())
    }

    pub(super) fn shrink_to_fit(&mut self) {
        match self {
            Self::Numbers(values) | Self::Dates(values) | Self::Durations(values, _) => {
                values.shrink_to_fit()
            }
            Self::Text(text) => {
                text.joined.shrink_to_fit();
                text.ends.shrink_to_fit();
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        8 * self.len() + if let Self::Text(text) = self { text.joined.len() } else { 0 }
    }
}

/// Many short strings in one allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text {
    joined: String,
    ends: Vec<usize>,
    /// Set if the cells are a copy on its way from one file to another.
    pub stored: Option<Stored>,
}

/// How a file stored some cells, so that another can store them in the same way.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Their type, which only readers and writers understand.
    pub schema: Arc<dyn Any + Send + Sync>,
    /// The bytes of each cell that is not null. Empty if the text says it all.
    pub values: Vec<Option<Box<[u8]>>>,
}

impl Stored {
    fn select(&self, rows: &[usize]) -> Self {
        let values = rows.iter().filter_map(|&row| self.values.get(row).cloned()).collect();
        Self { schema: self.schema.clone(), values }
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

/// Bytes as the text that they are in UTF-8, or else in hexadecimal, so that different ones stay apart.
pub fn bytes_as_text(bytes: &[u8]) -> Cow<'_, str> {
    let hexadecimal =
        |_| bytes.iter().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}")).into();
    str::from_utf8(bytes).map_or_else(hexadecimal, Cow::from)
}

impl Text {
    /// Adds a cell.
    pub fn push(&mut self, cell: &str) {
        self.joined.push_str(cell);
        self.ends.push(self.joined.len());
    }

    /// One cell.
    pub fn get(&self, row: usize) -> &str {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.joined[start..self.ends[row]]
    }

    /// Every cell, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.get(row))
    }

    fn append(&mut self, more: &Self) -> Result<(), TryReserveError> {
        self.joined.try_reserve(more.joined.len())?;
        self.ends.try_reserve(more.ends.len())?;
        self.ends.extend(more.ends.iter().map(|end| end + self.joined.len()));
        self.joined.push_str(&more.joined);
        match (&mut self.stored, &more.stored) {
            (Some(stored), Some(more)) if Arc::ptr_eq(&stored.schema, &more.schema) => {
                stored.values.extend_from_slice(&more.values);
            }
            _ => self.stored = None,
        }
        Ok(())
    }
}

impl<S: AsRef<str>> FromIterator<S> for Text {
    fn from_iter<I: IntoIterator<Item = S>>(cells: I) -> Self {
        let mut text = Self::default();
        cells.into_iter().for_each(|cell| text.push(cell.as_ref()));
        text
    }
}
