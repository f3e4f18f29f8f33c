//! The methods. A new one is a file here, its `mod` line, and an entry in the list at the end.

mod averaged;
mod dropout;
mod ensemble;
pub(crate) mod igmc;
mod laplace;
mod linearised;
mod map;
mod outputs;
mod plans;
mod rounds;
mod sgld;
mod vi;

use igmc_nn::Network;
use serde::{Deserialize, Serialize};

use self::averaged::Averaged;
pub use self::linearised::{Linearised, Response};
use crate::data::Features;
use crate::prediction::Prediction;
use crate::training::Problem;
use crate::{Result, Runner};

/// A fitted method: inputs in, predictions out.
pub trait Posterior: Send + Sync {
    /// The distribution of each row's target, which for numbers is on the standardised scale.
    fn predict(&self, features: &Features, runner: &Runner) -> Result<Prediction>;

    /// The network behind the predictions.
    fn network(&self) -> &Network;

    /// Up to `count` equally likely draws of the network.
    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw>;

    /// What the fit chose and found, as names and values to show.
    fn facts(&self) -> Vec<(String, String)>;

    /// Fails if what was read from a file does not fit together.
    fn check(&self) -> Result<()>;
}

/// One draw of a network from a posterior.
#[derive(Clone, Debug, Default)]
pub struct WeightDraw {
    /// The parameters.
    pub parameters: Vec<f32>,
    /// A further step, along which the network is taken as linear.
    pub linear_step: Option<Vec<f32>>,
    /// The seed of the dropout masks, if they are part of the draw.
    pub masks: Option<u64>,
}

/// What fitting a method returns.
pub(crate) struct Fit<P> {
    pub posterior: P,
    /// Some rows, and their predictions by networks that did not learn from them. These calibrate the sets and
    /// the novelty; without them there are no sets, and novelty is ranked against the training rows.
    pub held_out: Option<(Vec<usize>, Prediction)>,
}

/// Declares the methods. Each is a [`Posterior`] type and a `fn(&Problem, &Runner) -> Result<Fit<_>>`.
macro_rules! methods {
    ($($(#[$attribute:meta])* $name:ident($posterior:ty, $fit:path),)*) => {
        /// Where the uncertainty comes from.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[serde(rename_all = "snake_case")]
        pub enum Method {
            $($(#[$attribute])* $name,)*
        }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum Fitted {
            $($name(Box<$posterior>),)*
        }

        impl Fitted {
            pub fn fit(problem: &Problem, runner: &Runner) -> Result<Fit<Self>> {
                match problem.settings.method {
                    $(Method::$name => $fit(problem, runner)
                        .map(|fit| Fit { posterior: Self::$name(Box::new(fit.posterior)), held_out: fit.held_out }),)*
                }
            }

            pub fn posterior(&self) -> &dyn Posterior {
                match self {
                    $(Self::$name(posterior) => posterior.as_ref(),)*
                }
            }
        }
    };
}

methods! {
    /// Incremental Generative Monte Carlo, in closed form
    #[default]
    Igmc(igmc::Igmc, igmc::Igmc::fit),
    /// Networks trained from different seeds
    Ensemble(Averaged, ensemble::fit),
    /// Dropout left on at prediction
    Dropout(Averaged, dropout::fit),
    /// Variational inference: independent normals over the weights
    Vi(Averaged, vi::fit),
    /// Stochastic gradient Langevin dynamics
    Sgld(Averaged, sgld::fit),
    /// A normal around one trained network, from its curvature
    Laplace(laplace::Laplace, laplace::fit),
    /// One network, with no epistemic part
    Map(Averaged, map::fit),
}
