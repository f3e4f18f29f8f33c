//! Many dropout draws of one network, without running all of it for each.
//!
//! The layers before the first mask run once. A dense layer behind that mask is linear, so a draw is its result
//! with nothing dropped, less the terms of the dropped inputs: at a rate of 0.1, a tenth of the arithmetic.

use crate::kernels::{Buffer, Table, narrow};
use crate::ops::{Forward, Op, Pointwise};
use crate::pass::Dropping;
use crate::{Layer, Masks, Network, Noise, Pass, Reach, Weights};

/// The draws that [`Masks::Shared`] gives for each of some seeds.
#[derive(Clone, Debug)]
pub struct Draws {
    weights: Weights,
    /// Absent if `weights` give all draws side by side.
    first_mask: Option<FirstMask>,
    draws: Vec<Draw>,
}

/// Where the first dropout layer is.
#[derive(Clone, Copy, Debug)]
struct FirstMask {
    stage: usize,
    step: usize,
    rate: f32,
}

#[derive(Clone, Debug)]
struct Draw {
    /// For the masks that are still to come.
    noise: Noise,
    /// If the first mask is subtracted: the inputs that it drops, by number and by offset.
    dropped: Option<(Vec<u32>, Table)>,
}

impl Draws {
    /// One draw for each of `seeds`, or nothing if the network has no dropout layer.
    ///
    /// # Panics
    /// If the number of `parameters` is not the network's.
    pub fn new(network: &Network, parameters: &[f32], seeds: &[u64]) -> Option<Self> {
        let mut steps = network.stages.iter().enumerate().flat_map(|(stage, whole)| {
            whole.pointwise.iter().enumerate().map(move |(step, layer)| (stage, step, layer))
        });
        let mask = steps.find_map(|(stage, step, layer)| match *layer {
            Pointwise::Dropout(rate) => Some(FirstMask { stage, step, rate }),
            Pointwise::Activation(_) => None,
        })?;
        let masked = &network.stages[mask.stage];
        let dense = match network.stages.get(mask.stage + 1).map(|next| &next.op) {
            Some(Op::Affine(affine)) if affine.dense && mask.step + 1 == masked.pointwise.len() => {
                Some(affine)
            }
            _ => None,
        };
        let wide = dense.is_some_and(|dense| !dense.is_narrow());
        let mut uniforms = vec![0.0; masked.output.row_stride()];
        let subtracted = dense.map(|dense| {
            Vec::from_iter(seeds.iter().map(|&seed| {
                let mut noise = Noise::new(seed);
                noise.fill_uniform(&mut uniforms);
                let inputs = (0..).zip(dense.taps.iter().copied());
                let (numbers, taps): (_, Vec<u32>) =
                    inputs.filter(|&(_, tap)| uniforms[tap as usize] < mask.rate).unzip();
                Draw { noise, dropped: Some((numbers, taps.into())) }
            }))
        });
        if let Some(weights) = subtracted.as_ref().and_then(|draws| folded(network, parameters, draws)) {
            return Some(Self { weights, first_mask: None, draws: Vec::new() });
        }
        let masked = || seeds.iter().map(|&seed| Draw { noise: Noise::new(seed), dropped: None }).collect();
        let draws = subtracted.filter(|_| wide).unwrap_or_else(masked);
        Some(Self { weights: network.weights(parameters, Reach::Outputs), first_mask: Some(mask), draws })
    }

    /// Row × output × draw, for row × input.
    pub fn outputs(&self, inputs: &[f32]) -> Vec<f32> {
        let (network, size) = (self.weights.network(), self.weights.network().input().size());
        let (rows, count) = (inputs.len() / size, self.draws.len());
        let mut pass = Pass::new(network, Pass::comfortable_rows(network).clamp(18, 36).min(rows.max(1)));
        let mut outputs = Vec::with_capacity(rows * network.outputs() * self.first_mask.map_or(1, |_| count));
        for inputs in inputs.chunks(pass.capacity() * size) {
            let Some(mask) = self.first_mask else {
                outputs.extend_from_slice(pass.forward(&self.weights, inputs.chunks(size), Masks::Off));
                continue;
            };
            let done = outputs.len();
            pass.take(inputs.chunks(size));
            outputs.resize(done + pass.rows() * network.outputs() * count, 0.0);
            self.run(mask, &mut pass, &mut outputs[done..]);
        }
        outputs
    }

    fn run(&self, FirstMask { stage, step, rate }: FirstMask, pass: &mut Pass, outputs: &mut [f32]) {
        let (weights, stages) = (&self.weights, &self.weights.network().stages);
        pass.run(weights, 0..stage, &mut None);
        pass.operate(weights, stage);
        pass.apply_pointwise(stage, 0..step, &mut None);
        let (rows, mut memory) = (pass.rows(), Buffer::default());
        let dense = match stages.get(stage + 1).map(|next| &next.op) {
            Some(Op::Affine(dense)) if self.draws.iter().any(|draw| draw.dropped.is_some()) => Some(dense),
            _ => None,
        };
        // What every draw starts from: the dense layer's result with nothing dropped, or else the unmasked values.
        let mut common = pass.tapes[stage + usize::from(dense.is_some())].output.clone();
        if let Some(dense) = dense {
            let (input, kept) = (&mut pass.tapes[stage].output[..], (1.0 - rate).recip());
            input.iter_mut().for_each(|value| *value *= kept);
            dense.forward(
                &weights.packed[stage + 1],
                Forward { rows, input, output: &mut common, saved: &mut [] },
                false,
            );
            // From here on, adding an input's terms takes them away.
            input.iter_mut().for_each(|value| *value = -*value);
        }
        for (index, draw) in self.draws.iter().enumerate() {
            let dropping = &mut Some(Dropping { noise: draw.noise.clone(), shared: true });
            let (resumed, step) = if let (Some(dense), Some((numbers, taps))) = (dense, &draw.dropped) {
                let (earlier, later) = pass.tapes.split_at_mut(stage + 1);
                let forward = Forward {
                    rows,
                    input: &earlier[stage].output,
                    output: &mut later[0].output,
                    saved: &mut [],
                };
                let weights = dense.rows_of(&weights.packed[stage + 1], numbers, &mut memory);
                dense.add_terms(taps.all(), weights, &common, forward, stages[stage + 1].rectifies());
                (stage + 1, 0)
            } else {
                pass.tapes[stage].output.copy_from_slice(&common);
                (stage, step)
            };
            pass.apply_pointwise(resumed, step..stages[resumed].pointwise.len(), dropping);
            pass.run(weights, resumed + 1..stages.len(), dropping);
            let places = outputs.chunks_exact_mut(self.draws.len());
            places.zip(pass.outputs()).for_each(|(draws, &output)| draws[index] = output);
        }
    }
}

/// If only a narrow output layer is masked: the network whose one wide layer holds a masked copy for each draw.
fn folded(network: &Network, parameters: &[f32], draws: &[Draw]) -> Option<Weights> {
    let [early @ .., Layer::Dropout { rate }, Layer::Dense { units }] = network.layers() else { return None };
    if *units > narrow::MOST_OUTPUTS || early.iter().any(|layer| matches!(layer, Layer::Dropout { .. })) {
        return None;
    }
    let wide =
        Network::new(network.input(), &[early, &[Layer::Dense { units: units * draws.len() }]].concat())
            .ok()?;
    let (first, last) = parameters.split_at(network.last_stage().parameters.start);
    let (weights, biases) = last.split_at(last.len() - units);
    let copies = weights.iter().map(|weight| weight / (1.0 - rate)).chain(biases.iter().copied());
    // Input × output × draw.
    let mut matrix = Vec::from_iter(copies.flat_map(|value| std::iter::repeat_n(value, draws.len())));
    for (index, draw) in draws.iter().enumerate() {
        for &input in &draw.dropped.as_ref()?.0 {
            (0..*units)
                .for_each(|output| matrix[(input as usize * units + output) * draws.len() + index] = 0.0);
        }
    }
    Some(wide.weights(&[first, &matrix].concat(), Reach::Outputs))
}
