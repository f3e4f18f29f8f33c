//! The statistics of igmc. Nothing here touches a file, a terminal or a Python object.

pub mod data;
mod error;
pub mod measures;
pub mod methods;
pub mod metrics;
pub mod prediction;
mod predictor;
mod runner;
pub mod settings;
pub mod special;

pub use error::{Error, Result};
pub use igmc_nn::{Shape, random};
pub use predictor::Predictor;
pub use runner::{Job, Observer, Runner};
