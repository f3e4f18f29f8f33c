//! Parquet files, a part of a row group at a time.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use rayon::prelude::*;

use super::source::Source;
use super::{Batches, ReadOptions, limits};
use crate::table::{Cells, Origin, Table, list};
use crate::{Error, Result, Runner, memory};

const SECONDS_A_DAY: f64 = 86_400.0;

pub(super) struct Parquet {
    name: String,
    file: SerializedFileReader<Shared>,
    /// The columns that are not nested, each with its index in the file.
    columns: Vec<(usize, ColumnDescPtr)>,
    origin: Origin,
    next_group: usize,
    /// For each column of the current row group, its reader if it is part way; and the rows that are left.
    group: (Vec<Option<ColumnReader>>, usize),
    /// The rows handed out, or `None` before the first batch.
    rows: Option<usize>,
}

impl Parquet {
    pub fn open(source: Source, options: &ReadOptions) -> Result<Self> {
        let (name, file) = (source.name.clone(), source.into_file()?);
        let file = guarded(&name, || SerializedFileReader::new(Shared::new(file)))?;
        let schema = file.metadata().file_metadata().schema_descr().columns().iter().cloned().enumerate();
        let (columns, nested): (Vec<_>, Vec<_>) =
            schema.partition(|(_, column)| column.path().parts().len() == 1 && column.max_rep_level() == 0);
        limits::check_columns(&name, columns.len())?;
        let mut nested: Vec<_> =
            nested.iter().filter_map(|(_, column)| column.path().parts().first()).collect();
        nested.dedup();
        if columns.is_empty() {
            return Err(Error::Data(format!("{name} has no plain columns; spread any lists over columns")));
        }
        let mut origin = options.origin(&name);
        if !nested.is_empty() {
            origin
                .notes
                .push(format!("{name}: skipped {}, as lists and structures are not read", list(&nested)));
        }
        Ok(Self { name, file, columns, origin, next_group: 0, group: (Vec::new(), 0), rows: None })
    }

    fn start_group(&mut self) -> Result<()> {
        let about = self.file.metadata().row_group(self.next_group);
        // Each reader holds a page at a time, and at worst a page is the whole of its column.
        let largest = about.columns().iter().map(|column| column.uncompressed_size()).max();
        memory::ensure(largest.unwrap_or(0).max(0) as usize, &self.name)?;
        let readers = self.columns.iter().map(|_| None).collect();
        (self.group, self.next_group) = ((readers, about.num_rows().max(0) as usize), self.next_group + 1);
        Ok(())
    }
}

impl Batches for Parquet {
    fn next(&mut self, runner: &Runner) -> Result<Option<Table>> {
        while self.group.1 == 0 && self.next_group < self.file.num_row_groups() {
            self.start_group()?;
        }
        let rows = self.group.1.min((2_000_000 / self.columns.len()).clamp(16, 131_072));
        if rows == 0 && self.rows.is_some() {
            return Ok(None);
        }
        let cells: Vec<Cells> = if rows == 0 {
            vec![Cells::Numbers(Vec::new()); self.columns.len()]
        } else {
            let group = guarded(&self.name, || self.file.get_row_group(self.next_group - 1))?;
            let (goes_on, readers) = (rows < self.group.1, self.group.0.par_iter_mut().zip(&self.columns));
            // A reader's decompressor is large, so one that is done makes way for the next at once.
            let read = |(kept, (index, column)): (&mut Option<_>, &(_, ColumnDescPtr))| {
                guarded(&self.name, || {
                    let mut reader = kept.take().map_or_else(|| group.get_column_reader(*index), Ok)?;
                    let cells = cells(&mut reader, column, rows);
                    *kept = goes_on.then_some(reader);
                    cells
                })
            };
            runner.install(|| readers.map(read).collect::<Vec<_>>()).into_iter().collect::<Result<_>>()?
        };
        let columns = self.columns.iter().map(|(_, column)| column.name().to_owned()).zip(cells).collect();
        let rows_before = self.rows.unwrap_or(0);
        (self.group.1, self.rows) = (self.group.1 - rows, Some(rows_before + rows));
        let notes = std::mem::take(&mut self.origin.notes);
        let origin =
            Origin { notes, lines: vec![(0, rows_before + 1)], counts_rows: true, ..self.origin.clone() };
        Ok(Some(Table::new(columns)?.with_origin(origin)))
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.rows.unwrap_or(0) as f64 / self.file.metadata().file_metadata().num_rows().max(1) as f64)
    }
}

/// A position of its own in a file. The library's readers would share one, and so could not run side by side.
#[derive(Clone)]
struct Shared {
    file: Arc<Mutex<File>>,
    length: u64,
    position: u64,
}

impl Shared {
    fn new(file: File) -> Self {
        Self { length: file.len(), file: Arc::new(file.into()), position: 0 }
    }
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1024, Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, position: u64, length: usize) -> Result<bytes::Bytes, ParquetError> {
        if length as u64 > self.length.saturating_sub(position) {
            return Err(ParquetError::EOF("a page lies past the end".into()));
        }
        let mut bytes = vec![0; length];
        Self { position, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Runs the library, which has been known to panic on a damaged file.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(read));
    outcome.unwrap_or_else(|_| Err(ParquetError::General("it is damaged".into()))).map_err(|cause| {
        Error::Data(format!(
            "{name} is not a Parquet file that can be read ({cause}); write it again with snappy"
        ))
    })
}

fn cells(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Result<Cells, ParquetError> {
    let unsigned = matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    Ok(match reader {
        ColumnReader::DoubleColumnReader(reader) => filled(reader, column, rows, f64::NAN, f64::from)?.into(),
        ColumnReader::FloatColumnReader(reader) => filled(reader, column, rows, f64::NAN, f64::from)?.into(),
        ColumnReader::BoolColumnReader(reader) => {
            text(values(reader, column, rows)?, |truth| truth.to_string())
        }
        ColumnReader::Int32ColumnReader(reader) => {
            let widen = |value| Some(if unsigned { i128::from(value as u32) } else { i128::from(value) });
            integers(filled(reader, column, rows, None, widen)?, column)
        }
        ColumnReader::Int64ColumnReader(reader) => {
            let widen = |value| Some(if unsigned { i128::from(value as u64) } else { i128::from(value) });
            integers(filled(reader, column, rows, None, widen)?, column)
        }
        ColumnReader::Int96ColumnReader(reader) => {
            let days = |moment: parquet::data_type::Int96| moment.to_millis() as f64 / 1e3 / SECONDS_A_DAY;
            Cells::Dates(numbers(values(reader, column, rows)?, days))
        }
        ColumnReader::ByteArrayColumnReader(reader) => bytes(
            values(reader, column, rows)?.iter().map(|value| Some(value.as_ref()?.data())).collect(),
            column,
        ),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => bytes(
            values(reader, column, rows)?.iter().map(|value| Some(value.as_ref()?.data())).collect(),
            column,
        ),
    })
}

fn values<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    rows: usize,
) -> Result<Vec<Option<T::T>>, ParquetError> {
    filled(reader, column, rows, None, Some)
}

/// The next `rows` cells: each value converted, and `missing` for each null.
fn filled<T: DataType, U: Clone>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    rows: usize,
    missing: U,
    convert: impl Fn(T::T) -> U,
) -> Result<Vec<U>, ParquetError> {
    let (mut levels, mut present) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    if reader.read_records(rows, Some(&mut levels), None, &mut present)?.0 != rows {
        return Err(ParquetError::EOF(format!("column {} is short of rows", column.name())));
    }
    if present.len() == rows {
        return Ok(present.into_iter().map(convert).collect());
    }
    let mut present = present.into_iter();
    let cell = |row| if levels.get(row) == Some(&1) { present.next() } else { None };
    Ok((0..rows).map(cell).map(|value| value.map_or_else(|| missing.clone(), &convert)).collect())
}

fn numbers<T>(values: Vec<Option<T>>, number: impl Fn(T) -> f64) -> Vec<f64> {
    values.into_iter().map(|value| value.map_or(f64::NAN, &number)).collect()
}

fn text<T>(values: Vec<Option<T>>, spell: impl Fn(T) -> String) -> Cells {
    Cells::text(values.into_iter().map(|value| value.map(&spell).unwrap_or_default()))
}

/// Integers, which may stand for dates, times or decimals.
fn integers(values: Vec<Option<i128>>, column: &ColumnDescriptor) -> Cells {
    let ticks_a_second = match (column.converted_type(), column.logical_type_ref()) {
        (ConvertedType::DATE, _) => return Cells::Dates(numbers(values, |days| days as f64)),
        (ConvertedType::DECIMAL, _) => {
            return numbers(values, |digits| digits as f64 / 10f64.powi(column.type_scale())).into();
        }
        (_, Some(LogicalType::Timestamp(time) | LogicalType::Time(time))) => match time.unit {
            TimeUnit::MILLIS => 1e3,
            TimeUnit::MICROS => 1e6,
            TimeUnit::NANOS => 1e9,
        },
        (ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIME_MILLIS, _) => 1e3,
        (ConvertedType::TIMESTAMP_MICROS | ConvertedType::TIME_MICROS, _) => 1e6,
        // A long code would lose digits as a number.
        _ if values.iter().flatten().any(|value| value.abs() >= 1 << 53) => {
            return text(values, |code| code.to_string());
        }
        _ => return numbers(values, |value| value as i64 as f64).into(),
    };
    Cells::Dates(numbers(values, |ticks| ticks as f64 / ticks_a_second / SECONDS_A_DAY))
}

/// Strings of bytes, which may stand for decimals or half-precision numbers.
fn bytes(values: Vec<Option<&[u8]>>, column: &ColumnDescriptor) -> Cells {
    if column.converted_type() == ConvertedType::DECIMAL {
        let signed = |bytes: &[u8]| {
            let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
            bytes.iter().fold(sign, |value: i128, &byte| value << 8 | i128::from(byte))
        };
        return integers(values.into_iter().map(|value| value.map(signed)).collect(), column);
    }
    if column.logical_type_ref() == Some(&LogicalType::Float16) {
        let half =
            |bytes: &[u8]| bytes.try_into().map_or(f64::NAN, |bits| half::f16::from_le_bytes(bits).into());
        return numbers(values, half).into();
    }
    Cells::text(values.into_iter().map(|value| String::from_utf8_lossy(value.unwrap_or_default())))
}
