use fearless_simd::{dispatch, f32x16, prelude::*};
use igmc_nn::{Layer, Masks, Network, Noise, Pass, Reach, Schedule, Shape, math, simd_level};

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
