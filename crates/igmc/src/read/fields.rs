//! The fields of delimited text.
//!
//! This is RFC 4180 with what the `csv` crate cannot take: padding before a quote, runs of blanks as the
//! separator, and quotes that are doubled in one file and follow a backslash in another. It also lets numbers be parsed in place, without finding their ends first.

use std::borrow::Cow;
use std::ops::Range;

/// A position in delimited text.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    /// A space stands for any run of spaces and tabs.
    separator: u8,
    pub at: usize,
    /// The line ends passed so far.
    pub lines: usize,
}

/// Where one field is.
pub(super) struct Field {
    range: Range<usize>,
    quoting: Quoting,
}

/// How a quote within a field is written.
#[derive(Clone, Copy)]
enum Quoting {
    /// The field is not quoted.
    None,
    Doubled,
    /// After a backslash, as Spark and MySQL write it.
    Escaped,
}

impl Field {
    /// The field without its quotes or padding. `text` is what the cursor was made from.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let inside = text[self.range.clone()].trim();
        match self.quoting {
            Quoting::Doubled if inside.contains('"') => inside.replace("\"\"", "\"").into(),
            Quoting::Escaped => {
                Vec::from_iter(inside.split(r"\\").map(|part| part.replace("\\\"", "\""))).join("\\").into()
            }
            _ => inside.into(),
        }
    }
}

/// A quote opens a field and nothing closes it.
pub(super) enum Unclosed {
    /// It may yet be closed by text that has not been read.
    SoFar,
    /// The next quote is lines later, in the middle of a field.
    Stray,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], separator: u8) -> Self {
        Self { bytes, separator, at: 0, lines: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    #[inline]
    pub fn ends_field(&self, at: usize) -> bool {
        self.bytes.get(at).is_none_or(|&byte| {
            byte == self.separator
                || byte == b'\n'
                || byte == b'\r'
                || (byte == b'\t' && self.separator == b' ')
        })
    }

    fn after_padding(&self, at: usize) -> usize {
        let is_padding = |byte: &&u8| **byte == b' ' || (**byte == b'\t' && self.separator != b'\t');
        at + self.bytes[at..].iter().take_while(is_padding).count()
    }

    fn field_end(&self, mut at: usize) -> usize {
        while !self.ends_field(at) {
            at += 1;
        }
        at
    }

    /// The quote that closes the one at `start`, where those between are doubled.
    fn doubled_end(&self, start: usize) -> Option<usize> {
        let mut end = start;
        loop {
            end += 1 + memchr::memchr(b'"', &self.bytes[end + 1..])?;
            if self.bytes.get(end + 1) != Some(&b'"') {
                return Some(end);
            }
            end += 1;
        }
    }

    /// The same where those between are escaped.
    fn escaped_end(&self, start: usize) -> Option<usize> {
        let mut end = start;
        loop {
            end += 1 + memchr::memchr2(b'"', b'\\', self.bytes.get(end + 1..)?)?;
            if self.bytes[end] == b'"' {
                return Some(end);
            }
            end += 1;
        }
    }

    /// Where a field ends, if the quote at `end` can close one.
    fn after_quote(&self, end: usize) -> Option<usize> {
        let after = if self.separator == b' ' { end + 1 } else { self.after_padding(end + 1) };
        self.ends_field(after).then_some(after)
    }

    /// The quote that closes the one at `start`, and how those between are written.
    fn closing_quote(&self, start: usize) -> Option<(usize, Quoting)> {
        let first = start + 1 + memchr::memchr(b'"', &self.bytes[start + 1..])?;
        let doubled =
            if self.bytes.get(first + 1) == Some(&b'"') { self.doubled_end(start) } else { Some(first) };
        if self.bytes[first - 1] == b'\\' {
            // `"C:\"` is a whole field, unless the line goes on to close one that has a quote in it.
            let doubled_closes = doubled.and_then(|end| self.after_quote(end)).is_some();
            if let Some(end) =
                self.escaped_end(start).filter(|&end| end > first && self.after_quote(end).is_some())
                && (!doubled_closes || line_ends(&self.bytes[first..end]) == 0)
            {
                return Some((end, Quoting::Escaped));
            }
        }
        Some((doubled?, Quoting::Doubled))
    }

    /// Reads a field, and stops before the separator or the line end that follows it.
    pub fn field(&mut self) -> Result<Field, Unclosed> {
        let start = self.after_padding(self.at);
        let mut end = start;
        if self.bytes.get(start) == Some(&b'"') {
            let quoting;
            (end, quoting) = self.closing_quote(start).ok_or(Unclosed::SoFar)?;
            let lines = line_ends(&self.bytes[start..end]);
            if let Some(after) = self.after_quote(end) {
                (self.at, self.lines) = (after, self.lines + lines);
                return Ok(Field { range: start + 1..end, quoting });
            }
            if lines > 0 {
                return Err(Unclosed::Stray);
            }
        }
        self.at = self.field_end(end);
        Ok(Field { range: start..self.at, quoting: Quoting::None })
    }

    /// Passes what follows a field. Returns whether the row goes on.
    #[inline]
    pub fn more(&mut self) -> bool {
        if self.separator == b' ' {
            self.at = self.after_padding(self.at);
        }
        match self.bytes.get(self.at) {
            None => false,
            Some(&end @ (b'\n' | b'\r')) => {
                self.at += 1 + usize::from(end == b'\r' && self.bytes.get(self.at + 1) == Some(&b'\n'));
                self.lines += 1;
                false
            }
            Some(_) => {
                self.at += usize::from(self.separator != b' ');
                true
            }
        }
    }

    /// Reads the rest of a row, keeping no more than `most` of its fields. Returns them and how many there were.
    pub fn row(&mut self, most: usize) -> Result<(Vec<Field>, usize), Unclosed> {
        let (mut fields, mut count) = (Vec::new(), 0);
        loop {
            let field = self.field()?;
            count += 1;
            fields.extend((count <= most).then_some(field));
            if !self.more() {
                return Ok((fields, count));
            }
        }
    }

    /// Passes a row that has only separators and padding, if one is next. Returns how many fields it had.
    ///
    /// A lone `""` is not blank: it is how a table of one column writes a missing value.
    pub fn skip_blank_row(&mut self) -> Option<usize> {
        let (mut at, mut fields, mut quoted) = (self.at, 1, false);
        loop {
            match self.bytes[at..] {
                [] | [b'\n' | b'\r', ..] if quoted && fields == 1 => return None,
                [] | [b'\n' | b'\r', ..] => break,
                [b'"', b'"', ..] if self.ends_field(at + 2) => (at, quoted) = (at + 2, true),
                [byte, ..] if byte == self.separator && byte != b' ' => (at, fields) = (at + 1, fields + 1),
                [b' ' | b'\t', ..] => at += 1,
                _ => return None,
            }
        }
        self.at = at;
        self.more();
        Some(fields)
    }
}

/// The number of line ends of any kind.
pub(super) fn line_ends(bytes: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n")).count()
}

/// The length of the rows at the start of `bytes` that no further text could change.
pub(super) fn whole_rows(bytes: &[u8], separator: u8) -> usize {
    // A final carriage return may be half of a line end.
    let settled = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let lines = &settled[..memchr::memrchr2(b'\n', b'\r', settled).map_or(0, |end| end + 1)];
    if memchr::memchr(b'"', lines).is_none() {
        return lines.len();
    }
    let mut cursor = Cursor::new(lines, separator);
    while !cursor.is_done() {
        let start = cursor.at;
        match cursor.row(0) {
            Ok(_) => {}
            Err(Unclosed::SoFar) => return start,
            // The parser will come upon it and say where it is.
            Err(Unclosed::Stray) => break,
        }
    }
    lines.len()
}
