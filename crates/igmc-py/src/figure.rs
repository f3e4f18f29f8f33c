//! Plots.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::call::guarded;

/// A plot. A notebook shows it.
#[pyclass(frozen, module = "igmc")]
pub struct Figure(pub igmc::plot::Figure);

#[pymethods]
impl Figure {
    /// The plot as SVG text.
    fn svg(&self) -> PyResult<String> {
        guarded(|| Ok(self.0.svg()))
    }

    /// Writes the plot to a .svg or .png file.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        guarded(|| self.0.save(&path))
    }

    fn _repr_svg_(&self) -> PyResult<String> {
        self.svg()
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Figure>()
}
