//! One block of delimited text, parsed into columns.

use super::digits::leading_number;
use super::fields::{Cursor, line_ends};
use crate::table::{Cells, Decimal, Origin, Text, is_missing};

#[derive(Default)]
pub(super) struct Parser {
    pub separator: u8,
    pub decimal: Option<Decimal>,
    /// For each column, whether to keep it as text even if it is all numbers.
    pub is_text: Vec<bool>,
    /// Whether separators alone are a row of missing values.
    pub keeps_blank_rows: bool,
    /// Whether an empty line is one too.
    pub keeps_blank_lines: bool,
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
        let mark = match self.decimal {
            Some(Decimal::Point) => b'.',
            Some(Decimal::Comma) => b',',
            // Whole numbers need no mark, and this byte is never in text.
            None => 0xfe,
        };
        let mark =
            Some(mark).filter(|&mark| mark != self.separator && !self.separator.is_ascii_alphanumeric());

        while !cursor.is_done() {
            let line = cursor.lines;
            if let Some(passed) = skip_non_data(&mut cursor, self.separator, width) {
                match passed {
                    Passed::Blank(fields)
                        if self.keeps_blank_lines || (self.keeps_blank_rows && fields > 1) =>
                    {
                        for cells in &mut columns {
                            match cells {
                                Cells::Numbers(numbers) => numbers.push(f64::NAN),
                                Cells::Text(cells) => cells.push(""),
                                _ => {}
                            }
                        }
                        origin.record_line(rows, line);
                        rows += 1;
                    }
                    Passed::Blank(1) if width > 1 => {}
                    _ => skipped.get_or_insert((line, 0)).1 += 1,
                }
                continue;
            }
            let (mut position, mut more) = (0, true);
            while position < width {
                if !more {
                    return Err(Fault::ragged(line, position, width));
                }
                let taken =
                    mark.map_or(0, |mark| self.run_of_numbers(&mut cursor, &mut columns[position..], mark));
                if taken == 0 {
                    let cell = cursor.field().map_err(|_| Fault::unclosed(cursor.lines))?.text(text);
                    match &mut columns[position] {
                        Cells::Text(cells) => cells.push(&cell),
                        Cells::Numbers(numbers) if !is_text[position] => match self.plain_number(&cell) {
                            Some(number) => numbers.push(number),
                            None => is_text[position] = true,
                        },
                        _ => {}
                    }
                }
                (position, more) = (position + taken.max(1), cursor.more());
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

    /// Reads as many plain numbers in a row as there are, and stops at the end of the last. Returns their count.
    #[inline(never)]
    fn run_of_numbers(&self, cursor: &mut Cursor, columns: &mut [Cells], mark: u8) -> usize {
        let (bytes, mut start, mut end, mut taken) = (cursor.rest(), 0, 0, 0);
        for cells in columns {
            let Cells::Numbers(numbers) = cells else { break };
            let Some((number, length)) = leading_number(&bytes[start..], mark) else { break };
            let goes_on = bytes.get(start + length) == Some(&self.separator);
            if !goes_on && !cursor.ends_field(cursor.at + start + length) {
                break;
            }
            numbers.push(number);
            (end, taken) = (start + length, taken + 1);
            start = end + 1;
            if !goes_on {
                break;
            }
        }
        cursor.at += end;
        taken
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
        match leading_number(digits, b'.') {
            Some((number, length)) if length == digits.len() => Some(number),
            _ => is_missing(cell).then_some(f64::NAN),
        }
    }
}

enum Passed {
    /// With so many fields.
    Blank(usize),
    Comment,
}

/// Passes a blank row, or a line of comment that cannot be a row.
#[inline]
fn skip_non_data(cursor: &mut Cursor, separator: u8, width: usize) -> Option<Passed> {
    match cursor.rest() {
        [b'0'..=b'9', ..] => None,
        [b'#', ..] | [b'`', b'`', b'`', ..] => {
            let mut ahead = *cursor;
            let is_comment = width > 1 || cursor.rest()[0] == b'`';
            let is_prose = separator == b' ' && cursor.rest().starts_with(b"# ");
            ahead.row(0).ok().filter(|&(_, fields)| (fields == 1 || is_prose) && is_comment)?;
            *cursor = ahead;
            Some(Passed::Comment)
        }
        _ => cursor.skip_blank_row().map(Passed::Blank),
    }
}
