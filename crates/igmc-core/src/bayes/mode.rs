//! The mode of a log density and the curvature there.

use std::collections::VecDeque;

use ndarray::{Array1, Array2};

use crate::Result;

/// A log density and its gradient.
pub(super) type Objective<'a> = &'a mut dyn FnMut(&Array1<f64>) -> Result<(f64, Array1<f64>)>;

/// Climbs from `position` by L-BFGS until no step gains anything.
pub(super) fn climb(objective: Objective, mut position: Array1<f64>) -> Result<Array1<f64>> {
    const MEMORY: usize = 30;
    const MOST_ITERATIONS: usize = 1000;
    let (mut value, mut gradient) = objective(&position)?;
    // Recent moves, and the fall in the gradient along each.
    let mut history: VecDeque<(Array1<f64>, Array1<f64>)> = VecDeque::new();
    for _ in 0..MOST_ITERATIONS {
        let direction = quasi_newton_direction(&gradient, &history);
        let slope = gradient.dot(&direction);
        let Some((next, next_value, next_gradient)) = search(objective, &position, value, &direction, slope)?
        else {
            break;
        };
        let (moved, fall) = (&next - &position, &gradient - &next_gradient);
        if moved.dot(&fall) > 0.0 {
            history.push_front((moved, fall));
            history.truncate(MEMORY);
        }
        (position, value, gradient) = (next, next_value, next_gradient);
    }
    Ok(position)
}

fn quasi_newton_direction(
    gradient: &Array1<f64>,
    history: &VecDeque<(Array1<f64>, Array1<f64>)>,
) -> Array1<f64> {
    let mut direction = gradient.clone();
    let mut shares = Vec::new();
    for (moved, fall) in history {
        let share = moved.dot(&direction) / moved.dot(fall);
        direction.scaled_add(-share, fall);
        shares.push(share);
    }
    direction *= match history.front() {
        Some((moved, fall)) => moved.dot(fall) / fall.dot(fall),
        None => gradient.dot(gradient).sqrt().max(1.0).recip(),
    };
    for ((moved, fall), share) in history.iter().zip(shares).rev() {
        let correction = share - fall.dot(&direction) / moved.dot(fall);
        direction.scaled_add(correction, moved);
    }
    direction
}

/// A point along `direction` that meets the weak Wolfe conditions, or failing that one that gains.
#[expect(clippy::type_complexity, reason = "a position with its value and gradient")]
fn search(
    objective: Objective,
    position: &Array1<f64>,
    value: f64,
    direction: &Array1<f64>,
    slope: f64,
) -> Result<Option<(Array1<f64>, f64, Array1<f64>)>> {
    let (mut short, mut long, mut length, mut found) = (0.0, f64::INFINITY, 1.0, None);
    for _ in 0..60 {
        let next = position + length * direction;
        let (next_value, gradient) = objective(&next)?;
        let next_slope = gradient.dot(direction);
        if (next_value + next_slope).is_finite() && next_value > value + 1e-4 * length * slope {
            found = Some((next, next_value, gradient));
            if next_slope <= 0.9 * slope {
                break;
            }
            short = length;
        } else {
            long = length;
        }
        length = if long.is_finite() { f64::midpoint(short, long) } else { 4.0 * length };
    }
    Ok(found)
}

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
