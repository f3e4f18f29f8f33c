//! The response of a network that runs in PyTorch.

use igmc::Error;
use igmc::imported::tangent::{self, Doubt, Likelihood, Tangents};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::call::{direct, guarded, pack, raise, unpack};

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type Doubts<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>);

/// Outputs, their variances and their gradients.
#[derive(FromPyObject)]
struct Rows<'py>(Matrix<'py>, Option<Matrix<'py>>, PyReadonlyArray3<'py, f32>);

impl Rows<'_> {
    fn tangents(&self) -> Tangents<'_> {
        let variances = self.1.as_ref().map(|variances| variances.as_array());
        Tangents { outputs: self.0.as_array(), variances, gradients: self.2.as_array() }
    }
}

#[pyclass(frozen, module = "igmc._lib")]
struct Response(tangent::Response);

#[pymethods]
impl Response {
    /// From its pickle.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| unpack(bytes).map(Self))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        guarded(|| Ok((pack(&self.0)?,)))
    }

    /// From an iterable of training batches. A regressor also gives its held-out means and their truth.
    #[staticmethod]
    fn measure(
        batches: &Bound<PyAny>,
        held_out: Option<(Matrix, Matrix)>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let likelihood = guarded(|| match &held_out {
            Some((means, truth)) => Likelihood::of_numbers(means.as_array(), truth.as_array()),
            None => Ok(Likelihood::Classes),
        })?;
        let (py, mut curvature) = (batches.py(), None);
        for batch in batches.try_iter()? {
            let rows: Rows = batch?.extract()?;
            let tangents = rows.tangents();
            let size = tangents.gradients.dim().2;
            let sum = curvature.get_or_insert_with(|| tangent::Curvature::new(likelihood.clone(), size));
            direct(py, threads, |runner| sum.add(tangents, runner))?;
        }
        let curvature = curvature.ok_or_else(|| raise(Error::Data("there are no rows".into())))?;
        direct(py, threads, |_| curvature.response().map(Self))
    }

    /// The epistemic part and the strangeness of one batch.
    fn doubt<'py>(&self, py: Python<'py>, rows: Rows<'py>, threads: Option<usize>) -> PyResult<Doubts<'py>> {
        let tangents = rows.tangents();
        let Doubt { epistemic, strangeness } = direct(py, threads, |runner| self.0.doubt(tangents, runner))?;
        Ok((epistemic.into_pyarray(py), strangeness.into_pyarray(py)))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Response>()
}
