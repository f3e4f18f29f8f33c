//! What can go wrong.

/// A failure, with a message that says where, what arrived and what would work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot be used as it is.
    #[error("{0}")]
    Data(String),
    /// A setting is out of range or does not apply.
    #[error("{0}")]
    Setting(String),
    /// The work is past a stated limit, or would not fit in memory.
    #[error("{0}")]
    Limit(String),
    /// Training, a chain or a generative approach went astray.
    #[error("{0}")]
    Diverged(String),
    /// A file could not be read or written. Only the crates above this one touch files.
    #[error("{context}: {source}")]
    Io {
        /// What was being done, and to which file.
        context: String,
        /// What the system said.
        source: std::io::Error,
    },
    /// The [`Observer`](crate::Observer) asked for a stop.
    #[error("interrupted")]
    Interrupted,
    /// A user's own implementation of a trait failed. The cause is passed on unchanged.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<igmc_nn::NetworkError> for Error {
    fn from(error: igmc_nn::NetworkError) -> Self {
        let kind = match error {
            igmc_nn::NetworkError::Layers(_) => Self::Setting,
            igmc_nn::NetworkError::TooLarge(_) => Self::Limit,
            igmc_nn::NetworkError::Diverged { .. } => Self::Diverged,
        };
        kind(error.to_string())
    }
}

/// Fails unless the setting called `name` lies in `range`.
pub(crate) fn check_range<T: PartialOrd + std::fmt::Debug>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "{name} must be from {:?} to {:?}, not {value:?}",
        range.start(),
        range.end()
    )))
}
