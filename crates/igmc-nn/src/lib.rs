//! Small neural networks, fast.
//!
//! A [`Network`] is a sequence of layers over one flat vector of parameters. [`Weights`] lay those out for
//! the kernels, a [`Pass`] runs rows forward and backward, and a [`Trainer`] drives both.
//! Results are the same to the bit at any thread count, for one SIMD level.

mod batch;
pub mod curvature;
mod draws;
mod error;
mod head;
mod kernels;
mod layer;
mod layout;
mod network;
mod ops;
mod optimiser;
mod pass;
pub mod random;
mod shape;
mod train;

pub use batch::{BatchGradient, Examples, Truth};
pub use draws::Draws;
pub use error::NetworkError;
pub use head::{Head, gaussian_scale, gaussian_scales, softmax};
pub use kernels::{Buffer, Noise, NoiseLanes, math, simd_level, simd_name};
pub use layer::{Layer, describe_layers, parse_layers};
pub use network::{Block, MOST_PARAMETERS, Network, Reach, Weights};
pub use optimiser::{Optimiser, Rule, Schedule};
pub use pass::{Masks, Pass};
pub use shape::Shape;
pub use train::{Batches, Recipe, Trainer};
