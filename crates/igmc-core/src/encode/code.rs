//! How one column becomes inputs.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::scale::Scale;
use crate::Result;
use crate::table::{Column, Kind, Matching, Spelling};

/// What [`Code::read`] gives for a category that training never saw.
const UNSEEN: f64 = -1.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    /// Numbers or dates.
    Values { kind: Kind, spelling: Spelling, usage: Usage },
    /// An indicator for each of the sorted `keys`, and one for all the rare categories, which are kept only as
    /// sorted hashes.
    Categories { keys: Vec<String>, rare: Vec<u64>, matching: Matching },
    /// Only whether the cell is filled in.
    Presence,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Usage {
    Continuous(Scale),
    TwoValued(Scale),
    /// No input: any other value is unfamiliar.
    Constant(f64),
}

impl Code {
    pub fn is_continuous(&self) -> bool {
        matches!(self, Self::Values { usage: Usage::Continuous(_), .. })
    }

    /// The number of inputs, not counting the one for missing values.
    pub fn width(&self) -> usize {
        match self {
            Self::Values { usage: Usage::Constant(_), .. } | Self::Presence => 0,
            Self::Values { .. } => 1,
            Self::Categories { keys, rare, .. } => keys.len() + usize::from(!rare.is_empty()),
        }
    }

    pub fn kind(&self) -> Kind {
        if let Self::Values { kind, .. } = self { *kind } else { Kind::Text }
    }

    /// The encoding in a few words.
    pub fn describe(&self) -> String {
        match self {
            Self::Values { usage: Usage::Constant(_), .. } => "constant".into(),
            Self::Values { usage: Usage::TwoValued(_), .. } => "two values".into(),
            Self::Values { kind: Kind::Date, .. } => "date".into(),
            Self::Values { usage: Usage::Continuous(scale), .. } if scale.is_warped() => {
                "skewed number".into()
            }
            Self::Values { .. } => "number".into(),
            Self::Categories { keys, rare, .. } if rare.is_empty() => format!("{} categories", keys.len()),
            Self::Categories { keys, rare, .. } => {
                format!("{} categories and {} rare", keys.len(), rare.len())
            }
            Self::Presence => "filled in or not".into(),
        }
    }

    /// Each cell as its value or as the number of its indicator, with NaN for a missing one. `earlier` is how
    /// the rows before these were spelled.
    pub fn read<'a>(&self, column: Column<'a>, earlier: &mut Spelling) -> Result<Cow<'a, [f64]>> {
        let (labels, numbers): (_, Vec<f64>) = match self {
            Self::Values { kind, spelling, .. } => return column.further_values(*kind, *spelling, earlier),
            Self::Categories { keys, rare, matching } => {
                let number = |key: &String| match keys.binary_search(key) {
                    Ok(index) => index as f64,
                    Err(_) if rare.binary_search(&hash(key)).is_ok() => keys.len() as f64,
                    Err(_) => UNSEEN,
                };
                let labels = column.labels(*matching);
                (labels.codes, labels.keys.iter().map(number).collect())
            }
            Self::Presence => {
                let labels = column.labels(Matching::Loose);
                (labels.codes, vec![0.0; labels.keys.len()])
            }
        };
        Ok(labels.iter().map(|code| code.map_or(f64::NAN, |code| numbers[code as usize])).collect())
    }

    /// Writes a present result of [`read`](Self::read) to this column's `inputs`. Returns whether training saw
    /// anything of its kind.
    #[inline]
    pub fn write(&self, value: f64, inputs: &mut [f32]) -> bool {
        match self {
            Self::Values { usage: Usage::Continuous(scale) | Usage::TwoValued(scale), .. } => {
                inputs[0] = scale.apply(value);
            }
            Self::Values { usage: Usage::Constant(constant), .. } => return nearly_equal(value, *constant),
            Self::Categories { .. } if value == UNSEEN => return false,
            Self::Categories { .. } => inputs[value as usize] = 1.0,
            Self::Presence => {}
        }
        true
    }
}

/// Whether two numbers are the same but for rounding, such as a trip through single precision.
fn nearly_equal(a: f64, b: f64) -> bool {
    a == b || a == f64::from(b as f32) || b == f64::from(a as f32) || (a - b).abs() <= 1e-12 * b.abs()
}

pub(super) fn hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}
