//! Entropies, decompositions and the separation of scores.

use igmc::measures::{self, VarianceDecomposition, continuous};
use ndarray::ArrayD;
use numpy::{IntoPyArray, PyArray1, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::call::{callback, direct, guarded, json, watched_unless};
use crate::data::row_major;

/// So many probabilities are split in a few milliseconds.
const FEW_VALUES: usize = 1 << 20;

type Parts<'py> = Vec<Bound<'py, PyArrayDyn<f64>>>;

#[derive(FromPyObject)]
enum Floats<'py> {
    Single(PyReadonlyArrayDyn<'py, f32>),
    Double(PyReadonlyArrayDyn<'py, f64>),
}

fn parts(py: Python<'_>, variance: VarianceDecomposition, more: Vec<ArrayD<f64>>) -> Parts<'_> {
    let VarianceDecomposition { mean, aleatoric_var, epistemic_var, total_var } = variance;
    let all = [mean, aleatoric_var, epistemic_var, total_var].into_iter().chain(more);
    all.map(|part| part.into_pyarray(py)).collect()
}

#[pyfunction]
fn decompose<'py>(
    py: Python<'py>,
    probabilities: Floats<'py>,
    weights: Option<Vec<f64>>,
) -> PyResult<Parts<'py>> {
    let weights = weights.as_deref();
    let split = match &probabilities {
        Floats::Single(all) => {
            let all = all.as_array();
            watched_unless(all.len() <= FEW_VALUES, py, None, |runner| {
                measures::decompose(all, weights, runner)
            })
        }
        Floats::Double(all) => {
            let all = all.as_array();
            watched_unless(all.len() <= FEW_VALUES, py, None, |runner| {
                measures::decompose(all, weights, runner)
            })
        }
    }?;
    Ok(parts(py, split.variance, vec![split.entropy, split.expected_entropy, split.mutual_information]))
}

#[pyfunction]
fn decompose_variance<'py>(
    py: Python<'py>,
    means: PyReadonlyArrayDyn<'py, f64>,
    variances: PyReadonlyArrayDyn<'py, f64>,
    weights: Option<Vec<f64>>,
) -> PyResult<Parts<'py>> {
    let (means, variances) = (means.as_array(), variances.as_array());
    let split =
        py.detach(|| guarded(|| measures::decompose_variance(means, variances, weights.as_deref())))?;
    Ok(parts(py, split, Vec::new()))
}

/// Of each row: the entropy of `p`, or with `q` the cross-entropy or the divergence.
#[pyfunction]
fn discrete_measure<'py>(
    py: Python<'py>,
    p: PyReadonlyArray2<'py, f64>,
    q: Option<PyReadonlyArray2<'py, f64>>,
    divergence: bool,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (p, q) = (p.as_array(), q.as_ref().map(|q| q.as_array()));
    let values = py.detach(|| {
        let (classes, p, q) = (p.ncols(), p.as_standard_layout(), q.as_ref().map(|q| q.as_standard_layout()));
        let (p, q) = (p.as_slice().unwrap_or_default(), q.as_ref().and_then(|q| q.as_slice()));
        guarded(|| match q {
            None => measures::entropy_rows(p, classes),
            Some(q) if divergence => measures::kl_divergence_rows(p, q, classes),
            Some(q) => measures::cross_entropy_rows(p, q, classes),
        })
    })?;
    Ok(values.into_pyarray(py))
}

/// The same of log densities, by quadrature over `points`.
#[pyfunction]
fn continuous_measure(
    p: Py<PyAny>,
    q: Option<Py<PyAny>>,
    divergence: bool,
    points: Vec<f64>,
) -> PyResult<f64> {
    let at = |density: &Py<PyAny>, x: f64| callback(|py| density.bind(py).call1((x,))?.extract::<f64>());
    guarded(|| match &q {
        None => continuous::entropy(&|x| at(&p, x), &points),
        Some(q) if divergence => continuous::kl_divergence(&|x| at(&p, x), &|x| at(q, x), &points),
        Some(q) => continuous::cross_entropy(&|x| at(&p, x), &|x| at(q, x), &points),
    })
}

#[pyfunction]
fn separation(
    py: Python,
    familiar: PyReadonlyArray1<f64>,
    outside: PyReadonlyArray1<f64>,
) -> PyResult<String> {
    let (familiar, outside) = (row_major(&familiar), row_major(&outside));
    direct(py, None, |runner| json(&igmc::metrics::separation(&familiar, &outside, runner)?))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decompose, module)?)?;
    module.add_function(wrap_pyfunction!(decompose_variance, module)?)?;
    module.add_function(wrap_pyfunction!(discrete_measure, module)?)?;
    module.add_function(wrap_pyfunction!(continuous_measure, module)?)?;
    module.add_function(wrap_pyfunction!(separation, module)?)
}
