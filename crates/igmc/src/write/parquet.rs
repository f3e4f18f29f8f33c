//! Tables as Parquet: a row group for each batch, with numbers as doubles and everything else as text.

use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::table::{Cells, Column, Table, quote};

pub(super) struct Parquet {
    /// It writes to memory, which is emptied after each batch.
    writer: SerializedFileWriter<Vec<u8>>,
    is_number: Vec<bool>,
}

impl Parquet {
    /// A file with the columns of `first`.
    pub fn new(first: &Table) -> Result<Self> {
        let is_number: Vec<_> =
            first.columns().map(|column| matches!(column.cells(), Cells::Numbers(_))).collect();
        let field = |(name, &is_number): (&String, &bool)| {
            let field = match is_number {
                true => Type::primitive_type_builder(name, Physical::DOUBLE),
                false => Type::primitive_type_builder(name, Physical::BYTE_ARRAY)
                    .with_logical_type(Some(LogicalType::String)),
            };
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = first.names().iter().zip(&is_number).map(field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
        let writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))?;
        Ok(Self { writer, is_number })
    }

    /// The next bytes of the file, which hold the rows of `table`.
    pub fn rows(&mut self, table: &Table) -> Result<Vec<u8>> {
        let mut group = self.writer.next_row_group()?;
        for (column, &is_number) in table.columns().zip(&self.is_number) {
            let Some(mut writer) = group.next_column()? else { break };
            if is_number {
                let numbers = numbers(column)?;
                let (levels, present) =
                    split(numbers.iter().map(|&number| (!number.is_nan()).then_some(number)));
                writer.typed::<DoubleType>().write_batch(&present, Some(&levels), None)?;
            } else {
                let cells = (0..table.rows()).map(|row| column.text(row));
                let (levels, present) =
                    split(cells.map(|cell| (!cell.is_empty()).then(|| ByteArray::from(&*cell))));
                writer.typed::<ByteArrayType>().write_batch(&present, Some(&levels), None)?;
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

fn numbers(column: Column<'_>) -> Result<std::borrow::Cow<'_, [f64]>> {
    match column.cells() {
        Cells::Numbers(numbers) => Ok(numbers.into()),
        _ => column.numbers().map_err(|_| {
            let name = quote(column.name());
            ParquetError::General(format!(
                "{name} starts with numbers and goes on with text; write CSV instead"
            ))
        }),
    }
}

/// Whether each value is present, and those that are.
fn split<T>(values: impl Iterator<Item = Option<T>>) -> (Vec<i16>, Vec<T>) {
    let mut levels = Vec::new();
    let present = values.inspect(|value| levels.push(value.is_some().into())).flatten().collect();
    (levels, present)
}
