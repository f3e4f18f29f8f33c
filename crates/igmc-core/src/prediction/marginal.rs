//! One row's distribution of one number: a mixture of shifted and scaled copies of a kernel.

use std::f64::consts::FRAC_2_SQRT_PI;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::random::Generator;
use crate::special::{LN_SQRT_TAU, StudentT, ln_gamma_draw, normal_cdf, normal_pdf, normal_quantile};

/// The shape of every component, with mean 0 and variance 1.
#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    Normal,
    /// `stretch` is the deviation of the unit-scale `student`, and `difference` its E|T − T′|.
    Student {
        degrees: f64,
        student: StudentT,
        stretch: f64,
        difference: f64,
    },
}

impl Kernel {
    pub fn new(degrees_of_freedom: Option<f64>) -> Self {
        degrees_of_freedom.map_or(Self::Normal, |degrees| {
            let student = StudentT::new(degrees);
            let stretch = (1.0 + 2.0 / (degrees - 2.0)).sqrt();
            Self::Student { degrees, student, stretch, difference: student.mean_difference() }
        })
    }

    fn cdf(&self, z: f64) -> f64 {
        match self {
            Self::Normal => normal_cdf(z),
            Self::Student { student, stretch, .. } => student.cdf(z * stretch),
        }
    }

    /// The density is `factor` · exp(`exponent`), returned in that order so that callers share one logarithm.
    fn density_parts(&self, z: f64) -> (f64, f64) {
        match self {
            Self::Normal => (1.0, -0.5 * z * z - LN_SQRT_TAU),
            Self::Student { student, stretch, .. } => (*stretch, student.ln_pdf(z * stretch)),
        }
    }

    fn quantile(&self, p: f64) -> f64 {
        match self {
            Self::Normal => normal_quantile(p),
            Self::Student { student, stretch, .. } => student.quantile(p) / stretch,
        }
    }

    pub fn draw(&self, generator: &mut Generator) -> f64 {
        // A normal over √(χ²/(ν − 2)) is Student's t with unit variance.
        let mixing = match self {
            Self::Normal => 1.0,
            Self::Student { degrees, .. } => {
                (degrees - 2.0) / (2.0 * ln_gamma_draw(0.5 * degrees, generator).exp())
            }
        };
        mixing.sqrt() * generator.sample::<f64, _>(StandardNormal)
    }

    /// E|deviation · Z − offset|, and the CDF at `offset`, which it needs anyway.
    #[inline]
    fn distance_and_cdf(&self, offset: f64, deviation: f64) -> (f64, f64) {
        let z = offset / deviation;
        if !(z * z).is_finite() {
            return (offset.abs(), f64::from(offset >= 0.0));
        }
        let cdf = self.cdf(z);
        let tail_mean = match self {
            Self::Normal => normal_pdf(z),
            Self::Student { student, stretch, .. } => student.tail_moment(z * stretch) / stretch,
        };
        (offset * (2.0 * cdf - 1.0) + 2.0 * deviation * tail_mean, cdf)
    }

    /// E|Z − Z′|.
    fn mean_difference(&self) -> f64 {
        match self {
            Self::Normal => FRAC_2_SQRT_PI,
            Self::Student { stretch, difference, .. } => difference / stretch,
        }
    }
}

/// One part of a mixture; a point mass if `deviation` is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Component {
    pub weight: f64,
    pub location: f64,
    pub deviation: f64,
}

/// How a mixture fares on one observed value.
pub(crate) struct ObservationScores {
    /// The probability of a smaller value, which is less than `cdf` where the value itself has mass.
    pub below: f64,
    pub cdf: f64,
    pub log_density: Option<f64>,
    /// The continuous ranked probability score, E|X − y| − ½ E|X − X′|.
    pub crps: f64,
}

/// A mixture whose weights sum to 1.
pub(crate) struct Marginal {
    kernel: Kernel,
    components: Vec<Component>,
}

impl Marginal {
    pub fn new(kernel: Kernel, components: impl Iterator<Item = Component>) -> Self {
        let mut marginal = Self { kernel, components: Vec::new() };
        marginal.refill(components);
        marginal
    }

    /// Replaces the components, keeping their allocation.
    #[inline]
    pub fn refill(&mut self, components: impl Iterator<Item = Component>) {
        self.components.clear();
        self.components.extend(components.filter(|part| part.weight > 0.0));
    }

    fn average(&self, term: impl Fn(&Component) -> f64) -> f64 {
        self.components.iter().map(|part| part.weight * term(part)).sum()
    }

    #[inline]
    pub fn mean_and_variance(&self) -> (f64, f64) {
        let mean = self.average(|part| part.location);
        (mean, self.average(|part| part.deviation.powi(2) + (part.location - mean).powi(2)))
    }

    pub fn cdf(&self, x: f64) -> f64 {
        let cdf = |part: &Component| match part.deviation {
            0.0 => f64::from(x >= part.location),
            deviation => self.kernel.cdf((x - part.location) / deviation),
        };
        self.average(cdf).min(1.0)
    }

    /// Summed relative to the largest exponent, so that a far outlier still gets a finite value.
    #[inline]
    pub fn ln_pdf(&self, x: f64) -> f64 {
        let (mut sum, mut largest) = (0.0, f64::NEG_INFINITY);
        for part in self.components.iter().filter(|part| part.deviation > 0.0) {
            let (factor, exponent) = self.kernel.density_parts((x - part.location) / part.deviation);
            let factor = factor * part.weight / part.deviation;
            if exponent > largest {
                sum = if sum == 0.0 { factor } else { sum * (largest - exponent).exp() + factor };
                largest = exponent;
            } else if exponent.is_finite() {
                sum += factor * (exponent - largest).exp();
            }
        }
        sum.ln() + largest
    }

    /// `p` with the kernel's own quantile there, which every row shares.
    pub fn locate(&self, p: f64) -> (f64, f64) {
        (p, self.kernel.quantile(p))
    }

    /// The quantile at what [`locate`](Self::locate) gave.
    #[inline]
    pub fn quantile(&self, (p, z): (f64, f64)) -> f64 {
        match self.components[..] {
            [only] => only.location + z * only.deviation,
            _ => self.solve_quantile(p, z),
        }
    }

    fn solve_quantile(&self, p: f64, z: f64) -> f64 {
        // The components' own quantiles bracket the mixture's.
        let ends = self.components.iter().map(|part| part.location + z * part.deviation);
        let widen = |(low, high): (f64, f64), end: f64| (low.min(end), high.max(end));
        let (mut low, mut high) = ends.fold((f64::INFINITY, f64::NEG_INFINITY), widen);
        if low == high {
            return low;
        }
        let (mean, variance) = self.mean_and_variance();
        let mut x = (mean + z * variance.sqrt()).max(low).min(high);
        let (tail, resolution) = (p.min(1.0 - p), 1e-13 * (high - low));
        for _ in 0..100 {
            let excess = self.cdf(x) - p;
            *(if excess < 0.0 { &mut low } else { &mut high }) = x;
            let newton = x - excess * (-self.ln_pdf(x)).exp();
            let inside = (low..=high).contains(&newton);
            // Newton's step squares the relative error.
            if inside && excess.abs() < 1e-6 * tail {
                return newton;
            }
            if high - low <= resolution {
                break;
            }
            x = if inside { newton } else { low.midpoint(high) };
        }
        high
    }

    pub fn draw(&self, generator: &mut Generator) -> f64 {
        let part = &self.components[super::pick(self.components.iter().map(|part| part.weight), generator)];
        part.location + part.deviation * self.kernel.draw(generator)
    }

    /// Whether every component is a point mass.
    pub fn is_sample(&self) -> bool {
        self.components.iter().all(|part| part.deviation == 0.0)
    }

    /// Quantiles of the distribution that the point masses were drawn from.
    ///
    /// The i-th of n sorted draws estimates the quantile at i/(n + 1), so five members span only 67%. Past
    /// the outermost draws the answer is `beyond(mean, variance, level)`, if that is further out.
    pub fn sample_quantiles<const N: usize>(
        &mut self,
        levels: [f64; N],
        beyond: impl Fn(f64, f64, f64) -> f64,
    ) -> [f64; N] {
        self.components.sort_unstable_by(|left, right| left.location.total_cmp(&right.location));
        let count = 1.0 / self.average(|part| part.weight);
        let (mean, variance) = self.mean_and_variance();
        levels.map(|level| {
            let (mut below, mut previous) = (0.0, None);
            for part in &self.components {
                let position = ((below + part.weight / 2.0) * count + 0.5) / (count + 1.0);
                if position >= level {
                    return match previous {
                        Some((at, from)) => from + (part.location - from) * (level - at) / (position - at),
                        None => beyond(mean, variance, level).min(part.location),
                    };
                }
                (below, previous) = (below + part.weight, Some((position, part.location)));
            }
            beyond(mean, variance, level).max(previous.map_or(mean, |(_, last)| last))
        })
    }

    #[inline]
    pub fn scores(&self, observed: f64) -> ObservationScores {
        let (mut distance, mut cdf) = (0.0, 0.0);
        for part in &self.components {
            let own = self.kernel.distance_and_cdf(observed - part.location, part.deviation);
            (distance, cdf) = (distance + part.weight * own.0, cdf + part.weight * own.1);
        }
        let crps = (distance - 0.5 * self.mean_difference()).max(0.0);
        ObservationScores { below: cdf, cdf, log_density: Some(self.ln_pdf(observed)), crps }
    }

    /// E|X − X′|.
    fn mean_difference(&self) -> f64 {
        if self.components.len() > 1 && matches!(self.kernel, Kernel::Student { .. }) {
            return self.integrated_difference();
        }
        // The difference of two normal components is normal.
        let mut sum = self.average(|part| part.weight * part.deviation) * self.kernel.mean_difference();
        for (index, left) in self.components.iter().enumerate() {
            for right in &self.components[..index] {
                let deviation = (left.deviation.powi(2) + right.deviation.powi(2)).sqrt();
                let (distance, _) = self.kernel.distance_and_cdf(left.location - right.location, deviation);
                sum += 2.0 * left.weight * right.weight * distance;
            }
        }
        sum
    }

    /// E|X − X′| = 2 ∫ F(1 − F). With x = mean + scale · sinh u the tails decay exponentially in u, and then
    /// each halving of the trapezoid rule's step squares its error.
    fn integrated_difference(&self) -> f64 {
        let (mean, variance) = self.mean_and_variance();
        let scale = 0.5 * variance.sqrt();
        let height = |u: f64| {
            let cdf = self.cdf(mean + scale * u.sinh());
            cdf * (1.0 - cdf) * u.cosh()
        };
        let reach = |sign: f64| (2..40).find(|&step| height(sign * f64::from(step)) < 1e-8).unwrap_or(40);
        let (left, right) = (reach(-1.0), reach(1.0));
        let mut integral: f64 = (-left..=right).map(|step| height(f64::from(step))).sum();
        for halvings in 0..12 {
            let width = 0.5_f64.powi(halvings);
            let midpoints = (-left << halvings)..(right << halvings);
            let between = width * midpoints.map(|step| height((f64::from(step) + 0.5) * width)).sum::<f64>();
            let settled = halvings > 0 && (between - integral).abs() <= 1e-6 * integral;
            integral = integral.midpoint(between);
            if settled {
                break;
            }
        }
        2.0 * scale * integral
    }
}
