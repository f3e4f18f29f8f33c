//! Periodic features: a row x becomes (x, sin 2πfx, cos 2πfx), for a frequency × column matrix f.

use std::f32::consts::TAU;

use fearless_simd::dispatch;

use super::{Backward, Packed};
use crate::kernels::{padded, pointwise, simd_level};
use crate::layout::Layout;

pub(crate) struct Periodic {
    input: Layout,
    output: Layout,
    /// The input column of each wave.
    sources: Vec<usize>,
}

impl Periodic {
    pub fn new(input: Layout, output: Layout, columns: usize, frequencies: usize) -> Self {
        Self { input, output, sources: (0..columns * frequencies).map(|wave| wave % columns).collect() }
    }

    pub fn waves(&self) -> usize {
        self.sources.len()
    }

    /// The values that the forward pass saves per row: each wave's input, sine and cosine.
    pub fn saved_size(&self) -> usize {
        3 * padded(self.waves())
    }

    pub fn forward(
        &self,
        packed: &Packed,
        rows: usize,
        input: &[f32],
        output: &mut [f32],
        saved: &mut [f32],
    ) {
        let (width, waves) = (self.input.shape.channels, self.waves());
        let inputs = input.chunks(self.input.row_stride()).take(rows);
        for (input, saved) in inputs.clone().zip(saved.chunks_mut(self.saved_size())) {
            let (sources, turns) = saved.split_at_mut(padded(waves));
            for (((source, turn), &column), frequency) in
                sources.iter_mut().zip(turns).zip(&self.sources).zip(&*packed.forward)
            {
                (*source, *turn) = (input[column], input[column] * frequency);
            }
        }
        for ((input, output), saved) in
            inputs.zip(output.chunks_mut(self.output.row_stride())).zip(saved.chunks_mut(self.saved_size()))
        {
            let (sines, cosines) = saved[padded(waves)..].split_at_mut(padded(waves));
            pointwise::sines_and_cosines(sines, cosines);
            output[..width].copy_from_slice(&input[..width]);
            output[width..][..waves].copy_from_slice(&sines[..waves]);
            output[width + waves..][..waves].copy_from_slice(&cosines[..waves]);
        }
    }

    pub fn backward(&self, packed: &Packed, mut pass: Backward) {
        let (width, waves) = (self.input.shape.channels, self.waves());
        if let Some(sums) = &mut pass.parameter_gradient {
            sums.fill(0.0);
        }
        dispatch!(simd_level(), _ => for row in 0..pass.rows {
            let gradient = &pass.output_gradient[row * self.output.row_stride()..];
            let saved = |part: usize| &pass.saved[row * self.saved_size() + part * padded(waves)..][..waves];
            let (of_sines, of_cosines) = (&gradient[width..][..waves], &gradient[width + waves..][..waves]);
            let pairs = of_sines.iter().zip(saved(2)).zip(of_cosines.iter().zip(saved(1)));
            let by_turn = pairs.map(|((of_sine, cosine), (of_cosine, sine))| TAU * (of_sine * cosine - of_cosine * sine));
            if let Some(sums) = &mut pass.parameter_gradient {
                for ((sum, source), slope) in sums.iter_mut().zip(saved(0)).zip(by_turn.clone()) {
                    *sum += source * slope;
                }
            }
            if let Some(to_input) = &mut pass.input_gradient {
                let to_input = &mut to_input[row * self.input.row_stride()..][..width];
                to_input.copy_from_slice(&gradient[..width]);
                for ((&column, frequency), slope) in self.sources.iter().zip(&*packed.forward).zip(by_turn) {
                    to_input[column] += frequency * slope;
                }
            }
        });
    }
}
