//! The values that a number can take, and the scale on which its distribution is described.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::marginal::Component;
use crate::special::{normal_cdf, normal_pdf};

/// A normal has no mass to speak of beyond this many deviations.
const REACH: f64 = 8.0;

/// The values that a target can take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Support {
    /// The least, if there is one.
    pub low: Option<f64>,
    /// The greatest, if there is one.
    pub high: Option<f64>,
    /// Whether they are whole numbers.
    pub whole: bool,
}

impl Support {
    /// The least and the greatest value, which may be infinite.
    pub fn ends(&self) -> [f64; 2] {
        [self.low.unwrap_or(f64::NEG_INFINITY), self.high.unwrap_or(f64::INFINITY)]
    }

    /// The nearest value between the bounds.
    pub fn clamp(&self, value: f64) -> f64 {
        let [low, high] = self.ends();
        value.max(low).min(high)
    }

    /// What is observed when the continuous variable behind the target is `latent`.
    pub(super) fn observe(&self, latent: f64) -> f64 {
        self.clamp(if self.whole { (latent - 0.5).ceil() + 0.0 } else { latent })
    }

    /// The values of that variable which are observed as `value`. Beyond a bound, all are.
    pub(crate) fn cell(&self, value: f64) -> [f64; 2] {
        let ([low, high], half) = (self.ends(), if self.whole { 0.5 } else { 0.0 });
        [
            if value <= low { f64::NEG_INFINITY } else { value - half },
            if value >= high { f64::INFINITY } else { value + half },
        ]
    }
}

impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.whole { "whole numbers" } else { "numbers" })?;
        match (self.low, self.high) {
            (Some(low), Some(high)) => write!(f, " from {low} to {high}"),
            (Some(low), None) => write!(f, " from {low} up"),
            (None, Some(high)) => write!(f, " up to {high}"),
            (None, None) => f.write_str(" with no bound"),
        }
    }
}

/// A smooth, rising map of the whole line: ln(y − origin) while y − origin is from `bottom` to `top`, and its
/// tangents beyond. No data says how a tail goes on out there, and an exponential one would own the variance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Logarithm {
    pub origin: f64,
    pub bottom: f64,
    pub top: f64,
}

/// The scale of a target: plain, or logarithmic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Warp(pub Option<Logarithm>);

impl Warp {
    pub(crate) fn apply(self, value: f64) -> f64 {
        let Some(Logarithm { origin, bottom, top }) = self.0 else { return value };
        let nearest = (value - origin).clamp(bottom, top);
        nearest.ln() + (value - origin - nearest) / nearest
    }

    pub(crate) fn invert(self, warped: f64) -> f64 {
        let Some(Logarithm { origin, bottom, top }) = self.0 else { return warped };
        match warped.exp() {
            inside if (bottom..=top).contains(&inside) => origin + inside,
            outside => {
                let knee = if outside < bottom { bottom } else { top };
                origin + knee * (1.0 + warped - knee.ln())
            }
        }
    }

    /// The change in the value for a unit change on this scale.
    pub(crate) fn stretch(self, value: f64) -> f64 {
        self.0.map_or(1.0, |Logarithm { origin, bottom, top }| (value - origin).clamp(bottom, top))
    }

    /// Multiplies the deviation of a normal on this scale, and keeps the mean that it has on the plain one.
    pub(crate) fn stretch_about_mean(self, part: &mut Component, factor: f64) {
        if self.0.is_some_and(|log| (log.bottom..log.top).contains(&part.location.exp())) {
            part.location += 0.5 * part.deviation.min(2.0).powi(2) * (1.0 - factor * factor);
        }
        part.deviation *= factor;
    }

    /// The mean and the variance of what is observed, where the warped variable is normal.
    pub(crate) fn moments(self, part: &Component, support: &Support) -> (f64, f64) {
        /// Across more whole numbers than this, rounding only adds its own variance.
        const MOST_CELLS: f64 = 40.0;
        let at = |deviations: f64| self.invert(part.location + deviations * part.deviation);
        let standard = |value: f64| (self.apply(value) - part.location) / part.deviation;
        let [first, last] = [-5.0, 5.0].map(|end| if support.whole { support.observe(at(end)) } else { end });
        if support.whole && last - first <= MOST_CELLS {
            // E k = Σ P(k > j) and E k² = Σ (2j + 1) P(k > j), for k counted from the first.
            let above = (0..(last - first) as u32)
                .map(f64::from)
                .map(|j| (j, normal_cdf(-standard(first + j + 0.5))));
            let (mean, square) =
                above.fold((0.0, 0.0), |sums, (j, p)| (sums.0 + p, sums.1 + (2.0 * j + 1.0) * p));
            return (first + mean, (square - mean * mean).max(0.0));
        }
        // Sums are about a value near the mean, which keeps their digits.
        let ([low, high], centre) = (support.ends(), support.clamp(at(0.0)));
        let knees = self
            .0
            .map_or([low, low], |log| [log.bottom, log.top].map(|knee| support.clamp(log.origin + knee)));
        let edges = [low, knees[0], knees[1], high].map(standard);
        let mut sums = [0.0; 2];
        let mut add = |[mean, square]: [f64; 2]| sums = [sums[0] + mean, sums[1] + square];
        for (bound, beyond) in [(low, edges[0]), (high, -edges[3])] {
            if beyond > -REACH {
                add([bound - centre, (bound - centre).powi(2)].map(|power| power * normal_cdf(beyond)));
            }
        }
        for (piece, ends) in edges.windows(2).enumerate().filter(|(_, ends)| ends[0] < ends[1]) {
            let (from, to, knee) = (ends[0], ends[1], piece / 2);
            match self.0 {
                _ if from > 2.0 * REACH || to < -REACH => {}
                Some(log) if piece == 1 => add(exponential_piece(part, log.origin - centre, from, to)),
                Some(log) => {
                    let stretch = [log.bottom, log.top][knee];
                    let middle = log.origin + stretch * (1.0 + part.location - stretch.ln());
                    add(linear_piece(middle - centre, stretch * part.deviation, from, to));
                }
                None => add(linear_piece(part.location - centre, part.deviation, from, to)),
            }
        }
        let rounding = if support.whole { 1.0 / 12.0 } else { 0.0 };
        (support.clamp(centre + sums[0]), (sums[1] - sums[0] * sums[0]).max(0.0) + rounding)
    }
}

/// P(from < Z < to) for a standard normal, from whichever tail keeps its digits.
pub(crate) fn normal_mass(from: f64, to: f64) -> f64 {
    if from > 0.0 { normal_cdf(-from) - normal_cdf(-to) } else { normal_cdf(to) - normal_cdf(from) }
}

/// E[y] and E[y²] over from < Z < to, where y = intercept + slope · Z.
fn linear_piece(intercept: f64, slope: f64, from: f64, to: f64) -> [f64; 2] {
    if from < -REACH && to > REACH {
        return [intercept, intercept * intercept + slope * slope];
    }
    let [from, to] = [from, to].map(|end| end.clamp(-40.0, 40.0));
    let (mass, [left, right]) = (normal_mass(from, to), [from, to].map(normal_pdf));
    let (first, second) = (left - right, mass + from * left - to * right);
    [
        intercept * mass + slope * first,
        intercept * intercept * mass + 2.0 * intercept * slope * first + slope * slope * second,
    ]
}

/// The same where y = origin + exp(location + deviation · Z).
fn exponential_piece(part: &Component, origin: f64, from: f64, to: f64) -> [f64; 2] {
    let [mass, first, second] = [0.0, 1.0, 2.0].map(|power| {
        let shift = power * part.deviation;
        (power * part.location + 0.5 * shift * shift + normal_mass(from - shift, to - shift).ln()).exp()
    });
    [origin * mass + first, origin * origin * mass + 2.0 * origin * first + second]
}
