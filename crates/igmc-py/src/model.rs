//! Fitted models.

use std::path::PathBuf;
use std::sync::Arc;

use igmc::data::{Dataset, Features};
use igmc::encode::{Encoder, Task};
use igmc::internal::outputs_of;
use igmc::nn::{Layer, Masks, Network, Reach};
use igmc::settings::FitSettings;
use igmc::{Error, Predictor, Result, Runner};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;

use crate::call::{direct, guarded, json, settings, watched, watched_unless};
use crate::data::{Data, Truth, row_major, row_shape};
use crate::given::trained;
use crate::prediction::{FEW_ROWS, Prediction};
use crate::workers::Executor;

#[pyclass(frozen, module = "igmc._lib")]
pub struct Model(pub igmc::Model);

#[derive(FromPyObject)]
enum Rows<'py> {
    Data(PyRef<'py, Data>),
    Matrix(PyReadonlyArray2<'py, f64>),
}

pub fn features(rows: &PyReadonlyArray4<f32>) -> Result<Features> {
    Features::new(row_shape(rows.as_array().dim()), row_major(rows))
}

fn network(layers: &str, rows: &Features) -> Result<Network> {
    let layers: Vec<Layer> =
        serde_json::from_str(layers).map_err(|cause| Error::Setting(cause.to_string()))?;
    Ok(Network::new(rows.shape(), &layers)?)
}

/// The outputs of a network, row after row, to check an import against its original.
#[pyfunction]
fn forward<'py>(
    py: Python<'py>,
    layers: &str,
    parameters: PyReadonlyArray1<f32>,
    rows: PyReadonlyArray4<f32>,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    guarded(|| {
        let rows = features(&rows)?;
        let network = network(layers, &rows)?;
        if network.parameter_count() != parameters.as_array().len() {
            return Err(Error::Data("its weights do not fit its layers, taken one after another".into()));
        }
        let weights = network.weights(&row_major(&parameters), Reach::Outputs);
        Ok(outputs_of(&weights, (0..rows.rows()).map(|row| rows.row(row)), Masks::Off).into_pyarray(py))
    })
}

impl Model {
    fn predicting<T: Send>(
        &self,
        py: Python,
        rows: usize,
        threads: Option<usize>,
        work: impl FnOnce(&Runner) -> Result<T> + Send,
    ) -> PyResult<T> {
        let few = if self.0.encoder().shape().is_image() { FEW_ROWS / 32 } else { FEW_ROWS };
        watched_unless(rows <= few, py, threads, work)
    }
}

#[pymethods]
impl Model {
    /// From the bytes of its file, which are also its pickle.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| igmc::Model::from_bytes(bytes).map(Self))
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.0.to_bytes(),)
    }

    #[staticmethod]
    fn fit(
        py: Python,
        data: &Data,
        roles: &str,
        chosen: &str,
        trainer: Option<Py<PyAny>>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (roles, chosen) = (settings(roles)?, settings(chosen)?);
        watched(py, threads, |runner| {
            let runner = trainer
                .map_or_else(|| runner.clone(), |trainer| runner.with_workers(Arc::new(Executor(trainer))));
            igmc::Model::fit(data.0.clone(), &roles, &chosen, &runner).map(Self)
        })
    }

    /// IGMC around a network that was trained elsewhere. Rows are row × height × width × channel.
    #[staticmethod]
    #[allow(clippy::too_many_arguments)]
    fn imported(
        py: Python,
        layers: &str,
        parameters: PyReadonlyArray1<f32>,
        names: Vec<String>,
        training: PyReadonlyArray4<f32>,
        held_out: Option<(PyReadonlyArray4<f32>, Truth)>,
        chosen: &str,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let chosen: FitSettings = settings(chosen)?;
        let (parameters, training) = (row_major(&parameters), guarded(|| features(&training))?);
        let dataset =
            |(rows, truth): (_, Truth)| Ok(Dataset::new(features(&rows)?, truth.targets(names.len())));
        let held_out = guarded(|| held_out.map(dataset).transpose())?;
        watched(py, threads, |runner| {
            let network = network(layers, &training)?;
            let task = match held_out.as_ref().map(|data| &data.targets) {
                Some(igmc::data::Targets::Values { .. }) => Task::Regression,
                _ => Task::Classification,
            };
            let encoder = Encoder::unscaled(training.shape(), task, names);
            let fit = |training| Predictor::import(network, parameters, training, held_out, &chosen, runner);
            igmc::Model::of_network(encoder, training, &chosen, runner, fit).map(Self)
        })
    }

    /// Cross-fits a learner that `train` fits and asks.
    #[staticmethod]
    fn cross_fit(
        py: Python,
        data: &Data,
        roles: &str,
        chosen: &str,
        train: Py<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (roles, chosen) = (settings(roles)?, settings(chosen)?);
        // On this thread, so that the learner sees Ctrl-C.
        direct(py, threads, |runner| {
            let train = |encoder: &_, assignments: &_, members, rows: &_| {
                trained(&train, encoder, assignments, members, rows)
            };
            igmc::Model::cross_fit(data.0.clone(), &roles, &train, &chosen, runner).map(Self)
        })
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| guarded(|| igmc::Model::load(path).map(Self)))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| guarded(|| self.0.save(path)))
    }

    fn predict(&self, py: Python, data: &Data, threads: Option<usize>) -> PyResult<Prediction> {
        self.predicting(py, data.0.rows(), threads, |runner| self.0.predict(&data.0, runner)).map(Prediction)
    }

    fn predict_matrix(
        &self,
        py: Python,
        matrix: PyReadonlyArray2<f64>,
        threads: Option<usize>,
    ) -> PyResult<Prediction> {
        let matrix = matrix.as_array();
        self.predicting(py, matrix.nrows(), threads, |runner| self.0.predict_matrix(matrix, runner))
            .map(Prediction)
    }

    /// Row × output, for `Data` or a matrix.
    fn means<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let means = match &rows {
            Rows::Data(data) => {
                let data = &data.0;
                self.predicting(py, data.rows(), threads, |runner| self.0.means(data, runner))
            }
            Rows::Matrix(matrix) => {
                let matrix = matrix.as_array();
                self.predicting(py, matrix.nrows(), threads, |runner| {
                    self.0.predictor().means(&self.0.matrix_features(matrix)?, runner)
                })
            }
        };
        Ok(means?.into_pyarray(py))
    }

    fn to_label(
        &self,
        py: Python,
        data: &Data,
        count: usize,
        threads: Option<usize>,
    ) -> PyResult<Vec<usize>> {
        watched(py, threads, |runner| self.0.predictor().to_label(&self.0.features(&data.0)?, count, runner))
    }

    fn groups(&self, data: &Data) -> Option<Vec<u64>> {
        self.0.groups(&data.0)
    }

    /// For rows that are already the network's inputs.
    fn predict_encoded(
        &self,
        py: Python,
        rows: PyReadonlyArray4<f32>,
        threads: Option<usize>,
    ) -> PyResult<Prediction> {
        let rows = guarded(|| features(&rows))?;
        self.predicting(py, rows.rows(), threads, |runner| self.0.predictor().predict(&rows, runner))
            .map(Prediction)
    }

    /// The settings, the names of inputs and outputs, the facts and the notes.
    fn describe(&self) -> PyResult<String> {
        let (model, encoder) = (&self.0, self.0.encoder());
        guarded(|| {
            json(&serde_json::json!({
                "settings": model.settings(),
                "roles": encoder.roles(),
                "task": encoder.task(),
                "outputs": encoder.output_names(),
                "columns": encoder.offered(),
                "seen": encoder.seen(),
                "image_size": encoder.image_shape().map(igmc::Shape::size),
                "left_out": encoder.left_out(),
                "learners": model.predictor().learners(),
                "epistemic_share": model.predictor().calibrator.epistemic_share,
                "more_data": model.predictor().calibrator.more_data,
                "facts": model.facts(),
                "notes": Vec::from_iter(model.notes().iter().map(|note| crate::call::with_keywords(note))),
            }))
        })
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(forward, module)?)?;
    module.add_function(wrap_pyfunction!(crate::call::with_keywords, module)?)?;
    module.add_class::<Model>()
}
