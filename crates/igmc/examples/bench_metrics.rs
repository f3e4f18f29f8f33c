//! Times the scoring of the predictions that `benchmarks/metrics.py` left in a folder, and prints JSON.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::path::Path;
use std::time::Instant;

use igmc::Runner;
use igmc::data::Targets;
use igmc::metrics::{MetricSettings, Metrics, separation};
use igmc::prediction::{ClassDraws, ColumnSettings, Dirichlet, Mixture, Prediction, SetCalibration};
use ndarray::{Array2, Axis};
use serde::Serialize;
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The result of `work` and the shortest of three timings.
fn timed<T: Serialize>(work: impl Fn() -> igmc::Result<T>) -> Outcome<Value> {
    let (mut seconds, mut result) = (f64::INFINITY, Value::Null);
    for _ in 0..3 {
        let start = Instant::now();
        let found = work()?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
        result = serde_json::to_value(found)?;
    }
    Ok(json!({ "seconds": seconds, "result": result }))
}

fn main() -> Outcome<()> {
    let folder = std::env::args().nth(1).ok_or("usage: bench_metrics FOLDER")?;
    let load = |name: &str| -> Outcome<Vec<f64>> {
        let file = File::open(Path::new(&folder).join(name).with_extension("npy"))?;
        Ok(npyz::NpyFile::new(BufReader::new(file))?.into_vec()?)
    };
    let labels: Vec<u32> = load("labels")?.into_iter().map(|label| label as u32).collect();
    let rows = labels.len();
    let matrix = |values: Vec<f64>| Array2::from_shape_vec((rows, values.len() / rows), values);
    let probabilities = matrix(load("probabilities")?)?;
    let normal = Mixture::normal(matrix(load("mean")?)?, matrix(load("variance")?)?);
    let student = Prediction::new(Mixture {
        mean_variance: Some(&normal.noise_variance * 0.25),
        noise_variance: &normal.noise_variance * 0.75,
        degrees_of_freedom: vec![Some(5.0)],
        ..normal.clone()
    });
    let dirichlet = Prediction {
        set_calibration: Some(SetCalibration::fit(probabilities.view(), &labels)?),
        ..Prediction::new(Dirichlet { mean: probabilities.clone(), share: load("share")?.into() })
    };
    let classes = Targets::Classes { labels, count: probabilities.len_of(Axis(1)) };
    let values = Targets::Values { values: load("y")?, columns: 1 };
    let (familiar, outside) = (load("familiar")?, load("outside")?);
    let (point, normal) = (Prediction::new(ClassDraws::point(probabilities)), Prediction::new(normal));

    let (runner, one_thread) = (Runner::new(None)?, Runner::new(Some(1))?);
    let score =
        |prediction, truth| timed(|| Metrics::new(prediction, truth, &MetricSettings::default(), &runner));
    let columns = |prediction: &Prediction| {
        let names: Vec<String> =
            (0..prediction.distribution.outputs()).map(|index| index.to_string()).collect();
        timed(|| Ok(black_box(prediction.columns(&names, &ColumnSettings::default(), &one_thread)?).len()))
    };
    let report = json!({
        "classes": score(&point, &classes)?,
        "normal": score(&normal, &values)?,
        "student": score(&student, &values)?,
        "separation": timed(|| separation(&familiar, &outside, &runner))?,
        "dirichlet_columns": columns(&dirichlet.select(&Vec::from_iter(0..rows / 10)))?,
        "student_columns": columns(&student.select(&Vec::from_iter(0..rows / 10)))?,
    });
    println!("{report}");
    Ok(())
}
