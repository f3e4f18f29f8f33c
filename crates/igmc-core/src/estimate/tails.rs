//! How far beyond a column's extremes its unseen values lie, and whether a tail is too heavy to bound.
//!
//! Each end gets the furthest of three places, one for each way in which a sample misleads:
//!
//! | The sample is | The unseen value lies |
//! |---|---|
//! | small | one standard deviation past the extreme, a deviation that is itself uncertain |
//! | heavy-tailed both ways, and happens to show one | as far from the mean as the other extreme |
//! | skewed | on a Pareto tail fitted to the outermost values |

use super::ordered::{ENDS, Ordered};
use super::{Moments, Range, Sample, Statistic};

/// The Pareto tail is fitted to at most this many values. More would reach into the bulk of a mixture.
const MOST_IN_TAIL: u64 = 25;
/// Of m values it is fitted to at most this many times √m, the usual balance of bias and noise.
const ROOTS_IN_TAIL: f64 = 3.3;
/// The tail of a wholly lopsided sample is read where one value in this many samples falls, and that of a
/// symmetric one at its own reach. Skewed samples that miss the mean also understate their tail.
const SAMPLES_AHEAD: f64 = 7.0;
/// No Pareto tail reaches more than this many times the data's range past the extreme. Half a count further out
/// would lift the interval's near end off the truth.
const MOST_RANGES: f64 = 3.0;
/// An extreme that is seen this often is a wall, such as the top of a rating scale.
const WALL: u64 = 3;
/// With fewer values than this off a common one, such as a few purchases among zeros, no tail can be fitted.
const FEWEST_FOR_A_TAIL: u64 = 5;

/// Fewer rows than this may well share a sign by chance. Were one value in seven of the other sign, this many
/// would show one 95% of the time.
const ROWS_FOR_A_SIGN: u64 = 20;

/// What is known of a column beyond its values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// No value lies outside it. Its ends may be infinite.
    pub range: Range,
    /// The lowest point that the upper tail may be measured from.
    pub origin: f64,
    /// A difference can take either sign, however often it is 0, so it has no walls.
    pub is_difference: bool,
}

impl Limits {
    /// The `known` range. Or else data without negative values keeps to that, zeros and ones stay between them,
    /// and enough data without positive values keeps to that.
    pub fn of(sample: &Sample, column: usize, known: Option<Range>) -> Self {
        if let Some(&limits) = sample.limits().get(column) {
            return limits;
        }
        let range = known.unwrap_or_else(|| {
            let look = |(negative, positive, other), &value: &f64| {
                (
                    negative | (value < 0.0),
                    positive | (value > 0.0),
                    other | ((value != 0.0) & (value != 1.0)),
                )
            };
            let (negative, positive, other) =
                sample.column_values(column).iter().fold((false, false, false), look);
            let low = if negative { f64::NEG_INFINITY } else { 0.0 };
            match (negative, positive, other) {
                (true, false, _) if sample.rows() >= ROWS_FOR_A_SIGN => Range { low, high: 0.0 },
                (_, true, false) => Range::UNIT,
                _ => Range { low, high: f64::INFINITY },
            }
        });
        Self { range, origin: f64::NEG_INFINITY, is_difference: false }
    }

    /// Those of a value in the range `to` less one in the range `from`.
    pub fn of_difference(from: Range, to: Range) -> Self {
        let range = Range { low: to.low - from.high, high: to.high - from.low };
        Self { range, origin: f64::NEG_INFINITY, is_difference: true }
    }

    /// Lets the unseen value of a few positive rows be negative, so that they can leave 0 open as their mean.
    pub fn doubting_the_sign(self, ordered: &Ordered) -> Self {
        let is_doubtful = ordered.rows < ROWS_FOR_A_SIGN && ordered.at(0) > 0.0 && !self.are_finite();
        Self {
            range: Range { low: if is_doubtful { f64::NEG_INFINITY } else { self.range.low }, ..self.range },
            ..self
        }
    }

    pub fn are_finite(&self) -> bool {
        (self.range.high - self.range.low).is_finite()
    }
}

/// One end of a column.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    /// The observed extreme.
    pub extreme: f64,
    /// 1 at the upper end and −1 at the lower. Everything below is measured outwards.
    sign: f64,
    /// The least distance from the extreme to the unseen value.
    reach: f64,
    deviation: f64,
    limit: f64,
    is_wall: bool,
}

/// A column seen from one end, so that this end is the upper one.
struct Outwards<'a> {
    ordered: &'a Ordered,
    sign: f64,
}

impl Outwards<'_> {
    /// The value with `rank` others beyond it.
    fn at(&self, rank: u64) -> f64 {
        self.sign * self.ordered.at(if self.sign > 0.0 { self.ordered.rows - 1 - rank } else { rank })
    }

    /// How many values lie beyond `point`, counting no further than the ends.
    fn beyond(&self, point: f64) -> u64 {
        (0..self.ordered.rows.min(ENDS)).take_while(|&rank| self.at(rank) > point).count() as u64
    }

    /// The logarithms of the `count` outermost values over the next, all measured from `origin`.
    fn log_excesses(&self, origin: f64, count: u64) -> impl Iterator<Item = f64> + Clone {
        let threshold = self.at(count);
        (0..count).map(move |rank| ((self.at(rank) - threshold) / (threshold - origin)).ln_1p())
    }

    /// How far past the extreme a Pareto tail reaches: Weissman's (1978) quantile, with Hill's (1975) index.
    fn pareto_reach(&self, lowest_origin: f64) -> f64 {
        const FURTHEST_ORIGIN: f64 = 1e4;
        let rows = self.ordered.rows;
        let (top, median, bottom) = (self.at(0), self.sign * self.ordered.median, self.at(rows - 1));
        let (above, below, furthest) = (top - median, median - bottom, MOST_RANGES * (top - bottom));
        if above <= 0.0 {
            return 0.0;
        }
        // From this origin the extremes lie evenly about the median on a log scale. For data that is not skewed
        // this way it is far off, which makes the tail exponential.
        let gap = below * (below / (above - below).max(0.0)).min(FURTHEST_ORIGIN);
        let origin = (bottom - gap).max(lowest_origin);
        let beyond = self.beyond(origin);
        if beyond < FEWEST_FOR_A_TAIL && 2 * beyond < rows {
            return furthest;
        }
        // The fit stays clear of the origin, where logarithms are wild.
        let clear = (2 * rows / 3).min(4 * beyond / 5);
        let count = MOST_IN_TAIL.min((ROOTS_IN_TAIL * (beyond as f64).sqrt()) as u64).min(clear);
        let skew = (1.0 - (median - bottom.max(origin)) / above).clamp(0.0, 1.0);
        // One more in the divisor steadies the index of a small sample.
        let index = self.log_excesses(origin, count).sum::<f64>() / (count + 1) as f64;
        let (threshold, growth) =
            (self.at(count), index * (SAMPLES_AHEAD.powf(skew) * (count + 1) as f64).ln());
        ((threshold - origin) * growth.exp_m1() - (top - threshold)).min(furthest)
    }

    /// The extreme value index less its standard error, by the moments of Dekkers, Einmahl and de Haan (1989).
    fn least_index(&self) -> Option<f64> {
        let median = self.sign * self.ordered.median;
        let count = (self.beyond(median) / 2).min((3.0 * (self.ordered.rows as f64).sqrt()) as u64);
        if count < FEWEST_FOR_A_TAIL {
            return None;
        }
        let logs = Moments::of(self.log_excesses(median, count).map(|excess| (excess, 1.0)));
        let index = logs.mean + 0.5 - 0.5 * logs.mean * logs.mean / logs.variance;
        Some(index - ((1.0 + index * index) / count as f64).sqrt()).filter(|index| index.is_finite())
    }
}

impl Tail {
    /// The lower tail and the upper.
    pub fn both(ordered: &Ordered, data: Moments, limits: Limits) -> [Self; 2] {
        let (rows, Range { low, high }) = (ordered.rows, limits.range);
        [(-1.0, -low, f64::NEG_INFINITY), (1.0, high, limits.origin)].map(|(sign, limit, origin)| {
            let column = Outwards { ordered, sign };
            let (top, bottom) = (column.at(0), column.at(rows - 1));
            let is_wall = !limits.is_difference && rows >= WALL && column.at(WALL - 1) == top;
            let mirrored = (sign * data.mean - bottom) - (top - sign * data.mean);
            let reach = match is_wall {
                // Constant data shows no scale, and only its limits say where another value could be.
                _ if top == bottom => f64::INFINITY,
                true => 0.0,
                false => column.pareto_reach(origin).max(mirrored),
            };
            let deviation = (data.variance * rows as f64 / (rows - 1) as f64).sqrt();
            Self { extreme: sign * top, sign, reach, deviation, limit, is_wall }
        })
    }

    /// An end whose unseen value is known.
    pub fn moved_to(self, value: f64) -> Self {
        Self { reach: f64::INFINITY, limit: self.sign * value, ..self }
    }

    /// The unseen value in a chain whose deviation is `scale` times the sample's.
    #[inline]
    pub fn unseen(&self, scale: f64) -> f64 {
        self.sign * (self.sign * self.extreme + self.reach.max(scale * self.deviation)).min(self.limit)
    }

    /// The furthest that a quantile can lie. No quantile passes a wall.
    pub fn last_quantile(&self, scale: f64) -> f64 {
        if self.is_wall { self.extreme } else { self.unseen(scale) }
    }
}

/// Says so if values that no sample of this size would show could outweigh those seen.
pub(super) fn heavy_tail_note(ordered: &Ordered, statistic: &Statistic) -> Option<String> {
    // From an index of ½ the variance is infinite. A variance is a mean of squares, which double the index, and
    // importance sampling finds such means out of reach from 0.7 (Vehtari et al., arXiv 1507.02646).
    let (highest, what) = match statistic {
        Statistic::Quantile(_) => return None,
        Statistic::Variance => (0.35, "variance"),
        _ => (0.5, "mean"),
    };
    let is_heavy = |sign: f64| Outwards { ordered, sign }.least_index().is_some_and(|index| index > highest);
    let side = [(1.0, "upper"), (-1.0, "lower")].into_iter().find(|&(sign, _)| is_heavy(sign))?.1;
    Some(format!(
        "the {side} tail is too heavy for any interval of the {what} to be trusted: values not yet seen may \
         outweigh the rest. Estimate the median, or cap the values"
    ))
}
