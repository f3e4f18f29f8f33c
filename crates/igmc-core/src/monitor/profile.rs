//! One input column as training saw it: how many rows fell in each of a few *cells*.

use std::borrow::Cow;
use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::clusters::mates_and_correlation;
use super::pairs::SIDE;
use crate::Result;
use crate::encode::{InputColumn, Source};
use crate::table::{Column, Kind, Matching, is_missing};

/// Numbers are cut at multiples of one over this, and at 1% from each end.
const QUANTILES: usize = 16;
/// More categories than this share cells by their hashes. To choose the commonest would bias the counts.
const MOST_CELLS: usize = 32;

/// The summary of one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// Its name in training.
    pub name: String,
    /// How its values fall into cells.
    pub values: Values,
    /// The training rows in each cell. The last cell holds the missing values.
    pub counts: Vec<u64>,
    /// The correlation between rows of one group, or 0 without groups.
    pub group_correlation: f64,
    /// Its share of the movement in the predictions when each column in turn is shuffled, if that was measured.
    pub importance: Option<f64>,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Numbers, dates, or the lengths of texts.
    Numbers(Numbers),
    /// Categories.
    Categories(Categories),
}

/// The cells are: below the range, one more than there are `edges`, and above the range.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers {
    /// Text stands for its number of words.
    pub kind: Kind,
    /// The least and the greatest value, rounded outwards.
    pub range: [f64; 2],
    /// The boundaries between cells, in order. Each lies between two training values.
    pub edges: Vec<f64>,
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub deviation: f64,
}

/// The cells are those of the known categories, and one for new ones. In training, a category counts as new if no
/// other row or group had it, which is Good and Turing's estimate of how often new ones come.
#[derive(Clone, Debug, PartialEq)]
pub struct Categories {
    /// The hash of each category, in order.
    pub hashes: Vec<u32>,
    /// The training rows of each.
    pub rows: Vec<u64>,
}

impl Numbers {
    fn new(kind: Kind, values: &[f64], sample: &[usize]) -> Self {
        let present = || values.iter().copied().filter(|value| !value.is_nan());
        let count = present().count().max(1) as f64;
        let [low, high] = [f64::min, f64::max].map(|pick| present().reduce(pick).unwrap_or(0.0));
        // In units of the largest value no square can overflow.
        let unit = low.abs().max(high.abs()).max(f64::MIN_POSITIVE);
        let mean = present().map(|value| value / unit).sum::<f64>() / count;
        let variance = present().map(|value| (value / unit - mean).powi(2)).sum::<f64>() / count;

        let mut sorted: Vec<f64> = sample.iter().map(|&row| values[row]).filter(|x| !x.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut edges = Vec::new();
        for level in (1..QUANTILES).map(|step| step as f64 / QUANTILES as f64).chain([0.01, 0.99]) {
            let Some(&value) = sorted.get((level * sorted.len() as f64) as usize) else { continue };
            let (start, end) =
                (sorted.partition_point(|&x| x < value), sorted.partition_point(|&x| x <= value));
            // A value that many rows share gets a cell to itself.
            let cuts =
                [end].into_iter().chain((2 * QUANTILES * (end - start) > sorted.len()).then_some(start));
            let inner = cuts.filter(|cut| (1..sorted.len()).contains(cut));
            edges.extend(inner.map(|cut| sorted[cut - 1].midpoint(sorted[cut])));
        }
        edges.sort_unstable_by(f64::total_cmp);
        edges.dedup();
        let (range, deviation) = (rounded_outwards(low, high), variance.sqrt() * unit);
        Self { kind, range, edges, mean: mean * unit, deviation }
    }

    fn cell(&self, value: f64) -> usize {
        /// Allows for a trip through single precision.
        const SLACK: f64 = 1e-7;
        let [low, high] = self.range;
        match value {
            _ if value < low - SLACK * low.abs() => 0,
            _ if value > high + SLACK * high.abs() => self.edges.len() + 2,
            _ => 1 + self.edges.partition_point(|&edge| edge <= value),
        }
    }
}

/// A range with three significant digits of its width, so that it gives away no row's value.
fn rounded_outwards(low: f64, high: f64) -> [f64; 2] {
    let step = 10_f64.powf((high - low).log10().floor() - 2.0);
    let ends = [(low / step + 1e-9).floor() * step, (high / step - 1e-9).ceil() * step];
    if ends.iter().all(|end| end.is_finite()) { ends } else { [low, high] }
}

impl Categories {
    /// Whether each category has a cell to itself.
    pub(super) fn are_apart(&self) -> bool {
        self.hashes.len() <= MOST_CELLS
    }

    /// The place of a category among `hashes`.
    pub(super) fn find(&self, value: f64) -> Option<usize> {
        self.hashes.binary_search(&(value as u32)).ok()
    }

    fn cell(&self, value: f64) -> usize {
        match self.find(value) {
            None => self.hashes.len().min(MOST_CELLS),
            Some(index) if self.are_apart() => index,
            Some(_) => value as usize % MOST_CELLS,
        }
    }
}

impl Profile {
    /// Summarises a training column, and gives its values too. The cells are chosen on the rows in `sample`.
    pub(super) fn new<'a>(
        input: &InputColumn,
        source: Source<'a>,
        matching: Matching,
        sample: &[usize],
        groups: Option<&[u32]>,
    ) -> Result<(Self, Cow<'a, [f64]>)> {
        let mut alone = BTreeMap::new();
        let read = read(source, matching)?;
        let values = if source.has_categories() {
            for (row, value) in read.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                let group = groups.map_or(row as u32, |groups| groups[row]);
                let (rows, only) = alone.entry(*value as u32).or_insert((0, Some(group)));
                (*rows, *only) = (*rows + 1, only.filter(|only| *only == group));
            }
            let (hashes, rows) = alone.iter().map(|(&hash, &(rows, _))| (hash, rows)).unzip();
            Values::Categories(Categories { hashes, rows })
        } else {
            Values::Numbers(Numbers::new(input.kind, &read, sample))
        };
        let (name, counts) = (input.name.clone(), vec![0; values.cells()]);
        let mut profile = Self { name, values, counts, group_correlation: 0.0, importance: None };
        let cells = profile.cells(&read);
        cells.iter().for_each(|&cell| profile.counts[usize::from(cell)] += 1);
        for (&hash, &(rows, _)) in alone.iter().filter(|(_, (_, only))| only.is_some()) {
            let (own, new) = (profile.cell(f64::from(hash)), profile.missing() - 1);
            profile.counts[own] -= rows;
            profile.counts[new] += rows;
        }
        if let Some(groups) = groups {
            let cells: Vec<f64> = cells.into_iter().map(f64::from).collect();
            let missing: Vec<f64> = read.iter().map(|value| f64::from(value.is_nan())).collect();
            let [first, second] = [cells, missing].map(|values| mates_and_correlation(&values, groups).1);
            profile.group_correlation = first.max(second);
        }
        Ok((profile, read))
    }

    /// The cell of the missing values.
    pub(super) fn missing(&self) -> usize {
        self.counts.len() - 1
    }

    pub(super) fn cell(&self, value: f64) -> usize {
        match &self.values {
            _ if value.is_nan() => self.missing(),
            Values::Numbers(numbers) => numbers.cell(value),
            Values::Categories(categories) => categories.cell(value),
        }
    }

    pub(super) fn cells(&self, values: &[f64]) -> Vec<u8> {
        values.iter().map(|&value| self.cell(value) as u8).collect()
    }

    /// Each value's place along one side of a [`Pair`](super::Pair)'s table. The last is for missing values.
    pub(super) fn sides(&self, values: &[f64], cells: &[u8]) -> Vec<u8> {
        let last = SIDE - 1;
        let ranks = mid_ranks(&self.counts[..self.missing()].iter().map(|&n| n as f64).collect::<Vec<_>>());
        let side = |(&value, &cell): (&f64, &u8)| match &self.values {
            _ if value.is_nan() => last,
            Values::Numbers(_) => ((ranks[usize::from(cell)] * last as f64) as usize).min(last - 1),
            Values::Categories(categories) if categories.are_apart() => usize::from(cell) % last,
            Values::Categories(_) => value as usize % last,
        };
        values.iter().zip(cells).map(|pair| side(pair) as u8).collect()
    }

    pub(super) fn is_consistent(&self) -> bool {
        let sized = match &self.values {
            Values::Numbers(numbers) => numbers.edges.len() <= 2 * (QUANTILES + 1),
            Values::Categories(categories) => categories.hashes.len() == categories.rows.len(),
        };
        sized && self.counts.len() == self.values.cells()
    }
}

impl Values {
    fn cells(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.edges.len() + 4,
            Self::Categories(categories) => categories.hashes.len().min(MOST_CELLS) + 2,
        }
    }
}

/// For each cell, the share of the rows that lie below its middle.
pub(super) fn mid_ranks(counts: &[f64]) -> Vec<f64> {
    let (total, mut through) = (counts.iter().sum::<f64>().max(f64::MIN_POSITIVE), 0.0);
    let rank = |count: &f64| {
        through += count;
        (through - count / 2.0) / total
    };
    counts.iter().map(rank).collect()
}

/// Each cell as a number, with NaN for a missing one. A category is its hash, and text its number of words.
pub(super) fn read(source: Source<'_>, matching: Matching) -> Result<Cow<'_, [f64]>> {
    let of_text =
        || if source.has_categories() { hashes(source.column, matching) } else { word_counts(source.column) };
    source.numbers().unwrap_or_else(|| Ok(of_text().into()))
}

pub(super) fn hashes(column: Column, matching: Matching) -> Vec<f64> {
    let labels = column.labels(matching);
    let hashes: Vec<f64> = labels.keys.iter().map(|key| f64::from(xxh3_64(key.as_bytes()) as u32)).collect();
    labels.codes.iter().map(|code| code.map_or(f64::NAN, |code| hashes[code as usize])).collect()
}

fn word_counts(column: Column) -> Vec<f64> {
    let count =
        |text: Cow<str>| if is_missing(&text) { f64::NAN } else { text.split_whitespace().count() as f64 };
    (0..column.cells().len()).map(|row| count(column.text(row))).collect()
}
