//! What a column holds, judged by its cells.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::column::truth;
use super::duration::is_duration;
use super::words::is_missing_number;
use super::{Cells, Column, Text, Token, is_missing, parse_duration, quote};
use crate::Result;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Numbers, or durations in days.
    Number,
    /// Dates or times.
    Date,
    /// Labels or free text.
    Text,
    /// Only missing values.
    Empty,
}

impl Column<'_> {
    /// What the column holds. A few words among numbers or dates are an error, not a column of labels.
    pub fn kind(self) -> Result<Kind> {
        let text = match self.cells() {
            Cells::Numbers(values) | Cells::Dates(values) | Cells::Durations(values, _)
                if values.iter().all(|value| value.is_nan()) =>
            {
                return Ok(Kind::Empty);
            }
            Cells::Numbers(_) | Cells::Durations(..) => return Ok(Kind::Number),
            Cells::Dates(_) => return Ok(Kind::Date),
            Cells::Text(_) if self.holds_durations() => return Ok(Kind::Number),
            Cells::Text(text) if merge_as_numbers(text) => return Ok(Kind::Text),
            Cells::Text(text) => text,
        };
        let token_of = |cell| if is_duration(cell) { Token::Word } else { Token::of(cell) };
        // Judging a word is slow, and the same few fill most columns of text.
        let mut known = HashMap::new();
        let token = |cell| match known.get(cell) {
            Some(&token) => token,
            None if known.len() < 4096 => *known.entry(cell).or_insert(token_of(cell)),
            None => token_of(cell),
        };
        let tokens: Vec<_> = text.iter().map(token).collect();
        let is_word = |row: &usize| tokens[*row] == Token::Word;
        self.check_units(text, (0..tokens.len()).filter(is_word))?;
        let count = |wanted| tokens.iter().filter(|&&token| token == wanted).count();
        let (token, kind) = match (count(Token::Number), count(Token::Date)) {
            (0, 0) => return Ok(if text.iter().all(is_missing) { Kind::Empty } else { Kind::Text }),
            (numbers, dates) if numbers >= dates => (Token::Number, Kind::Number),
            _ => (Token::Date, Kind::Date),
        };
        let is_stray = |row: &usize| tokens[*row] != token && tokens[*row] != Token::Missing;
        let strays: Vec<_> = (0..tokens.len()).filter(is_stray).collect();
        let Some(&first_stray) = strays.first() else { return Ok(kind) };

        let values = count(token);
        let many_values = more_distinct_than(12, (0..tokens.len()).filter(|&row| tokens[row] == token), text);
        let are_mistakes = if many_values {
            // A measurement with a few slips, or with one or two notations such as `<LOD` throughout.
            9 * strays.len() <= values || !more_distinct_than(3, strays.iter().copied(), text)
        } else {
            // Levels such as 0, 1, 2 and `3+` are labels, unless the words are too rare to be levels.
            strays.len() <= (values / 100).max(2) && 2 * strays.len() <= values
        };
        if !are_mistakes {
            return Ok(Kind::Text);
        }
        let name = quote(self.name());
        let advice = format!("correct or empty the cell, or name {name} in --categorical or --ignore");
        Err(self.stray(first_stray, kind, &advice))
    }

    /// Fails if the words are many different numbers that all have one unit, which would pass for categories.
    fn check_units(self, text: &Text, mut words: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let unit_of = |row| {
            let number = text.get(row).trim_end_matches(|c: char| !c.is_ascii_digit());
            (Token::of(number) == Token::Number).then(|| text.get(row)[number.len()..].trim())
        };
        let Some((first, Some(unit))) = words.clone().next().map(|row| (row, unit_of(row))) else {
            return Ok(());
        };
        if !words.clone().all(|row| unit_of(row) == Some(unit)) || !more_distinct_than(12, &mut words, text) {
            return Ok(());
        }
        let advice =
            format!("remove the unit {} from the cells, or name the column in --categorical", quote(unit));
        Err(self.stray(first, Kind::Number, &advice))
    }

    /// Whether the cells are durations, which are read as numbers of days.
    pub fn holds_durations(self) -> bool {
        let text = match self.cells() {
            Cells::Text(text) => text,
            cells => return matches!(cells, Cells::Durations(..)),
        };
        // The first words show whether a column of text is worth going through.
        let present = || text.iter().filter(|cell| !is_missing_number(cell));
        let durations = |most| present().take(most).filter(|cell| parse_duration(cell).is_some()).count();
        if durations(20) == 0 || !present().any(is_duration) {
            return false;
        }
        // Among many values a few other words are slips, and among few they are levels, as `never` is.
        let (durations, all) = (durations(usize::MAX), present().count());
        durations == all || (10 * durations >= 9 * all && more_distinct_than(12, 0..self.cells().len(), text))
    }

    /// Whether the cells are `true` and `false` in words.
    pub fn holds_truths(self) -> bool {
        matches!(self.cells(), Cells::Text(text) if text.iter().all(|cell| truth(cell).is_some() || is_missing(cell)))
    }
}

/// Whether the cells are codes that differ only in digits which a double would lose.
fn merge_as_numbers(text: &Text) -> bool {
    let long = text.iter().filter(|cell| cell.len() > 15).filter_map(|cell| cell.trim().parse().ok());
    let codes: HashSet<i128> = long.collect();
    let numbers: HashSet<_> = codes.iter().map(|&code| (code as f64).to_bits()).collect();
    // A clock that counts nanoseconds loses a rare pair, and is still a number.
    100 * numbers.len() < 99 * codes.len()
}

fn more_distinct_than(limit: usize, mut rows: impl Iterator<Item = usize>, text: &Text) -> bool {
    let mut seen = HashSet::new();
    rows.any(|row| seen.insert(text.get(row)) && seen.len() > limit)
}
