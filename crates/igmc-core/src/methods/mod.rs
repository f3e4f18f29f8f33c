//! The methods. A new one is a file here and a line in the list at the end.

use serde::{Deserialize, Serialize};

/// Where the uncertainty comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Incremental Generative Monte Carlo, in closed form
    #[default]
    Igmc,
}
