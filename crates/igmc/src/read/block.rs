//! One block of delimited text, parsed into columns.

use super::fields::{Cursor, line_ends};
use crate::table::{Cells, Decimal, Origin, Text, is_missing};

#[derive(Default)]
pub(super) struct Parser {
    pub separator: u8,
    pub decimal: Option<Decimal>,
    /// For each column, whether to keep it as text even if it is all numbers.
    pub is_text: Vec<bool>,
}

/// Lines count from 0 at the start of the block.
pub(super) struct Block {
    /// Numbers where every cell is a plain number or missing, and otherwise the text as written.
    pub columns: Vec<Cells>,
    pub origin: Origin,
    pub lines: usize,
    /// The line of the first skipped row that might have been data, and how many there were.
    pub skipped: Option<(usize, usize)>,
}

/// What is wrong with a line of a block.
pub(super) struct Fault {
    pub line: usize,
    pub message: String,
}

impl Fault {
    pub fn not_text(line: usize) -> Self {
        let message = "this is not text in the encoding that the file seemed to have; name it with --encoding \
                       (such as windows-1252 or utf-16le), or save the file as CSV in UTF-8";
        Self { line, message: message.into() }
    }

    pub fn unclosed(line: usize) -> Self {
        Self { line, message: "a quote opens a field and is not closed; close it, or double it".into() }
    }

    fn ragged(line: usize, fields: usize, width: usize) -> Self {
        let advice = match fields > width {
            true => "quote any text that contains the separator, or check --separator and --header",
            false => "complete or remove the line, or check --separator and --header",
        };
        let fields = crate::table::counted(fields, "field");
        Self { line, message: format!("the row has {fields}, but the table has {width}; {advice}") }
    }
}

impl Parser {
    pub fn parse(&self, bytes: &[u8]) -> Result<Block, Fault> {
        let text =
            str::from_utf8(bytes).map_err(|at| Fault::not_text(line_ends(&bytes[..at.valid_up_to()])))?;
        // Text mostly shows itself at once, so a look at the first rows saves parsing the block twice.
        let first_rows = &text[..super::fields::whole_rows(&bytes[..bytes.len().min(4096)], self.separator)];
        let mut is_text = self.is_text.clone();
        let _ = self.pass(first_rows, &mut is_text);
        loop {
            let before = is_text.clone();
            let block = self.pass(text, &mut is_text)?;
            if is_text == before {
                return Ok(block);
            }
        }
    }

    /// Parses `text`. If it marks further columns in `is_text`, their cells are wrong and it must be run again.
    fn pass(&self, text: &str, is_text: &mut [bool]) -> Result<Block, Fault> {
        let (mut cursor, width) = (Cursor::new(text.as_bytes(), self.separator), is_text.len());
        // No row is shorter than its separators, whatever the number of line ends.
        let expected =
            (memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1).min(text.len() / width.max(1) + 1);
        let empty = |&is_text: &bool| match is_text {
            true => Cells::Text(Text::default()),
            false => Cells::Numbers(Vec::with_capacity(expected)),
        };
        let mut columns: Vec<_> = is_text.iter().map(empty).collect();
        let (mut origin, mut skipped, mut rows) = (Origin::default(), None, 0);
        let in_place = self.decimal == Some(Decimal::Point) && !self.separator.is_ascii_alphanumeric();

        while !cursor.is_done() {
            let line = cursor.lines;
            if let Some(was_data) = skip_non_data(&mut cursor, width) {
                if was_data {
                    skipped.get_or_insert((line, 0)).1 += 1;
                }
                continue;
            }
            let mut more = true;
            for (position, cells) in columns.iter_mut().enumerate() {
                if !more {
                    return Err(Fault::ragged(line, position, width));
                }
                if let Cells::Numbers(numbers) = cells
                    && in_place
                    && let Some((number, length)) = leading_number(cursor.rest())
                    && cursor.ends_field(cursor.at + length)
                {
                    numbers.push(number);
                    cursor.at += length;
                } else {
                    let cell = cursor.field().map_err(|_| Fault::unclosed(cursor.lines))?.text(text);
                    match cells {
                        Cells::Text(cells) => cells.push(&cell),
                        _ if is_text[position] => {}
                        Cells::Numbers(numbers) | Cells::Dates(numbers) => match self.plain_number(&cell) {
                            Some(number) => numbers.push(number),
                            None => is_text[position] = true,
                        },
                    }
                }
                more = cursor.more();
            }
            if more {
                let (extra, count) = cursor.row(1000).map_err(|_| Fault::unclosed(line))?;
                if count > extra.len() || extra.iter().any(|field| !field.text(text).is_empty()) {
                    return Err(Fault::ragged(line, width + count, width));
                }
            }
            origin.record_line(rows, line);
            rows += 1;
        }
        Ok(Block { columns, origin, lines: cursor.lines, skipped })
    }

    /// The value of a cell that can only be one number, or NaN if it is missing.
    fn plain_number(&self, cell: &str) -> Option<f64> {
        let mut digits = [0; 40];
        let digits = digits.get_mut(..cell.len())?;
        for (digit, byte) in digits.iter_mut().zip(cell.bytes()) {
            *digit = match (byte, self.decimal) {
                (b',', Some(Decimal::Comma)) | (b'.', Some(Decimal::Point)) => b'.',
                (b'.', _) => b'?',
                _ => byte,
            };
        }
        match leading_number(digits) {
            Some((number, length)) if length == digits.len() => Some(number),
            _ => is_missing(cell).then_some(f64::NAN),
        }
    }
}

/// The number at the start of `bytes` and its length, unless it is a code whose digits a number would lose.
#[inline]
fn leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    let (number, length): (f64, _) = fast_float2::parse_partial(bytes).ok()?;
    let is_code = matches!(bytes, [b'0', b'0'..=b'9', ..])
        || (number.abs() >= 1e15 && bytes[1..length].iter().all(u8::is_ascii_digit));
    (number.is_finite() && !is_code).then_some((number, length))
}

/// Passes a blank row, or a line of comment that cannot be a row. Returns whether it is worth a mention.
#[inline]
fn skip_non_data(cursor: &mut Cursor, width: usize) -> Option<bool> {
    match cursor.rest() {
        [b'0'..=b'9', ..] => None,
        [b'#', ..] | [b'`', b'`', b'`', ..] => {
            let mut ahead = *cursor;
            let is_comment = width > 1 || cursor.rest()[0] == b'`';
            ahead.row(0).ok().filter(|&(_, fields)| fields == 1 && is_comment)?;
            *cursor = ahead;
            Some(true)
        }
        _ => cursor.skip_blank_row().map(|fields| fields > 1 || width == 1),
    }
}
