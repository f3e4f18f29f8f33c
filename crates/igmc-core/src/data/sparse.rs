//! The part of a table that is too wide for dense inputs: every category of a column, and words.

use std::ops::Range;
use std::sync::Arc;

use super::select_rows;

/// The code of a category that training never saw.
pub(crate) const UNSEEN: u32 = u32::MAX;

/// What training saw of a column of categories, or of whole numbers that may be codes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Levels {
    /// The training rows with each code. The last code stands for a missing cell.
    pub counts: Arc<[u32]>,
    /// The dense indicators of the first codes, which are the commoner ones. Whole numbers have none.
    pub indicators: Option<Range<usize>>,
}

impl Levels {
    /// The codes that have no dense indicator of their own.
    pub fn pooled(&self) -> Range<usize> {
        self.indicators.as_ref().map_or(0, Range::len)..self.counts.len() - 1
    }

    /// The chance that a new row has a category that no training row had: the share of those seen once (Good 1953).
    fn unseen_share(&self) -> f64 {
        let singletons = self.counts.iter().filter(|&&count| count == 1).count();
        (singletons + 1) as f64 / f64::from(self.counts.iter().sum::<u32>() + 1)
    }
}

/// One row's words: each one's number in the vocabulary, and its weight.
pub(crate) type Words = Arc<[(u32, f32)]>;

/// Codes and words, row by row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sparse {
    pub columns: Vec<Levels>,
    /// Row × column.
    pub codes: Vec<u32>,
    pub vocabulary: usize,
    /// Empty without a vocabulary.
    pub words: Vec<Words>,
}

impl Sparse {
    pub fn codes(&self, row: usize) -> &[u32] {
        &self.codes[row * self.columns.len()..][..self.columns.len()]
    }

    pub fn words(&self, row: usize) -> &[(u32, f32)] {
        self.words.get(row).map_or(&[], |words| words)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            columns: self.columns.clone(),
            codes: select_rows(&self.codes, self.columns.len(), rows),
            vocabulary: self.vocabulary,
            words: rows.iter().filter_map(|&row| self.words.get(row).cloned()).collect(),
        }
    }

    /// The leverage that a row has through categories which share one dense indicator, where no network can see
    /// how rare each is. A mean of n rows has a leverage of 1/n.
    pub fn pooled_leverage(&self, row: usize) -> f64 {
        let pooled = self.columns.iter().zip(self.codes(row)).filter_map(|(levels, &code)| {
            let count = levels.counts.get(code as usize).copied().unwrap_or(0);
            let is_pooled = code == UNSEEN || levels.pooled().contains(&(code as usize));
            (is_pooled && levels.indicators.is_some()).then(|| f64::from(count + 1).recip())
        });
        pooled.sum()
    }

    /// For each row that has an unseen category, how common that is in the column where it is least so.
    pub fn unseen_shares(&self) -> Vec<(usize, f64)> {
        let mut shares = vec![None; self.columns.len()];
        let rows = self.codes.chunks(self.columns.len().max(1)).enumerate().filter_map(|(row, codes)| {
            let unseen = codes.iter().zip(&self.columns).zip(&mut shares);
            unseen
                .filter(|((code, levels), _)| **code == UNSEEN && levels.indicators.is_some())
                .map(|((_, levels), share)| *share.get_or_insert_with(|| levels.unseen_share()))
                .reduce(f64::min)
                .map(|share| (row, share))
        });
        rows.collect()
    }
}
