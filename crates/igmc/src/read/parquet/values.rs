//! What the values of a Parquet column mean.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, ByteArray, DataType, Decimal, Int96};
use parquet::errors::{ParquetError, Result};
use parquet::record::Field;
use parquet::schema::types::ColumnDescriptor;

use crate::stored::ColumnType;
use crate::table::{Cells, Text, Tick, bytes_as_text, format_moment, format_nanoseconds, interval_seconds};

const SECONDS_A_DAY: f64 = 86_400.0;
const NANOSECONDS: i128 = 1_000_000_000;

/// What a column's integers or bytes stand for. Times come with their ticks in a second.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Themselves,
    Unsigned,
    Single,
    Half,
    /// With so many digits after the point.
    Decimal(i32),
    Day,
    Moment {
        ticks: i128,
        in_utc: bool,
    },
    Clock(i128),
    Duration(i128),
    Interval,
    Uuid,
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor, stored: &ColumnType) -> Self {
        let ticks = |unit| match unit {
            TimeUnit::MILLIS => 1_000,
            TimeUnit::MICROS => 1_000_000,
            TimeUnit::NANOS => NANOSECONDS,
        };
        match (column.converted_type(), column.logical_type_ref(), column.physical_type()) {
            (ConvertedType::DATE, ..) => Self::Day,
            (ConvertedType::DECIMAL, ..) => Self::Decimal(column.type_scale()),
            (ConvertedType::INTERVAL, ..) => Self::Interval,
            (ConvertedType::UINT_32 | ConvertedType::UINT_64, ..) => Self::Unsigned,
            (_, Some(LogicalType::Timestamp(time)), _) => {
                Self::Moment { ticks: ticks(time.unit), in_utc: time.is_adjusted_to_u_t_c }
            }
            (_, Some(LogicalType::Time(time)), _) => Self::Clock(ticks(time.unit)),
            (_, Some(LogicalType::Float16), _) => Self::Half,
            (_, Some(LogicalType::Uuid), _) => Self::Uuid,
            (ConvertedType::TIMESTAMP_MILLIS, ..) => Self::Moment { ticks: 1_000, in_utc: true },
            (ConvertedType::TIMESTAMP_MICROS, ..) => Self::Moment { ticks: 1_000_000, in_utc: true },
            (ConvertedType::TIME_MILLIS, ..) => Self::Clock(1_000),
            (ConvertedType::TIME_MICROS, ..) => Self::Clock(1_000_000),
            (.., parquet::basic::Type::INT96) => Self::Moment { ticks: 1_000, in_utc: false },
            (.., parquet::basic::Type::FLOAT) => Self::Single,
            _ => stored.duration_ticks().map_or(Self::Themselves, Self::Duration),
        }
    }
}

/// Some rows of a column, as Parquet holds them.
pub(super) enum Values {
    Floats(Vec<f64>),
    Truths(Vec<Option<bool>>),
    Integers(Vec<Option<i128>>),
    Bytes(Vec<Option<ByteArray>>),
}

impl Values {
    pub fn read(reader: &mut ColumnReader, meaning: Meaning, rows: usize) -> Result<Self> {
        let unsigned = meaning == Meaning::Unsigned;
        Ok(match reader {
            ColumnReader::DoubleColumnReader(reader) => {
                Self::Floats(filled(reader, rows, f64::NAN, f64::from)?)
            }
            ColumnReader::FloatColumnReader(reader) => {
                Self::Floats(filled(reader, rows, f64::NAN, f64::from)?)
            }
            ColumnReader::BoolColumnReader(reader) => Self::Truths(filled(reader, rows, None, Some)?),
            ColumnReader::Int32ColumnReader(reader) => {
                let widen = |value| Some(if unsigned { i128::from(value as u32) } else { i128::from(value) });
                Self::Integers(filled(reader, rows, None, widen)?)
            }
            ColumnReader::Int64ColumnReader(reader) => {
                let widen = |value| Some(if unsigned { i128::from(value as u64) } else { i128::from(value) });
                Self::Integers(filled(reader, rows, None, widen)?)
            }
            ColumnReader::Int96ColumnReader(reader) => {
                Self::Integers(filled(reader, rows, None, |moment: Int96| Some(moment.to_millis().into()))?)
            }
            ColumnReader::ByteArrayColumnReader(reader) => Self::Bytes(filled(reader, rows, None, Some)?),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                Self::Bytes(filled(reader, rows, None, |bytes| Some(bytes.into()))?)
            }
        })
    }

    /// The values as a model reads them.
    pub fn cells(self, meaning: Meaning) -> Cells {
        match (self, meaning) {
            (Self::Floats(numbers), _) => numbers.into(),
            (Self::Integers(all), Meaning::Day) => Cells::Dates(numbers(&all, |&days| days as f64)),
            (Self::Integers(all), Meaning::Moment { ticks, .. } | Meaning::Clock(ticks)) => {
                Cells::Dates(numbers(&all, |&count| count as f64 / ticks as f64 / SECONDS_A_DAY))
            }
            (Self::Integers(all), Meaning::Duration(ticks)) => {
                Cells::Durations(numbers(&all, |&count| count as f64), Tick::PerSecond(ticks as f64))
            }
            (values, Meaning::Decimal(scale)) => {
                let text = values.text(meaning);
                let whole =
                    |cell: &str| if cell.is_empty() { Some(None) } else { cell.parse().ok().map(Some) };
                match text.iter().map(whole).collect::<Option<Vec<_>>>().filter(|_| scale == 0) {
                    Some(codes) => Cells::integers(codes.into_iter()),
                    None => {
                        Cells::Numbers(text.iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect())
                    }
                }
            }
            (Self::Integers(all), _) => Cells::integers(all.iter().copied()),
            (Self::Bytes(all), Meaning::Half) => numbers(&all, |bytes| half(bytes.data())).into(),
            (Self::Bytes(all), Meaning::Interval) => {
                Cells::Durations(numbers(&all, |bytes| interval(bytes.data())), Tick::PerSecond(1.0))
            }
            (values, _) => Cells::Text(values.text(meaning)),
        }
    }

    /// The values as people read them, with every digit.
    pub fn text(&self, meaning: Meaning) -> Text {
        match (self, meaning) {
            (Self::Floats(all), _) => {
                let spell = |&number: &f64| match meaning {
                    _ if number.is_nan() => String::new(),
                    Meaning::Single => (number as f32).to_string(),
                    _ => number.to_string(),
                };
                all.iter().map(spell).collect()
            }
            (Self::Truths(all), _) => spelled(all, bool::to_string),
            (Self::Integers(all), _) => spelled(all, |&count| spell_integer(count, meaning)),
            (Self::Bytes(all), Meaning::Decimal(scale)) => {
                spelled(all, |bytes| decimal(bytes.clone(), scale))
            }
            (Self::Bytes(all), Meaning::Half) => spelled(all, |bytes| half(bytes.data()).to_string()),
            (Self::Bytes(all), Meaning::Interval) => {
                spelled(all, |bytes| crate::table::format_duration(interval(bytes.data())))
            }
            (Self::Bytes(all), Meaning::Uuid) => {
                spelled(all, |bytes| uuid::Uuid::from_slice(bytes.data()).unwrap_or_default().to_string())
            }
            (Self::Bytes(all), _) => {
                all.iter().map(|bytes| bytes_as_text(bytes.as_ref().map_or(&[], ByteArray::data))).collect()
            }
        }
    }
}

fn spell_integer(count: i128, meaning: Meaning) -> String {
    match meaning {
        Meaning::Day => crate::table::format_date(count as f64),
        Meaning::Decimal(scale) => decimal(count.to_be_bytes().to_vec().into(), scale),
        Meaning::Duration(ticks) => format_nanoseconds(count * (NANOSECONDS / ticks)),
        Meaning::Clock(ticks) => format_nanoseconds(count * (NANOSECONDS / ticks)).replace("0 days ", ""),
        Meaning::Moment { ticks, in_utc } => {
            format_moment(count * (NANOSECONDS / ticks)) + if in_utc { "Z" } else { "" }
        }
        _ => count.to_string(),
    }
}

/// A decimal of any width, from its digits in big-endian two's complement.
fn decimal(digits: ByteArray, scale: i32) -> String {
    Field::Decimal(Decimal::from_bytes(digits, scale, scale)).to_string().trim_end_matches('.').into()
}

fn half(bytes: &[u8]) -> f64 {
    bytes.try_into().map_or(f64::NAN, |bits| half::f16::from_le_bytes(bits).into())
}

/// The seconds in three little-endian counts: months, days and milliseconds.
fn interval(bytes: &[u8]) -> f64 {
    let &[months, days, milliseconds] = bytes.as_chunks().0 else { return f64::NAN };
    // The format calls the first two unsigned, but databases store negative ones there.
    let [months, days] = [months, days].map(i32::from_le_bytes);
    interval_seconds(months.into(), days.into(), f64::from(u32::from_le_bytes(milliseconds)) / 1e3)
}

/// The bytes of each of the next `rows` values.
pub(super) fn stored_bytes(reader: &mut ColumnReader, rows: usize) -> Result<Vec<Option<Box<[u8]>>>> {
    fn of<T: DataType>(reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<Vec<Option<Box<[u8]>>>> {
        filled(reader, rows, None, |value| Some(value.as_bytes().into()))
    }
    match reader {
        ColumnReader::BoolColumnReader(reader) => of(reader, rows),
        ColumnReader::Int32ColumnReader(reader) => of(reader, rows),
        ColumnReader::Int64ColumnReader(reader) => of(reader, rows),
        ColumnReader::Int96ColumnReader(reader) => of(reader, rows),
        ColumnReader::FloatColumnReader(reader) => of(reader, rows),
        ColumnReader::DoubleColumnReader(reader) => of(reader, rows),
        ColumnReader::ByteArrayColumnReader(reader) => of(reader, rows),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => of(reader, rows),
    }
}

/// The next `rows` cells: each value converted, and `missing` for each null.
fn filled<T: DataType, U: Clone>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    missing: U,
    convert: impl Fn(T::T) -> U,
) -> Result<Vec<U>> {
    let (mut levels, mut present) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    if reader.read_records(rows, Some(&mut levels), None, &mut present)?.0 != rows {
        return Err(ParquetError::EOF("a column is short of rows".into()));
    }
    if present.len() == rows {
        return Ok(present.into_iter().map(convert).collect());
    }
    let mut present = present.into_iter();
    let cell = |row| if levels.get(row) == Some(&1) { present.next() } else { None };
    Ok((0..rows).map(cell).map(|value| value.map_or_else(|| missing.clone(), &convert)).collect())
}

fn numbers<T>(values: &[Option<T>], number: impl Fn(&T) -> f64) -> Vec<f64> {
    values.iter().map(|value| value.as_ref().map_or(f64::NAN, &number)).collect()
}

fn spelled<T>(values: &[Option<T>], spell: impl Fn(&T) -> String) -> Text {
    values.iter().map(|value| value.as_ref().map(&spell).unwrap_or_default()).collect()
}
