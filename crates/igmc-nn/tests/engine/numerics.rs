use fearless_simd::{dispatch, f32x16, prelude::*};
use igmc_nn::{
    Examples, Head, Layer, Masks, Network, Noise, Pass, Reach, Schedule, Shape, Truth, gaussian_scale, math,
    simd_level, softmax,
};

use crate::{assert_close, normals};

#[test]
fn elementary_functions_match_the_standard_library() {
    for step in -700..=700 {
        let x = step as f32 * 0.1003;
        let [exp, ln, sine, cosine] = dispatch!(simd_level(), simd => {
            let (sine, cosine) = math::sin_cos(f32x16::splat(simd, x));
            [math::exp(f32x16::splat(simd, x))[0], math::ln(f32x16::splat(simd, x.exp()))[0], sine[0], cosine[0]]
        });
        let angle = f64::from(x) * std::f64::consts::TAU;
        assert_close(
            "functions",
            &[exp / x.exp(), ln, sine, cosine],
            &[1.0, x, angle.sin() as f32, angle.cos() as f32],
            1e-6,
        );
    }
}

#[test]
fn noise_has_the_right_moments() {
    const COUNT: usize = 400_003;
    let mut uniform = vec![0.0; COUNT];
    Noise::new(1).fill_uniform(&mut uniform);
    assert!(uniform.iter().all(|&value| value > 0.0 && value < 1.0));
    let normal = normals(COUNT, 2);
    let check = |terms: Vec<f32>, mean: f64, variance: f64| {
        let found = terms.iter().map(|&term| f64::from(term)).sum::<f64>() / terms.len() as f64;
        assert!(
            (found - mean).abs() < 4.0 * (variance / terms.len() as f64).sqrt(),
            "{found} against {mean}"
        );
    };
    let powers = |values: &[f32], power| values.iter().map(|value| value.powi(power)).collect();
    check(powers(&uniform, 1), 0.5, 1.0 / 12.0);
    check(powers(&uniform, 2), 1.0 / 3.0, 4.0 / 45.0);
    check(powers(&normal, 1), 0.0, 1.0);
    check(powers(&normal, 2), 1.0, 2.0);
    check(powers(&normal, 4), 3.0, 96.0);
    for lag in [1, 16, 32] {
        check(normal.iter().zip(&normal[lag..]).map(|(a, b)| a * b).collect(), 0.0, 1.0);
    }
}

#[test]
fn dropout_keeps_the_mean_and_shares_masks_on_request() {
    let network = Network::new(Shape::flat(5000), &[Layer::Dropout { rate: 0.3 }]).unwrap();
    let (weights, mut pass, ones) =
        (network.weights(&[], Reach::Outputs), Pass::new(&network, 2), vec![1.0; 10_000]);
    assert_eq!(pass.forward(&weights, ones.chunks(5000), Masks::Off), ones);
    let outputs = pass.forward(&weights, ones.chunks(5000), Masks::PerRow(0));
    assert!((outputs.iter().sum::<f32>() / 1e4 - 1.0).abs() < 4.0 * (0.3_f32 / 0.7 / 1e4).sqrt());
    assert_ne!(outputs[..5000], outputs[5000..]);
    let outputs = pass.forward(&weights, ones.chunks(5000), Masks::Shared(0));
    assert!(outputs[..5000] == outputs[5000..] && outputs.contains(&0.0));
}

#[test]
fn one_cycle_rises_then_falls() {
    let factors = [0.0, 0.05, 0.1, 0.55, 1.0].map(|progress| Schedule::OneCycle.factor(progress));
    assert_close("factors", &factors, &[0.04, 0.52, 1.0, 0.5, 0.0], 1e-6);
}

#[test]
fn heads_match_their_formulas_and_show_outputs_that_are_not_finite() {
    let (rows, weights) =
        (Vec::from_iter((0..37).rev()), Vec::from_iter((0..37).map(|row| (row % 3) as f32)));
    let (values, labels) = (normals(37 * 2, 0), Vec::from_iter((0..37).map(|row| row % 2)));
    for (head, width) in [
        (Head::Softmax, 2),
        (Head::Softmax, 21),
        (Head::Gaussian { beta: 0.0 }, 2),
        (Head::Gaussian { beta: 0.3 }, 4),
    ] {
        let truth = if head == Head::Softmax { Truth::Classes(&labels) } else { Truth::Values(&values) };
        let (examples, outputs) =
            (Examples { inputs: &[], truth, weights: Some(&weights) }, normals(37 * width, 1));
        let (mut expected, mut slopes) = (0.0, vec![0.0; outputs.len()]);
        for ((outputs, slopes), &row) in outputs.chunks(width).zip(slopes.chunks_mut(width)).zip(&rows) {
            let Head::Gaussian { beta } = head else {
                let (mut chances, label) = (vec![0.0; width], labels[row] as usize);
                softmax(outputs, &mut chances);
                expected -= weights[row] * chances[label].ln() as f32;
                chances[label] -= 1.0;
                slopes
                    .iter_mut()
                    .zip(chances)
                    .for_each(|(slope, gap)| *slope = 0.5 * weights[row] * gap as f32);
                continue;
            };
            for (mean, raw) in (0..width / 2).zip(width / 2..) {
                let scale = gaussian_scale(outputs[raw]);
                let z = (outputs[mean] - values[row * width / 2 + mean]) / scale;
                expected += weights[row] * (0.5 * z * z + (scale * std::f32::consts::TAU.sqrt()).ln());
                let factor = 0.5 * weights[row] * scale.powf(2.0 * beta - 1.0);
                (slopes[mean], slopes[raw]) =
                    (factor * z, factor * (1.0 - z * z) / (1.0 + (-outputs[raw]).exp()));
            }
        }
        let mut gradient = vec![9.0; outputs.len()];
        assert_close(
            "loss",
            &[head.loss(&outputs, &examples, &rows, 0.5, &mut gradient) as f32],
            &[expected],
            1e-5,
        );
        assert_close("gradient", &gradient, &slopes, 1e-5);
        for fault in [f32::NAN, f32::INFINITY] {
            let mut outputs = outputs.clone();
            outputs[2 * width - 1] = fault;
            assert!(!head.loss(&outputs, &examples, &rows, 0.5, &mut gradient).is_finite());
        }
    }
}

#[test]
fn a_relu_does_not_hide_weights_that_are_not_numbers() {
    for (shape, hidden) in
        [(Shape::flat(3), "dense:20"), (Shape { height: 4, width: 4, channels: 1 }, "conv:4,pool")]
    {
        let network = crate::network(shape, hidden, 2);
        let mut parameters = network.initial_parameters(0);
        parameters[0] = f32::NAN;
        let (weights, row) = (network.weights(&parameters, Reach::Outputs), normals(shape.size(), 0));
        assert!(Pass::new(&network, 1).forward(&weights, [&row[..]], Masks::Off)[0].is_nan());
    }
}
