//! Searches for the best of a few numbers, or of many with a gradient.

use std::collections::VecDeque;

use ndarray::Array1;

use crate::Result;

/// Where a rising function crosses 0 between `low` and `high`, which are positive, or else the nearer of them.
pub(crate) fn positive_root([low, high]: [f64; 2], halvings: usize, excess: impl Fn(f64) -> f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| match (low * high).sqrt() {
        middle if excess(middle) < 0.0 => (middle, high),
        middle => (low, middle),
    };
    let (low, high) = (0..halvings).fold((low, high), halve);
    (low * high).sqrt()
}

/// A local minimum by compass search, from steps of 1 down to `tolerance`. It is never worse than `point`.
pub(crate) fn minimise<const N: usize>(
    mut point: [f64; N],
    tolerance: f64,
    cost: impl Fn([f64; N]) -> f64,
) -> ([f64; N], f64) {
    let (mut least, mut step) = (cost(point), 1.0);
    for _ in 0..200 {
        let before = least;
        for (axis, sign) in (0..N).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
            let mut trial = point;
            trial[axis] += sign * step;
            let value = cost(trial);
            if value < least - 1e-6 {
                (point, least) = (trial, value);
            }
        }
        step *= if least < before { 1.0 } else { 0.4 };
        if step < tolerance {
            break;
        }
    }
    (point, least)
}

/// A function to maximise, and its gradient.
pub(crate) type Objective<'a> = &'a mut dyn FnMut(&Array1<f64>) -> Result<(f64, Array1<f64>)>;

/// How hard to climb.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// The recent steps from which the curvature is judged.
    pub memory: usize,
    pub iterations: usize,
    /// The climb ends when a step promises no more than this.
    pub least_gain: f64,
}

impl Effort {
    /// Until no step gains anything.
    pub const FULL: Self = Self { memory: 30, iterations: 1000, least_gain: 0.0 };
}

/// Climbs from `position` by L-BFGS.
pub(crate) fn climb(objective: Objective, mut position: Array1<f64>, effort: Effort) -> Result<Array1<f64>> {
    let (mut value, mut gradient) = objective(&position)?;
    // Recent moves, and the fall in the gradient along each.
    let mut history: VecDeque<(Array1<f64>, Array1<f64>)> = VecDeque::new();
    for _ in 0..effort.iterations {
        let direction = quasi_newton_direction(&gradient, &history);
        let slope = gradient.dot(&direction);
        if slope < effort.least_gain && history.len() > 1 {
            break;
        }
        let Some((next, next_value, next_gradient)) = search(objective, &position, value, &direction, slope)?
        else {
            break;
        };
        let (moved, fall) = (&next - &position, &gradient - &next_gradient);
        if moved.dot(&fall) > 0.0 {
            history.push_front((moved, fall));
            history.truncate(effort.memory);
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
