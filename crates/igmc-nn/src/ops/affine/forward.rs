//! The outputs of a convolution or a dense layer.

use super::Affine;
use crate::kernels::pointwise::Finish;
use crate::kernels::product::{Gathered, Maximum, Onto, Strided, finished_product, pooled_product};
use crate::kernels::{Buffer, Offsets, narrow, reshape, row_stride};
use crate::ops::{Forward, Packed};

impl Affine {
    /// With `rectify`, a ReLU follows.
    pub fn forward(&self, packed: &Packed, pass: Forward, rectify: bool) {
        let filters =
            Strided { values: &packed.forward, stride: row_stride(self.channels), width: self.width };
        for (first, origins, places) in self.groups(pass.rows) {
            let values = &pass.input[first * self.input.row_stride()..];
            let output = &mut pass.output[first * self.output.row_stride()..];
            if self.is_narrow() {
                let (filters, biases) = (self.filter_line(packed, 0), &packed.forward[..self.channels]);
                narrow::forward(self.input_rows(values), filters, biases, output, &places);
                continue;
            }
            let left = Gathered { values, rows: origins, columns: self.taps.all() };
            let bias = &packed.forward[self.taps.len() * filters.stride..];
            if self.window_size == 1 {
                finished_product(left, filters, Onto::Row(bias), Finish::relu(rectify), output, places);
            } else {
                let winners = bytemuck::cast_slice_mut(&mut pass.saved[first * self.saved_size()..]);
                let pool = Maximum { members: self.members.all(), winners, rectify };
                let Some(winograd) = &self.winograd else {
                    pooled_product(left, filters, bias, pool, output, places);
                    continue;
                };
                let filters = Strided { values: &packed.transformed, ..filters };
                winograd.convolve(values, (filters, bias), pool, (output, places), pass.memory);
            }
        }
    }

    /// The weights of the inputs with the given `numbers`, copied to `memory`.
    pub fn rows_of<'a>(&self, packed: &Packed, numbers: &[u32], memory: &'a mut Buffer) -> Strided<'a> {
        let (values, stride) = (memory.at_least(numbers.len() * self.width), row_stride(self.channels));
        reshape::gather_rows(&packed.forward, numbers, stride, values, self.width);
        Strided { values, stride: self.width, width: self.width }
    }

    /// The forward pass of a dense layer from the inputs at `taps` alone, added to `base` instead of the biases.
    pub fn add_terms(&self, taps: Offsets, weights: Strided, base: &[f32], pass: Forward, rectify: bool) {
        for (first, origins, places) in self.groups(pass.rows) {
            let left = Gathered {
                values: &pass.input[first * self.input.row_stride()..],
                rows: origins,
                columns: taps,
            };
            let start = first * self.output.row_stride();
            let (base, output) = (Onto::Matrix(&base[start..]), &mut pass.output[start..]);
            finished_product(left, weights, base, Finish::relu(rectify), output, places);
        }
    }
}
