//! Labels that come in a file of their own.

use std::collections::HashMap;
use std::path::Path;

use super::ReadOptions;
use crate::table::{Column, Data, Table, quote};
use crate::{Error, Result, Runner};

/// Gives `data` the labels in `path`: matched by file name for image files, and otherwise in order.
pub(super) fn attach(data: Data, path: &Path, options: &ReadOptions, runner: &Runner) -> Result<Data> {
    let options = ReadOptions {
        encoding: options.encoding.clone(),
        decimal: options.decimal,
        dates: options.dates,
        ..Default::default()
    };
    let mut labels = super::table(path, &options, runner)?;
    // A bare list of words loses its first to the header.
    if !labels.origin.unnamed
        && labels.rows() + 1 == data.rows()
        && path.is_file()
        && first_name_recurs(&labels)
    {
        labels = super::table(path, &ReadOptions { header: Some(0), ..options }, runner)?;
    }
    if data.images.is_some()
        && let Some(files) = data.table.find(super::pictures::FILE)?
    {
        labels = by_file_name(labels, files)?;
    } else if labels.rows() == data.rows() {
        labels = without_keys(labels, &data.table)?;
    }
    if labels.origin.unnamed {
        let (origin, single) =
            (crate::table::Origin { notes: Vec::new(), ..labels.origin.clone() }, labels.names().len() == 1);
        let name = |position| if single { super::pictures::LABEL.into() } else { format!("y{position}") };
        let columns = labels.into_columns().into_iter().enumerate().map(|(at, (_, cells))| (name(at), cells));
        labels = Table::new(columns.collect())?.with_origin(origin);
    }
    data.with_labels(labels)
}

/// The labels without the columns, such as `id`, that they share with `table`. Those must agree row by row.
fn without_keys(labels: Table, table: &Table) -> Result<Table> {
    if labels.origin.unnamed || labels.names().len() == 1 {
        return Ok(labels);
    }
    let mut keys = Vec::new();
    for key in labels.columns() {
        let Some(other) = table.find(key.name())? else { continue };
        if let Some(row) = (0..labels.rows()).find(|&row| key.text(row) != other.text(row)) {
            let (place, ours, theirs) = (key.place(row), quote(&key.text(row)), quote(&other.text(row)));
            return Err(Error::Data(format!(
                "{place}: {ours} is {theirs} in the data; put the rows in the same order"
            )));
        }
        keys.push(key.position());
    }
    Ok(labels.without(&keys))
}

fn first_name_recurs(labels: &Table) -> bool {
    labels.columns().any(|column| (0..labels.rows()).any(|row| column.text(row) == column.name()))
}

/// The row of `labels` for each of the files, without the column that names them.
fn by_file_name(labels: Table, files: Column) -> Result<Table> {
    let rows = 0..files.cells().len();
    let find = |column: Column| -> Vec<Option<usize>> {
        let known: HashMap<_, _> =
            (0..labels.rows()).map(|row| (column.text(row).replace('\\', "/"), row)).collect();
        let row_of = |file: &str| {
            let (name, stem) =
                (Path::new(file).file_name()?.to_str()?, Path::new(file).file_stem()?.to_str()?);
            [file, name, stem].iter().find_map(|spelling| known.get(*spelling).copied())
        };
        rows.clone().map(|row| row_of(&files.text(row))).collect()
    };
    let matches = labels.columns().map(|column| (column.position(), find(column)));
    let best = matches.min_by_key(|(_, found)| found.iter().filter(|row| row.is_none()).count());
    let (position, found) = best.unwrap_or_default();
    if let Some(lost) = found.iter().position(Option::is_none) {
        let (table, file) = (labels.origin.file.as_deref().unwrap_or("the labels"), quote(&files.text(lost)));
        return Err(Error::Data(format!(
            "{table} does not list {file}; it needs a column with each image's file name"
        )));
    }
    Ok(labels.select(&found.into_iter().flatten().collect::<Vec<_>>()).without(&[position]))
}
