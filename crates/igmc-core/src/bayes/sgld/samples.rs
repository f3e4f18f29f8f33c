//! The draws of several chains, and what became of each chain.

use std::fmt;

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::bayes::diagnostics::{effective_sample_size, r_hat};
use crate::bayes::proper::IMPROPER;
use crate::{Error, Result};

/// What became of one chain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChainReport {
    /// It gave draws.
    Sampled {
        /// The step at which its Langevin phase began, or the corrected form's warm-up ended.
        first_step: usize,
        /// Its last step size.
        step_size: f64,
        /// The share of proposals that the corrected form accepted.
        acceptance: Option<f64>,
    },
    /// Its log density stopped being finite. It is left out.
    Diverged {
        /// The step at which that was seen.
        step: usize,
    },
    /// It spent too little time in the Langevin phase, or accepted almost nothing. It is left out.
    StepsTooLarge,
}

impl ChainReport {
    /// Whether the chain's draws are used.
    pub fn sampled(&self) -> bool {
        matches!(self, Self::Sampled { .. })
    }
}

impl fmt::Display for ChainReport {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sampled { first_step, .. } => write!(formatter, "sampled from step {first_step}"),
            Self::Diverged { step } => write!(formatter, "diverged at step {step}"),
            Self::StepsTooLarge => write!(formatter, "took steps too large to sample with"),
        }
    }
}

/// One finished chain, with each draw's step size.
pub(super) struct Outcome {
    pub report: ChainReport,
    pub draws: Vec<(f64, Vec<f32>)>,
}

/// Weighted draws from a posterior.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    /// Chain × draw × parameter, for the chains that sampled.
    pub draws: Array3<f64>,
    /// Chain × draw: in proportion to the step size within a chain, and summing to 1 in all.
    pub weights: Array2<f64>,
    /// Every chain that was started, including those left out.
    pub chains: Vec<ChainReport>,
    /// Whether the posterior was found to be level for ever in some direction, so that the chains only wander.
    pub improper: bool,
}

impl Samples {
    /// Keeps the same number of final draws from each chain that sampled.
    pub(super) fn gather(outcomes: Vec<Outcome>) -> Result<Self> {
        let chains: Vec<_> = outcomes.iter().map(|outcome| outcome.report).collect();
        let sound: Vec<_> = outcomes.iter().filter(|outcome| outcome.report.sampled()).collect();
        let Some(length) = sound.iter().map(|outcome| outcome.draws.len()).min() else {
            return Err(Error::Diverged(format!(
                "no chain gave draws (the first {}); try smaller steps, more of them, or the corrected sampler",
                chains[0]
            )));
        };
        let kept: Vec<_> =
            sound.iter().map(|outcome| &outcome.draws[outcome.draws.len() - length..]).collect();
        let shape = (kept.len(), length, kept[0][0].1.len());
        let draws = Array3::from_shape_fn(shape, |(chain, draw, axis)| f64::from(kept[chain][draw].1[axis]));
        let mut weights = Array2::from_shape_fn((kept.len(), length), |(chain, draw)| kept[chain][draw].0);
        for mut chain in weights.rows_mut() {
            chain /= chain.sum() * kept.len() as f64;
        }
        Ok(Self { draws, weights, chains, improper: false })
    }

    /// The step-weighted mean of each parameter.
    pub fn mean(&self) -> Array1<f64> {
        self.each_parameter(|draws| (&draws * &self.weights).sum())
    }

    /// The step-weighted standard deviation of each parameter.
    pub fn sd(&self) -> Array1<f64> {
        self.each_parameter(|draws| {
            let centred = &draws - (&draws * &self.weights).sum();
            (centred.pow2() * &self.weights).sum().sqrt()
        })
    }

    /// The [`r_hat`] of each parameter.
    pub fn r_hat(&self) -> Array1<Option<f64>> {
        self.each_parameter(r_hat)
    }

    /// The [`effective_sample_size`] of each parameter.
    pub fn effective_sample_size(&self) -> Array1<Option<f64>> {
        self.each_parameter(effective_sample_size)
    }

    /// A sentence for each chain that was left out.
    pub fn failures(&self) -> Vec<String> {
        let failed = self.chains.iter().enumerate().filter(|(_, report)| !report.sampled());
        failed.map(|(index, report)| format!("chain {} {report} and was left out", index + 1)).collect()
    }

    /// Reasons to distrust these draws: the [`failures`](Self::failures), an improper posterior, and chains
    /// that have not mixed.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.failures();
        let worst = self.r_hat().fold(1.0, |worst, value| value.unwrap_or(f64::INFINITY).max(worst));
        let fewest =
            self.effective_sample_size().fold(f64::INFINITY, |least, size| size.unwrap_or(0.0).min(least));
        if self.improper {
            warnings.push(IMPROPER.into());
        } else if worst > 1.05 || fewest < 100.0 {
            warnings.push(format!(
                "the chains have not mixed (R-hat up to {worst:.2}, as few as {fewest:.0} effective draws); \
                 take more steps"
            ));
        }
        warnings
    }

    fn each_parameter<T>(&self, statistic: impl Fn(ArrayView2<f64>) -> T) -> Array1<T> {
        self.draws.axis_iter(Axis(2)).map(statistic).collect()
    }
}
