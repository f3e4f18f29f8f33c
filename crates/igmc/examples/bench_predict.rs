//! Times a table model on a matrix in memory, as the Python package calls it: `bench_predict MODEL ROWS.npy`.

use std::time::Instant;

use igmc::prediction::ColumnSettings;
use igmc::{Model, Result, Runner};
use ndarray::{Array2, s};

fn best_seconds<T>(repeats: usize, work: impl Fn() -> Result<T>) -> Result<f64> {
    (0..repeats).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work().map(|_| best.min(start.elapsed().as_secs_f64()))
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, rows] =
        <[String; 3]>::try_from(Vec::from_iter(std::env::args())).map_err(|_| "give MODEL ROWS.npy")?;
    let (model, runner) = (Model::load(model)?, Runner::new(None)?);
    let file = npyz::NpyFile::new(std::io::BufReader::new(std::fs::File::open(rows)?))?;
    let shape = (file.shape()[0] as usize, file.shape()[1] as usize);
    let rows = Array2::from_shape_vec(shape, file.into_vec()?)?;
    let (one, names) =
        (|| model.predict_matrix(rows.slice(s![..1, ..]), &runner), model.encoder().output_names());
    let times = serde_json::json!({
        "one": best_seconds(1000, one)?,
        "columns": best_seconds(1000, || one()?.columns(names, &ColumnSettings::default(), &runner))?,
        "all": best_seconds(3, || model.predict_matrix(rows.view(), &runner))?,
    });
    println!("{times}");
    Ok(())
}
