//! Naming the way in which a column differs, once it is known that it does.

use super::drift::{FALSE_ALARMS, of_new_categories};
use super::evidence::Samples;
use super::tally::ColumnTally;
use super::{Numbers, Profile, Values};

/// A share of the rows that can be ignored.
const FEW: f64 = 0.02;

/// How a column of a batch differs from training. In each pair of figures, training's comes first.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// One value has taken over, in all rows or in some.
    Stuck {
        /// That value, as the batch writes it.
        value: String,
        /// The least share of the rows with a value that have this one.
        share: f64,
    },
    /// More or fewer values are missing.
    Missing {
        /// The shares of rows with no value.
        shares: [f64; 2],
    },
    /// There are more categories that training never saw than it gave reason to expect.
    NewCategories {
        /// The shares of rows with a new one.
        shares: [f64; 2],
        /// The first few.
        examples: Vec<String>,
    },
    /// Some numbers lie outside the training range, and the rest look as before.
    Outliers {
        /// The share of rows outside the range.
        outside: f64,
        /// The first few.
        examples: Vec<String>,
    },
    /// The numbers have another spread, as after a change of unit.
    Rescaled {
        /// The standard deviation over training's.
        factor: f64,
        /// The means.
        means: [f64; 2],
        /// The share of rows outside the training range.
        outside: f64,
    },
    /// The numbers lie elsewhere.
    Moved {
        /// The means.
        means: [f64; 2],
        /// The share of rows outside the training range.
        outside: f64,
    },
    /// The same categories come in other proportions.
    Mix {
        /// The one that has gained most, and its shares, unless there are too many to follow singly.
        gainer: Option<(String, [f64; 2])>,
    },
    /// The column looks as before, but no longer goes with others as it did.
    Combination {
        /// Their places among the profiles, the most changed first.
        partners: Vec<usize>,
    },
}

impl Change {
    pub(super) fn of(profile: &Profile, tally: &ColumnTally, samples: &Samples) -> Self {
        let (missing, [before, now]) =
            (profile.missing(), [&profile.counts, &tally.counts].map(|n| shares(n)));
        let values = samples.part(0..missing);
        let of_missing = samples.of_cell(missing, 1.0);
        let strongest =
            (0..missing).map(|cell| values.of_cell(cell, 1.0)).fold(values.of_all_cells(), f64::max);
        if of_missing > strongest {
            return Self::of_missing(profile, tally);
        }
        let present: u64 = tally.counts[..missing].iter().sum();
        let (last, examples) = (missing - 1, tally.strangers.clone());
        let gain = |cell: &usize| now[*cell] - before[*cell];
        let gainer = (0..missing).max_by(|a, b| gain(a).total_cmp(&gain(b))).unwrap_or(0);
        let share = tally.leaders[gainer].lead as f64 / present as f64;
        // A common value that has grown commoner is not stuck. A rare one is if it fills most rows, or if it is a
        // number inside the range that has grown threefold while the others kept their proportions.
        let is_pile = || {
            let mut others = samples.part(0..missing);
            (others.training[gainer], others.batch[gainer]) = (0.0, 0.0);
            matches!(&profile.values, Values::Numbers(numbers) if numbers.edges.len() > 4)
                && (1..last).contains(&gainer)
                && share > 3.0 * before[gainer].max(FEW)
                && others.of_all_cells() < -FALSE_ALARMS.ln()
        };
        if share == 1.0 || (share > 0.5 && before[gainer] < 0.25) || is_pile() {
            return Self::Stuck { value: tally.leaders[gainer].text.clone(), share };
        }
        match &profile.values {
            Values::Numbers(numbers) => {
                let outside = now[0] + now[last];
                let rest_differ = samples.part(1..last).of_all_cells() > -FALSE_ALARMS.ln();
                match outside > 0.0 && outside < 0.25 && !rest_differ {
                    true => Self::Outliers { outside, examples },
                    false => Self::of_moments(numbers, tally.sums.map(|sum| sum / present as f64), outside),
                }
            }
            Values::Categories(_) if of_new_categories(profile, samples) > -FALSE_ALARMS.ln() => {
                Self::NewCategories { shares: [before[last], now[last]], examples }
            }
            Values::Categories(categories) => {
                let named = (tally.leaders[gainer].text.clone(), [before[gainer], now[gainer]]);
                Self::Mix { gainer: (categories.are_apart() && gainer < last).then_some(named) }
            }
        }
    }

    pub(super) fn of_missing(profile: &Profile, tally: &ColumnTally) -> Self {
        Self::Missing {
            shares: [&profile.counts, &tally.counts].map(|counts| shares(counts)[profile.missing()]),
        }
    }

    /// `shift` and `square` are the batch's mean distance and mean squared distance from the training mean.
    fn of_moments(numbers: &Numbers, [shift, square]: [f64; 2], outside: f64) -> Self {
        let factor = (square - shift * shift).max(0.0).sqrt() / numbers.deviation;
        let means = [numbers.mean, numbers.mean + shift];
        // A change of unit scales the mean as it does the spread.
        let in_step = ((means[1] / means[0]).ln() / factor.ln() - 1.0).abs() < 0.25 && outside > 0.0;
        match factor.is_normal() && (in_step || !(2.0 / 3.0..1.5).contains(&factor)) {
            true => Self::Rescaled { factor, means, outside },
            false => Self::Moved { means, outside },
        }
    }

    /// Whether the rows may just be another selection of the kind that training saw. Otherwise the values may no
    /// longer mean what they did, and the model's own estimate of its error is not to be believed.
    pub fn is_within_experience(&self) -> bool {
        match *self {
            Self::Mix { .. } => true,
            Self::Moved { outside, .. } | Self::Outliers { outside, .. } => outside < FEW,
            Self::Rescaled { factor, outside, .. } => outside < FEW && factor > 0.5,
            Self::Missing { shares: [before, now] } | Self::NewCategories { shares: [before, now], .. } => {
                now < 2.0 * before.min(0.25) + FEW || now < before
            }
            Self::Stuck { .. } | Self::Combination { .. } => false,
        }
    }
}

/// Each cell's share of the rows.
pub(super) fn shares(counts: &[u64]) -> Vec<f64> {
    let total = counts.iter().map(|&count| count as f64).sum::<f64>().max(1.0);
    counts.iter().map(|&count| count as f64 / total).collect()
}
