//! Arrays and columns as the library's data.

use std::collections::HashMap;

use igmc::data::Targets;
use igmc::table::{Cells, Decimal, Images, Matching, Origin, Pixels, Table, Tick, bytes_as_text};
use igmc::{Result, Shape};
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::call::guarded;

/// The values of an array of any layout, with the last axis varying fastest.
pub fn row_major<T: Element + Copy, D: ndarray::Dimension>(array: &PyReadonlyArray<T, D>) -> Vec<T> {
    let view = array.as_array();
    view.as_slice().map_or_else(|| view.iter().copied().collect(), <[T]>::to_vec)
}

#[derive(FromPyObject)]
enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Dates {
        #[pyo3(item)]
        days: PyReadonlyArray1<'py, f64>,
    },
    Durations {
        #[pyo3(item)]
        seconds: PyReadonlyArray1<'py, f64>,
    },
    Bytes {
        #[pyo3(item)]
        bytes: Vec<PyBackedBytes>,
    },
    Text(Vec<PyBackedStr>),
}

fn table(columns: &[(String, Column)]) -> Result<Table> {
    let cells = |column: &Column| match column {
        Column::Numbers(values) => Cells::Numbers(row_major(values)),
        Column::Dates { days } => Cells::Dates(row_major(days)),
        Column::Durations { seconds } => Cells::Durations(row_major(seconds), Tick::PerSecond(1.0)),
        Column::Bytes { bytes } => Cells::text(bytes.iter().map(|cell| bytes_as_text(cell))),
        Column::Text(words) => Cells::text(words),
    };
    Table::new(columns.iter().map(|(name, column)| (name.clone(), cells(column))).collect())
}

#[derive(FromPyObject)]
enum Inputs<'py> {
    Matrix(PyReadonlyArray2<'py, f64>),
    Bytes(PyReadonlyArray4<'py, u8>),
    Floats(PyReadonlyArray4<'py, f32>),
    /// The columns, and whether their names are made up.
    Columns(Vec<(String, Column<'py>)>, bool),
}

/// The shape of one row of a row × height × width × channel array.
pub fn row_shape((_, height, width, channels): (usize, usize, usize, usize)) -> Shape {
    Shape { height, width, channels }
}

/// A table or images, with any labels.
#[pyclass(frozen, module = "igmc._lib")]
pub struct Data(pub igmc::table::Data);

#[pymethods]
impl Data {
    #[new]
    fn new(inputs: Inputs, labels: Vec<(String, Column)>) -> PyResult<Self> {
        guarded(|| {
            let data: igmc::table::Data = match inputs {
                Inputs::Matrix(matrix) => Table::from_matrix(matrix.as_array()).into(),
                Inputs::Bytes(all) => {
                    Images::new(row_shape(all.as_array().dim()), Pixels::Bytes(row_major(&all)))?.into()
                }
                Inputs::Floats(all) => {
                    Images::new(row_shape(all.as_array().dim()), Pixels::Floats(row_major(&all)))?.into()
                }
                Inputs::Columns(columns, unnamed) => {
                    table(&columns)?.with_origin(Origin { unnamed, ..Origin::default() }).into()
                }
            };
            Ok(Self(if labels.is_empty() { data } else { data.with_labels(table(&labels)?)? }))
        })
    }
}

/// Class codes, or row × target numbers.
#[derive(FromPyObject)]
pub enum Truth<'py> {
    Classes(PyReadonlyArray1<'py, u32>),
    Values(PyReadonlyArray2<'py, f64>),
}

impl Truth<'_> {
    /// The targets of a model with so many classes, which numbers ignore.
    pub fn targets(&self, classes: usize) -> Targets {
        match self {
            Self::Classes(labels) => Targets::Classes { labels: row_major(labels), count: classes },
            Self::Values(values) => {
                Targets::Values { values: row_major(values), columns: values.as_array().ncols() }
            }
        }
    }
}

/// Whether forgiving case, spacing and words such as `NA` still leaves every label a class of its own.
#[pyfunction]
fn stay_apart(labels: Vec<String>) -> bool {
    let keys = labels.iter().filter_map(|label| Matching::Loose.key(label, Decimal::Point));
    keys.collect::<std::collections::HashSet<_>>().len() == labels.len()
}

/// Each label's place among the classes, or their number for a label that is none of them. The same spelling
/// wins; failing that, labels are matched as in training.
#[pyfunction]
fn class_places(classes: Vec<String>, labels: Vec<String>) -> Vec<usize> {
    let key = |label: &str| Matching::Loose.key(label, Decimal::Point);
    let spelled: HashMap<_, _> = classes.iter().zip(0..).collect();
    let mut keyed: HashMap<_, _> =
        classes.iter().zip(0..).filter_map(|(name, at)| Some((key(name)?, at))).collect();
    if keyed.len() < classes.len() {
        // Only exact matching keeps these classes apart.
        keyed.clear();
    }
    let place = |label: &String| spelled.get(label).or_else(|| keyed.get(&key(label)?)).copied();
    labels.iter().map(|label| place(label).unwrap_or(classes.len())).collect()
}

/// The same data with one more column that is no input.
#[pyfunction]
fn with_label(data: &Data, column: (String, Column)) -> PyResult<Data> {
    guarded(|| {
        let mut labels = data.0.labels.clone().map(Table::into_columns).unwrap_or_default();
        labels.extend(table(&[column])?.into_columns());
        data.0.clone().with_labels(Table::new(labels)?).map(Data)
    })
}

/// The form in which the names of columns are compared.
#[pyfunction]
fn fold_name(name: &str) -> String {
    igmc::table::fold_name(name)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Data>()?;
    module.add_function(wrap_pyfunction!(class_places, module)?)?;
    module.add_function(wrap_pyfunction!(with_label, module)?)?;
    module.add_function(wrap_pyfunction!(fold_name, module)?)?;
    module.add_function(wrap_pyfunction!(stay_apart, module)?)
}
