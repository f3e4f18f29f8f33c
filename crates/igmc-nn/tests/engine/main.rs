//! The engine against PyTorch, finite differences and itself.

mod curvature;
mod draws;
mod gradients;
mod numerics;
mod pytorch;
mod structure;

use igmc_nn::{Layer, Network, Noise, Shape, parse_layers, simd_name};

fn network(shape: Shape, hidden: &str, outputs: usize) -> Network {
    let mut layers = parse_layers(hidden, Layer::Relu).unwrap();
    layers.push(Layer::Dense { units: outputs });
    Network::new(shape, &layers).unwrap()
}

fn normals(count: usize, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; count];
    Noise::new(seed).fill_normal(&mut values);
    values
}

#[track_caller]
fn assert_close(what: &str, found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * (1.0 + expected.abs()),
            "{what}[{index}]: {found} against {expected}"
        );
    }
}

/// The level is fixed once per process, so the other tests run again in one process per level.
#[test]
fn every_lower_simd_level_passes_too() {
    if let Ok(wanted) = std::env::var("IGMC_SIMD") {
        assert!(wanted != "baseline" || simd_name() == "baseline");
        return;
    }
    for level in ["avx2", "sse4.2", "baseline"] {
        let run = std::process::Command::new(std::env::current_exe().unwrap())
            .env("IGMC_SIMD", level)
            .output()
            .unwrap();
        assert!(run.status.success(), "at {level}: {}", String::from_utf8_lossy(&run.stdout));
    }
}
