//! The Beta distribution.
//!
//! Throughout, x is a point, y = 1 − x is carried beside it so that neither loses digits near 1, and
//! t = ln(x/y). The density of t is xᵃyᵇ/B(a, b), and the slope of its logarithm is λ = ay − bx.

use super::{LN_SQRT_TAU, ln_gamma, normal_cdf, normal_pdf, normal_quantile};

/// With both shapes above this, the saddle-point formula is good to 10⁻¹⁰ and the continued fraction is slow.
const SADDLE_POINT_SHAPE: f64 = 1e5;

/// The Beta distribution. Its CDF has an absolute error near 10⁻¹⁰ at worst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Beta {
    a: f64,
    b: f64,
    /// The log density of t at its mode, x = a/(a + b).
    ln_peak: f64,
}

impl Beta {
    /// Shapes are clamped to [10⁻¹⁰⁰, 10¹⁰⁰], so a shape of 0 gives a point mass at that end.
    pub fn new(a: f64, b: f64) -> Self {
        let (a, b) = (a.clamp(1e-100, 1e100), b.clamp(1e-100, 1e100));
        Self { a, b, ln_peak: ln_gamma_peak(a) + ln_gamma_peak(b) - ln_gamma_peak(a + b) }
    }

    /// The probability of a value at or below `x`.
    pub fn cdf(&self, x: f64) -> f64 {
        self.split_cdf(x, 1.0 - x)
    }

    /// The inverse of [`cdf`](Self::cdf).
    pub fn quantile(&self, p: f64) -> f64 {
        split_logit(self.logit_quantile(p)).0
    }

    /// ln B(a, b).
    pub(crate) fn ln_beta(&self) -> f64 {
        -self.a * (self.b / self.a).ln_1p() - self.b * (self.a / self.b).ln_1p() - self.ln_peak
    }

    /// The CDF at `x`, given `y` = 1 − x to full precision.
    pub(super) fn split_cdf(&self, x: f64, y: f64) -> f64 {
        if x <= 0.0 {
            0.0
        } else if y <= 0.0 {
            1.0
        } else {
            self.cdf_and_density(x, y).0
        }
    }

    /// The quantile of t.
    pub(super) fn logit_quantile(&self, p: f64) -> f64 {
        if p > 0.5 {
            -Self { a: self.b, b: self.a, ..*self }.logit_quantile(1.0 - p)
        } else if p <= 0.0 {
            f64::NEG_INFINITY
        } else {
            self.solve_lower_tail(p)
        }
    }

    /// The CDF and the density of t.
    fn cdf_and_density(&self, x: f64, y: f64) -> (f64, f64) {
        let Self { a, b, ln_peak } = *self;
        let slope = a * y - b * x;
        let deviance = a * log_gap(-slope / a, x * (1.0 + b / a)) + b * log_gap(slope / b, y * (1.0 + a / b));
        let density = (ln_peak - deviance).exp();
        let cdf = if a.min(b) >= SADDLE_POINT_SHAPE {
            // Lugannani and Rice's formula. Its correction is 0/0 at the mean, with limit skewness/6.
            let spread = (a * b / (a + b)).sqrt();
            let (root, score) = ((2.0 * deviance).sqrt().copysign(-slope), -slope / spread);
            let correction =
                if root.abs() < 1e-5 { (b - a) / (3.0 * spread * (a + b)) } else { 1.0 / root - 1.0 / score };
            normal_cdf(root) + normal_pdf(root) * correction
        } else if slope + y - x > 0.0 {
            density / continued_fraction(a, b, x, y)
        } else {
            1.0 - density / continued_fraction(b, a, y, x)
        };
        (cdf.clamp(0.0, 1.0), density)
    }

    /// Solves ln F(t) = ln p for p ≤ ½. The left side is concave in t, which keeps the iteration tame.
    fn solve_lower_tail(&self, p: f64) -> f64 {
        let Self { a, b, .. } = *self;
        // The density is below both eᵃᵗ/B and e⁻ᵇᵗ/B, which brackets the root. Each bound is off by its
        // `gap` to first order, so at tiny shapes one of them is the answer.
        let ln_beta = self.ln_beta();
        let mut low = ((p * a).ln() + ln_beta) / a;
        let mut high = -(((1.0 - p) * b).ln() + ln_beta) / b;
        let (low_gap, high_gap) = ((a + b) / (a + 1.0) * low.exp(), (a + b) / (b + 1.0) * (-high).exp());
        let gap = low_gap.min(high_gap);
        let shift = -(-gap.min(0.9)).ln_1p();
        let from_bound = if low_gap < high_gap { low + shift } else { high - shift };
        if gap < 1e-7 {
            return from_bound;
        }
        let start = if a.min(b) >= 1.0 && gap > 0.05 { carter_logit(a, b, p) } else { from_bound };
        let mut t = start.max(low).min(high);
        for _ in 0..200 {
            let (x, y) = split_logit(t);
            let (cdf, density) = self.cdf_and_density(x, y);
            *(if cdf < p { &mut low } else { &mut high }) = t;
            // ln F(t + δ) = ln F + rate · (δ + second δ² + third δ³ + …).
            let (rate, slope) = (density / cdf, a * y - b * x);
            let second = (slope - rate) / 2.0;
            let third = ((slope - rate) * (slope - 2.0 * rate) - (a + b) * x * y) / 6.0;
            let newton = (p / cdf).ln() / rate;
            let size = newton.abs() * (1.0 + second.abs() + third.abs().sqrt());
            let step = if size < 0.3 {
                newton * (1.0 - newton * (second - newton * (2.0 * second * second - third)))
            } else {
                newton / (1.0 + second * newton).max(0.3)
            };
            // The reversed series leaves an error of about size⁴.
            if size < 2e-3 {
                return t + step;
            }
            t = if low < t + step && t + step < high { t + step } else { low.midpoint(high) };
        }
        t
    }
}

/// x and 1 − x from ln(x/(1 − x)).
fn split_logit(t: f64) -> (f64, f64) {
    let odds = (-t.abs()).exp();
    let (small, large) = (odds / (1.0 + odds), 1.0 / (1.0 + odds));
    if t < 0.0 { (small, large) } else { (large, small) }
}

/// a ln a − a − ln Γ(a), by Stirling's series where its terms would cancel.
fn ln_gamma_peak(a: f64) -> f64 {
    if a < 15.0 {
        return a * a.ln() - a - ln_gamma(a);
    }
    let terms = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    let inverse_square = 1.0 / (a * a);
    0.5 * a.ln() - LN_SQRT_TAU - terms.iter().fold(0.0, |sum, term| sum * inverse_square + term) / a
}

/// `excess` − ln(`ratio`), where `ratio` = 1 + `excess`.
fn log_gap(excess: f64, ratio: f64) -> f64 {
    if excess.abs() > 0.1 {
        return excess - ratio.ln();
    }
    // ln(1 + e) = 2 artanh r, with r = e/(2 + e).
    let r = excess / (2.0 + excess);
    let terms = [1.0 / 13.0, 1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0];
    r * (excess - 2.0 * r * r * terms.iter().fold(0.0, |sum, term| sum * (r * r) + term))
}

/// The density of t over the CDF, for x below about the mean: DiDonato and Morris's form of the continued
/// fraction, whose terms do not cancel when one shape is huge, summed by Steed's method.
fn continued_fraction(a: f64, b: f64, x: f64, y: f64) -> f64 {
    let offset = a * y - b * x + 1.0;
    let mut inverse = 1.0 / (a + 1.0);
    let mut sum = a * offset * inverse;
    let (mut ratio, mut change) = (0.0, -1.0);
    for index in 0..10_000 {
        let (before, m) = (f64::from(index), f64::from(index + 1));
        let shared = m * (b - m) * x * inverse;
        let numerator = shared * (a + before) * inverse * (a + b + before) * x;
        inverse = 1.0 / (a + 2.0 * m + 1.0);
        let denominator = m + shared + (a + m) * inverse * (offset + m * (1.0 + y));
        let carried = if index == 0 { 1.0 } else { ratio };
        ratio = 1.0 / (denominator + numerator * ratio);
        change *= -numerator * carried * ratio;
        sum += change;
        if change.is_nan() || change.abs() <= 1e-14 * sum.abs() {
            break;
        }
    }
    sum
}

/// Carter's normal approximation to the quantile of t, for shapes of at least 1.
fn carter_logit(a: f64, b: f64, p: f64) -> f64 {
    let z = -normal_quantile(p);
    let kurtosis = (z * z - 3.0) / 6.0;
    let (inverse_a, inverse_b) = (1.0 / (2.0 * a - 1.0), 1.0 / (2.0 * b - 1.0));
    let harmonic = 2.0 / (inverse_a + inverse_b);
    let skew = (inverse_b - inverse_a) * (kurtosis + 5.0 / 6.0 - 2.0 / (3.0 * harmonic));
    (a / b).ln() - 2.0 * (z * (kurtosis + harmonic).sqrt() / harmonic - skew)
}
