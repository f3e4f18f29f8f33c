//! Single rows in a report, each with what finds it again.

use super::{Evaluation, written_target};
use crate::plot::Raster;
use crate::prediction::{ColumnSettings, ColumnValues};
use crate::report::{Body, Thumbnail, clipped};
use crate::table::Column;
use crate::write::readable;
use crate::{Result, Runner};

const MOST_INPUTS: usize = 5;

/// A heading, and a cell for each row.
type Cells = (String, Vec<String>);

impl Evaluation<'_> {
    /// The given scored rows, as thumbnails or as a table. It says why they are `novel`, or else gives some inputs.
    pub(super) fn examples(&self, rows: &[usize], novel: bool, runner: &Runner) -> Result<Body> {
        let sources: Vec<usize> = rows.iter().map(|&row| self.rows[row]).collect();
        let answers = self.answers(rows, runner)?;
        if let Some(pictures) = self.pictures {
            let thumbnail = |(index, &row): (usize, &usize)| {
                let url = Raster::of_image(pictures.shape(), &pictures.image(row)).data_url()?;
                let facts = answers.iter().map(|(name, cells)| (name.clone(), cells[index].clone()));
                Ok(Thumbnail { url, title: format!("Row {row}"), facts: facts.collect() })
            };
            return sources.iter().enumerate().map(thumbnail).collect::<Result<_>>().map(Body::Thumbnails);
        }
        let each = |text: &dyn Fn(usize) -> String| sources.iter().map(|&row| text(row)).collect::<Vec<_>>();
        let mut columns: Vec<Cells> = vec![("row".into(), each(&|row| row.to_string()))];
        let lines: Option<Vec<String>> =
            sources.iter().map(|&row| Some(self.data.table.line(row)?.to_string())).collect();
        columns.extend(lines.map(|lines| ("line".into(), lines)));
        if novel && self.model.reference("").is_ok() {
            columns.push(("why".into(), self.model.reasons(&self.data.select(&sources), &|_| true, runner)?));
            columns.extend(answers);
        } else {
            let cells =
                |column: Column| (clipped(column.name(), 30), each(&|row| clipped(&column.text(row), 30)));
            columns.extend(answers.into_iter().chain(self.leading_inputs().map(cells)));
        }
        let line = |index: usize| columns.iter().map(|(_, cells)| cells[index].clone()).collect();
        let rows = (0..rows.len()).map(line).collect();
        Ok(Body::Table { headings: columns.into_iter().map(|(heading, _)| heading).collect(), rows })
    }

    /// The truth of the given scored rows, and what the model says of its first target.
    fn answers(&self, rows: &[usize], runner: &Runner) -> Result<Vec<Cells>> {
        let encoder = self.model.encoder();
        let settings = ColumnSettings { level: self.metrics.level, ..Default::default() };
        let columns = self.prediction.select(rows).columns(encoder.output_names(), &settings, runner)?;
        let suffix =
            if encoder.targets().len() > 1 { format!("_{}", encoder.targets()[0]) } else { String::new() };
        let certainty: &[&str] =
            if self.is_classification() { &["probability"] } else { &["lower", "upper"] };
        let wanted = ["prediction"].iter().chain(certainty).map(|name| format!("{name}{suffix}"));
        let shown = wanted
            .chain(["novelty".into()])
            .filter_map(|name| columns.iter().find(|column| column.name == name));
        let shown = shown.map(|column| {
            let cells = match &column.values {
                ColumnValues::Numbers(values) => values.iter().copied().map(readable).collect(),
                ColumnValues::Labels { codes, names } => {
                    codes.iter().map(|&code| clipped(&names[code as usize], 40)).collect()
                }
            };
            (clipped(&column.name, 40), cells)
        });
        let truth = rows.iter().map(|&row| written_target(self.model, self.data, self.rows[row])).collect();
        Ok([("truth".into(), truth)].into_iter().chain(shown).collect())
    }

    /// The inputs that matter most. No other column is shown: one that was left out may be a name or an address.
    fn leading_inputs(&self) -> impl Iterator<Item = Column<'_>> {
        let profiles = self.model.reference("").map_or(&[][..], |reference| &reference.profiles);
        let importance = |at: usize| profiles.get(at).and_then(|profile| profile.importance).unwrap_or(0.0);
        let mut inputs: Vec<_> = self.model.encoder().columns().into_iter().enumerate().collect();
        inputs.sort_by(|left, right| importance(right.0).total_cmp(&importance(left.0)));
        inputs.into_iter().filter_map(|(_, input)| self.data.table.column(&input.name).ok()).take(MOST_INPUTS)
    }
}
