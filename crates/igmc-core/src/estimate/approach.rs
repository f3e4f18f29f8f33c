//! The generative approach Φ: the trait that families and users implement.

use super::{Conjugate, Range, Shortcut, Statistic};
use crate::Result;
use crate::random::Generator;

/// Φ, fitted to the observed sample: a rule that turns any sample into a model to draw from.
///
/// This one is the plain urn:
///
/// ```
/// use igmc_core::estimate::{Approach, Chain, EstimateSettings, Sample, estimate_with};
/// use igmc_core::{Result, Runner, random::Generator};
/// use rand::RngExt;
///
/// #[derive(Clone)]
/// struct Urn(Vec<f64>);
///
/// impl Approach for Urn {
///     fn name(&self) -> String {
///         "my urn".into()
///     }
///
///     fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
///         Ok(Box::new(self.clone()))
///     }
/// }
///
/// impl Chain for Urn {
///     fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
///         observation[0] = self.0[random.random_range(0..self.0.len())];
///         Ok(())
///     }
///
///     fn absorb(&mut self, observation: &[f64]) -> Result<()> {
///         self.0.push(observation[0]);
///         Ok(())
///     }
/// }
///
/// let sample = Sample::new(vec![2.0, 3.0, 5.0, 7.0, 11.0])?;
/// let urn = Urn(sample.values().to_vec());
/// let result = estimate_with(&urn, &sample, &EstimateSettings::default(), &Runner::new(None)?)?;
/// assert!((result.draws.mean() - 5.6).abs() < 0.2);
/// # Ok::<(), igmc_core::Error>(())
/// ```
pub trait Approach: Sync {
    /// What results and errors call it.
    fn name(&self) -> String;

    /// A chain that has absorbed the observed sample and nothing else.
    fn start(&self, random: &mut Generator) -> Result<Box<dyn Chain + '_>>;

    /// What is known about Φ in advance. The default claims nothing.
    fn properties(&self) -> Properties {
        Properties::default()
    }

    /// A faster way to the same draws than stepping each [`Chain`], if there is one for this statistic
    /// and depth. A depth of `None` is the limit.
    fn shortcut(&self, _statistic: &Statistic, _depth: Option<u64>) -> Option<Shortcut<'_>> {
        None
    }
}

/// One run of Φ. An observation has one value for each column of the sample.
pub trait Chain {
    /// Draws an observation from the current model, taking all its randomness from `random`.
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()>;

    /// Adds an observation to the sample, and updates the model.
    fn absorb(&mut self, observation: &[f64]) -> Result<()>;

    /// Takes a step for each row of `generated`, row × column, stopping at a draw that is not finite.
    /// Override it only to share some cost among the steps.
    fn extend(&mut self, random: &mut Generator, columns: usize, generated: &mut [f64]) -> Result<()> {
        for observation in generated.chunks_exact_mut(columns) {
            self.draw(random, observation)?;
            if !observation.iter().all(|value| value.is_finite()) {
                break;
            }
            self.absorb(observation)?;
        }
        Ok(())
    }
}

/// What an [`Approach`] knows about itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Properties {
    /// A range that no draw leaves.
    pub support: Option<Range>,
    /// Whether the support was known before the data was seen, as Hoeffding's bound needs.
    pub known_support: bool,
    /// The pseudo-observations that the model's mean includes.
    pub prior: Prior,
    /// Theorem 1's condition holds by construction: the model's mean is that of the sample and the prior.
    /// With a support this gives an error bound. Drift is then only noise, and never fails a run.
    pub martingale: bool,
    /// The Bayesian posterior of the mean, for comparison.
    pub conjugate: Option<Conjugate>,
    /// How many chains to run unless told.
    pub chains: usize,
    /// How many steps stand in for the limit before the tail is added. `None` chooses from the rows.
    pub steps: Option<u64>,
    /// What the reader of a result should know about the fit.
    pub notes: Vec<String>,
}

impl Default for Properties {
    fn default() -> Self {
        Self {
            support: None,
            known_support: false,
            prior: Prior::default(),
            martingale: false,
            conjugate: None,
            chains: 1000,
            steps: None,
            notes: Vec::new(),
        }
    }
}

impl Properties {
    /// The start for a family that is a martingale and cheap to run.
    pub(super) fn closed_form() -> Self {
        Self { martingale: true, chains: 10_000, ..Self::default() }
    }
}

/// Pseudo-observations: the model's mean is (sum + `total`) / (rows + `count`).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prior {
    /// How many there are.
    pub count: f64,
    /// Their sum.
    pub total: f64,
}

impl Prior {
    /// The model's mean after `rows` observations whose own mean is `mean`.
    pub(super) fn mean(self, mean: f64, rows: f64) -> f64 {
        mean + (self.total - self.count * mean) / (rows + self.count)
    }
}
