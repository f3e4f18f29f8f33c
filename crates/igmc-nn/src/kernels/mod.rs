//! The inner loops, written once over vectors of 16 lanes and compiled for every SIMD level.

mod buffer;
pub mod math;
pub(crate) mod narrow;
mod noise;
mod offsets;
pub(crate) mod picked;
pub(crate) mod pointwise;
pub(crate) mod pool;
pub(crate) mod product;
pub(crate) mod reshape;
pub(crate) mod sparse;
mod unchecked;

use std::sync::LazyLock;

use fearless_simd::{Level, f32x16, prelude::*};

pub use buffer::Buffer;
pub use noise::{Noise, NoiseLanes};
pub(crate) use offsets::{Offsets, Table, evenly};

/// Channels are padded to a multiple of this, and are the lanes of every vector.
pub(crate) const LANES: usize = 16;

/// `count` rounded up to whole vectors.
pub(crate) const fn padded(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

/// A stride for rows of `count` values. Multiples of 512 bytes would crowd a column into few cache sets.
pub(crate) const fn row_stride(count: usize) -> usize {
    if padded(count).is_multiple_of(128) { padded(count) + LANES } else { padded(count) }
}

/// The levels that this machine has, best first.
fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    let candidates = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx512", best.as_avx512().map(Level::Avx512)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx2", best.as_avx2().map(Level::Avx2)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", best.as_neon().map(Level::Neon)),
        ("baseline", Some(if cfg!(target_arch = "wasm32") { best } else { Level::baseline() })),
    ];
    candidates.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let (levels, wanted) = (levels(), std::env::var("IGMC_SIMD").unwrap_or_default());
    *levels.iter().find(|(name, _)| *name == wanted).unwrap_or(&levels[0])
});

/// The best SIMD level of this machine, or a lower one named in the environment variable `IGMC_SIMD`.
#[inline]
pub fn simd_level() -> Level {
    CHOSEN.1
}

/// The name of [`simd_level`]: `avx512`, `avx2`, `sse4.2`, `neon` or `baseline`.
pub fn simd_name() -> &'static str {
    CHOSEN.0
}

/// The floats in one register.
#[inline(always)]
fn lanes_of<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(vector: f32x16<S>, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + LANES]);
}
