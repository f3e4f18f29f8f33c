//! Algorithm 1, with a family of ours or a Φ in Python.

use std::sync::Arc;

use igmc::estimate::{
    self, Approach, Chain, Comparison, EstimateSettings, Sample, Selected, Selection, Statistic,
};
use igmc::random::Generator;
use igmc::{Error, Result, Runner};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;
use rand::RngExt;

use crate::bayes::ONE_THREAD;
use crate::call::{callback, guarded, json, pack, settings, unpack, watched};
use crate::data::{Data, row_major};
use crate::figure::Figure;

/// A user's Φ, as `igmc._estimate` adapts it.
struct OwnApproach {
    name: String,
    fitted: Py<PyAny>,
}

struct OwnChain(Py<PyAny>);

impl Approach for OwnApproach {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn start(&self, random: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        let chain = callback(|py| self.fitted.call_method1(py, "start", (random.random::<u64>(),)))?;
        Ok(Box::new(OwnChain(chain)))
    }
}

impl OwnChain {
    fn generate(&self, columns: usize, absorb: bool, generated: &mut [f64]) -> Result<()> {
        callback(|py| {
            let answer =
                self.0.bind(py).call_method1("generate", (generated.len() / columns, columns, absorb))?;
            let drawn: PyReadonlyArray2<f64> = answer.extract()?;
            generated.iter_mut().zip(drawn.as_array()).for_each(|(entry, value)| *entry = *value);
            Ok(())
        })
    }
}

impl Chain for OwnChain {
    fn draw(&mut self, _: &mut Generator, observation: &mut [f64]) -> Result<()> {
        self.generate(observation.len(), false, observation)
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        callback(|py| self.0.call_method1(py, "absorb", (PyArray1::from_slice(py, observation),)).map(drop))
    }

    fn extend(&mut self, _: &mut Generator, columns: usize, generated: &mut [f64]) -> Result<()> {
        self.generate(columns, true, generated)
    }
}

/// The posterior of `sample` under the Φ that `fit` makes of its row × column values.
fn under_own(
    fit: &Py<PyAny>,
    sample: &Sample,
    chosen: &EstimateSettings,
    runner: &Runner,
) -> Result<estimate::Estimate> {
    let sample = &*sample.expanded()?;
    let shape = (sample.rows() as usize, sample.columns());
    let values = ndarray::ArrayView2::from_shape(shape, sample.values())
        .map_err(|_| Error::Data("a family of your own needs a sample of numbers".into()))?;
    let approach = callback(|py| {
        let fitted = fit.bind(py).call1((values.to_pyarray(py),))?;
        Ok(OwnApproach { name: fitted.getattr("name")?.extract()?, fitted: fitted.unbind() })
    })?;
    estimate::estimate_with(&approach, sample, chosen, runner)
}

#[derive(FromPyObject)]
enum Source {
    Table(Py<Data>),
    File {
        #[pyo3(item)]
        file: Py<Data>,
    },
    Counts(Vec<(String, u64, u64)>),
}

impl Source {
    fn select(&self, selection: &Selection) -> Result<Selected> {
        let samples = match self {
            Self::Table(data) => return selection.apply(&data.get().0.table),
            Self::File { file } if file.get().0.images.is_some() => {
                return Err(Error::Data("these are images, and a table is needed here".into()));
            }
            Self::File { file } => {
                return selection.apply(&igmc::read::without_index(file.get().0.table.clone()));
            }
            Self::Counts(_) if *selection != Selection::default() => {
                return Err(Error::Setting("summary counts have no rows or columns to choose among".into()));
            }
            Self::Counts(counts) => {
                let sample = |(name, events, trials): &(String, _, _)| {
                    Ok((name.clone(), Sample::counts(*events, *trials)?))
                };
                counts.iter().map(sample).collect::<Result<_>>()?
            }
        };
        Ok(Selected { samples, notes: Vec::new() })
    }
}

/// The posteriors of some groups, or of one sample without a name.
#[pyclass(frozen, module = "igmc._lib")]
struct Estimates(Comparison);

#[pymethods]
impl Estimates {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| unpack(bytes).map(Self))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        guarded(|| Ok((pack(&self.0)?,)))
    }

    #[staticmethod]
    fn run(
        py: Python,
        source: Source,
        selection: &str,
        chosen: &str,
        statistic: Option<Py<PyAny>>,
        approach: Option<Py<PyAny>>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (selection, mut chosen): (Selection, EstimateSettings) =
            (settings(selection)?, settings(chosen)?);
        let threads =
            if statistic.is_some() || approach.is_some() { threads.or(ONE_THREAD) } else { threads };
        if let Some(function) = statistic {
            chosen.statistic = Statistic::Function(Arc::new(move |population| {
                callback(|py| function.bind(py).call1((population.to_pyarray(py),))?.extract::<f64>())
            }));
        }
        watched(py, threads, |runner| {
            let Selected { samples, notes } = source.select(&selection)?;
            let mut comparison = match (&samples[..], &selection.by, &approach) {
                ([(_, sample)], None, Some(fit)) => {
                    Comparison::from(under_own(fit, sample, &chosen, runner)?)
                }
                ([(_, sample)], None, None) => Comparison::from(estimate::estimate(sample, &chosen, runner)?),
                (_, _, None) => estimate::estimate_groups(&samples, &chosen, runner)?,
                _ => return Err(Error::Setting("a family of your own takes one group at a time".into())),
            };
            comparison.notes.splice(..0, notes);
            Ok(Self(comparison))
        })
    }

    fn summary(&self) -> PyResult<String> {
        guarded(|| json(&self.0.summary()?))
    }

    /// Each group alone.
    fn groups(&self) -> Vec<Self> {
        self.0.groups.iter().map(|(_, result)| Self(Comparison::from(result.clone()))).collect()
    }

    /// The first group's posterior, and those of its parts.
    fn draws(&self) -> Option<(Draws, Vec<Draws>)> {
        let (_, first) = self.0.groups.first()?;
        Some((Draws(first.draws.clone()), first.parts.iter().map(|(_, part)| Draws(part.clone())).collect()))
    }

    /// The difference from the control of each other group, and its lift.
    fn variants(&self) -> Vec<(Draws, Option<Draws>)> {
        self.0
            .variants
            .iter()
            .map(|one| (Draws(one.difference.clone()), one.lift.clone().map(Draws)))
            .collect()
    }

    fn figure(&self) -> PyResult<Figure> {
        guarded(|| igmc::plot::Figure::of_estimates(&self.0).map(Figure))
    }
}

#[pyclass(frozen, module = "igmc._lib")]
struct Draws(estimate::Draws);

#[pymethods]
impl Draws {
    #[new]
    fn new(values: PyReadonlyArray1<f64>) -> PyResult<Self> {
        guarded(|| row_major(&values).try_into().map(Self))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyArray1<f64>>,) {
        (self.values(py),)
    }

    fn values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.values())
    }

    fn mean(&self) -> f64 {
        self.0.mean()
    }

    fn sd(&self) -> f64 {
        self.0.sd()
    }

    fn cdf(&self, value: f64) -> f64 {
        self.0.cdf(value)
    }

    fn probability_below(&self, value: f64) -> f64 {
        self.0.probability_below(value)
    }

    fn probability_above(&self, value: f64) -> f64 {
        self.0.probability_above(value)
    }

    fn quantile(&self, probability: f64) -> PyResult<f64> {
        guarded(|| self.0.quantile(probability))
    }

    fn interval(&self, level: f64) -> PyResult<(f64, f64)> {
        guarded(|| self.0.interval(level))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Estimates>()?;
    module.add_class::<Draws>()
}
