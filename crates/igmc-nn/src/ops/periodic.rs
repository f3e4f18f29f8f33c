//! Periodic features: a row x becomes (x, sin 2πfx, cos 2πfx), for a frequency × column matrix f.

use std::f32::consts::TAU;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{Backward, Forward, Packed};
use crate::kernels::reshape::copy;
use crate::kernels::{LANES, load, math, padded, simd_level, store};
use crate::layout::Layout;

pub(crate) struct Periodic {
    input: Layout,
    output: Layout,
    columns: usize,
    waves: usize,
}

impl Periodic {
    pub fn new(input: Layout, output: Layout, columns: usize, frequencies: usize) -> Self {
        Self { input, output, columns, waves: columns * frequencies }
    }

    pub fn waves(&self) -> usize {
        self.waves
    }

    /// The values that the forward pass saves per row: each wave's input, sine and cosine.
    pub fn saved_size(&self) -> usize {
        3 * padded(self.waves)
    }

    pub fn forward(&self, packed: &Packed, pass: Forward) {
        dispatch!(simd_level(), simd => forward(simd, self, &packed.forward, pass));
    }

    pub fn backward(&self, packed: &Packed, pass: Backward) {
        dispatch!(simd_level(), simd => backward(simd, self, &packed.forward, pass));
    }
}

/// Three sweeps over the rows, since a load that spans several recent stores must wait for them.
#[simd]
fn forward<S: Simd>(simd: S, layer: &Periodic, frequencies: &[f32], pass: Forward) {
    let (width, waves, part) = (layer.input.shape.channels, layer.waves, padded(layer.waves));
    let (inputs, saved) =
        (pass.input.chunks(layer.input.row_stride()), &mut pass.saved[..pass.rows * 3 * part]);
    for (input, saved) in inputs.clone().zip(saved.chunks_mut(3 * part)) {
        saved[..waves].chunks_mut(layer.columns).for_each(|sources| copy(&input[..layer.columns], sources));
    }
    for saved in saved.chunks_mut(3 * part) {
        for at in (0..part).step_by(LANES) {
            let (sine, cosine) = math::sin_cos(load(simd, saved, at) * load(simd, frequencies, at));
            store(sine, saved, part + at);
            store(cosine, saved, 2 * part + at);
        }
    }
    let outputs = pass.output.chunks_mut(layer.output.row_stride());
    for ((input, output), saved) in inputs.zip(outputs).zip(saved.chunks(3 * part)) {
        copy(&input[..width], &mut output[..width]);
        copy(&saved[part..][..waves], &mut output[width..][..waves]);
        copy(&saved[2 * part..][..waves], &mut output[width + waves..][..waves]);
    }
}

/// The last vector of waves reads on past a row's gradient, into lanes that are then dropped.
#[simd]
fn backward<S: Simd>(simd: S, layer: &Periodic, frequencies: &[f32], mut pass: Backward) {
    let (width, waves, part) = (layer.input.shape.channels, layer.waves, padded(layer.waves));
    let (input_stride, output_stride) = (layer.input.row_stride(), layer.output.row_stride());
    if let Some(to_input) = &mut pass.input_gradient {
        for row in 0..pass.rows {
            let gradient = &pass.output_gradient[row * output_stride..][..width];
            copy(gradient, &mut to_input[row * input_stride..][..width]);
        }
    }
    for at in (0..waves).step_by(LANES) {
        let (mut sum, count) = (f32x16::splat(simd, 0.0), LANES.min(waves - at));
        for row in 0..pass.rows {
            let (start, saved) = (row * output_stride + width + at, &pass.saved[row * 3 * part + at..]);
            let of_sine = load(simd, pass.output_gradient, start);
            let of_cosine = load(simd, pass.output_gradient, start + waves);
            let by_turn = (of_sine * load(simd, saved, 2 * part) - of_cosine * load(simd, saved, part)) * TAU;
            sum += by_turn * load(simd, saved, 0);
            if let Some(to_input) = &mut pass.input_gradient {
                let slopes = (by_turn * load(simd, frequencies, at)).to_array();
                for (wave, slope) in (at..).zip(&slopes[..count]) {
                    to_input[row * input_stride + wave % layer.columns] += slope;
                }
            }
        }
        if let Some(sums) = &mut pass.parameter_gradient {
            copy(&sum.to_array()[..count], &mut sums[at..at + count]);
        }
    }
    if let Some(to_input) = pass.input_gradient {
        pass.input_slopes.apply(&mut to_input[..pass.rows * input_stride]);
    }
}
