//! The command's readers.

use std::path::PathBuf;

use igmc::read::{self, Purpose};
use igmc::table::{Cells, Column, Kind, Pixels, is_missing};
use ndarray::ArrayView4;
use numpy::{PyArray1, ToPyArray};
use pyo3::prelude::*;

use crate::call::{guarded, settings, watched};
use crate::data::Data;
use crate::model::Model;

/// A file or a folder. Images come at the size of the `model`, if there is one, and no row is skipped.
#[pyfunction]
fn read_file(
    py: Python,
    path: PathBuf,
    labels: Option<PathBuf>,
    options: &str,
    model: Option<&Model>,
    threads: Option<usize>,
) -> PyResult<Data> {
    let (options, shape) = (settings(options)?, model.and_then(|model| model.0.encoder().image_shape()));
    let purpose = Purpose { shape, every_row: model.is_some(), ..Purpose::default() };
    watched(py, threads, |runner| {
        read::data_for(&purpose, &path, labels.as_deref(), &options, runner).map(Data)
    })
}

/// The number of rows, the names of the table's columns, and what the readers decided or left out.
#[pyfunction]
fn describe_data(data: &Data) -> (usize, Vec<String>, Vec<String>) {
    (data.0.rows(), data.0.table.names().to_vec(), data.0.notes().cloned().collect())
}

#[derive(IntoPyObject)]
enum Values<'py, 'a> {
    Numbers(Bound<'py, PyArray1<f64>>),
    Dates { days: Bound<'py, PyArray1<f64>> },
    Durations { length: Bound<'py, PyArray1<f64>> },
    Codes { codes: Vec<Option<i128>> },
    Text(Vec<Option<&'a str>>),
}

/// The cells, if they are whole numbers of which a double cannot hold all.
fn long_codes(column: Column) -> Option<Vec<Option<i128>>> {
    let Cells::Text(text) = column.cells() else { return None };
    let code = |cell: &str| if is_missing(cell) { Some(None) } else { cell.parse().ok().map(Some) };
    let codes: Vec<_> = text.iter().map(code).collect::<Option<_>>()?;
    matches!(Cells::integers(codes.iter().copied()), Cells::Text(_)).then_some(codes)
}

fn values<'py, 'a>(py: Python<'py>, column: Column<'a>) -> igmc::Result<Values<'py, 'a>> {
    if let Some(codes) = long_codes(column) {
        return Ok(Values::Codes { codes });
    }
    Ok(match (column.kind(), column.cells()) {
        // Numbers with words among them are handed over as written, so that the caller can mend them.
        (Ok(Kind::Text) | Err(_), Cells::Text(text)) => {
            Values::Text(text.iter().map(|cell| (!is_missing(cell)).then_some(cell)).collect())
        }
        (Ok(Kind::Date), _) => Values::Dates { days: column.dates()?.to_pyarray(py) },
        _ if column.holds_durations() => Values::Durations { length: column.numbers()?.to_pyarray(py) },
        _ => Values::Numbers(column.numbers()?.to_pyarray(py)),
    })
}

/// The table's columns, and then the labels'.
#[pyfunction]
fn columns_of<'py, 'a>(py: Python<'py>, data: &'a Data) -> PyResult<Vec<(&'a str, Values<'py, 'a>)>> {
    let columns = [&data.0.table].into_iter().chain(&data.0.labels).flat_map(|table| table.columns());
    guarded(|| columns.map(|column| Ok((column.name(), values(py, column)?))).collect())
}

/// Row × height × width × channel.
#[pyfunction]
fn images_of<'py>(py: Python<'py>, data: &Data) -> Option<Bound<'py, PyAny>> {
    let images = data.0.images.as_ref()?;
    let igmc::Shape { height, width, channels } = images.shape();
    let shape = (images.rows(), height, width, channels);
    Some(match images.pixels() {
        Pixels::Bytes(all) => ArrayView4::from_shape(shape, all).ok()?.to_pyarray(py).into_any(),
        Pixels::Floats(all) => ArrayView4::from_shape(shape, all).ok()?.to_pyarray(py).into_any(),
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_file, module)?)?;
    module.add_function(wrap_pyfunction!(describe_data, module)?)?;
    module.add_function(wrap_pyfunction!(columns_of, module)?)?;
    module.add_function(wrap_pyfunction!(images_of, module)?)
}
