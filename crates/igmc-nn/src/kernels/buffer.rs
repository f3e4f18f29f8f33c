//! Memory aligned to cache lines, so that no vector load straddles two.

use std::ops::{Deref, DerefMut};

use super::LANES;

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

/// Aligned floats, in whole vectors.
#[derive(Clone, Debug, Default)]
pub struct Buffer(Vec<Line>);

impl Buffer {
    /// At least `count` zeros.
    pub fn zeros(count: usize) -> Self {
        Self(vec![Line([0.0; LANES]); count.div_ceil(LANES)])
    }

    /// Room for `count` values, which are arbitrary.
    pub(crate) fn at_least(&mut self, count: usize) -> &mut [f32] {
        if self.len() < count {
            *self = Self::zeros(count);
        }
        &mut self[..count]
    }
}

impl From<&[f32]> for Buffer {
    /// `values`, then zeros up to a whole vector.
    fn from(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer[..values.len()].copy_from_slice(values);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
