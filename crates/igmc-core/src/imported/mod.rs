//! Models that were made elsewhere: a network that is copied into the engine, a network that keeps running where it is,
//! any model's predictions, and any learner.

mod cross_fit;
mod given;
mod leak;
mod network;
pub mod tangent;

pub use self::cross_fit::Trainer;
pub use self::leak::sign_of_training;
pub use crate::folds::Assignment;
