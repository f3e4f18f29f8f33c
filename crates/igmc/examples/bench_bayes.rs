//! Times one thread on one job of `benchmarks/bayes.py`, and prints the seconds as JSON.
//!
//! Usage: `bench_bayes sgld NET STEPS` or `bench_bayes measures VALUES`.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use igmc::bayes::{NetworkTarget, Prior, Sampler, SgldSettings, sample};
use igmc::nn::{Examples, Layer, Network, Noise, Truth, parse_layers};
use igmc::{Runner, Shape, measures};
use ndarray::ArrayViewD;
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn best_seconds<T>(mut work: impl FnMut() -> igmc_core::Result<T>) -> Outcome<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..3 {
        let start = Instant::now();
        black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

/// The cyclical sampler as `--method sgld` runs it, with its preconditioner, gauge and learned prior.
fn sgld_step(net: &str, steps: usize, runner: &Runner) -> Outcome<Value> {
    let mut inputs = vec![0.0; 1024 * 8];
    Noise::new(0).fill_normal(&mut inputs);
    let targets: Vec<f32> = inputs.chunks(8).map(|row| row[0].sin() + row[1] * row[2]).collect();
    let examples = Examples { inputs: &inputs, truth: Truth::Values(&targets), weights: None };
    let layers = [parse_layers(net, Layer::Relu)?, vec![Layer::Dense { units: 2 }]].concat();
    let (network, rows) = (Network::new(Shape::flat(8), &layers)?, Vec::from_iter(0..targets.len()));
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

fn measure(count: usize, runner: &Runner) -> Outcome<Value> {
    let distributions = |seed: u64, classes: usize| {
        let mut values = vec![0.0; count];
        Noise::new(seed).fill_uniform(&mut values);
        let rows = values.chunks(classes).flat_map(|row| {
            let sum: f64 = row.iter().copied().map(f64::from).sum();
            row.iter().map(move |&value| f64::from(value) / sum)
        });
        rows.collect::<Vec<f64>>()
    };
    let (p, q, rows) = (distributions(0, count), distributions(1, count), distributions(2, 10));
    let draws = ArrayViewD::from_shape(vec![10, count / 100, 10], &rows)?;
    Ok(json!({
        "entropy": best_seconds(|| measures::entropy(&p))?,
        "cross-entropy": best_seconds(|| measures::cross_entropy(&p, &q))?,
        "KL divergence": best_seconds(|| measures::kl_divergence(&p, &q))?,
        "entropy of rows": best_seconds(|| measures::entropy_rows(&rows, 10))?,
        "decomposition": best_seconds(|| measures::decompose(draws.view(), None, runner))?,
    }))
}

fn main() -> Outcome<()> {
    let (words, runner) = (Vec::from_iter(std::env::args().skip(1)), Runner::new(Some(1))?);
    let result = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sgld", net, steps] => sgld_step(net, steps.parse()?, &runner)?,
        ["measures", count] => measure(count.parse()?, &runner)?,
        _ => return Err("usage: bench_bayes sgld NET STEPS | measures VALUES".into()),
    };
    println!("{result}");
    Ok(())
}
