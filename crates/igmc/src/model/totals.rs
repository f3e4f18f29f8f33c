//! Totals of a number over the rows of a file, or over each set of them.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::Model;
use crate::prediction::{Totals, check_level};
use crate::read::Reader;
use crate::table::{Cells, Data, Table};
use crate::{Result, Runner, memory, write};

impl Model {
    /// For each row, a key of its group, if the model was fitted with groups and `data` has that column.
    pub fn groups(&self, data: &Data) -> Option<Vec<u64>> {
        let roles = self.encoder.roles();
        let labels = data.column(roles.group.as_ref()?).ok()?.labels(roles.matching());
        let keys = Vec::from_iter(labels.keys.iter().map(|key| xxh3_64(key.as_bytes())));
        // A row with no group is one of its own.
        Some(
            labels
                .codes
                .iter()
                .zip(0..)
                .map(|(code, row)| code.map_or(row, |code| keys[code as usize]))
                .collect(),
        )
    }

    /// A row for each value of the column `by`, in order of appearance, or else one for all of `reader`.
    pub(super) fn totals(
        &self,
        reader: Reader,
        by: Option<&str>,
        level: f64,
        runner: &Runner,
        note: &dyn Fn(&str),
    ) -> Result<Table> {
        check_level(level)?;
        let targets = self.encoder.targets();
        let mut totals = Vec::from_iter((0..targets.len()).map(|target| Totals::new(target, 0)));
        let (mut numbers, mut names) = (HashMap::new(), Vec::new());
        self.for_each_chunk(reader, runner, note, &mut |chunk| {
            let (data, mut sets) = (chunk.batch.select(chunk.rows), vec![0; chunk.rows.len()]);
            if let Some(by) = by {
                let labels = data.column(by)?.labels(self.encoder.roles().matching());
                for (set, code) in sets.iter_mut().zip(&labels.codes) {
                    let [key, name] =
                        [&labels.keys, &labels.names].map(|all| code.map_or("", |code| &all[code as usize]));
                    *set = *numbers.entry(key.to_owned()).or_insert_with(|| {
                        names.push(name.to_owned());
                        names.len() - 1
                    });
                }
                memory::ensure(names.len() * targets.len() * Totals::BYTES_EACH, "so many totals")?;
            }
            let (prediction, groups) =
                (self.predictor.predict(&chunk.features, chunk.runner)?, self.groups(&data));
            totals
                .iter_mut()
                .try_for_each(|totals| totals.add(&prediction, &sets, groups.as_deref(), chunk.runner))
        })?;
        let columns = Totals::columns(&totals, targets, level)?;
        let columns =
            by.map(|by| (by.to_owned(), Cells::text(&names))).into_iter().chain(write::cells_of(columns));
        Table::new(super::stream::with_distinct_names(columns.collect(), usize::from(by.is_some())))
    }
}
