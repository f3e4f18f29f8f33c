//! Times training steps. Arguments: height, width, channels, hidden layers, classes, threads, steps, and
//! a file of little-endian `f32` input rows. Prints JSON.

use std::time::Instant;

use igmc_nn::{
    Examples, Head, Layer, Network, Recipe, Rule, Schedule, Shape, Trainer, Truth, parse_layers, simd_name,
};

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
        batch: 64,
        epochs: 1000,
        shift: 0,
    };

    let steps: usize = steps.parse()?;
    let seconds = rayon::ThreadPoolBuilder::new().num_threads(threads.parse()?).build()?.install(|| {
        let mut trainer = Trainer::new(&network, Head::Softmax, recipe, examples, (0..rows).collect(), 0);
        (0..3).try_fold(f64::MAX, |best, _| {
            let start = Instant::now();
            (0..steps)
                .try_for_each(|_| trainer.step().map(drop))
                .map(|()| best.min(start.elapsed().as_secs_f64()))
        })
    })?;
    println!(
        r#"{{"seconds": {seconds}, "simd": "{}", "work_per_row": {}}}"#,
        simd_name(),
        network.work_per_row()
    );
    Ok(())
}
