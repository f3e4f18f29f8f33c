//! Predictions for a file of any length, a few thousand rows at a time.

use super::Model;
use crate::data::Features;
use crate::encode::Roles;
use crate::prediction::{ColumnSettings, Prediction, SortKey};
use crate::read::Reader;
use crate::table::{Cells, Data, Spelling, Table};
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
    /// Give only the N rows that are together most worth labelling, or the first N by --sort, with their row numbers
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Order the rows by this, largest first
    #[arg(long, value_enum, value_name = "KEY")]
    pub sort: Option<SortKey>,
    /// Add `decision`: accept the rows whose error rate, or mean absolute error, is at most E at 95% confidence
    #[arg(long, value_name = "E", allow_negative_numbers = true)]
    pub max_error: Option<f64>,
    /// Add `why`: the columns and values that make a row novel
    #[arg(long)]
    pub why: bool,
    /// Give the sum of the target over the rows, with its interval, in place of the rows
    #[arg(long, conflicts_with_all = ["keep", "top", "sort", "quantiles", "above", "per_class", "positive", "max_error", "why"])]
    pub total: bool,
    /// With --total: one sum for each value of this column
    #[arg(long, value_name = "C", requires = "total")]
    pub by: Option<String>,
}

/// Some rows of a file, encoded.
pub(crate) struct Chunk<'a> {
    /// As much as the reader gave at once, and the number of rows before it.
    pub batch: &'a Data,
    pub rows_before: usize,
    /// Which of the batch's rows these are.
    pub rows: &'a [usize],
    pub features: Features,
    /// What copies the batch's columns.
    pub reader: &'a mut Reader,
    /// For work on the chunk, whose progress is already shown.
    pub runner: &'a Runner,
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
        reader: Reader,
        settings: &PredictSettings,
        runner: &Runner,
        note: &dyn Fn(&str),
        emit: &mut dyn FnMut(&Table) -> Result<()>,
    ) -> Result<()> {
        if settings.total {
            return emit(&self.totals(
                reader,
                settings.by.as_deref(),
                settings.columns.level,
                runner,
                note,
            )?);
        }
        let columns = self.column_settings(&settings.columns)?;
        let decider = settings.max_error.map(|error| self.decider(error)).transpose()?;
        decider.iter().flat_map(|decider| &decider.refusal).for_each(|refusal| note(refusal));
        let (key, batch_size) = (
            settings.sort.or(settings.top.map(|_| SortKey::default())),
            settings.top.filter(|_| settings.sort.is_none()),
        );
        let most = batch_size.map(|size| size.max(self.predictor.most_candidates())).or(settings.top);
        let features = batch_size.map(|_| self.encoder.no_rows()).transpose()?;
        let mut ranked = Ranked { most: most.unwrap_or(usize::MAX), features, ..Ranked::default() };
        self.for_each_chunk(
            reader,
            runner,
            note,
            &mut |Chunk { batch, rows_before, rows, features, reader, runner }| {
                let prediction = self.predictor.predict(&features, runner)?;
                let mut results = kept(reader, batch, &settings.keep, rows)?;
                if key.is_some() {
                    let numbers = rows.iter().map(|row| (rows_before + row) as f64);
                    results.insert(0, ("row".into(), Cells::Numbers(numbers.collect())));
                }
                let copied = results.len();
                results.extend(write::cells_of(prediction.columns(
                    self.encoder.output_names(),
                    &columns,
                    runner,
                )?));
                if let Some(decider) = &decider {
                    let words = decider
                        .accepts(&prediction)
                        .into_iter()
                        .map(|yes| if yes { "accept" } else { "defer" });
                    results.push(("decision".into(), Cells::text(words)));
                }
                if settings.why {
                    results.push((
                        "why".into(),
                        Cells::text(self.why(&batch.select(rows), &prediction, runner)?),
                    ));
                }
                let results = Table::new(with_distinct_names(results, copied))?;
                match key {
                    Some(key) => ranked.add(results, features, &prediction, key),
                    None => emit(&results),
                }
            },
        )?;
        ranked.settle();
        if let (Some(size), Some(features), Some(table)) = (batch_size, &ranked.features, &mut ranked.table) {
            table.retain(&self.predictor.to_label(features, size, runner)?);
        }
        ranked.table.map_or(Ok(()), |table| emit(&table))
    }

    /// Passes the rows of `reader` to `each`, a few thousand at a time. A file with no rows makes one empty chunk.
    pub(crate) fn for_each_chunk(
        &self,
        mut reader: Reader,
        runner: &Runner,
        note: &dyn Fn(&str),
        each: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        const STEPS: f64 = 1e6;
        let (job, inner) = (runner.job("predicting", STEPS as u64), runner.silent());
        let (mut rows_before, mut fraction_before, mut spellings) = (0, 0.0, Vec::new());
        while let Some(batch) = reader.next_batch(runner)? {
            batch.notes().for_each(|text| note(text));
            let fraction = reader.fraction().unwrap_or(0.0);
            let steps_a_row = STEPS * (fraction - fraction_before) / batch.rows().max(1) as f64;
            self.encode_in_chunks(&batch, rows_before == 0, &mut spellings, &mut |rows, features| {
                each(Chunk {
                    batch: &batch,
                    rows_before,
                    rows,
                    features,
                    reader: &mut reader,
                    runner: &inner,
                })?;
                job.advance((steps_a_row * rows.len() as f64) as u64)
            })?;
            (rows_before, fraction_before) = (rows_before + batch.rows(), fraction);
        }
        Ok(())
    }

    /// Passes `each` a few thousand rows of `batch` at a time, encoded; and if it is the `first` and has none, none.
    /// `spellings` starts empty, and keeps how each column has been spelled.
    pub(crate) fn encode_in_chunks(
        &self,
        batch: &Data,
        first: bool,
        spellings: &mut Vec<Spelling>,
        each: &mut dyn FnMut(&[usize], Features) -> Result<()>,
    ) -> Result<()> {
        // Enough rows to keep every thread busy, and few enough that neither they nor their results take much room.
        let size = self.encoder.shape().size() + 32 * self.encoder.output_names().len();
        let step = (4_000_000 / size).clamp(64, 16_384);
        // The scale of pixels is judged by all of them. Rows of a table can grow a hundredfold, so they wait.
        let encoded = batch.images.as_ref().map(|_| self.features(batch)).transpose()?;
        for start in (0..batch.rows().max(usize::from(first))).step_by(step) {
            let rows: Vec<_> = (start..batch.rows().min(start + step)).collect();
            let features = match &encoded {
                Some(all) => all.select(&rows),
                None => self.encoder.further_features(&batch.select(&rows), spellings)?,
            };
            each(&rows, features)?;
        }
        Ok(())
    }
}

/// The columns to copy. Image files always come with their names, since their order is ours.
fn kept(reader: &mut Reader, batch: &Data, keep: &[String], rows: &[usize]) -> Result<Vec<(String, Cells)>> {
    let mut columns = Roles::columns(batch, keep)?;
    if batch.images.is_some() {
        columns.splice(0..0, batch.table.columns());
    }
    let mut seen = std::collections::HashSet::new();
    columns.retain(|column| seen.insert(column.name()));
    columns.into_iter().map(|column| Ok((column.name().into(), reader.copy(column, rows)?))).collect()
}

/// Renames those of the first `copied` columns that share a name with another, such as an old `prediction`.
pub(super) fn with_distinct_names(mut columns: Vec<(String, Cells)>, copied: usize) -> Vec<(String, Cells)> {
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
    /// The encoded rows, if a batch is to be picked from them.
    features: Option<Features>,
    /// The first rows set the units in which several targets are added up.
    first: Option<Prediction>,
}

impl Ranked {
    fn add(
        &mut self,
        results: Table,
        features: Features,
        prediction: &Prediction,
        key: SortKey,
    ) -> Result<()> {
        let scores = prediction.scores_beside(self.first.get_or_insert_with(|| prediction.clone()), key)?;
        self.scores.extend(scores.iter().map(|score| score.max(f64::NEG_INFINITY)));
        self.features.iter_mut().for_each(|known| *known = known.followed_by(&features));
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
        self.features.iter_mut().for_each(|features| *features = features.select(&order));
        self.table.iter_mut().for_each(|table| table.retain(&order));
    }
}
