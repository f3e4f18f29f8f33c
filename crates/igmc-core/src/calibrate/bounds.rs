//! The support of a target: inferred from its values, or given.

use std::str::FromStr;

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::prediction::Support;
use crate::{Error, Result};

/// The fewest rows at an extreme value that can be a pile.
const PILE_ROWS: usize = 5;
/// Fewer whole values than this may be so by accident.
const WHOLE_ROWS: usize = 10;
/// A skewness above this is a lean away from a floor.
const SKEWED: f64 = 0.5;

/// The least and the greatest value that a target can take. Either may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds(pub Option<f64>, pub Option<f64>);

impl FromStr for Bounds {
    type Err = Error;

    /// `0,100`. An end that is empty, `none` or infinite is no bound.
    fn from_str(text: &str) -> Result<Self> {
        let unreadable = || Error::Setting(format!("give LOW,HIGH such as 0,100 or 0,inf, not {text:?}"));
        let end = |word: &str| match word.trim() {
            "" | "none" => Ok(None),
            word => word.parse().ok().filter(|end: &f64| !end.is_nan()).map(Some).ok_or_else(unreadable),
        };
        let (low, high) = text.split_once(',').ok_or_else(unreadable)?;
        Ok(Self(
            end(low)?.filter(|&low| low != f64::NEG_INFINITY),
            end(high)?.filter(|&high| high != f64::INFINITY),
        ))
    }
}

/// The support of a target that took `values`.
pub(crate) fn support_of(values: ArrayView1<f64>, bounds: Option<Bounds>) -> Result<Support> {
    let whole =
        values.len() >= WHOLE_ROWS && values.iter().all(|value| value.fract() == 0.0 && value.abs() < 1e15);
    let Some(Bounds(low, high)) = bounds else {
        let [low, high] = [1.0, -1.0].map(|sign: f64| Some(sign * floor_of((&values * sign).view())? + 0.0));
        // A share stays at or under 1.
        let (largest, deviation) = (values.fold(f64::MIN, |top, &value| top.max(value)), values.std(0.0));
        let is_share = low.is_some_and(|low| low >= 0.0) && (1.0 - deviation..=1.0).contains(&largest);
        return Ok(Support { low, high: high.or(is_share.then_some(1.0)), whole });
    };
    let (low, high) = if whole { (low.map(f64::ceil), high.map(f64::floor)) } else { (low, high) };
    let support = Support { low, high, whole };
    if support.ends()[0] >= support.ends()[1] {
        return Err(Error::Setting(
            "--bounds takes the lower bound first, and it must be below the upper".into(),
        ));
    }
    match values.iter().find(|&&value| support.clamp(value) != value) {
        Some(value) => {
            Err(Error::Data(format!("the target has the value {value}, but --bounds allows only {support}")))
        }
        None => Ok(support),
    }
}

/// The least value if rows pile up on it, or else 0 for values that lean away from 0 or come within two deviations of
/// it. Otherwise the least value so far is no bound, and a trend may go on past it.
fn floor_of(values: ArrayView1<f64>) -> Option<f64> {
    let least = values.fold(f64::MAX, |least, &value| least.min(value));
    let next = values.fold(f64::MAX, |next, &value| if value > least { next.min(value) } else { next });
    let [on, beside] = [least, next].map(|at| values.iter().filter(|&&value| value == at).count());
    // Among rounded values every one recurs. A pile stands well above its neighbour, or holds a tenth of the rows.
    if on >= PILE_ROWS && (on >= 3 * beside + PILE_ROWS - 3 || (10 * on >= values.len() && 2 * on >= beside))
    {
        return Some(least);
    }
    let (mean, deviation) = (values.mean()?, values.std(0.0));
    let skewness = values.mapv(|value| ((value - mean) / deviation).powi(3)).mean()?;
    (least >= 0.0 && (skewness > SKEWED || least < 2.0 * deviation)).then_some(0.0)
}
