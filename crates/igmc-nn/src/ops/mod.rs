//! The operations that layers compile to, each with a hand-written backward pass.

mod affine;
mod periodic;
mod plan;
mod pooling;

pub(crate) use affine::{Affine, Scratch};
pub(crate) use periodic::Periodic;
pub(crate) use plan::{Op, Pointwise, Stage, compile};
pub(crate) use pooling::Pooling;

use crate::kernels::Buffer;
use crate::kernels::pointwise::Finish;

/// One stage's parameters as its kernels read them.
#[derive(Clone, Default)]
pub(crate) struct Packed {
    /// For the forward pass.
    pub forward: Buffer,
    /// For a forward pass by Winograd's method.
    pub transformed: Buffer,
    /// For the gradient of the stage's input.
    pub backward: Buffer,
}

/// What a forward pass reads and writes.
pub(crate) struct Forward<'a> {
    pub rows: usize,
    pub input: &'a [f32],
    pub output: &'a mut [f32],
    /// For the backward pass.
    pub saved: &'a mut [f32],
    /// Working memory.
    pub memory: &'a mut Buffer,
}

/// What a backward pass reads and writes, starting at its first row.
pub(crate) struct Backward<'a> {
    pub rows: usize,
    pub input: &'a [f32],
    /// What the forward pass left for this one.
    pub saved: &'a [f32],
    pub output_gradient: &'a [f32],
    /// Overwritten, if wanted.
    pub input_gradient: Option<&'a mut [f32]>,
    /// Takes the input's gradient back through the pointwise layers that made the input.
    pub input_slopes: Finish<'a>,
    /// Overwritten with the sum over the rows, if wanted.
    pub parameter_gradient: Option<&'a mut [f32]>,
}
