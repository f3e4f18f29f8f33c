//! The statistics of igmc. Nothing here touches a file, a terminal or a Python object.

mod batch;
pub mod bayes;
pub mod calibrate;
pub mod data;
pub mod encode;
mod error;
pub mod estimate;
mod folds;
pub mod imported;
#[doc(hidden)]
pub mod internal;
mod learners;
mod likelihood;
pub mod measures;
pub mod methods;
pub mod metrics;
pub mod monitor;
mod optimise;
pub mod prediction;
mod predictor;
mod problem;
mod response;
pub mod retrain;
mod runner;
mod saliency;
pub mod special;
mod stack;
pub mod table;

pub use calibrate::Calibrator;
pub use error::{Error, Result};
pub use igmc_nn::{Shape, random};
#[doc(inline)]
pub use methods::settings;
pub use predictor::Predictor;
pub use runner::{Job, Observer, Runner};
