//! Parquet files, a part of a row group at a time.

mod shared;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use rayon::prelude::*;

use self::shared::Shared;
use self::values::{Meaning, Values, stored_bytes};
use super::source::Source;
use super::{Batches, Purpose, ReadOptions, limits, nested_note, origin_from_row};
use crate::stored::{ColumnType, arrow_fields};
use crate::table::{Cells, Origin, Stored, Table, Text, fold_name};
use crate::{Error, Result, Runner, memory};

pub(super) struct Parquet {
    name: String,
    file: SerializedFileReader<Shared>,
    /// The columns that are not nested.
    columns: Vec<Column>,
    origin: Origin,
    next_group: usize,
    /// The rows that are left of the current row group.
    rows_left: usize,
    /// The rows handed out, or `None` before the first batch.
    rows: Option<usize>,
}

struct Column {
    /// Its place in the file.
    index: usize,
    kind: Arc<ColumnType>,
    meaning: Meaning,
    /// The readers of its values and of their bytes, while they are part way through a row group.
    readers: [Option<ColumnReader>; 2],
    /// If it is to be copied, its latest rows as they are stored.
    copy: Option<Cells>,
}

impl Column {
    fn name(&self) -> &str {
        self.kind.parquet.name()
    }

    fn set_copy(&mut self, mut text: Text, values: Vec<Option<Box<[u8]>>>) {
        text.stored = Some(Stored { schema: self.kind.clone(), values });
        self.copy = Some(Cells::Text(text));
    }

    fn read(
        &mut self,
        group: &dyn RowGroupReader,
        rows: usize,
        goes_on: bool,
    ) -> Result<Cells, ParquetError> {
        let index = self.index;
        let resumed = |kept: &mut Option<_>| kept.take().map_or_else(|| group.get_column_reader(index), Ok);
        let mut reader = resumed(&mut self.readers[0])?;
        let values = Values::read(&mut reader, self.meaning, rows)?;
        // A reader's decompressor is large, so one that is done makes way for the next at once.
        self.readers[0] = goes_on.then_some(reader);
        if self.copy.is_some() {
            let mut reader = resumed(&mut self.readers[1])?;
            self.set_copy(values.text(self.meaning), stored_bytes(&mut reader, rows)?);
            self.readers[1] = goes_on.then_some(reader);
        }
        Ok(values.cells(self.meaning))
    }
}

impl Parquet {
    pub fn open(source: Source, options: &ReadOptions, purpose: &Purpose) -> Result<Self> {
        /// Spelling a decimal takes time as the square of its scale. The widest that databases have is 76.
        const LARGEST_SCALE: i32 = 1000;
        let (name, file) = (source.name.clone(), source.into_file()?);
        let file = guarded(&name, || SerializedFileReader::new(Shared::new(file)))?;
        let about = file.metadata().file_metadata();
        let schema = about.schema_descr().columns().iter().enumerate();
        let (plain, nested): (Vec<_>, Vec<_>) =
            schema.partition(|(_, column)| column.path().parts().len() == 1 && column.max_rep_level() == 0);
        limits::check_columns(&name, plain.len())?;
        if plain.is_empty() {
            return Err(Error::Data(format!("{name} has no plain columns; spread any lists over columns")));
        }
        if plain.iter().any(|(_, column)| column.type_scale() > LARGEST_SCALE) {
            return Err(Error::Limit(format!(
                "{name} has decimals past the limit of {LARGEST_SCALE} places"
            )));
        }
        let mut nested: Vec<_> =
            nested.iter().filter_map(|(_, column)| column.path().parts().first()).collect();
        nested.dedup();
        let mut origin = options.origin(&name);
        origin.notes.extend(nested_note(&name, &nested));

        let fields = guarded(&name, || Ok(about.key_value_metadata().and_then(|all| arrow_fields(all))))?;
        let fields: std::collections::HashMap<_, _> =
            fields.iter().flatten().map(|field| (field.name.as_deref(), field)).collect();
        let copied =
            Vec::from_iter(purpose.verbatim.iter().chain(&purpose.typed).map(|name| fold_name(name)));
        let columns = plain.into_iter().map(|(index, column)| {
            let arrow = fields.get(&Some(column.name())).map(|&field| field.clone());
            let kind = Arc::new(ColumnType { parquet: column.self_type_ptr(), arrow });
            let meaning = Meaning::of(column, &kind);
            let mut column = Column { index, kind, meaning, readers: [None, None], copy: None };
            if copied.contains(&fold_name(column.name())) {
                column.set_copy(Text::default(), Vec::new());
            }
            column
        });
        let columns = columns.collect();
        Ok(Self { name, file, columns, origin, next_group: 0, rows_left: 0, rows: None })
    }

    fn start_group(&mut self) -> Result<()> {
        let about = self.file.metadata().row_group(self.next_group);
        // Each reader holds a page at a time, and at worst a page is the whole of its column.
        let largest = about.columns().iter().map(|column| column.uncompressed_size()).max();
        memory::ensure(largest.unwrap_or(0).max(0) as usize, &self.name)?;
        (self.rows_left, self.next_group) = (about.num_rows().max(0) as usize, self.next_group + 1);
        Ok(())
    }
}

impl Batches for Parquet {
    fn next(&mut self, runner: &Runner) -> Result<Option<Table>> {
        while self.rows_left == 0 && self.next_group < self.file.num_row_groups() {
            self.start_group()?;
        }
        let rows = self.rows_left.min((2_000_000 / self.columns.len()).clamp(16, 131_072));
        if rows == 0 && self.rows.is_some() {
            return Ok(None);
        }
        let cells: Vec<Cells> = if rows == 0 {
            vec![Cells::Numbers(Vec::new()); self.columns.len()]
        } else {
            let group = guarded(&self.name, || self.file.get_row_group(self.next_group - 1))?;
            let (name, goes_on, columns) = (&self.name, rows < self.rows_left, self.columns.par_iter_mut());
            let read = |column: &mut Column| guarded(name, || column.read(&*group, rows, goes_on));
            runner.install(|| columns.map(read).collect::<Vec<_>>()).into_iter().collect::<Result<_>>()?
        };
        let columns = self.columns.iter().map(|column| column.name().to_owned()).zip(cells).collect();
        let rows_before = self.rows.unwrap_or(0);
        (self.rows_left, self.rows) = (self.rows_left - rows, Some(rows_before + rows));
        Ok(Some(Table::new(columns)?.with_origin(origin_from_row(&mut self.origin, rows_before))))
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.rows.unwrap_or(0) as f64 / self.file.metadata().file_metadata().num_rows().max(1) as f64)
    }

    fn stored(&self, name: &str) -> Option<&Cells> {
        self.columns.iter().find(|column| column.name() == name)?.copy.as_ref()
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
