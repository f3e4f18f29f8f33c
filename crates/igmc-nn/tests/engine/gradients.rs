use igmc_nn::{BatchGradient, Examples, Head, Layer, Masks, Network, Pass, Reach, Shape, Truth};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{assert_close, network, normals};

/// The network in double precision, by the definitions of its layers.
fn reference(network: &Network, parameters: &[f64], input: &[f64]) -> Vec<f64> {
    let (mut shape, mut values, mut blocks) = (network.input(), input.to_vec(), network.blocks().into_iter());
    for &layer in network.layers() {
        let Shape { height, width, channels: depth } = shape;
        let (lines, columns, stride, padding, channels) = match layer {
            Layer::Dense { units } => (height, width, 1, 0, units),
            Layer::Conv { channels, kernel, stride, padding } => (kernel, kernel, stride, padding, channels),
            Layer::MaxPool { size, stride } | Layer::AveragePool { size, stride } => {
                (size, size, stride, 0, depth)
            }
            _ => (1, 1, 1, 0, depth),
        };
        shape = Shape {
            height: (height + 2 * padding - lines) / stride + 1,
            width: (width + 2 * padding - columns) / stride + 1,
            channels,
        };
        let matrix = if layer.is_affine() { &parameters[blocks.next().unwrap().range] } else { &[] };
        let output = |index: usize| {
            let (pixel, channel) = (index / channels, index % channels);
            let at = |tap: usize, source: usize| {
                let y = (pixel / shape.width * stride + tap / columns).wrapping_sub(padding);
                let x = (pixel % shape.width * stride + tap % columns).wrapping_sub(padding);
                if y < height && x < width { values[(y * width + x) * depth + source] } else { 0.0 }
            };
            let (window, x) = ((0..lines * columns).map(|tap| at(tap, channel)), || at(0, channel));
            match layer {
                Layer::MaxPool { .. } => window.fold(f64::MIN, f64::max),
                Layer::AveragePool { .. } => window.sum::<f64>() / (lines * columns) as f64,
                Layer::Relu => x().max(0.0),
                Layer::Silu => x() / (1.0 + (-x()).exp()),
                Layer::Tanh => x().tanh(),
                _ => {
                    let patch =
                        (0..lines * columns * depth).map(|tap| at(tap / depth, tap % depth)).chain([1.0]);
                    patch.zip(matrix.chunks(channels)).map(|(value, row)| value * row[channel]).sum()
                }
            }
        };
        values = (0..shape.size()).map(output).collect();
    }
    values
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>() as f32
}

/// Checks outputs, and each block's and the inputs' gradient along a random direction.
fn check(network: &Network, rows: usize, seed: u64) {
    let (size, width, count) = (network.input().size(), network.outputs(), network.parameter_count());
    let (parameters, inputs, slopes) =
        (network.initial_parameters(seed), normals(rows * size, seed), normals(rows * width, seed + 1));
    let moved = |values: &[f32], along: &[f32], by: f64| -> Vec<f64> {
        values.iter().zip(along).map(|(&value, &along)| f64::from(value) + by * f64::from(along)).collect()
    };
    let outputs_at = |parameter_way: &[f32], input_way: &[f32], by: f64| -> Vec<f64> {
        let parameters = moved(&parameters, parameter_way, by);
        moved(&inputs, input_way, by)
            .chunks(size)
            .flat_map(|row| reference(network, &parameters, row))
            .collect()
    };
    let difference = |parameter_way: &[f32], input_way: &[f32]| {
        let (up, down) =
            (outputs_at(parameter_way, input_way, 1e-8), outputs_at(parameter_way, input_way, -1e-8));
        up.iter()
            .zip(down)
            .zip(&slopes)
            .map(|((up, down), &slope)| (up - down) / 2e-8 * f64::from(slope))
            .sum::<f64>() as f32
    };

    let (weights, mut pass) = (network.weights(&parameters, Reach::Inputs), Pass::new(network, rows + 1));
    // An earlier pass must leave no trace.
    pass.forward(&weights, normals((rows + 1) * size, 7).chunks(size), Masks::Off);
    pass.backward(&weights, &normals((rows + 1) * width, 8), Some(&mut vec![0.0; count]));
    let expected: Vec<f32> =
        outputs_at(&parameters, &inputs, 0.0).into_iter().map(|value| value as f32).collect();
    assert_close("outputs", pass.forward(&weights, inputs.chunks(size), Masks::Off), &expected, 1e-4);

    let (mut gradient, mut input_gradient) = (vec![9.0; count], inputs.clone());
    pass.backward(&weights, &slopes, Some(&mut gradient));
    for block in network.blocks() {
        let mut way = vec![0.0; count];
        way[block.range.clone()].copy_from_slice(&normals(block.range.len(), seed + 2));
        assert_close(
            "gradient",
            &[dot(&gradient, &way)],
            &[difference(&way, &vec![0.0; inputs.len()])],
            1e-3,
        );
    }
    input_gradient.chunks_mut(size).enumerate().for_each(|(row, slopes)| pass.input_gradient(row, slopes));
    let way = normals(inputs.len(), seed + 3);
    assert_close(
        "input gradient",
        &[dot(&input_gradient, &way)],
        &[difference(&vec![0.0; count], &way)],
        1e-3,
    );

    let (mut sum, mut single) = (vec![0.0; count], vec![9.0; count]);
    for row in 0..rows {
        pass.row_gradient(&weights, row, &mut single);
        sum.iter_mut().zip(&single).for_each(|(sum, term)| *sum += term);
    }
    assert_close("row gradients", &sum, &gradient, 1e-3);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn convolutional_networks_match_finite_differences(
        (height, width, depth) in (9..13_usize, 9..13_usize, prop::sample::select(vec![1_usize, 3, 16])),
        (first, second) in (1..36_usize, 1..20_usize),
        (kernel, stride, padding) in (1..6_usize, 1..3_usize, 0..3_usize),
        activation in "relu|silu|tanh",
        pool in "pool,|pool:2:1,|avgpool,|",
        last_pool in ",pool|",
        (rows, seed) in (1..4_usize, 0..1000_u64),
    ) {
        let padding = padding.min(kernel - 1);
        let hidden = format!("conv:{first}:{kernel}:{stride}:{padding},{activation},{pool}conv:{second}:3:1:2{last_pool}");
        prop_assume!(height.min(width) + 2 * padding >= kernel + 3 * stride);
        check(&network(Shape { height, width, channels: depth }, &hidden, 3), rows, seed);
    }

    #[test]
    fn dense_networks_match_finite_differences(
        (inputs, first, second, outputs) in (1..70_usize, 1..140_usize, 1..100_usize, 1..20_usize),
        activation in "relu|silu|tanh",
        (rows, seed) in (1..20_usize, 0..1000_u64),
    ) {
        check(&network(Shape::flat(inputs), &format!("dense:{first},{activation},dense:{second},tanh"), outputs), rows, seed);
    }
}

#[test]
fn long_rows_and_large_batches_match_finite_differences() {
    check(&network(Shape::flat(2100), "dense:16", 2), 3, 0);
    check(&network(Shape::flat(3), "dense:5,tanh", 2), 300, 1);
    check(&network(Shape { height: 34, width: 34, channels: 2 }, "conv:3,conv:2,pool:3", 2), 2, 2);
    check(&network(Shape { height: 6, width: 6, channels: 2 }, "pool,dense:3", 2), 2, 3);
}

/// Each of these has a kernel or a branch of its own.
#[test]
fn narrow_layers_and_every_kind_of_pool_match_finite_differences() {
    for outputs in 1..=5 {
        check(&network(Shape::flat(40), "dense:3,dense:50", outputs), 19, 4);
        check(&network(Shape { height: 4, width: 6, channels: 3 }, "conv:20,pool", outputs), 3, 5);
    }
    check(&network(Shape::flat(9), "dense:17", 2), 300, 6);
    for hidden in ["conv:20,conv:50:5,pool", "conv:9,conv:33:3:1:0,pool", "conv:16:1,conv:7:5:1:1,tanh,pool"]
    {
        check(&network(Shape { height: 9, width: 14, channels: 2 }, hidden, 2), 2, 9);
    }
    for depth in 1..=5 {
        let shape = Shape { height: 12, width: 13, channels: depth };
        check(&network(shape, "conv:17:4:1:1,pool,conv:33,pool:3", 2), 2, 7);
        check(&network(shape, "conv:16:5,pool:2:3,conv:40:1,pool:4", 2), 2, 8);
    }
}

#[test]
fn dropout_has_the_gradient_of_its_masked_network() {
    let network = network(Shape::flat(4), "dropout:0.2,dense:24,tanh,dropout:0.4", 3);
    let (inputs, labels, rows) = (normals(20, 0), [0, 1, 2, 1, 0], [0, 1, 2, 3, 4]);
    let examples = Examples {
        inputs: &inputs,
        truth: Truth::Classes(&labels),
        weights: Some(&[1.0, 2.0, 0.0, 1.0, 0.5]),
    };
    let (parameters, way) = (network.initial_parameters(0), normals(network.parameter_count(), 1));
    let (mut batch, mut gradient) = (BatchGradient::new(&network, Head::Softmax), parameters.clone());
    let [up, down, _] = [1e-3, -1e-3, 0.0].map(|by| {
        let moved: Vec<f32> = parameters.iter().zip(&way).map(|(value, way)| value + by * way).collect();
        batch.compute(&moved, &examples, &rows, 0.2, 5, &mut gradient)
    });
    assert_close("gradient", &[dot(&gradient, &way)], &[((up - down) / 2e-3) as f32], 2e-3);
}

#[test]
fn a_batch_is_the_sum_of_its_rows_at_any_thread_count() {
    let shape = Shape { height: 20, width: 20, channels: 1 };
    let (network, count) = (network(shape, "conv:32,pool,conv:32,pool", 4), 300);
    let (inputs, labels) =
        (normals(count * 400, 0), (0..count as u32).map(|row| row % 4).collect::<Vec<_>>());
    let examples = Examples { inputs: &inputs, truth: Truth::Classes(&labels), weights: None };
    let (parameters, rows) = (network.initial_parameters(0), (0..count).collect::<Vec<_>>());
    let gradient_of = |rows: &[usize], threads: usize| {
        let (mut gradient, pool) =
            (parameters.clone(), rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        pool.install(|| {
            BatchGradient::new(&network, Head::Softmax).compute(
                &parameters,
                &examples,
                rows,
                0.01,
                0,
                &mut gradient,
            )
        });
        gradient
    };
    let whole = gradient_of(&rows, 1);
    assert_eq!(whole, gradient_of(&rows, 3));
    let halves: Vec<f32> =
        gradient_of(&rows[..150], 2).iter().zip(gradient_of(&rows[150..], 2)).map(|(a, b)| a + b).collect();
    assert_close("halves", &halves, &whole, 1e-5);
}
