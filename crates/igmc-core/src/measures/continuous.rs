//! The measures of continuous densities on the line, by quadrature.
//!
//! Densities are given by their logarithms, because a tail that underflows to 0 would make a finite
//! divergence look infinite. `points` holds the two ends of the support of `p`, which may be infinite, and
//! between them any peaks or jumps that are known. The highest peak is searched for; if others are missed,
//! the density does not integrate to 1 and that is an error.
//!
//! ```
//! use igmc_core::measures::continuous;
//! let exponential = |x: f64| Ok(-x);
//! let entropy = continuous::entropy(&exponential, &[0.0, f64::INFINITY])?;
//! assert!((entropy - 1.0).abs() < 1e-9);
//! # Ok::<(), igmc_core::Error>(())
//! ```

use super::quadrature::integrate;
use crate::{Error, Result};

/// The logarithm of a normalised density: −∞ outside its support.
pub type LogPdf<'a> = &'a dyn Fn(f64) -> Result<f64>;

/// Where an infinite support is cut.
const HORIZON: f64 = 1e100;

/// H(p) = −∫ p ln p.
pub fn entropy(log_p: LogPdf, points: &[f64]) -> Result<f64> {
    expectation(log_p, points, &|_, log_p| Ok(-log_p))
}

/// H(p, q) = −∫ p ln q.
pub fn cross_entropy(log_p: LogPdf, log_q: LogPdf, points: &[f64]) -> Result<f64> {
    expectation(log_p, points, &|x, _| Ok(-checked("q", log_q, x)?))
}

/// KL(p ‖ q) = ∫ p ln(p/q).
pub fn kl_divergence(log_p: LogPdf, log_q: LogPdf, points: &[f64]) -> Result<f64> {
    let divergence = expectation(log_p, points, &|x, log_p| Ok(log_p - checked("q", log_q, x)?))?;
    if divergence < -1e-5 {
        return Err(Error::Data(format!("the divergence came to {divergence}, so q is not normalised")));
    }
    Ok(divergence.max(0.0))
}

/// The mean under p of `value(x, ln p(x))`.
fn expectation(log_p: LogPdf, points: &[f64], value: &dyn Fn(f64, f64) -> Result<f64>) -> Result<f64> {
    let bounded: Vec<f64> = points.iter().map(|point| point.clamp(-HORIZON, HORIZON)).collect();
    if bounded.len() < 2 || !bounded.is_sorted_by(|a, b| a < b) {
        return Err(Error::Setting(format!(
            "points must rise from one end of the support to the other, not {points:?}"
        )));
    }
    let (low, high) = (bounded[0], bounded[bounded.len() - 1]);
    let peak = highest_point(log_p, &ladder(low, high, &[0.0]))?;
    let edges = ladder(low, high, &[&bounded[1..bounded.len() - 1], &[peak]].concat());
    let integrand = |x: f64| {
        // Rounding can put a node on an end of the support, where the density may be infinite.
        let log_density = if low < x && x < high { checked("p", log_p, x)? } else { f64::NEG_INFINITY };
        let density = log_density.exp();
        Ok(if density > 0.0 { [density, density * value(x, log_density)?] } else { [0.0; 2] })
    };
    let [mass, integral] = integrate(&integrand, &edges)?;
    if integral.is_infinite() {
        return Ok(integral);
    }
    if (mass - 1.0).abs() > 1e-5 {
        return Err(Error::Data(format!(
            "p integrates to {mass} from {} to {}, not 1; normalise it, or list its peaks among the points",
            points[0],
            points[points.len() - 1]
        )));
    }
    // A tail that still counts this far out does not converge.
    let far = HORIZON / 2.0;
    let tails = (integrand(-far)?[1] + integrand(far)?[1]) * far;
    Ok(if tails.abs() > 1e-3 { f64::INFINITY.copysign(tails) } else { integral / mass })
}

fn checked(name: &str, log_density: LogPdf, x: f64) -> Result<f64> {
    let value = log_density(x)?;
    if value.is_nan() || value == f64::INFINITY {
        return Err(Error::Data(format!(
            "ln {name}({x}) is {value}; it must be finite, or −∞ where {name} is 0"
        )));
    }
    Ok(value)
}

/// The two ends, and between them each centre ± powers of 4, so that every scale gets a panel. Sorted.
fn ladder(low: f64, high: f64, centres: &[f64]) -> Vec<f64> {
    let reaches = (-30..=30).chain((32..166).step_by(4)).map(|power| 4f64.powi(power)).chain([0.0]);
    let rungs =
        reaches.flat_map(|reach| centres.iter().flat_map(move |centre| [centre - reach, centre + reach]));
    let mut edges: Vec<f64> = rungs.filter(|&x| low < x && x < high).chain([low, high]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

/// The highest point of the density near the best of the panels between `edges`.
fn highest_point(log_p: LogPdf, edges: &[f64]) -> Result<f64> {
    let mut best = (f64::NEG_INFINITY, 0);
    for (panel, ends) in edges.windows(2).enumerate() {
        let height = log_p(ends[0].midpoint(ends[1]))?;
        if height > best.0 {
            best = (height, panel);
        }
    }
    let (mut low, mut high) = (edges[best.1.saturating_sub(1)], edges[(best.1 + 2).min(edges.len() - 1)]);
    for _ in 0..80 {
        let third = (high - low) / 3.0;
        if log_p(low + third)? < log_p(high - third)? {
            low += third;
        } else {
            high -= third;
        }
    }
    Ok(low.midpoint(high))
}
