//! The private module `igmc._lib`: bindings, and nothing else.
//!
//! Settings arrive as JSON and are read by the library's own declarations; summaries leave as JSON.

mod bayes;
mod call;
mod data;
mod estimate;
mod figure;
mod files;
mod given;
mod measures;
mod model;
mod monitor;
mod prediction;
mod report;
mod retrain;
mod tangent;
mod workers;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

/// Runs the `igmc` command, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = igmc::cli::run(arguments);
        // Python will end the process, and knows nothing of Rust's buffer.
        let _ = std::io::stdout().flush();
        status
    })
}

#[pymodule]
fn _lib(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    let parts = [
        bayes::register,
        data::register,
        estimate::register,
        figure::register,
        files::register,
        given::register,
        measures::register,
        model::register,
        monitor::register,
        prediction::register,
        report::register,
        retrain::register,
        tangent::register,
        workers::register,
    ];
    parts.iter().try_for_each(|register| register(module))
}
