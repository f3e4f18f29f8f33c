//! What can go wrong with a network.

/// A failure to build or train a network.
#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    /// The layers do not make a network.
    #[error("{0}")]
    Layers(String),
    /// The network is past a stated limit.
    #[error("{0}")]
    TooLarge(String),
    /// The loss or its gradient stopped being finite.
    #[error(
        "training diverged at step {step}; check the data for extreme values, or try a smaller network or another seed"
    )]
    Diverged {
        /// The step, counted from 1.
        step: usize,
    },
}
