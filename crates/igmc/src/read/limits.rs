//! The most that the readers take. Memory may run short sooner; see [`memory`](crate::memory).

use crate::{Error, Result};

/// Rows held in memory at once. Predictions stream, and have no such limit.
pub const MOST_ROWS: usize = 1_000_000_000;
/// Columns of a table.
pub const MOST_COLUMNS: usize = 100_000;
/// Bytes in one row of a text file.
pub const LONGEST_ROW: usize = 16 << 20;
/// Pixels in one image.
pub const MOST_PIXELS: usize = 120_000_000;
/// A compressed file may always expand to this many bytes.
pub const FREELY_EXPANDED: u64 = 256 << 20;
/// Beyond that, it may expand to this many times its size.
pub const GREATEST_EXPANSION: u64 = 500;

pub(super) fn check_rows(name: &str, rows: usize) -> Result<()> {
    check(name, rows, MOST_ROWS, "rows")
}

pub(super) fn check_columns(name: &str, columns: usize) -> Result<()> {
    check(name, columns, MOST_COLUMNS, "columns")
}

pub(super) fn check_pixels(name: &str, pixels: usize) -> Result<()> {
    check(name, pixels, MOST_PIXELS, "pixels in an image")
}

fn check(name: &str, count: usize, most: usize, noun: &str) -> Result<()> {
    match count <= most {
        true => Ok(()),
        false => Err(Error::Limit(format!("{name} has {count} {noun}, and the limit is {most}"))),
    }
}

/// Fails if `compressed` bytes may not expand to `expanded`.
pub(super) fn check_expansion(compressed: u64, expanded: u64) -> std::io::Result<()> {
    if expanded <= FREELY_EXPANDED.max(compressed.saturating_mul(GREATEST_EXPANSION)) {
        return Ok(());
    }
    Err(std::io::Error::other(format!(
        "it expands to over {} MiB and over {GREATEST_EXPANSION} times its size, which is past the limit",
        FREELY_EXPANDED >> 20
    )))
}
