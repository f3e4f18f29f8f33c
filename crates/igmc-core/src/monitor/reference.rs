//! The summary of the training inputs.

use std::borrow::Cow;

use ndarray::{Array2, Axis};

use super::clusters::{Copies, mates_and_correlation};
use super::pairs::{MOST_PAIRED, SIDE};
use super::profile::{hashes, read};
use super::{Pair, Profile, sample};
use crate::encode::Encoder;
use crate::table::{Column, Data, Table};
use crate::{Error, Result, Runner};

/// Quantiles and pairs are taken from at most this many rows, and no test counts more. Between larger samples, a
/// difference too small to matter would raise an alarm.
pub(super) const MOST_ROWS: usize = 20_000;

/// What the training inputs looked like. Images have no columns, so theirs is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reference {
    /// One for each of [`Encoder::columns`].
    pub profiles: Vec<Profile>,
    /// The pairs of columns that are followed.
    pub pairs: Vec<Pair>,
    /// The mean number of other rows in a row's group.
    pub group_mates: f64,
    /// Whether most training rows differed from all others in their even columns, their odd ones, and all of them.
    /// If so, rows of a batch that are equal there are copies, and not independent.
    pub distinct_rows: [bool; 3],
}

/// The input columns of some rows, read as a [`Reference`] reads them.
pub struct Readings<'a> {
    pub(super) columns: Vec<Reading<'a>>,
    /// The hash of each row's group.
    pub(super) groups: Option<Vec<f64>>,
}

pub(super) struct Reading<'a> {
    pub source: Column<'a>,
    pub values: Cow<'a, [f64]>,
    pub cells: Vec<u8>,
    pub sides: Vec<u8>,
}

impl<'a> Readings<'a> {
    /// The table's column for one of the profiles.
    pub fn source(&self, column: usize) -> Column<'a> {
        self.columns[column].source
    }
}

impl Reference {
    /// Summarises `data`, the rows that `encoder` was fitted on, given each row's group if they have any.
    pub fn new(encoder: &Encoder, data: &Data, groups: Option<&[u32]>, runner: &Runner) -> Result<Self> {
        /// Bounds the rows times the pairs of columns that are counted, to a few hundredths of a second.
        const MOST_WORK: usize = 30_000_000;
        let (inputs, sources) = (encoder.columns(), encoder.sources(&data.table)?);
        let pairs = inputs.len().min(MOST_PAIRED).pow(2) / 2;
        let rows = sample(data.rows(), (MOST_WORK / pairs.max(1)).clamp(2000, MOST_ROWS));
        let summarised = runner.map(inputs.len(), |at| {
            let (profile, values) =
                Profile::new(&inputs[at], sources[at], encoder.roles().matching(), &rows, groups)?;
            let values: Vec<f64> = rows.iter().map(|&row| values[row]).collect();
            let sides = profile.sides(&values, &profile.cells(&values));
            Ok((profile, (sides, values)))
        })?;
        let (profiles, (sides, values)): (_, (Vec<_>, Vec<_>)) = summarised.into_iter().unzip();
        let mut copies = Copies::default();
        copies.add(values.iter().map(Vec::as_slice), &Vec::from_iter(0..rows.len()));
        Ok(Self {
            profiles,
            pairs: Pair::choose(&sides, runner)?,
            group_mates: groups
                .map_or(0.0, |groups| mates_and_correlation(&vec![0.0; groups.len()], groups).0),
            distinct_rows: copies.0.map(|copies| copies.mates().is_some_and(|mates| mates < 1.0)),
        })
    }

    /// The few rows of the training table that [`weigh`](Self::weigh) needs.
    pub fn rows_to_weigh(&self, table: &Table) -> Table {
        /// The rows that are predicted in all, which keeps the work small beside a fit.
        const PREDICTIONS: usize = 4096;
        table.select(&sample(table.rows(), (PREDICTIONS / self.profiles.len().max(1)).clamp(32, 256)))
    }

    /// Measures each column's importance. `predict` gives the row × output means of a table.
    pub fn weigh(
        &mut self,
        encoder: &Encoder,
        rows: &Table,
        predict: &dyn Fn(Table) -> Result<Array2<f64>>,
    ) -> Result<()> {
        if self.profiles.is_empty() || self.profiles.len() > MOST_PAIRED {
            return Ok(());
        }
        let count = rows.rows();
        let mut order: Vec<usize> = (0..count).collect();
        rand::seq::SliceRandom::shuffle(&mut order[..], &mut crate::random::stream(0, "importance", 0));
        // One table: the rows as they are, and then once more for each column, with that column shuffled.
        let positions: Vec<usize> =
            encoder.sources(rows)?.iter().map(|source| source.column.position()).collect();
        let column = |column: Column| {
            let mut picks: Vec<usize> = (0..count).cycle().take(count * (positions.len() + 1)).collect();
            if let Some(block) = positions.iter().position(|&position| position == column.position()) {
                picks[count * (block + 1)..][..count].copy_from_slice(&order);
            }
            (column.name().to_owned(), column.cells().select(&picks))
        };
        let origin = crate::table::Origin { lines: Vec::new(), ..rows.origin.clone() };
        let mut means = predict(Table::new(rows.columns().map(column).collect())?.with_origin(origin))?;
        if encoder.classes().is_none() {
            means /= &means.std_axis(Axis(0), 0.0).mapv(|deviation| deviation.max(f64::MIN_POSITIVE));
        }
        let blocks: Vec<_> = means.axis_chunks_iter(Axis(0), count).collect();
        let moved: Vec<f64> = blocks[1..].iter().map(|block| (block - &blocks[0]).pow2().sum()).collect();
        let total = moved.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.profiles
            .iter_mut()
            .zip(moved)
            .for_each(|(profile, moved)| profile.importance = Some(moved / total));
        Ok(())
    }

    /// Reads the inputs of `data`, to be added to a [`Tally`](super::Tally) or explained.
    pub fn read<'a>(&self, encoder: &'a Encoder, data: &'a Data, runner: &Runner) -> Result<Readings<'a>> {
        let (sources, roles) = (encoder.sources(&data.table)?, encoder.roles());
        let columns = runner.map(self.profiles.len(), |at| {
            let (profile, source) = (&self.profiles[at], sources[at]);
            let values = read(source, roles.matching())?;
            let cells = profile.cells(&values);
            Ok(Reading { source: source.column, sides: profile.sides(&values, &cells), values, cells })
        })?;
        let groups = roles.group.as_ref().and_then(|name| data.column(name).ok());
        Ok(Readings { columns, groups: groups.map(|column| hashes(column, roles.matching())) })
    }

    /// Fails if what was read from a file does not fit together, or does not fit `encoder`.
    pub fn check(&self, encoder: &Encoder) -> Result<()> {
        let columns = self.profiles.len();
        let fits =
            |pair: &Pair| pair.counts.len() == SIDE * SIDE && pair.columns.iter().all(|&at| at < columns);
        let sound = self.profiles.iter().all(Profile::is_consistent) && self.pairs.iter().all(fits);
        match sound && columns == encoder.columns().len() {
            true => Ok(()),
            false => Err(Error::Data("the summary of the training data does not fit the inputs".into())),
        }
    }
}
