//! The parts of a model, for igmc's own model file, bindings, tests and benchmarks. They may change in any release.

pub use crate::calibrate::Adjustment;
pub use crate::calibrate::classes::Confidence;
pub use crate::calibrate::noise::Noise;
pub use crate::calibrate::numbers::Number;
pub use crate::calibrate::reference::Reference;
pub use crate::calibrate::shape::{Mover, Shape};
pub use crate::calibrate::split::Split;
pub use crate::calibrate::update::Shift;
pub use crate::encode::parts::*;
pub use crate::folds::{Assignment, Folds, HeldOutSet, ring_number};
pub use crate::learners::Trained;
pub use crate::learners::network::{Curvature, Filter, Members, Plan, outputs_of};
pub use crate::likelihood::NoiseModel;
pub use crate::methods::Fitted;
pub use crate::methods::averaged::Averaged;
pub use crate::methods::dropout::MaskDraws;
pub use crate::methods::given::{Given, Scaling, Source};
pub use crate::methods::igmc::Igmc;
pub use crate::methods::laplace::Laplace;
pub use crate::prediction::{Logarithm, Ranks, Warp};
pub use crate::problem::{Choices, Problem, TargetScale};
pub use crate::runner::{Order, Workers};
pub use crate::stack::{Part, Stack};
