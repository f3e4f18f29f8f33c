//! Columns that are copied to the output, with the types that they came in.

use std::sync::Arc;

use super::Reader;
use crate::stored::ColumnType;
use crate::table::{Cells, Column, Kind, Stored, Text, is_missing, quote};
use crate::{Error, Result, Runner};

const MICROSECONDS_A_DAY: f64 = 86_400e6;

/// What every cell of a column is, in a format that does not say.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Nothing,
    Integers,
    Numbers,
    Truths,
    Moments,
    Text,
}

impl Holds {
    /// `has_dates` says that the format has a type for dates, which the reader has spelled out.
    fn of(column: Column, has_dates: bool) -> Self {
        let cells = || (0..column.cells().len()).map(|row| column.text(row)).filter(|cell| !is_missing(cell));
        match column.cells() {
            _ if cells().next().is_none() => Self::Nothing,
            // `007` would not come back as it went in.
            _ if cells().all(|cell| cell.parse().is_ok_and(|code: i64| code.to_string() == cell)) => {
                Self::Integers
            }
            Cells::Text(_) if column.holds_truths() => Self::Truths,
            Cells::Text(_)
                if has_dates
                    && cells().all(|cell| cell.contains('-'))
                    && column.kind().is_ok_and(|kind| kind == Kind::Date)
                    && column.dates().is_ok() =>
            {
                Self::Moments
            }
            Cells::Text(_) => Self::Text,
            _ => Self::Numbers,
        }
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, one) | (one, Self::Nothing) => one,
            (Self::Integers, Self::Numbers) | (Self::Numbers, Self::Integers) => Self::Numbers,
            _ if self == other => self,
            _ => Self::Text,
        }
    }
}

impl Reader {
    /// Reads all the rows to learn what the columns called `names` hold, since a file's types come before its rows.
    pub(super) fn survey(mut self, names: &[String], runner: &Runner) -> Result<Vec<(String, Holds)>> {
        let mut found: Vec<(String, Holds)> = Vec::new();
        while let Some(batch) = self.next_batch(runner)? {
            let columns = names.iter().filter_map(|name| batch.table.find(name).ok().flatten());
            let columns = Vec::from_iter(columns.filter(|column| self.stored(column.name()).is_none()));
            if columns.is_empty() {
                break;
            }
            for column in columns {
                let holds = Holds::of(column, batch.table.origin.is_sheet);
                match found.iter_mut().find(|(name, _)| name == column.name()) {
                    Some((_, known)) => *known = known.and(holds),
                    None => found.push((column.name().into(), holds)),
                }
            }
        }
        Ok(found)
    }

    /// The given rows of a column of the latest batch, for a writer to give as they came in.
    pub fn copy(&mut self, column: Column, rows: &[usize]) -> Result<Cells> {
        let holds = self.holds.iter().find(|(name, _)| name == column.name()).map(|&(_, holds)| holds);
        let text = || rows.iter().map(|&row| column.text(row)).collect::<Text>();
        let microseconds = |values: &[f64]| {
            let bytes = |value: f64| Box::from(((value * MICROSECONDS_A_DAY).round() as i64).to_ne_bytes());
            rows.iter().map(|&row| (!values[row].is_nan()).then(|| bytes(values[row]))).collect()
        };
        let parsed = |bytes: fn(&str) -> Option<Box<[u8]>>| text().iter().map(bytes).collect();
        let (kind, values) =
            match (self.stored(column.name()).map(|cells| cells.select(rows)), column.cells(), holds) {
                (Some(cells), ..) => return self.with_one_type(column.name(), cells),
                (_, Cells::Durations(..), _) => (ColumnType::duration(), microseconds(&column.numbers()?)),
                (_, Cells::Dates(_), _) | (.., Some(Holds::Moments)) => {
                    (ColumnType::moment(), microseconds(&column.dates()?))
                }
                (.., Some(Holds::Integers)) => (
                    ColumnType::integer(),
                    parsed(|cell| Some(cell.parse::<i64>().ok()?.to_ne_bytes().into())),
                ),
                (.., Some(Holds::Truths)) => {
                    let truth = |cell: &str| {
                        (!is_missing(cell)).then(|| [cell.starts_with(['t', 'T']).into()].into())
                    };
                    (ColumnType::truth(), parsed(truth))
                }
                (.., Some(Holds::Text)) => return Ok(Cells::Text(text())),
                (_, cells, _) => return Ok(cells.select(rows)),
            };
        let mut text = text();
        text.stored = Some(Stored { schema: Arc::new(kind), values });
        self.with_one_type(column.name(), Cells::Text(text))
    }

    /// Gives every copy of a column the very same type, so that they can be joined.
    fn with_one_type(&mut self, name: &str, mut cells: Cells) -> Result<Cells> {
        let Cells::Text(Text { stored: Some(stored), .. }) = &mut cells else { return Ok(cells) };
        let first = self.types.entry(name.into()).or_insert_with(|| stored.schema.clone());
        let [ours, theirs] = [&*first, &stored.schema].map(|schema| schema.downcast_ref::<ColumnType>());
        if ours.map(|kind| (&kind.parquet, kind.duration_ticks()))
            != theirs.map(|kind| (&kind.parquet, kind.duration_ticks()))
        {
            let (file, name) = (&self.name, quote(name));
            return Err(Error::Data(format!(
                "{file}: {name} has different types in different parts; give it one"
            )));
        }
        stored.schema = first.clone();
        Ok(cells)
    }
}
