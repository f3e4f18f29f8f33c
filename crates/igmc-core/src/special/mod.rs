//! Distribution functions that stay right at extreme shapes.
//!
//! The Dirichlets of confident rows have shapes from 10⁻³⁰ to 10⁹, where general libraries lose digits or
//! fail to converge. Student's t and the Gamma distribution are computed as cases of the Beta.

mod beta;
mod gamma;
mod student;

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

pub use beta::Beta;
pub use gamma::{Gamma, dirichlet_draw, ln_gamma_draw};
pub use student::StudentT;

/// ln √(2π).
pub(crate) const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// The logarithm of the gamma function.
pub(crate) fn ln_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}

/// The standard normal density.
pub fn normal_pdf(z: f64) -> f64 {
    (-0.5 * z * z - LN_SQRT_TAU).exp()
}

/// The standard normal distribution function.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// The inverse of [`normal_cdf`].
pub fn normal_quantile(p: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * p)
}
