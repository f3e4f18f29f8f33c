//! Files that appear whole or not at all, and tables as CSV, JSON Lines or Parquet.

mod atomic;
mod parquet;
mod rows;

use std::io::Write;
use std::path::Path;

pub use self::atomic::{AtomicFile, atomically, check_output};
pub(crate) use self::rows::printable;
pub use self::rows::readable;
use crate::prediction::{Column, ColumnValues};
use crate::table::{Cells, Table};
use crate::{Error, Result};

/// How a table is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With commas, and safe to open in a spreadsheet.
    Csv,
    /// The same with tabs.
    Tsv,
    /// An object a line.
    JsonLines,
    /// One array of objects.
    Json,
    /// Parquet, compressed with snappy.
    Parquet,
    /// Rounded and lined up, for a terminal.
    Aligned,
}

impl Format {
    /// The format that a file's extension asks for, or `otherwise` if it has none that is known.
    pub fn of(path: &Path, otherwise: Self) -> Result<Self> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "csv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "json" => Ok(Self::Json),
            "parquet" | "pq" => Ok(Self::Parquet),
            "xlsx" | "xls" | "gz" | "zip" | "npy" | "npz" | "feather" | "igmc" | "html" | "png" | "svg" => {
                let path = path.display();
                Err(Error::Setting(format!(
                    "{path}: tables are written as .csv, .tsv, .jsonl, .json or .parquet"
                )))
            }
            _ => Ok(otherwise),
        }
    }
}

/// Writes a table in batches that all have the same columns.
pub struct TableWriter<'a> {
    output: &'a mut (dyn Write + Send),
    name: String,
    format: Format,
    /// The rows written so far, or `None` before the first batch.
    rows: Option<usize>,
    parquet: Option<parquet::Parquet>,
}

impl<'a> TableWriter<'a> {
    /// A writer to `output`, which messages call `name`.
    pub fn new(output: &'a mut (dyn Write + Send), name: &str, format: Format) -> Self {
        Self { output, name: name.into(), format, rows: None, parquet: None }
    }

    /// Writes the next rows.
    pub fn write(&mut self, table: &Table) -> Result<()> {
        let bytes = match self.format {
            Format::Csv => rows::delimited(table, b',', self.rows.is_none()),
            Format::Tsv => rows::delimited(table, b'\t', self.rows.is_none()),
            Format::JsonLines => rows::json(table, |_| "", "\n"),
            Format::Json => {
                rows::json(table, |row| if self.rows.unwrap_or(0) + row == 0 { "[\n" } else { ",\n" }, "")
            }
            Format::Parquet => self.parquet_rows(table).map_err(std::io::Error::other),
            Format::Aligned => Ok(rows::aligned(table).into_bytes()),
        };
        *self.rows.get_or_insert(0) += table.rows();
        bytes.and_then(|bytes| self.output.write_all(&bytes)).map_err(|cause| unwritable(&self.name, cause))
    }

    fn parquet_rows(&mut self, table: &Table) -> ::parquet::errors::Result<Vec<u8>> {
        match &mut self.parquet {
            Some(file) => file.rows(table),
            none => none.insert(parquet::Parquet::new(table)?).rows(table),
        }
    }

    /// Ends the table.
    pub fn finish(self) -> Result<()> {
        let end = match (self.format, self.rows, self.parquet) {
            (Format::Json, None | Some(0), _) => Ok("[]\n".into()),
            (Format::Json, ..) => Ok("\n]\n".into()),
            (.., Some(parquet)) => parquet.end().map_err(std::io::Error::other),
            _ => Ok(Vec::new()),
        };
        let written = end.and_then(|end| self.output.write_all(&end)).and_then(|()| self.output.flush());
        written.map_err(|cause| unwritable(&self.name, cause))
    }
}

/// Lets `fill` write a table to `path`, which is replaced only if all of it succeeds.
pub(crate) fn table_with(
    path: &Path,
    format: Format,
    fill: impl FnOnce(&mut TableWriter) -> Result<()>,
) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    let mut writer = TableWriter::new(&mut file, &path.display().to_string(), format);
    fill(&mut writer)?;
    writer.finish()?;
    file.commit()
}

/// Writes a table in the format that the extension of `path` asks for, or as CSV.
pub fn table(path: &Path, table: &Table) -> Result<()> {
    table_with(path, Format::of(path, Format::Csv)?, |writer| writer.write(table))
}

/// The columns of a prediction, as those of a table.
pub fn cells_of(columns: Vec<Column>) -> impl Iterator<Item = (String, Cells)> {
    columns.into_iter().map(|column| match column.values {
        ColumnValues::Numbers(numbers) => (column.name, numbers.into()),
        ColumnValues::Labels { codes, names } => {
            (column.name, Cells::text(codes.iter().map(|&code| &names[code as usize])))
        }
    })
}

pub(crate) fn unwritable(name: &str, source: std::io::Error) -> Error {
    Error::Io { context: format!("cannot write {name}"), source }
}
