//! From a table, or from summary counts, to samples.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Sample;
use super::groups::check_group_count;
use super::sample::Source;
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
        let columns = self.columns(table, by, &mut notes)?;
        let observations = self.read(&columns)?;
        let groups = by.map(|column| column.labels(self.matching()));
        notes.extend(by.zip(groups.as_ref()).and_then(|(column, groups)| respelling_note(column, groups)));
        let group_names = groups.as_ref().map_or_else(|| vec![String::new()], |groups| groups.names.clone());
        check_group_count(group_names.len().max(1))?;

        let (mut members, mut missing) = (vec![Vec::new(); group_names.len()], Vec::new());
        for row in 0..table.rows() {
            match groups.as_ref().map_or(Some(0), |groups| groups.codes[row]) {
                Some(group) if !observations.is_missing(row) => members[group as usize].push(row),
                _ => missing.push(row),
            }
        }
        if missing.len() == table.rows() {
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
                notes.push(format!("left out the group {}, which has only missing values", quote(&name)));
            } else {
                samples.push((name, observations.sample(&names, Source { places: places.clone(), rows })?));
            }
        }
        Ok(Selected { samples, notes })
    }

    fn matching(&self) -> Matching {
        if self.exact_labels { Matching::Exact } else { Matching::Loose }
    }

    fn columns<'a>(
        &self,
        table: &'a Table,
        by: Option<Column<'a>>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Column<'a>>> {
        let is_by = |column: &Column| by.is_some_and(|by| by.position() == column.position());
        if !self.column.is_empty() {
            let named = self.column.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
            if named.iter().any(is_by) {
                return Err(Error::Setting("a column cannot be grouped by itself".into()));
            }
            return Ok(named);
        }
        let candidates: Vec<_> =
            table.columns().filter(|column| !is_by(column) && !column.is_saved_index()).collect();
        match candidates[..] {
            [] => Err(Error::Data("there is no column to estimate from".into())),
            [only] => {
                if table.names().len() > 1 {
                    notes.push(format!("estimating from the column {}", quote(only.name())));
                }
                Ok(candidates)
            }
            _ => {
                let names: Vec<_> = candidates.iter().map(|column| column.name()).collect();
                Err(Error::Setting(format!(
                    "say which column to estimate from with --column: {}",
                    list(&names)
                )))
            }
        }
    }

    fn read<'a>(&self, columns: &[Column<'a>]) -> Result<Observations<'a>> {
        let column = match (columns, &self.positive) {
            (&[column], Some(_)) => column,
            (&[column], None) if column.kind()? == Kind::Text => column,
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
}

/// Summary counts, written `A=120/2400,B=150/2450`. A single pair needs no name.
#[derive(Clone, Debug)]
pub struct Counts(pub Vec<(String, Sample)>);

impl FromStr for Counts {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut groups: Vec<(String, Sample)> = Vec::new();
        for (index, item) in text.split(',').enumerate() {
            let (name, pair) = item.rsplit_once('=').unwrap_or(("", item));
            let name = if name.trim().is_empty() { (index + 1).to_string() } else { name.trim().into() };
            let whole = |text: &str| text.trim().parse().ok();
            let Some((events, trials)) =
                pair.split_once('/').and_then(|(events, trials)| whole(events).zip(whole(trials)))
            else {
                let item = quote(item);
                return Err(Error::Setting(format!(
                    "{item} is not a pair of whole numbers such as A=120/2400"
                )));
            };
            if groups.iter().any(|(known, _)| *known == name) {
                return Err(Error::Setting(format!("two groups are called {}", quote(&name))));
            }
            groups.push((name, Sample::counts(events, trials)?));
            check_group_count(groups.len())?;
        }
        Ok(Self(groups))
    }
}
