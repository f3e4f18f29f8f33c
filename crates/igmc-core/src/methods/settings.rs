//! The settings of a fit. The command and Python both use this declaration.

use serde::{Deserialize, Serialize};

use super::Method;
use crate::bayes::Sampler;
use crate::calibrate::Bounds;
use crate::calibrate::bounds::support_of;
use crate::data::{Dataset, Targets};
pub use crate::learners::LearnerKind;
use crate::problem::Choices;
use crate::{Error, Result};

/// How to fit. Whatever is left unset is chosen from the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct FitSettings {
    /// Where the uncertainty comes from
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub method: Method,
    /// The learners that the default method may stack [default: all for a table, the network for images]
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_name = "L,..", value_delimiter = ','))]
    pub learners: Vec<LearnerKind>,
    /// How many members or chains to train [default: chosen from the data]
    #[cfg_attr(feature = "cli", arg(long, value_name = "E"))]
    pub members: Option<usize>,
    /// This network alone: `linear`, or layers such as `conv:16,pool,conv:16,pool` or `dense:128,dense:128`
    #[cfg_attr(feature = "cli", arg(long, value_name = "SPEC", conflicts_with = "preset"))]
    pub net: Option<String>,
    /// A fixed network and training recipe
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub preset: Option<Preset>,
    /// The network's passes over the training rows [default: chosen from the data]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub epochs: Option<usize>,
    /// The same seed gives the same model at any thread count
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 0))]
    pub seed: u64,
    /// The form of `--method sgld` [default: cyclical]
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub sampler: Option<Sampler>,
    /// The least and the greatest value of the target, such as `0,100` or `0,inf` [default: inferred]
    #[cfg_attr(feature = "cli", arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true))]
    pub bounds: Option<Bounds>,
}

impl FitSettings {
    /// What the learners need to know.
    #[doc(hidden)]
    pub fn choices(&self) -> Choices {
        let &Self { seed, members, epochs, .. } = self;
        Choices { seed, members, epochs, net: self.net.clone(), paper: self.preset.is_some() }
    }

    /// A note for each setting that was given and has no use. They are no error, since scripts pass them to every method.
    pub fn unused(&self) -> Vec<String> {
        let has_members = matches!(self.method, Method::Igmc | Method::Ensemble | Method::Sgld);
        let has_network = self.learners.is_empty() || self.learners.contains(&LearnerKind::Network);
        let notes = [
            (
                self.sampler.is_some() && self.method != Method::Sgld,
                "--sampler has no effect: only the method sgld samples",
            ),
            (
                self.members.is_some() && !has_members,
                "--members has no effect: only the methods igmc, ensemble and sgld have several",
            ),
            (
                self.epochs.is_some() && !has_network,
                "--epochs has no effect: no network is among the learners",
            ),
        ];
        notes.into_iter().filter(|note| note.0).map(|note| note.1.into()).collect()
    }

    /// Fails, before any training, if settings contradict one another or the data.
    pub(crate) fn check(&self, data: &Dataset) -> Result<()> {
        let network_alone = self.method != Method::Igmc || self.net.is_some() || self.preset.is_some();
        if network_alone && self.learners.iter().any(|&kind| kind != LearnerKind::Network) {
            return Err(Error::Setting(
                "--learners is for the default method without --net or --preset; those use a network alone"
                    .into(),
            ));
        }
        match &data.targets {
            _ if self.bounds.is_none() => Ok(()),
            Targets::Values { values, .. } if self.preset.is_none() => {
                support_of(values.into(), self.bounds).map(drop)
            }
            _ => Err(Error::Setting("--bounds is for numbers, and not for classes or a --preset".into())),
        }
    }

    /// The learners to stack, the simplest first.
    pub(super) fn learner_kinds(&self, images: bool) -> Vec<LearnerKind> {
        match self.learners[..] {
            [] if images || self.net.is_some() => vec![LearnerKind::Network],
            [] => LearnerKind::ALL.to_vec(),
            _ => LearnerKind::ALL.iter().copied().filter(|kind| self.learners.contains(kind)).collect(),
        }
    }
}

/// A fixed network and training recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// The network and training of Zhang (2023): every row is trained on, and nothing is recalibrated
    Paper,
}
