//! Times one call of the library, for the scripts in `benchmarks/`: `bench_library JOB_JSON`.
//!
//! It uses the cores that the process may run on. Arrays come as npy files of doubles, and are loaded beforehand.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Instant;

use igmc::encode::Roles;
use igmc::estimate::{EstimateSettings, Sample, estimate};
use igmc::prediction::ColumnSettings;
use igmc::settings::FitSettings;
use igmc::{Model, Runner, measures, read};
use ndarray::{ArrayD, Ix2};
use serde::Deserialize;
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "there is only one")]
enum Job {
    Estimate { values: PathBuf, settings: EstimateSettings },
    Read { path: PathBuf },
    Fit { table: PathBuf, roles: Roles, settings: FitSettings },
    Predict { model: PathBuf, rows: PathBuf, columns: bool },
    Measure { name: String, p: PathBuf, q: PathBuf },
}

fn load(path: &Path) -> Outcome<ArrayD<f64>> {
    let file = npyz::NpyFile::new(BufReader::new(File::open(path)?))?;
    let shape = Vec::from_iter(file.shape().iter().map(|&size| size as usize));
    Ok(ArrayD::from_shape_vec(shape, file.into_vec()?)?)
}

/// The shortest of the runs that start within 0.2 s, as in `harness.py`, and the last result.
fn timed<T>(work: impl Fn() -> igmc::Result<T>) -> Outcome<(f64, T)> {
    let (first, mut best) = (Instant::now(), f64::INFINITY);
    loop {
        let start = Instant::now();
        let result = black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
        if first.elapsed().as_secs_f64() > 0.2 {
            return Ok((best, result));
        }
    }
}

fn measure(name: &str, p: &ArrayD<f64>, q: &ArrayD<f64>, runner: &Runner) -> Outcome<f64> {
    let (flat_p, flat_q) = p.as_slice().zip(q.as_slice()).ok_or("the arrays are not contiguous")?;
    let classes = p.shape()[p.ndim() - 1];
    Ok(match name {
        "entropy" => timed(|| measures::entropy_rows(flat_p, classes))?.0,
        "cross_entropy" => timed(|| measures::cross_entropy_rows(flat_p, flat_q, classes))?.0,
        "kl_divergence" => timed(|| measures::kl_divergence_rows(flat_p, flat_q, classes))?.0,
        "decompose" => timed(|| measures::decompose(p.view(), None, runner))?.0,
        "decompose_variance" => timed(|| measures::decompose_variance(p.view(), q.view(), None))?.0,
        _ => return Err(format!("there is no measure {name}").into()),
    })
}

fn run(job: Job, runner: &Runner) -> Outcome<Value> {
    Ok(match job {
        Job::Estimate { values, settings } => {
            let values = load(&values)?.into_raw_vec_and_offset().0;
            let (seconds, summary) =
                timed(|| estimate(&Sample::new(values.clone())?, &settings, runner)?.summary())?;
            json!({ "seconds": seconds, "summary": summary })
        }
        Job::Read { path } => {
            json!({ "seconds": timed(|| read::data(&path, None, &Default::default(), runner))?.0 })
        }
        Job::Fit { table, roles, settings } => {
            let data = read::data(&table, None, &Default::default(), runner)?;
            json!({ "seconds": timed(|| Model::fit(data.clone(), &roles, &settings, runner))?.0 })
        }
        Job::Predict { model, rows, columns } => {
            let (model, rows) = (Model::load(model)?, load(&rows)?.into_dimensionality::<Ix2>()?);
            let (names, settings) = (model.encoder().output_names(), ColumnSettings::default());
            let predict = || model.predict_matrix(rows.view(), runner);
            let seconds = match columns {
                true => timed(|| predict()?.columns(names, &settings, runner))?.0,
                false => timed(|| Ok(predict()?.distribution.moments()))?.0,
            };
            json!({ "seconds": seconds })
        }
        Job::Measure { name, p, q } => json!({ "seconds": measure(&name, &load(&p)?, &load(&q)?, runner)? }),
    })
}

fn main() -> Outcome<()> {
    let job = serde_json::from_str(&std::env::args().nth(1).ok_or("usage: bench_library JOB_JSON")?)?;
    println!("{}", run(job, &Runner::new(None)?)?);
    Ok(())
}
