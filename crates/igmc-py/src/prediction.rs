//! Predictions, their columns and their metrics.

use igmc::metrics::Metrics;
use igmc::prediction::{ClassDraws, Column, ColumnValues, Mixture, Samples, Totals};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::call::{choice, guarded, json, pack, settings, unpack, watched, watched_unless};
use crate::data::Truth;

/// The most rows of a table that are done before Ctrl-C or a progress bar could matter.
pub const FEW_ROWS: usize = 512;

/// Numbers, or codes and the texts that they stand for.
#[derive(IntoPyObject)]
pub enum Values<'py> {
    Numbers(Bound<'py, PyArray1<f64>>),
    Labels(Bound<'py, PyArray1<u32>>, Vec<String>),
}

/// Output columns, by name.
pub fn named(py: Python<'_>, columns: Vec<Column>) -> Vec<(String, Values<'_>)> {
    let convert = |Column { name, values }| match values {
        ColumnValues::Numbers(values) => (name, Values::Numbers(values.into_pyarray(py))),
        ColumnValues::Labels { codes, names } => (name, Values::Labels(codes.into_pyarray(py), names)),
    };
    columns.into_iter().map(convert).collect()
}

fn of_numbers<T>(answer: Option<T>) -> igmc::Result<T> {
    answer.ok_or_else(|| igmc::Error::Setting("this is for numbers, but the prediction is of classes".into()))
}

#[pyclass(frozen, module = "igmc._lib")]
pub struct Prediction(pub igmc::prediction::Prediction);

impl Prediction {
    fn checked(prediction: igmc::prediction::Prediction) -> igmc::Result<Self> {
        prediction.check().map(|()| Self(prediction))
    }
}

#[pymethods]
impl Prediction {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| Self::checked(unpack(bytes)?))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        guarded(|| Ok((pack(&self.0)?,)))
    }

    /// From row × draw × class probabilities.
    #[staticmethod]
    fn of_classes(probabilities: PyReadonlyArray3<f64>) -> PyResult<Self> {
        let draws = probabilities.as_array().as_standard_layout().into_owned();
        guarded(|| Self::checked(igmc::prediction::Prediction::new(ClassDraws::equally_weighted(draws))))
    }

    /// From row × target × draw means and variances.
    #[staticmethod]
    fn of_normals(means: PyReadonlyArray3<f64>, variances: PyReadonlyArray3<f64>) -> PyResult<Self> {
        let [means, variances] =
            [means, variances].map(|all| all.as_array().as_standard_layout().into_owned());
        guarded(|| {
            Self::checked(igmc::prediction::Prediction::new(Mixture::equally_weighted(means, variances)))
        })
    }

    /// From row × target × draw observations.
    #[staticmethod]
    fn of_samples(draws: PyReadonlyArray3<f64>) -> PyResult<Self> {
        guarded(|| {
            Self::checked(igmc::prediction::Prediction::new(Samples::new(draws.as_array().to_owned())))
        })
    }

    #[staticmethod]
    fn concatenate(parts: Vec<PyRef<Self>>) -> PyResult<Self> {
        let parts = parts.iter().map(|part| part.0.clone()).collect();
        guarded(|| igmc::prediction::Prediction::concatenate(parts).map(Self))
    }

    fn __len__(&self) -> usize {
        self.0.rows()
    }

    fn select(&self, rows: Vec<usize>) -> PyResult<Self> {
        guarded(|| Ok(Self(self.0.select(&rows))))
    }

    fn mean<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(guarded(|| Ok(self.0.distribution.mean()))?.into_pyarray(py))
    }

    fn variance<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(guarded(|| Ok(self.0.distribution.moments().total()))?.into_pyarray(py))
    }

    /// Draw × row × output.
    fn draws<'py>(&self, py: Python<'py>, count: usize, seed: u64) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let distribution = &self.0.distribution;
        let shape = (count, distribution.rows(), distribution.outputs());
        let draws = watched(py, None, |runner| {
            igmc::memory::ensure(count.saturating_mul(8 * shape.1 * shape.2), "the draws")?;
            let mut draws = ndarray::Array3::zeros(shape);
            for (row, mut slot) in draws.axis_iter_mut(ndarray::Axis(1)).enumerate() {
                runner.check()?;
                slot.assign(&distribution.draws(row, count, seed));
            }
            Ok(draws)
        })?;
        Ok(draws.into_pyarray(py))
    }

    fn quantile<'py>(&self, py: Python<'py>, p: f64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(py.detach(|| guarded(|| of_numbers(self.0.distribution.quantile(p))))?.into_pyarray(py))
    }

    /// `values` are row × target.
    fn cdf<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray2<f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(guarded(|| of_numbers(self.0.distribution.cdf(values.as_array())))?.into_pyarray(py))
    }

    /// Draw × row × target.
    fn sample<'py>(&self, py: Python<'py>, count: usize, seed: u64) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let distribution = &self.0.distribution;
        let work = || {
            igmc::memory::ensure(
                count.saturating_mul(8 * distribution.rows() * distribution.outputs()),
                "the draws",
            )?;
            of_numbers(distribution.sample(count, seed))
        };
        Ok(py.detach(|| guarded(work))?.into_pyarray(py))
    }

    /// `sets` numbers each row's total.
    #[allow(clippy::too_many_arguments)]
    fn totals<'py>(
        &self,
        py: Python<'py>,
        names: Vec<String>,
        sets: Vec<usize>,
        groups: Option<Vec<u64>>,
        level: f64,
        seed: u64,
        threads: Option<usize>,
    ) -> PyResult<Vec<(String, Values<'py>)>> {
        let columns = watched(py, threads, |runner| {
            let count = sets.iter().max().map_or(0, |last| last + 1);
            igmc::memory::ensure(count * names.len() * Totals::BYTES_EACH, "so many totals")?;
            let mut totals = Vec::from_iter((0..names.len()).map(|target| Totals::new(target, seed)));
            totals.iter_mut().try_for_each(|totals| totals.add(&self.0, &sets, groups.as_deref(), runner))?;
            Totals::columns(&totals, &names, level)
        })?;
        Ok(named(py, columns))
    }

    fn columns<'py>(
        &self,
        py: Python<'py>,
        names: Vec<String>,
        chosen: &str,
        threads: Option<usize>,
    ) -> PyResult<Vec<(String, Values<'py>)>> {
        let chosen = settings(chosen)?;
        let work = |runner: &_| self.0.columns(&names, &chosen, runner);
        let columns = watched_unless(self.0.rows() <= FEW_ROWS, py, threads, work)?;
        Ok(named(py, columns))
    }

    fn ranking(&self, key: &str) -> PyResult<Vec<usize>> {
        let key = choice("by", key)?;
        guarded(|| self.0.ranking(key))
    }

    fn strangeness<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.0.strangeness.clone().map(|scores| scores.into_pyarray(py))
    }

    fn metrics(&self, py: Python, truth: Truth, chosen: &str, threads: Option<usize>) -> PyResult<String> {
        let (targets, chosen) = (truth.targets(self.0.distribution.outputs()), settings(chosen)?);
        watched(py, threads, |runner| json(&Metrics::new(&self.0, &targets, &chosen, runner)?))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Prediction>()
}
