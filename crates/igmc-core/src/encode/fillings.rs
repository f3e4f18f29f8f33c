//! The values that a blank cell might have had, in a column whose blanks were too few in training to learn from.

use std::sync::Arc;

use igmc_nn::random::stream;
use ndarray::ArrayView1;
use rand::seq::SliceRandom;

use super::code::Code;
use super::columns::ColumnsEncoder;
use crate::Result;
use crate::data::{Blanks, Features, Fillings, Place, thinned};
use crate::table::{Column, Spelling};

/// The values that are kept of a column. So many quantiles have 96% of a normal's variance.
pub(super) const FILLINGS: usize = 32;
/// Fewer blanks than this, if they are also under a twentieth of the rows, do not show how wrong a blank row can be.
const ENOUGH_BLANKS: usize = 10;

/// Evenly spaced quantiles of what `code` reads in `column`, or none if the model can learn its blanks.
pub(super) fn plausible(code: &Code, column: Column) -> Result<Vec<f64>> {
    let values = code.read(column, &mut Spelling::default())?;
    let present = Vec::from_iter((0..values.len()).filter(|&row| !values[row].is_nan()));
    let blanks = values.len() - present.len();
    if blanks >= ENOUGH_BLANKS || 20 * blanks >= values.len() || matches!(code, Code::Text { .. }) {
        return Ok(Vec::new());
    }
    let mut sample = Vec::from_iter(thinned(&present, 4096).iter().map(|&row| values[row]));
    sample.sort_unstable_by(f64::total_cmp);
    Ok((0..FILLINGS).map(|rank| sample[(2 * rank + 1) * sample.len() / (2 * FILLINGS)]).collect())
}

impl ColumnsEncoder {
    /// Which of `values`, a list for each of our columns, are blanks to fill, and with what.
    pub(super) fn blanks(&self, rows: usize, values: &[ArrayView1<f64>]) -> Result<Blanks> {
        let plausible =
            |at: usize| self.plausible.get(self.columns[at].position).filter(|all| !all.is_empty());
        let has_blank = |&at: &usize| {
            plausible(at).is_some() && values[at].fold(false, |any, value| any | value.is_nan())
        };
        let gappy = Vec::from_iter((0..self.columns.len()).filter(has_blank));
        if gappy.is_empty() {
            return Ok(Blanks::default());
        }
        let mut donors = vec![vec![f64::NAN; FILLINGS]; self.columns.len()];
        for &at in &gappy {
            // Each column has an order of its own, so that several blanks vary independently.
            let first = self.columns.iter().position(|other| other.position == self.columns[at].position);
            donors[at] = plausible(at).cloned().unwrap_or_default();
            donors[at].shuffle(&mut stream(0, "fillings", first.unwrap_or(0) as u64));
        }
        let donors =
            self.assemble(FILLINGS, &Vec::from_iter(donors.iter().map(ArrayView1::from)), Vec::new())?;
        let fillings = Arc::new(Fillings { donors, places: self.places() });
        let of_row = |row: usize| {
            let lacking = Vec::from_iter(gappy.iter().copied().filter(|&at| values[at][row].is_nan()));
            (!lacking.is_empty()).then(|| (fillings.clone(), lacking))
        };
        let last = (0..rows).rposition(|row| of_row(row).is_some()).unwrap_or(0);
        Ok(Blanks { rows: (0..=last).map(of_row).collect() })
    }

    fn places(&self) -> Vec<Place> {
        let mut coded = 0;
        let places = self.columns.iter().zip(self.slots()).map(|(column, slots)| {
            let code = column.code.levels(&slots.values).map(|_| coded);
            coded += usize::from(code.is_some());
            Place {
                inputs: slots.values,
                cleared: slots.missing.into_iter().chain(slots.alarm).collect(),
                code,
            }
        });
        places.collect()
    }

    /// One scaled value or code a row for each column of the table, to compare rows by.
    pub(super) fn comparable(&self, features: &Features) -> Vec<Vec<f32>> {
        let rows = 0..features.rows();
        let columns =
            self.columns.iter().zip(self.places()).filter_map(|(column, mut place)| match place.code {
                _ if matches!(column.code, Code::Derived { .. }) => None,
                Some(at) => Some(rows.clone().map(|row| features.sparse().codes(row)[at] as f32).collect()),
                None => place.inputs.next().map(|at| rows.clone().map(|row| features.row(row)[at]).collect()),
            });
        columns.collect()
    }

    /// Whether the plausible values that were read from a file are ones that the columns can take.
    pub(super) fn can_fill(&self) -> bool {
        self.columns.iter().all(|column| {
            let values = self.plausible.get(column.position).map_or(&[][..], |values| values);
            let allowed = match &column.code {
                Code::Categories { keys, rare, .. } => 0.0..(keys.len() + rare.len()) as f64,
                _ => f64::MIN..f64::INFINITY,
            };
            [0, FILLINGS].contains(&values.len()) && values.iter().all(|value| allowed.contains(value))
        })
    }
}
