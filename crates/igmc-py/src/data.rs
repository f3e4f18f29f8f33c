//! Arrays and columns as the library's data.

use igmc::data::Targets;
use igmc::table::{Cells, Decimal, Images, Matching, Origin, Pixels, Table};
use igmc::{Result, Shape};
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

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
    Text(Vec<PyBackedStr>),
}

fn table(columns: &[(String, Column)]) -> Result<Table> {
    let cells = |column: &Column| match column {
        Column::Numbers(values) => Cells::Numbers(row_major(values)),
        Column::Dates { days } => Cells::Dates(row_major(days)),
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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Data>()?;
    module.add_function(wrap_pyfunction!(stay_apart, module)?)
}
