//! Rows going forward and backward through a network, on one thread.

use std::ops::Range;

use crate::kernels::pointwise::{self, Finish, Record};
use crate::kernels::{Buffer, LANES};
use crate::ops::{Backward, Forward, Op, Packed, Pointwise, Scratch, Stage};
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

/// The source of a pass's masks.
pub(crate) struct Dropping {
    pub noise: Noise,
    /// Whether all rows get the same.
    pub shared: bool,
}

/// What one stage keeps of a pass. All are row × the stage's own size.
#[derive(Clone)]
pub(crate) struct Tape {
    pub output: Buffer,
    /// The loss's gradient before the pointwise layers, once the backward pass has been here.
    pub gradient: Buffer,
    slopes: Buffer,
    slope: Slope,
    saved: Buffer,
}

/// What the last forward pass left of the slope of a stage's pointwise layers.
#[derive(Clone, Copy)]
enum Slope {
    One,
    /// This where the output is positive, and 0 elsewhere.
    Gate(f32),
    Recorded,
}

impl Slope {
    fn finish<'a>(self, output: &'a [f32], slopes: &'a [f32]) -> Finish<'a> {
        match self {
            Self::One => Finish::Keep,
            Self::Gate(slope) => Finish::Gate(output, slope),
            Self::Recorded => Finish::Times(slopes),
        }
    }
}

/// The memory for up to a fixed number of rows. Nothing is allocated after its first use.
#[derive(Clone)]
pub struct Pass {
    network: Network,
    capacity: usize,
    rows: usize,
    pub(crate) tapes: Vec<Tape>,
    scratch: Scratch,
    draws: Buffer,
    outputs: Vec<f32>,
}

impl Pass {
    /// Room for `capacity` rows of `network`.
    pub fn new(network: &Network, capacity: usize) -> Self {
        let tape = |stage: &Stage| {
            let size = capacity * stage.output.row_stride();
            Tape {
                output: Buffer::zeros(size),
                // A periodic layer reads a vector past its last row.
                gradient: Buffer::zeros(size + LANES),
                slopes: Buffer::zeros(if stage.pointwise.is_empty() || stage.rectifies() { 0 } else { size }),
                slope: Slope::One,
                saved: Buffer::zeros(capacity * stage.saved_size()),
            }
        };
        Self {
            network: network.clone(),
            capacity,
            rows: 0,
            tapes: network.stages.iter().map(tape).collect(),
            scratch: Scratch::default(),
            draws: Buffer::default(),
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
        self.take(rows);
        let mut dropping = match masks {
            Masks::PerRow(seed) | Masks::Shared(seed) if self.network.has_dropout() => {
                Some(Dropping { noise: Noise::new(seed), shared: matches!(masks, Masks::Shared(_)) })
            }
            _ => None,
        };
        self.run(weights, 0..self.tapes.len(), &mut dropping);
        self.outputs()
    }

    /// Copies rows in.
    pub(crate) fn take<'a>(&mut self, rows: impl IntoIterator<Item = &'a [f32]>) {
        self.rows = self.network.stages[0].output.scatter(rows.into_iter(), &mut self.tapes[0].output);
    }

    /// Runs whole stages.
    pub(crate) fn run(&mut self, weights: &Weights, stages: Range<usize>, dropping: &mut Option<Dropping>) {
        for index in stages {
            self.operate(&weights.packed[index], index);
            self.apply_pointwise(index, 0..self.network.stages[index].pointwise.len(), dropping);
        }
    }

    /// Runs a stage's operation, with its ReLU if it [rectifies](Stage::rectifies).
    pub(crate) fn operate(&mut self, packed: &Packed, index: usize) {
        let stage = &self.network.stages[index];
        let (earlier, later) = self.tapes.split_at_mut(index);
        let input = earlier.last().map_or(&[][..], |tape| &tape.output);
        let pass = Forward {
            rows: self.rows,
            input,
            output: &mut later[0].output,
            saved: &mut later[0].saved,
            memory: &mut self.scratch.patches,
        };
        match &stage.op {
            Op::Input => {}
            Op::Affine(affine) => affine.forward(packed, pass, stage.rectifies()),
            Op::Pooling(pooling) => pooling.forward(pass),
            Op::Periodic(periodic) => periodic.forward(packed, pass),
        }
    }

    /// Applies some of a stage's pointwise layers.
    pub(crate) fn apply_pointwise(
        &mut self,
        index: usize,
        steps: Range<usize>,
        dropping: &mut Option<Dropping>,
    ) {
        let (stage, Tape { output, slopes, slope, .. }) =
            (&self.network.stages[index], &mut self.tapes[index]);
        let stride = stage.output.row_stride();
        let values = &mut output[..self.rows * stride];
        if steps.start == 0 {
            *slope = if stage.rectifies() { Slope::Gate(1.0) } else { Slope::One };
        }
        for &step in &stage.pointwise[steps] {
            let record = match slope {
                Slope::One => Record::Replacing(slopes),
                Slope::Gate(_) => Record::Nowhere,
                Slope::Recorded => Record::Chaining(slopes),
            };
            match (step, &mut *dropping) {
                (Pointwise::Activation(_), _) if matches!(slope, Slope::Gate(_)) => continue,
                (Pointwise::Activation(activation), _) => pointwise::activate(activation, values, record),
                (Pointwise::Dropout(_), None) => continue,
                (Pointwise::Dropout(rate), Some(Dropping { noise, shared })) => {
                    let count = if *shared { stride } else { self.rows.max(1) * stride };
                    let draws = self.draws.at_least(count);
                    noise.fill_uniform(draws);
                    pointwise::drop_out(rate, draws, values, record);
                    if let Slope::Gate(slope) = slope {
                        *slope /= 1.0 - rate;
                        continue;
                    }
                }
            }
            *slope = Slope::Recorded;
        }
    }

    /// The last stage's values, row × output.
    pub(crate) fn outputs(&mut self) -> &[f32] {
        let outputs = &mut self.outputs[..self.rows * self.network.outputs()];
        self.network.last_stage().output.gather(&self.tapes[self.tapes.len() - 1].output, outputs);
        outputs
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
        let (last, layout) = (self.tapes.len() - 1, self.network.last_stage().output);
        let Tape { output, gradient, slopes, slope, .. } = &mut self.tapes[last];
        let stored = &mut gradient[..self.rows * layout.row_stride()];
        layout.scatter(output_gradient.chunks(self.network.outputs()), stored);
        slope.finish(output, slopes).apply(stored);
        for index in (0..=last).rev() {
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
        let layout = self.network.stages[0].output;
        layout.gather(&self.tapes[0].gradient[row * layout.row_stride()..], gradient);
    }

    /// For timing kernels, after [`backward`](Self::backward): runs the layer of one of the network's
    /// [blocks](Network::blocks) again. It goes backward if it is given room for the parameters' gradient.
    /// Returns the share of the plain forward formula's multiplications that the layer makes.
    #[doc(hidden)]
    pub fn repeat(&mut self, weights: &Weights, block: usize, gradient: Option<&mut [f32]>) -> f64 {
        let mut stages =
            self.network.stages.iter().enumerate().filter(|(_, stage)| !stage.parameters.is_empty());
        let (index, stage) = stages.nth(block).expect("the network has this block");
        let (range, to_input) =
            (stage.parameters.clone(), self.network.passes_gradient(index, weights.reach));
        match gradient {
            Some(all) => self.backward_stage(weights, index, 0..self.rows, to_input, Some(&mut all[range])),
            None => self.run(weights, index..index + 1, &mut None),
        }
        let Op::Affine(affine) = &self.network.stages[index].op else { return 1.0 };
        affine.winograd.as_ref().map_or(1.0, |winograd| winograd.share())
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
            input_slopes: source.slope.finish(&source.output, &source.slopes).from(input_start),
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
