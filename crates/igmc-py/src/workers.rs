//! Member training on a Python executor.

use igmc::internal::{Order, Workers};
use igmc::nn::{Examples, Truth};
use igmc::{Error, Job, Result};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyStopIteration;
use pyo3::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::call::{callback, direct, pack, unpack};
use crate::data::row_major;

/// An `igmc._executors.MemberTrainer`.
pub struct Executor(pub Py<PyAny>);

/// Parameters, or the message of a training that diverged, which a search among recipes must be able to tell.
#[derive(FromPyObject, IntoPyObject)]
enum Trained<'py> {
    Parameters(Bound<'py, PyArray1<f32>>),
    Diverged(String),
}

impl Workers for Executor {
    fn train(&self, examples: Examples, order: &Order, job: &Job) -> Result<Vec<f32>> {
        let (labels, values): (&[u32], &[f32]) = match examples.truth {
            Truth::Classes(labels) => (labels, &[]),
            Truth::Values(values) => (&[], values),
        };
        let floats = [examples.inputs, values, examples.weights.unwrap_or_default()];
        let parts = floats.map(bytemuck::cast_slice).into_iter().chain([bytemuck::cast_slice(labels)]);
        let (key, order) = (parts.fold(0, |key, part| xxh3_64_with_seed(part, key)), pack(order)?);
        let task = callback(|py| {
            let trainer = self.0.bind(py);
            if !trainer.call_method1("has", (key,))?.is_truthy()? {
                let [inputs, values, weights] = floats.map(|part| PyArray1::from_slice(py, part));
                trainer.call_method1(
                    "share",
                    (key, (inputs, PyArray1::from_slice(py, labels), values, weights)),
                )?;
            }
            trainer.call_method1("train", (key, order)).map(Bound::unbind)
        })?;
        loop {
            if let Err(stop) = job.advance(0) {
                return callback(|py| task.call_method0(py, "close")).and(Err(stop));
            }
            let answer = callback(|py| {
                let next = task.bind(py).try_iter()?.next().ok_or_else(|| PyStopIteration::new_err(()))??;
                Ok(next.extract::<Option<Trained>>()?.map(|trained| match trained {
                    Trained::Parameters(parameters) => Ok(row_major(&parameters.readonly())),
                    Trained::Diverged(message) => Err(Error::Diverged(message)),
                }))
            })?;
            if let Some(answer) = answer {
                return answer;
            }
        }
    }
}

/// A worker's part. Of `labels` and `values` one is empty, and so are `weights` that are all equal.
#[pyfunction]
fn train_member<'py>(
    py: Python<'py>,
    order: &[u8],
    inputs: PyReadonlyArray1<f32>,
    labels: PyReadonlyArray1<u32>,
    values: PyReadonlyArray1<f32>,
    weights: PyReadonlyArray1<f32>,
) -> PyResult<Trained<'py>> {
    let (labels, weights) = (labels.as_slice()?, weights.as_slice()?);
    let truth = if labels.is_empty() { Truth::Values(values.as_slice()?) } else { Truth::Classes(labels) };
    let examples =
        Examples { inputs: inputs.as_slice()?, truth, weights: (!weights.is_empty()).then_some(weights) };
    let outcome = direct(py, Some(1), |runner| match unpack::<Order>(order)?.fulfil(examples, runner) {
        Err(Error::Diverged(message)) => Ok(Err(message)),
        other => other.map(Ok),
    })?;
    Ok(outcome.map_or_else(Trained::Diverged, |parameters| Trained::Parameters(parameters.into_pyarray(py))))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(train_member, module)?)
}
