//! The layers that have parameters, and how to read one row's gradient in them out of a pass.

use super::matrix::{Matrix, View};
use crate::ops::Op;
use crate::{Block, Network, Pass, Weights};

/// A layer with parameters. Its gradient is a matrix D, which for a dense layer is an outer product a gᵀ.
pub(super) struct Site<'a> {
    stage: usize,
    pub block: Block,
    /// For a dense layer, where its inputs lie in a row.
    pub dense_taps: Option<&'a [u32]>,
}

pub(super) fn sites(network: &Network) -> impl Iterator<Item = Site<'_>> {
    let stages = network.stages.iter().enumerate().filter(|(_, stage)| !stage.parameters.is_empty());
    stages.zip(network.blocks()).map(|((index, stage), block)| {
        let dense_taps = match &stage.op {
            Op::Affine(affine) if affine.row_patches().len() == 1 => Some(&affine.taps[..]),
            _ => None,
        };
        Site { stage: index, block, dense_taps }
    })
}

impl Site<'_> {
    /// Each row's a, with a 1 for the bias.
    pub fn read_inputs(&self, taps: &[u32], network: &Network, pass: &Pass, inputs: &mut Matrix) {
        let stored =
            pass.tapes[self.stage - 1].output.chunks(network.stages[self.stage - 1].output.row_stride());
        inputs.resize(pass.rows(), taps.len() + 1);
        for (row, stored) in stored.take(pass.rows()).enumerate() {
            let inputs = inputs.row_mut(row);
            inputs.iter_mut().zip(taps).for_each(|(input, &tap)| *input = stored[tap as usize]);
            inputs[taps.len()] = 1.0;
        }
    }

    /// Each row's g.
    pub fn output_gradients<'a>(&self, network: &Network, pass: &'a Pass) -> View<'a> {
        let layout = network.stages[self.stage].output;
        let values = &pass.tapes[self.stage].gradient[layout.offset(layout.border, layout.border)..];
        View { values, size: (pass.rows(), self.block.outputs), steps: (layout.row_stride(), 1) }
    }

    /// One row's D.
    pub fn gradient<'a>(
        &self,
        weights: &Weights,
        pass: &mut Pass,
        row: usize,
        memory: &'a mut Vec<f32>,
    ) -> View<'a> {
        let Block { ref range, fan_in, outputs } = self.block;
        memory.resize(memory.len().max(range.len()), 0.0);
        pass.backward_stage(weights, self.stage, row..row + 1, false, Some(&mut memory[..range.len()]));
        View { values: memory, size: (fan_in + 1, outputs), steps: (outputs, 1) }
    }
}
