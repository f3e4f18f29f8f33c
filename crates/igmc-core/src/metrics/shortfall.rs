//! The search for subgroups whose coverage is clearly short.

/// At most this share of evaluations name a subgroup when none is short.
const FALSE_ALARMS: f64 = 0.05;
/// A subgroup is short if it misses this many times as often as the level allows: under 93% at a level of 95%.
const TOLERATED: f64 = 1.4;
const FEWEST_ROWS: f64 = 20.0;
/// So many of the worst subgroups of one partition are crossed with every other partition.
const CROSSED: usize = 8;
const MOST_FOUND: usize = 3;

/// A subgroup whose intervals or sets miss too often.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortfall {
    /// What its rows have in common: one or two pairs of a partition and a part of it.
    pub conditions: Vec<(usize, u32)>,
    /// The number of its rows.
    pub rows: usize,
    /// Their coverage.
    pub coverage: f64,
}

/// The subgroups that are covered less than both the level and all rows together, the clearest first.
///
/// `covered` is 1 for each row that was covered, and each of `partitions` gives every row's part, from 0. A row is
/// `worth` so many independent ones. Each subgroup is sought among the rows that those before it leave.
pub fn shortfalls(covered: &[f64], partitions: &[Vec<u32>], level: f64, worth: f64) -> Vec<Shortfall> {
    let sizes: Vec<usize> =
        partitions.iter().map(|parts| parts.iter().max().map_or(0, |&last| last as usize + 1)).collect();
    let mut rows: Vec<usize> = (0..covered.len()).collect();
    let allowed = (1.0 - TOLERATED * (1.0 - level)).max(0.9 * level);
    let allowed = allowed.min(covered.iter().sum::<f64>() / covered.len() as f64);
    // Each part that is large enough among `rows`, with −ln of Chernoff's bound on its coverage being so low.
    let parts_of = |rows: &[usize]| {
        let mut found = Vec::new();
        for (partition, (parts, &size)) in partitions.iter().zip(&sizes).enumerate() {
            let mut sums = vec![[0.0; 2]; size];
            for &row in rows {
                let [count, hits] = &mut sums[parts[row] as usize];
                (*count, *hits) = (*count + 1.0, *hits + covered[row]);
            }
            let large = (0..).zip(sums).filter(|(_, [count, _])| *count >= FEWEST_ROWS);
            found.extend(
                large.map(|(part, [n, hits])| (worth * n * divergence(hits / n, allowed), (partition, part))),
            );
        }
        found.sort_by(|left, right| right.0.total_cmp(&left.0));
        found
    };
    let meets = |row: usize, conditions: &[(usize, u32)]| {
        conditions.iter().all(|&(at, part)| partitions[at][row] == part)
    };
    let mut found = Vec::new();
    while found.len() < MOST_FOUND {
        let singles = parts_of(&rows);
        // Half of the false alarms go to single parts, and half to every crossing that could have been tried.
        let tests = singles.len() as f64;
        let mut best = (0.0, Vec::new());
        for &(evidence, first) in singles.iter().take(CROSSED) {
            let within: Vec<usize> = rows.iter().copied().filter(|&row| meets(row, &[first])).collect();
            let single = (evidence - (2.0 * tests / FALSE_ALARMS).ln(), vec![first]);
            let crossed = parts_of(&within).first().map(|&(evidence, second)| {
                (evidence - (2.0 * tests * tests / FALSE_ALARMS).ln(), vec![first, second])
            });
            best = [single]
                .into_iter()
                .chain(crossed)
                .fold(best, |best, next| if next.0 > best.0 { next } else { best });
        }
        let (_, conditions) = best;
        if conditions.is_empty() {
            break;
        }
        rows.retain(|&row| !meets(row, &conditions));
        let own: Vec<f64> =
            (0..covered.len()).filter(|&row| meets(row, &conditions)).map(|row| covered[row]).collect();
        found.push(Shortfall {
            conditions,
            rows: own.len(),
            coverage: own.iter().sum::<f64>() / own.len() as f64,
        });
    }
    found
}

/// The Kullback–Leibler divergence of a rate from the one allowed, or 0 if it is no lower.
fn divergence(rate: f64, allowed: f64) -> f64 {
    let term = |own: f64, other: f64| if own > 0.0 { own * (own / other).ln() } else { 0.0 };
    if rate < allowed { term(rate, allowed) + term(1.0 - rate, 1.0 - allowed) } else { 0.0 }
}
