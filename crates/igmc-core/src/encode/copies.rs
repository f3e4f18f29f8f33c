//! Rows that are near copies: repeated visits of one subject, or one row moved a little several times.
//!
//! A member that learns one of them knows the others, so held-out rows would flatter it unless they share a fold.
//! A few rows are compared with all the rest to find which columns such rows have in common; the rows are then
//! divided by those columns; and the division is kept only if chance cannot explain it.

use crate::data::{Targets, thinned};

/// The rows that are compared with all others. With these, copies of a fifth of the rows are nearly always seen.
const ANCHORS: usize = 48;
/// Scaled inputs this close agree.
const NEAR: f32 = 0.01;
/// The share of the rows that must have a copy for the leak to matter.
const FEWEST: f64 = 0.15;
/// Sets larger than this that differ in some column are more likely shops or sites, which new rows will share.
const MOST_VISITS: usize = 25;
/// The share of the target's variance that may lie within sets. The runs of an experiment also differ in one
/// column only, but that column moves the target, so one run does not give away the next.
const MOST_WITHIN: f64 = 0.25;

/// Each row's set of near copies, numbered by first appearance, if many rows have any. `columns` are scaled inputs.
pub(super) fn near_copies(columns: &[Vec<f32>], targets: &Targets) -> Option<Vec<u32>> {
    let rows = targets.rows();
    if rows < 30 || columns.len() < 2 {
        return None;
    }
    let Pairs { pairs, chances } = surprising_pairs(columns, rows)?;
    let gap = |column: &[f32], &(a, b): &(usize, usize)| (column[a] - column[b]).abs();
    let is_shared = |&at: &usize| {
        5 * pairs.iter().filter(|pair| gap(&columns[at], pair) <= NEAR).count() >= 4 * pairs.len()
    };
    let places = Vec::from_iter((0..columns.len()).filter(is_shared));
    let shared = Vec::from_iter(places.iter().map(|&at| &columns[at][..]));
    if shared.len() < 2 || 2 * shared.len() < columns.len() {
        return None;
    }
    let distance = |pair: &(usize, usize)| shared.iter().map(|column| gap(column, pair)).fold(0.0, f32::max);
    let mut distances = Vec::from_iter(pairs.iter().map(distance).filter(|&distance| distance <= NEAR));
    distances.sort_by(f32::total_cmp);
    let tolerance = 2.0 * distances.get(distances.len() * 9 / 10)?;
    let largest = match (shared.len() < columns.len(), tolerance > 0.0) {
        (true, _) => MOST_VISITS,
        (false, true) => rows / 10,
        // The folds see to exact copies.
        (false, false) => return None,
    };
    let mut sets = divided(&shared, rows, tolerance);
    sets.retain(|set| (2..=largest).contains(&set.len()));

    let found: usize = sets.iter().map(|set| set.len() * (set.len() - 1)).sum();
    let by_chance = (rows * rows) as f64 * places.iter().map(|&at| chances[at]).product::<f64>();
    let nats = Vec::from_iter(places.iter().map(|&at| -libm::log(chances[at])));
    let are_many =
        sets.len() >= 10 && sets.iter().map(Vec::len).sum::<usize>() as f64 >= FEWEST * rows as f64;
    (are_many
        && found as f64 > 10.0 * by_chance
        && share_within(&sets, targets) < MOST_WITHIN
        && are_isolated(&sets, &shared, &nats, NEAR.max(5.0 * tolerance)))
    .then(|| numbered(&sets, rows))
}

/// Whether most `sets` have no outsider that agrees with them nearly as well as their own rows do. Neighbours along
/// a curve have, and so have the symptoms of one disease. An agreement within `reach` in each of `columns` is worth so
/// many `nats`.
fn are_isolated(sets: &[Vec<usize>], columns: &[&[f32]], nats: &[f64], reach: f32) -> bool {
    const NEARLY: f64 = 0.8;
    let is_isolated = |set: &[usize]| {
        let mut agreements = vec![0.0; columns[0].len()];
        for (column, nats) in columns.iter().zip(nats) {
            for (sum, value) in agreements.iter_mut().zip(*column) {
                *sum += if (value - column[set[0]]).abs() <= reach { *nats } else { 0.0 };
            }
        }
        let enough = NEARLY * agreements[set[0]];
        set.iter().for_each(|&row| agreements[row] = 0.0);
        agreements.iter().all(|&sum| sum < enough)
    };
    let tried = thinned(&Vec::from_iter(0..sets.len()), ANCHORS);
    2 * tried.iter().filter(|&&at| is_isolated(&sets[at])).count() > tried.len()
}

struct Pairs {
    /// Of an anchor and another row.
    pairs: Vec<(usize, usize)>,
    /// For each column, the chance that two rows agree in it.
    chances: Vec<f64>,
}

/// The pairs that agree more than any would among so many rows with independent columns, if there are enough.
fn surprising_pairs(columns: &[Vec<f32>], rows: usize) -> Option<Pairs> {
    let (mut pairs, mut chances, mut paired) = (Vec::new(), vec![0.0; columns.len()], 0);
    let anchors = thinned(&Vec::from_iter(0..rows), ANCHORS);
    for &anchor in &anchors {
        // An agreement that a share p of the rows have is worth −ln p nats.
        let mut surprises = vec![0.0; rows];
        for (column, chance) in columns.iter().zip(&mut chances) {
            let own = column[anchor];
            let agreeing: u32 = column.iter().map(|value| u32::from((value - own).abs() <= NEAR)).sum();
            let share = f64::from(agreeing) / rows as f64;
            let nats = -libm::log(share) as f32;
            for (surprise, value) in surprises.iter_mut().zip(column) {
                *surprise += if (value - own).abs() <= NEAR { nats } else { 0.0 };
            }
            *chance += share / anchors.len() as f64;
        }
        let enough = libm::logf(rows as f32) + 1.0;
        let mut partners = Vec::from_iter((0..rows).filter(|&row| row != anchor && surprises[row] > enough));
        partners.sort_by(|&a, &b| surprises[b].total_cmp(&surprises[a]));
        // In a wide table even strangers pass, but they agree far less than the best partner does.
        let least = partners.first().map_or(0.0, |&best| 0.7 * surprises[best]);
        paired += usize::from(!partners.is_empty());
        pairs.extend(
            partners.iter().take(8).filter(|&&row| surprises[row] >= least).map(|&row| (anchor, row)),
        );
    }
    (paired as f64 >= 0.5 * FEWEST * anchors.len() as f64).then_some(Pairs { pairs, chances })
}

/// The rows, divided wherever a column has a gap wider than `tolerance`. Rows that are left alone are dropped.
fn divided(columns: &[&[f32]], rows: usize, tolerance: f32) -> Vec<Vec<usize>> {
    let mut sets = vec![Vec::from_iter(0..rows)];
    // A column that is too crowded to have gaps at first has some once the others have divided the rows.
    for column in columns.iter().chain(columns) {
        let split = |mut set: Vec<usize>| {
            set.sort_by(|&a, &b| column[a].total_cmp(&column[b]));
            let runs = set.chunk_by(|&a, &b| column[b] - column[a] <= tolerance);
            Vec::from_iter(runs.filter(|run| run.len() > 1).map(<[usize]>::to_vec))
        };
        sets = sets.into_iter().flat_map(split).collect();
    }
    sets
}

/// The variance of the targets within `sets`, as a share of that among all their rows.
fn share_within(sets: &[Vec<usize>], targets: &Targets) -> f64 {
    let squares = |rows: &[usize], output: usize| {
        let mean = rows.iter().map(|&row| targets.at(row, output)).sum::<f64>() / rows.len() as f64;
        rows.iter().map(|&row| (targets.at(row, output) - mean).powi(2)).sum::<f64>()
    };
    let all = sets.concat();
    let parts = (0..targets.outputs()).map(|output| {
        let within =
            sets.iter().map(|set| squares(set, output)).sum::<f64>() / (all.len() - sets.len()) as f64;
        (within, squares(&all, output) / (all.len() - 1) as f64)
    });
    match targets {
        Targets::Classes { .. } => {
            let (within, total) = parts.fold((0.0, 0.0), |sums, part| (sums.0 + part.0, sums.1 + part.1));
            within / total
        }
        // One target that is given away is leak enough.
        Targets::Values { .. } => parts.map(|(within, total)| within / total).fold(f64::INFINITY, f64::min),
    }
}

fn numbered(sets: &[Vec<usize>], rows: usize) -> Vec<u32> {
    let mut firsts = Vec::from_iter(0..rows);
    for set in sets {
        let first = set.iter().copied().min().unwrap_or(0);
        set.iter().for_each(|&row| firsts[row] = first);
    }
    let (mut numbers, mut count) = (vec![0; rows], 0);
    for (row, first) in firsts.into_iter().enumerate() {
        numbers[row] = if first == row { count } else { numbers[first] };
        count += u32::from(first == row);
    }
    numbers
}
