//! Loads and stores for inner loops whose bounds were checked once, beforehand.
#![allow(unsafe_code)]

use fearless_simd::{f32x16, prelude::*};

/// # Safety
/// A whole vector must be readable `at` values after `start`.
#[inline(always)]
pub(super) unsafe fn read<S: Simd>(simd: S, start: *const f32, at: usize) -> f32x16<S> {
    f32x16::load_array_ref(simd, unsafe { &*start.add(at).cast() })
}

/// # Safety
/// A whole vector must be writable `at` values after `start`.
#[inline(always)]
pub(super) unsafe fn write<S: Simd>(vector: f32x16<S>, start: *mut f32, at: usize) {
    vector.store_array(unsafe { &mut *start.add(at).cast() });
}
