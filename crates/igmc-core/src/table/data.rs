//! What a model is fitted to or asked about.

use super::{Cells, Column, Images, Table};
use crate::{Error, Result};

/// A table or some images, with any labels that came apart from them.
#[derive(Clone, Debug)]
pub struct Data {
    /// The columns. Beside images they only describe them, as a file name does, and there may be none.
    pub table: Table,
    /// The images, if they are the inputs.
    pub images: Option<Images>,
    /// Columns that are never inputs: targets, and perhaps groups or weights.
    pub labels: Option<Table>,
}

impl From<Table> for Data {
    fn from(table: Table) -> Self {
        Self { table, images: None, labels: None }
    }
}

impl From<Images> for Data {
    fn from(images: Images) -> Self {
        Self { table: Table::default(), images: Some(images), labels: None }
    }
}

impl Data {
    /// The same data with a row of `labels` for each of its own.
    pub fn with_labels(self, labels: Table) -> Result<Self> {
        if labels.rows() != self.rows() {
            let (prefix, count, rows) = (labels.origin.prefix(), labels.rows(), self.rows());
            let noun = if self.images.is_some() { "images" } else { "rows" };
            let advice = match labels.origin.unnamed && count == rows + 1 {
                true => "if the first line is a header, make it a word",
                false => "each needs one",
            };
            return Err(Error::Data(format!("{prefix}there are {count} labels for {rows} {noun}; {advice}")));
        }
        Ok(Self { labels: Some(labels), ..self })
    }

    /// The number of rows or images.
    pub fn rows(&self) -> usize {
        self.images.as_ref().map_or(self.table.rows(), Images::rows)
    }

    /// The column called `name`, among the labels or else in the table.
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        let Some(labels) = &self.labels else { return self.table.column(name) };
        match labels.find(name)? {
            Some(column) => Ok(column),
            None if self.images.is_some() => self.table.find(name)?.ok_or_else(|| labels.lacks(&[name])),
            None => self.table.column(name),
        }
    }

    /// Gives that column other cells.
    pub(crate) fn replace(&mut self, name: &str, cells: Cells) -> Result<()> {
        let column = self.column(name)?;
        let (position, is_input) = (column.position(), std::ptr::eq(column.table, &self.table));
        self.labels.as_mut().filter(|_| !is_input).unwrap_or(&mut self.table).replace(position, cells);
        Ok(())
    }

    /// What the readers decided or left out.
    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.table.notes().iter().chain(self.labels.iter().flat_map(Table::notes))
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            table: self.table.select(rows),
            images: self.images.as_ref().map(|images| images.select(rows)),
            labels: self.labels.as_ref().map(|labels| labels.select(rows)),
        }
    }

    /// Keeps only the given rows, without ever holding two copies of a table.
    pub fn retain(&mut self, rows: &[usize]) {
        self.table.retain(rows);
        self.images = self.images.take().map(|images| images.select(rows));
        self.labels.iter_mut().for_each(|labels| labels.retain(rows));
    }
}
