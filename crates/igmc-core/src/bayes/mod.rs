//! Sampling and variational inference, for networks and for any differentiable log density.
//!
//! ```
//! use igmc_core::bayes::{LogDensity, SgldSettings, sgld};
//! use igmc_core::{Result, Runner};
//!
//! /// Observations from N(θ, 1), with a flat prior on θ.
//! struct Mean(Vec<f64>);
//!
//! impl LogDensity for Mean {
//!     fn rows(&self) -> usize {
//!         self.0.len()
//!     }
//!
//!     fn log_likelihood(&self, theta: &[f64], rows: &[usize], gradient: &mut [f64]) -> Result<f64> {
//!         let residuals = rows.iter().map(|&row| self.0[row] - theta[0]);
//!         gradient[0] = residuals.clone().sum();
//!         Ok(residuals.map(|residual| -0.5 * residual * residual).sum())
//!     }
//! }
//!
//! let density = Mean(vec![1.0, 2.0, 3.0, 6.0]);
//! let samples = sgld(&density, &[0.0], &SgldSettings::default(), &Runner::new(None)?)?;
//! assert!((samples.mean()[0] - 3.0).abs() < 0.1 && (samples.sd()[0] - 0.5).abs() < 0.05);
//! assert!(samples.warnings().is_empty());
//! # Ok::<(), igmc_core::Error>(())
//! ```

mod density;
mod diagnostics;
mod mode;
mod network;
mod proper;
mod sgld;
pub(crate) mod sums;
mod target;
mod vi;
mod whiten;

pub use density::LogDensity;
pub use diagnostics::{effective_sample_size, r_hat};
pub use network::{NetworkTarget, Prior};
pub use sgld::{ChainReport, Sampler, Samples, SgldSettings, sample, sgld};
pub use target::{Estimate, Target};
pub use vi::{Elbo, MeanField, ViSettings, approximate, vi};
