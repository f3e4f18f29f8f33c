//! Rows with blank inputs, and the same rows with those filled in.

use std::ops::Range;
use std::sync::Arc;

use super::Features;

/// Where one column is in an encoded row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub inputs: Range<usize>,
    /// The inputs that say that it is blank.
    pub cleared: Vec<usize>,
    /// Its place among the codes.
    pub code: Option<usize>,
}

/// Equally likely values for blank columns.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fillings {
    /// A row for each value. Columns that no row has blank mean nothing here.
    pub donors: Features,
    pub places: Vec<Place>,
}

/// For each row, the fillings and which of their columns it lacks. The last rows need no entry if they lack none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Blanks {
    pub rows: Vec<Option<(Arc<Fillings>, Vec<usize>)>>,
}

impl Blanks {
    /// The entries of the given rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        let entry = |&row: &usize| self.rows.get(row).and_then(Option::as_ref);
        let last = rows.iter().rposition(|row| entry(row).is_some());
        Self { rows: rows[..last.map_or(0, |last| last + 1)].iter().map(|row| entry(row).cloned()).collect() }
    }
}

impl Features {
    pub(crate) fn with_blanks(self, blanks: Blanks) -> Self {
        Self { blanks, ..self }
    }

    /// Whether any row has blanks to fill.
    pub(crate) fn has_blanks(&self) -> bool {
        self.blanks.rows.iter().any(Option::is_some)
    }

    /// A row with each of its fillings in turn, if it has blanks.
    pub(crate) fn filled(&self, row: usize) -> Option<Self> {
        let (fillings, lacking) = self.blanks.rows.get(row)?.as_ref()?;
        let (donors, size, coded) = (&fillings.donors, self.shape.size(), self.sparse.columns.len());
        let mut filled = self.select(&vec![row; donors.rows()]).with_blanks(Blanks::default());
        for (donor, inputs) in filled.values.chunks_exact_mut(size).enumerate() {
            for place in lacking.iter().map(|&column| &fillings.places[column]) {
                inputs[place.inputs.clone()].copy_from_slice(&donors.row(donor)[place.inputs.clone()]);
                place.cleared.iter().for_each(|&input| inputs[input] = 0.0);
                if let Some(code) = place.code {
                    filled.sparse.codes[donor * coded + code] = donors.sparse.codes(donor)[code];
                }
            }
        }
        Some(filled)
    }

    /// Overwrites the inputs and codes of `row` with those of one of `others`.
    pub(crate) fn set_row(&mut self, row: usize, others: &Self, other: usize) {
        let (size, coded) = (self.shape.size(), self.sparse.columns.len());
        self.values[row * size..][..size].copy_from_slice(others.row(other));
        self.sparse.codes[row * coded..][..coded].copy_from_slice(others.sparse.codes(other));
    }
}
