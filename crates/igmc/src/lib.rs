//! Uncertainty quantification for machine learning: how sure a model is, and why.
//!
#![doc = include_str!("../README.md")]

pub mod checkpoint;
pub mod cli;
pub mod compare;
mod demo;
pub mod evaluate;
pub mod explain;
mod format;
pub mod memory;
pub mod model;
pub mod monitoring;
pub mod plot;
mod posteriors;
pub mod read;
pub mod report;
mod stored;
pub mod write;

pub use igmc_core::*;
pub use igmc_nn as nn;
pub use model::{Model, PredictSettings};
