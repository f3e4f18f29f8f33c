//! The gradients of a convolution or a dense layer.

use super::{Affine, Form, Scratch};
use crate::kernels::pointwise::Finish;
use crate::kernels::product::{Gathered, Onto, Strided, finished_product, product};
use crate::kernels::sparse::{self, Flow, Pooled};
use crate::kernels::{Buffer, LANES, Offsets, narrow, picked, pool, reshape};
use crate::ops::{Backward, Packed};

impl Affine {
    pub fn backward(&self, packed: &Packed, pass: Backward, scratch: &mut Scratch) {
        let Backward {
            rows,
            input,
            saved,
            output_gradient,
            mut input_gradient,
            input_slopes,
            mut parameter_gradient,
        } = pass;
        let Scratch { patches: by_patch, gradient: spread, filters, survivors } = scratch;
        let (input_stride, narrow) = (self.input.row_stride(), self.is_narrow());
        let (mut narrow_biases, tap_values) = ([0.0; LANES], self.taps.len() * self.width);
        // Rows of whole vectors need no unpadding, so they are summed in place.
        let mut sums = parameter_gradient.as_deref_mut().map(|flat| match narrow {
            true => (&mut [][..], &mut narrow_biases[..]),
            false if self.width == self.channels => flat.split_at_mut(tap_values),
            false => spread.at_least(tap_values + self.width).split_at_mut(tap_values),
        });
        let transposed = sums.is_some() && matches!(self.form, Form::Narrow | Form::Sparse(_));
        let filters = filters.at_least(if transposed { self.channels * self.filter_size() } else { 0 });
        if matches!(self.form, Form::Sparse(_)) {
            filters.fill(0.0);
        }
        for (first, origins, places) in self.groups(rows) {
            let (input, gradient) =
                (&input[first * input_stride..], &output_gradient[first * self.output.row_stride()..]);
            let winners: &[u32] = bytemuck::cast_slice(&saved[first * self.saved_size()..]);
            let pooled =
                Pooled { gradient, places, origins, winners, width: self.width, channels: self.channels };
            let size = self.group_rows.min(rows - first) * input_stride;
            let mut to_input =
                input_gradient.as_deref_mut().map(|all| &mut all[first * input_stride..][..size]);
            let slopes = input_slopes.from(first * input_stride);
            if let Some(to_input) = to_input.as_mut().filter(|_| !self.dense) {
                to_input.fill(0.0);
            }
            if let Some((_, biases)) = &mut sums {
                pool::channel_sums(gradient, places, biases, first > 0);
            }
            let onto = if first == 0 { Onto::Zero } else { Onto::Output };
            let patches = self.patches.first(places.len() * self.window_size);
            let channels = self.channel_columns.all();
            let mut spread_out = None;
            match (&self.form, &mut sums) {
                (Form::Sparse(spans), _) => {
                    let to_filters = transposed.then_some(Flow { from: input, into: filters });
                    let to_image = to_input.as_deref_mut().map(|into| Flow { from: &packed.backward, into });
                    sparse::backward(&pooled, spans.all(), to_filters, to_image, survivors);
                }
                (_, None) => {}
                (Form::Picked(filter), Some((weights, _))) => {
                    if first == 0 {
                        weights.fill(0.0);
                    }
                    picked::add_gradient(&pooled, *filter, input, weights);
                }
                (Form::Narrow, _) => {
                    let left = Gathered { values: gradient, rows: channels, columns: places };
                    product(left, self.input_rows(input), onto, filters, self.filter_rows.all());
                }
                (Form::Wide, Some((weights, _))) => {
                    let left = Gathered { values: input, rows: self.taps.all(), columns: patches };
                    let (right, _) = *spread_out.insert(self.by_patch(&pooled, by_patch));
                    product(left, right, onto, weights, self.parameter_rows.all());
                }
            }
            match (to_input, &self.form) {
                (None, _) => {}
                (Some(to_input), Form::Sparse(_)) => slopes.apply(to_input),
                (Some(to_input), _) => {
                    let (by_patch, rows) = match spread_out {
                        Some(known) => known,
                        None => self.by_patch(&pooled, by_patch),
                    };
                    let left = Gathered { values: by_patch.values, rows, columns: channels };
                    self.spread_to_input(packed, left, patches, slopes, to_input);
                }
            }
        }
        if let (Some((weights, _)), Form::Sparse(_)) = (sums, &self.form) {
            let (starts, length) = (&self.runs.0, self.runs.1);
            for (run, &start) in weights.chunks_mut(length * self.width).zip(starts) {
                let from = (&filters[start..], self.filter_size());
                reshape::transpose(from, (self.channels, length), (run, self.width));
            }
        }
        match parameter_gradient {
            Some(flat) if narrow => self.unpack_narrow(filters, &narrow_biases, flat),
            Some(flat) if self.width != self.channels => {
                reshape::unpad_rows(spread, self.width, flat, self.channels)
            }
            _ => {}
        }
    }

    /// Takes each patch's gradient through the filters to the pixels under it, and then through their slopes.
    #[inline(always)]
    fn spread_to_input(
        &self,
        packed: &Packed,
        by_patch: Gathered,
        patches: Offsets,
        slopes: Finish,
        to_input: &mut [f32],
    ) {
        if self.dense {
            return finished_product(
                by_patch,
                self.filter_line(packed, 0),
                Onto::Zero,
                slopes,
                to_input,
                patches,
            );
        }
        // Patches overlap, so each line of the kernel adds to what is there.
        for line in 0..self.kernel_lines {
            let pixels = &mut to_input[self.input.offset(line, 0)..];
            product(by_patch, self.filter_line(packed, line), Onto::Output, pixels, patches);
        }
        slopes.apply(to_input);
    }

    /// Lays a narrow layer's gradient out as its parameters are.
    fn unpack_narrow(&self, filters: &[f32], biases: &[f32], flat: &mut [f32]) {
        let ((weights, rest), (starts, length)) =
            (flat.split_at_mut(self.taps.len() * self.channels), &self.runs);
        reshape::copy(&biases[..self.channels], rest);
        for (run, &start) in weights.chunks_mut(length * self.channels).zip(starts) {
            narrow::from_filters(&filters[start..], self.filter_size(), run, self.channels);
        }
    }

    /// The gradient as an evenly spaced patch × channel matrix, and the offsets of its rows.
    #[inline(always)]
    fn by_patch<'a>(&'a self, pooled: &Pooled<'a>, memory: &'a mut Buffer) -> (Strided<'a>, Offsets<'a>) {
        let (width, patches) = (self.width, pooled.places.len() * self.window_size);
        if self.dense {
            return (
                Strided { values: pooled.gradient, stride: self.output.row_stride(), width },
                pooled.places,
            );
        }
        let values = memory.at_least(patches * width);
        if self.window_size > 1 {
            pool::by_member(pooled, &self.members[..self.window_size], values);
        } else {
            reshape::gather_rows(pooled.gradient, &pooled.places, 1, values, width);
        }
        (Strided { values, stride: width, width }, self.patch_rows.first(patches))
    }
}
