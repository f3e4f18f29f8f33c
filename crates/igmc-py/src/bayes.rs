//! SGLD and VI on a log density in Python.

use igmc::Result;
use igmc::bayes::{self, LogDensity};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{callback, settings, watched};

/// Python's callbacks take turns at the GIL, so more threads would only queue for it.
pub const ONE_THREAD: Option<usize> = Some(1);

/// Two functions that return a value and a gradient of the right length.
#[derive(FromPyObject)]
struct Density {
    rows: usize,
    likelihood: Py<PyAny>,
    prior: Option<Py<PyAny>>,
}

fn read(answer: Bound<PyAny>, gradient: &mut [f64]) -> PyResult<f64> {
    let (value, slopes): (f64, PyReadonlyArray1<f64>) = answer.extract()?;
    gradient.iter_mut().zip(slopes.as_array()).for_each(|(entry, slope)| *entry = *slope);
    Ok(value)
}

impl LogDensity for Density {
    fn rows(&self) -> usize {
        self.rows
    }

    fn log_likelihood(&self, parameters: &[f64], rows: &[usize], gradient: &mut [f64]) -> Result<f64> {
        callback(|py| {
            let rows = PyArray1::from_iter(py, rows.iter().map(|&row| row as i64));
            read(self.likelihood.bind(py).call1((PyArray1::from_slice(py, parameters), rows))?, gradient)
        })
    }

    fn log_prior(&self, parameters: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let Some(prior) = &self.prior else { return Ok(0.0) };
        callback(|py| read(prior.bind(py).call1((PyArray1::from_slice(py, parameters),))?, gradient))
    }
}

#[pyfunction]
fn sgld<'py>(
    py: Python<'py>,
    density: Density,
    start: Vec<f64>,
    chosen: &str,
) -> PyResult<Bound<'py, PyDict>> {
    let chosen = settings(chosen)?;
    let samples = watched(py, ONE_THREAD, |runner| bayes::sgld(&density, &start, &chosen, runner))?;
    let (fields, known) = (PyDict::new(py), |value: Option<f64>| value.unwrap_or(f64::NAN));
    fields.set_item("mean", samples.mean().into_pyarray(py))?;
    fields.set_item("sd", samples.sd().into_pyarray(py))?;
    fields.set_item("r_hat", samples.r_hat().mapv(known).into_pyarray(py))?;
    fields.set_item("effective_sample_size", samples.effective_sample_size().mapv(known).into_pyarray(py))?;
    fields.set_item("warnings", samples.warnings())?;
    fields.set_item("weights", samples.weights.into_pyarray(py))?;
    fields.set_item("draws", samples.draws.into_pyarray(py))?;
    Ok(fields)
}

#[pyfunction]
fn vi<'py>(py: Python<'py>, density: Density, start: Vec<f64>, chosen: &str) -> PyResult<Bound<'py, PyDict>> {
    let chosen = settings(chosen)?;
    let fit = watched(py, ONE_THREAD, |runner| bayes::vi(&density, &start, &chosen, runner))?;
    let fields = PyDict::new(py);
    fields.set_item("elbo", fit.elbo.value())?;
    fields.set_item("likelihood_cost", fit.elbo.likelihood_cost)?;
    fields.set_item("complexity_cost", fit.elbo.complexity_cost)?;
    fields.set_item("settled", fit.settled)?;
    fields.set_item("warnings", Vec::from_iter(fit.warning()))?;
    fields.set_item("mean", fit.mean.into_pyarray(py))?;
    fields.set_item("sd", fit.sd.into_pyarray(py))?;
    Ok(fields)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sgld, module)?)?;
    module.add_function(wrap_pyfunction!(vi, module)?)
}
