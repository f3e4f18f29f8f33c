//! How one column becomes inputs.

use std::borrow::Cow;
use std::f64::consts::{SQRT_2, TAU};
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::scale::Scale;
use super::text::{Vocabulary, words};
use crate::Result;
use crate::data::{self, Levels};
use crate::table::{Column, Kind, Matching, Spelling};

/// What [`Code::read`] gives for a category that training never saw.
const UNSEEN: f64 = -1.0;

#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Code {
    /// Numbers or dates.
    Values { kind: Kind, spelling: Spelling, usage: Usage },
    /// The same read in a further way. It goes with the column's `Values`, which say whether a cell is missing.
    Derived { kind: Kind, spelling: Spelling, part: Part },
    /// An indicator for each of the sorted `keys`, and one for all the rare categories, which are kept only as
    /// sorted hashes. `counts` has the rows of each of both, and last of missing cells; without it, learners see only
    /// the indicators.
    Categories { keys: Vec<String>, rare: Vec<u64>, matching: Matching, counts: Arc<[u32]> },
    /// Words, and one input for the logarithm of their number.
    Text { vocabulary: Vocabulary, length: Scale },
    /// Only whether the cell is filled in.
    Presence,
}

#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Usage {
    Continuous(Scale),
    TwoValued(Scale),
    /// No input: any other value is unfamiliar.
    Constant(f64),
}

/// A way to read numbers or dates.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Part {
    /// The cosine of a date's place in a period of so many days.
    Cycle { period: f64, phase: f64 },
    /// An indicator for each day of the week.
    Weekday,
    /// Each value is a category. They are kept as sorted hashes, with `counts` as for other categories.
    Codes { hashes: Vec<u64>, counts: Arc<[u32]> },
}

impl Code {
    pub(super) fn is_continuous(&self) -> bool {
        matches!(
            self,
            Self::Values { usage: Usage::Continuous(_), .. }
                | Self::Derived { part: Part::Cycle { .. }, .. }
                | Self::Text { .. }
        )
    }

    /// The number of inputs, not counting the one for missing values.
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Values { usage: Usage::Constant(_), .. } | Self::Presence => 0,
            Self::Derived { part: Part::Codes { .. }, .. } => 0,
            Self::Derived { part: Part::Weekday, .. } => 7,
            Self::Values { .. } | Self::Derived { .. } | Self::Text { .. } => 1,
            Self::Categories { keys, rare, .. } => keys.len() + usize::from(!rare.is_empty()),
        }
    }

    pub(super) fn kind(&self) -> Kind {
        if let Self::Values { kind, .. } | Self::Derived { kind, .. } = self { *kind } else { Kind::Text }
    }

    /// The encoding in a few words.
    pub(super) fn describe(&self) -> String {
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
            Self::Derived { part: Part::Cycle { period, .. }, .. } => {
                if *period > 1.0 { "season" } else { "hour" }.into()
            }
            Self::Derived { part: Part::Weekday, .. } => "weekday".into(),
            Self::Derived { part: Part::Codes { hashes, .. }, .. } => format!("{} codes", hashes.len()),
            Self::Text { vocabulary, .. } => format!("text of {} words and pairs", vocabulary.hashes.len()),
            Self::Presence => "filled in or not".into(),
        }
    }

    /// Each cell as its value or as the number of its category, with NaN for a missing one. `earlier` is how
    /// the rows before these were spelled.
    pub(super) fn read<'a>(&self, column: Column<'a>, earlier: &mut Spelling) -> Result<Cow<'a, [f64]>> {
        let (labels, numbers): (_, Vec<f64>) = match self {
            Self::Values { kind, spelling, .. } | Self::Derived { kind, spelling, .. } => {
                return column.further_values(*kind, *spelling, earlier);
            }
            Self::Text { .. } => return Ok(lengths(column).into()),
            Self::Categories { keys, rare, matching, .. } => {
                let number = |key: &String| match keys.binary_search(key) {
                    Ok(index) => index as f64,
                    Err(_) => {
                        rare.binary_search(&hash(key)).map_or(UNSEEN, |index| (keys.len() + index) as f64)
                    }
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
    pub(super) fn write(&self, value: f64, inputs: &mut [f32]) -> bool {
        match self {
            Self::Values { usage: Usage::Continuous(scale) | Usage::TwoValued(scale), .. } => {
                inputs[0] = scale.apply(value);
            }
            Self::Values { usage: Usage::Constant(constant), .. } => return nearly_equal(value, *constant),
            Self::Text { length, .. } => inputs[0] = length.apply(value),
            Self::Derived { part: Part::Cycle { period, phase }, .. } => {
                inputs[0] = (SQRT_2 * libm::cos(TAU * (value.rem_euclid(*period) / period - phase))) as f32;
            }
            Self::Derived { part: Part::Weekday, .. } => inputs[value.rem_euclid(7.0) as usize % 7] = 1.0,
            // Where rare categories are known to turn up, a new one is one more of them.
            Self::Categories { keys, rare, counts, .. } if value == UNSEEN => {
                match rare.is_empty() || counts.is_empty() {
                    true => return false,
                    false => inputs[keys.len()] = 1.0,
                }
            }
            Self::Categories { keys, .. } => inputs[keys.len().min(value as usize)] = 1.0,
            Self::Derived { part: Part::Codes { .. }, .. } | Self::Presence => {}
        }
        true
    }

    /// What training saw of the column's codes, if it has any. `inputs` are its own.
    pub(super) fn levels(&self, inputs: &Range<usize>) -> Option<Levels> {
        match self {
            Self::Categories { keys, counts, .. } if !counts.is_empty() => Some(Levels {
                counts: counts.clone(),
                indicators: Some(inputs.start..inputs.start + keys.len()),
            }),
            Self::Derived { part: Part::Codes { counts, .. }, .. } => {
                Some(Levels { counts: counts.clone(), indicators: None })
            }
            _ => None,
        }
    }

    /// The code of a result of [`read`](Self::read), in a column that has `levels`.
    pub(super) fn level(&self, value: f64, levels: &Levels) -> u32 {
        match self {
            _ if value.is_nan() => levels.counts.len() as u32 - 1,
            Self::Derived { part: Part::Codes { hashes, .. }, .. } => {
                hashes.binary_search(&hash_of_number(value)).map_or(data::UNSEEN, |code| code as u32)
            }
            _ if value == UNSEEN => data::UNSEEN,
            _ => value as u32,
        }
    }

    /// Whether what was read from a file fits together.
    pub(super) fn is_consistent(&self) -> bool {
        let countable = |counts: &[u32]| counts.iter().map(|&count| u64::from(count)).sum::<u64>() < 1 << 31;
        match self {
            Self::Categories { keys, rare, counts, .. } => {
                countable(counts) && [0, keys.len() + rare.len() + 1].contains(&counts.len())
            }
            Self::Derived { part: Part::Codes { hashes, counts }, .. } => {
                countable(counts) && counts.len() == hashes.len() + 1
            }
            Self::Text { vocabulary, .. } => vocabulary.hashes.len() == vocabulary.weights.len(),
            _ => true,
        }
    }
}

/// The logarithm of one more than each cell's number of words.
pub(super) fn lengths(column: Column) -> Vec<f64> {
    (0..column.cells().len()).map(|row| libm::log1p(words(&column.text(row)).count() as f64)).collect()
}

pub(super) fn hash_of_number(value: f64) -> u64 {
    xxh3_64(&(value + 0.0).to_le_bytes())
}

/// Whether two numbers are the same but for rounding, such as a trip through single precision.
fn nearly_equal(a: f64, b: f64) -> bool {
    a == b || a == f64::from(b as f32) || b == f64::from(a as f32) || (a - b).abs() <= 1e-12 * b.abs()
}

pub(super) fn hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}
