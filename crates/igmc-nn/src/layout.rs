//! Where a row's values lie in memory between two layers.

use crate::Shape;
use crate::kernels::{LANES, padded, row_stride};

/// A row with a border of zeros for the convolution that reads it, and each pixel `pixel_stride` wide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub border: usize,
    pub pixel_stride: usize,
}

impl Layout {
    /// Channels padded to whole vectors, which every layer writes.
    pub fn padded(shape: Shape, border: usize) -> Self {
        Self { shape, border, pixel_stride: padded(shape.channels) }
    }

    /// Channels side by side, so that an input of one or three channels wastes nothing.
    pub fn compact(shape: Shape, border: usize) -> Self {
        Self { shape, border, pixel_stride: shape.channels }
    }

    /// The distance between lines of pixels.
    pub fn line_stride(&self) -> usize {
        (self.shape.width + 2 * self.border) * self.pixel_stride
    }

    /// The distance between rows. Compact pixels get room for a vector that starts at the last of them.
    pub fn row_stride(&self) -> usize {
        let slack = if self.shape.is_image() && !self.pixel_stride.is_multiple_of(LANES) { LANES } else { 0 };
        row_stride((self.shape.height + 2 * self.border) * self.line_stride() + slack)
    }

    /// The offset of a pixel, counted from the border's corner.
    pub fn offset(&self, y: usize, x: usize) -> usize {
        y * self.line_stride() + x * self.pixel_stride
    }

    /// The offsets of one row's own pixels.
    pub fn pixels(&self) -> Vec<u32> {
        grid(self.shape.height, self.shape.width)
            .map(|(y, x)| self.offset(y + self.border, x + self.border) as u32)
            .collect()
    }

    /// `offsets` within one row, repeated for `rows` rows.
    pub fn repeat(&self, offsets: &[u32], rows: usize) -> Vec<u32> {
        (0..rows)
            .flat_map(|row| offsets.iter().map(move |offset| offset + (row * self.row_stride()) as u32))
            .collect()
    }

    /// The contiguous runs of a row's values, as their offsets and their common length.
    pub fn runs(&self) -> (Vec<u32>, usize) {
        let Shape { width, channels, .. } = self.shape;
        match (self.pixel_stride == channels, self.border) {
            (true, 0) => (vec![0], self.shape.size()),
            (true, _) => (self.pixels().into_iter().step_by(width).collect(), width * channels),
            (false, _) => (self.pixels(), channels),
        }
    }
}

/// Every (y, x) of a rectangle, line by line.
pub(crate) fn grid(height: usize, width: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..height).flat_map(move |y| (0..width).map(move |x| (y, x)))
}

/// A square window that slides over an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub size: usize,
    pub stride: usize,
}

impl Window {
    /// The window that leaves an image as it is.
    pub const SINGLE: Self = Self { size: 1, stride: 1 };

    /// How many times the window fits along `extent` pixels.
    pub fn count(self, extent: usize) -> usize {
        extent.checked_sub(self.size).map_or(0, |spare| spare / self.stride + 1)
    }

    /// The (y, x) of every member of every window, window by window, given the pooled shape.
    pub fn members(self, pooled: Shape) -> impl Iterator<Item = (usize, usize)> {
        grid(pooled.height, pooled.width).flat_map(move |(top, left)| {
            grid(self.size, self.size).map(move |(y, x)| (top * self.stride + y, left * self.stride + x))
        })
    }
}
