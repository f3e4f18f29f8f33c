//! The loss and gradient of a batch, on all threads.
//!
//! A batch is cut into chunks whose size depends on the network alone, and their gradients are summed in
//! order, so the number of threads cannot change a bit of the result.

use rand::RngExt;
use rayon::prelude::*;

use crate::kernels::{Buffer, pointwise};
use crate::random::{derive_seed, stream};
use crate::{Head, Masks, Network, Pass, Reach, Shape, Weights};

/// The targets of some rows.
#[derive(Clone, Copy, Debug)]
pub enum Truth<'a> {
    /// Each row's class.
    Classes(&'a [u32]),
    /// Row × target.
    Values(&'a [f32]),
}

/// Rows to learn from.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    /// Row × input.
    pub inputs: &'a [f32],
    /// The targets.
    pub truth: Truth<'a>,
    /// Each row's weight in the loss, if not 1.
    pub weights: Option<&'a [f32]>,
}

impl<'a> Examples<'a> {
    /// The inputs of one row of `size` values.
    pub fn input(&self, row: usize, size: usize) -> &'a [f32] {
        &self.inputs[row * size..][..size]
    }

    /// One row's weight.
    pub fn weight(&self, row: usize) -> f32 {
        self.weights.map_or(1.0, |weights| weights[row])
    }
}

/// More chunks than this would cost more in gradient memory than they gain in threads.
const MOST_CHUNKS: usize = 32;

/// Computes gradients of batches, reusing its memory.
pub struct BatchGradient {
    objective: Objective,
    workers: Vec<Worker>,
    /// The gradient of every chunk but the first, which goes straight to the caller's.
    chunk_gradients: Vec<Buffer>,
}

struct Objective {
    weights: Weights,
    head: Head,
    shift: usize,
    chunk_rows: usize,
}

struct Worker {
    pass: Pass,
    output_gradient: Vec<f32>,
    shifted: Vec<f32>,
    /// For the later parts of a chunk that is larger than the pass.
    spare_gradient: Vec<f32>,
}

struct Chunk<'a> {
    rows: &'a [usize],
    seed: u64,
    gradient: &'a mut [f32],
    loss: f64,
}

impl BatchGradient {
    /// For `network` under the likelihood `head`.
    pub fn new(network: &Network, head: Head) -> Self {
        // A chunk must be worth a thread's waking up, and worth a gradient vector of its own.
        let (work, parameters) = (network.work_per_row(), network.parameter_count());
        let chunk_rows = ((32 * parameters).max(4_000_000) / work).clamp(8, 256) / 8 * 8;
        let weights = network.weights(&vec![0.0; parameters], Reach::Parameters);
        Self {
            objective: Objective { weights, head, shift: 0, chunk_rows },
            workers: Vec::new(),
            chunk_gradients: Vec::new(),
        }
    }

    /// Moves each image by a random number of pixels, up to `pixels` each way, before it is used.
    pub fn with_shifts(mut self, pixels: usize) -> Self {
        self.objective.shift = pixels;
        self
    }

    /// Returns `scale` times the summed, weighted loss of `rows`, and overwrites `gradient` with its gradient.
    /// `seed` gives the dropout masks and the shifts. Large batches use the current thread pool.
    pub fn compute(
        &mut self,
        parameters: &[f32],
        examples: &Examples,
        rows: &[usize],
        scale: f32,
        seed: u64,
        gradient: &mut [f32],
    ) -> f64 {
        if rows.is_empty() {
            gradient.fill(0.0);
            return 0.0;
        }
        let Self { objective, workers, chunk_gradients } = self;
        objective.weights.update(parameters);
        let chunk_rows = objective.chunk_rows.max(rows.len().div_ceil(MOST_CHUNKS));
        let count = rows.len().div_ceil(chunk_rows);
        let threads = if count > 1 { rayon::current_num_threads().min(count) } else { 1 };
        workers.resize_with(workers.len().max(threads), || Worker::new(objective));
        chunk_gradients.resize_with(chunk_gradients.len().max(count - 1), || Buffer::zeros(parameters.len()));

        let gradients = std::iter::once(&mut *gradient)
            .chain(chunk_gradients.iter_mut().map(|buffer| &mut buffer[..parameters.len()]));
        let mut chunks: Vec<Chunk> = (rows.chunks(chunk_rows).zip(gradients).zip(0..))
            .map(|((rows, gradient), index)| Chunk {
                rows,
                seed: derive_seed(seed, "chunk", index),
                gradient,
                loss: 0.0,
            })
            .collect();
        let run = |(chunks, worker): (&mut [Chunk], &mut Worker)| {
            chunks.iter_mut().for_each(|chunk| worker.run(objective, examples, scale, chunk));
        };
        if threads == 1 {
            run((&mut chunks, &mut workers[0]));
        } else {
            chunks.par_chunks_mut(count.div_ceil(threads)).zip(workers.par_iter_mut()).for_each(run);
        }
        let loss: f64 = chunks.iter().map(|chunk| chunk.loss).sum();
        for other in &chunk_gradients[..count - 1] {
            pointwise::add(gradient, other);
        }
        loss * f64::from(scale)
    }
}

impl Worker {
    fn new(objective: &Objective) -> Self {
        let (network, rows) = (objective.weights.network(), objective.chunk_rows);
        Self {
            pass: Pass::new(network, rows),
            output_gradient: vec![0.0; rows * network.outputs()],
            shifted: vec![0.0; if objective.shift > 0 { rows * network.input().size() } else { 0 }],
            spare_gradient: Vec::new(),
        }
    }

    fn run(&mut self, objective: &Objective, examples: &Examples, scale: f32, chunk: &mut Chunk) {
        let Objective { weights, head, shift, .. } = objective;
        let (shape, width) = (weights.network().input(), weights.network().outputs());
        for (rows, part) in chunk.rows.chunks(self.pass.capacity()).zip(0..) {
            let inputs = rows.iter().map(|&row| examples.input(row, shape.size()));
            let masks = Masks::PerRow(chunk.seed.wrapping_add(part));
            let outputs = if *shift == 0 {
                self.pass.forward(weights, inputs, masks)
            } else {
                let (mut generator, reach) = (stream(chunk.seed, "shift", part), *shift as i32);
                for (image, shifted) in inputs.zip(self.shifted.chunks_mut(shape.size())) {
                    let by = [(); 2].map(|()| generator.random_range(-reach..=reach) as isize);
                    shift_image(image, shape, by, shifted);
                }
                self.pass.forward(weights, self.shifted.chunks(shape.size()).take(rows.len()), masks)
            };
            let output_gradient = &mut self.output_gradient[..outputs.len()];
            for ((outputs, gradient), &row) in
                outputs.chunks(width).zip(output_gradient.chunks_mut(width)).zip(rows)
            {
                let weight = examples.weight(row);
                chunk.loss +=
                    f64::from(weight * head.loss(outputs, examples.truth, row, weight * scale, gradient));
            }
            if part == 0 {
                self.pass.backward(weights, output_gradient, Some(chunk.gradient));
            } else {
                self.spare_gradient.resize(chunk.gradient.len(), 0.0);
                self.pass.backward(weights, output_gradient, Some(&mut self.spare_gradient));
                pointwise::add(chunk.gradient, &self.spare_gradient);
            }
        }
    }
}

/// Moves an image, repeating its edge into the space that opens.
fn shift_image(image: &[f32], shape: Shape, [down, right]: [isize; 2], shifted: &mut [f32]) {
    let (depth, line_size) = (shape.channels, shape.width * shape.channels);
    let gap = right.unsigned_abs().min(shape.width - 1) * depth;
    for (y, line) in shifted.chunks_mut(line_size).enumerate() {
        let source = &image[y.saturating_add_signed(-down).min(shape.height - 1) * line_size..][..line_size];
        let (opened, edge) = if right > 0 {
            line[gap..].copy_from_slice(&source[..line_size - gap]);
            (&mut line[..gap], &source[..depth])
        } else {
            line[..line_size - gap].copy_from_slice(&source[gap..]);
            (&mut line[line_size - gap..], &source[line_size - depth..])
        };
        opened.iter_mut().zip(edge.iter().cycle()).for_each(|(value, edge)| *value = *edge);
    }
}
