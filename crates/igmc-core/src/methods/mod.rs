//! The methods. A new one is a file here, its `mod` line, and an entry in the list at the end.

pub(crate) mod averaged;
pub(crate) mod contrast;
pub(crate) mod dropout;
mod ensemble;
pub(crate) mod given;
pub(crate) mod igmc;
pub(crate) mod laplace;
mod map;
mod outputs;
mod plans;
pub(crate) mod refits;
mod rounds;
pub mod settings;
mod sgld;
mod trials;
mod vi;

use serde::{Deserialize, Serialize};

use self::averaged::Averaged;
use self::settings::FitSettings;
use crate::calibrate::HeldOut;
use crate::data::{Dataset, Features};
use crate::learners::network::Members;
use crate::prediction::Raw;
use crate::problem::Problem;
use crate::stack::Stack;
use crate::{Result, Runner};

/// A fitted method, before its calibration. Its numbers are on the standardised scale.
pub(crate) trait Posterior: Send + Sync {
    /// What it says of a block of rows.
    fn raw(&self, rows: &Features) -> Result<Raw>;

    /// The same, perhaps without the share, the leverage and the strangeness, if those are costly.
    fn raw_without_curvature(&self, rows: &Features) -> Result<Raw> {
        self.raw(rows)
    }

    /// Its networks, if it has any.
    fn members(&self) -> Option<&Members>;

    /// Its learners, if it may have others.
    fn stack(&self) -> Option<&Stack> {
        None
    }

    /// Up to `count` equally likely draws of the network.
    fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw>;

    /// What the fit chose and found, as names and values to show.
    fn facts(&self) -> Vec<(String, String)>;

    /// Whether what was read from a file suits such `rows`, and predicts so many classes or targets.
    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool;
}

/// Runs `work` on blocks of rows in parallel. A single block runs on the calling thread, which spares one row
/// the wait for another; no rows make one empty block.
pub(crate) fn by_block<T: Send>(
    features: &Features,
    runner: &Runner,
    work: impl Fn(&Features) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (rows, block) = (features.rows(), if features.shape().is_image() { 128 } else { 512 });
    if rows <= block {
        return Ok(vec![work(features)?]);
    }
    let job = runner.job("predicting", rows as u64);
    runner.map(rows.div_ceil(block), |index| {
        let range = Vec::from_iter(index * block..rows.min((index + 1) * block));
        job.advance(range.len() as u64).and_then(|()| work(&features.select(&range)))
    })
}

/// What members said of `rows` that they left out, for the calibrator.
fn held_out(problem: &Problem, rows: &[usize], raw: Raw) -> HeldOut {
    let data = Dataset { targets: problem.original.select(rows), ..problem.data.select(rows) };
    let raw = raw.rescaled(&problem.target_scale.offsets, &problem.target_scale.scales);
    HeldOut { cross_fitted: true, ..HeldOut::new(raw, data) }
}

/// One draw of a network from a posterior.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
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
    /// Without these nothing is calibrated, and novelty is ranked against the training rows.
    pub held_out: Option<HeldOut>,
}

/// Declares the methods. Each is a [`Posterior`] type and a `fn(&Problem, &FitSettings, &Runner) -> Result<Fit<_>>`.
macro_rules! methods {
    ($($(#[$attribute:meta])* $name:ident($posterior:ty, $fit:path),)*) => {
        /// Where the uncertainty comes from.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[serde(rename_all = "snake_case")]
        pub enum Method {
            $($(#[$attribute])* $name,)*
        }

        #[derive(Clone, Debug)]
        #[doc(hidden)]
        pub enum Fitted {
            $($name(Box<$posterior>),)*
            Given(Box<given::Given>),
        }

        impl Fitted {
            pub(crate) fn fit(problem: &Problem, settings: &FitSettings, runner: &Runner) -> Result<Fit<Self>> {
                match settings.method {
                    $(Method::$name => $fit(problem, settings, runner)
                        .map(|fit| Fit { posterior: Self::$name(Box::new(fit.posterior)), held_out: fit.held_out }),)*
                }
            }

            pub(crate) fn posterior(&self) -> &dyn Posterior {
                match self {
                    $(Self::$name(posterior) => posterior.as_ref(),)*
                    Self::Given(posterior) => posterior.as_ref(),
                }
            }
        }
    };
}

methods! {
    /// Incremental Generative Monte Carlo, in closed form
    #[default]
    Igmc(igmc::Igmc, igmc::fit),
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
