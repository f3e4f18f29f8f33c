//! Where the data lies, and how far a row is from there. It is the one rule for rows far from the data.
//!
//! No held-out row vouches for a model out there, whatever it says of itself. So the truth is allowed to drift by one
//! deviation of the target for each deviation that the inputs move, and the *doubt* of a row is the square of that.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::edge_of;
use crate::data::{Dataset, Dependence, Features, thinned};

/// The rows that the centres are fitted to.
const MOST_ROWS: usize = 3_000;
/// A centre is the mean of at least this many rows, so that none gives a row away.
const FEWEST_ROWS: usize = 5;
/// An empty stretch of a column is a gap if it is wider than this many rows on both sides of it together. Among
/// evenly spread rows that happens by chance once in a thousand.
const NEIGHBOURS: usize = 5;
const MOST_GAPS: usize = 16;

/// A summary of some rows. Distances are in deviations, as a root mean square over the inputs.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Reference {
    /// Per input.
    pub means: Vec<f32>,
    pub deviations: Vec<f32>,
    /// Per input, the factor that takes it to the unit of distance.
    pub scales: Vec<f32>,
    /// Centre × input, scaled, and each centre's share of the rows.
    pub centres: Vec<f32>,
    pub shares: Vec<f32>,
    /// Per continuous input, the ends of the stretches that hold its values, rising.
    pub stretches: Vec<Vec<f32>>,
    /// The distance from a centre up to which held-out rows vouch for a row.
    pub edge: f64,
}

/// How one row lies.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    /// The nearest centre, and the distance from it.
    pub centre: usize,
    pub distance: f64,
    /// The sum of the squared deviations by which inputs lie outside their stretches.
    pub outside: f64,
    /// The same in the unit of distance.
    pub outside_distance: f64,
}

/// Numbers that cover 0 to 1 evenly. Equal steps would fall in time with a table whose rows go round a cycle, and the
/// golden ratio's cannot.
fn scattered(index: usize) -> f64 {
    (index as f64 * 0.618_033_988_749_895).fract()
}

impl Reference {
    /// The reference of `familiar` rows, and the place of each `held_out` row in that of the other half of those.
    pub(super) fn fit(familiar: &Features, held_out: &Dataset) -> (Self, Vec<Place>) {
        let (features, rows) = (&held_out.features, held_out.rows());
        let most_centres = if features.shape().is_image() { 8 } else { 32 };
        let centres = (rows / (8 * FEWEST_ROWS)).clamp(1, most_centres);
        let half_of = |row: usize| match &held_out.dependence {
            Dependence::Groups(groups)
                if groups.iter().take(1000).any(|group| group % 2 != groups[0] % 2) =>
            {
                groups[row] as usize % 2
            }
            _ => row % 2,
        };
        let mut halves = [Vec::new(), Vec::new()];
        (0..rows).for_each(|row| halves[half_of(row)].push(row));
        let others = [1, 0].map(|half| Self::of(features, &halves[half], centres));
        // A new row falls outside the values of n others with a chance of 2/n, so outside a half's more often than
        // outside all the familiar rows'. Only that share of the held-out ones is left outside.
        let share = rows as f64 / (2 * familiar.rows()) as f64;
        let places = Vec::from_iter((0..rows).map(|row| {
            let place = others[half_of(row)].place(features.row(row));
            if scattered(row) < share {
                place
            } else {
                Place { outside: 0.0, outside_distance: 0.0, ..place }
            }
        }));
        let mut distances = Vec::from_iter(places.iter().map(|place| place.distance));
        // Long tails are part of some data, so the edge also takes in all but the farthest 2 rows in 1,000.
        let edge = edge_of(&mut distances).max(super::quantile(&mut distances, 0.998));
        let every = Vec::from_iter(0..familiar.rows());
        let whole = Self::of(familiar, &every, centres);
        // Its centres are not those of the halves, and its own rows must be within the edge too.
        let own = thinned(&every, MOST_ROWS).into_iter().map(|row| whole.place(familiar.row(row)).distance);
        (Self { edge: edge.max(edge_of(&mut Vec::from_iter(own))), ..whole }, places)
    }

    fn of(features: &Features, rows: &[usize], centres: usize) -> Self {
        let (width, continuous, sample) =
            (features.informative(), features.continuous(), thinned(rows, MOST_ROWS));
        let average = |term: &dyn Fn(usize, f32) -> f64| {
            let mut sums = vec![0.0; width];
            for &row in &sample {
                sums.iter_mut()
                    .zip(features.row(row))
                    .enumerate()
                    .for_each(|(at, (sum, &x))| *sum += term(at, x));
            }
            Vec::from_iter(sums.into_iter().map(|sum| sum / sample.len() as f64))
        };
        let means = average(&|_, x| x.into());
        let variances = average(&|at, x| (f64::from(x) - means[at]).powi(2));
        let deviations =
            Vec::from_iter(variances.iter().map(|&v| if v > 0.0 { v.sqrt() as f32 } else { 1.0 }));
        // A rare indicator or a pixel at the border varies little, and is no more telling for that.
        let own = |at: usize| if at < continuous { f64::from(deviations[at]).recip() } else { 1.0 };
        let whole = (0..width).map(|at| variances[at] * own(at).powi(2)).sum::<f64>();
        let unit = if whole > 0.0 { whole.sqrt() } else { 1.0 };
        let column = |input: usize| Vec::from_iter(rows.iter().map(|&row| features.row(row)[input]));
        let mut reference = Self {
            scales: (0..width).map(|at| (own(at) / unit) as f32).collect(),
            means: means.iter().map(|&mean| mean as f32).collect(),
            deviations,
            centres: Vec::new(),
            shares: Vec::new(),
            stretches: (0..continuous).map(|input| stretches(column(input))).collect(),
            edge: 0.0,
        };
        reference
            .cluster(&Vec::from_iter(sample.iter().map(|&row| reference.scaled(features.row(row)))), centres);
        reference
    }

    fn scaled(&self, row: &[f32]) -> Vec<f32> {
        row.iter()
            .zip(&self.means)
            .zip(&self.scales)
            .map(|((x, mean), scale)| ((x - mean) * scale).clamp(-1e12, 1e12))
            .collect()
    }

    /// Lloyd's algorithm, from rows spread through the table. A centre that is left with too few rows goes.
    fn cluster(&mut self, rows: &[Vec<f32>], count: usize) {
        const ROUNDS: usize = 5;
        let width = self.means.len();
        let start = |centre: usize| (scattered(centre) * rows.len() as f64) as usize;
        self.centres = (0..count).filter_map(|centre| rows.get(start(centre))).flatten().copied().collect();
        for _ in 0..ROUNDS {
            let (mut sums, mut sizes) = (vec![0.0; self.centres.len()], vec![0_usize; count]);
            for row in rows {
                let centre = self.nearest(row).0;
                sums[centre * width..].iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
                sizes[centre] += 1;
            }
            let kept = sums.chunks(width.max(1)).zip(sizes).filter(|(_, size)| *size >= FEWEST_ROWS);
            self.shares = kept.clone().map(|(_, size)| size as f32 / rows.len() as f32).collect();
            self.centres =
                kept.flat_map(|(sums, size)| sums.iter().map(move |sum| sum / size as f32)).collect();
            if self.shares.is_empty() {
                (self.centres, self.shares) = (vec![0.0; width], vec![1.0]);
            }
        }
    }

    fn nearest(&self, scaled: &[f32]) -> (usize, f32) {
        #[simd]
        fn run<S: Simd>(_simd: S, centres: &[f32], row: &[f32]) -> (usize, f32) {
            let mut best = (0, if row.is_empty() { 0.0 } else { f32::INFINITY });
            for (at, centre) in centres.chunks_exact(row.len().max(1)).enumerate() {
                let ((ours, our_rest), (theirs, their_rest)) =
                    (row.as_chunks::<8>(), centre.as_chunks::<8>());
                let mut sums = [0.0; 8];
                for (ours, theirs) in ours.iter().zip(theirs) {
                    sums = std::array::from_fn(|lane| sums[lane] + (ours[lane] - theirs[lane]).powi(2));
                }
                let rest = our_rest.iter().zip(their_rest).map(|(a, b)| (a - b).powi(2));
                let square = sums.into_iter().chain(rest).sum();
                best = if square < best.1 { (at, square) } else { best };
            }
            best
        }
        dispatch!(igmc_nn::simd_level(), simd => run(simd, &self.centres, scaled))
    }

    pub(super) fn place(&self, row: &[f32]) -> Place {
        let (centre, square) = self.nearest(&self.scaled(row));
        let mut place = Place { centre, distance: f64::from(square).sqrt(), ..Place::default() };
        for (input, (ends, &x)) in self.stretches.iter().zip(row).enumerate() {
            let passed = ends.partition_point(|&end| end < x);
            if passed % 2 == 0 {
                let around = ends[passed.saturating_sub(1)..].iter().take(2);
                let gap = around.map(|&end| (f64::from(x) - f64::from(end)).abs()).fold(f64::MAX, f64::min);
                let own = (gap / f64::from(self.deviations[input])).powi(2);
                place.outside += own;
                // Rows stray past the ends of one of many inputs all the time. A gap between values is rare, and
                // no less empty for there being other inputs.
                let between = 0 < passed && passed < ends.len();
                place.outside_distance +=
                    if between { own } else { (gap * f64::from(self.scales[input])).powi(2) };
            }
        }
        place
    }

    /// The square of the distance from everything that held-out rows vouch for.
    pub(super) fn doubt(&self, place: &Place) -> f64 {
        place.outside_distance.max((place.distance - self.edge).max(0.0).powi(2))
    }

    /// 0 among the data, and 1 at the edge, or with one input a deviation outside its values.
    pub(super) fn remoteness(&self, place: &Place) -> f64 {
        place.outside + (2.0 * place.distance / self.edge - 1.0).max(0.0).powi(2)
    }

    /// Whether what was read from a file suits such `rows`.
    pub(super) fn suits(&self, rows: &Features) -> bool {
        let width = rows.informative();
        [&self.means, &self.deviations, &self.scales].iter().all(|each| each.len() == width)
            && !self.shares.is_empty()
            && self.centres.len() == self.shares.len() * width
            && self.stretches.len() <= width
            && self.edge > 0.0
    }
}

/// The ends of the stretches that hold `values`. Past the outermost value, a new one may well lie half as far again as the
/// last few are spread.
fn stretches(mut values: Vec<f32>) -> Vec<f32> {
    values.sort_unstable_by(f32::total_cmp);
    let last = values.len() - 1;
    let span = |from: usize, to: usize| values[to.min(last)] - values[from.min(last)];
    let around = |at: usize| span(at.saturating_sub(NEIGHBOURS), at) + span(at + 1, at + 1 + NEIGHBOURS);
    let mut gaps = Vec::from_iter(
        (NEIGHBOURS..last.saturating_sub(NEIGHBOURS)).filter(|&at| span(at, at + 1) > around(at)),
    );
    gaps.sort_by(|&a, &b| span(b, b + 1).total_cmp(&span(a, a + 1)));
    gaps.truncate(MOST_GAPS);
    gaps.sort_unstable();
    let [first, end] = [
        values[0] - 0.5 * span(0, NEIGHBOURS),
        values[last] + 0.5 * span(last.saturating_sub(NEIGHBOURS), last),
    ];
    let inner = gaps.into_iter().flat_map(|at| [values[at], values[at + 1]]);
    [first].into_iter().chain(inner).chain([end]).collect()
}
