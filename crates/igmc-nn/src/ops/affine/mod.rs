//! Convolutions and dense layers. A dense layer is a convolution whose one patch is the whole row.
//!
//! The parameters are a (taps + 1) × channels matrix: a row for each value of a patch, then the biases.
//! A max pool and a ReLU that follow are done here, before the convolution's sums leave the registers.

mod backward;
mod forward;

use super::Packed;
use crate::kernels::narrow;
use crate::kernels::picked::Filter;
use crate::kernels::product::{MEMBERS, Strided, Winograd};
use crate::kernels::sparse::Survivors;
use crate::kernels::{Buffer, LANES, Offsets, Table, evenly, padded, reshape, row_stride};
use crate::layout::{Layout, Window, grid};

/// Rows are multiplied together until they have about this many patches.
const GROUP_PATCHES: usize = 256;

/// Working memory that the stages of a pass share.
#[derive(Clone, Default)]
pub(crate) struct Scratch {
    /// Patch × channel, or an image as the forward pass has transformed it.
    pub patches: Buffer,
    /// The parameters' gradient, with padded rows.
    gradient: Buffer,
    /// The same, as channel × patch.
    filters: Buffer,
    survivors: Survivors,
}

/// How the gradients are found.
enum Form {
    /// By products whose lanes are the channels.
    Wide,
    /// A dense layer of few outputs, whose lanes are its inputs in the forward pass too.
    Narrow,
    /// By visiting each window's winners. These are the offsets of a patch's vectors.
    Sparse(Table),
    /// The filters' by picking each window's winning pixels, and the input's as if wide.
    Picked(Filter),
}

pub(crate) struct Affine {
    input: Layout,
    output: Layout,
    form: Form,
    /// How the forward pass saves multiplications, if it can.
    pub winograd: Option<Winograd>,
    pub channels: usize,
    /// `channels` in whole vectors.
    width: usize,
    /// Whether the one patch is the whole row.
    pub dense: bool,
    kernel_lines: usize,
    /// One line of a patch as it lies in memory, in whole vectors.
    line_size: usize,
    /// Members per pooling window; 1 without a pool.
    window_size: usize,
    /// The offset of each member from its window's first patch, padded for the kernel.
    members: Table,
    group_rows: usize,
    /// The offset of each value within a patch.
    pub taps: Table,
    /// Taps that lie side by side: where each run starts in a filter, and the runs' length.
    runs: (Vec<usize>, usize),
    /// For a group of rows: where each window's first patch starts, and where its output pixel lies.
    origins: Table,
    places: Table,
    /// For a group of rows: where each patch starts, window by window.
    patches: Table,
    /// The rows of a patch × channel matrix, of a parameter matrix and of the filters, in scratch memory.
    patch_rows: Table,
    parameter_rows: Table,
    filter_rows: Table,
    channel_columns: Table,
}

impl Affine {
    pub fn dense(input: Layout, output: Layout) -> Self {
        Self::new(input.as_line(), output, (1, input.shape.pixels()), 1, Window::SINGLE)
    }

    pub fn new(input: Layout, output: Layout, kernel: (usize, usize), stride: usize, pool: Window) -> Self {
        let (channels, depth) = (output.shape.channels, input.shape.channels);
        let (width, line_size) = (padded(channels), padded(kernel.1 * input.pixel_stride));
        let dense = (kernel, input.shape.height, input.border) == ((1, input.shape.width), 1, 0);
        let patch_at = |y: usize, x: usize| input.offset(y * stride, x * stride) as u32;
        let members: Vec<u32> = grid(pool.size, pool.size).map(|(y, x)| patch_at(y, x)).collect();
        // Windows that share no pixels follow each other, so that a sparse pass need not wait for its stores.
        let apart = if pool.size > 1 {
            (kernel.1 + (pool.size - 1) * stride).div_ceil(pool.stride * stride)
        } else {
            1
        };
        let mut windows = Vec::from_iter(grid(output.shape.height, output.shape.width).zip(output.pixels()));
        windows.sort_by_key(|&((y, x), _)| (y % apart, x % apart));
        let (origins, places): (Vec<u32>, Vec<u32>) = windows
            .iter()
            .map(|&((y, x), place)| (patch_at(y * pool.stride, x * pool.stride), place))
            .unzip();
        let patches =
            Vec::from_iter(origins.iter().flat_map(|origin| members.iter().map(move |at| origin + at)));
        let group_rows = if pool.size > 1 { 1 } else { (GROUP_PATCHES / patches.len()).max(1) };
        let taps: Vec<u32> = grid(kernel.0, kernel.1)
            .flat_map(|(y, x)| (0..depth).map(move |channel| (input.offset(y, x) + channel) as u32))
            .collect();
        let run_pixels = if input.pixel_stride == depth { kernel.1 } else { 1 };
        let run_starts =
            grid(kernel.0, kernel.1).step_by(run_pixels).map(|(y, x)| y * line_size + x * input.pixel_stride);
        let spans =
            grid(kernel.0, line_size / LANES).map(|(y, vector)| (input.offset(y, 0) + vector * LANES) as u32);
        let filter = Filter { lines: kernel.0, length: kernel.1 * depth, line_stride: input.line_stride() };
        // The sparse and narrow forms take their lanes from the patch, so enough of those must be real values.
        let form = if (pool.size, stride, input.pixel_stride) == (2, 1, depth) && filter.suits(depth) {
            Form::Picked(filter)
        } else if pool.size > 1 && 4 * filter.length >= line_size {
            Form::Sparse(Vec::from_iter(spans).into())
        } else if dense && channels <= narrow::MOST_OUTPUTS && 2 * filter.length >= line_size {
            Form::Narrow
        } else {
            Form::Wide
        };
        let winograd = ((pool.size, pool.stride, stride) == (2, 2, 1))
            .then(|| {
                Winograd::new(input, kernel.0, &Vec::from_iter(windows.iter().map(|&(window, _)| window)))
            })
            .flatten();
        let padded_members =
            (0..members.len().next_multiple_of(MEMBERS)).map(|at| members[at.min(members.len() - 1)]);
        Self {
            form,
            winograd,
            channels,
            width,
            dense,
            kernel_lines: kernel.0,
            line_size,
            window_size: members.len(),
            members: Vec::from_iter(padded_members).into(),
            group_rows,
            runs: (run_starts.collect(), run_pixels * depth),
            origins: input.repeat(&origins, group_rows).into(),
            places: output.repeat(&places, group_rows).into(),
            patch_rows: evenly(group_rows * patches.len(), width).into(),
            patches: input.repeat(&patches, group_rows).into(),
            parameter_rows: evenly(taps.len(), width).into(),
            filter_rows: evenly(channels, kernel.0 * line_size).into(),
            channel_columns: evenly(channels, 1).into(),
            taps: taps.into(),
            input,
            output,
        }
    }

    /// Where each patch of one row starts.
    pub fn row_patches(&self) -> &[u32] {
        &self.patches[..self.output.shape.pixels() * self.window_size]
    }

    /// The values that the forward pass saves per row: each window's winners.
    pub fn saved_size(&self) -> usize {
        if self.window_size > 1 { self.places.len() * self.width } else { 0 }
    }

    /// Whether its lanes are its inputs. [`forward`](Self::forward) can then apply no ReLU.
    pub fn is_narrow(&self) -> bool {
        matches!(self.form, Form::Narrow)
    }

    fn filter_size(&self) -> usize {
        self.kernel_lines * self.line_size
    }

    fn filter_stride(&self) -> usize {
        if matches!(self.form, Form::Wide) { row_stride(self.filter_size()) } else { self.filter_size() }
    }

    pub fn packed(&self, backward: bool) -> Packed {
        let narrow = self.is_narrow();
        Packed {
            forward: Buffer::zeros(if narrow { 1 } else { self.taps.len() + 1 } * row_stride(self.channels)),
            transformed: Buffer::zeros(
                self.winograd.as_ref().map_or(0, Winograd::filter_rows) * row_stride(self.channels),
            ),
            backward: Buffer::zeros(if backward || narrow {
                self.channels * self.filter_stride()
            } else {
                0
            }),
        }
    }

    pub fn pack(&self, parameters: &[f32], packed: &mut Packed) {
        let (stride, (starts, length)) = (row_stride(self.channels), &self.runs);
        if self.is_narrow() {
            let (weights, biases) = parameters.split_at(self.taps.len() * self.channels);
            reshape::copy(biases, &mut packed.forward[..self.channels]);
            for (run, &start) in weights.chunks(length * self.channels).zip(starts) {
                narrow::to_filters(run, self.channels, &mut packed.backward[start..], self.filter_size());
            }
            return;
        }
        reshape::pad_rows(parameters, self.channels, &mut packed.forward, stride);
        if let Some(winograd) = &self.winograd {
            winograd.transform_filters(
                Strided { values: &packed.forward, stride, width: self.width },
                &mut packed.transformed,
            );
        }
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

    /// The first row of each group in `rows` rows, with the origins and places of its windows.
    fn groups(&self, rows: usize) -> impl Iterator<Item = (usize, Offsets<'_>, Offsets<'_>)> {
        let next = move |first: &usize| Some(first + self.group_rows).filter(|&next| next < rows);
        std::iter::successors((rows > 0).then_some(0), next).map(move |first| {
            let windows = self.group_rows.min(rows - first) * self.output.shape.pixels();
            (first, self.origins.first(windows), self.places.first(windows))
        })
    }

    /// One line of every filter, as channel × tap.
    fn filter_line<'a>(&self, packed: &'a Packed, line: usize) -> Strided<'a> {
        let values = &packed.backward[line * self.line_size..];
        Strided { values, stride: self.filter_stride(), width: self.line_size }
    }

    /// The rows of a dense layer's input.
    fn input_rows<'a>(&self, values: &'a [f32]) -> Strided<'a> {
        Strided { values, stride: self.input.row_stride(), width: self.line_size }
    }
}
