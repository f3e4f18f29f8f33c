//! The encoding of a table.
//!
//! An encoded row holds the continuous columns, then indicators, then a few *alarms*. An alarm is 0 in every
//! training row. An unseen category, a changed constant or an unprecedented missing value raises one, which
//! moves the row in a direction that no data constrains, so its epistemic uncertainty grows.

use std::ops::Range;

use igmc_nn::Shape;
use ndarray::{ArrayView1, ArrayView2, CowArray};
use serde::Serialize;

use super::code::{Code, Usage};
use super::no_data::NoData;
use super::scale::Scale;
use super::text::Vocabulary;
use crate::data::{Features, Sparse, Words};
use crate::table::{Column, Kind, Spelling, Table, quote};
use crate::{Error, Result};

/// How the error starts if every column is left out.
pub(super) const NO_INPUTS: &str = "there is no input column";
/// The value of a raised alarm.
const ALARM: f32 = 3.0;
/// Columns share alarms beyond this many, since each costs as much as any input.
pub(super) const MOST_ALARMS: usize = 4;

/// A column that a model uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InputColumn {
    /// Its name in training.
    pub name: String,
    /// What it held.
    pub kind: Kind,
    /// Its encoding, in a few words.
    pub encoding: String,
    /// The encoded inputs that hold its value, and then whether it is missing.
    pub inputs: Vec<usize>,
    /// Those that it feeds besides, such as a date's weekday.
    pub derived: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct ColumnsEncoder {
    pub offered: Vec<String>,
    /// The continuous ones come first.
    pub columns: Vec<CodedColumn>,
    pub alarms: usize,
    /// The offered columns with those that were ignored, in the table's order. It is empty if none were.
    pub seen: Vec<String>,
    /// For each offered column, its codes of no data. Format 1 has none of these lists.
    pub no_data: Vec<NoData>,
    /// For each, what a blank might have been, unless the model has learned its blanks.
    pub plausible: Vec<Vec<f64>>,
    /// Whether near copies of a row are to share a fold.
    pub joins_copies: bool,
}

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct CodedColumn {
    /// The place among the offered columns.
    pub position: usize,
    pub code: Code,
    /// Whether training had missing values, which then have an indicator of their own.
    pub has_missing: bool,
}

/// Where a column's inputs are in an encoded row.
pub(super) struct Slots {
    pub values: Range<usize>,
    pub missing: Option<usize>,
    pub alarm: Option<usize>,
}

impl ColumnsEncoder {
    pub(super) fn unscaled(width: usize) -> Self {
        let usage = Usage::Continuous(Scale::IDENTITY);
        let code = Code::Values { kind: Kind::Number, spelling: Spelling::default(), usage };
        let column = |position| CodedColumn { position, code: code.clone(), has_missing: false };
        let offered = (0..width).map(Table::default_name).collect();
        Self { offered, columns: (0..width).map(column).collect(), ..Self::default() }
    }

    pub(super) fn is_consistent(&self) -> bool {
        self.alarms <= MOST_ALARMS
            && self.width() > 0
            && self.can_fill()
            && self
                .columns
                .iter()
                .all(|column| column.position < self.offered.len() && column.code.is_consistent())
            && self.columns.is_sorted_by_key(|column| !column.code.is_continuous())
    }

    fn continuous(&self) -> usize {
        self.columns.partition_point(|column| column.code.is_continuous())
    }

    pub(super) fn width(&self) -> usize {
        let own = |column: &CodedColumn| column.code.width() + usize::from(column.has_missing);
        self.columns.iter().map(own).sum::<usize>() + self.alarms
    }

    pub(super) fn slots(&self) -> Vec<Slots> {
        let (mut next, first_alarm) = (self.continuous(), self.width() - self.alarms);
        let mut take = |count| {
            next += count;
            next - count..next
        };
        let slots = self.columns.iter().enumerate().map(|(index, column)| Slots {
            values: if column.code.is_continuous() { index..index + 1 } else { take(column.code.width()) },
            missing: column.has_missing.then(|| take(1).start),
            alarm: index.checked_rem(self.alarms).map(|alarm| first_alarm + alarm),
        });
        slots.collect()
    }

    pub(super) fn describe(&self) -> Vec<InputColumn> {
        let mut columns: Vec<_> = self.columns.iter().zip(self.slots()).collect();
        columns.sort_by_key(|(column, _)| (column.position, matches!(column.code, Code::Derived { .. })));
        let described = columns.chunk_by(|(a, _), (b, _)| a.position == b.position).map(|codes| {
            let mut encodings = Vec::from_iter(codes.iter().map(|(column, _)| column.code.describe()));
            encodings.dedup();
            let (column, slots) = &codes[0];
            InputColumn {
                name: self.offered[column.position].clone(),
                kind: column.code.kind(),
                encoding: encodings.join(", "),
                inputs: slots.values.clone().chain(slots.missing).collect(),
                derived: codes[1..].iter().flat_map(|(_, slots)| slots.values.clone()).collect(),
            }
        });
        described.collect()
    }

    /// The table's column for each of ours: by name, or by position where one side has no names.
    pub(super) fn sources<'a>(&self, table: &'a Table) -> Result<Vec<Column<'a>>> {
        let same_width = table.names().len() == self.offered.len();
        let by_position = || self.columns.iter().map(|column| Column::new(table, column.position)).collect();
        if table.names() == self.offered || (same_width && table.origin.unnamed) {
            return Ok(by_position());
        }
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        for column in &self.columns {
            match table.find(&self.offered[column.position])? {
                Some(source) => found.push(source),
                None => lacking.push(column.position),
            }
        }
        let we_are_unnamed =
            || self.offered.iter().enumerate().all(|(at, name)| *name == Table::default_name(at));
        if found.is_empty() && same_width && we_are_unnamed() {
            return Ok(by_position());
        }
        lacking.sort_unstable();
        lacking.dedup();
        let lacking: Vec<_> = lacking.iter().map(|&position| self.offered[position].as_str()).collect();
        if lacking.is_empty() { Ok(found) } else { Err(table.lacks(&lacking)) }
    }

    pub(super) fn encode(&self, table: &Table, earlier: &mut Vec<Spelling>) -> Result<Features> {
        earlier.resize(self.columns.len(), Spelling::default());
        let sources = self.sources(table)?;
        let read = self
            .columns
            .iter()
            .zip(&sources)
            .zip(earlier)
            .map(|((column, source), earlier)| column.code.read(*source, earlier));
        let values = read.collect::<Result<Vec<_>>>()?;
        let words = |row: usize| -> Words {
            let texts =
                self.vocabularies().map(|(at, vocabulary, first)| (sources[at].text(row), vocabulary, first));
            texts
                .flat_map(|(text, vocabulary, first)| Vec::from_iter(vocabulary.encode(&text, first)))
                .collect()
        };
        let words = if self.vocabularies().next().is_some() {
            (0..table.rows()).map(words).collect()
        } else {
            Vec::new()
        };
        self.of_values(
            table.rows(),
            &Vec::from_iter(values.iter().map(|values| ArrayView1::from(&**values))),
            words,
        )
    }

    /// Each column of text: its place, its vocabulary, and the number of its first term among all.
    fn vocabularies(&self) -> impl Iterator<Item = (usize, &Vocabulary, usize)> {
        let mut terms = 0;
        self.columns.iter().enumerate().filter_map(move |(at, column)| {
            let Code::Text { vocabulary, .. } = &column.code else { return None };
            terms += vocabulary.hashes.len();
            Some((at, vocabulary, terms - vocabulary.hashes.len()))
        })
    }

    pub(super) fn no_rows(&self) -> Result<Features> {
        self.assemble(0, &vec![ArrayView1::from(&[]); self.columns.len()], Vec::new())
    }

    /// Encodes straight from the matrix, which has a column for each offered one.
    pub(super) fn encode_matrix(&self, matrix: ArrayView2<f64>) -> Result<Features> {
        let plain = self.columns.iter().all(|column| column.code.kind() == Kind::Number);
        if !plain || matrix.fold(false, |infinite, value| infinite | value.is_infinite()) {
            return self.encode(&Table::from_matrix(matrix), &mut Vec::new());
        }
        let values: Vec<_> = self.columns.iter().map(|column| matrix.column(column.position)).collect();
        self.of_values(matrix.nrows(), &values, Vec::new())
    }

    /// Encodes what each of our columns has read, in which codes of no data are blanks.
    fn of_values(&self, rows: usize, values: &[ArrayView1<f64>], words: Vec<Words>) -> Result<Features> {
        let mut values = Vec::from_iter(values.iter().map(|values| CowArray::from(values.view())));
        for (values, column) in values.iter_mut().zip(&self.columns) {
            if let Some(no_data) = self.no_data.get(column.position)
                && values.iter().any(|&value| no_data.covers(value))
            {
                values.mapv_inplace(|value| if no_data.covers(value) { f64::NAN } else { value });
            }
        }
        let values = Vec::from_iter(values.iter().map(|values| values.view()));
        Ok(self.assemble(rows, &values, words)?.with_blanks(self.blanks(rows, &values)?))
    }

    pub(super) fn assemble(
        &self,
        rows: usize,
        values: &[ArrayView1<f64>],
        words: Vec<Words>,
    ) -> Result<Features> {
        let (width, slots) = (self.width(), self.slots());
        // Rows filled together, so that they stay in the cache while every column visits them.
        let together = (32_768 / width).clamp(16, 128);
        let mut inputs = vec![0.0; rows * width];
        for (start, block) in (0..).step_by(together).zip(inputs.chunks_mut(together * width)) {
            for ((column, slots), values) in self.columns.iter().zip(&slots).zip(values) {
                for (row, at) in block.chunks_exact_mut(width).zip(start..) {
                    let value = values[at];
                    let familiar = match value.is_nan() {
                        true if matches!(column.code, Code::Derived { .. }) => true,
                        true => slots.missing.inspect(|&missing| row[missing] = 1.0).is_some(),
                        false => column.code.write(value, &mut row[slots.values.clone()]),
                    };
                    if !familiar {
                        row[slots.alarm.ok_or_else(|| self.cannot_miss(column))?] = ALARM;
                    }
                }
            }
        }
        let coded = self.columns.iter().zip(&slots).zip(values);
        let coded = Vec::from_iter(coded.filter_map(|((column, slots), values)| {
            Some((&column.code, column.code.levels(&slots.values)?, values))
        }));
        let sparse = Sparse {
            codes: (0..rows)
                .flat_map(|row| {
                    coded.iter().map(move |(code, levels, values)| code.level(values[row], levels))
                })
                .collect(),
            columns: coded.into_iter().map(|(_, levels, _)| levels).collect(),
            vocabulary: self.vocabularies().map(|(_, vocabulary, _)| vocabulary.hashes.len()).sum(),
            words,
        };
        Ok(Features::new(Shape::flat(width), inputs)?
            .with_sparse(sparse)
            .with_continuous(self.continuous())
            .with_alarms(self.alarms))
    }

    fn cannot_miss(&self, column: &CodedColumn) -> Error {
        let name = quote(&self.offered[column.position]);
        Error::Data(format!("{name} has a missing value, which an imported network cannot take; fill it in"))
    }
}
