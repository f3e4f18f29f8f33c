//! Tables as Parquet, a row group for each batch. A copied column keeps its type; other numbers are doubles, and
//! everything else is text.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::stored::{ColumnType, arrow_metadata};
use crate::table::{Cells, Column, Table, quote};

pub(super) struct Parquet {
    /// It writes to memory, which is emptied after each batch.
    writer: SerializedFileWriter<Vec<u8>>,
}

impl Parquet {
    /// A file with the columns of `first`.
    pub fn new(first: &Table) -> Result<Self> {
        let kind = |column: Column| match (ColumnType::of(column.cells()), column.cells()) {
            (Some((kind, _)), _) => kind.named(column.name()),
            (_, Cells::Numbers(_)) => ColumnType::double().named(column.name()),
            _ => ColumnType::text().named(column.name()),
        };
        let types = first.columns().map(kind).collect::<Result<Vec<_>>>()?;
        let fields = types.iter().map(|kind| kind.parquet.clone()).collect();
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_key_value_metadata(arrow_metadata(&types).map(|entry| vec![entry]));
        Ok(Self {
            writer: SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))?,
        })
    }

    /// The next bytes of the file, which hold the rows of `table`.
    pub fn rows(&mut self, table: &Table) -> Result<Vec<u8>> {
        let mut group = self.writer.next_row_group()?;
        for column in table.columns() {
            let Some(mut writer) = group.next_column()? else { break };
            match (writer.untyped(), ColumnType::of(column.cells())) {
                (writer, Some((_, stored))) => write_stored(writer, &stored.values)?,
                (ColumnWriter::DoubleColumnWriter(writer), _) => {
                    write(
                        writer,
                        numbers(column)?.iter().map(|&number| (!number.is_nan()).then_some(number)),
                    )?;
                }
                (ColumnWriter::ByteArrayColumnWriter(writer), _) => {
                    let cells = (0..table.rows()).map(|row| column.text(row));
                    write(writer, cells.map(|cell| (!cell.is_empty()).then(|| ByteArray::from(&*cell))))?;
                }
                _ => return Err(changed(column)),
            }
            writer.close()?;
        }
        group.close()?;
        self.writer.flush()?;
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    /// The last bytes of the file.
    pub fn end(self) -> Result<Vec<u8>> {
        self.writer.into_inner()
    }
}

/// Writes values from the bytes that they have in memory.
fn write_stored(writer: &mut ColumnWriter, values: &[Option<Box<[u8]>>]) -> Result<()> {
    fn each<const SIZE: usize, T>(
        values: &[Option<Box<[u8]>>],
        value: impl Fn([u8; SIZE]) -> T,
    ) -> impl Iterator<Item = Option<T>> {
        values.iter().map(move |bytes| Some(value(*bytes.as_ref()?.first_chunk()?)))
    }
    let arrays = values.iter().map(|bytes| Some(ByteArray::from(&**bytes.as_ref()?)));
    let moment = |bytes: [u8; 12]| {
        Int96::from(Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word))))
    };
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => write(writer, each(values, |[byte]| byte != 0)),
        ColumnWriter::Int32ColumnWriter(writer) => write(writer, each(values, i32::from_ne_bytes)),
        ColumnWriter::Int64ColumnWriter(writer) => write(writer, each(values, i64::from_ne_bytes)),
        ColumnWriter::Int96ColumnWriter(writer) => write(writer, each(values, moment)),
        ColumnWriter::FloatColumnWriter(writer) => write(writer, each(values, f32::from_ne_bytes)),
        ColumnWriter::DoubleColumnWriter(writer) => write(writer, each(values, f64::from_ne_bytes)),
        ColumnWriter::ByteArrayColumnWriter(writer) => write(writer, arrays),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            write(writer, arrays.map(|bytes| bytes.map(Into::into)))
        }
    }
}

fn write<T: DataType>(
    writer: &mut ColumnWriterImpl<T>,
    values: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut levels = Vec::new();
    let present: Vec<_> = values.inspect(|value| levels.push(value.is_some().into())).flatten().collect();
    writer.write_batch(&present, Some(&levels), None).map(drop)
}

fn numbers(column: Column<'_>) -> Result<std::borrow::Cow<'_, [f64]>> {
    match column.cells() {
        Cells::Numbers(numbers) => Ok(numbers.into()),
        _ => column.numbers().map_err(|_| changed(column)),
    }
}

fn changed(column: Column) -> ParquetError {
    let name = quote(column.name());
    ParquetError::General(format!("{name} starts with numbers and goes on with text; write CSV instead"))
}
