//! From a table to samples.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Sample;
use super::sample::{MOST_ROWS, Source};
use super::variants::check_group_count;
use crate::table::{Column, Decimal, Kind, Labels, Matching, Table, counted, list, quote, respelling_note};
use crate::{Error, Result};

/// Which part of a table to estimate from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// The column to estimate from; repeat it for several [default: the only one]
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub column: Vec<String>,
    /// Estimate once for each value of this column
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub by: Option<String>,
    /// Rows with the same value of this column are not independent, so resample them together
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub cluster: Option<String>,
    /// Compare two columns of the same rows: the second less the first
    #[cfg_attr(feature = "cli", arg(long))]
    pub paired: bool,
    /// Estimate the mean of column A over the mean of column B
    #[cfg_attr(feature = "cli", arg(long, value_name = "A,B", value_delimiter = ','))]
    pub ratio: Vec<String>,
    /// The column that says how many identical observations each row stands for
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub count: Option<String>,
    /// Estimate the share of this label [default: the last of two, or the commonest]
    #[cfg_attr(feature = "cli", arg(long, value_name = "LABEL"))]
    pub positive: Option<String>,
    /// Keep labels and groups apart that differ only in case or spacing, and take `NA` and its like as labels
    #[cfg_attr(feature = "cli", arg(long))]
    pub exact_labels: bool,
}

/// The samples that a [`Selection`] finds.
#[derive(Clone, Debug)]
pub struct Selected {
    /// Each group's name and sample. Without `by` there is one, with no name.
    pub samples: Vec<(String, Sample)>,
    /// What was chosen or left out.
    pub notes: Vec<String>,
}

/// The chosen columns, read.
enum Observations<'a> {
    Numbers(Vec<Cow<'a, [f64]>>),
    Labels(Labels, usize),
}

impl Observations<'_> {
    fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(columns) => columns.iter().any(|column| column[row].is_nan()),
            Self::Labels(labels, _) => labels.codes[row].is_none(),
        }
    }

    fn sample(&self, names: &[String], source: Source) -> Result<Sample> {
        match self {
            Self::Numbers(columns) => {
                let mut values = Vec::with_capacity(source.rows.len() * columns.len());
                source.rows.iter().for_each(|&row| values.extend(columns.iter().map(|column| column[row])));
                Sample::from_source(values, names.to_vec(), Some(source))
            }
            Self::Labels(labels, positive) => {
                let codes: Vec<_> = source.rows.iter().filter_map(|&row| labels.codes[row]).collect();
                Sample::labels(&codes, &labels.names, *positive)
            }
        }
    }
}

impl Selection {
    /// The sample, or each group's. Rows with a missing value are left out, with a note.
    pub fn apply(&self, table: &Table) -> Result<Selected> {
        let mut notes = Vec::new();
        let by = self.by.as_deref().map(|name| table.column(name)).transpose()?;
        let cluster = self.cluster.as_deref().map(|name| table.column(name)).transpose()?;
        let count = self.count.as_deref().map(|name| table.column(name)).transpose()?;
        let columns =
            self.columns(table, &[("--by", by), ("--cluster", cluster), ("--count", count)], &mut notes)?;
        let observations = self.read(&columns)?;
        let mut labels = |column: Column| {
            let labels = column.labels(self.matching());
            notes.extend(respelling_note(column, &labels));
            labels
        };
        let (groups, clusters) = (by.map(&mut labels), cluster.map(&mut labels));
        let counts = count.map(read_counts).transpose()?;
        let is_missing = |row: usize| {
            observations.is_missing(row)
                || clusters.as_ref().is_some_and(|clusters| clusters.codes[row].is_none())
                || counts.as_ref().is_some_and(|counts| counts[row].is_nan())
        };
        let group_names = groups.as_ref().map_or_else(|| vec![String::new()], |groups| groups.names.clone());
        check_group_count(group_names.len().max(1))?;

        let (mut members, mut missing) = (vec![Vec::new(); group_names.len()], Vec::new());
        for row in 0..table.rows() {
            match groups.as_ref().map_or(Some(0), |groups| groups.codes[row]) {
                _ if counts.as_ref().is_some_and(|counts| counts[row] == 0.0) => {}
                Some(group) if !is_missing(row) => members[group as usize].push(row),
                _ => missing.push(row),
            }
        }
        if members.iter().all(Vec::is_empty) {
            let cause = if missing.is_empty() { "" } else { ": every one has a missing value" };
            return Err(Error::Data(format!("there are no rows to estimate from{cause}")));
        }
        if let Some(&first) = missing.first() {
            let (rows, place) = (counted(missing.len(), "row"), table.place(first));
            notes.push(format!("left out {rows} with a missing value, starting at {place}"));
            let group = by.filter(|_| groups.iter().any(|groups| groups.codes[first].is_none()));
            if let Some(name) = group.map(|by| by.text(first)).filter(|name| !name.is_empty()) {
                notes.push(format!("took the group {} as missing; --exact-labels keeps it", quote(&name)));
            }
        }

        let names: Vec<_> = columns.iter().map(|column| column.name().to_owned()).collect();
        let places = Arc::new(Table::default().with_origin(table.origin.clone()));
        let mut samples = Vec::new();
        for (name, rows) in group_names.into_iter().zip(members) {
            if rows.is_empty() {
                notes.push(format!("left out the group {}, which has no complete row", quote(&name)));
                continue;
            }
            let clusters =
                clusters.as_ref().map(|all| rows.iter().filter_map(|&row| all.codes[row]).collect());
            let counts = counts.as_ref().map(|all| rows.iter().map(|&row| all[row] as u64).collect());
            let sample = observations.sample(&names, Source { places: places.clone(), rows })?;
            samples.push((name, self.design(sample, clusters, counts)?));
        }
        Ok(Selected { samples, notes })
    }

    fn design(
        &self,
        mut sample: Sample,
        clusters: Option<Vec<u32>>,
        counts: Option<Vec<u64>>,
    ) -> Result<Sample> {
        if let Some(clusters) = clusters {
            sample = sample.with_clusters(clusters)?;
        }
        if let Some(counts) = counts {
            sample = sample.with_counts(counts)?;
        }
        match (self.paired, self.ratio.is_empty()) {
            (true, _) => sample.paired(),
            (_, false) => sample.ratio(),
            _ => Ok(sample),
        }
    }

    fn matching(&self) -> Matching {
        if self.exact_labels { Matching::Exact } else { Matching::Loose }
    }

    fn columns<'a>(
        &self,
        table: &'a Table,
        roles: &[(&str, Option<Column<'a>>)],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Column<'a>>> {
        let role = |column: &Column| {
            let is_it = |other: Column| other.position() == column.position();
            roles.iter().find(|(_, other)| other.is_some_and(is_it)).map(|(flag, _)| flag)
        };
        if !self.ratio.is_empty() && (self.paired || !self.column.is_empty() || self.positive.is_some()) {
            let message =
                "--ratio names its own columns, and takes none of --column, --paired and --positive";
            return Err(Error::Setting(message.into()));
        }
        let names = if self.ratio.is_empty() { &self.column } else { &self.ratio };
        if !names.is_empty() {
            let named = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
            return match named.iter().find_map(|column| Some((quote(column.name()), role(column)?))) {
                Some((name, flag)) => {
                    Err(Error::Setting(format!("{name} cannot be both estimated and {flag}")))
                }
                None => Ok(named),
            };
        }
        let candidates: Vec<_> =
            table.columns().filter(|column| role(column).is_none() && !column.is_saved_index()).collect();
        match candidates[..] {
            [] => Err(Error::Data("there is no column to estimate from".into())),
            [only] => {
                if table.names().len() > 1 {
                    notes.push(format!("estimating from the column {}", quote(only.name())));
                }
                Ok(candidates)
            }
            [_, _] if self.paired => Ok(candidates),
            _ => {
                let names: Vec<_> = candidates.iter().map(|column| column.name()).collect();
                let which = if self.paired { "two columns to compare" } else { "column to estimate from" };
                Err(Error::Setting(format!("say which {which} with --column: {}", list(&names))))
            }
        }
    }

    fn read<'a>(&self, columns: &[Column<'a>]) -> Result<Observations<'a>> {
        let column = match (columns, &self.positive) {
            (&[column], Some(_)) => column,
            (&[column], None) if column.kind()? == Kind::Text => column,
            (&[first, second], positive)
                if self.paired && (positive.is_some() || first.kind()? == Kind::Text) =>
            {
                return self.read_pair_of_labels([first, second]);
            }
            (_, Some(_)) => return Err(Error::Setting("a positive label needs a single column".into())),
            _ => {
                return Ok(Observations::Numbers(
                    columns.iter().map(|column| column.numbers()).collect::<Result<_>>()?,
                ));
            }
        };
        let labels = column.labels(self.matching());
        let positive = match &self.positive {
            Some(label) => {
                let key = self.matching().key(label, Decimal::Point);
                labels.keys.iter().position(|known| Some(known) == key.as_ref()).ok_or_else(|| {
                    let (column, label, known) = (quote(column.name()), quote(label), list(&labels.names));
                    Error::Data(format!("column {column} has no label {label}; it has {known}"))
                })?
            }
            // In alphabetical order the affirmative comes last: no and yes, false and true, failure and success.
            None if labels.names.len() == 2 => 1,
            None => (0..labels.names.len()).rev().max_by_key(|&label| labels.counts[label]).unwrap_or(0),
        };
        Ok(Observations::Labels(labels, positive))
    }

    /// Two columns as the indicators of one label, which either may lack.
    fn read_pair_of_labels<'a>(&self, columns: [Column<'a>; 2]) -> Result<Observations<'a>> {
        let labels = columns.map(|column| column.labels(self.matching()));
        let mut known: Vec<_> = labels.iter().flat_map(|labels| &labels.keys).collect();
        known.sort_unstable();
        known.dedup();
        let positive = match &self.positive {
            Some(label) => self.matching().key(label, Decimal::Point).filter(|key| known.contains(&key)),
            None => known.last().filter(|_| known.len() == 2).map(|&key| key.clone()),
        };
        let positive = positive.ok_or_else(|| {
            Error::Setting(format!("say which label of the pair to count with --positive: {}", list(&known)))
        })?;
        let indicators = |labels: &Labels| {
            let indicator = |code: u32| f64::from(labels.keys[code as usize] == positive);
            labels.codes.iter().map(|code| code.map_or(f64::NAN, indicator)).collect()
        };
        Ok(Observations::Numbers(labels.iter().map(indicators).collect()))
    }
}

/// Whole numbers from 0, with NaN for missing ones.
fn read_counts(column: Column<'_>) -> Result<Cow<'_, [f64]>> {
    let counts = column.numbers()?;
    let is_wrong = |count: &f64| *count < 0.0 || *count > MOST_ROWS as f64 || count.fract() > 0.0;
    match counts.iter().position(is_wrong) {
        Some(row) => Err(Error::Data(format!(
            "{} is {}; --count needs whole numbers from 0 to 2^50",
            column.place(row),
            counts[row]
        ))),
        None => Ok(counts),
    }
}
