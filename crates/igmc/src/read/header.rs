//! Where a table starts and ends among the rows of a text file or a sheet, and what its columns are called.

use std::collections::HashSet;

use super::limits;
use crate::table::{Decimal, Table, Token, fold, parse_number, quote};
use crate::{Error, Result};

/// How many rows the layout is judged by.
pub(super) const HEAD_ROWS: usize = 200;

/// A row that is not blank.
pub(super) struct Row {
    pub line: usize,
    pub cells: Vec<String>,
    /// Whether blanks part the cells, so that the `#` of a comment is a cell of its own.
    pub is_spaced: bool,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// The number of filled cells, and one for an index, which has no name.
    fn width(&self) -> usize {
        self.filled().count() + usize::from(self.cell(0).is_empty() && !self.cell(1).is_empty())
    }

    /// The number of cells up to the last that is filled.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn is_comment(&self) -> bool {
        (self.is_spaced && self.cell(0) == "#")
            || self.cell(0).starts_with("# ")
            || self.cell(0).starts_with("```")
    }

    /// This line of comment as a name for each column of the rows `below`, if it has as many.
    fn as_names(&self, below: &[Row]) -> Option<Self> {
        let width = widest(below)?;
        let mut cells = self.cells[..self.extent()].to_vec();
        let rest = cells[0].strip_prefix('#')?.trim().to_owned();
        match &cells[..] {
            [_, ..] if rest.is_empty() => drop(cells.remove(0)),
            [_] if width > 1 => {
                cells =
                    rest.split([' ', '\t', ',']).filter(|word| !word.is_empty()).map(String::from).collect()
            }
            // In `# of rooms`, or beside `# rooms`, the sign is a word of the name.
            [_, others @ ..]
                if rest.starts_with("of ")
                    || others.iter().any(|name| name.starts_with('#') || *name == rest) => {}
            _ => cells[0] = rest,
        }
        let are_words = cells.iter().any(|name| Token::of(name) == Token::Word);
        (cells.len() == width && are_words).then_some(Self { cells, ..*self })
    }
}

/// The greatest extent of the rows that are not comments.
fn widest(rows: &[Row]) -> Option<usize> {
    rows.iter().filter(|row| !row.is_comment()).map(Row::extent).max()
}

pub(super) struct Layout {
    pub names: Vec<String>,
    pub unnamed: bool,
    /// The names come from a line that may be a mere comment.
    pub doubtful_names: bool,
    /// The index of the first row of data.
    pub first: usize,
    /// For each column, whether it seems to hold numbers or dates.
    pub numeric: Vec<bool>,
    pub notes: Vec<String>,
}

impl Layout {
    /// Judges the first rows of the file `name`. `stated` is the line of the header, or 0 for none.
    pub fn of(name: &str, rows: &[Row], stated: Option<usize>) -> Result<Self> {
        if rows.is_empty() {
            return Err(Error::Data(format!("{name} is empty")));
        }
        limits::check_columns(name, rows.iter().map(Row::extent).max().unwrap_or(0))?;
        let body = Body::of(rows);
        let (header, mut first) = match stated {
            None => body.find_header(rows),
            Some(0) => (None, 0),
            Some(line) => match rows.iter().position(|row| row.line == line) {
                Some(header) => (Some(header), header + 1),
                None => {
                    return Err(Error::Setting(format!(
                        "--header {line} must be one of the first {HEAD_ROWS} lines of {name} that are not blank"
                    )));
                }
            },
        };
        let mut notes = Vec::new();
        // NumPy writes its header as the last line of comment.
        let commented = header.or(first.checked_sub(1)).filter(|&at| rows[at].is_comment());
        let commented = commented.and_then(|at| Some((at, rows[at].as_names(&rows[at + 1..])?)));
        let is_doubtful = header.is_none() && commented.is_some();
        let header = header.or(commented.as_ref().map(|&(at, _)| at));
        if let Some(header @ 1..) = header.filter(|_| stated.is_none()) {
            let line = rows[header].line;
            notes.push(format!("{name}: took line {line} for the column names and skipped what is above it"));
        } else if header.is_none() && stated.is_none() {
            let line = rows[first].line;
            notes.push(format!(
                "{name} has no header (--header {line} says it has), so its columns are x0, x1, …"
            ));
        }
        if header.is_some() && first + 1 < rows.len() && body.is_units(&rows[first]) {
            notes
                .push(format!("{name}: skipped line {}, which holds units and no numbers", rows[first].line));
            first += 1;
        }

        let data = &rows[first..];
        let names = match header {
            Some(header) => names(commented.as_ref().map_or(&rows[header], |(_, names)| names), data),
            None => (0..widest(data).unwrap_or(0)).map(Table::default_name).collect(),
        };
        let numeric = (0..names.len()).map(|column| body.numeric.contains(&column)).collect();
        let is_numbered =
            |name: &String| name.strip_prefix('x').is_some_and(|rest| rest.parse::<usize>().is_ok());
        let doubtful_names = is_doubtful && !names.iter().any(is_numbered);
        Ok(Self { names, unnamed: header.is_none(), doubtful_names, first, numeric, notes })
    }
}

/// What the rows of data are like, judged by the later half of the first rows.
struct Body {
    /// The usual number of filled cells.
    filled: usize,
    /// The columns that hold numbers or dates.
    numeric: std::collections::BTreeSet<usize>,
}

impl Body {
    fn of(rows: &[Row]) -> Self {
        // A last line that is much shorter than the one before it is a footnote.
        let end = match rows {
            [.., before, last] if last.is_comment() || (last.extent() == 1 && before.extent() > 2) => {
                rows.len() - 1
            }
            _ => rows.len(),
        };
        let start = rows[..end - 1].iter().take_while(|row| row.is_comment()).count();
        let later = &rows[start.max(end / 2)..end];
        let mut filled: Vec<_> = later.iter().map(|row| row.filled().count()).collect();
        filled.sort_unstable();
        let is_numeric = |&column: &usize| {
            let vote = |row: &Row| match Token::of(row.cell(column)) {
                Token::Number | Token::Date => 2,
                Token::Word => -1,
                Token::Missing => 0,
            };
            later.iter().map(vote).sum::<i32>() > 0
        };
        let width = later.iter().map(Row::extent).max().unwrap_or(0);
        Self { filled: filled[filled.len() / 2], numeric: (0..width).filter(is_numeric).collect() }
    }

    /// How many of a row's numeric columns hold values, and how many hold words.
    fn values_and_words(&self, row: &Row) -> (usize, usize) {
        let tokens: Vec<_> = self.numeric.iter().map(|&column| Token::of(row.cell(column))).collect();
        let count = |wanted| tokens.iter().filter(|&&token| token == wanted).count();
        (count(Token::Number) + count(Token::Date), count(Token::Word))
    }

    fn is_wide(&self, row: &Row) -> bool {
        2 * row.width() > self.filled
    }

    fn is_units(&self, row: &Row) -> bool {
        // A dash stands for no unit, but in a row that has labels it stands for a missing number.
        let is_bare = |column| self.numeric.contains(&column) || matches!(row.cell(column), "" | "-");
        let dashes = row.cells.iter().filter(|cell| *cell == "-").count();
        let (values, words) = self.values_and_words(row);
        values == 0
            && !self.numeric.is_empty()
            && (words >= 2 || (words + dashes >= 2 && (0..row.cells.len()).all(is_bare)))
    }

    /// The index of the header, if there is one, and that of the row after it.
    fn find_header(&self, rows: &[Row]) -> (Option<usize>, usize) {
        let is_data = |row: &Row| self.is_wide(row) && matches!(self.values_and_words(row), (1.., 0));
        let data = rows.iter().position(is_data);
        // Details such as `Rows:, 344` look like a row with gaps, so the header may be anywhere above a full one.
        let full = rows.iter().position(|row| row.filled().count() >= self.filled && is_data(row));
        let mut best: Option<(usize, usize)> = None;
        for (index, row) in rows[..full.or(data).unwrap_or(rows.len())].iter().enumerate() {
            // Where the index is the only column of numbers, no name stands over a number.
            let heads_index = row.cell(0).is_empty() && self.numeric.iter().eq(&[0]) && Some(index) < data;
            let could_be_data = data.is_some() && self.values_and_words(row).1 == 0 && !heads_index;
            if row.is_comment() || !self.is_wide(row) || could_be_data {
                continue;
            }
            // Titles, groups and units have fewer distinct cells than names do. Of two that tie, a blank line
            // marks the upper one as a title; otherwise the lower one is units, or data with a slip in it.
            let distinct = row.filled().collect::<HashSet<_>>().len();
            let follows_blank = index > 0 && row.line > rows[index - 1].line + 1;
            let (is_settled, most) = best.map_or((false, 0), |(at, most)| {
                (rows[at].width() >= self.filled && rows[at].filled().count() == most, most)
            });
            if (distinct > most && !is_settled) || (distinct >= most && follows_blank && data.is_some()) {
                best = Some((index, distinct));
            }
        }
        match (best, data) {
            (Some((header, _)), _) => (Some(header), header + 1),
            (None, Some(data)) if numbers_are_names(&rows[data], &rows[data + 1..]) => (Some(data), data + 1),
            (None, Some(_)) => (None, rows.iter().position(|row| !row.is_comment()).unwrap_or(0)),
            (None, None) => (Some(0), 1),
        }
    }
}

/// Whether a first row with numbers in it is a header: pandas's 0, 1, 2, or years or wavelengths beside words.
fn numbers_are_names(row: &Row, below: &[Row]) -> bool {
    if row.extent() > 1 && row.filled().enumerate().all(|(at, cell)| *cell == at.to_string()) {
        // `0,1` is also how a table of indicators may start.
        return below.iter().flat_map(Row::filled).any(|cell| cell != "0" && cell != "1");
    }
    let (mut has_words, mut heads_categories) = (false, false);
    for column in (0..row.cells.len()).filter(|&column| Token::of(row.cell(column)) == Token::Word) {
        let values: HashSet<_> = below.iter().map(|other| other.cell(column)).collect();
        if values.contains(row.cell(column)) {
            return false;
        }
        (has_words, heads_categories) = (true, heads_categories || 5 * values.len() <= below.len());
    }
    let numbers: Vec<_> = row.cells.iter().filter_map(|cell| parse_number(cell, Decimal::Point)).collect();
    let steps: Vec<_> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let is_series =
        !steps.is_empty() && steps.iter().all(|&step| step == 1.0 || (step > 0.0 && steps.len() > 3));
    has_words && !below.is_empty() && (heads_categories || is_series)
}

fn names(header: &Row, data: &[Row]) -> Vec<String> {
    let mut names = header.cells.clone();
    // R leaves out the name of the index, so that every row is one field longer than the header.
    let mut seen = HashSet::new();
    let is_indexed = |row: &Row| row.cells.len() == names.len() + 1 && seen.insert(row.cell(0).to_owned());
    if data.iter().all(is_indexed) && data.iter().any(|row| row.extent() > names.len()) {
        names.insert(0, String::new());
    }
    for (position, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
        *name = format!("Unnamed: {position}");
    }
    // Separators at the end of every line make no column.
    while names.len() > header.extent().max(1) && data.iter().all(|row| row.extent() < names.len()) {
        names.pop();
    }
    names
}

/// Removes a last row that sums up the others. `is_whole` says that no rows came before these.
pub(super) fn drop_totals(table: &mut Table, is_whole: bool) {
    const WORDS: [&str; 4] = ["total", "totals", "grand total", "sum"];
    let first_filled = |row| Some((row, table.columns().find(|column| !column.text(row).is_empty())?));
    let last = (0..table.rows()).rev().find_map(first_filled);
    let Some((last, column)) = last.filter(|&(last, _)| last >= 3 || !is_whole) else { return };
    let word = column.text(last).into_owned();
    let is_summary = |cell: &str| WORDS.contains(&fold(cell).trim_end_matches(':'));
    if table.names().len() > 1 && is_summary(&word) && !(0..last).any(|row| is_summary(&column.text(row))) {
        let note = format!("{}: left out the last row, which is headed {}", table.place(last), quote(&word));
        table.retain(&(0..last).collect::<Vec<_>>());
        table.origin.notes.push(note);
    }
}
