//! The response of a learner: how far its prediction follows a target that it is taught.

/// A change in what a learner is taught at some row, and the change in its prediction there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub taught: f64,
    pub predicted: f64,
}

/// The least-squares slope of the predictions on the teaching. It is the step of a Pólya urn, and the gain of a
/// Kalman filter. Real retraining and the closed form are both measured by it, in a fit and in an audit.
pub(crate) fn response(moves: impl IntoIterator<Item = Move>) -> f64 {
    let add = |(products, squares): (f64, f64), one: Move| {
        (products + one.taught * one.predicted, squares + one.taught * one.taught)
    };
    let (products, squares) = moves.into_iter().fold((0.0, 0.0), add);
    products / squares.max(f64::MIN_POSITIVE)
}
