//! Rows going forward and backward through a network, on one thread.

use std::ops::Range;

use crate::kernels::{Buffer, pointwise};
use crate::ops::{Backward, Op, Pointwise, Scratch, Stage};
use crate::{Network, Noise, Reach, Weights};

/// What dropout layers do in a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Masks {
    /// Nothing.
    Off,
    /// Each row gets its own masks from this seed, as in training.
    PerRow(u64),
    /// All rows get the same masks from this seed: one draw of the network, whatever the batch.
    Shared(u64),
}

/// What one stage keeps of a pass. All are row × the stage's own size.
#[derive(Clone)]
pub(crate) struct Tape {
    pub output: Buffer,
    /// The loss's gradient before the pointwise layers, once the backward pass has been here.
    pub gradient: Buffer,
    slopes: Buffer,
    /// Whether the last forward pass wrote `slopes`.
    sloped: bool,
    saved: Buffer,
}

/// The memory for up to a fixed number of rows. Nothing is allocated while it runs.
#[derive(Clone)]
pub struct Pass {
    network: Network,
    capacity: usize,
    rows: usize,
    pub(crate) tapes: Vec<Tape>,
    scratch: Scratch,
    draws: Vec<f32>,
    input_runs: (Vec<u32>, usize),
    output_runs: (Vec<u32>, usize),
    outputs: Vec<f32>,
}

impl Pass {
    /// Room for `capacity` rows of `network`.
    pub fn new(network: &Network, capacity: usize) -> Self {
        let mut scratch = Scratch::default();
        let tape = |stage: &Stage| {
            if let Op::Affine(affine) = &stage.op {
                scratch.reserve(affine, capacity);
            }
            let size = capacity * stage.output.row_stride();
            Tape {
                output: Buffer::zeros(size),
                gradient: Buffer::zeros(size),
                slopes: Buffer::zeros(if stage.pointwise.is_empty() { 0 } else { size }),
                sloped: false,
                saved: Buffer::zeros(capacity * stage.saved_size()),
            }
        };
        Self {
            network: network.clone(),
            capacity,
            rows: 0,
            tapes: network.stages.iter().map(tape).collect(),
            scratch,
            draws: Vec::new(),
            input_runs: network.stages[0].output.runs(),
            output_runs: network.last_stage().output.runs(),
            outputs: vec![0.0; capacity * network.outputs()],
        }
    }

    /// A number of rows that keeps the products efficient and their values in cache.
    pub fn comfortable_rows(network: &Network) -> usize {
        let values: usize = network.stages.iter().map(|stage| stage.output.row_stride()).sum();
        (50_000 / values).clamp(8, 128) / 8 * 8
    }

    /// The most rows that it takes at once.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The rows of the last forward pass.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The outputs, row × output, for some input rows.
    ///
    /// # Panics
    /// If a row has the wrong length, or there are more than the capacity.
    pub fn forward<'a>(
        &mut self,
        weights: &Weights,
        rows: impl IntoIterator<Item = &'a [f32]>,
        masks: Masks,
    ) -> &[f32] {
        let stride = self.network.stages[0].output.row_stride();
        self.rows = 0;
        for row in rows {
            assert!(
                self.rows < self.capacity && row.len() == self.network.input().size(),
                "too many rows, or a row of another size"
            );
            scatter(row, &self.input_runs, &mut self.tapes[0].output[self.rows * stride..]);
            self.rows += 1;
        }
        self.run(weights, masks)
    }

    fn run(&mut self, weights: &Weights, masks: Masks) -> &[f32] {
        let rows = self.rows;
        let mut noise = match masks {
            Masks::Off => None,
            Masks::PerRow(seed) | Masks::Shared(seed) => self.network.has_dropout().then(|| Noise::new(seed)),
        };
        for (index, (stage, packed)) in self.network.stages.iter().zip(&weights.packed).enumerate() {
            let (earlier, later) = self.tapes.split_at_mut(index);
            let input = earlier.last().map_or(&[][..], |tape| &tape.output);
            let Tape { output, slopes, sloped, saved, .. } = &mut later[0];
            match &stage.op {
                Op::Input => {}
                Op::Affine(affine) => affine.forward(packed, rows, input, output, saved, &mut self.scratch),
                Op::Pooling(pooling) => pooling.forward(rows, input, output, saved),
                Op::Periodic(periodic) => periodic.forward(packed, rows, input, output, saved),
            }
            let stride = stage.output.row_stride();
            let values = &mut output[..rows * stride];
            *sloped = false;
            for step in &stage.pointwise {
                match (*step, &mut noise) {
                    (Pointwise::Activation(activation), _) => {
                        pointwise::activate(activation, values, slopes, *sloped)
                    }
                    (Pointwise::Dropout(_), None) => continue,
                    (Pointwise::Dropout(rate), Some(noise)) => {
                        let distinct_rows = if matches!(masks, Masks::Shared(_)) { 1 } else { rows.max(1) };
                        self.draws.resize(self.draws.len().max(distinct_rows * stride), 0.0);
                        let draws = &mut self.draws[..distinct_rows * stride];
                        noise.fill_uniform(draws);
                        pointwise::drop_out(rate, draws, values, slopes, *sloped);
                    }
                }
                *sloped = true;
            }
        }
        let (last, outputs) = (self.tapes.len() - 1, self.network.outputs());
        let stored = self.tapes[last].output.chunks(self.network.last_stage().output.row_stride());
        for (stored, row) in stored.zip(self.outputs.chunks_mut(outputs)).take(rows) {
            gather(stored, &self.output_runs, row);
        }
        &self.outputs[..rows * outputs]
    }

    /// Takes the gradient of the last forward pass's outputs (row × output) back as far as the weights reach.
    /// The gradient of the parameters, summed over rows, overwrites `parameter_gradient` if that is given.
    ///
    /// It may be repeated with other gradients: a one-hot row gives a row of the outputs' Jacobian.
    ///
    /// # Panics
    /// If a length is wrong, or the weights reach only the outputs.
    pub fn backward(
        &mut self,
        weights: &Weights,
        output_gradient: &[f32],
        mut parameter_gradient: Option<&mut [f32]>,
    ) {
        assert!(
            weights.reach != Reach::Outputs && output_gradient.len() == self.rows * self.network.outputs()
        );
        let last = self.tapes.len() - 1;
        let stored = self.tapes[last].gradient.chunks_mut(self.network.last_stage().output.row_stride());
        for (row, stored) in output_gradient.chunks(self.network.outputs()).zip(stored) {
            scatter(row, &self.output_runs, stored);
        }
        for index in (0..=last).rev() {
            let (tape, size) =
                (&mut self.tapes[index], self.rows * self.network.stages[index].output.row_stride());
            if tape.sloped {
                pointwise::multiply(&mut tape.gradient[..size], &tape.slopes);
            }
            let to_input = self.network.passes_gradient(index, weights.reach);
            let block = self.network.stages[index].parameters.clone();
            self.backward_stage(
                weights,
                index,
                0..self.rows,
                to_input,
                parameter_gradient.as_deref_mut().map(|all| &mut all[block]),
            );
            if !to_input {
                break;
            }
        }
    }

    /// After [`backward`](Self::backward): the gradient of the parameters from one row alone.
    pub fn row_gradient(&mut self, weights: &Weights, row: usize, gradient: &mut [f32]) {
        for index in 0..self.tapes.len() {
            let block = self.network.stages[index].parameters.clone();
            self.backward_stage(weights, index, row..row + 1, false, Some(&mut gradient[block]));
        }
    }

    /// After [`backward`](Self::backward) with weights that reach the inputs: the gradient of one row's inputs.
    pub fn input_gradient(&self, row: usize, gradient: &mut [f32]) {
        gather(
            &self.tapes[0].gradient[row * self.network.stages[0].output.row_stride()..],
            &self.input_runs,
            gradient,
        );
    }

    pub(crate) fn backward_stage(
        &mut self,
        weights: &Weights,
        index: usize,
        rows: Range<usize>,
        to_input: bool,
        parameter_gradient: Option<&mut [f32]>,
    ) {
        let (earlier, later) = self.tapes.split_at_mut(index);
        let Some(source) = earlier.last_mut().filter(|_| to_input || parameter_gradient.is_some()) else {
            return;
        };
        let (stage, packed) = (&self.network.stages[index], &weights.packed[index]);
        let input_start = rows.start * self.network.stages[index - 1].output.row_stride();
        let pass = Backward {
            rows: rows.len(),
            input: &source.output[input_start..],
            saved: &later[0].saved[rows.start * stage.saved_size()..],
            output_gradient: &later[0].gradient[rows.start * stage.output.row_stride()..],
            input_gradient: to_input.then(|| &mut source.gradient[input_start..]),
            parameter_gradient,
        };
        match &stage.op {
            Op::Input => {}
            Op::Affine(affine) => affine.backward(packed, pass, &mut self.scratch),
            Op::Pooling(pooling) => pooling.backward(pass),
            Op::Periodic(periodic) => periodic.backward(packed, pass),
        }
    }
}

fn scatter(row: &[f32], (starts, length): &(Vec<u32>, usize), stored: &mut [f32]) {
    for (run, &start) in row.chunks_exact(*length).zip(starts) {
        stored[start as usize..][..*length].copy_from_slice(run);
    }
}

fn gather(stored: &[f32], (starts, length): &(Vec<u32>, usize), row: &mut [f32]) {
    for (run, &start) in row.chunks_exact_mut(*length).zip(starts) {
        run.copy_from_slice(&stored[start as usize..][..*length]);
    }
}
