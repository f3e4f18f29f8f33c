//! Tables of offsets that know their largest entry, so that one comparison bounds every access through them.

use std::ops::{Deref, Range};

/// Some offsets. None is larger than [`farthest`](Self::farthest), which the kernels' safety rests on.
#[derive(Clone, Copy)]
pub(crate) struct Offsets<'a> {
    offsets: &'a [u32],
    farthest: usize,
}

impl<'a> Offsets<'a> {
    #[inline(always)]
    pub fn farthest(self) -> usize {
        self.farthest
    }

    #[inline(always)]
    pub fn as_slice(self) -> &'a [u32] {
        self.offsets
    }

    /// Some of the offsets, under the bound of them all.
    #[inline(always)]
    pub fn part(self, range: Range<usize>) -> Self {
        Self { offsets: &self.offsets[range], ..self }
    }
}

impl<'a> From<&'a [u32]> for Offsets<'a> {
    fn from(offsets: &'a [u32]) -> Self {
        Self { offsets, farthest: offsets.iter().fold(0, |most, &offset| most.max(offset)) as usize }
    }
}

impl Deref for Offsets<'_> {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        self.offsets
    }
}

/// Offsets that are used again and again, whole or in part.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    offsets: Vec<u32>,
    /// The largest of the first 0, 1, 2, … offsets.
    farthest: Vec<u32>,
}

impl Table {
    #[inline(always)]
    pub fn first(&self, count: usize) -> Offsets<'_> {
        Offsets { offsets: &self.offsets[..count], farthest: self.farthest[count] as usize }
    }

    #[inline(always)]
    pub fn all(&self) -> Offsets<'_> {
        self.first(self.offsets.len())
    }
}

impl From<Vec<u32>> for Table {
    fn from(offsets: Vec<u32>) -> Self {
        let mut most = 0;
        let running = [0].iter().chain(&offsets).map(|&offset| {
            most = most.max(offset);
            most
        });
        Self { farthest: running.collect(), offsets }
    }
}

impl Deref for Table {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        &self.offsets
    }
}

/// The offsets of `count` evenly spaced rows.
pub(crate) fn evenly(count: usize, stride: usize) -> Vec<u32> {
    (0..count).map(|row| (row * stride) as u32).collect()
}
