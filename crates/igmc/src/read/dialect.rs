//! Which character separates the fields of a text file.

use std::collections::BTreeMap;

use super::fields::Cursor;
use super::header::{HEAD_ROWS, Row};
use super::limits::MOST_COLUMNS;
use crate::table::Token;

/// The separator of a file that has one column. No text contains it.
pub(super) const NONE: u8 = 0xff;

/// The first rows of `text` that are not blank, each with the offset at which it starts.
pub(super) fn first_rows(text: &str, separator: u8) -> Vec<(usize, Row)> {
    let (mut cursor, mut rows, mut cells) = (Cursor::new(text.as_bytes(), separator), Vec::new(), 0);
    while !cursor.is_done() && rows.len() < HEAD_ROWS && cells < 10 * MOST_COLUMNS {
        if cursor.skip_blank_row().is_some() {
            continue;
        }
        let (start, line) = (cursor.at, cursor.lines + 1);
        let Ok((fields, _)) = cursor.row(MOST_COLUMNS + 1) else { break };
        cells += fields.len();
        let texts = fields.iter().map(|field| field.text(text).into());
        rows.push((start, Row { line, cells: texts.collect(), is_spaced: separator == b' ' }));
    }
    rows
}

/// The separator that a first line such as `sep=;` gives Excel.
pub(super) fn declared(text: &str) -> Option<u8> {
    match text.split(['\n', '\r']).next()?.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] => Some(*separator),
        _ => None,
    }
}

/// The separator that splits the most rows into the same number of fields.
pub(super) fn separator(text: &str) -> u8 {
    let lines = first_rows(text, NONE);
    let is_value = |row: &Row| Token::of(&row.cells[0]) != Token::Word;
    // Under a name, `1,5` and `31 Jan 2024` are one value each.
    if let Some(first_value) = lines.iter().position(|(_, row)| is_value(row))
        && first_value > 0
        && !lines[first_value - 1].1.cells[0].contains([',', ';', '\t', '|'])
        && 10 * lines[first_value..].iter().filter(|(_, row)| !is_value(row)).count() <= lines.len()
        && !splits_on_blanks(text)
    {
        return NONE;
    }
    // A tie goes to the last, so that decimal commas lose to the semicolons between them.
    let agreeing = [b',', b'|', b';', b'\t'].map(|separator| {
        let rows =
            if text.contains(char::from(separator)) { first_rows(text, separator) } else { Vec::new() };
        let count = commonest_width(&rows).filter(|&(width, _)| width > 1).map_or(0, |(_, count)| count);
        (count, separator)
    });
    match agreeing.into_iter().max_by_key(|&(count, _)| count) {
        Some((1.., separator)) if blanks_do_better(text, separator) => b' ',
        Some((1.., separator)) => separator,
        _ if splits_on_blanks(text) => b' ',
        _ => NONE,
    }
}

/// Whether the text is columns of numbers that are lined up with blanks, as NumPy and R write them.
fn splits_on_blanks(text: &str) -> bool {
    let mut rows = first_rows(text, b' ');
    rows.retain(|(_, row)| !row.cells[0].starts_with('#'));
    let Some((width @ 2.., count)) = commonest_width(&rows) else { return false };
    let first = rows[0].1.cells.len();
    let has_number = |row: &Row| row.cells.iter().any(|cell| Token::of(cell) == Token::Number);
    let is_one_value = |row: &Row| Token::of(&row.cells.join(" ")) != Token::Word;
    (first == width || (first + 1 == width && first > 1))
        && 10 * (count + 1) >= 9 * rows.len()
        && rows.last().is_some_and(|(_, row)| has_number(row))
        && !rows[1..].iter().all(|(_, row)| is_one_value(row))
}

/// Whether blanks split every row evenly, where `separator` leaves several values in a field, or is a tab that
/// only lines the columns up.
fn blanks_do_better(text: &str, separator: u8) -> bool {
    let with = |separator| {
        let rows = first_rows(text, separator).into_iter().map(|(_, row)| row.cells);
        Vec::from_iter(rows.filter(|cells| !cells[0].starts_with('#')))
    };
    let is_even = |rows: &[Vec<String>]| rows.iter().all(|cells| cells.len() == rows[0].len());
    let is_several = |cell: &String| {
        let numbers = cell.split_whitespace().filter(|word| Token::of(word) == Token::Number).count();
        Token::of(cell) == Token::Word
            && (numbers > 1 || (numbers == 1 && (cell.contains("  ") || cell.contains('"'))))
    };
    if !text.contains(' ') && separator != b'\t' {
        return false;
    }
    let (blanks, others) = (with(b' '), with(separator));
    let Some(width) = blanks.first().map(Vec::len).filter(|&width| width > 1 && is_even(&blanks)) else {
        return false;
    };
    let crowded = others.iter().filter(|cells| cells.len() < width && cells.iter().any(is_several)).count();
    2 * crowded > others.len() || (separator == b'\t' && !is_even(&others) && splits_on_blanks(text))
}

/// The commonest number of fields, and how many rows have it.
fn commonest_width(rows: &[(usize, Row)]) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|(_, row)| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}
