//! Uncertainty quantification for machine learning: how sure a model is, and why.

pub use igmc_core::*;
pub use igmc_nn as nn;
