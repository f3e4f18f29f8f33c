//! One column of a table, read as labels.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::column::truth;
use super::{Cells, Column, Decimal, counted, fold, is_missing, parse_number, quote};

/// When two labels are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matching {
    /// Case, spacing and the spelling of a number make no difference, and `NA` and its like are missing.
    #[default]
    Loose,
    /// Only identical text is the same label, and only an empty cell is missing.
    Exact,
}

impl Matching {
    /// The form in which a label is compared, or `None` if it is missing.
    pub fn key(self, label: &str, decimal: Decimal) -> Option<String> {
        if self == Self::Exact {
            return (!label.is_empty()).then(|| label.into());
        }
        // Codes of more than 15 digits would collide as numbers.
        let number =
            parse_number(label, decimal).filter(|number| number.abs() < 1e15).or_else(|| truth(label));
        let key = number.map_or_else(|| fold(label).into_owned(), |number| (number + 0.0).to_string());
        (!is_missing(label) && !key.is_empty()).then_some(key)
    }
}

/// The distinct labels of a column, and which one each row has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// Each label in its commonest spelling. Numbers come first, in order; then text, alphabetically.
    pub names: Vec<String>,
    /// Each label in the form in which it is compared.
    pub keys: Vec<String>,
    /// How many rows have each label.
    pub counts: Vec<usize>,
    /// Each row's label, unless it is missing.
    pub codes: Vec<Option<u32>>,
    /// Rarer spellings, each with the label that it was taken for.
    pub respelled: Vec<(String, u32)>,
}

impl Column<'_> {
    /// The column as labels.
    pub fn labels(self, matching: Matching) -> Labels {
        // Folding is slow, so it is done once for each spelling and not for each row.
        let (spellings, spelling_of_row, decimal) = match self.cells() {
            Cells::Numbers(values) | Cells::Dates(values) | Cells::Durations(values, _) => {
                let (spellings, rows) = distinct(values.iter().map(|value| (value + 0.0).to_bits()));
                (spellings, rows, None)
            }
            Cells::Text(text) => {
                let (spellings, rows) = distinct(text.iter());
                (spellings, rows, self.table.origin.decimal)
            }
        };
        let mut keyed: Vec<_> = (spellings.iter().enumerate())
            .filter_map(|(spelling, &(first_row, _))| {
                let key = matching.key(&self.text(first_row), decimal.unwrap_or(Decimal::Point))?;
                Some((key.parse::<f64>().unwrap_or(f64::INFINITY), key, spelling))
            })
            .collect();
        keyed.sort_by(|a, b| {
            let rank = |spelling: usize| Reverse(spellings[spelling].1);
            a.0.total_cmp(&b.0).then_with(|| (&a.1, rank(a.2)).cmp(&(&b.1, rank(b.2))))
        });

        let mut labels = Labels::default();
        let mut code_of_spelling = vec![None; spellings.len()];
        for (_, key, spelling) in keyed {
            let (first_row, count) = spellings[spelling];
            let written = self.text(first_row);
            let name = if matching == Matching::Loose { written.trim() } else { &written };
            if labels.keys.last() != Some(&key) {
                labels.names.push(name.into());
                labels.keys.push(key);
                labels.counts.push(0);
            }
            let code = labels.keys.len() - 1;
            if name != labels.names[code] {
                labels.respelled.push((name.into(), code as u32));
            }
            labels.counts[code] += count;
            code_of_spelling[spelling] = Some(code as u32);
        }
        labels.codes = spelling_of_row.iter().map(|&spelling| code_of_spelling[spelling as usize]).collect();
        labels
    }
}

/// Says which labels were taken to be the same, if any were.
pub(crate) fn respelling_note(column: Column, labels: &Labels) -> Option<String> {
    let (spelling, label) = labels.respelled.first()?;
    let others = match labels.respelled.len() - 1 {
        0 => String::new(),
        more => format!(", and merged {}", counted(more, "more spelling")),
    };
    Some(format!(
        "in {}, took {} for {}{others}; --exact-labels keeps them apart",
        quote(column.name()),
        quote(spelling),
        quote(&labels.names[*label as usize])
    ))
}

/// The first row and the count of each distinct value, and which of them each row has.
fn distinct<T: Eq + Hash>(values: impl Iterator<Item = T>) -> (Vec<(usize, usize)>, Vec<u32>) {
    let (mut known, mut found) = (HashMap::new(), Vec::new());
    let rows = values.enumerate().map(|(row, value)| {
        let index = *known.entry(value).or_insert_with(|| {
            found.push((row, 0));
            found.len() - 1
        });
        found[index].1 += 1;
        index as u32
    });
    let rows = rows.collect();
    (found, rows)
}
