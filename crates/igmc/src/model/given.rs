//! Models whose predictions are made elsewhere.

use ndarray::Array2;

use super::Model;
use crate::data::Features;
use crate::encode::{Encoder, Roles};
use crate::imported::Assignment;
use crate::monitor::Reference;
use crate::settings::FitSettings;
use crate::table::{Data, Table};
use crate::{Predictor, Result, Runner};

/// Trains a copy of a learner for each assignment, and keeps so many of the first as its members. It returns, for the
/// rows that are listed last, each copy's outputs in turn, in the order of the encoder's
/// [`output_names`](Encoder::output_names).
pub type Trainer<'a> = &'a (dyn Fn(&Encoder, &[Assignment], usize, &[usize]) -> Result<Array2<f64>> + Sync);

impl Model {
    /// A model of a network that was trained elsewhere, with the summary of its `training` rows that monitoring needs.
    /// `fit` makes its predictor from those rows, which the `encoder` passes on unchanged.
    pub fn of_network(
        encoder: Encoder,
        training: Features,
        settings: &FitSettings,
        runner: &Runner,
        fit: impl FnOnce(Features) -> Result<Predictor>,
    ) -> Result<Self> {
        /// More rows would hardly sharpen the summary.
        const MOST_ROWS: usize = 5_000;
        let (step, width) = (training.rows().div_ceil(MOST_ROWS).max(1), training.shape().size());
        let table = (!training.shape().is_image()).then(|| {
            let value = |(row, input)| f64::from(training.row(row * step)[input]);
            Table::from_matrix(Array2::from_shape_fn((training.rows().div_ceil(step), width), value).view())
        });
        let mut model = Self::around(fit(training)?, encoder, settings.clone());
        if let Some(table) = table {
            model.reference = Some(Reference::new(&model.encoder, &table.into(), None, runner)?);
        }
        Ok(model)
    }

    /// Cross-fits a learner that trains elsewhere. New rows need each member's outputs, in the columns that the
    /// model's [`given`](Roles::given) role names.
    pub fn cross_fit(
        data: Data,
        roles: &Roles,
        train: Trainer,
        settings: &FitSettings,
        runner: &Runner,
    ) -> Result<Self> {
        Self::fit_by(data, roles, settings, runner, &|_| {}, |encoder, dataset, rows| {
            let members = std::sync::OnceLock::new();
            let in_data = |assignments: &[Assignment], count: usize| {
                members.get_or_init(|| count);
                let renumbered = assignments.iter().map(|Assignment { rows: own, seed }| Assignment {
                    rows: own.iter().map(|&row| rows[row]).collect(),
                    seed: *seed,
                });
                train(encoder, &Vec::from_iter(renumbered), count, rows)
            };
            let predictor = Predictor::cross_fit(dataset, &in_data, settings, runner)?;
            let columns = members.get().unwrap_or(&0) * encoder.output_names().len();
            encoder.roles.given = (0..columns).map(|column| format!("(member output {column})")).collect();
            Ok(predictor)
        })
    }
}
