//! The loss and gradient of a batch, on all threads.
//!
//! A batch is cut into chunks whose size depends on the network alone, and their gradients are summed in
//! order, so the number of threads cannot change a bit of the result.

use rand::RngExt;
use rayon::prelude::*;

use crate::kernels::{Buffer, padded, pointwise};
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

/// A thread is woken for no fewer parameters than this.
const FEWEST_SHARED: usize = 1 << 15;

/// The length of each thread's piece of `parameters` values, in whole vectors.
pub(crate) fn piece_size(parameters: usize) -> usize {
    let most_pieces = parameters / FEWEST_SHARED;
    let pieces = if most_pieces > 1 { rayon::current_num_threads().min(most_pieces) } else { 1 };
    padded(parameters.div_ceil(pieces).max(1))
}

/// Computes gradients of batches, reusing its memory.
pub struct BatchGradient {
    objective: Objective,
    workers: Vec<Worker>,
    /// The gradients of chunks after the first, which goes straight to the caller's.
    chunk_gradients: Vec<Buffer>,
}

struct Objective {
    network: Network,
    head: Head,
    shift: usize,
    chunk_rows: usize,
}

struct Worker {
    /// Its own copy, which it lays out itself: that keeps the weights in its own core's cache.
    weights: Weights,
    pass: Pass,
    output_gradient: Vec<f32>,
    shifted: Vec<f32>,
    /// For the later parts of a chunk that is larger than the pass.
    spare_gradient: Vec<f32>,
}

/// What all chunks of a batch share.
struct Batch<'a> {
    objective: &'a Objective,
    examples: &'a Examples<'a>,
    rows: &'a [usize],
    chunk_rows: usize,
    scale: f32,
    seed: u64,
}

impl BatchGradient {
    /// For `network` under the likelihood `head`.
    pub fn new(network: &Network, head: Head) -> Self {
        // A chunk must be worth a thread's waking up, and worth a gradient vector of its own.
        let (work, parameters) = (network.work_per_row(), network.parameter_count());
        let chunk_rows =
            (4_000_000 / work).max((parameters.saturating_mul(400) / work).min(32)).clamp(8, 256) / 8 * 8;
        Self {
            objective: Objective { network: network.clone(), head, shift: 0, chunk_rows },
            workers: Vec::new(),
            chunk_gradients: Vec::new(),
        }
    }

    /// Moves each image by a random number of pixels, up to `pixels` each way, before it is used.
    pub(crate) fn with_shifts(mut self, pixels: usize) -> Self {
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
        let chunk_rows = objective.chunk_rows.max(rows.len().div_ceil(MOST_CHUNKS));
        let (count, size) = (rows.len().div_ceil(chunk_rows), parameters.len());
        let threads = if count > 1 { rayon::current_num_threads().min(count) } else { 1 };
        workers.resize_with(workers.len().max(threads), || Worker::new(objective, parameters));
        let buffers = if threads > 1 { count - 1 } else { usize::from(count > 1) };
        chunk_gradients.resize_with(chunk_gradients.len().max(buffers), || Buffer::zeros(size));
        let batch = Batch { objective, examples, rows, chunk_rows, scale, seed };

        if threads == 1 {
            workers[0].weights.update(parameters);
            let mut loss = workers[0].run(&batch, 0, gradient);
            for chunk in 1..count {
                loss += workers[0].run(&batch, chunk, &mut chunk_gradients[0][..size]);
                pointwise::add(gradient, &chunk_gradients[0]);
            }
            return loss * f64::from(scale);
        }
        let others = chunk_gradients[..buffers].iter_mut().map(|buffer| &mut buffer[..size]);
        let mut chunks =
            Vec::from_iter(std::iter::once(&mut *gradient).chain(others).map(|place| (place, 0.0)));
        let share = count.div_ceil(threads);
        chunks.par_chunks_mut(share).zip(workers.par_iter_mut()).enumerate().for_each(
            |(index, (chunks, worker))| {
                worker.weights.update(parameters);
                for (chunk, (gradient, loss)) in (index * share..).zip(chunks) {
                    *loss = worker.run(&batch, chunk, gradient);
                }
            },
        );
        let (loss, piece) = (chunks.iter().map(|chunk| chunk.1).sum::<f64>(), piece_size(size));
        gradient.par_chunks_mut(piece).enumerate().for_each(|(index, sums)| {
            chunk_gradients[..buffers].iter().for_each(|other| pointwise::add(sums, &other[index * piece..]));
        });
        loss * f64::from(scale)
    }
}

impl Worker {
    fn new(objective: &Objective, parameters: &[f32]) -> Self {
        let (network, rows) = (&objective.network, objective.chunk_rows);
        Self {
            weights: network.weights(parameters, Reach::Parameters),
            pass: Pass::new(network, rows),
            output_gradient: vec![0.0; rows * network.outputs()],
            shifted: vec![0.0; if objective.shift > 0 { rows * network.input().size() } else { 0 }],
            spare_gradient: Vec::new(),
        }
    }

    /// Returns the weighted loss of one chunk, and overwrites `gradient`.
    fn run(&mut self, batch: &Batch, chunk: usize, gradient: &mut [f32]) -> f64 {
        let Batch { objective: Objective { network, head, shift, .. }, examples, chunk_rows, .. } = *batch;
        let (shape, weights, mut loss) = (network.input(), &self.weights, 0.0);
        let rows = &batch.rows[chunk * chunk_rows..batch.rows.len().min((chunk + 1) * chunk_rows)];
        let (size, random) = (shape.size(), *shift > 0 || network.has_dropout());
        let seed = if random { derive_seed(batch.seed, "chunk", chunk as u64) } else { 0 };
        for (rows, part) in rows.chunks(self.pass.capacity()).zip(0..) {
            let inputs = rows.iter().map(move |&row| examples.input(row, size));
            let masks = Masks::PerRow(seed.wrapping_add(part));
            let outputs = if *shift == 0 {
                self.pass.forward(weights, inputs, masks)
            } else {
                let (mut generator, reach) = (stream(seed, "shift", part), *shift as i32);
                for (image, shifted) in inputs.zip(self.shifted.chunks_mut(size)) {
                    let by = [(); 2].map(|()| generator.random_range(-reach..=reach) as isize);
                    shift_image(image, shape, by, shifted);
                }
                self.pass.forward(weights, self.shifted.chunks(size).take(rows.len()), masks)
            };
            let output_gradient = &mut self.output_gradient[..outputs.len()];
            loss += head.loss(outputs, examples, rows, batch.scale, output_gradient);
            if part == 0 {
                self.pass.backward(weights, output_gradient, Some(gradient));
            } else {
                self.spare_gradient.resize(gradient.len(), 0.0);
                self.pass.backward(weights, output_gradient, Some(&mut self.spare_gradient));
                pointwise::add(gradient, &self.spare_gradient);
            }
        }
        loss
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
