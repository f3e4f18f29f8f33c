//! Uncertainty quantification for machine learning: how sure a model is, and why.

pub mod checkpoint;
pub mod cli;
pub mod memory;
pub mod model;
#[allow(dead_code, unused_imports)]
pub mod plot;
pub mod read;
pub mod write;

pub use igmc_core::*;
pub use igmc_nn as nn;
pub use model::{Model, PredictSettings};
