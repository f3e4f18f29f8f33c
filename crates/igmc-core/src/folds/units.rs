//! The rows that no split may part: a group, one time, or the copies of a row.

use std::collections::HashMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::data::{Dataset, Dependence, Targets};

/// The sets of rows that must not be parted, in the order of their first rows.
pub(super) fn units(data: &Dataset) -> Vec<Vec<usize>> {
    let rows = data.rows();
    let leaders = match &data.dependence {
        Dependence::None => first_copies(data),
        // The time is an input too, so copies already share one.
        Dependence::Time(times) => first_with_key(times.iter().map(|time| time.to_bits())),
        Dependence::Groups(groups) => {
            let by_group = first_with_key(groups.iter().map(|&group| u64::from(group)));
            let joined = join(by_group.clone(), &first_copies(data));
            let count = |leaders: &[usize]| (0..rows).filter(|&row| leaders[row] == row).count();
            // Rows that coincide by chance would chain every group into one.
            if 4 * count(&joined) > count(&by_group) && count(&joined) > 1 { joined } else { by_group }
        }
    };
    let mut units = vec![Vec::new(); rows];
    leaders.into_iter().enumerate().for_each(|(row, leader)| units[leader].push(row));
    units.retain(|unit| !unit.is_empty());
    units
}

/// For each row, the first that has its key.
fn first_with_key(keys: impl Iterator<Item = u64>) -> Vec<usize> {
    let mut firsts = HashMap::with_capacity(keys.size_hint().0);
    keys.enumerate().map(|(row, key)| *firsts.entry(key).or_insert(row)).collect()
}

/// The leaders of the coarsest sets that keep together both what `leaders` and what `others` do.
fn join(mut leaders: Vec<usize>, others: &[usize]) -> Vec<usize> {
    let root = |leaders: &mut [usize], mut row: usize| {
        while leaders[row] != row {
            leaders[row] = leaders[leaders[row]];
            row = leaders[row];
        }
        row
    };
    for (row, &other) in others.iter().enumerate() {
        let (a, b) = (root(&mut leaders, row), root(&mut leaders, other));
        leaders[a.max(b)] = a.min(b);
    }
    (0..leaders.len()).map(|row| root(&mut leaders, row)).collect()
}

/// For each row, the first of which it is a copy, in inputs and target.
///
/// With few possible inputs, equal rows are separate observations, and holding them all out together would
/// hide a whole cell. So they do not count as copies if they are a large part of the data, or if their inputs
/// are common and occur with another class as well.
fn first_copies(data: &Dataset) -> Vec<usize> {
    let rows = data.rows();
    let input_key = |row: usize| {
        let (dense, sparse) = (xxh3_64(bytemuck::cast_slice(data.features.row(row))), data.features.sparse());
        let keys = sparse.codes(row).iter().chain(sparse.words(row).iter().map(|(word, _)| word));
        keys.fold(dense, |key, code| xxh3_64_with_seed(&code.to_le_bytes(), key))
    };
    let same_inputs = first_with_key((0..rows).map(input_key));
    let copies = first_with_key((0..rows).map(|row| match &data.targets {
        Targets::Classes { labels, .. } => (same_inputs[row] as u64) << 32 | u64::from(labels[row]),
        Targets::Values { values, columns } => xxh3_64_with_seed(
            bytemuck::cast_slice(&values[row * columns..][..*columns]),
            same_inputs[row] as u64,
        ),
    }));
    let (mut sizes, mut mixed) = (vec![0; rows], vec![false; rows]);
    for row in 0..rows {
        sizes[copies[row]] += 1;
        mixed[same_inputs[row]] |=
            copies[row] != same_inputs[row] && matches!(data.targets, Targets::Classes { .. });
    }
    let by_chance =
        |row: usize| sizes[copies[row]] > 3 && (mixed[same_inputs[row]] || sizes[copies[row]] > rows / 16);
    (0..rows).map(|row| if by_chance(row) { row } else { copies[row] }).collect()
}
