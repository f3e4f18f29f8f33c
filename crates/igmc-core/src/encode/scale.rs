//! Monotone maps from a column's values to inputs with a spread of about 1.

use ndarray::Array1;

use crate::data::Targets;

/// x ↦ (warp(x) − centre) / spread.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Scale {
    pub warp: Option<Asinh>,
    pub centre: f64,
    pub spread: f64,
}

/// x ↦ asinh((x − origin) / width): linear near the origin and logarithmic far from it. It is unbounded, so
/// a value beyond the training range still looks unfamiliar, as it would not after ranking or clipping.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Asinh {
    pub origin: f64,
    pub width: f64,
}

impl Asinh {
    fn apply(self, value: f64) -> f64 {
        libm::asinh(((value - self.origin) / self.width).clamp(f64::MIN, f64::MAX))
    }
}

impl Scale {
    pub(crate) const IDENTITY: Self = Self { warp: None, centre: 0.0, spread: 1.0 };

    /// Standardises `values`, of which at least three differ, after a warp if they are far from normal.
    pub(super) fn standardising(values: &[f64]) -> Self {
        /// The value of `abnormality` for a skewness of 2, or for an excess kurtosis of 8.
        const HEAVY: f64 = 4.0;
        let plain = Moments::of(values);
        if plain.abnormality > HEAVY
            && let Some(warp) = best_warp(values)
        {
            let warped = Moments::of(&values.iter().map(|&value| warp.apply(value)).collect::<Vec<_>>());
            if warped.abnormality < plain.abnormality / 2.0 {
                return Self { warp: Some(warp), centre: warped.mean, spread: warped.deviation };
            }
        }
        Self { warp: None, centre: plain.mean, spread: plain.deviation }
    }

    /// Centres `values`, which are all `low` or `high`, and puts the two 2 apart however rare either is.
    pub(super) fn two_valued(values: &[f64], low: f64, high: f64) -> Self {
        let spread = (high / 2.0 - low / 2.0).max(f64::MIN_POSITIVE);
        Self { warp: None, centre: Moments::of(values).mean, spread }
    }

    /// [`standardising`](Self::standardising), unless a target follows `values` in a straight line, which a
    /// warp would bend. `values` has NaN for blanks, and `present` is the rest.
    pub(super) fn for_targets(values: &[f64], present: &[f64], targets: &Targets) -> Self {
        let warped = Self::standardising(present);
        let (true, Targets::Values { columns, .. }) = (warped.is_warped(), targets) else { return warped };
        let Moments { mean, deviation, .. } = Moments::of(present);
        let plain = Self { warp: None, centre: mean, spread: deviation };
        let rows = Vec::from_iter((0..values.len()).filter(|&row| !values[row].is_nan()));
        let is_straight = |target: usize| {
            let mut truth = Array1::from_iter(rows.iter().map(|&row| targets.at(row, target)));
            truth -= truth.mean().unwrap_or(0.0);
            let unexplained = |scale: Self| {
                let inputs = Array1::from_iter(present.iter().map(|&value| f64::from(scale.apply(value))));
                (truth.dot(&truth) - inputs.dot(&truth).powi(2) / inputs.dot(&inputs)) / rows.len() as f64
            };
            let mut sorted = truth.to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            // The line must also suit the middle half of the rows, and not just pass through an extreme one.
            let middle = sorted[3 * sorted.len() / 4] - sorted[sorted.len() / 4];
            unexplained(plain) < (0.25 * unexplained(warped)).min(0.25 * middle * middle)
        };
        if (0..*columns).any(is_straight) { plain } else { warped }
    }

    pub(super) fn is_warped(self) -> bool {
        self.warp.is_some()
    }

    /// The input for a finite value.
    #[inline]
    pub(super) fn apply(self, value: f64) -> f32 {
        /// Beyond this many spreads an input grows as a logarithm, so that its square cannot overflow.
        const FAR: f64 = 1000.0;
        let scaled = (self.warp.map_or(value, |warp| warp.apply(value)) - self.centre) / self.spread;
        if scaled.abs() <= FAR || self == Self::IDENTITY {
            return scaled as f32;
        }
        (FAR + libm::log(scaled.abs().min(f64::MAX) / FAR)).copysign(scaled) as f32
    }
}

/// Of a few warps about the ends and the middle of the values, the one that leaves them most nearly normal.
fn best_warp(values: &[f64]) -> Option<Asinh> {
    const SAMPLE: usize = 4096;
    let sorted = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values
    };
    let all = sorted(values.to_vec());
    let sample: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(SAMPLE)).collect();
    let mut best: Option<(f64, Asinh)> = None;
    for origin in [all[0], all[all.len() / 2], all[all.len() - 1]] {
        let distances = sample.iter().map(|value| (value - origin).abs());
        let distances = sorted(distances.filter(|distance| distance.is_normal()).collect());
        for width in [10, 2].iter().filter_map(|part| distances.get(distances.len() / part)) {
            let warp = Asinh { origin, width: *width };
            let warped: Vec<_> = sample.iter().map(|&value| warp.apply(value)).collect();
            let abnormality = Moments::of(&warped).abnormality;
            if best.is_none_or(|(lowest, _)| abnormality < lowest) {
                best = Some((abnormality, warp));
            }
        }
    }
    best.map(|(_, warp)| warp)
}

struct Moments {
    mean: f64,
    deviation: f64,
    /// The larger of skewness² and (excess kurtosis / 4)²; 0 for a normal.
    abnormality: f64,
}

impl Moments {
    fn of(values: &[f64]) -> Self {
        // In units of the largest value no power can overflow.
        let unit = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        let count = values.len() as f64;
        let mean = values.iter().map(|value| value / unit).sum::<f64>() / count;
        let sums =
            values.iter().map(|value| value / unit - mean).fold([0.0; 3], |[second, third, fourth], gap| {
                [second + gap * gap, third + gap * gap * gap, fourth + (gap * gap) * (gap * gap)]
            });
        let [variance, third, fourth] = sums.map(|sum| sum / count);
        let (skewness, excess) = (third / (variance * variance.sqrt()), fourth / (variance * variance) - 3.0);
        Self {
            mean: mean * unit,
            deviation: (variance.sqrt() * unit).max(f64::MIN_POSITIVE),
            abnormality: (skewness * skewness).max(excess * excess / 16.0),
        }
    }
}
