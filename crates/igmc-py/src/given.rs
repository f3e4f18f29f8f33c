//! Models whose predictions are made in Python.

use igmc::data::{Dataset, Features, Targets};
use igmc::encode::{Encoder, Task};
use igmc::imported::Assignment;
use igmc::prediction::RawOutputs;
use igmc::settings::FitSettings;
use igmc::table::Table;
use igmc::{Predictor, Result, Shape};
use ndarray::{Array2, ArrayView2, Axis};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;

use crate::call::{callback, direct, guarded, settings, watched};
use crate::data::Truth;
use crate::model::{Model, features};

type Column<'py> = Bound<'py, PyArray1<f64>>;

/// What `train(outputs, assignments, members, rows)` returns. It takes the names of the outputs, and (rows, seed) pairs.
pub fn trained(
    train: &Py<PyAny>,
    encoder: &Encoder,
    assignments: &[Assignment],
    members: usize,
    rows: &[usize],
) -> Result<Array2<f64>> {
    callback(|py| {
        let assignments =
            Vec::from_iter(assignments.iter().map(|one| (PyArray1::from_slice(py, &one.rows), one.seed)));
        let said = train.bind(py).call1((
            encoder.output_names(),
            assignments,
            members,
            PyArray1::from_slice(py, rows),
        ))?;
        Ok(said.extract::<PyReadonlyArray2<f64>>()?.as_array().to_owned())
    })
}

/// Rows whose first `width` columns are inputs, and whose others are given.
fn parted(rows: ArrayView2<f64>, width: usize) -> Result<Features> {
    let (inputs, given) = rows.split_at(Axis(1), width.min(rows.ncols()));
    Features::new(Shape::flat(width), inputs.iter().map(|&value| value as f32).collect())?
        .with_given(given.to_owned())
}

/// A model around a network that runs in PyTorch. Each row has `width` inputs, and then what the network says of it.
#[pyfunction]
fn around_network(
    py: Python,
    names: Vec<String>,
    width: usize,
    training: PyReadonlyArray2<f64>,
    held_out: Option<(PyReadonlyArray2<f64>, Truth)>,
    chosen: &str,
    threads: Option<usize>,
) -> PyResult<Model> {
    let (chosen, outputs): (FitSettings, _) = (settings(chosen)?, names.len());
    let training = guarded(|| parted(training.as_array(), width))?;
    let dataset = |(rows, truth): (PyReadonlyArray2<f64>, Truth)| {
        Ok(Dataset::new(parted(rows.as_array(), width)?, truth.targets(outputs)))
    };
    let held_out = guarded(|| held_out.map(dataset).transpose())?;
    watched(py, threads, |runner| {
        let numbers = held_out.as_ref().is_some_and(|data| matches!(data.targets, Targets::Values { .. }));
        let task = if numbers { Task::Regression } else { Task::Classification };
        let mut encoder = Encoder::unscaled(training.shape(), task, names);
        let given = held_out.as_ref().map_or(&training, |data| &data.features).given().ncols();
        encoder.roles.given = (width..width + given).map(Table::default_name).collect();
        let fit = |training| Predictor::of_running_network(training, held_out, outputs, &chosen, runner);
        igmc::Model::of_network(encoder, training, &chosen, runner, fit).map(Model)
    })
}

/// The epistemic share and the strangeness that an imported classifier has at `rows`, before its calibration.
#[pyfunction]
fn raw_doubt<'py>(
    py: Python<'py>,
    model: &Model,
    rows: PyReadonlyArray4<f32>,
    threads: Option<usize>,
) -> PyResult<(Column<'py>, Column<'py>)> {
    let rows = guarded(|| features(&rows))?;
    let raw = direct(py, threads, |runner| model.0.predictor().raw(&rows, runner))?;
    let share = if let RawOutputs::Classes(own) = &raw.outputs { own.epistemic_share() } else { None };
    Ok((share.unwrap_or_default().into_pyarray(py), raw.strangeness.unwrap_or_default().into_pyarray(py)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(around_network, module)?)?;
    module.add_function(wrap_pyfunction!(raw_doubt, module)?)
}
