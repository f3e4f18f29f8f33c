//! A table's input columns and targets as values, before they are encoded.

use std::borrow::Cow;

use super::code::Code;
use super::no_data::NoData;
use super::{Encoder, Inputs};
use crate::Result;
use crate::data::Targets;
use crate::table::{Column, Data, Kind, Spelling, Table};

/// One input column of a table.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub column: Column<'a>,
    code: &'a Code,
    no_data: Option<&'a NoData>,
}

impl<'a> Source<'a> {
    /// The numbers or dates as the model reads them, if that is what the column holds. Where only a cell's being
    /// filled in counts, each is 0.
    pub fn numbers(self) -> Option<Result<Cow<'a, [f64]>>> {
        let is_code = |value: f64| self.no_data.is_some_and(|no_data| no_data.covers(value));
        matches!(self.code, Code::Values { .. } | Code::Presence).then(|| {
            let values = self.code.read(self.column, &mut Spelling::default())?;
            Ok(values.iter().map(|&value| if is_code(value) { f64::NAN } else { value }).collect())
        })
    }

    pub fn has_categories(self) -> bool {
        matches!(self.code, Code::Categories { .. })
    }
}

impl Encoder {
    /// The table's column for each of [`columns`](Self::columns).
    pub(crate) fn sources<'a>(&'a self, table: &'a Table) -> Result<Vec<Source<'a>>> {
        let Inputs::Columns(encoder) = &self.inputs else { return Ok(Vec::new()) };
        let mut all: Vec<_> = encoder.columns.iter().zip(encoder.sources(table)?).collect();
        all.retain(|(coded, _)| !matches!(coded.code, Code::Derived { .. }));
        all.sort_by_key(|(coded, _)| coded.position);
        Ok(all
            .into_iter()
            .map(|(coded, column)| Source {
                column,
                code: &coded.code,
                no_data: encoder.no_data.get(coded.position),
            })
            .collect())
    }

    /// The rows of `data` that have a target, and those targets, unless no row has one. A class that training
    /// never saw comes after the last.
    pub fn truth(&self, data: &Data) -> Result<Option<(Vec<usize>, Targets)>> {
        if self
            .targets
            .columns(data)?
            .iter()
            .any(|column| column.kind().is_ok_and(|kind| kind == Kind::Empty))
        {
            return Ok(None);
        }
        let mut found = self.targets.encode(&self.blanked(data), &mut Vec::new())?;
        if let Targets::Classes { labels, count } = &mut found.targets {
            found.rows.extend(found.unseen);
            labels.resize(found.rows.len(), *count as u32);
        }
        Ok(Some((found.rows, found.targets)))
    }
}
