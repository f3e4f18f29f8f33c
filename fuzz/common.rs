//! What the fuzz targets share.

use std::io::Cursor;
use std::sync::LazyLock;

use igmc::Runner;
use igmc::read::{Purpose, ReadOptions, Reader};
use igmc::table::Data;

pub static RUNNER: LazyLock<Runner> = LazyLock::new(|| Runner::new(Some(1)).unwrap());

/// Reads bytes as a file.
pub fn read(bytes: Vec<u8>, options: &ReadOptions, purpose: &Purpose) -> igmc::Result<Data> {
    RUNNER.install(|| Reader::new("input", Cursor::new(bytes), options, purpose, &RUNNER)?.read_all(&RUNNER))
}
