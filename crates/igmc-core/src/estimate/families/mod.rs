//! The built-in generative approaches. A new one is a file, its `mod` line, a variant and an arm of `fit`.

mod bernoulli;
mod bootstrap;
mod categorical;
mod copula;
mod deep;
mod exponential;
mod normal;
mod poisson;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(super) use self::bootstrap::check_quantile_in_reach;
use super::deep::Kind;
use super::variates::{gamma_draw, gamma_draws};
use super::{Approach, EstimateSettings, Sample, Statistic};
use crate::random::Generator;
use crate::{Error, Result, Runner};

/// A built-in generative approach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// Zeros and ones, or one label against the rest
    Bernoulli,
    /// A few labels or distinct values
    Categorical,
    /// Counts whose variance is their mean
    Poisson,
    /// Waiting times
    Exponential,
    /// Bell-shaped measurements
    Normal,
    /// Any numbers: the urn over the observed values, and a little beyond them
    Bootstrap,
    /// Any continuous distribution, smoothed (Fong, Holmes and Walker)
    Copula,
    /// A variational autoencoder
    Vae,
    /// A generative adversarial network
    Gan,
    /// A diffusion model
    Diffusion,
}

impl Family {
    /// The family that assumes least, for samples that must share one.
    pub fn choose<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Self {
        let of_one = |sample: &Sample| match sample.categories().len() {
            _ if !sample.is_plain() => Self::Bootstrap,
            3.. => Self::Categorical,
            _ if sample.columns() == 1 && sample.has_only_zeros_and_ones() => Self::Bernoulli,
            _ => Self::Bootstrap,
        };
        samples.into_iter().map(of_one).find(|&family| family != Self::Bernoulli).unwrap_or(Self::Bernoulli)
    }

    pub(super) fn why_chosen(self) -> String {
        let reason = match self {
            Self::Bernoulli => "there are two outcomes",
            Self::Categorical => "the values are labels",
            _ => "it assumes nothing about the shape of the distribution",
        };
        format!("chose the {self} family, because {reason}")
    }

    /// Whether it works from counted rows as they are. Otherwise it needs a row for each observation.
    pub(super) fn takes_counts(self, settings: &EstimateSettings) -> bool {
        let is_built_in = !matches!(settings.statistic, Statistic::Function(_));
        let is_mean = matches!(settings.statistic, Statistic::Mean);
        match self {
            Self::Bernoulli | Self::Categorical => is_built_in,
            Self::Poisson | Self::Exponential | Self::Normal => {
                is_mean || is_built_in && settings.depth.is_none()
            }
            Self::Bootstrap => is_built_in && settings.depth.is_none(),
            _ => false,
        }
    }

    /// Φ of the observed sample.
    pub fn fit<'a>(
        self,
        sample: &'a Sample,
        settings: &EstimateSettings,
        runner: &Runner,
    ) -> Result<Box<dyn Approach + 'a>> {
        settings.check()?;
        self.check_suits(sample, &settings.statistic)?;
        if sample.row_counts().is_some() && !self.takes_counts(settings) {
            return Err(Error::Setting(format!(
                "the {self} family needs this sample expanded to single rows"
            )));
        }
        Ok(match self {
            Self::Bernoulli => Box::new(bernoulli::Bernoulli::fit(sample, settings)?),
            Self::Categorical => Box::new(categorical::Categorical::fit(sample, settings)?),
            Self::Poisson => Box::new(poisson::Poisson::fit(sample, settings)?),
            Self::Exponential => Box::new(exponential::Exponential::fit(sample, settings)?),
            Self::Normal => Box::new(normal::Normal::fit(sample, settings)?),
            Self::Bootstrap => Box::new(bootstrap::Bootstrap::fit(sample, settings)?),
            Self::Copula => Box::new(copula::Copula::fit(sample, settings, runner)?),
            Self::Vae => Box::new(deep::Deep::fit(self, Kind::Vae, sample, settings, runner)?),
            Self::Gan => Box::new(deep::Deep::fit(self, Kind::Gan, sample, settings, runner)?),
            Self::Diffusion => Box::new(deep::Deep::fit(self, Kind::Diffusion, sample, settings, runner)?),
        })
    }

    fn check_suits(self, sample: &Sample, statistic: &Statistic) -> Result<()> {
        let labelled = !sample.categories().is_empty();
        let refusal = if labelled && !matches!(self, Self::Bernoulli | Self::Categorical) {
            format!("the {self} family needs numbers; for labels use bernoulli or categorical")
        } else if labelled && !matches!(statistic, Statistic::Mean) {
            format!("labels have no {statistic}; leave the statistic out to estimate their shares")
        } else if sample.columns() > 1
            && !matches!(self, Self::Bootstrap | Self::Vae | Self::Gan | Self::Diffusion)
        {
            format!("the {self} family takes one column; for several use bootstrap, vae, gan or diffusion")
        } else {
            return Ok(());
        };
        Err(Error::Setting(refusal))
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A positive draw with mean 1 and this variance, which keeps a scaled parameter in its support.
fn factor_draw(variance: f64, random: &mut Generator) -> f64 {
    gamma_draw(variance.recip(), random) * variance
}

/// A draw from χ² with `dof` degrees of freedom.
fn chi_squared_draw(dof: f64, random: &mut Generator) -> f64 {
    2.0 * gamma_draw(dof / 2.0, random)
}
