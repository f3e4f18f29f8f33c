//! Evaluations, comparisons and explanations, with their pages and plots.

use std::path::PathBuf;

use igmc::compare::Comparison;
use igmc::evaluate::Evaluation;
use igmc::explain::Explanation;
use igmc::report::Chart;
use pyo3::prelude::*;

use crate::call::{guarded, json, settings, watched};
use crate::data::Data;
use crate::figure::Figure;
use crate::model::Model;

/// What a page calls data that came from memory.
pub const NAME: &str = "data";

/// HTML, and each plot by name.
pub type Page = (String, Vec<(String, Figure)>);

pub fn page(html: String, charts: Vec<Chart>) -> Page {
    (html, charts.into_iter().map(|chart| (chart.name, Figure(chart.figure))).collect())
}

/// The summary, the warnings, and the page if it is to be shown.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn evaluate(
    py: Python,
    model: &Model,
    data: &Data,
    outsiders: Vec<(String, Py<Data>)>,
    by: Option<&str>,
    chosen: &str,
    show: bool,
    threads: Option<usize>,
) -> PyResult<(String, Vec<String>, Option<Page>)> {
    let chosen = settings(chosen)?;
    watched(py, threads, |runner| {
        let mut evaluation = Evaluation::new(&model.0, &data.0, NAME, &chosen, runner)?;
        by.map_or(Ok(()), |by| evaluation.group_by(by, runner))?;
        outsiders
            .iter()
            .try_for_each(|(name, rows)| evaluation.add_outsiders(name, &rows.get().0, runner))?;
        let shown =
            if show { Some(page(evaluation.report(runner)?, evaluation.charts(runner)?)) } else { None };
        let summary = json(&evaluation.summary())?;
        Ok((summary, evaluation.warnings().to_vec(), shown))
    })
}

/// The summary, the warnings, the findings and the page.
#[pyfunction]
fn compare(
    py: Python,
    data: &Data,
    test: Option<&Data>,
    roles: &str,
    chosen: &str,
    threads: Option<usize>,
) -> PyResult<(String, Vec<String>, Vec<String>, Page)> {
    let (roles, chosen) = (settings(roles)?, settings(chosen)?);
    watched(py, threads, |runner| {
        let (data, test) = (data.0.clone(), test.map(|test| test.0.clone()));
        let comparison = Comparison::new(data, test, NAME, &roles, &chosen, runner, &|_| {})?;
        let findings = comparison.findings().iter().map(ToString::to_string).collect();
        Ok((
            json(&comparison)?,
            comparison.warnings.clone(),
            findings,
            page(comparison.report()?, comparison.charts()),
        ))
    })
}

#[pyfunction]
fn explain(
    py: Python,
    model: &Model,
    data: &Data,
    chosen: &str,
    threads: Option<usize>,
) -> PyResult<(String, Figure)> {
    let chosen = settings(chosen)?;
    watched(py, threads, |runner| {
        let explanation = Explanation::new(&model.0, &data.0, &chosen, runner)?;
        Ok((json(&explanation)?, Figure(explanation.figure())))
    })
}

#[pyfunction]
fn write(path: PathBuf, text: &str) -> PyResult<()> {
    guarded(|| igmc::write::atomically(&path, text.as_bytes()))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(compare, module)?)?;
    module.add_function(wrap_pyfunction!(explain, module)?)?;
    module.add_function(wrap_pyfunction!(write, module)?)
}
