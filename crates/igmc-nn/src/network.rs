//! A network's structure, and its parameters as the kernels read them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kernels::Buffer;
use crate::ops::{Op, Packed, Stage, compile};
use crate::random::derive_seed;
use crate::{Layer, NetworkError, Noise, Shape, describe_layers};

/// The most parameters that a network may have.
pub const MOST_PARAMETERS: usize = 50_000_000;

/// The deviation of a periodic layer's first frequencies, in cycles per unit.
const INITIAL_FREQUENCY: f32 = 0.2;

/// A checked sequence of layers. It holds no parameters, and is cheap to clone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Description", into = "Description")]
pub struct Network {
    input: Shape,
    layers: Arc<[Layer]>,
    pub(crate) stages: Arc<[Stage]>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    input: Shape,
    layers: Vec<Layer>,
}

impl TryFrom<Description> for Network {
    type Error = NetworkError;

    fn try_from(description: Description) -> Result<Self, NetworkError> {
        Self::new(description.input, &description.layers)
    }
}

impl From<Network> for Description {
    fn from(network: Network) -> Self {
        Self { input: network.input, layers: network.layers.to_vec() }
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Network({:?}, {})", self.input, describe_layers(&self.layers))
    }
}

/// One layer's part of the flat parameters.
///
/// For a dense or convolutional layer it is a (`fan_in` + 1) × `outputs` matrix, row by row. Its rows follow
/// the inputs in the order height, width, channel, and the last holds the biases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Where it lies.
    pub range: Range<usize>,
    /// The inputs to each output; 0 for a periodic layer's frequencies.
    pub fan_in: usize,
    /// The columns of the matrix.
    pub outputs: usize,
}

impl Network {
    /// The network that takes rows of shape `input` through `layers`, the last of which gives the outputs.
    pub fn new(input: Shape, layers: &[Layer]) -> Result<Self, NetworkError> {
        Ok(Self { input, layers: layers.into(), stages: compile(input, layers)?.into() })
    }

    /// The shape of an input row.
    pub fn input(&self) -> Shape {
        self.input
    }

    /// The layers.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Whether any layer drops values.
    pub fn has_dropout(&self) -> bool {
        self.layers.iter().any(|layer| matches!(layer, Layer::Dropout { rate } if *rate > 0.0))
    }

    pub(crate) fn last_stage(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    /// The number of outputs per row.
    pub fn outputs(&self) -> usize {
        self.last_stage().output.shape.size()
    }

    /// The length of the flat parameter vector.
    pub fn parameter_count(&self) -> usize {
        self.last_stage().parameters.end
    }

    /// The multiplications in one row's forward pass.
    pub fn work_per_row(&self) -> usize {
        let work = |stage: &Stage| match &stage.op {
            Op::Affine(affine) => affine.row_patches().len() * stage.parameters.len(),
            _ => stage.output.shape.size(),
        };
        self.stages.iter().map(work).sum()
    }

    /// The parameters, layer by layer.
    pub fn blocks(&self) -> Vec<Block> {
        let block = |stage: &Stage| {
            let (fan_in, outputs) = match &stage.op {
                Op::Affine(affine) => (affine.taps.len(), affine.channels),
                Op::Periodic(periodic) => (0, periodic.waves()),
                Op::Input | Op::Pooling(_) => return None,
            };
            Some(Block { range: stage.parameters.clone(), fan_in, outputs })
        };
        self.stages.iter().filter_map(block).collect()
    }

    /// Fresh parameters: weights and biases uniform within ±1/√fan_in, as PyTorch has them by default.
    pub fn initial_parameters(&self, seed: u64) -> Vec<f32> {
        let mut parameters = vec![0.0; self.parameter_count()];
        let mut noise = Noise::new(derive_seed(seed, "initial parameters", 0));
        for block in self.blocks() {
            let values = &mut parameters[block.range];
            if block.fan_in == 0 {
                noise.fill_normal(values);
                values.iter_mut().for_each(|value| *value *= INITIAL_FREQUENCY);
            } else {
                let bound = (block.fan_in as f32).sqrt().recip();
                noise.fill_uniform(values);
                values.iter_mut().for_each(|value| *value = (2.0 * *value - 1.0) * bound);
            }
        }
        parameters
    }

    /// Lays `parameters` out for passes that go as far as `reach`.
    ///
    /// # Panics
    /// If their number is not [`parameter_count`](Self::parameter_count).
    pub fn weights(&self, parameters: &[f32], reach: Reach) -> Weights {
        let packed = |(index, stage): (usize, &Stage)| match &stage.op {
            Op::Affine(affine) => affine.packed(self.passes_gradient(index, reach)),
            _ => Packed { forward: Buffer::zeros(stage.parameters.len()), ..Packed::default() },
        };
        let packed = self.stages.iter().enumerate().map(packed).collect();
        let mut weights = Weights { network: self.clone(), reach, packed };
        weights.update(parameters);
        weights
    }

    /// Whether stage `index` must hand a gradient to the one before it.
    pub(crate) fn passes_gradient(&self, index: usize, reach: Reach) -> bool {
        match reach {
            Reach::Outputs => false,
            Reach::Parameters => self.stages[index].parameters.start > 0,
            Reach::Inputs => true,
        }
    }
}

/// How far back a pass can go. Less reach needs less work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Forward only.
    Outputs,
    /// Gradients of the parameters.
    Parameters,
    /// Gradients of the parameters and of the inputs.
    Inputs,
}

/// A network's parameters, padded and transposed for the kernels.
#[derive(Clone)]
pub struct Weights {
    network: Network,
    pub(crate) reach: Reach,
    pub(crate) packed: Vec<Packed>,
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Weights({:?})", self.network)
    }
}

impl Weights {
    /// The network that these belong to.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Replaces the parameters, without allocating.
    ///
    /// # Panics
    /// If their number is not the network's.
    pub fn update(&mut self, parameters: &[f32]) {
        assert_eq!(parameters.len(), self.network.parameter_count(), "the parameters are another network's");
        for (stage, packed) in self.network.stages.iter().zip(&mut self.packed) {
            let parameters = &parameters[stage.parameters.clone()];
            match &stage.op {
                Op::Affine(affine) => affine.pack(parameters, packed),
                _ => packed.forward[..parameters.len()].copy_from_slice(parameters),
            }
        }
    }
}
