//! The rows of a table as text.

use std::borrow::Cow;
use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};

use crate::stored::ColumnType;
use crate::table::{Cells, Table};

/// Numbers have the fewest digits that read back exactly, and a missing one is empty.
pub(super) fn delimited(table: &Table, separator: u8, with_header: bool) -> io::Result<Vec<u8>> {
    let bytes = Vec::with_capacity(20 * table.rows() * table.names().len());
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(bytes);
    if with_header {
        writer.write_record(table.names().iter().map(|name| inert(name).into_owned()))?;
    }
    let mut digits = ryu::Buffer::new();
    for row in 0..table.rows() {
        for column in table.columns() {
            match column.cells() {
                Cells::Numbers(numbers) => writer.write_field(exact(numbers[row], &mut digits))?,
                cells => writer.write_field(&*inert(&cells.get(row)))?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// Text with an apostrophe before it if a spreadsheet would otherwise run it as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let start = text.trim_start();
    let is_formula =
        start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && start.chars().count() > 1;
    // Negative numbers and sets of them, such as `-1|1`, compute nothing.
    let is_number = |part: &str| part.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula && !text.split('|').all(is_number) { format!("'{text}").into() } else { text.into() }
}

fn exact(number: f64, digits: &mut ryu::Buffer) -> &str {
    let text = if number.is_nan() { "" } else { digits.format(number + 0.0) };
    text.strip_suffix(".0").unwrap_or(text)
}

/// An object for each row, between `before` and `after`. A number that is missing or infinite is `null`.
pub(super) fn json(
    table: &Table,
    before: impl Fn(usize) -> &'static str,
    after: &str,
) -> io::Result<Vec<u8>> {
    let keys = table.names().iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
    let (mut bytes, mut digits) = (Vec::new(), ryu::Buffer::new());
    for row in 0..table.rows() {
        write!(bytes, "{}{{", before(row))?;
        for (column, key) in table.columns().zip(&keys) {
            write!(bytes, "{}{key}:", if column.position() == 0 { "" } else { "," })?;
            match column.cells() {
                Cells::Numbers(values) | Cells::Dates(values) | Cells::Durations(values, _)
                    if !values[row].is_finite() =>
                {
                    bytes.extend(b"null")
                }
                Cells::Numbers(values) => bytes.extend(exact(values[row], &mut digits).as_bytes()),
                cells => match (ColumnType::of(cells), cells.get(row)) {
                    (Some((_, stored)), _) if stored.values[row].is_none() => bytes.extend(b"null"),
                    (Some((kind, _)), text) if kind.is_literal() => {
                        let is_finite = !matches!(&*text, "" | "inf" | "-inf" | "NaN");
                        bytes.extend(if is_finite { text.to_lowercase() } else { "null".into() }.bytes());
                    }
                    (_, text) => serde_json::to_writer(&mut bytes, &text)?,
                },
            }
        }
        write!(bytes, "}}{after}")?;
    }
    Ok(bytes)
}

pub(super) fn aligned(table: &Table) -> String {
    let mut lined_up = comfy_table::Table::new();
    lined_up.load_preset(presets::NOTHING).set_header(table.names().iter().map(|name| printable(name)));
    for row in 0..table.rows() {
        lined_up.add_row(table.columns().map(|column| match column.cells() {
            Cells::Numbers(numbers) => readable(numbers[row]),
            cells => printable(&cells.get(row)),
        }));
    }
    for (shown, column) in lined_up.column_iter_mut().zip(table.columns()) {
        shown.set_padding((if column.position() == 0 { 0 } else { 2 }, 0));
        if matches!(column.cells(), Cells::Numbers(_)) {
            shown.set_cell_alignment(CellAlignment::Right);
        }
    }
    lined_up.trim_fmt() + "\n"
}

/// A number for people to read: whole, or with at least four significant figures. NaN is empty.
pub fn readable(number: f64) -> String {
    match number.abs() {
        size if size.is_nan() => String::new(),
        ..1e15 if number.fract() == 0.0 => (number + 0.0).to_string(),
        size @ 1e-3..1e9 => format!("{number:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{number:.3e}"),
    }
}

/// Text with no control characters for a terminal to obey.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "�")
}
