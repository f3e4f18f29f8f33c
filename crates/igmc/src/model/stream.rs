//! Predictions for a file of any length, a few thousand rows at a time.

use super::Model;
use crate::encode::Roles;
use crate::prediction::{ColumnSettings, Prediction, SortKey};
use crate::read::Reader;
use crate::table::{Cells, Data, Table};
use crate::{Result, Runner, write};

/// Which rows and columns of predictions to give.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PredictSettings {
    /// Columns of the data to copy to the output
    #[arg(long, value_name = "C,..")]
    pub keep: Vec<String>,
    /// Which columns to compute.
    #[command(flatten)]
    pub columns: ColumnSettings,
    /// Give only the N rows that come first by --sort, with their row numbers
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Order the rows by this, largest first [default with --top: epistemic]
    #[arg(long, value_enum, value_name = "KEY")]
    pub sort: Option<SortKey>,
}

impl Model {
    /// `settings` with the positive class spelled as this model spells it.
    pub(crate) fn column_settings(&self, settings: &ColumnSettings) -> Result<ColumnSettings> {
        let mut settings = settings.clone();
        if let (Some(label), Some(classes)) = (&mut settings.positive, self.encoder.classes()) {
            *label = classes[self.encoder.class_index(label)?].clone();
        }
        Ok(settings)
    }

    /// Predicts every row of `reader`, and passes the results to `emit` in order. Memory does not grow with the
    /// number of rows, unless they are all to be sorted. What the reader decided is passed to `note`.
    pub fn predict_stream(
        &self,
        mut reader: Reader,
        settings: &PredictSettings,
        runner: &Runner,
        note: &dyn Fn(&str),
        emit: &mut dyn FnMut(&Table) -> Result<()>,
    ) -> Result<()> {
        const STEPS: f64 = 1e6;
        let columns = self.column_settings(&settings.columns)?;
        let key = settings.sort.or(settings.top.map(|_| SortKey::default()));
        let mut ranked = Ranked { most: settings.top.unwrap_or(usize::MAX), ..Ranked::default() };
        // Enough rows to keep every thread busy, and few enough that neither they nor their results take much room.
        let size = self.encoder.shape().size() + 32 * self.encoder.output_names().len();
        let step = (4_000_000 / size).clamp(64, 16_384);

        let (job, inner) = (runner.job("predicting", STEPS as u64), runner.silent());
        let (mut rows_before, mut fraction_before, mut spellings) = (0, 0.0, Vec::new());
        while let Some(batch) = reader.next_batch(runner)? {
            batch.notes().for_each(|text| note(text));
            let fraction = reader.fraction().unwrap_or(0.0);
            let steps_a_row = STEPS * (fraction - fraction_before) / batch.rows().max(1) as f64;
            // The scale of pixels is judged by all of them. Rows of a table can grow a hundredfold, so they wait.
            let encoded = batch.images.as_ref().map(|_| self.features(&batch)).transpose()?;
            for start in (0..batch.rows().max(usize::from(rows_before == 0))).step_by(step) {
                let rows: Vec<_> = (start..batch.rows().min(start + step)).collect();
                let features = match &encoded {
                    Some(all) => all.select(&rows),
                    None => self.encoder.further_features(&batch.select(&rows), &mut spellings)?,
                };
                let prediction = self.predictor.predict(&features, &inner)?;
                let mut results = kept(&batch, &settings.keep, &rows)?;
                if key.is_some() {
                    let numbers = rows.iter().map(|row| (rows_before + row) as f64);
                    results.insert(0, ("row".into(), Cells::Numbers(numbers.collect())));
                }
                let copied = results.len();
                results.extend(write::cells_of(prediction.columns(
                    self.encoder.output_names(),
                    &columns,
                    &inner,
                )?));
                let results = Table::new(with_distinct_names(results, copied))?;
                match key {
                    Some(key) => ranked.add(results, &prediction, key)?,
                    None => emit(&results)?,
                }
                job.advance((steps_a_row * rows.len() as f64) as u64)?;
            }
            (rows_before, fraction_before) = (rows_before + batch.rows(), fraction);
        }
        drop(job);
        ranked.settle();
        ranked.table.map_or(Ok(()), |table| emit(&table))
    }
}

/// The columns to copy. Image files always come with their names, since their order is ours.
fn kept(batch: &Data, keep: &[String], rows: &[usize]) -> Result<Vec<(String, Cells)>> {
    let mut columns = Roles::columns(batch, keep)?;
    if batch.images.is_some() {
        columns.splice(0..0, batch.table.columns());
    }
    let mut seen = std::collections::HashSet::new();
    columns.retain(|column| seen.insert(column.name()));
    Ok(columns.iter().map(|column| (column.name().into(), column.cells().select(rows))).collect())
}

/// Renames those of the first `copied` columns that share a name with another, such as an old `prediction`.
fn with_distinct_names(mut columns: Vec<(String, Cells)>, copied: usize) -> Vec<(String, Cells)> {
    for at in (0..copied).rev() {
        while columns.iter().filter(|(name, _)| *name == columns[at].0).count() > 1 {
            columns[at].0.insert_str(0, "input_");
        }
    }
    columns
}

/// The rows with the largest scores so far.
#[derive(Default)]
struct Ranked {
    most: usize,
    table: Option<Table>,
    scores: Vec<f64>,
    /// The first rows set the units in which several targets are added up.
    first: Option<Prediction>,
}

impl Ranked {
    fn add(&mut self, results: Table, prediction: &Prediction, key: SortKey) -> Result<()> {
        let scores = prediction.scores_beside(self.first.get_or_insert_with(|| prediction.clone()), key)?;
        self.scores.extend(scores.iter().map(|score| score.max(f64::NEG_INFINITY)));
        match &mut self.table {
            Some(table) => {
                crate::memory::ensure(table.bytes(), "sorting every row; --top needs less")?;
                table.append(results)?;
            }
            None => self.table = Some(results),
        }
        if self.scores.len() / 2 > self.most {
            self.settle();
        }
        Ok(())
    }

    /// Sorts the rows and keeps the best. Ties stay in their order.
    fn settle(&mut self) {
        let mut order: Vec<_> = (0..self.scores.len()).collect();
        order.sort_by(|&a, &b| self.scores[b].total_cmp(&self.scores[a]));
        order.truncate(self.most);
        self.scores = order.iter().map(|&row| self.scores[row]).collect();
        self.table.iter_mut().for_each(|table| table.retain(&order));
    }
}
