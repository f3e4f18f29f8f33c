//! What the methods share: a checked problem, its folds, and the choice and training of its networks.

mod folds;
mod members;
mod plan;
mod problem;
mod search;
pub(crate) mod wild;
mod workers;

pub use folds::Folds;
pub use members::{Members, for_each_block, outputs_of};
pub use plan::Plan;
pub use problem::{Problem, TargetScale};
pub use workers::{Order, Workers};
