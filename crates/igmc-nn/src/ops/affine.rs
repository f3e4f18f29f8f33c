//! Convolutions and dense layers. A dense layer is a convolution whose one patch is the whole row.
//!
//! The parameters are a (taps + 1) × channels matrix: a row for each value of a patch, then the biases.
//! A max pool that follows is done here, while the convolution's output is still in the nearest cache.

use super::{Backward, Packed};
use crate::kernels::pool::{self, Windows};
use crate::kernels::product::{Gathered, Onto, Strided, product};
use crate::kernels::sparse::{self, Flow, Pooled, Survivors};
use crate::kernels::{Buffer, LANES, evenly, padded, reshape, row_stride};
use crate::layout::{Layout, Window, grid};

/// Rows are multiplied together until they have about this many patches.
const GROUP_PATCHES: usize = 256;
/// The windows that are convolved before they are pooled.
const POOLED_AT_ONCE: usize = 36;

/// Working memory that the stages of a pass share.
#[derive(Clone, Default)]
pub(crate) struct Scratch {
    /// Patch × channel.
    patches: Buffer,
    /// The parameters' gradient, with padded rows.
    gradient: Buffer,
    /// The same, as channel × patch.
    filters: Buffer,
    survivors: Survivors,
}

impl Scratch {
    /// Grows to what `affine` needs for `rows` rows.
    pub fn reserve(&mut self, affine: &Affine, rows: usize) {
        let grow = |buffer: &mut Buffer, size: usize| {
            if buffer.len() < size {
                *buffer = Buffer::zeros(size);
            }
        };
        grow(&mut self.patches, affine.group(rows.min(affine.group_rows)).0.len() * affine.width);
        if affine.width != affine.channels {
            grow(&mut self.gradient, affine.parameter_rows.len() * affine.width);
        }
        if affine.spans.is_some() {
            grow(&mut self.filters, affine.channels * affine.filter_size());
        }
    }
}

pub(crate) struct Affine {
    input: Layout,
    output: Layout,
    pub channels: usize,
    /// `channels` in whole vectors.
    width: usize,
    kernel_lines: usize,
    /// One line of a patch as it lies in memory, in whole vectors.
    line_size: usize,
    /// Members per pooling window; 1 without a pool.
    window_size: usize,
    group_rows: usize,
    /// The offset of each value within a patch.
    pub taps: Vec<u32>,
    /// Taps that lie side by side: where each run starts in a filter, and the runs' length.
    runs: (Vec<usize>, usize),
    /// For a group of rows: where each patch starts, window by window.
    patches: Vec<u32>,
    /// For a group of rows: where each output pixel lies.
    places: Vec<u32>,
    /// The rows of a patch × channel matrix, and of a parameter matrix, in scratch memory.
    patch_rows: Vec<u32>,
    parameter_rows: Vec<u32>,
    channel_columns: Vec<u32>,
    /// The offsets of a patch's vectors, if the sparse backward pass pays.
    spans: Option<Vec<u32>>,
}

impl Affine {
    pub fn new(input: Layout, output: Layout, kernel: (usize, usize), stride: usize, pool: Window) -> Self {
        let (channels, depth) = (output.shape.channels, input.shape.channels);
        let (width, line_size) = (padded(channels), padded(kernel.1 * input.pixel_stride));
        let patches: Vec<u32> =
            pool.members(output.shape).map(|(y, x)| input.offset(y * stride, x * stride) as u32).collect();
        let group_rows = if pool.size > 1 { 1 } else { (GROUP_PATCHES / patches.len()).max(1) };
        let taps: Vec<u32> = grid(kernel.0, kernel.1)
            .flat_map(|(y, x)| (0..depth).map(move |channel| (input.offset(y, x) + channel) as u32))
            .collect();
        let run_pixels = if input.pixel_stride == depth { kernel.1 } else { 1 };
        let run_starts =
            grid(kernel.0, kernel.1).step_by(run_pixels).map(|(y, x)| y * line_size + x * input.pixel_stride);
        let spans =
            grid(kernel.0, line_size / LANES).map(|(y, vector)| (input.offset(y, 0) + vector * LANES) as u32);
        // The sparse pass takes its lanes from the patch, so they must be mostly real values.
        let sparse = pool.size > 1 && 2 * kernel.1 * depth >= line_size;
        Self {
            channels,
            width,
            kernel_lines: kernel.0,
            line_size,
            window_size: pool.size * pool.size,
            group_rows,
            runs: (run_starts.collect(), run_pixels * depth),
            patch_rows: evenly(group_rows * patches.len(), width),
            patches: input.repeat(&patches, group_rows),
            places: output.repeat(&output.pixels(), group_rows),
            parameter_rows: evenly(taps.len() + 1, width),
            channel_columns: evenly(channels, 1),
            spans: sparse.then(|| spans.collect()),
            taps,
            input,
            output,
        }
    }

    /// Where each patch of one row starts.
    pub fn row_patches(&self) -> &[u32] {
        &self.patches[..self.patches.len() / self.group_rows]
    }

    /// The values that the forward pass saves per row: each window's winners.
    pub fn saved_size(&self) -> usize {
        if self.window_size > 1 { self.places.len() * self.width } else { 0 }
    }

    fn filter_size(&self) -> usize {
        self.kernel_lines * self.line_size
    }

    fn filter_stride(&self) -> usize {
        if self.spans.is_some() { self.filter_size() } else { row_stride(self.filter_size()) }
    }

    pub fn packed(&self, backward: bool) -> Packed {
        Packed {
            forward: Buffer::zeros((self.taps.len() + 1) * row_stride(self.channels)),
            backward: Buffer::zeros(if backward { self.channels * self.filter_stride() } else { 0 }),
        }
    }

    pub fn pack(&self, parameters: &[f32], packed: &mut Packed) {
        let (stride, (starts, length)) = (row_stride(self.channels), &self.runs);
        reshape::pad_rows(parameters, self.channels, &mut packed.forward, stride);
        if !packed.backward.is_empty() {
            for (run, &start) in starts.iter().enumerate() {
                let from = (&packed.forward[run * length * stride..], stride);
                reshape::transpose(
                    from,
                    (*length, self.channels),
                    (&mut packed.backward[start..], self.filter_stride()),
                );
            }
        }
    }

    /// The patches and places of `rows` rows of a group.
    fn group(&self, rows: usize) -> (&[u32], &[u32]) {
        (&self.patches[..rows * self.row_patches().len()], &self.places[..rows * self.output.shape.pixels()])
    }

    fn windows<'a>(&'a self, patches: &'a [u32], places: &'a [u32]) -> Windows<'a> {
        let members = &self.patch_rows[..patches.len()];
        Windows { members, labels: patches, places, size: self.window_size, width: self.width }
    }

    pub fn forward(
        &self,
        packed: &Packed,
        rows: usize,
        input: &[f32],
        output: &mut [f32],
        saved: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let filters =
            Strided { values: &packed.forward, stride: row_stride(self.channels), width: self.width };
        let bias = Onto::Row(&packed.forward[self.taps.len() * filters.stride..]);
        for first in (0..rows).step_by(self.group_rows) {
            let (patches, places) = self.group(self.group_rows.min(rows - first));
            let left = Gathered {
                values: &input[first * self.input.row_stride()..],
                rows: patches,
                columns: &self.taps,
            };
            let output = &mut output[first * self.output.row_stride()..];
            if self.window_size == 1 {
                product(left, filters, bias, output, places);
                continue;
            }
            let winners: &mut [u32] = bytemuck::cast_slice_mut(&mut saved[first * self.saved_size()..]);
            let blocks = patches.chunks(POOLED_AT_ONCE * self.window_size).zip(places.chunks(POOLED_AT_ONCE));
            for ((patches, places), winners) in blocks.zip(winners.chunks_mut(POOLED_AT_ONCE * self.width)) {
                let windows = self.windows(patches, places);
                product(
                    Gathered { rows: patches, ..left },
                    filters,
                    bias,
                    &mut scratch.patches,
                    windows.members,
                );
                pool::maximum(windows, &scratch.patches, output, winners);
            }
        }
    }

    pub fn backward(&self, packed: &Packed, pass: Backward, scratch: &mut Scratch) {
        let Backward { rows, input, saved, output_gradient, mut input_gradient, mut parameter_gradient } =
            pass;
        let (input_stride, weights) = (self.input.row_stride(), self.taps.len() * self.width);
        // Rows of whole vectors need no unpadding, so they are summed in place.
        let in_place = self.width == self.channels;
        let mut sums = parameter_gradient
            .as_deref_mut()
            .map(|flat| if in_place { flat } else { &mut *scratch.gradient });
        if let Some(sums) = &mut sums {
            sums[weights..][..self.width].fill(0.0);
            if self.spans.is_some() {
                scratch.filters[..self.channels * self.filter_size()].fill(0.0);
            }
        }
        for first in (0..rows).step_by(self.group_rows) {
            let count = self.group_rows.min(rows - first);
            let (patches, places) = self.group(count);
            let (input, gradient) =
                (&input[first * input_stride..], &output_gradient[first * self.output.row_stride()..]);
            let winners: &[u32] = bytemuck::cast_slice(&saved[first * self.saved_size()..]);
            let mut to_input = input_gradient
                .as_deref_mut()
                .map(|all| &mut all[first * input_stride..][..count * input_stride]);
            if let Some(to_input) = &mut to_input {
                to_input.fill(0.0);
            }
            if let Some(sums) = &mut sums {
                pool::add_channel_sums(gradient, places, &mut sums[weights..][..self.width]);
            }
            if let Some(spans) = &self.spans {
                let pooled = Pooled { gradient, places, winners, width: self.width, channels: self.channels };
                let to_filters = sums.is_some().then(|| Flow { from: input, into: &mut scratch.filters });
                let to_image = to_input.map(|into| Flow { from: &packed.backward, into });
                sparse::backward(&pooled, spans, to_filters, to_image, &mut scratch.survivors);
                continue;
            }
            let by_patch = &mut scratch.patches[..];
            if self.window_size > 1 {
                pool::to_winners::<false>(self.windows(patches, places), gradient, winners, by_patch);
            } else {
                reshape::gather_rows(gradient, places, by_patch, self.width);
            }
            if let Some(sums) = &mut sums {
                let left = Gathered { values: input, rows: &self.taps, columns: patches };
                let right = Strided { values: by_patch, stride: self.width, width: self.width };
                let onto = if first == 0 { Onto::Zero } else { Onto::Output };
                product(left, right, onto, sums, &self.parameter_rows[..self.taps.len()]);
            }
            if let Some(to_input) = to_input {
                self.spread_to_input(packed, by_patch, patches, to_input);
            }
        }
        if let (Some(sums), Some(_)) = (sums, &self.spans) {
            let (starts, length) = &self.runs;
            for (run, &start) in starts.iter().enumerate() {
                let from = (&scratch.filters[start..], self.filter_size());
                reshape::transpose(
                    from,
                    (self.channels, *length),
                    (&mut sums[run * length * self.width..], self.width),
                );
            }
        }
        if let Some(flat) = parameter_gradient.filter(|_| !in_place) {
            reshape::unpad_rows(&scratch.gradient, self.width, flat, self.channels);
        }
    }

    /// Adds each patch's gradient times the filters to the pixels under it, a line of the kernel at a time.
    fn spread_to_input(
        &self,
        packed: &Packed,
        by_patch: &[f32],
        patches: &[u32],
        input_gradient: &mut [f32],
    ) {
        let left = Gathered {
            values: by_patch,
            rows: &self.patch_rows[..patches.len()],
            columns: &self.channel_columns,
        };
        for line in 0..self.kernel_lines {
            let values = &packed.backward[line * self.line_size..];
            let right = Strided { values, stride: self.filter_stride(), width: self.line_size };
            product(left, right, Onto::Output, &mut input_gradient[self.input.offset(line, 0)..], patches);
        }
    }
}
