//! A table that is a folder of parts, as Spark, Hive and pyarrow write it. A subfolder `site=a` gives a column.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::source::Source;
use super::{Batches, Purpose, ReadOptions, Reader};
use crate::table::{Cells, Table, list};
use crate::{Error, Result, Runner};

/// The value in a subfolder's name for rows that have none.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct Parts {
    root: PathBuf,
    paths: Vec<PathBuf>,
    options: ReadOptions,
    purpose: Purpose,
    /// The part being read, and its place among `paths`.
    current: (Reader, usize),
    /// The columns of the first part, in its order.
    names: Vec<String>,
    rows: usize,
}

/// Whether a file within `root` is one of the parts of a table. Other files of text are more likely notes.
pub(crate) fn is_part(root: &Path, path: &Path) -> bool {
    let Ok(within) = path.strip_prefix(root) else { return false };
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has = |kinds: &[&str]| name.split('.').skip(1).any(|kind| kinds.contains(&kind));
    let is_placed = name.starts_with("part") || partitions(within).next().is_some();
    !within
        .iter()
        .any(|step| step.to_string_lossy().starts_with(['.', '_']) && !step.to_string_lossy().contains('='))
        && (has(&["parquet", "pq"])
            || (is_placed && (has(&["csv", "tsv", "json", "jsonl"]) || !name.contains('.'))))
}

/// The names and values in the subfolders of `path`.
fn partitions(path: &Path) -> impl Iterator<Item = (String, String)> {
    path.parent().into_iter().flatten().filter_map(|folder| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decoded(name), if value == NULL { String::new() } else { decoded(value) }))
    })
}

impl Parts {
    /// The table in `root`, if its `files` are parts and none is a picture.
    pub fn open(
        root: &Path,
        files: &[PathBuf],
        options: &ReadOptions,
        purpose: &Purpose,
        runner: &Runner,
    ) -> Result<Option<Self>> {
        // A task that had no rows may leave an empty file.
        let is_filled = |path: &Path| path.metadata().map_or(true, |about| about.len() > 0);
        let paths =
            Vec::from_iter(files.iter().filter(|path| is_part(root, path) && is_filled(path)).cloned());
        if paths.is_empty() || files.iter().any(|path| super::is_picture(path)) {
            return Ok(None);
        }
        let current = (Reader::of(Source::open(&paths[0])?, options, purpose, runner)?, 0);
        let (root, options, purpose) = (root.into(), options.clone(), purpose.clone());
        Ok(Some(Self { root, paths, options, purpose, current, names: Vec::new(), rows: 0 }))
    }

    /// The rows of the current part, with the columns of its subfolders, in the order of the first part's.
    fn completed(&mut self, table: Table) -> Result<Table> {
        let (path, rows, mut origin) = (&self.paths[self.current.1], table.rows(), table.origin.clone());
        let mut columns = table.into_columns();
        for (name, value) in partitions(path.strip_prefix(&self.root).unwrap_or(path)) {
            if columns.iter().all(|column| column.0 != name) {
                columns.push((name, Cells::text(std::iter::repeat_n(value, rows))));
            }
        }
        if self.names.is_empty() {
            self.names = columns.iter().map(|column| column.0.clone()).collect();
        }
        if !columns.iter().map(|column| &column.0).eq(&self.names) {
            columns.sort_by_cached_key(|column| self.names.iter().position(|name| *name == column.0));
        }
        let names = Vec::from_iter(columns.iter().map(|column| column.0.clone()));
        if names != self.names {
            let (path, ours, first, theirs) =
                (path.display(), list(&names), self.paths[0].display(), list(&self.names));
            return Err(Error::Data(format!(
                "{path} has the columns {ours}, but {first} has {theirs}; give every part the same"
            )));
        }
        // What one part's reader decided, the others' mostly repeat.
        origin.notes.retain(|_| self.current.1 == 0);
        origin.file = Some(self.root.display().to_string());
        self.rows += rows;
        Ok(Table::new(columns)?.with_origin(super::origin_from_row(&mut origin, self.rows - rows)))
    }
}

impl Batches for Parts {
    fn next(&mut self, runner: &Runner) -> Result<Option<Table>> {
        loop {
            if let Some(batch) = self.current.0.next_batch(runner)? {
                return self.completed(batch.table).map(Some);
            }
            let Some(path) = self.paths.get(self.current.1 + 1) else { return Ok(None) };
            let reader = Reader::of(Source::open(path)?, &self.options, &self.purpose, runner)?;
            self.current = (reader, self.current.1 + 1);
        }
    }

    fn fraction(&self) -> Option<f64> {
        Some((self.current.1 as f64 + self.current.0.fraction()?) / self.paths.len() as f64)
    }

    fn stored(&self, name: &str) -> Option<&Cells> {
        self.current.0.stored(name)
    }
}
