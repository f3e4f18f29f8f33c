//! The network as a learner: its plan, its members, and their curvature.

pub(crate) mod classes;
mod curvature;
mod members;
pub(crate) mod numbers;
mod plan;
mod search;
pub(crate) mod urn;

pub use self::curvature::{Curvature, Filter};
pub(crate) use self::curvature::{Linearised, Spectra};
pub use self::members::{Members, Members as Network, outputs_of};
pub use self::plan::Plan;
