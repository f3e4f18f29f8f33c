//! The settings of a fit. The command, Python and the model file all use this declaration.

use serde::{Deserialize, Serialize};

use crate::bayes::Sampler;
use crate::methods::Method;

/// How to fit. Whatever is left unset is chosen from the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct FitSettings {
    /// Where the uncertainty comes from
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub method: Method,
    /// How many networks or chains to train [default: chosen from the data]
    #[cfg_attr(feature = "cli", arg(long, value_name = "E"))]
    pub members: Option<usize>,
    /// The network: `linear`, or layers such as `conv:16,pool,conv:16,pool` or `dense:128,dense:128`
    #[cfg_attr(feature = "cli", arg(long, value_name = "SPEC", conflicts_with = "preset"))]
    pub net: Option<String>,
    /// A fixed network and training recipe
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub preset: Option<Preset>,
    /// Passes over the training rows [default: chosen from the data]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub epochs: Option<usize>,
    /// The same seed gives the same model at any thread count
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 0))]
    pub seed: u64,
    /// The form of `--method sgld` [default: cyclical]
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub sampler: Option<Sampler>,
}

/// A fixed network and training recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// The network and training of Zhang (2023): every row is trained on, and nothing is recalibrated
    Paper,
}
