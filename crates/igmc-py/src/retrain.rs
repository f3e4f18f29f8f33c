//! Algorithm 2 on a learner in Python or on our own, and the audit.

use std::path::PathBuf;

use igmc::checkpoint;
use igmc::data::Targets;
use igmc::model::Retraining;
use igmc::retrain::{self, Forecast, Learner, Lesson, Outputs};
use igmc::{Result, Runner};
use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray3, PyReadonlyArray2, PyReadonlyArray3, ToPyArray};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::bayes::ONE_THREAD;
use crate::call::{callback, choice, direct, guarded, json, pack, settings, unpack, watched};
use crate::data::Data;
use crate::figure::Figure;
use crate::model::Model;
use crate::prediction::{Prediction, Values, named};

/// An `igmc._retrain._Learner`.
#[derive(FromPyObject)]
struct OwnLearner {
    queries: usize,
    outputs: usize,
    is_classifier: bool,
    train: Py<PyAny>,
}

#[derive(FromPyObject)]
enum Answer<'py> {
    Classes(PyReadonlyArray2<'py, f64>),
    Draws(PyReadonlyArray3<'py, f64>),
    Normal(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>),
}

impl Learner for OwnLearner {
    fn queries(&self) -> usize {
        self.queries
    }

    fn outputs(&self) -> Outputs {
        if self.is_classifier { Outputs::Classes(self.outputs) } else { Outputs::Numbers(self.outputs) }
    }

    fn train(&self, lesson: &Lesson, _: &Runner) -> Result<Forecast> {
        callback(|py| {
            let added = PyArray1::from_iter(py, lesson.added.iter().map(|&query| query as i64));
            let targets = match &lesson.targets {
                Targets::Classes { labels, .. } => labels.to_pyarray(py).into_any(),
                Targets::Values { values, .. } => values.to_pyarray(py).into_any(),
            };
            let answer = self.train.bind(py).call1((
                added,
                targets,
                lesson.asked.start,
                lesson.asked.end,
                lesson.seed,
            ))?;
            let owned = |table: PyReadonlyArray2<f64>| -> Array2<f64> {
                table.as_array().as_standard_layout().into_owned()
            };
            Ok(match answer.extract()? {
                Answer::Classes(probabilities) => Forecast::Classes(owned(probabilities)),
                Answer::Draws(draws) => Forecast::Draws(draws.as_array().as_standard_layout().into_owned()),
                Answer::Normal(mean, variance) => {
                    Forecast::Normal { mean: owned(mean), variance: owned(variance) }
                }
            })
        })
    }
}

/// The numbered chains of a run.
#[pyclass(frozen, module = "igmc._lib")]
struct Run(retrain::Run);

#[pymethods]
impl Run {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| unpack(bytes).map(Self))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        guarded(|| Ok((pack(&self.0)?,)))
    }

    #[staticmethod]
    fn plan(learner: OwnLearner, chosen: &str) -> PyResult<Self> {
        let chosen = settings(chosen)?;
        guarded(|| retrain::Run::new(learner.queries, learner.outputs(), &chosen).map(Self))
    }

    fn chain_count(&self) -> usize {
        self.0.chain_count()
    }

    /// Runs one chain. The learner is called on this thread, where Ctrl-C reaches it.
    fn chain(&self, py: Python, index: usize, learner: OwnLearner) -> PyResult<Vec<u8>> {
        direct(py, ONE_THREAD, |runner| pack(&self.0.chain(index, &learner, runner)?))
    }

    fn summarise(&self, chains: Vec<PyBackedBytes>) -> PyResult<Retrained> {
        guarded(|| {
            self.0.summarise(chains.iter().map(|bytes| unpack(bytes)).collect::<Result<_>>()?).map(Retrained)
        })
    }
}

#[pyclass(frozen, module = "igmc._lib")]
struct Checkpoint(checkpoint::Checkpoint);

#[pymethods]
impl Checkpoint {
    #[new]
    fn new(folder: PathBuf, identity: u64, run: &Run) -> PyResult<Self> {
        guarded(|| checkpoint::Checkpoint::open(&folder, identity, &run.0).map(Self))
    }

    /// The finished chains, each after its index.
    fn finished(&self) -> PyResult<Vec<(usize, Vec<u8>)>> {
        guarded(|| {
            let chains = self.0.chains()?.into_iter().filter(retrain::Chain::is_finished);
            chains.map(|chain| Ok((chain.index(), pack(&chain)?))).collect()
        })
    }

    fn save(&self, chain: &[u8]) -> PyResult<()> {
        guarded(|| self.0.save(&unpack(chain)?))
    }
}

#[pyclass(frozen, module = "igmc._lib")]
struct Retrained(retrain::Retrained);

#[pymethods]
impl Retrained {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| unpack(bytes).map(Self))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        guarded(|| Ok((pack(&self.0)?,)))
    }

    fn figure(&self, names: Vec<String>) -> PyResult<Figure> {
        guarded(|| Ok(Figure(igmc::plot::Figure::of_retraining(&self.0, &names, None))))
    }

    fn prediction(&self) -> Prediction {
        Prediction(self.0.prediction.clone())
    }

    fn draws<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f64>> {
        self.0.draws.clone().into_pyarray(py)
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    fn columns<'py>(
        &self,
        py: Python<'py>,
        names: Vec<String>,
        chosen: &str,
    ) -> PyResult<Vec<(String, Values<'py>)>> {
        let chosen = settings(chosen)?;
        Ok(named(py, watched(py, None, |runner| self.0.columns(&names, &chosen, runner))?))
    }
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn retrain_model(
    py: Python,
    model: &Model,
    training: &Data,
    queries: &Data,
    chosen: &str,
    learner: &str,
    checkpoint: Option<PathBuf>,
    part: Option<(usize, usize)>,
    threads: Option<usize>,
) -> PyResult<Option<Retrained>> {
    let (settings, learner) = (settings(chosen)?, choice("learner", learner)?);
    let (model, retraining) =
        (&model.0, Retraining { settings, learner, checkpoint: checkpoint.as_deref(), part });
    watched(py, threads, |runner| {
        let (data, queries) = (model.training_set(&training.0)?, model.features(&queries.0)?);
        Ok(model.retrain(data, queries, &retraining, runner, None)?.map(Retrained))
    })
}

#[pyfunction]
fn audit(
    py: Python,
    model: &Model,
    training: &Data,
    queries: &Data,
    chosen: &str,
    threads: Option<usize>,
) -> PyResult<String> {
    let (model, chosen) = (&model.0, settings(chosen)?);
    watched(py, threads, |runner| {
        let (data, queries) = (model.training_set(&training.0)?, model.features(&queries.0)?);
        json(&retrain::audit(model.predictor(), data, model.settings(), &queries, &chosen, runner)?)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Run>()?;
    module.add_class::<Checkpoint>()?;
    module.add_class::<Retrained>()?;
    module.add_function(wrap_pyfunction!(retrain_model, module)?)?;
    module.add_function(wrap_pyfunction!(audit, module)?)
}
