//! Where a row's values lie in memory between two layers.

use crate::Shape;
use crate::kernels::reshape::copy_each;
use crate::kernels::{LANES, padded, row_stride};

/// A row with a border of zeros for the convolution that reads it, and each pixel `pixel_stride` wide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub border: usize,
    pub pixel_stride: usize,
    row_stride: usize,
}

impl Layout {
    /// Channels padded to whole vectors, which every layer writes.
    pub fn padded(shape: Shape, border: usize) -> Self {
        Self::new(shape, border, padded(shape.channels))
    }

    /// Channels side by side, so that an input of one or three channels wastes nothing.
    pub fn compact(shape: Shape, border: usize) -> Self {
        Self::new(shape, border, shape.channels)
    }

    fn new(shape: Shape, border: usize, pixel_stride: usize) -> Self {
        // Compact pixels get room for a vector that starts at the last of them.
        let slack = if shape.is_image() && !pixel_stride.is_multiple_of(LANES) { LANES } else { 0 };
        let size = (shape.height + 2 * border) * (shape.width + 2 * border) * pixel_stride;
        Self { shape, border, pixel_stride, row_stride: row_stride(size + slack) }
    }

    /// The same memory as one line of pixels. There must be no border.
    pub fn as_line(self) -> Self {
        Self { shape: Shape { height: 1, width: self.shape.pixels(), ..self.shape }, ..self }
    }

    /// The distance between lines of pixels.
    pub fn line_stride(&self) -> usize {
        (self.shape.width + 2 * self.border) * self.pixel_stride
    }

    /// The distance between rows.
    pub fn row_stride(&self) -> usize {
        self.row_stride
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

    /// The contiguous runs of a row's values.
    fn runs(&self) -> Runs {
        let Shape { height, width, channels } = self.shape;
        let (pixel, line) = (self.pixel_stride, self.line_stride());
        match (pixel == channels, self.border) {
            (true, 0) => Runs { lines: 1, length: self.shape.size(), step: self.row_stride() },
            (true, _) => Runs { lines: 1, length: width * channels, step: line },
            (false, _) => Runs { lines: height, length: channels, step: pixel },
        }
    }

    /// Lays `rows` out in `stored`, and returns their number.
    #[inline(always)]
    pub fn scatter<'a>(&self, rows: impl Iterator<Item = &'a [f32]>, stored: &mut [f32]) -> usize {
        let (size, mut count) = (self.shape.size(), 0);
        let (Runs { lines, length, step }, stride) = (self.runs(), self.row_stride());
        let mut places = stored.chunks_mut(stride);
        let pairs = rows.map(
            #[inline(always)]
            |row| {
                assert!(row.len() == size, "a row has another size");
                count += 1;
                (row, places.next().expect("there is room for every row"))
            },
        );
        if length == size && self.border == 0 {
            copy_each(size, pairs);
            return count;
        }
        for (row, stored) in pairs {
            for (line, values) in row.chunks(size / lines).enumerate() {
                let stored = &mut stored[self.offset(line + self.border, self.border)..];
                copy_each(length, values.chunks(length).zip(stored.chunks_mut(step)));
            }
        }
        count
    }

    /// The reverse of [`scatter`](Self::scatter), for as many rows as fill `rows`.
    pub fn gather(&self, stored: &[f32], rows: &mut [f32]) {
        let (size, Runs { lines, length, step }) = (self.shape.size(), self.runs());
        let pairs = stored.chunks(self.row_stride()).zip(rows.chunks_mut(size));
        if length == size && self.border == 0 {
            return copy_each(size, pairs);
        }
        for (stored, row) in pairs {
            for (line, values) in row.chunks_mut(size / lines).enumerate() {
                let stored = &stored[self.offset(line + self.border, self.border)..];
                copy_each(length, stored.chunks(step).zip(values.chunks_mut(length)));
            }
        }
    }
}

/// A row as `lines` equal parts, each made of runs of `length` values that lie `step` apart.
struct Runs {
    lines: usize,
    length: usize,
    step: usize,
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
