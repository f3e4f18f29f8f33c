//! Numbers whose shape was not learned: a model's own normal, or the Student-t of a model of format 1.

use ndarray::{Array2, Array3};

use super::Split;
use crate::likelihood::NoiseModel;
use crate::prediction::{Mixture, RawNumber};

/// The noise of one target.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Noise {
    pub model: NoiseModel,
    pub split: Split,
    /// The leverage past which a network's own σ² is an extrapolation, and gives way to the typical one.
    pub trusted_leverage: Option<f64>,
    pub typical_noise: f64,
}

impl Noise {
    pub(crate) const UNCHANGED: Self = Self {
        model: NoiseModel::UNCHANGED,
        split: Split::UNCHANGED,
        trusted_leverage: None,
        typical_noise: 1.0,
    };

    /// The aleatoric variance, and the odds that come from the leverage.
    fn noise_and_odds(&self, said: &RawNumber) -> [f64; 2] {
        // The leverage is inversely proportional to σ, so one that has exploded hides how far the row is.
        let reach = said.leverage * (said.noise / self.typical_noise).sqrt().max(1.0);
        let distrust =
            self.trusted_leverage.map_or(0.0, |trusted| 1.0 - 1.0 / (1.0 + (reach / trusted).powi(2)));
        let ratio = (self.typical_noise / said.noise).powf(distrust);
        let (noise, leverage) = (self.model.variance(said.noise * ratio), said.leverage / ratio.sqrt());
        [noise, self.split.odds(leverage, leverage)]
    }

    pub(super) fn describe(&self) -> String {
        self.model
            .degrees_of_freedom
            .map_or("normal".into(), |freedom| format!("Student-t, {freedom:.1} degrees of freedom"))
    }
}

/// The distribution of row × target `numbers`.
pub(super) fn mixture(noises: &[Noise], numbers: &Array2<RawNumber>, has_epistemic: bool) -> Mixture {
    let shape = (numbers.nrows(), numbers.ncols(), 1);
    let variances = Array3::from_shape_fn(shape, |(row, target, _)| {
        let (said, [noise, odds]) =
            (numbers[[row, target]], noises[target].noise_and_odds(&numbers[[row, target]]));
        [noise, noise * odds + said.spread]
    });
    Mixture {
        location: Array3::from_shape_fn(shape, |(row, target, _)| numbers[[row, target]].mean),
        noise_variance: variances.mapv(|[aleatoric, _]| aleatoric),
        mean_variance: has_epistemic.then(|| variances.mapv(|[_, epistemic]| epistemic)),
        weights: vec![1.0],
        degrees_of_freedom: noises.iter().map(|noise| noise.model.degrees_of_freedom).collect(),
    }
}

/// Each row's sum of odds, if the leverages were adjusted, since then it is those that novelty was ranked by.
pub(super) fn strangeness(noises: &[Noise], numbers: &Array2<RawNumber>) -> Option<Vec<f64>> {
    let sum = |row: ndarray::ArrayView1<RawNumber>| {
        row.iter().zip(noises).map(|(said, noise)| noise.noise_and_odds(said)[1]).sum()
    };
    noises[0].trusted_leverage.map(|_| numbers.outer_iter().map(sum).collect())
}
