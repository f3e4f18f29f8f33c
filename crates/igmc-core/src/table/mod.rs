//! Data as users bring it, held in memory: named columns and images.
//!
//! Cells stay as they were written until a [`Column`] is asked for as numbers, dates or labels, so a model
//! can read a column the way it did in training.

mod cells;
mod column;
mod data;
mod date;
mod duration;
mod images;
mod kind;
mod labels;
mod number;
mod words;

use std::collections::HashMap;
use std::sync::OnceLock;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

pub use self::cells::{Cells, Stored, Text, bytes_as_text};
pub use self::column::Column;
pub use self::data::Data;
pub use self::date::{DateOrder, format_date, format_moment, parse_date};
pub use self::duration::{
    Durations, Tick, format_duration, format_nanoseconds, interval_seconds, parse_duration,
};
pub use self::images::{Images, Pixels};
pub use self::kind::Kind;
pub(crate) use self::labels::respelling_note;
pub use self::labels::{Labels, Matching};
pub use self::number::{Decimal, parse_number};
pub use self::words::{Token, counted, fold, fold_name, is_missing, list, quote};
use crate::{Error, Result};

/// How numbers and dates are written, as far as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spelling {
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// Whether the day or the month comes first.
    pub dates: Option<DateOrder>,
    /// What a duration means among the numbers.
    #[serde(default = "Durations::of_format_1")]
    pub durations: Durations,
}

impl Spelling {
    /// What is known here, and otherwise what `other` knows.
    pub(crate) fn or(self, other: Self) -> Self {
        let durations = if self.durations == Durations::Unknown { other.durations } else { self.durations };
        Self { decimal: self.decimal.or(other.decimal), dates: self.dates.or(other.dates), durations }
    }
}

/// Where a table came from, for messages and for reading its text.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The name of the file.
    pub file: Option<String>,
    /// Pairs of a row and its line in the file, in order. Rows between pairs are on consecutive lines.
    pub lines: Vec<(usize, usize)>,
    /// The file has no lines, so those in `lines` are its rows.
    pub counts_rows: bool,
    /// The columns had no names, so they may be matched by position.
    pub unnamed: bool,
    /// The names come from a line that may be a mere comment, so `x0`, `x1` and so on serve as well.
    pub doubtful_names: bool,
    /// The file is a spreadsheet, where plain numbers may be durations.
    pub is_sheet: bool,
    /// What the user said, which overrules the cells.
    pub stated: Spelling,
    /// The decimal mark that the file as a whole uses.
    pub decimal: Option<Decimal>,
    /// The file comes from a place where `1.234` may well be over a thousand.
    pub doubtful_points: bool,
    /// What the reader decided or left out.
    pub notes: Vec<String>,
}

impl Origin {
    /// Records that `row`, which follows every row recorded so far, is on `line`.
    pub fn record_line(&mut self, row: usize, line: usize) {
        if self.lines.last().is_none_or(|&(known_row, known_line)| known_line + (row - known_row) != line) {
            self.lines.push((row, line));
        }
    }

    fn line(&self, row: usize) -> Option<usize> {
        let after = self.lines.partition_point(|&(known_row, _)| known_row <= row);
        self.lines[..after].last().map(|&(known_row, line)| line + (row - known_row))
    }

    /// The start of a message about the whole table.
    fn prefix(&self) -> String {
        self.file.as_ref().map_or_else(String::new, |file| format!("{file}: "))
    }
}

/// Named columns of equal length.
#[derive(Clone, Debug, Default)]
pub struct Table {
    names: Vec<String>,
    cells: Vec<Cells>,
    rows: usize,
    /// Where the table came from.
    pub origin: Origin,
    /// The positions of the columns under each folded name.
    positions: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Table {
    /// A table of the given columns.
    pub fn new(columns: Vec<(String, Cells)>) -> Result<Self> {
        let rows = columns.first().map_or(0, |(_, cells)| cells.len());
        if let Some((name, cells)) = columns.iter().find(|(_, cells)| cells.len() != rows) {
            let (name, first) = (quote(name), quote(&columns[0].0));
            return Err(Error::Data(format!(
                "column {name} has {} rows, but {first} has {rows}",
                cells.len()
            )));
        }
        let (names, cells) = columns.into_iter().unzip();
        Ok(Self { names, cells, rows, ..Self::default() })
    }

    /// A row × column matrix, with columns named `x0`, `x1` and so on. NaN is a missing value.
    pub fn from_matrix(matrix: ArrayView2<f64>) -> Self {
        let mut columns = vec![Vec::new(); matrix.ncols()];
        columns.iter_mut().for_each(|column| column.reserve_exact(matrix.nrows()));
        // A few rows at a time, so that a row-major matrix passes through the cache once.
        for block in matrix.axis_chunks_iter(ndarray::Axis(0), 256) {
            columns.iter_mut().zip(block.columns()).for_each(|(column, values)| column.extend(values));
        }
        Self {
            names: (0..matrix.ncols()).map(Self::default_name).collect(),
            cells: columns.into_iter().map(Cells::Numbers).collect(),
            rows: matrix.nrows(),
            origin: Origin { unnamed: true, ..Origin::default() },
            positions: OnceLock::new(),
        }
    }

    /// The name of a column in a table that has no header.
    pub fn default_name(position: usize) -> String {
        format!("x{position}")
    }

    /// The same table, from `origin`.
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What the reader decided or left out.
    pub fn notes(&self) -> &[String] {
        &self.origin.notes
    }

    /// Every column, in order.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = Column<'_>> {
        (0..self.names.len()).map(|position| Column::new(self, position))
    }

    /// The names and cells of the columns.
    pub fn into_columns(self) -> Vec<(String, Cells)> {
        self.names.into_iter().zip(self.cells).collect()
    }

    /// The table without the columns at the given positions.
    pub fn without(mut self, positions: &[usize]) -> Self {
        let columns = self.names.drain(..).zip(self.cells.drain(..)).enumerate();
        let (names, cells) =
            columns.filter(|(at, _)| !positions.contains(at)).map(|(_, column)| column).unzip();
        Self { names, cells, positions: OnceLock::new(), ..self }
    }

    /// Gives a column other cells, of which there must be as many.
    pub(crate) fn replace(&mut self, position: usize, cells: Cells) {
        assert_eq!(cells.len(), self.rows);
        self.cells[position] = cells;
    }

    /// The column called `name`, if there is one. An exact match wins; otherwise case and spacing are ignored.
    pub fn find(&self, name: &str) -> Result<Option<Column<'_>>> {
        let positions = self.positions.get_or_init(|| {
            let mut positions = HashMap::<_, Vec<_>>::with_capacity(self.names.len());
            for (position, name) in self.names.iter().enumerate() {
                positions.entry(fold_name(name)).or_default().push(position);
            }
            positions
        });
        let Some(similar) = positions.get(&fold_name(name)) else {
            let numbered = || (0..self.names.len()).position(|position| Self::default_name(position) == name);
            let position = self.origin.doubtful_names.then(numbered).flatten();
            return Ok(position.map(|position| Column::new(self, position)));
        };
        if let [position] = similar[..] {
            return Ok(Some(Column::new(self, position)));
        }
        let mut exact = similar.iter().filter(|&&position| self.names[position] == name);
        match (exact.next(), exact.next()) {
            (Some(&position), None) => Ok(Some(Column::new(self, position))),
            _ => Err(Error::Data(format!(
                "{}columns {} and {} are both called {}; rename one",
                self.origin.prefix(),
                similar[0] + 1,
                similar[1] + 1,
                quote(name)
            ))),
        }
    }

    /// The column called `name`, matched as in [`find`](Self::find).
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        self.find(name)?.ok_or_else(|| self.lacks(&[name]))
    }

    /// The error for columns that are not here.
    pub(crate) fn lacks(&self, names: &[&str]) -> Error {
        let present = match (self.names.is_empty(), self.origin.unnamed && self.origin.file.is_some()) {
            (true, _) => "it has no columns".into(),
            (_, true) => format!("it has no header, so its columns are {}", list(&self.names)),
            (_, false) => format!("its columns are {}", list(&self.names)),
        };
        let table = self.origin.file.as_deref().unwrap_or("the table");
        let plural = if names.len() == 1 { "" } else { "s" };
        Error::Data(format!("{table} has no column{plural} {}; {present}", list(names)))
    }

    /// The line of the file that a row is on, if the file has lines.
    pub fn line(&self, row: usize) -> Option<usize> {
        self.origin.line(row).filter(|_| !self.origin.counts_rows)
    }

    /// Where a row is, for messages: `a.csv, line 12`, or `row 11`.
    pub fn place(&self, row: usize) -> String {
        let place = match self.origin.line(row) {
            Some(line) if !self.origin.counts_rows => format!("line {line}"),
            number => format!("row {}", number.unwrap_or(row + 1)),
        };
        self.origin.file.as_ref().map_or_else(|| place.clone(), |file| format!("{file}, {place}"))
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            names: self.names.clone(),
            cells: self.cells.iter().map(|cells| cells.select(rows)).collect(),
            rows: rows.len(),
            origin: self.origin_of(rows),
            positions: self.positions.clone(),
        }
    }

    /// Keeps only the given rows, without ever holding two copies of the table.
    pub fn retain(&mut self, rows: &[usize]) {
        self.cells.iter_mut().for_each(|cells| *cells = cells.select(rows));
        self.origin = self.origin_of(rows);
        self.rows = rows.len();
    }

    fn origin_of(&self, rows: &[usize]) -> Origin {
        let (file, notes) = (self.origin.file.clone(), self.origin.notes.clone());
        let mut origin = Origin { lines: Vec::new(), file, notes, ..self.origin };
        // Where there are no lines, a row keeps its old number.
        origin.counts_rows |= self.origin.lines.is_empty();
        for (new_row, &row) in rows.iter().enumerate() {
            origin.record_line(new_row, self.origin.line(row).unwrap_or(row + 1));
        }
        origin
    }

    /// Adds the rows of a table with the same columns.
    pub fn append(&mut self, more: Self) -> Result<()> {
        if more.names != self.names {
            let (ours, theirs) = (list(&self.names), list(&more.names));
            return Err(Error::Data(format!("rows of {theirs} cannot be added to a table of {ours}")));
        }
        let decimal = self.origin.decimal.unwrap_or(Decimal::Point);
        for (cells, more) in self.cells.iter_mut().zip(more.cells) {
            cells.append(more, decimal)?;
        }
        for (row, line) in more.origin.lines {
            self.origin.record_line(self.rows + row, line);
        }
        self.origin.notes.extend(more.origin.notes);
        self.rows += more.rows;
        Ok(())
    }

    /// Gives back the room that was set aside for more rows.
    pub fn shrink_to_fit(&mut self) {
        self.cells.iter_mut().for_each(Cells::shrink_to_fit);
    }

    /// The memory that the cells take.
    pub fn bytes(&self) -> usize {
        self.cells.iter().map(Cells::bytes).sum()
    }
}
