//! Times training steps, each layer's kernels and the core's peak. Arguments: height, width, channels, hidden
//! layers, classes, threads, steps, and a file of little-endian `f32` input rows. Prints JSON.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use igmc_nn::{
    Examples, Head, Layer, Masks, Network, Pass, Reach, Recipe, Rule, Schedule, Shape, Trainer, Truth,
    parse_layers, simd_level, simd_name,
};
use serde_json::{Value, json};

const BATCH: usize = 64;

/// Seconds a call, in the best of three runs.
fn best_seconds(calls: usize, mut work: impl FnMut()) -> f64 {
    let times = (0..3).map(|_| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed().as_secs_f64() / calls as f64
    });
    times.fold(f64::MAX, f64::min)
}

/// Floating-point operations a second, from independent multiply-adds that never leave the registers.
#[simd]
fn peak<S: Simd>(simd: S) -> f64 {
    const ROUNDS: usize = 1_000_000;
    #[inline(never)]
    #[simd]
    fn spin<S: Simd, const CHAINS: usize>(simd: S) {
        let (mut sums, half) = (black_box([f32x16::splat(simd, 1.0); CHAINS]), black_box(0.5));
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = sum.mul_add(half, half);
            }
        }
        black_box(sums.map(f32x16::to_array));
    }
    // Twelve registers of sums, whatever their width.
    let seconds = best_seconds(3, || match S::f32s::LEN {
        16 => spin::<S, 12>(simd),
        8 => spin::<S, 6>(simd),
        _ => spin::<S, 3>(simd),
    });
    (2 * 12 * S::f32s::LEN * ROUNDS) as f64 / seconds
}

/// For each layer with weights and each direction: seconds a row, the operations of the plain formulas, and
/// what is left of them after Winograd's method and without the zeros behind a max pool and its ReLU.
fn kernels(network: &Network, parameters: &[f32], inputs: &[f32], calls: usize) -> Vec<Value> {
    let count = Pass::comfortable_rows(network).clamp(8, BATCH);
    let rows = inputs.chunks(network.input().size()).take(count);
    let (weights, mut pass) = (network.weights(parameters, Reach::Parameters), Pass::new(network, count));
    let (mut gradient, slopes) =
        (parameters.to_vec(), pass.forward(&weights, rows.clone(), Masks::Off).to_vec());
    pass.backward(&weights, &slopes, Some(&mut gradient));

    let (layers, mut earlier_work, mut found) = (network.layers(), 0, Vec::new());
    for (block, at) in (0..layers.len()).filter(|&at| layers[at].is_affine()).enumerate() {
        let up_to =
            |end: usize| Network::new(network.input(), &layers[..end]).expect("part of a network is one");
        let work = up_to(at + 1).work_per_row();
        let forward = 2.0 * (work - std::mem::replace(&mut earlier_work, work)) as f64;
        let backward = if block == 0 { forward } else { 2.0 * forward };
        let (made, mut alive) = (pass.repeat(&weights, block, None), 1.0);
        if let [Layer::Relu, Layer::MaxPool { size, .. }, ..] = layers[at + 1..] {
            let part = up_to(at + 3);
            let weights = part.weights(&parameters[..part.parameter_count()], Reach::Outputs);
            let outputs = Pass::new(&part, count).forward(&weights, rows.clone(), Masks::Off).to_vec();
            alive = outputs.iter().filter(|&&value| value > 0.0).count() as f64
                / (outputs.len() * size * size) as f64;
        }
        for (direction, plain, needed) in
            [("forward", forward, made * forward), ("backward", backward, alive * backward)]
        {
            let again =
                || _ = pass.repeat(&weights, block, (direction == "backward").then_some(&mut gradient[..]));
            let seconds = best_seconds(calls * BATCH / count, again) / count as f64;
            let name = format!("`{}` {direction}", layers[at]);
            found.push(json!({ "name": name, "seconds": seconds, "plain": plain, "needed": needed }));
        }
    }
    found
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [height, width, channels, hidden, classes, threads, steps, path] = &words[..] else {
        return Err("expected eight arguments".into());
    };
    let shape = Shape { height: height.parse()?, width: width.parse()?, channels: channels.parse()? };
    let mut layers = parse_layers(hidden, Layer::Relu)?;
    layers.push(Layer::Dense { units: classes.parse()? });
    let network = Network::new(shape, &layers)?;

    let inputs: Vec<f32> =
        std::fs::read(path)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let rows = inputs.len() / shape.size();
    let labels: Vec<u32> = (0..rows).map(|row| (row % network.outputs()) as u32).collect();
    let examples = Examples { inputs: &inputs, truth: Truth::Classes(&labels), weights: None };
    let (rule, schedule) = (Rule::Sgd { momentum: 0.9 }, Schedule::Constant);
    let recipe = Recipe {
        rule,
        learning_rate: 0.002,
        schedule,
        weight_decay: 0.0,
        clip: None,
        batch: BATCH,
        epochs: 1000,
        shift: 0,
    };

    let steps: usize = steps.parse()?;
    let mut trainer = Trainer::new(&network, Head::Softmax, recipe, examples, (0..rows).collect(), 0);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.parse()?).build()?;
    let seconds = pool.install(|| best_seconds(steps, || _ = trainer.step().expect("training is stable")));
    let kernels = kernels(&network, trainer.parameters(), &inputs, steps.div_ceil(4));
    let peak = dispatch!(simd_level(), simd => peak(simd));
    println!("{}", json!({ "seconds": seconds, "simd": simd_name(), "peak": peak, "kernels": kernels }));
    Ok(())
}
