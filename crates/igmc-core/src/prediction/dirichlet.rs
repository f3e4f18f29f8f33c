//! Class probabilities with a Dirichlet posterior.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::{Moments, check_probabilities};
use crate::random::Generator;
use crate::special::{Beta, dirichlet_draw};
use crate::{Error, Result};

/// Class probabilities distributed as Dirichlet(mean · (1/share − 1)).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dirichlet {
    /// Row × class.
    pub mean: Array2<f64>,
    /// Per row, the epistemic share of the variance, in [0, 1]. NaN marks a row with no variance to share.
    pub share: Array1<f64>,
}

/// The sum of the shapes of the Dirichlet with this epistemic share, or `None` for a point mass.
pub(super) fn concentration(share: f64) -> Option<f64> {
    (share > 0.0).then(|| ((1.0 - share) / share).clamp(1e-30, 1e20))
}

impl Dirichlet {
    pub(super) fn check(&self) -> Result<()> {
        if self.share.len() != self.mean.nrows() {
            let (shares, rows) = (self.share.len(), self.mean.nrows());
            return Err(Error::Data(format!("there are {shares} epistemic shares for {rows} rows")));
        }
        for (row, (mean, &share)) in self.mean.outer_iter().zip(&self.share).enumerate() {
            check_probabilities(row, mean)?;
            if !share.is_nan() && !(0.0..=1.0).contains(&share) {
                return Err(Error::Data(format!(
                    "row {}: the epistemic share {share} is outside [0, 1]",
                    row + 1
                )));
            }
        }
        Ok(())
    }

    /// 1 − p. For the likeliest class it is the sum of the others, which survives p rounding to 1.
    fn complement(&self, row: usize, class: usize) -> f64 {
        match self.mean[[row, class]] {
            p if p < 0.9 => 1.0 - p,
            _ => self.mean.row(row).fold(0.0, |sum, &p| if p < 0.9 { sum + p } else { sum }),
        }
    }

    pub(super) fn moments(&self) -> Moments {
        let mut aleatoric = Array2::zeros(self.mean.dim());
        let mut epistemic = aleatoric.clone();
        for (row, share) in self.share.iter().map(|share| share.max(0.0)).enumerate() {
            for (class, p) in self.mean.row(row).iter().enumerate() {
                let total = p * self.complement(row, class);
                aleatoric[[row, class]] = (1.0 - share) * total;
                epistemic[[row, class]] = share * total;
            }
        }
        Moments { mean: self.mean.clone(), aleatoric, epistemic: Some(epistemic) }
    }

    /// The posterior of one class's probability, unless it is a point mass.
    pub(super) fn marginal(&self, row: usize, class: usize) -> Option<Beta> {
        let total = concentration(self.share[row])?;
        Some(Beta::new(total * self.mean[[row, class]], total * self.complement(row, class)))
    }

    /// H(E p) − E H(p), where E H(p) = ψ(α + 1) − Σ pₖ ψ(αₖ + 1).
    pub(super) fn mutual_information(&self, row: usize) -> f64 {
        let Some(total) = concentration(self.share[row]) else { return 0.0 };
        let whole = digamma_gap(total);
        let term = |p: f64| if p * total > 1e-300 { p * (digamma_gap(p * total) - whole) } else { 0.0 };
        self.mean.row(row).fold(0.0, |sum, &p| sum + term(p)).max(0.0)
    }

    pub(super) fn draw(&self, row: usize, generator: &mut Generator) -> Vec<f64> {
        let mut draw = self.mean.row(row).to_vec();
        if let Some(total) = concentration(self.share[row]) {
            let shapes: Vec<f64> = draw.iter().map(|p| p * total).collect();
            dirichlet_draw(&shapes, generator, &mut draw);
        }
        draw
    }
}

/// ψ(x + 1) − ln x, which a plain subtraction would lose at large x.
fn digamma_gap(x: f64) -> f64 {
    let asymptotic = |x: f64| {
        let terms = [-691.0 / 32760.0, 1.0 / 132.0, -1.0 / 240.0, 1.0 / 252.0, -1.0 / 120.0, 1.0 / 12.0];
        let (inverse, square) = (1.0 / x, 1.0 / (x * x));
        0.5 * inverse - square * terms.iter().fold(0.0, |sum, term| sum * square + term)
    };
    if x >= 8.0 {
        return asymptotic(x);
    }
    // ψ(x + 1) = ψ(x + 9) − Σ 1/(x + k) over k = 1..8, summed as one fraction.
    let (numerator, denominator) =
        (1..=8).map(|k| x + f64::from(k)).fold((0.0, 1.0), |(n, d), k| (n * k + d, d * k));
    asymptotic(x + 8.0) + ((x + 8.0) / x).ln() - numerator / denominator
}
