//! CSV and its relatives, cut into blocks of whole rows that are parsed in parallel.

use std::collections::VecDeque;
use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::block::{Fault, Parser};
use super::fields::{line_ends, whole_rows};
use super::header::{Layout, drop_totals};
use super::limits::LONGEST_ROW;
use super::source::{Progress, Source, unreadable};
use super::workbook::Sheet;
use super::{Batches, Purpose, ReadOptions, dialect};
use crate::table::{Cells, Decimal, Origin, Table, Tick, counted, fold_name, quote};
use crate::{Error, Result, Runner};

/// The bytes in a batch. It does not depend on the number of threads, and so neither do the batches.
const BLOCK: usize = 1 << 20;

pub(super) struct Delimited {
    name: String,
    text: Box<dyn Read + Send>,
    progress: Progress,
    /// Text that has been read and not yet parsed, from the start of a row.
    unparsed: Vec<u8>,
    /// Whether `unparsed` is all that is left.
    at_end: bool,
    /// The line on which `unparsed` starts.
    line: usize,
    parser: Parser,
    names: Vec<String>,
    origin: Origin,
    parsed: VecDeque<Table>,
    /// How many batches have been parsed, including those that are still in `parsed`.
    batches: usize,
    /// The line of the first skipped row that might have been data, and how many there have been.
    skipped: Option<(usize, usize)>,
    /// The places of a sheet's columns of durations.
    durations: Vec<usize>,
}

impl Delimited {
    pub fn open(source: Source, options: &ReadOptions, purpose: &Purpose) -> Result<Self> {
        let (name, progress) = (source.name.clone(), source.progress.clone());
        let mut origin = options.origin(&name);
        let mut reader = Self {
            text: decoded(source, options, &mut origin.notes)?,
            origin,
            durations: Vec::new(),
            name,
            progress,
            unparsed: Vec::new(),
            at_end: false,
            line: 1,
            parser: Parser::default(),
            names: Vec::new(),
            parsed: VecDeque::new(),
            batches: 0,
            skipped: None,
        };
        // Enough for a header and a few rows, however wide they are.
        while !reader.at_end && line_ends(&reader.unparsed) < 8 && reader.unparsed.len() < LONGEST_ROW {
            reader.fill()?;
        }
        reader.start(options, purpose)?;
        Ok(reader)
    }

    /// Reads a sheet of the workbook `name`.
    pub fn of_sheet(name: &str, sheet: Sheet, options: &ReadOptions, purpose: &Purpose) -> Result<Self> {
        let (separator, encoding) = (Some('\t'), Some("utf-8".into()));
        // Only a comma is imposed, since the stored numbers have been spelled with it.
        let decimal = options.decimal.or(sheet.decimal.filter(|&mark| mark == Decimal::Comma));
        let options = ReadOptions { separator, encoding, decimal, ..options.clone() };
        let source = Source::new(name.into(), Box::new(std::io::Cursor::new(sheet.text)), None)?;
        let mut reader = Self::open(source, &options, purpose)?;
        reader.origin.notes.splice(0..0, sheet.notes);
        reader.origin.is_sheet = true;
        (reader.durations, reader.parser.keeps_blank_lines) = (sheet.durations, purpose.every_row);
        Ok(reader)
    }

    /// Works out the dialect and the layout, and passes everything above the data.
    fn start(&mut self, options: &ReadOptions, purpose: &Purpose) -> Result<()> {
        let end = if self.at_end { self.unparsed.len() } else { whole_rows(&self.unparsed, dialect::NONE) };
        let head = self.unparsed[..end].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if head.len() < end || head.chars().take(64).filter(|&c| c == '\0').count() > 2 {
            return Err(self.error(Fault::not_text(line_ends(head.as_bytes()))));
        }
        if end == 0 && !self.at_end {
            return Err(self.too_long());
        }
        let declared = dialect::declared(head);
        let separator = match options.separator.map(u8::try_from) {
            Some(Ok(separator)) if separator.is_ascii() && !b"\"\r\n".contains(&separator) => separator,
            Some(_) => {
                return Err(Error::Setting(
                    "the separator must be ASCII, and not a quote or a line end".into(),
                ));
            }
            None => declared
                .filter(|byte| byte.is_ascii() && *byte != b'"')
                .unwrap_or_else(|| dialect::separator(head)),
        };
        let (starts, rows): (Vec<_>, Vec<_>) =
            dialect::first_rows(head, separator).into_iter().skip(declared.iter().len()).unzip();
        if rows.is_empty() && head.contains('"') {
            return Err(self.error(Fault::unclosed(0)));
        }
        let layout = Layout::of(&self.name, &rows, options.header)?;

        let numeric_cells = rows[layout.first..].iter().flat_map(|row| row.cells.iter().zip(&layout.numeric));
        let shown =
            Decimal::shown_by(numeric_cells.filter(|(_, numeric)| **numeric).map(|(cell, _)| cell.as_str()));
        // Where commas separate the fields, they are not the decimal mark unless the cells prove it.
        let decimal = options.decimal.or(shown).or((separator == b',').then_some(Decimal::Point));
        let verbatim: Vec<_> = purpose.verbatim.iter().map(|name| fold_name(name)).collect();
        let is_text = layout.names.iter().map(|name| verbatim.contains(&fold_name(name))).collect();
        let (keeps_blank_rows, keeps_blank_lines) =
            (purpose.every_row, purpose.every_row && layout.names.len() == 1);
        self.parser = Parser { separator, decimal, is_text, keeps_blank_rows, keeps_blank_lines };
        (self.origin.decimal, self.origin.doubtful_points) = (decimal, separator == b';');
        (self.origin.unnamed, self.origin.doubtful_names) = (layout.unnamed, layout.doubtful_names);
        self.origin.notes.extend(layout.notes);
        self.names = layout.names;

        // The data starts after the last row above it, so that any blank rows between are counted.
        let start =
            layout.first.checked_sub(1).map_or(if declared.is_some() { starts[0] } else { 0 }, |above| {
                let mut cursor = super::fields::Cursor::new(&head.as_bytes()[starts[above]..], separator);
                starts[above] + cursor.row(0).map_or(0, |_| cursor.at)
            });
        self.line += line_ends(&self.unparsed[..start]);
        self.unparsed.drain(..start);
        Ok(())
    }

    fn fill(&mut self) -> Result<()> {
        self.unparsed.reserve(BLOCK);
        let count = self.text.by_ref().take(BLOCK as u64).read_to_end(&mut self.unparsed);
        let count = count.map_err(|cause| unreadable(&self.name, cause))?;
        self.at_end = count < BLOCK;
        Ok(())
    }

    /// The next whole rows, or `None` if one row is past the limit.
    fn block(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            if !self.at_end && self.unparsed.len() < BLOCK / 2 {
                self.fill()?;
            }
            let end = if self.at_end {
                self.unparsed.len()
            } else {
                whole_rows(&self.unparsed, self.parser.separator)
            };
            if self.at_end {
                self.drop_padding();
                return Ok(Some(std::mem::take(&mut self.unparsed)));
            }
            if end > 0 {
                let rest = self.unparsed.split_off(end);
                return Ok(Some(std::mem::replace(&mut self.unparsed, rest)));
            }
            if self.unparsed.len() > LONGEST_ROW {
                return Ok(None);
            }
            self.fill()?;
        }
    }

    /// Blank lines after the last row are no rows, and nor are several rows of empty cells, which spreadsheets add.
    fn drop_padding(&mut self) {
        let separator = self.parser.separator;
        let is_line_end = |byte: &u8| b"\r\n".contains(byte);
        let is_filling = |byte: &u8| !is_line_end(byte) && *byte != separator && *byte != b' ';
        let last = self.unparsed.iter().rposition(is_filling).unwrap_or(0);
        let end =
            self.unparsed[last..].iter().position(is_line_end).map_or(self.unparsed.len(), |at| last + at);
        let empty_rows =
            self.unparsed[end..].split(is_line_end).filter(|line| line.contains(&separator)).count();
        let kept = self.unparsed.iter().rposition(|byte| !is_line_end(byte)).map_or(0, |last| last + 1);
        self.unparsed.truncate(if empty_rows > 1 && self.parser.keeps_blank_rows { end } else { kept });
    }

    fn is_finished(&self) -> bool {
        self.at_end && self.unparsed.is_empty()
    }

    /// Parses a few blocks for each thread.
    fn parse_more(&mut self, runner: &Runner) -> Result<()> {
        let mut blocks = vec![self.block()?.ok_or_else(|| self.too_long())?];
        while blocks.len() < super::batches_at_once(runner) && !self.is_finished() {
            let Some(block) = self.block()? else { break };
            blocks.push(block);
        }
        for block in runner.map(blocks.len(), |index| Ok(self.parser.parse(&blocks[index])))? {
            let block = block.map_err(|fault| self.error(fault))?;
            let mut origin = Origin { notes: std::mem::take(&mut self.origin.notes), ..self.origin.clone() };
            origin.lines = block.origin.lines.iter().map(|&(row, line)| (row, self.line + line)).collect();
            if let Some((line, count)) = block.skipped {
                self.skipped.get_or_insert((self.line + line, 0)).1 += count;
            }
            self.line += block.lines;
            self.batches += 1;
            self.parsed.push_back(
                Table::new(self.names.iter().cloned().zip(block.columns).collect())?.with_origin(origin),
            );
        }
        if let (true, Some((line, count)), Some(last)) =
            (self.is_finished(), self.skipped, self.parsed.back_mut())
        {
            let rows = counted(count, "row");
            last.origin
                .notes
                .push(format!("{}: skipped {rows} with no data, starting at line {line}", self.name));
        }
        Ok(())
    }

    fn with_durations(&self, table: Table) -> Result<Table> {
        if self.durations.is_empty() {
            return Ok(table);
        }
        let column = |column: crate::table::Column| {
            let days = self.durations.contains(&column.position()).then(|| column.numbers().ok()).flatten();
            let cells =
                days.map_or_else(|| column.cells().clone(), |days| Cells::Durations(days.into(), Tick::Day));
            (column.name().into(), cells)
        };
        Ok(Table::new(table.columns().map(column).collect())?.with_origin(table.origin))
    }

    fn error(&self, fault: Fault) -> Error {
        Error::Data(format!("{}, line {}: {}", self.name, self.line + fault.line, fault.message))
    }

    fn too_long(&self) -> Error {
        let (name, line, limit) = (&self.name, self.line, LONGEST_ROW >> 20);
        Error::Limit(format!(
            "{name}, line {line}: the row is past the limit of {limit} MiB; is a quote left open?"
        ))
    }
}

impl Batches for Delimited {
    fn next(&mut self, runner: &Runner) -> Result<Option<Table>> {
        if self.parsed.is_empty() && (!self.is_finished() || self.batches == 0) {
            self.parse_more(runner)?;
        }

        let mut batch = self.parsed.pop_front();
        if self.parsed.is_empty() && self.is_finished() {
            batch.iter_mut().for_each(|table| drop_totals(table, self.batches == 1));
        }
        batch.map(|table| self.with_durations(table)).transpose()
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.progress.fraction()? * (1.0 - self.parsed.len() as f64 / self.batches.max(1) as f64))
    }
}

/// The source as UTF-8.
fn decoded(source: Source, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Box<dyn Read + Send>> {
    let encoding = match &options.encoding {
        Some(label) => Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::Setting(format!(
                "{} is not an encoding; try utf-8, utf-16le or windows-1252",
                quote(label)
            ))
        })?,
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            // ASCII says nothing, and the detector is slow, so it reads a little from the first line that is not.
            let (head, first) = (source.head(), Encoding::ascii_valid_up_to(source.head()));
            let sample = &head[first.saturating_sub(64)..head.len().min(first + (64 << 10))];
            detector.feed(sample, source.head_is_all() && first + (64 << 10) >= head.len());
            let guess = detector.guess(None, Utf8Detection::Allow);
            if guess != UTF_8 && Encoding::for_bom(head).is_none() {
                let (name, guess) = (&source.name, guess.name());
                notes.push(format!(
                    "{name} is not UTF-8, and was read as {guess}, which is a guess; --encoding names another"
                ));
            }
            guess
        }
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    // UTF-8 passes through untouched, and each block is checked as it is parsed.
    decoder
        .encoding((encoding != UTF_8).then_some(encoding))
        .utf8_passthru(true)
        .bom_override(true)
        .strip_bom(true);
    Ok(Box::new(decoder.build(source)))
}
