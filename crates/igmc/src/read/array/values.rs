//! What the bytes of an array's values mean.

use npyz::{TimeUnits, TypeChar};

use super::{Header, PART, product};
use crate::Result;
use crate::table::{Cells, DateOrder, Table, Tick, bytes_as_text, parse_date};

impl Header {
    /// `next_part` hands over up to so many more bytes.
    pub(super) fn table(&self, next_part: &mut dyn FnMut(usize) -> Result<Vec<u8>>) -> Result<Table> {
        let (rows, width) = (self.dimensions[0], product(&self.dimensions[1..]));
        let named = |cells: Vec<Cells>| Table::new((0..).map(Table::default_name).zip(cells).collect());
        if !self.holds_numbers() || (self.size == 8 && self.kind != TypeChar::Float) {
            let bytes = next_part(usize::MAX)?;
            let at =
                |row, column| if self.fortran_order { column * rows + row } else { row * width + column };
            let value = |row, column| &bytes[at(row, column) * self.size..][..self.size];
            return named(
                (0..width).map(|column| self.cells((0..rows).map(|row| value(row, column)))).collect(),
            );
        }
        if self.fortran_order {
            let column = |_| Ok(self.numbers(&next_part(rows.saturating_mul(self.size))?).into());
            return named((0..width).map(column).collect::<Result<_>>()?);
        }
        let mut columns = Vec::from_iter((0..width).map(|_| Vec::with_capacity(rows)));
        let rows_a_part = (PART / (width * self.size)).max(32);
        for _ in 0..rows.div_ceil(rows_a_part).max(1) {
            let part = self.numbers(&next_part(rows_a_part * width * self.size)?);
            for (at, column) in columns.iter_mut().enumerate() {
                column.extend(part.chunks_exact(width).map(|row| row[at]));
            }
        }
        named(columns.into_iter().map(Cells::Numbers).collect())
    }

    /// A column of text, times, or integers that may be too long for a double.
    fn cells<'a>(&self, values: impl Iterator<Item = &'a [u8]>) -> Cells {
        // The least integer is NumPy's "not a time".
        let count = |value| Some(self.bits(value) as i64).filter(|&count| count != i64::MIN);
        let unit = self.time_unit.unwrap_or(TimeUnits::Second);
        match self.kind {
            TypeChar::UnicodeStr => Cells::text(values.map(|value| self.text(value))),
            TypeChar::ByteStr => Cells::text(values.map(|value| {
                bytes_as_text(&value[..value.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
            })),
            TypeChar::DateTime => Cells::Dates(
                values
                    .map(|value| count(value).and_then(|count| days(count, unit)).unwrap_or(f64::NAN))
                    .collect(),
            ),
            TypeChar::TimeDelta => {
                let (seconds, ticks) = seconds_in(unit);
                let lengths =
                    values.map(|value| count(value).map_or(f64::NAN, |count| count as f64 * seconds));
                Cells::Durations(lengths.collect(), Tick::PerSecond(ticks))
            }
            kind => {
                let widen =
                    |bits: u64| if kind == TypeChar::Int { i128::from(bits as i64) } else { bits.into() };
                let all = Vec::from_iter(values.map(|value| self.bits(value)));
                Cells::integers(all.iter().map(|&bits| Some(widen(bits))))
            }
        }
    }

    pub(super) fn numbers(&self, bytes: &[u8]) -> Vec<f64> {
        match (self.kind, self.size, self.big_endian) {
            (TypeChar::Float, 8, false) => {
                bytes.as_chunks().0.iter().map(|&one| f64::from_le_bytes(one)).collect()
            }
            (TypeChar::Float, 4, false) => {
                bytes.as_chunks().0.iter().map(|&one| f32::from_le_bytes(one).into()).collect()
            }
            _ => bytes.chunks_exact(self.size).map(|value| self.number(value)).collect(),
        }
    }

    fn bits(&self, value: &[u8]) -> u64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { value.iter().fold(0, append) } else { value.iter().rev().fold(0, append) }
    }

    fn number(&self, value: &[u8]) -> f64 {
        let (bits, unused) = (self.bits(value), 64 - 8 * self.size);
        match (self.kind, self.size) {
            (TypeChar::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (TypeChar::Float, 4) => f32::from_bits(bits as u32).into(),
            (TypeChar::Float, _) => f64::from_bits(bits),
            (TypeChar::Int, _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }

    /// UTF-32, padded with zeros.
    fn text(&self, value: &[u8]) -> String {
        let codes = value.chunks_exact(4).map(|code| self.bits(code) as u32).take_while(|&code| code != 0);
        codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

/// The length of a unit in seconds, as a numerator and a denominator. Months and years are NumPy's averages.
fn seconds_in(unit: TimeUnits) -> (f64, f64) {
    match unit {
        TimeUnits::Year => (31_556_952.0, 1.0),
        TimeUnits::Month => (2_629_746.0, 1.0),
        TimeUnits::Week => (604_800.0, 1.0),
        TimeUnits::Day => (86_400.0, 1.0),
        TimeUnits::Hour => (3600.0, 1.0),
        TimeUnits::Minute => (60.0, 1.0),
        TimeUnits::Second => (1.0, 1.0),
        TimeUnits::Millisecond => (1.0, 1e3),
        TimeUnits::Microsecond => (1.0, 1e6),
        TimeUnits::Nanosecond => (1.0, 1e9),
        TimeUnits::Picosecond => (1.0, 1e12),
        TimeUnits::Femtosecond => (1.0, 1e15),
        _ => (1.0, 1e18),
    }
}

/// The days from 1970 to a moment that is `count` units after it.
fn days(count: i64, unit: TimeUnits) -> Option<f64> {
    let (seconds, ticks) = seconds_in(unit);
    let months = match unit {
        TimeUnits::Year => count.checked_mul(12)?,
        TimeUnits::Month => count,
        _ => return Some(count as f64 * seconds / ticks / 86_400.0),
    };
    parse_date(
        &format!("{:04}-{:02}", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1),
        DateOrder::Dmy,
    )
}
