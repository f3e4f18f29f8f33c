//! A pool on its own: an average, or a maximum that does not directly follow a convolution.

use super::{Backward, Forward};
use crate::kernels::pool::{self, Windows};
use crate::layout::{Layout, Window};

pub(crate) struct Pooling {
    input: Layout,
    output: Layout,
    maximum: bool,
    members: Vec<u32>,
    places: Vec<u32>,
}

impl Pooling {
    pub fn new(input: Layout, output: Layout, window: Window, maximum: bool) -> Self {
        let members = window.members(output.shape).map(|(y, x)| input.offset(y, x) as u32).collect();
        Self { input, output, maximum, members, places: output.pixels() }
    }

    /// The values that the forward pass saves per row: each window's winners.
    pub fn saved_size(&self) -> usize {
        if self.maximum { self.places.len() * self.input.pixel_stride } else { 0 }
    }

    fn windows(&self) -> Windows<'_> {
        let (size, width) = (self.members.len() / self.places.len(), self.input.pixel_stride);
        Windows { members: &self.members, places: &self.places, size, width }
    }

    pub fn forward(&self, Forward { rows, input, output, saved, .. }: Forward) {
        for row in 0..rows {
            let (input, output) =
                (&input[row * self.input.row_stride()..], &mut output[row * self.output.row_stride()..]);
            if self.maximum {
                pool::maximum(
                    self.windows(),
                    input,
                    output,
                    bytemuck::cast_slice_mut(&mut saved[row * self.saved_size()..]),
                );
            } else {
                pool::average(self.windows(), input, output);
            }
        }
    }

    pub fn backward(&self, pass: Backward) {
        let Some(input_gradient) = pass.input_gradient else { return };
        for (row, to_input) in input_gradient.chunks_mut(self.input.row_stride()).take(pass.rows).enumerate()
        {
            let gradient = &pass.output_gradient[row * self.output.row_stride()..];
            to_input.fill(0.0);
            if self.maximum {
                let winners = bytemuck::cast_slice(&pass.saved[row * self.saved_size()..]);
                pool::to_winners(self.windows(), gradient, winners, to_input);
            } else {
                pool::to_members(self.windows(), gradient, to_input);
            }
            pass.input_slopes.from(row * self.input.row_stride()).apply(to_input);
        }
    }
}
