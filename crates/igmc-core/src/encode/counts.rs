//! Rows that each stand for several observations.

use super::Roles;
use crate::table::{Cells, Data, quote};
use crate::{Error, Result};

/// The most observations that counts may add up to, since each is learned as a row of its own.
pub const MOST_COUNTED: usize = 10_000_000;

impl Roles {
    /// `rows`, each as many times as its count says. Data without the column of counts has each once.
    pub(super) fn repeated(&self, data: &Data, rows: &[usize]) -> Result<Option<Vec<usize>>> {
        let Some(Ok(column)) = self.count.as_ref().map(|name| data.column(name)) else { return Ok(None) };
        let counts = column.numbers()?;
        if let Some(&row) = rows.iter().find(|&&row| counts[row] < 0.0 || counts[row].fract() != 0.0) {
            let (place, count) = (column.place(row), quote(&column.text(row)));
            return Err(Error::Data(format!(
                "{place}: a count must be a whole number from 0 up, not {count}; --weight takes fractions"
            )));
        }
        let total: f64 = rows.iter().map(|&row| counts[row]).sum();
        if total > MOST_COUNTED.max(rows.len()) as f64 {
            return Err(Error::Limit(format!(
                "the counts in {} add up to {total}, and the limit is {MOST_COUNTED}; draw a sample of them",
                quote(column.name())
            )));
        }
        Ok(Some(rows.iter().flat_map(|&row| std::iter::repeat_n(row, counts[row] as usize)).collect()))
    }

    /// Repeats each row of `data` as often as its count says, and sets the counts to 1. Returns where each new row
    /// came from, if there are counts.
    pub fn spell_out_counts(&self, data: &mut Data) -> Result<Option<Vec<usize>>> {
        let (Some(name), Some(rows)) = (&self.count, self.repeated(data, &Vec::from_iter(0..data.rows()))?)
        else {
            return Ok(None);
        };
        if rows.is_empty() {
            return Err(Error::Data(format!(
                "every count in {} is zero; some must be above it",
                quote(name)
            )));
        }
        data.retain(&rows);
        data.replace(name, Cells::Numbers(vec![1.0; rows.len()]))?;
        Ok(Some(rows))
    }
}
