//! Times one thread on one job of `benchmarks/bayes.py`, and prints the seconds as JSON.
//!
//! Usage: `bench_bayes sgld NET STEPS` or `bench_bayes vi|dropout table|MNIST_FOLDER NET STEPS`.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use igmc::bayes::{NetworkTarget, Prior, Sampler, SgldSettings, ViSettings, approximate, sample};
use igmc::data::{Dataset, Features, Targets};
use igmc::encode::Encoder;
use igmc::internal::{Assignment, Plan, Problem};
use igmc::methods::Method;
use igmc::nn::{Layer, Noise, Recipe, parse_layers};
use igmc::settings::FitSettings;
use igmc::{Predictor, Runner, Shape, read};
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn best_seconds<T>(mut work: impl FnMut() -> igmc::Result<T>) -> igmc::Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..3 {
        let start = Instant::now();
        black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

/// Seconds a step of the cyclical sampler that `--method sgld` runs, with its preconditioner, gauge and learned prior.
fn sgld_step(net: &str, steps: usize, runner: &Runner) -> Outcome<Value> {
    let problem = Problem::new(rows_of("table", runner)?.0, &Default::default())?;
    let (network, examples) = (problem.network(&parse_layers(net, Layer::Relu)?)?, problem.examples());
    let rows = Vec::from_iter(0..1024);
    let starts = [network.initial_parameters(0)];
    let scales = Prior::new(&network).deviations(&starts[0]);
    let settings = SgldSettings {
        sampler: Sampler::Cyclical,
        chains: 1,
        steps,
        draws: 8,
        batch: Some(32),
        ..Default::default()
    };
    let run = || {
        sample(
            &|| Box::new(NetworkTarget::new(&network, examples, &rows)),
            &starts,
            &scales,
            &settings,
            runner,
        )
    };
    Ok(json!(best_seconds(run)? / steps as f64))
}

/// Rows to time a method on, and the batch to take them in.
fn rows_of(source: &str, runner: &Runner) -> Outcome<(Dataset, usize)> {
    if source == "table" {
        let mut inputs = vec![0.0; 1024 * 8];
        Noise::new(0).fill_normal(&mut inputs);
        let values = inputs.chunks(8).map(|row| f64::from(row[0].sin() + row[1] * row[2])).collect();
        return Ok((
            Dataset::new(Features::new(Shape::flat(8), inputs)?, Targets::Values { values, columns: 1 }),
            128,
        ));
    }
    let [images, labels] =
        ["images-idx3", "labels-idx1"].map(|part| Path::new(source).join(format!("t10k-{part}-ubyte.gz")));
    let data = read::data(&images, Some(&labels), &Default::default(), runner)?;
    Ok((Encoder::fit(data, &Default::default(), runner)?.1.dataset, 64))
}

/// Seconds a step of `approximate`, counting its final estimate of the bound.
fn vi_step(source: &str, net: &str, steps: usize, runner: &Runner) -> Outcome<Value> {
    let (data, batch) = rows_of(source, runner)?;
    let problem = Problem::new(data, &Default::default())?;
    let network = problem.network(&parse_layers(net, Layer::Relu)?)?;
    let (rows, start) = (Vec::from_iter(0..1024), network.initial_parameters(0));
    let settings = ViSettings { steps, batch: Some(batch), learning_rate: 0.003, ..Default::default() };
    let mut target = NetworkTarget::new(&network, problem.examples(), &rows);
    let run = || approximate(&mut target, &start, &vec![0.01; start.len()], &settings, &runner.job("", 0));
    Ok(json!({ "step": runner.install(|| best_seconds(run))? / steps as f64 }))
}

/// Seconds a training step, and seconds a row to predict with `--method dropout`'s own number of draws.
fn dropout(source: &str, net: &str, steps: usize, runner: &Runner) -> Outcome<Value> {
    let (data, batch) = rows_of(source, runner)?;
    let settings =
        FitSettings { method: Method::Dropout, net: Some(net.into()), epochs: Some(1), ..Default::default() };
    let (features, model) = (data.features.clone(), Predictor::fit(data.clone(), &settings, runner)?);
    let problem = Problem::new(data, &settings.choices())?;
    let recipe = Recipe { batch, ..Plan::table_recipe(1024, steps * batch / 1024) };
    let plan = Plan {
        network: model.network().ok_or("there is no network")?.clone(),
        head: problem.head(0.0),
        recipe,
    };
    let train =
        || plan.train(&problem, Assignment { rows: (0..1024).collect(), seed: 0 }, &runner.job("", 0));
    Ok(json!({
        "step": runner.install(|| best_seconds(train))? / recipe.steps(1024) as f64,
        "row": best_seconds(|| model.predict(&features, runner))? / features.rows() as f64,
    }))
}

fn main() -> Outcome<()> {
    let (words, runner) = (Vec::from_iter(std::env::args().skip(1)), Runner::new(Some(1))?);
    let result = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sgld", net, steps] => sgld_step(net, steps.parse()?, &runner)?,
        ["vi", source, net, steps] => vi_step(source, net, steps.parse()?, &runner)?,
        ["dropout", source, net, steps] => dropout(source, net, steps.parse()?, &runner)?,
        _ => return Err("see the top of bench_bayes.rs for its usage".into()),
    };
    println!("{result}");
    Ok(())
}
