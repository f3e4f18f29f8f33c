//! The shape of one input row.

use serde::{Deserialize, Serialize};

/// The extent of one row. Values are stored with channels varying fastest, then width, then height.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Pixels down; 1 for a table.
    pub height: usize,
    /// Pixels across; 1 for a table.
    pub width: usize,
    /// Values per pixel; the number of columns for a table.
    pub channels: usize,
}

impl Shape {
    /// A row of plain columns.
    pub const fn flat(columns: usize) -> Self {
        Self { height: 1, width: 1, channels: columns }
    }

    /// The number of pixels.
    pub const fn pixels(self) -> usize {
        self.height.saturating_mul(self.width)
    }

    /// The number of values in one row.
    pub const fn size(self) -> usize {
        self.pixels().saturating_mul(self.channels)
    }

    /// Whether the row has more than one pixel.
    pub const fn is_image(self) -> bool {
        self.pixels() > 1
    }
}
