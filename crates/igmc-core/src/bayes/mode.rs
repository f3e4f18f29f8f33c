//! The curvature of a log density at its mode.

use ndarray::{Array1, Array2};

use crate::Result;
use crate::optimise::Objective;

/// The negative Hessian at `position`, by central differences of about a tenth of a deviation.
pub(super) fn curvature(objective: Objective, position: &Array1<f64>) -> Result<Array2<f64>> {
    let mut matrix = Array2::zeros((position.len(), position.len()));
    for (axis, mut row) in matrix.rows_mut().into_iter().enumerate() {
        let mut reach = 1e-4 * position[axis].abs().max(1.0);
        for _ in 0..20 {
            let mut gradient_at = |offset: f64| {
                let mut shifted = position.clone();
                shifted[axis] += offset;
                objective(&shifted).map(|(_, gradient)| gradient)
            };
            row.assign(&((gradient_at(-reach)? - gradient_at(reach)?) / (2.0 * reach)));
            let deviations = reach * row[axis].max(0.0).sqrt();
            if (0.03..0.3).contains(&deviations) {
                break;
            }
            reach *= if row[axis].is_finite() { (0.1 / deviations).clamp(0.01, 30.0) } else { 0.01 };
        }
    }
    Ok((&matrix + &matrix.t()) / 2.0)
}
