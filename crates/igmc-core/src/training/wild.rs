//! Targets so far from all the others, such as −99999 for "missing", that they would set the scale of the fit.

use std::ops::RangeInclusive;

use crate::data::Targets;

/// A wild value lies beyond an empty stretch this many times as long as the range of the tame ones. A heavy tail
/// thins out gradually, so it leaves no such stretch and keeps its share of the mean.
const GAP: f64 = 10.0;
/// In a smaller sample such a stretch arises by chance.
const FEWEST_VALUES: usize = 20;

/// Whether the far values on one side are a slip or a code: a lone one, or copies of a number such as 999.
/// Any others may be a rare kind of row, which the model must learn.
fn are_wild(far: &[f64]) -> bool {
    let is_code = |value: f64| value.abs().to_string().bytes().all(|digit| b"9.".contains(&digit));
    far.len() == 1 || (far.first() == far.last() && far.iter().copied().all(is_code))
}

/// The range of the values that are not wild, if some are. At most 1% on each side, or one, can be.
pub(crate) fn tame_range(values: impl Iterator<Item = f64>) -> Option<RangeInclusive<f64>> {
    let mut sorted = Vec::from_iter(values.filter(|value| !value.is_nan()));
    sorted.sort_unstable_by(f64::total_cmp);
    let count = sorted.len();
    // Where most values are the same, the few others are all that there is to learn.
    if count < FEWEST_VALUES || sorted[count / 4] == sorted[3 * count / 4] {
        return None;
    }
    let (mut low, mut high) = ((count / 100).max(1), count - 1 - (count / 100).max(1));
    loop {
        let reach = GAP * (sorted[high] - sorted[low]);
        if low > 0 && sorted[low] - sorted[low - 1] <= reach {
            low -= 1;
        } else if high + 1 < count && sorted[high + 1] - sorted[high] <= reach {
            high += 1;
        } else if low > 0 && !are_wild(&sorted[..low]) {
            low = 0;
        } else if high + 1 < count && !are_wild(&sorted[high + 1..]) {
            high = count - 1;
        } else {
            return (high - low + 1 < count).then(|| sorted[low]..=sorted[high]);
        }
    }
}

/// `targets` with each wild value moved to the nearest tame one.
pub(crate) fn tamed(mut targets: Targets) -> Targets {
    if let Targets::Values { values, columns } = &mut targets {
        for target in 0..*columns {
            if let Some(tame) = tame_range(values[target..].iter().step_by(*columns).copied()) {
                let column = values[target..].iter_mut().step_by(*columns);
                column.for_each(|value| *value = value.clamp(*tame.start(), *tame.end()));
            }
        }
    }
    targets
}
