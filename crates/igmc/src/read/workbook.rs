//! Excel workbooks. A sheet is written out as tab-separated text, a line for each row, and read as that.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::header::HEAD_ROWS;
use super::serial::Tally;
use super::source::{Source, unreadable};
use super::{ReadOptions, limits};
use crate::table::{Decimal, counted, fold, list, quote};
use crate::{Error, Result, Runner, memory};

/// Stands for the decimal mark of a stored number until the sheet's text has shown which mark it uses.
const MARK: &str = "\u{1}";

/// The text of one sheet.
#[derive(Default)]
pub(super) struct Sheet {
    pub text: Vec<u8>,
    /// The decimal mark, if numbers that were typed as text show one.
    pub decimal: Option<Decimal>,
    pub notes: Vec<String>,
    /// The places of the columns whose numbers are durations in days.
    pub durations: Vec<usize>,
    cells: usize,
}

/// The sheet that `options` names, or else the one that plainly holds the data.
pub(super) fn sheet(source: Source, options: &ReadOptions, runner: &Runner) -> Result<Sheet> {
    let name = source.name.clone();
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::Data(format!("{name} is not a sound xlsx workbook ({cause}); save it again as xlsx or CSV"))
    };
    let file = source.into_file()?;
    let has_merges = check_archive(&name, &file, &damaged)?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|cause| damaged(&cause))?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let all: Vec<_> = sheets.clone().map(|sheet| sheet.name.clone()).collect();
    let wanted = sheets.filter(|sheet| match &options.sheet {
        Some(wanted) => fold(wanted) == fold(&sheet.name),
        None => sheet.visible == SheetVisible::Visible,
    });
    let wanted: Vec<_> = wanted.map(|sheet| sheet.name.clone()).collect();
    if let (Some(sheet), []) = (&options.sheet, &wanted[..]) {
        return Err(Error::Data(format!(
            "{name} has no sheet {}; its sheets are {}",
            quote(sheet),
            list(&all)
        )));
    }

    let (mut largest, mut filled) = ((String::new(), Sheet::default()), Vec::new());
    for title in wanted {
        // Finding the merged cells takes as long as reading all the others.
        let merged = if has_merges { workbook.merge_cells_by_sheet_name(&title) } else { Ok(Vec::new()) };
        let merged = merged.map_err(|cause| damaged(&cause))?;
        let sheet = Writer::new(&name, runner).write(&mut workbook, &title, &merged, options, &damaged)?;
        filled.extend((sheet.cells > 0).then(|| (title.clone(), sheet.cells)));
        if sheet.cells > largest.1.cells {
            largest = (title, sheet);
        }
    }
    let (title, mut sheet) = largest;
    if filled.len() > 1 {
        let dominates = filled.iter().all(|(other, cells)| *other == title || 3 * cells <= sheet.cells);
        let titles = list(&filled.iter().map(|(title, _)| title).collect::<Vec<_>>());
        if filled[0].0 != title && !dominates {
            return Err(Error::Data(format!("{name} has the sheets {titles}; choose one with --sheet")));
        }
        sheet.notes.push(format!("{name}: read {} of the sheets {titles}; --sheet chooses", quote(&title)));
    }
    Ok(sheet)
}

/// Refuses an archive that is no workbook, or that would expand past the limit. Says if it may merge cells.
fn check_archive(name: &str, file: &File, damaged: &dyn Fn(&dyn std::fmt::Display) -> Error) -> Result<bool> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|cause| damaged(&cause))?;
    if archive.index_for_name("[Content_Types].xml").is_none() {
        return Err(Error::Data(format!(
            "{name} is a zip archive and not an xlsx workbook; unpack it first"
        )));
    }
    let (compressed, mut expanded) = (file.metadata().map_or(0, |about| about.len()), 0u64);
    let mut search = MergeSearch::default();
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let size = part.size();
        expanded = expanded.saturating_add(size);
        limits::check_expansion(compressed, expanded).map_err(|cause| unreadable(name, cause))?;
        // Nothing holds a part to the size that it declares.
        if io::copy(&mut part.take(size + 1), &mut search).map_err(|cause| damaged(&cause))? != size {
            return Err(damaged(&"a part is not of its stated size"));
        }
    }
    // The markup of a sheet is several times the size of its cells.
    memory::ensure(expanded as usize / 2, name).map(|()| search.found)
}

/// Looks for the tag of merged cells in what is written to it.
#[derive(Default)]
struct MergeSearch {
    found: bool,
    recent: Vec<u8>,
}

impl io::Write for MergeSearch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const TAG: &[u8] = b"mergeCell";
        self.recent.drain(..self.recent.len().saturating_sub(TAG.len()));
        self.recent.extend(bytes);
        self.found |= memchr::memmem::find(&self.recent, TAG).is_some();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A row's number and its filled cells, each with its column. Both count from 0.
type Row = (u32, Vec<(u32, Cell)>);

#[derive(Clone)]
enum Cell {
    /// A field of tab-separated text.
    Field(String),
    /// It is spelled once its column has shown what it holds.
    Serial(ExcelDateTime),
}

struct Writer<'a> {
    name: &'a str,
    runner: &'a Runner,
    sheet: Sheet,
    /// The first rows, which wait until they have shown which columns the table takes.
    waiting: Vec<Row>,
    columns: Option<(u32, u32)>,
    lines: u32,
    /// The cells outside those columns.
    outside: usize,
    tallies: HashMap<u32, Tally>,
}

impl<'a> Writer<'a> {
    fn new(name: &'a str, runner: &'a Runner) -> Self {
        Self {
            name,
            runner,
            sheet: Sheet::default(),
            waiting: Vec::new(),
            columns: None,
            lines: 0,
            outside: 0,
            tallies: HashMap::new(),
        }
    }

    /// Goes cell by cell, since a grid would be as large as the most distant cell makes it.
    fn write(
        mut self,
        workbook: &mut Xlsx<BufReader<File>>,
        title: &str,
        merged: &[Dimensions],
        options: &ReadOptions,
        damaged: &dyn Fn(&dyn std::fmt::Display) -> Error,
    ) -> Result<Sheet> {
        let damaged = |cause: XlsxError| damaged(&cause);
        // A cell that is merged down a column holds for every row that it spans.
        let down = merged.iter().filter(|area| area.start.1 == area.end.1);
        let last_rows: HashMap<_, _> = down.map(|area| (area.start, area.end.0)).collect();
        let mut spanning: Vec<(u32, (u32, Cell))> = Vec::new();

        let (mut cells, mut row) = (workbook.worksheet_cells_reader(title).map_err(damaged)?, Row::default());
        let mut typed = Vec::new();
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let (line, column) = cell.get_position();
            match cell.get_value() {
                DataRef::DateTime(serial) => self.tallies.entry(column).or_default().add(serial),
                DataRef::Float(_) => self.tallies.entry(column).or_default().numbers += 1,
                _ => {}
            }
            let Some(cell) = cell_of(cell.get_value()) else { continue };
            if line != row.0 {
                spanning.retain(|(last_row, _)| *last_row >= line);
                let carried = spanning.iter().map(|(_, cell)| cell.clone()).collect();
                self.add(std::mem::replace(&mut row, (line, carried)))?;
            }
            spanning
                .extend(last_rows.get(&(line, column)).map(|&last_row| (last_row, (column, cell.clone()))));
            if let Cell::Field(text) = &cell
                && typed.len() < 10_000
                && text.len() < 40
                && text.contains(['.', ','])
            {
                typed.push(text.clone());
            }
            row.1.push((column, cell));
        }
        self.add(row)?;
        self.flush()?;

        let Self { mut sheet, name, outside, tallies, columns, .. } = self;
        let durations = tallies.iter().filter(|(_, tally)| tally.holds_durations());
        let first = columns.unwrap_or_default().0;
        sheet.durations =
            durations.filter_map(|(column, _)| Some(column.checked_sub(first)? as usize)).collect();
        sheet.decimal = options.decimal.or(Decimal::shown_by(typed.iter().map(String::as_str)));
        let mark = if sheet.decimal == Some(Decimal::Comma) { b',' } else { b'.' };
        sheet.text.iter_mut().filter(|byte| MARK.as_bytes() == [**byte]).for_each(|byte| *byte = mark);
        sheet.notes.extend(
            (outside > 0).then(|| format!("{name}: skipped {} beside the table", counted(outside, "cell"))),
        );
        Ok(sheet)
    }

    fn add(&mut self, row: Row) -> Result<()> {
        self.sheet.cells += row.1.len();
        self.waiting.extend((!row.1.is_empty()).then_some(row));
        if self.waiting.len() >= HEAD_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        /// A sheet's size in Excel.
        const MOST: (u32, u32) = (1 << 20, 1 << 14);
        self.runner.check()?;
        let (first, last) = *self.columns.get_or_insert_with(|| {
            let mut used: Vec<_> =
                self.waiting.iter().flat_map(|row| &row.1).map(|cell| cell.0.min(MOST.1)).collect();
            used.sort_unstable();
            // What lies beyond a wide gap is a stray, not a column.
            let end = used.windows(2).find(|pair| pair[1] - pair[0] > 100).map(|pair| pair[0]);
            (used.first().copied().unwrap_or(0), end.or(used.last().copied()).unwrap_or(0))
        });
        let text = &mut self.sheet.text;
        if text.capacity() - text.len() < text.len() / 8 {
            memory::ensure(text.len(), self.name)?;
        }
        for (line, mut cells) in self.waiting.drain(..) {
            let count = cells.len();
            cells.retain(|(column, _)| (first..=last).contains(column));
            self.outside += count - cells.len();
            if cells.is_empty() {
                continue;
            }
            cells.sort_by_key(|&(column, _)| column);
            cells.dedup_by_key(|(column, _)| *column);
            text.extend(std::iter::repeat_n(b'\n', line.min(MOST.0).saturating_sub(self.lines) as usize));
            let mut at = first;
            for (column, cell) in cells.into_iter().chain([(last, Cell::Field("\n".into()))]) {
                let cell = match cell {
                    Cell::Field(text) => text,
                    Cell::Serial(serial) => {
                        self.tallies[&column].spell(&serial).unwrap_or_else(|| marked(serial.as_f64()))
                    }
                };
                text.extend(std::iter::repeat_n(b'\t', (column - at) as usize).chain(cell.bytes()));
                at = column;
            }
            self.lines = self.lines.max(line.saturating_add(1));
        }
        Ok(())
    }
}

fn marked(number: f64) -> String {
    number.to_string().replace('.', MARK)
}

/// A cell, unless it is empty.
fn cell_of(value: &DataRef) -> Option<Cell> {
    let typed = |text: &str| {
        let text = text.replace(char::is_control, " ");
        if text.contains('"') { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.trim().into() }
    };
    let text = match value {
        DataRef::Empty => String::new(),
        DataRef::Error(_) => "#N/A".into(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => marked(*number),
        DataRef::DateTime(serial) => return Some(Cell::Serial(*serial)),
        DataRef::SharedString(text) => typed(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => typed(text),
    };
    (!text.is_empty()).then_some(Cell::Field(text))
}
