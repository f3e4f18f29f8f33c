//! The statistics of igmc. Nothing here touches a file, a terminal or a Python object.

pub mod bayes;
mod calibration;
pub mod data;
pub mod encode;
mod error;
pub mod estimate;
mod imported;
pub mod measures;
pub mod methods;
pub mod metrics;
pub mod monitor;
pub mod prediction;
mod predictor;
pub mod retrain;
mod runner;
mod saliency;
pub mod settings;
pub mod special;
pub mod table;
pub mod training;

pub use error::{Error, Result};
pub use igmc_nn::{Shape, random};
pub use predictor::Predictor;
pub use runner::{Job, Observer, Runner};
