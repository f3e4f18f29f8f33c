//! Entropy, cross-entropy, Kullback–Leibler divergence, and the split of uncertainty into its two parts.
//!
//! Everything is in nats. Probabilities must sum to 1 within 1%, which admits half-precision outputs, and are
//! renormalised.

pub mod continuous;
mod decompose;
mod discrete;
mod kernels;
pub mod normal;
mod quadrature;

pub use decompose::{ClassDecomposition, VarianceDecomposition, decompose, decompose_variance};
pub use discrete::{
    cross_entropy, cross_entropy_rows, entropy, entropy_rows, kl_divergence, kl_divergence_rows,
};
