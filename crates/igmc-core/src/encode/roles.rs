//! What each column is for.

use serde::{Deserialize, Serialize};

use crate::data::Dependence;
use crate::table::{Column, Data, Kind, Matching, counted, list, quote};
use crate::{Error, Result};

/// What kind of thing is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Numbers
    Regression,
    /// Classes
    Classification,
}

/// What each column is for. Those with no role are inputs, unless they look like identifiers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", command(about = None, long_about = None))]
pub struct Roles {
    /// The column to predict, or several columns of numbers
    #[cfg_attr(feature = "cli", arg(long, value_name = "C,.."))]
    pub target: Vec<String>,
    /// Whether to predict numbers or classes [default: chosen from the target]
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub task: Option<Task>,
    /// Another model's predictions of these rows, which it was not trained on: a column for each target or class, or
    /// one for the second of two classes. They are calibrated, and nothing is trained
    #[cfg_attr(feature = "cli", arg(long, value_name = "C,.."))]
    pub given: Vec<String>,
    /// The classes, in the order of the `--given` columns [default: from the columns' names, or else sorted]
    #[cfg_attr(feature = "cli", arg(long, value_name = "A,B,..", value_delimiter = ',', requires = "given"))]
    pub classes: Vec<String>,
    /// Columns that are not inputs
    #[cfg_attr(feature = "cli", arg(long, value_name = "C,.."))]
    pub ignore: Vec<String>,
    /// Columns to use as numbers, even if they look like identifiers
    #[cfg_attr(feature = "cli", arg(long, value_name = "C,.."))]
    pub numeric: Vec<String>,
    /// Columns to use as categories, even if they hold numbers
    #[cfg_attr(feature = "cli", arg(long, value_name = "C,.."))]
    pub categorical: Vec<String>,
    /// Columns to use as free text, even if their words seem to say nothing of the target
    #[cfg_attr(feature = "cli", arg(long, value_name = "C,.."))]
    pub text: Vec<String>,
    /// The column that says which rows belong together; no internal split separates them
    #[cfg_attr(feature = "cli", arg(long, value_name = "C", conflicts_with = "time"))]
    pub group: Option<String>,
    /// The column that puts the rows in order; internal splits predict later rows from earlier ones
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub time: Option<String>,
    /// The column that says how much each row matters beside the others
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub weight: Option<String>,
    /// The column that says how many observations each row stands for
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub count: Option<String>,
    /// More values that mean "no data". `none` keeps codes such as -999 as numbers
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "V,..", value_delimiter = ',', allow_hyphen_values = true)
    )]
    pub missing: Vec<String>,
    /// Keep labels apart that differ only in case or spacing, and take `NA` and its like as labels
    #[cfg_attr(feature = "cli", arg(long))]
    pub exact_labels: bool,
}

impl Roles {
    /// The columns that `names` mean. A name that no column has may be several, joined by commas.
    pub fn columns<'a>(data: &'a Data, names: &[String]) -> Result<Vec<Column<'a>>> {
        let mut columns = Vec::new();
        for name in names {
            match data.column(name) {
                Ok(column) => columns.push(column),
                Err(error) if !name.contains(',') => return Err(error),
                Err(_) => {
                    for part in name.split(',') {
                        columns.push(data.column(part)?);
                    }
                }
            }
        }
        Ok(columns)
    }

    /// The same roles with each name checked and spelled as `data` spells it, and with the target filled in.
    pub(super) fn resolve(&self, data: &Data) -> Result<Self> {
        let several = |names| -> Result<Vec<String>> {
            Ok(Self::columns(data, names)?.iter().map(|column| column.name().into()).collect())
        };
        let one = |name: &Option<String>| -> Result<Option<String>> {
            name.as_ref().map(|name| Ok(data.column(name)?.name().into())).transpose()
        };
        if data.images.is_some() && data.labels.is_none() && data.table.names().len() < 2 {
            let advice = "pass --labels FILE, or put them in a subfolder for each class";
            return Err(Error::Setting(format!("the images have no labels; {advice}")));
        }
        let mut roles = Self {
            target: several(&self.target)?,
            given: several(&self.given)?,
            classes: self.classes.clone(),
            ignore: several(&self.ignore)?,
            numeric: several(&self.numeric)?,
            categorical: several(&self.categorical)?,
            text: several(&self.text)?,
            group: one(&self.group)?,
            time: one(&self.time)?,
            weight: one(&self.weight)?,
            count: one(&self.count)?,
            missing: self.missing.clone(),
            ..*self
        };
        if roles.group.is_some() && roles.time.is_some() {
            return Err(Error::Setting("rows can come in groups or in order of time, not both".into()));
        }
        if roles.target.is_empty() {
            let labels = data.labels.iter().flat_map(|labels| labels.names());
            roles.target =
                labels.filter(|name| !roles.governing().any(|taken| taken == *name)).cloned().collect();
            roles.target.retain(|name| !roles.ignore.contains(name));
        }
        if roles.target.is_empty() {
            let columns = list(data.table.names());
            return Err(Error::Setting(format!(
                "say what to predict with --target; the columns are {columns}"
            )));
        }
        let exclusive: Vec<_> = roles.target.iter().chain(roles.governing()).collect();
        if let Some((_, name)) =
            exclusive.iter().enumerate().find(|(at, name)| exclusive[..*at].contains(name))
        {
            let fault = match roles.governing().any(|taken| taken == *name) {
                true => "can be only one of target, group, time, weight and count",
                false => "is named twice as a target; name it once",
            };
            return Err(Error::Setting(format!("{} {fault}", quote(name))));
        }
        Ok(roles)
    }

    pub(super) fn governing(&self) -> impl Iterator<Item = &String> {
        [&self.group, &self.time, &self.weight, &self.count].into_iter().flatten()
    }

    /// When two labels are the same.
    pub fn matching(&self) -> Matching {
        if self.exact_labels { Matching::Exact } else { Matching::Loose }
    }

    /// The rows of positive weight, unless that is all of them.
    pub(super) fn weighted_rows(&self, data: &Data, notes: &mut Vec<String>) -> Result<Option<Vec<usize>>> {
        let Some(name) = &self.weight else { return Ok(None) };
        let column = data.column(name)?;
        let weights = column.numbers()?;
        if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
            let (place, weight) = (column.place(row), weights[row]);
            return Err(Error::Data(format!("{place}: a weight must be 0 or more, not {weight}")));
        }
        let rows: Vec<_> = (0..weights.len()).filter(|&row| weights[row] != 0.0).collect();
        if rows.is_empty() {
            return Err(Error::Data(format!(
                "every weight in {} is zero; some must be above it",
                quote(name)
            )));
        }
        if rows.len() == weights.len() {
            return Ok(None);
        }
        notes.push(format!("left out {} of weight 0", counted(weights.len() - rows.len(), "row")));
        Ok(Some(rows))
    }

    /// The weights of the given rows, scaled to a mean of 1.
    pub(super) fn weights(&self, data: &Data, rows: &[usize]) -> Result<Option<Vec<f32>>> {
        let Some(name) = &self.weight else { return Ok(None) };
        let column = data.column(name)?;
        let weights = column.numbers()?;
        let weights =
            present(column, rows, "weight", |row| Some(weights[row]).filter(|weight| !weight.is_nan()))?;
        let mean: f64 = weights.iter().map(|weight| weight / weights.len() as f64).sum();
        let differ = weights.iter().any(|&weight| weight != weights[0]);
        Ok(differ
            .then(|| weights.iter().map(|weight| ((weight / mean) as f32).max(f32::MIN_POSITIVE)).collect()))
    }

    /// The groups or the times of the given rows.
    pub(super) fn dependence(&self, data: &Data, rows: &[usize]) -> Result<Dependence> {
        if let Some(name) = &self.group {
            let column = data.column(name)?;
            let codes = column.labels(self.matching()).codes;
            let groups = present(column, rows, "group", |row| codes[row])?;
            // Numbered by first appearance, so that rows that were left out leave no gaps.
            let mut numbers = std::collections::HashMap::new();
            let number = |group| {
                let next = numbers.len() as u32;
                *numbers.entry(group).or_insert(next)
            };
            return Ok(Dependence::Groups(groups.into_iter().map(number).collect()));
        }
        let Some(name) = &self.time else { return Ok(Dependence::None) };
        let column = data.column(name)?;
        let times = if column.kind()? == Kind::Date { column.dates()? } else { column.numbers()? };
        present(column, rows, "time", |row| Some(times[row]).filter(|time| !time.is_nan()))
            .map(Dependence::Time)
    }
}

/// A value for each of the rows, none of which may lack one.
fn present<T>(
    column: Column,
    rows: &[usize],
    role: &str,
    value: impl Fn(usize) -> Option<T>,
) -> Result<Vec<T>> {
    let missing =
        |row| Error::Data(format!("{}: the {role} is missing; every row needs one", column.place(row)));
    rows.iter().map(|&row| value(row).ok_or_else(|| missing(row))).collect()
}
