//! The type of a Parquet column, which a copy of the column takes with it to the output.
//!
//! Parquet has no durations, time zones or categories. Writers that know Arrow record those in an Arrow schema
//! among the file's metadata.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{Type, TypePtr};
use polars_arrow_format::ipc::planus::{Builder, ReadAsRoot};
use polars_arrow_format::ipc::{self as arrow, Field};

use crate::table::{Cells, Stored, Text};

const ARROW_SCHEMA: &str = "ARROW:schema";
/// What stands before the length of an Arrow message.
const CONTINUATION: [u8; 4] = [0xff; 4];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ColumnType {
    pub parquet: TypePtr,
    pub arrow: Option<Field>,
}

impl ColumnType {
    fn new(physical: Physical, logical: Option<LogicalType>, arrow: arrow::Type) -> Self {
        let parquet = Type::primitive_type_builder("", physical).with_logical_type(logical).build();
        Self {
            parquet: Arc::new(parquet.expect("each of the types below is valid")),
            arrow: Some(Field { type_: Some(arrow), ..Field::default() }),
        }
    }

    pub fn double() -> Self {
        let precision = arrow::Precision::Double;
        Self::new(
            Physical::DOUBLE,
            None,
            arrow::Type::FloatingPoint(arrow::FloatingPoint { precision }.into()),
        )
    }

    pub fn text() -> Self {
        Self::new(Physical::BYTE_ARRAY, Some(LogicalType::String), arrow::Type::Utf8(Box::default()))
    }

    pub fn truth() -> Self {
        Self::new(Physical::BOOLEAN, None, arrow::Type::Bool(Box::default()))
    }

    pub fn integer() -> Self {
        Self::new(
            Physical::INT64,
            None,
            arrow::Type::Int(arrow::Int { bit_width: 64, is_signed: true }.into()),
        )
    }

    /// Microseconds since 1970 began.
    pub fn moment() -> Self {
        let logical = LogicalType::timestamp(false, parquet::basic::TimeUnit::MICROS);
        let arrow = arrow::Timestamp { unit: arrow::TimeUnit::Microsecond, timezone: None };
        Self::new(Physical::INT64, Some(logical), arrow::Type::Timestamp(arrow.into()))
    }

    /// Microseconds.
    pub fn duration() -> Self {
        let unit = arrow::TimeUnit::Microsecond;
        Self::new(Physical::INT64, None, arrow::Type::Duration(arrow::Duration { unit }.into()))
    }

    /// The type that some cells were stored as, and their bytes.
    pub fn of(cells: &Cells) -> Option<(&Self, &Stored)> {
        let Cells::Text(Text { stored: Some(stored), .. }) = cells else { return None };
        Some((stored.schema.downcast_ref()?, stored))
    }

    /// The same type under another name, and with room for nulls.
    pub fn named(&self, name: &str) -> Result<Self> {
        let about = self.parquet.get_basic_info();
        let mut parquet = Type::primitive_type_builder(name, self.parquet.get_physical_type())
            .with_repetition(Repetition::OPTIONAL)
            .with_converted_type(about.converted_type())
            .with_logical_type(about.logical_type_ref().cloned());
        if let Type::PrimitiveType { type_length, scale, precision, .. } = *self.parquet {
            parquet = parquet.with_length(type_length).with_scale(scale).with_precision(precision);
        }
        let arrow =
            self.arrow.clone().map(|field| Field { name: Some(name.into()), nullable: true, ..field });
        Ok(Self { parquet: Arc::new(parquet.build()?), arrow })
    }

    /// Whether the values are numbers or truths, which JSON writes without quotes.
    pub fn is_literal(&self) -> bool {
        let about = self.parquet.get_basic_info();
        match (about.converted_type(), about.logical_type_ref(), self.parquet.get_physical_type()) {
            (ConvertedType::DECIMAL, ..) | (_, Some(LogicalType::Float16), _) => true,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY | Physical::INT96)
            | (_, Some(LogicalType::Time(_) | LogicalType::Timestamp(_)), _)
            | (ConvertedType::DATE | ConvertedType::TIME_MILLIS | ConvertedType::TIME_MICROS, ..)
            | (ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS, ..) => false,
            _ => self.duration_ticks().is_none(),
        }
    }

    /// The ticks in a second, if this is a duration.
    pub fn duration_ticks(&self) -> Option<i128> {
        let arrow::Type::Duration(duration) = self.arrow.as_ref()?.type_.as_ref()? else { return None };
        Some(match duration.unit {
            arrow::TimeUnit::Second => 1,
            arrow::TimeUnit::Millisecond => 1_000,
            arrow::TimeUnit::Microsecond => 1_000_000,
            arrow::TimeUnit::Nanosecond => 1_000_000_000,
        })
    }
}

/// The fields of a file's Arrow schema that are not nested.
pub(crate) fn arrow_fields(metadata: &[KeyValue]) -> Option<Vec<Field>> {
    let encoded = metadata.iter().find(|entry| entry.key == ARROW_SCHEMA)?.value.as_ref()?;
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let message = bytes.strip_prefix(&CONTINUATION).unwrap_or(&bytes).get(4..)?;
    let arrow::MessageHeaderRef::Schema(schema) =
        arrow::MessageRef::read_as_root(message).ok()?.header().ok()??
    else {
        return None;
    };
    let is_flat =
        |field: &arrow::FieldRef| field.children().is_ok_and(|all| all.is_none_or(|all| all.is_empty()));
    let fields = schema.fields().ok()??.iter().flatten().filter(is_flat);
    Some(fields.filter_map(|field| field.try_into().ok()).collect())
}

/// The metadata that holds the Arrow schema of some columns, if it is known for all of them.
pub(crate) fn arrow_metadata(types: &[ColumnType]) -> Option<KeyValue> {
    let fields = Some(types.iter().map(|column| column.arrow.clone()).collect::<Option<_>>()?);
    let header = arrow::MessageHeader::Schema(arrow::Schema { fields, ..Default::default() }.into());
    let message =
        arrow::Message { version: arrow::MetadataVersion::V5, header: Some(header), ..Default::default() };
    let mut message = Builder::new().finish(&message, None).to_vec();
    message.resize(message.len().next_multiple_of(8), 0);
    let bytes = [&CONTINUATION[..], &(message.len() as u32).to_le_bytes(), &message].concat();
    Some(KeyValue::new(ARROW_SCHEMA.into(), BASE64_STANDARD.encode(bytes)))
}
