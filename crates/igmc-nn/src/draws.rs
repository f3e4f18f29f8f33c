//! Many dropout draws of one network, without running all of it for each.
//!
//! The layers before the first mask run once. A dense layer behind that mask is linear, so a draw is its result
//! with nothing dropped, less the terms of the dropped inputs: at a rate of 0.1, a tenth of the arithmetic.
//! A mask before a narrow output layer is folded into that layer's weights.

use crate::kernels::{Buffer, Table};
use crate::ops::{Affine, Forward, Op, Packed, Pointwise};
use crate::pass::Dropping;
use crate::{Layer, Masks, Network, Noise, Pass, Reach, Weights};

/// The draws that [`Masks::Shared`] gives for each of some seeds.
#[derive(Clone)]
pub struct Draws {
    weights: Weights,
    /// Absent if `weights` give all draws side by side.
    first_mask: Option<Mask>,
    draws: Vec<Draw>,
}

impl std::fmt::Debug for Draws {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Draws({:?})", self.weights)
    }
}

/// A dropout layer, and where it is.
#[derive(Clone, Copy)]
struct Mask {
    stage: usize,
    step: usize,
    rate: f32,
}

#[derive(Clone)]
struct Draw {
    /// For the masks that are still to come.
    noise: Noise,
    /// If the first mask is subtracted: the inputs that it drops, by number and by offset.
    dropped: Option<(Vec<u32>, Table)>,
    /// If the last mask is folded: the output layer.
    output_layer: Option<Packed>,
}

impl Mask {
    fn all(network: &Network) -> Vec<Self> {
        let steps = network.stages.iter().enumerate().flat_map(|(stage, whole)| {
            whole.pointwise.iter().enumerate().map(move |(step, layer)| (stage, step, *layer))
        });
        let masks = steps.filter_map(|(stage, step, layer)| match layer {
            Pointwise::Dropout(rate) => Some(Self { stage, step, rate }),
            Pointwise::Activation(_) => None,
        });
        masks.collect()
    }

    /// The dense layer that directly follows, if one does.
    fn reader(self, network: &Network) -> Option<&Affine> {
        let Op::Affine(next) = &network.stages.get(self.stage + 1)?.op else { return None };
        (next.dense && self.step + 1 == network.stages[self.stage].pointwise.len()).then_some(&**next)
    }

    /// Draws the mask as a pass would, and returns the numbers of its reader's dropped inputs.
    fn draw(self, network: &Network, noise: &mut Noise) -> Vec<u32> {
        let mut uniforms = vec![0.0; network.stages[self.stage].output.row_stride()];
        noise.fill_uniform(&mut uniforms);
        let taps = (0..).zip(self.reader(network).map_or(&[][..], |dense| &dense.taps));
        taps.filter(|&(_, &tap)| uniforms[tap as usize] < self.rate).map(|(number, _)| number).collect()
    }
}

impl Draws {
    /// One draw for each of `seeds`, or nothing if the network has no dropout layer.
    ///
    /// # Panics
    /// If the number of `parameters` is not the network's.
    pub fn new(network: &Network, parameters: &[f32], seeds: &[u64]) -> Option<Self> {
        let masks = Mask::all(network);
        let (first, last) = (*masks.first()?, *masks.last()?);
        let (trunk, output_layer) = parameters.split_at(network.last_stage().parameters.start);
        let ends_narrow = matches!(network.layers(), [.., Layer::Dropout { .. }, Layer::Dense { .. }]);
        let narrow = last.reader(network).filter(|dense| ends_narrow && dense.is_narrow());
        let masked_output_layer = |seed: u64| {
            let (mut noise, mut copy, units) = (Noise::new(seed), output_layer.to_vec(), network.outputs());
            copy[..output_layer.len() - units].iter_mut().for_each(|weight| *weight /= 1.0 - last.rate);
            let dropped = masks.iter().fold(Vec::new(), |_, mask| mask.draw(network, &mut noise));
            dropped.iter().for_each(|&input| copy[input as usize * units..][..units].fill(0.0));
            copy
        };

        // If only the output layer is masked, one wide layer holds its copies: input × output × draw.
        if let (Some(_), [_], [early @ .., _, _]) = (narrow, &masks[..], network.layers())
            && let Ok(wide) = Network::new(
                network.input(),
                &[early, &[Layer::Dense { units: network.outputs() * seeds.len() }]].concat(),
            )
        {
            let copies = Vec::from_iter(seeds.iter().map(|&seed| masked_output_layer(seed)));
            let matrix = (0..output_layer.len()).flat_map(|at| copies.iter().map(move |copy| copy[at]));
            let parameters = Vec::from_iter(trunk.iter().copied().chain(matrix));
            return Some(Self {
                weights: wide.weights(&parameters, Reach::Outputs),
                first_mask: None,
                draws: Vec::new(),
            });
        }
        let draws = seeds.iter().map(|&seed| {
            let mut noise = Noise::new(seed);
            let dropped = first.reader(network).filter(|dense| !dense.is_narrow()).map(|dense| {
                let numbers = first.draw(network, &mut noise);
                let taps = Vec::from_iter(numbers.iter().map(|&number| dense.taps[number as usize]));
                (numbers, taps.into())
            });
            let output_layer = narrow.map(|dense| {
                let mut packed = dense.packed(false);
                dense.pack(&masked_output_layer(seed), &mut packed);
                packed
            });
            Draw { noise, dropped, output_layer }
        });
        let weights = network.weights(parameters, Reach::Outputs);
        Some(Self { weights, first_mask: Some(first), draws: draws.collect() })
    }

    /// Row × output × draw, for row × input.
    pub fn outputs(&self, inputs: &[f32]) -> Vec<f32> {
        let (network, size) = (self.weights.network(), self.weights.network().input().size());
        let (rows, count) = (inputs.len() / size, self.draws.len());
        // Enough rows share the cost of setting up each draw.
        let mut pass = Pass::new(network, Pass::comfortable_rows(network).clamp(24, 72).min(rows.max(1)));
        let mut outputs = Vec::with_capacity(rows * network.outputs() * count.max(1));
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

    fn run(&self, mask: Mask, pass: &mut Pass, outputs: &mut [f32]) {
        let (network, packed, stage) = (self.weights.network(), &self.weights.packed, mask.stage);
        let (stages, rows, mut memory) = (&network.stages, pass.rows(), Buffer::default());
        pass.run(&self.weights, 0..stage, &mut None);
        pass.operate(&packed[stage], stage);
        pass.apply_pointwise(stage, 0..mask.step, &mut None);
        // What every draw starts from: the dense layer's result with nothing dropped, or else the unmasked values.
        let dense = mask.reader(network).filter(|dense| !dense.is_narrow());
        let (resumed, step) = if dense.is_some() { (stage + 1, 0) } else { (stage, mask.step) };
        let mut common = pass.tapes[resumed].output.clone();
        if let Some(dense) = dense {
            let (input, kept) = (&mut pass.tapes[stage].output[..], (1.0 - mask.rate).recip());
            input.iter_mut().for_each(|value| *value *= kept);
            dense.forward(
                &packed[resumed],
                Forward { rows, input, output: &mut common, saved: &mut [], memory: &mut Buffer::default() },
                false,
            );
            // From here on, adding an input's terms takes them away.
            input.iter_mut().for_each(|value| *value = -*value);
        }
        for (number, draw) in self.draws.iter().enumerate() {
            if let (Some(dense), Some((numbers, taps))) = (dense, &draw.dropped) {
                let (earlier, later) = pass.tapes.split_at_mut(resumed);
                let forward = Forward {
                    rows,
                    input: &earlier[stage].output,
                    output: &mut later[0].output,
                    saved: &mut [],
                    memory: &mut Buffer::default(),
                };
                let weights = dense.rows_of(&packed[resumed], numbers, &mut memory);
                dense.add_terms(taps.all(), weights, &common, forward, stages[resumed].rectifies());
            } else {
                pass.tapes[resumed].output.copy_from_slice(&common);
            }
            let dropping = &mut Some(Dropping { noise: draw.noise.clone(), shared: true });
            for index in resumed..stages.len() {
                let folded = |into: usize| draw.output_layer.as_ref().filter(|_| into + 1 == stages.len());
                if index > resumed {
                    pass.operate(folded(index).unwrap_or(&packed[index]), index);
                }
                let end = stages[index].pointwise.len() - usize::from(folded(index + 1).is_some());
                pass.apply_pointwise(index, if index == resumed { step } else { 0 }..end, dropping);
            }
            let places = outputs.chunks_exact_mut(self.draws.len());
            places.zip(pass.outputs()).for_each(|(draws, &output)| draws[number] = output);
        }
    }
}
