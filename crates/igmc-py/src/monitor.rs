//! Deferral, reasons, monitoring and updates.

use igmc::monitoring::Monitor;
use pyo3::prelude::*;

use crate::call::{json, settings, watched};
use crate::data::Data;
use crate::model::Model;
use crate::report::{NAME, Page, page};

/// Whether each row is accepted, and why none is if nothing can be promised.
#[pyfunction]
fn decide(
    py: Python,
    model: &Model,
    data: &Data,
    max_error: f64,
    threads: Option<usize>,
) -> PyResult<(Vec<bool>, Option<String>)> {
    watched(py, threads, |runner| {
        let decider = model.0.decider(max_error)?;
        Ok((decider.accepts(&model.0.predict(&data.0, runner)?), decider.refusal))
    })
}

#[pyfunction]
fn why(py: Python, model: &Model, data: &Data, threads: Option<usize>) -> PyResult<Vec<String>> {
    watched(py, threads, |runner| model.0.why(&data.0, &model.0.predict(&data.0, runner)?, runner))
}

/// The summary, and the page if it is to be shown.
#[pyfunction]
fn monitor(
    py: Python,
    model: &Model,
    data: &Data,
    chosen: &str,
    show: bool,
    threads: Option<usize>,
) -> PyResult<(String, Option<Page>)> {
    let chosen = settings(chosen)?;
    watched(py, threads, |runner| {
        let mut monitor = Monitor::new(&model.0, &chosen)?;
        monitor.add(&data.0, runner)?;
        let monitoring = monitor.finish(NAME)?;
        let shown = if show { Some(page(monitoring.report()?, monitoring.charts())) } else { None };
        Ok((json(&monitoring)?, shown))
    })
}

#[pyfunction]
fn update(py: Python, model: &Model, data: &Data, threads: Option<usize>) -> PyResult<Model> {
    watched(py, threads, |runner| model.0.updated(&data.0, runner).map(Model))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decide, module)?)?;
    module.add_function(wrap_pyfunction!(update, module)?)?;
    module.add_function(wrap_pyfunction!(why, module)?)?;
    module.add_function(wrap_pyfunction!(monitor, module)?)
}
