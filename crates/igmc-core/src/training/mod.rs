//! What the methods share: a checked problem, its folds, and the choice and training of its networks.

mod folds;
mod members;
mod plan;
mod problem;
mod search;
pub(crate) mod verdicts;
pub(crate) mod wild;
mod workers;

pub use folds::Folds;
pub(crate) use folds::thinned;
pub(crate) use members::for_each_block;
pub use members::{Members, outputs_of};
pub use plan::Plan;
pub use problem::{Problem, TargetScale};
pub use workers::{Order, Workers};
