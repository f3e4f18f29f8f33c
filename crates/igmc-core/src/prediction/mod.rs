//! What every method returns: a distribution for each row.

use ndarray::{Array1, Array2, Array3};

/// The predictive distributions of some rows, and how familiar each row is.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The distributions themselves.
    pub distribution: Distribution,
    /// Per row, the method's best score for "unlike the training data"; larger is stranger.
    pub strangeness: Option<Vec<f64>>,
}

/// The distribution of the target, row by row.
#[derive(Clone, Debug, PartialEq)]
pub enum Distribution {
    /// Class probabilities with a Dirichlet posterior.
    Dirichlet(Dirichlet),
    /// Draws of class probabilities.
    ClassDraws(ClassDraws),
    /// Numbers.
    Mixture(Mixture),
}

/// Class probabilities distributed as Dirichlet(mean · (1/share − 1)).
#[derive(Clone, Debug, PartialEq)]
pub struct Dirichlet {
    /// Row × class.
    pub mean: Array2<f64>,
    /// Per row, the epistemic share of the variance, in [0, 1].
    pub share: Array1<f64>,
}

/// Draws of class probabilities. A single draw is a point estimate, whose epistemic part is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassDraws {
    /// Row × draw × class.
    pub probabilities: Array3<f64>,
    /// Per draw; they sum to 1.
    pub weights: Vec<f64>,
}

/// A location–scale mixture. In each component the expectation is normal with variance `mean_variance`,
/// and the next observation has variance `noise_variance + mean_variance`.
///
/// One component without `mean_variance` is a point estimate, whose epistemic part is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    /// Row × target × component.
    pub location: Array3<f64>,
    /// Row × target × component: the aleatoric variance.
    pub noise_variance: Array3<f64>,
    /// Row × target × component: the epistemic variance within a component.
    pub mean_variance: Option<Array3<f64>>,
    /// Per component; they sum to 1.
    pub weights: Vec<f64>,
    /// Per target, the degrees of freedom (above 2) of a Student-t observation, or `None` for a normal one.
    pub degrees_of_freedom: Vec<Option<f64>>,
}
